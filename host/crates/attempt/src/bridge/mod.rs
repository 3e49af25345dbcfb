//! The bridge is an agent's whole world. It has one gate, and the capabilities are behind it.

pub mod agent_files;
mod capabilities;
mod clock;
mod container;
mod containers;
mod docker;
mod environments;
mod files;
mod gate;
pub(crate) mod gateway;
mod ghostscript;
mod live_output;
mod model_access;
mod network;
mod own_network;
mod recorder;
mod scratch;
mod spend_meter;
mod stop_signal;
mod vision;
mod warnings;

pub(crate) use capabilities::Capabilities;
pub(crate) use container::Container;
pub(crate) use containers::Containers;
pub use containers::Image;
pub(crate) use environments::{EnvironmentImage, Furnisher};
pub use environments::{Provisions, seconds};
pub(crate) use gate::{Gate, Policy};
pub(crate) use ghostscript::Ghostscript;
pub(crate) use model_access::ModelAccess;
pub use network::{NetworkPolicy, Reach};
pub(crate) use own_network::OwnNetwork;
pub(crate) use recorder::Recorder;
pub(crate) use spend_meter::{budget, dollars_left};
