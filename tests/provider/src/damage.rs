//! Ways to spoil a frame.

use prost::encoding::{WireType, encode_key, encode_varint};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Damage {
    /// Neither JSON nor protobuf.
    Garbage,
    /// Only the first two thirds, so that it starts well.
    Truncated,
    /// Valid, with an unknown field of this many bytes.
    Oversized(usize),
    /// Valid, with an unknown field nested this deep.
    Nested(usize),
}

impl Damage {
    pub(crate) fn json(self, mut frame: String) -> String {
        let value = match self {
            Self::Garbage => return "<html>502 Bad Gateway</html>".to_owned(),
            Self::Truncated => {
                frame.truncate(frame.floor_char_boundary(frame.len() * 2 / 3));
                return frame;
            }
            Self::Oversized(bytes) => ["\"", &"x".repeat(bytes), "\""].concat(),
            Self::Nested(depth) => "[".repeat(depth) + &"]".repeat(depth),
        };
        // In the last transaction if there is one, so that a reader has already taken the others.
        let at = frame.rfind("\"fee\"").unwrap_or(1);
        [&frame[..at], "\"unknown\":", &value, ",", &frame[at..]].concat()
    }

    pub(crate) fn protobuf(self, mut frame: Vec<u8>) -> Vec<u8> {
        const UNKNOWN_FIELD: u32 = 1000;
        match self {
            Self::Garbage => frame.fill(0xff),
            Self::Truncated => frame.truncate(frame.len() * 2 / 3),
            Self::Oversized(bytes) => {
                encode_key(UNKNOWN_FIELD, WireType::LengthDelimited, &mut frame);
                encode_varint(bytes as u64, &mut frame);
                frame.extend_from_slice(&vec![0; bytes]);
            }
            Self::Nested(depth) => {
                for edge in [WireType::StartGroup, WireType::EndGroup] {
                    (0..depth).for_each(|_| encode_key(UNKNOWN_FIELD, edge, &mut frame));
                }
            }
        }
        frame
    }
}
