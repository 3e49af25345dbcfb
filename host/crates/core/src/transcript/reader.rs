//! Reads a transcript a line at a time, even one that is still being written.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::chat::Spend;
use super::{Event, Line};
use crate::limits::EVENT_BYTES;
use crate::storage;

/// A reader yields whole lines only: a last line with no end is still being written, or its writer
/// was killed. Asked again after its end, it goes on with what has been written since.
pub struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    /// This is what there is so far of the next line.
    unended: Vec<u8>,
    number: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            file: BufReader::with_capacity(64 << 10, file),
            unended: Vec::new(),
            number: 0,
        })
    }

    /// Adds what the lines that have not been read yet spend.
    pub fn add_spend(&mut self, total: &mut Spend) -> Result<()> {
        for line in self {
            if let Event::Spend(spend) = line?.event {
                *total += spend;
            }
        }
        Ok(())
    }

    fn read_line(&mut self) -> Result<Option<Line>> {
        let mut json = std::mem::take(&mut self.unended);
        let mut bounded = (&mut self.file).take(EVENT_BYTES - json.len() as u64);
        bounded.read_until(b'\n', &mut json)?;
        if !json.ends_with(b"\n") {
            ensure!(bounded.limit() > 0, "it is longer than any event");
            self.unended = json;
            return Ok(None);
        }
        let line: Line = serde_json::from_slice(&json)?;
        if let Event::Start(start) = &line.event {
            storage::check_version(&self.path, start.version, super::event::VERSION)?;
        }
        Ok(Some(line))
    }
}

impl Iterator for Reader {
    type Item = Result<Line>;

    fn next(&mut self) -> Option<Result<Line>> {
        let line = self.read_line().transpose()?;
        self.number += 1;
        let place = || {
            format!(
                "cannot read line {} of {}",
                self.number,
                self.path.display()
            )
        };
        Some(line.with_context(place))
    }
}

/// Returns what a try had spent when its transcript ended, however it ended.
pub fn spend(path: &Path) -> Result<Spend> {
    let mut total = Spend::default();
    if path.exists() {
        Reader::open(path)?.add_spend(&mut total)?;
    }
    Ok(total)
}
