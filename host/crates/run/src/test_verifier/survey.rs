//! A survey asks the pristine image where it finds its programs and libraries, and which it has.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use proctor_core::storage;
use proctor_sandbox::Sandbox;
use proctor_sandbox::protocol::Session;
use proctor_tasks::TaskTests;
use proctor_tasks::limits::TASK_FILE_BYTES;

use super::script::Script;
use crate::limits::{SETUP_COMMAND_TIME, SURVEY_BYTES};

/// A command's output has less room than a large image needs. Nothing under `/dev` is copied.
const FINDINGS: &str = "/dev/shm/.proctor-survey";

#[derive(Default)]
pub struct Survey {
    pub home: PathBuf,
    /// The tests run from these, so Python may look in them first.
    pub workdirs: BTreeSet<PathBuf>,
    pub program_folders: BTreeSet<PathBuf>,
    pub programs: BTreeSet<String>,
    /// Links among the programs lead to these files.
    pub program_targets: BTreeSet<PathBuf>,
    /// Variables add these to the search for shared libraries, or for R's, Node's or Perl's.
    pub library_folders: BTreeSet<PathBuf>,
    pub libraries: BTreeSet<String>,
    /// Python looks in these, each of which has the names of the files in it.
    pub module_folders: BTreeMap<PathBuf, Vec<String>>,
    /// The image's Python has these built in, or counts them as its standard library.
    pub modules: BTreeSet<String>,
    /// The image's variables name these as files to run at the start.
    pub hooks: BTreeSet<PathBuf>,
    pub script: Script,
}

/// The container must be in the tests' `session`, and have nothing of the agent's yet.
pub async fn take(sandbox: &Sandbox, session: &Session, tests: &TaskTests) -> Result<Survey> {
    let (script, files) = (include_str!("survey.sh"), sandbox.files_as_root());
    let command = format!("({script}\n) >{FINDINGS} 2>/dev/null");
    sandbox.exec(&command, SETUP_COMMAND_TIME).await?;
    let findings = files.read(FINDINGS.as_ref(), 0, SURVEY_BYTES).await?;
    files.remove(FINDINGS.as_ref()).await?;
    let findings = String::from_utf8_lossy(&findings);
    ensure!(
        findings.ends_with("end .\n"),
        "the image's programs could not be listed"
    );
    let mut survey = Survey::parse(&findings);
    for (folder, names) in &mut survey.module_folders {
        let listing = match files.list(folder).await {
            Err(e) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&e.kind()) => {
                continue;
            }
            listing => listing?,
        };
        names.extend(listing.into_keys().filter_map(|it| it.into_string().ok()));
    }
    survey.workdirs.insert("/".into());
    if let Some(folder) = &tests.folder {
        let script = storage::read(&folder.join("test.sh"), TASK_FILE_BYTES)?;
        survey.script = Script::parse(&String::from_utf8_lossy(&script));
        let entered = survey.script.folders.iter();
        let entered = entered.map(|folder| Path::new(&session.folder).join(folder));
        survey.workdirs.extend(entered);
    }
    Ok(survey)
}

impl Survey {
    fn parse(findings: &str) -> Self {
        let mut survey = Self::default();
        for (kind, value) in findings.lines().filter_map(|line| line.split_once(' ')) {
            let path = Some(PathBuf::from(value)).filter(|path| path.is_absolute());
            match kind {
                "home" => survey.home = value.into(),
                "workdir" => survey.workdirs.extend(path),
                "programs" => survey.program_folders.extend(path),
                "program" => survey.programs.extend([value.to_owned()]),
                "target" => survey.program_targets.extend(path),
                "libraries" => survey.library_folders.extend(path),
                "library" => survey.libraries.extend([value.to_owned()]),
                "modules" => (survey.module_folders).extend(path.map(|it| (it, Vec::new()))),
                "module" => survey.modules.extend([value.to_owned()]),
                "hook" => survey.hooks.extend(path),
                _ => {}
            }
        }
        survey
    }
}
