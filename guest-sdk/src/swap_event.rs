//! A venue's own event for a swap. It usually outlives the instructions that emit it.

use crate::{Discriminator, Fields, Instruction, Key, Swap, Trade};

#[derive(Debug, Clone, Copy)]
pub struct SwapEvent {
    pub discriminator: Discriminator,
    /// The offset of the pool's key in the body.
    pub pool: usize,
    /// Who owns the vaults, if not each pool itself.
    pub authority: Option<Key>,
}

impl SwapEvent {
    /// This event if the call emitted it, so that a swap with two events counts once.
    pub fn or(self, other: Self, ix: Instruction) -> Self {
        if ix.event(self.discriminator).is_some() { self } else { other }
    }

    /// The body of the event that goes with a swap.
    pub fn of<'a>(&self, ix: Instruction<'a>, swap: &Swap) -> Option<&'a [u8]> {
        ix.events_of(self.discriminator).find(|body| body.key_at(self.pool) == swap.pool)
    }

    /// A swap for each such event, for an instruction whose layout is not known. The event only
    /// names the pool. Amounts come from the transfers of the vaults that the pool's holder owns.
    pub fn swaps(self, ix: Instruction<'_>) -> impl Iterator<Item = Option<Swap>> {
        let pools = ix.events_of(self.discriminator).map(move |body| body.key_at(self.pool));
        let holder = move |pool: Option<Key>| self.authority.or(pool);
        let is_alone = pools.clone().count() == 1;
        pools.clone().map(move |pool| {
            // Two swaps on one holder's vaults cannot be told apart.
            let sharing = pools.clone().filter(|&other| holder(other) == holder(pool)).count();
            let trade = Trade::held_by(ix, pool?, holder(pool)?).filter(|_| sharing == 1)?;
            if is_alone { trade.read() } else { trade.read_hop() }
        })
    }
}
