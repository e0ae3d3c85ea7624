//! Real blocks to tables, which DuckDB and pyarrow read and hold against the JSON.

use std::{fs, path::PathBuf, process::Command};

use arrow_array::cast::AsArray;
use slotweir_fixtures::{corpus, files, python, repository};
use slotweir_provider::read_blocks;

use crate::site::*;

fn site_of(saved: &[PathBuf], style: Style) -> Site {
    let banks = Vec::from_iter(saved.iter().flat_map(|file| read_blocks(file)));
    let count = banks.len();
    Site::on(Provider::replay(banks, on_mainnet()), count, style)
}

/// Gives the counts and sums that both sides agreed on.
fn compare(python: PathBuf, site: &Site, outs: &[&str], saved: &[PathBuf]) -> Value {
    let mut command = Command::new(python);
    command.arg(repository().join("tests/history/compare_tables.py")).arg("--tables");
    let ran = run(command.args(outs.iter().map(|out| site.path(out))).arg("--blocks").args(saved));
    assert!(ran.has_succeeded, "{}", ran.log);
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn a_run_of_180_blocks_extracts_alike_from_the_archive_and_from_rpc() {
    let (python, saved) = (need!(python(&["duckdb", "pyarrow"])), files(&need!(corpus("run"))));
    let metadata = Metadata::Bincode { optional_fields: 2, has_owners: false };
    let site = site_of(
        &saved,
        Style { metadata, checksum: Checksum::Fnv, time_error: 90, ..Style::default() },
    );
    let range = "extract --from-slot 55065000 --to-slot 55065199 --file-slots 50 $RPC";
    let sources = ["archived --archive-dir archive", "fetched --use-archive never"];
    each(sources, |source| site.succeeds(&format!("{range} --out {source}")));
    let figures = compare(python, &site, &["archived", "fetched"], &saved);
    assert_eq!(
        [&figures["blocks"], &figures["skipped"], &figures["transactions"]],
        [180, 20, 72_411]
    );
}

#[test]
fn a_block_of_2025_extracts_with_its_tokens_lookups_and_inner_calls() {
    let (python, saved) =
        (need!(python(&["duckdb", "pyarrow"])), [need!(corpus("blocks/361774429.json"))]);
    let site = site_of(&saved, Style::default());
    site.succeeds(
        "extract --from-slot 361774429 --to-slot 361774429 $RPC --use-archive never --out out",
    );
    let figures = compare(python, &site, &["out"], &saved);
    assert!(
        ["token_balances", "lookups", "inner"]
            .iter()
            .all(|name| figures[name].as_u64() > Some(100)),
        "{figures}"
    );
}

#[test]
fn the_real_archive_files_extract() {
    let (folder, site) = (need!(corpus("car")), Site::new(2, Style::default()));
    fs::create_dir(site.path("cars")).unwrap();
    fs::copy(folder.join("epoch-0-1.car"), site.path("cars/epoch-0.car")).unwrap();
    fs::copy(folder.join("epoch-157-biggest.car"), site.path("cars/epoch-157.car")).unwrap();
    site.succeeds("extract --from-slot 0 --to-slot 9 --archive-dir cars --out genesis");
    let hashes = |column: usize| {
        let rows = site.rows("genesis", "block_headers");
        Vec::from_iter(rows.iter().map(|row| row[column].as_string::<i32>().value(0).to_owned()))
    };
    assert_eq!(hashes(3)[0], "4sGjMW1sUnHzSxGspuhpqLDx6wiyjNtZAMdL4VZHirAn");
    assert_eq!(hashes(3)[..9], hashes(4)[1..]);
    assert_eq!(site.rows("genesis", "transactions").len(), 34);

    let ran = site
        .succeeds("extract --from-slot 68234640 --to-slot 68234640 --archive-dir cars --out one");
    assert_says(&ran.log, "the previous hash of slot 68234640 is null");
    assert_eq!(site.rows("one", "messages").len(), 4208);
}
