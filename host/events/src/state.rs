//! Events that tell of the stream itself.

use std::fmt;

use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;

use crate::Kind;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// The slot's events have all been sent, or the chain skipped it.
    Slot {
        slot: Slot,
        block: Option<SlotBlock>,
        complete_through: Option<Slot>,
    },
    Gap {
        gap: Gap,
        is_open: bool,
    },
    /// Voids the slot's rows of a lower revision.
    Rollback {
        slot: Slot,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SlotBlock {
    pub parent: Slot,
    pub time: Option<i64>,
}

/// Slots whose events are not all there. Its reason, scope and first slot name it; it may grow.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub from_slot: Slot,
    pub to_slot: Slot,
    pub reason: GapReason,
    /// `all`, `accounts`, or the name of the plugin or sink concerned.
    pub scope: String,
    /// How many events were shed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dropped: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GapReason {
    Missing = 1,
    Shed,
    Plugin,
    Sink,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "slots {} to {} ({}, {})",
            self.from_slot,
            self.to_slot,
            self.reason.name(),
            self.scope
        )
    }
}

impl GapReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Shed => "shed",
            Self::Plugin => "plugin",
            Self::Sink => "sink",
        }
    }
}

impl State {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Slot { .. } => Kind::Slot,
            Self::Gap { .. } => Kind::Gap,
            Self::Rollback { .. } => Kind::Rollback,
        }
    }

    pub fn slot(&self) -> Slot {
        match self {
            Self::Slot { slot, .. } | Self::Rollback { slot } => *slot,
            Self::Gap { gap, .. } => gap.from_slot,
        }
    }
}
