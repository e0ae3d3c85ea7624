//! The demo's RPC endpoint, for replays. It stores no chain: the seed makes any block again.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use axum::{Json, Router, extract::State, routing::post};
use serde::Deserialize;
use serde_json::{Value, json};
use slotweir_chain::Slot;
use slotweir_simchain::{Block, Chain, Settings};
use tokio::task::block_in_place;

/// A client's calls overtake each other, though by fewer blocks than this.
const BLOCKS_KEPT: usize = 64;

/// A JSON-RPC error's code and message.
type Refusal = (i32, &'static str);

pub struct Node {
    first_slot: Slot,
    tip: AtomicU64,
    past: Mutex<Past>,
}

#[derive(Deserialize)]
struct Call {
    id: Value,
    method: String,
    params: Value,
}

impl Node {
    pub fn new(settings: Settings) -> Self {
        let first_slot = settings.first_slot;
        Self { first_slot, tip: AtomicU64::new(first_slot - 1), past: Past::new(settings).into() }
    }

    /// The stream has sent this slot.
    pub fn reach(&self, slot: Slot) {
        self.tip.store(slot, Relaxed);
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        let respond = async |node: State<Arc<Self>>, Json(call): Json<Call>| {
            Json(match block_in_place(|| node.answer(&call)) {
                Ok(result) => json!({ "jsonrpc": "2.0", "id": call.id, "result": result }),
                Err((code, message)) => {
                    let error = json!({ "code": code, "message": message });
                    json!({ "jsonrpc": "2.0", "id": call.id, "error": error })
                }
            })
        };
        Router::new().route("/", post(respond)).with_state(Arc::clone(self))
    }

    fn answer(&self, Call { method, params, .. }: &Call) -> Result<Value, Refusal> {
        let tip = self.tip.load(Relaxed);
        let past = || self.past.lock().expect("a panic ends the process");
        let listed = |first: Slot, last: Slot| {
            (first.max(self.first_slot)..=last).filter(|&slot| past().block(slot).is_some())
        };
        match (method.as_str(), params[0].as_u64(), params[1].as_u64()) {
            ("getSlot", ..) => Ok(tip.into()),
            ("getBlocks", Some(first), Some(last)) => Ok(listed(first, last.min(tip)).collect()),
            ("getBlocksWithLimit", Some(first), Some(limit)) => {
                Ok(listed(first, tip).take(limit as usize).collect())
            }
            ("getBlock", Some(slot), _) if slot < self.first_slot => {
                Err((-32001, "the simulated chain begins after this slot"))
            }
            ("getBlock", Some(slot), _) if slot > tip => Err((-32004, "the slot is yet to come")),
            ("getBlock", Some(slot), _) => {
                let json = past().block(slot).ok_or((-32007, "the slot was skipped"))?.to_json();
                Ok(serde_json::from_slice(&json).expect("the chain writes JSON"))
            }
            _ => Err((-32601, "the demo serves only blocks")),
        }
    }
}

/// A second run of the chain, which goes as far as it is asked to.
struct Past {
    settings: Settings,
    chain: Chain,
    latest: VecDeque<Block>,
}

impl Past {
    fn new(settings: Settings) -> Self {
        Self { chain: Chain::new(settings.clone()), settings, latest: VecDeque::new() }
    }

    /// `None` if the chain skips the slot.
    fn block(&mut self, slot: Slot) -> Option<&Block> {
        if self.latest.front().is_some_and(|oldest| slot <= oldest.parent) {
            *self = Self::new(self.settings.clone());
        }
        while self.latest.back().is_none_or(|newest| newest.slot < slot) {
            if self.latest.len() == BLOCKS_KEPT {
                self.latest.pop_front();
            }
            self.latest.push_back(self.chain.next()?);
        }
        self.latest.iter().find(|block| block.slot == slot)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_asked_for_in_any_order_are_those_of_the_stream() {
        let settings =
            Settings { transactions_per_block: 2, skipped_percent: 30, ..Settings::default() };
        let blocks = Vec::from_iter(Chain::new(settings.clone()).take(3 * BLOCKS_KEPT));
        let mut slots = Vec::from_iter(blocks[0].slot..=blocks[blocks.len() - 1].slot);
        fastrand::Rng::with_seed(1).shuffle(&mut slots);
        let mut past = Past::new(settings);
        for slot in slots {
            assert_eq!(past.block(slot), blocks.iter().find(|block| block.slot == slot));
            assert!(past.latest.len() <= BLOCKS_KEPT);
        }
    }
}
