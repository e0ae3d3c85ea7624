//! Which slots are meant: by number or by date, whole or one shard.

use std::{ops::Range, str::FromStr};

use anyhow::{Context, ensure};
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use slotweir_chain::{MAX_SLOT, Slot};
use slotweir_history::History;

/// Stands for the end of a range that has none.
pub const NO_END: Slot = MAX_SLOT;

#[derive(clap::Args)]
pub struct RangeArguments {
    /// The first slot
    #[arg(long, value_name = "N", conflicts_with = "since", value_parser = clap::value_parser!(Slot).range(..NO_END - 1))]
    from_slot: Option<Slot>,
    /// The last slot, which is included
    #[arg(long, value_name = "N", conflicts_with = "until", value_parser = clap::value_parser!(Slot).range(..NO_END - 1))]
    to_slot: Option<Slot>,
    /// Start with the first block at or after this: 2025-03-01, or 2025-03-01T12:00:00+01:00. UTC unless stated
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Stop before the first block at or after this
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Do only part I of N equal parts of the range, counted from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Print the bytes and calls that it would cost, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Debug, Clone, Copy)]
struct Shard {
    number: u32,
    count: u32,
}

impl RangeArguments {
    pub fn has_start(&self) -> bool {
        self.from_slot.is_some() || self.since.is_some()
    }

    pub fn has_end(&self) -> bool {
        self.to_slot.is_some() || self.until.is_some()
    }

    /// `start` holds if none is given. A shard of a short range may be empty.
    pub async fn slots(&self, history: &History, start: Slot) -> anyhow::Result<Range<Slot>> {
        ensure!(
            (self.has_start() && self.has_end()) || !(self.shard.is_some() || self.dry_run),
            "--shard and --dry-run need both ends of the range"
        );
        let slot_at = async |option: &str, time: Timestamp| {
            let slot = history
                .slot_at(time.as_second())
                .await
                .with_context(|| format!("{option} {time}"))?;
            tracing::info!("{time} is slot {slot}");
            anyhow::Ok(slot)
        };
        let start = match self.since {
            Some(time) => slot_at("--since", time).await?,
            None => self.from_slot.unwrap_or(start),
        };
        let end = match self.until {
            Some(time) => slot_at("--until", time).await?,
            None => self.to_slot.map_or(NO_END, |last| last + 1),
        };
        ensure!(
            start < end,
            "the range is empty: it starts at slot {start}, and ends before slot {end}"
        );
        Ok(self.shard.map_or(start..end, |shard| shard.of(start..end)))
    }
}

impl Shard {
    fn of(self, slots: Range<Slot>) -> Range<Slot> {
        let length = u128::from(slots.end - slots.start);
        let bound =
            |part: u32| slots.start + (length * u128::from(part) / u128::from(self.count)) as u64;
        bound(self.number - 1)..bound(self.number)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(number, count): (&str, &str)| {
            Some(Self { number: number.parse().ok()?, count: count.parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse);
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .ok_or("write I/N, with I from 1 to N, such as 1/4")
    }
}

fn parse_time(text: &str) -> anyhow::Result<Timestamp> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>()?);
    let time = text.parse().or_else(|_| in_utc());
    time.ok().context("write a date as 2025-03-01, or a time as 2025-03-01T12:00:00Z")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_cover_a_range_once_and_evenly() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (start, length, count) = (rng.u64(..NO_END / 2), rng.u64(1..5000), rng.u32(1..40));
            let mut next = start;
            for number in 1..=count {
                let part = Shard { number, count }.of(start..start + length);
                assert_eq!(part.start, next);
                assert!((part.end - part.start).abs_diff(length / u64::from(count)) <= 1);
                next = part.end;
            }
            assert_eq!(next, start + length);
        }
        assert!(
            ["0/4", "5/4", "1/0", "2", "1/x"].iter().all(|text| text.parse::<Shard>().is_err())
        );
    }

    #[test]
    fn dates_are_utc_unless_they_say_otherwise() {
        let second = |text| parse_time(text).map(|time| time.as_second()).ok();
        for text in
            ["2025-03-01", "2025-03-01 00:00", "2025-03-01T00:00:00Z", "2025-03-01T01:00:00+01:00"]
        {
            assert_eq!(second(text), Some(1_740_787_200), "{text}");
        }
        assert_eq!((second("01/03/2025"), second("2025-02-30")), (None, None));
    }
}
