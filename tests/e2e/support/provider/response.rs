//! A scripted reply becomes an HTTP response, whole or as a stream, and fails as it was told to.

use std::io;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};

use super::reply::{Cut, Kind, Reply};
use super::{Request, bodies, events};

impl Reply {
    pub(super) async fn send(mut self, request: &Request, number: usize) -> Response {
        if let Some(barrier) = &self.barrier {
            barrier.wait().await;
        }
        pause(self.delay).await;
        for (name, _) in &mut self.calls {
            let prefixed = format!("fn_{name}");
            if request.tools().contains(&prefixed.as_str()) {
                *name = prefixed;
            }
        }
        let status = |code| StatusCode::from_u16(code).unwrap();
        let error = |code, message: &str| {
            (
                status(code),
                Json(bodies::error(request.wire, code, message)),
            )
                .into_response()
        };
        let mut response = match self.kind {
            Kind::Raw(code) => (status(code), self.text.clone()).into_response(),
            Kind::Hung => std::future::pending().await,
            Kind::Error(code) => error(code, &self.text),
            Kind::ContextFull => error(400, bodies::context_message(request.wire)),
            Kind::Answer | Kind::Refusal => self.answer(request, number),
        };
        for (name, value) in self.headers {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        response
    }

    fn answer(&self, request: &Request, number: usize) -> Response {
        let body = self.body(request.wire, number);
        if self.ignores_stream || !request.wants_stream() {
            let Some((cut, _)) = self.cut else {
                return Json(body).into_response();
            };
            let mut half = body.to_string();
            half.truncate(half.floor_char_boundary(half.len() / 2));
            return self.deliver("application/json", vec![half], cut);
        }
        let mut stream = events::stream(request, &body);
        let mut ending = Cut::End;
        match self.cut {
            None => stream.opening.append(&mut stream.closing),
            Some((cut, events)) => {
                stream.opening.truncate(events);
                if cut == Cut::Error {
                    stream.opening.push(events::overload(request.wire));
                }
                ending = cut;
            }
        }
        self.deliver("text/event-stream", stream.opening, ending)
    }

    fn deliver(&self, media_type: &'static str, pieces: Vec<String>, ending: Cut) -> Response {
        let (pace, has_begun) = (self.pace, !pieces.is_empty());
        let pieces = stream::iter(pieces).then(move |piece| async move {
            pause(pace).await;
            Ok(piece)
        });
        let ending = stream::once(async move {
            match ending {
                Cut::Stall => std::future::pending().await,
                Cut::Reset if has_begun => {
                    // The server flushes what it has only while the body keeps it waiting.
                    pause(Duration::from_millis(20)).await;
                    Err(io::Error::other("reset"))
                }
                Cut::Reset => Err(io::Error::other("reset")),
                Cut::End | Cut::Error => Ok(String::new()),
            }
        });
        let body = Body::from_stream(pieces.chain(ending));
        ([(CONTENT_TYPE, media_type)], body).into_response()
    }
}

async fn pause(time: Duration) {
    if !time.is_zero() {
        tokio::time::sleep(time).await;
    }
}
