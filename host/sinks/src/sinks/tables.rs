//! What the sinks that keep a table for each [`Shape`] share.

use anyhow::Context;
use slotweir_events::{Kind, Message, Shape};

/// When a table is written within a flush. A gap closes after the rows that mend it, and a slot is
/// complete after both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    Rows,
    Gaps,
    Slots,
}

impl Turn {
    pub fn of(shape: &Shape) -> Self {
        match shape.kind {
            Kind::Gap => Self::Gaps,
            Kind::Slot => Self::Slots,
            _ => Self::Rows,
        }
    }
}

pub fn name(shape: &Shape) -> &'static str {
    if shape.is_of_account { "account_custom" } else { shape.kind.topic() }
}

pub fn position(shapes: &[Shape], row: &Message<'_>) -> anyhow::Result<usize> {
    shapes.iter().position(|shape| shape.fits(row)).context("an event has no table")
}
