//! The board over HTTP.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use git_workit::{Code, Environment, Workit};
use http_body_util::{BodyExt as _, Limited};
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};

use super::address::Request;
use super::token::Token;
use super::view::{self, Site};
use super::watch::{Watch, minute};
use super::{acts, pages};
use crate::failure::{Failure, Result};

/// Room for the longest text that an event can hold, with each byte encoded.
const MOST_BODY_BYTES: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadOnly,
    ReadWrite,
}

struct Server {
    environment: Environment,
    /// Where it was started, and where it goes on if that worktree is removed.
    start: PathBuf,
    home: PathBuf,
    token: Token,
    access: Access,
    watch: Mutex<Watch>,
}

/// Serves until the process is ended. `announce` is told the address.
pub fn serve(
    workit: &Workit,
    environment: &Environment,
    port: u16,
    access: Access,
    announce: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let cannot_listen = |error: std::io::Error| {
        let hint = "choose another with `--port`, or leave it out";
        Failure::new(Code::Busy, format!("cannot listen on port {port}: {error}"), hint)
    };
    let home = workit.home();
    let start = workit.top().map_or_else(|| home.clone(), PathBuf::from);
    let (environment, token) = (environment.clone(), Token::new(environment));
    let server =
        Arc::new(Server { environment, start, home, token, access, watch: Mutex::default() });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(cannot_listen)?.block_on(async {
        let listener =
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        announce(&format!("http://{address}{}", server.token.root()))?;
        loop {
            match listener.accept().await {
                Ok((stream, _)) => drop(tokio::spawn(converse(server.clone(), stream))),
                // Such as too many open files, which passes.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    })
}

async fn converse(server: Arc<Server>, stream: TcpStream) {
    let service = service_fn(|request| {
        let server = server.clone();
        async move { Ok::<_, Infallible>(answer(server, request).await) }
    });
    let mut http = http1::Builder::new();
    let connection = http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "the browser has gone");
    }
}

async fn answer(server: Arc<Server>, request: hyper::Request<Incoming>) -> Response<String> {
    let (head, body) = request.into_parts();
    let path = match server.admit(&head) {
        Ok(path) => path.to_owned(),
        Err((status, why)) => return say(status, why.into()),
    };
    let body = Limited::new(body, MOST_BODY_BYTES).collect();
    let Ok(Ok(body)) = tokio::time::timeout(PATIENCE, body).await else {
        return say(StatusCode::PAYLOAD_TOO_LARGE, "The text is too long. Shorten it.".into());
    };
    let work = move || match head.method {
        Method::POST => server.write(&Request::parse(&body.to_bytes())),
        _ => server.read(&head, &path),
    };
    let broken = |_| say(StatusCode::INTERNAL_SERVER_ERROR, String::new());
    tokio::task::spawn_blocking(work).await.unwrap_or_else(broken)
}

fn say(status: StatusCode, text: String) -> Response<String> {
    let mut response = respond(status, None, text);
    let plain = HeaderValue::from_static("text/plain; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, plain);
    response
}

fn respond(status: StatusCode, tag: Option<&str>, html: String) -> Response<String> {
    let mut response = Response::new(html);
    *response.status_mut() = status;
    let fixed = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
    ];
    let headers = response.headers_mut();
    headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers.extend(tag.and_then(|tag| Some((header::ETAG, tag.parse().ok()?))));
    response
}

fn status_of(failure: &Failure) -> StatusCode {
    match failure.code {
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::Ambiguous => StatusCode::MULTIPLE_CHOICES,
        Code::InvalidInput | Code::TooLarge => StatusCode::BAD_REQUEST,
        Code::InvalidTransition | Code::RequirementsUnmet | Code::Claimed => StatusCode::CONFLICT,
        Code::RevisionConflict => StatusCode::CONFLICT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn header_of(head: &Parts, name: HeaderName) -> &str {
    head.headers.get(name).and_then(|it| it.to_str().ok()).unwrap_or_default()
}

/// Any web page can have its own name resolve to loopback, and would then read the tasks.
fn is_our_name(host: &str) -> bool {
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost"].iter().any(|own| name.eq_ignore_ascii_case(own))
}

impl Server {
    /// What follows the token in the path, if the request may be answered.
    fn admit<'a>(&self, head: &'a Parts) -> Result<&'a str, (StatusCode, &'static str)> {
        let forbidden = |why| Err((StatusCode::FORBIDDEN, why));
        let host = header_of(head, header::HOST);
        if !is_our_name(host) {
            return forbidden("The board answers only as 127.0.0.1 or localhost.");
        }
        let Some(path) = self.token.admit(head.uri.path()) else {
            return forbidden("Open the whole address that `git workit board` printed.");
        };
        let is_own_page = header_of(head, header::ORIGIN) == format!("http://{host}");
        match (&head.method, path) {
            (&Method::GET | &Method::HEAD, _) => Ok(path),
            _ if self.access == Access::ReadOnly => {
                Err((StatusCode::METHOD_NOT_ALLOWED, "The board is read-only."))
            }
            (&Method::POST, "act") if is_own_page => Ok(path),
            (&Method::POST, "act") => forbidden("Only the board's own pages can write."),
            _ => Err((StatusCode::METHOD_NOT_ALLOWED, "This address can only be read.")),
        }
    }

    fn read(&self, head: &Parts, path: &str) -> Response<String> {
        let request = Request::parse(head.uri.query().unwrap_or_default().as_bytes());
        self.page(head, path, &request).unwrap_or_else(|failure| {
            let page = view::failure(&self.token.root(), &request, self.access, &failure);
            respond(status_of(&failure), None, page)
        })
    }

    fn write(&self, form: &Request) -> Response<String> {
        let masked = Arc::new(OnceLock::new());
        let (mut environment, told) = (self.environment.clone(), masked.clone());
        environment.on_masked = Arc::new(move |notice| drop(told.set(format!(" Note: {notice}"))));
        let done = self.open(&environment).and_then(|workit| {
            let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
            let state = form.all("line").next().map(|_| watch.state(&workit, false)).transpose()?;
            let reviewed = state.map(|state| watch.review(&workit, state));
            drop(watch);
            acts::perform(&workit, form, reviewed.as_ref().and_then(|it| it.review.as_ref().ok()))
        });
        match done {
            Ok(done) => {
                let masked = masked.get().map_or("", String::as_str);
                say(StatusCode::OK, format!("{done} The team sees it after a sync.{masked}"))
            }
            Err(it) => say(status_of(&it), format!("Not done: {}; {}.", it.message, it.hint)),
        }
    }

    fn open(&self, environment: &Environment) -> Result<Workit> {
        let open = |dir| Workit::open_with(dir, environment.clone());
        // What is left of a removed worktree may lie inside another repository.
        if let Some(workit) = open(&self.start).ok().filter(|it| it.home() == self.home) {
            return Ok(workit);
        }
        // Git cannot start in a folder that is gone.
        std::env::set_current_dir(&self.home)
            .map_err(|it| Failure::file("open", &self.home, &it))?;
        Ok(open(&self.home)?)
    }

    fn page(&self, head: &Parts, path: &str, request: &Request) -> Result<Response<String>> {
        let (workit, seen) =
            (self.open(&self.environment)?, head.headers.get(header::IF_NONE_MATCH));
        let is_board = path.is_empty() && !request.has_filter();
        let runs = if is_board || path.starts_with("task/") { workit.runs()? } else { Vec::new() };
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        let state = watch.state(&workit, seen.is_some())?;
        let all =
            format!("{state:?} {} {} {}", minute(&workit), view::night::gist(&runs), head.uri);
        let tag = format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(all.as_bytes()));
        if seen.is_some_and(|seen| *seen == tag) {
            return Ok(respond(StatusCode::NOT_MODIFIED, Some(&tag), String::new()));
        }
        let (reviewed, days) = (watch.review(&workit, state), request.number("days").unwrap_or(1));
        let morning = is_board.then(|| watch.morning(&workit, state, days)).transpose()?;
        drop(watch);

        let served =
            view::Served { root: self.token.root(), tag: tag.clone(), access: self.access };
        let site = Site::served(&workit, &reviewed, request, runs, served)?;
        let (title, main) = match path {
            _ if let Some(morning) = morning => pages::board(&workit, &site, &morning),
            "" => pages::results(&workit, &site),
            "branch" => pages::branch(&workit, &site),
            _ if let Some(name) = path.strip_prefix("task/") => {
                let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
                pages::task(&workit, &site, &name)
            }
            _ => Err(pages::missing("there is no such page")),
        }?;
        Ok(respond(StatusCode::OK, Some(&tag), site.document(title.as_deref(), main)))
    }
}
