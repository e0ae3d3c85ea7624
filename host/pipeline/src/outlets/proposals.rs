//! Claims of progress, each of which comes true once every sink has what it had been offered by then.

use std::collections::VecDeque;

use super::Outlets;

/// Past this the newest is replaced, so that a stalled sink costs no memory.
const MAX_PROPOSALS: usize = 16;

pub struct Proposals<T>(VecDeque<Proposal<T>>);

struct Proposal<T> {
    tokens: Vec<u64>,
    losses: u64,
    claim: T,
}

impl<T> Default for Proposals<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> Proposals<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, outlets: &Outlets, claim: T) {
        self.0.truncate(MAX_PROPOSALS - 1);
        self.0.push_back(Proposal { tokens: outlets.tokens(), losses: outlets.losses, claim });
    }

    /// The newest that the sinks' `tokens` make true. One from before a loss never is.
    pub fn confirm(&mut self, outlets: &Outlets, tokens: &[u64]) -> Option<T> {
        self.0.retain(|proposal| proposal.losses == outlets.losses);
        let is_true = |proposal: &mut Proposal<T>| {
            proposal.tokens.iter().zip(tokens).all(|(needed, got)| needed <= got)
        };
        std::iter::from_fn(|| self.0.pop_front_if(is_true)).last().map(|proposal| proposal.claim)
    }
}
