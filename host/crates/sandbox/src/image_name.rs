//! An image's name is `[REGISTRY/]PATH[:TAG][@DIGEST]`.

use std::collections::BTreeMap;

/// Each image that a task names comes with the one that is used in its place.
pub type Substitutes = BTreeMap<String, String>;

pub const DOCKER_HUB: &str = "docker.io";

/// A name goes into a request's path, so it must not be able to change the request.
pub fn is_valid(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !name.contains("..")
        && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "._-/:@".contains(c))
}

/// The tag `latest` and Docker Hub's prefixes may be left out.
pub fn is_same(a: &str, b: &str) -> bool {
    fn short(name: &str) -> &str {
        let name = name.trim_start_matches("docker.io/");
        name.trim_start_matches("library/")
            .trim_end_matches(":latest")
    }
    short(a) == short(b)
}

pub fn has_tag(name: &str) -> bool {
    name.rsplit('/')
        .next()
        .is_some_and(|last| last.contains(':'))
}

pub fn registry(name: &str) -> &str {
    match name.split_once('/') {
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => host,
        _ => DOCKER_HUB,
    }
}

pub fn substitute<'a>(name: &str, substitutes: &'a Substitutes) -> Option<&'a str> {
    let (_, local) = substitutes.iter().find(|(named, _)| is_same(named, name))?;
    Some(local)
}
