//! Projects in Rust, from an empty folder on.

use std::{fs, os::unix::fs::symlink, path::Path};

use slotweir_fixtures::{program, repository};

use crate::{harness::*, operator::*, samples::*, toolchain::*};

/// The first block in `language` below a heading of the guide.
pub fn guide_block(heading: &str, language: &str) -> String {
    let guide = fs::read_to_string(repository().join("docs/plugins.md")).unwrap();
    let (_, section) = guide.split_once(&format!("\n{heading}\n")).unwrap();
    let (_, block) = section.split_once(&format!("```{language}\n")).unwrap();
    block.split_once("```").unwrap().0.to_owned()
}

/// In the profile whose build dependencies are compiled already.
fn assert_native_tests_pass(project: &Path) {
    let report = outcome(author("cargo", project).args(["test", "--profile", "guest"])).unwrap();
    assert_says(&report, "ok. 1 passed");
}

#[test]
fn the_guide_leads_from_an_empty_folder_to_events_from_a_running_daemon() {
    need!(wasm_rust());
    let mut rig = Rig::new(Source::Grpc);
    rig.config["source"][0]["stall_timeout"] = json!("1h");
    rig.start();
    rig.deliver(20);
    let folder = empty_folder("guide");
    let mut shell = author("sh", &folder);
    shell.env("RPC", rig.provider.rpc_url()).env("DATA_DIR", rig.path("data"));
    let printed = outcome(shell.args(["-ec", &guide_block("## In Rust", "sh")])).unwrap();
    assert_says(&printed, "swaps equal their vaults' changes");
    assert_says(&printed, "my-dex 0.1.0 runs from slot");

    let banks = rig.deliver(10);
    let mut wanted = Vec::from_iter(banks.iter().flat_map(|bank| true_swaps(bank)));
    let mut taken_over = wanted.iter_mut().filter(|swap| swap["protocol"] == ORCA).peekable();
    assert!(taken_over.peek().is_some());
    taken_over.for_each(|swap| swap["protocol"] = json!("my-dex"));
    assert_eq!(differences(&rig.file.swaps(&banks), &wanted), [""; 0]);

    let project = folder.join("my-dex");
    let source = fs::read_to_string(project.join("src/lib.rs")).unwrap();
    assert_says(&source, &guide_block("## In Rust", "rust"));
    assert!(source.lines().count() < 40);
    assert_native_tests_pass(&project);

    // A copy of the SDK from another release is replaced, and the author's own mistake is shown.
    write(&project.join("slotweir/wit/plugin.wit"), "package slotweir:plugin@0.0.1;");
    write(&project.join("src/lib.rs"), source.replace("SWAP.read", "SWAP.reed"));
    assert_says(&plugin(&project, &["build"]).unwrap_err(), "no method named `reed`");
}

#[test]
fn a_new_filter_builds_and_judges_the_bundled_decoders_events() {
    need!(wasm_rust());
    let project = new_project("no-dust", &["--filter"]);
    let source = fs::read_to_string(project.join("src/lib.rs")).unwrap();
    assert_says(&source, &guide_block("### Your own filter", "rust"));
    save_blocks(&project, 10);
    plugin(&project, &["test", "--update"]).unwrap();
    assert_says(
        &plugin(&project, &["inspect", "no-dust.wasm"]).unwrap(),
        "no-dust 0.1.0, a filter",
    );
    let kept = approved(&project);

    let config = json!({"action": "low", "min_size": [{"mint": ids::SOL, "tokens": 1}]});
    write(&project.join("large.json"), config.to_string());
    plugin(&project, &["test", "event-filter", "--config", "large.json", "--update"]).unwrap();
    let mut all = approved(&project);
    let is_dust = |event: &mut Value| {
        let is_large = event.as_object_mut().unwrap().remove("priority").is_some();
        !is_large && [&event["mint_in"], &event["mint_out"]].contains(&&json!(ids::SOL))
    };
    assert!(all.extract_if(.., is_dust).count() > 0 && !kept.is_empty());
    assert_eq!(differences(&kept, &all), [""; 0]);
    assert_native_tests_pass(&project);
}

#[test]
fn new_overwrites_nothing_and_build_says_what_is_missing() {
    let project = new_project("lacking", &[]);
    let folder = project.parent().unwrap();
    assert_says(&plugin(folder, &["new", "lacking"]).unwrap_err(), "exists already");
    for name in ["two words", "1st", "a\"b", "."] {
        assert_says(&plugin(folder, &["new", name]).unwrap_err(), "is not a letter and then");
    }
    assert_says(&plugin(folder, &["build"]).unwrap_err(), "neither a Cargo.toml nor an app.py");

    let build = || outcome(slotweir().args(["plugin", "build"]).arg(&project).env("PATH", folder));
    assert_says(&build().unwrap_err(), "cannot run rustc: install Rust");
    // The real compiler, on a root that holds no target's libraries.
    let root =
        outcome(author(need!(program("rustc")), folder).args(["--print", "sysroot"])).unwrap();
    symlink(Path::new(root.trim_end()).join("bin/rustc"), folder.join("real")).unwrap();
    let script = format!("#!/bin/sh\nexec real --sysroot '{}' \"$@\"\n", folder.display());
    let rustc = write(&folder.join("rustc"), script);
    outcome(author("chmod", folder).args(["+x", &rustc])).unwrap();
    assert_says(&build().unwrap_err(), "run `rustup target add wasm32-unknown-unknown`");
}
