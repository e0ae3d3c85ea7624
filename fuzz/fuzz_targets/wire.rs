//! Signed transactions, which the `json` target can hardly reach through their base64.

#![no_main]

use slotweir_chain::json::Reader;
use slotweir_fuzz::Checker;

libfuzzer_sys::fuzz_target!(|wire: &[u8]| {
    let text = base64_simd::STANDARD.encode_to_string(wire);
    let entry = format!(r#"{{"slot":1,"transaction":["{text}","base64"]}}"#);
    let _ = Reader::default().read(entry.as_bytes(), None, &mut Checker::for_input(wire));
});
