//! The connection under a gRPC channel.

use std::io;

use hyper_util::rt::TokioIo;
use tokio::{io::BufReader, net::TcpStream};
use tonic::transport::{Channel, Endpoint, Error, Uri};

/// HTTP/2 and TLS both read a few kilobytes at a time, which is a system call for each transaction.
const READ_BYTES: usize = 128 << 10;

pub async fn connect(endpoint: &Endpoint) -> Result<Channel, Error> {
    endpoint.connect_with_connector(tower::service_fn(open)).await
}

async fn open(uri: Uri) -> io::Result<TokioIo<BufReader<TcpStream>>> {
    let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    let socket = TcpStream::connect(format!("{}:{port}", uri.host().unwrap_or_default())).await?;
    socket.set_nodelay(true)?;
    Ok(TokioIo::new(BufReader::with_capacity(READ_BYTES, socket)))
}
