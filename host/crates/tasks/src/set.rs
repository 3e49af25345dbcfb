//! A task file, and the folder of its capsules.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::digest::Digest;
use proctor_core::storage;
use proctor_core::task::{Capsule, Level};

use super::published::{self, Published};
use super::{Defaults, Location, References, TaskTests, file, harbor};
use crate::limits::TASK_FILE_BYTES;

const SAMPLE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/sample.tar"));

pub struct TaskSet {
    /// This is what `--tasks` takes to find this set again, from any folder.
    pub source: String,
    /// The digest is of the tasks and their answers, however the file was saved.
    pub digest: Digest,
    /// This holds a folder for each capsule.
    pub folder: PathBuf,
    pub defaults: Defaults,
    /// This is None for a set that is not opened by a published one's name.
    pub(super) published: Option<&'static Published>,
    /// This says where a missing capsule's archive is looked for, in order.
    pub(super) archive_folders: Vec<Location>,
    /// Each task that Proctor cannot run has its name and the reason.
    pub skipped: Vec<(String, String)>,
    /// Each task that has tests of its own has its pristine folder and those.
    tests: HashMap<String, (PathBuf, TaskTests)>,
    capsules: Vec<Arc<Capsule>>,
    by_id: HashMap<String, (Arc<Capsule>, References)>,
}

impl TaskSet {
    pub const SAMPLE: &str = "sample";

    /// Says whether `source` stands for a set that Proctor knows, and not for a file.
    pub fn is_name(source: &str) -> bool {
        source == Self::SAMPLE || Published::named(source).is_some()
    }

    /// Says whether a folder is a task in Harbor's format, or holds some.
    pub fn is_harbor_folder(path: &Path) -> bool {
        harbor::holds_tasks(path)
    }

    /// `source` is a set's name, a task file, or a folder that holds `tasks.json` or Harbor's tasks.
    pub async fn open(source: &str, capsules: Option<&Path>) -> Result<Self> {
        Self::open_from(source, capsules, None).await
    }

    /// Opens a set with `mirror` in place of any that the environment names.
    pub async fn open_from(
        source: &str,
        capsules: Option<&Path>,
        mirror: Option<Location>,
    ) -> Result<Self> {
        let mirror = mirror.map_or_else(Location::default_mirror, |mirror| Ok(Some(mirror)))?;
        let mut set = if let Some(published) = Published::named(source) {
            let parse = |bytes: &[u8], folder| {
                Self::parse_as(Some(published), published.name.to_owned(), bytes, folder)
            };
            published.open(mirror.as_ref(), parse).await?
        } else if source == Self::SAMPLE {
            let folder = storage::unpack_embedded(SAMPLE)?;
            Self {
                source: source.to_owned(),
                ..Self::read(&folder)?
            }
        } else if Self::is_harbor_folder(source.as_ref()) {
            ensure!(
                capsules.is_none(),
                "Harbor's tasks have their files in their own folders, so name no folder of capsules"
            );
            return Self::read_harbor(&Path::new(source).canonicalize()?);
        } else {
            ensure!(
                Path::new(source).exists(),
                "there is no task set {source:?}; --tasks takes a task file, `sample`, or one of {}",
                published::SETS.each_ref().map(|set| set.name).join(", ")
            );
            Self::read(Path::new(source))?
        };
        if let Some(published) = set.published {
            set.archive_folders = published.archive_folders(mirror.as_ref())?;
        } else if let Some(mirror) = mirror {
            set.archive_folders = mirror.archive_folders();
        }
        if let Some(folder) = capsules {
            set.folder = std::path::absolute(folder)?;
        }
        Ok(set)
    }

    fn read(path: &Path) -> Result<Self> {
        let mut path = std::path::absolute(path)?;
        if path.is_dir() {
            path.push("tasks.json");
        }
        let bytes = storage::read(&path, TASK_FILE_BYTES)?;
        if let Some(name) = Published::v1_1_name_of(&bytes) {
            tracing::warn!(
                "{} is the task file of {name}; only by that name does --tasks bring its grader, \
                 staging and time limit",
                path.display()
            );
        }
        let source = path.to_string_lossy().into_owned();
        Self::parse(source, &bytes, path.with_file_name("capsules"))
    }

    fn read_harbor(folder: &Path) -> Result<Self> {
        let harbor::Found {
            tasks,
            skipped,
            digests,
        } = harbor::read_all(folder);
        let source = folder.to_string_lossy().into_owned();
        if tasks.is_empty() {
            let reasons = skipped
                .iter()
                .map(|(name, why)| format!("\n  {name}: {why}"));
            bail!(
                "{source} has no task that can run:{}",
                String::from_iter(reasons)
            );
        }
        let mut times = tasks
            .iter()
            .map(|task| task.capsule.environment.as_ref()?.seconds);
        let longest = times.try_fold(0.0, |longest, own| Some(own?.max(longest)));
        let mut set = Self {
            source,
            digest: Digest::of(serde_json::to_vec(&digests)?),
            folder: folder.to_owned(),
            defaults: Defaults {
                agent: None,
                solution_agent: Some("oracle"),
                level: Some(Level::Hard),
                time_limit: longest.map(Duration::from_secs_f64),
                ..Defaults::default()
            },
            published: None,
            archive_folders: Vec::new(),
            skipped,
            tests: HashMap::new(),
            capsules: Vec::new(),
            by_id: HashMap::new(),
        };
        for task in tasks {
            let (id, capsule) = (task.capsule.id.clone(), Arc::new(task.capsule));
            set.capsules.push(capsule.clone());
            set.tests.insert(id.clone(), (task.pristine, task.tests));
            set.by_id.insert(id, (capsule, References::default()));
        }
        Ok(set)
    }

    pub fn parse(source: String, bytes: &[u8], folder: PathBuf) -> Result<Self> {
        Self::parse_as(None, source, bytes, folder)
    }

    fn parse_as(
        published: Option<&'static Published>,
        source: String,
        bytes: &[u8],
        folder: PathBuf,
    ) -> Result<Self> {
        let mut entries = published::decrypt(bytes)
            .and_then(|clear| file::parse(&clear))
            .with_context(|| format!("bad task file {source}"))?;
        // A digest covers the version, but not what Proctor has since learnt of v1's capsules.
        let as_filed = Digest::of(serde_json::to_vec(&entries)?);
        if let Some(published) = published {
            (entries.iter_mut()).for_each(|(capsule, _)| published.complete(capsule));
        }
        let version = entries[0].0.benchmark_version;
        ensure!(
            (entries.iter()).all(|(capsule, _)| capsule.benchmark_version == version),
            "bad task file {source}: its entries differ in benchmark_version, and a set has one"
        );
        let mut set = Self {
            source,
            digest: match version.is_first() {
                true => as_filed,
                false => Digest::of(serde_json::to_vec(&entries)?),
            },
            folder,
            defaults: version.into(),
            published,
            archive_folders: Vec::new(),
            skipped: Vec::new(),
            tests: HashMap::new(),
            capsules: Vec::new(),
            by_id: HashMap::new(),
        };
        for (capsule, references) in entries {
            let capsule = Arc::new(capsule);
            set.capsules.push(capsule.clone());
            set.by_id.insert(capsule.id.clone(), (capsule, references));
        }
        Ok(set)
    }

    /// Says whether it holds an altered capsule, so that its scores are no full set's.
    pub fn is_variant(&self) -> bool {
        let mut entries = self.by_id.values();
        entries.any(|(_, references)| references.published.is_some())
    }

    /// The capsules are in the file's order.
    pub fn capsules(&self) -> &[Arc<Capsule>] {
        &self.capsules
    }

    pub fn get(&self, id: &str) -> Result<(&Arc<Capsule>, &References)> {
        let (capsule, references) = self.by_id.get(id).with_context(|| {
            let source = &self.source;
            match self.skipped.iter().find(|(name, _)| name == id) {
                Some((_, reason)) => format!("{id} cannot run: {reason}"),
                None => {
                    format!("{source} has no capsule {id:?}; name the set that does with --tasks")
                }
            }
        })?;
        Ok((capsule, references))
    }

    /// Returns the capsule's pristine folder, which is only ever read.
    pub fn pristine(&self, capsule: &Capsule) -> PathBuf {
        match self.tests.get(&capsule.id) {
            Some((pristine, _)) => pristine.clone(),
            None => self.folder.join(&capsule.id),
        }
    }

    /// Says whether its tasks are verified by tests of their own, and not by a grader.
    pub fn has_tests(&self) -> bool {
        !self.tests.is_empty()
    }

    /// Returns the longest that any task's tests may run.
    pub fn longest_test_time(&self) -> Duration {
        let all = self.tests.values();
        let seconds = all.filter_map(|(_, tests)| tests.environment.seconds);
        Duration::from_secs_f64(seconds.fold(0.0, f64::max))
    }

    pub fn tests(&self, id: &str) -> Option<&TaskTests> {
        self.tests.get(id).map(|(_, tests)| tests)
    }
}
