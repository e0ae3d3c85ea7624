//! What each program does to an execution.

pub mod jupiter;
mod native;
mod orca;
pub mod pool;
pub mod pumpfun;
mod raydium;

/// What a constant-product pool pays for `amount`.
fn constant_product(amount: u64, reserve_in: u64, reserve_out: u64) -> u64 {
    let [amount, reserve_in, reserve_out] = [amount, reserve_in, reserve_out].map(u128::from);
    (reserve_out * amount / (reserve_in + amount)) as u64
}

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Zeroed account data with some fields filled in.
fn account_data(size: usize, fields: &[(usize, &[u8])]) -> Vec<u8> {
    let mut data = vec![0; size];
    for (offset, field) in fields {
        data[*offset..][..field.len()].copy_from_slice(field);
    }
    data
}
