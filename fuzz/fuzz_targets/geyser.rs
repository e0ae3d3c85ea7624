#![no_main]

use slotweir_chain::geyser::{Reader, update_slot};
use slotweir_fuzz::Checker;

libfuzzer_sys::fuzz_target!(|update: &[u8]| {
    std::hint::black_box(update_slot(update));
    if let Err(error) = Reader::default().read(update, &mut Checker::for_input(update)) {
        assert!(error.offset <= update.len());
    }
});
