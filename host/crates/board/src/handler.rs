//! The handlers of the pages and of the API share these parts.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::response::Response;
use http_body_util::BodyExt;
use serde::Deserialize;

use super::problem::Problem;
use super::server::Server;

pub type Shared = State<Arc<Server>>;
pub type Reply = Result<Response, Problem>;

/// This extractor reads `?page=N`, which counts from 1.
pub struct Paging(pub usize);

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct PageQuery {
            page: Option<usize>,
        }
        let query = Query::<PageQuery>::try_from_uri(&request.uri);
        let query = query.map_err(|_| Problem::invalid("page is a number from 1"))?;
        Ok(Self(query.page.unwrap_or(1)))
    }
}

/// Keeps `guard` until the body has been sent, or its connection has ended.
pub fn holding(body: Body, guard: impl Send + 'static) -> Body {
    Body::new(body.map_err(move |error| {
        let _held = &guard;
        error
    }))
}
