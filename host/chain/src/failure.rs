//! Why a transaction failed: from the bincode that gRPC and the archive carry to the JSON of RPC.

use serde_json::{Value, json};

use crate::{Fault, TransactionError, wire::Bytes};

/// The variants of Solana's two enums, in the order that numbers them.
const TRANSACTION_ERRORS: &str = "\
    AccountInUse AccountLoadedTwice AccountNotFound ProgramAccountNotFound \
    InsufficientFundsForFee InvalidAccountForFee AlreadyProcessed BlockhashNotFound \
    InstructionError CallChainTooDeep MissingSignatureForFee InvalidAccountIndex \
    SignatureFailure InvalidProgramForExecution SanitizeFailure ClusterMaintenance \
    AccountBorrowOutstanding WouldExceedMaxBlockCostLimit UnsupportedVersion \
    InvalidWritableAccount WouldExceedMaxAccountCostLimit WouldExceedAccountDataBlockLimit \
    TooManyAccountLocks AddressLookupTableNotFound InvalidAddressLookupTableOwner \
    InvalidAddressLookupTableData InvalidAddressLookupTableIndex InvalidRentPayingAccount \
    WouldExceedMaxVoteCostLimit WouldExceedAccountDataTotalLimit DuplicateInstruction \
    InsufficientFundsForRent MaxLoadedAccountsDataSizeExceeded \
    InvalidLoadedAccountsDataSizeLimit ResanitizationNeeded \
    ProgramExecutionTemporarilyRestricted UnbalancedTransaction ProgramCacheHitMaxLimit \
    CommitCancelled BailOut";
const INSTRUCTION_ERRORS: &str = "\
    GenericError InvalidArgument InvalidInstructionData InvalidAccountData AccountDataTooSmall \
    InsufficientFunds IncorrectProgramId MissingRequiredSignature AccountAlreadyInitialized \
    UninitializedAccount UnbalancedInstruction ModifiedProgramId ExternalAccountLamportSpend \
    ExternalAccountDataModified ReadonlyLamportChange ReadonlyDataModified \
    DuplicateAccountIndex ExecutableModified RentEpochModified NotEnoughAccountKeys \
    AccountDataSizeChanged AccountNotExecutable AccountBorrowFailed AccountBorrowOutstanding \
    DuplicateAccountOutOfSync Custom InvalidError ExecutableDataModified \
    ExecutableLamportChange ExecutableAccountNotRentExempt UnsupportedProgramId CallDepth \
    MissingAccount ReentrancyNotAllowed MaxSeedLengthExceeded InvalidSeeds InvalidRealloc \
    ComputationalBudgetExceeded PrivilegeEscalation ProgramEnvironmentSetupFailure \
    ProgramFailedToComplete ProgramFailedToCompile Immutable IncorrectAuthority BorshIoError \
    AccountNotRentExempt InvalidAccountOwner ArithmeticOverflow UnsupportedSysvar IllegalOwner \
    MaxAccountsDataAllocationsExceeded MaxAccountsExceeded MaxInstructionTraceLengthExceeded \
    BuiltinProgramsMustConsumeComputeUnits BailOut";

impl TransactionError {
    /// As RPC spells it. A variant that is newer than this release is `{"Unknown": [its bytes]}`.
    pub fn to_json(&self) -> String {
        match self {
            Self::Json(text) => serde_json::from_str(text)
                .map_or_else(|_| text.clone(), |json: Value| json.to_string()),
            Self::Bincode(bytes) => to_json(&mut Bytes(bytes))
                .unwrap_or_else(|_| json!({ "Unknown": bytes }))
                .to_string(),
        }
    }
}

/// Takes one error from the front of `bytes`.
pub(crate) fn to_json(bytes: &mut Bytes<'_>) -> Result<Value, Fault> {
    Ok(match variant(bytes, TRANSACTION_ERRORS)? {
        name @ "InstructionError" => json!({ name: [bytes.byte()?, instruction_error(bytes)?] }),
        name @ "DuplicateInstruction" => json!({ name: bytes.byte()? }),
        name @ ("InsufficientFundsForRent" | "ProgramExecutionTemporarilyRestricted") => {
            json!({ name: { "account_index": bytes.byte()? } })
        }
        name => json!(name),
    })
}

fn instruction_error(bytes: &mut Bytes<'_>) -> Result<Value, Fault> {
    Ok(match variant(bytes, INSTRUCTION_ERRORS)? {
        name @ "Custom" => json!({ name: u32::from_le_bytes(bytes.array()?) }),
        // Newer nodes have dropped its message.
        name @ "BorshIoError" if !bytes.0.is_empty() => {
            json!({ name: String::from_utf8_lossy(bytes.long_list()?) })
        }
        name => json!(name),
    })
}

fn variant(bytes: &mut Bytes<'_>, names: &'static str) -> Result<&'static str, Fault> {
    let number = u32::from_le_bytes(bytes.array()?);
    names.split(' ').nth(number as usize).ok_or(Fault::OutOfRange("the number of an error"))
}
