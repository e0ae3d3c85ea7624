//! Configs that are refused before any connection is made.

use slotweir_chain::Commitment;
use slotweir_sources::{RpcClient, RpcConfig, Source, SourceConfig};

fn source(url: &str, options: &str, commitment: Commitment) -> anyhow::Result<Source> {
    Source::new(&toml::from_str(&format!("url = '{url}'\n{options}"))?, commitment, None)
}

#[test]
fn a_mistake_gets_an_error_that_names_it_and_no_secret() {
    for (url, options, cause) in [
        ("ftp://localhost/secret-key", "", "`ftp://` is not a kind of source"),
        ("localhost:8900", "", "not a kind of source"),
        ("ws://helius.localhost/?api-key=secret-key", "", "use helius+wss://"),
        ("ws://localhost", "filtre = true", "unknown field `filtre`"),
        ("ws://localhost", "prove = 'reconnects'", "`prove` applies only to"),
        ("ws://localhost", "token = 'secret-key'", "`token` applies only to"),
        ("ws://localhost", "concurrency = 2", "`concurrency` applies only to"),
        ("ws://localhost", "auth_header = 'x-key'", "needs an `auth_token`"),
        ("ws://localhost", "auth_token = ''", "the token is empty"),
        ("ws://localhost", "auth_token = \"secret-key\\n\"", "a header cannot carry"),
        ("ws://localhost", "stall_timeout = '0s'", "`stall_timeout` must be between"),
        ("ws://localhost", "reconnect_delay = '9999years'", "`reconnect_delay` must be between"),
        ("ws://localhost", "max_frame = 0", "`max_frame` must be between"),
        ("ws://localhost", "ca_file = 'roots.pem'", "does not use TLS"),
        ("wss://localhost", "ca_file = 'absent.pem'", "cannot read `ca_file` absent.pem"),
        ("wss://localhost", "ca_file = 'Cargo.toml'", "holds no PEM certificate"),
        ("helius+ws://localhost", "filter = true", "`filter` applies only to"),
        ("grpc+http://localhost/secret-key", "", "give the key as the option `token`"),
        ("grpc+http://localhost", "auth_token = 'secret-key'", "gRPC has `token`"),
        ("grpc+http://localhost", "compression = 'lz4'", "unknown variant `lz4`"),
        ("http://localhost", "compression = 'gzip'", "`compression` applies only to"),
        ("http://localhost", "max_calls_per_second = 0", "nonzero"),
        ("http://localhost", "concurrency = 1000000", "`concurrency` must be at most"),
    ] {
        let error =
            format!("{:#}", source(url, options, Commitment::Confirmed).err().expect(cause));
        assert!(error.contains(cause) && !error.contains("secret-key"), "{error}");
    }
    for url in ["secret-key", "wss://localhost:99999/secret-key", "smtp://localhost/secret-key"] {
        let errors =
            [url.parse::<SourceConfig>().unwrap_err(), url.parse::<RpcConfig>().unwrap_err()];
        assert!(!format!("{errors:?}").contains("secret-key"));
    }
    let config =
        toml::from_str("url = 'http://localhost'\nfallback.url = 'ws://localhost'").unwrap();
    assert!(format!("{:#}", RpcClient::new(&config).unwrap_err()).contains("RPC needs http(s)://"));
}

#[test]
fn processed_is_refused_where_nodes_refuse_it() {
    for (scheme, is_served) in
        [("ws", false), ("http", false), ("helius+ws", true), ("grpc+http", true)]
    {
        let source = source(&format!("{scheme}://localhost"), "", Commitment::Processed);
        assert_eq!(source.is_ok(), is_served, "{scheme}");
    }
}

#[test]
fn a_source_implies_its_rpc_endpoint() {
    for (source, rpc) in [
        ("ws://localhost:8900", Some("http://localhost:8899/")),
        ("wss://localhost/key", Some("https://localhost/key")),
        ("helius+wss://localhost:443?api-key=key", Some("https://localhost/?api-key=key")),
        ("helius+ws://localhost:7000", Some("http://localhost:7000/")),
        ("http://localhost:8900", Some("http://localhost:8900/")),
        ("grpc+https://localhost", None),
    ] {
        let implied = source.parse::<SourceConfig>().unwrap().implied_rpc();
        assert_eq!(implied.as_ref().map(|config| config.url.expose().as_str()), rpc);
    }
}

#[test]
fn a_config_prints_no_secret() {
    let table = "url = 'wss://me:secret@localhost/secret?key=secret'\nauth_token = 'secret'\ntoken = 'secret'";
    let config: SourceConfig = toml::from_str(table).unwrap();
    let printed = format!("{config:?} {:?}", config.implied_rpc().unwrap());
    assert!(printed.contains("wss://localhost") && !printed.contains("secret"));
}
