//! The operator's file, checked and loaded.

use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use proctor_core::limits::KIB;
use proctor_core::text;
use proctor_wasm::limits::COMPONENT_BYTES;

use super::Fleet;
use super::names::title_or;
use super::rules::Board;
use super::settings::Settings;
use crate::limits::{UPLOAD_BYTES, UPLOADS_PER_HOUR};

pub struct Site {
    pub(super) title: String,
    pub(super) boards: Vec<Board>,
    pub(super) upload_bytes: u64,
    pub(super) uploads_per_hour: u32,
    pub(super) requests_per_minute: Option<NonZeroU32>,
    pub(super) proxies: Vec<IpAddr>,
}

impl Site {
    /// With no file, there is one public board on the sample set. `jobs` overrides the file's.
    pub async fn load(
        file: Option<&Path>,
        jobs: Option<NonZeroUsize>,
        fleet: &dyn Fleet,
    ) -> Result<Self> {
        let mut settings = Settings::read(file)?;
        settings.jobs = jobs.or(settings.jobs);
        let upload_bytes = settings.upload_limit.map_or(UPLOAD_BYTES, |size| size.0);
        ensure!(
            (KIB..=COMPONENT_BYTES).contains(&upload_bytes),
            "upload_limit is at most {}, and has a unit, as in \"64m\"",
            text::size(COMPONENT_BYTES)
        );
        let mut boards = Vec::new();
        for id in settings.boards.keys() {
            let board = Board::load(id, &settings, fleet).await;
            boards.push(board.with_context(|| format!("[boards.{id}]"))?);
        }
        warn_of_shared_capsules(&boards);
        Ok(Self {
            title: title_or(&settings.title, "Proctor"),
            boards,
            upload_bytes,
            uploads_per_hour: settings
                .uploads_per_hour
                .map_or(UPLOADS_PER_HOUR, u32::from),
            requests_per_minute: settings.requests_per_minute,
            proxies: settings.proxies,
        })
    }

    pub(super) fn board(&self, id: &str) -> Option<&Board> {
        self.boards.iter().find(|board| board.id == id)
    }

    /// The boards as the API describes them, and what only the operator is told.
    pub fn describe(&self) -> serde_json::Value {
        let describe = |board: &Board| {
            let mut description = super::api::describe(self, board);
            description["attempts"] = board.attempts().into();
            description["jobs"] = board.jobs.into();
            description
        };
        serde_json::json!({"boards": Vec::from_iter(self.boards.iter().map(describe))})
    }
}

fn warn_of_shared_capsules(boards: &[Board]) {
    let (private, public): (Vec<_>, Vec<_>) = boards.iter().partition(|board| board.is_private());
    for private in private {
        for public in &public {
            let kept = private.capsule_folders();
            if !kept.is_disjoint(&public.capsule_folders()) {
                tracing::warn!(
                    "the public board {} will publish capsules of the private board {}",
                    public.id,
                    private.id
                );
            }
        }
    }
}
