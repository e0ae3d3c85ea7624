//! Blocks, and the slots between them.

use fastrand::Rng;

use crate::{Block, Key, market::Market};

#[derive(Debug, Clone)]
pub struct Settings {
    /// Equal settings give equal chains.
    pub seed: u64,
    /// Never skipped.
    pub first_slot: u64,
    /// Seconds since the Unix epoch.
    pub first_block_time: i64,
    pub slot_millis: u64,
    pub transactions_per_block: usize,
    /// Of all transactions. The rest are votes and transfers.
    pub dex_percent: u8,
    /// Of DEX transactions.
    pub failed_percent: u8,
    /// Of slots. Below 100.
    pub skipped_percent: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            seed: 0,
            first_slot: 400_000_000,
            first_block_time: 1_790_000_000,
            slot_millis: 400,
            transactions_per_block: 24,
            dex_percent: 50,
            failed_percent: 10,
            skipped_percent: 5,
        }
    }
}

/// An endless iterator of blocks, in bounded memory.
pub struct Chain {
    settings: Settings,
    rng: Rng,
    market: Market,
    slot: u64,
    parent: u64,
    parent_hash: Key,
    height: u64,
}

impl Chain {
    pub fn new(settings: Settings) -> Self {
        assert!(settings.skipped_percent < 100, "a chain that skips every slot has no block");
        let mut rng = Rng::with_seed(settings.seed);
        Self {
            market: Market::new(rng.fork()),
            slot: settings.first_slot,
            parent: settings.first_slot.saturating_sub(1),
            parent_hash: Key::random(&mut rng),
            height: settings.first_slot - settings.first_slot / 20,
            rng,
            settings,
        }
    }
}

impl Iterator for Chain {
    type Item = Block;

    fn next(&mut self) -> Option<Block> {
        let Self { settings, slot, parent, parent_hash, height, .. } = &*self;
        let elapsed = (slot - settings.first_slot) * settings.slot_millis / 1000;
        let mut block = Block {
            slot: *slot,
            parent: *parent,
            parent_hash: *parent_hash,
            time: settings.first_block_time + elapsed as i64,
            height: *height,
            transactions: Vec::with_capacity(settings.transactions_per_block),
            hash: Key::random(&mut self.rng),
        };
        for _ in 0..self.settings.transactions_per_block {
            let transaction = self.market.transact(&block, &self.settings);
            block.transactions.push(transaction);
        }

        (self.parent, self.parent_hash) = (block.slot, block.hash);
        self.height += 1;
        self.slot += 1;
        while self.rng.u8(..100) < self.settings.skipped_percent {
            self.slot += 1;
        }
        Some(block)
    }
}
