//! Each page: what it asks of the library, and which view shows that.

use git_workit::{
    BranchChanges, BranchReview, ChangeOptions, ChangeScope, Code, Review, Summary, TaskDetail,
    Workit,
};
use maud::{Markup, html};

use super::address::Request;
use super::lists;
use super::overview::{Morning, Overview, Reviewed};
use super::plan::Plan;
use super::view::events::Titles;
use super::view::{self, Site};
use crate::failure::{Failure, Result};
use crate::render::branch::distinct_name;

/// How many tasks have a page in a written file: the unclosed first, then the latest.
const PAGES: usize = 500;

/// Its title, and its content.
pub type Page = (Option<String>, Markup);

pub fn missing(what: &str) -> Failure {
    Failure::new(Code::NotFound, what, "the heading leads to the board")
}

pub fn board(workit: &Workit, site: &Site, morning: &Morning) -> Result<Page> {
    Ok((None, view::overview::page(site, morning, &Overview::read(workit, site.request)?)))
}

pub fn results(workit: &Workit, site: &Site) -> Result<Page> {
    let words = site.request.get("q");
    let found = workit.find(words, &site.request.query())?;
    let mentions = found.tasks.iter().map(|task| workit.mention(words, task));
    let mentions = mentions.collect::<Result<Vec<_>, _>>()?;
    Ok((None, view::cards::results(site, &found, &mentions, &workit.holds(&found.tasks)?)))
}

pub fn task(workit: &Workit, site: &Site, name: &str) -> Result<Page> {
    let detail = workit.details(&[name.into()], site.length(lists::EVENTS))?.remove(0);
    let (holds, titles) =
        (workit.holds([&detail.task.summary])?, Titles::read(workit, &detail.events)?);
    let page = view::task::page(site, &detail, &holds, &titles, Plan::read(workit, &detail.task)?);
    Ok((Some(detail.task.summary.title), page))
}

/// The row of that name. Once that is gone, the task's, since a teammate's branch has two names.
pub fn row<'a>(review: &'a Review, request: &Request) -> Option<&'a BranchReview> {
    let is_its =
        |row: &&BranchReview| row.task.as_ref().is_some_and(|it| Some(it.id) == request.task());
    let named = review.rows().find(|row| distinct_name(review, row) == request.get("name"));
    named.or_else(|| review.rows().find(is_its))
}

pub fn branch(workit: &Workit, site: &Site) -> Result<Page> {
    let (request, name) = (site.request, site.request.get("name"));
    let review = site.reviewed.review.as_ref().map_err(|why| missing(why))?;
    let Some(row) = row(review, request) else {
        let task = workit.show(Some(&request.task().map_or(name.into(), |it| it.to_string())));
        let task =
            task.map_err(|_| missing("this branch has no worktree, and is not submitted"))?;
        return Ok((Some(name.into()), view::branch::gone(site, name, &task)));
    };
    let scope = match request.scope() {
        ChangeScope::Disk if row.path.is_none() => ChangeScope::Commit,
        scope => scope,
    };
    let mut options = options(site);
    (options.scope, options.whole) = (scope, request.all("whole").map(String::from).collect());
    Ok((
        Some(row.name()),
        view::branch::page(site, review, row, scope, &changes(workit, row, &options)),
    ))
}

fn options(site: &Site) -> ChangeOptions {
    let mut options = ChangeOptions::default();
    options.most_lines = Some(site.length(lists::LINES));
    options.most_commits = Some(site.length(lists::COMMITS));
    options
}

fn changes(
    workit: &Workit,
    row: &BranchReview,
    options: &ChangeOptions,
) -> Result<BranchChanges, String> {
    workit.changes(row, options).map_err(|error| error.to_string())
}

/// Every page in one. The address's fragment says which shows.
pub fn file(workit: &Workit) -> Result<String> {
    let (mut reviewed, request) = (Reviewed::read(workit), Request::written());
    let withheld = reviewed.review.as_mut().ok().map(|it| workit.withhold(it)).transpose()?;
    let overview = Overview::read(workit, &request)?;
    let mut tasks: Vec<&Summary> = overview.columns.iter().flat_map(|(_, it)| &it.tasks).collect();
    tasks.sort_by_key(|task| (task.outcome.is_some(), std::cmp::Reverse(task.updated_at)));
    let names = Vec::from_iter(tasks.iter().take(PAGES).map(|task| task.id.to_string()));
    let mut details = workit.details(&names, request.length(lists::EVENTS))?;
    if let Some(withheld) = withheld {
        details.iter_mut().for_each(|detail| withheld.hide_in(&mut detail.task));
    }
    let titles = Titles::read(workit, details.iter().flat_map(|it| &it.events))?;
    let site =
        Site::written(workit, &reviewed, &request, details.iter().map(|it| it.task.id).collect())?;
    let mut pages = Vec::new();
    for detail @ TaskDetail { task, .. } in &details {
        // A part of a plan is drawn in the whole, and not once more for each task above it.
        let plan = if task.parent.is_none() { Plan::read(workit, task)? } else { None };
        let page = view::task::page(&site, detail, &overview.holds, &titles, plan);
        pages.push(view::inline(&format!("task-{}", task.id), page));
    }
    if let Ok(review) = &reviewed.review {
        for row in review.rows() {
            let (scope, mut options) = (usual_scope(row), options(&site));
            (options.scope, options.masks) = (scope, true);
            let page =
                view::branch::page(&site, review, row, scope, &changes(workit, row, &options));
            pages.push(view::inline(&site.branch_id(row), page));
        }
    }
    let board = view::overview::page(&site, &Morning::read(workit, 1)?, &overview);
    Ok(site.document(None, html! { @for page in pages { (page) } (board) }))
}

/// Of a submission, only its commit lands.
pub fn usual_scope(row: &BranchReview) -> ChangeScope {
    if row.submitted || row.path.is_none() { ChangeScope::Commit } else { ChangeScope::Disk }
}
