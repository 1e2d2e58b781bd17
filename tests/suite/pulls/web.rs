//! The two hosts, and what a person does on their pages.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::*;
use crate::servers::{Gitea, PASSWORD, Server};

const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/github/server.mjs");
const PROJECT: &str = "repos/team/project";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Gitea,
    GitHub,
}

/// `lead`, `mate` and `reviewer` can write to `team/project`, and `reader` cannot.
pub enum Web {
    Gitea(Gitea),
    GitHub { socket: PathBuf, _server: Server, _folder: Dir },
}

impl Web {
    /// It takes over the environment's remote, and protects its main.
    pub fn start(kind: Kind, env: &TestEnv) -> Option<Self> {
        let (root, origin) = (env.root(), env.root().at("origin.git"));
        if kind == Kind::Gitea {
            let gitea = Gitea::start(&["owner", "lead", "mate", "reviewer", "reader"])?;
            let owner = |request: &str, body| gitea.api("owner", request, body);
            owner("POST orgs", json!({ "username": "team" }));
            owner("POST orgs/team/repos", json!({ "name": "project" }));
            for (access, users) in
                [("write", &["lead", "mate", "reviewer"][..]), ("read", &["reader"])]
            {
                let units =
                    json!({ "repo.code": access, "repo.pulls": access, "repo.issues": access });
                let team = json!({ "name": access, "includes_all_repositories": true, "units_map": units });
                let id = &owner("POST orgs/team/teams", team)["id"];
                users.iter().for_each(|user| {
                    drop(owner(&format!("PUT teams/{id}/members/{user}"), json!({})))
                });
            }
            origin.git(&format!(
                "push -q http://owner:{PASSWORD}@127.0.0.1:{}/team/project.git main",
                gitea.port
            ));
            owner(&format!("POST {PROJECT}/branch_protections"), json!({ "rule_name": "main" }));
            return Some(Self::Gitea(gitea));
        }
        let (gh, modules) =
            (program_named_by("WORKIT_TEST_GH")?, program_named_by("WORKIT_TEST_OCTOKIT")?);
        let (socket, isolation) =
            (root.path.join("socket"), if root.sh("id -u") == "0" { "-n" } else { "-rn" });
        root.script("bin/gh", &format!("exec unshare {isolation} {gh} \"$@\""));
        root.write(
            "home/.config/gh/config.yml",
            format!("version: 1\nhttp_unix_socket: {}\n", socket.display()),
        );
        origin.script(
            "hooks/update",
            "test $1 != refs/heads/main || { echo 'GH006: protected branch'; exit 1; }",
        );
        let line = shell_words::join([MOCK, &modules, "origin.git", "socket"]);
        let command = root.command(&format!("{modules}/.bin/node"), &line);
        Some(Self::GitHub {
            _server: Server::start_until(command, || UnixStream::connect(&socket).is_ok()),
            socket,
            _folder: root.clone(),
        })
    }

    /// The clone, with the login of `user`.
    pub fn log_in(&self, clone: &Dir, user: &str) -> Dir {
        match self {
            Self::Gitea(Gitea { port, .. }) => {
                clone.git(&format!(
                    "remote set-url origin http://127.0.0.1:{port}/team/project.git"
                ));
                clone.git(&format!("config credential.helper '!f() {{ echo username={user}; echo password={PASSWORD}; }}; f'"));
                clone.clone()
            }
            Self::GitHub { socket, .. } => {
                clone.git("config workit.forge.url https://github.com/team/project");
                let path = format!(
                    "{}:{}",
                    socket.with_file_name("bin").display(),
                    clone.sh("echo $PATH")
                );
                clone.with("PATH", path).with("GH_TOKEN", format!("made-up-{user}"))
            }
        }
    }

    /// One of the mock's actions.
    pub fn mock(&self, action: &str, body: Value) -> Value {
        let Self::GitHub { socket, .. } = self else { panic!("only the mock can {action}") };
        let (mut stream, body, mut reply) =
            (UnixStream::connect(socket).unwrap(), body.to_string(), String::new());
        write!(
            stream,
            "POST /web/{action} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 200"), "{action}: {}", self.mock("faults", json!({})));
        serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    /// On Gitea, `user` sends `request` to the project. On the mock, it is `action`.
    fn act(&self, (user, request, body): (&str, &str, Value), (action, data): (&str, Value)) {
        match self {
            Self::Gitea(it) => {
                it.api(user, &request.replacen(' ', &format!(" {PROJECT}"), 1), body)
            }
            Self::GitHub { .. } => self.mock(action, data),
        };
    }

    /// With `strict`, a request must be up to date. The gate's status is always required.
    pub fn protect(&self, approvals: usize, checks: &[&str], strict: bool) {
        let checks = [&["workit/gate"], checks].concat();
        let rule = json!({
            "required_approvals": approvals, "enable_status_check": true, "status_check_contexts": checks,
            "block_on_outdated_branch": strict,
        });
        let rules = json!({ "approvals": approvals, "checks": checks, "strict": strict });
        self.act(("owner", "PATCH /branch_protections/main", rule), ("protect", rules));
    }

    pub fn allow_only(&self, method: &str) {
        let allowed = json!({
            "has_pull_requests": true, "default_merge_style": method, "allow_merge_commits": method == "merge",
            "allow_squash_merge": method == "squash", "allow_rebase": method == "rebase",
            "allow_rebase_explicit": false, "allow_fast_forward_only_merge": false,
        });
        self.act(("owner", "PATCH ", allowed), ("protect", json!({ "methods": [method] })));
    }

    /// `verdict` is `approve`, `reject` or `comment`, and `lines` are comments on files.
    pub fn review(
        &self,
        number: usize,
        by: &str,
        verdict: &str,
        text: &str,
        lines: &[(&str, u32, &str)],
    ) {
        let event = match verdict {
            "approve" => "APPROVED",
            "reject" => "REQUEST_CHANGES",
            _ => "COMMENT",
        };
        let comments = lines
            .iter()
            .map(|(path, line, body)| json!({ "path": path, "new_position": line, "body": body }));
        let review = json!({ "event": event, "body": text, "comments": Vec::from_iter(comments) });
        let data =
            json!({ "number": number, "by": by, "verdict": verdict, "text": text, "lines": lines });
        self.act((by, &format!("POST /pulls/{number}/reviews"), review), ("review", data));
    }

    pub fn approve(&self, number: usize) {
        self.review(number, "reviewer", "approve", "", &[]);
    }

    pub fn resolve_threads(&self, number: usize, by: &str) {
        let Self::Gitea(gitea) = self else {
            return drop(self.mock("resolve", json!({ "number": number, "by": by })));
        };
        for review in self.list(&format!("pulls/{number}/reviews")) {
            for comment in
                items(&self.get(&format!("pulls/{number}/reviews/{}/comments", review["id"])))
            {
                let id = comment["id"].to_string();
                let form = [("origin", "timeline"), ("action", "Resolve"), ("comment_id", &id)];
                gitea.send_form(by, "team/project/issues/resolve_conversation", &form);
            }
        }
    }

    /// Reports a result of the host's own CI for the request's head.
    pub fn ci(&self, number: usize, name: &str, state: &str) {
        let commit = text(&self.page(number)["head"]);
        let status = json!({ "context": name, "state": state, "target_url": format!("https://ci.example.com/{name}") });
        let data = json!({ "commit": commit, "name": name, "state": state });
        self.act(("owner", &format!("POST /statuses/{commit}"), status), ("ci", data));
    }

    /// As an administrator, past the rules.
    pub fn merge(&self, number: usize, method: &str) {
        let request = json!({ "Do": method, "force_merge": true });
        let data = json!({ "number": number, "method": method });
        self.act(("owner", &format!("POST /pulls/{number}/merge"), request), ("merge", data));
    }

    /// `key` is `state` or `body`.
    pub fn edit(&self, number: usize, key: &str, value: &str) {
        let request = ("reviewer", &*format!("PATCH /pulls/{number}"), json!({ key: value }));
        self.act(request, ("edit", json!({ "number": number, key: value })));
    }

    fn get(&self, path: &str) -> Value {
        let Self::Gitea(gitea) = self else { unreachable!() };
        gitea.api("owner", &format!("GET {PROJECT}/{path}"), json!({}))
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let pages = (1..).map(|n| items(&self.get(&format!("{path}?state=all&page={n}"))));
        pages.take_while(|it| !it.is_empty()).flatten().collect()
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Gitea(_) => self.list("pulls").len(),
            Self::GitHub { .. } => items(&self.mock("pages", json!({}))).len(),
        }
    }

    /// Its `state`, `base`, `head`, `title`, `body` and `comments`, and the state of its `gate`.
    pub fn page(&self, number: usize) -> Value {
        if let Self::GitHub { .. } = self {
            return self.mock("pages", json!({}))[number - 1].take();
        }
        let pull = self.get(&format!("pulls/{number}"));
        let head = text(&pull["head"]["sha"]);
        let statuses = self.get(&format!("commits/{head}/status"))["statuses"].take();
        let gate =
            statuses.as_array().into_iter().flatten().find(|it| it["context"] == "workit/gate");
        json!({
            "state": if pull["merged"] == true { "merged".into() } else { text(&pull["state"]) },
            "base": pull["base"]["label"], "head": head, "title": pull["title"], "body": pull["body"],
            "gate": gate.map_or("none".into(), |it| text(&it["status"])),
            "comments": column(&self.get(&format!("issues/{number}/comments")), "body"),
        })
    }

    /// Its state, its base and the state of its gate.
    pub fn standing(&self, number: usize) -> String {
        let page = self.page(number);
        ["state", "base", "gate"].map(|key| text(&page[key])).join(" ")
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        if let Self::GitHub { .. } = self {
            let faults = self.mock("faults", json!({}));
            eprintln!("The mock's faults: {faults:#}");
            assert!(std::thread::panicking() || faults == json!([]));
        }
    }
}
