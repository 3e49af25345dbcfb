//! Signing in, against an OpenID Connect server that others wrote and a mock of GitHub.

use std::collections::HashMap;
use std::process::Command;

use axum::extract::Query;
use axum::http::HeaderMap;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use reqwest::blocking::{Client, multipart};
use reqwest::{Method, redirect};
use serde_json::json;

use super::server::{Answer, contents};
use super::{BOARD, Server, agent, desk};
use crate::support::{Desk, Running, tool, wait_for};

const CLIENT_SECRET: &str = "the-clients-secret";

pub struct Issuer {
    pub url: String,
    _process: Running,
}

impl Issuer {
    pub fn start() -> Self {
        let mut command = Command::new(tool("oidc/bin/oidc-provider-mock"));
        let _process = Running::start(command.args(["--port=0", "--require-nonce=true"]));
        let url = wait_for("the issuer", || {
            let log = _process.stderr();
            let (url, _) = log.split_once("running on ")?.1.split_once(' ')?;
            Some(url.to_owned())
        });
        Self { url, _process }
    }

    /// `boards` is the rest of the file.
    pub fn serve<'a>(&self, desk: &'a Desk, sign_up: &str, boards: &str) -> Server<'a> {
        let provider = format!("[sign_in.lab]\nissuer = '{}'", self.url);
        serve(desk, &format!("sign_up = '{sign_up}'\n{provider}"), boards)
    }
}

fn serve<'a>(desk: &'a Desk, top: &str, boards: &str) -> Server<'a> {
    let settings =
        format!("{top}\nclient_id = 'board'\nclient_secret_variable = 'SECRET'\n{boards}");
    let mut command = Server::command(desk, Some(&settings));
    Server::spawn(desk, command.env("SECRET", CLIENT_SECRET))
}

fn location(answer: &Answer) -> String {
    answer.headers["location"].to_str().unwrap().to_owned()
}

/// Returns the last cookie that an answer sets, as a browser sends it back.
fn cookie(answer: &Answer) -> String {
    let line = answer.headers.get_all("set-cookie").iter().next_back();
    let line = line.unwrap_or_else(|| panic!("{}", answer.text()));
    let (pair, attributes) = line.to_str().unwrap().split_once(';').unwrap();
    assert!(attributes.contains("HttpOnly; SameSite=Lax"));
    pair.to_owned()
}

fn visit(server: &Server<'_>, path: &str, cookies: &str) -> Answer {
    Answer::of(server.request(Method::GET, path).header("cookie", cookies))
}

/// Goes as far as the provider's redirect. Returns the flow's cookie, and the path to come back to.
fn authorize(server: &Server<'_>, provider: &str, user: &str) -> (String, String) {
    let begun = server.get(&format!("/sign-in/{provider}"));
    let client = Client::builder().no_proxy();
    let client = client.redirect(redirect::Policy::none()).build().unwrap();
    let back = Answer::of(client.post(location(&begun)).form(&[("sub", user)]));
    (cookie(&begun), location(&back).replace(&server.url, ""))
}

struct Session<'a> {
    server: &'a Server<'a>,
    cookie: String,
}

impl<'a> Session<'a> {
    fn begin(server: &'a Server<'a>, provider: &str, user: &str) -> Self {
        let (flow, callback) = authorize(server, provider, user);
        let cookie = cookie(&visit(server, &callback, &flow));
        Self { server, cookie }
    }

    fn page(&self) -> String {
        visit(self.server, "/account", &self.cookie).text()
    }

    fn field(&self, name: &str) -> String {
        between(&self.page(), &format!("name=\"{name}\" value=\""), "\"")
    }

    fn post(&self, path: &str, form: &[(&str, &str)]) -> Answer {
        let request = self.server.request(Method::POST, path);
        Answer::of(request.header("cookie", &self.cookie).form(form))
    }

    fn ask_for_token(&self) -> Answer {
        let form = [("csrf", &*self.field("csrf")), ("purpose", "tests")];
        self.post("/account/tokens", &form)
    }

    fn token(&self) -> String {
        between(&self.ask_for_token().text(), "id=\"new-token\">", "<")
    }
}

#[track_caller]
fn between(text: &str, start: &str, end: &str) -> String {
    let (_, rest) = text.split_once(start).expect(text);
    rest.split_once(end).unwrap().0.to_owned()
}

#[test]
fn a_user_makes_and_revokes_tokens_which_share_the_accounts_quota() {
    let (desk, issuer) = (desk(), Issuer::start());
    let server = issuer.serve(&desk, "open", &format!("{BOARD}quotas.submissions = 1"));
    let [ada, eve] = ["ada", "eve"].map(|user| Session::begin(&server, "lab", user));
    let (first, file) = (ada.token(), agent(&[]));
    let digest = ada.field("token");
    server.submit(&first, "agent", &file);
    let second = Session::begin(&server, "lab", "ada").token();
    let post = |token: &str| server.post(token, "main", &[("name", "other")], &file);
    post(&second).refused(429, "is 1, and it is spent");
    assert_eq!(post(&eve.token()).status, 201);

    for (session, status) in [(&eve, 429), (&ada, 401)] {
        let form = [("csrf", &*session.field("csrf")), ("token", &*digest)];
        session.post("/account/revoke", &form);
        assert_eq!(post(&first).status, status);
    }
    let kept = contents(&desk, "proctor-data") + &server.process.stderr();
    let session = ada.cookie.split_once('=').unwrap().1;
    for secret in [&second, session, CLIENT_SECRET] {
        assert!(!kept.contains(secret), "{secret}");
    }
}

#[test]
fn another_site_can_neither_use_a_session_nor_plant_one() {
    let (desk, issuer) = (desk(), Issuer::start());
    let server = issuer.serve(&desk, "open", BOARD);
    let [ada, eve] = ["ada", "eve"].map(|user| Session::begin(&server, "lab", user));
    let token = ada.token();

    // CSRF: the browser sends its cookie, with no CSRF token or with the attacker's own.
    for csrf in [String::new(), eve.field("csrf")] {
        let digest = ada.field("token");
        let form = [("csrf", &*csrf), ("purpose", "x"), ("token", &*digest)];
        for path in ["/account/tokens", "/account/revoke", "/sign-out"] {
            ada.post(path, &form).refused(403, "another site");
        }
        let upload = multipart::Form::new().text("csrf", csrf).text("name", "a");
        let upload = upload.part("agent", multipart::Part::bytes(agent(&[])));
        let request = server.request(Method::POST, "/boards/main/submit");
        let request = request.header("cookie", &ada.cookie).multipart(upload);
        Answer::of(request).refused(403, "another site");
    }
    assert_eq!(visit(&server, "/api/v1/me", &ada.cookie).status, 401);
    assert_eq!(server.used(&token)["submissions"], 0);

    // Login CSRF: the attacker's own callback is followed in another browser.
    let (_, foreign) = authorize(&server, "lab", "eve");
    let (flow, callback) = authorize(&server, "lab", "ada");
    for cookies in ["", &flow] {
        visit(&server, &foreign, cookies).refused(403, "began elsewhere");
    }

    // Fixation: a cookie that was there before the sign-in is worth nothing after it.
    let fresh = cookie(&visit(
        &server,
        &callback,
        &format!("{flow}; {}", eve.cookie),
    ));
    assert!(fresh != eve.cookie && eve.page().contains("Sign in with lab"));
    assert_eq!(visit(&server, &callback, &flow).status, 502);

    ada.post("/sign-out", &[("csrf", &ada.field("csrf"))]);
    assert!(ada.page().contains("Sign in with lab"));
}

#[test]
fn the_operator_approves_and_blocks_accounts_or_turns_sign_in_off() {
    let (desk, issuer) = (desk(), Issuer::start());
    let server = issuer.serve(&desk, "approval", BOARD);
    let ada = Session::begin(&server, "lab", "ada");
    ada.ask_for_token().refused(403, "yet to approve");
    let accounts = server.operate(&["account", "list", "--json"]).ok().json();
    let name = accounts["accounts"][0]["name"].as_str().unwrap();
    server.operate(&["account", "approve", name]).ok();
    let token = ada.token();
    server.operate(&["account", "block", name]).ok();
    let post = server.post(&token, "main", &[("name", "a")], &agent(&[]));
    post.refused(403, "has blocked");
    assert!(
        Session::begin(&server, "lab", "ada")
            .page()
            .contains("has blocked")
    );

    let cookie = ada.cookie;
    drop(server);
    let server = issuer.serve(&desk, "tokens", BOARD);
    assert_eq!(server.get("/sign-in/lab").status, 404);
    assert!(
        visit(&server, "/account", &cookie)
            .text()
            .contains("You need a token")
    );
}

/// The code and the token are both the user's `ID-LOGIN`.
fn github() -> Router {
    type Fields = HashMap<String, String>;
    let authorize = async |Query(query): Query<Fields>, Form(form): Form<Fields>| {
        let (back, state) = (&query["redirect_uri"], &query["state"]);
        Redirect::to(&format!("{back}?code={}&state={state}", form["sub"]))
    };
    let token = async |Form(form): Form<Fields>| {
        assert_eq!(form["client_secret"], CLIENT_SECRET);
        Json(match form["code"].as_str() {
            "expired" => json!({"error": "bad_verification_code"}),
            code => json!({"access_token": code, "scope": "", "token_type": "bearer"}),
        })
    };
    let user = async |headers: HeaderMap| {
        let token = headers["authorization"].to_str().unwrap();
        let (id, login) = token["Bearer ".len()..].split_once('-').unwrap();
        Json(json!({"id": id.parse::<u64>().unwrap(), "login": login}))
    };
    Router::new()
        .route("/login/oauth/authorize", post(authorize))
        .route("/login/oauth/access_token", post(token))
        .route("/api/v3/user", get(user))
}

#[test]
fn a_github_account_goes_by_its_id_and_not_by_its_login() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let socket = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
    let (desk, socket) = (desk(), socket.unwrap());
    let url = format!("http://{}", socket.local_addr().unwrap());
    runtime.spawn(async { axum::serve(socket, github()).await });
    let top = format!("sign_up = 'open'\n[sign_in.github]\ngithub_url = '{url}'");
    let server = serve(&desk, &top, BOARD);

    let names = ["1-octocat", "1-renamed", "2-octocat"].map(|user| {
        between(
            &Session::begin(&server, "github", user).page(),
            "<bdi>",
            "<",
        )
    });
    assert_eq!(
        names,
        ["octocat@github", "octocat@github", "octocat~2@github"]
    );
    let (flow, callback) = authorize(&server, "github", "expired");
    visit(&server, &callback, &flow).refused(502, "failed at its provider");
}
