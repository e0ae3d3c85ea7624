//! ClickHouse's engine, one for each test.

use clickhouse::{Client, Compression};
use slotweir_fixtures::{
    repository,
    servers::{CONFIG_FILE, Dialect, Server, free_port},
};

use crate::{harness::RUNTIME, streaming::Value, support::*};

pub struct Engine {
    pub server: Server,
    pub secure_port: u16,
    client: Client,
}

impl Engine {
    pub fn start() -> Option<Self> {
        const DIALECT: Dialect = Dialect {
            name: "sh",
            scheme: "clickhouse+http",
            arguments: &[CONFIG_FILE],
            ready: "ClickHouse is listening",
        };
        let (python, secure_port) = (installed("clickhouse")?.join("bin/python"), free_port());
        let front = repository().join("tests/warehouse/clickhouse_http.py");
        let script = format!(
            "echo '{}' >identity.pem\nexec {python:?} {front:?} $1 {secure_port} identity.pem",
            IDENTITY.0
        );
        let server = Server::start(&DIALECT, &script)?;
        let client = Client::default()
            .with_url(format!("http://127.0.0.1:{}", server.port()))
            .with_compression(Compression::None)
            .with_setting("date_time_output_format", "unix_timestamp")
            .with_setting("output_format_json_quote_64bit_integers", "1");
        Some(Self { server, secure_port, client })
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn try_rows(&self, sql: &str) -> Result<Vec<Value>, clickhouse::error::Error> {
        let text = RUNTIME.block_on(async {
            self.client.query_raw(sql).fetch_bytes("JSONEachRow")?.collect().await
        });
        Ok(parse_lines(&text?))
    }

    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Value> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{error}\nin {sql}"))
    }

    /// Zero also while the sink has yet to make the table.
    pub fn count(&self, from: &str) -> u64 {
        match self.try_rows(&format!("SELECT toUInt32(count()) AS n FROM solana.{from}")) {
            Err(error)
                if ["UNKNOWN_TABLE", "UNKNOWN_DATABASE"]
                    .iter()
                    .any(|code| error.to_string().contains(code)) =>
            {
                0
            }
            rows => rows.unwrap()[0]["n"].as_u64().unwrap(),
        }
    }

    pub fn all(&self, from: &str) -> Vec<Value> {
        self.rows(&format!("SELECT * FROM solana.{from}"))
    }
}
