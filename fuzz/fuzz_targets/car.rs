#![no_main]

use sha2::{Digest, Sha256};
use slotweir_chain::car::{Reader, find_block, header_length, next_boundary};
use slotweir_fuzz::Checker;

/// Appends a section, and gives the link to it.
fn seal(node: &[u8], out: &mut Vec<u8>) -> Vec<u8> {
    let cid = [&[0x01, 0x71, 0x12, 0x20], &Sha256::digest(node)[..]].concat();
    let length = cid.len() + node.len();
    out.extend([length as u8 | 0x80, (length >> 7) as u8 | 0x80, (length >> 14) as u8]);
    out.extend_from_slice(&cid);
    out.extend_from_slice(node);
    [&[0xd8, 42, 0x58, 37, 0], &cid[..]].concat()
}

/// No fuzzer finds a hash, so the input is a transaction node and the rest of a slot is made for it.
fn slot_around(transaction: &[u8]) -> Vec<u8> {
    let mut slot = Vec::new();
    let link = seal(transaction, &mut slot);
    let link = seal(&[&[0x84, 1, 0, 0x58, 32][..], &[0; 32], &[0x81], &link].concat(), &mut slot);
    seal(&[&[0x86, 2, 1, 0x80, 0x81][..], &link, &[0x82, 0, 0, 0xf6]].concat(), &mut slot);
    slot
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ =
        std::hint::black_box((header_length(input), next_boundary(input, 0), find_block(input)));
    for bytes in [input, &slot_around(input)] {
        if let Err(error) = Reader::default().read(bytes, &mut Checker::for_input(input)) {
            assert!(error.offset <= bytes.len());
        }
    }
});
