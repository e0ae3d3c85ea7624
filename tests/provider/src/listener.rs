//! Accepts connections, and drops or freezes them when a test says so.

use std::{future::pending, io, pin::pin, sync::Arc, time::Instant};

use rustls::{ServerConfig, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader},
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Connection, Service, geyser,
    node::{Handle, Link},
    pubsub, rpc,
};

pub trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}
pub type Socket = BufReader<Box<dyn Io>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Port {
    Http,
    Grpc,
}

pub type Identity = rcgen::CertifiedKey<rcgen::KeyPair>;

#[allow(deprecated, reason = "the workspace builds no other provider")]
pub fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn acceptor(identity: &Identity, port: Port) -> TlsAcceptor {
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let mut config = ServerConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![identity.cert.der().clone()], key)
        .unwrap();
    config.alpn_protocols = vec![if port == Port::Grpc { "h2" } else { "http/1.1" }.into()];
    Arc::new(config).into()
}

pub async fn listen(listener: TcpListener, port: Port, tls: Option<TlsAcceptor>, handle: Handle) {
    loop {
        if let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(connect(socket, port, tls.clone(), handle.clone()));
        }
    }
}

async fn connect(
    socket: TcpStream,
    port: Port,
    tls: Option<TlsAcceptor>,
    handle: Handle,
) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut socket: Socket = BufReader::new(match tls {
        Some(tls) => Box::new(tls.accept(socket).await?),
        None => Box::new(socket),
    });
    let service = match (port, socket.fill_buf().await?.starts_with(b"GET")) {
        (Port::Grpc, _) => Service::Grpc,
        (Port::Http, true) => Service::Pubsub,
        (Port::Http, false) => Service::Rpc,
    };
    let Some((connection, mut link)) = admit(&handle, service) else { return Ok(()) };

    let mut serving = pin!(async {
        match service {
            Service::Rpc => rpc::serve(socket, handle.clone()).await,
            Service::Pubsub => pubsub::serve(socket, connection, &handle).await,
            Service::Grpc => geyser::serve(socket, connection, handle.clone()).await,
        }
    });
    tokio::select! {
        biased;
        _ = link.changed() => {}
        () = &mut serving => {}
    }
    handle.node().forget(connection);
    if *link.borrow() == Link::HalfOpen {
        // The socket lives on inside `serving`, which is never polled again.
        pending::<()>().await;
    }
    Ok(())
}

fn admit(handle: &Handle, service: Service) -> Option<(usize, watch::Receiver<Link>)> {
    let mut node = handle.node();
    let (connection, was_refused) =
        (node.record.connections.len(), node.refused.contains(&service));
    node.record.connections.push(Connection { service, at: Instant::now(), was_refused });
    (!was_refused).then(|| {
        let (sender, link) = watch::channel(Link::Open);
        node.links.insert(connection, (service, sender));
        (connection, link)
    })
}
