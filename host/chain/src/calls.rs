//! The call tree: execution order, callers and extents.

use std::ops::Range;

use crate::{Buffers, Fault};

/// The runtime allows 64 calls in a transaction; older blocks had no such limit.
const MAX_CALLS: usize = 4096;

/// One instruction, top-level or inner.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Call {
    /// Index of the program's key.
    pub program: u8,
    /// The top-level instruction that this is, or is part of.
    pub ix: u16,
    /// Position in that instruction's inner list.
    pub inner: Option<u16>,
    /// 1 at top level; 0 if neither the node nor the logs tell.
    pub height: u8,
    pub parent: Option<u16>,
    /// One past the last call made on its behalf.
    pub end: u16,
    /// Heights are missing, so `parent` and `end` are bounds only.
    pub uncertain: bool,
    /// The logs hold everything that this call wrote.
    pub fully_logged: bool,
    /// The source kept neither its data nor the order of its accounts.
    pub opaque: bool,
    pub offset: u32,
    pub account_count: u32,
    pub data_length: u32,
}

/// Where a reader found a call.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub ix: usize,
    pub inner: Option<usize>,
    pub height: Option<u64>,
}

impl Position {
    pub fn top_level(ix: usize) -> Self {
        Self { ix, inner: None, height: None }
    }
}

impl Call {
    pub(crate) fn accounts(&self) -> Range<usize> {
        self.offset as usize..(self.offset + self.account_count) as usize
    }

    pub(crate) fn data(&self) -> Range<usize> {
        let start = self.accounts().end;
        start..start + self.data_length as usize
    }
}

impl Buffers {
    /// Calls may be pushed in any order.
    #[inline(always)]
    pub(crate) fn push_call(
        &mut self,
        position: Position,
        program: u8,
        accounts: &[u8],
        data: &[u8],
    ) -> Result<&mut Call, Fault> {
        if self.calls.len().max(position.ix).max(position.inner.unwrap_or(0)) >= MAX_CALLS {
            return Err(Fault::TooMany { what: "instructions", limit: MAX_CALLS });
        }
        let highest = accounts.iter().copied().fold(program, u8::max);
        if usize::from(highest) >= self.keys.len() {
            return Err(Fault::OutOfRange("an instruction's account index"));
        }
        let offset = self.payload.len();
        self.payload.extend_from_slice(accounts);
        self.payload.extend_from_slice(data);
        u32::try_from(self.payload.len()).map_err(|_| Fault::OutOfRange("instruction data"))?;
        let height = match (position.inner, position.height) {
            (None, _) => 1,
            (Some(_), Some(height @ 2..)) => u8::try_from(height).unwrap_or(u8::MAX),
            (Some(_), _) => 0,
        };
        Ok(self.calls.push_mut(Call {
            program,
            ix: position.ix as u16,
            inner: position.inner.map(|inner| inner as u16),
            height,
            offset: offset as u32,
            account_count: accounts.len() as u32,
            data_length: data.len() as u32,
            ..Call::default()
        }))
    }

    /// If so, a reader reads the logs whatever was selected, since they tell the heights.
    pub(crate) fn lacks_heights(&self) -> bool {
        self.calls.iter().any(|call| call.height == 0)
    }

    pub(crate) fn order_calls(&mut self) -> Result<(), Fault> {
        self.calls.sort_unstable_by_key(|call| {
            u32::from(call.ix) << 16 | call.inner.map_or(0, |inner| u32::from(inner) + 1)
        });
        let mut previous: Option<&Call> = None;
        for call in &self.calls {
            let follows = |before: &Call| before.ix == call.ix && before.inner < call.inner;
            if call.inner.is_some() && !previous.is_some_and(follows) {
                return Err(Fault::OutOfRange("the index of an inner instruction list"));
            }
            previous = Some(call);
        }
        Ok(())
    }

    pub(crate) fn link_calls(&mut self) {
        let calls = &mut self.calls;
        // The innermost call still running; its parents are the rest of the stack.
        let mut running: Option<u16> = None;
        for at in 0..calls.len() {
            let height = calls[at].height;
            while let Some(open) = running.map(|open| &mut calls[usize::from(open)]) {
                if open.height < height || (height == 0 && open.inner.is_none()) {
                    break;
                }
                open.uncertain |= height == 0 && !open.fully_logged;
                running = open.parent;
            }
            let call = &mut calls[at];
            (call.parent, call.end, call.uncertain) = (running, at as u16 + 1, height == 0);
            if height != 0 {
                running = Some(at as u16);
            }
        }
        for at in (0..calls.len()).rev() {
            if let Call { parent: Some(parent), end, .. } = calls[at] {
                let parent = &mut calls[usize::from(parent)];
                parent.end = parent.end.max(end);
            }
        }
    }
}
