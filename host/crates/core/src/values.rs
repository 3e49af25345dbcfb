//! The kinds of value that flags and settings take.

use std::path::Path;
use std::time::Duration;

use crate::limits::OPTION_BYTES;
use crate::{storage, text};

/// Parses `KEY=VALUE`, or `KEY=@FILE` for a file's text. `@@` stands for a first `@`.
pub fn option(argument: &str) -> Result<(String, String), String> {
    let pair = argument.split_once('=').filter(|(key, _)| !key.is_empty());
    let (key, value) = pair.ok_or("write it as KEY=VALUE, or KEY=@FILE")?;
    let value = match value.strip_prefix('@') {
        None => value.to_owned(),
        Some(literal) if literal.starts_with('@') => literal.to_owned(),
        Some(path) => storage::read(Path::new(path), OPTION_BYTES)
            .and_then(|bytes| Ok(text::decode(&bytes)?.replace("\r\n", "\n")))
            .map_err(|error| format!("{error:#}"))?,
    };
    Ok((key.to_owned(), value))
}

/// Parses a time such as `135m` or `2h 15m`. A bare number is seconds.
pub fn duration(argument: &str) -> Result<Duration, String> {
    let duration = match argument.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(argument).ok(),
    };
    let duration = duration.filter(|duration| !duration.is_zero());
    duration.ok_or_else(|| "write a time above zero, such as 90s, 135m or 2h".into())
}

/// Parses a size such as `512m` or `16g`, in powers of 1,024 as Docker has them.
pub fn size(argument: &str) -> Result<u64, String> {
    let bytes = parse_size::Config::new()
        .with_binary()
        .parse_size(argument)
        .ok();
    let bytes = bytes.filter(|&bytes| bytes > 0 && i64::try_from(bytes).is_ok());
    bytes.ok_or_else(|| "write a size above zero, such as 512m or 16g".into())
}

pub fn positive(argument: &str) -> Result<f64, String> {
    let number = argument.parse().ok();
    let number = number.filter(|number: &f64| number.is_finite() && *number > 0.0);
    number.ok_or_else(|| "write a number above zero".into())
}
