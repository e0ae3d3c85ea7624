//! Carbon's decoders against Slotweir's plugins, side by side in one pipeline, on mainnet data.

use std::{
    collections::BTreeMap,
    fs,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use carbon_core::{
    error::CarbonResult,
    filter::Filter,
    instruction::InstructionMetadata,
    pipeline::Pipeline,
    transaction::{TransactionMetadata, TransactionPipes},
};
use slotweir_carbon::{WithPlugins, events::Row};
use slotweir_fixtures::{corpus, need};
use solana_instruction::Instruction;

use crate::{
    BLOCK, BUNDLED, Collector,
    carbon_swaps::{self, EVENT_CALL},
    findings::{Call, SAME_ROUTE, SAME_SWAP, compare},
    saved::Saved,
};

/// A signature, a top-level instruction and a position in its inner list.
type Place = (String, u16, Option<u16>);

#[derive(Clone, Default)]
struct Calls(Arc<Mutex<BTreeMap<Place, Call>>>);

#[async_trait]
impl TransactionPipes<'_> for Calls {
    async fn run(
        &mut self,
        transaction: Arc<TransactionMetadata>,
        all: &[(InstructionMetadata, Instruction)],
    ) -> CarbonResult<()> {
        let mut inner = None;
        for (at, (call, instruction)) in all.iter().enumerate() {
            inner = (call.stack_height > 1).then(|| inner.map_or(0, |last| last + 1));
            let Some((protocol, reading)) = carbon_swaps::read(instruction) else { continue };
            if transaction.meta.status.is_err() || instruction.data.starts_with(&EVENT_CALL) {
                continue;
            }
            let within = all[at + 1..].iter();
            let within = within.take_while(|(later, _)| later.stack_height > call.stack_height);
            let own = within.filter(|(_, child)| child.program_id == instruction.program_id);
            let read = |event: &[u8]| carbon_swaps::event(protocol, event);
            let mut events = Vec::from_iter(own.filter_map(|(_, event)| read(&event.data)));
            if events.is_empty() {
                events.extend(carbon_swaps::logged_events(call).iter().filter_map(|it| read(it)));
            }
            let place = (transaction.signature.to_string(), call.index as u16, inner);
            let moves_tokens =
                transaction.meta.pre_token_balances != transaction.meta.post_token_balances;
            let call =
                Call { protocol, instruction: instruction.clone(), reading, events, moves_tokens };
            self.0.lock().unwrap().insert(place, call);
        }
        Ok(())
    }

    fn filters(&self) -> &[Box<dyn Filter>] {
        &[]
    }
}

/// Carbon's RPC datasources read no `json` or `jsonParsed` transaction.
fn base64_corpus() -> Option<Saved> {
    let index = fs::read_to_string(corpus("TX_INDEX.tsv")?).unwrap();
    let listed = index.lines().filter(|line| line.split('\t').nth(3) == Some("base64"));
    let names = listed.flat_map(|line| line.split('\t').next());
    let files: Option<Vec<_>> = names.chain([BLOCK, "blocks/332254855.json"]).map(corpus).collect();
    Some(Saved::read(files?).unwrap())
}

#[tokio::test]
async fn carbon_and_the_plugins_agree_or_the_difference_is_explained() {
    let (collector, calls) = (Collector::default(), Calls::default());
    let mut builder = Pipeline::builder().datasource(need!(base64_corpus()));
    builder.transaction_pipes.push(Box::new(calls.clone()));
    builder.slotweir(&BUNDLED, collector.clone()).build().unwrap().run().await.unwrap();

    let mut rows = BTreeMap::<Place, Vec<Row>>::new();
    for decoded in collector.take() {
        for row in decoded.rows {
            let place = (decoded.transaction.signature.to_string(), row.ix, row.inner);
            rows.entry(place).or_default().push(row);
        }
    }
    let (mut tally, mut unexplained) = (BTreeMap::<_, usize>::new(), Vec::new());
    let calls = calls.0.lock().unwrap();
    for (place, call) in calls.iter() {
        for finding in compare(call, &rows.remove(place).unwrap_or_default()) {
            match finding {
                Ok(finding) => *tally.entry((finding, call.protocol)).or_default() += 1,
                Err(fault) => unexplained.push(format!("{} {fault} at {place:?}", call.protocol)),
            }
        }
    }
    for (place, rows) in &rows {
        let is_compared =
            |row: &&Row| calls.values().any(|call| call.protocol == row.label.protocol);
        for row in rows.iter().filter(is_compared) {
            unexplained.push(format!("Carbon has no call for {row:?} at {place:?}"));
        }
    }
    for ((finding, protocol), count) in &tally {
        println!("{count:5} {protocol:18} {finding}");
    }
    unexplained.sort();
    assert!(unexplained.is_empty(), "{}", unexplained.join("\n"));
    let agreed = tally.keys().filter(|(finding, _)| [SAME_SWAP, SAME_ROUTE].contains(finding));
    assert_eq!(agreed.count(), 13, "each of Carbon's decoders is compared");
}
