//! What a reload costs. Run it on a release build, on a quiet machine:
//!
//! ```sh
//! cargo build --release
//! SLOTWEIR_BIN=$PWD/target/release/slotweir cargo test --test plugins benchmark -- --ignored --nocapture
//! ```

use std::time::{Duration, Instant};

use crate::{harness::*, operator::*};

fn print_spread(what: &str, mut times: Vec<Duration>) {
    times.sort();
    let [median, high, most] =
        [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!("{what:52} median {median:>9.2?}   p99 {high:>9.2?}   max {most:>9.2?}");
}

#[test]
#[ignore = "a benchmark"]
fn reload() {
    // The bundled components nearest to 100 kB, below and above.
    measure("pumpfun", "", "pumpfun");
    measure("venues", &orca("2", ORCA_SWAP), ORCA);
}

fn measure(component: &str, config: &str, name: &str) {
    let reloads: u32 = setting("SLOTWEIR_RELOADS").unwrap_or(200);
    let settings = Settings { transactions_per_block: 100, ..chain(1) };
    let mut rig = Rig::with(Provider::start(settings, Options::default()), Source::Grpc);
    rig.config["cache_dir"] = json!(rig.path("compiled"));
    rig.start();
    // So that each trial has a full store of recent frames to go through.
    rig.deliver(100);
    let config = rig.write("plugin.toml", config);

    let (mut loads, mut pauses, mut first_uses) = (Vec::new(), Vec::new(), Vec::new());
    let mut memory = Vec::new();
    for number in 0..reloads {
        // No two are the same bytes, so the compile cache never helps.
        let file = rig.write("next.wasm", variant(component, number));
        rig.provider.step_halfway(Level::Confirmed);
        let began = Instant::now();
        let change = rig.plugin(&["load", &file, "--config", &config]);
        loads.push(began.elapsed());
        assert!(change["trial"]["transactions"].as_u64() > Some(0));
        let last = rig.deliver(3)[2].slot;
        let micros = |figure: &Value| Duration::from_micros(figure.as_u64().unwrap());
        pauses.push(micros(&change["pause_micros"]));
        first_uses.push(micros(&rig.report(name)["first_use_micros"]));
        if (number + 1) % (reloads / 8).max(1) == 0 {
            rig.file.assert_no_gap();
            memory.push(format!("{}: {}", number + 1, rig.daemon().memory("VmRSS") >> 20));
        }
        assert!(rig.file.is_complete_through(last));
    }
    rig.assert_all_arrives();

    println!("{reloads} reloads of a {} kB plugin", variant(component, 0).len() / 1000);
    print_spread("`plugin load` to live, cold compile cache", loads);
    print_spread("the swap, with the stream held", pauses.clone());
    print_spread("the slower worker's first batch, with instantiation", first_uses.clone());
    print_spread(
        "the pause: both together",
        pauses.iter().zip(&first_uses).map(|(a, b)| *a + *b).collect(),
    );
    println!("resident MiB after so many reloads: {}", memory.join(", "));
}
