//! Serves a folder's files by byte range, as the archive's CDN does, and misbehaves on demand.
//!
//! It writes its own responses, as an HTTP library would refuse to send some of them.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    ops::Range,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
    thread,
};

use parking_lot::Mutex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ArchiveFault {
    /// States no length, and closes cleanly after this many whole nodes.
    CutAfterNodes(usize),
    /// States the length, and closes after this many bytes.
    CutAfterBytes(usize),
    FlippedBit,
    /// Sends the file from its start, with status 200.
    IgnoredRange,
    Status(u16),
}

#[derive(Debug, Clone)]
pub struct Download {
    pub path: String,
    pub range: Range<u64>,
}

/// Stops listening when dropped.
pub struct ArchiveServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    folder: PathBuf,
    faults: VecDeque<ArchiveFault>,
    downloads: Vec<Download>,
}

impl ArchiveServer {
    pub fn start(folder: &Path) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { folder: folder.to_owned(), ..State::default() }));
        let (address, weak) = (listener.local_addr().unwrap(), Arc::downgrade(&state));
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| weak.strong_count() > 0) {
                let weak = weak.clone();
                thread::spawn(move || serve(&stream, &weak));
            }
        });
        Self { address, state }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Spoils the next requests for a `.car` file.
    pub fn fail(&self, fault: ArchiveFault, times: usize) {
        self.state.lock().faults.extend(std::iter::repeat_n(fault, times));
    }

    /// Gives how many faults no request had met.
    pub fn heal(&self) -> usize {
        self.state.lock().faults.drain(..).len()
    }

    /// The requests since the last call.
    pub fn take_downloads(&self) -> Vec<Download> {
        std::mem::take(&mut self.state.lock().downloads)
    }
}

impl Drop for ArchiveServer {
    fn drop(&mut self) {
        self.state = Arc::default();
        // Wakes the listener, which then finds the state gone.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: &TcpStream, state: &Weak<Mutex<State>>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    while let (Some(request), Some(state)) = (lines.next(), state.upgrade()) {
        let path = request.split(' ').nth(1).unwrap_or_default().to_owned();
        let headers = Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
        let range = headers.iter().find_map(|line| {
            let line = line.to_lowercase();
            let (first, last) = line.strip_prefix("range: bytes=")?.split_once('-')?;
            Some(first.parse().ok()?..last.parse::<u64>().ok()? + 1)
        });
        let (file, fault) = {
            let mut state = state.lock();
            state
                .downloads
                .push(Download { path: path.clone(), range: range.clone().unwrap_or(0..u64::MAX) });
            (
                File::open(state.folder.join(&path[1..])),
                state.faults.pop_front_if(|_| path.ends_with(".car")),
            )
        };
        let (head, body) = respond(file.ok(), range, fault)?;
        stream.write_all(&[format!("HTTP/1.1 {head}\r\n\r\n").into_bytes(), body].concat())?;
        if matches!(fault, Some(ArchiveFault::CutAfterNodes(_) | ArchiveFault::CutAfterBytes(_))) {
            break;
        }
    }
    Ok(())
}

fn respond(
    file: Option<File>,
    range: Option<Range<u64>>,
    fault: Option<ArchiveFault>,
) -> io::Result<(String, Vec<u8>)> {
    let empty = |status| Ok((format!("{status} Refused\r\ncontent-length: 0"), Vec::new()));
    let Some(file) = file else { return empty(404) };
    let (size, range) =
        (file.metadata()?.len(), range.filter(|_| fault != Some(ArchiveFault::IgnoredRange)));
    let (start, end) = range.as_ref().map_or((0, size), |range| (range.start, range.end.min(size)));
    if start >= end {
        return empty(416);
    }
    let mut body = vec![0; (end - start) as usize];
    file.read_exact_at(&mut body, start)?;
    let status = match range {
        Some(_) => {
            format!("206 Partial Content\r\ncontent-range: bytes {start}-{}/{size}", end - 1)
        }
        None => "200 OK".to_owned(),
    };
    let length = body.len();
    match fault {
        Some(ArchiveFault::Status(status)) => return empty(status),
        Some(ArchiveFault::FlippedBit) => body[length / 2] ^= 1,
        Some(ArchiveFault::CutAfterBytes(count)) => body.truncate(count),
        Some(ArchiveFault::CutAfterNodes(count)) => {
            let mut rest = &body[..];
            for _ in 0..count {
                let node = prost::encoding::decode_varint(&mut rest).unwrap_or_default() as usize;
                rest = rest.get(node..).unwrap_or_default();
            }
            let kept = length - rest.len();
            body.truncate(kept);
            return Ok((format!("{status}\r\nconnection: close"), body));
        }
        Some(ArchiveFault::IgnoredRange) | None => {}
    }
    Ok((format!("{status}\r\ncontent-length: {length}"), body))
}
