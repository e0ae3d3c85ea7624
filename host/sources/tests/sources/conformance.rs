//! What every source must do.

use std::{sync::Arc, time::Duration};

use slotweir_provider::{Damage, Options, RpcFault};
use slotweir_sources::{Delivery, Proof};
use slotweir_support::Budget;
use tokio::time::{Instant, sleep};

use crate::rig::{Kind, LOGGED, PUMPFUN, Plan, Rig, WHIRLPOOL, interest_in, signatures, wanted};

macro_rules! suite {
    ($kinds:tt: $($case:ident),+ $(,)?) => { $(suite!(@case $case $kinds);)+ };
    (@case $case:ident [$($name:ident $kind:ident),+]) => {
        mod $case {
            $(
                #[tokio::test]
                async fn $name() {
                    super::$case(super::Kind::$kind).await;
                }
            )+
        }
    };
}

suite!([whole WholeBlocks, filtered FilteredBlocks, helius Helius, geyser Geyser, polling Polling]:
    delivers_all_of_interest_and_counts_it,
    renews_its_subscriptions_after_an_outage,
    makes_under_ten_attempts_in_thirty_seconds_of_refusals,
    reconnects_when_no_slot_comes,
    leaves_a_half_open_socket,
    gives_up_on_a_server_that_never_answers,
    waits_for_room_without_loss_or_a_stall,
    refuses_an_oversized_frame_and_goes_on,
    verifies_the_certificate,
    sends_its_token_and_never_shows_it,
    retries_a_refusal_once_it_has_worked,
);

suite!([whole WholeBlocks, filtered FilteredBlocks, helius Helius, geyser Geyser]:
    takes_pings_for_no_progress,
    returns_after_being_cut_for_lagging,
    ends_the_session_on_a_frame_without_a_slot,
    backs_off_from_a_server_that_sends_one_slot_and_closes,
    starts_its_backoff_over_once_data_flows,
);

suite!([filtered FilteredBlocks, helius Helius, geyser Geyser]:
    overlaps_sessions_when_the_interest_changes,
    keeps_the_old_session_while_the_new_one_fails,
    subscribes_to_no_transaction_without_programs,
);

suite!([whole WholeBlocks, polling Polling]: keeps_its_session_when_the_interest_changes);

suite!([whole WholeBlocks, filtered FilteredBlocks, helius Helius, polling Polling]:
    says_once_that_it_carries_no_accounts,
);

const TOKEN: &str = "correct-horse-battery";

/// Moves the source's clock on, and lets it act on that.
async fn jump(duration: Duration) {
    tokio::time::pause();
    tokio::time::advance(duration).await;
    tokio::time::resume();
    sleep(Duration::from_millis(3)).await;
}

/// For tests with a short stall timeout, in which any session may end by chance.
async fn recovers(rig: &Rig) {
    let _pace = rig.provider.pace(Duration::from_millis(20));
    let before = rig.log().signatures().len();
    rig.until("more transactions", || rig.log().signatures().len() > before + 20).await;
}

async fn delivers_all_of_interest_and_counts_it(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    let banks = rig.provider.steps(12);
    rig.receives(&banks).await;
    let last = banks.last().map(|bank| bank.slot);
    rig.until("the last slot", || rig.monitor.status().highest_slot == last).await;
    let (monitor, interest) = (rig.monitor.clone(), rig.interest.borrow().clone());
    assert!(monitor.status().connected);
    let (log, status) = (rig.finish().await, monitor.status());
    let [heard] = &log.sessions[..] else { panic!("{} sessions", log.sessions.len()) };
    assert!(status.bytes > 10_000 && status.last_error.is_none());
    assert_eq!((status.frames, status.reconnects), (heard.slots.len() as u64, 0));
    let (delivery, filter) = match kind {
        Kind::WholeBlocks | Kind::Polling => (Delivery::Blocks, None),
        Kind::Geyser => (Delivery::Marked, Some(interest.clone())),
        _ => (Delivery::Unmarked(Proof::EverySlot), Some(interest.clone())),
    };
    assert_eq!((heard.session.delivery, &heard.session.filter), (delivery, &filter));
    match kind {
        Kind::Helius | Kind::Geyser => assert_eq!(log.signatures(), wanted(&banks, &interest)),
        Kind::FilteredBlocks => {
            assert!(log.signatures().is_disjoint(&signatures(&banks, |entry| entry.is_vote)))
        }
        _ => assert!(log.signatures().is_superset(&signatures(&banks, |_| true))),
    }
}

async fn renews_its_subscriptions_after_an_outage(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    rig.works().await;
    let subscriptions = rig.provider.subscriptions(kind.service());
    rig.provider.refuse(kind.service(), true);
    rig.until("failed attempts", || rig.monitor.status().reconnects >= 3).await;
    assert!(!rig.monitor.status().connected && rig.log().sessions[0].is_closed);
    rig.provider.refuse(kind.service(), false);
    rig.session(2).await;
    assert_eq!(rig.provider.subscriptions(kind.service()), subscriptions);
    rig.works().await;
    rig.finish().await;
}

async fn makes_under_ten_attempts_in_thirty_seconds_of_refusals(kind: Kind) {
    let plan = Plan::new(kind).with_default_delays();
    plan.provider.refuse(kind.service(), true);
    let rig = plan.start();
    let start = Instant::now();
    let attempts = || rig.provider.record().connections_to(kind.service()).len() as u64;
    // The clock jumps in small steps, and only between attempts.
    while start.elapsed() < Duration::from_secs(30) {
        rig.until("the attempt to end", || rig.monitor.status().reconnects >= attempts().max(1))
            .await;
        jump(Duration::from_millis(250)).await;
    }
    assert!((4..10).contains(&attempts()), "{} attempts", attempts());
    rig.finish().await;
}

async fn reconnects_when_no_slot_comes(kind: Kind) {
    let rig = Plan::new(kind).set("stall_timeout", "200ms").connect().await;
    rig.error("stalled").await;
    rig.session(2).await;
    recovers(&rig).await;
    rig.finish().await;
}

async fn takes_pings_for_no_progress(kind: Kind) {
    let options = Options { ping_interval: Duration::from_millis(10), ..Options::default() };
    let rig = Plan::on(kind, options)
        .set("stall_timeout", "1s")
        .set("ping_interval", "10ms")
        .connect()
        .await;
    let pace = rig.provider.pace(Duration::from_millis(20));
    rig.until("a stream to mute", || rig.provider.mute(kind.service()) > 0).await;
    let pings = rig.provider.record().pings;
    rig.error("stalled").await;
    assert!(rig.provider.record().pings > pings + 1);
    drop(pace);
    recovers(&rig).await;
    rig.finish().await;
}

async fn leaves_a_half_open_socket(kind: Kind) {
    let rig = Plan::new(kind).set("stall_timeout", "500ms").connect().await;
    let pace = rig.provider.pace(Duration::from_millis(20));
    rig.until("a socket to freeze", || rig.provider.go_half_open(kind.service()) > 0).await;
    rig.error("stalled").await;
    drop(pace);
    recovers(&rig).await;
    rig.finish().await;
}

async fn gives_up_on_a_server_that_never_answers(kind: Kind) {
    let deaf = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut plan = Plan::new(kind).set("connect_timeout", "50ms");
    plan.url =
        format!("{}:{}", plan.url.rsplit_once(':').unwrap().0, deaf.local_addr().unwrap().port());
    let rig = plan.start();
    rig.error("timed out").await;
    assert!(rig.finish().await.sessions.is_empty());
}

async fn waits_for_room_without_loss_or_a_stall(kind: Kind) {
    let (mut plan, budget) = (Plan::new(kind).set("stall_timeout", "20s"), Budget::new(1000));
    plan.budget = budget.clone();
    // A reader that waits has taken what little is left, which is how the test can tell.
    let taken = budget.reserve(999).await;
    let rig = plan.connect().await;
    let banks = rig.provider.steps(10);
    rig.until("the reader to wait", || budget.used() == budget.capacity()).await;
    jump(Duration::from_secs(25)).await;
    assert_eq!(rig.monitor.status().frames, 0);
    drop(taken);
    rig.receives(&banks).await;
    assert_eq!(rig.finish().await.sessions.len(), 1);
}

async fn refuses_an_oversized_frame_and_goes_on(kind: Kind) {
    let rig = Plan::new(kind).set("max_frame", "512 KiB").connect().await;
    rig.works().await;
    let damage = Damage::Oversized(600 << 10);
    rig.provider.damage_next(kind.service(), damage);
    rig.provider.fail_rpc(Some("getBlock"), RpcFault::Damaged(damage), 1);
    rig.provider.steps(3);
    rig.error("524288 bytes").await;
    rig.session(if kind == Kind::Polling { 1 } else { 2 }).await;
    rig.works().await;
    rig.finish().await;
}

async fn ends_the_session_on_a_frame_without_a_slot(kind: Kind) {
    let unplaced = br#"{"jsonrpc":"2.0","method":"blockNotification","params":{"result":{}}}"#;
    for frame in [&b"<html>502</html>"[..], unplaced, b""] {
        let rig = Plan::new(kind).connect().await;
        assert_eq!(rig.provider.send_raw(kind.service(), frame), 1);
        rig.error("a frame was refused").await;
        rig.session(2).await;
        rig.works().await;
        rig.finish().await;
    }
}

async fn returns_after_being_cut_for_lagging(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    let before = rig.provider.steps(6);
    assert_eq!(rig.provider.cut_lagging(kind.service()), 1);
    rig.session(2).await;
    rig.receives(&before).await;
    rig.works().await;
    assert_eq!(rig.monitor.status().reconnects, 1);
    rig.finish().await;
}

async fn backs_off_from_a_server_that_sends_one_slot_and_closes(kind: Kind) {
    let rig = Plan::new(kind)
        .set("reconnect_delay", "40ms")
        .set("max_reconnect_delay", "30s")
        .connect()
        .await;
    let mut pause = Duration::ZERO;
    for sessions in 2..=6 {
        let slot = Some(rig.provider.step().slot);
        rig.until("the slot", || rig.monitor.status().highest_slot == slot).await;
        let cut_at = Instant::now();
        rig.provider.cut_lagging(kind.service());
        rig.session(sessions).await;
        pause = cut_at.elapsed();
    }
    assert!(pause >= Duration::from_millis(40 * 16 * 4 / 5), "{pause:?}");
    rig.finish().await;
}

async fn starts_its_backoff_over_once_data_flows(kind: Kind) {
    let rig = Plan::new(kind).set("max_reconnect_delay", "24h").connect().await;
    // Without a reset, the last of these delays would be hours.
    for sessions in 2..=22 {
        rig.provider.steps(6);
        rig.provider.cut_lagging(kind.service());
        rig.session(sessions).await;
    }
    assert_eq!(rig.monitor.status().reconnects, 21);
    rig.finish().await;
}

async fn verifies_the_certificate(kind: Kind) {
    let secure = || Plan::on(kind, Options { tls: true, ..Options::default() });
    let (trusting, misled) = (secure(), secure());
    let certificate = trusting.provider.certificate().to_str().unwrap().to_owned();
    let misled = misled.set("ca_file", &*certificate).start();
    let trusting = trusting.set("ca_file", certificate).connect().await;
    trusting.works().await;
    misled.error("certificate").await;
    assert!(misled.finish().await.sessions.is_empty());
    trusting.finish().await;
}

async fn sends_its_token_and_never_shows_it(kind: Kind) {
    let query = if kind == Kind::Geyser { "token" } else { "api-key" };
    for token in [TOKEN, "wrong-horse-battery"] {
        let guarded =
            || Plan::on(kind, Options { token: Some(TOKEN.into()), ..Options::default() });
        let in_url = |suffix: String| {
            let mut plan = guarded();
            plan.url += &suffix;
            plan
        };
        let mut plans =
            vec![guarded().set(kind.token_option(), token), in_url(format!("/?{query}={token}"))];
        if kind != Kind::Geyser {
            plans.push(guarded().set("auth_token", token).set("auth_header", "x-api-key"));
            plans.push(in_url(format!("/{token}")));
        }
        for plan in plans {
            let shown = if token == TOKEN {
                let rig = plan.connect().await;
                rig.provider.refuse(kind.service(), true);
                rig.until("failures", || rig.monitor.status().reconnects >= 2).await;
                format!("{:?}", rig.monitor.status())
            } else {
                let refusal = plan.refusal().await;
                assert!(refusal.contains("token"), "{refusal}");
                refusal
            };
            assert!(shown.contains("127.0.0.1") && !shown.contains("horse"), "{shown}");
        }
    }
    let logged = LOGGED.lock();
    assert!(logged.contains("trying again") && !logged.contains("horse"));
}

async fn retries_a_refusal_once_it_has_worked(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    rig.works().await;
    rig.provider.configure(|options| options.token = Some(TOKEN.into()));
    rig.provider.drop_connections(kind.service());
    rig.error("check").await;
    rig.provider.configure(|options| options.token = None);
    rig.session(2).await;
    rig.works().await;
    rig.finish().await;
}

async fn overlaps_sessions_when_the_interest_changes(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    let mut banks = rig.provider.steps(3);
    let (old, new) = (rig.interest.borrow().clone(), Arc::new(interest_in(&[PUMPFUN, WHIRLPOOL])));
    rig.interest.send_replace(new.clone());
    rig.session(2).await;
    assert!(!rig.log().sessions[0].is_closed);
    let shared = rig.provider.steps(4);
    rig.works().await;
    rig.until("the handover", || rig.log().sessions[0].is_closed).await;
    assert_eq!(rig.monitor.status().reconnects, 0);
    let log = rig.finish().await;
    let [first, second] = &log.sessions[..] else { panic!("{} sessions", log.sessions.len()) };
    banks.extend(shared.iter().cloned());
    assert!(
        first.successor_slots >= 5 && first.contents.signatures.is_superset(&wanted(&banks, &old))
    );
    assert!(second.contents.signatures.is_superset(&wanted(&shared, &new)));
    assert_eq!(second.session.filter, Some(new));
}

async fn keeps_the_old_session_while_the_new_one_fails(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    rig.works().await;
    rig.provider.configure(|options| options.token = Some(TOKEN.into()));
    rig.interest.send_replace(Arc::new(interest_in(&[PUMPFUN])));
    rig.error("check").await;
    rig.works().await;
    assert!(rig.monitor.status().connected && rig.log().sessions.len() == 1);
    rig.provider.configure(|options| options.token = None);
    rig.session(2).await;
    rig.works().await;
    rig.until("the handover", || rig.log().sessions[0].is_closed).await;
    rig.finish().await;
}

async fn subscribes_to_no_transaction_without_programs(kind: Kind) {
    let mut plan = Plan::new(kind);
    plan.interest.include = std::mem::take(&mut plan.interest.programs);
    let rig = plan.connect().await;
    let last = rig.provider.steps(6).last().map(|bank| bank.slot);
    rig.until("the last slot", || rig.monitor.status().highest_slot == last).await;
    assert!(rig.finish().await.signatures().is_empty());
}

async fn keeps_its_session_when_the_interest_changes(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    rig.interest.send_replace(Arc::new(interest_in(&[WHIRLPOOL])));
    rig.works().await;
    assert_eq!(rig.finish().await.sessions.len(), 1);
}

async fn says_once_that_it_carries_no_accounts(kind: Kind) {
    let rig = Plan::new(kind).connect().await;
    for owner in [PUMPFUN, WHIRLPOOL] {
        rig.interest.send_modify(|interest| Arc::make_mut(interest).account_owners.extend([owner]));
        rig.works().await;
    }
    let url = rig.monitor.status().url;
    let is_warning = |line: &&str| line.contains("no account updates") && line.ends_with(&url);
    assert_eq!(LOGGED.lock().lines().filter(is_warning).count(), 1);
    assert_eq!(rig.finish().await.sessions.len(), 1);
}
