//! What one run of a capsule left in `results/`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use proctor_core::digest::Digest;
use proctor_core::storage;
use regex::{Captures, Regex};

use crate::files;
use crate::limits::{RESULT_TEXT_BYTES, TEXT_FILE_BYTES};
use crate::text_file::TextFile;

#[derive(Clone, Debug, Default)]
pub struct Output {
    pub texts: BTreeMap<PathBuf, String>,
    /// These are pictures, and documents that may hold some.
    pub figures: BTreeMap<PathBuf, Digest>,
    /// This is what the capsule's own extraction script answered.
    pub extracted: serde_json::Map<String, serde_json::Value>,
}

impl Output {
    pub fn read(results: &Path) -> Result<Self> {
        let mut output = Self::default();
        output.add(results)?;
        Ok(output)
    }

    pub fn add(&mut self, folder: &Path) -> Result<()> {
        let mut room = RESULT_TEXT_BYTES as usize;
        for name in files::list(folder)? {
            let path = folder.join(&name);
            let is_page = files::has_extension(&name, &["html", "htm"]);
            if is_page || files::is_figure(&name) || files::has_extension(&name, &["ipynb", "docx"])
            {
                self.figures.insert(name.clone(), undated_digest(&path)?);
            }
            let Some(TextFile { content, .. }) = TextFile::read(&path)? else {
                continue;
            };
            let text = if is_page {
                page_text(&content)
            } else {
                without_escapes(&content)
            };
            if let Some(left) = room.checked_sub(text.len()) {
                room = left;
                self.texts.insert(name, text);
            }
        }
        Ok(())
    }

    #[cfg(test)]
    pub fn of_log(log: &str) -> Self {
        Self {
            texts: [("output".into(), log.into())].into(),
            ..Self::default()
        }
    }
}

/// The digest is the same for two drawings of one figure.
pub fn undated_digest(path: &Path) -> Result<Digest> {
    static DATE: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)/(?:Creation|Mod)Date ?\([^)]*\)|/ID ?\[[^\]]*\]|%%CreationDate:.*|<dc:date>[^<]*";
        regex::bytes::Regex::new(pattern).expect("a valid pattern")
    });
    match storage::read(path, TEXT_FILE_BYTES) {
        Ok(bytes) => Ok(Digest::of(DATE.replace_all(&bytes, &[]))),
        Err(_) => Ok(Digest::of_file(path)?),
    }
}

/// Removes colours, and keeps only the last state of a progress bar.
fn without_escapes(log: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("a valid pattern"));
    let log = ESCAPE.replace_all(log, "");
    let lines = log
        .lines()
        .filter_map(|line| line.trim_end_matches('\r').rsplit('\r').next());
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// Returns the text of a page, with each row of a table on one line and tabs between its cells.
fn page_text(html: &str) -> String {
    static MARKUP: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->",
            r"(?is)<tr\b.*?</tr>",
            r"(?i)<(/?[a-z!][a-z0-9]*)[^>]*>",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [hidden, row, tag] = &*MARKUP;
    let html = hidden.replace_all(html, "");
    let html = row.replace_all(&html, |row: &Captures<'_>| {
        row[0].replace(['\n', '\r', '\t'], " ")
    });
    let text = tag.replace_all(&html, |tag: &Captures<'_>| {
        match &*tag[1].to_ascii_lowercase() {
            "/td" | "/th" => "\t",
            "/tr" | "br" | "/p" | "/div" | "/li" | "/pre" | "/caption" | "/h1" | "/h2" | "/h3"
            | "/h4" => "\n",
            _ => "",
        }
    });
    let entities = [
        ("&minus;", "-"),
        ("&#45;", "-"),
        ("&nbsp;", " "),
        ("&quot;", "\""),
        ("&#39;", "'"),
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&amp;", "&"),
    ];
    entities
        .iter()
        .fold(text.into_owned(), |text, (entity, plain)| {
            text.replace(entity, plain)
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_read_as_a_browser_shows_it() {
        let html = "<style>p { width: 5px }</style><tr>\n<th>A &amp; B</th>\n<td span=2>&minus;<b>1</b>.5</td></tr>";
        assert_eq!(page_text(html), " A & B\t -1.5\t\n");
        assert_eq!(without_escapes("10%\r\x1b[1m100%\x1b[0m\r\n"), "100%\n");
    }
}
