//! People sign in through OpenID Connect or GitHub, by the authorization code flow with PKCE.

mod cookie;
mod http;
mod id_token;
mod identity;
mod provider;
mod providers;

pub use cookie::Cookie;
pub use http::is_local;
pub use identity::Identity;
pub use provider::Flow;
pub use providers::SignIn;
