//! How to reach a Kafka cluster, for the source and the sink alike.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use rdkafka::{
    ClientConfig, admin::AdminClient, client::DefaultClientContext, config::RDKafkaLogLevel,
    error::KafkaError,
};
use serde::Deserialize;
use serde_json::Value;
use slotweir_support::{Secret, SecretUrl};

pub const SCHEMES: [&str; 2] = ["kafka", "kafka+tls"];
pub const TOPIC_RULE: &str = "1 to 200 letters, digits, `-`, `_` or `.`, with no `.` first";

/// Kafka allows 249 characters, which leaves room for a program's id.
pub fn is_topic(name: &str) -> bool {
    (1..=200).contains(&name.len())
        && !name.starts_with('.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// librdkafka's properties, as the config has them. Any of them may be a secret.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Options(BTreeMap<String, Secret>);

impl TryFrom<BTreeMap<String, Value>> for Options {
    type Error = String;

    fn try_from(table: BTreeMap<String, Value>) -> Result<Self, String> {
        let property = |(name, value)| match value {
            Value::String(text) => Ok((name, Secret::new(text))),
            Value::Number(_) | Value::Bool(_) => Ok((name, Secret::new(value.to_string()))),
            _ => Err(format!(
                "the option `{name}` must be text, a number or a boolean; a name with dots needs quotes"
            )),
        };
        table.into_iter().map(property).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Debug, Clone)]
pub struct Cluster {
    pub url: SecretUrl,
    properties: Options,
}

impl Cluster {
    /// The user's `options` win over `defaults`, and may not touch what is `fixed`.
    pub fn new(
        url: SecretUrl,
        ca_file: Option<&Path>,
        options: Options,
        defaults: &[(&str, &str)],
        fixed: &[(&str, &str)],
    ) -> anyhow::Result<Self> {
        let address = url.expose();
        let Some(host) = address.host_str() else { bail!("the URL has no host") };
        let (has_tls, has_user) = (address.scheme() == "kafka+tls", !address.username().is_empty());
        ensure!(has_tls || ca_file.is_none(), "`ca_file` is set, but the URL is not kafka+tls://");
        ensure!(has_user == address.password().is_some(), "a user and a password go together");
        let has_sasl = has_user || options.0.keys().any(|name| name.starts_with("sasl."));
        let protocol = match (has_sasl, has_tls) {
            (false, false) => "plaintext",
            (false, true) => "ssl",
            (true, false) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        };
        let mut properties = BTreeMap::new();
        let mut set =
            |name: &str, value: &str| properties.insert(name.to_owned(), Secret::new(value));
        set("bootstrap.servers", &format!("{host}:{}", address.port().unwrap_or(9092)));
        set("security.protocol", protocol);
        set("client.id", "slotweir");
        set("socket.nagle.disable", "true");
        set("reconnect.backoff.max.ms", "2000");
        // The broker would make a topic with its own settings, not ours.
        set("allow.auto.create.topics", "false");
        if let Some(file) = ca_file {
            set("ssl.ca.location", &file.to_string_lossy());
        }
        if let Some(password) = address.password() {
            set("sasl.username", &percent_decode_str(address.username()).decode_utf8_lossy());
            set("sasl.password", &percent_decode_str(password).decode_utf8_lossy());
            set("sasl.mechanism", "SCRAM-SHA-512");
        }
        defaults.iter().chain(fixed).for_each(|(name, value)| drop(set(name, value)));
        for (name, value) in &options.0 {
            let name = usual_name(name);
            if let Some((_, needed)) = fixed.iter().find(|(other, _)| *other == name) {
                ensure!(
                    value.expose() == *needed,
                    "the option `{name}` must stay {needed:?}, or events could be lost"
                );
            }
            set(name, value.expose());
        }
        let cluster = Self { url, properties: Options(properties) };
        cluster.config().create_native_config().map_err(|error| cluster.explain(&error))?;
        Ok(cluster)
    }

    pub fn config(&self) -> ClientConfig {
        let properties = self.properties.0.iter().filter(|(_, value)| !value.expose().is_empty());
        let mut config: ClientConfig =
            properties.map(|(name, value)| (name.clone(), value.expose().to_owned())).collect();
        // Faults reach the log through each client's own callback, once and without secrets.
        let is_debugged = self.properties.0.contains_key("debug");
        config.set_log_level(if is_debugged {
            RDKafkaLogLevel::Debug
        } else {
            RDKafkaLogLevel::Emerg
        });
        config
    }

    /// Blocks until a broker has listed its topics. It joins no group, and makes nothing.
    pub fn probe(&self) -> anyhow::Result<&'static str> {
        const PATIENCE: Duration = Duration::from_secs(5);
        let admin = self.config().create::<AdminClient<DefaultClientContext>>();
        let listed = admin.and_then(|admin| admin.inner().fetch_metadata(None, PATIENCE));
        listed.map(|_| "a broker answers").map_err(|error| self.explain(&error))
    }

    /// The library's own message for a bad option holds its value.
    pub fn explain(&self, error: &KafkaError) -> anyhow::Error {
        match error {
            KafkaError::ClientConfig(_, cause, name, _) => {
                anyhow!("the option `{name}`: {}", self.scrub(cause))
            }
            other => anyhow!("{}", self.scrub(&other.to_string())),
        }
    }

    /// Makes what the library or a broker wrote fit to show.
    pub fn scrub(&self, text: &str) -> String {
        let is_secret = |name: &str| {
            ["password", "secret", "key", "config", "assertion"]
                .iter()
                .any(|word| name.contains(word))
        };
        let secrets = self.properties.0.iter().filter(|(name, _)| is_secret(name));
        let secrets = secrets.map(|(_, value)| value.expose()).filter(|value| !value.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        // The timings at the end would make every repeat of a fault look new.
        text.split(" (after ").next().unwrap_or_default().replace(char::is_control, " ")
    }
}

/// Of two names for one property, the library would take either.
fn usual_name(name: &str) -> &str {
    match name.strip_prefix("topic.").unwrap_or(name) {
        "metadata.broker.list" => "bootstrap.servers",
        "sasl.mechanisms" => "sasl.mechanism",
        "request.required.acks" | "acks" => "acks",
        "delivery.timeout.ms" | "message.timeout.ms" => "message.timeout.ms",
        _ => name,
    }
}
