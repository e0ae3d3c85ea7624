use crate::InvalidKey;

/// What is wrong with a frame.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the data ends too early")]
    Truncated,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("{0} is out of range")]
    OutOfRange(&'static str),
    #[error("more than {limit} {what}")]
    TooMany { what: &'static str, limit: usize },
    #[error("a key or signature is {0}")]
    Key(#[from] InvalidKey),
    #[error("transaction version {0} is newer than this reader")]
    UnsupportedVersion(u8),
    #[error("{0} does not match its checksum: the data is damaged")]
    Damaged(&'static str),
    #[error("a node links to another that is not there: the data is incomplete")]
    MissingNode,
    #[error("nothing here names the slot")]
    NoSlot,
    #[error("a block whose parent is slot {parent} cannot be slot {slot}")]
    WrongSlot { slot: u64, parent: u64 },
    #[error("the block has no full transactions: request it with transactionDetails \"full\"")]
    NotFull,
    #[error("this is a JSON-RPC error: {0}")]
    RpcError(String),
    #[error("the result is null: the node had no such block or transaction")]
    NullResult,
    #[error("this is not a block, a transaction or a notification")]
    Unrecognised,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{fault} (at byte {offset})")]
pub struct ReadError {
    pub fault: Fault,
    /// Where in the frame the reader stood.
    pub offset: usize,
}
