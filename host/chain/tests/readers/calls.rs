//! The call tree, and which call wrote each log line.

use fastrand::Rng;
use slotweir_chain::{Call, LogKind, Parts};
use yellowstone_grpc_proto::prelude as proto;

use crate::{
    generate::{self, Generated, for_seeds, message_of, meta_of, transaction_update},
    oracle::Info,
    seen::{Collector, Derived},
    spelling::base58,
};

fn derive(info: &Info, parts: Parts) -> Derived {
    Collector::of(parts).protobuf(&transaction_update(info, 0)).unwrap().derived.remove(0)
}

fn tree(calls: &[Call]) -> Vec<(u8, Option<u16>)> {
    calls.iter().map(|call| (call.height, call.parent)).collect()
}

fn forget_heights(info: &mut Info) {
    let calls = meta_of(info).inner_instructions.iter_mut().flat_map(|list| &mut list.instructions);
    calls.for_each(|call| call.stack_height = None);
}

/// One top-level call to key 1 with inner calls to key 2. `{1}` and `{2}` in logs stand for those keys.
fn with_heights(heights: &[Option<u32>], logs: &[&str]) -> Info {
    let mut info = generate::transaction(&mut Rng::with_seed(0)).info;
    let message = message_of(&mut info);
    message.instructions =
        vec![proto::CompiledInstruction { program_id_index: 1, ..Default::default() }];
    let [one, two] = [1, 2].map(|index| base58(&message.account_keys[index]));
    let instructions = heights.iter().map(|&stack_height| proto::InnerInstruction {
        program_id_index: 2,
        stack_height,
        ..Default::default()
    });
    let meta = meta_of(&mut info);
    meta.inner_instructions =
        vec![proto::InnerInstructions { index: 0, instructions: instructions.collect() }];
    meta.log_messages =
        logs.iter().map(|line| line.replace("{1}", &one).replace("{2}", &two)).collect();
    info
}

#[test]
fn any_tree_and_its_logs_are_recovered_with_or_without_heights() {
    for_seeds(400, |rng| {
        let Generated { mut info, tree: expected, written } = generate::transaction(rng);
        let with_heights = derive(&info, Parts::LOGS);
        assert_eq!(
            (tree(&with_heights.calls), &with_heights.written),
            (expected.clone(), &written)
        );
        for (at, call) in with_heights.calls.iter().enumerate() {
            let below = expected[at + 1..].iter().take_while(|(height, _)| *height > call.height);
            assert_eq!(usize::from(call.end), at + 1 + below.count());
            assert!(call.fully_logged && !call.uncertain);
        }
        forget_heights(&mut info);
        assert_eq!(derive(&info, Parts::LOGS), with_heights);
        assert_eq!(tree(&derive(&info, Parts::empty()).calls), expected);
    });
}

#[test]
fn after_a_truncation_nothing_is_credited_or_claimed_wrongly() {
    for_seeds(1000, |rng| {
        let Generated { mut info, written, .. } = generate::transaction(rng);
        let truth = derive(&info, Parts::LOGS).calls;
        // A node drops each line that does not fit, and keeps later ones that do.
        let logs = &mut meta_of(&mut info).log_messages;
        let later = logs.split_off(rng.usize(..logs.len()));
        logs.push("Log truncated".into());
        logs.extend(later.into_iter().skip(1).filter(|_| rng.bool()));
        if rng.bool() {
            forget_heights(&mut info);
        }
        let derived = derive(&info, Parts::LOGS);
        assert!(written.starts_with(&derived.written));
        for (at, (call, truth)) in (0..).zip(derived.calls.iter().zip(truth)) {
            let lines =
                |written: &[(u16, _, _)]| written.iter().filter(|line| line.0 == at).count();
            assert!(!call.fully_logged || lines(&derived.written) == lines(&written));
            let place = |call: &Call| (call.height, call.parent, call.end);
            assert!(call.uncertain || place(call) == place(&truth), "{call:?} is really {truth:?}");
        }
    });
}

#[test]
fn nested_calls_get_exact_parents() {
    let calls = derive(&with_heights(&[2, 3, 3, 2, 3].map(Some), &[]), Parts::all()).calls;
    let parents: Vec<_> = calls.iter().map(|call| call.parent).collect();
    assert_eq!(parents, [None, Some(0), Some(1), Some(1), Some(0), Some(4)]);
    assert_eq!(calls.iter().map(|call| call.end).collect::<Vec<_>>(), [6, 4, 3, 4, 6, 6]);
}

#[test]
fn odd_heights_lose_no_call() {
    let heights = [None, Some(0), Some(9), Some(1), Some(u32::MAX), Some(2)];
    let calls = derive(&with_heights(&heights, &[]), Parts::all()).calls;
    assert_eq!((calls.len(), calls[0].end), (7, 7));
    assert!(
        (0..).zip(&calls).skip(1).all(|(at, call)| call.parent.is_some_and(|parent| parent < at))
    );
}

#[test]
fn a_program_cannot_end_a_call_or_write_as_another() {
    let logs = [
        "Program {1} invoke [1]",
        "Program log: {2} invoke [2]",
        "Program data: forged",
        "Program {2} invoke [2]",
        "Program log: {2} success",
        "Program log: x failed",
        "Program return: {2} AQ==",
        "Program data: real",
        "Program {2} success",
        "Program {1} success",
    ];
    let written = derive(&with_heights(&[Some(2)], &logs), Parts::LOGS).written;
    let data = written.iter().filter(|line| line.1 == LogKind::Data).map(|line| (line.0, &*line.2));
    assert_eq!(data.collect::<Vec<_>>(), [(0, "forged"), (1, "real")]);
}

#[test]
fn a_precompile_that_logs_nothing_does_not_shift_the_credit() {
    let logs = ["Program {1} invoke [1]", "Program log: mine", "Program {1} success"];
    let mut info = with_heights(&[], &logs);
    let precompile = proto::CompiledInstruction { program_id_index: 3, ..Default::default() };
    message_of(&mut info).instructions.insert(0, precompile);
    assert_eq!(derive(&info, Parts::LOGS).written, [(1, LogKind::Text, "mine".into())]);
}

#[test]
fn logs_that_do_not_match_the_calls_are_credited_to_nobody() {
    let logs = ["Program {2} invoke [1]", "Program data: AQ==", "Program {2} success"];
    let derived = derive(&with_heights(&[Some(2)], &logs), Parts::LOGS);
    assert!(derived.written.is_empty() && derived.calls.iter().all(|call| !call.fully_logged));
}
