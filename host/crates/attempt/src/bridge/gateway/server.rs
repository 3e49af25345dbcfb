//! The server listens on the gateway's socket. All that comes through it is hostile.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;

use futures::channel::mpsc;
use futures::{FutureExt, StreamExt};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use proctor_model::ModelConfig;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;

use super::handler::Handler;
use crate::bridge::model_access::ModelAccess;
use crate::limits::{ACCEPT_PAUSE, GATEWAY_CONNECTIONS, HEAD_BYTES};

const SOCKET: &str = "gateway.sock";

/// This listens in an attempt's folder of sockets, until the result is dropped.
///
/// The calls run in the result, and not in their connections. So a program that hangs up still pays
/// for its reply, and each call has been charged for once the result is dropped.
pub fn serve(
    folder: &Path,
    access: Arc<ModelAccess>,
    config: Option<&ModelConfig>,
) -> io::Result<impl Future<Output = Infallible> + use<>> {
    let listener = proctor_sandbox::listen(folder, SOCKET)?;
    let (calls, queue) = mpsc::unbounded();
    let handler = Arc::new(Handler::new(access, config, calls));
    let work = queue
        .for_each_concurrent(None, std::convert::identity)
        .boxed();
    Ok(async { tokio::join!(accept(listener, handler), work).0 })
}

async fn accept(listener: UnixListener, handler: Arc<Handler>) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= GATEWAY_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(converse(stream, handler.clone()))),
            // The host is out of file descriptors for now.
            Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
        }
    }
}

async fn converse(stream: UnixStream, handler: Arc<Handler>) {
    let service = service_fn(|request| handler.clone().respond(request).map(Ok::<_, Infallible>));
    let mut http = http1::Builder::new();
    // An idle connection would hold one of the few places.
    http.keep_alive(false).max_buf_size(HEAD_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
