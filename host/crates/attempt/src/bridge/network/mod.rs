//! A container's one way out is a proxy in the host, behind a socket.

mod address;
mod admission;
mod environment;
mod hello;
mod policy;
mod probe;
mod proxy;
mod proxy_state;
mod registries;
mod registry_cache;
mod request;
mod route;

pub use admission::Admission;
pub use policy::{NetworkPolicy, Reach, Rules};
pub use proxy::Proxy;
pub use registries::Registries;
pub use registry_cache::RegistryCache;
