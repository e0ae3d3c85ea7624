//! What it costs to step over every field, with nothing kept.

use std::{hint::black_box, sync::Arc};

use anyhow::{Context, bail};
use prost::encoding::{WireType, decode_key, decode_varint};
use serde::de::IgnoredAny;

use crate::{
    Pass,
    input::{Frames, Input},
};

/// The fields of a message that hold messages, by their numbers in Yellowstone's `.proto` files.
struct Nested(&'static [(u32, Nested)]);

const FLAT: Nested = Nested(&[]);
const MESSAGE: Nested = Nested(&[(1, FLAT), (4, FLAT), (6, FLAT), (7, FLAT)]);
const BALANCE: Nested = Nested(&[(3, FLAT)]);
const INNER: Nested = Nested(&[(2, FLAT)]);
const META: Nested = Nested(&[(5, INNER), (7, BALANCE), (8, BALANCE), (9, FLAT), (14, FLAT)]);
const INFO: Nested = Nested(&[(3, Nested(&[(2, MESSAGE)])), (4, META)]);
const UPDATE: Nested = Nested(&[(4, Nested(&[(1, INFO)]))]);

pub fn pass(input: &Arc<Input>) -> anyhow::Result<Pass> {
    Pass::of(|| {
        match &input.frames {
            Frames::Updates(updates) => {
                updates.iter().try_for_each(|update| walk(black_box(update), &UPDATE))?;
            }
            Frames::Blocks(blocks) => {
                for block in blocks {
                    serde_json::from_str::<IgnoredAny>(black_box(&block.text))?;
                }
            }
        }
        Ok(0)
    })
}

fn walk(mut message: &[u8], nested: &Nested) -> anyhow::Result<()> {
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message)?;
        let length = match wire_type {
            WireType::Varint => decode_varint(&mut message).map(|_| 0)?,
            WireType::LengthDelimited => decode_varint(&mut message)? as usize,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::StartGroup | WireType::EndGroup => bail!("Yellowstone has no groups"),
        };
        let content = message.split_off(..length).context("a field is cut short")?;
        if let Some((_, inner)) = nested.0.iter().find(|(field, _)| *field == number) {
            walk(content, inner)?;
        }
    }
    Ok(())
}
