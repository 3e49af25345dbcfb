//! A policy says where a board's variants come from, and when a verdict is shown.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use proctor_core::task::Task;
use proctor_tasks::TaskSet;

use crate::limits::LONGEST_SLOT;
use crate::settings::{AuditSetting, BoardSettings, Settings};

pub struct AuditPolicy {
    /// A board that has none makes its own.
    pub variants: Option<Arc<TaskSet>>,
    slot: Option<Duration>,
}

impl AuditPolicy {
    pub async fn load(
        settings: &BoardSettings,
        site: &Settings,
        set: &TaskSet,
        tasks: &[Task],
    ) -> Result<Option<Self>> {
        let variants = match &settings.audit {
            AuditSetting::Own(false) => return Ok(None),
            _ if tasks.iter().any(|task| task.capsule.environment.is_some()) => {
                bail!("audit: only capsules have variants, and these tasks are none; take it out")
            }
            AuditSetting::Own(true) => None,
            AuditSetting::File(file) => {
                let variants = TaskSet::open(&site.locate(file, false), None).await;
                let variants = variants.context("audit")?;
                check_variants(&variants, set, tasks).with_context(|| format!("audit: {file}"))?;
                Some(Arc::new(variants))
            }
        };
        let slot = settings.release_after.map(|time| time.0.min(LONGEST_SLOT));
        Ok(Some(Self { variants, slot }))
    }

    /// An agent chooses how long its audit takes, so the wait is rounded up: to a whole number of
    /// slots, or else to a power of two seconds.
    pub fn release_ms(&self, queued_ms: i64, ended_ms: i64) -> i64 {
        let waited_ms = (ended_ms - queued_ms).max(1) as u64;
        let rounded_ms = match self.slot {
            Some(slot) => waited_ms.next_multiple_of((slot.as_millis() as u64).max(1)),
            None => waited_ms.div_ceil(1000).next_power_of_two() * 1000,
        };
        queued_ms + rounded_ms as i64
    }
}

fn check_variants(variants: &TaskSet, set: &TaskSet, tasks: &[Task]) -> Result<()> {
    let mut is_used = false;
    for Task { capsule, .. } in tasks {
        let Ok((variant, new)) = variants.get(&capsule.id) else {
            continue;
        };
        let (id, (_, old)) = (&capsule.id, set.get(&capsule.id)?);
        let mut has_moved = false;
        for (question, answers) in variant.questions.iter().zip(&new.answers) {
            let place = capsule.questions.iter().position(|asked| asked == question);
            let place = place
                .with_context(|| format!("{id} asks {question:?}, and the board's own does not"))?;
            has_moved |= *answers != old.answers[place];
        }
        ensure!(
            has_moved,
            "{id} has the board's own answers, so a reciter would pass it; make variants with \
             `proctor tasks vary`"
        );
        let folder = variants.pristine(variant);
        ensure!(
            folder.is_dir(),
            "there is no capsule at {}",
            folder.display()
        );
        is_used = true;
    }
    ensure!(is_used, "it has a variant of none of the board's capsules");
    Ok(())
}

#[cfg(test)]
#[test]
fn the_release_says_little_of_when_an_audit_ended() {
    let releases = |slot| {
        let variants = None;
        let policy = AuditPolicy { variants, slot };
        [0, 2001, 4000, 4001].map(|waited| policy.release_ms(7, 7 + waited) - 7)
    };
    assert_eq!(releases(None), [1000, 4000, 4000, 8000]);
    assert_eq!(
        releases(Some(Duration::from_secs(3))),
        [3000, 3000, 6000, 6000]
    );
}
