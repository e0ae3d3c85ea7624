//! One plugin on one worker: its instance, its next batch, and the checks on what it returns.

use std::sync::Arc;

use anyhow::{Context, ensure};
use slotweir_chain::{AccountUpdate, Slot, Transaction};
use slotweir_events::{Custom, Label};

use crate::{
    Plugin, PluginSet, Role, Trouble,
    batch::Mark,
    bindings::{key_to_words, types},
    convert,
    instance::Instance,
    manifest::MAX_DISCRIMINATOR,
    pending::{Answer, Pending, Ticket},
    record::Output,
};

/// For one transaction or account update. A transaction has at most 64 calls.
const MAX_EVENTS: usize = 1024;
const MAX_BYTES: usize = 4 << 20;
/// About what an event without text takes once it is encoded.
const EVENT_BYTES: usize = 600;

pub struct Lane {
    pub plugin: Arc<Plugin>,
    pub instance: Option<Instance>,
    /// One for each program of the manifest, then one for anything else. They are this worker's
    /// own, so that counting their references does not bounce between cores.
    labels: Vec<Arc<Label>>,
    batch: types::Batch,
    members: Vec<Member>,
    /// The slot of each member.
    slots: Vec<Slot>,
    offers: Vec<Offer>,
    /// The calls offered of the transaction that is being routed.
    offered: Vec<u32>,
}

/// A transaction in the batch.
struct Member {
    ticket: Ticket,
    start: Mark,
    end: Mark,
    offers: std::ops::Range<usize>,
    output: Output,
}

struct Offer {
    call: usize,
    discriminator: [u8; MAX_DISCRIMINATOR],
    length: usize,
}

impl Lane {
    pub fn new(plugin: Arc<Plugin>) -> Self {
        let manifest = &plugin.manifest;
        let protocols =
            manifest.programs.iter().map(|program| &program.protocol).chain([&manifest.name]);
        let label = |protocol: &String| {
            Arc::new(Label {
                protocol: protocol.clone(),
                plugin: manifest.name.clone(),
                plugin_version: manifest.version.clone(),
            })
        };
        Self {
            labels: protocols.map(label).collect(),
            plugin,
            instance: None,
            batch: types::Batch::empty(),
            members: Vec::new(),
            slots: Vec::new(),
            offers: Vec::new(),
            offered: Vec::new(),
        }
    }

    /// True if this is the first call offered of the transaction.
    pub fn offer(&mut self, call: usize, program: usize, data: &[u8]) -> bool {
        let length =
            data.len().min(self.plugin.manifest.programs[program].discriminator_length.into());
        let offer = self.offers.push_mut(Offer { call, discriminator: [0; _], length });
        offer.discriminator[..length].copy_from_slice(&data[..length]);
        self.offered.push(call as u32);
        self.offered.len() == 1
    }

    /// Follows the offers of a transaction. Gives the size of the batch.
    pub fn push(&mut self, transaction: Transaction<'_>, ticket: Ticket) -> usize {
        let start = self.batch.mark();
        self.batch.push(transaction, &self.offered, self.plugin.manifest.needs);
        let offers = self.offers.len() - self.offered.len()..self.offers.len();
        self.members.push(Member {
            ticket,
            start,
            end: self.batch.mark(),
            offers,
            output: Output::default(),
        });
        self.slots.push(transaction.slot);
        self.offered.clear();
        self.members.len()
    }

    /// A batch that fails is tried again one by one, so that only the transaction at fault is lost.
    pub fn run(&mut self, set: &PluginSet, pending: &mut Pending) {
        let batch = std::mem::replace(&mut self.batch, types::Batch::empty());
        let mut members = std::mem::take(&mut self.members);
        let slots = std::mem::take(&mut self.slots);
        let is_done =
            members.len() > 1 && self.decode(&batch, &mut members, &slots, set, pending).is_ok();
        for (member, slot) in members.chunks_mut(1).zip(slots.chunks(1)).filter(|_| !is_done) {
            let Member { ticket, start, end, .. } = member[0];
            let is_whole = member[0].offers.len() == self.offers.len();
            let part = (!is_whole).then(|| batch.between(start, end));
            let part = part.as_ref().unwrap_or(&batch);
            if let Err(error) = self.decode(part, member, slot, set, pending) {
                let (rows, troubles) = pending.transaction(ticket);
                troubles.push(Trouble::Failed(self.plugin.name().to_owned()));
                self.plugin.blame(format_args!("transaction {}", rows.signature), &error);
            }
        }
        (self.batch, self.members, self.slots) = (batch, members, slots);
        self.slots.clear();
        self.batch.clear();
        self.members.clear();
        self.offers.clear();
    }

    /// `None` if the plugin failed on it.
    pub fn decode_account(
        &mut self,
        update: &AccountUpdate<'_>,
    ) -> Option<Vec<(Arc<Label>, Custom)>> {
        let input = [types::AccountUpdate {
            slot: update.slot,
            address: key_to_words(&update.address),
            owner: key_to_words(&update.owner),
            lamports: update.lamports,
            data: update.data.to_vec(),
        }];
        let programs = &self.plugin.manifest.programs;
        let label = programs
            .iter()
            .position(|program| program.id == update.owner)
            .unwrap_or(programs.len());
        let mut events = Vec::new();
        let outcome = self.attempt(&[update.slot], |lane, instance| {
            let mut output = Output::default();
            for mut event in instance.decode_accounts(&input)? {
                count(&mut output, event.body.data.len())?;
                ensure!(event.update == 0, "an event's update is out of range");
                events.push((Arc::clone(&lane.labels[label]), convert::custom(&mut event.body)?));
            }
            Ok(output)
        });
        outcome
            .inspect_err(|error| {
                self.plugin.blame(format_args!("account {}", update.address), error)
            })
            .ok()?;
        Some(events)
    }

    fn attempt(
        &mut self,
        inputs: &[Slot],
        work: impl FnOnce(&mut Self, &mut Instance) -> anyhow::Result<Output>,
    ) -> anyhow::Result<()> {
        let (plugin, mut running) = (Arc::clone(&self.plugin), self.instance.take());
        let outcome = plugin.attempt(&mut running, inputs, |instance| work(self, instance));
        self.instance = running;
        outcome
    }

    /// Takes all of the plugin's answer, or none of it.
    fn decode(
        &mut self,
        batch: &types::Batch,
        members: &mut [Member],
        slots: &[Slot],
        set: &PluginSet,
        pending: &mut Pending,
    ) -> anyhow::Result<()> {
        self.attempt(slots, |lane, instance| {
            let types::Decoded { mut events, verdicts } = instance.decode(batch)?;
            let offered: usize = members.iter().map(|member| member.offers.len()).sum();
            ensure!(
                verdicts.len() == offered,
                "it gave {} verdicts for {offered} calls",
                verdicts.len()
            );
            members.iter_mut().for_each(|member| member.output = Output::default());
            let before = (pending.answers.len(), pending.fallbacks.len());
            let taken =
                events.iter_mut().try_for_each(|event| lane.take(event, members, set, pending));
            taken.inspect_err(|_| {
                pending.answers.truncate(before.0);
                pending.fallbacks.truncate(before.1);
            })?;
            lane.note_verdicts(&verdicts, members, pending);
            let events = pending.answers.len() - before.0;
            Ok(Output { events, bytes: members.iter().map(|member| member.output.bytes).sum() })
        })
    }

    fn take(
        &self,
        event: &mut types::Event,
        members: &mut [Member],
        set: &PluginSet,
        pending: &mut Pending,
    ) -> anyhow::Result<()> {
        let member = members
            .get_mut(event.transaction as usize)
            .context("an event's transaction is out of range")?;
        let (ticket, call) = (member.ticket, event.call as usize);
        ensure!(call < ticket.calls, "an event's call is out of range");
        let text = match &event.body {
            types::Body::Custom(custom) => custom.data.len(),
            types::Body::TokenLaunched(token) => {
                token.name.len() + token.symbol.len() + token.uri.len()
            }
            _ => 0,
        };
        count(&mut member.output, text)?;

        let is_fallback = matches!(event.body, types::Body::FallbackSwap(_));
        let (program, programs) =
            (&pending.site(ticket, call).program, &self.plugin.manifest.programs);
        let position = programs.iter().position(|declared| declared.id == *program);
        if !is_fallback && !matches!(event.body, types::Body::Custom(_)) {
            let claims = position.is_some_and(|at| programs[at].role == Role::Owner);
            ensure!(
                claims,
                "it gave a {} for {program}, which it does not own",
                convert::body(&mut event.body)?.kind().name()
            );
            // A loaded plugin may have taken the program over.
            if !set
                .owner_of(program)
                .is_some_and(|owner| Arc::ptr_eq(&set.plugins()[owner.plugin], &self.plugin))
            {
                return Ok(());
            }
        }
        let label = Arc::clone(&self.labels[position.unwrap_or(programs.len())]);
        let list = if is_fallback { &mut pending.fallbacks } else { &mut pending.answers };
        list.push(Answer { ticket, call, label, body: convert::body(&mut event.body)? });
        Ok(())
    }

    fn note_verdicts(
        &self,
        verdicts: &[types::Verdict],
        members: &[Member],
        pending: &mut Pending,
    ) {
        let offers = members.iter().flat_map(|member| {
            self.offers[member.offers.clone()].iter().map(|offer| (member.ticket, offer))
        });
        for ((ticket, offer), _) in
            offers.zip(verdicts).filter(|(_, verdict)| **verdict == types::Verdict::Unknown)
        {
            let program = pending.site(ticket, offer.call).program;
            let (rows, troubles) = pending.transaction(ticket);
            troubles.push(Trouble::NotUnderstood(self.plugin.name().to_owned()));
            self.plugin.record.did_not_understand(
                program,
                &offer.discriminator[..offer.length],
                rows.slot,
                rows.signature,
            );
        }
    }
}

/// Adds an event with `text` bytes of text to the output for one input.
fn count(output: &mut Output, text: usize) -> anyhow::Result<()> {
    output.events += 1;
    output.bytes += EVENT_BYTES + text;
    ensure!(output.events <= MAX_EVENTS, "it gave more than {MAX_EVENTS} events");
    ensure!(output.bytes <= MAX_BYTES, "it gave more than {} MiB of events", MAX_BYTES >> 20);
    Ok(())
}
