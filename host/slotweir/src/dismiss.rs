//! `slotweir dismiss`: giving up on open gaps.

use reqwest::Method;
use slotweir_chain::Slot;
use slotweir_events::Gap;

use crate::{control::Dismissal, output::Target};

#[derive(clap::Args)]
pub struct Arguments {
    /// The gaps that end at or before this slot
    #[arg(long, value_name = "N")]
    through_slot: Slot,
    #[command(flatten)]
    target: Target,
}

pub async fn run(Arguments { through_slot, target }: Arguments) -> anyhow::Result<()> {
    let dismissal = Dismissal { through_slot };
    let gaps: Vec<Gap> =
        target.daemon.call(Method::DELETE, &["gaps"], |request| request.query(&dismissal)).await?;
    target.output.show(&gaps, |out| {
        gaps.iter().try_for_each(|gap| writeln!(out, "dismissed: {gap}"))?;
        writeln!(out, "{} gaps dismissed", gaps.len())
    })
}
