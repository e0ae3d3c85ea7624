//! A stock toolchain for another language, whose components import all of WASI.

use std::fs;

use slotweir_fixtures::{program, repository};

use crate::{authoring::guide_block, harness::*, operator::*, samples::*, toolchain::*};

#[test]
fn the_python_decoder_gives_the_rust_ones_swaps_and_wasi_gives_it_nothing() {
    need!(program("componentize-py").and_then(|_| wasm_rust()));
    let folder = empty_folder("python");
    let commands = guide_block("## In Python", "sh");
    let [install, new, build] = Vec::from_iter(commands.lines())[..] else { panic!("{commands}") };
    assert_says(install, "pip install 'componentize-py>=0.26'");
    outcome(author("sh", &folder).args(["-ec", new])).unwrap();

    // One component serves both ends, since it takes long to compile.
    let project = folder.join("py-dex");
    let signature = "-> types.Manifest:\n";
    let app = fs::read_to_string(project.join("app.py")).unwrap();
    let app = app.replace(signature, &format!("{signature}        probe(config)\n"))
        + "from probe import probe\n";
    write(&project.join("app.py"), app);
    write(&project.join("probe.py"), include_str!("probe.py"));
    outcome(author("sh", &project).args(["-ec", build])).unwrap();

    let twin = new_project("twin", &[]);
    let [swaps, wanted] = [(&project, "py-dex.wasm"), (&twin, ".")].map(|(project, tested)| {
        save_blocks(project, 40);
        plugin(project, &["test", tested, "--update"]).unwrap();
        let mut swaps = approved(project);
        for swap in &mut swaps {
            (swap["protocol"], swap["plugin"]) = Default::default();
        }
        swaps
    });
    assert!(wanted.len() > 50 && wanted.iter().any(|swap| swap["router"].is_string()));
    assert_eq!(differences(&swaps, &wanted), [""; 0]);

    write(&project.join("probe.json"), json!({"file": project.join("app.py")}).to_string());
    let mut inspect = author("slotweir", &project);
    inspect.args(["plugin", "inspect", "py-dex.wasm", "--config", "probe.json"]);
    let log = outcome(inspect.env("SLOTWEIR_PROBE", "leaked")).unwrap_err();
    let printed = &log[log.find(r#"{"environment""#).expect(&log)..];
    let found = serde_json::Deserializer::from_str(printed).into_iter::<Value>().next();
    let found = found.unwrap().unwrap();
    let random = &found["random"][0];
    let wanted = json!({
        "environment": null, "time": 1, "slept": 0, "random": [random, random],
        "file": "refused", "socket": "refused", "stdin": "",
    });
    assert_eq!(found, wanted);
    assert_says(&log, "Traceback");
    assert_says(log.lines().last().unwrap(), "LookupError: no such layout");
}

#[test]
fn the_python_sources_pass_mypy_and_ruff() {
    let [componentize, mypy, ruff] = ["componentize-py", "mypy", "ruff"].map(program);
    let (componentize, mypy, ruff) = (need!(componentize), need!(mypy), need!(ruff));
    let (folder, checkout) = (empty_folder("typing"), repository());
    let mut bindings = author(componentize, &folder);
    bindings
        .arg("--wit-path")
        .arg(checkout.join("wit"))
        .args(["--world", "decoder", "bindings", "."]);
    outcome(&mut bindings).unwrap();
    let sources =
        ["plugins/examples/python", "tests/plugins/probe.py"].map(|path| checkout.join(path));
    outcome(author(mypy, &folder).args(["--strict", "--follow-imports=silent"]).args(&sources))
        .unwrap();
    outcome(author(ruff, &checkout).args(["check", "--no-cache"]).args(&sources)).unwrap();
}
