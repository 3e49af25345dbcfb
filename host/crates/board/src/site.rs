//! A site is the operator's file, checked and loaded.

use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use proctor_core::limits::KIB;
use proctor_core::text;
use proctor_run::Machines;
use proctor_sandbox::Engine;

use super::board::Board;
use super::names::title_or;
use super::rules::{OperatorRules, Rules};
use super::settings::{AuditSetting, Settings, SignUp, TITLE};
use super::sign_in::SignIn;
use crate::limits::{UPLOAD_BYTES, UPLOADS_PER_HOUR};

pub struct Site {
    pub(super) title: String,
    pub(super) boards: Vec<Board>,
    /// The operator named no file.
    pub(super) is_default: bool,
    pub(super) sign_in: SignIn,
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
        machines: &Machines,
    ) -> Result<Self> {
        let mut settings = Settings::read(file)?;
        settings.jobs = jobs.or(settings.jobs);
        let upload_bytes = settings.upload_limit.map_or(UPLOAD_BYTES, |size| size.0);
        ensure!(
            (KIB..=UPLOAD_BYTES).contains(&upload_bytes),
            "upload_limit is at most {}, and has a unit, as in \"64m\"",
            text::size(UPLOAD_BYTES)
        );
        let sign_in = SignIn::load(&settings)?;
        // Making variants takes an engine.
        if settings.is_default && Engine::connect().await.is_ok() {
            for board in settings.boards.values_mut() {
                board.audit = AuditSetting::Own(true);
            }
        }
        let mut boards = Vec::new();
        for id in settings.boards.keys() {
            let board = Board::load(id, &settings, machines).await;
            boards.push(board.with_context(|| format!("[boards.{id}]"))?);
        }
        ensure!(
            settings.sign_up != Some(SignUp::Open) || !boards.iter().any(Board::is_private),
            "with open sign-up one person can have many accounts, so no quota would guard a \
             private board's tasks; set sign_up = \"approval\""
        );
        warn_of_shared_capsules(&boards);
        Ok(Self {
            title: title_or(&settings.title, TITLE),
            boards,
            is_default: settings.is_default,
            sign_in,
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

    pub(super) fn describe_board<'a>(&self, board: &'a Board) -> Rules<'a> {
        Rules::of(board, self.upload_bytes)
    }

    /// Describes the boards as the API does, and adds what only the operator is told.
    pub fn describe(&self) -> Vec<OperatorRules<'_>> {
        let describe = |board| OperatorRules::of(board, self.upload_bytes);
        self.boards.iter().map(describe).collect()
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
