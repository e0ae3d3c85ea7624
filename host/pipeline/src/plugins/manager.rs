//! Which version of each plugin is in force, and which came before it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use slotweir_runtime::{Plugin, PluginSet, Recipe};
use slotweir_support::{read_if_present, write_atomically};

use super::library::{Entry, Library, ObjectId};
use crate::{generations::Generation, stored::Stored};

const MAX_VERSIONS: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Version {
    /// The bundled plugin of that name, if there is one.
    Bundled,
    Loaded(Entry),
    Unloaded,
}

/// What operators have done, on top of the bundled plugins.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Oldest first. The last is in force.
    versions: BTreeMap<String, Vec<Version>>,
    /// As last read. A change to the config counts as a load; no change leaves later loads alone.
    configured: BTreeMap<String, Entry>,
}

impl Stored for History {
    const VERSION: u32 = 1;
}

impl History {
    fn push(&mut self, name: &str, version: Version) {
        let versions =
            self.versions.entry(name.to_owned()).or_insert_with(|| vec![Version::Bundled]);
        if versions.last() != Some(&version) {
            versions.push(version);
            versions.drain(..versions.len().saturating_sub(MAX_VERSIONS));
        }
    }
}

type Compiled = BTreeMap<String, (Entry, Arc<Plugin>)>;

/// A change that has been worked out and not yet made.
#[derive(Clone, Default)]
pub struct Plan {
    history: History,
    /// Need no compiling if the history calls for them.
    plugins: Compiled,
}

pub struct Manager {
    library: Arc<Library>,
    sinks: Vec<String>,
    bundled: Compiled,
    current: Plan,
}

impl Manager {
    pub fn open(
        library: Arc<Library>,
        sinks: &[String],
        bundled: &[Recipe],
        configured: &[(String, Recipe)],
    ) -> anyhow::Result<(Self, Generation)> {
        let mut manager = Self {
            library,
            sinks: sinks.to_vec(),
            bundled: Compiled::new(),
            current: Plan::default(),
        };
        for recipe in bundled {
            let plugin = Plugin::compile(&manager.library.sandbox, recipe)
                .context("cannot load a bundled plugin")?;
            manager
                .bundled
                .insert(plugin.name().to_owned(), (manager.library.put(recipe)?, plugin));
        }
        let file = manager.file();
        let way_out = || {
            format!(
                "cannot restore the loaded plugins; to start without them, remove {}",
                file.display()
            )
        };
        if let Some(bytes) = read_if_present(&file).with_context(way_out)? {
            manager.current.history = History::from_bytes(&bytes).with_context(way_out)?;
        }
        let mut plan = manager.configure(configured)?;
        let has_loads = plan.history.versions.len() > plan.history.configured.len();
        let generation = manager
            .resolve(&mut plan)
            .map_err(|error| if has_loads { error.context(way_out()) } else { error })?;
        manager.commit(plan)?;
        Ok((manager, generation))
    }

    fn file(&self) -> PathBuf {
        self.library.folder.join("loaded.json")
    }

    pub fn load(&self, recipe: &Recipe, plugin: Arc<Plugin>) -> anyhow::Result<Plan> {
        let (mut plan, entry) = (self.current.clone(), self.library.put(recipe)?);
        plan.history.push(plugin.name(), Version::Loaded(entry.clone()));
        plan.plugins.insert(plugin.name().to_owned(), (entry, plugin));
        Ok(plan)
    }

    pub fn unload(&self, name: &str) -> anyhow::Result<Plan> {
        ensure!(self.current.plugins.contains_key(name), "no plugin called {name:?} is running");
        let mut plan = self.current.clone();
        plan.history.push(name, Version::Unloaded);
        Ok(plan)
    }

    pub fn roll_back(&self, name: &str) -> anyhow::Result<Plan> {
        let mut plan = self.current.clone();
        let versions = plan.history.versions.get_mut(name).filter(|versions| versions.len() > 1);
        versions
            .with_context(|| format!("no plugin called {name:?} has an earlier version"))?
            .pop();
        Ok(plan)
    }

    pub fn configure(&self, configured: &[(String, Recipe)]) -> anyhow::Result<Plan> {
        let mut plan = self.current.clone();
        let mut earlier = std::mem::take(&mut plan.history.configured);
        for (origin, recipe) in configured {
            let plugin = Plugin::compile(&self.library.sandbox, recipe)
                .with_context(|| format!("cannot load the plugin {origin}"))?;
            let (name, entry) = (plugin.name().to_owned(), self.library.put(recipe)?);
            if plan.history.configured.insert(name.clone(), entry.clone()).is_some() {
                bail!("two configured plugins are called {name}");
            }
            if earlier.remove(&name).as_ref() != Some(&entry) {
                plan.history.push(&name, Version::Loaded(entry.clone()));
                plan.plugins.insert(name, (entry, plugin));
            }
        }
        earlier.keys().for_each(|name| plan.history.push(name, Version::Bundled));
        Ok(plan)
    }

    /// Compiles what the plan lacks, and checks that its plugins go together.
    pub fn resolve(&self, plan: &mut Plan) -> anyhow::Result<Generation> {
        let mut plugins = self.bundled.clone();
        for (name, versions) in &plan.history.versions {
            match (versions.last(), plan.plugins.remove(name)) {
                (Some(Version::Loaded(entry)), Some(ready)) if ready.0 == *entry => {
                    drop(plugins.insert(name.clone(), ready))
                }
                (Some(Version::Loaded(entry)), _) => {
                    let plugin = self
                        .library
                        .compile(entry)
                        .with_context(|| format!("cannot load the plugin {name}"))?;
                    plugins.insert(name.clone(), (entry.clone(), plugin));
                }
                (Some(Version::Unloaded), _) => drop(plugins.remove(name)),
                (Some(Version::Bundled) | None, _) => {}
            }
        }
        for (name, (_, plugin)) in &plugins {
            if let Some(unknown) = plugin.sinks.iter().find(|sink| !self.sinks.contains(sink)) {
                bail!(
                    "the filter {name} is for the sink {unknown:?}, and the sinks are {}",
                    self.sinks.join(", ")
                );
            }
        }
        let set = Arc::new(PluginSet::new(plugins.values().map(|(_, plugin)| Arc::clone(plugin)))?);
        let id =
            self.library.put_set(plugins.values().map(|(entry, _)| entry.clone()).collect())?;
        plan.plugins = plugins;
        Ok(Generation { id, set })
    }

    /// From here on, a restart brings back the plan's plugins.
    pub fn commit(&mut self, plan: Plan) -> anyhow::Result<()> {
        if plan.history != self.current.history {
            let file = self.file();
            write_atomically(&file, &plan.history.to_bytes())
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        self.current = plan;
        Ok(())
    }

    /// `sets` are those that rows have come from, or will.
    pub fn tidy(&self, sets: BTreeSet<ObjectId>) -> anyhow::Result<()> {
        let loaded =
            self.current.history.versions.values().flatten().filter_map(|version| match version {
                Version::Loaded(entry) => Some(entry),
                Version::Bundled | Version::Unloaded => None,
            });
        self.library.keep_only(sets, loaded.chain(self.bundled.values().map(|(entry, _)| entry)))
    }
}
