//! Which fields each kind has, written once for every encoding.

use std::ops::Range;

use slotweir_chain::Slot;

use crate::{Account, Body, Custom, Flat, Label, Partition, Side, Stamp, State, fields::*};

pub fn label<W: Writer>(out: &mut Vec<u8>, label: &Label) {
    W::plain(out, PROTOCOL, label.protocol.as_bytes());
    W::plain(out, PLUGIN, label.plugin.as_bytes());
    W::plain(out, PLUGIN_VERSION, label.plugin_version.as_bytes());
}

/// The fields that may differ between two sendings of the same content.
pub fn delivery<W: Writer>(out: &mut Vec<u8>, stamp: &Stamp) {
    W::number(out, REVISION, stamp.revision);
    W::choice(out, ORIGIN, stamp.origin.name(), stamp.origin as u8);
    W::choice(out, COMMITMENT, stamp.commitment.as_str(), stamp.commitment as u8 + 1);
    W::optional(out, RECEIVED_AT, stamp.received_at, W::number);
}

pub fn body<W: Writer>(out: &mut Vec<u8>, body: &Body) {
    match body {
        Body::Swap(swap) => {
            W::optional(out, POOL, swap.pool.as_ref(), W::key);
            W::key(out, TRADER, &swap.trader);
            W::optional(out, WALLET, swap.wallet.as_ref(), W::key);
            W::optional(out, ROUTER, swap.router.as_ref(), W::key);
            trade::<W>(out, &swap.input, &swap.output, swap.exact);
            W::amount(out, FEE_IN, swap.fee_in);
            W::amount(out, FEE_OUT, swap.fee_out);
            pair::<W>(out, [RESERVE_IN, RESERVE_OUT], swap.reserves);
            W::optional(out, SQRT_PRICE, swap.sqrt_price, W::wide);
        }
        Body::Route(route) => {
            W::key(out, WALLET, &route.wallet);
            trade::<W>(out, &route.input, &route.output, route.exact);
        }
        Body::PoolCreated(created) => {
            W::key(out, POOL, &created.pool);
            W::key(out, MINT_A, &created.mints[0]);
            W::key(out, MINT_B, &created.mints[1]);
            W::key(out, CREATOR, &created.creator);
        }
        Body::Liquidity(change) => {
            W::key(out, POOL, &change.pool);
            W::key(out, PROVIDER, &change.provider);
            W::plain(out, ACTION, if change.is_removal { b"remove" } else { b"add" });
            W::key(out, MINT_A, &change.mints[0]);
            W::key(out, MINT_B, &change.mints[1]);
            W::amount(out, AMOUNT_A, change.amounts[0]);
            W::amount(out, AMOUNT_B, change.amounts[1]);
        }
        Body::TokenLaunched(launch) => {
            W::key(out, MINT, &launch.mint);
            W::text(out, NAME, &launch.name);
            W::text(out, SYMBOL, &launch.symbol);
            W::text(out, URI, &launch.uri);
            W::key(out, CREATOR, &launch.creator);
            W::key(out, CURVE, &launch.curve);
            W::key(out, QUOTE_MINT, &launch.quote_mint);
            W::key(out, TOKEN_PROGRAM, &launch.token_program);
            pair::<W>(out, [RESERVE_TOKEN, RESERVE_QUOTE], launch.reserves);
        }
        Body::CurveCompleted(completed) => {
            W::key(out, MINT, &completed.mint);
            W::key(out, CURVE, &completed.curve);
        }
        Body::Migrated(migration) => {
            W::key(out, MINT, &migration.mint);
            W::key(out, QUOTE_MINT, &migration.quote_mint);
            W::key(out, OLD_POOL, &migration.old_pool);
            W::key(out, NEW_POOL, &migration.new_pool);
        }
        Body::Custom(event) => custom::<W>(out, event),
        Body::Retract(body) => W::choice(out, RETRACTED, body.kind().name(), body.kind() as u8),
    }
}

fn trade<W: Writer>(out: &mut Vec<u8>, input: &Side, output: &Side, exact: bool) {
    W::key(out, MINT_IN, &input.mint);
    W::amount(out, AMOUNT_IN, input.amount);
    W::optional(out, DECIMALS_IN, input.decimals.map(u64::from), W::number);
    W::key(out, MINT_OUT, &output.mint);
    W::amount(out, AMOUNT_OUT, output.amount);
    W::optional(out, DECIMALS_OUT, output.decimals.map(u64::from), W::number);
    W::flag(out, EXACT, exact);
}

#[inline(always)]
fn pair<W: Writer>(out: &mut Vec<u8>, fields: [Field; 2], amounts: Option<(u64, u64)>) {
    W::optional(out, fields[0], amounts.map(|pair| pair.0), W::amount);
    W::optional(out, fields[1], amounts.map(|pair| pair.1), W::amount);
}

pub fn custom<W: Writer>(out: &mut Vec<u8>, custom: &Custom) {
    W::text(out, NAME, custom.name());
    W::json(out, DATA, custom.data());
}

pub fn account<W: Writer>(out: &mut Vec<u8>, account: &Account) {
    W::key(out, OWNER, &account.owner);
    W::amount(out, LAMPORTS, account.lamports);
    W::flag(out, EXECUTABLE, account.executable);
    W::bytes(out, ACCOUNT_DATA, &account.data);
}

pub fn flat<W: Writer>(out: &mut Vec<u8>, flat: &Flat) {
    W::amount(out, FEE, flat.fee);
    W::optional(out, COMPUTE_UNITS, flat.compute_units, W::number);
    W::keys(out, PROGRAMS, &flat.programs);
    W::keys(out, PLUGIN_PROGRAMS, &flat.plugin_programs);
    W::keys(out, ACCOUNT_KEYS, &flat.account_keys);
    W::records(out, INSTRUCTIONS, &flat.instructions, |out, call| {
        W::number(out, IX, call.ix.into());
        W::optional(out, INNER, call.inner.map(u64::from), W::number);
        W::optional(out, DEPTH, call.depth.map(u64::from), W::number);
        W::key(out, PROGRAM, &call.program);
        W::indexes(out, ACCOUNTS, &flat.payload[call.accounts.clone()]);
        W::bytes(out, INSTRUCTION_DATA, &flat.payload[call.data.clone()]);
    });
    W::records(out, TOKEN_BALANCES, &flat.token_balances, |out, balance| {
        W::key(out, ACCOUNT, &balance.account);
        W::key(out, MINT, &balance.mint);
        W::optional(out, OWNER, balance.owner.as_ref(), W::key);
        W::number(out, DECIMALS, balance.decimals.into());
        W::optional(out, BEFORE, balance.before, W::amount);
        W::optional(out, AFTER, balance.after, W::amount);
    });
}

pub fn status<W: Writer>(out: &mut Vec<u8>, slot: Slot, parent: Option<Slot>, status: &str) {
    W::text(out, ID, &format!("slot_status:{slot}:{status}"));
    W::number(out, SLOT, slot);
    W::text(out, STATUS, status);
    W::optional(out, PARENT_SLOT, parent, W::number);
}

pub fn skipped<W: Writer>(out: &mut Vec<u8>, slots: &Range<Slot>) {
    W::text(out, ID, &format!("skipped:{}", slots.start));
    W::number(out, SLOT, slots.start);
    W::plain(out, STATUS, b"skipped");
    W::number(out, FROM_SLOT, slots.start);
    W::number(out, TO_SLOT, slots.end - 1);
}

pub fn state<W: Writer>(out: &mut Vec<u8>, state: &State, partition: Option<Partition>) {
    let mut id = match state {
        State::Gap { gap, .. } => {
            format!("gap:{}:{}:{}", gap.reason.name(), gap.scope, gap.from_slot)
        }
        _ => format!("{}:{}", state.kind().name(), state.slot()),
    };
    id.extend(partition.map(|partition| format!(":p{}", partition.number)));
    W::text(out, ID, &id);
    W::number(out, SLOT, state.slot());
    match state {
        State::Slot { block, complete_through, .. } => {
            W::plain(out, STATUS, if block.is_some() { b"complete" } else { b"skipped" });
            W::optional(out, PARENT_SLOT, block.map(|block| block.parent), W::number);
            W::optional(out, BLOCK_TIME, block.and_then(|block| block.time), W::signed);
            W::optional(out, COMPLETE_THROUGH, *complete_through, W::number);
        }
        State::Gap { gap, is_open } => {
            W::plain(out, STATUS, if *is_open { b"open" } else { b"closed" });
            W::number(out, FROM_SLOT, gap.from_slot);
            W::number(out, TO_SLOT, gap.to_slot);
            W::choice(out, REASON, gap.reason.name(), gap.reason as u8);
            W::text(out, SCOPE, &gap.scope);
            W::optional(out, DROPPED, gap.dropped, W::number);
        }
        State::Rollback { .. } => {}
    }
    W::optional(out, PARTITION, partition.map(|partition| partition.number.into()), W::number);
    W::optional(out, PARTITIONS, partition.map(|partition| partition.of.into()), W::number);
}
