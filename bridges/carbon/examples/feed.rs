//! Serves a Carbon datasource to a Slotweir daemon: `cargo run --example feed -- FILE...`

mod saved;

use slotweir_carbon::{Commitment, Feed};

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let datasource = saved::Saved::read(std::env::args_os().skip(1))?;
    anyhow::ensure!(!datasource.0.is_empty(), "name saved getBlock or getTransaction results");
    let feed = Feed::bind(8910, Commitment::Confirmed).await?;
    eprintln!("waiting for: slotweir run --source {} --rpc RPC_URL", feed.url());
    feed.serve(datasource).await
}
