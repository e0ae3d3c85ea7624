//! The TOML and JSON files that people write. An error names its line and never quotes it, as it
//! may hold a key.

use std::{borrow::Cow, env, fs::File, io::Read, path::Path};

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use slotweir_events::printable;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::decode::text_reader;

/// The largest IDLs in use are under 1 MB.
const MAX_TEXT_BYTES: usize = 16 << 20;
const UNKNOWN_KEY: &str = "unknown field `";
/// What libraries say, and what that means in a TOML file.
const PLAINER: [(&str, &str); 6] = [
    ("invalid type: map, expected a sequence", "this table takes double brackets: [[NAME]]"),
    ("expected a sequence", "expected a list, in [ ]"),
    ("expected u64", "expected a whole number"),
    ("expected a nonzero usize", "expected a number above 0"),
    ("expected a duration", "expected a time, such as \"30s\""),
    ("relative URL without a base", "a URL needs its SCHEME://, and a variable is written ${NAME}"),
];

/// TOML, with its `${ENV}` references filled in.
pub fn read_config<T: DeserializeOwned>(file: &Path) -> anyhow::Result<T> {
    let text = read_text(file)?;
    let mut table = DeTable::parse(&text).map_err(|error| explain::<T>(&text, &error))?;
    let mut values: Vec<_> = table.get_mut().iter_mut().map(|(_, value)| value).collect();
    while let Some(value) = values.pop() {
        let offset = value.span().start;
        match value.get_mut() {
            DeValue::String(string) => {
                *string = Cow::Owned(expand(string).with_context(|| line(&text, offset))?);
            }
            DeValue::Array(items) => values.extend(items.iter_mut()),
            DeValue::Table(members) => values.extend(members.iter_mut().map(|(_, value)| value)),
            _ => {}
        }
    }
    T::deserialize(Deserializer::from(table)).map_err(|error| explain::<T>(&text, &error))
}

/// TOML or JSON, by its extension, and as it is written.
pub fn read_value(file: &Path) -> anyhow::Result<Value> {
    let text = read_text(file)?;
    if has_extension(file, "json") {
        return Ok(serde_json::from_str(&text)?);
    }
    toml::from_str(&text).map_err(|error| explain::<Value>(&text, &error))
}

pub fn has_extension(file: &Path, wanted: &str) -> bool {
    file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

pub fn read_at_most(file: impl Read, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limit, "it is larger than {} MiB", limit >> 20);
    Ok(bytes)
}

fn read_text(file: &Path) -> anyhow::Result<String> {
    let bytes = read_at_most(text_reader(File::open(file)?), MAX_TEXT_BYTES)?;
    String::from_utf8(bytes).context("it is not UTF-8 text")
}

/// `${NAME}` and `${NAME:-default}`. `$${` is a plain `${`.
fn expand(mut text: &str) -> anyhow::Result<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            expanded.extend([before, "${"]);
            text = after;
            continue;
        }
        let (reference, rest) = after.split_once('}').context("a `${` has no `}`")?;
        let (name, default) = reference
            .split_once(":-")
            .map_or((reference, None), |(name, default)| (name, Some(default)));
        let value =
            env::var(name).ok().filter(|value| !value.is_empty()).or(default.map(str::to_owned));
        let value = value.with_context(|| {
            format!("the environment variable {name:?} is not set, or is empty")
        })?;
        expanded.extend([before, &value]);
        text = rest;
    }
    Ok(expanded + text)
}

fn line(text: &str, offset: usize) -> String {
    format!("line {}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1)
}

/// `T` is what the whole file is read as.
fn explain<T: DeserializeOwned>(text: &str, error: &toml::de::Error) -> anyhow::Error {
    let message = error.message();
    let cause = match message.strip_prefix(UNKNOWN_KEY) {
        Some(keys) => unknown_key::<T>(keys),
        None => PLAINER
            .iter()
            .fold(without_string(message), |told, (jargon, plain)| told.replace(jargon, plain)),
    };
    let cause = anyhow!(printable(&cause));
    match error.span() {
        Some(span) => cause.context(line(text, span.start)),
        None => cause,
    }
}

/// `keys` is the rest of serde's message: the unknown key, and then each known one, in backticks.
fn unknown_key<T: DeserializeOwned>(keys: &str) -> String {
    let mut keys = keys.split('`').step_by(2);
    let key = keys.next().unwrap_or_default();
    let at_the_top = T::deserialize(toml::Table::from_iter([(key.to_owned(), true.into())]));
    if !at_the_top.is_err_and(|error| error.message().starts_with(UNKNOWN_KEY)) {
        return format!("unknown key `{key}` in this table; it belongs above the first table");
    }
    let likeness = |known: &&str| (strsim::jaro_winkler(&key.to_lowercase(), known) * 1e6) as u32;
    match keys.max_by_key(likeness) {
        Some(nearest) => format!("unknown key `{key}`; the nearest is `{nearest}`"),
        None => format!("unknown key `{key}`"),
    }
}

/// serde quotes a string that it did not expect.
fn without_string(message: &str) -> String {
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message.to_owned(),
    }
}
