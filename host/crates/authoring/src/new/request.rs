//! What an author says of a new task. Whatever is left out is read from the repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use proctor_core::task::Capsule;
use proctor_tasks::TaskSet;
use serde_json::{Map, Value};

use crate::entry::read_entries;

#[derive(clap::Args)]
pub struct Request {
    /// A folder, a git repository's URL, or an archive such as a Code Ocean export
    pub source: String,
    /// The set to add the task to: a folder or a task file, made if it is missing
    #[arg(long, value_name = "SET")]
    pub tasks: PathBuf,
    /// The bash command that does the analysis, from the top of the repository [default: its run script]
    #[arg(long)]
    pub command: Option<String>,
    /// The capsule's id [default: the repository's name]
    #[arg(long)]
    pub id: Option<String>,
    /// [default: the README's or the metadata's]
    #[arg(long)]
    pub title: Option<String>,
    /// The field of research
    #[arg(long, default_value = "Unknown")]
    pub field: String,
    /// What the agent is told to run [default: the command]
    #[arg(long, value_name = "TEXT")]
    pub prompt: Option<String>,
    /// Build the image from this Dockerfile, requirements, conda file or renv.lock [default: the repository's]
    #[arg(long, value_name = "FILE")]
    pub environment: Option<PathBuf>,
    /// The version of Python for the requirements, such as 3.8 [default: the repository's]
    #[arg(long, value_name = "VERSION")]
    pub python: Option<String>,
    /// Use this local image, and build none
    #[arg(long, value_name = "NAME", conflicts_with_all = ["environment", "python"])]
    pub image: Option<String>,
}

impl Request {
    pub fn task_file(&self) -> PathBuf {
        let is_file = self.tasks.is_file() || self.tasks.extension().is_some_and(|it| it == "json");
        match is_file {
            true => self.tasks.clone(),
            false => self.tasks.join("tasks.json"),
        }
    }

    pub(super) fn capsules(&self) -> PathBuf {
        self.task_file().with_file_name("capsules")
    }

    pub fn capsule_id(&self) -> Result<String> {
        let id = self.id.clone().unwrap_or_else(|| self.source_name());
        Capsule::check_id(&id).with_context(|| format!("{id:?} is no id; give one with --id"))?;
        Ok(id)
    }

    fn source_name(&self) -> String {
        let path = Path::new(&self.source)
            .canonicalize()
            .unwrap_or_else(|_| (&self.source).into());
        let name = path
            .iter()
            .rfind(|part| *part != ".git")
            .unwrap_or_default()
            .to_string_lossy();
        let endings = [".git", ".zip", ".tgz", ".gz", ".xz", ".bz2", ".tar"];
        let name = endings
            .iter()
            .fold(&*name, |name, ending| name.trim_end_matches(ending));
        let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let name = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        name.trim_start_matches(['_', '-'])
            .chars()
            .take(100)
            .collect()
    }

    /// Returns the set's entries so far, and refuses a set that cannot take the capsule.
    pub(super) fn entries(&self, id: &str) -> Result<Vec<Map<String, Value>>> {
        let (set, file) = (self.tasks.to_string_lossy(), self.task_file());
        ensure!(
            !TaskSet::is_name(&set),
            "`{set}` is built in; name a folder of your own with --tasks"
        );
        let entries = if file.exists() {
            read_entries(&file)?
        } else {
            Vec::new()
        };
        let is_listed = entries
            .iter()
            .any(|entry| entry.get("capsule_id").is_some_and(|it| it == id));
        ensure!(
            !is_listed && self.capsules().join(id).symlink_metadata().is_err(),
            "{set} has a capsule {id} already; give this one another --id"
        );
        Ok(entries)
    }
}
