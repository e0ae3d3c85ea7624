use std::{fs, sync::Arc, time::Duration};

use async_nats::{
    Client, Message,
    jetstream::{
        self,
        consumer::pull::OrderedConfig,
        stream::{Config, DiscardPolicy, StorageType, Stream},
    },
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use slotweir_events::{Encoder, Format, Kind, Stamp, State};
use slotweir_fixtures::{need, servers::NatsServer};
use tempfile::TempDir;

use crate::{conformance::Rig, harness::*};

const CORE: &str = "jetstream = false";
const JETSTREAM: &str = "jetstream { store_dir: store }";

async fn connect(server: &NatsServer) -> Client {
    async_nats::connect(server.url()).await.unwrap()
}

fn admin<T>(server: &NatsServer, work: impl AsyncFnOnce(jetstream::Context) -> T) -> T {
    RUNTIME.block_on(async {
        let mut context = jetstream::new(connect(server).await);
        context.set_timeout(PATIENCE);
        work(context).await
    })
}

fn stream(server: &NatsServer, name: &str) -> Stream {
    admin(server, async |context| context.get_stream(name).await.unwrap())
}

/// Makes the stream, or changes it.
fn set_stream(server: &NatsServer, subject: &str, config: Config) {
    let config = Config { name: "SOLANA".into(), subjects: vec![subject.into()], ..config };
    admin(server, async |context| context.create_or_update_stream(config).await.unwrap());
}

fn stored(server: &NatsServer, name: &str) -> Vec<Message> {
    let stream = stream(server, name);
    RUNTIME.block_on(async {
        let count = stream.cached_info().state.messages as usize;
        let consumer = stream.create_consumer(OrderedConfig::default()).await.unwrap();
        let messages = consumer.messages().await.unwrap().take(count);
        messages.map(|message| message.unwrap().message).collect().await
    })
}

fn text(message: &Message) -> String {
    String::from_utf8(message.payload.to_vec()).unwrap()
}

fn stored_texts(server: &NatsServer) -> Vec<String> {
    stored(server, "SOLANA").iter().map(text).collect()
}

pub struct JetStreamRig<const STOPS: bool>(NatsServer);
pub type PausedJetStreamRig = JetStreamRig<false>;
pub type StoppedJetStreamRig = JetStreamRig<true>;

impl<const STOPS: bool> Rig for JetStreamRig<STOPS> {
    fn start() -> Option<Self> {
        NatsServer::start().map(Self)
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open(&self.0.url(), options)
    }

    fn stall(&mut self) {
        if STOPS { self.0.stop() } else { self.0.pause() }
    }

    fn resume(&mut self) {
        if STOPS { self.0.restart() } else { self.0.resume() }
    }

    fn received(&mut self) -> Vec<String> {
        let texts = stored_texts(&self.0);
        assert_eq!(without_repeats(texts.clone()).len(), texts.len(), "the stream drops repeats");
        texts
    }
}

pub struct CoreRig {
    server: NatsServer,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Rig for CoreRig {
    fn start() -> Option<Self> {
        let rig = Self { server: NatsServer::with_config("")?, heard: Arc::default() };
        let mut messages = RUNTIME.block_on(async {
            let client = connect(&rig.server).await;
            let messages = client.subscribe("solana.>").await.unwrap();
            // The refusal proves that the server has read the subscription.
            client.request("nobody", "".into()).await.unwrap_err();
            messages
        });
        let heard = rig.heard.clone();
        RUNTIME.spawn(async move {
            while let Some(message) = messages.next().await {
                heard.lock().push(text(&message));
            }
        });
        Some(rig)
    }

    fn open(&self, options: &str) -> Driver {
        Driver::open(&self.server.url(), &format!("{CORE}\n{options}"))
    }

    fn stall(&mut self) {
        self.server.pause();
    }

    fn resume(&mut self) {
        self.server.resume();
    }

    fn received(&mut self) -> Vec<String> {
        self.heard.lock().clone()
    }
}

fn sending(url: &str, options: &str) -> Driver {
    let mut driver = Driver::open(url, options);
    driver.send(2, &[10; 5]);
    driver
}

#[test]
fn a_server_that_is_down_at_start_gets_a_stream_that_drops_nothing() {
    let mut server = need!(NatsServer::start());
    server.stop();
    let driver = sending(&server.url(), "");
    driver.wait_error("cannot connect");
    assert!(!driver.status().connected);
    server.restart();
    driver.wait_acknowledged();
    assert_eq!((driver.status().connected, driver.status().last_error), (true, None));
    let made = stream(&server, "SOLANA").cached_info().config.clone();
    assert_eq!((made.storage, made.discard), (StorageType::File, DiscardPolicy::New));
    assert_eq!((made.max_age, made.max_bytes, made.max_messages), (Duration::ZERO, -1, -1));
}

#[test]
fn subjects_ids_and_binary_payloads_are_as_documented() {
    let server = need!(NatsServer::start());
    let driver =
        Driver::open(&server.url(), "prefix = 'sol.main'\nformat = 'protobuf'\nmax_age = '1h'");
    let mut encoder = Encoder::new(driver.format());
    encoder.state(&State::Rollback { slot: 10 }, &Stamp::default());
    let batches = [events(Format::Protobuf, 0, &[10]), encoder.take()];
    for (token, batch) in (1..).zip(batches.iter().chain(&batches)) {
        driver.offer(token, batch.clone()).unwrap();
    }
    driver.close(PATIENCE);
    let stored = stored(&server, "SOL_MAIN");
    let subjects: Vec<_> = stored.iter().map(|message| message.subject.as_str()).collect();
    assert_eq!(subjects, ["sol.main.custom.some-dex", "sol.main.rollbacks"]);
    for (stored, sent) in stored.iter().zip(batches.iter().flat_map(|batch| batch.messages())) {
        let id = stored.headers.as_ref().unwrap().get("Nats-Msg-Id").unwrap().as_str();
        assert_eq!(
            (u128::from_str_radix(id, 16), &stored.payload[..]),
            (Ok(sent.fingerprint), sent.payload)
        );
    }
    assert_eq!(stream(&server, "SOL_MAIN").cached_info().config.max_age.as_secs(), 3600);
}

#[test]
fn a_stream_that_lacks_our_subjects_is_reported_and_left_alone() {
    let server = need!(NatsServer::start());
    set_stream(&server, "solana.swaps.*", Config::default());
    sending(&server.url(), "stream = 'OTHER'").wait_error("another stream than OTHER");
    let driver = sending(&server.url(), "max_age = '1h'");
    driver.wait_error("does not cover the subject solana.custom.some-dex");
    let found = stream(&server, "SOLANA").cached_info().config.clone();
    assert_eq!((found.subjects, found.max_age), (vec!["solana.swaps.*".into()], Duration::ZERO));
    set_stream(&server, "solana.*.*", Config::default());
    driver.wait_acknowledged();
    assert_eq!(stored_texts(&server), driver.accepted);
}

#[test]
fn a_server_without_jetstream_is_reported() {
    let server = need!(NatsServer::with_config(""));
    let driver = sending(&server.url(), "");
    driver.wait_error("JetStream is off");
    assert_eq!(driver.progress().acknowledged, 0);
}

#[test]
fn a_full_stream_is_retried_until_it_has_room() {
    let server = need!(NatsServer::start());
    let holding =
        |max_messages| Config { max_messages, discard: DiscardPolicy::New, ..Config::default() };
    set_stream(&server, "solana.>", holding(7));
    let driver = sending(&server.url(), "");
    driver.wait_error("10077");
    assert_eq!(driver.progress().acknowledged, 1);
    set_stream(&server, "solana.>", holding(100));
    driver.wait_acknowledged();
    assert_eq!(stored_texts(&server), driver.accepted);
}

#[test]
fn an_event_over_a_size_limit_is_refused_by_slot_and_blocks_no_other() {
    let server = need!(NatsServer::with_config(&format!("{JETSTREAM}\nmax_payload: 8192")));
    set_stream(&server, "solana.>", Config { max_message_size: 4096, ..Config::default() });
    for (options, refused) in
        [(format!("{CORE}\nprefix = 'core'"), vec![3]), (String::new(), vec![1, 3])]
    {
        let mut driver = Driver::open(&server.url(), &options);
        driver.send(1, &[10, 5_000, 10, 9_000, 10]);
        driver.wait_acknowledged();
        let wanted = refused.iter().map(|&slot| (slot, Kind::Custom)).collect();
        assert_eq!((driver.take_refused(), driver.take_refused()), (wanted, vec![]));
        let status = driver.status();
        assert_eq!([status.events_refused, 5 - status.events_delivered], [refused.len() as u64; 2]);
    }
    assert_eq!(stored_texts(&server).len(), 3);
}

#[test]
fn credentials_work_and_never_show() {
    for (authorization, user_info, options) in [
        ("user: 'hush-user', password: 'hush/p@ss'", "hush-user:hush%2Fp%40ss@", ""),
        ("token: 'hush-token'", "hush-token@", ""),
        ("token: 'hush-token'", "", "token = 'hush-token'"),
    ] {
        let server = need!(NatsServer::with_config(&format!(
            "{JETSTREAM}\nauthorization {{ {authorization} }}"
        )));
        let url = server.url().replace("//", &format!("//{user_info}"));
        sending(&url, options).wait_acknowledged();
        let [url, options] = [&url, options].map(|text| text.replace("hush", "hush-wrong"));
        let denied = sending(&url, &options);
        denied.wait_error("authorization violation");
        let shown = format!("{:?} {:?}", denied.status(), config(&url, &options));
        assert!(!shown.contains("hush"), "{shown}");
    }
}

#[test]
fn a_denied_subject_is_not_acknowledged() {
    let user = "{ user: u, password: p, permissions: { publish: { deny: 'solana.>' } } }";
    let server = need!(NatsServer::with_config(&format!(
        "{JETSTREAM}\nauthorization {{ users: [{user}] }}"
    )));
    for options in ["", CORE] {
        let driver = sending(&server.url().replace("//", "//u:p@"), options);
        driver.wait_error("Permissions Violation");
        driver.wait_durable();
        assert_eq!(driver.progress().acknowledged, 0);
    }
}

#[test]
fn a_peer_stands_in_for_a_server_that_is_down() {
    let (mut down, up) = (need!(NatsServer::start()), need!(NatsServer::start()));
    down.stop();
    let driver = sending(&down.url(), &format!("peers = [{:?}]", up.url()));
    driver.wait_acknowledged();
    assert_eq!(stored_texts(&up), driver.accepted);
}

#[test]
fn tls_checks_both_ends_and_never_falls_back() {
    let folder = TempDir::new().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert, key] = [("cert", made.cert.pem()), ("key", made.signing_key.serialize_pem())].map(
        |(name, pem)| {
            fs::write(folder.path().join(name), pem).unwrap();
            folder.path().join(name)
        },
    );
    let files = format!("ca_file = {cert:?}\ncert_file = {cert:?}\nkey_file = {key:?}");
    let tls = format!("{JETSTREAM}\ntls {{\n{files}\nverify = true\ntimeout = 60\n}}");
    let (secure, plain) = (need!(NatsServer::with_config(&tls)), need!(NatsServer::start()));
    let url = |server: &NatsServer| server.url().replace("nats:", "tls:");
    sending(&url(&secure), &files).wait_acknowledged();
    sending(&url(&secure), "").wait_error("certificate");
    sending(&url(&secure), &format!("ca_file = {cert:?}")).wait_error("cannot connect");
    sending(&url(&plain), "").wait_error("cannot connect");
}
