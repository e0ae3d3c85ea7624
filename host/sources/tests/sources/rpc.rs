//! The RPC client.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use axum::{Router, response::Redirect};
use futures_util::future::join_all;
use slotweir_chain::{
    Commitment::{Confirmed, Finalized, Processed},
    Signature,
};
use slotweir_provider::{Damage, Level, Options, Provider, RpcFault};
use slotweir_sources::{BlockHeader, RpcClient, RpcError};

use crate::{
    recorder::Contents,
    rig::{PUMPFUN, interest_in, provider, signatures, wanted},
};

fn client(url: &str, options: &str) -> RpcClient {
    RpcClient::new(&toml::from_str(&format!("url = '{url}'\n{options}")).unwrap()).unwrap()
}

fn start(options: &str) -> (Provider, RpcClient) {
    let provider = provider(Options::default());
    let rpc = client(&provider.rpc_url(), options);
    (provider, rpc)
}

async fn tip_block(provider: &Provider, rpc: &RpcClient) -> Result<Contents, RpcError> {
    let slot = provider.tip(Level::Confirmed);
    rpc.block(slot, Confirmed, &BTreeSet::new()).await.map(|block| Contents::of_block(&block, slot))
}

/// Serves the same answer to every request, and gives the URL.
async fn serve(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

#[tokio::test]
async fn each_method_tells_the_chain_and_is_counted() {
    let (provider, rpc) = start("");
    provider.steps(20);
    let banks = provider.banks();
    let slots: Vec<_> = banks.iter().map(|bank| bank.slot).collect();
    let (first, tip) = (slots[0], banks.last().unwrap());
    let skipped = (first..).find(|slot| !slots.contains(slot)).unwrap();
    assert_eq!(rpc.slot(Processed).await, Ok(tip.slot));
    assert_eq!(rpc.slot(Finalized).await, Ok(provider.tip(Level::Finalized)));
    assert_eq!(rpc.blocks(first - 600_000, tip.slot + 9, Processed).await.unwrap(), slots);
    assert_eq!(rpc.blocks(tip.slot, first, Confirmed).await, Ok(Vec::new()));
    let next = slots.iter().copied().find(|slot| *slot > skipped);
    assert_eq!(rpc.first_block_from(skipped, Processed).await, Ok(next));
    assert_eq!(rpc.first_block_from(tip.slot + 1, Confirmed).await, Ok(None));
    let in_order = tip.entries.iter().map(|entry| Signature(entry.signature.0)).collect();
    let header = BlockHeader { time: tip.time, signatures: in_order };
    assert_eq!(rpc.header(tip.slot, Processed).await, Ok(header));
    assert_eq!(rpc.header(skipped, Confirmed).await, Err(RpcError::Absent));
    let block = tip_block(&provider, &rpc.clone()).await.unwrap();
    assert_eq!(block.signatures, signatures(std::slice::from_ref(tip), |_| true));
    let calls = [("getBlock", 3), ("getBlocks", 2), ("getBlocksWithLimit", 2), ("getSlot", 2)];
    assert_eq!(rpc.calls(), calls.map(|(method, count)| (method.into(), count)).into());
    assert_eq!(provider.record().calls.len(), 9);
}

#[tokio::test]
async fn each_fault_is_retried_or_not_and_says_how_to_treat_it() {
    use RpcFault::{Damaged, Error, Null, Status, TooManyRequests};
    let cases = [
        (Error(-32001), 1, "NotRetained"),
        (Error(-32004), 4, "NotYet"),
        (Error(-32005), 4, "Unavailable"),
        (Error(-32007), 1, "Absent"),
        (Error(-32009), 1, "Absent"),
        (Error(-32011), 1, "Refused"),
        (Error(-32014), 4, "NotYet"),
        (Error(-32015), 1, "UnsupportedVersion"),
        (Error(-32016), 4, "NotYet"),
        (Error(-32019), 4, "Unavailable"),
        (Error(-32601), 1, "Refused"),
        (Error(-32602), 1, "Refused"),
        (Error(-32603), 4, "Unavailable"),
        (Error(429), 4, "RateLimited"),
        (TooManyRequests(Some(0)), 4, "RateLimited"),
        (Null, 4, "NotYet"),
        (Status(401), 1, "Refused"),
        (Status(503), 4, "Unavailable(\"HTTP 503"),
        (Damaged(Damage::Garbage), 4, "Unavailable"),
        (Damaged(Damage::Oversized(2 << 20)), 1, "TooLarge { limit: 1048576"),
    ];
    let checks = cases.map(async |(fault, attempts, expected)| {
        let (provider, rpc) = start("max_response = '1 MiB'");
        provider.fail_rpc(None, fault, 5);
        let error = format!("{:?}", tip_block(&provider, &rpc).await.err().unwrap());
        assert!(error.starts_with(expected), "{error} for {fault:?}");
        assert_eq!(provider.heal_rpc(), 5 - attempts, "{fault:?}");
        provider.fail_rpc(None, fault, 1);
        assert_eq!(tip_block(&provider, &rpc).await.is_ok(), attempts > 1, "{fault:?}");
    });
    join_all(checks).await;
}

#[tokio::test]
async fn a_call_that_hangs_times_out_and_is_made_again() {
    let (provider, rpc) = start("timeout = '1s'");
    provider.fail_rpc(None, RpcFault::Hang, 1);
    assert_eq!(rpc.slot(Confirmed).await, Ok(provider.tip(Level::Confirmed)));
    assert!(rpc.calls()["getSlot"] >= 2);
}

#[tokio::test]
async fn retry_after_holds_back_every_caller() {
    let (provider, rpc) = start("concurrency = 1");
    provider.fail_rpc(None, RpcFault::TooManyRequests(Some(1)), 1);
    let slots = join_all((0..4).map(async |_| rpc.clone().slot(Confirmed).await)).await;
    assert!(slots.iter().all(Result::is_ok));
    let calls = provider.record().calls;
    assert_eq!(calls.len(), 5);
    assert!(calls[1..].iter().all(|call| call.at >= calls[0].at + Duration::from_secs(1)));
}

#[tokio::test]
async fn a_long_retry_after_is_told_at_once_and_still_obeyed() {
    let (provider, rpc) = start("");
    provider.fail_rpc(None, RpcFault::TooManyRequests(Some(100)), 1);
    assert_eq!(rpc.slot(Confirmed).await, Err(RpcError::RateLimited));
    assert!(tokio::time::timeout(Duration::from_millis(700), rpc.slot(Confirmed)).await.is_err());
    assert_eq!(provider.record().calls.len(), 1);
}

#[tokio::test]
async fn clones_share_the_rate_limit() {
    let (_provider, rpc) = start("max_calls_per_second = 50");
    let start = Instant::now();
    let slots = join_all((0..21).map(async |_| rpc.clone().slot(Confirmed).await)).await;
    assert!(slots.iter().all(Result::is_ok) && start.elapsed() >= Duration::from_millis(395));
}

#[tokio::test]
async fn the_fallback_is_asked_only_for_the_truncated_logs_that_matter() {
    let provider = provider(Options { log_bytes: 300, ..Options::default() });
    let second = provider.peer(Options { token: Some("second-key".into()), ..Options::default() });
    let fallback =
        format!("fallback = {{ url = '{}', auth_token = 'second-key' }}", second.rpc_url());
    let (plain, rpc) = (client(&provider.rpc_url(), ""), client(&provider.rpc_url(), &fallback));
    let (interest, mut mended) = (interest_in(&[PUMPFUN]), 0);
    for bank in provider.steps(10) {
        let read = async |rpc: &RpcClient| {
            Contents::of_block(
                &rpc.block(bank.slot, Confirmed, &interest.programs).await.unwrap(),
                bank.slot,
            )
        };
        let (before, after) = (read(&plain).await, read(&rpc).await);
        let left = &before.truncated_logs - &wanted(std::slice::from_ref(&bank), &interest);
        mended += before.truncated_logs.len() - left.len();
        assert_eq!((after.truncated_logs, after.signatures), (left, before.signatures));
    }
    assert!(mended > 5);
    assert_eq!(
        (second.record().calls.len(), rpc.calls()["getTransaction"]),
        (mended, mended as u64)
    );

    second.configure(|options| options.token = Some("another-key".into()));
    for bank in provider.steps(3) {
        let block = async |rpc: &RpcClient| {
            rpc.block(bank.slot, Confirmed, &interest.programs).await.unwrap()
        };
        assert_eq!(block(&rpc).await, block(&plain).await);
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let target = provider(Options::default());
    let elsewhere = Redirect::temporary(&target.rpc_url());
    let url = serve(Router::new().fallback(async || elsewhere)).await;
    let rpc = client(&url, "auth_token = 'private'\nauth_header = 'x-api-key'");
    assert!(matches!(rpc.slot(Confirmed).await, Err(RpcError::Refused(_))));
    assert!(target.record().connections.is_empty());
}

#[tokio::test]
async fn secrets_that_a_server_repeats_are_blanked() {
    let answer = r#"{"error":{"code":-32600,"message":"bad path-secret query-secret header-secret\u001b[2J"}}"#;
    let url = serve(Router::new().fallback(async move || answer)).await;
    let rpc =
        client(&format!("{url}/path-secret?key=query-secret"), "auth_token = 'header-secret'");
    let error = rpc.slot(Confirmed).await.unwrap_err();
    assert_eq!(error.to_string(), "error -32600, bad *** *** *** [2J");
    assert!(!format!("{rpc:?}").contains("secret"));
}
