//! One event of each shape. No two fields have the same value, and the text is hostile.

use std::sync::Arc;

use slotweir_chain::{Commitment, Key, Signature, SlotStatus};

use crate::{
    whole::{Balance, Instruction},
    *,
};

const SLOT: u64 = 400_000_000;

/// For checking what reads a format.
pub fn samples(format: Format, kinds: Kinds) -> Encoded {
    let mut encoder = Encoder::with_kinds(format, kinds);
    write_samples(&mut encoder);
    encoder.take()
}

pub(crate) fn write_samples(encoder: &mut Encoder) {
    let stamp = Stamp {
        block_time: Some(1_790_000_000),
        revision: 1_790_000_002_000,
        origin: Origin::Repair,
        commitment: Commitment::Finalized,
        received_at: Some(1_790_000_001_000_000),
        is_resent: false,
        partition: Some(Partition { number: 0, of: 3 }),
    };
    let [protocol, plugin, plugin_version] = ["some-dex", "some-plugin", "1.2.3"].map(String::from);
    let label = Arc::new(Label { protocol, plugin, plugin_version });
    let custom = Custom::new("a \"name\"/..".into(), r#"{"n":[1,"\u0000"]}"#.into());
    let custom = custom.expect("it is JSON");
    let row = |(ix, body)| {
        let (label, routing) = (Arc::clone(&label), Routing::default());
        Row { ix, inner: Some(300), hop: 4, label, body, routing }
    };
    let signature = Signature([200; 64]);
    let transaction = TransactionRows {
        slot: SLOT,
        index: Some(70_000),
        signature,
        signer: key(1),
        rows: (10..).zip(bodies(custom.clone())).map(row).collect(),
        whole: Some(Box::new(Whole { flat: Some(flat()), raw: None })),
    };
    encoder.transaction(&transaction, &stamp);
    let account =
        Account { owner: key(2), lamports: u64::MAX, executable: true, data: vec![0, 255] };
    let update = AccountRows {
        slot: SLOT,
        address: key(3),
        signature: Some(signature),
        state_hash: 5,
        account: Some(account),
        custom: vec![(label, custom)],
        raw: None,
    };
    encoder.account(&update, &stamp);
    let block = Some(SlotBlock { parent: SLOT - 3, time: stamp.block_time });
    let (reason, scope) = (GapReason::Shed, "some-sink".to_owned());
    let gap = Gap { from_slot: SLOT - 9, to_slot: SLOT - 8, reason, scope, dropped: Some(6) };
    for state in [
        State::Slot { slot: SLOT, block, complete_through: Some(SLOT - 10) },
        State::Gap { gap, is_open: true },
        State::Rollback { slot: SLOT - 1 },
    ] {
        encoder.state(&state, &stamp);
    }
    encoder.status(SLOT, Some(SLOT - 3), SlotStatus::Reached(Commitment::Confirmed), &stamp);
}

fn key(byte: u8) -> Key {
    Key([byte; 32])
}

fn bodies(custom: Custom) -> Vec<Body> {
    let input = Side { mint: key(4), amount: u64::MAX - 1, decimals: Some(9) };
    let output = Side { mint: key(5), amount: 7, decimals: None };
    let (pool, creator, mint, curve, quote_mint) = (key(6), key(7), key(8), key(9), key(10));
    let (mints, reserves) = ([key(11), key(12)], Some((11, 12)));
    vec![
        Body::Swap(Swap {
            pool: Some(pool),
            trader: key(13),
            wallet: Some(key(14)),
            router: Some(key(15)),
            input,
            output,
            fee_in: 13,
            fee_out: 14,
            exact: true,
            reserves,
            sqrt_price: Some(u128::MAX - 1),
        }),
        Body::Route(Route { wallet: key(14), input: output, output: input, exact: false }),
        Body::PoolCreated(PoolCreated { pool, mints, creator }),
        Body::Liquidity(Liquidity {
            pool,
            provider: key(16),
            is_removal: true,
            mints,
            amounts: [15, 16],
        }),
        Body::TokenLaunched(TokenLaunched {
            mint,
            name: "'); DROP TABLE swaps; --\"\n\r\t\\".into(),
            symbol: String::from_utf8_lossy(b"\0\xff\x1b[2J").into_owned(),
            uri: "?{x:String}\u{1f980}".into(),
            creator,
            curve,
            quote_mint,
            token_program: key(17),
            reserves,
        }),
        Body::CurveCompleted(CurveCompleted { mint, curve }),
        Body::Migrated(Migrated { mint, quote_mint, old_pool: curve, new_pool: pool }),
        Body::Custom(custom),
        Body::Retract(Box::new(Body::Route(Route::default()))),
    ]
}

fn flat() -> Flat {
    let top = Instruction {
        ix: 1,
        inner: None,
        depth: Some(1),
        program: key(18),
        accounts: 0..2,
        data: 2..4,
    };
    let inner = Instruction {
        ix: 1,
        inner: Some(0),
        depth: None,
        program: key(19),
        accounts: 4..4,
        data: 4..4,
    };
    let (account, mint, owner) = (key(21), key(4), Some(key(22)));
    Flat {
        fee: 5000,
        compute_units: Some(123_456),
        programs: vec![key(18), key(19), key(20)],
        plugin_programs: vec![key(18), key(20)],
        account_keys: vec![key(1), key(21)],
        instructions: vec![top, inner],
        payload: vec![1, 200, 0, 254],
        token_balances: vec![Balance {
            account,
            mint,
            owner,
            decimals: 6,
            before: None,
            after: Some(u64::MAX),
        }],
    }
}
