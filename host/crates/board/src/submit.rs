//! An upload gets its place in the queue here, from the form and the API alike.

use std::error::Error;

use axum::http::StatusCode;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use proctor_core::text;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::board::Board;
use super::inspect::inspect;
use super::names::check_name;
use super::offers::NO_MODEL;
use super::problem::Problem;
use super::server::Server;
use super::store::{Accepted, NewSubmission, Submitter};
use crate::limits::{UPLOAD_BYTES, UPLOAD_TIME};

/// This holds all that a submitter may choose, but for the file.
#[derive(Default)]
pub struct SubmitRequest {
    pub token: String,
    pub name: String,
    pub model: Option<String>,
}

impl Server {
    pub(super) fn submitter(&self, token: &str) -> Result<Submitter, Problem> {
        self.store.holder(token)?.ok_or_else(|| {
            let message = "the token is missing, wrong or revoked; the operator issues tokens";
            Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        })
    }

    /// Once this returns a submission, it is on the disk.
    pub(super) async fn submit(
        &self,
        board: &Board,
        given: &SubmitRequest,
        file: &mut (impl Stream<Item = Result<Bytes, impl Error>> + Unpin),
    ) -> Result<Accepted, Problem> {
        let submitter = self.submitter(&given.token)?;
        if board.closed {
            let message = "this board takes no more submissions";
            return Err(Problem::new(StatusCode::FORBIDDEN, "closed", message));
        }
        let name = check_name(&given.name).map_err(Problem::invalid)?;
        let model = choose_model(board, given.model.as_deref())?;
        let intake = &self.intake;
        let lock = intake.admit(submitter.id).await?;
        // Beyond a quota, nothing is compiled. The upload may still be one that was sent before.
        let used = self.store.used(&submitter, board)?;
        let spent = board.quotas.admit(&used, board.reserve_usd(model)).err();
        let only_digest = spent.is_some();
        let upload = tokio::time::timeout(UPLOAD_TIME, self.receive(file)).await;
        let upload = upload.map_err(|_| Problem::invalid("the upload took too long"))??;
        let permit = intake.inspections.clone().acquire_owned().await;
        let (data, most_bytes) = (self.data.clone(), self.site.upload_bytes);
        // It keeps the lock and the permit until it ends, even if the client hangs up.
        let inspected = intake.workers.spawn(async move {
            let _permit = permit;
            (inspect(upload, &data, most_bytes, only_digest).await, lock)
        });
        let (upload, _lock) = inspected.await.map_err(anyhow::Error::from)?;
        let upload = upload?;

        // The token may have been revoked in the minutes that all this can take.
        let new = NewSubmission {
            submitter: &self.submitter(&given.token)?,
            name,
            kind: upload.kind,
            digest: upload.digest,
            model,
        };
        let keep = || self.data.keep_upload(upload.file.path(), upload.digest);
        let accepted = match spent {
            Some(spent) => self.store.sent_before(board, &new)?.ok_or(spent),
            None => self.store.accept(board, &new, keep)?,
        };
        let accepted = accepted
            .map_err(|spent| Problem::new(StatusCode::TOO_MANY_REQUESTS, "quota", spent))?;
        if let Accepted::New(id) = accepted {
            let (board, submitter) = (&board.id, &submitter.name);
            tracing::info!(submission = id, board, submitter, "accepted");
        }
        self.refresh()?;
        Ok(accepted)
    }

    async fn receive(
        &self,
        file: &mut (impl Stream<Item = Result<Bytes, impl Error>> + Unpin),
    ) -> Result<NamedTempFile, Problem> {
        let spool = self.data.scratch_file()?;
        let mut writer = tokio::fs::File::from_std(spool.reopen()?);
        let mut room = self.site.upload_bytes;
        let broken = |_| Problem::invalid("the upload broke off; send it again");
        while let Some(chunk) = file.next().await.transpose().map_err(broken)? {
            room = room.checked_sub(chunk.len() as u64).ok_or_else(|| {
                let most = text::size(self.site.upload_bytes);
                let message = format!("the file is larger than this server's limit of {most}");
                Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
            })?;
            writer.write_all(&chunk).await?;
        }
        writer.flush().await?;
        Ok(spool)
    }

    /// Reads and drops the rest of a refused upload: a client that is cut off never sees why.
    pub(super) async fn discard<E>(
        &self,
        file: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) {
        let mut room = 2 * self.site.upload_bytes.max(UPLOAD_BYTES);
        let rest = async {
            while let Some(Ok(chunk)) = file.next().await
                && let Some(left) = room.checked_sub(chunk.len() as u64)
            {
                room = left;
            }
        };
        let _ = tokio::time::timeout(UPLOAD_TIME, rest).await;
    }
}

/// A board with several models makes the submitter choose, rather than spend a quota on a guess.
fn choose_model<'a>(board: &'a Board, asked: Option<&str>) -> Result<Option<&'a str>, Problem> {
    let offer = match (asked.filter(|label| !label.is_empty()), &board.offers[..]) {
        (Some(NO_MODEL), _) | (None, []) => return Ok(None),
        (None, [only]) => Some(only),
        (asked, _) => asked.and_then(|label| board.offer(label)),
    };
    offer
        .map(|offer| Some(offer.label.as_str()))
        .ok_or_else(|| {
            let labels = board.offers.iter().map(|offer| offer.label.as_str());
            let labels = Vec::from_iter(labels.chain([NO_MODEL])).join(", ");
            Problem::invalid(format!("choose a model that this board allows: {labels}"))
        })
}
