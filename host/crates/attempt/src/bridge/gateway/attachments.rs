//! The pictures and PDFs in a request become figures, as if the agent had called `vision.load`.
//!
//! The transcript shows those figures, and so does a request that is translated.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use proctor_core::digest::Digest;
use proctor_core::failure::{CallError, Failure};
use proctor_core::locking::Locked;
use proctor_core::transcript::chat::{Figure, Message};
use proctor_core::transcript::{Call, Origin, Reply};
use proctor_model::picture;
use serde_json::{Value, json};

use super::notices::Notices;
use crate::bridge::model_access::ModelAccess;
use crate::limits::GATEWAY_PDF_PAGES;

const NAME: &str = "a file in a request";
const PDF: &str = "application/pdf";
/// Every provider takes a picture of these types.
const PICTURE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// This is a part of a message that holds a file.
pub struct Attachment<'a> {
    /// This points to the file within the part.
    pointer: &'static str,
    is_document: bool,
    media_type: &'a str,
    base64: &'a str,
}

impl<'a> Attachment<'a> {
    /// A link would have the provider fetch it, which is a way out of the container.
    pub fn of(part: &'a Value) -> Result<Option<Self>, CallError> {
        let (pointer, is_document) = match part["type"].as_str().unwrap_or_default() {
            "image" => ("/source/data", false),
            "document" if part["source"]["type"] != "text" => ("/source/data", true),
            "image_url" if part["image_url"].is_object() => ("/image_url/url", false),
            "image_url" | "input_image" => ("/image_url", false),
            "file" => ("/file/file_data", true),
            "input_file" => ("/file_data", true),
            _ => return Ok(None),
        };
        let file = part.pointer(pointer).and_then(Value::as_str);
        let inline = file.and_then(|file| match part.get("source") {
            Some(source) => Some((source["media_type"].as_str().unwrap_or_default(), file)),
            None => file.strip_prefix("data:")?.split_once(";base64,"),
        });
        let refusal = "an image or a PDF must be sent in base64: the gateway follows no link";
        let (media_type, base64) = inline.ok_or_else(|| CallError::Invalid(refusal.into()))?;
        Ok(Some(Self {
            pointer,
            is_document,
            media_type,
            base64,
        }))
    }

    /// This stands for the file in a message, until `put_figures` replaces it.
    pub fn key(&self) -> String {
        Digest::of(self.base64).to_string()
    }
}

pub struct Attachments {
    access: Arc<ModelAccess>,
    notices: Arc<Notices>,
    /// Each request sends its files again. The error says why one cannot be read.
    files: Mutex<HashMap<String, Result<File, String>>>,
}

#[derive(Clone)]
struct File {
    /// The file's own first bytes say this.
    media_type: Option<&'static str>,
    pages: u32,
    figures: Vec<Figure>,
}

impl Attachments {
    pub fn new(access: Arc<ModelAccess>, notices: Arc<Notices>) -> Self {
        let files = Mutex::default();
        Self {
            access,
            notices,
            files,
        }
    }

    /// This loads a request's files, and returns how many pages each PDF has, in order.
    ///
    /// A file that no provider would take is replaced, or it would spoil every later request too.
    pub async fn load(&self, body: &mut Value) -> Result<Vec<u32>, Failure> {
        let (mut parts, mut pdf_pages) = (Vec::new(), Vec::new());
        find_parts(body, &["messages", "input"], &mut parts);
        for part in parts {
            let Some(sent) = Attachment::of(part).map_err(|e| self.notices.refuse(e))? else {
                continue;
            };
            let (pointer, is_document) = (sent.pointer, sent.is_document);
            match self.file(&sent).await? {
                Ok(file)
                    if file.media_type == Some(sent.media_type)
                        && is_document == (sent.media_type == PDF) =>
                {
                    pdf_pages.extend(is_document.then_some(file.pages));
                }
                Ok(file) if !is_document => self.replace_with_picture(part, pointer, file)?,
                Ok(_) => self
                    .replace_with_text(part, "a document must be a PDF, sent as application/pdf"),
                Err(cause) => self.replace_with_text(part, &cause),
            }
        }
        Ok(pdf_pages)
    }

    /// The messages must be from a request that `load` has been through.
    pub fn put_figures(&self, messages: &mut [Message]) {
        let files = self.files.locked();
        for message in messages {
            let (text, figures) = match message {
                Message::User { text, figures } => (text, figures),
                Message::Tool(result) => (&mut result.content, &mut result.figures),
                _ => continue,
            };
            let keys = std::mem::take(figures);
            for file in keys.iter().filter_map(|key| files.get(key)?.as_ref().ok()) {
                figures.extend_from_slice(&file.figures);
                if file.pages > GATEWAY_PDF_PAGES {
                    let pages = file.pages;
                    *text +=
                        &format!("\n[These are the first {GATEWAY_PDF_PAGES} of {pages} pages.]");
                }
            }
        }
    }

    async fn file(&self, sent: &Attachment<'_>) -> Result<Result<File, String>, Failure> {
        let key = sent.key();
        if let Some(known) = self.files.locked().get(&key) {
            return Ok(known.clone());
        }
        let file = match self.decode(sent.base64).await {
            Ok(file) => Ok(file),
            Err(Failure::Call(CallError::Invalid(cause))) => Err(cause),
            Err(failure) => return Err(failure),
        };
        self.files.locked().insert(key, file.clone());
        Ok(file)
    }

    async fn decode(&self, base64: &str) -> Result<File, Failure> {
        let bytes = BASE64_STANDARD.decode(base64).ok();
        // Whatever is wrong with a file, its first page goes through the gate, which counts it.
        let mut figures = vec![self.load_page(bytes.as_deref(), None).await?];
        let bytes = bytes.unwrap_or_default();
        let format = image::guess_format(&bytes).map(|format| format.to_mime_type());
        let mut media_type = format.ok().filter(|own| PICTURE_TYPES.contains(own));
        let mut pages = 1;
        if bytes.starts_with(b"%PDF-") {
            media_type = Some(PDF);
            let _decoder = proctor_model::queue(&picture::DECODERS, &self.access.meter).await;
            let counted = Box::pin(picture::count_pages(&bytes)).await;
            let counted = counted.map_err(|error| CallError::Failed(format!("{error:#}")))?;
            pages = counted.map_err(CallError::Invalid)?;
        }
        for page in 2..=pages.min(GATEWAY_PDF_PAGES) {
            figures.push(self.load_page(Some(&bytes), Some(page)).await?);
        }
        Ok(File {
            media_type,
            pages,
            figures,
        })
    }

    async fn load_page(&self, bytes: Option<&[u8]>, page: Option<u32>) -> Result<Figure, Failure> {
        let not_base64 = || CallError::Invalid(format!("{NAME} is not in base64"));
        let file = async { bytes.map(<[u8]>::to_vec).ok_or_else(not_base64) };
        let load = async { self.access.load(NAME, file, page).await.map(Reply::Figure) };
        let call = Call::Load {
            path: NAME.into(),
            page,
        };
        match self
            .access
            .gate
            .pass(Origin::Container, &call, load)
            .await?
            .result?
        {
            Reply::Figure(figure) => Ok(figure),
            _ => unreachable!("the gate returns the work's own reply"),
        }
    }

    fn replace_with_picture(
        &self,
        part: &mut Value,
        pointer: &str,
        mut file: File,
    ) -> Result<(), Failure> {
        file.figures.truncate(1);
        let pictures = self
            .access
            .pictures(file.figures.iter(), CallError::ContextFull)?;
        let picture::Picture { media_type, base64 } = &pictures[&file.figures[0]];
        if let Some(source) = part.get_mut("source") {
            *source = json!({"type": "base64", "media_type": media_type, "data": &**base64});
        } else if let Some(url) = part.pointer_mut(pointer) {
            *url = format!("data:{media_type};base64,{base64}").into();
        }
        (file.media_type, file.pages) = (Some(*media_type), 1);
        let key = Digest::of(&**base64).to_string();
        self.files.locked().insert(key, Ok(file));
        self.notices
            .once("the gateway converted a picture that no provider would take".into());
        Ok(())
    }

    fn replace_with_text(&self, part: &mut Value, cause: &str) {
        let kind = match part["type"].as_str() {
            Some("input_image" | "input_file") => "input_text",
            _ => "text",
        };
        *part = json!({"type": kind, "text": format!("[A file was left out: {cause}.]")});
        self.notices
            .once(format!("the gateway left out a file: {cause}"));
    }
}

/// The allow-list lets a file be only in these lists.
fn find_parts<'a>(holder: &'a mut Value, keys: &[&str], parts: &mut Vec<&'a mut Value>) {
    const INNER: [&str; 2] = ["content", "output"];
    let fields = holder.as_object_mut().into_iter().flatten();
    let lists = fields.filter(|(key, _)| keys.contains(&key.as_str()));
    for item in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
        match INNER.iter().any(|key| item[key].is_array()) {
            true => find_parts(item, &INNER, parts),
            false => parts.push(item),
        }
    }
}
