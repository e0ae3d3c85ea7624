//! Yellowstone gRPC.

mod replay;
mod request;
mod socket;
mod subscription;

use std::convert::Infallible;

use slotweir_chain::Slot;
use tonic::{
    Code,
    client::Grpc,
    codec::CompressionEncoding,
    transport::{ClientTlsConfig, Endpoint},
};

use self::{
    request::SubscribeRequest,
    subscription::{Client, Ending, Subscription, Update},
};
use crate::{
    Compression, Delivery, SourceConfig, Wire,
    access::{Access, with_causes},
    failure::Failure,
    outlet::Outlet,
};

/// A confirmed slot arrives as one burst of several megabytes, which should not wait for round trips.
const WINDOW_BYTES: u32 = 16 << 20;
/// The default of 16 kB would cut every second transaction in two.
const HTTP_FRAME_BYTES: u32 = 256 << 10;
/// The oldest slot that a server holds moves on while we ask for it.
const MAX_REPLAY_REQUESTS: usize = 3;

pub struct Geyser {
    endpoint: Endpoint,
    compression: Option<CompressionEncoding>,
    frame_limit: usize,
}

impl Geyser {
    pub fn new(config: &SourceConfig, access: &Access) -> anyhow::Result<Self> {
        let url = access.url.expose();
        let mut endpoint = Endpoint::from_shared(url.origin().ascii_serialization())?
            .max_frame_size(HTTP_FRAME_BYTES)
            .initial_stream_window_size(WINDOW_BYTES)
            // A replay that waits unread must leave room for the calls that prove it.
            .initial_connection_window_size(2 * WINDOW_BYTES);
        if url.scheme() == "https" {
            let tls = ClientTlsConfig::new().trust_anchors(access.roots.roots.clone());
            endpoint = endpoint.tls_config(tls)?;
        }
        let compression = match config.compression {
            None | Some(Compression::None) => None,
            Some(Compression::Gzip) => Some(CompressionEncoding::Gzip),
            Some(Compression::Zstd) => Some(CompressionEncoding::Zstd),
        };
        Ok(Self { endpoint, compression, frame_limit: config.frame_limit()? })
    }

    pub async fn serve(&self, access: &Access, outlet: &Outlet<'_>) -> Result<Infallible, Failure> {
        let channel = socket::connect(&self.endpoint).await.map_err(Failure::interrupted)?;
        let mut grpc = Grpc::new(channel).max_decoding_message_size(self.frame_limit);
        if let Some(encoding) = self.compression {
            grpc = grpc.accept_compressed(encoding);
        }
        let resumed = resume(&mut Client { grpc, access }, outlet).await;
        let mut subscription = resumed.map_err(|ending| self.failure(ending))?;
        let pinger = subscription.pinger.clone();
        let reading = async {
            loop {
                let Update { slot, payload } = subscription.update().await?;
                outlet.deliver(Wire::Protobuf, slot, payload).await;
            }
        };
        // The server's own pings go unanswered while the reader waits for room.
        let pinging = async {
            loop {
                tokio::time::sleep(outlet.ping_interval()).await;
                pinger.ping();
            }
        };
        let ending: Result<_, Ending> = tokio::select! {
            ending = reading => ending,
            ending = pinging => ending,
        };
        ending.map_err(|ending| self.failure(ending))
    }

    fn failure(&self, ending: Ending) -> Failure {
        let status = match ending {
            Ending::Status(status) => status,
            Ending::Failure(failure) => return failure,
        };
        let (code, message) = (status.code(), status.message());
        let detail = std::error::Error::source(&status).map(with_causes);
        let cause = format!("gRPC {code:?}: {}", detail.as_deref().unwrap_or(message));
        match code {
            // tonic tells of its own limit by a status, as if the server had.
            Code::OutOfRange | Code::ResourceExhausted
                if is_size_limit(message, self.frame_limit) =>
            {
                Failure::too_large(self.frame_limit)
            }
            Code::Unauthenticated | Code::PermissionDenied => {
                Failure::Refused(format!("{cause}: check `token`"))
            }
            Code::InvalidArgument | Code::Unimplemented => Failure::Refused(cause),
            _ => Failure::Interrupted(cause),
        }
    }
}

/// Opens the session where the stream stopped, or as near to that as the server can go back.
async fn resume(client: &mut Client<'_>, outlet: &Outlet<'_>) -> Result<Subscription, Ending> {
    let (mut from_slot, mut requests) = (outlet.resume_from(), 0);
    loop {
        requests += 1;
        match (open(client, from_slot, outlet).await, from_slot) {
            (Err(Ending::Status(status)), Some(slot)) if replay::may_be_refusal(&status) => {
                outlet.report(format_args!("no replay from slot {slot}: {}", status.message()));
                from_slot = replay::oldest_slot(&status)
                    .filter(|&oldest| oldest > slot && requests < MAX_REPLAY_REQUESTS);
            }
            (outcome, _) => return outcome,
        }
    }
}

/// Subscribes, and opens the session once the server has shown that it took the request.
///
/// Nothing acknowledges a request. The server reads them in order, so a pong proves that the filter
/// before it was valid. A replay is judged later, so that takes a first update.
async fn open(
    client: &mut Client<'_>,
    from_slot: Option<Slot>,
    outlet: &Outlet<'_>,
) -> Result<Subscription, Ending> {
    let interest = outlet.filter.clone().unwrap_or_default();
    let request = SubscribeRequest::new(&interest, outlet.context.commitment, from_slot);
    let mut subscription = client.subscribe(request.clone()).await?;
    outlet.answered();
    let (first, is_replaying) = if from_slot.is_some() {
        let first = subscription.update().await?;
        let is_replaying = replay::is_proved(client, request, &first).await;
        (Some(first), is_replaying)
    } else {
        (subscription.update_or_pong().await?, false)
    };
    outlet.open(Delivery::Marked, from_slot.filter(|_| is_replaying));
    if let Some(Update { slot, payload }) = first {
        outlet.deliver(Wire::Protobuf, slot, payload).await;
    }
    Ok(subscription)
}

fn is_size_limit(message: &str, limit: usize) -> bool {
    message.contains(&format!(" {limit} bytes"))
}
