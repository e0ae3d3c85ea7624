//! Pump.fun. Its instructions change every few months while its events only grow, so whatever the
//! instruction, its events say what it did.

mod event;
mod trade;

use slotweir_sdk::{
    CurveCompleted, Discriminator, Fields, Instruction, Output, Verdict, event_discriminator,
    match_instruction,
};

use crate::event::TradeEvent;

slotweir_sdk::plugin! {
    name: "pumpfun",
    program: "6EF8rrecthR5Dkzon8Nwu78hRvfCKubJ14M5uBEwF6P",
    discriminator_length: 8,
    needs: TOKEN_BALANCES | LAMPORTS,
    decode: decode,
}

const TRADE: Discriminator = event_discriminator("TradeEvent");
const CREATE: Discriminator = event_discriminator("CreateEvent");
const COMPLETE: Discriminator = event_discriminator("CompleteEvent");
const MIGRATION: Discriminator = event_discriminator("CompletePumpAmmMigrationEvent");

fn decode(ix: Instruction, out: &mut Output) -> Verdict {
    match_instruction!(ix, {
        buy | sell | buy_exact_sol_in => trade(ix, [3, 6], out),
        buy_v2 | sell_v2 | buy_exact_quote_in_v2 => trade(ix, [10, 13], out),
        buy_v3 | sell_v3 | buy_exact_quote_in_v3 => trade(ix, [5, 8], out),
        create | create_v2 => match ix.event(CREATE) {
            Some(event) => out.emit(ix, event::launch(ix, event)),
            None => out.emit(ix, event::launch_from_arguments(ix)),
        },
        // A second migration succeeds and does nothing.
        migrate | migrate_v2 => match ix.events().next() {
            Some(_) => announced(ix, out),
            None => Verdict::Irrelevant,
        },
        add_quote_control_mint | add_quote_mint | admin_cto | admin_set_creator
        | admin_set_idl_authority | admin_update_token_incentives | claim_cashback
        | claim_cashback_v2 | claim_token_incentives | close_user_volume_accumulator
        | collect_creator_fee | collect_creator_fee_v2 | distribute_creator_fees
        | distribute_creator_fees_v2 | distribute_fee_to_holders | extend_account
        | get_minimum_distributable_fee | init_user_volume_accumulator | initialize
        | initialize_quote_control | migrate_bonding_curve_creator | remove_quote_control_mint
        | remove_quote_mint | set_creator | set_mayhem_virtual_params | set_metaplex_creator
        | set_params | set_quote_control_admin | set_reserved_fee_recipient
        | set_reserved_fee_recipients | set_virtual_quote_reserves | sweep_creator_fee
        | sweep_protocol_fee | sync_user_volume_accumulator | toggle_cashback_enabled
        | toggle_create_v2 | toggle_mayhem_mode | update_buyback_config | update_creator_fee_config
        | update_global_authority | update_holder_reward_config | withdraw => Verdict::Irrelevant,
        // As with `multi_hop_curve_swap`, which has an event for each hop.
        _ => announced(ix, out),
    })
}

/// `positions` are those of the curve and the trader, needed only if no event can be read.
fn trade(ix: Instruction, positions: [usize; 2], out: &mut Output) -> Verdict {
    if ix.event(TRADE).is_some_and(TradeEvent::is_whole) {
        return announced(ix, out);
    }
    let verdict = out.emit(ix, trade::from_transfers(ix, positions));
    // The first months' trades sent no event. One that cannot be read is a new layout.
    if ix.events().next().is_some() { Verdict::Unknown } else { verdict }
}

fn announced(ix: Instruction, out: &mut Output) -> Verdict {
    let is_hop = ix.events_of(TRADE).count() > 1;
    let verdicts = ix.events().filter_map(|event| {
        let (discriminator, body) = event.split_first_chunk()?;
        Some(match u64::from_le_bytes(*discriminator) {
            TRADE => {
                let event = TradeEvent::read(ix, body);
                out.emit(ix, event.and_then(|event| trade::from_event(ix, &event, is_hop)))
            }
            CREATE => out.emit(ix, event::launch(ix, body)),
            COMPLETE => out.emit(ix, completion(body)),
            MIGRATION => out.emit(ix, event::migration(ix, body)),
            _ => return None,
        })
    });
    verdicts.reduce(Verdict::and).unwrap_or(Verdict::Unknown)
}

fn completion(event: &[u8]) -> Option<CurveCompleted> {
    Some(CurveCompleted { mint: event.key_at(32)?, curve: event.key_at(64)? })
}
