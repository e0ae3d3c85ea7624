use std::{fs::File, path::PathBuf};

use super::{
    Parcel, Place, SpoolError, at,
    segment::{HEADER_LENGTH, read_record, record_length},
    segment_path,
};

/// The reading end of a spool. It shares nothing with the writing end but the files.
pub struct Reader {
    folder: PathBuf,
    /// Batches below this number are an earlier run's, whose tokens mean nothing now.
    first_of_this_run: u64,
    cursor: Option<Cursor>,
}

struct Cursor {
    path: PathBuf,
    file: File,
    offset: u64,
    next: Place,
}

impl Reader {
    pub(super) fn new(folder: PathBuf, first_of_this_run: u64) -> Self {
        Self { folder, first_of_this_run, cursor: None }
    }

    pub fn read(&mut self, place: Place) -> Result<Parcel, SpoolError> {
        let leads_there = |cursor: &Cursor| {
            cursor.next.segment == place.segment && cursor.next.number <= place.number
        };
        let cursor = match self.cursor.take().filter(leads_there) {
            Some(cursor) => cursor,
            None => {
                let path = segment_path(&self.folder, place.segment);
                let file = File::open(&path).map_err(at(&path))?;
                let next = Place { number: place.segment, ..place };
                Cursor { path, file, offset: HEADER_LENGTH, next }
            }
        };
        let Cursor { path, file, offset, next } = self.cursor.insert(cursor);
        loop {
            let parcel = read_record(file, *offset, next.number).map_err(at(path))?;
            let parcel = parcel
                .ok_or_else(|| SpoolError::Damaged { path: path.clone(), offset: *offset })?;
            *offset += record_length(&parcel);
            next.number += 1;
            if parcel.number == place.number {
                let is_inherited = parcel.number < self.first_of_this_run;
                return Ok(if is_inherited {
                    Parcel { token_before: 0, token: 0, ..parcel }
                } else {
                    parcel
                });
            }
        }
    }

    /// Closes the file, whose space would otherwise stay taken after it is deleted.
    pub fn rest(&mut self) {
        self.cursor = None;
    }
}
