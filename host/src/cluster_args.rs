//! These flags name a NATS server, for `run`, `serve` and `worker`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use proctor_cluster::{Access, Cluster};
use proctor_run::Machines;

#[derive(clap::Args)]
#[command(next_help_heading = "Many machines")]
pub struct ClusterArgs {
    /// A NATS server with JetStream, as nats://HOST:PORT or tls://HOST:PORT. It may start with
    /// USER:PASSWORD@ or TOKEN@, and `env` stands for the URL in PROCTOR_CLUSTER
    #[arg(long, value_name = "URL")]
    cluster: Option<String>,
    /// A NATS credentials file
    #[arg(long, value_name = "FILE", requires = "cluster")]
    cluster_credentials: Option<PathBuf>,
    /// The authority that signed the server's certificate, in PEM
    #[arg(long, value_name = "FILE", requires = "cluster")]
    cluster_ca: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, value_name = "FILE", requires_all = ["cluster", "cluster_key"])]
    cluster_cert: Option<PathBuf>,
    /// The client certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "cluster_cert")]
    cluster_key: Option<PathBuf>,
}

impl ClusterArgs {
    pub fn is_given(&self) -> bool {
        self.cluster.is_some()
    }

    pub async fn machines(&self, keep_workspaces: bool) -> Result<Machines> {
        Ok(match self.connect().await? {
            Some(cluster) => Machines::Cluster(Box::new(cluster)),
            None => Machines::Local { keep_workspaces },
        })
    }

    /// Returns None without `--cluster`.
    pub async fn connect(&self) -> Result<Option<Cluster>> {
        let url = match self.cluster.as_deref() {
            None => return Ok(None),
            // Other users of the machine can read a command line, and so a password in it.
            Some("env") => {
                std::env::var("PROCTOR_CLUSTER").context("--cluster env needs PROCTOR_CLUSTER")?
            }
            Some(url) => url.to_owned(),
        };
        let access = Access {
            url,
            credentials: self.cluster_credentials.clone(),
            authority: self.cluster_ca.clone(),
            identity: self.cluster_cert.clone().zip(self.cluster_key.clone()),
        };
        Cluster::connect(&access).await.map(Some)
    }
}
