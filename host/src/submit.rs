//! `proctor submit` sends an agent to a leaderboard.

use std::fs::File;
use std::io::{BufWriter, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use proctor_attempt::Recipe;
use proctor_attempt::bridge::agent_files;
use proctor_board::{Entry, KEY_HEADER, is_local};
use proctor_core::limits::BLOB_BYTES;
use proctor_core::text;
use proctor_wasm::{Plugin, World};
use reqwest::header::{CONTENT_LENGTH, HeaderValue};
use reqwest::{Body, Client, RequestBuilder, StatusCode, redirect};
use serde::Deserialize;
use serde_json::Value;
use tokio_util::io::ReaderStream;
use url::Url;

use super::default_name;
use super::output;
use super::serve::DEFAULT_ADDRESS;
use super::status::Status;
use crate::limits::{CONNECT_TIME, PIECE_BYTES, POLL, RESPONSE_BYTES, RESPONSE_TIME, SLOWEST_POLL};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file, a built-in or named agent, or a folder or tar archive with an executable `run` in it
    agent: String,
    /// The leaderboard [default: this machine's, on port 8080]
    #[arg(long, value_name = "URL", env = "PROCTOR_SERVER")]
    server: Option<String>,
    /// From your account's page, or the operator. The variable keeps it from other users of this machine
    #[arg(long, env = "PROCTOR_TOKEN", hide_env_values = true)]
    token: String,
    /// [default: the only open one]
    #[arg(long, value_name = "ID")]
    board: Option<String>,
    /// What the leaderboard calls the agent [default: from its path]
    #[arg(long)]
    name: Option<String>,
    /// One that the board allows, or `none` [default: its only one]
    #[arg(long, value_name = "LABEL")]
    model: Option<String>,
    /// Your own API key for that model, to pay for the public run
    #[arg(
        long,
        value_name = "KEY",
        env = "PROCTOR_MODEL_KEY",
        hide_env_values = true
    )]
    model_key: Option<String>,
    /// For a named agent: text to add to each task's prompt
    #[arg(long, value_name = "FILE")]
    instructions: Option<PathBuf>,
    /// Shown beside the agent
    #[arg(long, value_name = "NAME")]
    organisation: Option<String>,
    /// A link to the agent's source
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// Wait for the score, and for its audit
    #[arg(long)]
    wait: bool,
    /// Print the submission as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Deserialize)]
struct Boards {
    boards: Vec<Board>,
}

#[derive(Deserialize)]
struct Board {
    id: String,
    closed: bool,
    upload_limit_bytes: u64,
}

pub async fn run(args: Args) -> Result<Status> {
    let (named, (file, size)) = read(&args).await?;
    let server = Leaderboard::at(args.server.as_deref())?;
    let token = args.token.trim();
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "the token has a space or another stray character in it; copy it again"
    );
    let boards = server.send(server.get(&["boards"])).await?;
    let boards: Boards =
        serde_json::from_value(boards).context("that is no Proctor leaderboard")?;
    let board = choose(&boards.boards, args.board.as_deref())?;
    ensure!(
        size <= board.upload_limit_bytes,
        "{} has {}, and the server's limit is {}",
        args.agent,
        text::size(size),
        text::size(board.upload_limit_bytes)
    );
    // A bad token is better found before the upload than after it.
    server.send(server.get(&["me"]).bearer_auth(token)).await?;

    let name = args.name.unwrap_or_else(|| submission_name(&args.agent));
    let request = server
        .client
        .post(server.api(&["boards", &board.id, "submissions"]));
    let mut request = request.header(CONTENT_LENGTH, size).query(&[
        ("name", Some(name)),
        ("model", args.model),
        ("agent", named),
        ("organisation", args.organisation),
        ("source", args.source),
    ]);
    if let Some(key) = args.model_key.filter(|key| !key.trim().is_empty()) {
        request = request.header(KEY_HEADER, server.key_header(&key)?);
    }
    let mut json = server.send(request.bearer_auth(token).body(file)).await?;
    let page = server.url(&["submissions", &entry(&json)?.id.to_string()]);
    if args.wait {
        tracing::info!("Accepted, as {page}. It goes on if you stop waiting.");
        json = wait(&server, json).await?;
    }
    let entry = entry(&json)?;
    if let Some(audit) = entry.audit_in_words() {
        tracing::info!("Audit: {audit}.");
    }
    if args.json {
        output::print_json(&json)?;
    } else {
        output::print(format_args!(
            "{}\n{page}",
            text::one_line(&describe(&entry), 400)
        ))?;
    }
    Ok(Status::done_if(
        !args.wait || entry.status == proctor_board::Status::Scored,
    ))
}

/// Returns the name of a named agent, and what to send with its size. A file comes before a name.
async fn read(args: &Args) -> Result<(Option<String>, (Body, u64))> {
    let (agent, path) = (&args.agent, Path::new(&args.agent));
    if !path.exists() && Recipe::built_in(agent).is_some() {
        let instructions = args.instructions.as_deref().map(open).transpose()?;
        return Ok((
            Some(agent.clone()),
            instructions.unwrap_or((Body::from(""), 0)),
        ));
    }
    ensure!(
        args.instructions.is_none(),
        "--instructions is for a named agent: {}",
        Recipe::names().join(", ")
    );
    let upload = if path.is_dir() {
        ensure!(
            path.join("run").symlink_metadata().is_ok(),
            "{agent} is a folder with no `run` in it; name a component, such as {}",
            path.join("agent.wasm").display()
        );
        let archive = tempfile::tempfile()?;
        agent_files::pack_into(path, BufWriter::new(&archive))?;
        stream(archive)?
    } else if path.exists() {
        open(path)?
    } else {
        let bytes = Plugin::load(agent, World::Agent).await?.bytes;
        let size = bytes.len() as u64;
        (bytes.into(), size)
    };
    Ok((None, upload))
}

/// A pipe has no size, so it is copied to a file that has one.
fn open(path: &Path) -> Result<(Body, u64)> {
    let opened = || {
        let mut file = File::open(path)?;
        if file.metadata()?.is_file() {
            return stream(file);
        }
        let mut copy = tempfile::tempfile()?;
        std::io::copy(&mut (&mut file).take(BLOB_BYTES + 1), &mut copy)?;
        stream(copy)
    };
    opened().with_context(|| format!("cannot read {}", path.display()))
}

fn stream(mut file: File) -> Result<(Body, u64)> {
    file.rewind()?;
    let size = file.metadata()?.len();
    let pieces = ReaderStream::with_capacity(tokio::fs::File::from_std(file), PIECE_BYTES);
    Ok((Body::wrap_stream(pieces), size))
}

fn submission_name(agent: &str) -> String {
    let path = Path::new(agent).canonicalize();
    let name = default_name::of_agent(&path.unwrap_or_else(|_| agent.into()));
    name.trim_end_matches(".tar").to_owned()
}

fn choose<'a>(boards: &'a [Board], asked: Option<&str>) -> Result<&'a Board> {
    let open = Vec::from_iter(boards.iter().filter(|board| !board.closed));
    let chosen = match (asked, &open[..]) {
        (Some(id), _) => boards.iter().find(|board| board.id == id),
        (None, [only]) => Some(*only),
        (None, []) => bail!("no board on this server takes submissions"),
        (None, _) => None,
    };
    chosen.with_context(|| {
        let ids = Vec::from_iter(open.iter().map(|board| board.id.as_str()));
        format!("name a board with --board: {}", ids.join(", "))
    })
}

/// The wait outlasts a server that restarts, since the submission does.
async fn wait(server: &Leaderboard, mut json: Value) -> Result<Value> {
    let (mut last_news, mut pause) = (String::new(), POLL);
    loop {
        let entry = entry(&json)?;
        if !entry.is_under_way() {
            return Ok(json);
        }
        tokio::time::sleep(pause).await;
        pause = pause.mul_f64(1.1).min(SLOWEST_POLL);
        let mut news = describe(&entry);
        if entry.status == proctor_board::Status::Scored {
            news.push_str(" Waiting for the audit.");
        }
        match server
            .send(server.get(&["submissions", &entry.id.to_string()]))
            .await
        {
            Ok(fresh) => json = fresh,
            Err(error)
                if error
                    .downcast_ref::<Refusal>()
                    .is_some_and(Refusal::is_final) =>
            {
                return Err(error);
            }
            Err(error) => news = format!("Still trying: {error}"),
        }
        if news != last_news {
            tracing::info!("{}", text::one_line(&news, 400));
            last_news = news;
        }
    }
}

fn entry(json: &Value) -> Result<Entry> {
    Entry::deserialize(json).context("cannot read the server's answer; upgrade Proctor")
}

fn describe(entry: &Entry) -> String {
    let score = entry.accuracy_in_words().map(|accuracy| {
        let rank = match (entry.rank, entry.audit_status()) {
            (None, Some(audit)) => format!("no rank (audit {audit})"),
            (rank, _) => format!("rank {}", rank.unwrap_or_default()),
        };
        format!(
            "accuracy {accuracy}, cost {}, {rank}",
            entry.cost_in_words()
        )
    });
    let more = score.or(entry.state_in_words());
    let more = more.map(|words| format!(": {words}")).unwrap_or_default();
    format!("Submission {} is {}{more}.", entry.id, entry.status)
}

struct Leaderboard {
    base: Url,
    client: Client,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    fn is_final(&self) -> bool {
        self.status.is_client_error() && self.status != StatusCode::TOO_MANY_REQUESTS
    }
}

impl Leaderboard {
    fn at(address: Option<&str>) -> Result<Self> {
        let address = address.map_or(format!("http://{DEFAULT_ADDRESS}"), str::to_owned);
        let base = Url::parse(&address).ok();
        let base = base.filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.context("--server is a URL, such as https://board.example.org")?;
        // A redirect could take the token and the agent elsewhere.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        if is_local(&base) {
            client = client.no_proxy();
        } else if base.scheme() == "http" {
            tracing::warn!("the token travels unencrypted; use https if the server has it");
        }
        let client = client
            .connect_timeout(CONNECT_TIME)
            .timeout(RESPONSE_TIME)
            .build()?;
        Ok(Self { base, client })
    }

    fn key_header(&self, key: &str) -> Result<HeaderValue> {
        ensure!(
            self.base.scheme() == "https" || is_local(&self.base),
            "your API key would travel unencrypted; name the server with https://"
        );
        let mut header = HeaderValue::from_str(key.trim())
            .context("the API key has a stray character in it; copy it again")?;
        header.set_sensitive(true);
        Ok(header)
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    fn api(&self, path: &[&str]) -> Url {
        self.url(&[&["api", "v1"], path].concat())
    }

    fn get(&self, path: &[&str]) -> RequestBuilder {
        self.client.get(self.api(path))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        let origin = self.base.origin().ascii_serialization();
        let silent = || format!("no answer from {origin}; check --server");
        let mut response = request.send().await.with_context(silent)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.with_context(silent)? {
            body.extend(chunk);
            ensure!(
                body.len() as u64 <= RESPONSE_BYTES,
                "the server's answer is too long"
            );
        }
        let status = response.status();
        let json = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        if status.is_success() && json.is_object() {
            return Ok(json);
        }
        let message = match json["error"]["message"].as_str() {
            Some(message) => format!("the server refuses: {message}"),
            None => format!("{origin} answers {status}, and not as a leaderboard; check --server"),
        };
        Err(Refusal { status, message }.into())
    }
}
