//! The archive's reader against the JSON reader, on the same simulated blocks and on real files.

use std::fs;

use fastrand::Rng;
use slotweir_chain::{
    AccountUpdate, BlockInfo, Fault, Key, Notice, Outcome, Parts, ReadError, Transaction,
    TransactionError, Visitor,
    car::{self, Boundary},
};
use slotweir_fixtures::{corpus, need};
use slotweir_provider::{
    Bank,
    archive::{CarWriter, Checksum, Metadata, Style},
};
use slotweir_simchain::{Chain, Settings};
use solana_transaction::versioned::VersionedTransaction;
use solana_transaction_error::TransactionError as SolanaError;

use crate::seen::{Collector, Seen, everything};

fn bank(seed: u64) -> Bank {
    let settings =
        Settings { seed, transactions_per_block: 12, failed_percent: 25, ..Settings::default() };
    Chain::new(settings).nth(1).unwrap().into()
}

fn read(bytes: &[u8], mut collector: Collector) -> Result<Collector, ReadError> {
    car::Reader::default().read(bytes, &mut collector).map(|()| collector)
}

fn as_json(bank: &Bank, parts: Parts) -> Vec<Seen> {
    let seen = (0..).zip(&bank.entries).map(|(index, entry)| {
        let text = entry.simulated().unwrap().to_json();
        let seen = Collector::of(parts).json(text, Some(bank.slot)).unwrap().transactions.remove(0);
        Seen { index: Some(index), ..seen }
    });
    spelt_alike(seen)
}

fn spelt_alike(seen: impl IntoIterator<Item = Seen>) -> Vec<Seen> {
    let mut seen = Vec::from_iter(seen);
    for error in seen.iter_mut().filter_map(|seen| seen.record.error.as_mut()) {
        *error = TransactionError::Json(error.to_json());
    }
    seen
}

fn any_framing(rng: &mut Rng) -> Style {
    Style {
        is_compressed: rng.bool(),
        checksum: rng.choice([Checksum::None, Checksum::Crc, Checksum::Fnv]).unwrap(),
        frame_bytes: rng.choice([17, 200, 1 << 20]).unwrap(),
        ..Style::default()
    }
}

#[test]
fn a_slot_reads_as_its_json_does_however_it_is_framed() {
    for seed in 0..40 {
        let (bank, rng) = (bank(seed), &mut Rng::with_seed(seed));
        let parts = Parts::from_bits_truncate(rng.u8(..) | rng.u8(..));
        let found =
            read(&CarWriter::new(any_framing(rng)).slot(&bank), Collector::of(parts)).unwrap();
        assert_eq!(spelt_alike(found.transactions), as_json(&bank, parts), "seed {seed}");
        let Bank { slot, parent, time, height, .. } = bank;
        let block = BlockInfo {
            slot,
            parent,
            time,
            height,
            hash: bank.hash.parse().ok(),
            ..BlockInfo::default()
        };
        assert_eq!(found.notices, [Notice::Block(block)]);
    }
}

#[test]
fn bincode_metadata_may_end_after_any_field() {
    for seed in 0..32 {
        let (mut bank, rng) = (bank(seed), &mut Rng::with_seed(seed));
        // Lookup tables came later than this encoding.
        bank.entries.retain(|entry| entry.version.is_none());
        let (fields, has_owners) = (seed as usize % 8, seed % 16 < 8);
        let style = Style {
            metadata: Metadata::Bincode { optional_fields: fields, has_owners },
            ..any_framing(rng)
        };
        let mut expected = as_json(&bank, Parts::all());
        for seen in &mut expected {
            seen.has_inner_calls = fields > 0;
            seen.instructions.retain(|call| call.inner.is_none() || fields > 0);
            if fields < 2 {
                seen.logs.clear();
                seen.instructions
                    .iter_mut()
                    .filter(|call| call.inner.is_some())
                    .for_each(|call| call.height = 0);
            }
            seen.tokens.iter_mut().skip(fields.saturating_sub(2)).for_each(Vec::clear);
            for holding in seen.tokens.iter_mut().flatten().filter(|_| !has_owners) {
                (holding.owner, holding.program) = (None, None);
            }
            seen.record.compute_units.take_if(|_| fields < 7);
        }
        let found = read(&CarWriter::new(style).slot(&bank), everything()).unwrap();
        assert_eq!(spelt_alike(found.transactions), expected, "seed {seed}");
    }
}

#[test]
fn without_metadata_the_outcome_is_unknown_and_the_message_is_whole() {
    let bank = (0..)
        .map(bank)
        .find(|bank| bank.entries.iter().any(|entry| entry.version == Some(0)))
        .unwrap();
    let style = Style { metadata: Metadata::Empty, ..Style::default() };
    let found = read(&CarWriter::new(style).slot(&bank), everything()).unwrap().transactions;
    assert_eq!(found.len(), bank.entries.len());
    for (found, mut expected) in found.into_iter().zip(as_json(&bank, Parts::all())) {
        expected.instructions.retain(|call| call.inner.is_none());
        assert_eq!((found.outcome, found.loaded), (Outcome::Unknown, expected.loaded));
        assert_eq!(
            (found.instructions, found.record.lookups),
            (expected.instructions, expected.record.lookups)
        );
    }
}

#[test]
fn no_damage_and_no_cut_passes_for_a_block() {
    for seed in 0..10 {
        let rng = &mut Rng::with_seed(seed);
        let bytes = CarWriter::new(any_framing(rng)).slot(&bank(seed));
        for _ in 0..60 {
            let (mut flipped, at) = (bytes.clone(), rng.usize(..bytes.len()));
            flipped[at] ^= 1 << rng.u8(..8);
            assert!(
                read(&flipped, everything()).is_err_and(|error| error.offset <= bytes.len()),
                "seed {seed}, byte {at}"
            );
            assert!(
                read(&bytes[..at], everything()).ok().is_none_or(|found| found.notices.is_empty())
            );
            if let Ok(Boundary::Beyond { resume_at: boundary @ 1.. }) =
                car::next_boundary(&bytes[..at], 0)
            {
                assert_eq!(
                    read(&bytes[boundary..], everything()).err().unwrap().fault,
                    Fault::MissingNode
                );
            }
        }
    }
    let wrong =
        CarWriter::new(Style { checksum: Checksum::Wrong, ..Style::default() }).slot(&bank(0));
    assert_eq!(read(&wrong, everything()).err().unwrap().fault, Fault::Damaged("a data frame"));
}

#[test]
fn nonsense_under_sound_hashes_is_read_or_refused_without_a_panic() {
    let (banks, mut refused) = (Vec::from_iter((0..4).map(bank)), 0);
    let bincode = Metadata::Bincode { optional_fields: 7, has_owners: true };
    for (mut bank, metadata) in banks.into_iter().zip([Metadata::Protobuf, bincode].repeat(2)) {
        bank.entries.retain(|entry| entry.version.is_none() || metadata != bincode);
        let mut writer =
            CarWriter::new(Style { metadata, is_compressed: false, ..Style::default() });
        for seed in 0..500 {
            writer.tampers = Some(Rng::with_seed(seed));
            let bytes = writer.slot(&bank);
            if let Err(error) = read(&bytes, everything()) {
                assert!(
                    error.offset <= bytes.len() && error.fault != Fault::Damaged("a node"),
                    "seed {seed}"
                );
                refused += 1;
            }
        }
    }
    assert!((100..1900).contains(&refused), "{refused}");
}

#[test]
fn slot_ends_are_found_from_anywhere_in_a_file() {
    let (mut writer, rng) = (CarWriter::new(Style::default()), &mut Rng::with_seed(1));
    let (mut file, mut ends) = (CarWriter::header(), Vec::new());
    let start = car::header_length(&file).unwrap();
    assert_eq!(start, file.len());
    for block in Chain::new(Settings { transactions_per_block: 3, ..Settings::default() }).take(8) {
        let slot = block.slot;
        file.extend(writer.slot(&block.into()));
        ends.push((slot, file.len()));
    }
    let starts = [start].into_iter().chain(ends.iter().map(|(_, end)| *end));
    for (at, &(slot, end)) in starts.zip(&ends) {
        assert_eq!(car::next_boundary(&file, at), Ok(Boundary::SlotEnd { slot, end }));
        let within = rng.usize(at..at + 500);
        assert_eq!(car::find_block(&file[within..]), Some((slot, end - within)));
    }
    assert!(read(&file[start..], everything()).is_err(), "two slots are not one");
}

/// Wants nothing, and notes the message hashes that it is given all the same.
#[derive(Default)]
struct Skimmer {
    skimmed: usize,
    hashes: Vec<Option<Key>>,
}

impl Visitor for Skimmer {
    fn skims(&mut self, _: &[Key]) -> bool {
        self.skimmed += 1;
        true
    }

    fn admits(&mut self, _: Outcome) -> bool {
        true
    }

    fn select(&mut self, _: &[Key]) -> Option<Parts> {
        Some(Parts::MESSAGE_HASH)
    }

    fn transaction(&mut self, transaction: Transaction<'_>) {
        self.hashes.push(transaction.message_hash);
    }

    fn account(&mut self, _: AccountUpdate<'_>) {}

    fn notice(&mut self, _: Notice) {}
}

#[test]
fn only_transactions_whose_keys_are_all_known_are_skimmed() {
    for bank in (0..5).map(bank) {
        let mut skimmer = Skimmer::default();
        car::Reader::default()
            .read(&CarWriter::new(Style::default()).slot(&bank), &mut skimmer)
            .unwrap();
        let with_lookups =
            as_json(&bank, Parts::empty()).iter().filter(|seen| seen.loaded != [0, 0]).count();
        assert_eq!(
            (skimmer.skimmed, skimmer.hashes.len()),
            (bank.entries.len() - with_lookups, with_lookups)
        );
    }
}

#[test]
fn the_message_hash_covers_what_solana_serialises_as_the_message() {
    let mut versions = std::collections::BTreeSet::new();
    for bank in (0..8).map(bank) {
        let mut skimmer = Skimmer::default();
        car::Reader::thorough()
            .read(&CarWriter::new(Style::default()).slot(&bank), &mut skimmer)
            .unwrap();
        let expected = bank.entries.iter().map(|entry| {
            versions.insert(entry.version);
            let signed: VersionedTransaction =
                wincode::deserialize(&entry.simulated().unwrap().to_wire()).unwrap();
            Some(Key(blake3::hash(
                &[&b"solana-tx-message-v1"[..], &signed.message.serialize()].concat(),
            )
            .into()))
        });
        assert_eq!(skimmer.hashes, Vec::from_iter(expected));
    }
    assert_eq!(versions.len(), 3);
}

#[test]
fn every_error_is_named_as_solana_names_it() {
    let json = |error: &SolanaError| {
        TransactionError::Bincode(wincode::serialize(error).unwrap()).to_json()
    };
    let letters = |text: String| text.replace(|character: char| !character.is_alphanumeric(), "");
    let in_instructions = solana_instruction_error::InstructionError::VARIANTS
        .map(|error| SolanaError::InstructionError(3, error));
    for error in SolanaError::VARIANTS.iter().chain(&in_instructions) {
        assert_eq!(letters(json(error)), letters(format!("{error:?}")));
    }
    let rent = SolanaError::InsufficientFundsForRent { account_index: 2 };
    assert_eq!(json(&rent), r#"{"InsufficientFundsForRent":{"account_index":2}}"#);
    assert_eq!(
        TransactionError::Bincode(vec![200, 0, 0, 0]).to_json(),
        r#"{"Unknown":[200,0,0,0]}"#
    );
}

#[test]
fn real_files_are_read() {
    let slots = |name: &str| {
        let file = fs::read(corpus(&format!("car/{name}.car"))?).unwrap();
        let (mut at, mut slots) = (car::header_length(&file).unwrap(), Vec::new());
        while let Boundary::SlotEnd { end, .. } = car::next_boundary(&file, at).unwrap() {
            slots.push(read(&file[std::mem::replace(&mut at, end)..end], everything()));
        }
        Some(slots)
    };
    let genesis = Vec::from_iter(need!(slots("epoch-0-2")).into_iter().map(Result::unwrap));
    let outcomes = genesis.iter().flat_map(|slot| &slot.transactions).map(|seen| seen.outcome);
    assert_eq!((genesis.len(), Vec::from_iter(outcomes)), (10, vec![Outcome::Unknown; 41]));

    let full = need!(slots("epoch-157-biggest")).remove(0).unwrap();
    assert_eq!(full.transactions.len(), 4208);
    for Seen { lamports: [before, after], record, outcome, .. } in &full.transactions {
        assert!(
            before.iter().sum::<u64>() >= after.iter().sum::<u64>() + record.fee
                && record.fee >= 5000
        );
        assert_eq!(
            *outcome == Outcome::Failed,
            record.error.as_ref().is_some_and(|error| error.to_json().contains("Error"))
        );
    }
    let lone = need!(slots("epoch-800-biggest")).remove(0);
    assert_eq!(lone.err().unwrap().fault, Fault::MissingNode);
}
