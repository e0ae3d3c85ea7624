//! The latest frames, which a new plugin is tried on.

use std::collections::VecDeque;

use crate::readers::Document;

/// About a thousand DEX transactions, or one whole block.
const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Recent {
    samples: VecDeque<Document>,
    bytes: usize,
}

impl Recent {
    /// The newest always stays.
    pub fn keep(&mut self, sample: Document) {
        self.bytes += sample.payload.len();
        while let Some(oldest) = self.samples.pop_front_if(|_| self.bytes > MAX_BYTES) {
            self.bytes -= oldest.payload.len();
        }
        self.samples.push_back(sample);
    }

    pub fn samples(&self) -> Vec<Document> {
        self.samples.iter().cloned().collect()
    }
}
