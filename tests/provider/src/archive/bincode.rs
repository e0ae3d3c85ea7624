//! A transaction's metadata as nodes stored it before protobuf.

use yellowstone_grpc_proto::prelude::{TokenBalance, TransactionStatusMeta};

#[derive(Default)]
struct Writer(Vec<u8>);

/// With only the first `optional_fields` of those after the lamports, as older releases wrote it.
pub fn metadata(meta: &TransactionStatusMeta, optional_fields: usize, has_owners: bool) -> Vec<u8> {
    let mut out = Writer::default();
    out.0.extend(u32::from(meta.err.is_some()).to_le_bytes());
    out.0.extend(meta.err.iter().flat_map(|error| &error.err));
    out.number(meta.fee);
    for balances in [&meta.pre_balances, &meta.post_balances] {
        out.list(balances, |out, lamports| out.number(*lamports));
    }
    let tokens = |out: &mut Writer, list| {
        out.some_list(list, |out, balance| out.token_balance(balance, has_owners))
    };
    let fields: [&dyn Fn(&mut Writer); 7] = [
        &|out| {
            out.some_list(&meta.inner_instructions, |out, group| {
                out.0.push(group.index as u8);
                out.list(&group.instructions, |out, call| {
                    out.0.push(call.program_id_index as u8);
                    out.short_bytes(&call.accounts);
                    out.short_bytes(&call.data);
                });
            });
        },
        &|out| out.some_list(&meta.log_messages, |out, line| out.text(line)),
        &|out| tokens(out, &meta.pre_token_balances),
        &|out| tokens(out, &meta.post_token_balances),
        // No rewards, and no return data.
        &|out| out.some_list(&[(); 0], |_, ()| {}),
        &|out| out.0.push(0),
        &|out| {
            out.0.push(meta.compute_units_consumed.is_some().into());
            meta.compute_units_consumed.inspect(|units| out.number(*units));
        },
    ];
    fields.into_iter().take(optional_fields).for_each(|write| write(&mut out));
    out.0
}

impl Writer {
    fn number(&mut self, number: u64) {
        self.0.extend(number.to_le_bytes());
    }

    fn text(&mut self, text: &str) {
        self.list(text.as_bytes(), |out, byte| out.0.push(*byte));
    }

    fn short_bytes(&mut self, bytes: &[u8]) {
        prost::encoding::encode_varint(bytes.len() as u64, &mut self.0);
        self.0.extend(bytes);
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u64);
        items.iter().for_each(|item| write(self, item));
    }

    fn some_list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.0.push(1);
        self.list(items, write);
    }

    fn token_balance(&mut self, balance: &TokenBalance, has_owner: bool) {
        let amount = balance.ui_token_amount.as_ref().unwrap();
        self.0.push(balance.account_index as u8);
        self.text(&balance.mint);
        self.number(amount.ui_amount.to_bits());
        self.0.push(amount.decimals as u8);
        self.text(&amount.amount);
        if has_owner {
            self.text(&balance.owner);
            self.text(&balance.program_id);
        }
    }
}
