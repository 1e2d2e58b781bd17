//! Temporary repositories, and commands run in them with a cleared environment.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_git-workit");

/// An object format and a ref storage, as options of `git init`.
#[derive(Clone, Copy, Debug)]
pub struct Format(pub &'static str);

pub const SHA1: Format = Format("");
pub const SHA256: Format = Format("--object-format=sha256");
pub const REFTABLE: Format = Format("--ref-format=reftable");
pub const SHA256_REFTABLE: Format = Format("--object-format=sha256 --ref-format=reftable");

/// The four repository formats, or those that the git at hand knows.
pub fn formats() -> Vec<Format> {
    if TestEnv::new().root().git_status("init -q --ref-format=reftable probe").code == 0 {
        return vec![SHA1, SHA256, REFTABLE, SHA256_REFTABLE];
    }
    git_lacks("reftable");
    vec![SHA1, SHA256]
}

/// Both ref storages.
pub fn storages() -> Vec<Format> {
    formats().into_iter().filter(|format| !format.0.contains("sha256")).collect()
}

/// For a test that cannot run because this machine lacks a tool. Under `.ci/run` that is a failure.
#[track_caller]
pub fn skipped(what: &str) {
    let is_allowed = std::env::var_os("WORKIT_TEST_NO_SKIPS").is_none();
    assert!(is_allowed, "WORKIT_TEST_NO_SKIPS forbids skipping {what}");
    announce(&format!("skipped {what}"));
}

/// For a test that cannot run because the git at hand is too old. That is never a failure.
pub fn git_lacks(feature: &str) {
    announce(&format!("skipped: this git lacks {feature}"));
}

/// Past the test harness's capture, so that it is seen even when the test passes.
pub fn announce(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// The program that an environment variable names. Without one, the test counts as [`skipped`].
#[track_caller]
pub fn program_named_by(variable: &str) -> Option<String> {
    let program = std::env::var(variable).ok().filter(|path| !path.is_empty());
    if program.is_none() {
        skipped(&format!("a test: {variable} names no program"));
    }
    program
}

pub struct TestEnv {
    root: Dir,
    format: Format,
}

/// A folder to run commands in.
#[derive(Clone)]
pub struct Dir {
    pub path: PathBuf,
    /// The `git-workit` that runs here, directly or through git.
    binary: String,
    variables: Vec<(String, String)>,
    env: Arc<TempDir>,
}

impl TestEnv {
    pub fn new() -> Self {
        Self::of(SHA1)
    }

    pub fn of(format: Format) -> Self {
        // On a Mac, the usual place is behind a symbolic link.
        let env = Arc::new(TempDir::new_in(std::env::temp_dir().canonicalize().unwrap()).unwrap());
        let path = env.path().to_owned();
        let binary = std::env::var("WORKIT_TEST_BINARY").unwrap_or(BINARY.into());
        let root = Dir { path, binary, variables: Vec::new(), env };
        let config = "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n\
                      [advice]\ndetachedHead = false\n[protocol \"file\"]\nallow = always\n\
                      [gc]\nautoDetach = false\n[maintenance]\nauto = false\n";
        root.write("home/.gitconfig", config);
        Self { root, format }
    }

    pub fn root(&self) -> &Dir {
        &self.root
    }

    /// A repository with one commit on `main`.
    pub fn repo(&self, name: &str) -> Dir {
        self.root.git(&format!("init -q --template= {} {name}", self.format.0));
        let repo = self.root.at(name);
        repo.commit("README", "hello\n");
        repo
    }

    /// A bare repository with one commit.
    pub fn remote(&self) -> Dir {
        self.root.git(&format!("init -q --bare --template= {} origin.git", self.format.0));
        self.repo("seed").git("push -q ../origin.git main");
        self.root.at("origin.git")
    }

    /// A clone of [`Self::remote`], whose user is called `name`.
    pub fn clone(&self, name: &str) -> Dir {
        let storage = if self.format.0.contains("reftable") { REFTABLE.0 } else { "" };
        self.root.git(&format!("clone -q --no-local --template= {storage} -c user.name={name} -c user.email={name}@example.com origin.git {name}"));
        self.root.at(name)
    }

    /// A remote and two clones.
    pub fn team(&self) -> (Dir, Dir, Dir) {
        (self.remote(), self.clone("a"), self.clone("b"))
    }
}

impl Dir {
    pub fn at(&self, path: impl AsRef<Path>) -> Self {
        Self { path: self.path.join(path), ..self.clone() }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut dir = self.clone();
        dir.variables.push((name.into(), value.to_string()));
        dir
    }

    pub fn with_binary(&self, binary: &Path) -> Self {
        Self { binary: binary.to_str().unwrap().into(), ..self.clone() }
    }

    pub fn session(&self, id: &str) -> Self {
        self.with("WORKIT_SESSION_ID", id)
    }

    /// With a clock that is `minutes` ahead.
    pub fn later(&self, minutes: i64) -> Self {
        self.with("WORKIT_CLOCK_OFFSET_MS", minutes * 60_000)
    }

    pub fn command(&self, program: &str, line: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(&self.binary).parent().unwrap().display(),
            std::env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        command.args(shell_words::split(line).unwrap()).current_dir(&self.path).env_clear();
        command
            .env("PATH", path)
            .env("HOME", self.env.path().join("home"))
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env("GIT_CEILING_DIRECTORIES", self.env.path().parent().unwrap())
            .envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn exec(&self, program: &str, line: &str, input: &[u8]) -> Output {
        let mut child = self.command(program, line).stdin(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        Output::of(child, &format!("{program} {line}"))
    }

    pub fn sh(&self, script: &str) -> String {
        let script = format!("{}\n{script}", crate::os::REWRITE);
        self.exec("sh", &format!("-ec {}", shell_words::quote(&script)), b"").ok()
    }

    pub fn git_status(&self, line: &str) -> Output {
        self.exec("git", line, b"")
    }

    pub fn git(&self, line: &str) -> String {
        self.git_status(line).ok()
    }

    pub fn run(&self, line: &str) -> Output {
        self.feed(line, b"")
    }

    /// As [`Self::run`], with standard input.
    pub fn feed(&self, line: &str, input: &[u8]) -> Output {
        self.exec(&self.binary, line, input)
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.command(&self.binary, line).spawn().unwrap()
    }

    /// Runs a command that must succeed, for its JSON.
    pub fn json(&self, line: &str) -> Value {
        self.pipe(line, b"")
    }

    pub fn pipe(&self, line: &str, input: &[u8]) -> Value {
        serde_json::from_str(&self.feed(&format!("--json {line}"), input).ok()).unwrap()
    }

    pub fn task(&self, line: &str) -> Value {
        self.json(line)["task"].take()
    }

    pub fn id(&self, line: &str) -> String {
        text(&self.task(line)["id"])
    }

    pub fn events(&self, task: &str) -> Vec<Value> {
        items(&self.json(&format!("log {task}"))["events"])
    }

    pub fn notes(&self, task: &str) -> Vec<String> {
        self.events(task)
            .iter()
            .filter(|event| event["kind"] == "note")
            .filter_map(|event| Some(event["data"]["text"].as_str()?.into()))
            .collect()
    }

    pub fn titles(&self, line: &str) -> Vec<String> {
        column(&self.json(line)["tasks"], "title")
    }

    /// Runs a command that must fail with this exit code and error code, and write nothing.
    #[track_caller]
    pub fn refuses(&self, line: &str, exit_code: i32, code: &str) -> String {
        let before = self.stored();
        let message = self.run(&format!("--json {line}")).error(exit_code, code);
        assert_eq!(self.stored(), before, "`{line}` wrote something");
        message
    }

    /// Runs a command that must succeed and write nothing.
    #[track_caller]
    pub fn idles(&self, line: &str) -> Value {
        let before = self.stored();
        let answer = self.json(line);
        assert_eq!(self.stored(), before, "`{line}` wrote something");
        answer
    }

    /// Every ref and every object.
    pub fn stored(&self) -> String {
        self.exec(
            "sh",
            "-c 'git for-each-ref; git cat-file --batch-all-objects --batch-check'",
            b"",
        )
        .stdout
    }

    pub fn tips(&self) -> String {
        self.git("for-each-ref refs/workit")
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        // By way of a child: a file that this process has open for writing cannot be run.
        self.exec(
            "sh",
            &format!("-c 'mkdir -p $(dirname {path}) && cat > {path} && chmod +x {path}'"),
            format!("#!/bin/sh\n{body}\n").as_bytes(),
        )
        .ok();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path.join(path).exists()
    }

    /// Writes one file and commits everything.
    pub fn commit(&self, path: &str, content: &str) -> String {
        self.write(path, content);
        self.sh("git add -A && git commit -q --allow-empty -m change && git rev-parse HEAD")
    }

    /// A new worktree beside this one, on a new branch.
    pub fn worktree(&self, name: &str) -> Self {
        self.git(&format!("worktree add -q -b {name} ../{name}"));
        Self { path: self.path.with_file_name(name), ..self.clone() }
    }

    /// Appends a commit to a task with plain git, as another implementation would.
    pub fn forge(&self, task: &str, message: &str) -> String {
        let name = format!("refs/workit/tasks/{task}");
        let parent = self.git_status(&format!("rev-parse -q --verify {name}")).stdout;
        let parent = if parent.is_empty() { parent } else { format!("-p {parent}") };
        let tree = self.exec("git", "mktree", b"").ok();
        let commit =
            self.exec("git", &format!("commit-tree {parent} {tree}"), message.as_bytes()).ok();
        self.git(&format!("update-ref {name} {commit}"));
        commit
    }

    /// As [`Self::forge`], for an event with these keys besides the usual ones.
    pub fn forge_event(&self, task: &str, keys: Value) -> String {
        let mut event = serde_json::json!({ "v": 1, "id": uuid::Uuid::new_v4(), "task": task, "at": "2026-01-01T00:00:00.000Z", "actor": { "name": "Other" } });
        event.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.forge(task, &format!("forged\n\n{event}\n"))
    }

    /// Whether any object, reachable or not, holds `text`.
    pub fn holds(&self, text: &str) -> bool {
        self.git("cat-file --batch-all-objects --batch").contains(text)
    }

    pub fn fsck(&self) {
        self.git("fsck --strict --no-dangling");
    }
}

#[derive(Debug)]
pub struct Output {
    line: String,
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(child: Child, line: &str) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        Self {
            line: line.into(),
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }

    /// The message of a failure in JSON.
    #[track_caller]
    pub fn error(&self, exit_code: i32, code: &str) -> String {
        let error = &self.json()["error"];
        assert_eq!((self.code, error["code"].as_str()), (exit_code, Some(code)), "{self:#?}");
        assert!(!text(&error["hint"]).is_empty(), "`{}` gave no hint", self.line);
        text(&error["message"])
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

#[track_caller]
pub fn items(value: &Value) -> Vec<Value> {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list")).clone()
}

/// One key of each object in a list.
#[track_caller]
pub fn column(list: &Value, key: &str) -> Vec<String> {
    items(list)
        .iter()
        .map(|item| item[key].as_str().map_or_else(|| item[key].to_string(), String::from))
        .collect()
}

pub fn set<T: ToString>(items: impl IntoIterator<Item = T>) -> BTreeSet<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

pub fn sync_each<const N: usize>(clones: [&Dir; N]) {
    for clone in clones {
        clone.json("sync");
    }
}

/// Runs `work` for each of `0..racers` at once.
pub fn race<T: Send>(racers: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..racers).map(|n| (n, &work)).map(|(n, work)| scope.spawn(move || work(n))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    !state.trim_ascii().is_empty() && !state.trim_ascii().starts_with(b"Z")
}

pub fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -s {name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

/// A small seeded generator (SplitMix64), so that a failure can be run again.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }
}
