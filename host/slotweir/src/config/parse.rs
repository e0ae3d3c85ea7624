//! TOML with `${ENV}` references, and errors that name the line and never quote it, as it may hold a key.

use std::{borrow::Cow, env};

use anyhow::{Context, anyhow};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue, Deserializer};

pub fn toml<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    let line = |offset: usize| {
        format!(
            "line {}",
            text.as_bytes()[..offset.min(text.len())].iter().filter(|&&byte| byte == b'\n').count()
                + 1
        )
    };
    let explain = |error: toml::de::Error| {
        let cause = anyhow!(reword(error.message()));
        error.span().map(|span| line(span.start)).into_iter().fold(cause, anyhow::Error::context)
    };
    let mut table = DeTable::parse(text).map_err(explain)?;
    let mut values: Vec<_> = table.get_mut().iter_mut().map(|(_, value)| value).collect();
    while let Some(value) = values.pop() {
        let offset = value.span().start;
        match value.get_mut() {
            DeValue::String(text) => {
                *text = Cow::Owned(expand(text).with_context(|| line(offset))?)
            }
            DeValue::Array(items) => values.extend(items.iter_mut()),
            DeValue::Table(members) => values.extend(members.iter_mut().map(|(_, value)| value)),
            _ => {}
        }
    }
    T::deserialize(Deserializer::from(table)).map_err(explain)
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
        expanded.extend([
            before,
            &value.with_context(|| {
                format!("the environment variable {name:?} is not set, or is empty")
            })?,
        ]);
        text = rest;
    }
    Ok(expanded + text)
}

/// serde's own messages list every key, and quote strings.
fn reword(message: &str) -> String {
    if message.starts_with("unknown field `") {
        let mut quoted = message.split('`').skip(1).step_by(2);
        let key = quoted.next().unwrap_or_default();
        let likeness =
            |known: &&str| (strsim::jaro_winkler(&key.to_lowercase(), known) * 1e6) as u32;
        let advice =
            quoted.max_by_key(likeness).map(|nearest| format!("; the nearest is `{nearest}`"));
        return format!(
            "unknown key `{}`{}",
            slotweir_events::printable(key),
            advice.unwrap_or_default()
        );
    }
    match (message.split_once("string \""), message.rsplit_once("\", expected")) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message.to_owned(),
    }
}
