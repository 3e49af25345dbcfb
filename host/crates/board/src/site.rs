//! A site is the operator's file, checked and loaded.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use proctor_core::limits::KIB;
use proctor_core::text;
use proctor_run::Machines;
use proctor_sandbox::Engine;
use serde_json::{Value, json};

use super::board::Board;
use super::names::title_or;
use super::offers::Offer;
use super::settings::{AuditSetting, Settings, SignUp};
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
            title: title_or(&settings.title, "Proctor"),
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

    /// Describes a board's rules. Of a private board's tasks it says only their levels.
    pub(super) fn describe_board(&self, board: &Board) -> Value {
        let (config, conditions) = (&board.config, &board.config.conditions);
        let model = |offer: &Offer| {
            let extra = offer.config.extra.iter();
            json!({
                "label": offer.label,
                "model": offer.config.main().name,
                "vision_model": offer.config.vision.name,
                "extra_models": BTreeMap::from_iter(extra.map(|(alias, it)| (alias, &it.name))),
                "options": offer.config.options,
                "takes_own_key": board.takes_own_key(&offer.label),
            })
        };
        let secrecy = board.secrecy.as_ref().map(|secrecy| {
            json!({
                "round_to": secrecy.round_to,
                "cost_bands_usd": secrecy.cost_bands_usd,
                "release_after_seconds": secrecy.slot.as_secs_f64(),
            })
        });
        let tasks = (!board.is_private()).then(|| {
        json!({"set": config.tasks.source, "digest": config.tasks.digest, "count": board.tasks.len()})
    });
        json!({
            "id": board.id,
            "title": board.title,
            "description": board.description,
            "closed": board.closed,
            "private": board.is_private(),
            "public_answers": !board.is_private(),
            "variant": config.tasks.variant,
            "tasks": tasks,
            "secrecy": secrecy,
            "levels": board.levels(),
            "repeats": config.repeats,
            "grader": config.scorer(),
            "models": Vec::from_iter(board.offers.iter().map(model)),
            "agents": board.agents,
            "own_key": board.own_key,
            "audited": board.audit.is_some(),
            "approve_above_usd": board.budget.approve_above_usd,
            "network": board.network(),
            "denied": conditions.denied,
            "limits": conditions.limits,
            "quotas": board.quotas,
            "upload_limit_bytes": self.upload_bytes,
        })
    }

    /// Describes the boards as the API does, and adds what only the operator is told.
    pub fn describe(&self) -> Value {
        let describe = |board: &Board| {
            let mut description = self.describe_board(board);
            description["attempts"] = board.attempts().into();
            description["jobs"] = board.jobs.into();
            description["budget"] = json!(board.budget);
            description
        };
        json!({"boards": Vec::from_iter(self.boards.iter().map(describe))})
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
