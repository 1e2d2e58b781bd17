//! What a review found, and what became of it.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::approval::{Approval, Reviewer};
use super::change::{Context, Kind};
use super::pull_request::PageAct;
use super::stage::Stage;
use super::{Actor, CommitId, EventId, Record, Refusal, State, Timestamp, limits};

/// A review finding. While it is open, the task cannot close plainly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    /// The event that recorded it.
    pub id: EventId,
    /// What was found.
    pub text: String,
    /// The file that it is about, from the top.
    pub file: Option<String>,
    /// The line of that file, from 1.
    pub line: Option<u32>,
    /// A digest of that line's text, if the file was not as its commit has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_digest: Option<String>,
    /// How many lines on either side that digest covers too, to tell the line from equal ones.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_reach: Option<usize>,
    /// The commit that the task's branch was at.
    pub commit: Option<CommitId>,
    /// A hash of the change that the task made then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    /// The same of the branch, if that had gone on beyond its submission.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_change: Option<String>,
    /// The fingerprint of the task's worktree, if that had changes that were not committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// Whether `land` made it. Such a one ends with the submission that it is about.
    #[serde(default)]
    pub from_landing: bool,
    /// `None` while it is open.
    pub resolution: Option<Resolution>,
    /// The reason for the resolution.
    pub why: Option<String>,
    /// The commit that the branch was at when it was resolved.
    pub resolved_commit: Option<CommitId>,
    /// When it was resolved.
    pub resolved_at: Option<Timestamp>,
    /// Whether the checkout or session that did the work resolved it.
    pub resolved_by_author: bool,
    /// What resolved it on its pull request's page, if anything did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolved_on_page: Option<PageAct>,
    /// Whether it is another's, and no reviewer has yet accepted what those did with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_reviewer: bool,
    /// Who found it.
    pub actor: Actor,
    /// When.
    pub at: Timestamp,
}

/// What became of a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resolution {
    /// It was put right.
    Fixed,
    /// It needs no change.
    Dismissed,
    /// It is left for later.
    Deferred,
}

display_as_json!(Resolution);

/// Enough to tell apart the equal lines of any file that people write.
const MOST_REACH: usize = 20;

/// The line at the index `at`, and `reach` more on either side.
fn around<'a>(lines: &'a [&str], at: usize, reach: usize) -> &'a [&'a str] {
    &lines[at.saturating_sub(reach)..lines.len().min(at + reach + 1)]
}

fn digest(lines: &[&str]) -> String {
    super::text::hex(&Sha256::digest(lines.join("\n"))[..8])
}

impl Found {
    /// Marks its line of a `text` that no commit has, so that the line can be found again.
    pub fn mark_line(&mut self, text: &str) {
        let lines = Vec::from_iter(text.lines());
        let at = self.line.and_then(|line| (line as usize).checked_sub(1));
        let Some(at) = at.filter(|&at| at < lines.len()) else { return };
        let has_twin = |reach| {
            let own = around(&lines, at, reach);
            (0..lines.len()).any(|other| other != at && around(&lines, other, reach) == own)
        };
        let reach = (0..MOST_REACH).find(|&reach| !has_twin(reach)).unwrap_or(MOST_REACH);
        self.line_digest = Some(digest(around(&lines, at, reach)));
        self.line_reach = (reach > 0).then_some(reach);
    }
}

impl Finding {
    /// The number that its marked line has in `text`.
    pub(crate) fn marked_line_in(&self, text: &str) -> Option<usize> {
        let (line, mark) = (self.line? as usize, self.line_digest.as_ref()?);
        let (lines, reach) =
            (Vec::from_iter(text.lines()), self.line_reach.unwrap_or(0).min(MOST_REACH));
        let same = (0..lines.len()).filter(|&at| digest(around(&lines, at, reach)) == *mark);
        same.map(|at| at + 1).min_by_key(|number| line.abs_diff(*number))
    }
}

impl Record {
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.resolution.is_none())
    }

    /// Resolves what `land` found wrong with any other commit than `except`.
    pub(super) fn end_returns(&mut self, except: Option<&CommitId>, event: &Context) {
        let has_ended = |it: &&mut Finding| {
            it.from_landing && it.resolution.is_none() && it.commit.as_ref() != except
        };
        for finding in self.findings.iter_mut().filter(has_ended) {
            self.open_finding_count -= 1;
            finding.resolution = Some(Resolution::Fixed);
            finding.why = Some("its submission was replaced, or has landed".into());
            finding.resolved_at = Some(event.at);
        }
    }

    /// The branch reached its head with no word of these findings.
    pub(super) fn note_unaware(&mut self, is_unknown: impl Fn(EventId) -> bool) {
        // What is said on a page can be read there before any clone has it.
        let unknown =
            self.open_findings().filter(|it| it.actor.forge.is_none() && is_unknown(it.id));
        let heads = Vec::from_iter(unknown.filter_map(|it| Some((it.id, self.work.head.clone()?))));
        self.head_at_finding.extend(heads);
    }

    /// The commits that cannot be the fix for a finding.
    pub fn faulted_by<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = &'a CommitId> {
        let head = self.head_at_finding.get(&finding.id).filter(|_| finding.awaits_reviewer);
        finding.commit.iter().chain(head.filter(|&it| Some(it) != finding.commit.as_ref()))
    }

    pub(super) fn revoke_approvals_of(&mut self, finder: &Actor) {
        let is_finders = |it: &&mut Approval| it.reviewer() == Reviewer::of(finder);
        self.approvals.iter_mut().filter(is_finders).for_each(|it| it.revoked = true);
    }

    /// Who made a finding, even one that is redacted.
    pub fn finder_of(&self, finding: EventId) -> Option<&Actor> {
        let known = self.findings.iter().find(|it| it.id == finding);
        known.map(|it| &it.actor).or(self.redacted_finders.get(&finding))
    }

    /// The redacted findings to which those who did the work have replied, and no reviewer.
    pub fn redacted_replies(&self) -> impl Iterator<Item = EventId> {
        self.redacted_finders.keys().copied().filter(|id| !self.redacted_findings.contains(id))
    }

    /// Those that a redaction has left without text count too.
    pub fn has_open_findings(&self) -> bool {
        self.open_finding_count > 0 || !self.redacted_findings.is_empty()
    }

    /// The findings that those who did the work have set aside, or called fixed where no new
    /// submission can show it, and that no reviewer has ended.
    pub fn disputed_findings(&self) -> impl Iterator<Item = &Finding> {
        let landed = self.landed.as_ref().and_then(|it| it.head.as_ref());
        self.findings.iter().filter(|it| it.awaits_reviewer).filter(move |it| {
            it.resolution != Some(Resolution::Fixed)
                || self.is_branchless()
                || self.resolved_since_landing.contains(&it.id)
                || (landed.is_some() && it.commit.as_ref() == landed)
        })
    }

    /// Whether some finding still stands against its work, wherever that turns up.
    pub fn is_faulted(&self) -> bool {
        self.has_open_findings()
            || self.redacted_replies().next().is_some()
            || self.disputed_findings().next().is_some()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_reach: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_change: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_landing: bool,
}

impl Kind for Found {
    fn apply(self, state: &mut State, event: &Context) {
        let Self {
            text,
            file,
            line,
            line_digest,
            line_reach,
            commit,
            change,
            later_change,
            content,
            from_landing,
        } = self;
        if !from_landing {
            state.note_guidance(event, false);
        }
        let is_late = state.has_landed_unseen(event)
            || commit.as_ref().is_some_and(|it| state.record.replaced.contains(it));
        state.record.findings.push(Finding {
            id: event.id,
            text,
            file,
            line,
            line_digest,
            line_reach,
            commit,
            change,
            later_change,
            content,
            from_landing,
            resolution: None,
            awaits_reviewer: false,
            why: None,
            resolved_commit: None,
            resolved_at: None,
            resolved_by_author: false,
            resolved_on_page: None,
            actor: event.actor.clone(),
            at: event.at,
        });
        let State { brief, record, .. } = state;
        record.open_finding_count += 1;
        record.note_unaware(|finding| finding == event.id);
        if from_landing && is_late {
            let standing = record.submission.as_ref().filter(|_| brief.is_handed_in());
            return record.end_returns(standing.map(|it| it.head.clone()).as_ref(), event);
        }
        if !from_landing {
            record.revoke_approvals_of(event.actor);
        }
        if state.brief.stage == Some(Stage::Submitted) {
            state.brief.stage = Some(Stage::Returned);
        }
    }

    fn describe(&self) -> String {
        self.text.clone()
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("finding", &self.text)
    }

    fn prose(&self) -> Vec<&str> {
        vec![&self.text]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resolved {
    pub finding: EventId,
    pub resolution: Resolution,
    pub why: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_page: Option<PageAct>,
}

impl Resolved {
    /// A deferred finding can still be fixed or dismissed.
    pub fn check_follows(&self, old: Option<Resolution>) -> Result<(), Refusal> {
        match old {
            Some(old) if old != Resolution::Deferred || old == self.resolution => {
                Err(Refusal::Settled { what: "finding", state: "resolved" })
            }
            _ => Ok(()),
        }
    }
}

impl Kind for Resolved {
    fn apply(self, state: &mut State, event: &Context) {
        if !state.record.approvals.is_empty() {
            state.record.approvals_before.insert(self.finding, state.record.approvals.len());
        }
        state.record.accepted.remove(&self.finding);
        if state.record.landed.is_some() {
            state.record.resolved_since_landing.insert(self.finding);
        }
        let Record {
            findings, open_finding_count, redacted_findings, redacted_finders, trail, ..
        } = &mut state.record;
        redacted_findings.remove(&self.finding);
        let by_author = self.on_page == Some(PageAct::AuthorsThread);
        let only_replies = |finder: &Actor| by_author || trail.only_replies(finder, event.actor);
        redacted_finders.retain(|&id, finder| id != self.finding || only_replies(finder));
        if let Some(finding) = state.positions.findings.find(findings, &self.finding, |f| f.id) {
            *open_finding_count -= usize::from(finding.resolution.is_none());
            finding.resolution = Some(self.resolution);
            finding.why = Some(self.why);
            finding.resolved_commit = self.commit;
            finding.resolved_at = Some(event.at);
            finding.resolved_by_author =
                by_author || trail.answers_as_author(&finding.actor, event.actor);
            finding.resolved_on_page = self.on_page;
            finding.awaits_reviewer = !finding.from_landing && only_replies(&finding.actor);
        }
        // Nobody on a page can submit it again.
        let State { brief, record, .. } = state;
        if self.on_page.is_some()
            && brief.stage == Some(Stage::Returned)
            && brief.claim.is_none()
            && !record.has_open_findings()
        {
            brief.stage = Some(Stage::Submitted);
        }
    }

    fn describe(&self) -> String {
        format!("{} {}: {}", self.finding.short(), self.resolution, self.why)
    }

    fn check(&self) -> Result<(), Refusal> {
        limits::check_present("reason", &self.why)
    }

    fn prose(&self) -> Vec<&str> {
        vec![&self.why]
    }
}
