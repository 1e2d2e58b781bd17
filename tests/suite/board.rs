//! The board, over HTTP and in a real browser.

use std::io::{BufRead as _, BufReader, Read as _, Write as _};
use std::net::TcpStream;
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::harness::*;
use crate::review::busy_project;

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
    let mut server = Running::new(repo.spawn("board --json"));
    let url = text(&server.read(b'\n')["url"]);
    (server, url)
}

/// Chromium, driven through its debugging protocol on a pipe.
struct Browser(Running, Value);

impl Browser {
    fn open(dir: &Dir, program: &str) -> Self {
        let sandbox = if dir.sh("id -u") == "0" { "--no-sandbox" } else { "" };
        let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let script = format!(
            "exec {program} --headless {sandbox} {quiet} --host-resolver-rules=\"MAP * ~NOTFOUND, EXCLUDE 127.0.0.1\" --user-data-dir=$HOME/chromium --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"
        );
        let mut browser = Self(
            Running::new(
                dir.command("sh", &format!("-c '{script}'")).stdin(Stdio::piped()).spawn().unwrap(),
            ),
            Value::Null,
        );
        let target =
            browser.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.1 = browser.send("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        browser
    }

    fn send(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if self.1.is_string() {
            request["sessionId"] = self.1.clone();
        }
        write!(self.0.0.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        std::iter::repeat_with(|| self.0.read(0)).find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    fn eval(&mut self, expression: &str) -> Value {
        self.send("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }))["result"]["value"].take()
    }

    fn shows(&mut self, words: &str) {
        wait_until(words, || {
            self.eval("document.readyState == 'complete' && document.body.innerText")
                .as_str()
                .is_some_and(|page| page.contains(words))
        });
    }

    fn press(&mut self, key: &str, text: &str) {
        let code = [("Tab", 9), ("Enter", 13)]
            .into_iter()
            .find(|(name, _)| *name == key)
            .map_or(0, |(_, code)| code);
        self.send(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code }),
        );
    }

    fn background(&mut self, scheme: &str) -> Value {
        self.send(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        self.eval("getComputedStyle(document.body).backgroundColor")
    }
}

#[test]
fn it_answers_only_reads_and_only_under_its_own_name() {
    let repo = TestEnv::new().repo("repo");
    repo.json("add 'private title'");
    let (_server, url) = serve(&repo);
    let address = url.trim_start_matches("http://").trim_end_matches('/');
    assert!(address.starts_with("127.0.0.1:"));
    for (request, host, status) in [
        ("GET /", address, 200),
        ("GET /", "evil.example", 403),
        ("GET /", "localhost.evil.example:80", 403),
        ("POST /", address, 405),
        ("GET /../HEAD", address, 404),
        ("GET /task/none", address, 404),
    ] {
        let (mut stream, mut response) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        assert_eq!(
            (&response[9..12], response.contains("private title")),
            (&*status.to_string(), status == 200),
            "{request} as {host}"
        );
    }
}

#[test]
fn in_a_browser() {
    let Some(chromium) = program_named_by("WORKIT_TEST_CHROMIUM") else { return };
    let repo = busy_project(&TestEnv::new());
    let markup = "<img src=x onerror=alert(1)></script>";
    repo.json(&format!("add '{markup}' --needs stale --label '<b>'"));
    repo.json("board --out ../board.html");
    let (_server, url) = serve(&repo);
    let mut browser = Browser::open(&repo, &chromium);
    for address in
        [format!("file://{}", repo.path.with_file_name("board.html").display()), url.clone()]
    {
        browser.send("Page.navigate", json!({ "url": address }));
        browser.shows("conflicts with main in README");
        browser.shows(markup);
        assert_eq!(browser.eval("[document.querySelectorAll('img, b').length, document.querySelector('.overlap th').innerText]"), json!([0, "auth 2 worktrees"]));
        assert_ne!(browser.background("light"), browser.background("dark"));
        "/tokens".chars().for_each(|key| browser.press(&key.to_string(), &key.to_string()));
        assert_eq!(browser.eval("document.querySelectorAll('.card:not([hidden])').length"), 1);
        wait_until("Tab reaches the task", || {
            browser.press("Tab", "");
            browser.eval("!!document.activeElement.closest('.card')") == true
        });
        browser.press("Enter", "\r");
        browser.shows("Needed by");
        browser.shows("next: Ask for review");
    }
    repo.json("note 'written meanwhile' -t stale");
    browser.shows("written meanwhile");
    browser.send("Page.navigate", json!({ "url": url }));
    browser.shows("Worktrees");
    repo.at("../ready").write("specs/auth/spec.md", "a third\n");
    browser.shows("3 worktrees");
    browser.send("Browser.close", json!({}));
}
