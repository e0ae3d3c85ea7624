//! Both readers on mainnet data.

use std::{fs, io::Read, path::Path};

use prost::Message;
use serde_json::Value;
use slotweir_chain::{Notice, Outcome, Slot, Version, geyser::update_slot};
use slotweir_fixtures::{corpus, files, need};
use yellowstone_grpc_proto::prelude::{self as proto, subscribe_update::UpdateOneof};

use crate::{
    generate::{SLOT, update},
    oracle::{Info, base58_key, expected},
    parsing::{self, DESCRIBED, base64_pair, items},
    seen::{Collector, Seen, everything},
};

/// Reads one document, and checks every transaction in it against the oracle.
fn check(text: &[u8], named_slot: Option<Slot>, source: &Path) -> Collector {
    let source = source.display().to_string();
    let read =
        everything().json(text, named_slot).unwrap_or_else(|error| panic!("{source}: {error}"));
    let document: Value = serde_json::from_slice(text).unwrap();
    let document = document.get("result").unwrap_or(&document);
    let slot = document["slot"].as_u64().or(named_slot).unwrap();
    let block = document.get("block").unwrap_or(document);
    let entries: Vec<_> = match block.get("transactions") {
        Some(entries) => items(entries).zip((0..).map(Some)).collect(),
        None => vec![(document, document["transactionIndex"].as_u64().map(|index| index as u32))],
    };
    assert_eq!(read.transactions.len(), entries.len(), "{source}");
    for (seen, (entry, index)) in read.transactions.iter().zip(entries) {
        let mut expected = Seen { index, ..expected(&parsing::info(entry, 0), slot) };
        for (expected, seen) in expected.instructions.iter_mut().zip(&seen.instructions) {
            if expected.data == DESCRIBED {
                (expected.accounts, expected.data) = (seen.accounts.clone(), seen.data.clone());
            }
        }
        seen.assert_is(expected, &source);
    }
    if let Some(parent) = block["parentSlot"].as_u64() {
        let [Notice::Block(info)] = read.notices[..] else {
            panic!("{source}: {:?}", read.notices)
        };
        let hash = |name| base58_key(block[name].as_str().unwrap());
        assert_eq!((info.slot, info.parent), (slot, parent));
        assert_eq!((info.hash, info.parent_hash), (hash("blockhash"), hash("previousBlockhash")));
        assert_eq!(
            (info.time, info.height),
            (block["blockTime"].as_i64(), block["blockHeight"].as_u64())
        );
    }
    read
}

fn slot_in_name(file: &Path) -> Option<Slot> {
    file.file_stem()?.to_str()?.parse().ok()
}

fn check_file(file: &Path) -> Collector {
    check(&fs::read(file).unwrap(), slot_in_name(file), file)
}

fn frames(mut capture: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = u32::from_be_bytes(capture.split_off(..4)?.try_into().unwrap());
        capture.split_off(..length as usize)
    })
}

#[test]
fn blocks_read_as_the_oracle_reads_them() {
    let blocks = files(&need!(corpus("blocks")));
    assert!(blocks.iter().map(|file| check_file(file).transactions.len()).sum::<usize>() > 10_000);
}

#[test]
fn blocks_of_a_local_validator_read_as_the_oracle_reads_them() {
    for file in files(&need!(corpus("not-mainnet"))) {
        let text = fs::read(&file).unwrap();
        let parent =
            serde_json::from_slice::<Value>(&text).unwrap()["result"]["parentSlot"].as_u64();
        assert!(!check(&text, parent.map(|parent| parent + 1), &file).transactions.is_empty());
    }
}

#[test]
fn transactions_of_every_version_read_as_the_oracle_reads_them() {
    let files = files(&need!(corpus("tx")));
    let versions: Vec<_> =
        files.iter().map(|file| check_file(file).transactions[0].version).collect();
    assert!(
        [Version::Legacy, Version::V0, Version::V1]
            .iter()
            .all(|version| versions.contains(version))
    );
}

#[test]
fn a_run_of_blocks_reads_as_one_chain() {
    let mut blocks = Vec::new();
    for file in files(&need!(corpus("run"))) {
        let mut text = String::new();
        flate2::read::GzDecoder::new(fs::File::open(&file).unwrap())
            .read_to_string(&mut text)
            .unwrap();
        blocks.extend(text.lines().flat_map(|line| check(line.as_bytes(), None, &file).notices));
    }
    assert!(blocks.len() > 100);
    for pair in blocks.windows(2) {
        let [Notice::Block(parent), Notice::Block(child)] = pair else { panic!("{pair:?}") };
        assert_eq!((child.parent, child.parent_hash), (parent.slot, parent.hash));
    }
}

#[test]
fn a_second_encoding_gives_the_same_transaction() {
    let firsts = files(&need!(corpus("tx")));
    let seconds = files(&need!(corpus("tx-second-encoding")));
    assert!(!seconds.is_empty());
    for second in seconds {
        let first =
            firsts.iter().find(|first| first.file_prefix() == second.file_prefix()).unwrap();
        let [mut first, second] = [first, &second].map(|file| check_file(file));
        first.transactions[0].index = second.transactions[0].index;
        assert_eq!((first.transactions, first.derived), (second.transactions, second.derived));
    }
}

#[test]
fn real_logs_give_the_heights_that_the_node_recorded() {
    let mut compared = 0;
    for file in files(&need!(corpus("tx"))) {
        let text = fs::read_to_string(&file).unwrap();
        let recorded = everything().json(&text, None).unwrap();
        let transaction = &recorded.transactions[0];
        let is_whole =
            !transaction.logs.is_empty() && !transaction.logs.contains(&"Log truncated".into());
        if transaction.outcome == Outcome::Succeeded && is_whole {
            let inferred =
                everything().json(text.replace("stackHeight", "forgotten"), None).unwrap();
            assert_eq!(inferred.derived, recorded.derived, "{}", file.display());
            let is_written = |line: &&String| {
                line.starts_with("Program log: ") || line.starts_with("Program data: ")
            };
            assert_eq!(
                recorded.derived[0].written.len(),
                transaction.logs.iter().filter(is_written).count()
            );
            compared += 1;
        }
    }
    assert!(compared > 200);
}

#[test]
fn captured_websocket_frames_read_as_serde_json_reads_them() {
    let element = need!(corpus("frames/blockNotification_one_transaction_element.json"));
    check(&fs::read(&element).unwrap(), Some(SLOT), &element);
    let capture =
        fs::read_to_string(need!(corpus("frames/ws_programNotification_pyth.jsonl"))).unwrap();
    let (reply, notifications) = capture.split_once('\n').unwrap();
    assert_eq!(slotweir_chain::json::notification_slot(reply.as_bytes()), None);
    let read = everything().json(notifications, None).unwrap();
    assert_eq!(read.accounts.len(), notifications.lines().count());
    for ((update, data), line) in read.accounts.iter().zip(notifications.lines()) {
        let result = &line.parse::<Value>().unwrap()["params"]["result"];
        let (value, account) = (&result["value"], &result["value"]["account"]);
        assert_eq!(Some(update.slot), result["context"]["slot"].as_u64());
        assert_eq!(Some(update.address), base58_key(value["pubkey"].as_str().unwrap()));
        assert_eq!(Some(update.owner), base58_key(account["owner"].as_str().unwrap()));
        assert_eq!(
            (Some(update.lamports), data),
            (account["lamports"].as_u64(), &base64_pair(&account["data"]))
        );
    }
}

#[test]
fn captured_transaction_updates_read_as_prost_reads_them() {
    let capture = fs::read(need!(corpus("protobuf/dex-updates.bin"))).unwrap();
    let lone = fs::read(need!(corpus("frames/yellowstone_transaction_420181274.pb"))).unwrap();
    let mut wrapped = Vec::new();
    prost::encoding::bytes::encode(4, &lone, &mut wrapped);
    let mut count = 0;
    for frame in frames(&capture).chain([&wrapped[..]]) {
        let content = proto::SubscribeUpdate::decode(frame).unwrap().update_oneof;
        let Some(UpdateOneof::Transaction(sent)) = content else { panic!("{content:?}") };
        let read = everything().protobuf(frame).unwrap();
        assert_eq!(read.transactions, [expected(&sent.transaction.unwrap(), sent.slot)]);
        assert_eq!(update_slot(frame), Some(sent.slot));
        count += 1;
    }
    assert_eq!(count, 170);
}

#[test]
fn a_captured_stream_of_slots_and_block_meta_reads_as_prost_reads_it() {
    let capture =
        fs::read(need!(corpus("frames/yellowstone_slots_entries_blockmeta.bin"))).unwrap();
    let mut blocks = 0;
    for frame in frames(&capture) {
        let notices = everything().protobuf(frame).unwrap().notices;
        let slot = match (
            proto::SubscribeUpdate::decode(frame).unwrap().update_oneof.unwrap(),
            &notices[..],
        ) {
            (UpdateOneof::BlockMeta(meta), [Notice::Block(block)]) => {
                assert_eq!((block.slot, block.parent), (meta.slot, meta.parent_slot));
                assert_eq!(
                    (block.hash, block.parent_hash),
                    (base58_key(&meta.blockhash), base58_key(&meta.parent_blockhash))
                );
                assert_eq!(block.time, meta.block_time.map(|time| time.timestamp));
                blocks += 1;
                Some(meta.slot)
            }
            (UpdateOneof::Slot(sent), [Notice::Slot { slot, parent, .. }]) => {
                assert_eq!((*slot, *parent), (sent.slot, sent.parent));
                Some(sent.slot)
            }
            (UpdateOneof::Slot(sent), []) if matches!(sent.status, 3 | 4) => Some(sent.slot),
            (UpdateOneof::Entry(entry), []) => Some(entry.slot),
            (UpdateOneof::Ping(_), []) => None,
            unexpected => panic!("{unexpected:?}"),
        };
        assert_eq!(update_slot(frame), slot);
    }
    assert_eq!(blocks, 50);
}

#[test]
fn a_block_is_the_same_in_protobuf_and_in_json() {
    for slot in [133_447_493, 332_254_855] {
        let stored = fs::read(need!(corpus(&format!("protobuf/{slot}.pb")))).unwrap();
        let stored = proto::ConfirmedBlock::decode(&stored[..]).unwrap();
        let infos = (0..).zip(stored.transactions).map(|(index, stored)| Info {
            transaction: stored.transaction,
            meta: stored.meta,
            index,
            ..Info::default()
        });
        let (transactions, parent_slot) = (infos.collect(), stored.parent_slot);
        let block =
            proto::SubscribeUpdateBlock { slot, parent_slot, transactions, ..Default::default() };
        let protobuf = everything().protobuf(&update(UpdateOneof::Block(block.clone()))).unwrap();
        let text = fs::read(need!(corpus(&format!("blocks/{slot}.json")))).unwrap();
        let json = everything().json(text, Some(slot)).unwrap();
        assert!(protobuf.derived == json.derived, "the call trees of {slot} differ");
        for ((seen, mut twin), info) in
            protobuf.transactions.iter().zip(json.transactions).zip(&block.transactions)
        {
            seen.assert_is(expected(info, slot), "protobuf");
            // Each format keeps the error as it spelt it.
            twin.record.error = seen.record.error.clone();
            assert_eq!(*seen, twin);
        }
    }
}
