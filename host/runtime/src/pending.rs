//! Transactions that are out with plugins, and the merging of what comes back.

use std::{mem::take, sync::Arc};

use rustc_hash::FxHashMap;
use slotweir_chain::{Key, Transaction};
use slotweir_events::{Body, Label, Routing, Row, TransactionRows};

use crate::{Item, PluginSet, Trouble};

/// Programs are chosen by whoever sends a transaction, so their labels must not pile up.
const MAX_FALLBACK_LABELS: usize = 1024;

/// What the host remembers of a call after its transaction's buffers have been reused.
pub struct Site {
    pub program: Key,
    ix: u16,
    inner: Option<u16>,
    parent: Option<u16>,
    end: u16,
    has_swap: bool,
}

/// Finds a waiting transaction.
#[derive(Clone, Copy)]
pub struct Ticket {
    item: usize,
    first_site: usize,
    pub calls: usize,
}

/// An event that has passed all checks.
pub struct Answer {
    pub ticket: Ticket,
    pub call: usize,
    pub label: Arc<Label>,
    pub body: Body,
}

#[derive(Default)]
pub struct Pending {
    pub items: Vec<Item>,
    /// The items before this one are finished.
    settled: usize,
    sites: Vec<Site>,
    /// From the plugins that have run since.
    pub answers: Vec<Answer>,
    pub fallbacks: Vec<Answer>,
    fallback_labels: FxHashMap<Key, Arc<Label>>,
}

impl Pending {
    pub fn admit(&mut self, transaction: Transaction<'_>) -> Ticket {
        let ticket = Ticket {
            item: self.items.len(),
            first_site: self.sites.len(),
            calls: transaction.calls.len(),
        };
        self.sites.extend(transaction.calls.iter().map(|call| Site {
            program: *transaction.program(call),
            ix: call.ix,
            inner: call.inner,
            parent: call.parent,
            end: call.end,
            has_swap: false,
        }));
        let rows = TransactionRows {
            slot: transaction.slot,
            index: transaction.index,
            signature: *transaction.signature(),
            signer: *transaction.fee_payer(),
            // Nearly all have a row or two, and a first push would make room for four.
            rows: Vec::with_capacity(2),
            whole: None,
        };
        self.items.push(Item::Transaction { rows, bank: transaction.bank, troubles: Vec::new() });
        ticket
    }

    pub fn waiting(&self) -> usize {
        self.items.len() - self.settled
    }

    pub fn site(&self, ticket: Ticket, call: usize) -> &Site {
        &self.sites[ticket.first_site + call]
    }

    pub fn transaction(&mut self, ticket: Ticket) -> (&mut TransactionRows, &mut Vec<Trouble>) {
        match &mut self.items[ticket.item] {
            Item::Transaction { rows, troubles, .. } => (rows, troubles),
            _ => unreachable!("tickets are given for transactions only"),
        }
    }

    /// Once every plugin has answered: decides on fallbacks, and puts rows in chain order.
    /// Gives the items that this finishes.
    pub fn settle(&mut self, set: &PluginSet) -> &mut [Item] {
        let (mut answers, mut fallbacks) = (take(&mut self.answers), take(&mut self.fallbacks));
        answers.drain(..).for_each(|answer| self.add(answer));
        for mut swap in fallbacks.drain(..) {
            let sites = &self.sites[swap.ticket.first_site..];
            let site = &sites[swap.call];
            if !sites[swap.call..site.end.into()].iter().any(|site| site.has_swap) {
                set.named(&swap.label.plugin).inspect(|author| author.record.kept_fallback());
                swap.label = self.fallback_label(site.program, &swap.label, set);
                self.add(swap);
            }
        }
        (self.answers, self.fallbacks) = (answers, fallbacks);
        for item in &mut self.items[self.settled..] {
            if let Item::Transaction { rows, .. } = item {
                number_hops(&mut rows.rows);
            }
        }
        self.sites.clear();
        let first = std::mem::replace(&mut self.settled, self.items.len());
        &mut self.items[first..]
    }

    pub fn drain(&mut self) -> std::vec::Drain<'_, Item> {
        self.settled = 0;
        self.items.drain(..)
    }

    pub fn forget_labels(&mut self) {
        self.fallback_labels.clear();
    }

    #[inline(always)]
    fn add(&mut self, Answer { ticket, call, label, body }: Answer) {
        let sites = &mut self.sites[ticket.first_site..];
        let Site { ix, inner, parent, .. } = sites[call];
        sites[call].has_swap |= matches!(body, Body::Swap(_));
        let router = parent.map(|parent| sites[usize::from(parent)].program);
        let row = Row { ix, inner, hop: 0, label, body, routing: Routing::default() };
        if let Body::Swap(swap) = &mut self.transaction(ticket).0.rows.push_mut(row).body {
            swap.router = router;
        }
    }

    /// A fallback swap goes under its venue's name, or its program id if no plugin owns it.
    fn fallback_label(&mut self, program: Key, author: &Label, set: &PluginSet) -> Arc<Label> {
        if let Some(label) =
            self.fallback_labels.get(&program).filter(|label| label.plugin == author.plugin)
        {
            return Arc::clone(label);
        }
        if self.fallback_labels.len() >= MAX_FALLBACK_LABELS {
            self.forget_labels();
        }
        let protocol = match set.owner_of(&program) {
            Some(owner) => {
                set.plugins()[owner.plugin].manifest.programs[owner.program].protocol.clone()
            }
            None => program.to_string(),
        };
        let label = Arc::new(Label { protocol, ..author.clone() });
        self.fallback_labels.insert(program, Arc::clone(&label));
        label
    }
}

fn number_hops(rows: &mut [Row]) {
    let place = |row: &Row| (row.ix, row.inner);
    rows.sort_by_key(place);
    for at in 1..rows.len() {
        let (earlier, [row, ..]) = rows.split_at_mut(at) else { continue };
        let mut same_call = earlier.iter().rev().take_while(|other| place(other) == place(row));
        let previous = same_call.find(|other| other.is_namesake_of(row));
        row.hop = previous.map_or(0, |other| other.hop + 1);
    }
}
