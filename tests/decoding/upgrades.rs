//! The whole corpus, changed as programs and nodes change it, must give the same events.

use std::collections::{BTreeMap, BTreeSet};

use base64_simd::STANDARD;
use slotweir_chain::Key;
use slotweir_fixtures::need;

use crate::{
    binary::{Decoded, Event, decode, mainnet_events},
    transaction::{JUPITER, Tx, key, mainnet},
};

const PRICES: [&str; 3] = ["reserve_in", "reserve_out", "sqrt_price"];

/// The events as they are, and after a change to each transaction that has any.
fn before_and_after(change: impl Fn(&mut Tx, &[&Event])) -> Option<(&'static Decoded, Decoded)> {
    let (before, mut changed) = (mainnet_events()?, Vec::new());
    let signatures = BTreeSet::from_iter(before.events.iter().map(|event| event.text("signature")));
    for tx in mainnet()?.iter().filter(|tx| signatures.contains(&*tx.signature.to_string())) {
        change(changed.push_mut(tx.clone()), &before.of(tx, "swap"));
    }
    Some((before, decode(&changed, &[])))
}

fn by_id<'a>(
    events: impl IntoIterator<Item = &'a Event>,
    ignored: &[&str],
) -> BTreeMap<String, Event> {
    let ignored = [ignored, &["block_time", "tx_index"]].concat();
    events.into_iter().map(|event| (event.text("id").into(), event.without(&ignored))).collect()
}

fn assert_same(before: BTreeMap<String, Event>, after: BTreeMap<String, Event>) {
    assert!(before.len() > 200);
    for id in before.keys().chain(after.keys()) {
        assert_eq!(before.get(id), after.get(id));
    }
}

#[test]
fn sixty_four_more_bytes_on_any_event_change_nothing() {
    for filler in [0x00, 0xab, 0xff] {
        let (before, after) = need!(before_and_after(|tx, _| {
            for call in tx.calls.iter_mut().filter(|call| call.event().is_some()) {
                call.data.extend([filler; 64]);
            }
            for line in &mut tx.logs {
                for prefix in ["Program data: ", "Program log: ray_log: "] {
                    if let Some(Ok(bytes)) =
                        line.strip_prefix(prefix).map(|text| STANDARD.decode_to_vec(text))
                    {
                        *line = prefix.to_owned()
                            + &STANDARD.encode_to_string([bytes, vec![filler; 64]].concat());
                    }
                }
            }
        }));
        assert_same(by_id(&before.events, &[]), by_id(&after.events, &[]));
        assert_eq!(after.undecoded(), [""; 0]);
    }
}

#[test]
fn truncated_logs_cost_only_the_price() {
    let (before, after) = need!(before_and_after(|tx, _| tx.logs = vec!["Log truncated".into()]));
    assert_same(by_id(&before.events, &PRICES), by_id(&after.events, &PRICES));
}

#[test]
fn missing_stack_heights_lose_no_swap_even_without_logs() {
    let (before, after) = need!(before_and_after(|tx, _| {
        tx.calls.iter_mut().for_each(|call| call.height = None);
        tx.logs.clear();
    }));
    let ignored = [&PRICES[..], &["router"]].concat();
    assert_same(by_id(before.all("swap"), &ignored), by_id(after.all("swap"), &ignored));
}

#[test]
fn a_new_instruction_that_emits_a_known_event_gives_the_same_swap() {
    // The others emit no event that names the pool, or did not until 2025.
    let is_announced = |swap: &&Event| match swap.text("protocol") {
        "orca-whirlpool" => !swap.0["sqrt_price"].is_null(),
        "raydium-amm-v4" | "meteora-damm-v1" => false,
        protocol => ["raydium", "meteora", "pump"].iter().any(|name| protocol.starts_with(name)),
    };
    let (before, after) = need!(before_and_after(|tx, swaps| {
        for swap in swaps.iter().copied().filter(is_announced) {
            let at = tx.position(swap);
            tx.calls[at].data[..8].fill(0x77);
            tx.calls[at].accounts.reverse();
        }
    }));
    let [before, after] =
        [before, &after].map(|decoded| by_id(decoded.all("swap").filter(is_announced), &[]));
    assert_same(before, after);
}

#[test]
fn a_new_jupiter_event_is_counted_and_the_hops_come_from_transfers() {
    let (before, after) = need!(before_and_after(|tx, _| {
        let events = tx
            .calls
            .iter_mut()
            .filter(|call| call.program == key(JUPITER) && call.event().is_some());
        events.for_each(|call| call.data[8..16].fill(0x77));
    }));
    assert!(after.undecoded().iter().any(|line| line.contains("jupiter")));
    // Serum pays in a later call than it is paid in, and only the event ties the two together.
    let is_one_call = |event: &&Event| !event.text("protocol").starts_with("srmq");
    assert_same(by_id(before.events.iter().filter(is_one_call), &[]), by_id(&after.events, &[]));
}

#[test]
fn valid_swap_bytes_under_another_program_give_nothing() {
    let (_, after) = need!(before_and_after(|tx, _| {
        for call in tx.calls.iter_mut().filter(|call| !call.is_token()) {
            call.program = Key([9; 32]);
        }
    }));
    assert_eq!(after.events, []);
}

#[test]
fn an_event_that_shrank_is_counted_and_its_swap_comes_from_transfers() {
    let (before, after) = need!(before_and_after(|tx, swaps| {
        for swap in swaps.iter().filter(|swap| swap.text("protocol") == "pumpfun") {
            let family = tx.family(tx.position(swap));
            tx.calls[family]
                .iter_mut()
                .filter(|call| call.event().is_some())
                .for_each(|call| call.data.truncate(60));
        }
    }));
    assert!(
        after
            .undecoded()
            .iter()
            .any(|line| line.contains("pumpfun") && line.contains("66063d1201daebea"))
    );
    let before = by_id(before.all("swap"), &[]);
    let rescued = Vec::from_iter(after.all("swap").filter(|swap| swap.text("plugin") == "pumpfun"));
    let mut misjudged = 0;
    for swap in &rescued {
        let fields = ["mint_in", "amount_in", "mint_out", "amount_out", "pool"];
        let is_right = fields.iter().all(|field| swap.0[field] == before[swap.text("id")].0[field]);
        assert!(is_right || swap.0["exact"] == false, "{}", swap.0);
        misjudged += usize::from(!is_right);
    }
    // One buy is on a curve made in the same transaction, whose lamports then prove nothing.
    assert!(rescued.len() > 65 && misjudged <= 1, "{misjudged} of {}", rescued.len());
}
