//! The protobuf writer: prost must read in its output what the reader saw.

use std::fs;

use prost::Message;
use slotweir_chain::{
    AccountUpdate, Key, Notice, Outcome, Parts, Transaction, Visitor, geyser, json,
};
use slotweir_fixtures::{corpus, files, need};
use yellowstone_grpc_proto::prelude::{SubscribeUpdate, subscribe_update::UpdateOneof};

use crate::{
    generate::{self, SLOT, for_seeds, transaction_update},
    oracle::{Info, expected},
    seen::everything,
};

#[derive(Default)]
struct Rewriter(Vec<(Info, u64)>);

impl Visitor for Rewriter {
    fn admits(&mut self, _: Outcome) -> bool {
        true
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(Parts::all())
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        let (mut bytes, info) = (Vec::new(), geyser::transaction_info(transaction));
        geyser::write_transaction(&mut bytes, &info, transaction.slot, transaction.index);
        let Some(UpdateOneof::Transaction(update)) =
            SubscribeUpdate::decode(&bytes[..]).unwrap().update_oneof
        else {
            panic!("not a transaction");
        };
        self.0.push((update.transaction.unwrap(), update.slot));
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}

#[test]
fn generated_transactions_are_written_as_they_were_read() {
    for_seeds(200, |rng| {
        let update = transaction_update(&generate::transaction(rng).info, 0);
        let mut rewriter = Rewriter::default();
        geyser::Reader::default().read(&update, &mut rewriter).unwrap();
        let seen = everything().protobuf(&update).unwrap().transactions;
        seen[0].assert_is(expected(&rewriter.0[0].0, SLOT), "");
    });
}

#[test]
fn json_of_every_version_is_written_as_it_was_read() {
    let mut compared = 0;
    for file in files(&need!(corpus("tx"))) {
        let (text, mut rewriter) = (fs::read(&file).unwrap(), Rewriter::default());
        // The node's parsed form has lost the instructions' bytes, and no source asks for it.
        if String::from_utf8_lossy(&text).contains("\"pubkey\"") {
            continue;
        }
        json::Reader::default().read(&text, None, &mut rewriter).unwrap();
        let (seen, (info, slot)) =
            (everything().json(&text, None).unwrap().transactions.remove(0), &rewriter.0[0]);
        if info.meta.as_ref().is_some_and(|meta| meta.err.is_none()) {
            let mut wanted = expected(info, *slot);
            wanted.index = wanted.index.filter(|_| seen.index.is_some());
            seen.assert_is(wanted, &file.display().to_string());
            compared += 1;
        }
    }
    assert!(compared > 150, "{compared}");
}
