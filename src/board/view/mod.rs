//! The board's markup. The templates escape all that is spliced into them.
//!
//! A row that can come, go or move has an id, by which the script keeps it in place.

pub mod branch;
mod branches;
pub mod cards;
mod diff;
mod frame;
pub mod overview;
mod pictures;
mod prose;
pub mod task;
mod text;

use std::collections::{HashMap, HashSet};

use git_workit::{BranchReview, Review, Summary, TaskId, Timestamp, Workit};
use maud::{Markup, html};

use super::address::address;
use super::overview::Reviewed;
use crate::render::branch::distinct_name;
use crate::render::page::{BAD, GOOD, Span, WARN};
use crate::render::relative;
pub use frame::{failure, inline};
use text::{advice, escape, headline, lines, words};

/// What all pages have in common.
pub struct Site<'a> {
    name: String,
    now: Timestamp,
    reviewed: &'a Reviewed,
    rows: Vec<&'a BranchReview>,
    /// The rows that answer for each task.
    rows_of: HashMap<TaskId, Vec<&'a BranchReview>>,
    /// The path of the first page, when it is served.
    root: String,
    medium: Medium,
}

enum Medium {
    /// With the tag of the state that it shows.
    Served(String),
    /// One file, with pages for these tasks.
    Written(HashSet<TaskId>),
}

impl<'a> Site<'a> {
    pub fn served(workit: &Workit, reviewed: &'a Reviewed, root: String, tag: &str) -> Self {
        Self { root, ..Self::new(workit, reviewed, Medium::Served(tag.into())) }
    }

    pub fn written(workit: &Workit, reviewed: &'a Reviewed, pages: HashSet<TaskId>) -> Self {
        Self::new(workit, reviewed, Medium::Written(pages))
    }

    fn new(workit: &Workit, reviewed: &'a Reviewed, medium: Medium) -> Self {
        let name =
            workit.home().file_name().map_or("Tasks".into(), |it| it.to_string_lossy().into());
        let (rows, mut rows_of) =
            (Vec::from_iter(reviewed.iter().flat_map(Review::rows)), HashMap::<_, Vec<_>>::new());
        for &row in &rows {
            let tasks: HashSet<_> =
                row.tasks.iter().copied().chain(row.task.as_ref().map(|it| it.id)).collect();
            tasks.into_iter().for_each(|task| rows_of.entry(task).or_default().push(row));
        }
        Self { name, now: workit.now(), reviewed, rows, rows_of, root: String::new(), medium }
    }

    fn review(&self) -> Option<&'a Review> {
        self.reviewed.as_ref().ok()
    }

    fn is_served(&self) -> bool {
        matches!(self.medium, Medium::Served(_))
    }

    fn task_address(&self, task: TaskId) -> Option<String> {
        match &self.medium {
            Medium::Served(_) => Some(format!("{}task/{task}", self.root)),
            Medium::Written(pages) => pages.contains(&task).then(|| format!("#task-{task}")),
        }
    }

    fn titled(&self, task: TaskId, title: &str) -> Markup {
        html! { a.task href=[self.task_address(task)] { (words(&headline(title, 140))) } }
    }

    fn task(&self, task: &Summary) -> Markup {
        self.titled(task.id, &task.title)
    }

    fn row_name(&self, row: &BranchReview) -> String {
        self.review().map_or_else(|| row.name(), |review| distinct_name(review, row))
    }

    fn branch_address(&self, row: &BranchReview) -> String {
        match self.medium {
            Medium::Served(_) => {
                address(&format!("{}branch", self.root), [("name", &*self.row_name(row))])
            }
            Medium::Written(_) => format!("#branch-{}", row.row),
        }
    }

    fn branch(&self, row: &BranchReview) -> Markup {
        html! { a.branch href=(self.branch_address(row)) { (words(&self.row_name(row))) } }
    }

    /// A file is read long after it is written, so it gives dates.
    fn time(&self, at: Timestamp) -> Markup {
        let text = if self.is_served() { relative(at, self.now) } else { date(at) };
        html! { time datetime=(at) title=[self.is_served().then(|| date(at))] { (text) } }
    }
}

fn date(at: Timestamp) -> String {
    format!("{} UTC", at.to_string().chars().take(16).collect::<String>().replace('T', " "))
}

fn tone(span: &Span) -> &'static str {
    let tones = [(GOOD, "good"), (WARN, "warn"), (BAD, "bad")];
    tones.into_iter().find(|(style, _)| *style == span.style).map_or("quiet", |(_, tone)| tone)
}

fn badge(span: Span) -> Markup {
    html! { span class={ "badge " (tone(&span)) } { (git_workit::text::mask_tokens(&span.text)) } }
}
