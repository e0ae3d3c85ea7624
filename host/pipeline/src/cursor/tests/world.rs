//! A chain with skips and forks, sources that break, and an RPC node that fails.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use fastrand::Rng;
use slotweir_chain::{BlockInfo, Commitment, Key, Notice, Signature, Slot, SlotStatus};
use slotweir_events::{Body, Label, Routing, Row, Swap, TransactionRows};
use slotweir_runtime::Item;
use slotweir_sources::{Delivery, Proof, Session, SessionId};

use super::consumer::Consumer;
use crate::cursor::{Cursor, Ending, Ledger, Millis, Request, Settings};

pub const FIRST: Slot = 1000;
const LAST: Slot = FIRST + 120;
const SLOT_TIME: Millis = 400;
const CONFIRMED_AFTER: u64 = 2;
const ROOTED_AFTER: u64 = 6;
const REPLAYED_SLOTS: u64 = 20;

pub struct Block {
    pub parent: Slot,
    pub transactions: Vec<u32>,
    is_abandoned: bool,
}

pub struct Chain(BTreeMap<Slot, Block>);

impl Chain {
    /// An abandoned block's transactions land again in the next confirmed one.
    fn new(random: &mut Rng) -> Self {
        let (mut blocks, mut parent, mut ids, mut orphans) =
            (BTreeMap::new(), FIRST - 1, 0.., Vec::new());
        for slot in FIRST..LAST + 600 {
            let mut transactions: Vec<u32> = ids.by_ref().take(random.usize(..4)).collect();
            match random.u8(..10) {
                0 => {}
                1 => {
                    orphans.extend(&transactions);
                    blocks.insert(slot, Block { parent, transactions, is_abandoned: true });
                }
                _ => {
                    transactions.append(&mut orphans);
                    blocks.insert(
                        slot,
                        Block {
                            parent: std::mem::replace(&mut parent, slot),
                            transactions,
                            is_abandoned: false,
                        },
                    );
                }
            }
        }
        Self(blocks)
    }

    pub fn confirmed(&self, slot: Slot) -> Option<&Block> {
        self.0.get(&slot).filter(|block| !block.is_abandoned)
    }
}

fn signature(id: u32) -> Signature {
    let mut bytes = [0; 64];
    bytes[..4].copy_from_slice(&id.to_le_bytes());
    Signature(bytes)
}

pub fn id_of(signature: &Signature) -> u32 {
    u32::from_le_bytes(signature.0.as_chunks().0[0])
}

pub fn transaction(slot: Slot, index: u32, id: u32, bank: Option<u64>) -> Item {
    let label =
        Arc::new(Label { protocol: "p".into(), plugin: "p".into(), plugin_version: "1".into() });
    let row = Row {
        ix: 0,
        inner: None,
        hop: 0,
        label,
        body: Body::Swap(Swap::default()),
        routing: Routing::default(),
    };
    let rows = TransactionRows {
        slot,
        index: Some(index),
        signature: signature(id),
        signer: Key::default(),
        rows: vec![row],
        whole: None,
    };
    Item::Transaction { rows, bank, troubles: Vec::new() }
}

pub fn info(slot: Slot, parent: Slot) -> BlockInfo {
    BlockInfo { slot, parent, time: Some(slot as i64), ..BlockInfo::default() }
}

pub fn status(slot: Slot, parent: Option<Slot>, status: SlotStatus) -> Item {
    Item::Notice(Notice::Slot { slot, parent, status, bank: None })
}

fn transactions(slot: Slot, block: &Block) -> Vec<Item> {
    block
        .transactions
        .iter()
        .zip(0..)
        .map(|(&id, index)| transaction(slot, index, id, None))
        .collect()
}

pub fn settings(commitment: Commitment, can_fetch: bool) -> Settings {
    Settings {
        commitment,
        to_slot: Some(LAST),
        can_fetch,
        retry_delay: 400,
        give_up_after: 3_600_000,
    }
}

#[derive(Debug, Clone)]
pub struct Scenario {
    pub seed: u64,
    pub sources: Vec<Delivery>,
    pub commitment: Commitment,
    pub has_rpc: bool,
    pub has_faults: bool,
    pub has_crashes: bool,
}

pub struct World {
    scenario: Scenario,
    random: Rng,
    chain: Chain,
    cursor: Cursor,
    /// For each source, its session and the frames on their way.
    links: Vec<Option<(SessionId, VecDeque<Vec<Item>>)>>,
    sessions: u64,
    requests: Vec<Request>,
    checkpoints: VecDeque<Ledger>,
    pub consumer: Consumer,
    pub blocks_fetched: usize,
    pub ending: Ending,
}

impl World {
    pub fn run(scenario: Scenario) -> Self {
        let mut random = Rng::with_seed(scenario.seed);
        let chain = Chain::new(&mut random);
        let cursor = Cursor::start(
            settings(scenario.commitment, scenario.has_rpc),
            Some(FIRST),
            FIRST * SLOT_TIME,
        );
        let mut consumer = Consumer::default();
        let is_marked =
            scenario.sources.iter().all(|source| !matches!(source, Delivery::Unmarked(_)));
        consumer.expects_order =
            is_marked && scenario.commitment == Commitment::Confirmed && !scenario.has_faults;
        let links = scenario.sources.iter().map(|_| None).collect();
        let (requests, checkpoints) = Default::default();
        let mut world = Self {
            scenario,
            random,
            chain,
            cursor,
            links,
            sessions: 0,
            requests,
            checkpoints,
            consumer,
            blocks_fetched: 0,
            ending: Ending::Complete,
        };
        let ending = (FIRST..LAST + 500).find_map(|head| world.step(head));
        world.ending = ending.expect("the run never ends");
        world.cursor.report_grown_gaps();
        world.deliver();
        world
    }

    pub fn truth(&self) -> BTreeSet<(Slot, u32)> {
        let blocks = (FIRST..=LAST).filter_map(|slot| Some((slot, self.chain.confirmed(slot)?)));
        blocks
            .flat_map(|(slot, block)| block.transactions.iter().map(move |&id| (slot, id)))
            .collect()
    }

    fn happens(&mut self, one_in: u32) -> bool {
        self.scenario.has_faults && self.random.u32(..one_in) == 0
    }

    fn step(&mut self, head: Slot) -> Option<Ending> {
        self.cursor.set_time(head * SLOT_TIME);
        for source in 0..self.links.len() {
            self.stream(source, head);
        }
        self.cursor.tick(|_| true);
        self.deliver();
        for request in std::mem::take(&mut self.requests) {
            self.answer(request, head - CONFIRMED_AFTER);
        }
        self.checkpoints.push_back(self.cursor.ledger().clone());
        self.checkpoints.drain(..self.checkpoints.len().saturating_sub(6));
        if self.scenario.has_crashes && head < LAST && self.happens(25) {
            let mut ledger = self.checkpoints[self.random.usize(..self.checkpoints.len())].clone();
            ledger.horizon = self.cursor.horizon();
            self.cursor = Cursor::resume(
                settings(self.scenario.commitment, true),
                ledger,
                head * SLOT_TIME + SLOT_TIME / 2,
            );
            self.links.iter_mut().for_each(|link| *link = None);
            (self.requests, self.checkpoints) = Default::default();
            return None;
        }
        self.cursor.ending()
    }

    fn deliver(&mut self) {
        self.requests.append(&mut self.cursor.requests);
        self.cursor.outputs.drain(..).for_each(|output| self.consumer.apply(output, &self.chain));
    }

    fn stream(&mut self, source: usize, head: Slot) {
        let delivery = self.scenario.sources[source];
        let mut frames = self.frames(delivery, head);
        if self.links[source].is_none() {
            if self.scenario.has_faults && !self.happens(4) {
                return;
            }
            let can_replay = delivery == Delivery::Marked && !self.happens(3);
            let replay_from = self
                .cursor
                .resume_from()
                .filter(|from| can_replay && from + REPLAYED_SLOTS > head && *from <= head);
            frames = match replay_from {
                Some(from) => (from..=head)
                    .flat_map(|head| self.frames(delivery, head))
                    .filter(|frame| slot_of(frame) >= from)
                    .collect(),
                // It joins in the middle of things. A subscription to slots is made last.
                None if delivery == Delivery::Marked => {
                    frames.split_off(self.random.usize(..=frames.len()))
                }
                None => frames,
            };
            self.sessions += 1;
            let session =
                Session { id: SessionId(self.sessions), delivery, filter: None, replay_from };
            self.cursor.opened(&session, 0..Slot::MAX);
            self.links[source] = Some((session.id, VecDeque::new()));
        }
        let Some((session, mut flying)) = self.links[source].take() else { return };
        flying.extend(frames);
        let arriving =
            if self.happens(3) { self.random.usize(..=flying.len()) } else { flying.len() };
        for frame in flying.drain(..arriving) {
            if self.happens(60) {
                self.cursor.broken(session, slot_of(&frame));
            } else if !(delivery == Delivery::Unmarked(Proof::EverySlot) && self.happens(20)) {
                self.cursor.received(session, frame, 0);
            }
        }
        if self.happens(15) {
            self.cursor.closed(session);
        } else {
            self.links[source] = Some((session, flying));
        }
    }

    /// What a source sends while the leader makes slot `head`.
    fn frames(&mut self, delivery: Delivery, head: Slot) -> Vec<Vec<Item>> {
        let (chain, mut frames) = (&self.chain, Vec::new());
        let reached = |slot, block: &Block, level| {
            vec![status(slot, Some(block.parent), SlotStatus::Reached(level))]
        };
        let made = chain.0.get(&head).map(|block| (head, block));
        let [confirmed, rooted] = [CONFIRMED_AFTER, ROOTED_AFTER]
            .map(|age| Some((head - age, chain.confirmed(head - age)?)));
        let is_processed = self.scenario.commitment == Commitment::Processed;
        let content = if is_processed { made } else { confirmed };
        if let Some((slot, block)) = made.filter(|_| delivery != Delivery::Blocks) {
            frames.push(vec![status(slot, Some(block.parent), SlotStatus::Started)]);
        }
        if let Some((slot, block)) = content {
            let (mut items, meta) =
                (transactions(slot, block), Item::Notice(Notice::Block(info(slot, block.parent))));
            if delivery == Delivery::Blocks {
                items.push(meta);
                return vec![items];
            }
            self.random.shuffle(&mut items);
            frames.extend(items.into_iter().map(|item| vec![item]));
            frames.extend((delivery == Delivery::Marked).then_some(vec![meta]));
        }
        if delivery == Delivery::Marked {
            frames.extend(made.map(|(slot, block)| reached(slot, block, Commitment::Processed)));
            frames
                .extend(confirmed.map(|(slot, block)| reached(slot, block, Commitment::Confirmed)));
        }
        frames.extend(
            rooted
                .filter(|_| delivery != Delivery::Blocks)
                .map(|(slot, block)| reached(slot, block, Commitment::Finalized)),
        );
        frames
    }

    fn answer(&mut self, request: Request, tip: Slot) {
        if self.happens(3) {
            return self.requests.push(request);
        }
        match request {
            Request::Tip => self.cursor.tip(
                (0..=tip)
                    .rev()
                    .find(|slot| self.chain.confirmed(*slot).is_some())
                    .unwrap_or(FIRST - 1),
            ),
            Request::Header(slot) => {
                let fails = self.happens(5);
                let block = self.chain.confirmed(slot).filter(|_| !fails);
                self.cursor.header(
                    slot,
                    block.map(|block| {
                        (
                            Some(slot as i64),
                            block.transactions.iter().copied().map(signature).collect(),
                        )
                    }),
                );
            }
            Request::Blocks(job) => {
                for slot in job.slots.start..=tip {
                    let fails = self.happens(4);
                    let Some(block) = self.chain.confirmed(slot).filter(|_| !fails) else {
                        continue;
                    };
                    if slot >= job.slots.end {
                        self.cursor.linked(&job, slot, block.parent);
                        break;
                    }
                    self.blocks_fetched += 1;
                    self.cursor.fetched(
                        &job,
                        info(slot, block.parent),
                        transactions(slot, block),
                        0,
                    );
                }
                self.cursor.job_ended(job.id);
            }
        }
        self.deliver();
    }
}

fn slot_of(frame: &[Item]) -> Slot {
    match frame.last() {
        Some(Item::Transaction { rows, .. }) => rows.slot,
        Some(Item::Notice(Notice::Block(BlockInfo { slot, .. }) | Notice::Slot { slot, .. })) => {
            *slot
        }
        _ => unreachable!("the model sends nothing else"),
    }
}
