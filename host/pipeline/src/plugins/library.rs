//! Components, configs and plugin sets in the data dir, each filed under its hash.

use std::{
    collections::BTreeSet,
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use slotweir_runtime::{Plugin, PluginSet, Provenance, Recipe, Sandbox};
use slotweir_support::write_atomically;
use xxhash_rust::xxh3::xxh3_128;

use crate::stored::Stored;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ObjectId(u128);

/// A recipe, by reference.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    component: ObjectId,
    config: ObjectId,
    sinks: Vec<String>,
    provenance: Provenance,
}

#[derive(Serialize, Deserialize)]
struct Listing(Vec<Entry>);

impl Stored for Listing {
    const VERSION: u32 = 1;
}

pub struct Library {
    pub sandbox: Sandbox,
    pub folder: PathBuf,
    objects: PathBuf,
}

impl Library {
    pub fn open(folder: &Path, sandbox: Sandbox) -> anyhow::Result<Self> {
        let objects = folder.join("objects");
        fs::create_dir_all(&objects)
            .with_context(|| format!("cannot make {}", objects.display()))?;
        Ok(Self { sandbox, folder: folder.to_owned(), objects })
    }

    pub fn put(&self, recipe: &Recipe) -> anyhow::Result<Entry> {
        let (component, config) =
            (self.put_object(&recipe.wasm)?, self.put_object(recipe.config.as_bytes())?);
        Ok(Entry { component, config, sinks: recipe.sinks.clone(), provenance: recipe.provenance })
    }

    pub fn put_set(&self, entries: Vec<Entry>) -> anyhow::Result<ObjectId> {
        self.put_object(&Listing(entries).to_bytes())
    }

    pub fn compile(&self, entry: &Entry) -> anyhow::Result<Arc<Plugin>> {
        let (wasm, config) =
            (self.object(entry.component)?, String::from_utf8(self.object(entry.config)?)?);
        Plugin::compile(
            &self.sandbox,
            &Recipe { wasm, config, sinks: entry.sinks.clone(), provenance: entry.provenance },
        )
    }

    /// A set that was once in force, to see what it made of a block.
    pub fn revive(&self, set: ObjectId) -> anyhow::Result<Arc<PluginSet>> {
        let plugins =
            self.listing(set)?.into_iter().map(|entry| Ok(self.compile(&entry)?.understudy()));
        PluginSet::new(plugins.collect::<anyhow::Result<Vec<_>>>()?).map(Arc::new)
    }

    /// Removes everything that neither `sets` nor `entries` need.
    pub fn keep_only<'a>(
        &self,
        sets: BTreeSet<ObjectId>,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> anyhow::Result<()> {
        let listed: Vec<_> =
            sets.iter().filter_map(|set| self.listing(*set).ok()).flatten().collect();
        let parts = |entry: &Entry| [entry.component, entry.config];
        let needed: BTreeSet<_> =
            entries.flat_map(parts).chain(listed.iter().flat_map(parts)).chain(sets).collect();
        for file in fs::read_dir(&self.objects)? {
            let file = file?;
            if !ObjectId::try_from(file.file_name().to_string_lossy().into_owned())
                .is_ok_and(|id| needed.contains(&id))
            {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    fn listing(&self, set: ObjectId) -> anyhow::Result<Vec<Entry>> {
        Ok(Listing::from_bytes(&self.object(set)?)?.0)
    }

    fn put_object(&self, bytes: &[u8]) -> anyhow::Result<ObjectId> {
        let id = ObjectId(xxh3_128(bytes));
        let path = self.objects.join(id.to_string());
        if !path.exists() {
            write_atomically(&path, bytes)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(id)
    }

    fn object(&self, id: ObjectId) -> anyhow::Result<Vec<u8>> {
        let path = self.objects.join(id.to_string());
        let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(xxh3_128(&bytes) == id.0, "{} is damaged", path.display());
        Ok(bytes)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl From<ObjectId> for String {
    fn from(id: ObjectId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for ObjectId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        u128::from_str_radix(&text, 16).map(Self)
    }
}
