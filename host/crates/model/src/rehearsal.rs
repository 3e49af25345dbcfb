//! The host writes these requests itself, so no agent has a part in how they fare.

use std::io::Cursor;

use proctor_core::failure::CallError;
use proctor_core::transcript::chat::{ChatRequest, Message, Tool, ToolResult, Turn};

use super::api::Api;
use super::exchange::Outgoing;
use super::picture::Picture;
use super::prompt::{Original, Pictures, Prompt};
use super::reply::Reply;
use super::size::{FIGURE_TOKENS, PREAMBLE_TOKENS, likely_prompt_tokens};
use super::{kept, wire};

const PLAIN: &str = "Say OK.";
const OPENING: &str = "This is a check of the connection.";
const FIGURE: &str = "blank";
/// This has about as many tokens to a byte as prose and code have.
const FILLER: &str = " so it is to be";

/// A shape says what a request has in it, whatever its words.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub has_tools: bool,
    pub has_result: bool,
    pub has_picture: bool,
    /// This many bytes of filler make up its size.
    pub padding: usize,
}

pub struct Rehearsal {
    request: ChatRequest,
    pictures: Pictures,
    reply: Option<(Reply, bool)>,
}

impl Rehearsal {
    pub fn plain() -> Self {
        Self::saying(PLAIN.to_owned(), Vec::new())
    }

    fn saying(text: String, figures: Vec<String>) -> Self {
        let request = ChatRequest {
            messages: vec![Message::User { text, figures }],
            ..ChatRequest::default()
        };
        Self {
            request,
            pictures: Pictures::new(),
            reply: None,
        }
    }

    pub fn of(shape: Shape) -> Self {
        let filler = FILLER.repeat(shape.padding.div_ceil(FILLER.len()));
        let order = match shape.has_tools {
            true => "Call the tool once, and then say OK.",
            false => PLAIN,
        };
        let figures = Vec::from_iter(shape.has_picture.then(|| FIGURE.to_owned()));
        let mut rehearsal = Self::saying(format!("{OPENING}{filler} {order}"), figures);
        if shape.has_picture {
            rehearsal
                .pictures
                .insert(FIGURE.to_owned(), blank_picture());
        }
        if shape.has_tools {
            let text = "Be brief.".to_owned();
            rehearsal
                .request
                .messages
                .insert(0, Message::System { text });
            rehearsal.request.tools.push(Tool {
                name: "ping".into(),
                description: "Checks the connection.".into(),
                parameters: r#"{"properties": {"word": {"type": "string"}}}"#.into(),
            });
        }
        rehearsal
    }

    /// Adds the model's turn, and a result for each of its calls.
    pub fn answer(&mut self, reply: Reply, api: Api) {
        let (turn, is_whole) = kept::neutral_turn(&reply, api, 0);
        let results = Vec::from_iter(turn.tool_calls.iter().map(|call| {
            Message::Tool(ToolResult {
                call_id: call.id.clone(),
                content: "pong".into(),
                figures: Vec::new(),
                is_error: false,
            })
        }));
        let messages = &mut self.request.messages;
        messages.push(Message::Assistant(Turn { id: None, ..turn }));
        messages.extend(results);
        self.reply = Some((reply, is_whole));
    }

    pub fn outgoing(&self, api: Api) -> Result<Outgoing, CallError> {
        let original = self.reply.as_ref().map(|(reply, is_whole)| Original {
            content: &reply.content,
            is_whole: *is_whole,
        });
        let prompt = Prompt::new(&self.request, &self.pictures, |_| original)?;
        let likely_prompt = likely_prompt_tokens(&self.request);
        let reply = self
            .reply
            .as_ref()
            .and_then(|(reply, _)| reply.counts.completion);
        let extras = self.request.tools.len() as u64 * PREAMBLE_TOKENS
            + self.pictures.len() as u64 * FIGURE_TOKENS;
        Ok(Outgoing {
            body: wire::write(api, &prompt, false),
            most_prompt: (likely_prompt + extras + 32).saturating_add(reply.unwrap_or(0)),
            likely_prompt,
            is_whole_or_nothing: true,
            ..Outgoing::default()
        })
    }
}

fn blank_picture() -> Picture {
    let mut png = Cursor::new(Vec::new());
    let blank = image::RgbImage::from_pixel(64, 64, image::Rgb([255; 3]));
    let written = blank.write_to(&mut png, image::ImageFormat::Png);
    written.expect("memory takes a small picture");
    Picture::new(png.get_ref())
}
