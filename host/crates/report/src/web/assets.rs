//! The files that every page loads.

use axum::Router;
use axum::http::header;
use axum::routing::get;

pub struct Asset {
    pub name: &'static str,
    pub content_type: &'static str,
    pub text: &'static str,
}

pub const ALL: [Asset; 3] = [
    Asset {
        name: "style.css",
        content_type: "text/css; charset=utf-8",
        text: include_str!("assets/style.css"),
    },
    Asset {
        name: "page.js",
        content_type: "text/javascript; charset=utf-8",
        text: include_str!("assets/page.js"),
    },
    Asset {
        name: "icon.svg",
        content_type: "image/svg+xml",
        text: include_str!("assets/icon.svg"),
    },
];

/// Serves each at `/NAME`, which is where a `Frame`'s root leads.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    ALL.into_iter().fold(Router::new(), |router, asset| {
        let reply = ([(header::CONTENT_TYPE, asset.content_type)], asset.text);
        router.route(&format!("/{}", asset.name), get(reply))
    })
}
