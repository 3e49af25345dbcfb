//! What a try has spent so far, read from its transcript as that grows.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use proctor_core::locking::Locked;
use proctor_core::transcript::Reader;
use proctor_core::transcript::chat::Spend;

#[derive(Clone)]
pub struct Meter {
    transcript: PathBuf,
    /// There is no reader until there is a transcript.
    reading: Arc<Mutex<(Option<Reader>, Spend)>>,
}

impl Meter {
    pub fn new(transcript: PathBuf) -> Self {
        Self {
            transcript,
            reading: Arc::default(),
        }
    }

    pub async fn read(&self) -> Spend {
        let meter = self.clone();
        let read = tokio::task::spawn_blocking(move || {
            let (reader, total) = &mut *meter.reading.locked();
            if reader.is_none() {
                *reader = Reader::open(&meter.transcript).ok();
            }
            if let Some(reader) = reader {
                let _ = reader.add_spend(total);
            }
            *total
        });
        read.await.unwrap_or_default()
    }
}

#[cfg(test)]
#[tokio::test]
async fn each_line_is_read_once_even_if_it_comes_in_halves() {
    use proctor_core::transcript::{Event, Line};
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("events.jsonl");
    let event = Event::Spend(Spend {
        model_calls: 1,
        ..Spend::default()
    });
    let line = serde_json::to_string(&Line { ms: 0, event }).unwrap() + "\n";
    let (start, end) = line.split_at(9);
    let meter = Meter::new(path.clone());
    assert_eq!(meter.read().await.model_calls, 0);

    std::fs::write(&path, format!("{line}{start}")).unwrap();
    assert_eq!(meter.read().await.model_calls, 1);
    let blotted = "x".repeat(line.len() + start.len());
    std::fs::write(&path, format!("{blotted}{end}{line}")).unwrap();
    assert_eq!(meter.read().await.model_calls, 3);
}
