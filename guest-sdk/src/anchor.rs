//! Anchor's conventions: names hashed to discriminators, and events.

use sha2_const_stable::Sha256;

use crate::{Fields, Instruction};

/// The first eight bytes of an instruction or event, little-endian.
pub type Discriminator = u64;

/// Starts the data of the call to itself with which a program records an event.
pub(crate) const EVENT_CALL: Discriminator = 0x1d9a_cb51_2ea5_45e4;
/// Starts the instructions that keep a program's IDL on chain.
pub(crate) const IDL_CALL: Discriminator = 0x0a69_e9a7_78bc_f440;

/// `name` is in snake case, like `swap_v2`.
pub const fn instruction_discriminator(name: &str) -> Discriminator {
    hash("global:", name)
}

/// `name` is that of the struct, like `SwapEvent`.
pub const fn event_discriminator(name: &str) -> Discriminator {
    hash("event:", name)
}

const fn hash(namespace: &str, name: &str) -> Discriminator {
    let digest = Sha256::new().update(namespace.as_bytes()).update(name.as_bytes()).finalize();
    u64::from_le_bytes(digest.as_chunks().0[0])
}

/// A `match` on the name of an Anchor instruction. The names are hashed at compile time.
///
/// ```ignore
/// match_instruction!(ix, {
///     swap | swap_exact_out => out.emit(ix, SWAP.read(ix)),
///     collect_fees => Verdict::Irrelevant,
///     _ => Verdict::Unknown,
/// })
/// ```
#[macro_export]
macro_rules! match_instruction {
    ($ix:expr, { $($($name:ident)|+ => $arm:expr,)+ _ => $otherwise:expr $(,)? }) => {
        match $crate::Fields::u64_at($ix.data(), 0) {
            $(Some(found) if [$(const { $crate::instruction_discriminator(stringify!($name)) }),+]
                .iter()
                .any(|&known| known == found) => $arm,)+
            _ => $otherwise,
        }
    };
}

impl<'a> Instruction<'a> {
    /// The events of this very call, each a discriminator and a body: those sent as calls to
    /// itself, then those logged (with `Needs::LOGS`). One that went both ways comes once. No other
    /// program can forge one, and no line after `Log truncated` is read.
    pub fn events(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        let sent = self.sent_events().map(|(_, event)| event);
        let earlier = sent.clone();
        let is_new = move |line: &&[u8]| earlier.clone().all(|e| e.u64_at(0) != line.u64_at(0));
        sent.chain(self.lines(1).filter(is_new))
    }

    /// The bodies of its events of one type.
    pub fn events_of(self, wanted: Discriminator) -> impl Iterator<Item = &'a [u8]> + Clone {
        self.events().filter(move |event| event.u64_at(0) == Some(wanted)).map(|event| &event[8..])
    }

    /// The body of its first event of one type.
    pub fn event(self, wanted: Discriminator) -> Option<&'a [u8]> {
        self.events_of(wanted).next()
    }

    /// The events sent as calls, each with its call, for when their place among callees matters.
    pub fn sent_events(self) -> impl Iterator<Item = (Self, &'a [u8])> + Clone {
        self.callees().filter_map(move |callee| {
            let is_event =
                self.is_same_program(callee) && callee.data().u64_at(0) == Some(EVENT_CALL);
            is_event.then(|| (callee, &callee.data()[8..]))
        })
    }
}
