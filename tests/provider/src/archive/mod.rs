//! Old Faithful: its files, written from blocks, and a server for them.

mod bincode;
mod car;
mod server;

pub use car::{CarWriter, Checksum, Metadata, Style, write_epochs};
pub use server::{ArchiveFault, ArchiveServer, Download};
