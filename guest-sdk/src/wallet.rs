//! Finds the signer behind a trade.

use crate::{Account, Instruction, Key, Movement, MovementKind};

impl<'a> Instruction<'a> {
    /// The signer whose funds this call moved. `source` is the token account that paid, or `None`
    /// if `trader` paid in lamports.
    ///
    /// A router trades from accounts of its own. Then the wallet is the signer whose tokens the
    /// nearest router took, or else paid out to, or else who funded the paying account.
    pub fn wallet(self, trader: Account<'a>, source: Option<Account<'a>>) -> Option<Key> {
        let signing = |key: Key| self.tx.is_signer(key).then_some(key);
        if let Some(wallet) = signing(source.and_then(Account::owner).unwrap_or(trader.key())) {
            return Some(wallet);
        }
        let payer = |movement: Movement| match movement.kind {
            MovementKind::Native => signing(movement.source.key()),
            _ => signing(movement.source.owner().unwrap_or(movement.authority.key())),
        };
        let routed = || self.lineage().flat_map(Instruction::transfers);
        routed()
            .find_map(payer)
            .or_else(|| routed().find_map(|transfer| signing(transfer.destination.owner()?)))
            .or_else(|| {
                let earlier = self.tx.movements(0..self.index);
                earlier.filter(|m| m.destination == source.unwrap_or(trader)).find_map(payer)
            })
    }
}
