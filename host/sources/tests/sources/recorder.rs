//! An intake that reads every frame, and holds sources to the order of signals that they promise.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use slotweir_chain::{
    AccountUpdate, Key, Notice, Outcome, Parts, Signature, Slot, Transaction, Visitor, geyser, json,
};
use slotweir_sources::{Intake, Session, SessionId, Signal, Wire};

#[derive(Default)]
pub struct Recorder(pub Mutex<Log>);

#[derive(Default)]
pub struct Log {
    pub sessions: Vec<Heard>,
    pub resume_from: Option<Slot>,
}

/// What one session delivered.
pub struct Heard {
    pub session: Session,
    pub is_closed: bool,
    pub contents: Contents,
    /// Each frame's slot.
    pub slots: Vec<Slot>,
    /// How many slots the newest session had delivered when this one closed.
    pub successor_slots: usize,
}

#[derive(Default)]
pub struct Contents {
    pub signatures: BTreeSet<Signature>,
    pub accounts: BTreeSet<Key>,
    pub notices: Vec<Notice>,
    pub truncated_logs: BTreeSet<Signature>,
}

impl Contents {
    pub fn of_block(block: &[u8], slot: Slot) -> Self {
        let mut contents = Self::default();
        json::Reader::default().read(block, Some(slot), &mut contents).unwrap();
        contents
    }
}

impl Log {
    fn open(&mut self, id: SessionId) -> &mut Heard {
        let found =
            self.sessions.iter_mut().find(|heard| heard.session.id == id && !heard.is_closed);
        found.expect("a signal comes between its session's Opened and Closed")
    }

    pub fn signatures(&self) -> BTreeSet<Signature> {
        self.sessions.iter().flat_map(|heard| &heard.contents.signatures).copied().collect()
    }
}

impl Intake for Recorder {
    fn push(&self, signal: Signal) {
        let mut log = self.0.lock();
        match signal {
            Signal::Opened(session) => {
                assert!(log.sessions.iter().all(|heard| heard.session.id != session.id));
                let (contents, slots) = Default::default();
                log.sessions.push(Heard {
                    session,
                    is_closed: false,
                    contents,
                    slots,
                    successor_slots: 0,
                });
            }
            Signal::Frame(frame) => {
                let Heard { contents, slots, .. } = log.open(frame.session);
                slots.push(frame.slot);
                let read = match frame.wire {
                    Wire::Json => {
                        json::Reader::default().read(&frame.payload, Some(frame.slot), contents)
                    }
                    Wire::Car => panic!("a stream sent an archive"),
                    Wire::Protobuf => geyser::Reader::default().read(&frame.payload, contents),
                };
                read.unwrap();
            }
            Signal::Assigned(_) => panic!("only Kafka assigns partitions"),
            Signal::Closed(id) => {
                let successor_slots =
                    BTreeSet::from_iter(&log.sessions.last().unwrap().slots).len();
                let heard = log.open(id);
                (heard.is_closed, heard.successor_slots) = (true, successor_slots);
            }
        }
    }

    fn resume_from(&self) -> Option<Slot> {
        self.0.lock().resume_from
    }
}

impl Visitor for Contents {
    fn admits(&mut self, _: Outcome) -> bool {
        true
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(Parts::LOGS)
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        self.signatures.insert(*transaction.signature());
        if transaction.logs().any(|line| line == b"Log truncated") {
            self.truncated_logs.insert(*transaction.signature());
        }
    }

    fn account(&mut self, update: AccountUpdate<'_>) {
        self.accounts.insert(update.address);
    }

    fn notice(&mut self, notice: Notice) {
        self.notices.push(notice);
    }
}
