//! Variables tell a container's programs of the proxy, and of whom the host trusts.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use proctor_core::storage;
use proctor_core::task::Endpoint;
use proctor_sandbox::protocol::SOCKETS;

use crate::limits::CERTIFICATE_BYTES;

const PROXY: &str = "http://127.0.0.1:3128";
const GATEWAY_PORT: u16 = 3129;
const LOOPBACK: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// Debian, Fedora, SUSE and Alpine keep their certificates here.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Each names a file of certificates, on the host as in the container.
const BUNDLE_VARIABLES: [&str; 8] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CONDA_SSL_VERIFY",
    "MAMBA_SSL_VERIFY",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
];

static BUNDLE: LazyLock<String> = LazyLock::new(|| {
    let read = |path: &PathBuf| storage::read(path, CERTIFICATE_BYTES).ok();
    let files = Vec::from_iter(certificate_files().iter().filter_map(read));
    certificates(&String::from_utf8_lossy(&files.join(&b'\n')))
});

/// This returns the variables, after writing the files that they name into the folder of sockets.
pub fn prepare(sockets: &Path, allowed: &[&Endpoint]) -> io::Result<Vec<(String, String)>> {
    let mut variables = Vec::new();
    for (name, value) in [
        ("http_proxy", PROXY),
        ("https_proxy", PROXY),
        ("no_proxy", &no_proxy(allowed)),
    ] {
        variables.extend([name.into(), name.to_uppercase()].map(|name| (name, value.into())));
    }
    if !BUNDLE.is_empty() {
        let share = |name: &str, text: &str| {
            fs::write(sockets.join(name), text)?;
            fs::set_permissions(sockets.join(name), Permissions::from_mode(0o644))?;
            io::Result::Ok(format!("{SOCKETS}/{name}"))
        };
        let bundle = share("certificates.pem", &BUNDLE)?;
        let apt = format!("Acquire::https::CAInfo \"{bundle}\";\n");
        variables.push(("APT_CONFIG".into(), share("apt.conf", &apt)?));
        variables.extend(BUNDLE_VARIABLES.map(|name| (name.into(), bundle.clone())));
    }
    Ok(variables)
}

/// This returns the host's proxies and certificates as one text, which changes when any of them does.
pub fn host_settings() -> String {
    let is_proxy = |name: &OsStr| name.to_string_lossy().to_lowercase().ends_with("_proxy");
    let proxies = BTreeSet::from_iter(std::env::vars_os().filter(|(name, _)| is_proxy(name)));
    format!("{proxies:?}{}", *BUNDLE)
}

/// A name for loopback means the container's own, unless the host's was allowed by that name.
fn no_proxy(allowed: &[&Endpoint]) -> String {
    let is_allowed = |name| allowed.iter().any(|one| one.host.to_string() == name);
    let entries = LOOPBACK.map(|name| match is_allowed(name) {
        true => format!("{name}:{GATEWAY_PORT}"),
        false => name.into(),
    });
    entries.join(",")
}

fn certificate_files() -> BTreeSet<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let named = BUNDLE_VARIABLES.into_iter().filter_map(variable);
    let mut files = BTreeSet::from_iter(named.map(PathBuf::from));
    if variable("SSL_CERT_FILE").is_none() {
        let mut bundles = SYSTEM_BUNDLES.into_iter().map(PathBuf::from);
        files.extend(bundles.find(|path| path.is_file()));
    }
    // A folder that holds one of those files holds the same certificates again, one by one.
    for folder in std::env::split_paths(&variable("SSL_CERT_DIR").unwrap_or_default()) {
        if !files.iter().any(|file| file.parent() == Some(&folder)) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            files.extend(entries.map(|entry| entry.path()));
        }
    }
    files
}

/// The result has each certificate once and nothing else, as such a file may hold a private key too.
fn certificates(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let blocks = pem.split(BEGIN).skip(1);
    let bodies = blocks.filter_map(|block| Some(block.split_once(END)?.0.trim()));
    let bodies = BTreeSet::from_iter(bodies.filter(|body| !body.contains('-')));
    String::from_iter(
        bodies
            .iter()
            .map(|body| format!("{BEGIN}\n{body}\n{END}\n")),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_beside_a_certificate_stays_on_the_host() {
        let block = |kind, body| format!("-----BEGIN {kind}-----\n{body}\n-----END {kind}-----\n");
        let (certificate, key) = (block("CERTIFICATE", "AAAA"), block("PRIVATE KEY", "BBBB"));
        let wrapped_key = block("CERTIFICATE", &key);
        let file = format!("{key}{certificate}# note\n{wrapped_key}{certificate}{key}");
        assert_eq!(certificates(&file), certificate);
    }
}
