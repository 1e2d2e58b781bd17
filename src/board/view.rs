//! The board's markup. The templates escape all that is spliced into them.

use std::collections::{BTreeMap, HashMap, HashSet};

use base64::Engine as _;
use git_workit::{
    BranchReview, Listing, LogEntry, Review, Status, Summary, Task, TaskId, Timestamp,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use crate::render::branch::{distance, problems, remarks, size, state};
use crate::render::page::{BAD, GOOD, Span, WARN, escape};
use crate::render::review::flags;
use crate::render::{finding_text, in_words, some_of, standing, verdict};

const STYLE: &str = include_str!("board.css");
const SCRIPT: &str = include_str!("board.js");
/// A column's other tasks are folded away, which spares both the layout and the Tab key.
const UNFOLDED: usize = 25;

pub struct Board {
    pub name: String,
    pub listing: Listing,
    pub review: Result<Review, String>,
}

pub struct TaskPage {
    pub task: Task,
    pub events: Vec<LogEntry>,
}

/// Where a task's own page is.
pub enum Links {
    Served,
    /// In the same file, for these tasks.
    Within(HashSet<TaskId>),
}

impl Links {
    fn to(&self, task: &Summary) -> Markup {
        let address = match self {
            Self::Served => Some(format!("/task/{}", task.id)),
            Self::Within(tasks) => tasks.contains(&task.id).then(|| format!("#task-{}", task.id)),
        };
        html! { a href=[address] { code { (task.id.short()) } " " (escape(&task.title)) } }
    }
}

/// The tasks by id, and for each the others that name it.
struct Graph<'a> {
    tasks: HashMap<TaskId, &'a Summary>,
    incoming: HashMap<TaskId, Vec<(&'static str, TaskId)>>,
}

impl<'a> Graph<'a> {
    fn new(listing: &'a Listing) -> Self {
        let mut incoming: HashMap<_, Vec<_>> = HashMap::new();
        for task in &listing.tasks {
            for (how, other) in task
                .needs
                .iter()
                .map(|need| ("Needed by", need))
                .chain(task.parent.iter().map(|parent| ("Child", parent)))
            {
                incoming.entry(*other).or_default().push((how, task.id));
            }
        }
        Self { tasks: listing.tasks.iter().map(|task| (task.id, task)).collect(), incoming }
    }
}

fn document(title: &str, header: Markup, main: Markup) -> String {
    let script = base64::prelude::BASE64_STANDARD.encode(Sha256::digest(SCRIPT));
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script}'; connect-src 'self'"
    );
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                link rel="icon" href="data:,";
                title { (escape(title)) " · git workit" }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header { (header) span #connection role="status" {} }
                (main)
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
    .into_string()
}

fn badge(span: Span) -> Markup {
    let tone = [(GOOD, "good"), (WARN, "warn"), (BAD, "bad")]
        .into_iter()
        .find(|(style, _)| *style == span.style);
    html! { span class={ "badge " (tone.map_or("", |(_, tone)| tone)) } { (span.text) } }
}

/// Several lines of stored text.
fn prose(text: &str) -> Markup {
    html! { span.prose { (text.lines().map(escape).collect::<Vec<_>>().join("\n")) } }
}

fn time(at: Timestamp) -> Markup {
    html! { time datetime=(at) { (at.to_string()[..16].replace('T', " ")) } }
}

pub fn board(board: &Board, links: &Links, pages: &[TaskPage]) -> String {
    let header = html! {
        h1 { (escape(&board.name)) }
        nav aria-label="Sections" { a href="#worktrees" { "Worktrees" } a href="#specs" { "Specs" } a href="#tasks" { "Tasks" } }
        input #filter type="search" aria-label="Filter tasks" placeholder="Filter tasks (press /)";
    };
    let graph = Graph::new(&board.listing);
    let main = html! {
        main data-live[matches!(links, Links::Served)] {
            @for page in pages { article.inline id={ "task-" (page.task.id) } tabindex="-1" { a href="#tasks" { "← Board" } (detail(page, &graph, links)) } }
            @match &board.review {
                Ok(review) => { (worktrees(review, links)) (specs(review)) }
                Err(reason) => section #worktrees { h2 { "Worktrees" } p.quiet { (escape(reason)) } },
            }
            section #tasks tabindex="-1" {
                h2 { "Tasks" }
                @for task in &board.listing.unreadable { p.bad { (escape(&task.message)) } }
                div.columns {
                    @for status in [Status::Active, Status::Open, Status::Paused, Status::Closed] { (column(status, &board.listing, links)) }
                }
            }
        }
    };
    document(&board.name, header, main)
}

fn column(status: Status, listing: &Listing, links: &Links) -> Markup {
    let tasks: Vec<_> = listing.tasks.iter().filter(|task| task.status == status).collect();
    let (shown, folded) = tasks.split_at(UNFOLDED.min(tasks.len()));
    let cards = |tasks: &[&Summary]| {
        html! {
            ul { @for task in tasks {
                li.card {
                    (links.to(task))
                    small {
                        (task.priority)
                        @for word in task.branch.iter().chain(&task.labels) { " · " (escape(word)) }
                        @if let Some(why) = task.waiting() { " " span.badge.warn { (in_words(why)) } }
                        @if let Some(outcome) = task.outcome { " · " (outcome) }
                    }
                }
            } }
        }
    };
    html! {
        div.column {
            h3 { (status) " " span.count { (tasks.len()) } }
            (cards(shown))
            @if !folded.is_empty() { details id={ "more-" (status) } { summary { "More" } (cards(folded)) } }
        }
    }
}

fn worktrees(review: &Review, links: &Links) -> Markup {
    let others =
        |row: &BranchReview| row.overlaps.iter().map(|other| other.name()).collect::<Vec<_>>();
    html! {
        section #worktrees tabindex="-1" {
            h2 { "Worktrees " small { "against " (escape(&review.main_name)) } }
            div.scroll tabindex="0" { table {
                thead { tr { @for name in ["Branch", "State", "Commits", "Changes", "Task", "In the way", "Overlaps"] { th scope="col" { (name) } } } }
                tbody { @for row in review.rows() { tr {
                    th scope="row" { (escape(&row.name())) }
                    td { (badge(state(row))) }
                    td.tight { (distance(row)) }
                    td { (size(row)) }
                    td { @if let Some(task) = &row.task { (links.to(task)) @if let Some(next) = &task.progress.next { small { "Next: " (escape(next)) } } } }
                    td { (prose(&problems(row).join("\n"))) @for remark in remarks(review, row) { small { (escape(&remark)) } } }
                    td { (escape(&some_of(&others(row), 4))) }
                } } }
            } }
        }
    }
}

fn specs(review: &Review) -> Markup {
    let rows: Vec<_> = review.worktrees.iter().filter(|row| !row.ops.is_empty()).collect();
    let mut grid = BTreeMap::new();
    for (n, row) in rows.iter().enumerate() {
        for op in &row.ops {
            // By the path that main knows, so that a move lines up with another's edit.
            grid.entry(op.from.as_ref().unwrap_or(&op.path))
                .or_insert_with(|| (&op.node, BTreeMap::new()))
                .1
                .insert(n, op);
        }
    }
    let mut grid: Vec<_> = grid.into_iter().collect();
    grid.sort_by_key(|(_, (_, cells))| std::cmp::Reverse(cells.len()));
    html! {
        section #specs tabindex="-1" {
            h2 { "Specs" }
            @if grid.is_empty() { p.quiet { "No worktree changes a spec." } } @else {
                div.scroll tabindex="0" { table {
                    thead { tr { th scope="col" { "Spec" } @for row in &rows { th scope="col" { (escape(&row.name())) } } } }
                    tbody { @for (path, (node, cells)) in &grid { tr.overlap[cells.len() > 1] {
                        th scope="row" title=(path) { (escape(node)) @if cells.len() > 1 { " " span.badge.bad { (cells.len()) " worktrees" } } }
                        @for n in 0..rows.len() { td { @if let Some(op) = cells.get(&n) { (op.op) small { (flags(op)) } } } }
                    } } }
                } }
            }
        }
    }
}

pub fn task(page: &TaskPage, listing: &Listing) -> String {
    let main = html! { main data-live { article { (detail(page, &Graph::new(listing), &Links::Served)) } } };
    document(&page.task.title, html! { nav { a href="/" { "← Board" } } }, main)
}

fn detail(TaskPage { task, events }: &TaskPage, graph: &Graph, links: &Links) -> Markup {
    let outgoing = task
        .parent
        .iter()
        .map(|&id| ("Parent", id))
        .chain(task.needs.iter().map(|&id| ("Needs", id)));
    let related: Vec<_> =
        outgoing.chain(graph.incoming.get(&task.id).into_iter().flatten().copied()).collect();
    let progress = &task.progress;
    let facts = (progress.summary.iter().map(|text| ("Progress", text.clone())))
        .chain(progress.next.iter().map(|text| ("Next", text.clone())))
        .chain(progress.blockers.iter().map(|text| ("Blocked", text.clone())))
        .chain(task.claim.iter().map(|claim| ("Claimed", claim.holder.to_string())))
        .chain(
            task.latest_evidence()
                .into_iter()
                .map(|evidence| ("Evidence", format!("{} {}", evidence.name, verdict(evidence).1))),
        )
        .chain(task.open_findings().map(|finding| ("Finding", finding_text(finding))))
        .chain(
            task.decisions
                .iter()
                .filter(|decision| !decision.revoked)
                .map(|decision| ("Decided", decision.text.clone())),
        );
    html! {
        h2.title { code { (task.id.short()) } " " (escape(&task.title)) }
        p { (badge(standing(task))) " " (task.priority) @for word in task.branch.iter().chain(&task.labels) { " · " (escape(word)) } }
        p { (prose(&task.body)) }
        dl { @for (name, text) in facts { dt { (name) } dd { (prose(&text)) } } }
        @if !related.is_empty() {
            h3 { "Dependencies" }
            dl { @for (how, id) in related {
                dt { (how) }
                dd { @match graph.tasks.get(&id) { Some(other) => { (links.to(other)) " " (badge(standing(other))) } None => { code { (id.short()) } " is not here" } } }
            } }
        }
        h3 { "Timeline " small { "UTC" @if task.event_count > events.len() as u64 { ", the last " (events.len()) " of " (task.event_count) } } }
        div.scroll tabindex="0" { table { tbody { @for event in events { tr {
            td.tight { (time(event.at)) }
            td { (escape(&event.actor.to_string())) }
            th scope="row" { (escape(&event.kind)) }
            td { (prose(&event.description)) }
        } } } } }
    }
}
