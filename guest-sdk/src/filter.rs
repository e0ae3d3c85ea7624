//! The trait that a filter implements, and the macro that exports it.

use crate::{Body, Key, SOL, transaction::SOL_DECIMALS};

#[doc(hidden)]
#[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "../wit",
        world: "filter",
        pub_export_macro: true,
        export_macro_name: "export_filter_component",
        with: {
            "slotweir:plugin/host@0.1.0": crate::bindings::slotweir::plugin::host,
            "slotweir:plugin/types@0.1.0": crate::bindings::slotweir::plugin::types,
        },
    });
}

pub use bindings::slotweir::plugin::filtering::{Identity, Judgement};

/// A pure function of an event and a config.
pub trait Filter: Sized {
    /// `config` is a JSON object. An error is shown to the operator as it is.
    fn configure(config: &str) -> Result<(Self, Identity), String>;

    /// Runs on each event from a transaction.
    fn judge(&self, row: Row) -> Judgement;
}

/// An event from a transaction.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub slot: u64,
    /// The fee payer.
    pub signer: Key,
    pub protocol: &'a str,
    /// The calling program, for a swap that is not at top level.
    pub router: Option<Key>,
    pub body: &'a Body,
}

/// So much of one token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Amount {
    pub mint: Key,
    pub raw: u64,
    /// `None` if the event does not tell.
    pub decimals: Option<u8>,
}

impl Row<'_> {
    /// The event's `kind`.
    pub fn kind(self) -> &'static str {
        match self.body {
            Body::Swap(_) | Body::FallbackSwap(_) => "swap",
            Body::Route(_) => "route",
            Body::PoolCreated(_) => "pool_created",
            Body::Liquidity(_) => "liquidity",
            Body::TokenLaunched(_) => "token_launched",
            Body::CurveCompleted(_) => "curve_completed",
            Body::Migrated(_) => "migrated",
            Body::Custom(_) => "custom",
        }
    }

    pub fn mints(self) -> impl Iterator<Item = Key> {
        let mints = match self.body {
            Body::Swap(swap) | Body::FallbackSwap(swap) => [swap.mint_in, swap.mint_out].map(Some),
            Body::Route(route) => [route.mint_in, route.mint_out].map(Some),
            Body::PoolCreated(created) => [created.mint_a, created.mint_b].map(Some),
            Body::Liquidity(change) => [change.mint_a, change.mint_b].map(Some),
            Body::TokenLaunched(launch) => [launch.mint, launch.quote_mint].map(Some),
            Body::CurveCompleted(completed) => [Some(completed.mint), None],
            Body::Migrated(migration) => [migration.mint, migration.quote_mint].map(Some),
            Body::Custom(_) => [None; 2],
        };
        mints.into_iter().flatten()
    }

    /// A bonding curve is a pool.
    pub fn pools(self) -> impl Iterator<Item = Key> {
        let pools = match self.body {
            Body::Swap(swap) | Body::FallbackSwap(swap) => [swap.pool, None],
            Body::PoolCreated(created) => [Some(created.pool), None],
            Body::Liquidity(change) => [Some(change.pool), None],
            Body::TokenLaunched(launch) => [Some(launch.curve), None],
            Body::CurveCompleted(completed) => [Some(completed.curve), None],
            Body::Migrated(migration) => [migration.old_pool, migration.new_pool].map(Some),
            Body::Route(_) | Body::Custom(_) => [None; 2],
        };
        pools.into_iter().flatten()
    }

    /// The signer, and the event's wallet, trader, provider or creator.
    pub fn wallets(self) -> impl Iterator<Item = Key> {
        let parties = match self.body {
            Body::Swap(swap) | Body::FallbackSwap(swap) => [swap.wallet, Some(swap.trader)],
            Body::Route(route) => [Some(route.wallet), None],
            Body::PoolCreated(created) => [Some(created.creator), None],
            Body::Liquidity(change) => [Some(change.provider), None],
            Body::TokenLaunched(launch) => [Some(launch.creator), None],
            Body::CurveCompleted(_) | Body::Migrated(_) | Body::Custom(_) => [None; 2],
        };
        parties.into_iter().flatten().chain([self.signer])
    }

    /// Both sides of a swap, a route or a change of liquidity.
    pub fn amounts(self) -> impl Iterator<Item = Amount> {
        let sides = match self.body {
            Body::Swap(swap) | Body::FallbackSwap(swap) => {
                Some([(swap.amount_in, swap.decimals_in), (swap.amount_out, swap.decimals_out)])
            }
            Body::Route(route) => {
                Some([(route.amount_in, route.decimals_in), (route.amount_out, route.decimals_out)])
            }
            Body::Liquidity(change) => Some([(change.amount_a, None), (change.amount_b, None)]),
            _ => None,
        };
        sides.into_iter().flatten().zip(self.mints()).map(|((raw, decimals), mint)| Amount {
            mint,
            raw,
            decimals: decimals.or((mint == SOL).then_some(SOL_DECIMALS)),
        })
    }
}

/// Exports a [`Filter`] from a component. On other targets it does nothing.
#[macro_export]
macro_rules! export_filter {
    ($filter:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code, reason = "the canonical ABI passes pointers")]
        const _: () = {
            use $crate::{filter_bindings as bindings, glue};

            static FILTER: std::sync::OnceLock<$filter> = std::sync::OnceLock::new();
            struct Component;

            impl bindings::Guest for Component {
                fn configure(config: String) -> Result<$crate::Identity, String> {
                    glue::configure(&FILTER, || <$filter as $crate::Filter>::configure(&config))
                }

                fn judge(
                    protocols: Vec<String>,
                    rows: Vec<bindings::Row>,
                ) -> Vec<$crate::Judgement> {
                    let filter = FILTER.get().expect("configure runs first");
                    let judge = |row: &bindings::Row| {
                        let bindings::Row { slot, signer, protocol, router, ref body } = *row;
                        let protocol = &protocols[protocol as usize];
                        $crate::Filter::judge(
                            filter,
                            $crate::Row { slot, signer, protocol, router, body },
                        )
                    };
                    rows.iter().map(judge).collect()
                }
            }

    bindings::export_filter_component!(Component with_types_in bindings);
        };
    };
}
