//! How Carbon's reading of a call compares with Slotweir's, and each known reason to differ.

use carbon_jupiter_swap_decoder::instructions::SharedAccountsRouteV2;
use carbon_phoenix_v1_decoder::instructions::Swap as PhoenixSwap;
use slotweir_carbon::{
    Key,
    events::{Body, Row, Swap},
};
use solana_instruction::Instruction;

use crate::carbon_swaps::{Amount, Event, Reading};

pub const SAME_SWAP: &str = "same swap, pool and trader";
pub const SAME_ROUTE: &str = "same route and wallet";

const BUY: [u8; 8] = [102, 6, 61, 18, 1, 218, 235, 234];
const SELL: [u8; 8] = [51, 230, 133, 164, 1, 127, 131, 173];
const SHARED_ACCOUNTS_ROUTE_V2: [u8; 8] = [209, 152, 83, 147, 124, 254, 216, 233];
const NEWER_THAN_CARBON: [(&str, [u8; 8]); 7] = [
    ("pumpfun", [7, 5, 29, 196, 245, 23, 101, 80]), // buy_v3
    ("pumpfun", [225, 247, 80, 30, 213, 179, 132, 136]), // buy_exact_quote_in_v3
    ("pumpfun", [225, 154, 117, 22, 215, 86, 246, 103]), // multi_hop_curve_swap
    ("pumpswap", [184, 23, 238, 97, 103, 197, 211, 61]), // buy_v2
    ("pumpswap", [93, 246, 130, 60, 231, 233, 64, 178]), // sell_v2
    ("pumpswap", [194, 171, 28, 70, 104, 77, 91, 47]), // buy_exact_quote_in_v2
    ("pumpswap", [43, 100, 73, 19, 233, 246, 111, 148]), // multi_hop_swap
];

/// A call to a program that Carbon has a decoder for.
pub struct Call {
    pub protocol: &'static str,
    pub instruction: Instruction,
    pub reading: Reading,
    pub events: Vec<Event>,
    /// Whether any token balance of its transaction changed.
    pub moves_tokens: bool,
}

/// An `Err` is a difference with no known reason.
type Finding = Result<&'static str, String>;

pub fn compare(call: &Call, rows: &[Row]) -> Vec<Finding> {
    let (mut swaps, mut route) = (Vec::new(), None);
    for row in rows {
        match &row.body {
            Body::Swap(swap) => swaps.push(swap),
            Body::Route(found) => route = Some(found),
            _ => {}
        }
    }
    let is_trade = route.is_some() || !swaps.is_empty();
    let mut findings = match (&call.reading, route) {
        (Reading::Trade { trader, .. }, Some(route)) if route.wallet == *trader => {
            vec![Ok(SAME_ROUTE)]
        }
        (Reading::Trade { pools, trader }, None) if is_trade && pools.len() == swaps.len() => {
            pools.iter().zip(&swaps).map(|(pool, swap)| parties(swap, *pool, *trader)).collect()
        }
        (Reading::Trade { .. }, _) if !is_trade && !call.moves_tokens => {
            vec![Ok("Carbon alone: an order that filled nothing")]
        }
        (Reading::Trade { pools, trader }, _) => {
            vec![Err(format!("Carbon has {trader} trading on {pools:?}, Slotweir {rows:?}"))]
        }
        (Reading::Unreadable, _) if is_trade => vec![why_unreadable(call)],
        (Reading::OtherInstruction, _) if is_trade => {
            vec![Err(format!("Carbon reads no trade in {:?}", call.instruction))]
        }
        _ => Vec::new(),
    };
    if call.events.len() > swaps.len() {
        findings.push(Err(format!("{} events give {} swaps", call.events.len(), swaps.len())));
    }
    let pairs = call.events.iter().zip(swaps);
    findings.extend(pairs.map(|(event, swap)| amounts(call.protocol, event, swap)));
    findings
}

fn parties(swap: &Swap, pool: Key, trader: Key) -> Finding {
    if (swap.pool, swap.trader) == (Some(pool), trader) {
        return Ok(SAME_SWAP);
    }
    Err(format!("Carbon has the pool {pool} and the trader {trader}, Slotweir {swap:?}"))
}

fn why_unreadable(Call { protocol, instruction, .. }: &Call) -> Finding {
    let data = &instruction.data[..];
    let head = data.first_chunk().copied().unwrap_or_default();
    let accounts_wanted = match (*protocol, head) {
        ("pumpfun", BUY) => 16,
        ("pumpfun", SELL) => 14,
        ("pumpswap", BUY) => 23,
        ("pumpswap", SELL) => 21,
        ("raydium-amm-v4", [9 | 11, ..]) => 18,
        _ => 0,
    };
    // The data up to a route's plan, and then a plan of no steps.
    let without_plan = || [&data[..data.len().min(31)], &[0; 4]].concat();
    match *protocol {
        _ if instruction.accounts.len() < accounts_wanted => {
            Ok("Slotweir alone: fewer accounts than Carbon's layout has")
        }
        _ if NEWER_THAN_CARBON.contains(&(protocol, head)) => {
            Ok("Slotweir alone: an instruction that Carbon does not know")
        }
        "phoenix" if PhoenixSwap::decode(&[data, &[0, 0]].concat()).is_some() => {
            Ok("Slotweir alone: an order without its two optional last fields")
        }
        "jupiter"
            if head == SHARED_ACCOUNTS_ROUTE_V2
                && SharedAccountsRouteV2::decode(data).is_none()
                && SharedAccountsRouteV2::decode(&without_plan()).is_some() =>
        {
            Ok("Slotweir alone: a route's plan has a step that Carbon does not know")
        }
        _ => Err(format!("Carbon cannot read {instruction:?}")),
    }
}

fn amounts(protocol: &str, event: &Event, swap: &Swap) -> Finding {
    let pool = [swap.input.amount, swap.output.amount];
    let trader = [pool[0] + swap.fee_in, pool[1] - swap.fee_out];
    let distance = |stated: [Amount; 2]| {
        let on = |side: usize| match stated[side] {
            Amount::Pool(amount) => amount.abs_diff(pool[side]),
            Amount::Trader(amount) => amount.abs_diff(trader[side]),
        };
        on(0).max(on(1))
    };
    match (distance(event.amounts), event.otherwise) {
        (0, _) => Ok("same amounts as the event"),
        (_, Some((how, amounts))) if distance(amounts) == 0 => Ok(how),
        // The token balances bear out Slotweir's figure, which is what was transferred.
        (1, _) if protocol == "meteora-damm-v1" => Ok("the event is one unit off the transfers"),
        _ => Err(format!(
            "the event has {:?} or {:?}, Slotweir {pool:?} for the pool, {trader:?} for the trader",
            event.amounts, event.otherwise
        )),
    }
}
