//! Reads a frame or a block in whichever format it came.

use bytes::Bytes;
use slotweir_chain::{ReadError, Slot, Visitor, car, geyser, json};
use slotweir_sources::Wire;

#[derive(Clone)]
pub struct Document {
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
    pub fn read(
        &mut self,
        document: &Document,
        visitor: &mut impl Visitor,
    ) -> Result<(), ReadError> {
        match document.wire {
            Wire::Json => self.json.read(&document.payload, document.slot, visitor),
            Wire::Car => self.car.read(&document.payload, visitor),
            Wire::Protobuf => self.geyser.read(&document.payload, visitor),
        }
    }
}
