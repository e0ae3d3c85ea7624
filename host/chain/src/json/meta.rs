//! A transaction's `meta`. One pass bookmarks its members; only selected ones are then read.

use super::{
    instruction::Scratch,
    scanner::{Result, Scanner},
};
use crate::{
    Buffers, Fault, Key, Outcome, Parts, Reward, TransactionError,
    balances::{BalanceEntry, Moment},
    calls::Position,
    logs::LogLine,
};

#[derive(Default)]
pub struct Meta<'a> {
    pub outcome: Outcome,
    whole: Option<Scanner<'a>>,
    loaded: Option<Scanner<'a>>,
    inner: Option<Scanner<'a>>,
    logs: Option<Scanner<'a>>,
    tokens: [Option<Scanner<'a>>; 2],
    lamports: [Option<Scanner<'a>>; 2],
}

impl<'a> Meta<'a> {
    pub fn survey(&mut self, json: &mut Scanner<'a>) -> Result<()> {
        if json.null() {
            return Ok(());
        }
        self.whole = Some(*json);
        json.object(|json, name| {
            let bookmark = match name {
                b"err" => {
                    self.outcome = json.defer()?.map_or(Outcome::Succeeded, |_| Outcome::Failed);
                    return Ok(());
                }
                b"loadedAddresses" => &mut self.loaded,
                b"innerInstructions" => &mut self.inner,
                b"logMessages" => &mut self.logs,
                b"preTokenBalances" => &mut self.tokens[0],
                b"postTokenBalances" => &mut self.tokens[1],
                b"preBalances" => &mut self.lamports[0],
                b"postBalances" => &mut self.lamports[1],
                _ => return json.skip(),
            };
            json.defer().map(|found| *bookmark = found)
        })
    }

    pub fn read_loaded_keys(&self, out: &mut Buffers) -> Result<()> {
        let Some(mut json) = self.loaded else { return Ok(()) };
        let first = out.keys.len();
        json.object(|json, name| {
            let before = out.keys.len();
            if !matches!(name, b"writable" | b"readonly") {
                return json.skip();
            }
            json.array(|json, _| {
                json.known_key(&mut out.known_keys).map(|key| out.keys.push(*key))
            })?;
            if name == b"writable" {
                out.loaded_writable = out.keys.len() - before;
                out.keys[first..].rotate_right(out.loaded_writable);
            }
            Ok(())
        })?;
        out.loaded_readonly = out.keys.len() - first - out.loaded_writable;
        Ok(())
    }

    pub fn read_calls(&self, scratch: &mut Scratch, out: &mut Buffers) -> Result<()> {
        let Some(mut json) = self.inner else { return Ok(()) };
        out.has_inner_calls = true;
        json.array(|json, _| read_inner_list(json, scratch, out))
    }

    pub fn read(&self, parts: Parts, out: &mut Buffers) -> Result<()> {
        if let Some(mut json) =
            self.logs.filter(|_| parts.contains(Parts::LOGS) || out.lacks_heights())
        {
            json.array(|json, _| read_log_line(json, out))?;
        }
        if parts.contains(Parts::TOKEN_BALANCES) {
            for (list, moment) in self.tokens.into_iter().zip([Moment::Before, Moment::After]) {
                let Some(mut json) = list else { continue };
                json.array(|json, _| {
                    let entry = read_token_balance(json)?;
                    json.locate(out.push_balance(json.text, moment, entry))
                })?;
            }
        }
        if parts.contains(Parts::LAMPORTS) {
            let balances = [&mut out.lamports_before, &mut out.lamports_after];
            for (list, balances) in self.lamports.into_iter().zip(balances) {
                let Some(mut json) = list else { continue };
                json.array(|json, _| json.integer().map(|lamports| balances.push(lamports)))?;
            }
        }
        match self.whole {
            Some(mut json) if parts.contains(Parts::RECORD) => read_record(&mut json, out),
            _ => Ok(()),
        }
    }
}

fn read_inner_list(json: &mut Scanner<'_>, scratch: &mut Scratch, out: &mut Buffers) -> Result<()> {
    let ix = json.locate(json.member(b"index").ok_or(Fault::Missing("index")))?.integer()?;
    json.object(|json, name| match name {
        b"instructions" => json.array(|json, inner| {
            scratch.instruction(json, Position { ix, inner: Some(inner), height: None }, out)
        }),
        _ => json.skip(),
    })
}

fn read_log_line(json: &mut Scanner<'_>, out: &mut Buffers) -> Result<()> {
    let line = match json.raw_string()? {
        (range, false) => LogLine::InFrame(range),
        (range, true) => {
            let start = out.unescaped.len();
            out.unescaped.extend(json.unescape(range)?);
            LogLine::Unescaped(start..out.unescaped.len())
        }
    };
    out.logs.push(line);
    Ok(())
}

fn read_token_balance(json: &mut Scanner<'_>) -> Result<BalanceEntry> {
    let (mut entry, mut account, mut amount) = (BalanceEntry::default(), None, None);
    json.object(|json, name| {
        match name {
            _ if json.null() => {}
            b"accountIndex" => account = Some(json.integer()?),
            b"mint" => entry.mint = json.raw_string()?.0,
            b"owner" => entry.owner = json.raw_string()?.0,
            b"programId" => entry.program = json.raw_string()?.0,
            b"uiTokenAmount" => json.object(|json, name| match name {
                b"amount" => json.integer().map(|found| amount = Some(found)),
                b"decimals" => json.integer().map(|found| entry.decimals = found),
                _ => json.skip(),
            })?,
            _ => json.skip()?,
        }
        Ok(())
    })?;
    entry.account = json.locate(account.ok_or(Fault::Missing("accountIndex")))?;
    entry.amount = json.locate(amount.ok_or(Fault::Missing("amount")))?;
    Ok(entry)
}

fn read_record(json: &mut Scanner<'_>, out: &mut Buffers) -> Result<()> {
    json.object(|json, name| {
        match name {
            _ if json.null() => {}
            b"err" => {
                out.error =
                    Some(TransactionError::Json(String::from_utf8_lossy(json.raw()?).into()))
            }
            b"fee" => out.fee = json.integer()?,
            b"computeUnitsConsumed" => out.compute_units = Some(json.integer()?),
            b"costUnits" => out.cost_units = Some(json.integer()?),
            b"rewards" => {
                json.array(|json, _| read_reward(json).map(|found| out.rewards.push(found)))?
            }
            b"returnData" => {
                let (program, data) = out.return_data.insert((Key::default(), Vec::new()));
                json.object(|json, name| match name {
                    b"programId" => json.key().map(|key| *program = key),
                    b"data" => json.base64_pair(data),
                    _ => json.skip(),
                })?;
            }
            _ => json.skip()?,
        }
        Ok(())
    })
}

fn read_reward(json: &mut Scanner<'_>) -> Result<Reward> {
    let mut reward = Reward::default();
    json.object(|json, name| {
        match name {
            _ if json.null() => {}
            b"pubkey" => reward.address = json.key()?,
            b"lamports" => reward.lamports = json.signed()?,
            b"postBalance" => reward.balance_after = json.integer()?,
            b"rewardType" => reward.kind = Some(String::from_utf8_lossy(&json.string()?).into()),
            b"commission" => reward.commission = Some(json.integer()?),
            _ => json.skip()?,
        }
        Ok(())
    })?;
    Ok(reward)
}
