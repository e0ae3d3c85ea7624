//! Account tables for a pool's life: launch, creation, liquidity and migration.
//!
//! Each checks that what it takes for a mint is one, so a changed layout is reported as unknown.

use crate::{
    Fields, Flow, Instruction, Key, Liquidity, LiquidityAction, Migrated, Movement, Output,
    PoolCreated, TokenLaunched, Verdict,
};

fn mints(ix: Instruction, positions: [usize; 2]) -> Option<[Key; 2]> {
    let mints = ix.pair(positions)?.map(|account| account.key());
    mints.iter().all(|&mint| ix.tx.decimals(mint).is_some()).then_some(mints)
}

#[derive(Debug, Clone, Copy)]
pub struct CreationAccounts {
    pub pool: usize,
    pub creator: usize,
    pub mints: [usize; 2],
    /// In the order of the mints. A first deposit into them is a `liquidity` event too.
    pub vaults: Option<[usize; 2]>,
}

impl CreationAccounts {
    pub fn emit(&self, ix: Instruction, out: &mut Output) -> Verdict {
        let verdict = out.emit(ix, self.read(ix));
        if let (Verdict::Decoded, Some(vaults)) = (verdict, self.vaults) {
            LiquidityAccounts { pool: self.pool, provider: self.creator, vaults }.emit(ix, out);
        }
        verdict
    }

    fn read(&self, ix: Instruction) -> Option<PoolCreated> {
        let [mint_a, mint_b] = mints(ix, self.mints)?;
        Some(PoolCreated {
            pool: ix.key(self.pool)?,
            mint_a,
            mint_b,
            creator: ix.key(self.creator)?,
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LiquidityAccounts {
    pub pool: usize,
    pub provider: usize,
    /// A, then B. An instruction that lists one vault gives its position twice, and counts as A.
    pub vaults: [usize; 2],
}

impl LiquidityAccounts {
    /// Gives `add` for what the vaults gained and `remove` for what they lost.
    pub fn emit(&self, ix: Instruction, out: &mut Output) -> Verdict {
        self.emit_from(ix, ix.movements(), out)
    }

    pub fn emit_from<'a>(
        &self,
        ix: Instruction<'a>,
        movements: impl Iterator<Item = Movement<'a>>,
        out: &mut Output,
    ) -> Verdict {
        let Some(changes) = self.read(ix, movements) else { return Verdict::Unknown };
        let mut verdict = Verdict::Irrelevant;
        for change in changes.into_iter().filter(|change| change.amount_a | change.amount_b != 0) {
            verdict = out.emit(ix, Some(change));
        }
        verdict
    }

    /// What was removed and what was added. Either may be nothing.
    pub fn read<'a>(
        &self,
        ix: Instruction<'a>,
        movements: impl Iterator<Item = Movement<'a>>,
    ) -> Option<[Liquidity; 2]> {
        let [mut a, mut b] = ix.pair(self.vaults)?.map(Flow::new);
        for movement in movements {
            a.add(&movement);
            if a.account != b.account {
                b.add(&movement);
            }
        }
        let added = Liquidity {
            pool: ix.key(self.pool)?,
            provider: ix.key(self.provider)?,
            action: LiquidityAction::Add,
            mint_a: a.account.mint()?,
            amount_a: a.gained(),
            mint_b: b.account.mint()?,
            amount_b: b.gained(),
        };
        let action = LiquidityAction::Remove;
        Some([Liquidity { action, amount_a: a.lost(), amount_b: b.lost(), ..added }, added])
    }
}

#[derive(Debug, Clone, Copy)]
pub struct LaunchAccounts {
    pub curve: usize,
    pub creator: usize,
    /// The new token, then the quote.
    pub mints: [usize; 2],
    /// Where in the instruction's data the name, symbol and URI begin.
    pub metadata_offset: usize,
}

impl LaunchAccounts {
    pub fn read(&self, ix: Instruction) -> Option<TokenLaunched> {
        let [mint, quote_mint] = mints(ix, self.mints)?;
        let ([name, symbol, uri], _) = ix.data().metadata_at(self.metadata_offset)?;
        Some(TokenLaunched {
            mint,
            name,
            symbol,
            uri,
            creator: ix.key(self.creator)?,
            curve: ix.key(self.curve)?,
            quote_mint,
            token_program: ix.tx.token_program(mint)?,
            reserves: None,
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct MigrationAccounts {
    pub old_pool: usize,
    pub new_pool: usize,
    /// The token, then the quote.
    pub mints: [usize; 2],
}

impl MigrationAccounts {
    pub fn read(&self, ix: Instruction) -> Option<Migrated> {
        let [mint, quote_mint] = mints(ix, self.mints)?;
        let [old, new] = ix.pair([self.old_pool, self.new_pool])?;
        let is_made_here = ix.callees().any(|callee| callee.accounts().any(|listed| listed == new));
        is_made_here.then(|| Migrated {
            mint,
            quote_mint,
            old_pool: old.key(),
            new_pool: new.key(),
        })
    }
}
