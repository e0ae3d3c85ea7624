//! `plugin test` and `plugin inspect`, on plugins that need no compiler.

use std::{fs, path::Path};

use slotweir_fixtures::{corpus, files};
use slotweir_simchain::Chain;
use tempfile::TempDir;

use crate::{harness::*, operator::*, toolchain::plugin};

/// Writes simulated blocks as the samples of `project`.
pub fn save_blocks(project: &Path, count: usize) {
    fs::create_dir_all(project.join("samples")).unwrap();
    for block in Chain::new(chain(1)).take(count) {
        write(&project.join(format!("samples/{}.json", block.slot)), block.to_json());
    }
}

/// The events in the snapshots of `project`.
pub fn approved(project: &Path) -> Vec<Value> {
    let mut snapshots = files(&project.join("samples"));
    snapshots.retain(|file| file.extension().unwrap() == "snap");
    let read = |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap();
    snapshots.iter().flat_map(|file| read(file)["events"].as_array().unwrap().clone()).collect()
}

fn test(folder: &Path, venues: &str, options: &[&str]) -> Result<String, String> {
    write(&folder.join("orca.toml"), venues);
    plugin(folder, &[&["test", "orca.toml"], options].concat())
}

#[test]
fn snapshots_pass_only_what_was_approved() {
    let (folder, right) = (TempDir::new().unwrap(), orca("1", ORCA_SWAP));
    let folder = folder.path();
    save_blocks(folder, 5);
    assert_says(&test(folder, &right, &[]).unwrap_err(), "there is no snapshot");
    assert_says(&test(folder, &right, &["--update"]).unwrap(), "wrote 5 snapshots");
    assert_says(&test(folder, &orca("2", ORCA_SWAP), &[]).unwrap(), "5 snapshots match");
    let difference = test(folder, &wrong_orca("2"), &[]).unwrap_err();
    assert_says(&difference, ": pool was \"");
    assert_says(&difference, &format!("and is \"{}\"", ids::TOKEN));

    let (events, snapshot) = (approved(folder), folder.join("samples/400000000.json.snap"));
    write(&snapshot, json!({"version": 1, "events": events}).to_string());
    assert_says(&test(folder, &right, &[]).unwrap_err(), " is gone");
    write(&folder.join("samples/torn.json"), "{\"slot\": 1, \"transa");
    assert_says(&test(folder, &right, &["--update"]).unwrap_err(), "torn.json");
}

#[test]
fn swaps_that_the_vaults_contradict_cannot_be_approved() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    save_blocks(folder, 5);
    let backwards =
        r#"{ instruction = "swap", pool = 2, trader = 1, vaults = [3, 5], users = [4, 6] }"#;
    let refusal = test(folder, &orca("1", backwards), &["--update"]).unwrap_err();
    assert_says(&refusal, "and the balances show");
    assert_eq!(approved(folder).len(), 0);

    // The right decoder, on a ledger in which every token account ends up one unit richer.
    for file in files(&folder.join("samples")) {
        let mut block: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        for transaction in block["transactions"].as_array_mut().unwrap() {
            for balance in transaction["meta"]["postTokenBalances"].as_array_mut().unwrap() {
                let amount = &mut balance["uiTokenAmount"]["amount"];
                *amount = json!((amount.as_str().unwrap().parse::<u64>().unwrap() + 1).to_string());
            }
        }
        write(&file, block.to_string());
    }
    let refusal = test(folder, &orca("1", ORCA_SWAP), &["--update"]).unwrap_err();
    assert_says(&refusal, "and the balances show");
}

#[test]
fn the_bundled_decoders_pass_on_mainnet_blocks() {
    let (blocks, folder) = (need!(corpus("blocks")), TempDir::new().unwrap());
    let samples = folder.path().join("samples");
    fs::create_dir(&samples).unwrap();
    for name in ["332254855.json", "361774429.json"] {
        fs::copy(blocks.join(name), samples.join(name)).unwrap();
    }
    for name in [ORCA, "pumpfun", "pumpswap", "raydium-amm-v4", "meteora-dlmm"] {
        let report = plugin(folder.path(), &["test", name, "--update"]).unwrap();
        let line = report.lines().find(|line| line.contains("swaps equal")).expect(&report);
        let counts = Vec::from_iter(line.split(' ').filter_map(|word| word.parse::<u32>().ok()));
        assert!(counts[0] > counts[1], "{name}: {line}");
    }
}

#[test]
fn samples_are_fetched_and_saved_and_none_is_never_a_success() {
    let (folder, right) = (TempDir::new().unwrap(), orca("1", ORCA_SWAP));
    let folder = folder.path();
    let provider =
        Provider::start(chain(1), Options { token: Some("s3cret".into()), ..Options::default() });
    let rpc = format!("{}/s3cret", provider.rpc_url());
    let fetch =
        |options: &[&str]| test(folder, &right, &[&["--update", "--rpc", &rpc], options].concat());
    assert_says(&test(folder, &right, &["--update"]).unwrap_err(), "there are no samples");
    fs::create_dir(folder.join("samples")).unwrap();
    assert_says(&test(folder, &right, &["--update"]).unwrap_err(), "there are no samples");

    let banks = provider.steps(20);
    assert_says(
        &fetch(&["--program", &ids::USDC.to_string().replace('E', "F")]).unwrap_err(),
        "RPC gave no samples",
    );
    let missing = fetch(&["--signature", &"1".repeat(64)]).unwrap_err();
    assert!(missing.contains("RPC gave no samples") && !missing.contains("s3cret"), "{missing}");
    let others = ["--program", &ids::PUMPFUN.to_string(), "--count", "2"];
    assert_says(&fetch(&others).unwrap_err(), "nothing was tested");

    let mut swaps = banks.iter().flat_map(|bank| bank.swaps());
    let (_, signature, _) = swaps.find(|(.., swap)| swap.protocol == ORCA).unwrap();
    assert_says(&fetch(&["--signature", &signature.to_string()]).unwrap(), "1 transactions");
    assert!(folder.join(format!("samples/{signature}.json")).exists());
    assert_says(&fetch(&["--count", "5"]).unwrap(), "6 transactions");
    drop(provider);
    assert_says(&test(folder, &right, &[]).unwrap(), "8 snapshots match");
    let mute = right.replace("\"swap\"", "\"swop\"");
    assert_says(&test(folder, &mute, &["--update"]).unwrap_err(), "decoded none");
}

#[test]
fn inspect_shows_the_manifest() {
    let folder = TempDir::new().unwrap();
    write(&folder.path().join("orca.toml"), orca("7", ORCA_SWAP));
    let shown = plugin(folder.path(), &["inspect", "orca.toml"]).unwrap();
    assert_says(&shown, "orca-whirlpool 7, a decoder of ");
    assert_says(&shown, &format!("owner of {}", ids::ORCA_WHIRLPOOL));
    let json = plugin(folder.path(), &["inspect", ORCA, "--json"]).unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(&json).unwrap()["needs"],
        json!(["logs", "token_balances"])
    );
}
