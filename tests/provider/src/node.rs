//! The state behind the sockets: one chain, and each node's clients.

use std::{
    collections::{BTreeMap, HashSet, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};
use tonic::Status;

use crate::{
    Damage, Entry, Options, Record, RpcFault, Service, Signature, geyser,
    ledger::{Ledger, Notice},
    pubsub,
};

/// Under one lock, so that a test's steps and faults happen in the order that it gives them.
pub struct World {
    pub ledger: Ledger,
    pub nodes: Vec<Node>,
}

impl World {
    /// Announces the next `count` notices, or all that are planned.
    pub fn announce(&mut self, count: usize) {
        for notice in std::iter::from_fn(|| self.ledger.announce()).take(count) {
            for Node { streams, options, record, .. } in &mut self.nodes {
                streams.values_mut().for_each(|stream| stream.tell(&notice, options, record));
                streams.retain(|_, stream| !stream.outbox.cut_if_over(options.backlog));
            }
        }
    }
}

/// One node of a world.
#[derive(Clone)]
pub struct Handle {
    pub world: Arc<Mutex<World>>,
    pub index: usize,
}

impl Handle {
    pub fn node(&self) -> MappedMutexGuard<'_, Node> {
        MutexGuard::map(self.world.lock(), |world| &mut world.nodes[self.index])
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Node, &Ledger) -> T) -> T {
        let World { ledger, nodes } = &mut *self.world.lock();
        action(&mut nodes[self.index], ledger)
    }
}

#[derive(Default)]
pub struct Node {
    pub options: Options,
    pub record: Record,
    pub refused: HashSet<Service>,
    /// Each waits for the next call of its method, or of any.
    pub rpc_faults: VecDeque<(Option<&'static str>, RpcFault)>,
    /// By connection number.
    pub links: BTreeMap<usize, (Service, watch::Sender<Link>)>,
    pub streams: BTreeMap<u64, Stream>,
    last_id: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Open,
    HalfOpen,
    Dropped,
}

impl Node {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn open_stream(&mut self, connection: usize, feed: Feed) -> (u64, Inbox) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let (id, backlog) = (self.next_id(), Arc::new(AtomicUsize::new(0)));
        let outbox = Outbox { sender, backlog: backlog.clone(), faults: StreamFaults::default() };
        self.streams.insert(id, Stream { connection, feed, outbox });
        (id, Inbox { receiver, backlog })
    }

    pub fn forget(&mut self, connection: usize) {
        self.links.remove(&connection);
        self.streams.retain(|_, stream| stream.connection != connection);
    }

    pub fn streams_of(&mut self, service: Service) -> impl Iterator<Item = &mut Stream> {
        self.streams.values_mut().filter(move |stream| stream.service() == service)
    }
}

/// A WebSocket, or a gRPC call.
pub struct Stream {
    pub connection: usize,
    pub feed: Feed,
    pub outbox: Outbox,
}

pub enum Feed {
    Pubsub(BTreeMap<u64, pubsub::Subscription>),
    /// `None` until the first request.
    Geyser(Option<geyser::Filters>),
}

impl Stream {
    pub fn service(&self) -> Service {
        if matches!(self.feed, Feed::Pubsub(_)) { Service::Pubsub } else { Service::Grpc }
    }

    pub fn tell(&mut self, notice: &Notice, options: &Options, record: &mut Record) {
        if self.outbox.faults.is_muted {
            return;
        }
        let out = &mut Telling { outbox: &mut self.outbox, options, record };
        match &self.feed {
            Feed::Pubsub(all) => all.iter().for_each(|(id, one)| one.tell(*id, notice, out)),
            Feed::Geyser(filters) => filters.iter().for_each(|filters| filters.tell(notice, out)),
        }
    }
}

/// What a subscription needs to send its frames.
pub struct Telling<'a> {
    pub outbox: &'a mut Outbox,
    pub options: &'a Options,
    pub record: &'a mut Record,
}

impl Telling<'_> {
    /// Once a transaction is chosen, every subscription of the stream leaves it out.
    pub fn omits(&mut self, entry: &Entry) -> bool {
        let faults = &mut self.outbox.faults;
        if faults.omits_next && !entry.swaps().is_empty() {
            (faults.omits_next, faults.omitted) = (false, Some(entry.signature));
            self.record.omitted.push(entry.signature);
        }
        faults.omitted == Some(entry.signature)
    }

    pub fn take_damage(&mut self, slot: u64) -> Option<Damage> {
        self.outbox.faults.damage.take().inspect(|_| self.record.spoiled.push(slot))
    }
}

#[derive(Default)]
pub struct StreamFaults {
    pub is_muted: bool,
    pub damage: Option<Damage>,
    pub fails_next_block: bool,
    pub omits_next: bool,
    omitted: Option<Signature>,
}

pub struct Outbox {
    sender: mpsc::UnboundedSender<Result<Vec<u8>, Status>>,
    backlog: Arc<AtomicUsize>,
    pub faults: StreamFaults,
}

impl Outbox {
    pub fn send(&self, frame: impl Into<Vec<u8>>) {
        self.backlog.fetch_add(1, Relaxed);
        // A client that has gone is cleared away with its connection.
        let _ = self.sender.send(Ok(frame.into()));
    }

    /// Ends the stream after what is queued. A WebSocket just closes, and tells no reason.
    pub fn end(&self, status: Status) {
        let _ = self.sender.send(Err(status));
    }

    pub fn cut(&self) {
        self.end(Status::internal("lagged to send an update"));
    }

    fn cut_if_over(&self, limit: usize) -> bool {
        let is_over = self.backlog.load(Relaxed) > limit;
        if is_over {
            self.cut();
        }
        is_over || self.sender.is_closed()
    }
}

pub struct Inbox {
    receiver: mpsc::UnboundedReceiver<Result<Vec<u8>, Status>>,
    backlog: Arc<AtomicUsize>,
}

impl Inbox {
    pub async fn next(&mut self) -> Option<Result<Vec<u8>, Status>> {
        let next = self.receiver.recv().await?;
        self.backlog.fetch_sub(next.is_ok().into(), Relaxed);
        Some(next)
    }
}
