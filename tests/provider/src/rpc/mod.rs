//! JSON-RPC over HTTP: the transport and its faults.

mod methods;

use std::{convert::Infallible, future::pending, io::Write};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    Request, Response, StatusCode,
    body::Incoming,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use serde_json::Value;

use crate::{
    Call, Damage,
    block_json::{error, reply},
    listener::Socket,
    node::Handle,
};

const MAX_REQUEST_BYTES: usize = 50 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RpcFault {
    /// HTTP 429, with `Retry-After` in seconds if given.
    TooManyRequests(Option<u64>),
    /// An HTTP status with no JSON.
    Status(u16),
    /// A JSON-RPC error with the node's own words for that code, whatever the truth is.
    Error(i64),
    /// `result: null`.
    Null,
    /// `result: []`, as `getBlocksWithLimit` gives when long-term storage fails.
    Empty,
    Damaged(Damage),
    /// No answer, ever.
    Hang,
}

pub(crate) async fn serve(socket: Socket, handle: Handle) {
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(respond(request, &handle).await) });
    // A client that goes away is no fault of the server's.
    let _ = http1::Builder::new().serve_connection(TokioIo::new(socket), service).await;
}

async fn respond(request: Request<Incoming>, handle: &Handle) -> Response<Full<Bytes>> {
    let (head, body) = request.into_parts();
    if !handle.node().options.admits(&head.uri, &head.headers) {
        return refusal(StatusCode::UNAUTHORIZED);
    }
    if !head
        .headers
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
    {
        return refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE);
    }
    let Ok(body) = Limited::new(body, MAX_REQUEST_BYTES).collect().await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE);
    };
    let answer = match serde_json::from_slice(&body.to_bytes()) {
        Ok(request) => match answer(&request, handle).await {
            Ok(answer) => answer,
            Err(refusal) => return *refusal,
        },
        Err(_) => reply(&Value::Null, Err(error(-32700, "Parse error"))),
    };

    let response = Response::builder().header(CONTENT_TYPE, "application/json; charset=utf-8");
    let accepted = head.headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok());
    if accepted.is_some_and(|encodings| encodings.contains("gzip")) {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(answer.as_bytes()).unwrap();
        response.header(CONTENT_ENCODING, "gzip").body(packer.finish().unwrap().into()).unwrap()
    } else {
        response.body(answer.into()).unwrap()
    }
}

async fn answer(request: &Value, handle: &Handle) -> Result<String, Box<Response<Full<Bytes>>>> {
    let (call, id) = (Call::new(request), &request["id"]);
    let fault = {
        let mut node = handle.node();
        node.record.calls.push(call.clone());
        let mut waiting = node.rpc_faults.iter();
        let due = waiting.position(|(method, _)| method.is_none_or(|name| name == call.method));
        due.and_then(|at| node.rpc_faults.remove(at)).map(|(_, fault)| fault)
    };
    Ok(match fault {
        None => reply(id, methods::call(&call, handle)),
        Some(RpcFault::Damaged(damage)) => damage.json(reply(id, methods::call(&call, handle))),
        Some(RpcFault::Null) => reply(id, Ok("null".to_owned())),
        Some(RpcFault::Empty) => reply(id, Ok("[]".to_owned())),
        Some(RpcFault::Error(code)) => {
            let slot = call.params[0].as_u64().unwrap_or_default();
            reply(id, Err(methods::node_error(code, slot, slot + 1)))
        }
        Some(RpcFault::Hang) => pending().await,
        Some(RpcFault::Status(code)) => return Err(refusal(code.try_into().unwrap()).into()),
        Some(RpcFault::TooManyRequests(wait)) => {
            let mut response = refusal(StatusCode::TOO_MANY_REQUESTS);
            response.headers_mut().extend(wait.map(|seconds| (RETRY_AFTER, seconds.into())));
            return Err(response.into());
        }
    })
}

fn refusal(status: StatusCode) -> Response<Full<Bytes>> {
    Response::builder().status(status).body(status.to_string().into()).unwrap()
}
