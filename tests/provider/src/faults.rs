//! What a test can do to a node's clients. A fault that acts on open connections or streams gives
//! how many it met, and leaves later ones alone.

use tonic::Status;

use crate::{
    Damage, Provider, RpcFault, Service,
    node::{Link, Outbox},
};

impl Provider {
    /// Closes the sockets at once, with no goodbye. What was queued is lost.
    pub fn drop_connections(&self, service: Service) -> usize {
        self.sever(service, Link::Dropped)
    }

    /// Keeps the sockets open, and never reads or writes them again.
    pub fn go_half_open(&self, service: Service) -> usize {
        self.sever(service, Link::HalfOpen)
    }

    /// While set, each new connection is counted and closed. Setting it drops the open ones.
    pub fn refuse(&self, service: Service, is_refused: bool) {
        if is_refused {
            self.handle.node().refused.insert(service);
            self.drop_connections(service);
        } else {
            self.handle.node().refused.remove(&service);
        }
    }

    /// Pings and pongs go on, and data stops.
    pub fn mute(&self, service: Service) -> usize {
        self.each_stream(service, |outbox| outbox.faults.is_muted = true)
    }

    /// Ends the streams as a server ends those that read too slowly.
    pub fn cut_lagging(&self, service: Service) -> usize {
        self.end_each(service, Outbox::cut)
    }

    /// Ends the gRPC streams with this status, after what is queued.
    pub fn end_grpc(&self, status: &Status) -> usize {
        self.end_each(Service::Grpc, |outbox| outbox.end(status.clone()))
    }

    /// Sends one more message: a text frame, or the body of a gRPC message.
    pub fn send_raw(&self, service: Service, frame: &[u8]) -> usize {
        self.each_stream(service, |outbox| outbox.send(frame))
    }

    /// Spoils each stream's next block, or its next transaction with a swap.
    pub fn damage_next(&self, service: Service, damage: Damage) -> usize {
        self.each_stream(service, |outbox| outbox.faults.damage = Some(damage))
    }

    /// Each stream silently leaves out its next transaction with a swap.
    pub fn omit_next(&self, service: Service) -> usize {
        self.each_stream(service, |outbox| outbox.faults.omits_next = true)
    }

    /// Each WebSocket's next block is `block: null` with `BlockStoreError`, and is never sent.
    pub fn fail_next_block(&self) -> usize {
        self.each_stream(Service::Pubsub, |outbox| outbox.faults.fails_next_block = true)
    }

    /// Fails the next calls of a method, or of any.
    pub fn fail_rpc(&self, method: Option<&'static str>, fault: RpcFault, times: usize) {
        self.handle.node().rpc_faults.extend(std::iter::repeat_n((method, fault), times));
    }

    /// How many of those failures no call has met yet.
    pub fn rpc_faults_waiting(&self) -> usize {
        self.handle.node().rpc_faults.len()
    }

    /// Gives how many of those failures no call had met.
    pub fn heal_rpc(&self) -> usize {
        self.handle.node().rpc_faults.drain(..).len()
    }

    fn sever(&self, service: Service, fate: Link) -> usize {
        let mut node = self.handle.node();
        let severed: Vec<_> = node.links.extract_if(.., |_, link| link.0 == service).collect();
        for (connection, (_, link)) in &severed {
            link.send_replace(fate);
            node.forget(*connection);
        }
        severed.len()
    }

    fn each_stream(&self, service: Service, action: impl Fn(&mut Outbox)) -> usize {
        let mut node = self.handle.node();
        node.streams_of(service).fold(0, |count, stream| {
            action(&mut stream.outbox);
            count + 1
        })
    }

    fn end_each(&self, service: Service, end: impl Fn(&Outbox)) -> usize {
        let mut node = self.handle.node();
        let ended = node.streams.extract_if(.., |_, stream| stream.service() == service);
        ended.inspect(|(_, stream)| end(&stream.outbox)).count()
    }
}
