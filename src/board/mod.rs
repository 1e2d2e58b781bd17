//! A read-only page of the tasks and worktrees: served on loopback, or written as one file.

mod view;

use std::net::Ipv4Addr;

use git_workit::{Code, Environment, Query, Workit};
use tiny_http::{Header, Method, Request, Response, Server};

use crate::failure::{Failure, Result};
use view::{Board, Links, TaskPage};

/// How many tasks have their timeline in a written file: the unclosed first, then the latest.
const TIMELINES: usize = 500;
/// How many of a task's newest events its timeline shows.
const EVENTS: usize = 200;

fn board(workit: &Workit) -> Result<Board> {
    let mut query = Query::default();
    query.all = true;
    let name = workit
        .top()
        .and_then(|top| top.file_name())
        .map_or("Tasks".into(), |name| name.to_string_lossy().into());
    // Tasks are worth showing even where there is no main branch to review against.
    let review = workit.review(&Default::default()).map_err(|error| error.to_string());
    Ok(Board { name, listing: workit.list(&query)?, review })
}

fn task_page(workit: &Workit, name: &str) -> Result<TaskPage> {
    Ok(TaskPage { task: workit.show(Some(name))?, events: workit.log(Some(name), Some(EVENTS))? })
}

pub fn file(workit: &Workit) -> Result<String> {
    let board = board(workit)?;
    let mut chosen: Vec<_> = board.listing.tasks.iter().collect();
    chosen.sort_by_key(|task| task.outcome.is_some());
    let pages = chosen
        .iter()
        .take(TIMELINES)
        .map(|task| task_page(workit, &task.id.to_string()))
        .collect::<Result<Vec<_>>>()?;
    Ok(view::board(&board, &Links::Within(pages.iter().map(|page| page.task.id).collect()), &pages))
}

/// Serves until the process is ended. `announce` is told the address.
pub fn serve(
    environment: &Environment,
    port: u16,
    announce: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let server = Server::http((Ipv4Addr::LOCALHOST, port));
    let server = server.map_err(|error| {
        Failure::new(
            Code::Busy,
            format!("cannot listen on port {port}: {error}"),
            "choose another with `--port`, or leave it out",
        )
    })?;
    announce(&format!("http://{}/", server.server_addr()))?;
    for request in server.incoming_requests() {
        let (mut status, mut body, kind) = match page(environment, &request) {
            Ok(html) => (200, html, "text/html; charset=utf-8"),
            Err((status, message)) => (status, message, "text/plain; charset=utf-8"),
        };
        let tag = format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(body.as_bytes()));
        if status == 200 && header(&request, "If-None-Match") == Some(&tag) {
            (status, body) = (304, String::new());
        }
        let headers = [
            ("Content-Type", kind),
            ("ETag", &tag),
            ("Cache-Control", "no-store"),
            ("X-Content-Type-Options", "nosniff"),
            ("X-Frame-Options", "DENY"),
        ];
        let headers =
            headers.into_iter().filter_map(|(name, value)| Header::from_bytes(name, value).ok());
        let sent = request.respond(
            headers
                .fold(Response::from_string(body).with_status_code(status), Response::with_header),
        );
        if let Err(error) = sent {
            tracing::debug!(%error, "the browser has gone");
        }
    }
    Ok(())
}

fn header<'a>(request: &'a Request, name: &'static str) -> Option<&'a str> {
    request
        .headers()
        .iter()
        .find(|header| header.field.equiv(name))
        .map(|header| header.value.as_str())
}

fn page(environment: &Environment, request: &Request) -> Result<String, (u16, String)> {
    // Any web page can have its own name resolve to loopback, and would then read the tasks.
    let host = header(request, "Host").unwrap_or_default();
    let name = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |(name, _)| name);
    if !["127.0.0.1", "localhost"].iter().any(|own| name.eq_ignore_ascii_case(own)) {
        return Err((403, "The board answers only as 127.0.0.1 or localhost.".into()));
    }
    if !matches!(request.method(), Method::Get | Method::Head) {
        return Err((405, "The board is read-only.".into()));
    }
    let path = request.url().split('?').next().unwrap_or_default();
    let workit = Workit::open_with(".", environment.clone()).map_err(Failure::from);
    let html = workit.and_then(|workit| match path.strip_prefix("/task/") {
        Some(name) => {
            let mut query = Query::default();
            query.all = true;
            Ok(view::task(&task_page(&workit, name)?, &workit.list(&query)?))
        }
        None if path == "/" => Ok(view::board(&board(&workit)?, &Links::Served, &[])),
        None => Err(Failure::new(Code::NotFound, "There is no such page.", "the board is at /")),
    });
    html.map_err(|failure| {
        (if failure.code == Code::NotFound { 404 } else { 500 }, failure.message)
    })
}
