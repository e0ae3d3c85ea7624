//! What it takes to be let in by a server: its address, a credential and roots of trust.

use std::{error::Error, path::Path, sync::Arc};

use anyhow::{Context, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use rustls::{ClientConfig, RootCertStore};
use slotweir_support::{Secret, SecretUrl, tls};

const MAX_QUOTED_CHARS: usize = 400;

#[derive(Clone)]
pub struct Access {
    pub url: SecretUrl,
    /// Empty, or the one header that carries the credential.
    pub headers: HeaderMap,
    pub roots: Arc<RootCertStore>,
    credential: Option<Secret>,
}

impl Access {
    /// A token goes in `header` as it is, or else as a bearer token.
    pub fn new(
        url: SecretUrl,
        token: Option<&Secret>,
        header: Option<&str>,
        ca_file: Option<&Path>,
    ) -> anyhow::Result<Self> {
        let (name, scheme, credential) = match (token, header) {
            (None, Some(_)) => bail!("`auth_header` needs an `auth_token` to carry"),
            (None, None) => (AUTHORIZATION, "Basic ", user_and_password(&url)),
            (Some(token), None) => (AUTHORIZATION, "Bearer ", Some(token.clone())),
            (Some(token), Some(name)) => {
                let name = HeaderName::try_from(name).context("`auth_header` is no header name")?;
                (name, "", Some(token.clone()))
            }
        };
        let mut headers = HeaderMap::new();
        if let Some(credential) = &credential {
            ensure!(!credential.expose().is_empty(), "the token is empty");
            let mut value = HeaderValue::try_from(format!("{scheme}{}", credential.expose()))
                .context("the token has characters that a header cannot carry")?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let roots = if matches!(url.expose().scheme(), "https" | "wss") {
            tls::roots(ca_file)?
        } else {
            ensure!(ca_file.is_none(), "`ca_file` is set, but the URL does not use TLS");
            RootCertStore::empty()
        };
        Ok(Self { url, headers, roots: Arc::new(roots), credential })
    }

    pub fn tls(&self) -> anyhow::Result<ClientConfig> {
        tls::client(Arc::clone(&self.roots))
    }

    /// Makes what a server or a library wrote fit to show: short, on one line and without secrets.
    pub fn quote(&self, text: &str) -> String {
        let text = match &self.credential {
            Some(credential) => text.replace(credential.expose(), "***"),
            None => text.to_owned(),
        };
        let text = self.url.scrub(&text).replace(char::is_control, " ");
        text.chars().take(MAX_QUOTED_CHARS).collect()
    }
}

/// An error with its causes, since "transport error" alone helps nobody.
pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    anyhow::Chain::new(error).map(ToString::to_string).fold(String::new(), |told, cause| {
        match (told.is_empty(), told.contains(&cause)) {
            (true, _) => cause,
            (false, true) => told,
            (false, false) => format!("{told}: {cause}"),
        }
    })
}

fn user_and_password(url: &SecretUrl) -> Option<Secret> {
    let url = url.expose();
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != b":").then(|| Secret::new(base64_simd::STANDARD.encode_to_string(pair)))
}
