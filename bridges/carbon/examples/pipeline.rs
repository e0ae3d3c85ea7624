//! Runs Slotweir's plugins in a Carbon pipeline: `cargo run --example pipeline -- FILE...`

mod saved;

use carbon_core::{error::CarbonResult, pipeline::Pipeline, processor::Processor};
use slotweir_carbon::{
    Decoded, Plugins, WithPlugins,
    events::{Body, Swap},
};

struct PrintSwaps;

impl Processor<Decoded> for PrintSwaps {
    async fn process(&mut self, decoded: &Decoded) -> CarbonResult<()> {
        for row in &decoded.rows {
            if let Body::Swap(Swap { input, output, .. }) = &row.body {
                println!(
                    "{}: {} of {} for {} of {}",
                    row.label.protocol, input.amount, input.mint, output.amount, output.mint
                );
            }
        }
        for trouble in &decoded.troubles {
            eprintln!("{} may lack rows: {trouble:?}", decoded.transaction.signature);
        }
        Ok(())
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let datasource = saved::Saved::read(std::env::args_os().skip(1))?;
    anyhow::ensure!(!datasource.0.is_empty(), "name saved getBlock or getTransaction results");
    let plugins = Plugins::bundled()?;
    Pipeline::builder()
        .datasource(datasource)
        .slotweir(&plugins, PrintSwaps)
        .build()?
        .run()
        .await?;
    Ok(())
}
