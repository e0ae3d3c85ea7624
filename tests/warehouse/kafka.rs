//! The Kafka sink: its topics, keys and faults.

use std::collections::{BTreeMap, BTreeSet};

use prost::Message as _;
use rdkafka::{
    Message,
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
};
use slotweir_events::{Format, Kind, Kinds, samples};
use tempfile::TempDir;
use yellowstone_grpc_proto::prelude::{SubscribeUpdate, subscribe_update::UpdateOneof};

use crate::{
    broker::{Broker, LOGIN},
    conformance,
    formats::envelope,
    harness::{Driver, RUNTIME, lines},
    streaming::*,
    support::*,
};

pub struct KafkaRig(Broker);

impl conformance::Rig for KafkaRig {
    fn start() -> Option<Self> {
        Broker::get().map(Self)
    }

    fn open(&self, options: &str) -> Driver {
        open(&self.0, &format!("kinds = ['custom']\npartitions = 2\n{options}"))
    }

    fn stall(&mut self) {
        self.0.node().pause();
    }

    fn resume(&mut self) {
        self.0.node().resume();
    }

    fn received(&mut self) -> Vec<String> {
        self.0
            .records("custom")
            .iter()
            .flat_map(|record| lines(record.payload().unwrap()))
            .collect()
    }
}

fn open(broker: &Broker, options: &str) -> Driver {
    Driver::open(&broker.url(), &format!("prefix = '{}'\n{options}", broker.prefix))
}

pub fn update(record: &impl Message) -> UpdateOneof {
    SubscribeUpdate::decode(record.payload().unwrap()).unwrap().update_oneof.unwrap()
}

#[test]
fn topics_are_made_as_configured_and_hostile_text_arrives_as_text() {
    let broker = need!(Broker::get());
    let renamed = broker.topic("trades");
    let layout = "partitions = 2\nreplicas = 1\nmin_in_sync = 1\nretention = '4h'";
    let mut driver =
        open(&broker, &format!("{layout}\ntopics = {{ swaps = '{renamed}', routes = false }}"));
    let batch = samples(Format::Json, Kinds::ALL);
    deliver(&mut driver, batch.clone());

    let topics = broker.topics();
    let (programs, fixed): (Vec<_>, Vec<_>) =
        topics.keys().map(String::as_str).partition(|name| name.starts_with("program."));
    let expected = "accounts accounts.updates completions custom launches liquidity migrations pools retractions \
                    rollbacks slot_gaps slots trades transactions.decoded transactions.raw";
    assert_eq!((fixed.join(" "), programs.len()), (expected.to_owned(), 2));
    assert!(topics.values().all(|partitions| *partitions == 2));
    let stored = Vec::from_iter(topics.keys().flat_map(|name| broker.events(name)));
    let sent = parse_lines(batch.payloads());
    assert_same(&stored, sent.iter().filter(|event| event["kind"] != "route"), &[]);
    assert_eq!(broker.events("slot_gaps").len(), 2, "a gap and a skipped range");

    let admin: AdminClient<_> = broker.client().create().unwrap();
    let (topic, options) = ([ResourceSpecifier::Topic(&renamed)], AdminOptions::new());
    let described = admin.describe_configs(&topic, &options);
    let settings = RUNTIME.block_on(described).unwrap().remove(0).unwrap();
    assert_eq!(settings.get("retention.ms").unwrap().value.as_deref(), Some("14400000"));
}

#[test]
fn every_source_fills_the_raw_topic_alike_and_repairs_reach_it() {
    let broker = need!(Broker::get());
    let mut published = Vec::new();
    for (source, name) in [(Source::Grpc, "grpc"), (Source::Blocks, "json")] {
        let mut rig = Rig::new(source);
        let topics = json!({"programs": false, "raw_accounts": false});
        let kinds = ["raw_transaction", "transaction"];
        add_sink(
            &mut rig,
            json!({"url": broker.url(), "prefix": broker.topic(name), "partitions": 3, "topics": topics, "kinds": kinds}),
        );
        rig.start();
        let missed = rig.miss_blocks(source, 4);
        let banks = rig.assert_all_arrives();
        rig.stop();
        let topic = |rest: &str| format!("{name}.{rest}");

        // The library's own partitioner, which is Java's, placed the decoded transactions.
        let decoded = broker.records(&topic("transactions.decoded"));
        let places = BTreeMap::from_iter(
            decoded.iter().map(|record| (record.key().unwrap(), record.partition())),
        );
        let (mut transactions, mut ended) = (BTreeMap::new(), BTreeSet::new());
        for record in broker.records(&topic("transactions.raw")) {
            match update(&record) {
                UpdateOneof::Transaction(update) => {
                    let info = update.transaction.unwrap();
                    let signature = bs58::encode(&info.signature).into_string();
                    assert_eq!(
                        (record.key(), record.partition()),
                        (Some(signature.as_bytes()), places[signature.as_bytes()])
                    );
                    assert!(
                        !ended.contains(&(update.slot, record.partition())),
                        "a record follows its marker"
                    );
                    transactions.insert((update.slot, info.index), info);
                }
                UpdateOneof::BlockMeta(meta) => {
                    if ended.insert((meta.slot, record.partition())) && meta.slot == banks[0].slot {
                        let marker = envelope(record.payload().unwrap());
                        assert_eq!(
                            (&marker["partitions"], marker["block_time"].as_i64()),
                            (&json!(3), banks[0].time)
                        );
                        assert!(marker["programs"].as_array().unwrap().len() >= 14);
                    }
                }
                other => assert!(matches!(other, UpdateOneof::Ping(_))),
            }
        }
        assert!(missed.iter().any(|bank| bank.swaps().count() > 0));
        for bank in &banks {
            assert!(
                bank.swaps()
                    .all(|(index, ..)| transactions.contains_key(&(bank.slot, index as u64)))
            );
            assert!((0..3).all(|partition| ended.contains(&(bank.slot, partition))));
        }
        published.push(transactions);

        let statuses = BTreeSet::from_iter(
            broker
                .events(&topic("slots"))
                .iter()
                .map(|event| event["status"].as_str().unwrap().to_owned()),
        );
        let told = if source == Source::Grpc {
            &["confirmed", "finalized", "processed"][..]
        } else {
            &["confirmed"]
        };
        assert_eq!(Vec::from_iter(statuses), told);
        let skipped = broker.events(&topic("slot_gaps"));
        for bank in banks.iter().skip(1).filter(|bank| bank.parent + 1 < bank.slot) {
            let range = json!(["skipped", bank.parent + 1, bank.slot - 1]);
            assert!(skipped.iter().any(|event| json!([
                event["status"],
                event["from_slot"],
                event["to_slot"]
            ]) == range));
        }
    }
    // The chains have the same seed, and the provider wrote the live half of the first with prost.
    let both = Vec::from_iter(
        published[0].iter().filter_map(|(place, info)| Some((info, published[1].get(place)?))),
    );
    assert!(both.len() > 30);
    both.iter().for_each(|(passed_on, rewritten)| assert_eq!(passed_on, rewritten));
}

#[test]
fn account_updates_are_passed_on_under_their_address() {
    let broker = need!(Broker::get());
    let mut rig = Rig::new(Source::Grpc).without_repair();
    rig.config["accounts"] = json!({"owners": [ids::PUMPFUN]});
    add_sink(
        &mut rig,
        json!({"url": broker.url(), "prefix": broker.prefix, "kinds": ["raw_account"]}),
    );
    rig.start();
    rig.run_until("an account", |rig| !rig.file.of_kind("account").is_empty());
    rig.stop();
    let raw = Vec::from_iter(broker.records("accounts.updates").iter().map(|record| {
        let UpdateOneof::Account(update) = update(record) else { panic!("not an account") };
        let account = update.account.unwrap();
        let address = bs58::encode(account.pubkey).into_string();
        assert_eq!(record.key(), Some(address.as_bytes()));
        json!([address, update.slot, base64_simd::STANDARD.encode_to_string(account.data)])
    }));
    let events = rig.file.of_kind("account").into_iter();
    let wanted = Vec::from_iter(
        events.map(|event| json!([event["account"], event["slot"], event["account_data"]])),
    );
    assert_same(&raw, &wanted, &[]);
}

#[test]
fn tls_and_sasl_let_in_only_who_is_trusted() {
    let (broker, folder) = (need!(Broker::get()), TempDir::new().unwrap());
    let options = format!("prefix = '{}'\nkinds = ['custom']", broker.prefix);
    let trusting = format!("{options}\n{}", trust(&folder));
    let mut driver = Driver::open(&broker.secure_url(LOGIN), &trusting);
    let wrong_password = Driver::open(&broker.secure_url("writer:hunter2"), &trusting);
    let untrusting = Driver::open(&broker.secure_url(LOGIN), &options);
    driver.send(1, &[10]);
    driver.wait_acknowledged();
    assert_eq!(broker.records("custom").len(), 1);
    wrong_password.wait_error("Authentication failed");
    assert!(!format!("{:?}", wrong_password.status()).contains("hunter2"));
    untrusting.wait_error("certificate verify failed");
}

#[test]
fn an_event_above_the_size_limit_is_given_up_by_name_and_the_rest_arrive() {
    let broker = need!(Broker::get());
    let mut driver = open(&broker, "kinds = ['custom']");
    driver.send(1, &[10, 2_000_000, 10]);
    driver.wait_acknowledged();
    assert_eq!(
        (driver.take_refused(), broker.records("custom").len()),
        (vec![(1, Kind::Custom)], 2)
    );
}
