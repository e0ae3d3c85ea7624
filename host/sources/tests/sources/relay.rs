//! Makes the provider an older server, which lacks a field of the protocol.

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::rig::Plan;

/// Field 15, which no message has, as a number.
const UNKNOWN_KEY: u8 = 15 << 3;

/// Routes the plan's source through a relay that hides a field wherever, in either direction, it
/// has this value and follows `before`.
pub async fn hide_field(plan: &mut Plan, before: &[u8], field: u32, value: u64) {
    let (mut pattern, key_at) = (before.to_vec(), before.len());
    prost::encoding::uint64::encode(field, &value, &mut pattern);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = plan.url.rsplit('/').next().unwrap().to_owned();
    plan.url = plan.url.replace(&server, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        let (near, far) = (listener.accept().await, TcpStream::connect(server).await);
        let (near, far) = (near.unwrap().0.into_split(), far.unwrap().into_split());
        tokio::join!(copy(near.0, far.1, &pattern, key_at), copy(far.0, near.1, &pattern, key_at));
    });
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    pattern: &[u8],
    key_at: usize,
) {
    let mut bytes = Vec::with_capacity(1 << 20);
    while let Ok(1..) = from.read_buf(&mut bytes).await {
        while let Some(at) = memchr::memmem::find(&bytes, pattern) {
            bytes[at + key_at] = UNKNOWN_KEY;
        }
        if to.write_all(&bytes).await.is_err() {
            return;
        }
        bytes.clear();
    }
}
