//! An ID token says who has signed in.
//!
//! The board gets it straight from the issuer over TLS, so its signature adds nothing, as section
//! 3.1.3.7 of OpenID Connect Core allows.

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;

/// Returns the claims of a token that was made for this client and this sign-in, and still holds.
pub fn claims(token: &str, issuer: &str, client: &str, nonce: &str) -> Result<Value> {
    let payload = token.split('.').nth(1).context("the ID token is no JWT")?;
    let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(payload)?)?;
    let (audience, now) = (&claims["aud"], chrono::Utc::now().timestamp() as f64);
    let is_ours = match audience.as_array().map(Vec::as_slice) {
        None => audience == client,
        Some([only]) => only == client,
        Some(several) => several.iter().any(|one| one == client) && claims["azp"] == client,
    };
    ensure!(
        is_issuer(&claims["iss"], issuer),
        "the ID token has another issuer"
    );
    ensure!(is_ours, "the ID token is for another client");
    ensure!(
        claims["nonce"] == nonce,
        "the ID token is from another sign-in"
    );
    ensure!(
        claims["exp"].as_f64().is_some_and(|expiry| expiry > now),
        "the ID token has expired; check this machine's clock"
    );
    Ok(claims)
}

/// Some issuers end in a slash, which an operator may leave out. `issuer` has none.
pub fn is_issuer(claimed: &Value, issuer: &str) -> bool {
    claimed
        .as_str()
        .is_some_and(|claimed| claimed.trim_end_matches('/') == issuer)
}

#[cfg(test)]
#[test]
fn a_token_is_refused_unless_every_claim_fits() {
    use serde_json::json;
    for (claim, value, is_taken) in [
        ("aud", json!(["board"]), true),
        ("aud", json!(["board", "other"]), false),
        ("aud", json!("other"), false),
        ("iss", json!("other"), false),
        ("nonce", json!(null), false),
        ("exp", json!(1), false),
    ] {
        let mut payload = json!({"iss": "issuer", "aud": "board", "nonce": "n", "exp": 1e11});
        payload[claim] = value;
        let token = format!(
            "e30.{}.",
            BASE64_URL_SAFE_NO_PAD.encode(payload.to_string())
        );
        assert_eq!(
            claims(&token, "issuer", "board", "n").is_ok(),
            is_taken,
            "{payload}"
        );
    }
}
