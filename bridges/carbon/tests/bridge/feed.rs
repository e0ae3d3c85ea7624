//! A Carbon datasource served to the real daemon, and to clients that read slowly.

use std::{fs, path::Path, process::Stdio, time::Duration};

use async_trait::async_trait;
use carbon_core::{
    datasource::{Datasource, DatasourceId, TransactionUpdate, Update, UpdateType},
    error::CarbonResult,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use slotweir_carbon::{Commitment, Feed};
use slotweir_fixtures::{corpus, need};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    net::TcpStream,
    process::Command,
    sync::mpsc::Sender,
    time::timeout,
};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async, tungstenite::Message};
use tokio_util::sync::CancellationToken;

use crate::{BLOCK, SLOT, binary, decode, saved::Saved};

const PATIENCE: Duration = Duration::from_secs(180);

type Client = WebSocketStream<MaybeTlsStream<TcpStream>>;

/// With no RPC, so that all that it knows comes from the feed.
fn daemon(binary: &Path, folder: &Path, feed: &Feed) -> Command {
    fs::write(folder.join("slotweir.toml"), "[repair]\nenabled = false\n").unwrap();
    let mut command = Command::new(binary);
    command.args(["run", "--config", "slotweir.toml", "--source", &feed.url()]);
    command.current_dir(folder).env("NO_PROXY", "127.0.0.1").kill_on_drop(true);
    command
}

/// What is left once the fields that tell how an event travelled are gone.
fn content(mut event: Value) -> Value {
    for field in ["origin", "commitment", "received_at", "revision", "block_time"] {
        event.as_object_mut().unwrap().remove(field);
    }
    event
}

#[tokio::test]
async fn the_daemon_gives_every_event_and_calls_no_slot_complete() {
    let (binary, block) = (need!(binary()), need!(corpus(BLOCK)));
    let (folder, mut saved) = (tempfile::tempdir().unwrap(), Saved::read([&block]).unwrap());
    // The same transactions in a later slot, which takes the stream past the first.
    let later = saved.0.iter().map(|each| TransactionUpdate { slot: SLOT + 5, ..each.clone() });
    saved.0.extend(Vec::from_iter(later));
    let feed = Feed::bind(0, Commitment::Confirmed).await.unwrap();
    let mut daemon = daemon(&binary, folder.path(), &feed).stdout(Stdio::piped()).spawn().unwrap();

    let mut lines = BufReader::new(daemon.stdout.take().unwrap()).lines();
    let until_the_gap = async {
        let mut events = Vec::new();
        loop {
            let line = lines.next_line().await.unwrap().expect("the daemon runs on");
            let event: Value = serde_json::from_str(&line).unwrap();
            assert!(event["complete_through"].as_u64() < Some(SLOT), "{event}");
            match event["kind"].as_str().unwrap() {
                "gap" => return (events, event),
                "slot" => {}
                _ => events.extend((event["slot"] == SLOT).then_some(event)),
            }
        }
    };
    let both = async { tokio::join!(feed.serve(saved), until_the_gap) };
    let (served, (events, gap)) = timeout(PATIENCE, both).await.unwrap();

    served.unwrap();
    assert_eq!((&gap["from_slot"], &gap["reason"]), (&json!(SLOT), &json!("missing")));
    assert!(events.len() > 50 && events.iter().all(|event| event["origin"] == "live"));
    let expected = Vec::from_iter(decode(&binary, &block).into_iter().map(content));
    assert_eq!(Vec::from_iter(events.into_iter().map(content)), expected);
}

#[tokio::test]
async fn a_daemon_cannot_claim_a_commitment_that_the_datasource_lacks() {
    let (binary, folder) = (need!(binary()), tempfile::tempdir().unwrap());
    let feed = Feed::bind(0, Commitment::Confirmed).await.unwrap();
    let mut daemon = daemon(&binary, folder.path(), &feed);
    let output = tokio::select! {
        ending = feed.serve(Saved(Vec::new())) => panic!("it took the subscription: {ending:?}"),
        output = timeout(PATIENCE, daemon.args(["--commitment", "finalized"]).output()) => output,
    };
    let output = output.unwrap().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("commitment is confirmed"), "{said}");
    assert!(Feed::bind(0, Commitment::Processed).await.is_err());
}

/// The same transactions in slot after slot, for ever.
struct Endless(Saved);

#[async_trait]
impl Datasource for Endless {
    async fn consume(
        &self,
        id: DatasourceId,
        sender: Sender<(Update, DatasourceId)>,
        stop: CancellationToken,
    ) -> CarbonResult<()> {
        let mut saved = self.0.clone();
        loop {
            saved.consume(id.clone(), sender.clone(), stop.clone()).await?;
            saved.0.iter_mut().for_each(|update| update.slot += 1);
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn update_types(&self) -> Vec<UpdateType> {
        self.0.update_types()
    }
}

#[tokio::test]
async fn a_plugin_loaded_into_the_daemon_decodes_the_running_feed() {
    let (binary, block) = (need!(binary()), Saved::read([need!(corpus(BLOCK))]).unwrap());
    let calling = |program| {
        let calls = block.0.iter().filter(move |update| {
            let keys = update.transaction.message.static_account_keys();
            update.meta.status.is_ok() && keys.contains(&program)
        });
        calls.take(3).cloned()
    };
    // Jupiter's transactions move the daemon along while it has no plugin for the others.
    let programs = [carbon_jupiter_swap_decoder::PROGRAM_ID, carbon_pump_swap_decoder::PROGRAM_ID];
    let saved = Saved(programs.into_iter().flat_map(calling).collect());
    let folder = tempfile::tempdir().unwrap();
    let feed = Feed::bind(0, Commitment::Confirmed).await.unwrap();
    let mut daemon = daemon(&binary, folder.path(), &feed);
    let mut daemon = daemon.args(["--without", "pumpswap"]).stdout(Stdio::piped()).spawn().unwrap();

    let mut lines = BufReader::new(daemon.stdout.take().unwrap()).lines();
    let mut next = async || -> Value {
        serde_json::from_str(&lines.next_line().await.unwrap().unwrap()).unwrap()
    };
    let loading = async {
        while next().await["kind"] != "gap" {}
        let mut load = Command::new(&binary);
        load.args(["plugin", "load", "--json", "pumpswap"]).current_dir(folder.path());
        let output = load.output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let change: Value = serde_json::from_slice(&output.stdout).unwrap();
        // Well past the point at which the daemon leaves its first connection for its second.
        let later = change["first_slot"].as_u64().unwrap() + 20;
        loop {
            let event = next().await;
            if event["protocol"] == "pumpswap" && event["slot"].as_u64() > Some(later) {
                return event;
            }
        }
    };
    tokio::select! {
        ending = feed.serve(Endless(saved)) => panic!("the feed ended: {ending:?}"),
        event = timeout(PATIENCE, loading) => assert_eq!(event.unwrap()["origin"], "live"),
    }
}

async fn subscribe(url: &str) -> Client {
    let mut client = connect_async(url.trim_start_matches("helius+")).await.unwrap().0;
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "slotSubscribe" });
    client.send(Message::text(call.to_string())).await.unwrap();
    client.next().await.unwrap().unwrap();
    client
}

async fn slots(client: Client) -> Vec<u64> {
    let texts = client.map(Result::unwrap).filter(|message| std::future::ready(message.is_text()));
    let slot = |message: Message| {
        let notification: Value = serde_json::from_slice(&message.into_data()).unwrap();
        notification["params"]["result"]["slot"].as_u64().unwrap()
    };
    texts.map(slot).collect().await
}

/// A daemon has two connections while it changes its plugins.
#[tokio::test]
async fn a_connection_that_stalls_loses_nothing_and_a_second_gets_the_rest() {
    let saved = Saved::read([need!(corpus(BLOCK))]).unwrap();
    let mut update = saved.0.into_iter().find(|update| update.meta.status.is_ok()).unwrap();
    // 40 MB in all, which is more than the feed's queue and the socket's buffers hold.
    update.meta.log_messages = Some(vec!["x".repeat(100_000)]);
    let all = Vec::from_iter(1..=400);
    let updates = all.iter().map(|&slot| TransactionUpdate { slot, ..update.clone() }).collect();
    let feed = Feed::bind(0, Commitment::Confirmed).await.unwrap();
    let url = feed.url();

    let reading = async {
        let (stalled, second) = (subscribe(&url).await, subscribe(&url).await);
        // Not a wait for anything: this is the stall.
        tokio::time::sleep(Duration::from_secs(1)).await;
        tokio::join!(slots(stalled), slots(second))
    };
    let both = async { tokio::join!(feed.serve(Saved(updates)), reading) };
    let (served, (first, second)) = timeout(PATIENCE, both).await.unwrap();

    served.unwrap();
    assert_eq!(first, all);
    assert!(!second.is_empty() && all.ends_with(&second), "{second:?}");
}
