//! The faults, and the loop that lets them overlap.

use std::time::Duration;

use fastrand::Rng;

use crate::harness::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Drop,
    HalfOpen,
    PingsWithoutData,
    Refuse,
    LagCut,
    ExpiredFromSlot,
    BadFrame,
    Omission,
    RateLimit,
    RpcError,
    Fork,
    StoppedBroker,
    FullSpool,
    FullDisk,
    Kill,
}

impl Fault {
    pub const ALL: [Self; 15] = [
        Self::Drop,
        Self::HalfOpen,
        Self::PingsWithoutData,
        Self::Refuse,
        Self::LagCut,
        Self::ExpiredFromSlot,
        Self::BadFrame,
        Self::Omission,
        Self::RateLimit,
        Self::RpcError,
        Self::Fork,
        Self::StoppedBroker,
        Self::FullSpool,
        Self::FullDisk,
        Self::Kill,
    ];

    fn can_touch(self, source: Source) -> bool {
        match self {
            Self::PingsWithoutData | Self::LagCut | Self::BadFrame => source != Source::Polling,
            Self::ExpiredFromSlot => source == Source::Grpc,
            // A stream that marks a slot's end is taken at its word.
            Self::Omission => Source::UNMARKED.contains(&source),
            _ => true,
        }
    }
}

/// What a lasting fault has broken.
#[derive(Clone, Copy, PartialEq)]
enum Broken {
    Port(Service),
    Broker,
    Disk,
}

pub struct Storm {
    pub rig: Rig,
    pub nats: Mirror,
    sources: &'static [Source],
    server: NatsServer,
    rng: Rng,
    /// With the slot at which each is mended.
    broken: Vec<(Broken, u64)>,
}

impl Storm {
    pub fn new(mut rig: Rig, sources: &'static [Source], server: NatsServer, seed: u64) -> Self {
        rig.provider.configure(|options| options.ping_interval = Duration::from_millis(100));
        for (source, table) in sources.iter().zip(rig.config["source"].as_array_mut().unwrap()) {
            (table["stall_timeout"], table["max_frame"]) = (json!("700ms"), json!("1 MiB"));
            table[if *source == Source::Polling { "timeout" } else { "connect_timeout" }] =
                json!("2s");
        }
        rig.config["rpc"]["timeout"] = json!("2s");
        let nats = rig.add_nats(&server, json!({"queue": "64 KiB", "spool": "128 KiB"}));
        Self { rig, nats, sources, server, rng: Rng::with_seed(seed), broken: Vec::new() }
    }

    /// Deals `count` faults from shuffled decks, or one deck, and mends all. Each is counted only
    /// once it has met its target.
    pub fn rage(&mut self, kinds: &[Fault], count: Option<usize>) -> Vec<Fault> {
        let mut deck = kinds.to_vec();
        deck.retain(|fault| self.sources.iter().any(|source| fault.can_touch(*source)));
        let mut met = Vec::new();
        for dealt in 0..count.unwrap_or(deck.len()) {
            if dealt % deck.len() == 0 {
                self.rng.shuffle(&mut deck);
            }
            met.push(deck[dealt % deck.len()]);
            self.inject(met[dealt]);
            let calm_until = self.tip() + self.rng.u64(0..8);
            self.until("a pause", |storm| storm.tip() >= calm_until);
        }
        self.until("all to be mended", |storm| storm.broken.is_empty());
        self.rig.provider.heal_rpc();
        met
    }

    /// In either sink.
    pub fn open_gaps(&self) -> Vec<&Event> {
        self.nats.open_gaps().chain(self.rig.file.open_gaps()).collect()
    }

    fn inject(&mut self, fault: Fault) {
        let targets =
            Vec::from_iter(self.sources.iter().filter(|source| fault.can_touch(**source)));
        let source = **self.rng.choice(&targets).unwrap();
        let service = source.service();
        match fault {
            Fault::Drop => self.strike(source, |provider| provider.drop_connections(service)),
            Fault::HalfOpen => self.strike(source, |provider| provider.go_half_open(service)),
            Fault::PingsWithoutData => self.strike(source, |provider| provider.mute(service)),
            Fault::LagCut => self.strike(source, |provider| provider.cut_lagging(service)),
            Fault::Refuse => {
                self.rig.provider.refuse(service, true);
                self.mend_later(Broken::Port(service));
            }
            Fault::ExpiredFromSlot => self.expire_replay(),
            Fault::BadFrame => {
                let damages = [
                    Damage::Garbage,
                    Damage::Truncated,
                    Damage::Nested(10_000),
                    Damage::Oversized(2 << 20),
                ];
                let damage = self.rng.choice(damages).unwrap();
                self.arm(
                    |provider| provider.damage_next(service, damage),
                    |provider| provider.record().spoiled.len(),
                );
            }
            Fault::Omission => {
                self.arm(
                    |provider| provider.omit_next(service),
                    |provider| provider.record().omitted.len(),
                );
            }
            Fault::RateLimit => {
                let wait = self.rng.choice([None, Some(0), Some(1)]).unwrap();
                self.fail_rpc(source, RpcFault::TooManyRequests(wait));
            }
            Fault::RpcError => {
                let codes = [-32004, -32005, -32007, -32009, -32014, -32015].map(RpcFault::Error);
                let others = [
                    RpcFault::Null,
                    RpcFault::Empty,
                    RpcFault::Status(502),
                    RpcFault::Hang,
                    RpcFault::Damaged(Damage::Truncated),
                ];
                let fault = self.rng.choice([&codes[..], &others].concat()).unwrap();
                self.fail_rpc(source, fault);
            }
            Fault::Fork => {
                let forks = [
                    Fork::Abandoned,
                    Fork::Detour,
                    Fork::Dead,
                    Fork::ClearedBank,
                    Fork::DuplicateBank,
                ];
                let before = self.rig.provider.abandoned().len();
                self.rig.provider.fork(self.rng.choice(forks).unwrap());
                self.until("a fork", |storm| storm.rig.provider.abandoned().len() > before);
            }
            Fault::StoppedBroker => {
                self.server.stop();
                self.mend_later(Broken::Broker);
            }
            Fault::FullSpool => self.fill_spool(),
            Fault::FullDisk => {
                self.rig.daemon().set_disk_full(true);
                self.mend_later(Broken::Disk);
            }
            Fault::Kill => {
                self.rig.provider.step_halfway(Level::Processed);
                std::thread::sleep(Duration::from_micros(self.rng.u64(..5000)));
                self.rig.kill();
                self.rig.provider.steps(self.rng.usize(..10));
                self.rig.spawn();
                // So that a full disk cannot come before the daemon has opened its files.
                self.until("the daemon", |storm| storm.rig.control(&["status"]).is_some());
            }
        }
    }

    /// Hits a working stream, in the middle of a slot.
    fn strike(&mut self, source: Source, hit: impl Fn(&Provider) -> usize) {
        let level = if self.rig.config["commitment"] == "processed" {
            Level::Processed
        } else {
            Level::Confirmed
        };
        self.until("a connection to strike", |storm| {
            let provider = &storm.rig.provider;
            provider.step_halfway(level);
            (source == Source::Polling || provider.subscriptions(source.service()) > 0)
                && hit(provider) > 0
        });
    }

    /// Sets a trap on each new stream until one has sprung it.
    fn arm(&mut self, set: impl Fn(&Provider) -> usize, sprung: impl Fn(&Provider) -> usize) {
        let before = sprung(&self.rig.provider);
        self.until("a frame to catch", |storm| {
            let has_sprung = sprung(&storm.rig.provider) > before;
            if !has_sprung {
                set(&storm.rig.provider);
            }
            has_sprung
        });
    }

    /// Makes holes until a call has met the fault.
    fn fail_rpc(&mut self, source: Source, fault: RpcFault) {
        let times = self.rng.usize(1..4);
        self.rig.provider.heal_rpc();
        self.rig.provider.fail_rpc(None, fault, times);
        self.rig.provider.configure(|options| options.replay_slots = 0);
        let mut next_hole = 0;
        self.until("an RPC call", |storm| {
            if source != Source::Polling && storm.tip() >= next_hole {
                storm.rig.provider.drop_connections(source.service());
                storm.rig.provider.steps(2);
                next_hole = storm.tip() + 30;
            }
            storm.rig.provider.rpc_faults_waiting() < times
        });
        self.rig
            .provider
            .configure(|options| options.replay_slots = Options::default().replay_slots);
    }

    fn expire_replay(&mut self) {
        let provider = &self.rig.provider;
        let before = provider.record().replays_refused;
        provider.configure(|options| options.replay_slots = 2);
        self.until("a refused replay", |storm| {
            let provider = &storm.rig.provider;
            let is_refused = provider.record().replays_refused > before;
            if !is_refused && provider.subscriptions(Service::Grpc) > 0 {
                provider.drop_connections(Service::Grpc);
                provider.steps(5);
            }
            is_refused
        });
        self.rig
            .provider
            .configure(|options| options.replay_slots = Options::default().replay_slots);
    }

    /// Keeps the broker away until the daemon has given it up for a newer slot.
    fn fill_spool(&mut self) {
        self.broken.retain(|(broken, _)| *broken != Broken::Broker);
        self.server.stop();
        let since = self.tip();
        self.rig.provider.steps(40);
        self.until("the spool to fill", |storm| {
            let mut gaps = storm.rig.file.open_gaps();
            gaps.any(|gap| gap["scope"] == "nats" && gap["to_slot"].as_u64() > Some(since))
        });
        self.mend_later(Broken::Broker);
    }

    fn mend_later(&mut self, broken: Broken) {
        self.broken.retain(|(other, _)| *other != broken);
        let slot = self.tip() + self.rng.u64(3..30);
        self.broken.push((broken, slot));
    }

    /// Runs the chain, and mends what is due.
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) {
        let deadline = self.tip() + 4000;
        while !holds(self) {
            let tip = self.tip();
            assert!(tip < deadline, "waited in vain for {what}");
            self.rig.run_until(what, |rig| rig.provider.tip(Level::Processed) > tip);
            for (broken, _) in self.broken.extract_if(.., |(_, slot)| *slot <= tip) {
                match broken {
                    Broken::Port(service) => self.rig.provider.refuse(service, false),
                    Broken::Broker => self.server.restart(),
                    Broken::Disk => self.rig.daemon().set_disk_full(false),
                }
            }
        }
    }

    fn tip(&self) -> u64 {
        self.rig.provider.tip(Level::Processed)
    }
}
