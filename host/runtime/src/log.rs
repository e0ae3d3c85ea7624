//! What a plugin says, through `log`, stdout or stderr, on its way to the operator.

use std::{collections::VecDeque, sync::Arc};

use slotweir_events::printable;

use crate::{bindings::host::Level, record::Record};

const MAX_LINE_BYTES: usize = 1000;
/// Enough for the end of a traceback, and for what a language's runtime adds to it.
const LINES_QUOTED: usize = 8;

pub struct Log {
    plugin: Arc<str>,
    record: Arc<Record>,
    /// A printed line that has not ended yet, and whether it is on stderr.
    unfinished: (Vec<u8>, bool),
    last_words: VecDeque<String>,
}

impl Log {
    pub fn new(plugin: Arc<str>, record: Arc<Record>) -> Self {
        Self { plugin, record, unfinished: Default::default(), last_words: VecDeque::new() }
    }

    pub fn write(&mut self, level: Level, message: &str) {
        if level == Level::Error {
            self.last_words.clear();
        }
        self.line(level, message);
    }

    pub fn print(&mut self, bytes: impl Iterator<Item = u8>, is_stderr: bool) {
        if self.unfinished.1 != is_stderr {
            self.end_line();
            self.unfinished.1 = is_stderr;
        }
        for byte in bytes {
            match byte {
                b'\n' => self.end_line(),
                _ if self.unfinished.0.len() < MAX_LINE_BYTES => self.unfinished.0.push(byte),
                _ => {}
            }
        }
    }

    /// Gives the call's last error line, or the end of its stderr.
    #[inline]
    pub fn end_call(&mut self) -> Option<String> {
        self.end_line();
        (!self.last_words.is_empty()).then(|| Vec::from_iter(self.last_words.drain(..)).join(" | "))
    }

    fn end_line(&mut self) {
        if !self.unfinished.0.is_empty() {
            let line = std::mem::take(&mut self.unfinished.0);
            let level = if self.unfinished.1 { Level::Error } else { Level::Info };
            self.line(level, String::from_utf8_lossy(&line).trim());
        }
    }

    fn line(&mut self, level: Level, message: &str) {
        let plugin = &*self.plugin;
        let text = || printable(&message[..message.floor_char_boundary(MAX_LINE_BYTES)]);
        // Lines that nobody would see must not use up the plugin's share.
        let is_shown = level != Level::Debug || tracing::enabled!(tracing::Level::DEBUG);
        if is_shown && self.record.may_log(plugin) {
            match level {
                Level::Debug => tracing::debug!(plugin, "{}", text()),
                Level::Info => tracing::info!(plugin, "{}", text()),
                Level::Warn | Level::Error => tracing::warn!(plugin, "{}", text()),
            }
        }
        if level == Level::Error {
            self.last_words.drain(..self.last_words.len().saturating_sub(LINES_QUOTED - 1));
            self.last_words.push_back(text());
        }
    }
}
