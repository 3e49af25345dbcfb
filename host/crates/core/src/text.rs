//! Text as people save it, and as it is safe to show.

use std::borrow::Cow;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8};
use regex::Regex;
use serde::de::DeserializeOwned;

/// Decodes UTF-8, or the encoding that a byte-order mark names, and refuses what is malformed.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, encoding, malformed) = from_bytes(bytes);
    if malformed {
        let before = text.split(char::REPLACEMENT_CHARACTER).next();
        let line = before.unwrap_or_default().matches('\n').count() + 1;
        bail!(
            "line {line} is not valid {}; save the file as UTF-8",
            encoding.name()
        );
    }
    Ok(text)
}

/// Decodes as `decode` does, but puts a replacement character for whatever is malformed.
pub fn decode_lossy(bytes: &[u8]) -> String {
    from_bytes(bytes).0.into_owned()
}

/// Returns the text without its mark, its encoding, and whether any of it was malformed.
fn from_bytes(bytes: &[u8]) -> (Cow<'_, str>, &'static Encoding, bool) {
    UTF_8.decode(bytes)
}

/// Parses JSON from a file that a person or a Python program wrote. An error names the place.
pub fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let text = decode(bytes)?;
    let json = null_for_non_finite(&text);
    let mut reader = serde_json::Deserializer::from_str(&json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        // Where the syntax is broken the path is half read, and only the line and column help.
        match error.inner().is_data() {
            true => anyhow::Error::from(error),
            false => error.into_inner().into(),
        }
    })?;
    reader.end().context("more text follows the JSON")?;
    Ok(value)
}

/// Under this key, serde_json reads a string as a document, which no other reader of the JSON sees.
const RESERVED_KEY: &str = "$serde_json::private::RawValue";

static RESERVED_SPELLINGS: LazyLock<Regex> = LazyLock::new(|| {
    let spell = |byte| format!(r"(?:\x{byte:02x}|\\u(?i-u:{byte:04x}))");
    let key = String::from_iter(RESERVED_KEY.bytes().map(spell));
    Regex::new(&format!(r#"([{{,])(?-u:\s)*"{key}"(?-u:\s)*:"#)).expect("a valid pattern")
});

/// The pattern is slow, and most text has neither the key nor an escape for a printable character.
fn has_reserved_key(json: &str) -> bool {
    let escapes = |digit| json.contains(&format!("\\u00{digit}"));
    let has_escape = json.contains("\\u00") && (2..=7).any(escapes);
    (has_escape || json.contains(RESERVED_KEY)) && RESERVED_SPELLINGS.is_match(json)
}

pub fn check_plain_json(json: &[u8]) -> serde_json::Result<()> {
    if has_reserved_key(&UTF_8.decode_without_bom_handling(json).0) {
        let reason = format_args!("the key {RESERVED_KEY} is reserved");
        return Err(serde::de::Error::custom(reason));
    }
    Ok(())
}

/// Counts the values in JSON, or somewhat more, without parsing it.
pub fn count_json_values(json: &[u8]) -> usize {
    let (mut bytes, mut count) = (json.iter(), 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            b',' | b'[' | b'{' => count += 1,
            _ => {}
        }
    }
    count
}

/// Returns an agent's JSON as serde_json can read it: with `null_for_non_finite`, and the reserved
/// key renamed.
pub fn readable_json(json: &str) -> Cow<'_, str> {
    let json = null_for_non_finite(json);
    match has_reserved_key(&json) {
        true => RESERVED_SPELLINGS
            .replace_all(&json, r#"$1"(reserved)":"#)
            .into_owned()
            .into(),
        false => json,
    }
}

/// Replaces the bare `NaN` and `Infinity` that Python writes, and JSON lacks, with `null`.
pub fn null_for_non_finite(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)"(?:[^"\\]|\\.)*"?|-?Infinity|NaN"#).expect("a valid pattern")
    });
    if !json.contains("NaN") && !json.contains("Infinity") {
        return json.into();
    }
    TOKEN.replace_all(json, |token: &regex::Captures<'_>| match &token[0] {
        string if string.starts_with('"') => string.to_owned(),
        _ => "null".to_owned(),
    })
}

/// Escapes all that a terminal would obey, other than a new line or a tab.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape_controls(text, |c| c.escape_default().to_string())
}

/// Returns the same JSON, with escapes for the controls that JSON itself lets through.
pub fn printable_json(json: &str) -> Cow<'_, str> {
    escape_controls(json, |c| format!("\\u{:04x}", u32::from(c)))
}

fn escape_controls(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    let is_obeyed = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_obeyed(c) {
            safe.push_str(&escape(c));
        } else {
            safe.push(c);
        }
    }
    safe.into()
}

/// Returns one printable line of at most `width` characters.
pub fn one_line(text: &str, width: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(width).collect();
    clip(&printable(&words.join(" ")), width).into_owned()
}

/// Returns at most `width` characters, the last an ellipsis if some were cut.
pub fn clip(text: &str, width: usize) -> Cow<'_, str> {
    if text.chars().nth(width).is_none() {
        return text.into();
    }
    let kept = text.chars().take(width.saturating_sub(1));
    kept.chain(['…']).collect::<String>().into()
}

/// Writes a size in the binary units that the command line takes.
pub fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string().replace(".00", "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn json_reads_the_same_in_utf8_and_in_any_encoding_with_a_mark() {
        let text = "{\"é\": 1}\r\n";
        let marked = format!("\u{feff}{text}");
        let little = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = |text: &str| text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let files: [Vec<u8>; 4] = [text.into(), little(&marked), big(&marked), marked.into()];
        for file in files {
            assert_eq!(parse_json::<Value>(&file).unwrap(), json!({"é": 1}));
        }
        for unmarked in [little("{}"), big("{}")] {
            assert!(parse_json::<Value>(&unmarked).is_err());
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        let error = decode(b"a\nb\xe9c").unwrap_err().to_string();
        assert_eq!(error, "line 2 is not valid UTF-8; save the file as UTF-8");
    }

    #[test]
    fn only_bare_non_finite_numbers_become_null() {
        let parsed: Value = parse_json(br#"{"a \" NaN": [NaN, -Infinity, "Infinity"]}"#).unwrap();
        assert_eq!(parsed, json!({"a \" NaN": [null, null, "Infinity"]}));
    }

    #[test]
    fn the_reserved_key_is_refused_however_it_is_spelt_and_only_as_a_key() {
        let parse = |json: &str| check_plain_json(json.as_bytes()).is_ok();
        assert!(!parse(r#"[{"$serde_json::private::RawValue": "1"}]"#));
        assert!(!parse(
            r#"{"\u0024serde\u005Fjson::private::RawValue" :"1"}"#
        ));
        for (place, letter) in RESERVED_KEY.char_indices() {
            let (before, after) = (&RESERVED_KEY[..place], &RESERVED_KEY[place + 1..]);
            let code = u32::from(letter);
            assert!(!parse(&format!(r#"{{"{before}\u{code:04x}{after}": 1}}"#)));
        }
        assert!(parse(r#"{"\"$serde_json::private::RawValue": 1}"#));
        assert!(parse(r#"{"a": "{\"$serde_json::private::RawValue\": 1}"}"#));
    }

    #[test]
    fn no_string_hides_a_value_or_adds_one() {
        assert_eq!(count_json_values(br#"["\\", "\",[{", {"a": [1, 2]}]"#), 6);
        assert_eq!(count_json_values(br#"[1, "\"#), 2);
    }

    #[test]
    fn a_terminal_obeys_nothing_printable() {
        assert_eq!(
            printable("a\x1b[2J\r\u{9b}\u{202e}\n"),
            "a\\u{1b}[2J\\r\\u{9b}\\u{202e}\n"
        );
        assert_eq!(one_line("één\n twee drie", 8), "één twe…");
    }
}
