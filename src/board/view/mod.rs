//! The board's markup. The templates escape all that is spliced into them.
//!
//! A row that can come, go or move has an id, by which the script keeps it in place.

pub mod branch;
mod branches;
pub mod cards;
mod conflicts;
mod controls;
pub mod diff;
pub mod events;
mod frame;
pub mod night;
pub mod overview;
mod picture;
mod plan;
mod prose;
mod standing;
pub mod task;
mod text;

use std::collections::{HashMap, HashSet};

use git_workit::text::mask_tokens;
use git_workit::{
    Actor, BranchReview, Holds, Names, Review, ReviewState, RunStatus, Summary, TaskId, Timestamp,
    Workit,
};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Access;
use super::address::{Request, encode, scope_word};
use super::lists::List;
use super::overview::Reviewed;
use super::pages::usual_scope;
use crate::failure::Result;
use crate::render::branch::distinct_name;
use crate::render::page::{BAD, GOOD, Span, WARN, span};
use crate::render::{local_time, relative};
pub use frame::{failure, inline};
use text::{advice, escape, gist, lines, words};

/// What all pages have in common.
pub struct Site<'a> {
    pub request: &'a Request,
    pub reviewed: &'a Reviewed,
    name: String,
    now: Timestamp,
    names: Names,
    runs: Vec<RunStatus>,
    rows: Vec<&'a BranchReview>,
    /// The rows that answer for each task.
    rows_of: HashMap<TaskId, Vec<&'a BranchReview>>,
    /// What the rows' tasks wait for.
    holds: Holds,
    /// In whose name the page writes, if it does.
    writer: Option<Actor>,
    medium: Medium,
}

enum Medium {
    Served(Served),
    /// One file, with pages for these tasks.
    Written(HashSet<TaskId>),
}

pub struct Served {
    /// The path of the first page.
    pub root: String,
    /// Of the state that the page shows.
    pub tag: String,
    pub access: Access,
}

impl<'a> Site<'a> {
    pub fn served(
        workit: &Workit,
        reviewed: &'a Reviewed,
        request: &'a Request,
        runs: Vec<RunStatus>,
        served: Served,
    ) -> Result<Self> {
        let writer = (served.access == Access::ReadWrite).then(|| workit.actor());
        Ok(Self { runs, writer, ..Self::new(workit, reviewed, request, Medium::Served(served))? })
    }

    pub fn written(
        workit: &Workit,
        reviewed: &'a Reviewed,
        request: &'a Request,
        pages: HashSet<TaskId>,
    ) -> Result<Self> {
        let mut runs = workit.runs()?;
        // A step may name a file that git does not track.
        runs.iter_mut().flat_map(|it| &mut it.agents).for_each(|it| it.step.clear());
        Ok(Self { runs, ..Self::new(workit, reviewed, request, Medium::Written(pages))? })
    }

    fn new(
        workit: &Workit,
        reviewed: &'a Reviewed,
        request: &'a Request,
        medium: Medium,
    ) -> Result<Self> {
        let name =
            workit.home().file_name().map_or("Tasks".into(), |it| it.to_string_lossy().into());
        let rows = Vec::from_iter(reviewed.review.iter().flat_map(Review::rows));
        let mut rows_of = HashMap::<_, Vec<_>>::new();
        for &row in &rows {
            let tasks: HashSet<_> =
                row.tasks.iter().copied().chain(row.task.as_ref().map(|it| it.id)).collect();
            tasks.into_iter().for_each(|task| rows_of.entry(task).or_default().push(row));
        }
        let (now, names, runs) = (workit.now(), workit.names()?, Vec::new());
        let holds = workit.holds(rows.iter().filter_map(|it| Some(&it.task.as_ref()?.summary)))?;
        let writer = None;
        Ok(Self { request, reviewed, name, now, names, runs, rows, rows_of, holds, writer, medium })
    }

    fn review(&self) -> Option<&'a Review> {
        self.reviewed.review.as_ref().ok()
    }

    /// The path of the first page, if it is served.
    fn root(&self) -> Option<&str> {
        if let Medium::Served(served) = &self.medium { Some(&served.root) } else { None }
    }

    fn is_served(&self) -> bool {
        self.root().is_some()
    }

    /// A written file has all pages at once, so an id would not be unique there.
    fn id(&self, kind: &str, key: impl std::fmt::Display) -> Option<String> {
        self.is_served().then(|| format!("{kind}-{key}"))
    }

    pub fn length(&self, list: List) -> usize {
        self.request.length(list)
    }

    /// The way to the rest of a list, after `words` that say what is left out.
    fn more(&self, list: List, words: &str) -> Markup {
        html! { p.rest { (words) " "
            @if self.is_served() {
                @let longer = self.length(list).saturating_mul(4).to_string();
                a href=(self.request.with(list.name, &longer)) data-more { "Show more" }
            } @else { code { "git workit " (list.command) } " has the rest." }
        } }
    }

    /// What follows a list, which is nothing if all of it is shown.
    fn rest(&self, list: List, shown: usize, total: usize) -> Markup {
        html! { @if shown < total { (self.more(list, &format!("Showing {shown} of {total}."))) } }
    }

    /// The first of `items` as rows, and the way to the others.
    fn rows<T>(
        &self,
        list: List,
        items: impl IntoIterator<Item = T>,
        row: impl Fn(T) -> Markup,
    ) -> Markup {
        let (mut items, length) = (items.into_iter(), self.length(list));
        let rows = Vec::from_iter(items.by_ref().take(length).map(row));
        html! {
            @if !rows.is_empty() { ul.rows data-steady { @for row in &rows { (row) } } }
            (self.rest(list, rows.len(), rows.len() + items.count()))
        }
    }

    fn task_address(&self, task: TaskId) -> Option<String> {
        match &self.medium {
            Medium::Served(served) => Some(format!("{}task/{task}", served.root)),
            Medium::Written(pages) => pages.contains(&task).then(|| format!("#task-{task}")),
        }
    }

    fn titled(&self, task: TaskId, title: &str) -> Markup {
        html! { a.task href=[self.task_address(task)] { (words(&gist(title, 140))) } }
    }

    fn task(&self, task: &Summary) -> Markup {
        self.titled(task.id, &task.title)
    }

    fn row_name(&self, row: &BranchReview) -> String {
        self.review().map_or_else(|| row.name(), |review| distinct_name(review, row))
    }

    /// Of its page in a written file. A saved link must open the same branch in the next one.
    pub fn branch_id(&self, row: &BranchReview) -> String {
        const UNSAFE: &AsciiSet =
            &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
        format!("branch-{}", utf8_percent_encode(&mask_tokens(&self.row_name(row)), UNSAFE))
    }

    /// It names the task too, which outlasts the row.
    fn branch_address(&self, row: &BranchReview) -> String {
        let Some(root) = self.root() else { return format!("#{}", self.branch_id(row)) };
        let (name, scope) = (self.row_name(row), scope_word(usual_scope(row)));
        let task = row.task.as_ref().map(|it| it.id.to_string());
        let pairs = [("name", &*name), ("scope", &scope)].into_iter();
        format!("{root}branch?{}", encode(pairs.chain(task.as_deref().map(|it| ("task", it)))))
    }

    fn branch(&self, row: &BranchReview) -> Markup {
        html! { a.branch href=(self.branch_address(row)) { (words(&self.row_name(row))) } }
    }

    fn verdict(&self, row: &BranchReview) -> Span {
        let Some(review) = self.review() else { return Span::default() };
        if row.state == ReviewState::Ready && !row.is_main() && !review.would_land(row) {
            return span(WARN, "in doubt");
        }
        crate::render::branch::state(review, row)
    }

    /// A file is read long after it is written, so it gives dates, which its script makes local.
    fn time(&self, at: Timestamp) -> Markup {
        html! { @if self.is_served() {
            time datetime=(at) title=(local_time(at)) { (relative(at, self.now)) }
        } @else {
            time datetime=(at) { (at.to_string().chars().take(16).collect::<String>().replace('T', " ")) " UTC" }
        } }
    }
}

fn tone(span: &Span) -> &'static str {
    let tones = [(GOOD, "good"), (WARN, "warn"), (BAD, "bad")];
    tones.into_iter().find(|(style, _)| *style == span.style).map_or("quiet", |(_, tone)| tone)
}

fn badge(span: Span) -> Markup {
    html! { span class={ "badge " (tone(&span)) } { (mask_tokens(&span.text)) } }
}

/// A short key that stays the same for as long as `text` does.
fn key(text: impl AsRef<[u8]>) -> String {
    format!("{:x}", xxhash_rust::xxh3::xxh3_64(text.as_ref()) >> 16)
}
