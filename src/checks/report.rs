//! Evidence that somebody reports.

use super::record::{Destination, NewEvidence};
use super::snapshot::{Scopes, Snapshot};
use crate::Result;
use crate::checks::record::{destination, record_evidence};
use crate::checks::rule_for;
use crate::model::evidence::Verdict;
use crate::model::{Task, limits};
use crate::tasks::Tasks;
use crate::tasks::write::Target;

/// Evidence that was not observed here.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The requirement that it speaks to.
    pub name: String,
    /// Whether it passed.
    pub result: Verdict,
    /// What was done and seen.
    pub summary: String,
    /// A file to keep with it. Secrets in it are masked.
    pub attachment: Option<Vec<u8>>,
}

impl Report {
    /// A report with no attachment.
    pub fn new(name: impl Into<String>, result: Verdict, summary: impl Into<String>) -> Self {
        Self { name: name.into(), result, summary: summary.into(), attachment: None }
    }
}

pub fn report(tasks: &Tasks, target: &Target, report: &Report) -> Result<Task> {
    let target = &target.writing(&["evidence"]);
    limits::check_present("summary", &report.summary)?;
    limits::check_bytes(
        "attachment",
        report.attachment.as_ref().map_or(0, Vec::len),
        limits::ATTACHMENT_BYTES,
    )?;
    if let Some(task) = tasks.show_earlier_attempt(target)? {
        return Ok(task);
    }
    let Destination { target, scope } = destination(tasks, target, &[])?;
    let scopes = Scopes::by_default(scope, &rule_for(tasks, &report.name));
    let snapshot = Snapshot::take(tasks.repo(), tasks.source_here()?, scopes)?;
    let content = snapshot.fingerprint(tasks.repo())?;
    record_evidence(tasks, &target, &NewEvidence::reported(report, &snapshot, content))
}
