use std::error::Error;

use crate::access::with_causes;

/// Why a session ended. The text may hold secrets until [`Access::quote`] has seen it.
///
/// [`Access::quote`]: crate::access::Access::quote
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// Asking again in the same way will get the same answer.
    #[error("{0}")]
    Refused(String),
    /// A replay would bring the same frame again.
    #[error("a frame was refused: {0}")]
    BadFrame(String),
    #[error("{0}")]
    Interrupted(String),
}

impl Failure {
    pub fn interrupted(error: impl Error + 'static) -> Self {
        Self::Interrupted(with_causes(&error))
    }

    pub fn too_large(limit: usize) -> Self {
        Self::BadFrame(format!("it is larger than `max_frame`, {limit} bytes"))
    }
}
