//! The JSON reader and the wire parser on generated documents.

use base64_simd::STANDARD as BASE64;
use fastrand::Rng;
use serde_json::{Value, json};
use slotweir_chain::{
    BlockInfo, Commitment, Fault, Key, Notice, Parts, SlotStatus,
    json::{MAX_DEPTH, Reader, notification_slot},
};

use crate::{
    generate::{self, SLOT, awkward_text, damage, for_seeds},
    oracle::{Info, expected},
    seen::{Collector, Seen, everything},
    spelling::{base58, entry, wire},
};

/// Writes members in any order, with white space and unknown members between them.
fn scramble(rng: &mut Rng, value: &Value, is_open: bool, out: &mut String) {
    let space = |rng: &mut Rng| ["", "", "", " ", "\n\t", "\r\n      "][rng.usize(..6)];
    out.push_str(space(rng));
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> = members.clone().into_iter().collect();
            rng.shuffle(&mut members);
            if is_open && !members.is_empty() && rng.u8(..4) == 0 {
                let unknown =
                    json!([{ awkward_text(rng): [awkward_text(rng), -1.5e-7, null] }, true]);
                members.insert(rng.usize(1..=members.len()), ("newMember".into(), unknown));
            }
            out.push('{');
            for (at, (name, value)) in members.iter().enumerate() {
                let comma = if at == 0 { "" } else { "," };
                out.push_str(&format!("{comma}{}{}{}:", space(rng), json!(name), space(rng)));
                scramble(rng, value, is_open && name != "err", out);
            }
            out.push('}');
        }
        Value::Array(items) => {
            out.push('[');
            for (at, item) in items.iter().enumerate() {
                out.push_str(if at == 0 { "" } else { "," });
                scramble(rng, item, is_open, out);
            }
            out.push_str(space(rng));
            out.push(']');
        }
        // Some servers escape slashes and everything outside ASCII.
        Value::String(_) if rng.bool() => {
            let text = value.to_string().replace('/', "\\/").replace('é', "\\u00e9");
            out.push_str(&text.replace('🦀', "\\ud83e\\udd80"));
        }
        scalar => out.push_str(&scalar.to_string()),
    }
    out.push_str(space(rng));
}

fn scrambled(rng: &mut Rng, value: &Value) -> String {
    let mut text = String::new();
    scramble(rng, value, true, &mut text);
    assert!(serde_json::from_str::<Value>(&text).is_ok());
    text
}

fn block(entries: Vec<Value>) -> Value {
    json!({
        "blockhash": base58([1; 32]),
        "previousBlockhash": base58([2; 32]),
        "parentSlot": SLOT - 2,
        "blockTime": 1_800_000_000,
        "blockHeight": null,
        "transactions": entries,
    })
}

fn notification(method: &str, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": { "subscription": 7, "result": result } })
}

fn block_notification(block: Value, err: Value) -> Value {
    let value = json!({ "slot": SLOT, "block": block, "err": err });
    notification("blockNotification", json!({ "context": { "slot": SLOT }, "value": value }))
}

fn fault(text: impl AsRef<[u8]>) -> Fault {
    everything().json(text, Some(SLOT)).err().expect("the document is refused").fault
}

fn sample_block(rng: &mut Rng) -> String {
    block(vec![entry(&generate::transaction(rng).info, rng.bool())]).to_string()
}

#[test]
fn a_block_reads_alike_in_every_wrapper_member_order_and_spacing() {
    let reader = std::cell::RefCell::new(Reader::default());
    for_seeds(200, |rng| {
        let infos: Vec<_> = (0..rng.u64(..4))
            .map(|index| Info { index, ..generate::transaction(rng).info })
            .collect();
        let block = block(infos.iter().map(|info| entry(info, rng.bool())).collect());
        let (document, slot) = match rng.u8(..4) {
            0 => (block, Some(SLOT)),
            1 => (json!({ "jsonrpc": "2.0", "id": 1, "result": block }), Some(SLOT)),
            2 => (json!({ "slot": SLOT, "block": block }), None),
            _ => (block_notification(block, Value::Null), None),
        };
        let (text, parts) =
            (scrambled(rng, &document), Parts::from_bits_truncate(rng.u8(..) | rng.u8(..)));
        let mut read = Collector::of(parts);
        reader.borrow_mut().read(text.as_bytes(), slot, &mut read).unwrap();
        assert_eq!(read.transactions.len(), infos.len());
        for (seen, info) in read.transactions.iter().zip(&infos) {
            seen.assert_is(expected(info, SLOT).only(parts), &text);
        }
        let (hash, parent_hash, time) =
            (Some(Key([1; 32])), Some(Key([2; 32])), Some(1_800_000_000));
        let info = BlockInfo {
            slot: SLOT,
            parent: SLOT - 2,
            hash,
            parent_hash,
            time,
            height: None,
            bank: None,
        };
        assert_eq!(read.notices, [Notice::Block(info)]);
        assert_eq!(notification_slot(text.as_bytes()), document.get("params").map(|_| SLOT));
    });
}

#[test]
fn a_lone_transaction_reads_alike_from_rpc_and_from_helius() {
    for_seeds(200, |rng| {
        let info = generate::transaction(rng).info;
        let (mut entry, index) =
            (entry(&info, rng.bool()), rng.bool().then_some(info.index as u32));
        let result = json!({ "transaction": entry, "signature": base58(&info.signature), "slot": SLOT, "transactionIndex": index });
        let helius = scrambled(rng, &notification("transactionNotification", result));
        (entry["slot"], entry["blockTime"], entry["transactionIndex"]) =
            (json!(SLOT), json!(5), json!(index));
        let read =
            everything().json(format!("{helius}\n{}", scrambled(rng, &entry)), None).unwrap();
        assert_eq!(read.transactions.len(), 2);
        for seen in &read.transactions {
            seen.assert_is(Seen { index, ..expected(&info, SLOT) }, &helius);
        }
        assert_eq!(read.notices, [Notice::BlockTime { slot: SLOT, time: 5 }]);
        assert_eq!(notification_slot(helius.as_bytes()), Some(SLOT));
    });
}

#[test]
fn slot_notifications_and_failed_blocks_become_notices() {
    for_seeds(20, |rng| {
        let slot =
            notification("slotNotification", json!({ "slot": SLOT, "parent": 8, "root": 3 }));
        let failed = block_notification(Value::Null, json!({ "UnsupportedTransactionVersion": 1 }));
        let frames = [slot, failed].map(|frame| scrambled(rng, &frame));
        assert!(frames.iter().all(|frame| notification_slot(frame.as_bytes()) == Some(SLOT)));
        let finalized = SlotStatus::Reached(Commitment::Finalized);
        let notices = [
            Notice::Slot { slot: SLOT, parent: Some(8), status: SlotStatus::Started, bank: None },
            Notice::Slot { slot: 3, parent: None, status: finalized, bank: None },
            Notice::BlockUnavailable { slot: SLOT },
        ];
        assert_eq!(everything().json(frames.concat(), None).unwrap().notices, notices);
    });
}

#[test]
fn escapes_at_every_offset_of_a_skipped_value_do_not_end_it_early() {
    let tail = &block(Vec::new()).to_string()[1..];
    for padding in 0..200 {
        for backslashes in 0..5 {
            for ending in ["", "\"]}"] {
                let text = format!("{}{}{ending}", "x".repeat(padding), "\\".repeat(backslashes));
                let document =
                    format!(r#"{{"a":{},"b":{},{tail}"#, json!([text, { "]": [] }]), json!(text));
                assert_eq!(
                    everything().json(&document, Some(SLOT)).unwrap().notices.len(),
                    1,
                    "{document}"
                );
            }
        }
    }
}

#[test]
fn a_document_that_is_cut_short_is_an_error() {
    for_seeds(3, |rng| {
        let text = sample_block(rng);
        for length in 1..text.len() {
            let reading = Collector { parts: None, ..everything() };
            assert!(reading.json(&text.as_bytes()[..length], Some(SLOT)).is_err(), "{length}");
        }
    });
}

#[test]
fn damaged_documents_never_panic() {
    for_seeds(200, |rng| {
        let text = block_notification(sample_block(rng).parse().unwrap(), Value::Null).to_string();
        let refused = (0..40).filter(|_| {
            let text = damage(rng, text.as_bytes());
            notification_slot(&text);
            everything().json(&text, None).is_err_and(|error| error.offset <= text.len())
        });
        assert!(refused.count() > 0);
    });
}

#[test]
fn damaged_wire_bytes_never_panic_and_whatever_both_accept_agrees_with_solana() {
    for_seeds(200, |rng| {
        let bytes = wire(&generate::transaction(rng).info.transaction.unwrap());
        for _ in 0..30 {
            let bytes = damage(rng, &bytes);
            let loaded = json!({ "writable": vec![base58([9; 32]); 200], "readonly": [] });
            let meta = json!({ "err": null, "fee": 0, "loadedAddresses": loaded });
            let entry =
                json!({ "transaction": [BASE64.encode_to_string(&bytes), "base64"], "meta": meta });
            let theirs = wincode::deserialize_exact::<
                solana_transaction::versioned::VersionedTransaction,
            >(&bytes);
            if let (Ok(read), Ok(_)) = (everything().json(entry.to_string(), Some(SLOT)), theirs) {
                let info = crate::parsing::info(&entry, 0);
                read.transactions[0].assert_is(Seen { index: None, ..expected(&info, SLOT) }, "");
            }
        }
    });
}

#[test]
fn data_too_long_to_decode_quickly_is_refused() {
    let call = json!({ "programIdIndex": 0, "accounts": [], "data": "z".repeat(1 << 20) });
    let message = json!({ "accountKeys": ["1".repeat(32)], "instructions": [call] });
    let entry = json!({ "transaction": { "message": message }, "meta": { "err": null } });
    let lone = json!({ "slot": 1, "transaction": entry });
    assert!(matches!(fault(lone.to_string()), Fault::TooMany { what: "base58 digits", .. }));
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |depth| {
        format!(
            r#"{{"a":{}{},{}"#,
            "[".repeat(depth),
            "]".repeat(depth),
            &block(Vec::new()).to_string()[1..]
        )
    };
    assert!(everything().json(nested(MAX_DEPTH as usize), Some(SLOT)).is_ok());
    for text in [nested(MAX_DEPTH as usize + 1), nested(1 << 20), r#"{"result":"#.repeat(1 << 16)] {
        assert!(matches!(fault(text), Fault::TooMany { .. }));
    }
}

#[test]
fn what_is_no_block_gets_an_error_that_names_the_cause() {
    let lone = |wire: &[u8]| {
        json!({ "transaction": [BASE64.encode_to_string(wire), "base64"] }).to_string()
    };
    let mut late = block(Vec::new());
    late["parentSlot"] = json!(SLOT);
    for (text, cause) in [
        (r#"{"jsonrpc":"2.0","result":null,"id":1}"#.into(), "the result is null"),
        (r#"{"error":{"code":-32015,"message":"too new"}}"#.into(), "-32015"),
        (
            json!({ "blockhash": base58([1; 32]), "signatures": [] }).to_string(),
            "no full transactions",
        ),
        ("<html>".into(), "expected a JSON object"),
        ("{}".into(), "not a block"),
        (late.to_string(), "cannot be slot"),
        (lone(&[0x82, 1, 0, 0]), "version 2 is newer"),
        (r#"{"transaction":["11","base58"]}"#.into(), "the encoding base64"),
    ] {
        let told = fault(&text).to_string();
        assert!(told.contains(cause), "{told} for {text}");
    }
    let bare = everything().json(block(Vec::new()).to_string(), None);
    assert_eq!(bare.err().unwrap().fault, Fault::NoSlot);
}
