//! `amount_in + fee_in` and `amount_out - fee_out` against two witnesses that no venue's plugin
//! reads: Jupiter's events, and the traders' own balances. `docs/protocols.md` explains each
//! difference listed here.

use std::collections::BTreeSet;

use slotweir_chain::{Key, programs};
use slotweir_fixtures::need;

use crate::{
    binary::{Event, mainnet_events},
    scenario::anchor,
    transaction::{Call, Holding, JUPITER, SOL, Tx, key, mainnet},
};

const SWAP_EVENT: [u8; 8] = [0x40, 0xc6, 0xcd, 0xe8, 0x26, 0x08, 0x71, 0xe2];
const SWAPS_EVENT: [u8; 8] = [0x98, 0x2f, 0x4e, 0xeb, 0xc0, 0x60, 0x6e, 0x6a];

/// Jupiter states what it offered a venue. These took less, by so much, and left the rest with the
/// trader. A signature's start names each.
const OFFERED_BUT_NOT_TAKEN: &[(&str, &str, i128)] = &[
    ("3nzoqQFP", "phoenix", 6),
    ("ScJTo2bm", "phoenix", 1_781_486),
    ("tG1bJHom", "phoenix", 4),
    ("54cST77X", "pumpswap", 4337),
    ("5Anh5NsQ", "pumpfun", 20),
    ("4Vtj9Rda", "pumpswap", 62),
    ("3vjRouiA", "pumpswap", 59_315),
    ("2nLWcmra", "pumpswap", 1637),
    ("42zg3foo", "phoenix", 980),
    ("4PqHvshi", "aldrin-v2", 7),
    ("4YxRYZzf", "aldrin-v1", 1),
    ("4xqxLBqu", "phoenix", 13_929),
    ("51SfoFAg", "phoenix", 5141),
    ("5SnGKXqN", "saros", 3182),
    ("5SnGKXqN", "phoenix", 3456),
    ("GCeRpjvf", "fluxbeam", 651),
];

fn number(bytes: &[u8]) -> i128 {
    u64::from_le_bytes(*bytes.first_chunk().unwrap()).into()
}

/// The mints and amounts of each hop that a call reports.
fn reported_hops(call: &Call) -> Vec<([Key; 2], [i128; 2])> {
    let items = match call.event().filter(|_| call.program == key(JUPITER)) {
        Some(event) if event.starts_with(&SWAP_EVENT) => vec![&event[40..]],
        Some(event) if event.starts_with(&SWAPS_EVENT) => {
            event[12..].chunks((event.len() - 12) / usize::from(event[8])).collect()
        }
        _ => Vec::new(),
    };
    let mint = |bytes: &[u8]| Key(*bytes.first_chunk().unwrap());
    let hop =
        |item: &[u8]| ([mint(item), mint(&item[40..])], [number(&item[32..]), number(&item[72..])]);
    items.into_iter().map(hop).collect()
}

fn short(tx: &Tx) -> String {
    tx.signature.to_string()[..8].to_owned()
}

#[test]
fn each_hop_that_jupiter_reports_is_one_swap_with_its_amounts() {
    let (decoded, mut hops, mut differences) = (need!(mainnet_events()), 0, Vec::new());
    for tx in
        need!(mainnet()).iter().filter(|tx| tx.calls.iter().any(|c| c.program == key(JUPITER)))
    {
        let reported = Vec::from_iter(tx.calls.iter().flat_map(reported_hops));
        let mut swaps = decoded.of(tx, "swap");
        swaps.retain(|swap| swap.0["router"] == JUPITER);
        swaps.sort_by_key(|swap| tx.position(swap));
        assert_eq!(swaps.len(), reported.len(), "{}", tx.signature);
        for (swap, (mints, [offered, received])) in swaps.into_iter().zip(reported) {
            assert_eq!([swap.key("mint_in"), swap.key("mint_out")], mints, "{}", swap.0);
            let [paid, got] = swap.trader_side();
            if (paid, got) != (offered, received) {
                differences.push((
                    short(tx),
                    swap.text("protocol"),
                    offered - paid,
                    received - got,
                ));
            }
            hops += 1;
        }
    }
    let known =
        OFFERED_BUT_NOT_TAKEN.iter().map(|&(tx, venue, left)| (tx.to_owned(), venue, left, 0));
    assert_eq!(differences, Vec::from_iter(known));
    assert!(hops > 240);
}

/// Whether a token program's call can change a balance.
fn moves_funds(call: &Call) -> bool {
    call.is_token()
        && matches!(call.data.first(), Some(3 | 7..=9 | 12 | 14 | 15 | 17 | 26 | 45 | 255))
}

/// Whom a route was told to pay, if not its wallet.
fn recipient(tx: &Tx, trade: &Event) -> Option<Key> {
    let call = &tx.calls[tx.position(trade)];
    let layouts = [("route", 4), ("route_v2", 7)];
    let (_, position) = layouts.iter().find(|(name, _)| call.data.starts_with(&anchor(name)))?;
    tx.holdings.iter().find(|held| held.account == call.accounts[*position])?.owner
}

/// What trades of one kind say that their makers gained of each mint, against the balances of the
/// makers' accounts, wherever nothing but those trades moved them. Returns how many it compared.
fn compare_token_balances(tx: &Tx, trades: &[&Event], net: impl Fn(&Event) -> [i128; 2]) -> usize {
    let makers =
        trades.iter().flat_map(|trade| ["trader", "wallet"].map(|role| trade.0[role].as_str()));
    let recipients = trades.iter().filter_map(|trade| recipient(tx, trade));
    let makers = BTreeSet::from_iter(makers.flatten().map(key).chain(recipients));
    let inside = BTreeSet::from_iter(trades.iter().flat_map(|trade| tx.family(tx.position(trade))));
    let sides = trades.iter().flat_map(|&trade| {
        let [paid, received] = net(trade);
        [(trade, trade.key("mint_in"), -paid), (trade, trade.key("mint_out"), received)]
    });
    let sides = Vec::from_iter(sides);

    let mut compared = 0;
    for mint in BTreeSet::from_iter(sides.iter().map(|side| side.1)) {
        let is_theirs =
            |held: &&Holding| held.mint == mint && held.owner.is_some_and(|o| makers.contains(&o));
        let held = Vec::from_iter(tx.holdings.iter().filter(is_theirs));
        let moves_theirs = |call: &Call| {
            moves_funds(call) && held.iter().any(|held| call.accounts.contains(&held.account))
        };
        let of_mint = || sides.iter().filter(|side| side.1 == mint);
        // Otherwise the trade used native SOL, a temporary account or someone else's.
        let uses_theirs = |trade| tx.calls[tx.family(tx.position(trade))].iter().any(moves_theirs);
        let is_disturbed =
            (0..tx.calls.len()).any(|at| !inside.contains(&at) && moves_theirs(&tx.calls[at]));
        if !is_disturbed && of_mint().all(|side| uses_theirs(side.0)) {
            let change: i128 = held.iter().map(|held| held.change()).sum();
            assert_eq!(
                of_mint().map(|side| side.2).sum::<i128>(),
                change,
                "{mint} in {}",
                tx.signature
            );
            compared += 1;
        }
    }
    compared
}

#[test]
fn traders_token_balances_change_by_what_their_swaps_and_routes_say() {
    let (decoded, mut by_swaps, mut by_routes) = (need!(mainnet_events()), 0, 0);
    for tx in need!(mainnet()).iter().filter(|tx| !tx.holdings.is_empty()) {
        by_swaps += compare_token_balances(tx, &decoded.of(tx, "swap"), Event::trader_side);
        let amounts = |route: &Event| [route.amount("amount_in"), route.amount("amount_out")];
        by_routes += compare_token_balances(tx, &decoded.of(tx, "route"), amounts);
    }
    assert!(by_swaps > 500 && by_routes > 100, "compared {by_swaps} and {by_routes}");
}

/// A trade that is first to pay a creator also pays the rent of the creator's vault.
const CREATOR_VAULT_RENT: &[(&str, i128)] =
    &[("2eVpZNvQ", 650_240), ("2ydaZvMn", 650_240), ("3ejAydeP", 890_880), ("5PgkFgTL", 650_240)];

#[test]
fn traders_lamports_change_by_what_their_curve_trades_say() {
    let (decoded, mut compared, mut differences) = (need!(mainnet_events()), 0, Vec::new());
    for tx in need!(mainnet()).iter().filter(|tx| !tx.holdings.is_empty()) {
        let swaps = decoded.of(tx, "swap");
        let [swap] = swaps[..] else { continue };
        let [paid, received] = swap.trader_side();
        let stated = match [swap.text("protocol"), swap.text("mint_in"), swap.text("mint_out")] {
            ["pumpfun", SOL, _] => -paid,
            ["pumpfun", _, SOL] => received,
            _ => continue,
        };
        // A router or a closed account could move lamports unseen.
        let is_closing = |call: &Call| call.is_token() && call.data.first() == Some(&9);
        if !swap.0["router"].is_null() || tx.calls.iter().any(is_closing) {
            continue;
        }
        let (trader, own) = (swap.key("trader"), tx.family(tx.position(swap)));
        let [before, after] = tx.accounts.iter().find(|account| account.0 == trader).unwrap().1;
        let mut change = i128::from(after) - i128::from(before);
        change += if trader == swap.key("signer") { tx.fee.into() } else { 0 };
        for (at, call) in
            tx.calls.iter().enumerate().filter(|(_, call)| call.program == programs::SYSTEM)
        {
            let amount = match call.data.first() {
                Some(0) => number(&call.data[4..]),
                Some(2) if !own.contains(&at) => number(&call.data[4..]),
                Some(3) => number(&call.data[44 + number(&call.data[36..]) as usize..]),
                _ => continue,
            };
            change += amount
                * (i128::from(call.accounts[0] == trader) - i128::from(call.accounts[1] == trader));
        }
        differences.extend((change != stated).then(|| (short(tx), stated - change)));
        compared += 1;
    }
    assert_eq!(
        differences,
        Vec::from_iter(CREATOR_VAULT_RENT.iter().map(|&(tx, rent)| (tx.to_owned(), rent)))
    );
    assert!(compared > 25, "compared {compared}");
}
