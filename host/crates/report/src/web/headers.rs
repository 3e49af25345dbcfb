//! What a browser is told with every response.

use axum::http::{HeaderName, HeaderValue};
use axum::response::Response;

/// The policy allows nothing inline and nothing from elsewhere. Each page also carries it, for when
/// it is a file.
pub const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
                          connect-src 'self'; form-action 'self'; base-uri 'none'";

/// Lay it over a router with `axum::middleware::map_response`.
pub async fn secure(mut response: Response) -> Response {
    let policy = format!("{POLICY}; frame-ancestors 'none'");
    for (name, value) in [
        ("content-security-policy", policy.as_str()),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-cache"),
    ] {
        let value = HeaderValue::from_str(value).expect("ASCII");
        let headers = response.headers_mut();
        headers
            .entry(HeaderName::from_static(name))
            .or_insert(value);
    }
    response
}
