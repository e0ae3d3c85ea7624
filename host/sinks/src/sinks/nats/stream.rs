//! The JetStream stream that stores our subjects.

use std::{error::Error, time::Duration};

use anyhow::{anyhow, ensure};
use async_nats::{
    Client,
    jetstream::{
        self, ErrorCode,
        context::{CreateStreamErrorKind, PublishError, PublishErrorKind},
        stream::{Config, DiscardPolicy},
    },
};

use super::StreamConfig;

pub struct Stream {
    pub context: jetstream::Context,
    name: String,
    subjects: Vec<String>,
}

impl Stream {
    /// Makes the stream if it is missing. One that exists is the operator's, and stays as it is.
    pub async fn find_or_create(
        client: Client,
        wanted: &StreamConfig,
        prefix: &str,
        timeout: Duration,
    ) -> anyhow::Result<Self> {
        let mut context = jetstream::new(client);
        context.set_timeout(timeout);
        let name = wanted.name.clone();
        let config = Config {
            name: name.clone(),
            subjects: vec![format!("{prefix}.>")],
            max_age: wanted.max_age.unwrap_or_default(),
            num_replicas: wanted.replicas,
            // A full stream must refuse new events, which we then keep, and not drop old ones.
            discard: DiscardPolicy::New,
            ..Config::default()
        };
        let stream = context.get_or_create_stream(config).await.map_err(|error| {
            let code = match error.kind() {
                CreateStreamErrorKind::JetStream(error) => Some(error.error_code()),
                CreateStreamErrorKind::JetStreamUnavailable => {
                    Some(ErrorCode::JETSTREAM_NOT_ENABLED)
                }
                _ => None,
            };
            match code {
                Some(
                    ErrorCode::JETSTREAM_NOT_ENABLED | ErrorCode::JETSTREAM_NOT_ENABLED_FOR_ACCOUNT,
                ) => {
                    anyhow!(
                        "JetStream is off for this server or account: start nats-server with -js, \
                         or set `jetstream = false`"
                    )
                }
                Some(ErrorCode::STREAM_SUBJECT_OVERLAP) => anyhow!(
                    "another stream than {name} has subjects under {prefix}: name it in `stream`, \
                     or change `prefix`"
                ),
                _ => anyhow!("cannot find or make the stream {name}: {error}"),
            }
        })?;
        let found = &stream.cached_info().config;
        ensure!(!found.no_ack, "the stream {name} has `no_ack` set, so it confirms nothing");
        Ok(Self { subjects: found.subjects.clone(), context, name })
    }

    /// Asked of each subject as it is used, since a stream need not cover kinds that never occur.
    pub fn check_covers(&self, subject: &str) -> anyhow::Result<()> {
        let Self { name, subjects, .. } = self;
        ensure!(
            subjects.iter().any(|pattern| matches(pattern, subject)),
            "the stream {name} does not cover the subject {subject}, only {subjects:?}: add to \
             its subjects, or change `stream` or `prefix`"
        );
        Ok(())
    }
}

/// Whether no retry can get this message in. Every other error passes or can be mended: a full
/// store (10077), the same id still in flight (10158), too many requests (10167).
pub fn is_too_large(error: &PublishError) -> bool {
    let reply = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
    error.kind() == PublishErrorKind::MaxPayloadExceeded
        || reply
            .is_some_and(|reply| reply.error_code() == ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM)
}

fn matches(pattern: &str, subject: &str) -> bool {
    let mut words = subject.split('.');
    for wanted in pattern.split('.') {
        match words.next() {
            Some(_) if wanted == ">" => return true,
            Some(word) if wanted == "*" || wanted == word => {}
            _ => return false,
        }
    }
    words.next().is_none()
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn wildcards_stand_for_one_word_or_for_the_rest() {
        for pattern in ["a.b.c", "a.*.c", "*.*.*", "a.>", "a.b.>", ">"] {
            assert!(matches(pattern, "a.b.c"), "{pattern}");
        }
        for pattern in ["a.b", "a.*", "a.b.c.>", "a.b.c.*", "b.>", "a.b.cd"] {
            assert!(!matches(pattern, "a.b.c"), "{pattern}");
        }
    }
}
