//! Admission decides which targets a container may reach, and by which route.

use proctor_core::failure::CallError;
use proctor_core::task::Endpoint;

use super::policy::{Access, Rules};
use super::registries::Registries;
use super::request::Target;
use super::route::Route;
use crate::bridge::warnings::Warnings;

pub enum Admission {
    Agent(Rules, Box<Registries>),
    /// The pristine image's own pip or R runs in a container that no agent has touched.
    Pristine,
}

impl Admission {
    pub(super) fn hosts(&self) -> Vec<&Endpoint> {
        match self {
            Self::Agent(rules, _) => Vec::from_iter(rules.hosts()),
            Self::Pristine => Vec::new(),
        }
    }

    /// A name that is not allowed is never looked up, as a lookup can itself carry a message.
    pub(super) async fn route(
        &self,
        target: &Target,
        scheme: &str,
        warnings: &Warnings,
    ) -> Result<Route, CallError> {
        let Self::Agent(rules, registries) = self else {
            return Route::to_any(target, scheme).await;
        };
        rules.check_narrowing(target)?;
        let refusal = match rules.access(target) {
            Access::AnyAddress => return Route::to_any(target, scheme).await,
            Access::PublicAddress => match Route::to_public(target, scheme).await {
                Ok(Some(route)) => return Ok(route),
                Ok(None) => CallError::Denied(format!(
                    "it leads to a loopback, link-local or private address; the operator can add \
                     --allow-host {target}"
                )),
                Err(error) => error,
            },
            Access::Unlisted => rules.unlisted(target),
        };
        match registries.include(target, warnings)? {
            true => Route::to_any(target, scheme).await,
            false => Err(refusal),
        }
    }
}
