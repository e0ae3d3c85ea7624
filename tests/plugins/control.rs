//! The control socket, with no client of ours.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use slotweir_fixtures::program;

use crate::{harness::*, operator::*};

#[test]
fn curl_can_do_all_that_the_commands_do_and_only_the_owner_may() {
    let curl = need!(program("curl"));
    let mut rig = Rig::new(Source::Blocks);
    rig.start();
    rig.deliver(10);
    let mode = |name| fs::metadata(rig.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("data"), mode("data/control.sock")), (0o700, 0o600));

    let send = |method: &str, path: &str, body: Option<&[u8]>| {
        let mut command = Command::new(&curl);
        command.args([
            "-sS",
            "--noproxy",
            "*",
            "-w",
            "%{http_code}",
            "-X",
            method,
            "--unix-socket",
        ]);
        command.arg(rig.path("data/control.sock")).arg(format!("http://localhost{path}"));
        if let Some(body) = body {
            command.arg("--data-binary").arg(format!("@{}", rig.write("body", body)));
        }
        let text = outcome(&mut command).unwrap();
        let (body, code) = text.split_at(text.len() - 3);
        (code.parse::<u16>().unwrap(), serde_json::from_str(body).unwrap_or(json!(body)))
    };
    let ask = |method, path, body| {
        let (code, answer) = send(method, path, body);
        assert_eq!(code, 200, "{answer}");
        answer
    };
    let component = variant(ORCA, 0);
    assert!(ask("GET", "/status", None)["complete_through"].is_u64());
    assert!(ask("POST", "/plugins?dry_run=true", Some(&component))["first_slot"].is_null());
    // A misspelt dry run must not become a load.
    assert_eq!(send("POST", "/plugins?dry-run=true", Some(&component)).0, 400);
    assert_eq!(rig.report(ORCA)["provenance"], "bundled");
    assert!(ask("POST", "/plugins", Some(&component))["first_slot"].is_u64());
    assert_eq!(rig.report(ORCA)["provenance"], "loaded");
    ask("POST", "/plugins/orca-whirlpool/rollback", None);
    assert_eq!(rig.report(ORCA)["provenance"], "bundled");
    assert_eq!(ask("POST", "/plugins/orca-whirlpool/replay", None)["slots"], 0);
    assert_eq!(ask("DELETE", "/replays", None)["slots"], 0);

    let upload = json!({
        "component": base64_simd::STANDARD.encode_to_string(variant("event-filter", 0)),
        "config": {"name": "quiet", "action": "drop", "kinds": ["route"]},
        "sinks": ["file"],
    })
    .to_string();
    ask("POST", "/plugins", Some(upload.as_bytes()));
    assert_says(&ask("GET", "/plugins", None).to_string(), r#""name":"quiet""#);
    assert!(ask("DELETE", "/plugins/quiet", None)["plugin"].is_null());

    for (method, path, body, cause) in [
        ("DELETE", "/plugins/quiet", None, "no plugin called"),
        ("POST", "/plugins", Some(&b"{\"component\": 1}"[..]), "not valid"),
        ("POST", "/plugins", Some(b"{\"component\": \"!\"}"), "not base64"),
    ] {
        let (code, answer) = send(method, path, body);
        assert_eq!(code, 422);
        assert_says(answer["error"].as_str().unwrap(), cause);
    }
    rig.stop();
    assert!(!rig.path("data/control.sock").exists());
}
