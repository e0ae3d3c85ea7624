//! Fetches transactions for `plugin test`, and saves them.

use std::{fs, path::Path};

use anyhow::{Context, ensure};
use slotweir_chain::{Key, Signature};
use slotweir_runtime::Manifest;
use slotweir_sources::{RpcClient, RpcConfig};
use slotweir_support::write_atomically;

#[derive(clap::Args)]
pub struct Fetch {
    /// First fetch samples from here: by default, the latest of the plugin's programs
    #[arg(long, value_name = "URL")]
    rpc: Option<String>,
    /// Fetch this program's latest transactions. May repeat
    #[arg(long = "program", value_name = "KEY", requires = "rpc")]
    programs: Vec<Key>,
    /// Fetch this transaction. May repeat
    #[arg(long = "signature", value_name = "SIGNATURE", requires = "rpc")]
    signatures: Vec<Signature>,
    /// How many to fetch for each program
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=1000))]
    count: u16,
}

impl Fetch {
    /// Each goes to `SIGNATURE.json`, as the node sent it.
    pub async fn save_to(self, folder: &Path, manifest: &Manifest) -> anyhow::Result<()> {
        let Self { rpc: Some(url), mut programs, signatures, count } = self else { return Ok(()) };
        if programs.is_empty() && signatures.is_empty() {
            programs.extend(manifest.programs.iter().map(|program| program.id));
            ensure!(
                !programs.is_empty(),
                "the plugin names no program: give --program or --signature"
            );
        }
        let rpc = RpcClient::new(&url.parse::<RpcConfig>().context("--rpc")?)?;
        let fetched = rpc.samples(&programs, count.into(), signatures.clone()).await;
        let fetched = fetched.context("RPC gave no samples")?;
        ensure!(
            !fetched.is_empty(),
            "RPC gave no samples: it lists no recent success for that program"
        );
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        for (signature, response) in &fetched {
            let file = folder.join(format!("{signature}.json"));
            write_atomically(&file, response)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        eprintln!("saved {} transactions in {}", fetched.len(), folder.display());
        for wanted in signatures {
            ensure!(fetched.iter().any(|(got, _)| *got == wanted), "RPC did not give {wanted}");
        }
        Ok(())
    }
}
