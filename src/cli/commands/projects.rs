//! The lists that `--all-projects` makes.

use std::process::ExitCode;

use git_workit::{Across, InProject, Projects, Summary, Timestamp};
use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::{Context, Result};
use crate::render::page::Page;
use crate::render::{brief, inbox, list};

pub fn tasks(context: &Context, projects: &Projects, all: &Across<Summary>) -> Result<ExitCode> {
    answer(context, projects, ("tasks", all), brief::summary, list::across)
}

pub fn inbox(context: &Context, limit: Option<usize>) -> Result<ExitCode> {
    let projects = &Projects::open(&context.environment)?;
    answer(context, projects, ("items", &projects.inbox(limit)), brief::inbox_item, inbox::across)
}

/// The rows go under the `key` that they have in one project's answer.
fn answer<Row: Serialize>(
    Context { ui, environment }: &Context,
    projects: &Projects,
    (key, all): (&str, &Across<Row>),
    shorten: fn(&Row) -> Value,
    render: fn(&mut Page, &Across<Row>, Timestamp),
) -> Result<ExitCode> {
    for it in &all.missing {
        ui.warn(format!("the project {} is left out: {}", it.project.name, it.message));
    }
    for it in all.unreadable.iter().take(5) {
        ui.warn(format!("in {}, {}; see `git workit doctor`", it.project.name, it.row.message));
    }
    let short = |it: &InProject<Row>| {
        let mut row = shorten(&it.row);
        row["project"] = it.project.name.clone().into();
        row
    };
    let rows = if ui.is_brief() { all.rows.iter().map(short).collect() } else { json!(all.rows) };
    let answer = json!({ key: rows, "total": all.total, "unreadable": all.unreadable, "missing": all.missing });
    let render = |page: &mut Page| render(page, all, (environment.clock)());
    match projects.first() {
        Some(workit) => ui.answer(workit, &answer, |page| {
            render(page);
            Ok(())
        }),
        None => ui.answer_briefly(&answer, render),
    }
}
