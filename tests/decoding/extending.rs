//! Venues that have no crate: Jupiter's fallback, a config, and an IDL.

use std::{collections::BTreeSet, fs, sync::Arc};

use serde_json::{Value, json};
use slotweir_chain::json::Reader;
use slotweir_fixtures::{corpus, files, need, repository};
use slotweir_runtime::{Decoder, Limits, Plugin, PluginSet, Sandbox, bundled};

use crate::{
    binary::{Decoded, decode, decode_documents, mainnet_events},
    scenario::*,
    transaction::{Call, Tx, key, mainnet},
};

const VENUE: &str = "4Ss5JMkXAD9Z7cktFEdrqeMuT6jGMF1pVozTyPHZ6zT4";

fn decode_with(file: &str, text: &str, tx: &Tx, options: &[&str]) -> Result<Decoded, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(file);
    fs::write(&path, text).unwrap();
    decode_documents(&[tx.to_json()], &[&["--plugin", path.to_str().unwrap()], options].concat())
}

fn routed_through_the_venue() -> Tx {
    let mut tx = Tx::trading(1, MINTS);
    let data = [&anchor("trade")[..], &77_u64.to_le_bytes()].concat();
    tx.route().call(2, key(VENUE), &[POOL, VAULTS[0], VAULTS[1]], &data).exchange(3, 0, [60, 6]);
    tx.report_hop(key(VENUE), [60, 6]);
    tx
}

fn definition() -> String {
    let swaps = r#"[{ instruction = "trade", pool = 0, vaults = [1, 2] }]"#;
    format!(
        "name = \"mine\"\n[[venue]]\nprotocol = \"my-dex\"\nprogram = \"{VENUE}\"\nswaps = {swaps}\n"
    )
}

#[test]
fn a_fallback_swap_keeps_its_id_when_its_venue_is_defined() {
    let tx = routed_through_the_venue();
    let (before, after) =
        (decode([&tx], &[]), decode_with("mine.toml", &definition(), &tx, &[]).unwrap());
    let ([fallback], [owned]) = (&before.of(&tx, "swap")[..], &after.of(&tx, "swap")[..]) else {
        panic!("{}{}", before.stdout, after.stdout)
    };
    let naming = ["plugin", "protocol", "pool"];
    assert_eq!(json!(naming.map(|name| &fallback.0[name])), json!(["jupiter", VENUE, null]));
    assert_eq!(json!(naming.map(|name| &owned.0[name])), json!(["mine", "my-dex", POOL]));
    assert_eq!(fallback.without(&naming), owned.without(&naming));
    assert_eq!(owned.trader_side(), [60, 6]);
}

#[test]
fn a_fallback_swap_counts_as_its_plugins_event_only_if_it_is_kept() {
    let sandbox = Sandbox::new(Limits::default(), None).unwrap();
    let plugins = ["jupiter", "raydium-amm-v4"]
        .map(|name| Plugin::compile(&sandbox, &bundled::recipe(name, None).unwrap()).unwrap());
    let set = Arc::new(PluginSet::new(plugins.clone()).unwrap());
    let mut decoder = Decoder::new(&set, Arc::default());
    let mut totals_after = |tx: &Tx| {
        Reader::default().read(tx.to_json().to_string().as_bytes(), None, &mut decoder).unwrap();
        assert_eq!(decoder.finish().len(), 1);
        plugins.each_ref().map(|plugin| plugin.report().events)
    };
    let mut owned = Tx::trading(2, MINTS);
    owned.route().amm_swap(2, 0, [60, 6]).report_hop(key(AMM_V4), [60, 6]);
    // Jupiter gives a route each time, and the second time its swap too.
    assert_eq!(totals_after(&owned), [1, 1]);
    assert_eq!(totals_after(&routed_through_the_venue()), [3, 1]);
}

#[test]
fn a_wrong_definition_says_what_is_wrong() {
    let cases = [
        ("vaults", "vault", "venue[0].swaps[0].vault: unknown field `vault`"),
        ("pool = 0, ", "", "missing field `pool`"),
        (VENUE, "0OIl", "\"0OIl\" is not a base58 address"),
        ("\"trade\"", "\"f8c69e91e17587c8\"", "is neither 0x and"),
        ("[1, 2]", "[1, 1]", "repeats a position"),
        ("}]", "}]\nignore = [\"trade\"]", "two instructions both match"),
    ];
    for (right, wrong, complaint) in cases {
        let text = definition().replace(right, wrong);
        let error =
            decode_with("mine.toml", &text, &routed_through_the_venue(), &[]).err().unwrap();
        assert!(error.contains(complaint) && error.contains("mine.toml"), "{error}");
    }
}

/// Jupiter's plugin finds vaults by amounts and a definition by positions, so each checks the other.
#[test]
fn every_bundled_definition_agrees_with_the_fallback_on_mainnet() {
    let (defined, transactions) = (need!(mainnet_events()), need!(mainnet()));
    let traded = transactions
        .iter()
        .filter(|tx| !tx.holdings.is_empty() && !defined.of(tx, "route").is_empty());
    let undefined = decode(traded, &["--without", "venues"]);
    let differing = ["plugin", "protocol", "pool", "block_time", "tx_index"];
    for fallback in undefined.all("swap") {
        let same = defined.all("swap").find(|swap| swap.text("id") == fallback.text("id")).unwrap();
        assert_eq!(same.without(&differing), fallback.without(&differing));
    }
    let config: Value =
        toml::from_str(&fs::read_to_string(repository().join("config/venues.toml")).unwrap())
            .unwrap();
    let listed =
        config["venue"].as_array().unwrap().iter().map(|venue| venue["protocol"].as_str().unwrap());
    let seen = defined.all("swap").filter(|swap| swap.text("plugin") == "venues");
    assert_eq!(
        BTreeSet::from_iter(seen.map(|swap| swap.text("protocol"))),
        BTreeSet::from_iter(listed)
    );
}

fn idl() -> Value {
    let (accounts, arguments) =
        (json!([{"name": "pool"}]), json!([{"name": "limit", "type": "u64"}]));
    json!({"name": "my_dex", "instructions": [{"name": "trade", "accounts": accounts, "args": arguments}]})
}

#[test]
fn an_idl_adds_custom_events_and_takes_no_swap_away() {
    let tx = routed_through_the_venue();
    let decoded = decode_with("idl.json", &idl().to_string(), &tx, &["--program", VENUE]).unwrap();
    let [custom] = decoded.of(&tx, "custom")[..] else { panic!("{}", decoded.stdout) };
    assert_eq!([custom.text("plugin"), custom.text("name")], ["my-dex-4Ss5JM-idl", "trade"]);
    let data = json!({"type": "instruction", "args": {"limit": "77"}, "accounts": {"pool": POOL}, "remaining_accounts": VAULTS});
    assert_eq!(custom.0["data"], data);
    assert_eq!(decoded.of(&tx, "swap").len(), 1);
}

#[test]
fn a_wrong_idl_says_what_is_wrong() {
    let cases = [
        (idl().to_string(), "the IDL holds no address"),
        (idl().to_string().replace("u64", "u63"), "trade: unknown type \"u63\""),
        (json!({"abi": []}).to_string(), "not an Anchor IDL"),
        (json!({"idl": idl(), "programme": VENUE}).to_string(), "unknown key \"programme\""),
    ];
    for (text, complaint) in cases {
        let error = decode_with("idl.json", &text, &routed_through_the_venue(), &[]).err().unwrap();
        assert!(error.contains(complaint) && error.contains("idl.json"), "{error}");
    }
}

#[test]
fn real_idls_decode_the_mainnet_calls_to_their_programs() {
    let (transactions, idls) = (need!(mainnet()), files(&need!(corpus("idl/other"))));
    // Two programs have an IDL in each format, so each is loaded under its file's name.
    let folder = tempfile::tempdir().unwrap();
    let (mut options, mut programs) = (Vec::new(), Vec::new());
    for file in idls {
        let idl: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let name = file.file_stem().unwrap().to_str().unwrap().to_owned();
        programs.push((
            name.clone(),
            key(idl["address"].as_str().or(idl["metadata"]["address"].as_str()).unwrap()),
        ));
        let path = folder.path().join(file.file_name().unwrap());
        fs::write(&path, json!({"idl": idl, "name": name}).to_string()).unwrap();
        options.push(format!("--plugin={}", path.display()));
    }
    let is_wanted =
        |tx: &&Tx| tx.calls.iter().any(|call| programs.iter().any(|(_, id)| *id == call.program));
    let options = Vec::from_iter(options.iter().map(String::as_str));
    let decoded = decode(transactions.iter().filter(is_wanted), &options);

    // Drift and Lifinity have instructions that their IDLs lack. Zeta's IDL is of another version
    // than its calls: it lacks two instructions, and gives five others different arguments.
    let beyond_their_idls = [("drift", 3), ("lifinity", 2), ("zeta", 21)];
    let mut events = 0;
    for (name, id) in &programs {
        let is_call = |call: &&Call| call.program == *id && call.event().is_none();
        let calls = transactions.iter().flat_map(|tx| &tx.calls).filter(is_call).count();
        let own = || decoded.all("custom").filter(|event| event.text("plugin") == name);
        let count = |kind: &str| own().filter(|event| event.0["data"]["type"] == kind).count();
        let beyond =
            beyond_their_idls.iter().find(|idl| name.starts_with(idl.0)).map_or(0, |idl| idl.1);
        assert_eq!(count("instruction"), calls - beyond, "{name}");
        events += count("event");
    }
    assert!(events > 80, "{events} events");
}
