//! The alerts, the dashboard, the service file and the release package.

use std::{collections::BTreeSet, fs, process::Command};

use slotweir_fixtures::{files, program, repository};
use slotweir_simchain::Chain;
use tempfile::TempDir;

use crate::{harness::*, support::*};

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    words(text).filter(|word| word.starts_with("slotweir_") && *word != "slotweir_").collect()
}

#[test]
fn the_alerts_fire_when_they_should_and_only_then() {
    let mut promtool = Command::new(need!(program("promtool")));
    succeed(
        promtool
            .args(["test", "rules"])
            .arg(repository().join("config/prometheus/alerts.test.yml")),
    );
}

#[test]
fn the_alerts_the_dashboard_and_the_manual_use_the_real_metrics() {
    let promtool = need!(program("promtool"));
    let mut rig = Rig::new(Source::Helius);
    rig.start();
    let scrape = Port::of(&rig).get("/metrics").1;
    fs::write(rig.path("scrape"), &scrape).unwrap();
    succeed(
        Command::new(&promtool)
            .args(["check", "metrics"])
            .stdin(fs::File::open(rig.path("scrape")).unwrap()),
    );
    let series = Vec::from_iter(scrape.lines().filter(|line| !line.starts_with('#')));
    let real = BTreeSet::from_iter(series.iter().flat_map(|line| words(line).next()));

    for file in ["config/prometheus/alerts.yml", "config/prometheus/alerts.test.yml"] {
        let text = read(file);
        assert_eq!(Vec::from_iter(metric_names(&text).difference(&real)), [&""; 0], "{file}");
    }
    let declared =
        scrape.lines().filter_map(|line| line.strip_prefix("# TYPE slotweir_")?.split(' ').next());
    let manual = read("docs/operations.md");
    let table = manual.split("| Metric |").nth(1).unwrap().split("\n\n").next().unwrap();
    let listed = table.lines().skip(2).flat_map(|row| words(row.split('|').nth(1).unwrap()));
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(declared));

    let dashboard: Value = serde_json::from_str(&read("config/grafana/dashboard.json")).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let mut rules = Vec::new();
    for query in panels.iter().flat_map(|panel| panel["targets"].as_array().unwrap()) {
        let (expression, legend) =
            (query["expr"].as_str().unwrap(), query["legendFormat"].as_str().unwrap());
        let names = metric_names(expression);
        assert!(!names.is_empty() && names.is_subset(&real), "{expression}");
        let own = Vec::from_iter(
            series.iter().filter(|line| names.contains(words(line).next().unwrap())),
        );
        for label in legend.split("{{").skip(1).flat_map(|rest| words(rest).next()) {
            assert!(
                own.iter().any(|line| line.contains(&format!("{label}=\""))),
                "{label} in {expression}"
            );
        }
        let expression = expression.replace("$__rate_interval", "1m");
        rules.push(json!({"record": format!("panel{}", rules.len()), "expr": expression}));
    }
    assert!(rules.len() > 10);
    // JSON is YAML, and a rule's check parses its query.
    fs::write(
        rig.path("panels.yml"),
        json!({"groups": [{"name": "all", "rules": rules}]}).to_string(),
    )
    .unwrap();
    succeed(Command::new(&promtool).args(["check", "rules"]).arg(rig.path("panels.yml")));
}

#[test]
fn systemd_takes_the_unit_without_a_remark() {
    let (mut analyze, folder) =
        (Command::new(need!(program("systemd-analyze"))), TempDir::new().unwrap());
    let binary = slotweir().get_program().to_str().unwrap().to_owned();
    let unit = folder.path().join("slotweir.service");
    fs::write(&unit, read("config/slotweir.service").replace("/usr/local/bin/slotweir", &binary))
        .unwrap();
    let remarks = succeed(analyze.arg("verify").arg(unit));
    assert!(!remarks.contains("slotweir"), "{remarks}");
}

#[test]
fn the_package_works_far_from_the_checkout() {
    let folder = TempDir::new().unwrap();
    let mut package = Command::new(repository().join(".ci/package"));
    let archive = succeed(package.arg(folder.path()).env("SLOTWEIR_BIN", slotweir().get_program()));
    succeed(
        Command::new("tar")
            .args(["-xf", archive.trim(), "--strip-components=1"])
            .current_dir(&folder),
    );
    let run = |arguments: &[&str]| {
        let mut command = Command::new(folder.path().join("slotweir"));
        let home =
            std::env::vars_os().filter(|(name, _)| name == "HOME" || name == "XDG_CACHE_HOME");
        succeed(command.args(arguments).current_dir(&folder).env_clear().envs(home))
    };
    assert!(run(&["demo", "--slots", "3"]).contains("\"kind\":\"swap\""));
    let block = Chain::new(only_swaps()).next().unwrap();
    let name = format!("{}.json", block.slot);
    fs::write(folder.path().join(&name), block.to_json()).unwrap();
    assert!(run(&["decode", &name]).contains("\"kind\":\"swap\""));

    run(&["plugin", "new", "my-dex"]);
    let project = files(&folder.path().join("my-dex"));
    assert!(project.iter().any(|file| file.ends_with("plugin.wit")));
    for file in project {
        let text = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!text.contains(repository().to_str().unwrap()), "{file:?} names the checkout");
    }
    for file in ["slotweir.bash", "_slotweir", "slotweir.fish"] {
        let script = fs::read_to_string(folder.path().join("completions").join(file)).unwrap();
        assert!(script.contains("listen"), "{file}");
    }
    assert!(
        ["config/slotweir.service", "docs/operations.md", "LICENSE"]
            .iter()
            .all(|file| folder.path().join(file).is_file())
    );
}
