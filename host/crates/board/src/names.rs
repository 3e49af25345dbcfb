//! These functions check the names that people choose.

use anyhow::{Result, ensure};
use proctor_core::text;

use crate::limits::{LABEL_CHARACTERS, NAME_CHARACTERS};

/// Trims an agent's or a submitter's name. It may hold any text that shows as itself on one line.
pub fn check_name(name: &str) -> Result<&str, String> {
    let name = name.trim();
    let fits = (1..=NAME_CHARACTERS).contains(&name.chars().count());
    if fits && text::printable(name) == name && !name.contains(['\n', '\t']) {
        return Ok(name);
    }
    Err(format!(
        "a name is one line of 1 to {NAME_CHARACTERS} characters, with no control character"
    ))
}

/// A title is a link's only text, so a blank one counts as none.
pub fn title_or(title: &Option<String>, default: &str) -> String {
    let title = title
        .as_deref()
        .map(str::trim)
        .filter(|title| !title.is_empty());
    title.unwrap_or(default).to_owned()
}

pub fn check_id(id: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    ensure!(
        id.len() <= LABEL_CHARACTERS
            && id.starts_with(|c: char| c.is_ascii_alphanumeric())
            && id.chars().all(is_plain),
        "its name is part of its address, so it has up to {LABEL_CHARACTERS} letters, digits, \
         `-`, `_` and `.`, and starts with a letter or digit"
    );
    Ok(())
}
