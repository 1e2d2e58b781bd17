//! A read-only page of the tasks and branches: served on loopback, or written as one file.

mod address;
mod overview;
mod server;
mod token;
mod view;
mod watch;

use git_workit::{
    BranchChanges, BranchReview, ChangeOptions, Query, Summary, TaskDetail, TreeRow, Workit,
};
use maud::html;
pub use server::serve;

use crate::failure::Result;
use address::Request;
use overview::Overview;
use view::Site;

/// How many tasks have a page in a written file: the unclosed first, then the latest.
const PAGES: usize = 500;
/// How many of a task's newest events its timeline shows.
const EVENTS: usize = 200;
/// How many lines of diff a branch's page has, when it is served and in a written file.
const SERVED_LINES: usize = 5000;
const WRITTEN_LINES: usize = 500;
const PLAN_ROWS: usize = 300;

/// The tasks below one that has children.
fn plan(workit: &Workit, TaskDetail { task, .. }: &TaskDetail) -> Result<Vec<TreeRow>> {
    if task.children.is_empty() {
        return Ok(Vec::new());
    }
    let mut query = Query::default();
    (query.under, query.all, query.limit) = (Some(task.id.to_string()), true, Some(PLAN_ROWS));
    Ok(workit.tree(&query)?.tasks)
}

/// `masks` is for a written file, which goes where the checkout does not.
fn changes(
    workit: &Workit,
    row: &BranchReview,
    lines: usize,
    masks: bool,
) -> Result<BranchChanges, String> {
    let mut options = ChangeOptions::default();
    (options.most_lines, options.masks) = (Some(lines), masks);
    workit.changes(row, &options).map_err(|error| error.to_string())
}

/// Every page in one. The address's fragment says which shows.
pub fn file(workit: &Workit) -> Result<String> {
    let mut review = overview::review(workit);
    let withheld = review.as_mut().ok().map(|review| workit.withhold(review)).transpose()?;
    let overview = Overview::read(workit, &Request::everything())?;
    let mut tasks: Vec<&Summary> = overview.columns.iter().flat_map(|(_, it)| &it.tasks).collect();
    tasks.sort_by_key(|task| (task.outcome.is_some(), std::cmp::Reverse(task.updated_at)));
    let names = Vec::from_iter(tasks.iter().take(PAGES).map(|task| task.id.to_string()));
    let mut details = workit.details(&names, EVENTS)?;
    if let Some(withheld) = withheld {
        details.iter_mut().for_each(|detail| withheld.hide_in(&mut detail.task));
    }
    let site = Site::written(workit, &review, details.iter().map(|it| it.task.id).collect());
    let mut pages = Vec::new();
    for detail in &details {
        // A part of a plan is drawn in the whole, and not once more for each task above it.
        let plan = if detail.task.parent.is_none() { plan(workit, detail)? } else { Vec::new() };
        let page = view::task::page(&site, detail, &plan);
        pages.push(view::inline(&format!("task-{}", detail.task.id), page));
    }
    for row in review.iter().flat_map(|review| review.rows()) {
        let changes = changes(workit, row, WRITTEN_LINES, true);
        let page = view::branch::page(&site, row, &changes);
        pages.push(view::inline(&format!("branch-{}", row.row), page));
    }
    let main = html! { @for page in pages { (page) } (view::overview::page(&site, &overview)) };
    Ok(site.document(None, &Request::everything(), main))
}
