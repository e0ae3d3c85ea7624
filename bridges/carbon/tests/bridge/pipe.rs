//! Slotweir's plugins in a Carbon pipeline.

use carbon_core::pipeline::Pipeline;
use serde_json::{Value, json};
use slotweir_carbon::{Decoded, Plugins, WithPlugins, events::Body};
use slotweir_fixtures::{corpus, need};
use slotweir_runtime::bundled;

use crate::{BLOCK, BUNDLED, Collector, binary, decode, saved::Saved};

fn swaps(decoded: &Decoded) -> impl Iterator<Item = Value> {
    decoded.rows.iter().filter_map(|row| {
        let Body::Swap(swap) = &row.body else { return None };
        Some(json!({
            "signature": decoded.transaction.signature.to_string(),
            "ix": row.ix,
            "inner": row.inner,
            "protocol": row.label.protocol,
            "pool": swap.pool,
            "wallet": swap.wallet,
            "mint_in": swap.input.mint,
            "amount_in": swap.input.amount.to_string(),
            "fee_in": swap.fee_in.to_string(),
            "mint_out": swap.output.mint,
            "amount_out": swap.output.amount.to_string(),
            "fee_out": swap.fee_out.to_string(),
        }))
    })
}

#[tokio::test]
async fn a_processor_gets_the_rows_that_decode_writes() {
    let (binary, block) = (need!(binary()), need!(corpus(BLOCK)));
    let collector = Collector::default();
    let builder = Pipeline::builder().datasource(Saved::read([&block]).unwrap());
    builder.slotweir(&BUNDLED, collector.clone()).build().unwrap().run().await.unwrap();

    let (decoded, mut expected) = (collector.take(), decode(&binary, &block));
    assert_eq!(decoded.iter().map(|each| each.rows.len()).sum::<usize>(), expected.len());
    expected.retain(|event| event["kind"] == "swap");
    let found = Vec::from_iter(decoded.iter().flat_map(swaps));
    assert!(found.len() > 50);
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(&expected) {
        for (field, value) in found.as_object().unwrap() {
            assert_eq!(*value, expected[field], "{field} of {expected}");
        }
    }
}

#[tokio::test]
async fn a_pipeline_takes_up_a_plugin_loaded_after_it_was_built() {
    let (plugins, collector) = (Plugins::none().unwrap(), Collector::default());
    let builder = Pipeline::builder().datasource(Saved::read([need!(corpus(BLOCK))]).unwrap());
    let mut pipeline = builder.slotweir(&plugins, collector.clone()).build().unwrap();
    pipeline.run().await.unwrap();
    assert!(collector.take().is_empty());

    plugins.load(&bundled::recipe("pumpswap", None).unwrap().wasm, &json!({})).unwrap();
    let error = plugins.load(b"not a component", &json!({})).unwrap_err();
    assert!(format!("{error:#}").contains("not WebAssembly"), "{error:#}");
    pipeline.run().await.unwrap();
    let rows = Vec::from_iter(collector.take().into_iter().flat_map(|decoded| decoded.rows));
    assert!(!rows.is_empty());
    assert!(rows.iter().all(|row| row.label.protocol == "pumpswap"));
}
