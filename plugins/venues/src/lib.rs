//! Swaps on any venue, from a config that names its instructions and account positions.

mod config;

use slotweir_sdk::{Decoder, Instruction, Manifest, Needs, Output, Program, Role, Trade, Verdict};

use crate::config::{Config, SwapLayout, Venue};

pub struct Venues(Vec<Venue>);

slotweir_sdk::export!(Venues);

impl Decoder for Venues {
    fn configure(config: &str) -> Result<(Self, Manifest), String> {
        let Config { name, version, venue: venues } = Config::parse(config)?;
        let program = |venue: &Venue| Program {
            id: venue.program.0,
            role: Role::Owner,
            protocol: Some(venue.protocol.clone()),
            discriminator_length: venue.tags().map(|tag| tag.0.len() as u8).max().unwrap_or(0),
        };
        let manifest = Manifest {
            name,
            version: version.unwrap_or_else(|| env!("CARGO_PKG_VERSION").into()),
            programs: venues.iter().map(program).collect(),
            needs: Needs::TOKEN_BALANCES,
            account_owners: Vec::new(),
        };
        Ok((Self(venues), manifest))
    }

    fn decode(&self, ix: Instruction, out: &mut Output) -> Verdict {
        let (program, data) = (ix.program(), ix.data());
        let Some(venue) = self.0.iter().find(|venue| venue.program.0 == program) else {
            return Verdict::Unknown;
        };
        if let Some(layout) = venue.swaps.iter().find(|swap| data.starts_with(&swap.instruction.0))
        {
            out.emit(ix, trade(ix, layout).and_then(|trade| trade.read()))
        } else if venue.ignore.iter().any(|tag| data.starts_with(&tag.0)) {
            Verdict::Irrelevant
        } else {
            Verdict::Unknown
        }
    }
}

fn trade<'a>(ix: Instruction<'a>, layout: &SwapLayout) -> Option<Trade<'a>> {
    let pair = |positions: [u8; 2]| ix.pair(positions.map(usize::from));
    Some(Trade {
        ix,
        pool: Some(ix.key(layout.pool.into())?),
        vaults: pair(layout.vaults)?,
        trader: layout.trader.and_then(|position| ix.account(position.into())),
        users: layout.users.and_then(pair),
    })
}
