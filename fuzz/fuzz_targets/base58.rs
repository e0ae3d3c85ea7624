#![no_main]

use slotweir_base58::Decoder;
use slotweir_chain::{Key, Signature};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let (expected, mut decoded) = (bs58::decode(text).into_vec().ok(), Vec::new());
    let sized = |length| expected.clone().filter(|bytes| bytes.len() == length);
    assert_eq!(Key::from_base58(text).ok().map(|key| key.0.to_vec()), sized(32));
    assert_eq!(Signature::from_base58(text).ok().map(|found| found.0.to_vec()), sized(64));
    assert_eq!(Decoder::default().decode(text, &mut decoded).ok().map(|()| decoded), expected);
    if let Some(&bytes) = text.first_chunk() {
        assert_eq!(Key(bytes).to_string(), bs58::encode(bytes).into_string());
    }
    if let Some(&bytes) = text.first_chunk() {
        assert_eq!(Signature(bytes).to_string(), bs58::encode(bytes).into_string());
    }
});
