use slotweir_provider::Pubsub;

use super::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Blocks,
    FilteredBlocks,
    Helius,
    Grpc,
    Polling,
}

impl Source {
    pub const ALL: [Self; 5] =
        [Self::Blocks, Self::FilteredBlocks, Self::Helius, Self::Grpc, Self::Polling];
    pub const STREAMS: [Self; 4] = [Self::Blocks, Self::FilteredBlocks, Self::Helius, Self::Grpc];
    /// Those with no end-of-slot marker.
    pub const UNMARKED: [Self; 2] = [Self::FilteredBlocks, Self::Helius];

    pub fn service(self) -> Service {
        match self {
            Self::Grpc => Service::Grpc,
            Self::Polling => Service::Rpc,
            _ => Service::Pubsub,
        }
    }

    /// Has the node serve this source, and gives a `[[source]]` that is quick to reconnect.
    pub fn on(self, provider: &Provider) -> Value {
        let mut table = match self {
            Self::Blocks => json!({"url": provider.ws_url()}),
            Self::FilteredBlocks => json!({"url": provider.ws_url(), "filter": true}),
            Self::Helius => {
                provider.configure(|options| options.pubsub = Pubsub::Helius);
                json!({"url": provider.helius_url()})
            }
            Self::Grpc => json!({"url": provider.grpc_url()}),
            Self::Polling => json!({"url": provider.rpc_url(), "poll_interval": "20ms"}),
        };
        table["reconnect_delay"] = json!("20ms");
        table["max_reconnect_delay"] = json!("200ms");
        table
    }
}
