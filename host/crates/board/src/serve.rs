//! The server answers requests and works through the queues, from its start to its stop.

use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::server::Server;
use super::{listener, queue, routes};
use crate::limits::REFRESH;

impl Server {
    /// Serves until `stop`, and returns once no attempt is running. The next start resumes them.
    pub async fn serve(self, socket: std::net::TcpListener, stop: CancellationToken) -> Result<()> {
        let server = Arc::new(self);
        // The pages have threads of their own, so that none waits behind an agent that is computing.
        let web = tokio::runtime::Builder::new_multi_thread()
            .thread_name("web")
            .enable_all()
            .build()?;
        socket.set_nonblocking(true)?;
        let socket = {
            let _inside = web.enter();
            TcpListener::from_std(socket)
        };
        let served = match socket {
            Ok(socket) => {
                let (router, proxies) = (routes::router(server.clone()), &server.site.proxies);
                web.spawn(listener::listen(socket, router, proxies.clone()));
                web.spawn(server.clone().keep_fresh());
                queue::work(&server, &stop).await
            }
            Err(error) => Err(error.into()),
        };
        web.shutdown_background();
        served
    }

    async fn keep_fresh(self: Arc<Self>) {
        loop {
            tokio::time::sleep(REFRESH).await;
            if let Err(error) = self.refresh() {
                tracing::error!(error = format!("{error:#}"), "cannot read the database");
                tokio::time::sleep(25 * REFRESH).await;
            }
        }
    }
}
