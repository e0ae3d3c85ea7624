//! The chain's progress: which banks exist, how far each commitment level has come, and what a
//! validator would announce along the way.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use fastrand::Rng;
use serde_json::Value;
use slotweir_simchain::{Chain, Key, Settings};

use crate::Bank;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Processed,
    Confirmed,
    Finalized,
}

impl Level {
    /// The `commitment` of a JSON-RPC config.
    pub(crate) fn of(config: &Value) -> Self {
        match config["commitment"].as_str() {
            Some("processed") => Self::Processed,
            Some("confirmed") => Self::Confirmed,
            _ => Self::Finalized,
        }
    }
}

/// A bank that only `processed` sees. Some of its transactions are also in the real block that has
/// the same parent, and some never land.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fork {
    /// A whole block in a slot that the chain skips. Nothing announces its end.
    Abandoned,
    /// The same, built on the tip's parent, so that the tip seems abandoned for a while.
    Detour,
    /// Part of a block in a slot that the chain skips, then a `dead` status.
    Dead,
    /// Part of a block, cleared in favour of a second bank in the same slot.
    ClearedBank,
    /// A whole block, then another with a different hash in the same slot.
    DuplicateBank,
}

#[derive(Clone)]
pub(crate) struct Notice {
    pub bank: Arc<Bank>,
    pub news: News,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum News {
    Created {
        root: u64,
    },
    /// Transactions arrive out of index order. Writes to one account never do, so `turn` names
    /// the transaction whose writes come now.
    Transaction {
        level: Level,
        index: usize,
        turn: usize,
    },
    Reached(Level),
    Dead,
    Cleared,
}

pub(crate) struct Ledger {
    upcoming: Box<dyn Iterator<Item = Bank> + Send>,
    /// Transactions that never land.
    strays: Chain,
    rng: Rng,
    /// The real chain, as far as it has been made.
    pub banks: BTreeMap<u64, Arc<Bank>>,
    pub first_slot: u64,
    /// By level: what has been announced.
    tips: [u64; 3],
    /// By level: what has been planned.
    planned_tips: [u64; 3],
    /// By level: how many blocks it trails the newest by.
    pub lags: [usize; 3],
    pub forks: VecDeque<Fork>,
    pub abandoned: Vec<Arc<Bank>>,
    pub planned: VecDeque<Notice>,
    /// All that has been announced, for `from_slot`.
    pub history: VecDeque<Notice>,
    bank_count: u64,
}

impl Ledger {
    pub fn new(banks: impl Iterator<Item = Bank> + Send + 'static, seed: u64) -> Self {
        let mut upcoming = banks.peekable();
        let first = upcoming.peek().expect("a first block");
        let (first_slot, tips) = (first.slot, [first.parent; 3]);
        let strays = Settings {
            seed: !seed,
            transactions_per_block: 4,
            dex_percent: 100,
            ..Settings::default()
        };
        Self {
            upcoming: Box::new(upcoming),
            strays: Chain::new(strays),
            rng: Rng::with_seed(seed),
            banks: BTreeMap::new(),
            first_slot,
            tips,
            planned_tips: tips,
            lags: [0, 0, 2],
            forks: VecDeque::new(),
            abandoned: Vec::new(),
            planned: VecDeque::new(),
            history: VecDeque::new(),
            bank_count: 0,
        }
    }

    pub fn tip(&self, level: Level) -> u64 {
        self.tips[level as usize]
    }

    pub fn newest(&self) -> Option<&Arc<Bank>> {
        self.banks.values().next_back()
    }

    pub fn plan_block(&mut self) {
        let mut bank = self.upcoming.next().unwrap_or_else(|| self.empty_block());
        self.plan_fork(&bank);
        bank.id = self.next_bank_id();
        let bank = self.plan_execution(bank, News::Reached(Level::Processed));
        self.banks.insert(bank.slot, bank);
        self.plan_commitments(self.lags);
    }

    pub fn plan_commitments(&mut self, lags: [usize; 3]) {
        for level in [Level::Confirmed, Level::Finalized] {
            let waiting = self.banks.range(self.planned_tips[level as usize] + 1..);
            let mut due: Vec<_> = waiting.map(|(_, bank)| bank.clone()).collect();
            due.truncate(due.len().saturating_sub(lags[level as usize]));
            for bank in due {
                self.planned_tips[level as usize] = bank.slot;
                self.plan_contents(&bank, level, News::Reached(level));
            }
        }
    }

    pub fn announce(&mut self) -> Option<Notice> {
        let notice = self.planned.pop_front()?;
        if let News::Reached(level) = notice.news {
            self.tips[level as usize] = notice.bank.slot;
        }
        self.history.push_back(notice.clone());
        Some(notice)
    }

    pub fn forget_before(&mut self, slot: u64) {
        let slot = slot.min(self.tip(Level::Finalized));
        self.first_slot = self.first_slot.max(slot);
        self.banks = self.banks.split_off(&slot);
        while self.history.pop_front_if(|notice| notice.bank.slot < slot).is_some() {}
    }

    /// A fork that needs a skipped slot waits for one.
    fn plan_fork(&mut self, real: &Bank) {
        let Some(&fork) = self.forks.front() else { return };
        let is_in_place = matches!(fork, Fork::ClearedBank | Fork::DuplicateBank);
        if !is_in_place && real.slot == real.parent + 1 {
            return;
        }
        self.forks.pop_front();
        let mut bank = Bank::from(self.strays.next().expect("an endless chain"));
        bank.slot = if is_in_place { real.slot } else { real.parent + 1 };
        let sibling = match self.newest() {
            Some(tip) if fork == Fork::Detour && tip.slot > self.tip(Level::Finalized) => tip,
            _ => real,
        };
        bank.entries.extend(sibling.entries.iter().step_by(2).cloned());
        (bank.parent, bank.parent_hash) = (sibling.parent, sibling.parent_hash.clone());
        (bank.time, bank.height) = (real.time, sibling.height);
        bank.hash = Key::random(&mut self.rng).to_string();
        bank.id = self.next_bank_id();
        let end = match fork {
            Fork::Dead => News::Dead,
            Fork::ClearedBank => News::Cleared,
            _ => News::Reached(Level::Processed),
        };
        let bank = self.plan_execution(bank, end);
        self.abandoned.push(bank);
    }

    fn plan_execution(&mut self, bank: Bank, end: News) -> Arc<Bank> {
        let bank = Arc::new(bank);
        let news = News::Created { root: self.tip(Level::Finalized) };
        self.planned.push_back(Notice { bank: bank.clone(), news });
        self.plan_contents(&bank, Level::Processed, end);
        bank
    }

    fn plan_contents(&mut self, bank: &Arc<Bank>, level: Level, end: News) {
        let mut arrivals: Vec<_> = (0..bank.entries.len()).collect();
        Rng::with_seed(bank.slot).shuffle(&mut arrivals);
        let arrivals = arrivals.into_iter().enumerate();
        let contents = arrivals.map(|(turn, index)| News::Transaction { level, index, turn });
        self.planned.extend(contents.chain([end]).map(|news| Notice { bank: bank.clone(), news }));
    }

    /// What follows the last recorded block.
    fn empty_block(&mut self) -> Bank {
        let hash = Key::random(&mut self.rng).to_string();
        let parent = self.newest().expect("a first block");
        Bank {
            slot: parent.slot + 1,
            parent: parent.slot,
            hash,
            parent_hash: parent.hash.clone(),
            time: parent.time,
            height: parent.height.map(|height| height + 1),
            entries: Vec::new(),
            id: 0,
        }
    }

    fn next_bank_id(&mut self) -> u64 {
        self.bank_count += 1;
        self.bank_count
    }
}
