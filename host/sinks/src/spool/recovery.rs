//! Takes over a segment that an earlier run left.

use std::{
    fs::{self, File},
    path::PathBuf,
};

use slotweir_events::Format;

use super::{
    Segment, SpoolError, at,
    segment::{BadHeader, HEADER_LENGTH, Header, read_record, record_length},
};

/// `None` if it held nothing to deliver, and is now gone.
pub fn recover(path: PathBuf, first: u64, format: Format) -> Result<Option<Segment>, SpoolError> {
    let file = File::options().read(true).write(true).open(&path).map_err(at(&path))?;
    let file_length = file.metadata().map_err(at(&path))?.len();
    let discard = || fs::remove_file(&path).map(|()| None).map_err(at(&path));
    let mut header = match Header::read(&file).map_err(at(&path))? {
        Ok(header) => header,
        Err(_) if file_length <= HEADER_LENGTH => return discard(),
        Err(BadHeader::Damaged) => return Err(SpoolError::Damaged { path, offset: 0 }),
        Err(BadHeader::Version(version)) => return Err(SpoolError::Version { path, version }),
    };
    let (mut numbers, mut offset) = (first..first, HEADER_LENGTH);
    while let Some(parcel) = read_record(&file, offset, numbers.end).map_err(at(&path))? {
        offset += record_length(&parcel);
        numbers.end += 1;
    }
    if offset < header.synced_length {
        return Err(SpoolError::Damaged { path, offset });
    }
    if numbers.end <= header.first_undelivered {
        return discard();
    }
    // A terminal can show the JSON that a closed pipe left behind.
    let is_shown = format == Format::Table && header.format == Format::Json as u64;
    if header.format != format as u64 && !is_shown {
        return Err(SpoolError::Format { path, format: header.format });
    }
    if file_length > header.synced_length {
        header.synced_length = offset;
        let mended = file.set_len(offset).and_then(|()| file.sync_data());
        mended.and_then(|()| header.write(&file)).map_err(at(&path))?;
    }
    Ok(Some(Segment { path, numbers, header, file: None }))
}

pub fn format_name(stored: u64) -> &'static str {
    let names = [
        (Format::Json, "json"),
        (Format::Protobuf, "protobuf"),
        (Format::RowBinary, "ClickHouse's rows"),
        (Format::Table, "a terminal's table"),
    ];
    let known = names.into_iter().find(|(format, _)| *format as u64 == stored);
    known.map_or("an unknown format", |(_, name)| name)
}
