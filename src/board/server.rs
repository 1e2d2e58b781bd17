//! The board over HTTP.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use git_workit::{Code, Environment, Workit};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};

use super::address::Request;
use super::overview::Overview;
use super::token::Token;
use super::view::{self, Site};
use super::watch::Watch;
use super::{EVENTS, SERVED_LINES, changes, plan};
use crate::failure::{Failure, Result};
use crate::render::branch::distinct_name;

/// A page says how long ago things were, so it is made again this often.
const MINUTE_MS: i64 = 60_000;

struct Server {
    environment: Environment,
    /// Where it was started, and where it goes on if that worktree is removed.
    start: PathBuf,
    home: PathBuf,
    token: Token,
    watch: Mutex<Watch>,
}

/// Serves until the process is ended. `announce` is told the address.
pub fn serve(
    workit: &Workit,
    environment: &Environment,
    port: u16,
    announce: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let cannot_listen = |error: std::io::Error| {
        let hint = "choose another with `--port`, or leave it out";
        Failure::new(Code::Busy, format!("cannot listen on port {port}: {error}"), hint)
    };
    let home = workit.home();
    let start = workit.top().map_or_else(|| home.clone(), PathBuf::from);
    let (environment, token) = (environment.clone(), Token::new(environment));
    let server = Arc::new(Server { environment, start, home, token, watch: Mutex::default() });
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
    let service = service_fn(|request: hyper::Request<_>| {
        let (server, (head, _)) = (server.clone(), request.into_parts());
        async move {
            let answer = tokio::task::spawn_blocking(move || server.answer(&head)).await;
            let broken = |_| respond(StatusCode::INTERNAL_SERVER_ERROR, None, String::new());
            Ok::<_, Infallible>(answer.unwrap_or_else(broken))
        }
    });
    let mut http = http1::Builder::new();
    let connection = http.timer(TokioTimer::new()).serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "the browser has gone");
    }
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

/// Any web page can have its own name resolve to loopback, and would then read the tasks.
fn is_for_us(head: &Parts) -> bool {
    let host = head.headers.get(header::HOST).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let with_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    let name = with_port.map_or(host, |(name, _)| name);
    ["127.0.0.1", "localhost"].iter().any(|own| name.eq_ignore_ascii_case(own))
}

impl Server {
    fn answer(&self, head: &Parts) -> Response<String> {
        if !is_for_us(head) {
            let why = "The board answers only as 127.0.0.1 or localhost.";
            return respond(StatusCode::FORBIDDEN, None, why.into());
        }
        let Some(path) = self.token.admit(head.uri.path()) else {
            let why = "Open the whole address that `git workit board` printed.";
            return respond(StatusCode::FORBIDDEN, None, why.into());
        };
        if !matches!(head.method, Method::GET | Method::HEAD) {
            return respond(StatusCode::METHOD_NOT_ALLOWED, None, "The board is read-only.".into());
        }
        let request = Request::parse(head.uri.query().unwrap_or_default());
        self.page(head, path, &request).unwrap_or_else(|failure| {
            let status = match failure.code {
                Code::NotFound => StatusCode::NOT_FOUND,
                Code::InvalidInput => StatusCode::BAD_REQUEST,
                _ => StatusCode::INTERNAL_SERVER_ERROR,
            };
            respond(status, None, view::failure(&self.token.root(), &request, &failure))
        })
    }

    fn open(&self) -> Result<Workit> {
        let open = |dir| Workit::open_with(dir, self.environment.clone());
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
        let (workit, seen) = (self.open()?, head.headers.get(header::IF_NONE_MATCH));
        let mut watch = self.watch.lock().unwrap_or_else(PoisonError::into_inner);
        let state = watch.state(&workit, seen.is_some())?;
        let all = format!("{state:?} {} {}", workit.now().millis() / MINUTE_MS, head.uri);
        let tag = format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(all.as_bytes()));
        if seen.is_some_and(|seen| *seen == tag) {
            return Ok(respond(StatusCode::NOT_MODIFIED, Some(&tag), String::new()));
        }
        let review = watch.review(&workit, state);
        drop(watch);

        let site = Site::served(&workit, &review, self.token.root(), &tag);
        let missing =
            |what: &str| Failure::new(Code::NotFound, what, "the heading leads to the board");
        let (title, main) = match path {
            "" if request.has_filter() => {
                let found = workit.find(&request.text, &request.query())?;
                (None, view::cards::results(&site, request, &found))
            }
            "" => (None, view::overview::page(&site, &Overview::read(&workit, request)?)),
            "branch" => {
                let review = review.as_ref().as_ref().map_err(|why| missing(why))?;
                let row = review.rows().find(|row| distinct_name(review, row) == request.branch);
                let row = row
                    .ok_or_else(|| missing("this branch has no worktree, and is not submitted"))?;
                let changes = changes(&workit, row, SERVED_LINES, false);
                (Some(row.name()), view::branch::page(&site, row, &changes))
            }
            path => {
                let name =
                    path.strip_prefix("task/").ok_or_else(|| missing("there is no such page"))?;
                let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy();
                let detail = workit.details(&[name.into()], EVENTS)?.remove(0);
                let page = view::task::page(&site, &detail, &plan(&workit, &detail)?);
                (Some(detail.task.summary.title), page)
            }
        };
        Ok(respond(StatusCode::OK, Some(&tag), site.document(title.as_deref(), request, main)))
    }
}
