//! The event schema, and its encodings. `config/events.proto` publishes the binary one.

mod columns;
mod encoded;
mod encoder;
mod envelope;
mod fields;
mod json;
mod kind;
mod protobuf;
mod row;
mod row_binary;
mod samples;
mod schema;
mod state;
mod table;
mod whole;

pub use columns::{Column, Shape};
pub use encoded::{Encoded, Malformed, Message};
pub use encoder::{Encoder, Format};
pub use envelope::{Coverage, Envelope, InvalidEnvelope, Marker, with_partition_count};
pub use kind::{Kind, Kinds, UnknownKind};
pub use row::*;
pub use samples::samples;
pub use state::*;
pub use table::{TABLE_HEADING, printable};
pub use whole::{Flat, Raw, Whole};
