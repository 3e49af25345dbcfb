//! The pages of one run, which all lie in one folder of URLs.

use std::path::PathBuf;

use proctor_attempt::AttemptId;
use proctor_core::text;
use proctor_run::RunFolder;

use super::address::Address;

#[derive(Clone)]
pub struct RunPages {
    pub(super) folder: RunFolder,
    /// What the grader said may quote the answers.
    pub(super) shows_reasons: bool,
    /// A search reads the whole run.
    pub(super) can_search: bool,
    pub(super) is_live: bool,
}

impl RunPages {
    /// Anyone may see these pages: they have nothing that the grader said, and no search.
    pub fn public(folder: RunFolder) -> Self {
        Self {
            folder,
            shows_reasons: false,
            can_search: false,
            is_live: true,
        }
    }

    pub(super) fn transcript(&self, address: &Address) -> PathBuf {
        match address.earlier {
            None => self.folder.transcript(&address.id),
            Some(number) => self.folder.abandoned_transcript(&address.id, number),
        }
    }

    pub(super) fn earlier_tries(&self, id: &AttemptId) -> Vec<Address> {
        let tries = (1..=u32::MAX).map(|number| Address {
            earlier: Some(number),
            ..Address::of(id)
        });
        tries
            .take_while(|address| self.transcript(address).exists())
            .collect()
    }

    /// Returns an error that does not say where on this machine the run is kept.
    pub(super) fn explain(&self, error: &anyhow::Error) -> String {
        let folder = self.folder.path().join("");
        let message = format!("{error:#}").replace(&*folder.to_string_lossy(), "");
        let message = message.replace(&*self.folder.path().to_string_lossy(), "the run");
        text::one_line(&message, 500)
    }
}
