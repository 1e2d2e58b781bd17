//! What stands around every page.

use base64::Engine as _;
use git_workit::text::mask_tokens;
use git_workit::{Code, Facts, MainNotice, Names};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use super::{Medium, Served, Site, advice, controls, escape, words};
use crate::board::Access;
use crate::board::address::{Request, STATUSES};
use crate::failure::Failure;

const STYLE: &str = include_str!("../assets/board.css");
const COMMON: &str = include_str!("../assets/common.js");
const SERVED: &str =
    concat!(include_str!("../assets/live.js"), include_str!("../assets/filter.js"));
const WRITING: &str = include_str!("../assets/act.js");
const WRITTEN: &str = include_str!("../assets/written.js");
const MOST_SUGGESTIONS: usize = 1000;
const SECTIONS: [(&str, &str); 6] = [
    ("inbox", "Inbox"),
    ("worktrees", "Branches"),
    ("specs", "Specs"),
    ("plans", "Plans"),
    ("activity", "Activity"),
    ("tasks", "Tasks"),
];

struct Frame<'a> {
    name: &'a str,
    title: Option<&'a str>,
    served: Option<&'a Served>,
    request: &'a Request,
}

impl Site<'_> {
    pub fn document(&self, title: Option<&str>, content: Markup) -> String {
        let served = if let Medium::Served(it) = &self.medium { Some(it) } else { None };
        let Names { labels, assignees, .. } = &self.names;
        let main = html! {
            @if served.is_none() {
                p.stamp {
                    "Written at " (self.time(self.now))
                    @if let Some(review) = self.review() { ", for " (escape(&review.main_name)) " at " code { (review.main.short()) } }
                    ". This page does not change."
                }
            }
            div #notices { @for notice in &self.reviewed.main { (self.main_notice(notice)) } }
            (content)
            @for (id, values) in [("labels", labels), ("assignees", assignees)] {
                datalist id=(id) { @for it in values.iter().take(MOST_SUGGESTIONS) { option value=(mask_tokens(it)) {} } }
            }
            @if let Some(writer) = &self.writer { data #writer value=(escape(&writer.to_string())) {} }
        };
        Frame { name: &self.name, title, served, request: self.request }.around(main)
    }

    fn main_notice(&self, notice: &MainNotice) -> Markup {
        let tone = match notice {
            MainNotice::Red { .. } | MainNotice::Protected { .. } => "bad",
            MainNotice::PullRequests => "info",
            _ => "warn",
        };
        html! { p class={ "notice " (tone) } {
            strong { "Main " (words(&notice.to_string())) "." } " " span { (advice(notice.hint())) }
        } }
    }
}

/// It goes on asking, and gives way to the page once there is one.
pub fn failure(root: &str, request: &Request, access: Access, failure: &Failure) -> String {
    let title = match failure.code {
        Code::NotFound => "Not here",
        Code::Ambiguous => "Which task?",
        _ => "This page cannot be shown",
    };
    let main = html! { article {
        h2.title { (title) }
        @if let Some(Facts::Ambiguous { candidates, .. }) = failure.facts.as_deref() {
            ul.panel.rows { @for it in candidates { li.line {
                a.task href={ (root) "task/" (it.id) } { (words(it.title.as_ref().unwrap_or(&it.id))) } code { (it.id) }
            } } }
        } @else {
            p { (escape(&failure.message)) } p.quiet { (advice(&failure.hint)) }
        }
    } };
    let served = Served { root: root.into(), tag: "\"\"".into(), access };
    Frame { name: "Board", title: Some(title), served: Some(&served), request }.around(main)
}

/// In a written file, a page that takes the board's place while the address names it.
pub fn inline(id: &str, page: Markup) -> Markup {
    html! { div.inline id=(id) tabindex="-1" { (page) } }
}

impl Frame<'_> {
    fn around(&self, main: Markup) -> String {
        let access = self.served.map(|it| it.access);
        let (script, reach) = match access {
            None => ([COMMON, WRITTEN].concat(), "none"),
            Some(Access::ReadOnly) => ([COMMON, SERVED].concat(), "self"),
            Some(Access::ReadWrite) => ([COMMON, SERVED, WRITING].concat(), "self"),
        };
        let digest = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(&script));
        let policy = format!(
            "default-src 'none'; img-src data:; style-src 'unsafe-inline'; \
             script-src 'sha256-{digest}'; connect-src '{reach}'; form-action '{reach}'; base-uri 'none'"
        );
        let root = self.served.map(|it| &*it.root);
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
                        h1 { a href=(root.unwrap_or("#")) { (escape(self.name)) } }
                        @if access == Some(Access::ReadOnly) { span.badge.quiet { "read-only" } }
                        nav aria-label="Sections" { @for (id, name) in SECTIONS { a href={ (root.unwrap_or_default()) "#" (id) } { (name) } } }
                        (self.filter(root))
                        @if root.is_some() { div #alerts {
                            p #connection role="alert" {}
                            p #moved role="alert" hidden { "This branch has a newer commit than the one shown. " a href="" { "Show it" } }
                        } }
                    }
                    main data-tag=[self.served.map(|it| &it.tag)] { (main) }
                    @if access == Some(Access::ReadWrite) { (controls::composer()) }
                    script { (PreEscaped(script)) }
                }
            }
        }
        .into_string()
    }

    fn filter(&self, root: Option<&str>) -> Markup {
        let given = |key| self.request.get(key);
        html! {
            form #search role="search" action=[root] autocomplete="off" {
                input #filter name="q" type="search" value=(given("q")) maxlength="200" aria-label="Find tasks" placeholder="Words, an id or a branch (press /)";
                input name="label" value=(given("label")) list="labels" aria-label="Label" placeholder="Label";
                input name="assignee" value=(given("assignee")) list="assignees" aria-label="Assignee" placeholder="Assignee";
                select name="status" aria-label="Status" {
                    option value="" { "Any status" }
                    @for it in STATUSES { option selected[self.request.status() == Some(it)] { (it) } }
                }
                button hidden { "Find" }
            }
        }
    }
}
