//! Looks for answers that an agent could find without running anything, at a level that withholds
//! the results.

use std::path::Path;

use anyhow::Result;
use proctor_core::task::Level;
use proctor_core::text;

use crate::leaks::{self, Kind, Secret};
use crate::subject::Subject;
use crate::text_file::TextFile;
use crate::{files, history};

pub struct Leak {
    /// This is None for a copy of a figure.
    pub question: Option<String>,
    pub description: String,
}

#[derive(Default)]
pub struct Leaks {
    pub sure: Vec<Leak>,
    /// These notes name what a person must judge, and what was not searched.
    pub unsure: Vec<String>,
}

impl Leaks {
    pub fn of(subject: &Subject, secrets: &[Secret]) -> Result<Self> {
        let (mut leaks, capsule, root) = (Self::default(), &subject.capsule, &subject.pristine);
        leaks.search("task_prompt", &capsule.task_prompt, Kind::Prose, secrets);
        leaks.search(
            "the questions",
            &capsule.questions.join("\n"),
            Kind::Source,
            secrets,
        );
        leaks.search_files(root, secrets)?;
        for (copy, original) in leaks::copied_figures(root, &root.join("results"))? {
            let (copy, original) = (copy.display(), original.display());
            leaks.sure.push(Leak {
                question: None,
                description: format!("{copy} is a copy of results/{original}"),
            });
        }
        for repository in files::named(root, &[".git"])? {
            let name = repository.strip_prefix(root)?;
            if repository.is_dir() && !Level::Medium.withholds(name) {
                leaks.search_history(&repository, name, secrets);
            }
        }
        Ok(leaks)
    }

    /// Returns the first leak of a question's answer.
    pub fn answering(&self, question: &str) -> Option<&Leak> {
        (self.sure.iter()).find(|leak| leak.question.as_deref() == Some(question))
    }

    fn add(&mut self, place: &str, question: &str) {
        self.sure.push(Leak {
            question: Some(question.to_owned()),
            description: format!("{place} answers {question:?}"),
        });
    }

    /// Notes one line for each secret.
    fn search(&mut self, name: &str, text: &str, kind: Kind, secrets: &[Secret]) {
        let mut stated = leaks::statements(text, kind, secrets);
        stated.sort_by_key(|found| (&found.secret.question, !found.is_sure));
        stated.dedup_by_key(|found| &found.secret.question);
        for found in stated {
            let (place, question) = (
                format!("line {} of {name}", found.line + 1),
                &found.secret.question,
            );
            match found.is_sure {
                true => self.add(&place, question),
                false => self.unsure.push(format!("{place} may answer {question:?}")),
            }
        }
    }

    fn search_files(&mut self, root: &Path, secrets: &[Secret]) -> Result<()> {
        let mut documents = Vec::new();
        for name in files::list(root)?
            .iter()
            .filter(|name| !Level::Medium.withholds(name))
        {
            let shown = name.to_string_lossy();
            let Some(TextFile { content, .. }) = TextFile::read(&root.join(name))? else {
                let is_packed = files::has_extension(name, &["pdf", "docx", "rdata", "zip", "gz"]);
                if (files::is_log(name) || is_packed) && !name.starts_with("data") {
                    documents.push(shown.into_owned());
                }
                continue;
            };
            self.search(&shown, &content, Kind::of(name, &content), secrets);
            if files::has_extension(name, &["ipynb"])
                && let Some(prose) = leaks::notebook_prose(&content)
            {
                let place = format!("the outputs and prose of {shown}");
                self.search(&place, &prose, Kind::Prose, secrets);
            }
        }
        if !documents.is_empty() {
            let names = documents.join(", ");
            (self.unsure).push(format!(
                "these were not searched: {}",
                text::clip(&names, 200)
            ));
        }
        Ok(())
    }

    fn search_history(&mut self, repository: &Path, name: &Path, secrets: &[Secret]) {
        let name = name.display();
        match history::answered(repository, secrets) {
            Ok(questions) => {
                for question in questions {
                    self.add(&format!("the history in {name}"), &question);
                }
            }
            Err(error) => self
                .unsure
                .push(format!("{name} was not searched: {error:#}")),
        }
    }
}
