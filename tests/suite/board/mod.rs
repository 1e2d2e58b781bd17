//! The board, over HTTP and in a real browser.

mod browser;
mod layout;
mod live;
mod night;
mod pages;
mod plans;
mod privacy;
mod truth;
mod whole;
mod writes;

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::*;
use crate::review::busy_project;
use browser::Browser;

/// A child that is ended with the test, and its standard output.
struct Running(Child, BufReader<std::process::ChildStdout>);

impl Running {
    fn new(mut child: Child) -> Self {
        let stdout = BufReader::new(child.stdout.take().unwrap());
        Self(child, stdout)
    }

    fn read(&mut self, end: u8) -> Value {
        let mut message = Vec::new();
        self.1.read_until(end, &mut message).unwrap();
        serde_json::from_slice(&message[..message.len() - 1]).unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn serve(repo: &Dir) -> (Running, String) {
    serve_with(repo, "")
}

fn serve_with(repo: &Dir, flags: &str) -> (Running, String) {
    let mut server = Running::new(repo.spawn(&format!("board --json {flags}")));
    let url = text(&server.read(b'\n')["url"]);
    (server, url)
}

/// The host with its port, and the token.
fn parts_of(url: &str) -> (&str, &str) {
    url.trim_start_matches("http://").trim_end_matches('/').split_once('/').unwrap()
}

/// The status and the rest of the answer, for a path below `url`. `headers` ends with a newline.
fn ask(url: &str, request: &str, headers: &str) -> (u16, String) {
    let (address, token) = parts_of(url);
    send(address, &request.replacen(" /", &format!(" /{token}/"), 1), headers, "")
}

fn send(address: &str, request: &str, headers: &str, body: &str) -> (u16, String) {
    let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
    let own = format!("Content-Length: {}\r\nConnection: close", body.len());
    write!(stream, "{request} HTTP/1.1\r\n{headers}{own}\r\n\r\n{body}").unwrap();
    stream.read_to_string(&mut response).unwrap();
    (response[9..12].parse().unwrap(), response)
}

/// A page's `main`.
#[track_caller]
fn markup(url: &str, path: &str) -> String {
    let (status, page) = ask(url, &format!("GET {path}"), "Host: localhost\r\n");
    assert_eq!(status, 200, "{page}");
    page[page.find("<main").unwrap()..page.find("</main>").unwrap()].replace("<wbr>", "")
}

/// The same, as text with single spaces.
#[track_caller]
fn get(url: &str, path: &str) -> String {
    let main = markup(url, path);
    let texts = main.split('<').filter_map(|part| Some(part.split_once('>')?.1));
    Vec::from_iter(texts.flat_map(str::split_whitespace)).join(" ")
}

/// Each value of an attribute, in the order of the page.
fn values(markup: &str, attribute: &str) -> Vec<String> {
    let start = format!(" {attribute}=\"");
    let values = markup.split(&start).skip(1).filter_map(|rest| rest.split('"').next());
    values.map(|it| it.replace("&amp;", "&")).collect()
}

fn written(repo: &Dir) -> String {
    repo.run("board --out -").ok().replace("<wbr>", "")
}

#[track_caller]
fn assert_says(page: &str, phrases: &[&str]) {
    let absent = Vec::from_iter(phrases.iter().filter(|phrase| !page.contains(**phrase)));
    assert!(absent.is_empty(), "{absent:?} not in: {page}");
}

#[track_caller]
fn assert_lacks(page: &str, phrases: &[&str]) {
    let present = Vec::from_iter(phrases.iter().filter(|phrase| page.contains(**phrase)));
    assert!(present.is_empty(), "{present:?} in: {page}");
}

/// Imports open tasks that are called `Chore 0` and so on, the last being the newest.
fn add_chores(repo: &Dir, chores: usize) {
    repo.write(
        "../chores.md",
        String::from_iter((0..chores).map(|n| format!("- [ ] Chore {n}\n"))),
    );
    repo.json("import markdown ../chores.md");
}

#[test]
fn it_answers_only_for_its_pages_and_only_under_its_own_name() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add 'private title'");
    let (_server, url) = serve(&repo);
    let (address, _) = parts_of(&url);
    assert!(address.starts_with("127.0.0.1:"));
    for (request, host, status) in [
        ("GET /", address, 200),
        ("GET /?cards=x&status=%ff&more=", address, 200),
        ("GET /", "evil.example", 403),
        ("GET /", "localhost.evil.example:80", 403),
        ("POST /", address, 405),
        ("GET /../HEAD", address, 404),
        ("GET /task/none", address, 404),
        ("GET /branch?name=--all", address, 404),
    ] {
        let (got, response) = ask(&url, request, &format!("Host: {host}\r\n"));
        assert_eq!(
            (got, response.contains("private title")),
            (status, status == 200),
            "{request} as {host}"
        );
    }
}

#[test]
fn an_idle_poll_reviews_nothing_and_any_change_is_seen() {
    let repo = busy_project(&TestEnv::new());
    let script = "-c 'exec git-workit board --json 2> ../log'";
    let logged = repo.with("WORKIT_LOG", "debug");
    let mut server =
        Running::new(logged.command("sh", script).stdout(Stdio::piped()).spawn().unwrap());
    let url = text(&server.read(b'\n')["url"]);
    let poll = |tag: &str| {
        let (status, page) =
            ask(&url, "GET /", &format!("Host: localhost\r\nIf-None-Match: {tag}\r\n"));
        (status, page.lines().find_map(|line| line.strip_prefix("etag: ")).unwrap().to_owned())
    };
    let reviews = || repo.read("../log").matches("the board reviews").count();
    let mut tag = poll("none").1;
    let changes = [
        "echo 1 > ../ready/new",
        "git workit note Hello -t stale",
        "git commit -q --allow-empty -m More",
        "git config workit.require lint",
        "git tag stable; git config workit.main stable",
        "git tag -f stable HEAD^",
    ];
    for (change, before) in changes.into_iter().zip(1..) {
        // A page is made anew when the minute turns.
        wait_until("the page is the same", || {
            let (status, new) = poll(&tag);
            tag = new;
            status == 304
        });
        assert_eq!(reviews(), before, "before {change}");
        repo.sh(change);
        wait_until(change, || poll(&tag).0 == 200 && reviews() > before);
    }
}

#[test]
fn it_outlives_the_worktree_that_it_was_started_in() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add 'Still here'");
    let (_server, url) = serve(&repo.worktree("brief"));
    assert!(get(&url, "/").contains("brief"));
    repo.git("worktree remove ../brief");
    let page = get(&url, "/");
    assert!(
        page.contains("Still here") && page.contains("against main") && !page.contains("brief")
    );
}

#[test]
fn a_written_board_says_when_and_for_which_main() {
    let repo = TestEnv::new().repo("repo");
    let topic = repo.worktree("topic");
    topic.write("config", "password = \"hunter2hunter2\"\n");
    let body = "hunter2AAAA".repeat(6);
    topic.write(
        "key.pem",
        format!("-----BEGIN RSA PRIVATE KEY-----\n{body}\n{body}\n-----END RSA PRIVATE KEY-----\n"),
    );
    topic.git("add config key.pem");
    topic.json("finding add Leak --at key.pem:2");
    let (page, main) = (repo.run("board --out -").ok(), repo.git("rev-parse --short=8 main"));
    assert!(
        page.contains("Written at <time datetime=\"20")
            && page.contains(&format!("for main at <code>{main}"))
    );
    assert!(page.contains("password = ") && !page.contains("hunter2") && !repo.has("-"));
    repo.refuses("board --out -", 2, "invalid_input");
}
