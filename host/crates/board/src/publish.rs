//! A run is published with a signature, and without the grader's words or the operator's affairs.

use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};
use ed25519_dalek::SigningKey;
use flate2::Compression;
use flate2::write::GzEncoder;
use proctor_attempt::Outcome;
use proctor_core::failure::Fault;
use proctor_core::limits::MIB;
use proctor_core::transcript::{Ending, Event, Line, Reader};
use proctor_core::{storage, text};
use proctor_run::RunFolder;
use proctor_sandbox::Space;
use walkdir::WalkDir;

use super::DataFolder;
use super::durable::settle;

/// Makes the archive once, so that a download is cheap and never sees half a regrading.
pub fn publish(folder: &RunFolder, key: &SigningKey, data: &DataFolder, id: i64) -> Result<()> {
    check_room(folder, data)?;
    proctor_run::sign(folder, key)?;
    let file = data.scratch_file()?;
    let mut archive = tar::Builder::new(GzEncoder::new(file.as_file(), Compression::fast()));
    // The archive records no owner and no time.
    archive.mode(tar::HeaderMode::Deterministic);
    let grading = folder.path().join(RunFolder::GRADING);
    let walk = WalkDir::new(folder.path()).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| entry.path() != grading) {
        let path = entry?.into_path();
        let name = Path::new(&format!("submission-{id}")).join(path.strip_prefix(folder.path())?);
        archive.append_path_with_name(&path, name)?;
    }
    archive.into_inner()?.finish()?;
    settle(file.path(), &data.archive(id))
}

/// The database shares the disk, and what an agent wrote may not compress at all.
fn check_room(folder: &RunFolder, data: &DataFolder) -> Result<()> {
    let mut bytes = 0;
    for entry in WalkDir::new(folder.path()) {
        bytes += entry?.metadata()?.len();
    }
    if let Some(Space { free, reserve }) = Space::of(&data.scratch()) {
        let [size, left, kept] = [bytes, free, reserve].map(text::size);
        ensure!(
            free >= bytes + reserve,
            "there is no room to publish a run of {size}: the data folder's disk has {left} free, \
             and {kept} of it is kept in reserve; make room, then `proctor serve rerun --unfinished`"
        );
    }
    Ok(())
}

/// A fault's own words name the operator's paths and servers. Its kind is all that others need.
pub fn redact_fault(outcome: &mut Outcome, transcript: &Path) -> Result<()> {
    let (words, kind) = match &mut outcome.fault {
        None => return Ok(()),
        Some(Fault::EngineDown(words)) => (words, "the container engine was down"),
        Some(Fault::ProviderDown(words)) => (words, "the model's provider was down"),
        Some(Fault::ImageUnavailable(words)) => (words, "an image was not available"),
        Some(Fault::CapsuleUnavailable(words)) => (words, "the capsule was not available"),
        Some(Fault::WorkerLost(words)) => (words, "the worker was lost"),
        Some(Fault::RunCostLimit(words)) => (words, "the run reached its cost limit"),
        Some(Fault::RuntimeDown(words)) => (words, "the process that runs Wasm was down"),
    };
    *words = kind.to_owned();
    outcome.detail = Some(kind.to_owned());
    if transcript.exists() {
        replace_first_words(transcript, kind)?;
        replace_end(transcript, Ending::Fault, kind)?;
    }
    Ok(())
}

/// What stands for a transcript that no worker sent back has no start, and opens with the reason.
fn replace_first_words(transcript: &Path, words: &str) -> Result<()> {
    let mut lines = Reader::open(transcript)?;
    let Some(Ok(mut first)) = lines.next() else {
        return Ok(());
    };
    let Event::Notice { text } = &mut first.event else {
        return Ok(());
    };
    *text = words.to_owned();
    let mut json = serde_json::to_string(&first)? + "\n";
    for line in lines {
        json.push_str(&serde_json::to_string(&line?)?);
        json.push('\n');
    }
    storage::write_atomically(transcript, json.as_bytes())
}

/// Has a transcript end in this way, whether or not it has an end.
pub fn replace_end(transcript: &Path, ending: Ending, words: &str) -> Result<()> {
    let file = OpenOptions::new().read(true).write(true).open(transcript)?;
    let length = file.metadata()?.len();
    let mut tail = vec![0; length.min(MIB) as usize];
    let start = length - tail.len() as u64;
    file.read_exact_at(&mut tail, start)?;
    let last = tail.split_inclusive(|&byte| byte == b'\n').next_back();
    let last = last.unwrap_or_default();
    let (ms, place) = match serde_json::from_slice::<Line>(last) {
        Ok(Line {
            ms,
            event: Event::End { .. },
        }) => (ms, length - last.len() as u64),
        Ok(Line { ms, .. }) => (ms, length),
        Err(_) => return Ok(()),
    };
    let detail = Some(words.to_owned());
    let line = Line {
        ms,
        event: Event::End { ending, detail },
    };
    file.set_len(place)?;
    Ok(file.write_all_at((serde_json::to_string(&line)? + "\n").as_bytes(), place)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proctor_core::transcript;
    use proctor_core::transcript::chat::Spend;
    use proctor_core::transcript::{Blobs, Transcript};

    #[test]
    fn a_lost_try_keeps_its_cost_and_does_not_name_its_worker() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join(transcript::FILE_NAME);
        let blobs = Blobs::at(scratch.path().to_owned());
        let summary = Transcript::create(&path, blobs, u64::MAX).unwrap();
        let text = "the worker rack-7:12 fell silent".to_owned();
        let mut outcome = Outcome::from(Fault::WorkerLost(text.clone()));
        let spend = Spend {
            model_calls: 2,
            ..Spend::default()
        };
        assert!(summary.record(Event::Notice { text }).is_ok());
        assert!(summary.record(Event::Spend(spend)).is_ok());

        redact_fault(&mut outcome, &path).unwrap();
        let published = std::fs::read_to_string(&path).unwrap();
        assert!(published.contains("the worker was lost") && !published.contains("rack-7"));
        assert_eq!(transcript::spend(&path).unwrap().model_calls, 2);
    }
}
