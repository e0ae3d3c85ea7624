//! JSON that outlives a release.

use anyhow::ensure;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub trait Stored: Serialize + DeserializeOwned {
    const VERSION: u32;

    fn to_bytes(&self) -> Vec<u8> {
        #[derive(Serialize)]
        struct Versioned<'a, T> {
            version: u32,
            content: &'a T,
        }
        serde_json::to_vec(&Versioned { version: Self::VERSION, content: self })
            .expect("all keys are strings")
    }

    fn from_bytes(bytes: &[u8]) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned<'a> {
            version: u32,
            #[serde(borrow)]
            content: Option<&'a serde_json::value::RawValue>,
        }
        let Versioned { version, content } = serde_json::from_slice(bytes)?;
        ensure!(
            version == Self::VERSION,
            "its format version is {version}, and this release reads {}",
            Self::VERSION
        );
        Ok(serde_json::from_str(content.map_or("null", |content| content.get()))?)
    }
}
