//! What an operator can do to the plugins of a running pipeline.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use slotweir_chain::Slot;
use slotweir_runtime::{Manifest, Plugin, PluginSet, Recipe};
use tokio::task::block_in_place;

use super::{
    manager::{Manager, Plan},
    trial::{self, Trial},
};
use crate::{Handle, cursor::count_slots, generations::covers, sequencer::Sequencer};

/// If the wider subscription takes longer, the swap goes ahead and RPC closes the slots between.
const SUBSCRIPTION_PATIENCE: Duration = Duration::from_secs(10);
const SUBSCRIPTION_POLL: Duration = Duration::from_millis(10);

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Load {
    /// Only try it out.
    pub dry_run: bool,
    /// Load it even if the trial speaks against it.
    pub force: bool,
    /// Also decode the slots from here up to its first live one.
    pub from_slot: Option<Slot>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Change {
    /// What runs under that name now, or would.
    pub plugin: Option<Manifest>,
    /// The first slot that the change applies to. Null if no slot has been seen yet, or on a dry run.
    pub first_slot: Option<Slot>,
    /// For how long the stream stood still.
    pub pause_micros: u64,
    pub trial: Option<Trial>,
    pub replay: Option<Replay>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplayRequest {
    pub from_slot: Option<Slot>,
    pub to_slot: Option<Slot>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Replay {
    pub slots: u64,
    pub from_slot: Option<Slot>,
    pub to_slot: Option<Slot>,
}

impl Replay {
    fn of(slots: &RangeSet<Slot>) -> Self {
        Self {
            slots: count_slots(slots),
            from_slot: slots.first().map(|range| range.start),
            to_slot: slots.last().map(|range| range.end - 1),
        }
    }
}

impl Handle {
    pub async fn load(&self, recipe: &Recipe, options: Load) -> anyhow::Result<Change> {
        let mut manager = self.0.manager.lock().await;
        if options.from_slot.is_some() {
            self.check_replay()?;
        }
        let plugin = block_in_place(|| Plugin::compile(&self.0.library.sandbox, recipe))?;
        let trial = trial::run(&self.0, &plugin, options.dry_run).await?;
        let manifest = plugin.manifest.clone();
        if options.dry_run {
            ensure!(
                trial.transactions > 0,
                "no recent transaction is for it, and RPC gave none, so nothing was tried"
            );
            return Ok(Change { plugin: Some(manifest), trial: Some(trial), ..Change::default() });
        }
        if !options.force {
            trial.check().context("it is refused, unless forced")?;
        }
        let plan = block_in_place(|| manager.load(recipe, plugin))?;
        let mut change = self.apply(&mut manager, plan, &manifest.name).await?;
        if let Some(from_slot) = options.from_slot {
            let end = change
                .first_slot
                .or(self.0.with_sequencer(|sequencer| sequencer.cursor.ledger().next()));
            let end = end.context(
                "it is loaded, but no slot has been seen yet, so there is no history to fill",
            )?;
            change.replay =
                Some(self.start_replay(
                    &(from_slot < end).then_some(from_slot..end).into_iter().collect(),
                ));
        }
        Ok(Change { trial: Some(trial), ..change })
    }

    pub async fn unload(&self, name: &str) -> anyhow::Result<Change> {
        let mut manager = self.0.manager.lock().await;
        let plan = manager.unload(name)?;
        self.apply(&mut manager, plan, name).await
    }

    pub async fn roll_back(&self, name: &str) -> anyhow::Result<Change> {
        let mut manager = self.0.manager.lock().await;
        let plan = manager.roll_back(name)?;
        self.apply(&mut manager, plan, name).await
    }

    /// Applies what has changed among the config file's plugins: all of it, or none.
    pub async fn reconfigure(&self, configured: &[(String, Recipe)]) -> anyhow::Result<Change> {
        let mut manager = self.0.manager.lock().await;
        let mut plan = block_in_place(|| manager.configure(configured))?;
        let (next, running) =
            (block_in_place(|| manager.resolve(&mut plan))?.set, self.0.queue.newest_set());
        for plugin in next
            .plugins()
            .iter()
            .filter(|plugin| !running.plugins().iter().any(|old| Arc::ptr_eq(old, plugin)))
        {
            trial::run(&self.0, plugin, false)
                .await?
                .check()
                .with_context(|| format!("plugin {}", plugin.name()))?;
        }
        self.apply(&mut manager, plan, "").await
    }

    /// With no range: the slots that `name` failed on or did not understand.
    pub fn replay(&self, name: &str, request: ReplayRequest) -> anyhow::Result<Replay> {
        self.check_replay()?;
        let (troubled, next) = self.0.with_sequencer(|sequencer| {
            (sequencer.cursor.troubled_slots(name), sequencer.cursor.ledger().next())
        });
        let running = self.0.queue.newest_set();
        let running = named(&running, name).map(Plugin::report);
        let is_ranged = request.from_slot.is_some();
        ensure!(
            running.is_some() || is_ranged || !troubled.is_empty(),
            "no plugin called {name:?} is running"
        );
        ensure!(
            running.is_none_or(|report| report.set_aside.is_none()),
            "{name} is set aside: load a mended version first"
        );
        let Some(from_slot) = request.from_slot else {
            ensure!(request.to_slot.is_none(), "a last slot needs a first one");
            return Ok(self.start_replay(&troubled));
        };
        let next = next.context("no slot has been seen yet")?;
        let end = request.to_slot.map_or(next, |last| last.saturating_add(1).min(next));
        ensure!(
            from_slot < end,
            "the range is empty; the stream has reached slot {}",
            next.saturating_sub(1)
        );
        Ok(self.start_replay(&RangeSet::from_iter(Some(from_slot..end))))
    }

    /// Gives what was left.
    pub fn cancel_replays(&self) -> Replay {
        Replay::of(&self.0.with_sequencer(|sequencer| sequencer.cursor.cancel_replays()))
    }

    fn check_replay(&self) -> anyhow::Result<()> {
        ensure!(
            self.0.settings.can_fetch(),
            "a replay needs an RPC endpoint, and repair turned on"
        );
        Ok(())
    }

    fn start_replay(&self, slots: &RangeSet<Slot>) -> Replay {
        self.0.with_sequencer(|sequencer| sequencer.cursor.replay(slots));
        Replay::of(slots)
    }

    /// Widens the subscriptions, and then swaps the set in between two slots.
    async fn apply(
        &self,
        manager: &mut Manager,
        mut plan: Plan,
        name: &str,
    ) -> anyhow::Result<Change> {
        let shared = &self.0;
        let generation = block_in_place(|| manager.resolve(&mut plan))?;
        block_in_place(|| manager.commit(plan))?;
        let set = Arc::clone(&generation.set);
        shared.subscribe_for(Some(Arc::clone(&set)));
        let began = Instant::now();
        while !shared.with_sequencer(|sequencer| is_streamed(sequencer, &set))
            && began.elapsed() < SUBSCRIPTION_PATIENCE
        {
            tokio::time::sleep(SUBSCRIPTION_POLL).await;
        }
        let (first_slot, pause, sets) = shared.with_sequencer(|sequencer| {
            let (paused, mut generations) = (Instant::now(), shared.queue.generations());
            let first_slot = generations.add(generation);
            for session in sequencer.sessions.values() {
                sequencer.cursor.set_coverage(session.id, generations.covered_by(session));
            }
            sequencer.cursor.raise_revision();
            let sets = generations
                .all()
                .map(|generation| generation.id)
                .chain(sequencer.decoded_by.iter().map(|(_, id)| *id));
            let sets = sets.collect();
            (first_slot, paused.elapsed(), sets)
        });
        shared.subscribe_for(None);
        if let Err(error) = block_in_place(|| manager.tidy(sets)) {
            tracing::warn!("cannot remove old plugins: {error:#}");
        }
        let plugin = named(&set, name).map(|plugin| plugin.manifest.clone());
        Ok(Change {
            plugin,
            first_slot,
            pause_micros: pause.as_micros() as u64,
            ..Change::default()
        })
    }
}

fn named<'a>(set: &'a PluginSet, name: &str) -> Option<&'a Plugin> {
    set.plugins().iter().find(|plugin| plugin.name() == name).map(Arc::as_ref)
}

/// Whether waiting longer would bring no session that serves `set` better.
fn is_streamed(sequencer: &Sequencer, set: &PluginSet) -> bool {
    let sessions = || sequencer.sessions.values();
    sessions().all(|session| covers(session, set))
        || sessions().any(|session| covers(session, set) && sequencer.cursor.is_flowing(session.id))
}
