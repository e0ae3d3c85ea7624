//! Makes a file end at a line break before events are appended to it.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
};

use serde::de::IgnoredAny;

/// Above the longest event, which is a 10 MiB account in base64.
const LONGEST_LINE: u64 = 32 << 20;

/// Cuts off an event that a crash tore: it was not acknowledged, so it will come again. Anything
/// else on an unfinished last line is someone's data, and is kept.
pub fn mend(mut file: &File) -> io::Result<()> {
    let length = file.metadata()?.len();
    let read_last = |count: u64| {
        let mut bytes = vec![0; count.min(length) as usize];
        file.read_exact_at(&mut bytes, length - count.min(length)).map(|()| bytes)
    };
    if matches!(read_last(1)?[..], [] | [b'\n']) {
        return Ok(());
    }
    match torn_length(&read_last(LONGEST_LINE)?) {
        Some(torn) => file.set_len(length - torn as u64),
        None => file.write_all(b"\n"),
    }
}

fn torn_length(end_of_file: &[u8]) -> Option<usize> {
    let mut lines = end_of_file.rsplit(|byte| *byte == b'\n');
    let last = lines.next()?;
    let is_ours = match opening(last) {
        Opening::Event => true,
        Opening::TooShort => lines.next().is_none_or(|line| opening(line) == Opening::Event),
        Opening::Foreign => false,
    };
    (is_ours && serde_json::from_slice::<IgnoredAny>(last).is_err()).then_some(last.len())
}

#[derive(PartialEq)]
enum Opening {
    Event,
    TooShort,
    Foreign,
}

/// Every event opens with its kind, its id and its slot.
fn opening(mut line: &[u8]) -> Opening {
    for literal in [&br#"{"kind":""#[..], br#"","id":""#, br#"","slot":"#] {
        let Some(rest) = line.strip_prefix(literal) else {
            return if literal.starts_with(line) { Opening::TooShort } else { Opening::Foreign };
        };
        line = &rest[rest.iter().take_while(|byte| **byte != b'"').count()..];
    }
    Opening::Event
}

#[cfg(test)]
mod tests {
    use slotweir_events::{Encoder, Format, Stamp, State};

    use super::*;

    fn mended(content: &[u8]) -> Vec<u8> {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(content).unwrap();
        mend(file.as_file()).unwrap();
        std::fs::read(file.path()).unwrap()
    }

    #[test]
    fn events_torn_at_any_byte_leave_whole_lines() {
        let mut encoder = Encoder::new(Format::Json);
        (7..9).for_each(|slot| encoder.state(&State::Rollback { slot }, &Stamp::default()));
        let batch = encoder.take();
        let lines = batch.payloads();
        for cut in 0..lines.len() {
            // A line that lacks only its break is whole.
            let whole =
                lines[..=cut].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
            assert_eq!(mended(&lines[..cut]), lines[..whole], "cut at {cut}");
        }
    }

    #[test]
    fn a_foreign_last_line_is_kept() {
        for content in [
            "notes",
            "a,b\n1,2",
            "[\n{",
            r#"{"kind":"Pod","apiVersion":"#,
            r#"{"kind":"order","id":"7","total":"#,
            r#"{"kind":"swap","id":"7","slot":1}"#,
        ] {
            assert_eq!(mended(content.as_bytes()), format!("{content}\n").as_bytes());
        }
    }
}
