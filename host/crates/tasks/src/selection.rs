//! Which of a set's tasks a command takes.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use proctor_core::task::{Capsule, Level, Task};
use serde::{Deserialize, Serialize};

use super::TaskSet;

/// An empty filter lets everything through, but with no level a set's own is taken.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub levels: BTreeSet<Level>,
    pub capsules: BTreeSet<String>,
    pub language: Option<String>,
    pub field: Option<String>,
    /// This leaves out the capsules that are known to need a GPU.
    pub no_gpu: bool,
    /// At most this many capsules are taken, counted after the filters.
    pub limit: Option<usize>,
}

impl Selection {
    pub fn capsules(&self, set: &TaskSet) -> Result<Vec<Arc<Capsule>>> {
        for id in &self.capsules {
            set.get(id)?;
        }
        let mut capsules = set.capsules().to_vec();
        filter(&mut capsules, "language", &self.language, |c| &c.language)?;
        filter(&mut capsules, "field", &self.field, |c| &c.field)?;
        capsules.retain(|capsule| {
            (self.capsules.is_empty() || self.capsules.contains(&capsule.id))
                && !(self.no_gpu && capsule.needs_gpu(&set.pristine(capsule)))
        });
        capsules.truncate(self.limit.unwrap_or(usize::MAX));
        ensure!(
            !capsules.is_empty(),
            "no capsule of {} passes every filter; `proctor tasks list` shows them all",
            set.source
        );
        Ok(capsules)
    }

    /// Lists the tasks that cannot run, each with the reason, unless others were chosen by name.
    pub fn skipped<'a>(&self, set: &'a TaskSet) -> &'a [(String, String)] {
        match self.capsules.is_empty() {
            true => &set.skipped,
            false => &[],
        }
    }

    pub fn tasks(&self, set: &TaskSet) -> Result<Vec<Task>> {
        ensure!(
            !set.has_tests() || self.levels.iter().all(|&level| level == Level::Hard),
            "Harbor's tasks have one level, which is called hard; leave out the level"
        );
        let is_taken = |level: &Level| match self.levels.is_empty() {
            true => set.defaults.level.is_none_or(|own| own == *level),
            false => self.levels.contains(level),
        };
        let levels = Level::ALL.into_iter().filter(is_taken);
        let at_each_level = |capsule: Arc<Capsule>| {
            levels.clone().map(move |level| Task {
                capsule: capsule.clone(),
                level,
            })
        };
        let capsules = self.capsules(set)?;
        Ok(capsules.into_iter().flat_map(at_each_level).collect())
    }
}

fn filter(
    capsules: &mut Vec<Arc<Capsule>>,
    name: &str,
    wanted: &Option<String>,
    value: impl Fn(&Capsule) -> &String,
) -> Result<()> {
    let Some(wanted) = wanted else {
        return Ok(());
    };
    let known: BTreeSet<String> = capsules.iter().map(|c| value(c).clone()).collect();
    capsules.retain(|capsule| value(capsule).eq_ignore_ascii_case(wanted.trim()));
    ensure!(
        !capsules.is_empty(),
        "no capsule has the {name} {wanted:?}; --{name} takes one of {known:?}"
    );
    Ok(())
}
