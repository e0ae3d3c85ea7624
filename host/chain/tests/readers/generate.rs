//! Seeded transactions of every version, with the call tree and the logs that belong together.

use fastrand::Rng;
use prost::Message;
use slotweir_chain::{LogKind, Slot};
use yellowstone_grpc_proto::prelude::{self as proto, subscribe_update::UpdateOneof};

use crate::{
    oracle::{Info, TOKEN, TOKEN_2022},
    spelling::base58,
};

pub const SLOT: Slot = 400_000_000;

pub struct Generated {
    pub info: Info,
    /// For each call in execution order: its height and its caller.
    pub tree: Vec<(u8, Option<u16>)>,
    pub written: Vec<(u16, LogKind, String)>,
}

/// Runs a property on many seeds. The test's output names the last one tried.
pub fn for_seeds(count: u64, property: impl Fn(&mut Rng)) {
    for seed in 0..count {
        println!("seed {seed}");
        property(&mut Rng::with_seed(seed));
    }
}

pub fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    (0..length).map(|_| rng.u8(..)).collect()
}

fn several<T>(rng: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| one(rng)).collect()
}

/// Of every length in bits, so that every varint length occurs.
fn amount(rng: &mut Rng) -> u64 {
    rng.u64(..).unbounded_shr(rng.u32(..=64))
}

/// Text that is hard on a scanner, or poses as the runtime's own.
pub fn awkward_text(rng: &mut Rng) -> String {
    let pieces = [
        "\"",
        "\\",
        "\\\\",
        "{",
        "}",
        "[",
        "]",
        ",",
        "\n",
        "\0",
        "é",
        "🦀",
        "abcdefgh",
        " success",
        " invoke [2]",
        " failed",
        "Log truncated",
    ];
    several(rng, 30, |rng| rng.choice(pieces).unwrap()).concat()
}

/// Flips, drops, repeats or cuts off some bytes.
pub fn damage(rng: &mut Rng, frame: &[u8]) -> Vec<u8> {
    let mut frame = frame.to_vec();
    for _ in 0..rng.usize(1..4) {
        let at = rng.usize(..frame.len());
        let span = at..frame.len().min(at + rng.usize(1..40));
        match rng.u8(..6) {
            0 => frame[at] = rng.u8(..),
            1 => frame[at] ^= 1 << rng.u8(..8),
            2 => frame[at] = rng.choice(*b"0129\"\\[]{},:-n").unwrap(),
            3 => drop(frame.splice(span, *b"1")),
            4 => drop(frame.splice(at..at, frame[span].to_vec())),
            _ => frame.truncate(at + 1),
        }
    }
    frame
}

pub fn update(content: UpdateOneof) -> Vec<u8> {
    let filters = vec!["name".into()];
    proto::SubscribeUpdate {
        filters,
        update_oneof: Some(content),
        created_at: Some(Default::default()),
    }
    .encode_to_vec()
}

pub fn transaction_update(info: &Info, bank_id: u64) -> Vec<u8> {
    let transaction = Some(info.clone());
    update(UpdateOneof::Transaction(proto::SubscribeUpdateTransaction {
        transaction,
        slot: SLOT,
        bank_id,
    }))
}

pub fn message_of(info: &mut Info) -> &mut proto::Message {
    info.transaction.as_mut().unwrap().message.as_mut().unwrap()
}

pub fn meta_of(info: &mut Info) -> &mut proto::TransactionStatusMeta {
    info.meta.as_mut().unwrap()
}

pub fn transaction(rng: &mut Rng) -> Generated {
    let (version, signers) = (rng.u8(..3), rng.u32(1..4));
    let mut message = proto::Message {
        header: Some(proto::MessageHeader {
            num_required_signatures: signers,
            num_readonly_signed_accounts: rng.u32(..signers),
            num_readonly_unsigned_accounts: rng.u32(..3),
        }),
        account_keys: (0..rng.usize(6..20)).map(|_| bytes(rng, 32)).collect(),
        recent_blockhash: bytes(rng, 32),
        versioned: version > 0,
        config: (version == 2).then(|| proto::TransactionConfig {
            priority_fee: rng.bool().then(|| amount(rng)),
            compute_unit_limit: rng.bool().then(|| rng.u32(..)),
            loaded_accounts_data_size_limit: rng.bool().then(|| rng.u32(..)),
            heap_size: rng.bool().then(|| rng.u32(32..=256) * 1024),
        }),
        ..Default::default()
    };
    let mut meta = record(rng);
    for _ in 0..if version == 1 { rng.usize(..4) } else { 0 } {
        let [writable_indexes, readonly_indexes] =
            [(); 2].map(|()| several(rng, 30, |rng| rng.u8(..)));
        meta.loaded_writable_addresses.extend(writable_indexes.iter().map(|_| bytes(rng, 32)));
        meta.loaded_readonly_addresses.extend(readonly_indexes.iter().map(|_| bytes(rng, 32)));
        let account_key = bytes(rng, 32);
        let lookup =
            proto::MessageAddressTableLookup { account_key, writable_indexes, readonly_indexes };
        message.address_table_lookups.push(lookup);
    }
    let keys = message.account_keys.len()
        + meta.loaded_writable_addresses.len()
        + meta.loaded_readonly_addresses.len();
    [meta.pre_balances, meta.post_balances] =
        [(); 2].map(|()| (0..keys).map(|_| amount(rng)).collect());
    [meta.pre_token_balances, meta.post_token_balances] = token_balances(rng, keys);
    let mut run = Run { rng, message, meta, keys, tree: Vec::new(), written: Vec::new() };
    for _ in 0..run.rng.usize(1..5) {
        run.call(1, None);
    }
    let Run { rng, message, meta, tree, written, .. } = run;
    let signatures: Vec<_> = (0..signers).map(|_| bytes(rng, 64)).collect();
    let info = Info {
        signature: signatures[0].clone(),
        is_vote: false,
        transaction: Some(proto::Transaction { signatures, message: Some(message) }),
        meta: Some(meta),
        index: rng.u64(..3) * rng.u64(..3000),
    };
    Generated { info, tree, written }
}

fn record(rng: &mut Rng) -> proto::TransactionStatusMeta {
    let error = br#"{"InstructionError":[2,{"Custom":6001}]}"#;
    proto::TransactionStatusMeta {
        err: (rng.u8(..5) == 0).then(|| proto::TransactionError { err: error.into() }),
        fee: amount(rng),
        rewards: several(rng, 2, |rng| proto::Reward {
            pubkey: base58(bytes(rng, 32)),
            lamports: rng.i64(..) >> rng.u32(..64),
            post_balance: amount(rng),
            reward_type: rng.i32(0..=6),
            commission: if rng.bool() { rng.u8(..=100).to_string() } else { String::new() },
            ..Default::default()
        }),
        return_data: rng.bool().then(|| proto::ReturnData {
            program_id: bytes(rng, 32),
            data: several(rng, 20, |rng| rng.u8(..)),
        }),
        compute_units_consumed: rng.bool().then(|| amount(rng)),
        cost_units: rng.bool().then(|| amount(rng)),
        ..Default::default()
    }
}

/// Accounts appear, vanish, and change their mint or owner.
fn token_balances(rng: &mut Rng, keys: usize) -> [Vec<proto::TokenBalance>; 2] {
    let names = [(); 3].map(|()| base58(bytes(rng, 32)));
    let kinds = [(TOKEN, 6), (TOKEN_2022, 9), ("", 0)];
    [(); 2].map(|()| {
        let accounts: Vec<_> = (0..keys as u32).filter(|_| rng.u8(..4) == 0).collect();
        let balance = |account_index| {
            let mint = rng.usize(..3);
            proto::TokenBalance {
                account_index,
                mint: names[mint].clone(),
                owner: names.get(rng.usize(..4)).cloned().unwrap_or_default(),
                program_id: kinds[mint].0.into(),
                ui_token_amount: Some(proto::UiTokenAmount {
                    ui_amount: rng.f64(),
                    decimals: kinds[mint].1,
                    amount: amount(rng).to_string(),
                    ui_amount_string: "0.5".into(),
                }),
            }
        };
        accounts.into_iter().map(balance).collect()
    })
}

struct Run<'a> {
    rng: &'a mut Rng,
    message: proto::Message,
    meta: proto::TransactionStatusMeta,
    keys: usize,
    tree: Vec<(u8, Option<u16>)>,
    written: Vec<(u16, LogKind, String)>,
}

impl Run<'_> {
    fn call(&mut self, height: u8, caller: Option<u16>) {
        // Few programs, so that one often calls itself.
        let (program_id_index, keys) = (self.rng.u32(1..4), self.keys);
        let accounts = several(self.rng, 20, |rng| rng.usize(..keys) as u8);
        let longest = self.rng.choice([0, 9, 9, 200]).unwrap();
        let data = several(self.rng, longest, |rng| rng.u8(..) * u8::from(rng.bool()));
        if height == 1 {
            self.message.instructions.push(proto::CompiledInstruction {
                program_id_index,
                accounts,
                data,
            });
        } else {
            let (lists, index) =
                (&mut self.meta.inner_instructions, self.message.instructions.len() as u32 - 1);
            if lists.last().is_none_or(|list| list.index != index) {
                lists.push(proto::InnerInstructions { index, instructions: Vec::new() });
            }
            let stack_height = Some(height.into());
            let call = proto::InnerInstruction { program_id_index, accounts, data, stack_height };
            lists.last_mut().unwrap().instructions.push(call);
        }
        let (this, program) =
            (self.tree.len() as u16, base58(&self.message.account_keys[program_id_index as usize]));
        self.tree.push((height, caller));
        self.meta.log_messages.push(format!("Program {program} invoke [{height}]"));
        for _ in 0..self.rng.usize(..4) {
            let (kind, word, text) = match self.rng.u8(..5) {
                0 | 1 if height < 5 => {
                    self.call(height + 1, Some(this));
                    continue;
                }
                2 => (LogKind::Data, "data", "AAEC AwQ=".into()),
                3 => (LogKind::Text, "log", format!("Program {program} success")),
                _ => (LogKind::Text, "log", awkward_text(self.rng)),
            };
            self.meta.log_messages.push(format!("Program {word}: {text}"));
            self.written.push((this, kind, text));
        }
        self.meta
            .log_messages
            .push(format!("Program {program} consumed 10 of 200000 compute units"));
        self.meta.log_messages.push(format!("Program {program} success"));
    }
}
