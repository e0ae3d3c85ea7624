#![no_main]

use slotweir_chain::json::{Reader, notification_slot};
use slotweir_fuzz::Checker;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let slot = notification_slot(text).or(Some(100));
    if let Err(error) = Reader::default().read(text, slot, &mut Checker::for_input(text)) {
        assert!(error.offset <= text.len());
    }
});
