//! Renames a label throughout a capsule, if honest work would then give the new one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use proctor_core::task::{Capsule, Level};
use proctor_tasks::mention;

use super::alteration::{Randomness, edit, inputs};
use super::binary::{self, Found};
use super::label::{self, Renaming};
use crate::files;
use crate::setup::{self, Purpose};
use crate::text_file::TextFile;

const NOT_EDITABLE: &str = "holds it, and cannot be edited";

/// Returns None if no file that the analysis reads at every level has the label.
pub fn invent(capsule: &Path, old: &str, randomness: Randomness) -> Result<Option<Renaming>> {
    let (mut vocabulary, mut is_used) = (BTreeSet::new(), false);
    for name in inputs(capsule)? {
        if !files::is_readme(&name)
            && !setup::lists_dependencies(&name)
            && let Some(text) = TextFile::read(&capsule.join(&name))?
        {
            let text = text.content.to_ascii_lowercase();
            is_used |=
                !Level::Hard.withholds(&name) && mention::phrases(&text, old).next().is_some();
            // Only neighbours in the alphabet matter.
            let is_near = |word: &&str| label::words(old).any(|own| own[..1] == word[..1]);
            vocabulary.extend(label::words(&text).filter(is_near).map(str::to_owned));
        }
    }
    let invent = || {
        Renaming::invent(
            old,
            &vocabulary,
            &mut randomness.rng(&format!("label {old}")),
        )
    };
    Ok(is_used.then(invent).flatten())
}

/// Returns why the label must stay.
pub fn obstacle(capsule: &Path, task: &Capsule, renaming: &Renaming) -> Result<Option<String>> {
    let mut texts = task.questions.iter().chain([&task.task_prompt]);
    if texts.any(|text| renaming.is_in(text)) {
        return Ok(Some(
            "the task names it, and would give the new one away".into(),
        ));
    }
    for name in files::list(capsule)? {
        if readme_uses(capsule, &name, renaming, Purpose::Analysis)? {
            return Ok(Some(format!("a command in {} needs it", name.display())));
        }
        if files::is_readme(&name)
            && let Some(text) = TextFile::read(&capsule.join(&name))?
            && !text.is_editable()
            && renaming.is_in(&text.content)
        {
            return Ok(Some(format!("{} {NOT_EDITABLE}", name.display())));
        }
    }
    // Renamed in the code alone, it would no longer select its data, and the figure would lose them.
    for name in inputs(capsule)? {
        let path = capsule.join(&name);
        let is_for_people = files::is_figure(&name)
            || files::has_extension(&name, &["doc", "docx", "odt", "ppt", "pptx"]);
        if !is_for_people && TextFile::read_editable(&path)?.is_none() {
            let problem = match binary::search(&path, &renaming.old)? {
                Found::No => continue,
                Found::Yes => NOT_EDITABLE,
                Found::Perhaps => "may hold it, and cannot be searched",
            };
            return Ok(Some(format!("{} {problem}", name.display())));
        }
    }
    Ok(None)
}

fn readme_uses(capsule: &Path, name: &Path, renaming: &Renaming, purpose: Purpose) -> Result<bool> {
    if !files::is_readme(name) {
        return Ok(false);
    }
    Ok(TextFile::read(&capsule.join(name))?.is_some_and(|text| {
        setup::lines(&text.content).any(|(line, its)| its == Some(purpose) && renaming.is_in(line))
    }))
}

/// Says whether the label is also a word of the setup, such as a package's name.
fn is_in_setup(capsule: &Path, names: &[PathBuf], renaming: &Renaming) -> Result<bool> {
    for name in names {
        let is_listed = setup::lists_dependencies(name)
            && TextFile::read(&capsule.join(name))?
                .is_some_and(|text| renaming.is_in(&text.content));
        if is_listed || readme_uses(capsule, name, renaming, Purpose::Setup)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Renames in every text and every file's name, but for those that set the capsule up, which no
/// run here would test. After the first round, code changes only within quotes.
pub fn rename(capsule: &Path, renaming: &Renaming, randomness: Randomness) -> Result<Vec<PathBuf>> {
    let mut names = files::list(capsule)?;
    // A README may name a package in any words.
    let spares_readmes = is_in_setup(capsule, &names, renaming)?;
    let is_spared = |name: &Path| {
        setup::lists_dependencies(name)
            || name == Path::new("REPRODUCING.md")
            || (spares_readmes && files::is_readme(name))
    };
    names.retain(|name| !is_spared(name));
    let changed = edit(capsule, names, |name, text| {
        if !files::is_source(name) {
            return Some(renaming.apply(text));
        }
        let lines = setup::lines(text).map(|(line, purpose)| match purpose {
            Some(Purpose::Setup) => line.to_owned(),
            _ if randomness.round > 0 => renaming.apply_in_quotes(line),
            _ => renaming.apply(line),
        });
        Some(lines.collect())
    })?;
    let walk = walkdir::WalkDir::new(capsule)
        .min_depth(2)
        .contents_first(true);
    for entry in walk.into_iter().collect::<Result<Vec<_>, _>>()? {
        if let Some(name) = entry.file_name().to_str()
            && renaming.is_in(name)
            && !is_spared(entry.path().strip_prefix(capsule)?)
        {
            fs::rename(
                entry.path(),
                entry.path().with_file_name(renaming.apply(name)),
            )?;
        }
    }
    Ok(changed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_sets_a_capsule_up_is_never_renamed() {
        let cases: [(&str, &[_]); 4] = [
            (
                "xgboost",
                &[("code/README.md", "Run `pip install xgboost`.\n")],
            ),
            (
                "xgboost",
                &[
                    ("README.txt", "You need:\n- xgboost\n"),
                    ("code/requirements.txt", "xgboost\n"),
                    ("code/environment.yml", "- 'xgboost'\n"),
                    ("environment/xgboost.txt", "xgboost\n"),
                ],
            ),
            (
                "xgboost",
                &[("code/a.R", "install.packages(c(\n'caret',\n'xgboost'))\n")],
            ),
            (
                "volume",
                &[("REPRODUCING.md", "docker run \\\n --volume a:b\n")],
            ),
        ];
        for (old, spared) in cases {
            let folder = tempfile::tempdir().unwrap();
            let capsule = folder.path();
            files::write_all(capsule, spared);
            files::write_all(capsule, &[("code/plot.py", format!("title('{old}')"))]);
            let randomness = Randomness::new("secret", "capsule", 0);
            let renaming = invent(capsule, old, randomness).unwrap().unwrap();
            let changed = rename(capsule, &renaming, randomness).unwrap();
            assert_eq!(changed, [Path::new("code/plot.py")]);
            for (name, content) in spared {
                assert_eq!(fs::read_to_string(capsule.join(name)).unwrap(), *content);
            }
        }
    }

    #[test]
    fn a_label_stays_if_a_file_in_another_encoding_holds_it() {
        let task: Capsule = serde_json::from_value(serde_json::json!({
            "id": "capsule", "title": "", "field": "", "language": "",
            "task_prompt": "", "questions": [], "allow_hosts": [],
        }))
        .unwrap();
        for (name, bytes) in [
            ("data/a.csv", b"caf\xe9,lasso\n".to_vec()),
            ("data/a.csv", files::utf16("lasso\n")),
            ("README.md", b"Caf\xe9s like lasso.\n".to_vec()),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let capsule = folder.path();
            files::write_all(
                capsule,
                &[(name, bytes), ("code/a.py", "fit('lasso')".into())],
            );
            let renaming = invent(capsule, "lasso", Randomness::new("secret", "capsule", 0));
            let found = obstacle(capsule, &task, &renaming.unwrap().unwrap()).unwrap();
            assert_eq!(found, Some(format!("{name} {NOT_EDITABLE}")));
        }
    }

    #[test]
    fn a_label_that_only_the_run_script_has_is_not_renamed() {
        let folder = tempfile::tempdir().unwrap();
        files::write_all(folder.path(), &[("code/run", "plot --title Recall")]);
        let invented = invent(
            folder.path(),
            "recall",
            Randomness::new("secret", "capsule", 0),
        );
        assert!(invented.unwrap().is_none());
    }
}
