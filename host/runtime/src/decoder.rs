//! One worker's path from frames to rows.

use std::{ops::AddAssign, sync::Arc};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use slotweir_chain::{
    AccountUpdate, Call, Key, Notice, Outcome, Parts, Transaction, Visitor, geyser,
};
use slotweir_events::{Account, AccountRows, Flat, Kind, Kinds, Raw, TransactionRows, Whole};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::{PluginSet, Selection, filter, lane::Lane, pending::Pending};

/// A plugin's code has left the processor's caches by its next turn, so each call costs some
/// microseconds. Past these sizes, of one plugin's batch and of all together, waiting saves nothing.
const MAX_BATCH: usize = 128;
const MAX_WAITING: usize = 512;

/// Something that a frame held.
#[derive(Debug)]
pub enum Item {
    /// It called a plugin's program. It may have no rows.
    Transaction {
        rows: TransactionRows,
        bank: Option<u64>,
        troubles: Vec<Trouble>,
    },
    Account {
        rows: Box<AccountRows>,
        troubles: Vec<Trouble>,
    },
    Notice(Notice),
}

/// Why the named plugin's rows may not all be there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    Failed(String),
    NotUnderstood(String),
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub transactions: u64,
    pub failed: u64,
    /// Their outcome is unknown, so they give no events.
    pub without_status: u64,
    /// They succeeded, and called a plugin's program.
    pub routed: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.transactions += other.transactions;
        self.failed += other.failed;
        self.without_status += other.without_status;
        self.routed += other.routed;
    }
}

/// Give it to a reader as the visitor of any number of frames, then call [`finish`](Self::finish).
pub struct Decoder {
    set: Arc<PluginSet>,
    selection: Arc<Selection>,
    /// One for each plugin of the set.
    lanes: Vec<Lane>,
    pending: Pending,
    /// The routed programs among the current transaction's keys: key index and route number.
    mentioned: Vec<(usize, usize)>,
    /// The lanes that have been offered the current transaction, and those that have a batch.
    offered: Vec<usize>,
    loaded: Vec<usize>,
    /// What some sink takes.
    kinds: Kinds,
    /// The Yellowstone update that is being read, if it is to be passed on.
    update: Option<Bytes>,
    pub counts: Counts,
}

impl Decoder {
    pub fn new(set: &Arc<PluginSet>, selection: Arc<Selection>) -> Self {
        let mut decoder = Self {
            set: Arc::default(),
            selection,
            lanes: Vec::new(),
            pending: Pending::default(),
            mentioned: Vec::new(),
            offered: Vec::new(),
            loaded: Vec::new(),
            kinds: Kinds::DEFAULT,
            update: None,
            counts: Counts::default(),
        };
        decoder.switch_to(set);
        decoder
    }

    /// Also keeps transactions themselves if `kinds` call for them, and runs no plugin if they
    /// call for none.
    pub fn with_kinds(self, kinds: Kinds) -> Self {
        Self { kinds, ..self }
    }

    /// Precedes each frame: with the frame if it is Yellowstone's, so that it need not be rewritten.
    #[inline]
    pub fn begin_frame(&mut self, update: Option<&Bytes>) {
        if self.kinds.has_any(Kinds::RAW) {
            self.update = update.filter(|update| geyser::is_single(update)).cloned();
        }
    }

    /// Later frames go to `set`. Plugins that are in both sets keep their instances.
    pub fn switch_to(&mut self, set: &Arc<PluginSet>) {
        if Arc::ptr_eq(set, &self.set) {
            return;
        }
        self.run_plugins();
        let mut old = std::mem::take(&mut self.lanes);
        self.lanes.extend(set.plugins().iter().map(|plugin| {
            let kept = old.iter().position(|lane| Arc::ptr_eq(&lane.plugin, plugin));
            kept.map_or_else(|| Lane::new(Arc::clone(plugin)), |at| old.swap_remove(at))
        }));
        self.set = Arc::clone(set);
        self.pending.forget_labels();
    }

    /// How many items [`finish`](Self::finish) would give now.
    pub fn position(&self) -> usize {
        self.pending.items.len()
    }

    /// Everything since the last call, in the order read.
    pub fn finish(&mut self) -> impl ExactSizeIterator<Item = Item> {
        self.run_plugins();
        self.pending.drain()
    }

    /// What must be read beyond what plugins need.
    #[inline]
    fn parts_kept(&self) -> Parts {
        if self.kinds.contains(Kind::RawTransaction) && self.update.is_none() {
            Parts::all()
        } else if self.kinds.has_any(Kinds::FLAT) {
            Parts::RECORD | Parts::TOKEN_BALANCES
        } else {
            Parts::empty()
        }
    }

    fn whole(&self, transaction: Transaction<'_>) -> Whole {
        let has_plugin = |program: &Key| self.set.route_number(program).is_some();
        let raw = || match &self.update {
            Some(update) => Raw::Update(update.clone()),
            None => Raw::Info(geyser::transaction_info(transaction)),
        };
        Whole {
            flat: self.kinds.has_any(Kinds::FLAT).then(|| Flat::new(transaction, has_plugin)),
            raw: self.kinds.contains(Kind::RawTransaction).then(raw),
        }
    }

    /// `None` if no routed program is left among the current transaction's.
    fn needs(&self) -> Option<Parts> {
        let needs = self.mentioned.iter().map(|&(_, route)| self.set.route(route).needs);
        Some(needs.reduce(Parts::union)? | self.parts_kept())
    }

    fn run_plugins(&mut self) {
        self.loaded.sort_unstable();
        for lane in self.loaded.drain(..) {
            self.lanes[lane].run(&self.set, &mut self.pending);
        }
        let finished = self.pending.settle(&self.set);
        for &filter in self.set.filters() {
            let Lane { plugin, instance, .. } = &mut self.lanes[filter];
            filter::apply(plugin, instance, self.selection.mask(&plugin.sinks), finished);
        }
    }
}

impl Visitor for Decoder {
    #[inline]
    fn skims(&mut self, keys: &[Key]) -> bool {
        let is_unwanted = self.select(keys).is_none();
        self.counts.transactions += u64::from(is_unwanted);
        is_unwanted
    }

    #[inline]
    fn admits(&mut self, outcome: Outcome) -> bool {
        self.counts.transactions += 1;
        self.counts.failed += u64::from(outcome == Outcome::Failed);
        self.counts.without_status += u64::from(outcome == Outcome::Unknown);
        outcome == Outcome::Succeeded
    }

    #[inline]
    fn select(&mut self, keys: &[Key]) -> Option<Parts> {
        self.mentioned.clear();
        let set = &*self.set;
        for (at, key) in keys.iter().enumerate() {
            if let Some(route) = set.route_number(key) {
                self.mentioned.push((at, route));
            }
        }
        self.needs().filter(|_| self.selection.allows(keys))
    }

    #[inline]
    fn narrow(&mut self, calls: &[Call], _: Parts) -> Option<Parts> {
        self.mentioned
            .retain(|&(key, _)| calls.iter().any(|call| usize::from(call.program) == key));
        self.needs()
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        let (runs_plugins, mut is_routed) = (self.kinds.has_any(Kinds::DECODED), false);
        for (at, call) in transaction.calls.iter().enumerate() {
            let Some(&(_, route)) =
                self.mentioned.iter().find(|(key, _)| *key == usize::from(call.program))
            else {
                continue;
            };
            is_routed = true;
            for target in self.set.route(route).targets().filter(|_| runs_plugins) {
                if self.lanes[target.plugin].offer(at, target.program, transaction.data(call)) {
                    self.offered.push(target.plugin);
                }
            }
        }
        if !is_routed {
            return;
        }
        self.counts.routed += 1;
        let ticket = self.pending.admit(transaction);
        if self.kinds.has_any(Kinds::FLAT) || self.kinds.contains(Kind::RawTransaction) {
            self.pending.transaction(ticket).0.whole = Some(Box::new(self.whole(transaction)));
        }
        let mut largest = 0;
        for lane in self.offered.drain(..) {
            let size = self.lanes[lane].push(transaction, ticket);
            self.loaded.extend((size == 1).then_some(lane));
            largest = largest.max(size);
        }
        if largest >= MAX_BATCH || self.pending.waiting() >= MAX_WAITING {
            self.run_plugins();
        }
    }

    fn account(&mut self, update: AccountUpdate<'_>) {
        let AccountUpdate { slot, address, owner, lamports, executable, data, signature } = update;
        let (mut custom, mut troubles) = (Vec::new(), Vec::new());
        let lanes = self.set.plugins_for_accounts_of(&owner);
        for &lane in lanes.iter().filter(|_| self.kinds.contains(Kind::Custom)) {
            match self.lanes[lane].decode_account(&update) {
                Some(events) => custom.extend(events),
                None => troubles.push(Trouble::Failed(self.lanes[lane].plugin.name().to_owned())),
            }
        }
        let is_wanted = self.selection.accounts.contains(&address)
            || self.selection.account_owners.contains(&owner);
        let is_raw = self.kinds.contains(Kind::RawAccount) && (is_wanted || !lanes.is_empty());
        let raw = self.update.clone().filter(|_| is_raw);
        if !is_wanted && raw.is_none() && custom.is_empty() && troubles.is_empty() {
            return;
        }
        let account =
            is_wanted.then(|| Account { owner, lamports, executable, data: data.to_vec() });
        let written_by = signature.as_ref().map_or(&[][..], |signature| &signature.0);
        let state_hash = [&owner.0, data, written_by]
            .iter()
            .fold(lamports, |seed, part| xxh3_64_with_seed(part, seed));
        let rows =
            Box::new(AccountRows { slot, address, signature, state_hash, account, custom, raw });
        self.pending.items.push(Item::Account { rows, troubles });
    }

    fn notice(&mut self, notice: Notice) {
        self.pending.items.push(Item::Notice(notice));
    }
}
