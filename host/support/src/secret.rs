use std::{fmt, str::FromStr};

use serde::Deserialize;
use url::Url;

/// A token or password that never prints.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// A URL that prints as its scheme, host and port alone. Providers put keys in every other part.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct SecretUrl(Url);

impl SecretUrl {
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// Blanks this URL's private parts in text that a server or a library wrote.
    pub fn scrub(&self, text: &str) -> String {
        // Shorter parts, such as `v1` or `rpc`, are not keys, and blanking them would garble the text.
        const SHORTEST_KEY: usize = 6;
        let url = &self.0;
        let values = url.query().unwrap_or_default().split('&');
        let values = values.map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        (url.path().split('/').chain(values).chain([url.username()]))
            .filter(|part| part.len() >= SHORTEST_KEY)
            .chain(url.password().filter(|password| !password.is_empty()))
            .fold(text.to_owned(), |text, part| text.replace(part, "***"))
    }
}

impl From<Url> for SecretUrl {
    fn from(url: Url) -> Self {
        Self(url)
    }
}

impl FromStr for SecretUrl {
    type Err = url::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl TryFrom<String> for SecretUrl {
    type Error = url::ParseError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.0.scheme(), self.0.host_str().unwrap_or_default())?;
        self.0.port().map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_shows_no_credentials_path_or_query() {
        let text = "wss://account:pw@localhost:8900/v1/pathtoken?api-key=querytoken";
        let url: SecretUrl = text.parse().unwrap();
        assert_eq!(format!("{url} {url:?}"), "wss://localhost:8900 wss://localhost:8900");
        assert_eq!(url.scrub(text), "wss://***:***@localhost:8900/v1/***?api-key=***");
    }
}
