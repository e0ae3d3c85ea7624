//! The provider file that users of the Amp extractor have.

use std::fs;

use crate::site::*;

const TOKEN: &str = "a-secret-token";

fn write(site: &Site, keys: &str, endpoint: &str) {
    let url = site.provider.rpc_url();
    let text = format!(
        "kind = \"solana\"\nof1_car_directory = \"cars\"\n{keys}\n[rpc_provider_info]\nurl = \"{url}\"\n{endpoint}\n"
    );
    fs::write(site.path("provider.toml"), text).unwrap();
}

fn extract(site: &Site, out: &str) -> Ran {
    let line = format!("extract $RANGE --provider provider.toml --give-up-after 0s --out {out}");
    run(site.command(&line).env("RPC_TOKEN", TOKEN))
}

#[test]
fn every_key_is_taken_and_kept_files_make_a_rerun_download_nothing() {
    let site = Site::new(12, Style::default());
    site.provider.configure(|options| options.token = Some(TOKEN.into()));
    let keys = "network = \"mainnet\"\nuse_archive = \"always\"\nmax_rpc_calls_per_second = 500\nkeep_of1_car_files = true\ncommitment = \"finalized\"";
    write(&site, keys, "auth_token = \"${RPC_TOKEN}\"\nauth_header = \"x-api-key\"");
    assert!(extract(&site, "first").has_succeeded && site.take_downloaded_bytes() > 0);
    write(&site, keys, "auth_token = \"${RPC_TOKEN}\"");
    assert!(extract(&site, "second").has_succeeded);
    assert!(
        run(site
            .command("backfill $RANGE --provider provider.toml --sink file:events")
            .env("RPC_TOKEN", TOKEN))
        .has_succeeded
    );
    assert_eq!(site.server.take_downloads().len(), 0);
    site.events("events").assert_holds(site.wanted());

    write(&site, keys, "auth_token = \"${RPC_TOKEN}-wrong\"");
    let ran = extract(&site, "third");
    assert!(!ran.log.contains(TOKEN));
    assert_says(&ran.error(), "check the key or token");
    site.provider.configure(|options| options.token = None);
    site.assert_tables("second");
}

#[test]
fn an_archive_in_the_directory_is_used_and_left_as_it_was() {
    let site = Site::new(12, Style::default());
    fs::create_dir(site.path("cars")).unwrap();
    fs::rename(site.archive_file(site.first(), ".car"), site.path("cars/epoch-899.car")).unwrap();
    let before = fs::read(site.path("cars/epoch-899.car")).unwrap();
    write(&site, "network = \"mainnet-beta\"", "auth_header = \"unused\"");
    assert!(extract(&site, "out").has_succeeded);
    assert!(site.calls("getBlock") <= 2 && site.take_downloaded_bytes() > 0);
    assert_eq!(slotweir_fixtures::files(&site.path("cars")), [site.path("cars/epoch-899.car")]);
    assert_eq!(fs::read(site.path("cars/epoch-899.car")).unwrap(), before);
    site.assert_tables("out");
}

#[test]
fn auto_asks_rpc_for_the_last_ten_thousand_slots_only() {
    let made = Provider::start(chain(5), Options::default()).steps(10);
    let mut banks = Vec::from_iter(made.iter().map(|bank| Bank::clone(bank)));
    let tip = Bank {
        slot: made[5].slot + 9999,
        parent: made[9].slot,
        parent_hash: made[9].hash.clone(),
        ..banks[0].clone()
    };
    banks.push(tip);
    let site = Site::on(Provider::replay(banks, on_mainnet()), 10, Style::default());
    site.provider.step();
    site.provider.settle();
    let whole_blocks = || {
        let calls = site.provider.record().calls;
        let whole = calls.iter().filter(|call| call.params[1]["transactionDetails"] == "full");
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            whole.filter_map(|call| call.params[0].as_u64()),
        ))
    };
    write(&site, "network = \"mainnet\"\nuse_archive = \"auto\"", "");
    assert!(extract(&site, "out").has_succeeded);
    assert_eq!(whole_blocks(), Vec::from_iter(made[5..].iter().map(|bank| bank.slot)));
    site.assert_tables("out");
}

#[test]
fn the_fallback_provider_supplies_truncated_logs() {
    let site = Site::new(5, Style::default());
    let fallback = site.provider.peer(on_mainnet());
    site.provider.configure(|options| options.log_bytes = 200);
    let endpoint = format!("[fallback_rpc_provider_info]\nurl = \"{}\"", fallback.rpc_url());
    write(&site, "network = \"mainnet\"\nuse_archive = \"never\"", &endpoint);
    assert!(extract(&site, "out").has_succeeded && !fallback.record().calls.is_empty());
    site.provider.configure(|options| options.log_bytes = usize::MAX);
    site.assert_tables("out");
}

#[test]
fn what_cannot_work_is_said() {
    let site = Site::new(3, Style::default());
    let refusal = |keys: &str| {
        write(&site, keys, "");
        extract(&site, "out").error()
    };
    assert_says(
        &refusal("network = \"mainnet\"\ncommitment = \"processed\""),
        "getBlock does not serve `processed`",
    );
    assert_says(&refusal("network = \"devnet\""), "the archive holds mainnet only");
    assert_says(&refusal("network = \"devnet\"\nuse_archive = \"never\""), "RPC is on mainnet");
    assert_says(
        &refusal("network = \"mainnet\"\nuse_archives = \"never\""),
        "line 4: unknown key `use_archives`; the nearest is `use_archive`",
    );
    site.provider.configure(|options| options.genesis_hash = Options::default().genesis_hash);
    assert_says(&refusal("network = \"mainnet\""), Options::default().genesis_hash);
    write(&site, "network = \"localnet\"\nuse_archive = \"never\"", "");
    assert!(extract(&site, "out").has_succeeded);
    assert_eq!(site.server.take_downloads().len(), 0);
}
