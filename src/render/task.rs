//! One task: on one screen for `status`, or whole for `show`.

use std::collections::{HashMap, HashSet};

use git_workit::text::{clip, headline};
use git_workit::{
    Approval, Evidence, Finding, FormerTask, Lack, Parting, Stage, Summary, Task, TaskId,
    Timestamp, Turn, TurnStatus, Unmet, Waiting,
};

use super::page::{
    BAD, BOLD, BRANCH, DIM, GOOD, ID, Overflow, PLAIN, Page, Span, WARN, plain, span,
};
use super::{count, finding_text, in_words, local_time, relative, standing, verdict};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Only what still matters, on one screen.
    Status,
    /// The newest of each list.
    Show,
    /// As `Show`, less the turns and the other tasks.
    Why,
    Full,
}

/// How many of each list `show` gives without `--full`.
pub const SHOWN: usize = 20;

pub struct TaskView<'a> {
    pub task: &'a Task,
    /// The summaries of [`related`].
    pub related: &'a [Summary],
    pub now: Timestamp,
    pub depth: Depth,
}

/// The other tasks that are named when a task is shown.
pub fn related(task: &Task, depth: Depth) -> Vec<TaskId> {
    relations(task, depth).map(|(_, id)| id).collect()
}

fn relations(task: &Task, depth: Depth) -> impl Iterator<Item = (&'static str, TaskId)> {
    let needs = if depth == Depth::Status { &task.waiting_on } else { &task.needs };
    let unclosed: HashSet<_> = task
        .unmet
        .iter()
        .filter_map(|unmet| if let Unmet::Child { id, .. } = unmet { Some(id) } else { None })
        .collect();
    // The unclosed come last, which is the end that a long list keeps.
    let (open, closed): (Vec<_>, Vec<_>) =
        task.children.iter().partition(|id| unclosed.contains(id));
    let closed = closed.into_iter().filter(move |_| depth != Depth::Status);
    (closed.chain(open).map(|&id| ("child", id)))
        .chain(needs.iter().map(|&id| ("needs", id)))
        .chain(task.parent.map(|id| ("parent", id)))
}

/// One line that says what a write did.
pub fn confirm(page: &mut Page, verb: &str, task: &Task) {
    let verb = if task.changed_nothing { "Nothing to change on" } else { verb };
    page.line([
        plain(format!("{verb} ")),
        span(ID, task.id.short()),
        plain(format!(" {}", headline(&task.title, 72))),
    ]);
}

impl TaskView<'_> {
    pub fn render(&self, page: &mut Page) {
        let task = self.task;
        page.line([span(ID.bold(), task.id.short()), span(BOLD, format!(" {}", task.title))]);
        let mut facts = vec![standing(task), plain(task.priority)];
        facts.extend(task.planning.task_type.as_ref().map(plain));
        facts.extend(task.branch.as_ref().map(|branch| span(BRANCH, branch)));
        facts.extend((!task.labels.is_empty()).then(|| plain(task.labels.join(", "))));
        facts.push(span(DIM, format!("updated {}", relative(task.updated_at, self.now))));
        page.line(facts.into_iter().flat_map(|fact| [span(DIM, " · "), fact]).skip(1));
        if !task.body.is_empty() {
            page.gap();
            page.table("  ", vec![vec![plain(self.prose(&task.body))]], Overflow::Wrap);
        }
        let fields = self.fields();
        if !fields.is_empty() {
            page.gap();
            page.table("", fields, Overflow::Wrap);
        }
        self.list(page, "Evidence", self.evidence());
        self.list(page, "Findings", self.findings());
        self.list(page, "Approved at", self.approvals());
        self.list(page, "Decisions", self.decisions());
        if self.depth == Depth::Why {
            return;
        }
        self.list(page, "Related", self.relations());
        if self.depth != Depth::Status {
            self.list(page, "Turns", task.turns.iter().map(|turn| self.turn(turn)).collect());
        }
        self.list(page, "Conflicts (set the field again to settle one)", self.conflicts());
        if self.depth != Depth::Status {
            page.gap();
            let (events, created) =
                (count(task.event_count, "event"), relative(task.created_at, self.now));
            page.paragraph(
                DIM,
                format!(
                    "{} · revision {} · {events} · opened {created}",
                    task.id,
                    task.revision.short()
                ),
            );
        }
    }

    fn prose(&self, text: &str) -> String {
        if self.depth != Depth::Status {
            return text.into();
        }
        let start: Vec<_> = text.lines().take(4).collect();
        let more = if text.lines().count() > start.len() { " …" } else { "" };
        clip(&format!("{}{more}", start.join("\n")), 400).into()
    }

    fn list(&self, page: &mut Page, title: &str, mut rows: Vec<Vec<Span>>) {
        let keep = match self.depth {
            Depth::Status => 5,
            Depth::Show | Depth::Why => SHOWN,
            Depth::Full => usize::MAX,
        };
        let total = rows.len();
        rows.drain(..total.saturating_sub(keep));
        let title = if total > keep {
            format!("{title} (last {keep} of {total}; `show --full` has all)")
        } else {
            title.into()
        };
        page.section(&title, rows, Overflow::Wrap);
    }

    /// Each row is a name and a value.
    pub fn fields(&self) -> Vec<Vec<Span>> {
        let Self { task, now, .. } = *self;
        let mut rows = Vec::new();
        let mut field = |name: &str, style, text: &str| {
            rows.push(vec![span(DIM, name), span(style, self.prose(text))])
        };
        task.progress.summary.iter().for_each(|summary| field("Progress", PLAIN, summary));
        task.progress.next.iter().for_each(|next| field("Next", BOLD, next));
        task.progress.blockers.iter().for_each(|blocker| field("Blocked", WARN, blocker));
        let planning = &task.planning;
        planning.assignee.iter().for_each(|name| field("Assignee", PLAIN, name));
        let when = |time: Timestamp| format!("{}, {}", local_time(time), relative(time, now));
        if let Some(due) = planning.due_at {
            field("Due", if due < now && task.outcome.is_none() { BAD } else { PLAIN }, &when(due));
        }
        if let Some(until) = planning.defer_until.filter(|_| planning.is_deferred(now)) {
            field("Deferred", WARN, &format!("until {}", when(until)));
        }
        if let Some(claim) = &task.claim {
            field(
                "Claimed",
                PLAIN,
                &format!("by {}; lapses {}", claim.holder, relative(claim.expires_at, now)),
            );
        }
        task.onto.iter().for_each(|onto| field("Lands on", PLAIN, onto));
        if let (Some(stage), Some(submission)) = (task.stage, &task.submission) {
            let when = format!("{} at {}", relative(submission.at, now), submission.head.short());
            match stage {
                Stage::Returned => {
                    let step = match task.open_findings().map(|it| it.from_landing).min() {
                        Some(true) => {
                            "run `git workit restack`, mend and commit what its finding says, then "
                        }
                        Some(false) => "resolve its findings, then ",
                        None => "",
                    };
                    field(
                        "Returned",
                        WARN,
                        &format!(
                            "since it was submitted {when}; {step}run `git workit submit` again"
                        ),
                    );
                }
                _ => field("Submitted", PLAIN, &when),
            }
        }
        if let Some(it) = &task.pull_request {
            let style = if task.waiting() == Some(Waiting::Declined) { WARN } else { PLAIN };
            field("Pull request", style, &format!("{}, {}", it.url, it.state));
        }
        if let Some(landed) = task.landed.as_ref().filter(|_| task.stage == Some(Stage::Landed)) {
            let place = format!("in {}", landed.commit.short());
            match task.unpushed {
                true => {
                    field("Landed", WARN, &format!("{place}, which is not pushed or not fetched"))
                }
                false => field("Landed", PLAIN, &place),
            }
        }
        if let Some(turn) = task.turn.as_ref().filter(|_| self.depth == Depth::Status) {
            let (state, words) = turn_state(turn);
            field("Turn", state.style, [state.text, words].join(": ").trim_end_matches(": "));
        }
        match task.waiting() {
            Some(Waiting::Permission) => field("Waiting", WARN, "its agent asks for a permission"),
            Some(Waiting::SessionGone) => field("Waiting", WARN, "its agent's session has died"),
            Some(Waiting::Silent) => {
                field("Waiting", WARN, "its agent has been silent for an hour")
            }
            _ => {}
        }
        task.stuck.iter().for_each(|why| field("Stuck", BAD, why));
        task.usage.iter().for_each(|usage| field("Agents took", PLAIN, &super::run::usage(usage)));
        if let Some(closure) = &task.closure {
            let late = if closure.late { ", without holding its claim" } else { "" };
            let summary =
                closure.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
            field(
                "Closed",
                PLAIN,
                &format!("{} by {}{late}{summary}", relative(closure.at, now), closure.actor),
            );
            closure.waived.iter().for_each(|unmet| field("Waived", WARN, &unmet.to_string()));
            closure.unverified.iter().for_each(|why| field("Unverified", WARN, why));
        }
        if !task.scope.is_empty() {
            field("Scope", PLAIN, &task.scope.join(", "));
        }
        task.origin
            .iter()
            .for_each(|origin| field("Origin", PLAIN, &format!("{} {}", origin.system, origin.id)));
        if !task.cycle.is_empty() {
            field(
                "Cycle",
                BAD,
                &task.cycle.iter().map(TaskId::short).collect::<Vec<_>>().join(" waits for "),
            );
        }
        if task.upgrade_required {
            field(
                "Read-only",
                WARN,
                "a newer version of git workit wrote to this task; upgrade to change it",
            );
        }
        rows
    }

    fn evidence(&self) -> Vec<Vec<Span>> {
        let task = self.task;
        let latest = task.latest_evidence();
        let row = |evidence: &Evidence| {
            let is_latest = latest.iter().any(|newest| newest.id == evidence.id);
            let (mark, words) = match is_latest {
                true => verdict(task, evidence),
                false => (span(DIM, "·"), format!("{}, superseded", evidence.result)),
            };
            let style = if is_latest { PLAIN } else { DIM };
            vec![
                mark,
                span(ID, evidence.id.short()),
                span(style, &evidence.name),
                span(DIM, relative(evidence.at, self.now)),
                span(style, words),
            ]
        };
        let shown = if self.depth == Depth::Status {
            latest.clone()
        } else {
            task.evidence.iter().collect()
        };
        let missing =
            task.requirements.iter().filter(|name| task.lack(name) == Some(Lack::Missing));
        let missing = missing.map(|name| {
            vec![span(WARN, "○"), plain(""), plain(name), plain(""), plain("required, not run yet")]
        });
        shown.into_iter().map(row).chain(missing).collect()
    }

    fn findings(&self) -> Vec<Vec<Span>> {
        let findings = self
            .task
            .findings
            .iter()
            .filter(|finding| self.depth != Depth::Status || finding.resolution.is_none());
        findings.map(|finding| finding_row(finding, |text| self.prose(text))).collect()
    }

    fn approvals(&self) -> Vec<Vec<Span>> {
        let standing = self.task.approvals.iter().filter(|approval| !approval.revoked);
        let rows = standing.map(|Approval { change, actor, at, .. }| {
            vec![span(ID, change.head.short()), span(DIM, relative(*at, self.now)), plain(actor)]
        });
        rows.collect()
    }

    fn decisions(&self) -> Vec<Vec<Span>> {
        let decisions = self
            .task
            .decisions
            .iter()
            .filter(|decision| self.depth != Depth::Status || !decision.revoked);
        let rows = decisions.map(|decision| {
            let (state, style) = if decision.revoked { ("revoked", DIM) } else { ("", PLAIN) };
            vec![
                span(ID, decision.id.short()),
                span(DIM, state),
                span(style, self.with_reason(&decision.text, &decision.why)),
            ]
        });
        rows.collect()
    }

    fn with_reason(&self, text: &str, why: &Option<String>) -> String {
        self.prose(&why.as_ref().map_or_else(|| text.into(), |why| format!("{text} ({why})")))
    }

    fn relations(&self) -> Vec<Vec<Span>> {
        let by_id: HashMap<_, _> = self.related.iter().map(|other| (other.id, other)).collect();
        let row = |(how, id): (&str, TaskId)| match by_id.get(&id) {
            Some(other) => vec![
                span(DIM, how),
                span(ID, id.short()),
                standing(other),
                plain(headline(&other.title, 100)),
            ],
            None => vec![
                span(DIM, how),
                span(ID, id.short()),
                plain(""),
                span(DIM, "deleted, or not fetched yet"),
            ],
        };
        relations(self.task, self.depth).map(row).collect()
    }

    fn turn(&self, turn: &Turn) -> Vec<Span> {
        let (state, words) = turn_state(turn);
        let session = clip(turn.session.as_deref().unwrap_or_default(), 12);
        vec![
            span(DIM, relative(turn.started_at, self.now)),
            span(DIM, session),
            state,
            plain(words),
        ]
    }

    fn conflicts(&self) -> Vec<Vec<Span>> {
        let rows = self.task.conflicts.iter().map(|conflict| {
            let value =
                conflict.value.as_str().map_or_else(|| conflict.value.to_string(), String::from);
            vec![
                span(WARN, conflict.field),
                span(DIM, format!("{}, {}", conflict.actor, relative(conflict.at, self.now))),
                plain(self.prose(&value)),
            ]
        });
        rows.collect()
    }
}

pub fn finding_row(finding: &Finding, shorten: impl Fn(&str) -> String) -> Vec<Span> {
    let commit = finding.resolved_commit.as_ref().map(|commit| format!(" at {}", commit.short()));
    let state = match finding.resolution {
        Some(resolution) => span(DIM, format!("{resolution}{}", commit.unwrap_or_default())),
        None => span(BAD, "open"),
    };
    let why = finding.why.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
    vec![span(ID, finding.id.short()), state, plain(shorten(&(finding_text(finding) + &why)))]
}

fn turn_state(turn: &Turn) -> (Span, String) {
    let Some(result) = &turn.result else {
        return (plain("open"), turn.request.clone().unwrap_or_default());
    };
    let style = match result.status {
        TurnStatus::Completed => GOOD,
        TurnStatus::Failed => BAD,
        TurnStatus::NeedsInput => WARN,
        _ => DIM,
    };
    let request = turn.request.as_ref().map(|request| format!("{request} → ")).unwrap_or_default();
    let took = turn.attempt.as_ref().map(|it| format!("({}) ", super::run::usage(&it.usage)));
    (
        span(style, in_words(result.status)),
        format!("{request}{}{}", took.unwrap_or_default(), result.summary),
    )
}

/// What became of the task that a checkout has no more, and the way back to it.
pub fn former(FormerTask { task, parting, .. }: &FormerTask) -> String {
    let (id, title) = (task.id.short(), headline(&task.title, 50));
    let state = task
        .outcome
        .map_or_else(|| task.status.to_string(), |outcome| format!("closed as {outcome}"));
    match parting {
        Parting::Closed => {
            format!("{id} {title} was {state} here; `git workit reopen {id}` goes on with it.")
        }
        Parting::Lapsed => {
            format!(
                "The claim on {id} {title} lapsed; your next write here, or `git workit claim {id}`, takes it again."
            )
        }
        _ => format!(
            "{id} {title} is no longer bound here, and is {state}; `git workit log {id}` says why."
        ),
    }
}
