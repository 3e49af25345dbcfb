//! Clients that stop sending or stop reading, and what they can hold meanwhile.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use reqwest::Method;
use sha2::{Digest, Sha256};

use super::server::Answer;
use super::{BOARD, Server, agent, desk};
use crate::support::wait_for;

/// Sends a request's head, as a proxy would for one client.
fn begin(server: &Server<'_>, client: u8, request: &str, more: &str) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head =
        format!("{request} HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.{client}\r\n{more}\r\n");
    stream.write_all(head.as_bytes()).unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(180)))
        .unwrap();
    stream
}

fn status(mut stream: &TcpStream) -> u16 {
    let mut start = [0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

#[test]
fn pages_that_nobody_reads_share_a_budget_and_give_it_back() {
    let desk = desk();
    let server = Server::start(&desk, BOARD);
    server.wait(
        server.submit(&server.token("team"), "agent", &agent(&[])),
        "scored",
    );
    let mut figure = b"\x89PNG\r\n\x1a\n".to_vec();
    figure.resize(32 << 20, 0);
    let digest = hex::encode(Sha256::digest(&figure));
    desk.write(&format!("proctor-data/runs/1.1/blobs/{digest}"), &figure);
    let path = format!("/submissions/1/run/figure-{digest}.png");

    let ask = |client| {
        let stream = begin(&server, client, &format!("GET {path}"), "");
        (status(&stream), stream)
    };
    let unread = [1, 1, 2, 3, 4, 5, 6, 7, 8].map(ask);
    let statuses = unread.each_ref().map(|(status, _)| *status);
    assert_eq!(statuses, [200, 429, 200, 200, 200, 200, 200, 200, 200]);
    server.get(&path).refused(429, "many readers");
    assert_eq!(server.get("/boards/main").status, 200);
    drop(unread);
    let answer = wait_for("room", || {
        Some(server.get(&path)).filter(|answer| answer.status == 200)
    });
    assert!(answer.body == figure);
}

#[test]
fn a_client_has_a_share_of_requests_and_a_body_that_stops_is_given_up() {
    let desk = desk();
    let server = Server::start(&desk, BOARD);
    let post = "POST /api/v1/boards/main/submissions?name=a";
    let posts = [(); 70].map(|()| begin(&server, 1, post, "Content-Length: 9\r\n"));
    let health = |client| {
        let request = server.request(Method::GET, "/health");
        Answer::of(request.header("x-forwarded-for", client)).status
    };
    assert_eq!(health("192.0.2.2"), 200);

    let statuses = posts.each_ref().map(status);
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert_eq!((count(401), count(429)), (64, 6));
    assert_eq!(health("192.0.2.1"), 200);
}
