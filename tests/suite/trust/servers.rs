//! Real servers on loopback, each started and stopped by its test.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use base64::prelude::*;

use super::*;
use crate::servers::{Gitea, PASSWORD, Server, listen};

fn point(clones: [&Dir; 2], url: &str) {
    for clone in clones {
        clone.git(&format!("remote set-url origin {url}"));
    }
}

fn set_password(clone: &Dir, password: &str) {
    clone.git(&format!(
        "config credential.helper '!f() {{ echo username=tester; echo password={password}; }}; f'"
    ));
}

/// Everything that sync asks of a host: new refs, fast-forwards, and rewrites and removals under a lease.
fn work_through(a: &Dir, b: &Dir) {
    let id = exchange(a, b);
    a.json(&format!("claim {id} --remote origin"));
    b.run(&format!("--json claim {id} --remote origin")).error(3, "claimed");
    b.json(&format!("redact {} --yes", note_id(b, &id, "a")));
    sync_each([b, a]);
    assert_eq!(a.notes(&id), ["b"]);
    a.json(&format!("delete {id} --yes"));
    sync_each([a, b]);
    assert_eq!(b.json("list --all")["total"], 0);

    let old = closed(a, "old");
    a.json("sync");
    a.json(ARCHIVE);
    assert_eq!(a.json("sync")["archive"]["refs_removed"], 1);
    b.json("sync");
    b.json(&format!("delete {old} --yes"));
    sync_each([b, a]);
    assert!(!reaches(a, "old-secret"));
}

fn needs_the_right_password(clone: &Dir) {
    clone.json("add waiting");
    set_password(clone, "wrong-password");
    assert!(clone.refuses("sync", 5, "remote").contains("Authentication failed"));
    clone.git("config --unset credential.helper");
    assert!(clone.refuses("sync", 5, "remote").contains("Username"));
    set_password(clone, PASSWORD);
    assert_eq!(counts(&clone.json("sync")), [0, 0, 1]);
}

#[test]
fn git_daemon() {
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    let port = listen().1;
    let line = format!("daemon --listen=127.0.0.1 --port={port} --export-all --base-path=.");
    let server = Server::start(env.root().command("git", &line), port);
    point([&a, &b], &format!("git://127.0.0.1:{port}/origin.git"));
    origin.git("config daemon.receivepack true");
    work_through(&a, &b);

    origin.git("config daemon.receivepack false");
    a.json("add waiting");
    a.json("fetch");
    assert!(a.refuses("sync", 5, "remote").contains("denied"));
    drop(server);
}

/// Where the connection breaks.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Nowhere,
    InThePackComingIn,
    InThePackGoingOut,
    BeforeTheAnswerToAPush,
}

/// `git http-backend` behind a listener that asks for a password. No cut means stop.
struct Http {
    port: u16,
    cut: Arc<Mutex<Option<Cut>>>,
    thread: Option<JoinHandle<()>>,
}

impl Http {
    fn start(root: &Dir, clones: [&Dir; 2]) -> Self {
        let (listener, port) = listen();
        let cut = Arc::new(Mutex::new(Some(Cut::Nowhere)));
        let (root, shared) = (root.clone(), cut.clone());
        let thread = std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(cut) = *shared.lock().unwrap() else { return };
                let _ = serve(&root, &stream, cut);
            }
        });
        point(clones, &format!("http://127.0.0.1:{port}/origin.git"));
        clones.iter().for_each(|clone| set_password(clone, PASSWORD));
        Self { port, cut, thread: Some(thread) }
    }

    fn cut(&self, cut: Cut) {
        *self.cut.lock().unwrap() = Some(cut);
    }
}

impl Drop for Http {
    fn drop(&mut self) {
        *self.cut.lock().unwrap() = None;
        let _ = TcpStream::connect(("127.0.0.1", self.port));
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Answers one request. The tests' packs are too small for git to send them in chunks.
fn serve(root: &Dir, mut stream: &TcpStream, cut: Cut) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| {
        head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or("")
    };
    let mut body = vec![0; header("Content-Length").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("tester:{PASSWORD}")));
    if header("Authorization") != login {
        return stream.write_all(b"HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    }
    let request: Vec<_> = head[0].split(' ').collect();
    let (path, query) = request[1].split_once('?').unwrap_or((request[1], ""));
    let is_push = path.ends_with("git-receive-pack");
    if is_push && cut == Cut::InThePackGoingOut {
        body.truncate(body.len().saturating_sub(60));
    }
    let mut backend = root
        .command("git", "http-backend")
        .env("GIT_PROJECT_ROOT", &root.path)
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", "tester"),
            ("REQUEST_METHOD", request[0]),
            ("PATH_INFO", path),
            ("QUERY_STRING", query),
            ("CONTENT_TYPE", header("Content-Type")),
            ("HTTP_CONTENT_ENCODING", header("Content-Encoding")),
            ("GIT_PROTOCOL", header("Git-Protocol")),
        ])
        .stdin(std::process::Stdio::piped())
        .spawn()?;
    let _ = backend.stdin.take().unwrap().write_all(&body);
    let mut answer = backend.wait_with_output()?.stdout;
    let pack = answer.windows(4).position(|bytes| bytes == b"PACK");
    match (cut, pack) {
        (Cut::InThePackGoingOut | Cut::BeforeTheAnswerToAPush, _) if is_push => return Ok(()),
        (Cut::InThePackComingIn, Some(start)) => answer.truncate(start.midpoint(answer.len())),
        _ => {}
    }
    stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n")?;
    stream.write_all(&answer)
}

#[test]
fn smart_http_with_a_credential_helper() {
    let env = TestEnv::new();
    let (_, a, b) = env.team();
    let http = Http::start(env.root(), [&a, &b]);
    work_through(&a, &b);
    needs_the_right_password(&a);

    for (password, code) in [(PASSWORD, 0), ("wrong-password", 5)] {
        let sync = b.run(&format!(
            "--json sync http://tester:{password}@127.0.0.1:{}/origin.git",
            http.port
        ));
        assert_eq!(sync.code, code);
        assert!(!(sync.stdout + &sync.stderr).contains(password) && !files_hold(&b, password));
    }
}

#[test]
fn a_connection_cut_half_way_moves_no_ref_and_the_next_sync_finishes() {
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    let http = Http::start(env.root(), [&a, &b]);
    let id = add_many(&a, 3).remove(0);
    for n in 0..4 {
        a.json(&format!("note {n} -t {id}"));
    }
    http.cut(Cut::InThePackGoingOut);
    a.refuses("sync", 5, "remote");
    assert_eq!((origin.tips().as_str(), &a.json("status")["unsynced"]), ("", &json!(3)));

    http.cut(Cut::BeforeTheAnswerToAPush);
    assert_eq!(counts(&a.json("sync")), [0, 0, 3]);
    assert_eq!((a.tips(), &a.json("status")["unsynced"]), (origin.tips(), &json!(0)));
    a.json(&format!("note last -t {id}"));
    assert_eq!(counts(&a.json("sync")), [0, 0, 1]);
    assert!(a.task(&format!("claim {id} --remote origin"))["claim"].is_object());

    http.cut(Cut::InThePackComingIn);
    b.run("--json sync").error(5, "remote");
    assert_eq!(b.tips(), "");
    http.cut(Cut::Nowhere);
    assert_eq!(counts(&b.json("sync")), [3, 0, 0]);
    assert_eq!(b.notes(&id).len(), 5);
    b.fsck();
    origin.fsck();
}

#[test]
fn openssh_through_an_alias() {
    let Some(sshd) = program_named_by("WORKIT_TEST_SSHD") else { return };
    let env = TestEnv::new();
    let (origin, a, b) = env.team();
    let (root, port) = (env.root(), listen().1);
    let dir = root.path.display();
    root.sh("for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done");
    root.write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {dir}/host\nAuthorizedKeysFile {dir}/user.pub\n\
             PidFile none\nStrictModes no\nUsePAM no\nUseDNS no\nAuthenticationMethods publickey\n\
             DisableForwarding yes\nPermitUserRC no\nSetEnv HOME={dir}/home\n"
        ),
    );
    root.write("known_hosts", format!("[127.0.0.1]:{port} {}", root.read("host.pub")));
    root.write(
        "ssh_config",
        format!(
            "Host tasks\nHostName 127.0.0.1\nPort {port}\nIdentityFile {dir}/user\nIdentitiesOnly yes\n\
             UserKnownHostsFile {dir}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        ),
    );
    let _server = Server::start(root.command(&sshd, &format!("-D -e -f {dir}/sshd_config")), port);
    // OpenSSH finds its configuration through the password file, not through HOME.
    root.git(&format!("config --global core.sshCommand 'ssh -F {dir}/ssh_config'"));
    point([&a, &b], &format!("tasks:{}", origin.path.display()));
    work_through(&a, &b);

    root.sh("ssh-keygen -q -p -P '' -N passphrase -f user");
    a.json("add waiting");
    assert!(a.refuses("sync", 5, "remote").contains("Permission denied"));
}

#[test]
fn gitea() {
    let Some(gitea) = Gitea::start(&["tester"]) else { return };
    let port = gitea.port;
    let (_, a, b) = TestEnv::new().team();
    point([&a, &b], &format!("http://127.0.0.1:{port}/tester/project.git"));
    set_password(&a, PASSWORD);
    set_password(&b, PASSWORD);
    a.git("push -q origin main");
    work_through(&a, &b);
    land_with_and_without_protection(&a, &gitea);
    needs_the_right_password(&a);
}

fn land_with_and_without_protection(clone: &Dir, gitea: &Gitea) {
    use crate::land::{refusals, submitted};
    let published = || clone.git("ls-remote origin refs/heads/main");
    submitted(clone, "first", "echo 1 > first");
    let main = text(&clone.json("land --all --push")["main"]);
    assert!(published().starts_with(&main));

    gitea.api(
        "tester",
        "POST repos/tester/project/branch_protections",
        json!({ "rule_name": "main" }),
    );

    let second = submitted(clone, "second", "echo 1 > second");
    let refused = clone.run("land --all --push --json");
    assert_eq!((refused.code, refusals(&refused.json())), (3, "second: main_protected".into()));
    assert!(refused.stdout.contains("protected branch main"), "{refused:#?}");
    assert!(published().starts_with(&main) && clone.git("rev-parse main") == main);
    assert_eq!(second.task("status")["stage"], "submitted");
}
