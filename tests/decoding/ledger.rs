//! Events against what the corpus's own balances prove.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    process::Command,
};

use slotweir_fixtures::{corpus, files, need, program, shared};

use crate::{
    binary::{Decoded, Event, mainnet_events, run},
    transaction::{SOL, key, mainnet},
};

/// The counts on the checker's last line: swaps, proved, faults, hops borne out, and hops.
fn check_swaps(decoded: &Decoded, options: &[&str], folders: &[PathBuf]) -> Option<[u32; 5]> {
    let events = tempfile::NamedTempFile::new().unwrap();
    fs::write(&events, &decoded.stdout).unwrap();
    let mut command = Command::new(program("python3")?);
    command.arg("-B").arg(shared("tools/check_swaps.py")?).args(options).args(folders);
    let output = command.stdin(events.reopen().unwrap()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    Vec::from_iter(text.split(' ').filter_map(|word| word.parse().ok()))
        .try_into()
        .map(Some)
        .unwrap()
}

#[test]
fn the_first_three_venues_match_their_vaults() {
    let (decoded, folders) =
        (need!(mainnet_events()), [need!(corpus("blocks")), need!(corpus("tx"))]);
    let only = ["--only", "raydium-amm-v4,orca-whirlpool,pumpfun"];
    let [_, proved, faults, ..] = need!(check_swaps(decoded, &only, &folders));
    assert!(faults == 0 && proved > 250, "{faults} faults, {proved} proved");
}

#[test]
fn every_venue_matches_its_vaults_and_jupiter_bears_out_its_hops() {
    let (decoded, folders) =
        (need!(mainnet_events()), [need!(corpus("blocks")), need!(corpus("tx"))]);
    let [_, proved, faults, borne_out, hops] = need!(check_swaps(decoded, &[], &folders));
    assert!(faults == 0 && proved > 450, "{faults} faults, {proved} proved");
    // Off the checker's own table, a hop counts only if it repeats Jupiter's figures. These four
    // have their swap, and `trader_side` shows that Jupiter overstates their input.
    assert_eq!(hops - borne_out, 4, "of {hops} hops");
}

#[test]
fn two_hops_transfer_fees_and_hooks_match_their_vaults() {
    let folder = need!(corpus("not-mainnet"));
    let decoded = run(["--slot", "100", folder.to_str().unwrap()]).unwrap();
    assert_eq!(need!(check_swaps(&decoded, &[], &[folder]))[..3], [3, 3, 0]);
    assert_eq!(decoded.all("swap").count(), 9);

    let with_fees =
        decoded.all("swap").filter(|swap| swap.text("signature").starts_with("36Z5EJhm"));
    let fields = ["amount_in", "fee_in", "amount_out", "fee_out"];
    let hops = Vec::from_iter(with_fees.map(|swap| fields.map(|field| swap.amount(field))));
    assert_eq!(hops, [[970, 30, 24_163, 1_209], [22_954, 0, 565_652, 56_566]]);
}

#[test]
fn every_mint_is_a_mint_of_its_transaction() {
    let (decoded, transactions) = (need!(mainnet_events()), need!(mainnet()));
    let by_signature =
        BTreeMap::from_iter(transactions.iter().map(|tx| (tx.signature.to_string(), tx)));
    let mut seen = 0;
    for event in &decoded.events {
        let holdings = &by_signature[event.text("signature")].holdings;
        for field in ["mint", "quote_mint", "mint_in", "mint_out", "mint_a", "mint_b"] {
            let Some(mint) = event.0[field].as_str() else { continue };
            let decimals =
                holdings.iter().find(|held| held.mint == key(mint)).map(|held| held.decimals);
            let decimals = decimals.or((mint == SOL).then_some(9));
            assert!(decimals.is_some(), "{field} of {}", event.0);
            if let Some(side) = field.strip_prefix("mint_").filter(|side| side.len() > 1) {
                assert_eq!(event.0[format!("decimals_{side}")], decimals.unwrap(), "{}", event.0);
            }
            seen += 1;
        }
    }
    assert!(seen > 1500);
}

#[test]
fn no_call_to_a_bundled_program_goes_unexplained() {
    let decoded = need!(mainnet_events());
    assert_eq!(decoded.undecoded(), [""; 0]);
    let ids = BTreeSet::from_iter(decoded.events.iter().map(|event| event.text("id")));
    assert_eq!(ids.len(), decoded.events.len());
}

/// Within a whole block, no trade on a pool is missing.
#[test]
fn a_swaps_reserves_are_those_that_the_next_one_saw() {
    let (mut last, mut chained) = (BTreeMap::new(), BTreeSet::new());
    let in_blocks =
        need!(mainnet_events()).all("swap").filter(|swap| !swap.0["tx_index"].is_null());
    let whole_blocks = files(&need!(corpus("blocks")));
    let is_whole = |swap: &&Event| {
        whole_blocks.iter().any(|file| file.ends_with(format!("{}.json", swap.0["slot"])))
    };
    for swap in in_blocks.filter(is_whole).filter(|swap| !swap.0["reserve_in"].is_null()) {
        let sides = [("in", 1), ("out", -1)].map(|(side, sign)| {
            let [after, moved] =
                ["reserve", "amount"].map(|name| swap.amount(&format!("{name}_{side}")));
            (swap.text(&format!("mint_{side}")), after - sign * moved, after)
        });
        for (mint, before, after) in sides {
            if let Some(previous) =
                last.insert((swap.0["slot"].as_u64(), swap.text("pool"), mint), after)
            {
                assert_eq!(previous, before, "{}", swap.0);
                chained.insert(swap.text("protocol"));
            }
        }
    }
    assert_eq!(chained, ["pumpfun", "pumpswap", "raydium-amm-v4"].into());
}

#[test]
fn every_encoding_gives_the_same_events() {
    let (first, second) =
        (need!(mainnet_events()), run([need!(corpus("tx-second-encoding"))]).unwrap());
    let signatures = BTreeSet::from_iter(second.events.iter().map(|event| event.text("signature")));
    let comparable = |decoded: &Decoded| {
        let shared =
            decoded.events.iter().filter(|event| signatures.contains(event.text("signature")));
        BTreeMap::from_iter(
            shared.map(|event| (event.text("id").to_owned(), event.without(&["tx_index"]))),
        )
    };
    assert!(signatures.len() >= 12);
    assert_eq!(comparable(first), comparable(&second));
}
