use std::sync::Arc;

use slotweir_sinks::{Outlet, SinkConfig, check_names};

use crate::harness::config;

#[test]
fn a_bad_table_gets_an_error_that_names_the_cause_and_no_secret() {
    const NATS: &str = "nats://hush:hush@localhost";
    for (url, options, cause) in [
        ("amqp://hush:hush@localhost", "", "unknown kind of sink `amqp://`"),
        ("hush:hush@localhost/?a://b", "", "unknown kind of sink:"),
        ("file:", "", "names no file"),
        ("nats://hush:hush@localhost:port", "", "invalid port"),
        ("nats://localhost/hush?key=hush", "", "options go in the config file"),
        ("nats:hush", "", "HOST[:PORT]"),
        ("stdout", "colour = true", "unknown field `colour`"),
        ("stdout", "token = 'hush'", "`token` does not apply to stdout"),
        ("stdout", "name = '../up'", "`name` must be"),
        ("stdout", "name = '..'", "`name` must be"),
        ("stdout", "queue = 0", "`queue` must be"),
        ("file:a", "format = 'protobuf'", "does not apply to a file sink"),
        (NATS, "jetstream = false\nmax_age = '1h'", "`max_age` does not apply to core NATS"),
        (NATS, "flush = '1s'", "`flush` does not apply to JetStream"),
        ("parquet:a", "format = 'json'", "`format` does not apply to Parquet"),
        (NATS, "prefix = 'a.>'", "`prefix` must be"),
        (NATS, "prefix = 'a..b'", "`prefix` must be"),
        (NATS, "stream = 'a.b'", "`stream` must be"),
        (NATS, "replicas = 0", "`replicas` must be"),
        (NATS, "max_age = '1000y'", "`max_age` must be"),
        (NATS, "token = 'hush'", "`token` must be"),
        (NATS, "key_file = 'key'", "`cert_file` must be"),
        (NATS, "peers = ['tls://localhost']", "`peers` must be"),
    ] {
        let error = toml::from_str::<SinkConfig>(&format!("url = {url:?}\n{options}")).unwrap_err();
        let message = error.message();
        assert!(message.contains(cause) && !message.contains("hush"), "{url} {options}: {message}");
    }
}

#[test]
fn a_bad_credentials_file_is_an_error_at_start() {
    let folder = tempfile::TempDir::new().unwrap();
    let path = folder.path().join("user.creds");
    std::fs::write(&path, "hush").unwrap();
    let config = config("nats://127.0.0.1:1", &format!("credentials_file = {path:?}"));
    let error =
        format!("{:#}", Outlet::open(&config, folder.path(), Arc::new(|| ())).err().unwrap());
    assert!(error.contains("user.creds") && !error.contains("hush"), "{error}");
}

#[test]
fn default_names_are_stable_and_tell_targets_apart() {
    let urls =
        ["stdout", "nats://u:p@localhost:4222", "tls://[::1]:4223", "file:a/x y", "file:b/x y"];
    let mut sinks = urls.map(|url| url.parse::<SinkConfig>().unwrap()).to_vec();
    sinks.push(config("nats://localhost", "prefix = 'dev'"));
    let names: Vec<_> = sinks.iter().map(SinkConfig::name).collect();
    assert_eq!(names[..4], ["stdout", "nats-localhost", "nats-__1-4223", "file-xy-d55de41d"]);
    check_names(&sinks).unwrap();
    sinks.push("file:./a//x y".parse().unwrap());
    assert!(check_names(&sinks).unwrap_err().to_string().contains(&names[3]));
}

#[test]
fn by_default_nothing_is_shed() {
    for sink in ["stdout".parse().unwrap(), config("stdout", "")] {
        assert_eq!(
            (sink.shed, sink.queue.as_u64(), sink.spool.as_u64()),
            (false, 16 << 20, 1 << 30)
        );
    }
}
