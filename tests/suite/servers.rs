//! Starting real servers on loopback.

use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

use base64::prelude::*;
use serde_json::Value;

use crate::harness::*;

pub const PASSWORD: &str = "Right-password-1";

/// A server in a process group of its own, which ends with the test.
pub struct Server(Child);

impl Server {
    pub fn start(command: Command, port: u16) -> Self {
        Self::start_until(command, || TcpStream::connect(("127.0.0.1", port)).is_ok())
    }

    pub fn start_until(mut command: Command, listens: impl Fn() -> bool) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let file = || log.as_file().try_clone().unwrap();
        let mut server =
            Self(command.stdout(file()).stderr(file()).process_group(0).spawn().unwrap());
        wait_until("the server listens", || {
            let said = || std::fs::read_to_string(&log).unwrap();
            assert!(server.0.try_wait().unwrap().is_none(), "the server ended: {}", said());
            listens()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let group = rustix::process::Pid::from_child(&self.0);
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        let _ = self.0.wait();
    }
}

pub fn listen() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

pub struct Gitea {
    pub port: u16,
    _server: Server,
    _folder: TestEnv,
}

impl Gitea {
    pub fn start(users: &[&str]) -> Option<Self> {
        const NOBODY: u32 = 65534;
        let gitea = program_named_by("WORKIT_TEST_GITEA")?;
        let (folder, port) = (TestEnv::new(), listen().1);
        let root = folder.root();
        let dir = root.path.display();
        // Without the scheduler there is no update checker, and nothing else calls out. Its lists
        // come two at a time, so that most have several pages.
        root.write(
            "app.ini",
            format!(
                "WORK_PATH = {dir}\n\
                 [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDOMAIN = 127.0.0.1\n\
                 ROOT_URL = http://127.0.0.1:{port}/\nLOCAL_ROOT_URL = http://127.0.0.1:{port}/\n\
                 OFFLINE_MODE = true\nDISABLE_SSH = true\n\
                 [database]\nDB_TYPE = sqlite3\nPATH = {dir}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\n\
                 SQLITE_TIMEOUT = 60000\n\
                 [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2$100$16\n\
                 [repository]\nENABLE_PUSH_CREATE_USER = true\n\
                 [api]\nMAX_RESPONSE_ITEMS = 2\n[queue]\nTYPE = channel\nBATCH_LENGTH = 1\n\
                 [cron]\nENABLED = false\n[cron.update_checker]\nENABLED = false\n\
                 [picture]\nDISABLE_GRAVATAR = true\nENABLE_FEDERATED_AVATAR = false\n\
                 [actions]\nENABLED = false\n[mirror]\nENABLED = false\n\
                 [indexer]\nISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = Warn\n"
            ),
        );
        // Gitea does not run as root.
        let is_root = rustix::process::geteuid().is_root();
        if is_root {
            root.sh(&format!("chown -R {NOBODY}:{NOBODY} ."));
        }
        let command = |line: &str| {
            let mut command = root.command(&gitea, &format!("--config {dir}/app.ini {line}"));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let create = |user| {
            format!(
                "admin user create --username {user} --password {PASSWORD} --email {user}@example.com --must-change-password=false"
            )
        };
        for line in ["migrate".into()].into_iter().chain(users.iter().map(create)) {
            Output::of(command(&line).spawn().unwrap(), &line).ok();
        }
        Some(Self { port, _server: Server::start(command("web"), port), _folder: folder })
    }

    fn agent() -> ureq::Agent {
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        config.http_status_as_error(false).build().into()
    }

    /// `request` is a method and a path. It must succeed, once Gitea has had its moment.
    pub fn api(&self, user: &str, request: &str, body: Value) -> Value {
        let ((method, path), mut answer) = (request.split_once(' ').unwrap(), String::new());
        wait_until("Gitea is ready for it", || {
            let login = BASE64_STANDARD.encode(format!("{user}:{PASSWORD}"));
            let sent = ureq::http::Request::builder()
                .method(method)
                .uri(format!("http://127.0.0.1:{}/api/v1/{path}", self.port))
                .header("Authorization", format!("Basic {login}"))
                .header("Content-Type", "application/json");
            let mut reply = Self::agent().run(sent.body(body.to_string()).unwrap()).unwrap();
            answer = reply.body_mut().read_to_string().unwrap();
            let is_early = answer.contains("try again later");
            assert!(reply.status().is_success() || is_early, "{request}: {answer}");
            !is_early
        });
        serde_json::from_str(&answer).unwrap_or_default()
    }

    /// Logs in as a browser does, and sends a form. Some things have no API.
    pub fn send_form(&self, user: &str, path: &str, form: &[(&str, &str)]) {
        let (url, mut cookies) =
            (|path| format!("http://127.0.0.1:{}/{path}", self.port), Vec::<String>::new());
        let login = [("user_name", user), ("password", PASSWORD)];
        for (path, form) in [("user/login", &login[..]), ("", &[]), (path, form)] {
            let token =
                cookies.iter().rev().find_map(|it| it.strip_prefix("_csrf=")).unwrap_or_default();
            let reply = match form {
                [] => Self::agent().get(url(path)).header("Cookie", cookies.join("; ")).call(),
                _ => {
                    let request =
                        Self::agent().post(url(path)).header("Cookie", cookies.join("; "));
                    request.send_form([form, &[("_csrf", token)]].concat())
                }
            };
            let reply = reply.unwrap();
            assert!(reply.status().as_u16() < 400, "{path}: {reply:?}");
            for cookie in reply.headers().get_all("Set-Cookie") {
                let cookie = cookie.to_str().unwrap().split(';').next().unwrap();
                cookies.retain(|it| it.split('=').next() != cookie.split('=').next());
                cookies.push(cookie.into());
            }
        }
    }
}
