//! Evidence that somebody reports.

use super::record::{Destination, NewEvidence};
use super::snapshot::{Scopes, Snapshot};
use crate::Result;
use crate::model::evidence::Verdict;
use crate::model::{Task, limits};
use crate::workit::Workit;
use crate::workit::write::Target;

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

impl Workit {
    /// Records evidence that was reported, not observed. It goes stale like any other.
    pub fn report(&self, target: &Target, report: &Report) -> Result<Task> {
        let target = &target.writing(&["evidence"]);
        limits::check_present("summary", &report.summary)?;
        limits::check_bytes(
            "attachment",
            report.attachment.as_ref().map_or(0, Vec::len),
            limits::ATTACHMENT_BYTES,
        )?;
        if let Some(task) = self.show_earlier_attempt(target)? {
            return Ok(task);
        }
        let Destination { target, scope } = self.destination(target, &[])?;
        let scopes = Scopes::by_default(scope, &self.rule_for(&report.name));
        let snapshot = Snapshot::take(self.repo(), self.source_here()?, scopes)?;
        let content = snapshot.fingerprint(self.repo())?;
        self.record_evidence(&target, &NewEvidence::reported(report, &snapshot, content))
    }
}
