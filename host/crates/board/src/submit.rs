//! An upload gets its place in the queue here, from the form and the API alike.

use std::error::Error;

use axum::http::StatusCode;
use bytes::Bytes;
use futures::{Stream, StreamExt};
use proctor_core::text;
use proctor_sandbox::Space;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use super::board::Board;
use super::choices::{Choices, RequestedChoices};
use super::credential::Credential;
use super::inspect::{Upload, inspect, instructions};
use super::problem::Problem;
use super::server::Server;
use super::store::{Accepted, NewSubmission, Refusal};
use crate::limits::{DISCARDED_BYTES, INSTRUCTIONS_BYTES, SMALL_UPLOAD_BYTES, UPLOAD_TIME};

impl Server {
    /// Once this returns a submission, it is on the disk. A named agent's file is its instructions.
    pub(super) async fn submit(
        &self,
        board: &Board,
        credential: &Credential,
        requested: &RequestedChoices,
        file: &mut (impl Stream<Item = Result<Bytes, impl Error>> + Unpin),
    ) -> Result<Accepted, Problem> {
        let submitter = self.submitter(credential)?;
        if board.closed {
            let message = "this board takes no more submissions";
            return Err(Problem::new(StatusCode::FORBIDDEN, "closed", message));
        }
        let choices = &Choices::check(board, requested)?;
        let intake = &self.intake;
        let lock = intake.admit(submitter.id).await?;
        // Beyond a quota, nothing is compiled. The upload may still be one that was sent before.
        let refusal = self.store.refusal(&submitter, board, choices)?;
        let (only_digest, is_named) = (refusal.is_some(), choices.agent.is_some());
        let upload = tokio::time::timeout(UPLOAD_TIME, self.receive(file, is_named)).await;
        let upload = upload.map_err(|_| Problem::invalid("the upload took too long"))??;
        let permit = intake.inspections.clone().acquire_owned().await;
        let (data, most_bytes) = (self.data.clone(), self.site.upload_bytes);
        // It keeps the lock and the permit until it ends, even if the client hangs up.
        let inspected = intake.workers.spawn(async move {
            let _permit = permit;
            match is_named {
                true => (instructions(upload), lock),
                false => (inspect(upload, &data, most_bytes, only_digest).await, lock),
            }
        });
        let (upload, _lock) = inspected.await.map_err(anyhow::Error::from)?;
        let upload = upload?;

        // The token may have been revoked in the minutes that all this can take.
        let new = NewSubmission {
            submitter: &self.submitter(credential)?,
            kind: upload.kind,
            digest: upload.digest,
            choices,
        };
        let accepted = self.accept(board, &new, &upload, refusal)?;
        self.refresh()?;
        Ok(accepted)
    }

    fn accept(
        &self,
        board: &Board,
        new: &NewSubmission<'_>,
        upload: &Upload,
        refusal: Option<Refusal>,
    ) -> Result<Accepted, Problem> {
        let key = new.choices.key.as_deref();
        let keep_key = |id| key.map_or(Ok(()), |key| self.own_keys.keep(id, key));
        let keep = |id| {
            self.data.keep_upload(upload.file.path(), upload.digest)?;
            keep_key(id)
        };
        let accepted = match refusal {
            Some(refusal) => self.store.sent_before(board, new)?.ok_or(refusal),
            None => self.store.accept(board, new, keep)?,
        };
        let spent = |code, why| Problem::new(StatusCode::TOO_MANY_REQUESTS, code, why);
        match accepted {
            Err(Refusal::Quota(why)) => Err(spent("quota", why)),
            Err(Refusal::Budget(why)) => Err(spent("budget", why)),
            Ok(Accepted::New(id)) => {
                let (board, submitter) = (&board.id, &new.submitter.name);
                tracing::info!(submission = id, board, submitter, "accepted");
                Ok(Accepted::New(id))
            }
            Ok(Accepted::Already(id)) => {
                if key.is_some() {
                    self.store.replace_key(id, || keep_key(id))?;
                }
                Ok(Accepted::Already(id))
            }
        }
    }

    async fn receive(
        &self,
        file: &mut (impl Stream<Item = Result<Bytes, impl Error>> + Unpin),
        is_named: bool,
    ) -> Result<NamedTempFile, Problem> {
        let spool = self.data.scratch_file()?;
        let mut writer = tokio::fs::File::from_std(spool.reopen()?);
        let (what, most) = match is_named {
            true => ("the text of the instructions", INSTRUCTIONS_BYTES),
            false => ("the file", self.site.upload_bytes),
        };
        let mut room = most;
        let broken = |_| Problem::invalid("the upload broke off; send it again");
        while let Some(chunk) = file.next().await.transpose().map_err(broken)? {
            room = room.checked_sub(chunk.len() as u64).ok_or_else(|| {
                let most = text::size(most);
                let message = format!("{what} is larger than this server's limit of {most}");
                Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message)
            })?;
            // The database shares the disk, so only an upload that is no danger to it may go on.
            if most - room > SMALL_UPLOAD_BYTES
                && Space::of(spool.path()).is_some_and(|space| space.free < space.reserve)
            {
                return Err(Problem::no_room());
            }
            writer.write_all(&chunk).await?;
        }
        // The file is on the disk before the database is locked to accept it.
        writer.flush().await?;
        writer.sync_all().await?;
        Ok(spool)
    }

    /// Reads and drops the rest of a refused upload: a client that is cut off never sees why.
    pub(super) async fn discard<E>(
        &self,
        file: &mut (impl Stream<Item = Result<Bytes, E>> + Unpin),
    ) {
        let mut room = self.site.upload_bytes + DISCARDED_BYTES;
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
