//! A request's named filters, and the updates that they let through.

use std::collections::HashMap;

use slotweir_simchain::{AccountUpdate, Key};
use yellowstone_grpc_proto::geyser::{subscribe_update::UpdateOneof, *};

use super::update;
use crate::{
    Bank, Level,
    bank::{Filter, parse_key},
    ledger::{News, Notice},
    node::Telling,
};

type Named<T> = Vec<(String, T)>;

pub struct Filters {
    level: Level,
    transactions: Named<Filter>,
    accounts: Named<AccountFilter>,
    slots: Named<SubscribeRequestFilterSlots>,
    blocks_meta: Named<()>,
    entries: Named<SubscribeRequestFilterEntry>,
}

/// Both lists must match, and an empty one matches all.
struct AccountFilter {
    addresses: Vec<Key>,
    owners: Vec<Key>,
}

impl Filters {
    pub fn new(request: &SubscribeRequest, most_keys: usize) -> Result<Self, String> {
        if !(request.blocks.is_empty() && request.transactions_status.is_empty()) {
            return Err("the simulator has no blocks or transactions_status".to_owned());
        }
        let keys = |list: &[String]| {
            if list.len() > most_keys {
                return Err(format!("Max amount of Pubkeys reached, only {most_keys} allowed"));
            }
            list.iter()
                .map(|text| parse_key(text).ok_or("Invalid Base58 string".to_owned()))
                .collect()
        };
        Ok(Self {
            level: match request.commitment() {
                CommitmentLevel::Processed => Level::Processed,
                CommitmentLevel::Confirmed => Level::Confirmed,
                CommitmentLevel::Finalized => Level::Finalized,
            },
            transactions: named(&request.transactions, |filter| {
                Ok(Filter {
                    vote: filter.vote,
                    failed: filter.failed,
                    signature: filter.signature.clone(),
                    include: keys(&filter.account_include)?,
                    exclude: keys(&filter.account_exclude)?,
                    required: keys(&filter.account_required)?,
                })
            })?,
            accounts: named(&request.accounts, |filter| {
                Ok(AccountFilter {
                    addresses: keys(&filter.account)?,
                    owners: keys(&filter.owner)?,
                })
            })?,
            slots: named(&request.slots, |filter| Ok(*filter))?,
            blocks_meta: named(&request.blocks_meta, |_| Ok(()))?,
            entries: named(&request.entry, |filter| Ok(*filter))?,
        })
    }

    pub fn tell(&self, Notice { bank, news }: &Notice, out: &mut Telling) {
        match *news {
            News::Created { .. } => {
                self.status(bank, SlotStatus::SlotFirstShredReceived, None, out);
                self.status(bank, SlotStatus::SlotCreatedBank, None, out);
            }
            News::Transaction { level, index, turn } if level == self.level => {
                if turn == 0 && out.options.early_block_meta {
                    self.block_end(bank, out);
                }
                self.writes(bank, turn, out);
                self.transaction(bank, index, out);
            }
            News::Reached(level) => {
                if level == Level::Processed {
                    self.status(bank, SlotStatus::SlotCompleted, None, out);
                }
                if level == self.level && (!out.options.early_block_meta || bank.entries.is_empty())
                {
                    self.block_end(bank, out);
                }
                let statuses = [
                    SlotStatus::SlotProcessed,
                    SlotStatus::SlotConfirmed,
                    SlotStatus::SlotFinalized,
                ];
                self.status(bank, statuses[level as usize], Some(level), out);
            }
            News::Dead => self.status(bank, SlotStatus::SlotDead, None, out),
            News::Cleared if self.level == Level::Processed => {
                let content = SubscribeUpdateEntryUpdateParent {
                    slot: bank.slot,
                    cleared_bank_id: bank.id,
                    parent_slot: bank.parent,
                    parent_block_id: hash_bytes(&bank.parent_hash),
                };
                let names = matching(&self.entries, |filter| filter.include_update_parent());
                send(names, UpdateOneof::EntryUpdateParent(content), out);
            }
            News::Transaction { .. } | News::Cleared => {}
        }
    }

    fn transaction(&self, bank: &Bank, index: usize, out: &mut Telling) {
        let entry = &bank.entries[index];
        let names = matching(&self.transactions, |filter| filter.matches(entry));
        if names.is_empty() || out.omits(entry) {
            return;
        }
        let content = SubscribeUpdateTransaction {
            transaction: Some(entry.info(index, out.options.log_bytes)),
            slot: bank.slot,
            bank_id: bank_id(bank, out).unwrap_or_default(),
        };
        let mut frame = update(names, UpdateOneof::Transaction(content));
        if !entry.swaps().is_empty()
            && let Some(damage) = out.take_damage(bank.slot)
        {
            frame = damage.protobuf(frame);
        }
        out.outbox.send(frame);
    }

    fn writes(&self, bank: &Bank, index: usize, out: &mut Telling) {
        let entry = &bank.entries[index];
        for (AccountUpdate { address, owner, lamports, data }, number) in
            entry.writes().iter().zip(0..)
        {
            let allows = |list: &[Key], key| list.is_empty() || list.contains(key);
            let names = matching(&self.accounts, |filter| {
                allows(&filter.addresses, address) && allows(&filter.owners, owner)
            });
            let account = SubscribeUpdateAccountInfo {
                pubkey: address.0.into(),
                lamports: *lamports,
                owner: owner.0.into(),
                executable: false,
                rent_epoch: u64::MAX,
                data: data.clone(),
                write_version: bank.id << 24 | (index as u64) << 8 | number,
                txn_signature: Some(entry.signature.0.into()),
            };
            let (account, bank_id) = (Some(account), bank_id(bank, out));
            let content =
                SubscribeUpdateAccount { account, slot: bank.slot, is_startup: false, bank_id };
            send(names, UpdateOneof::Account(content), out);
        }
    }

    /// The block's one entry, then its meta.
    fn block_end(&self, bank: &Bank, out: &mut Telling) {
        use yellowstone_grpc_proto::prelude::{BlockHeight, UnixTimestamp};
        let (slot, bank_id) = (bank.slot, bank_id(bank, out).unwrap_or_default());
        let executed_transaction_count = bank.entries.len() as u64;
        let hash = hash_bytes(&bank.hash);
        let entry = SubscribeUpdateEntry {
            slot,
            hash,
            executed_transaction_count,
            bank_id,
            ..Default::default()
        };
        send(matching(&self.entries, |_| true), UpdateOneof::Entry(entry), out);
        let meta = SubscribeUpdateBlockMeta {
            slot,
            blockhash: bank.hash.clone(),
            rewards: Some(Default::default()),
            block_time: bank.time.map(|timestamp| UnixTimestamp { timestamp }),
            block_height: bank.height.map(|block_height| BlockHeight { block_height }),
            parent_slot: bank.parent,
            parent_blockhash: bank.parent_hash.clone(),
            executed_transaction_count,
            entries_count: 1,
            bank_id,
        };
        send(matching(&self.blocks_meta, |()| true), UpdateOneof::BlockMeta(meta), out);
    }

    /// A status with no `level` is an inter-slot one.
    fn status(&self, bank: &Bank, status: SlotStatus, level: Option<Level>, out: &mut Telling) {
        let names = matching(&self.slots, |filter| {
            (level.is_some() || filter.interslot_updates())
                && (level == Some(self.level) || !filter.filter_by_commitment())
        });
        let has_bank = level.is_some() || status == SlotStatus::SlotCreatedBank;
        let content = SubscribeUpdateSlot {
            slot: bank.slot,
            parent: has_bank.then_some(bank.parent),
            status: status.into(),
            dead_error: (status == SlotStatus::SlotDead)
                .then(|| "InvalidBlock(TooFewTicks)".to_owned()),
            bank_id: bank_id(bank, out).filter(|_| has_bank),
        };
        send(names, UpdateOneof::Slot(content), out);
    }
}

fn named<A, B>(
    filters: &HashMap<String, A>,
    read: impl Fn(&A) -> Result<B, String>,
) -> Result<Named<B>, String> {
    filters.iter().map(|(name, filter)| Ok((name.clone(), read(filter)?))).collect()
}

fn matching<T>(filters: &Named<T>, matches: impl Fn(&T) -> bool) -> Vec<String> {
    filters.iter().filter(|(_, filter)| matches(filter)).map(|(name, _)| name.clone()).collect()
}

fn send(names: Vec<String>, content: UpdateOneof, out: &Telling) {
    if !names.is_empty() {
        out.outbox.send(update(names, content));
    }
}

fn bank_id(bank: &Bank, out: &Telling) -> Option<u64> {
    out.options.bank_ids.then_some(bank.id)
}

fn hash_bytes(hash: &str) -> Vec<u8> {
    parse_key(hash).expect("a block hash").0.into()
}
