//! Every place that takes a secret is given one, and then made to fail.

use std::{
    fs,
    io::{Read, Write},
    net::TcpListener,
    thread,
    time::Duration,
};

use slotweir_fixtures::servers::{RedisServer, free_port};

use crate::{harness::*, support::*};

/// In each secret.
const MARK: &str = "planted";

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    assert!(!text.is_empty(), "{place} is empty");
    let leaks =
        Vec::from_iter(text.lines().filter(|line| line.to_lowercase().contains(MARK)).take(5));
    assert!(leaks.is_empty(), "{place} leaks: {leaks:#?}");
}

/// The address of a server that fails each request, and quotes it as a careless proxy does.
fn parrot() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut socket in listener.incoming().map_while(Result::ok) {
            let mut request = [0; 8192];
            let length = socket.read(&mut request).unwrap_or(0);
            let head =
                format!("HTTP/1.1 500 No\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n");
            let _ = socket.write_all(&[head.as_bytes(), &request[..length]].concat());
        }
    });
    address
}

fn keyed(scheme: &str, address: &str) -> String {
    format!("{scheme}://planted-user:planted-password@{address}/planted-path?api-key=planted-query")
}

fn kafka(address: &str) -> Value {
    let options = json!({"ssl.key.password": "planted-key", "sasl.password": "planted-option"});
    json!({"url": format!("kafka://user:planted-password@{address}"), "options": options})
}

fn has_error(part: &Value) -> bool {
    part["last_error"].is_string()
}

/// Runs the daemon until `has_failed`, and looks at all that it shows.
fn watch(rig: &mut Rig, mut has_failed: impl FnMut(&Value) -> bool) {
    let mut daemon = Daemon::spawn(rig.run_command().env("SLOTWEIR_LOG", "trace"));
    rig.run_until("the failures", |rig| {
        assert_eq!(daemon.exit_status(), None, "{}", daemon.log());
        let status =
            rig.control(&["status", "--json"]).inspect(|text| assert_clean("status", text));
        status.is_some_and(|text| has_failed(&serde_json::from_str(&text).unwrap()))
    });
    assert_clean("status", &rig.control(&["status"]).unwrap());
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_clean(path, &Port::of(rig).get(path).1);
    }
    assert_clean("the log", &daemon.log());
}

#[track_caller]
fn assert_fails_cleanly(command: &mut std::process::Command) -> String {
    let (succeeded, text) = finish(command.env("SLOTWEIR_LOG", "trace"));
    assert!(!succeeded, "{command:?}\n{text}");
    assert_clean(&format!("{command:?}"), &text);
    text
}

#[test]
fn no_failing_endpoint_gives_its_secret_away() {
    let nats = need!(NatsServer::with_config("authorization { user: a, password: planted-right }"));
    let mut redis = need!(RedisServer::with_config("requirepass planted-redis"));
    let (parrot, closed) = (parrot(), format!("127.0.0.1:{}", free_port()));
    // With no replay, the first slots must come from RPC.
    let options =
        Options { token: Some("planted-token".into()), replay_slots: 0, ..Options::default() };
    let mut rig = Rig::with(Provider::start(chain(1), options), Source::Grpc);
    rig.config["source"][0]["token"] = json!("planted-token");
    rig.add_source(json!({"url": rig.provider.grpc_url() + "?token=planted-wrong"}));
    rig.add_source(json!({"url": rig.provider.ws_url() + "/planted-wrong"}));
    for address in [&parrot, &closed] {
        rig.add_source(json!({"url": format!("grpc+http://{address}"), "token": "planted-grpc"}));
        rig.add_source(json!({"url": keyed("ws", address)}));
        for scheme in ["helius+ws", "http"] {
            let url = format!("{scheme}://{address}/planted-path?api-key=planted-query");
            rig.add_source(
                json!({"url": url, "auth_token": "planted-header", "auth_header": "x-key"}),
            );
        }
    }
    let fallback =
        json!({"url": format!("http://{parrot}/planted-path"), "auth_token": "planted-bearer"});
    rig.config["rpc"] = json!({"url": keyed("http", &parrot), "fallback": fallback});
    rig.config["archive"] = json!({"url": keyed("http", &parrot)});
    rig.config["checkpoint"] = json!({"redis": redis.url().replace("//", "//:planted-redis@")});
    let with_user = |user| nats.url().replace("//", user);
    rig.config["sink"].as_array_mut().unwrap().extend([
        json!({"name": "a", "url": with_user("//a:planted-right@")}),
        json!({"name": "b", "url": with_user("//a:planted-wrong@")}),
        json!({"name": "c", "url": with_user("//planted-token@")}),
        json!({"name": "d", "url": nats.url(), "token": "planted-token"}),
        json!({"url": format!("clickhouse+http://planted-user:planted-password@{parrot}")}),
        json!({"url": format!("clickhouse+http://planted-user:planted-password@{closed}")}),
        kafka(&closed),
    ]);
    {
        let _pace = rig.provider.pace(Duration::from_millis(100));
        let report = assert_fails_cleanly(&mut with_config(&rig, &["check"]));
        assert!(report.matches("FAILED").count() >= 18, "{report}");
    }

    let mut has_rpc_failed = false;
    watch(&mut rig, |status| {
        let all_but_first =
            |list: &str| status[list].as_array().unwrap()[1..].iter().all(has_error);
        has_rpc_failed |= has_error(status);
        if has_rpc_failed {
            redis.stop();
        }
        let log = status["last_error"].as_str().unwrap_or_default();
        all_but_first("sources") && all_but_first("sinks") && log.contains("checkpoint")
    });
    // Redis is down now, and then has another password.
    assert_fails_cleanly(&mut rig.run_command());
    redis.restart();
    rig.config["checkpoint"]["redis"] = json!(redis.url().replace("//", "//:planted-wrong@"));
    assert_fails_cleanly(&mut rig.run_command());
    assert_clean("the events", &fs::read_to_string(rig.path("events.jsonl")).unwrap());
}

#[test]
fn nor_does_a_kafka_source_or_an_archive() {
    let mut rig = Rig::new(Source::Grpc).without_repair();
    rig.config.as_object_mut().unwrap().remove("rpc");
    rig.config["source"] = json!([kafka(&format!("127.0.0.1:{}", free_port()))]);
    watch(&mut rig, |status| has_error(&status["sources"][0]));
    assert_fails_cleanly(&mut with_config(&rig, &["check"]));

    let mut backfill = slotweir();
    backfill.args(["backfill", "--from-slot", "1", "--to-slot", "2", "--give-up-after", "1s"]);
    backfill.arg("--archive-url").arg(keyed("http", &parrot())).current_dir(rig.path(""));
    let text = assert_fails_cleanly(&mut backfill);
    assert!(text.contains("127.0.0.1"), "{text}");
}

#[test]
fn nor_does_a_mistake_in_an_option_or_the_config() {
    let folder = tempfile::tempdir().unwrap();
    let check = || {
        let mut command = slotweir();
        command.current_dir(&folder).args(["check", "--offline"]);
        command
    };
    for option in ["--source", "--rpc", "--sink", "--archive-url", "--listen"] {
        for url in [keyed("ftp", "127.0.0.1"), keyed("http", "127.0.0.1:99999"), keyed("nats", "[")]
        {
            assert_fails_cleanly(check().args(["--source", "ws://127.0.0.1:1", option, &url]));
        }
    }
    let source = "[[source]]\nurl = 'ws://127.0.0.1:1/planted-path'\n";
    for mistake in [
        "auth_token = 'planted-unclosed",
        "auth_token = planted-bare",
        "auth_token = ['planted-list']",
        "auth_token = \"planted\\nline\"",
        "auth_tokn = 'planted-typo'",
        "auth_token = 'planted-${UNSET_BY_ANYONE}'",
        "token = 'planted-misplaced'",
        "filter = 'planted-type'",
        "[rpc]\nurl = 'planted-no-scheme'",
        "[[sink]]\nurl = 'nats://127.0.0.1/planted-path'",
        "[[sink]]\nurl = 'clickhouse+http://127.0.0.1?password=planted-query'",
        "[[sink]]\nurl = 'kafka://127.0.0.1'\noptions = { 'sasl.passwort' = 'planted-option' }",
        "[checkpoint]\nredis = 'redis://:planted-password@'",
    ] {
        fs::write(folder.path().join("config.toml"), [source, mistake].concat()).unwrap();
        assert_fails_cleanly(check().args(["--config", "config.toml"]));
    }
}
