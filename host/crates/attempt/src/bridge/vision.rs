//! This serves `vision.load` and `vision.ask`. A figure is the digest of its converted picture,
//! among the run's blobs.

use proctor_core::failure::{CallError, Failure, Stop};
use proctor_core::locking::Locked;
use proctor_core::text;
use proctor_core::transcript::Region;
use proctor_core::transcript::chat::Figure;
use proctor_model::Pictures;
use proctor_model::picture::{self, Picture};

use super::model_access::ModelAccess;
use crate::limits::{FIGURE_BYTES_IN_REQUEST, FIGURES_IN_REQUEST, PICTURE_FILE_BYTES};

impl ModelAccess {
    pub async fn load(
        &self,
        name: &str,
        file: impl Future<Output = Result<Vec<u8>, CallError>>,
        page: Option<u32>,
    ) -> Result<Figure, Failure> {
        self.load_region(name, file, page, Region::WHOLE).await
    }

    /// `file` is read only once a decoder is free, so that a queue of large files takes no memory.
    pub async fn load_region(
        &self,
        name: &str,
        file: impl Future<Output = Result<Vec<u8>, CallError>>,
        page: Option<u32>,
        region: Region,
    ) -> Result<Figure, Failure> {
        self.session()?;
        region.check()?;
        let _decoder = proctor_model::queue(&picture::DECODERS, &self.meter).await;
        let file = file.await?;
        let refusal = |cause| CallError::Invalid(format!("{}: {cause}", text::clip(name, 200)));
        if file.len() as u64 > PICTURE_FILE_BYTES {
            let limit = text::size(PICTURE_FILE_BYTES);
            return Err(refusal(format!("it is larger than {limit}")).into());
        }
        let converted = match Box::pin(picture::convert(&file, page, region)).await {
            Ok(converted) => converted.map_err(refusal)?,
            Err(error) => return Err(CallError::Failed(format!("{error:#}")).into()),
        };
        let digest = self.gate.recorder.transcript.keep(&converted)?;
        self.figures.locked().insert(digest, converted.len() as u64);
        Ok(digest.to_string())
    }

    pub async fn ask(&self, question: &str, figures: &[Figure]) -> Result<String, Failure> {
        let session = self.session()?;
        let pictures = self.pictures(figures.iter(), CallError::Invalid)?;
        Box::pin(session.ask(question, figures, &pictures, &self.meter)).await
    }

    /// This returns the figures' files, if this attempt loaded them all and one request can hold them.
    pub(super) fn pictures<'a>(
        &self,
        figures: impl Iterator<Item = &'a Figure>,
        too_many: fn(String) -> CallError,
    ) -> Result<Pictures, Failure> {
        let (mut pictures, mut bytes) = (Pictures::new(), 0);
        for (count, figure) in (1..).zip(figures) {
            let digest = figure.parse().ok();
            let known =
                digest.and_then(|digest| Some((digest, *self.figures.locked().get(&digest)?)));
            let (digest, size) = known.ok_or_else(|| proctor_model::unknown_figure(figure))?;
            bytes += size;
            if count > FIGURES_IN_REQUEST || bytes > FIGURE_BYTES_IN_REQUEST {
                let limit = text::size(FIGURE_BYTES_IN_REQUEST);
                let message = format!(
                    "a request has at most {FIGURES_IN_REQUEST} figures, and {limit} of them"
                );
                return Err(too_many(message).into());
            }
            if !pictures.contains_key(figure) {
                let file = self.gate.recorder.transcript.blobs().get(digest);
                let file = file.map_err(|error| Stop::Abort(format!("{error:#}")))?;
                pictures.insert(figure.clone(), Picture::new(&file));
            }
        }
        Ok(pictures)
    }
}
