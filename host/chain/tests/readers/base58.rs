use slotweir_chain::{Fault, Key, Signature, base58::Decoder};

use crate::{
    generate::{bytes, damage, for_seeds},
    spelling::base58,
};

fn decode(text: &[u8]) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::new();
    Decoder::default().decode(text, &mut out).map(|()| out)
}

#[test]
fn data_of_every_length_and_with_leading_zeros_decodes_as_bs58_encodes() {
    let (mut decoder, mut rng) = (Decoder::default(), fastrand::Rng::with_seed(1));
    for length in (0..200).chain([1232, 10 << 10]) {
        let zeros = vec![0; rng.usize(..12)];
        for data in [bytes(&mut rng, length), vec![0xff; length], vec![0; length]] {
            let (data, mut out) = ([&zeros[..], &data].concat(), vec![7]);
            decoder.decode(base58(&data).as_bytes(), &mut out).unwrap();
            assert_eq!((out[0], &out[1..]), (7, &data[..]));
        }
    }
}

#[test]
fn damaged_text_gets_the_verdict_of_bs58() {
    for_seeds(3000, |rng| {
        let length = rng.choice([31, 32, 33, 63, 64, 65]).unwrap();
        let mut data = bytes(rng, length);
        data[..rng.usize(..4)].fill(0);
        let text = base58(data).into_bytes();
        let text = if rng.bool() { damage(rng, &text) } else { text };
        let expected = bs58::decode(&text).into_vec().ok();
        let sized = |length| expected.clone().filter(|bytes| bytes.len() == length);
        assert_eq!(decode(&text).ok(), expected);
        assert_eq!(Key::from_base58(&text).ok().map(|key| key.0.to_vec()), sized(32));
        assert_eq!(Signature::from_base58(&text).ok().map(|found| found.0.to_vec()), sized(64));
    });
}

#[test]
fn text_too_long_to_decode_quickly_is_refused() {
    assert!(matches!(decode(&vec![b'z'; 1 << 20]), Err(Fault::TooMany { .. })));
}
