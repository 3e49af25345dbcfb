//! The ways to alter a capsule with no rule written for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_core::digest::Digest;
use proctor_core::task::{Capsule, Level};
use proctor_tasks::mention;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

use super::{counts, data, seeds};
use crate::files;
use crate::table::Table;
use crate::text_file::TextFile;

#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    /// The capsule's own script runs in a container.
    Script,
    Rows,
    Cells,
    Seeds,
    Counts,
    Label(String),
}

impl Alteration {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Script => "script",
            Self::Rows => "rows",
            Self::Cells => "cells",
            Self::Seeds => "seeds",
            Self::Counts => "counts",
            Self::Label(_) => "label",
        }
    }
}

/// This is all the randomness of one try. It cannot be foreseen without the operator's secret.
#[derive(Clone, Copy)]
pub struct Randomness {
    key: Digest,
    /// Later rounds alter less, in case the first broke the capsule.
    pub round: u32,
}

impl Randomness {
    pub fn new(secret: &str, capsule: &str, round: u32) -> Self {
        let key = Digest::of(format!("{}\0{capsule}\0{round}", Digest::of(secret)));
        Self { key, round }
    }

    /// One purpose always gets the same numbers. Those for one say nothing of those for another.
    pub fn rng(&self, purpose: &str) -> ChaCha20Rng {
        ChaCha20Rng::from_seed(Digest::of(format!("{}\0{purpose}", self.key)).bytes())
    }
}

/// Returns the files that the analysis may read, which leaves out those that describe its
/// environment.
pub fn inputs(capsule: &Path) -> Result<Vec<PathBuf>> {
    let mut names = files::list(capsule)?;
    names.retain(|name| name.starts_with("code") || name.starts_with("data"));
    Ok(names)
}

/// Gives each text file to `change`, and returns the names of those that it changed.
pub fn edit(
    capsule: &Path,
    names: Vec<PathBuf>,
    mut change: impl FnMut(&Path, &str) -> Option<String>,
) -> Result<Vec<PathBuf>> {
    let mut changed = Vec::new();
    for name in names {
        let path = capsule.join(&name);
        if let Some(text) = TextFile::read_editable(&path)?
            && let Some(content) = change(&name, &text.content)
            && content != text.content
        {
            text.write(&path, &content)?;
            changed.push(name);
        }
    }
    Ok(changed)
}

/// Alters every table in the first round. In each later one it alters just one, from the largest down.
pub fn tables(
    capsule: &Path,
    alteration: &Alteration,
    randomness: Randomness,
) -> Result<Vec<PathBuf>> {
    let mut tables = Vec::new();
    for name in inputs(capsule)? {
        if !files::is_source(&name)
            && !files::has_extension(&name, &["json", "md", "html", "xml", "tex", "bib"])
            && let Some(text) = TextFile::read_editable(&capsule.join(&name))?
            && Table::parse(&text.content).is_some()
        {
            tables.push((std::cmp::Reverse(text.content.len()), name));
        }
    }
    tables.sort();
    if randomness.round > 0 && !tables.is_empty() {
        tables = vec![tables.swap_remove((randomness.round as usize - 1) % tables.len())];
    }
    let names = tables.into_iter().map(|(_, name)| name).collect();
    edit(capsule, names, |name, text| {
        let table = Table::parse(text)?;
        Some(match alteration {
            Alteration::Rows => data::leave_out_rows(&table, &mut randomness.rng("rows")),
            _ => data::perturb_cells(
                &table,
                &mut randomness.rng(&format!("cells of {}", name.display())),
            ),
        })
    })
}

/// The README changes too, since at the hard level its command is the one that is run.
pub fn seeds(capsule: &Path, task: &Capsule, randomness: Randomness) -> Result<Vec<PathBuf>> {
    // A task that speaks of a seed may name the one to use.
    let mut texts = task.questions.iter().chain([&task.task_prompt]);
    if texts.any(|text| text.to_ascii_lowercase().contains("seed")) {
        return Ok(Vec::new());
    }
    let mut names = files::list(capsule)?;
    names.retain(|name| {
        let may_seed =
            files::is_source(name) || files::is_readme(name) || name == Path::new("REPRODUCING.md");
        may_seed && !name.starts_with("environment")
    });
    let (withheld, shown) = (names.into_iter()).partition(|name| Level::Hard.withholds(name));
    let roll = |old: &str| randomness.rng(&format!("seed {old}")).next_u64();
    let mut literals = BTreeSet::new();
    let mut changed = edit(capsule, shown, |_, text| {
        Some(seeds::change(text, |old| {
            literals.insert(old.to_owned());
            Some(roll(old))
        }))
    })?;
    // An agent at the hard level could not learn a new seed that only the run script has.
    changed.extend(edit(capsule, withheld, |_, text| {
        Some(seeds::change(text, |old| {
            literals.contains(old).then(|| roll(old))
        }))
    })?);
    Ok(changed)
}

pub fn counts(capsule: &Path, task: &Capsule, randomness: Randomness) -> Result<Vec<PathBuf>> {
    let texts = task.questions.iter().chain([&task.task_prompt]);
    let named: Vec<_> = texts
        .flat_map(|text| mention::numbers(text))
        .map(|number| number.value)
        .collect();
    let mut names = inputs(capsule)?;
    // The run script stays, since an agent at the hard level goes without it.
    names.retain(|name| files::is_source(name) && !Level::Hard.withholds(name));
    let roll = |old: &str| randomness.rng(&format!("count {old}")).next_u64();
    edit(capsule, names, |_, text| {
        Some(counts::change(text, &named, roll))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_table_in_utf8_is_altered_and_it_keeps_its_mark() {
        let rows: String = (0..99).map(|row| format!("{row},0.5\n")).collect();
        let (header, folder) = ("\u{feff}café,x\n", tempfile::tempdir().unwrap());
        let others = [
            (
                "data/latin1.csv",
                [b"caf\xe9,x\n", rows.as_bytes()].concat(),
            ),
            ("data/utf16.csv", files::utf16(&format!("café,x\n{rows}"))),
        ];
        let capsule = folder.path();
        files::write_all(capsule, &others);
        files::write_all(capsule, &[("data/utf8.csv", format!("{header}{rows}"))]);

        let randomness = Randomness::new("secret", "capsule", 0);
        let changed = tables(capsule, &Alteration::Rows, randomness).unwrap();
        assert_eq!(changed, [Path::new("data/utf8.csv")]);
        let read = |name| std::fs::read(capsule.join(name)).unwrap();
        assert!(read("data/utf8.csv").starts_with(header.as_bytes()));
        for (name, bytes) in others {
            assert_eq!(read(name), bytes);
        }
    }
}
