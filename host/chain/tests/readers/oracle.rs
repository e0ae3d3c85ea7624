//! What a reader must see in a transaction that prost has decoded.

use slotweir_chain::{
    Header, Key, Lookup, Outcome, Parts, Reward, Signature, Slot, TokenProgram, TransactionConfig,
    TransactionError, Version,
};
use yellowstone_grpc_proto::prelude as proto;

use crate::seen::{Holding, Instruction, Record, Seen};

pub type Info = proto::SubscribeUpdateTransactionInfo;

pub const TOKEN: &str = "TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA";
pub const TOKEN_2022: &str = "TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb";

pub fn key(bytes: &[u8]) -> Key {
    Key(bytes.try_into().unwrap())
}

pub fn base58_key(text: &str) -> Option<Key> {
    (!text.is_empty()).then(|| key(&bs58::decode(text).into_vec().unwrap()))
}

pub fn expected(info: &Info, slot: Slot) -> Seen {
    let signed = info.transaction.as_ref().unwrap();
    let message = signed.message.as_ref().unwrap();
    let no_meta = proto::TransactionStatusMeta::default();
    let meta = info.meta.as_ref().unwrap_or(&no_meta);
    let (writable, readonly) = (&meta.loaded_writable_addresses, &meta.loaded_readonly_addresses);
    let keys = message.account_keys.iter().chain(writable).chain(readonly);
    let keys: Vec<_> = keys.map(|bytes| key(bytes)).collect();
    let (header, config) = (message.header.unwrap(), message.config.unwrap_or_default());
    let signatures = signed.signatures.iter().map(|bytes| Signature(bytes[..].try_into().unwrap()));
    Seen {
        slot,
        index: Some(info.index as u32),
        bank: None,
        outcome: match (&info.meta, &meta.err) {
            (None, _) => Outcome::Unknown,
            (_, None) => Outcome::Succeeded,
            (_, Some(_)) => Outcome::Failed,
        },
        signatures: signatures.collect(),
        version: match (message.config, message.versioned) {
            (Some(_), _) => Version::V1,
            (None, true) => Version::V0,
            (None, false) => Version::Legacy,
        },
        header: Header {
            signers: header.num_required_signatures as u8,
            readonly_signed: header.num_readonly_signed_accounts as u8,
            readonly_unsigned: header.num_readonly_unsigned_accounts as u8,
        },
        recent_blockhash: key(&message.recent_blockhash),
        instructions: instructions(message, meta, &keys),
        keys,
        loaded: [writable.len(), readonly.len()],
        has_inner_calls: info.meta.is_some() && !meta.inner_instructions_none,
        logs: meta.log_messages.clone(),
        tokens: [&meta.pre_token_balances, &meta.post_token_balances].map(|list| holdings(list)),
        lamports: [meta.pre_balances.clone(), meta.post_balances.clone()],
        config: TransactionConfig {
            priority_fee: config.priority_fee,
            compute_unit_limit: config.compute_unit_limit,
            loaded_data_limit: config.loaded_accounts_data_size_limit,
            heap_size: config.heap_size,
        },
        record: record(message, meta),
    }
}

fn instructions(
    message: &proto::Message,
    meta: &proto::TransactionStatusMeta,
    keys: &[Key],
) -> Vec<Instruction> {
    let mut all = Vec::new();
    for (ix, top) in (0..).zip(&message.instructions) {
        let mut push = |inner, height, program: u32, accounts: &[u8], data: &[u8]| {
            let (program, accounts, data) = (keys[program as usize], accounts.into(), data.into());
            all.push(Instruction { ix, inner, height, program, accounts, data });
        };
        push(None, 1, top.program_id_index, &top.accounts, &top.data);
        let list = meta.inner_instructions.iter().find(|list| list.index == u32::from(ix));
        for (inner, call) in (0..).zip(list.iter().flat_map(|list| &list.instructions)) {
            let height = call.stack_height.unwrap_or(0) as u8;
            push(Some(inner), height, call.program_id_index, &call.accounts, &call.data);
        }
    }
    all
}

fn holdings(balances: &[proto::TokenBalance]) -> Vec<Holding> {
    let holding = |balance: &proto::TokenBalance| {
        let amount = balance.ui_token_amount.as_ref().unwrap();
        Holding {
            account: balance.account_index as u8,
            mint: base58_key(&balance.mint).unwrap(),
            owner: base58_key(&balance.owner),
            program: match &*balance.program_id {
                TOKEN => Some(TokenProgram::Token),
                TOKEN_2022 => Some(TokenProgram::Token2022),
                _ => None,
            },
            decimals: amount.decimals as u8,
            amount: amount.amount.parse().unwrap(),
        }
    };
    let mut holdings: Vec<_> = balances.iter().map(holding).collect();
    holdings.sort_by_key(|holding| holding.account);
    holdings
}

fn record(message: &proto::Message, meta: &proto::TransactionStatusMeta) -> Record {
    let lookups = message.address_table_lookups.iter().map(|lookup| Lookup {
        table: key(&lookup.account_key),
        writable: lookup.writable_indexes.clone(),
        readonly: lookup.readonly_indexes.clone(),
    });
    let rewards = meta.rewards.iter().map(|reward| Reward {
        address: base58_key(&reward.pubkey).unwrap(),
        lamports: reward.lamports,
        balance_after: reward.post_balance,
        kind: (reward.reward_type != 0).then(|| reward.reward_type().as_str_name().into()),
        commission: reward.commission.parse().ok(),
    });
    Record {
        fee: meta.fee,
        error: meta.err.clone().map(|error| TransactionError::Bincode(error.err)),
        compute_units: meta.compute_units_consumed,
        cost_units: meta.cost_units,
        lookups: lookups.collect(),
        return_data: meta.return_data.clone().map(|data| (key(&data.program_id), data.data)),
        rewards: rewards.collect(),
    }
}

impl Seen {
    /// What is left when only `parts` are selected.
    pub fn only(mut self, parts: Parts) -> Self {
        let lacks_heights = self.instructions.iter().any(|instruction| instruction.height == 0);
        if !parts.contains(Parts::LOGS) && !lacks_heights {
            self.logs.clear();
        }
        if !parts.contains(Parts::TOKEN_BALANCES) {
            self.tokens = Default::default();
        }
        if !parts.contains(Parts::LAMPORTS) {
            self.lamports = Default::default();
        }
        if !parts.contains(Parts::RECORD) {
            self.record = Record::default();
        }
        self
    }

    /// Heights that the source left out are the reader's to infer, and have tests of their own.
    /// The model holds a JSON error as its text.
    #[track_caller]
    pub fn assert_is(&self, mut expected: Self, context: &str) {
        for (expected, seen) in expected.instructions.iter_mut().zip(&self.instructions) {
            if expected.height == 0 {
                expected.height = seen.height;
            }
        }
        let mut seen = self.clone();
        if let Some(TransactionError::Json(text)) = &seen.record.error {
            let error: serde_json::Value = serde_json::from_str(text).unwrap();
            seen.record.error = Some(TransactionError::Bincode(error.to_string().into()));
        }
        assert_eq!(seen, expected, "{context}");
    }
}
