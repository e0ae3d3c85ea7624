//! The latest frames, which a new plugin is tried on, and how any frame is read.

use std::collections::VecDeque;

use bytes::Bytes;
use slotweir_chain::{ReadError, Slot, Visitor, car, geyser, json};
use slotweir_sources::Wire;

/// About a thousand DEX transactions, or one whole block.
const MAX_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Sample {
    pub wire: Wire,
    /// For a `getBlock` response, which does not name it.
    pub slot: Option<Slot>,
    pub payload: Bytes,
}

#[derive(Default)]
pub struct Readers {
    json: json::Reader,
    geyser: geyser::Reader,
    car: car::Reader,
}

impl Readers {
    pub fn read(&mut self, sample: &Sample, visitor: &mut impl Visitor) -> Result<(), ReadError> {
        match sample.wire {
            Wire::Json => self.json.read(&sample.payload, sample.slot, visitor),
            Wire::Car => self.car.read(&sample.payload, visitor),
            Wire::Protobuf => self.geyser.read(&sample.payload, visitor),
        }
    }
}

#[derive(Default)]
pub struct Recent {
    samples: VecDeque<Sample>,
    bytes: usize,
}

impl Recent {
    /// The newest always stays.
    pub fn keep(&mut self, sample: Sample) {
        self.bytes += sample.payload.len();
        while let Some(oldest) = self.samples.pop_front_if(|_| self.bytes > MAX_BYTES) {
            self.bytes -= oldest.payload.len();
        }
        self.samples.push_back(sample);
    }

    pub fn samples(&self) -> Vec<Sample> {
        self.samples.iter().cloned().collect()
    }
}
