//! Serves a Carbon datasource to a daemon.
//!
//! A datasource never says that a slot is over, and Carbon's own drop updates when their channel
//! is full. So the stream is a `transactionSubscribe` one, which has no end marker: the daemon
//! sends its events at once, and proves each slot by RPC or reports a gap. On Yellowstone's
//! protocol it would hold them for a marker that nothing here could vouch for.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, ensure};
use carbon_core::datasource::{Datasource, DatasourceId, TransactionUpdate, Update, UpdateType};
use slotweir_chain::Commitment;
use tokio::{net::TcpListener, sync::mpsc, task::JoinSet};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::sync::CancellationToken;

use crate::{notification, subscriber};

/// Several full blocks, since a block's datasource sends all of one without a pause.
const QUEUED_UPDATES: usize = 16_384;

pub struct Feed {
    listener: TcpListener,
    address: SocketAddr,
    commitment: Commitment,
}

impl Feed {
    /// Listens on loopback; port 0 is any free one. `commitment` is what the datasource was set
    /// to, which it does not tell. A daemon that asks for another is refused.
    pub async fn bind(port: u16, commitment: Commitment) -> anyhow::Result<Self> {
        ensure!(
            commitment != Commitment::Processed,
            "a Carbon datasource does not tell of abandoned slots: use confirmed or finalized"
        );
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}"))?;
        Ok(Self { address: listener.local_addr()?, listener, commitment })
    }

    /// For the daemon's `--source`.
    pub fn url(&self) -> String {
        format!("helius+ws://{}", self.address)
    }

    /// Starts the datasource when the first daemon has subscribed. Returns once the datasource has
    /// ended and all that it gave is sent. Dropping the future stops the datasource.
    pub async fn serve(self, datasource: impl Datasource) -> anyhow::Result<()> {
        ensure!(
            datasource.update_types().contains(&UpdateType::Transaction),
            "the datasource gives no transactions, and only those are passed on"
        );
        let (joins, mut joined) = mpsc::unbounded_channel();
        let mut connections = JoinSet::new();
        let accepting = async {
            loop {
                let (socket, _) = self.listener.accept().await?;
                connections.spawn(subscriber::serve(socket, self.commitment, joins.clone()));
                while connections.try_join_next().is_some() {}
            }
        };
        let relaying = async {
            let first = Vec::from_iter(joined.recv().await);
            let (sender, updates) = mpsc::channel(QUEUED_UPDATES);
            let stop = CancellationToken::new();
            let _stop_when_dropped = stop.clone().drop_guard();
            let consuming = datasource.consume(DatasourceId::new_unique(), sender, stop);
            let consuming = async { consuming.await.context("the datasource failed") };
            tokio::try_join!(consuming, relay(updates, first, &mut joined)).map(drop)
        };
        let ending: anyhow::Result<()> = tokio::select! {
            ending = accepting => ending,
            ending = relaying => ending,
        };
        drop((self.listener, joined));
        while connections.join_next().await.is_some() {}
        ending
    }
}

/// Never drops an update for want of room or of a daemon: it waits, and the datasource's channel
/// fills. There are two subscribers while a daemon changes its plugins.
async fn relay(
    mut updates: mpsc::Receiver<(Update, DatasourceId)>,
    mut subscribers: Vec<mpsc::Sender<Message>>,
    joined: &mut mpsc::UnboundedReceiver<mpsc::Sender<Message>>,
) -> anyhow::Result<()> {
    let mut is_behind = false;
    while let Some((update, _)) = updates.recv().await {
        if !is_behind && updates.len() > QUEUED_UPDATES / 2 {
            log::warn!("the daemon is falling behind, and the datasource may drop updates");
            is_behind = true;
        }
        is_behind &= !updates.is_empty();
        let Update::Transaction(update) = update else { continue };
        let TransactionUpdate { slot, index, transaction, meta, is_vote, .. } = *update;
        if is_vote || meta.status.is_err() {
            continue;
        }
        let message = Message::text(notification::write(slot, index, transaction, meta)?);
        loop {
            subscribers.extend(std::iter::from_fn(|| joined.try_recv().ok()));
            let mut is_taken = false;
            for subscriber in &subscribers {
                is_taken |= subscriber.send(message.clone()).await.is_ok();
            }
            subscribers.retain(|subscriber| !subscriber.is_closed());
            if is_taken {
                break;
            }
            subscribers.extend(joined.recv().await);
        }
    }
    Ok(())
}
