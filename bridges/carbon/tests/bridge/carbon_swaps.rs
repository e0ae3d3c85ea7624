//! What Carbon's decoders say of a call: its pools and trader, and its events' amounts.

use carbon_core::{
    borsh::{self, BorshDeserialize},
    deserialize::CarbonDeserialize,
    instruction::{InstructionDecoder, InstructionMetadata},
};
use carbon_jupiter_swap_decoder as jupiter;
use carbon_meteora_damm_v2_decoder as damm_v2;
use carbon_meteora_dbc_decoder as dbc;
use carbon_meteora_dlmm_decoder as dlmm;
use carbon_meteora_pools_decoder as damm_v1;
use carbon_orca_whirlpool_decoder as whirlpool;
use carbon_phoenix_v1_decoder as phoenix;
use carbon_pump_swap_decoder as pumpswap;
use carbon_pumpfun_decoder as pumpfun;
use carbon_raydium_amm_v4_decoder as amm_v4;
use carbon_raydium_clmm_decoder as clmm;
use carbon_raydium_cpmm_decoder as cpmm;
use carbon_raydium_launchpad_decoder::{self as launchlab, types::TradeDirection};
use slotweir_carbon::Key;
use solana_instruction::Instruction;

/// What precedes an Anchor event that is sent as a call.
pub const EVENT_CALL: [u8; 8] = [228, 69, 165, 46, 81, 203, 154, 29];

pub enum Reading {
    /// One pool for each hop. A Jupiter route has none.
    Trade {
        pools: Vec<Key>,
        trader: Key,
    },
    OtherInstruction,
    Unreadable,
}

/// Venues' events state what the pool saw, or what the trader did.
#[derive(Debug, Clone, Copy)]
pub enum Amount {
    Pool(u64),
    Trader(u64),
}

/// A swap's input and output as its event states them.
pub struct Event {
    pub amounts: [Amount; 2],
    /// Some instructions move the event's fees another way: how, and the amounts then.
    pub otherwise: Option<(&'static str, [Amount; 2])>,
}

macro_rules! protocols {
    ($($name:literal: $crate_:ident :: $decoder:ident, $enum:ident {
        $($($variant:ident)|+ => $pools:tt by $trader:ident;)+
    })+) => {
        /// The protocol's name in Slotweir, if Carbon has a decoder for the program.
        pub fn read(call: &Instruction) -> Option<(&'static str, Reading)> {
            $(if call.program_id == $crate_::PROGRAM_ID {
                return Some(($name, match $crate_::$decoder.decode_instruction(call) {
                    $($(Some($crate_::instructions::$enum::$variant { accounts, .. }) => {
                        let trader = Key(accounts.$trader.to_bytes());
                        Reading::Trade { pools: pools!(accounts $pools), trader }
                    })+)+
                    Some(_) => Reading::OtherInstruction,
                    None => Reading::Unreadable,
                }));
            })+
            None
        }
    };
}

macro_rules! pools {
    ($accounts:ident [$($pool:ident),*]) => { vec![$(Key($accounts.$pool.to_bytes())),*] };
}

protocols! {
    "jupiter": jupiter::JupiterSwapDecoder, JupiterSwapInstruction {
        Route | RouteV2 | RouteWithTokenLedger | ExactOutRoute | ExactOutRouteV2
            | SharedAccountsRoute | SharedAccountsRouteV2 | SharedAccountsRouteWithTokenLedger
            | SharedAccountsExactOutRoute | SharedAccountsExactOutRouteV2
            => [] by user_transfer_authority;
    }
    "meteora-damm-v1": damm_v1::MeteoraPoolsDecoder, MeteoraPoolsInstruction {
        Swap => [pool] by user;
    }
    "meteora-damm-v2": damm_v2::MeteoraDammV2Decoder, MeteoraDammV2Instruction {
        Swap | Swap2 => [pool] by payer;
    }
    "meteora-dbc": dbc::MeteoraDbcDecoder, MeteoraDbcInstruction {
        Swap | Swap2 => [pool] by payer;
    }
    "meteora-dlmm": dlmm::MeteoraDlmmDecoder, MeteoraDlmmInstruction {
        Swap | Swap2 | SwapExactOut | SwapExactOut2 | SwapWithPriceImpact | SwapWithPriceImpact2
            => [lb_pair] by user;
    }
    "orca-whirlpool": whirlpool::OrcaWhirlpoolDecoder, OrcaWhirlpoolInstruction {
        Swap | SwapV2 => [whirlpool] by token_authority;
        TwoHopSwap | TwoHopSwapV2 => [whirlpool_one, whirlpool_two] by token_authority;
    }
    "phoenix": phoenix::PhoenixV1Decoder, PhoenixV1Instruction {
        Swap | SwapWithFreeFunds => [market] by trader;
    }
    "pumpfun": pumpfun::PumpfunDecoder, PumpfunInstruction {
        Buy | BuyV2 | BuyExactSolIn | BuyExactQuoteInV2 | Sell | SellV2 => [bonding_curve] by user;
    }
    "pumpswap": pumpswap::PumpSwapDecoder, PumpSwapInstruction {
        Buy | BuyExactQuoteIn | Sell => [pool] by user;
    }
    "raydium-amm-v4": amm_v4::RaydiumAmmV4Decoder, RaydiumAmmV4Instruction {
        SwapBaseIn | SwapBaseInV2 | SwapBaseOut | SwapBaseOutV2 => [amm] by user_source_owner;
    }
    "raydium-clmm": clmm::RaydiumClmmDecoder, RaydiumClmmInstruction {
        Swap | SwapV2 => [pool_state] by payer;
    }
    "raydium-cpmm": cpmm::RaydiumCpmmDecoder, RaydiumCpmmInstruction {
        SwapBaseInput | SwapBaseOutput => [pool_state] by payer;
    }
    "raydium-launchlab": launchlab::RaydiumLaunchpadDecoder, RaydiumLaunchpadInstruction {
        BuyExactIn | BuyExactOut | SellExactIn | SellExactOut => [pool_state] by payer;
    }
}

/// An event from the logs, undecoded, in the form that it would have as a call.
#[derive(BorshDeserialize)]
#[borsh(crate = "borsh")]
struct Logged(Vec<u8>);

impl CarbonDeserialize for Logged {
    const DISCRIMINATOR: &[u8] = &[];

    fn deserialize(data: &[u8]) -> Option<Self> {
        Some(Self([&EVENT_CALL, data].concat()))
    }
}

pub fn logged_events(call: &InstructionMetadata) -> Vec<Vec<u8>> {
    call.decode_log_events().into_iter().map(|Logged(event)| event).collect()
}

/// `None` unless Carbon reads `data` as the event of the protocol's swap.
pub fn event(protocol: &str, data: &[u8]) -> Option<Event> {
    use Amount::{Pool, Trader};
    const FEES_KEPT: &str = "the pool keeps fees that the event states apart; same for the trader";
    const HOST_FEE: &str = "the same, with the host's fee taken from the output";
    let plain = |amounts| Event { amounts, otherwise: None };
    let either = |amounts, how, other| Event { amounts, otherwise: Some((how, other)) };
    macro_rules! event {
        ($crate_:ident { $($variant:ident($name:ident) => $event:expr,)+ }) => {
            match $crate_::instructions::CpiEvent::decode(data)? {
                $($crate_::instructions::CpiEvent::$variant($name) => Some($event),)+
                _ => None,
            }
        };
    }
    match protocol {
        "meteora-damm-v1" => event!(damm_v1 {
            Swap(swap) => plain([Trader(swap.in_amount), Trader(swap.out_amount)]),
        }),
        "meteora-damm-v2" => event!(damm_v2 {
            EvtSwap2(swap) => plain([
                Trader(swap.included_transfer_fee_amount_in),
                Trader(swap.excluded_transfer_fee_amount_out),
            ]),
        }),
        "meteora-dbc" => event!(dbc {
            EvtSwap(swap) => {
                plain([Trader(swap.amount_in), Trader(swap.swap_result.output_amount)])
            },
        }),
        "meteora-dlmm" => event!(dlmm {
            Swap(swap) => either(
                [Pool(swap.amount_in.saturating_sub(swap.host_fee)), Pool(swap.amount_out)],
                HOST_FEE,
                [Pool(swap.amount_in), Pool(swap.amount_out + swap.host_fee)],
            ),
        }),
        "orca-whirlpool" => event!(whirlpool {
            Traded(swap) => {
                plain([Pool(swap.input_amount - swap.input_transfer_fee), Pool(swap.output_amount)])
            },
        }),
        "pumpfun" => event!(pumpfun {
            TradeEvent(trade) => {
                let quote = trade.quote_amount.max(trade.sol_amount);
                let fees = trade.fee + trade.creator_fee + trade.cashback;
                let tokens = Pool(trade.token_amount);
                if trade.is_buy {
                    either([Pool(quote), tokens], FEES_KEPT, [Trader(quote + fees), tokens])
                } else {
                    either([tokens, Pool(quote)], FEES_KEPT, [tokens, Trader(quote - fees)])
                }
            },
        }),
        "pumpswap" => event!(pumpswap {
            BuyEvent(buy) => {
                let (quote, base) = (buy.quote_amount_in_with_lp_fee, Pool(buy.base_amount_out));
                let fees = buy.protocol_fee + buy.coin_creator_fee + buy.cashback;
                either([Pool(quote), base], FEES_KEPT, [Trader(quote + fees), base])
            },
            SellEvent(sell) => either(
                [Pool(sell.base_amount_in), Pool(sell.quote_amount_out_without_lp_fee)],
                FEES_KEPT,
                [Pool(sell.base_amount_in), Trader(sell.user_quote_amount_out)],
            ),
        }),
        "raydium-clmm" => event!(clmm {
            SwapEvent(swap) => plain(if swap.zero_for_one {
                [Pool(swap.amount0), Trader(swap.amount1)]
            } else {
                [Pool(swap.amount1), Trader(swap.amount0)]
            }),
        }),
        "raydium-cpmm" => event!(cpmm {
            SwapEvent(swap) => plain([Pool(swap.input_amount), Pool(swap.output_amount)]),
        }),
        "raydium-launchlab" => event!(launchlab {
            TradeEvent(trade) => plain(match trade.trade_direction {
                TradeDirection::Buy => [Trader(trade.amount_in), Pool(trade.amount_out)],
                TradeDirection::Sell => [Pool(trade.amount_in), Trader(trade.amount_out)],
            }),
        }),
        _ => None,
    }
}
