//! The layouts of Pump.fun's events. Every field after the first few was appended at some time.

use slotweir_sdk::{
    Discriminator, Fields, Instruction, Key, Migrated, SOL, TokenLaunched, event_discriminator,
};

const POST_COMPLETE_BUY: Discriminator = event_discriminator("PostCompleteBuyEvent");
const FIRST_LENGTH: usize = 121;
const LENGTH_WITH_FEES: usize = 217;
const WHOLE_IN_BASIS_POINTS: u64 = 10_000;
const SHAREHOLDER_LENGTH: usize = 34;

pub struct TradeEvent {
    pub mint: Key,
    pub user: Key,
    pub is_buy: bool,
    pub tokens: u64,
    pub quote_mint: Key,
    /// Before fees. Only for a quote in SOL.
    pub lamports: u64,
    /// Not stated before 2025-05.
    pub fees: Option<Fees>,
    /// Token and quote after the trade, virtual parts included.
    pub reserves: (u64, u64),
}

#[derive(Clone, Copy)]
pub struct Fees {
    /// Left in the curve's account until they are swept, so part of the pool's side.
    pub kept: u64,
    pub paid_out: u64,
}

impl TradeEvent {
    pub fn is_whole(body: &[u8]) -> bool {
        body.len() >= FIRST_LENGTH
    }

    pub fn read(ix: Instruction, body: &[u8]) -> Option<Self> {
        // From the mayhem flag on, after the instruction's name.
        let tail = body.string_at(250).map_or(&[][..], |(_, rest)| rest);
        let quote = tail.u32_at(33).and_then(|shareholders| {
            let rest =
                tail[37..].get((shareholders as usize).checked_mul(SHAREHOLDER_LENGTH)?..)?;
            Some((token_quote(ix, rest.key_at(0))?, rest.u64_at(40)?))
        });
        let (quote_mint, quote_reserve) = quote.unwrap_or((SOL, body.u64_at(89)?));
        let mut event = Self {
            mint: body.key_at(0)?,
            lamports: body.u64_at(32)?,
            tokens: body.u64_at(40)?,
            is_buy: body.u8_at(48)? != 0,
            user: body.key_at(49)?,
            quote_mint,
            fees: None,
            reserves: (body.u64_at(97)?, quote_reserve),
        };
        if body.len() < LENGTH_WITH_FEES {
            return Some(event);
        }

        // The protocol's, the creator's and cashback. The buyback is a part of the first.
        let mut total = fee(body, 153).checked_add(fee(body, 201))?.checked_add(fee(tail, 1))?;
        let mut buyback = fee(tail, 17);
        // The buy that empties a curve may go on into the tokens set aside for its pool.
        let mut overflows = ix.events_of(POST_COMPLETE_BUY);
        if let Some(more) = overflows.find(|more| more.key_at(32) == Some(event.mint)) {
            event.tokens = event.tokens.checked_add(more.u64_at(136)?)?;
            event.lamports = event.lamports.checked_add(more.u64_at(144)?)?;
            event.reserves = (more.u64_at(208)?, more.u64_at(216)?);
            total = total.checked_add(fee(more, 152))?.checked_add(fee(more, 168))?;
            buyback = buyback.checked_add(more.u64_at(184)?)?;
        }
        // With no recipient, only the buyback leaves the curve.
        let paid_out = if body.key_at(121)? == Key::default() { buyback } else { total };
        Some(Self { fees: Some(Fees { kept: total.checked_sub(paid_out)?, paid_out }), ..event })
    }
}

/// A fee follows its rate. Bytes that are no rate are some other field.
fn fee(bytes: &[u8], offset: usize) -> u64 {
    let rate = bytes.u64_at(offset).filter(|&rate| rate <= WHOLE_IN_BASIS_POINTS);
    rate.and(bytes.u64_at(offset + 8)).unwrap_or(0)
}

/// The quote if it is a token. A SOL curve stores zeros.
fn token_quote(ix: Instruction, stored: Option<Key>) -> Option<Key> {
    stored.filter(|&mint| {
        mint != Key::default() && mint != SOL && ix.accounts().any(|listed| listed.key() == mint)
    })
}

pub fn launch(ix: Instruction, event: &[u8]) -> Option<TokenLaunched> {
    let (metadata, rest) = event.metadata_at(0)?;
    let (mint, curve, user) = (rest.key_at(0)?, rest.key_at(32)?, rest.key_at(64)?);
    let launch = launched(ix, metadata, mint, curve, user)?;
    // The creator and the reserves came in 2025.
    let Some(tokens) = rest.u64_at(136).filter(|_| rest.len() >= 168) else { return Some(launch) };
    let (quote_mint, offset) = token_quote(ix, rest.key_at(202)).map_or((SOL, 144), |m| (m, 234));
    let reserves = rest.u64_at(offset).map(|quote| (tokens, quote));
    Some(TokenLaunched { creator: rest.key_at(96)?, quote_mint, reserves, ..launch })
}

/// For the first months' `create`, which only logged its event.
pub fn launch_from_arguments(ix: Instruction) -> Option<TokenLaunched> {
    let (metadata, rest) = ix.data().metadata_at(8)?;
    launched(ix, metadata, ix.key(0)?, ix.key(2)?, rest.key_at(0).or(ix.key(7))?)
}

fn launched(
    ix: Instruction,
    [name, symbol, uri]: [String; 3],
    mint: Key,
    curve: Key,
    creator: Key,
) -> Option<TokenLaunched> {
    let token_program = ix.transaction().token_program(mint)?;
    let (quote_mint, reserves) = (SOL, None);
    Some(TokenLaunched {
        mint,
        name,
        symbol,
        uri,
        creator,
        curve,
        quote_mint,
        token_program,
        reserves,
    })
}

pub fn migration(ix: Instruction, event: &[u8]) -> Option<Migrated> {
    Some(Migrated {
        mint: event.key_at(32)?,
        quote_mint: token_quote(ix, event.key_at(160)).unwrap_or(SOL),
        old_pool: event.key_at(88)?,
        new_pool: event.key_at(128)?,
    })
}
