//! The listener serves HTTP to strangers, none of whom can hold a connection for ever.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::HeaderMap;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::client_address::{client, is_proxy};
use super::idle_timeout::IdleTimeoutStream;
use super::per_client_limit::PerClientLimit;
use crate::limits::{
    CLIENT_SHARE, CONNECTION_TIME, CONNECTIONS, HEAD_TIME, REFRESH, RESPONSE_TIME, WRITE_IDLE_TIME,
};

/// This never returns.
pub async fn listen(listener: TcpListener, router: Router, proxies: Vec<IpAddr>) {
    let per_client = PerClientLimit::new(CLIENT_SHARE);
    let connections = Arc::new(Semaphore::new(CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let (stream, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(REFRESH).await;
                continue;
            }
        };
        let client_permit = per_client.try_acquire(client(peer.ip(), &HeaderMap::new(), &[]), 1);
        if client_permit.is_none() && !is_proxy(peer.ip(), &proxies) {
            continue;
        }
        let _ = stream.set_nodelay(true);
        let stream = IdleTimeoutStream::new(stream, WRITE_IDLE_TIME);
        let router = TowerToHyperService::new(router.clone());
        let service = service_fn(move |mut request: hyper::Request<_>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.call(request)
        });
        tokio::spawn(async move {
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIME)
                .serve_connection(TokioIo::new(stream), service);
            let mut connection = std::pin::pin!(connection);
            if timeout(CONNECTION_TIME, &mut connection).await.is_err() {
                connection.as_mut().graceful_shutdown();
                let _ = timeout(RESPONSE_TIME, connection).await;
            }
            drop((permit, client_permit));
        });
    }
}
