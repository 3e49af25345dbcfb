//! Progress shows a line for each attempt that ends, and on a terminal the ones that are running.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};
use proctor_attempt::AttemptId;
use proctor_core::locking::Locked;
use proctor_core::text;
use proctor_run::{AttemptResult, Flag, Observer};

use super::output::{self, BARS};

const MOST_LINES: usize = 12;

pub struct Progress {
    total: ProgressBar,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    running: BTreeMap<AttemptId, ProgressBar>,
    /// A dead engine fails every attempt, and is explained once.
    explained: HashSet<String>,
    passed: usize,
}

impl Progress {
    pub fn start(attempts: usize) -> Self {
        let template = "{bar:30.cyan/dim} {pos}/{len} attempts  {msg}  {elapsed}";
        Self {
            total: animated(BARS.add(ProgressBar::new(attempts as u64)), template),
            state: Mutex::default(),
        }
    }

    /// Returns how many attempts ended.
    pub fn finish(&self) -> u64 {
        let ended = self.total.position();
        self.state()
            .running
            .values()
            .for_each(ProgressBar::finish_and_clear);
        self.total.finish_and_clear();
        ended
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.locked()
    }
}

fn animated(bar: ProgressBar, template: &str) -> ProgressBar {
    bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

impl Observer for Progress {
    fn started(&self, id: &AttemptId) {
        let running = &mut self.state().running;
        if running.len() < MOST_LINES {
            let line = BARS.insert_before(&self.total, ProgressBar::new_spinner());
            line.set_message(id.to_string());
            running.insert(
                id.clone(),
                animated(line, "{spinner:.cyan}     {msg}  {elapsed:.dim}"),
            );
        }
    }

    fn ended(&self, result: &AttemptResult) {
        let mut state = self.state();
        if let Some(line) = state.running.remove(&result.id) {
            line.finish_and_clear();
            BARS.remove(&line);
        }
        state.passed += usize::from(result.passed);
        self.total.set_message(format!("{} passed", state.passed));
        self.total.inc(1);

        let mark = match (result.passed, result.is_fault()) {
            (true, _) => style("pass ").green(),
            (_, true) => style("fault").yellow(),
            _ => style("fail ").red(),
        };
        let (id, marks, seconds) = (&result.id, result.marks(), result.seconds);
        output::say(format_args!(
            "{} {id}  {marks}  {seconds:.1}s",
            mark.for_stderr()
        ));
        if result.flags.contains(&Flag::GraderError) {
            // Its own words may quote the answers.
            output::say(format_args!(
                "      the grader failed; grading/{id}.json in the run's folder says why"
            ));
        }
        for error in result.provider_errors.iter().filter(|_| !result.is_fault()) {
            output::say(format_args!(
                "      {}",
                text::one_line(&error.to_string(), 300)
            ));
        }
        if let Some(detail) = &result.detail {
            let cause = text::one_line(detail.lines().next().unwrap_or_default(), 300);
            if !result.is_fault() || state.explained.insert(cause.clone()) {
                output::say(format_args!("      {}: {cause}", result.ending));
            }
        }
    }
}
