//! Starting a node, and driving its chain.

use std::{net::SocketAddr, path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use slotweir_simchain::{Chain, Settings};
use tempfile::NamedTempFile;
use tokio::{runtime::Runtime, task::AbortHandle, time};

use crate::{
    Bank, Fork, Level, Options, Record, Service,
    ledger::{Ledger, News},
    listener::{Port, acceptor, listen},
    node::{Feed, Handle, Node, World},
};

/// Its sockets close when it is dropped.
pub struct Provider {
    pub(crate) handle: Handle,
    runtime: Option<Runtime>,
    http: SocketAddr,
    grpc: SocketAddr,
    certificate: Option<NamedTempFile>,
}

/// Steps the chain until it is dropped.
pub struct Pace(AbortHandle);

impl Provider {
    /// A node on a simulated chain that has no block yet.
    pub fn start(settings: Settings, options: Options) -> Self {
        let seed = settings.seed;
        Self::found(Ledger::new(Chain::new(settings).map(Bank::from), seed), options)
    }

    /// A node that makes these blocks, one a step, and then empty ones.
    pub fn replay(banks: Vec<Bank>, options: Options) -> Self {
        Self::found(Ledger::new(banks.into_iter(), 0), options)
    }

    /// Another node on the same chain, with its own sockets, faults and record.
    pub fn peer(&self, options: Options) -> Self {
        Self::join(self.handle.world.clone(), options)
    }

    fn found(ledger: Ledger, options: Options) -> Self {
        Self::join(Arc::new(Mutex::new(World { ledger, nodes: Vec::new() })), options)
    }

    fn join(world: Arc<Mutex<World>>, options: Options) -> Self {
        let names = ["localhost".to_owned(), "127.0.0.1".to_owned()];
        let identity = options.tls.then(|| rcgen::generate_simple_self_signed(names).unwrap());
        let index = {
            let nodes = &mut world.lock().nodes;
            nodes.push(Node::new(options));
            nodes.len() - 1
        };
        let handle = Handle { world, index };
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .unwrap();
        let [http, grpc] = [Port::Http, Port::Grpc].map(|port| {
            let _inside = runtime.enter();
            let socket = tokio::net::TcpSocket::new_v4().unwrap();
            socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
            let address = socket.local_addr().unwrap();
            let tls = identity.as_ref().map(|identity| acceptor(identity, port));
            runtime.spawn(listen(socket.listen(1024).unwrap(), port, tls, handle.clone()));
            address
        });
        let certificate = identity.map(|identity| {
            let file = NamedTempFile::new().unwrap();
            std::fs::write(&file, identity.cert.pem()).unwrap();
            file
        });
        Self { handle, runtime: Some(runtime), http, grpc, certificate }
    }

    pub fn rpc_url(&self) -> String {
        self.url("http", self.http)
    }

    pub fn ws_url(&self) -> String {
        self.url("ws", self.http)
    }

    pub fn helius_url(&self) -> String {
        self.url("helius+ws", self.http)
    }

    pub fn grpc_url(&self) -> String {
        self.url("grpc+http", self.grpc)
    }

    fn url(&self, scheme: &str, address: SocketAddr) -> String {
        format!("{scheme}{}://{address}", if self.certificate.is_some() { "s" } else { "" })
    }

    /// The PEM file that a client must trust, under [`Options::tls`].
    pub fn certificate(&self) -> &Path {
        self.certificate.as_ref().expect("a node with TLS").path()
    }

    pub fn configure(&self, change: impl FnOnce(&mut Options)) {
        change(&mut self.handle.node().options);
    }

    pub fn record(&self) -> Record {
        self.handle.node().record.clone()
    }

    /// How many are in force now: one for each gRPC stream with filters, and for each subscription
    /// on each WebSocket.
    pub fn subscriptions(&self, service: Service) -> usize {
        let mut node = self.handle.node();
        let live = node.streams_of(service).filter(|stream| !stream.outbox.faults.is_muted);
        live.map(|stream| match &stream.feed {
            Feed::Pubsub(subscriptions) => subscriptions.len(),
            Feed::Geyser(filters) => filters.iter().len(),
        })
        .sum()
    }

    /// Makes the next block, or finishes the one that [`Self::step_halfway`] began.
    pub fn step(&self) -> Arc<Bank> {
        self.handle.step()
    }

    pub fn steps(&self, count: usize) -> Vec<Arc<Bank>> {
        (0..count).map(|_| self.step()).collect()
    }

    /// Begins a step, and stops amid the transactions that streams at `level` are being sent.
    /// Gives the block that those belong to.
    pub fn step_halfway(&self, level: Level) -> Arc<Bank> {
        let mut world = self.handle.world.lock();
        world.announce(usize::MAX);
        world.ledger.plan_block();
        let planned = &world.ledger.planned;
        let middle = planned.iter().rposition(|notice| {
            let half = notice.bank.entries.len() / 2;
            matches!(notice.news, News::Transaction { level: at, turn, .. } if (at, turn) == (level, half))
        });
        let middle = middle.expect("a block with transactions to reach that level");
        let bank = planned[middle].bank.clone();
        world.announce(middle);
        bank
    }

    pub fn pace(&self, interval: Duration) -> Pace {
        let handle = self.handle.clone();
        let task = self.runtime.as_ref().expect("a running node").spawn(async move {
            loop {
                time::sleep(interval).await;
                handle.step();
            }
        });
        Pace(task.abort_handle())
    }

    /// Finalizes every block made so far.
    pub fn settle(&self) {
        let mut world = self.handle.world.lock();
        world.ledger.plan_commitments([0; 3]);
        world.announce(usize::MAX);
    }

    /// How many blocks `confirmed` and `finalized` trail the newest by. At first, 0 and 2.
    pub fn set_lags(&self, confirmed: usize, finalized: usize) {
        assert!(confirmed <= finalized);
        self.handle.world.lock().ledger.lags = [0, confirmed, finalized];
    }

    /// Comes before the next block, or the next that follows a skipped slot if it needs one.
    pub fn fork(&self, fork: Fork) {
        self.handle.world.lock().ledger.forks.push_back(fork);
    }

    pub fn tip(&self, level: Level) -> u64 {
        self.handle.world.lock().ledger.tip(level)
    }

    /// The real chain so far.
    pub fn banks(&self) -> Vec<Arc<Bank>> {
        self.handle.world.lock().ledger.banks.values().cloned().collect()
    }

    /// The banks of the forks so far.
    pub fn abandoned(&self) -> Vec<Arc<Bank>> {
        self.handle.world.lock().ledger.abandoned.clone()
    }

    /// Frees finalized blocks for good, so that a long test does not fill the memory.
    pub fn forget_before(&self, slot: u64) {
        self.handle.world.lock().ledger.forget_before(slot);
    }
}

impl Handle {
    fn step(&self) -> Arc<Bank> {
        let mut world = self.world.lock();
        if world.ledger.planned.is_empty() {
            world.ledger.plan_block();
        }
        world.announce(usize::MAX);
        world.ledger.newest().expect("the block just made").clone()
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        // A runtime's own drop blocks, which an async test may not do.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

impl Drop for Pace {
    fn drop(&mut self) {
        self.0.abort();
    }
}
