//! A running `proctor serve`, on a free port, with its data in a desk.

use std::process::Command;
use std::time::Duration;

use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::HeaderMap;
use reqwest::{Method, redirect};
use serde_json::Value;

use crate::support::nats::Nats;
use crate::support::{Desk, Ran, Running, wait_for};

/// It is killed, as by `kill -9`, when this is dropped.
pub struct Server<'a> {
    pub process: Running,
    pub url: String,
    desk: &'a Desk,
    client: Client,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn of(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: response.bytes().unwrap().into(),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}", self.text()))
    }

    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) {
        let text = self.text();
        assert!(
            self.status == status && text.contains(cause),
            "{}: {text}",
            self.status
        );
    }
}

impl<'a> Server<'a> {
    pub fn start(desk: &'a Desk, settings: &str) -> Self {
        Self::spawn(desk, &mut Self::command(desk, Some(settings)))
    }

    pub fn on_cluster(desk: &'a Desk, settings: &str, nats: &Nats) -> Self {
        let mut command = Self::command(desk, Some(settings));
        Self::spawn(desk, command.args(["--cluster", &nats.url()]))
    }

    pub fn command(desk: &Desk, settings: Option<&str>) -> Command {
        let mut command = desk.command(&["serve", "--listen", "127.0.0.1:0"]);
        if let Some(settings) = settings {
            command
                .arg("--config")
                .arg(desk.write("boards.toml", settings));
        }
        command
    }

    pub fn spawn(desk: &'a Desk, command: &mut Command) -> Self {
        let mut process = Running::start(command);
        let url = wait_for("the server", || {
            assert!(!process.has_ended(), "{}", process.stderr());
            let stdout = process.stdout();
            Some(
                stdout
                    .strip_prefix("Serving ")?
                    .split_once("/\n")?
                    .0
                    .to_owned(),
            )
        });
        let client = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none());
        Self {
            client: client.timeout(Duration::from_secs(300)).build().unwrap(),
            process,
            url,
            desk,
        }
    }

    /// One of the operator's subcommands.
    pub fn operate(&self, arguments: &[&str]) -> Ran {
        self.desk.proctor(&[&["serve"], arguments].concat())
    }

    pub fn token(&self, submitter: &str) -> String {
        self.operate(&["token", "issue", submitter])
            .ok()
            .stdout
            .trim()
            .to_owned()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn get(&self, path: &str) -> Answer {
        Answer::of(self.request(Method::GET, path))
    }

    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        let answer = self.get(&format!("/api/v1{path}"));
        assert_eq!(answer.status, 200, "{}", answer.text());
        answer.json()
    }

    /// How much of its quotas on the board `main` a token's holder has used.
    pub fn used(&self, token: &str) -> Value {
        let me = Answer::of(self.request(Method::GET, "/api/v1/me").bearer_auth(token));
        me.json()["boards"]["main"]["used"].take()
    }

    pub fn post(&self, token: &str, board: &str, query: &[(&str, &str)], file: &[u8]) -> Answer {
        let request = self.request(Method::POST, &format!("/api/v1/boards/{board}/submissions"));
        Answer::of(request.query(query).bearer_auth(token).body(file.to_vec()))
    }

    /// To the board `main`. Returns its id.
    #[track_caller]
    pub fn submit(&self, token: &str, name: &str, file: &[u8]) -> u64 {
        let answer = self.post(token, "main", &[("name", name)], file);
        assert_eq!(answer.status, 201, "{}", answer.text());
        answer.json()["id"].as_u64().unwrap()
    }

    /// Until the API shows the submission so.
    #[track_caller]
    pub fn wait(&self, id: u64, status: &str) -> Value {
        self.wait_until(id, |entry| {
            let is_stuck = entry["status"] == "stalled" && status != "stalled";
            assert!(!is_stuck, "{}", self.process.stderr());
            entry["status"] == status
        })
    }

    #[track_caller]
    pub fn wait_until(&self, id: u64, is_ready: impl Fn(&Value) -> bool) -> Value {
        wait_for("a submission", || {
            std::thread::sleep(Duration::from_millis(40));
            Some(self.api(&format!("/submissions/{id}"))).filter(&is_ready)
        })
    }

    /// Until the operator's own list shows the submission so.
    #[track_caller]
    pub fn wait_in_truth(&self, id: u64, state: &str) -> Value {
        wait_for(state, || {
            std::thread::sleep(Duration::from_millis(100));
            let mut list = self.operate(&["list", "--json"]).ok().json();
            Some(list["submissions"][id as usize - 1].take()).filter(|one| one["state"] == state)
        })
    }

    /// The board `main`, as pairs of a rank and an id.
    pub fn ranking(&self) -> Vec<(u64, u64)> {
        let ranking = self.api("/boards/main/ranking");
        let number = |entry: &Value, key: &str| entry[key].as_u64().unwrap();
        let entries = ranking["submissions"].as_array().unwrap().iter();
        entries
            .map(|entry| (number(entry, "rank"), number(entry, "id")))
            .collect()
    }

    /// Unpacks a submission's run into the desk, checks its signature, and returns its folder's name.
    #[track_caller]
    pub fn download(&self, id: u64) -> String {
        let (archive, folder) = (
            self.get(&format!("/submissions/{id}/run.tar.gz")),
            format!("submission-{id}"),
        );
        assert_eq!(archive.status, 200, "{}", archive.text());
        let _ = std::fs::remove_dir_all(self.desk.path(&folder));
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&archive.body[..]));
        archive.unpack(self.desk.path("")).unwrap();
        self.desk
            .write("signing-key.pem", self.get("/signing-key.pem").body);
        self.desk
            .proctor(&["verify", &folder, "--public-key", "signing-key.pem"])
            .ok();
        folder
    }
}

/// Every file under a folder of the desk, as one text.
pub fn contents(desk: &Desk, folder: &str) -> String {
    let files = walkdir::WalkDir::new(desk.path(folder))
        .into_iter()
        .flatten();
    let bytes = files.filter_map(|file| std::fs::read(file.path()).ok());
    String::from_utf8_lossy(&Vec::from_iter(bytes).concat()).into_owned()
}
