//! Lays transactions out as the WIT's `batch` describes.

use slotweir_chain::{LogKind, Parts, TokenBalance, TokenProgram, Transaction};

use crate::bindings::types::Batch;

const NO_PARENT: u32 = u32::MAX;
const LOG_COUNT_WORD: usize = 6;

/// The lengths of a batch's three lists, which is where the next transaction will start.
#[derive(Clone, Copy, Default)]
pub struct Mark([usize; 3]);

impl Batch {
    pub(crate) fn empty() -> Self {
        Self { words: Vec::new(), amounts: Vec::new(), bytes: Vec::new() }
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark([self.words.len(), self.amounts.len(), self.bytes.len()])
    }

    pub(crate) fn between(&self, Mark(start): Mark, Mark(end): Mark) -> Self {
        Self {
            words: self.words[start[0]..end[0]].to_vec(),
            amounts: self.amounts[start[1]..end[1]].to_vec(),
            bytes: self.bytes[start[2]..end[2]].to_vec(),
        }
    }

    pub(crate) fn clear(&mut self) {
        self.words.clear();
        self.amounts.clear();
        self.bytes.clear();
    }

    /// A plugin gets what it `needs` and no more, whatever was read for others.
    pub(crate) fn push(&mut self, transaction: Transaction<'_>, offered: &[u32], needs: Parts) {
        let balances = if needs.contains(Parts::TOKEN_BALANCES) {
            &transaction.token_balances[..]
        } else {
            &[]
        };
        let lamports =
            if needs.contains(Parts::LAMPORTS) { &transaction.lamports_before[..] } else { &[] };
        let header = self.words.len();
        let counts = [
            transaction.header.signers.into(),
            transaction.keys.len(),
            transaction.calls.len(),
            offered.len(),
            balances.len(),
            lamports.len(),
            0,
            transaction.payload.len(),
        ];
        self.words.extend(counts.map(|count| count as u32));
        let has_logs = needs.contains(Parts::LOGS);
        for call in &transaction.calls {
            self.words.extend([
                call.program.into(),
                call.height.into(),
                call.parent.map_or(NO_PARENT, u32::from),
                call.end.into(),
                call.offset,
                call.account_count,
                call.data_length,
                bits([call.uncertain, call.fully_logged && has_logs, call.opaque]),
            ]);
        }
        self.words.extend_from_slice(offered);
        self.amounts.push(transaction.slot);
        self.bytes.extend_from_slice(&transaction.signature().0);
        self.bytes.extend_from_slice(bytemuck::cast_slice(&transaction.keys));
        balances.iter().for_each(|balance| self.push_balance(balance));
        let pairs = lamports.iter().zip(&transaction.lamports_after);
        self.amounts.extend(pairs.flat_map(|(&before, &after)| [before, after]));
        self.bytes.extend_from_slice(&transaction.payload);
        if has_logs {
            self.words[header + LOG_COUNT_WORD] = self.push_logs(transaction, offered);
        }
    }

    fn push_balance(&mut self, balance: &TokenBalance) {
        let TokenBalance { account, mint, owner, program, decimals, before, after } = *balance;
        let flags = [
            before.is_some(),
            after.is_some(),
            owner.is_some(),
            program == Some(TokenProgram::Token2022),
        ];
        self.words.push(u32::from(account) | u32::from(decimals) << 8 | bits(flags) << 16);
        self.amounts.extend([before.unwrap_or(0), after.unwrap_or(0)]);
        self.bytes.extend_from_slice(&mint.0);
        self.bytes.extend_from_slice(&owner.unwrap_or_default().0);
    }

    fn push_logs(&mut self, transaction: Transaction<'_>, offered: &[u32]) -> u32 {
        let mut count = 0;
        for written in transaction.written.iter().filter(|line| offered.contains(&line.call.into()))
        {
            let (start, text) = (self.bytes.len(), transaction.text(written));
            if written.kind == LogKind::Text {
                self.bytes.extend_from_slice(text);
            } else if !self.push_fields(text) {
                self.bytes.truncate(start);
                continue;
            }
            let length = (self.bytes.len() - start) as u32;
            self.words.extend([
                written.call.into(),
                (written.kind == LogKind::Data).into(),
                length,
            ]);
            count += 1;
        }
        count
    }

    fn push_fields(&mut self, text: &[u8]) -> bool {
        let mut start = 0;
        memchr::memchr_iter(b' ', text).chain([text.len()]).all(|end| {
            let field = &text[std::mem::replace(&mut start, end + 1)..end];
            base64_simd::STANDARD.decode_append(field, &mut self.bytes).is_ok()
        })
    }
}

fn bits<const N: usize>(flags: [bool; N]) -> u32 {
    flags.iter().rev().fold(0, |word, &flag| word << 1 | u32::from(flag))
}
