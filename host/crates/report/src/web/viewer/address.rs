//! The names of the viewer's pages. A name only ever picks among what the run planned.

use std::fmt;

use clap::ValueEnum;
use proctor_attempt::AttemptId;
use proctor_core::task::{Level, Task};
use proctor_run::Manifest;

use crate::limits::STEPS_ON_PAGE;

/// A run's place is counted from 0, and is shown from 1.
pub fn run_folder(place: usize) -> String {
    format!("run-{}", place + 1)
}

pub fn comparison_folder(first: usize, second: usize) -> String {
    format!("compare-{}-{}", first + 1, second + 1)
}

/// An address displays as `ATTEMPT[.try-N][.page-N].html`.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub id: AttemptId,
    /// This numbers an abandoned try.
    pub earlier: Option<u32>,
    /// Pages are counted from 1.
    pub page: usize,
}

impl Address {
    pub fn of(id: &AttemptId) -> Self {
        Self {
            id: id.clone(),
            earlier: None,
            page: 1,
        }
    }

    pub fn parse<'a>(name: &str, manifest: &'a Manifest) -> Option<(Self, &'a Task)> {
        let stem = name.strip_suffix(".html")?;
        let (stem, page) = numbered(stem, ".page-");
        let (stem, earlier) = numbered(stem, ".try-");
        let (stem, repeat) = numbered(stem, "-");
        let (capsule, level) = stem.rsplit_once('-')?;
        let level = Level::from_str(level, false).ok()?;
        let mut tasks = manifest.tasks.iter();
        let task = tasks.find(|task| task.level == level && task.capsule.id == capsule)?;
        let repeat = repeat.filter(|&repeat| repeat <= manifest.config.repeats)?;
        let address = Self {
            id: AttemptId::new(task, repeat),
            earlier,
            page: page.unwrap_or(1) as usize,
        };
        Some((address, task))
    }

    pub fn at_page(&self, page: usize) -> Self {
        Self {
            page,
            ..self.clone()
        }
    }

    pub fn shows(&self, step: usize) -> bool {
        page_of(step) == self.page
    }

    pub fn link_to_step(&self, step: usize) -> String {
        format!("{}#step-{step}", self.at_page(page_of(step)))
    }
}

pub fn page_of(step: usize) -> usize {
    step.div_ceil(STEPS_ON_PAGE).max(1)
}

/// Takes `MARKN` off the end, where N is 1 or more.
fn numbered<'a>(stem: &'a str, mark: &str) -> (&'a str, Option<u32>) {
    let split = stem.rsplit_once(mark);
    match split.and_then(|(before, number)| Some((before, number.parse().ok()?))) {
        Some((before, number @ 1..)) => (before, Some(number)),
        _ => (stem, None),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.id)?;
        if let Some(number) = self.earlier {
            write!(f, ".try-{number}")?;
        }
        if self.page > 1 {
            write!(f, ".page-{}", self.page)?;
        }
        f.write_str(".html")
    }
}
