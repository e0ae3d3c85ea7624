//! The bundled plugins, through the real binary.

mod binary;
mod extending;
mod faults;
mod layouts;
mod ledger;
mod lifecycle;
mod recent;
mod scenario;
mod trader_side;
mod transaction;
mod upgrades;
