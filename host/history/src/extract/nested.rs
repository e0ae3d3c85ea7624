//! The structs that the tables hold lists of.

use arrow_array::{
    ArrayRef,
    builder::{Int64Builder, UInt8Builder, UInt64Builder},
};
use slotweir_chain::{Lookup, Reward, TokenBalance, TokenProgram, programs};

use super::columns::{Lists, Texts, Values, column, structure};

#[derive(Default)]
pub struct Lookups {
    table: Texts,
    writable: Lists<UInt8Builder>,
    readonly: Lists<UInt8Builder>,
}

impl Lookups {
    pub fn push(&mut self, lookup: &Lookup) {
        self.table.push_key(Some(&lookup.table));
        self.writable.push_numbers(Some(&lookup.writable));
        self.readonly.push_numbers(Some(&lookup.readonly));
    }
}

impl Values for Lookups {
    fn len(&self) -> usize {
        self.table.len()
    }

    fn finish(self) -> ArrayRef {
        structure([
            self.table.required("account_key"),
            self.writable.required("writable_indexes"),
            self.readonly.required("readonly_indexes"),
        ])
    }
}

#[derive(Default)]
pub struct Rewards {
    address: Texts,
    lamports: Int64Builder,
    balance_after: UInt64Builder,
    kind: Texts,
    commission: UInt8Builder,
}

impl Rewards {
    pub fn push(&mut self, reward: &Reward) {
        self.address.push_key(Some(&reward.address));
        self.lamports.append_value(reward.lamports);
        self.balance_after.append_value(reward.balance_after);
        self.kind.push(reward.kind.as_deref());
        self.commission.append_option(reward.commission);
    }
}

impl Values for Rewards {
    fn len(&self) -> usize {
        self.address.len()
    }

    fn finish(self) -> ArrayRef {
        structure([
            self.address.required("pubkey"),
            self.lamports.required("lamports"),
            self.balance_after.required("post_balance"),
            self.kind.nullable("reward_type"),
            self.commission.nullable("commission"),
        ])
    }
}

#[derive(Default)]
pub struct TokenBalances {
    account: UInt8Builder,
    mint: Texts,
    decimals: UInt8Builder,
    amount: Texts,
    whole_tokens: Texts,
    owner: Texts,
    program: Texts,
}

impl TokenBalances {
    /// Those that have an amount at one moment, in the order of their accounts, as nodes list them.
    pub fn push(&mut self, balances: &[TokenBalance], amount: fn(&TokenBalance) -> Option<u64>) {
        let mut held =
            Vec::from_iter(balances.iter().filter_map(|balance| Some((balance, amount(balance)?))));
        held.sort_by_key(|(balance, _)| balance.account);
        for (balance, amount) in held {
            self.account.append_value(balance.account);
            self.mint.push_key(Some(&balance.mint));
            self.decimals.append_value(balance.decimals);
            self.amount.push(Some(&amount.to_string()));
            self.whole_tokens.push(Some(&in_whole_tokens(amount, balance.decimals.into())));
            self.owner.push_key(balance.owner.as_ref());
            self.program.push_key(balance.program.map(|program| match program {
                TokenProgram::Token => &programs::TOKEN,
                TokenProgram::Token2022 => &programs::TOKEN_2022,
            }));
        }
    }
}

fn in_whole_tokens(amount: u64, decimals: usize) -> String {
    let mut text = format!("{amount:0width$}", width = decimals + 1);
    text.insert(text.len() - decimals, '.');
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    text
}

impl Values for TokenBalances {
    fn len(&self) -> usize {
        self.mint.len()
    }

    fn finish(self) -> ArrayRef {
        let amount = structure([
            self.decimals.required("decimals"),
            self.amount.required("amount"),
            self.whole_tokens.required("ui_amount_string"),
        ]);
        structure([
            self.account.required("account_index"),
            self.mint.required("mint"),
            column("ui_token_amount", amount, false),
            self.owner.nullable("owner"),
            self.program.nullable("program_id"),
        ])
    }
}
