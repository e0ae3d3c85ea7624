//! A `TransactionStatusMeta`. One pass bookmarks its fields; only selected ones are then read.

use super::{
    fields::{Message, Result, delimited, double, varint},
    transaction::read_instruction,
};
use crate::{
    Buffers, Fault, Outcome, Parts, Reward, TransactionError,
    balances::{BalanceEntry, Moment},
    calls::Position,
    logs::LogLine,
    transaction::MAX_KEYS,
};

/// Nodes keep 10,000 bytes of logs unless their operator lifts that.
const MAX_LOG_LINES: usize = 1 << 20;

/// From 1, spelt as JSON-RPC does.
pub const REWARD_KINDS: [&str; 7] =
    ["Fee", "Rent", "Staking", "Voting", "DeactivatedStake", "VATDebit", "BlockRevenueSharing"];

#[derive(Default)]
pub struct Meta<'a> {
    whole: Message<'a>,
    lamports: Message<'a>,
    inner: Message<'a>,
    tokens: Message<'a>,
    writable: Message<'a>,
    readonly: Message<'a>,
}

impl<'a> Meta<'a> {
    /// Log lines are most of the fields and come before the loaded keys, so their places are noted
    /// on the way, which is cheaper than a second walk.
    pub fn survey(&mut self, meta: Message<'a>, out: &mut Buffers) -> Result<()> {
        (self.whole, out.outcome, out.has_inner_calls) = (meta, Outcome::Succeeded, true);
        let usual = [
            varint(2),
            delimited(3),
            delimited(4),
            delimited(5),
            delimited(6),
            delimited(7),
            delimited(8),
            delimited(12),
            delimited(13),
        ];
        meta.each_usually(
            usual,
            #[inline(always)]
            |field| {
                match field.number {
                    6 if out.logs.len() < MAX_LOG_LINES => {
                        out.logs.push(LogLine::InFrame(field.range()?));
                    }
                    6 => {
                        let fault = Fault::TooMany { what: "log lines", limit: MAX_LOG_LINES };
                        return Err(meta.error(fault));
                    }
                    1 => out.outcome = field.message().map(|_| Outcome::Failed)?,
                    3 | 4 => self.lamports.extend_over(field),
                    5 => self.inner.extend_over(field),
                    7 | 8 => self.tokens.extend_over(field),
                    10 => out.has_inner_calls = !field.flag()?,
                    12 => self.writable.extend_over(field),
                    13 => self.readonly.extend_over(field),
                    _ => {}
                }
                Ok(())
            },
        )
    }

    pub fn read_loaded_keys(&self, out: &mut Buffers) -> Result<()> {
        let mut load = |list: Message<'_>, number| {
            let before = out.keys.len();
            list.each_of(number, |field| field.key().map(|key| out.keys.push(*key)))?;
            Ok(out.keys.len() - before)
        };
        (out.loaded_writable, out.loaded_readonly) =
            (load(self.writable, 12)?, load(self.readonly, 13)?);
        Ok(())
    }

    pub fn read_calls(&self, out: &mut Buffers) -> Result<()> {
        self.inner.each_of(5, |field| read_inner_list(field.message()?, out))
    }

    pub fn read(&self, frame: &[u8], parts: Parts, out: &mut Buffers) -> Result<()> {
        if !parts.contains(Parts::LOGS) && !out.lacks_heights() {
            out.logs.clear();
        }
        if parts.contains(Parts::TOKEN_BALANCES) {
            self.tokens.each(|field| {
                let moment = match field.number {
                    7 => Moment::Before,
                    8 => Moment::After,
                    _ => return Ok(()),
                };
                let balance = field.message()?;
                balance.locate(out.push_balance(frame, moment, read_token_balance(balance)?))
            })?;
        }
        if parts.contains(Parts::LAMPORTS) {
            self.read_lamports(3, &mut out.lamports_before)?;
            self.read_lamports(4, &mut out.lamports_after)?;
        }
        if parts.contains(Parts::RECORD) {
            read_record(self.whole, out)?;
        }
        Ok(())
    }

    fn read_lamports(&self, number: u64, balances: &mut Vec<u64>) -> Result<()> {
        self.lamports.each_of(number, |field| {
            field.integers(|lamports| {
                if balances.len() == MAX_KEYS {
                    let fault = Fault::TooMany { what: "lamport balances", limit: MAX_KEYS };
                    return Err(self.lamports.error(fault));
                }
                balances.push(lamports);
                Ok(())
            })
        })
    }
}

/// The list's index may follow its instructions, so they are pushed first and placed after.
fn read_inner_list(list: Message<'_>, out: &mut Buffers) -> Result<()> {
    let (first, mut ix) = (out.calls.len(), 0);
    list.each_usually(
        [varint(1), delimited(2)],
        #[inline(always)]
        |field| match field.number {
            1 => field.integer().map(|found| ix = found),
            2 => {
                let position =
                    Position { ix: 0, inner: Some(out.calls.len() - first), height: None };
                read_instruction(field.message()?, position, out)
            }
            _ => Ok(()),
        },
    )?;
    out.calls[first..].iter_mut().for_each(|call| call.ix = ix);
    Ok(())
}

#[inline(always)]
fn read_token_balance(balance: Message<'_>) -> Result<BalanceEntry> {
    let (mut entry, mut amount) = (BalanceEntry::default(), None);
    let usual = [varint(1), delimited(2), delimited(3), delimited(4), delimited(5)];
    let usual_amount = [double(1), varint(2), delimited(3), delimited(4)];
    balance.each_usually(
        usual,
        #[inline(always)]
        |field| {
            match field.number {
                1 => entry.account = field.integer()?,
                2 => entry.mint = field.range()?,
                3 => field.message()?.each_usually(
                    usual_amount,
                    #[inline(always)]
                    |field| match field.number {
                        2 => field.integer().map(|found| entry.decimals = found),
                        3 => field.decimal().map(|found| amount = Some(found)),
                        _ => Ok(()),
                    },
                )?,
                4 => entry.owner = field.range()?,
                5 => entry.program = field.range()?,
                _ => {}
            }
            Ok(())
        },
    )?;
    entry.amount = balance.require(amount, "amount")?;
    Ok(entry)
}

fn read_record(meta: Message<'_>, out: &mut Buffers) -> Result<()> {
    meta.each(|field| {
        match field.number {
            1 => {
                let mut error = &[][..];
                field.message()?.each_of(1, |field| field.bytes().map(|found| error = found))?;
                out.error = Some(TransactionError::Bincode(error.into()));
            }
            2 => out.fee = field.integer()?,
            9 => out.rewards.push(read_reward(field.message()?)?),
            14 => {
                let (program, data) = out.return_data.get_or_insert_default();
                field.message()?.each(|field| match field.number {
                    1 => field.key().map(|key| *program = *key),
                    2 => field.bytes().map(|bytes| *data = bytes.into()),
                    _ => Ok(()),
                })?;
            }
            16 => out.compute_units = Some(field.integer()?),
            17 => out.cost_units = Some(field.integer()?),
            _ => {}
        }
        Ok(())
    })
}

fn read_reward(message: Message<'_>) -> Result<Reward> {
    let (mut reward, mut address) = (Reward::default(), None);
    message.each(|field| {
        match field.number {
            1 => address = Some(field.base58_key()?),
            2 => reward.lamports = field.integer::<u64>()?.cast_signed(),
            3 => reward.balance_after = field.integer()?,
            4 => reward.kind = reward_kind(field.integer()?),
            5 if !field.bytes()?.is_empty() => {
                let commission = field.decimal()?.try_into().ok();
                let commission = commission.ok_or(Fault::OutOfRange("a commission"));
                reward.commission = Some(message.locate(commission)?);
            }
            _ => {}
        }
        Ok(())
    })?;
    Ok(Reward { address: message.require(address, "pubkey")?, ..reward })
}

/// A kind that is newer than this reader keeps its number.
pub fn reward_kind(code: usize) -> Option<String> {
    let name = REWARD_KINDS.get(code.checked_sub(1)?);
    Some(name.map_or_else(|| code.to_string(), |&name| name.into()))
}
