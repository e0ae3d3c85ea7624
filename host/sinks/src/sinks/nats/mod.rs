//! One message for each event, to JetStream or core NATS. Publishing runs ahead, and
//! confirmations are collected behind it in the same order.

mod config;
mod stream;

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use async_nats::{
    Client, Event, HeaderMap, PublishErrorKind, Subject, Subscriber,
    header::NATS_MESSAGE_ID,
    jetstream::{
        context::{PublishAckFuture, PublishError},
        message::PublishMessage,
    },
};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture};
use slotweir_events::{Format, Message};
use tokio::{sync::mpsc, time::timeout};

pub use self::config::{NatsConfig, StreamConfig, TlsFiles};
use self::stream::Stream;
use crate::delivery::{Ended, Feed, Sink, Source};

/// Confirmations awaited at once. The client library stops at 5,000.
const WINDOW: usize = 4096;
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct NatsSink {
    config: NatsConfig,
    format: Format,
}

enum Mode {
    JetStream(Box<Stream>),
    /// The library's `flush` only empties its own buffer. A message to ourselves, sent after a
    /// batch, proves that the server has read the batch.
    Core {
        echo: Subject,
    },
}

enum Awaited {
    Stored(PublishAckFuture, Source),
    EndOfBatch(u64),
}

impl Sink for NatsSink {
    fn deliver<'a>(&'a mut self, feed: &'a Feed<'a>) -> LocalBoxFuture<'a, Ended> {
        self.run(feed).boxed_local()
    }
}

impl NatsSink {
    pub fn new(config: &NatsConfig, format: Format) -> anyhow::Result<Self> {
        config.connect_options()?;
        Ok(Self { config: config.clone(), format })
    }

    async fn run(&self, feed: &Feed<'_>) -> Ended {
        let (report, mut troubles) = mpsc::channel(1);
        let options = self.config.connect_options()?.event_callback(move |event| {
            let trouble = match event {
                Event::Disconnected | Event::Closed => Some(anyhow!("the connection was lost")),
                // Such as a denied subject, whose messages get no other answer.
                Event::ServerError(error) => {
                    Some(anyhow!("the server said {:?}", error.to_string()))
                }
                _ => None,
            };
            trouble.map(|trouble| report.try_send(trouble));
            std::future::ready(())
        });
        let connected = options.connect(self.config.addresses()).await;
        let client =
            connected.map_err(|error| anyhow!("cannot connect to {}: {error}", self.config.url))?;
        tokio::select! {
            biased;
            Some(trouble) = troubles.recv() => Err(trouble),
            ended = self.converse(&client, feed) => ended,
        }
    }

    async fn converse(&self, client: &Client, feed: &Feed<'_>) -> Ended {
        let (mode, echoes) = match &self.config.stream {
            Some(stream) => {
                let prefix = &self.config.prefix;
                let stream = Stream::find_or_create(client.clone(), stream, prefix, REPLY_TIMEOUT);
                (Mode::JetStream(stream.await?.into()), None)
            }
            None => {
                let echo = Subject::from(client.new_inbox());
                let echoes = client.subscribe(echo.clone()).await?;
                (Mode::Core { echo }, Some(echoes))
            }
        };
        feed.connected();
        let (awaited, to_confirm) = mpsc::channel(WINDOW);
        tokio::select! {
            biased;
            ended = confirm(to_confirm, echoes, feed) => ended,
            ended = self.publish(client, &mode, awaited, feed) => ended,
        }
    }

    async fn publish(
        &self,
        client: &Client,
        mode: &Mode,
        awaited: mpsc::Sender<Awaited>,
        feed: &Feed<'_>,
    ) -> Ended {
        loop {
            let parcel = feed.next().await?;
            for message in parcel.batch.messages() {
                let subject = self.subject(&message);
                let source = Source::of(&message, &parcel);
                let length = message.payload.len() - usize::from(self.format == Format::Json);
                let payload = parcel.batch.payloads().slice_ref(&message.payload[..length]);
                let mut headers = HeaderMap::new();
                headers.insert(NATS_MESSAGE_ID, format!("{:032x}", message.fingerprint));
                match mode {
                    Mode::JetStream(stream) => {
                        stream.check_covers(&subject)?;
                        let message = PublishMessage::build().headers(headers).payload(payload);
                        match stream.context.send_publish(subject, message).await {
                            Ok(stored) => awaited.send(Awaited::Stored(stored, source)).await?,
                            Err(error) => refuse_or_fail(&error, source, feed)?,
                        }
                    }
                    Mode::Core { .. } => {
                        let sent = client.publish_with_headers(subject, headers, payload);
                        match timeout(REPLY_TIMEOUT, sent)
                            .await
                            .context("the server does not read")?
                        {
                            Err(error) if error.kind() == PublishErrorKind::MaxPayloadExceeded => {
                                feed.refuse(source, &error);
                            }
                            sent => sent?,
                        }
                    }
                }
            }
            // Queued first, so that its timeout also covers a blocked send of the echo.
            awaited.send(Awaited::EndOfBatch(parcel.number)).await?;
            if let Mode::Core { echo } = mode {
                client.publish(echo.clone(), Bytes::new()).await?;
            }
        }
    }

    fn subject(&self, message: &Message<'_>) -> String {
        let words = [&self.config.prefix, message.kind.topic(), message.protocol];
        words[..if message.protocol.is_empty() { 2 } else { 3 }].join(".")
    }
}

async fn confirm(
    mut to_confirm: mpsc::Receiver<Awaited>,
    mut echoes: Option<Subscriber>,
    feed: &Feed<'_>,
) -> Ended {
    loop {
        match to_confirm.recv().await.context("publishing ended")? {
            Awaited::Stored(stored, source) => {
                stored.await.map(drop).or_else(|error| refuse_or_fail(&error, source, feed))?;
            }
            Awaited::EndOfBatch(number) => {
                if let Some(echoes) = &mut echoes {
                    let echo = timeout(REPLY_TIMEOUT, echoes.next()).await;
                    echo.ok().flatten().context("the server does not answer")?;
                }
                feed.acknowledge(number);
            }
        }
    }
}

fn refuse_or_fail(error: &PublishError, source: Source, feed: &Feed<'_>) -> anyhow::Result<()> {
    if !stream::is_too_large(error) {
        bail!("JetStream did not store an event: {error}");
    }
    feed.refuse(source, error);
    Ok(())
}
