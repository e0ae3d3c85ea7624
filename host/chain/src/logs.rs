//! Works out which call wrote each log line.
//!
//! Any program can print anything, but only behind `Program log: ` or `Program data: `. So the
//! runtime's own `invoke` and `success` lines can be trusted, for as long as they match the calls.

use std::ops::Range;

use slotweir_base58::are_same;

use crate::{Buffers, Key};

/// The runtime allows 5 or, of late, 9.
const MAX_HEIGHT: usize = 16;

#[derive(Debug, Clone)]
pub(crate) enum LogLine {
    InFrame(Range<usize>),
    Unescaped(Range<usize>),
}

impl LogLine {
    pub fn text<'a>(&self, frame: &'a [u8], unescaped: &'a [u8]) -> &'a [u8] {
        match self {
            Self::InFrame(range) => &frame[range.clone()],
            Self::Unescaped(range) => &unescaped[range.clone()],
        }
    }
}

/// A line that a program wrote.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Written {
    pub call: u16,
    pub kind: LogKind,
    pub(crate) line: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LogKind {
    Text,
    /// Base64 fields, separated by spaces.
    Data,
}

impl LogKind {
    pub(crate) fn prefix(self) -> &'static [u8] {
        match self {
            Self::Text => b"Program log: ",
            Self::Data => b"Program data: ",
        }
    }
}

enum Line<'a> {
    Written(LogKind),
    Invoke {
        program: &'a [u8],
        height: usize,
    },
    Success {
        program: &'a [u8],
    },
    /// Later lines may be kept, but with holes.
    Truncated,
    Other,
}

#[inline(always)]
fn classify(line: &[u8]) -> Line<'_> {
    let Some(rest) = line.strip_prefix(b"Program ") else {
        return if line == b"Log truncated" { Line::Truncated } else { Line::Other };
    };
    if rest.starts_with(b"log: ") {
        Line::Written(LogKind::Text)
    } else if rest.starts_with(b"data: ") {
        Line::Written(LogKind::Data)
    } else if let Some(program) = rest.strip_suffix(b" success") {
        Line::Success { program }
    } else if let [head @ .., digit @ b'1'..=b'9', b']'] = rest
        && let Some(program) = head.strip_suffix(b" invoke [")
    {
        Line::Invoke { program, height: usize::from(digit - b'0') }
    } else {
        Line::Other
    }
}

impl Buffers {
    /// Also fills in the heights that the node left out.
    pub(crate) fn credit_logs(&mut self, frame: &[u8]) {
        let Self { logs, unescaped, calls, keys, known_keys, written, .. } = self;
        let mut stack: [(usize, &[u8]); MAX_HEIGHT] = Default::default();
        let (mut depth, mut next) = (0, 0);
        for (line, text) in logs.iter().enumerate() {
            match classify(text.text(frame, unescaped)) {
                Line::Written(kind) if depth > 0 => {
                    written.push(Written { call: stack[depth - 1].0 as u16, kind, line });
                }
                Line::Invoke { program, height } => {
                    let Ok(invoked) = Key::known(program, known_keys) else { return };
                    // Precompiles log nothing, so a top-level line may be for a later instruction.
                    let candidates = calls[next..].iter().take_while(|call| call.inner.is_none());
                    let reach = if height == 1 { candidates.count() } else { 1 };
                    let found = calls[next..].iter().take(reach).position(|call| {
                        keys[usize::from(call.program)] == *invoked
                            && call.inner.is_none() == (height == 1)
                    });
                    let Some(skipped) = found.filter(|_| height == depth + 1) else { return };
                    next += skipped;
                    if calls[next].height == 0 {
                        calls[next].height = height as u8;
                    }
                    stack[depth] = (next, program);
                    (depth, next) = (height, next + 1);
                }
                Line::Success { program } if depth > 0 && are_same(program, stack[depth - 1].1) => {
                    depth -= 1;
                    calls[stack[depth].0].fully_logged = true;
                }
                Line::Truncated => return,
                _ => {}
            }
        }
    }
}
