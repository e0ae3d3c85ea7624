//! What is published in `config/` agrees with what the binary writes.

use std::fs;

use prost_reflect::{DescriptorPool, DynamicMessage, Kind as Type, ReflectMessage, Value as Field};
use slotweir_events::{Format, Kinds, samples};
use slotweir_fixtures::repository;

use crate::{streaming::*, support::*};

fn to_json(message: &DynamicMessage) -> Value {
    assert_eq!(
        message.unknown_fields().count(),
        0,
        "{} lacks a field",
        message.descriptor().name()
    );
    let fields = message.descriptor();
    let is_list = |name: &str| name == "accounts" && fields.name() == "Instruction";
    let set = fields.fields().filter(|field| message.has_field(field) || is_list(field.name()));
    set.map(|field| {
        (field.name().to_owned(), convert(field.name(), &field.kind(), &message.get_field(&field)))
    })
    .collect()
}

fn convert(name: &str, kind: &Type, value: &Field) -> Value {
    match value {
        Field::List(items) => items.iter().map(|item| convert(name, kind, item)).collect(),
        Field::Message(message) => to_json(message),
        Field::Bytes(bytes) if name.ends_with("_data") => {
            base64_simd::STANDARD.encode_to_string(bytes).into()
        }
        Field::Bytes(bytes) if name == "sqrt_price" => {
            u128::from_be_bytes(bytes[..].try_into().unwrap()).to_string().into()
        }
        Field::Bytes(bytes) => bs58::encode(bytes).into_string().into(),
        Field::String(text) if name == "data" => serde_json::from_str(text).unwrap(),
        Field::String(text) => json!(text),
        Field::EnumNumber(number) => {
            let values = kind.as_enum().unwrap();
            let prefix = values.default_value().name().len() - "UNSPECIFIED".len();
            values.get_value(*number).unwrap().name()[prefix..].to_lowercase().into()
        }
        Field::Bool(flag) => json!(flag),
        Field::U32(number) => json!(number),
        Field::U64(number) => json!(number),
        Field::I64(number) => json!(number),
        other => panic!("{name} is {other:?}"),
    }
}

pub fn read_protobuf(message: &str, bytes: &[u8]) -> DynamicMessage {
    let files = protox::compile(["events.proto"], [repository().join("config")]).unwrap();
    let pool = DescriptorPool::from_file_descriptor_set(files).unwrap();
    DynamicMessage::decode(
        pool.get_message_by_name(&format!("slotweir.v1.{message}")).unwrap(),
        bytes,
    )
    .unwrap()
}

pub fn envelope(record: &[u8]) -> Value {
    to_json(
        read_protobuf("RawRecord", record)
            .get_field_by_name("envelope")
            .unwrap()
            .as_message()
            .unwrap(),
    )
}

#[test]
fn every_kind_reads_by_the_published_proto_as_its_json() {
    let [json, binary] = [Format::Json, Format::Protobuf].map(|format| samples(format, Kinds::ALL));
    let kinds = Kinds::from_iter(json.messages().map(|message| message.kind));
    assert_eq!(kinds, Kinds::ALL.without(Kinds::RAW), "a kind has no sample");
    assert_eq!(json.len(), binary.len());
    for (text, bytes) in json.messages().zip(binary.messages()) {
        let event: Value = serde_json::from_slice(text.payload).unwrap();
        assert_eq!(
            plain(&to_json(&read_protobuf("Event", bytes.payload)), &[]),
            plain(&event, &[])
        );
        let start_of_id = event["id"].as_str().unwrap().split(':').next().unwrap().as_bytes();
        assert_eq!([text.key(Format::Json), bytes.key(Format::Protobuf)], [start_of_id; 2]);
    }
}

#[test]
fn the_manual_names_every_field() {
    let manual = fs::read_to_string(repository().join("docs/events.md")).unwrap();
    for event in parse_lines(samples(Format::Json, Kinds::ALL).payloads()) {
        for name in
            event.as_object().unwrap().keys().map(String::as_str).chain(event["kind"].as_str())
        {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}

#[test]
fn the_sql_in_config_is_what_the_binary_prints() {
    let saved = fs::read(repository().join("config/clickhouse.sql")).unwrap();
    assert!(saved == stdout_of(&["schema"]), "run: slotweir schema > config/clickhouse.sql");
}

#[test]
fn the_example_configs_have_valid_sources_and_sinks() {
    for name in ["kafka-publisher", "kafka-decoder"] {
        let text = fs::read_to_string(repository().join(format!("config/{name}.toml"))).unwrap();
        let config: toml::Table = text.replace("${CLICKHOUSE_PASSWORD}", "secret").parse().unwrap();
        let source = config["source"][0].clone().try_into().unwrap();
        // Neither connects.
        slotweir_sources::Source::new(&source, Default::default(), None).unwrap();
        config["sink"][0].clone().try_into::<slotweir_sinks::SinkConfig>().unwrap();
    }
}

/// Its protocol goes into subjects, and its name into ids and gaps.
#[test]
fn a_plugin_with_a_name_that_could_escape_does_not_load() {
    let folder = tempfile::TempDir::new().unwrap();
    let (file, input) = (folder.path().join("venue.toml"), folder.path().join("none.bin"));
    fs::write(&input, "").unwrap();
    let load = |name: &str, protocol: &str| {
        let swaps =
            "[{ instruction = 'swap', pool = 0, trader = 1, vaults = [2, 3], users = [4, 5] }]";
        let venue = format!("protocol = {protocol:?}\nprogram = '{}'\nswaps = {swaps}", ids::VOTE);
        fs::write(&file, format!("name = {name:?}\n[[venue]]\n{venue}")).unwrap();
        let output = slotweir().arg("decode").arg("--plugin").args([&file, &input]).output();
        String::from_utf8(output.unwrap().stderr).unwrap().contains("letters, digits")
    };
    assert!(!load("mine", "mine"));
    for hostile in ["a.>", "../a", "a`' b\n"] {
        assert!(load(hostile, "mine") && load("mine", hostile), "{hostile}");
    }
}

#[test]
fn a_name_that_could_escape_a_statement_or_a_topic_is_refused() {
    for option in ["--database", "--cluster", "--kafka"] {
        let output = slotweir().args(["schema", option, "a`; DROP 'b"]).output().unwrap();
        assert!(!output.status.success() && output.stdout.is_empty(), "{option}");
    }
    for (url, options, complaint) in [
        ("clickhouse+http://127.0.0.1/a'b", "", "`database` must be"),
        ("clickhouse+http://127.0.0.1", "kinds = ['raw_transaction']", "only Kafka takes"),
        ("clickhouse+http://127.0.0.1", "retention = '1h'", "from a day"),
        ("kafka://127.0.0.1", "prefix = '../a'", "`prefix` must be"),
        ("kafka://127.0.0.1", "topics.swaps = 'a b'", "`topics` must be"),
        ("kafka://127.0.0.1", "topics.swap = false", "has no \"swap\""),
        ("kafka://127.0.0.1", "topics.swaps = 'sol.transactions.raw'", "a name of its own"),
        ("kafka://127.0.0.1", "kinds = ['gap']", "not a kind of event to choose"),
        ("kafka://127.0.0.1", "replicas = 2\nmin_in_sync = 3", "`min_in_sync` must be"),
        ("kafka://127.0.0.1", "options.'request.required.acks' = 1", "`acks` must stay"),
        ("kafka://127.0.0.1", "options.linger.ms = 1", "needs quotes"),
        (
            "kafka://127.0.0.1",
            "options.'sasl.pasword' = 'hunter2'",
            "No such configuration property",
        ),
        ("stdout", "partitions = 3", "does not apply"),
    ] {
        let parsed =
            toml::from_str::<slotweir_sinks::SinkConfig>(&format!("url = {url:?}\n{options}"));
        let error = parsed.unwrap_err().message().to_owned();
        assert!(error.contains(complaint) && !error.contains("hunter2"), "{options}: {error}");
    }
}
