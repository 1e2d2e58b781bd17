//! What stands around every page.

use base64::Engine as _;
use git_workit::Code;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{Medium, Site, advice, date, escape};
use crate::board::address::{Request, STATUSES};
use crate::failure::Failure;

const STYLE: &str = include_str!("../board.css");
const SCRIPT: &str = concat!(include_str!("../live.js"), include_str!("../filter.js"));
const SECTIONS: [(&str, &str); 6] = [
    ("worktrees", "Branches"),
    ("inbox", "Inbox"),
    ("specs", "Specs"),
    ("plans", "Plans"),
    ("activity", "Activity"),
    ("tasks", "Tasks"),
];

struct Frame<'a> {
    name: &'a str,
    title: Option<&'a str>,
    /// The path of the first page. It is empty in a written file.
    root: &'a str,
    /// Of the state that a served page shows.
    tag: Option<&'a str>,
    request: &'a Request,
}

impl Site<'_> {
    pub fn document(&self, title: Option<&str>, request: &Request, content: Markup) -> String {
        let tag = if let Medium::Served(tag) = &self.medium { Some(&**tag) } else { None };
        let main = html! {
            @if tag.is_none() {
                p.stamp {
                    "Written at " (date(self.now))
                    @if let Some(review) = self.review() { ", for " (escape(&review.main_name)) " at " code { (review.main.short()) } }
                    ". This page does not change."
                }
            }
            (content)
        };
        Frame { name: &self.name, title, root: &self.root, tag, request }.around(main)
    }
}

/// It goes on asking, and gives way to the page once there is one.
pub fn failure(root: &str, request: &Request, failure: &Failure) -> String {
    let title =
        if failure.code == Code::NotFound { "Not here" } else { "This page cannot be shown" };
    let main = html! { article { h2.title { (title) } p { (escape(&failure.message)) } p.quiet { (advice(&failure.hint)) } } };
    Frame { name: "Board", title: Some(title), root, tag: Some("\"\""), request }.around(main)
}

/// In a written file, a page that takes the board's place while the address names it.
pub fn inline(id: &str, page: Markup) -> Markup {
    html! { div.inline id=(id) tabindex="-1" { (page) } }
}

impl Frame<'_> {
    fn around(&self, main: Markup) -> String {
        let script = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
        let policy = format!(
            "default-src 'none'; img-src data:; style-src 'unsafe-inline'; \
             script-src 'sha256-{script}'; connect-src 'self'; form-action 'self'; base-uri 'none'"
        );
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(policy);
                    meta name="referrer" content="no-referrer";
                    link rel="icon" href="data:,";
                    title { @if let Some(title) = self.title { (escape(title)) " · " } (escape(self.name)) " · git workit" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    header {
                        h1 { a href=(if self.tag.is_some() { self.root } else { "#" }) { (escape(self.name)) } }
                        nav aria-label="Sections" { @for (id, name) in SECTIONS { a href={ (self.root) "#" (id) } { (name) } } }
                        (self.filter())
                        p #connection role="alert" {}
                    }
                    main data-tag=[self.tag] { (main) }
                    script { (PreEscaped(SCRIPT)) }
                }
            }
        }
        .into_string()
    }

    fn filter(&self) -> Markup {
        let Request { text, label, assignee, status, .. } = self.request;
        html! {
            form role="search" action=[self.tag.map(|_| self.root)] autocomplete="off" {
                input #filter name="q" type="search" value=(text) maxlength="200" aria-label="Find tasks" placeholder="Words, an id or a branch (press /)";
                input name="label" value=(label) list="labels" aria-label="Label" placeholder="Label";
                input name="assignee" value=(assignee) list="assignees" aria-label="Assignee" placeholder="Assignee";
                select name="status" aria-label="Status" {
                    option value="" { "Any status" }
                    @for it in STATUSES { option selected[*status == Some(it)] { (it) } }
                }
                button hidden { "Find" }
            }
        }
    }
}
