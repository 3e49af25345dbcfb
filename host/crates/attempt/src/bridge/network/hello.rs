//! A tunnel starts with a TLS hello. One address may serve many sites, and the hello's name picks one.

use proctor_core::failure::CallError;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt};
use url::Host;

use crate::limits::HELLO_BYTES;

/// This reads a TLS hello that names `host`, and returns all that was read, to be sent on.
pub async fn read(mut client: impl AsyncRead + Unpin, host: &Host) -> Result<Vec<u8>, CallError> {
    let not_tls = || CallError::Denied("a tunnel must start with a TLS hello".into());
    let (mut acceptor, mut bytes) = (Acceptor::default(), Vec::new());
    let mut chunk = [0; 4096];
    while bytes.len() < HELLO_BYTES {
        let count = client.read(&mut chunk).await.unwrap_or(0);
        if count == 0 {
            return Err(CallError::Failed("the client left before its hello".into()));
        }
        let mut unread = &chunk[..count];
        bytes.extend(unread);
        while !unread.is_empty() {
            acceptor.read_tls(&mut unread).map_err(|_| not_tls())?;
            if let Some(accepted) = acceptor.accept().map_err(|_| not_tls())? {
                return check(accepted.client_hello().server_name(), host).map(|()| bytes);
            }
        }
    }
    Err(not_tls())
}

fn check(name: Option<&str>, host: &Host) -> Result<(), CallError> {
    match (name.map(|name| name.trim_end_matches('.')), host) {
        (Some(name), Host::Domain(host)) if name.eq_ignore_ascii_case(host) => Ok(()),
        (None, Host::Ipv4(_) | Host::Ipv6(_)) => Ok(()),
        (name, _) => Err(CallError::Denied(format!(
            "the TLS name must be the host of the CONNECT, but is {}",
            name.unwrap_or("missing")
        ))),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::executor::block_on;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use rustls::{ClientConfig, ClientConnection, RootCertStore};

    use super::*;

    const RECORD_HEADER: usize = 5;

    fn hello(name: &str) -> Vec<u8> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(RootCertStore::empty())
            .with_no_client_auth();
        let name = name.to_owned().try_into().unwrap();
        let mut client = ClientConnection::new(config.into(), name).unwrap();
        let mut bytes = Vec::new();
        client.write_tls(&mut bytes).unwrap();
        bytes
    }

    fn passes(bytes: impl AsyncRead + Unpin, host: &str) -> bool {
        block_on(read(bytes, &Host::parse(host).unwrap())).is_ok()
    }

    #[test]
    fn a_hello_passes_only_for_the_host_that_it_names() {
        assert!(passes(&*hello("A.example"), "a.example"));
        assert!(passes(&*hello("127.0.0.1"), "127.0.0.1"));
        assert!(!passes(&*hello("b.example"), "a.example"));
        assert!(!passes(&*hello("b.example"), "127.0.0.1"));
        assert!(!passes(&*hello("127.0.0.1"), "a.example"));
        assert!(!passes(&b"GET / HTTP/1.1\r\n\r\n"[..], "127.0.0.1"));
        assert!(!passes(tokio::io::repeat(22), "127.0.0.1"));
    }

    proptest! {
        #![proptest_config(crate::seeded::config())]

        #[test]
        fn cutting_a_hello_into_records_and_reads_changes_nothing(record in 8..600_usize, cut: Index) {
            let whole = hello("a.example");
            let mut bytes = Vec::new();
            for piece in whole[RECORD_HEADER..].chunks(record) {
                bytes.extend([&whole[..3], &(piece.len() as u16).to_be_bytes(), piece].concat());
            }
            let (first, rest) = bytes.split_at(cut.index(bytes.len()));
            let host = Host::parse("a.example").unwrap();
            prop_assert_eq!(&block_on(read(first.chain(rest), &host)).unwrap(), &bytes);
            prop_assert!(!passes(first.chain(rest), "b.example"));
        }

        #[test]
        fn no_damage_makes_a_hello_pass_for_another_host(changes: Vec<(Index, u8)>) {
            let mut bytes = hello("elsewhere.example");
            for (place, byte) in changes.into_iter().take(4) {
                *place.get_mut(&mut bytes) = byte;
            }
            prop_assert!(!passes(&*bytes, "a.example"));
        }
    }
}
