use slotweir_base58::{Decoder, KnownKeys, NotBase58, are_same};
use slotweir_chain::{Key, Signature};

use crate::{
    generate::{bytes, damage, for_seeds},
    spelling::base58,
};

fn decode(text: &[u8]) -> Result<Vec<u8>, NotBase58> {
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
        let mut known = KnownKeys::default();
        known.decode(&text);
        let text = if rng.bool() { damage(rng, &text) } else { text };
        let expected = bs58::decode(&text).into_vec().ok();
        let sized = |length| expected.clone().filter(|bytes| bytes.len() == length);
        assert_eq!(decode(&text).ok(), expected);
        assert_eq!(Key::from_base58(&text).ok().map(|key| key.0.to_vec()), sized(32));
        assert_eq!(known.decode(&text).map(|key| key.to_vec()), sized(32));
        assert_eq!(Signature::from_base58(&text).ok().map(|found| found.0.to_vec()), sized(64));
    });
}

/// Spellings are compared by their two ends, which must cover them at every length.
#[test]
fn a_key_is_never_taken_for_one_that_differs_in_a_single_digit() {
    let mut known = KnownKeys::default();
    for zeros in 0..=32 {
        let key = [vec![0; zeros], vec![0x55; 32 - zeros]].concat();
        let text = base58(&key).into_bytes();
        let changed = (0..text.len()).map(|at| {
            let digit = if text[at] == b'2' { b"3" } else { b"2" };
            [&text[..at], digit, &text[at + 1..]].concat()
        });
        for other in changed.chain([[&text[..], b"1"].concat(), text[1..].to_vec()]) {
            assert!(are_same(&text, &text) && !are_same(&other, &text));
            assert_eq!(known.decode(&text).map(|key| key.to_vec()), Some(key.clone()));
            let expected = bs58::decode(&other).into_vec().ok().filter(|bytes| bytes.len() == 32);
            assert_eq!(known.decode(&other).map(|key| key.to_vec()), expected);
        }
    }
}

/// Runs of the lowest or highest digit, as in the wrapped SOL mint, make the longest carries.
#[test]
fn keys_and_signatures_with_runs_of_digits_or_bytes_are_spelt_as_bs58_spells_them() {
    for_seeds(20_000, |rng| {
        let (mut text, mut data) = (Vec::new(), Vec::new());
        for _ in 0..12 {
            let digit = rng.choice(*b"11zz2yS").unwrap();
            text.resize(text.len() + rng.usize(8..40), digit);
            let byte = [0, 0xff, rng.u8(..)][rng.usize(..3)];
            data.resize(data.len() + rng.usize(6..40), byte);
        }
        let of_text = |length| bs58::decode(&text[..length]).into_vec().unwrap();
        for data in [of_text(43), of_text(44), data[..32].to_vec()] {
            if let Ok(key) = data[..].try_into().map(Key) {
                assert_eq!(key.to_string(), base58(&data));
                assert_eq!(key.to_string().parse(), Ok(key));
            }
        }
        for data in [of_text(87), of_text(88), data[..64].to_vec()] {
            if let Ok(signature) = data[..].try_into().map(Signature) {
                assert_eq!(signature.to_string(), base58(&data));
                assert_eq!(signature.to_string().parse(), Ok(signature));
            }
        }
    });
}
