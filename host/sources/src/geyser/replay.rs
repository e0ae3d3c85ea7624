//! Whether a server honours `from_slot`. One that does not know the field ignores it, and starts in
//! the middle of some slot, which may be the very one that was asked for.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use slotweir_chain::Slot;
use tokio::time::timeout;
use tonic::{Code, Status};

use super::{
    request::SubscribeRequest,
    subscription::{Client, Update},
};

/// Without a proof, only the first slot is left to RPC.
const PROOF_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Message)]
struct ReplayInfo {
    #[prost(uint64, optional, tag = "1")]
    first_available: Option<Slot>,
}

/// A `SubscribeUpdate` without its filters' names and its time of sending.
#[derive(PartialEq, Message)]
struct Content {
    #[prost(bytes = "bytes", tag = "2")]
    account: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    slot: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    transaction: Bytes,
    #[prost(bytes = "bytes", tag = "7")]
    block_meta: Bytes,
}

/// `first` is the first update that `request` brought.
pub async fn is_proved(client: &mut Client<'_>, request: SubscribeRequest, first: &Update) -> bool {
    let proof = async {
        is_announced(client).await
            || request.from_slot == Some(first.slot) && is_repeated(client, request, first).await
    };
    timeout(PROOF_PATIENCE, proof).await.unwrap_or(false)
}

async fn is_announced(client: &mut Client<'_>) -> bool {
    let info = client.replay_info().await.and_then(|reply| ReplayInfo::decode(reply).ok());
    info.is_some_and(|info| info.first_available.is_some())
}

/// For servers that replay without saying so. A live stream never sends again what it has passed.
async fn is_repeated(client: &mut Client<'_>, request: SubscribeRequest, first: &Update) -> bool {
    let Ok(mut second) = client.subscribe(request).await else { return false };
    let content = |update: &Update| Content::decode(update.payload.clone()).ok();
    let again = second.update().await.ok().and_then(|update| content(&update));
    again.is_some() && again == content(first)
}

/// If the filter is at fault after all, the request without a replay will show it.
pub fn may_be_refusal(status: &Status) -> bool {
    matches!(status.code(), Code::OutOfRange | Code::InvalidArgument)
        || ["from_slot", "replay", "last available"]
            .iter()
            .any(|word| status.message().contains(word))
}

/// The server calls its oldest slot the last available one.
pub fn oldest_slot(status: &Status) -> Option<Slot> {
    status.message().rsplit_once("last available:")?.1.trim().parse().ok()
}
