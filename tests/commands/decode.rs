use std::{fs, io::Write};

use serde_json::{Value, json};
use slotweir_fixtures::{corpus, need};
use slotweir_simchain::{Block, Chain, Settings};
use tempfile::TempDir;

use crate::{Run, slotweir};

fn blocks(count: usize, transactions_per_block: usize) -> Vec<Block> {
    Chain::new(Settings { seed: 5, transactions_per_block, ..Settings::default() })
        .take(count)
        .collect()
}

fn value(block: &Block) -> Value {
    serde_json::from_slice(&block.to_json()).unwrap()
}

fn line(block: &Block) -> String {
    format!("{}\n", json!({ "slot": block.slot, "block": value(block) }))
}

fn decode(name: &str, bytes: impl AsRef<[u8]>, options: &[&str]) -> Run {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    slotweir(folder.path(), ["decode", name].iter().chain(options), &[])
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_block_gives_the_same_events_however_it_was_saved() {
    let block = &blocks(1, 30)[0];
    let (bare, slot) = (block.to_json(), block.slot);
    let expected = decode(&format!("{slot}.json"), &bare, &[]).ok();
    assert!(expected.events().len() > 5);
    let pretty = serde_json::to_string_pretty(&value(block)).unwrap().replace('\n', "\r\n");
    let utf16: Vec<_> =
        format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let notification = json!({ "params": { "result": { "context": { "slot": slot }, "value": { "block": value(block), "err": null } } } });
    let forms = [
        (
            format!("block_{slot} (1).JSON"),
            json!({ "jsonrpc": "2.0", "result": value(block), "id": 1 }).to_string().into_bytes(),
        ),
        ("wrapped.json".into(), line(block).into_bytes()),
        ("array.json".into(), format!("[{}]", line(block)).into_bytes()),
        ("notification.json".into(), notification.to_string().into_bytes()),
        (format!("{slot}.json"), format!("\u{feff}{pretty}").into_bytes()),
        (format!("{slot}.json"), utf16),
        (
            format!("{slot}.json"),
            String::from_utf8(bare.clone()).unwrap().replace('/', "\\/").into_bytes(),
        ),
        (format!("{slot}.json.gz"), gzip(&bare)),
        (format!("{slot}.json.zst"), zstd::encode_all(&bare[..], 1).unwrap()),
    ];
    for (number, (name, bytes)) in forms.into_iter().enumerate() {
        assert!(decode(&name, bytes, &[]).ok().stdout == expected.stdout, "form {number}");
    }
    let piped = slotweir(".".as_ref(), ["decode", "-", "--slot", &slot.to_string()], &bare).ok();
    assert!(piped.stdout == expected.stdout);
}

#[test]
fn a_block_with_no_slot_or_the_wrong_one_says_so() {
    let bare = blocks(1, 5)[0].to_json();
    decode("block.json", &bare, &[]).fails_saying(&["block.json", "--slot"]);
    let misnamed = decode("block_7.json", &bare, &[]).fails_saying(&["cannot be slot 7"]);
    assert_eq!(misnamed.stdout, "");
}

#[test]
fn a_long_file_keeps_its_order_with_any_number_of_workers() {
    let blocks = blocks(40, 300);
    let text: String = blocks.iter().map(line).collect();
    assert!(text.len() > 16 << 20, "it must span several chunks");
    let [one, three] =
        ["1", "3"].map(|workers| decode("run.jsonl", &text, &["--workers", workers]).ok());
    assert!(one.stdout == three.stdout);
    let mut slots: Vec<_> =
        one.events().iter().map(|event| event["slot"].as_u64().unwrap()).collect();
    slots.dedup();
    assert_eq!(slots, blocks.iter().map(|block| block.slot).collect::<Vec<_>>());
}

#[test]
fn a_broken_line_costs_only_itself() {
    let lines: Vec<_> = blocks(3, 30).iter().map(line).collect();
    let sound = decode("run.jsonl", [&*lines[0], &lines[2]].concat(), &[]).ok();
    let cut = format!("{}\n", &lines[1][..lines[1].len() * 2 / 3]);
    let run = decode("run.jsonl", [&*lines[0], &cut, &lines[2]].concat(), &[])
        .fails_saying(&["run.jsonl", "1 document"]);
    assert!(run.stdout == sound.stdout);
}

#[test]
fn each_broken_file_is_named_with_its_cause() {
    let block = line(&blocks(1, 5)[0]);
    let error =
        r#"{"jsonrpc":"2.0","error":{"code":-32007,"message":"Slot 5 was skipped"},"id":1}"#;
    let nested = format!("{{\"x\":{}", "[".repeat(100_000));
    let cases: [(&str, &[u8], &str); 10] = [
        ("empty.json", b"", "is empty"),
        ("page.json", b"<html>429</html>", "expected a JSON object"),
        ("cut.json", &block.as_bytes()[..block.len() / 2], "ends too early"),
        ("error.json", error.as_bytes(), "Slot 5 was skipped"),
        ("null.json", br#"{"result":null}"#, "result is null"),
        ("other.json", br#"{"name":"x"}"#, "not a block"),
        ("nested.json", nested.as_bytes(), "levels of nesting"),
        ("plain.json.gz", block.as_bytes(), "gzip"),
        ("cut.json.gz", &gzip(block.as_bytes())[..300], "cut.json.gz"),
        ("cut.bin", &[0, 0, 1, 0, 7], "ends too early"),
    ];
    for (name, bytes, cause) in cases {
        assert_eq!(decode(name, bytes, &[]).fails_saying(&[name, cause]).stdout, "");
    }
    slotweir(".".as_ref(), ["decode", "absent.json"], &[])
        .fails_saying(&["absent.json", "No such file"]);
}

#[test]
fn a_broken_component_is_named_with_its_cause() {
    let cases = [
        (b"text".to_vec(), "not WebAssembly"),
        (wat::parse_str("(module)").unwrap(), "core WebAssembly module"),
        (wat::parse_str("(component)").unwrap(), "exports neither"),
        (b"\0asm\x0d\0\x01\0\xff\xff".to_vec(), "not a valid component"),
    ];
    for (bytes, cause) in cases {
        decode("bad.wasm", bytes, &["--plugin", "bad.wasm"]).fails_saying(&["bad.wasm", cause]);
    }
}

#[test]
fn a_capture_gives_the_same_swaps_as_the_blocks_that_it_was_made_from() {
    let root = need!(corpus(""));
    let content = |files: &[&str]| {
        let mut events = slotweir(&root, ["decode"].iter().chain(files), &[]).ok().events();
        for event in &mut events {
            event
                .as_object_mut()
                .unwrap()
                .retain(|name, _| !["block_time", "commitment"].contains(&name.as_str()));
        }
        events
            .into_iter()
            .map(|event| (event["id"].to_string(), event))
            .collect::<std::collections::BTreeMap<_, _>>()
    };
    let (captured, blocks) = (
        content(&["protobuf/dex-updates.bin"]),
        content(&["blocks/361774429.json", "blocks/332254855.json"]),
    );
    assert!(captured.len() > 100);
    captured.iter().for_each(|(id, event)| assert_eq!(Some(event), blocks.get(id)));
}

#[test]
fn the_benchmark_times_each_stage_of_what_decode_does() {
    let (folder, text) =
        (TempDir::new().unwrap(), blocks(2, 30).iter().map(line).collect::<String>());
    fs::write(folder.path().join("run.jsonl"), &text).unwrap();
    let report = slotweir(folder.path(), ["bench", "--rounds", "1", "."], &[]).ok().stdout;
    let events = format!("{} events", decode("run.jsonl", text, &[]).ok().events().len());
    assert!(
        [&*events, "read and route", "plugins", "write JSON", "serde_json"]
            .iter()
            .all(|part| report.contains(part)),
        "{report}"
    );
}
