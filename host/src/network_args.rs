//! These flags say what a container can reach.

use proctor_attempt::bridge::{NetworkPolicy, Reach};
use proctor_core::task::Endpoint;

use super::overlay::{set, set_all};

#[derive(clap::Args)]
#[command(next_help_heading = "Network")]
pub struct NetworkArgs {
    /// What a container can reach [default: packages at hard, and otherwise none]
    #[arg(long, value_name = "POLICY", ignore_case = true)]
    network: Option<Reach>,
    /// Allow this host as well, by default on ports 80 and 443; may be repeated
    #[arg(long, value_name = "HOST[:PORT]", value_delimiter = ',')]
    allow_host: Vec<Endpoint>,
}

impl NetworkArgs {
    pub fn apply(&self, policy: &mut NetworkPolicy) {
        set(&mut policy.reach, self.network.map(Some));
        set_all(&mut policy.allow_hosts, &self.allow_host);
    }
}
