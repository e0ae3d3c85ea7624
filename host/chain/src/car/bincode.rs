//! The metadata of the epochs before 157. Each release appended fields, so it may end after any.

use std::ops::Range;

use crate::{
    Buffers, Fault, Key, Outcome, Parts, Reward, TransactionError,
    balances::{BalanceEntry, Moment},
    calls::Position,
    failure,
    geyser::meta::reward_kind,
    logs::LogLine,
    wire::Bytes,
};

type Result<T> = std::result::Result<T, Fault>;

/// Metadata whose outcome is known.
pub struct Meta<'a> {
    whole: &'a [u8],
    error: &'a [u8],
    rest: Bytes<'a>,
}

/// What follows the logs.
#[derive(Default)]
struct Tail {
    balances: Vec<(Moment, BalanceEntry)>,
    rewards: Vec<Reward>,
    return_data: Option<(Key, Vec<u8>)>,
    compute_units: Option<u64>,
    cost_units: Option<u64>,
}

impl<'a> Meta<'a> {
    pub fn survey(whole: &'a [u8], out: &mut Buffers) -> Result<Self> {
        let mut rest = Bytes(whole);
        out.outcome = match u32::from_le_bytes(rest.array()?) {
            0 => Outcome::Succeeded,
            1 => Outcome::Failed,
            _ => return Err(Fault::Expected("a status in the metadata")),
        };
        let start = rest.0;
        if out.outcome == Outcome::Failed {
            failure::to_json(&mut rest)?;
        }
        Ok(Self { whole, error: &start[..start.len() - rest.0.len()], rest })
    }

    pub fn read(mut self, parts: Parts, out: &mut Buffers) -> Result<()> {
        let fee = self.number()?;
        for balances in [&mut out.lamports_before, &mut out.lamports_after] {
            for _ in 0..self.number()? {
                let lamports = self.number()?;
                balances.extend(parts.contains(Parts::LAMPORTS).then_some(lamports));
            }
        }
        out.has_inner_calls = self.is_present()?;
        for _ in 0..if out.has_inner_calls { self.number()? } else { 0 } {
            let ix = self.rest.byte()?.into();
            for inner in 0..self.number()? as usize {
                let (position, rest) =
                    (Position { ix, inner: Some(inner), height: None }, &mut self.rest);
                out.push_call(position, rest.byte()?, rest.list()?, rest.list()?)?;
            }
        }
        let wants_logs = parts.contains(Parts::LOGS) || out.lacks_heights();
        for _ in 0..self.optional_length()? {
            let line = self.text()?;
            out.logs.extend(wants_logs.then_some(LogLine::InFrame(line)));
        }
        // A token balance gained an owner and then a program, and nothing says which it has.
        let after_logs = self.rest;
        let tail = (0..=2).find_map(|added_fields| {
            self.rest = after_logs;
            self.tail(added_fields).ok().filter(|_| self.rest.0.is_empty())
        });
        let tail = tail.ok_or(Fault::Expected("metadata in a known bincode layout"))?;
        if parts.contains(Parts::TOKEN_BALANCES) {
            for (moment, entry) in tail.balances {
                out.push_balance(self.whole, moment, entry)?;
            }
        }
        if parts.contains(Parts::RECORD) {
            (out.fee, out.rewards, out.return_data) = (fee, tail.rewards, tail.return_data);
            (out.compute_units, out.cost_units) = (tail.compute_units, tail.cost_units);
            out.error =
                (!self.error.is_empty()).then(|| TransactionError::Bincode(self.error.into()));
        }
        Ok(())
    }

    fn tail(&mut self, added_fields: usize) -> Result<Tail> {
        let mut tail = Tail::default();
        for moment in [Moment::Before, Moment::After] {
            for _ in 0..self.optional_length()? {
                tail.balances.push((moment, self.token_balance(added_fields)?));
            }
        }
        for _ in 0..self.optional_length()? {
            tail.rewards.push(Reward {
                address: Key::from_base58(&self.whole[self.text()?])?,
                lamports: self.number()?.cast_signed(),
                balance_after: self.number()?,
                kind: self
                    .optional(|meta| meta.rest.byte())?
                    .and_then(|code| reward_kind(usize::from(code) + 1)),
                commission: self.optional(|meta| meta.rest.byte())?,
            });
        }
        tail.return_data =
            self.optional(|meta| Ok((Key(meta.rest.array()?), meta.whole[meta.text()?].to_vec())))?;
        tail.compute_units = self.optional(Self::number)?;
        tail.cost_units = self.optional(Self::number)?;
        Ok(tail)
    }

    fn token_balance(&mut self, added_fields: usize) -> Result<BalanceEntry> {
        let (account, mint) = (self.rest.byte()?, self.text()?);
        let _amount_as_float = self.number()?;
        let decimals = self.rest.byte()?;
        let amount =
            str::from_utf8(&self.whole[self.text()?]).ok().and_then(|text| text.parse().ok());
        let amount = amount.ok_or(Fault::Expected("a token amount"))?;
        let mut entry = BalanceEntry { account, mint, decimals, amount, ..BalanceEntry::default() };
        for field in [&mut entry.owner, &mut entry.program].into_iter().take(added_fields) {
            *field = self.text()?;
        }
        Ok(entry)
    }

    fn number(&mut self) -> Result<u64> {
        self.rest.array().map(u64::from_le_bytes)
    }

    fn text(&mut self) -> Result<Range<usize>> {
        let length = self.rest.long_list()?.len();
        let end = self.whole.len() - self.rest.0.len();
        Ok(end - length..end)
    }

    fn is_present(&mut self) -> Result<bool> {
        match self.rest.0.split_off_first() {
            None | Some(0) => Ok(false),
            Some(1) => Ok(true),
            Some(_) => Err(Fault::Expected("an optional field in the metadata")),
        }
    }

    fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.is_present()?.then(|| read(self)).transpose()
    }

    fn optional_length(&mut self) -> Result<u64> {
        self.optional(Self::number).map(Option::unwrap_or_default)
    }
}
