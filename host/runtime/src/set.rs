//! The plugins in force at one time, and which of them each program goes to.

use std::sync::Arc;

use anyhow::ensure;
use rustc_hash::{FxHashMap, FxHashSet};
use slotweir_chain::{Key, Parts};

use crate::{Plugin, Provenance, Role, World};

/// The user's own narrowing and widening of what the plugins ask for.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// If there are any, a transaction must mention one.
    pub include: FxHashSet<Key>,
    pub exclude: FxHashSet<Key>,
    /// Updates of these accounts, and of those that `account_owners` own, are events themselves.
    pub accounts: FxHashSet<Key>,
    pub account_owners: FxHashSet<Key>,
    /// The sinks' names, in the order of their bits in a row's routing.
    pub sinks: Vec<String>,
}

impl Selection {
    /// No names mean all sinks.
    pub(crate) fn mask(&self, names: &[String]) -> u32 {
        let named = self.sinks.iter().enumerate().filter(|(_, sink)| names.contains(sink));
        if names.is_empty() { u32::MAX } else { named.map(|(bit, _)| 1 << bit).sum() }
    }

    pub(crate) fn allows(&self, keys: &[Key]) -> bool {
        let mentions = |list: &FxHashSet<Key>| keys.iter().any(|key| list.contains(key));
        (self.include.is_empty() || mentions(&self.include))
            && (self.exclude.is_empty() || !mentions(&self.exclude))
    }
}

/// Never changes: loading or unloading makes a new one.
#[derive(Default)]
pub struct PluginSet {
    /// By name, so that the order of loading never shows in the output.
    plugins: Vec<Arc<Plugin>>,
    filters: Vec<usize>,
    routes: Vec<Route>,
    route_of: FxHashMap<Key, usize>,
    /// For each first byte, a bit for each second byte modulo 64 that a routed program has. It
    /// turns away nearly every key before it is hashed.
    sieve: Vec<u64>,
    account_routes: FxHashMap<Key, Vec<usize>>,
}

#[derive(Default)]
pub(crate) struct Route {
    pub needs: Parts,
    pub owner: Option<Target>,
    pub observers: Vec<Target>,
}

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub plugin: usize,
    /// Position in that plugin's manifest.
    pub program: usize,
}

impl Route {
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.owner.iter().chain(&self.observers).copied()
    }
}

impl PluginSet {
    /// A plugin replaces an earlier one of the same name.
    pub fn new(plugins: impl IntoIterator<Item = Arc<Plugin>>) -> anyhow::Result<Self> {
        let mut set = Self::default();
        for plugin in plugins {
            match set.position(plugin.name()) {
                Ok(at) => set.plugins[at] = plugin,
                Err(at) => set.plugins.insert(at, plugin),
            }
        }
        for at in 0..set.plugins.len() {
            set.route_to(at)?;
        }
        Ok(set)
    }

    fn route_to(&mut self, at: usize) -> anyhow::Result<()> {
        let plugin = &self.plugins[at];
        if plugin.manifest.world == World::Filter {
            self.filters.push(at);
        }
        for owner in &plugin.manifest.account_owners {
            self.account_routes.entry(*owner).or_default().push(at);
        }
        for (position, program) in plugin.manifest.programs.iter().enumerate() {
            self.sieve.resize(256, 0);
            self.sieve[usize::from(program.id.0[0])] |= 1 << (program.id.0[1] % 64);
            let number = *self.route_of.entry(program.id).or_insert_with(|| {
                self.routes.push(Route::default());
                self.routes.len() - 1
            });
            let (route, target) =
                (&mut self.routes[number], Target { plugin: at, program: position });
            route.needs |= plugin.manifest.needs;
            match (program.role, route.owner.map(|owner| &self.plugins[owner.plugin])) {
                (Role::Observer, _) => route.observers.push(target),
                (Role::Owner, None) => route.owner = Some(target),
                (Role::Owner, Some(rival)) => {
                    let (first, second, id) = (rival.name(), plugin.name(), program.id);
                    ensure!(
                        rival.provenance != plugin.provenance,
                        "the plugins {first} and {second} both own the program {id}: unload one"
                    );
                    if plugin.provenance == Provenance::Loaded {
                        route.owner = Some(target);
                    }
                }
            }
        }
        Ok(())
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.plugins
    }

    pub(crate) fn named(&self, name: &str) -> Option<&Arc<Plugin>> {
        self.position(name).ok().map(|at| &self.plugins[at])
    }

    fn position(&self, name: &str) -> Result<usize, usize> {
        self.plugins.binary_search_by(|known| known.name().cmp(name))
    }

    pub fn programs(&self) -> impl Iterator<Item = Key> {
        self.route_of.keys().copied()
    }

    pub fn account_owners(&self) -> impl Iterator<Item = Key> {
        self.account_routes.keys().copied()
    }

    /// The same plugins with clean records. See [`Plugin::understudy`].
    pub fn understudies(&self) -> impl Iterator<Item = Arc<Plugin>> {
        self.plugins.iter().map(|plugin| plugin.understudy())
    }

    pub(crate) fn filters(&self) -> &[usize] {
        &self.filters
    }

    #[inline(always)]
    pub(crate) fn route_number(&self, program: &Key) -> Option<usize> {
        let bits = self.sieve.get(usize::from(program.0[0]))?;
        if bits >> (program.0[1] % 64) & 1 == 0 { None } else { self.look_up(program) }
    }

    #[inline(never)]
    fn look_up(&self, program: &Key) -> Option<usize> {
        self.route_of.get(program).copied()
    }

    pub(crate) fn route(&self, number: usize) -> &Route {
        &self.routes[number]
    }

    pub(crate) fn owner_of(&self, program: &Key) -> Option<Target> {
        self.routes[self.route_number(program)?].owner
    }

    pub(crate) fn plugins_for_accounts_of(&self, owner: &Key) -> &[usize] {
        self.account_routes.get(owner).map_or(&[], Vec::as_slice)
    }
}
