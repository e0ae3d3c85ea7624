//! A simulated transaction in Yellowstone's own types.

use slotweir_simchain::{Key, Meta, TokenBalance, Transaction, Version, ids};
use yellowstone_grpc_proto::prelude as proto;

pub fn info(transaction: &Transaction) -> proto::SubscribeUpdateTransactionInfo {
    let message = &transaction.message;
    let (lookups, config) = match &message.version {
        Version::Legacy => (&[][..], None),
        Version::V0(lookups) => (&lookups[..], None),
        Version::V1 { priority_fee, compute_unit_limit } => {
            let config = proto::TransactionConfig {
                priority_fee: Some(*priority_fee),
                compute_unit_limit: Some(*compute_unit_limit),
                ..Default::default()
            };
            (&[][..], Some(config))
        }
    };
    let instructions = message.instructions.iter();
    let message = proto::Message {
        header: Some(header(message.header)),
        account_keys: keys(&message.keys),
        recent_blockhash: message.recent_hash.0.into(),
        instructions: instructions
            .map(|top| instruction(top.program, &top.accounts, &top.data))
            .collect(),
        versioned: message.version != Version::Legacy,
        address_table_lookups: lookups
            .iter()
            .map(|used| lookup(&used.table.0, &used.writable, &used.readonly))
            .collect(),
        config,
    };
    let signatures = transaction.signatures.iter().map(|signature| signature.0.into()).collect();
    proto::SubscribeUpdateTransactionInfo {
        signature: transaction.signature().0.into(),
        is_vote: transaction.is_vote(),
        transaction: Some(proto::Transaction { signatures, message: Some(message) }),
        meta: Some(meta(&transaction.meta)),
        index: 0,
    }
}

pub fn header([signed, readonly_signed, readonly_unsigned]: [u8; 3]) -> proto::MessageHeader {
    proto::MessageHeader {
        num_required_signatures: signed.into(),
        num_readonly_signed_accounts: readonly_signed.into(),
        num_readonly_unsigned_accounts: readonly_unsigned.into(),
    }
}

pub fn instruction(program: u8, accounts: &[u8], data: &[u8]) -> proto::CompiledInstruction {
    proto::CompiledInstruction {
        program_id_index: program.into(),
        accounts: accounts.into(),
        data: data.into(),
    }
}

pub fn lookup(table: &[u8], writable: &[u8], readonly: &[u8]) -> proto::MessageAddressTableLookup {
    proto::MessageAddressTableLookup {
        account_key: table.into(),
        writable_indexes: writable.into(),
        readonly_indexes: readonly.into(),
    }
}

/// `InstructionError(instruction, Custom(code))` in bincode.
pub fn error(instruction: u8, code: u32) -> proto::TransactionError {
    proto::TransactionError {
        err: [&[8, 0, 0, 0, instruction, 25, 0, 0, 0][..], &code.to_le_bytes()].concat(),
    }
}

fn meta(meta: &Meta) -> proto::TransactionStatusMeta {
    let inner = meta.inner.iter().map(|(index, calls)| proto::InnerInstructions {
        index: (*index).into(),
        instructions: Vec::from_iter(calls.iter().map(|call| proto::InnerInstruction {
            program_id_index: call.program.into(),
            accounts: call.accounts.clone(),
            data: call.data.clone(),
            stack_height: Some(call.height.into()),
        })),
    });
    proto::TransactionStatusMeta {
        err: meta.failure.map(|failure| error(failure.instruction, failure.code)),
        fee: meta.fee,
        pre_balances: meta.lamports[0].clone(),
        post_balances: meta.lamports[1].clone(),
        inner_instructions: inner.collect(),
        log_messages: meta.logs.clone(),
        pre_token_balances: meta.tokens[0].iter().map(token_balance).collect(),
        post_token_balances: meta.tokens[1].iter().map(token_balance).collect(),
        loaded_writable_addresses: keys(&meta.loaded.writable),
        loaded_readonly_addresses: keys(&meta.loaded.readonly),
        return_data_none: true,
        compute_units_consumed: Some(meta.compute_units),
        ..Default::default()
    }
}

fn token_balance(balance: &TokenBalance) -> proto::TokenBalance {
    proto::TokenBalance {
        account_index: balance.account.into(),
        mint: balance.mint.to_string(),
        ui_token_amount: Some(proto::UiTokenAmount {
            ui_amount: balance.ui_amount().unwrap_or_default(),
            decimals: balance.decimals.into(),
            amount: balance.amount.to_string(),
            ui_amount_string: balance.ui_amount_string(),
        }),
        owner: balance.owner.to_string(),
        program_id: ids::TOKEN.to_string(),
    }
}

fn keys(keys: &[Key]) -> Vec<Vec<u8>> {
    keys.iter().map(|key| key.0.into()).collect()
}
