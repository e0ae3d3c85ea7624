use fastrand::Rng;
use serde_json::{Value, json};
use slotweir_sdk::{
    AccountUpdate, Body, Decoder, Key, Verdict, event_discriminator, instruction_discriminator,
    key, key_bytes,
    testing::{TestTransaction, address},
};

use crate::AnchorIdl;

const ADDRESS: &str = "swapNyd8XiQwJ6ianp9snpu4brUqFxadzvHebnAXjJZ";
const PROGRAM: Key = key(ADDRESS);
const ZEROS: &str = "11111111111111111111111111111111";

/// The value of an instruction's only argument.
fn argument(ty: &Value, types: &Value, bytes: &[u8]) -> Option<Value> {
    let instruction =
        json!({"name": "go", "discriminator": [1], "args": [{"name": "it", "type": ty}]});
    let idl = json!({"address": ADDRESS, "instructions": [instruction], "types": types});
    let plugin = AnchorIdl::configure(&idl.to_string()).unwrap();
    let mut tx = TestTransaction::signed_by(address(0));
    let (events, verdicts) = tx.call(1, PROGRAM, &[], &[&[1], bytes].concat()).decode(&plugin);
    assert_eq!(verdicts, [if events.is_empty() { Verdict::Unknown } else { Verdict::Decoded }]);
    events.first().map(|event| custom(event).1["args"]["it"].clone())
}

fn custom(event: &Body) -> (&str, Value) {
    let Body::Custom(custom) = event else { panic!("{event:?} is not custom") };
    (&custom.name, serde_json::from_str(&custom.data).unwrap())
}

/// A type, the Borsh form of a value of it, and the JSON that it must give.
fn sample(rng: &mut Rng, types: &mut Vec<Value>, depth: u8) -> (Value, Vec<u8>, Value) {
    let number = rng.u128(..);
    let low = |bytes: usize| number.to_le_bytes()[..bytes].to_vec();
    let prefixed = |count: usize, bytes: &[u8]| [&(count as u32).to_le_bytes(), bytes].concat();
    let choice = rng.u8(..if depth == 0 { 7 } else { 14 });
    if choice < 7 {
        let text: String = (0..rng.usize(..6)).map(|_| rng.char('\0'..'\u{800}')).collect();
        return match choice {
            0 => (json!("u16"), low(2), json!(number as u16)),
            1 => (json!("i32"), low(4), json!(number as i32)),
            2 => (json!("i64"), low(8), json!((number as i64).to_string())),
            3 => (json!("u128"), low(16), json!(number.to_string())),
            4 => (json!("bool"), vec![number as u8 & 1], json!(number & 1 == 1)),
            5 => (json!("publicKey"), key_bytes(PROGRAM).into(), json!(ADDRESS)),
            _ => (json!("string"), prefixed(text.len(), text.as_bytes()), json!(text)),
        };
    }
    let (ty, bytes, value) = sample(rng, types, depth - 1);
    let (count, name) = (rng.usize(..3), format!("T{}", types.len()));
    let mut define = |generics: Value, body: Value| {
        types.push(json!({"name": name, "generics": generics, "type": body}));
    };
    match choice {
        7 => (json!({"option": ty}), [&[1], &bytes[..]].concat(), value),
        8 => (json!({"option": ty}), vec![0], Value::Null),
        9 => (json!({"vec": ty}), prefixed(count, &bytes.repeat(count)), json!(vec![value; count])),
        10 => (json!({"array": [ty, count]}), bytes.repeat(count), json!(vec![value; count])),
        11 => {
            let fields = json!([{"name": "a", "type": ty}, {"name": "b\"", "type": "u8"}]);
            define(json!([]), json!({"kind": "struct", "fields": fields}));
            (json!({"defined": name}), [&bytes[..], &[9]].concat(), json!({"a": value, "b\"": 9}))
        }
        12 => {
            let variants = json!([{"name": "Empty"}, {"name": "Full", "fields": [ty]}]);
            define(json!([]), json!({"kind": "enum", "variants": variants}));
            let ty = json!({"defined": {"name": name}});
            (ty, [&[1], &bytes[..]].concat(), json!({"Full": [value]}))
        }
        _ => {
            let alias = json!({"array": [{"generic": "T"}, {"generic": "N"}]});
            define(json!([{"name": "T"}, {"name": "N"}]), json!({"kind": "type", "alias": alias}));
            let generics = json!([{"type": ty}, {"value": count.to_string()}]);
            let ty = json!({"defined": {"name": name, "generics": generics}});
            (ty, bytes.repeat(count), json!(vec![value; count]))
        }
    }
}

#[test]
fn any_value_is_read_back_and_damaged_bytes_never_give_broken_json() {
    for seed in 0..500 {
        let (mut rng, mut types) = (Rng::with_seed(seed), Vec::new());
        let (ty, mut bytes, value) = sample(&mut rng, &mut types, 4);
        let read = |bytes: &[u8]| argument(&ty, &json!(types), bytes);
        assert_eq!(read(&[&bytes[..], &[0xab; 64]].concat()), Some(value), "seed {seed}");
        if let Some(last) = bytes.len().checked_sub(1) {
            assert_eq!(read(&bytes[..last]), None, "seed {seed}");
            bytes[rng.usize(..=last)] = rng.u8(..);
            read(&bytes);
        }
    }
}

#[test]
fn endless_types_are_refused() {
    let types = json!([
        {"name": "Loop", "type": {"kind": "type", "alias": {"defined": "Loop"}}},
        {"name": "Nothing", "type": {"kind": "struct"}},
    ]);
    let nothing = json!({"defined": "Nothing"});
    assert_eq!(argument(&json!({"defined": "Loop"}), &types, &[]), None);
    assert_eq!(argument(&json!({"vec": nothing}), &types, &[0xff; 4]), None);
    assert_eq!(argument(&json!({"coption": {"array": [nothing, 9999]}}), &types, &[0; 4]), None);
    assert_eq!(argument(&json!({"coption": "pubkey"}), &types, &[0; 36]), Some(Value::Null));
}

#[test]
fn a_legacy_idl_gives_instructions_events_and_accounts() {
    let group = json!({"name": "pool", "accounts": [{"name": "vault"}]});
    let fields = json!([{"name": "size", "type": "u8"}]);
    let idl = json!({
        "name": "my_dex",
        "instructions": [{
            "name": "swapV2",
            "accounts": [group, {"name": "referrer", "isOptional": true}],
            "args": fields,
        }],
        "events": [{"name": "Traded", "fields": fields}],
        "accounts": [{"name": "FeeTier", "type": {"kind": "struct", "fields": fields}}],
    });
    let plugin =
        AnchorIdl::configure(&json!({"idl": idl, "program": ADDRESS}).to_string()).unwrap();
    assert_eq!(plugin.1.name, "my-dex-swapNy-idl");

    let data = |discriminator: u64, size| [&discriminator.to_le_bytes()[..], &[size]].concat();
    let accounts = [key(ZEROS), PROGRAM, PROGRAM];
    let (events, _) = TestTransaction::signed_by(address(0))
        .call(1, PROGRAM, &accounts, &data(instruction_discriminator("swap_v2"), 1))
        .log_data(&data(event_discriminator("Traded"), 2))
        .decode(&plugin);
    let instruction = json!({
        "type": "instruction",
        "args": {"size": 1},
        "accounts": {"pool.vault": ZEROS, "referrer": null},
        "remaining_accounts": [ADDRESS],
    });
    let event = json!({"type": "event", "fields": {"size": 2}});
    assert_eq!(
        Vec::from_iter(events.iter().map(custom)),
        [("swapV2", instruction), ("Traded", event)]
    );

    // The discriminator of Orca's account of that name.
    let data = data(0x69be_448e_4c9f_4b38, 3);
    let update = AccountUpdate { slot: 1, address: address(1), owner: PROGRAM, lamports: 1, data };
    let account = plugin.0.decode_account(&update).unwrap();
    assert_eq!(account.data, r#"{"type":"account","fields":{"size":3}}"#);
}
