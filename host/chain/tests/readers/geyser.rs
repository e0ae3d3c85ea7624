//! The protobuf reader on generated updates.

use fastrand::Rng;
use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint},
};
use slotweir_chain::{
    AccountUpdate, BlockInfo, Commitment, Fault, Key, Notice, Outcome, Parts, Signature,
    SlotStatus,
    geyser::{Peek, Reader, peek, update_slot},
};
use yellowstone_grpc_proto::prelude::{self as proto, subscribe_update::UpdateOneof};

use crate::{
    generate::{self, SLOT, damage, for_seeds, message_of, meta_of, transaction_update, update},
    oracle::{Info, expected},
    seen::{Collector, Seen, everything},
    spelling::base58,
};

/// Whether the field at this path of numbers holds a message.
fn is_message(path: &[u32]) -> bool {
    matches!(
        path,
        [4] | [4, 1]
            | [4, 1, 3 | 4]
            | [4, 1, 3, 2]
            | [4, 1, 3, 2, 1 | 4 | 6 | 7]
            | [4, 1, 4, 1 | 5 | 7 | 8 | 9 | 14]
            | [4, 1, 4, 5, 2]
            | [4, 1, 4, 7 | 8, 3]
    )
}

/// The same transaction update with its fields interleaved at random, unknown fields of every wire
/// type among them, and lamports unpacked at times.
fn scramble(rng: &mut Rng, mut message: &[u8], path: &[u32]) -> Vec<u8> {
    let mut fields = Vec::new();
    let mut push = |number, wire_type, value: u64, content: &[u8]| {
        let mut field = Vec::new();
        encode_key(number, wire_type, &mut field);
        if matches!(wire_type, WireType::Varint | WireType::LengthDelimited) {
            encode_varint(value, &mut field);
        }
        field.extend_from_slice(content);
        fields.push((number, field));
    };
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message).unwrap();
        let value = if wire_type == WireType::SixtyFourBit {
            8
        } else {
            decode_varint(&mut message).unwrap()
        };
        let length = if wire_type == WireType::Varint { 0 } else { value as usize };
        let (mut content, path) =
            (message.split_off(..length).unwrap(), [path, &[number]].concat());
        if is_message(&path) {
            let content = scramble(rng, content, &path);
            push(number, wire_type, content.len() as u64, &content);
        } else if matches!(path[..], [4, 1, 4, 3 | 4]) && rng.bool() {
            while !content.is_empty() {
                push(number, WireType::Varint, decode_varint(&mut content).unwrap(), &[]);
            }
        } else {
            push(number, wire_type, value, content);
        }
    }
    match rng.u8(..8) {
        0 => push(40, WireType::Varint, u64::MAX, &[]),
        1 => push(41, WireType::ThirtyTwoBit, 0, &[0xff; 4]),
        2 => push(5000, WireType::SixtyFourBit, 0, &[0xff; 8]),
        3 => push(43, WireType::LengthDelimited, 3, &[0xff; 3]),
        _ => {}
    }
    // The items of one repeated field keep their order.
    let mut order: Vec<_> = fields.iter().map(|field| field.0).collect();
    rng.shuffle(&mut order);
    let take = |number| fields.remove(fields.iter().position(|field| field.0 == number).unwrap()).1;
    order.into_iter().flat_map(take).collect()
}

fn sample() -> Info {
    generate::transaction(&mut Rng::with_seed(3)).info
}

fn fault(update: &[u8]) -> Fault {
    everything().protobuf(update).err().expect("the update is refused").fault
}

#[test]
fn any_transaction_in_any_field_order_reads_as_prost_reads_it() {
    let reader = std::cell::RefCell::new(Reader::default());
    for_seeds(600, |rng| {
        let (mut info, bank) = (generate::transaction(rng).info, rng.u64(..3));
        let plain = transaction_update(&info, bank);
        let scrambled = scramble(rng, &plain, &[]);
        let decode = |bytes: &[u8]| proto::SubscribeUpdate::decode(bytes).unwrap();
        assert_eq!(decode(&scrambled), decode(&plain));
        if rng.u8(..8) == 0 {
            (meta_of(&mut info).inner_instructions_none, meta_of(&mut info).inner_instructions) =
                (true, Vec::new());
        }
        let frame = scramble(rng, &transaction_update(&info, bank), &[]);
        let parts = Parts::from_bits_truncate(rng.u8(..) | rng.u8(..));
        let mut read = Collector::of(parts);
        reader.borrow_mut().read(&frame, &mut read).unwrap();
        let expected = Seen { bank: (bank != 0).then_some(bank), ..expected(&info, SLOT) };
        assert_eq!(read.selections, std::slice::from_ref(&expected.keys));
        assert_eq!(read.transactions, [expected.only(parts)]);
        assert_eq!(update_slot(&frame), Some(SLOT));
    });
}

#[test]
fn what_the_visitor_rejects_is_not_read_further() {
    let mut info = sample();
    meta_of(&mut info).err = Some(proto::TransactionError::default());
    message_of(&mut info).instructions[0].program_id_index = 999;
    let frame = transaction_update(&info, 0);
    assert_eq!(fault(&frame), Fault::OutOfRange("a number"));
    let unselected = Collector { parts: None, ..everything() }.protobuf(&frame).unwrap();
    assert_eq!((unselected.selections.len(), unselected.transactions.len()), (1, 0));
    let unadmitted = Collector { admits_failed: false, ..everything() }.protobuf(&frame).unwrap();
    assert!(unadmitted.selections.is_empty());
}

#[test]
fn a_transaction_without_meta_is_not_a_success() {
    let mut info = Info { meta: None, ..sample() };
    message_of(&mut info).instructions.iter_mut().for_each(|call| call.accounts.clear());
    let read = everything().protobuf(&transaction_update(&info, 0)).unwrap();
    assert_eq!(read.transactions, [expected(&info, SLOT)]);
    assert_eq!(read.transactions[0].outcome, Outcome::Unknown);
}

#[test]
fn damaged_updates_never_panic_and_whatever_both_accept_agrees_with_prost() {
    for_seeds(300, |rng| {
        let frame = transaction_update(&generate::transaction(rng).info, 0);
        for _ in 0..30 {
            let frame = damage(rng, &frame);
            let (slot, read) = (update_slot(&frame), everything().protobuf(&frame));
            let decoded =
                proto::SubscribeUpdate::decode(&frame[..]).map(|update| update.update_oneof);
            if let (Ok(read), Ok(Some(UpdateOneof::Transaction(decoded)))) = (read, decoded) {
                let (seen, info) = (&read.transactions[0], decoded.transaction.unwrap());
                let meta = info.meta.unwrap_or_default();
                assert_eq!((slot, seen.slot), (Some(decoded.slot), decoded.slot));
                assert_eq!(
                    (&seen.logs, &seen.lamports[1]),
                    (&meta.log_messages, &meta.post_balances)
                );
                assert_eq!(seen.outcome == Outcome::Failed, meta.err.is_some());
            }
        }
    });
}

#[test]
fn a_transaction_that_is_cut_short_is_an_error() {
    let content =
        proto::SubscribeUpdateTransaction { transaction: Some(sample()), slot: SLOT, bank_id: 0 };
    let update_oneof = Some(UpdateOneof::Transaction(content));
    let frame = proto::SubscribeUpdate { update_oneof, ..Default::default() }.encode_to_vec();
    for length in 1..frame.len() {
        assert_eq!(fault(&frame[..length]), Fault::Truncated);
        assert!(peek(&frame[..length]).is_err());
    }
}

#[test]
fn broken_transactions_get_an_error_that_names_the_cause() {
    type Spoiler = fn(&mut Info);
    let cases: [(Spoiler, &str); 10] = [
        (|info| info.transaction = None, "`transaction` is missing"),
        (|info| info.transaction.as_mut().unwrap().signatures.clear(), "`signatures` is missing"),
        (|info| message_of(info).account_keys[0].push(0), "a key of 32 bytes"),
        (
            |info| message_of(info).account_keys.resize(300, vec![0; 32]),
            "more than 256 account keys",
        ),
        (
            |info| message_of(info).instructions[0].accounts.push(255),
            "account index is out of range",
        ),
        (
            |info| message_of(info).instructions.resize(5000, Default::default()),
            "more than 4096 instructions",
        ),
        (|info| meta_of(info).inner_instructions[0].index = 77, "inner instruction list"),
        (|info| meta_of(info).pre_balances.truncate(1), "one lamport balance for each key"),
        (|info| meta_of(info).post_balances.resize(1000, 0), "more than 256 lamport balances"),
        (|info| meta_of(info).log_messages.resize(2 << 20, String::new()), "log lines"),
    ];
    for (spoil, cause) in cases {
        let mut info = sample();
        spoil(&mut info);
        let told = fault(&transaction_update(&info, 0)).to_string();
        assert!(told.contains(cause), "{told} for {cause}");
    }
    for amount in ["", "-1", "1.5", "18446744073709551616"] {
        let mut info = sample();
        meta_of(&mut info).pre_token_balances[0].ui_token_amount.as_mut().unwrap().amount =
            amount.into();
        assert!(matches!(
            fault(&transaction_update(&info, 0)),
            Fault::Missing(_) | Fault::Expected(_)
        ));
    }
    let twice = transaction_update(&sample(), 0).repeat(2);
    assert_eq!(fault(&twice), Fault::Expected("a message in one piece"));
    let unplaced =
        proto::SubscribeUpdateTransaction { transaction: Some(sample()), ..Default::default() };
    assert_eq!(fault(&update(UpdateOneof::Transaction(unplaced))), Fault::NoSlot);
}

#[test]
fn slot_statuses_become_notices() {
    use proto::SlotStatus::*;
    let reached = |commitment| Some(SlotStatus::Reached(commitment));
    for (code, status) in [
        (SlotProcessed as i32, reached(Commitment::Processed)),
        (SlotConfirmed as i32, reached(Commitment::Confirmed)),
        (SlotFinalized as i32, reached(Commitment::Finalized)),
        (SlotCreatedBank as i32, Some(SlotStatus::Started)),
        (SlotDead as i32, Some(SlotStatus::Dead)),
        (SlotFirstShredReceived as i32, None),
        (SlotCompleted as i32, None),
        (99, None),
    ] {
        for (parent, bank_id, bank) in [(Some(7), Some(4), Some(4)), (None, Some(0), None)] {
            let sent = proto::SubscribeUpdateSlot {
                slot: 9,
                parent,
                status: code,
                dead_error: None,
                bank_id,
            };
            let frame = update(UpdateOneof::Slot(sent));
            let notice = status.map(|status| Notice::Slot { slot: 9, parent, status, bank });
            assert_eq!(everything().protobuf(&frame).unwrap().notices, Vec::from_iter(notice));
            assert_eq!(update_slot(&frame), Some(9));
        }
    }
}

#[test]
fn a_block_gives_its_contents_and_then_the_notice_that_its_meta_gives() {
    let account = proto::SubscribeUpdateAccountInfo {
        pubkey: vec![1; 32],
        lamports: 5,
        owner: vec![2; 32],
        executable: true,
        rent_epoch: u64::MAX,
        data: vec![3; 200],
        write_version: 8,
        txn_signature: Some(vec![4; 64]),
    };
    let block = proto::SubscribeUpdateBlock {
        slot: SLOT,
        blockhash: base58([5; 32]),
        block_time: Some(proto::UnixTimestamp { timestamp: 1_800_000_000 }),
        block_height: Some(proto::BlockHeight { block_height: 77 }),
        parent_slot: SLOT - 3,
        parent_blockhash: base58([6; 32]),
        transactions: (0..3)
            .map(|seed| generate::transaction(&mut Rng::with_seed(seed)).info)
            .collect(),
        accounts: vec![account.clone()],
        executed_transaction_count: 1000,
        bank_id: 12,
        ..Default::default()
    };
    let meta = proto::SubscribeUpdateBlockMeta {
        slot: SLOT,
        blockhash: block.blockhash.clone(),
        block_time: block.block_time,
        block_height: block.block_height,
        parent_slot: block.parent_slot,
        parent_blockhash: block.parent_blockhash.clone(),
        executed_transaction_count: 1000,
        bank_id: 12,
        ..Default::default()
    };
    let read = |content| {
        let frame = update(content);
        assert_eq!(update_slot(&frame), Some(SLOT));
        everything().protobuf(&frame).unwrap()
    };
    let whole = read(UpdateOneof::Block(block.clone()));
    let transactions =
        block.transactions.iter().map(|info| Seen { bank: Some(12), ..expected(info, SLOT) });
    assert_eq!(whole.transactions, transactions.collect::<Vec<_>>());
    let (hash, parent_hash) = (Some(Key([5; 32])), Some(Key([6; 32])));
    let (time, height, bank) = (Some(1_800_000_000), Some(77), Some(12));
    let info = BlockInfo { slot: SLOT, parent: SLOT - 3, hash, parent_hash, time, height, bank };
    assert_eq!(whole.notices, [Notice::Block(info)]);
    assert_eq!(read(UpdateOneof::BlockMeta(meta.clone())).notices, whole.notices);

    let (address, owner, signature) = (Key([1; 32]), Key([2; 32]), Some(Signature([4; 64])));
    let bare = AccountUpdate {
        slot: SLOT,
        address,
        owner,
        lamports: 5,
        executable: true,
        data: &[],
        signature,
    };
    assert_eq!(whole.accounts, [(bare, vec![3; 200])]);
    let alone =
        proto::SubscribeUpdateAccount { account: Some(account), slot: SLOT, ..Default::default() };
    assert_eq!(read(UpdateOneof::Account(alone)).accounts, whole.accounts);

    for parent_slot in [0, SLOT, SLOT + 1] {
        let frame = update(UpdateOneof::BlockMeta(proto::SubscribeUpdateBlockMeta {
            parent_slot,
            ..meta.clone()
        }));
        assert_eq!(fault(&frame), Fault::WrongSlot { slot: SLOT, parent: parent_slot });
    }
}

#[test]
fn other_updates_tell_the_visitor_nothing() {
    let entry = proto::SubscribeUpdateEntry { slot: 9, index: 3, ..Default::default() };
    for (frame, kind) in [
        (update(UpdateOneof::Ping(Default::default())), Some(Peek::Ping)),
        (update(UpdateOneof::Pong(Default::default())), Some(Peek::Pong)),
        (update(UpdateOneof::Entry(entry)), Some(Peek::About(9))),
        (Vec::new(), None),
    ] {
        let read = everything().protobuf(&frame).unwrap();
        assert!(read.notices.is_empty() && read.selections.is_empty() && read.accounts.is_empty());
        assert_eq!(peek(&frame).ok(), kind);
    }
}
