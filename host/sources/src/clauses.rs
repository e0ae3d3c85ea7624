//! An [`Interest`] as Yellowstone and Helius can state it. Their filters have one any-of list each,
//! so "one of these programs and one of these wallets" takes several.

use std::collections::BTreeSet;

use slotweir_chain::Key;

use crate::Interest;

/// About 450 kB of request.
const MAX_PAIRS: usize = 10_000;

/// Matches a transaction that mentions one of `any` and all of `required`.
pub struct Clause {
    /// Never empty, which servers would take to mean every transaction.
    pub any: Vec<String>,
    pub required: Vec<String>,
}

/// A transaction is wanted if it matches any of these.
pub fn clauses(interest: &Interest) -> Vec<Clause> {
    let Interest { programs, include, .. } = interest;
    let any_of = |keys| Clause { any: spell(keys), required: Vec::new() };
    if programs.is_empty() {
        Vec::new()
    } else if include.is_empty() {
        vec![any_of(programs)]
    } else if programs.len() * include.len() > MAX_PAIRS {
        // The pipeline drops what these wallets do with other programs.
        vec![any_of(include)]
    } else {
        // Operators cap the number of filters, so the shorter list sets it.
        let (few, many) =
            if include.len() < programs.len() { (include, programs) } else { (programs, include) };
        few.iter().map(|key| Clause { required: vec![key.to_string()], ..any_of(many) }).collect()
    }
}

pub fn spell(keys: &BTreeSet<Key>) -> Vec<String> {
    keys.iter().map(Key::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(kind: u8, count: u16) -> BTreeSet<Key> {
        let key = |number: u16| {
            let mut key = [kind; 32];
            key[..2].copy_from_slice(&number.to_le_bytes());
            Key(key)
        };
        (0..count).map(key).collect()
    }

    fn matches(clauses: &[Clause], mentioned: &[&BTreeSet<Key>]) -> bool {
        let mentioned: Vec<_> = mentioned.iter().filter_map(|keys| spell(keys).pop()).collect();
        clauses.iter().any(|Clause { any, required }| {
            (any.is_empty() || any.iter().any(|key| mentioned.contains(key)))
                && required.iter().all(|key| mentioned.contains(key))
        })
    }

    #[test]
    fn a_wallet_list_means_wallet_and_program() {
        for (programs, wallets) in [(1, 1), (3, 40), (40, 3)] {
            let (programs, include) = (keys(1, programs), keys(2, wallets));
            let interest = Interest { programs, include, ..Interest::default() };
            let (clauses, Interest { programs, include, .. }) = (clauses(&interest), &interest);
            assert_eq!(clauses.len(), programs.len().min(include.len()));
            assert!(matches(&clauses, &[programs, include]));
            assert!(!matches(&clauses, &[programs]) && !matches(&clauses, &[include]));
        }
    }

    #[test]
    fn a_long_wallet_list_is_sent_once() {
        let interest =
            Interest { programs: keys(1, 14), include: keys(2, 5000), ..Interest::default() };
        let clauses = clauses(&interest);
        assert_eq!(clauses.len(), 1);
        assert!(matches(&clauses, &[&interest.programs, &interest.include]));
    }

    #[test]
    fn no_programs_match_nothing() {
        assert!(clauses(&Interest { include: keys(2, 3), ..Interest::default() }).is_empty());
    }
}
