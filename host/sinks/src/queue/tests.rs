//! The queue and a real spool, stepped by hand against a model, with no threads.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use fastrand::Rng;
use slotweir_events::{Encoder, Format, Stamp, State};
use tempfile::TempDir;

use super::*;
use crate::{
    backlog::Backlog,
    spool::{Reader, Spool, SpoolError, segment_files},
};

const MEMORY: u64 = 3_000;
const DISK: u64 = 12_000;

fn batch(slots: std::ops::Range<Slot>) -> Encoded {
    let mut encoder = Encoder::new(Format::Json);
    slots.for_each(|slot| encoder.state(&State::Rollback { slot }, &Stamp::default()));
    encoder.take()
}

/// One life of the process.
struct Run {
    backlog: Backlog,
    spool: Spool,
    reader: Reader,
}

impl Run {
    fn start(folder: &Path, format: Format, disk: u64) -> Result<Self, SpoolError> {
        let spool = Spool::open(folder.to_owned(), format, disk)?;
        let queue = Queue::new(MEMORY, disk, spool.holdings());
        let backlog = Backlog::new("test".into(), queue, Arc::new(|| ()));
        Ok(Self { backlog, reader: spool.reader(), spool })
    }

    fn queue<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        self.backlog.update(|state| change(&mut state.queue))
    }

    fn push(&self, token: u64, batch: &Encoded) -> bool {
        self.queue(|queue| queue.push(token, batch.clone(), Instant::now())).is_ok()
    }

    fn tend(&mut self, should_spill: bool) -> usize {
        self.backlog.tend(&mut self.spool, should_spill)
    }

    fn take(&mut self) -> Option<Parcel> {
        self.backlog.take(&mut self.reader).unwrap()
    }

    fn take_all(&mut self) -> Vec<Encoded> {
        std::iter::from_fn(|| self.take()).map(|parcel| parcel.batch).collect()
    }
}

fn files(folder: &Path) -> Vec<PathBuf> {
    segment_files(folder).unwrap().into_iter().map(|(_, path)| path).collect()
}

/// The unacknowledged batches in order, each with its token, which is 0 for an earlier run's.
#[derive(Default)]
struct Model {
    pending: VecDeque<(u64, Encoded)>,
    in_flight: Vec<u64>,
    /// The tokens accepted in this run.
    tokens: Vec<u64>,
}

impl Model {
    /// The last token accepted before the pending batch at this place.
    fn token_before(&self, at: usize) -> u64 {
        let limit = self.pending.get(at).map_or(u64::MAX, |(token, _)| *token);
        self.tokens.iter().copied().rfind(|token| *token < limit).unwrap_or(0)
    }
}

/// Ends a run in the middle of a spill, which may have got as far as any byte.
fn crash_while_spilling(mut run: Run, folder: &Path, rng: &mut Rng) {
    run.tend(false);
    let read_last = || files(folder).pop().map(|path| (fs::read(&path).unwrap(), path));
    let before = read_last();
    if run.tend(true) == 0 {
        return;
    }
    let (mut bytes, path) = read_last().unwrap();
    let mut old =
        before.filter(|(_, old)| *old == path).map(|(bytes, _)| bytes).unwrap_or_default();
    // A new segment would need the header that it had before its records, so it is torn earlier.
    bytes.truncate(if old.is_empty() {
        rng.usize(..48)
    } else {
        rng.usize(old.len()..=bytes.len())
    });
    old.extend(&bytes[old.len()..]);
    fs::write(path, old).unwrap();
}

fn random_life(seed: u64) -> (u32, u32) {
    let mut rng = Rng::with_seed(seed);
    let folder = TempDir::new().unwrap();
    let start = || Run::start(folder.path(), Format::Json, DISK).unwrap();
    let (mut run, mut model) = (start(), Model::default());
    let (mut token, mut slot, mut progress) = (0, 0, Progress::default());
    let (mut times_full, mut times_inherited) = (0, 0);
    let acknowledge_share = rng.u32(1..30);
    for _ in 0..300 {
        match rng.u32(..80 + acknowledge_share) {
            0..36 => {
                let count = if rng.u8(..40) == 0 { 100 } else { rng.u64(..5) };
                let batch = batch(slot..slot + count);
                (token, slot) = (token + rng.u64(1..3), slot + count);
                if run.push(token, &batch) {
                    model.tokens.push(token);
                    model.pending.extend((count > 0).then_some((token, batch)));
                } else {
                    assert!(count > 0 && !model.pending.is_empty());
                    times_full += u32::from(run.queue(|queue| queue.fill()) == 1.0);
                }
            }
            36..56 => {
                let parcel = run.take();
                let expected = model.pending.get(model.in_flight.len()).map(|(_, batch)| batch);
                assert_eq!(parcel.as_ref().map(|parcel| &parcel.batch), expected);
                model.in_flight.extend(parcel.map(|parcel| parcel.number));
            }
            56..74 => drop(run.tend(rng.u8(..4) > 0)),
            74..78 => {
                run.queue(Queue::rewind);
                model.in_flight.clear();
            }
            78..80 => {
                let durable =
                    model.pending.iter().filter(|(token, _)| *token <= progress.durable).count();
                crash_while_spilling(run, folder.path(), &mut rng);
                let kept = start().take_all();
                assert!((durable..=model.pending.len()).contains(&kept.len()));
                assert!(kept.iter().zip(&model.pending).all(|(kept, (_, batch))| kept == batch));
                times_inherited += u32::from(!kept.is_empty());
                model = Model {
                    pending: kept.into_iter().map(|batch| (0, batch)).collect(),
                    ..Model::default()
                };
                (run, token, progress) = (start(), 0, Progress::default());
            }
            _ if model.in_flight.is_empty() => {}
            _ => {
                let count = rng.usize(1..=model.in_flight.len());
                run.queue(|queue| queue.acknowledge(model.in_flight[count - 1]));
                model.in_flight.drain(..count);
                model.pending.drain(..count);
            }
        }
        let before = std::mem::replace(&mut progress, run.queue(|queue| queue.progress));
        assert!(before.acknowledged <= progress.acknowledged && before.durable <= progress.durable);
        assert!(progress.acknowledged <= progress.durable.min(model.token_before(0)));
        if model.pending.is_empty() || !model.in_flight.is_empty() {
            assert_eq!(progress.acknowledged, model.token_before(0));
        }
        let on_disk: u64 =
            files(folder.path()).iter().map(|path| path.metadata().unwrap().len()).sum();
        run.queue(|queue| {
            assert_eq!(
                progress.durable,
                model.token_before(model.pending.len() - queue.memory.len())
            );
            assert!(queue.memory_bytes <= MEMORY || queue.memory.len() == 1);
            assert_eq!(queue.spool.bytes, on_disk);
            let spooled: u64 = queue.spool.segments.iter().map(|held| held.end - held.start).sum();
            assert!(on_disk <= DISK || spooled == 1);
        });
    }
    run.take_all();
    run.queue(|queue| queue.acknowledge(u64::MAX));
    run.tend(true);
    assert_eq!((files(folder.path()).len(), run.queue(|queue| queue.fill())), (0, 0.0));
    (times_full, times_inherited)
}

#[test]
fn random_lives_with_crashes_agree_with_the_model() {
    let lives = (0..40).map(|seed| {
        std::panic::catch_unwind(|| random_life(seed)).unwrap_or_else(|_| panic!("seed {seed}"))
    });
    let (times_full, times_inherited): (Vec<u32>, Vec<u32>) = lives.unzip();
    assert!(times_full.iter().sum::<u32>() > 20 && times_inherited.iter().sum::<u32>() > 20);
}

/// One segment of three batches, and its bytes as they were after the first.
fn spooled_three() -> (TempDir, PathBuf, Vec<Encoded>, Vec<u8>) {
    let folder = TempDir::new().unwrap();
    let mut run = Run::start(folder.path(), Format::Json, 1 << 20).unwrap();
    let batches: Vec<_> = (0..3).map(|slot| batch(slot..slot + 1)).collect();
    assert!(run.push(1, &batches[0]) && run.tend(true) == 1);
    let path = files(folder.path()).remove(0);
    let after_first = fs::read(&path).unwrap();
    assert!(run.push(2, &batches[1]) && run.push(3, &batches[2]) && run.tend(true) == 2);
    (folder, path, batches, after_first)
}

#[test]
fn a_spill_torn_at_any_byte_keeps_its_whole_records() {
    let (folder, path, batches, after_first) = spooled_three();
    let added = fs::read(&path).unwrap().split_off(after_first.len());
    for cut in 0..=added.len() {
        // After a power cut the file may have its new length but not its new content.
        let zeros = vec![0; if cut % 2 == 0 { 0 } else { added.len() - cut }];
        fs::write(&path, [&after_first[..], &added[..cut], &zeros].concat()).unwrap();
        let kept = Run::start(folder.path(), Format::Json, DISK).unwrap().take_all();
        assert_eq!(kept, batches[..1 + cut / (added.len() / 2)], "cut at {cut}");
    }
}

#[test]
fn damage_to_any_synced_byte_is_an_error_that_names_the_file() {
    let (folder, path, ..) = spooled_three();
    let sound = fs::read(&path).unwrap();
    let flipped = (0..sound.len()).map(|at| {
        let mut bytes = sound.clone();
        bytes[at] ^= 0x80;
        bytes
    });
    for bytes in flipped.chain((48..sound.len()).map(|length| sound[..length].to_vec())) {
        fs::write(&path, &bytes).unwrap();
        let error = Run::start(folder.path(), Format::Json, DISK).err().unwrap().to_string();
        assert!(error.contains(path.to_str().unwrap()) && error.contains("delete it"), "{error}");
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}

#[test]
fn damage_while_running_is_found_when_read() {
    let (folder, path, ..) = spooled_three();
    let mut run = Run::start(folder.path(), Format::Json, DISK).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(run.take().is_some() && run.take().is_some());
    assert!(matches!(run.backlog.take(&mut run.reader), Err(SpoolError::Damaged { .. })));
}

#[test]
fn another_format_is_refused() {
    let (folder, ..) = spooled_three();
    let error = Run::start(folder.path(), Format::Protobuf, DISK).err().unwrap();
    assert!(error.to_string().contains("undelivered events in json"), "{error}");
}

#[test]
fn deleting_a_segment_gives_up_its_events_alone() {
    let folder = TempDir::new().unwrap();
    let mut run = Run::start(folder.path(), Format::Json, DISK).unwrap();
    let batches = [batch(0..12), batch(12..24), batch(24..36)];
    for (token, batch) in (1..).zip(&batches) {
        assert!(run.push(token, batch) && run.tend(true) == 1);
    }
    fs::remove_file(&files(folder.path())[1]).unwrap();
    let mut run = Run::start(folder.path(), Format::Json, DISK).unwrap();
    assert_eq!(run.take_all(), [batches[0].clone(), batches[2].clone()]);
    run.queue(|queue| queue.acknowledge(u64::MAX));
    assert!(run.queue(|queue| queue.is_drained()));
}

#[test]
fn only_age_or_crowding_spills() {
    let now = Instant::now();
    let folder = TempDir::new().unwrap();
    Run::start(folder.path(), Format::Json, DISK).unwrap().queue(|queue| {
        queue.push(1, batch(0..12), now).unwrap();
        assert!(!queue.should_spill(now + GRACE / 2) && queue.should_spill(now + GRACE));
        queue.push(2, batch(12..13), now).unwrap();
        assert!(queue.should_spill(now));
    });
}
