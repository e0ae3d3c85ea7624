//! The provider against ordinary clients, so that it is not judged only by the code that it tests.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream};
use serde_json::{Value, json};
use slotweir_fixtures::{corpus, need};
use tokio::net::TcpStream;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};
use tonic::{
    Code, Streaming,
    codec::CompressionEncoding,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};
use yellowstone_grpc_proto::{
    geyser::{geyser_client::GeyserClient, subscribe_update::UpdateOneof},
    prelude::*,
    prost::Message as _,
};

use crate::*;

type WebSocket = WebSocketStream<MaybeTlsStream<TcpStream>>;

fn start(options: Options) -> Provider {
    Provider::start(Settings { skipped_percent: 30, ..Settings::default() }, options)
}

fn full_blocks() -> Value {
    json!({"commitment": "confirmed", "encoding": "base64", "maxSupportedTransactionVersion": 1})
}

async fn post(url: &str, method: &str, params: Value) -> reqwest::Response {
    let _ = listener::cryptography().install_default();
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client.post(url).json(&request).send().await.unwrap()
}

async fn call(provider: &Provider, method: &str, params: Value) -> Value {
    post(&provider.rpc_url(), method, params).await.json().await.unwrap()
}

async fn subscribe(provider: &Provider, method: &str, params: Value) -> (WebSocket, Value) {
    let (mut socket, _) = tokio_tungstenite::connect_async(provider.ws_url()).await.unwrap();
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    socket.send(Message::text(request.to_string())).await.unwrap();
    let reply = next_json(&mut socket).await.unwrap_or_default();
    (socket, reply)
}

async fn next_json(socket: &mut WebSocket) -> Option<Value> {
    serde_json::from_str(socket.next().await?.ok()?.to_text().ok()?).ok()
}

async fn next_result(socket: &mut WebSocket) -> Value {
    next_json(socket).await.unwrap()["params"]["result"].take()
}

fn request(commitment: CommitmentLevel, from_slot: Option<u64>) -> SubscribeRequest {
    SubscribeRequest {
        transactions: [("all".to_owned(), Default::default())].into(),
        blocks_meta: [("meta".to_owned(), Default::default())].into(),
        commitment: Some(commitment.into()),
        from_slot,
        ..Default::default()
    }
}

async fn geyser(
    provider: &Provider,
    request: SubscribeRequest,
) -> Result<Streaming<SubscribeUpdate>, Status> {
    let mut endpoint = Endpoint::from_shared(provider.grpc_url().replace("grpc+", "")).unwrap();
    if endpoint.uri().scheme_str() == Some("https") {
        let trusted = Certificate::from_pem(std::fs::read(provider.certificate()).unwrap());
        endpoint = endpoint.tls_config(ClientTlsConfig::new().ca_certificate(trusted)).unwrap();
    }
    let client = GeyserClient::new(endpoint.connect().await.unwrap());
    let seen = provider.record().grpc_requests.len();
    let updates = client
        .accept_compressed(CompressionEncoding::Zstd)
        .subscribe(stream::iter([request]))
        .await?;
    while provider.record().grpc_requests.len() == seen {
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    Ok(updates.into_inner())
}

async fn next_bank(
    updates: &mut Streaming<SubscribeUpdate>,
) -> (Vec<SubscribeUpdateTransactionInfo>, SubscribeUpdateBlockMeta) {
    let mut transactions = Vec::new();
    loop {
        match updates.message().await.unwrap().unwrap().update_oneof.unwrap() {
            UpdateOneof::Transaction(update) => transactions.extend(update.transaction),
            UpdateOneof::BlockMeta(meta) => return (transactions, meta),
            _ => {}
        }
    }
}

#[tokio::test]
async fn rpc_gives_a_nodes_blocks_and_errors() {
    let provider = start(Options::default());
    let banks = provider.steps(20);
    let (first, tip) = (banks[0].slot, banks[19].slot);
    let skipped = banks.iter().find(|bank| bank.slot > bank.parent + 1).unwrap().slot - 1;

    let block = call(&provider, "getBlock", json!([tip, full_blocks()])).await;
    assert_eq!(block["result"]["transactions"].as_array().unwrap().len(), banks[19].entries.len());
    let slots =
        call(&provider, "getBlocks", json!([0, u64::MAX, {"commitment": "confirmed"}])).await;
    assert_eq!(slots["error"]["code"], -32602);
    let slots = call(&provider, "getBlocks", json!([first - 9, tip + 9])).await;
    assert_eq!(slots["result"], json!(Vec::from_iter(banks[..18].iter().map(|bank| bank.slot))));
    let signature = banks[3].entries[0].signature;
    let found = call(&provider, "getTransaction", json!([signature, full_blocks()])).await;
    assert_eq!(found["result"]["slot"], banks[3].slot);

    for (params, code) in [
        (json!([first - 1, full_blocks()]), -32001),
        (json!([tip + 1, full_blocks()]), -32004),
        (json!([tip, {"transactionDetails": "none"}]), -32004),
        (json!([skipped, full_blocks()]), -32007),
        (json!([first, {"encoding": "base64", "maxSupportedTransactionVersion": 0}]), -32015),
        (json!([first, {"commitment": "processed"}]), -32602),
    ] {
        assert_eq!(call(&provider, "getBlock", params).await["error"]["code"], code);
    }
}

#[tokio::test]
async fn rpc_pages_an_addresss_signatures_newest_first() {
    let provider = start(Options::default());
    let banks = provider.steps(6);
    let entries = banks[..4].iter().flat_map(|bank| &bank.entries).rev();
    let wanted = Vec::from_iter(entries.filter(|entry| entry.keys.contains(&ids::PUMPFUN)));
    let config = json!({"before": wanted[0].signature, "limit": 5});
    let page = call(&provider, "getSignaturesForAddress", json!([ids::PUMPFUN, config])).await;
    for (at, entry) in wanted[1..6].iter().enumerate() {
        assert_eq!(page["result"][at]["signature"], json!(entry.signature));
        assert_eq!(page["result"][at]["err"].is_object(), entry.has_failed);
    }
    assert_eq!(page["result"][5], Value::Null);
}

#[tokio::test]
async fn rpc_refuses_over_http() {
    let provider = start(Options { token: Some("key".to_owned()), ..Options::default() });
    let url = format!("{}/?api-key=key", provider.rpc_url());
    assert_eq!(post(&provider.rpc_url(), "getSlot", json!([])).await.status(), 401);
    assert_eq!(post(&url, "getSlot", json!(["x".repeat(51 << 10)])).await.status(), 413);
    provider.fail_rpc(Some("getSlot"), RpcFault::TooManyRequests(Some(3)), 1);
    assert_eq!(post(&url, "getSlot", json!([])).await.headers()["retry-after"], "3");
    assert_eq!(post(&url, "getSlot", json!([])).await.status(), 200);
}

#[tokio::test]
async fn pubsub_sends_blocks_and_shows_forks_only_as_slots() {
    let provider = start(Options::default());
    let (mut blocks, _) =
        subscribe(&provider, "blockSubscribe", json!(["all", full_blocks()])).await;
    let (mut slots, _) = subscribe(&provider, "slotSubscribe", json!([])).await;
    provider.fork(Fork::Abandoned);
    provider.fail_next_block();
    let banks = provider.steps(12);

    assert_eq!(next_result(&mut blocks).await["value"]["err"], "BlockStoreError");
    for bank in &banks[1..] {
        assert_eq!(next_result(&mut blocks).await["value"]["block"]["blockhash"], bank.hash);
    }
    let mut created =
        Vec::from_iter(banks.iter().chain(&provider.abandoned()).map(|bank| bank.slot));
    created.sort_unstable();
    assert_eq!(created.len(), 13);
    for slot in created {
        assert_eq!(next_result(&mut slots).await["slot"], slot);
    }
    assert_eq!(provider.cut_lagging(Service::Pubsub), 2);
    assert_eq!(next_json(&mut blocks).await, None);
}

#[tokio::test]
async fn each_dialect_has_its_own_methods_and_limits() {
    let provider = start(Options::default());
    assert_eq!(
        subscribe(&provider, "slotSubscribe", json!(["x".repeat(4096)])).await.1,
        Value::Null
    );
    provider.configure(|options| options.pubsub = Pubsub::Helius);
    assert_eq!(
        subscribe(&provider, "blockSubscribe", json!(["all"])).await.1["error"]["code"],
        -32601
    );

    let params = json!([{"accountInclude": [ids::PUMPFUN], "failed": false}, full_blocks()]);
    let (mut socket, _) = subscribe(&provider, "transactionSubscribe", params).await;
    let bank = provider.step();
    let result = next_result(&mut socket).await;
    let entry = &bank.entries[result["transactionIndex"].as_u64().unwrap() as usize];
    assert_eq!(result["signature"], json!(entry.signature));
    assert_eq!(entry.swaps()[0].protocol, "pumpfun");
}

#[tokio::test]
async fn grpc_sends_a_fork_at_processed_only() {
    let provider = start(Options { tls: true, ..Options::default() });
    let mut processed = geyser(&provider, request(CommitmentLevel::Processed, None)).await.unwrap();
    let mut confirmed = geyser(&provider, request(CommitmentLevel::Confirmed, None)).await.unwrap();
    provider.fork(Fork::DuplicateBank);
    let bank = provider.step();

    let (forked, lost) = next_bank(&mut processed).await;
    let (landed, won) = next_bank(&mut processed).await;
    assert!(lost.slot == won.slot && lost.bank_id != won.bank_id && won.blockhash == bank.hash);
    let lands = |info: &SubscribeUpdateTransactionInfo| {
        landed.iter().any(|again| again.signature == info.signature)
    };
    assert!(forked.iter().any(lands) && !forked.iter().all(lands));
    assert!(!landed.is_sorted_by_key(|info| info.index));
    assert_eq!(next_bank(&mut confirmed).await, (landed, won));
}

#[tokio::test]
async fn grpc_replays_within_its_window_and_joins_midway() {
    let provider = start(Options { replay_slots: 10, ..Options::default() });
    let banks = provider.steps(20);
    let from =
        async |slot| geyser(&provider, request(CommitmentLevel::Confirmed, slot)).await.unwrap();
    assert_eq!(next_bank(&mut from(Some(banks[17].slot)).await).await.1.blockhash, banks[17].hash);
    assert_eq!(
        from(Some(banks[0].slot)).await.message().await.unwrap_err().code(),
        Code::OutOfRange
    );
    assert_eq!(
        from(Some(banks[19].slot + 1)).await.message().await.unwrap_err().code(),
        Code::Internal
    );

    let bank = provider.step_halfway(Level::Confirmed);
    let mut late = from(None).await;
    provider.step();
    assert_eq!(next_bank(&mut late).await.0.len(), bank.entries.len() / 2);

    provider.configure(|options| options.token = Some("key".to_owned()));
    let refusal = geyser(&provider, SubscribeRequest::default()).await.unwrap_err();
    assert_eq!(refusal.code(), Code::Unauthenticated);
}

#[test]
fn a_recorded_block_becomes_the_protobuf_that_a_node_stores() {
    let bank = read_blocks(&need!(corpus("blocks/332254855.json"))).remove(0);
    let stored = std::fs::read(need!(corpus("protobuf/332254855.pb"))).unwrap();
    let stored = ConfirmedBlock::decode(&stored[..]).unwrap().transactions;
    assert_eq!(bank.entries.len(), stored.len());
    for (entry, stored) in bank.entries.iter().zip(stored) {
        let info = entry.info(0, usize::MAX);
        assert_eq!(info.transaction, stored.transaction);
        let [ours, theirs] = [info.meta, stored.meta].map(Option::unwrap);
        assert_eq!(ours.inner_instructions, theirs.inner_instructions);
        assert_eq!(ours.loaded_readonly_addresses, theirs.loaded_readonly_addresses);
        assert_eq!(
            (ours.log_messages, ours.err.is_some()),
            (theirs.log_messages, theirs.err.is_some())
        );
    }
}

#[test]
fn solanas_own_crate_reads_every_simulated_transaction() {
    for entry in start(Options::default()).steps(20).iter().flat_map(|bank| &bank.entries) {
        let wire = entry.simulated().unwrap().to_wire();
        let read: solana_transaction::versioned::VersionedTransaction =
            wincode::deserialize(&wire).unwrap();
        read.sanitize().unwrap();
        assert_eq!(read.signatures[0].as_ref(), entry.signature.0);
    }
}
