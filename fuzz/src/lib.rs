//! A visitor that holds a reader to what `Transaction` promises.

use std::hint::black_box;

use slotweir_chain::{AccountUpdate, Key, Notice, Outcome, Parts, Transaction, Visitor};

pub struct Checker(Parts);

impl Checker {
    /// The length picks the parts, so that real frames serve as seeds unchanged.
    pub fn for_input(input: &[u8]) -> Self {
        Self(Parts::from_bits_truncate(input.len() as u8))
    }
}

impl Visitor for Checker {
    fn admits(&mut self, _: Outcome) -> bool {
        true
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(self.0)
    }

    fn transaction(&mut self, tx: Transaction<'_>) {
        let is_key = |index: u8| usize::from(index) < tx.keys.len();
        black_box((tx.signature(), tx.fee_payer(), tx.logs().last()));
        assert!(tx.loaded_writable + tx.loaded_readonly <= tx.keys.len());
        assert!(tx.token_balances.iter().all(|balance| is_key(balance.account)));
        for (at, call) in (0..).zip(&tx.calls) {
            black_box((tx.program(call), tx.data(call)));
            assert!(tx.accounts(call).iter().copied().all(is_key));
            assert!(at < call.end && usize::from(call.end) <= tx.calls.len());
            assert_eq!(call.parent.is_some(), call.inner.is_some());
            if let Some(parent) = call.parent {
                let caller = &tx.calls[usize::from(parent)];
                assert!(parent < at && caller.ix == call.ix && caller.end >= call.end);
            }
        }
        for written in &tx.written {
            black_box((tx.text(written), &tx.calls[usize::from(written.call)]));
        }
    }

    fn account(&mut self, update: AccountUpdate<'_>) {
        black_box(update);
    }

    fn notice(&mut self, notice: Notice) {
        if let Notice::Block(block) = notice {
            assert!(block.parent < block.slot || (block.parent, block.slot) == (0, 0));
        }
    }
}
