//! A board makes its own variants one capsule at a time, so that a restart loses little.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use proctor_authoring::vary::{VARIANT_RUNS, VARIANT_TRIES, Workshop};
use proctor_authoring::{Graders, Runner, Subject, write_json};
use proctor_core::limits::Limits;
use proctor_core::storage::Versioned;
use proctor_tasks::TaskSet;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::DataFolder;
use crate::board::Board;
use crate::durable::sync_tree;

/// This records that a capsule has been tried.
#[derive(Serialize, Deserialize)]
struct Tried {
    /// This is its variant's entry in the task file.
    entry: Option<Value>,
    failure: Option<String>,
}

impl Versioned for Tried {
    const VERSION: u32 = 1;
}

/// Returns None if no capsule has a variant. Earlier generations are deleted.
pub async fn make(
    data: &DataFolder,
    board: &Board,
    generation: u32,
    stop: &CancellationToken,
) -> Result<Option<Arc<TaskSet>>> {
    let all = data.variants(&board.id);
    let folder = all.join(format!("{generation}-{}", board.set.digest.short()));
    fs::create_dir_all(&folder)?;
    let capsules = board
        .tasks
        .iter()
        .map(|task| (&task.capsule.id, &task.capsule));
    let subjects = BTreeMap::from_iter(capsules).into_values();
    let subjects = subjects.map(|capsule| Subject::new(&board.set, capsule));
    let subjects: Vec<_> = subjects.collect::<Result<_>>()?;
    let (capsules, place, stop) = (subjects.len(), folder.clone(), stop.clone());
    // The workshop copies whole capsules without yielding, so it has a thread of its own.
    let entries = tokio::task::spawn_blocking(move || {
        Handle::current().block_on(stop.run_until_cancelled(vary_all(subjects, place)))
    });
    let Some(entries) = entries.await?.transpose()? else {
        proctor_sandbox::sweep().await;
        return Ok(None);
    };
    let variants = entries.len();
    tracing::info!(
        board = board.id,
        generation,
        variants,
        capsules,
        "variants are ready"
    );
    for other in fs::read_dir(&all)? {
        let other = other?.path();
        if other != folder {
            fs::remove_dir_all(other)?;
        }
    }
    if entries.is_empty() {
        return Ok(None);
    }
    write_json(&folder.join("tasks.json"), &entries)?;
    Ok(Some(Arc::new(
        TaskSet::open(&folder.to_string_lossy(), None).await?,
    )))
}

async fn vary_all(subjects: Vec<Subject>, folder: PathBuf) -> Result<Vec<Value>> {
    let mut entries = Vec::new();
    for subject in &subjects {
        let record = folder.join(format!("{}.tried.json", subject.capsule.id));
        // A power cut can leave a record empty.
        if !record.metadata().is_ok_and(|file| file.len() > 0) {
            vary(subject, &folder.join("capsules"))
                .await?
                .save(&record)?;
        }
        entries.extend(Tried::load(&record)?.entry);
    }
    Ok(entries)
}

/// The secret is random and is not kept, so nobody can make the same variant again.
async fn vary(subject: &Subject, capsules: &Path) -> Result<Tried> {
    let variant = capsules.join(&subject.capsule.id);
    if variant.exists() {
        fs::remove_dir_all(&variant)?;
    }
    let workshop = Workshop {
        runner: Runner::connect(None, Limits::default().time()).await?,
        graders: Graders::load().await?,
        secret: crate::secret::generate(),
        tries: VARIANT_TRIES,
        runs: VARIANT_RUNS,
        capsules: capsules.to_owned(),
    };
    let decision = workshop.vary(subject).await?;
    match &decision.failure {
        Some(reason) => tracing::warn!(capsule = decision.capsule, reason, "no variant"),
        None => sync_tree(&variant)?,
    }
    Ok(Tried {
        entry: decision.entry,
        failure: decision.failure,
    })
}
