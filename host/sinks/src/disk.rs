//! File operations that the spool and the sinks share.

use std::{
    fs::{self, File, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

/// Opens a file, first making it and its folders, if need be, so that they outlast a power cut.
pub fn create_durably(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = options.create(true).open(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|folder| File::open(folder)?.sync_all())?;
    Ok(file)
}

/// A folder that does not exist has none.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    or_absent(fs::read_dir(folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect()))
}

pub fn or_absent<T: Default>(result: io::Result<T>) -> io::Result<T> {
    result.or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(T::default()),
        _ => Err(error),
    })
}

pub fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}
