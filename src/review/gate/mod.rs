//! The one answer to "can this branch land, and if not, why?".

pub mod approvals;
pub(super) mod carried;
pub mod checks;
mod duties;
mod fixes;

use std::collections::{BTreeMap, BTreeSet};

use carried::Faulted;
pub use checks::CheckResult;
use checks::Runs;
use duties::{Demand, Duty};
use fixes::Whose;

use super::drift::left_behind::Forecast;
use super::freshness::Digests;
use super::history::{History, Line};
use super::place::Place;
use super::stacks::Stack;
use super::{BranchReview, Member, ReviewState};
use crate::Result;
use crate::git::refs::ReflogEntry;
use crate::git::{Node, Trial};
use crate::model::notice::Notice;
use crate::model::obstacle::{Obstacle, Shortfall, SpecLeftBehind};
use crate::model::stage::Stage;
use crate::model::{GitPath, TaskId, secrets};
use crate::rules::{CheckRule, Rules};
use crate::settings::TeamFile;
use crate::store::index::Index;
use crate::store::{LoadedTask, Main, Store};

/// What is the same for every branch.
pub(super) struct Gate<'a> {
    pub store: &'a Store,
    pub history: &'a History<'a>,
    pub main: &'a Main,
    /// Or why they cannot be read.
    pub rules: &'a Result<Rules<'a>, String>,
    pub faulted: Faulted<'a>,
}

/// One branch that has a history.
pub(super) struct Applicant<'a> {
    pub member: &'a Member,
    pub line: &'a Line,
    pub place: &'a Place,
    pub stack: &'a Stack<'a>,
    pub reflog: &'a [ReflogEntry],
    /// The `.gitworkit` that it would give main, if it changes that file.
    pub proposal: Option<&'a TeamFile>,
}

/// All that a branch has to meet.
pub(super) struct Terms {
    duties: Vec<Duty>,
    checks: BTreeMap<String, (Demand, CheckRule)>,
    approvals: usize,
    forbids_drift: bool,
    /// Why some of the terms are not known.
    doubts: Vec<String>,
    /// What would be wrong with main's rules once it had landed.
    flaw: Option<Obstacle>,
}

/// What was found out about a branch's content, once its terms were known.
pub(super) struct Survey<'a> {
    pub digests: &'a Digests,
    /// Its merge into what it would land on, unless it has all of that.
    pub trial: Option<&'a Trial>,
    /// The digests of that merge.
    pub merged: Option<&'a Digests>,
    /// Whether the remote's main has it, and not only the local one.
    pub is_pushed: bool,
    /// The drift that it would bring, if it has anything to land.
    pub forecast: Option<&'a Forecast>,
}

impl Terms {
    fn whole_tasks(&self) -> Vec<&LoadedTask> {
        self.duties.iter().filter(|duty| duty.is_whole).map(|duty| &duty.visit.task).collect()
    }

    /// The scopes in which the branch's content must be read.
    pub fn scopes(&self) -> BTreeSet<&[String]> {
        checks::scopes(self.checks.values().map(|(_, rule)| rule), &self.whole_tasks())
    }

    /// Those in which its merge with main must be.
    pub fn merge_scopes(&self) -> BTreeSet<&[String]> {
        checks::scopes(self.checks.values().map(|(_, rule)| rule), &[])
    }
}

impl Gate<'_> {
    pub fn terms(&self, index: &Index, applicant: &Applicant) -> Result<Terms> {
        let Applicant { member, line, place, stack, proposal, .. } = applicant;
        let duties = duties::gather(index, self.history, line, place, stack)?;
        let mut terms = Terms {
            duties,
            checks: BTreeMap::new(),
            approvals: 0,
            forbids_drift: false,
            doubts: Vec::new(),
            flaw: None,
        };
        let is_at_work = place.latest_task().is_some_and(|task| task.state.brief.closure.is_none());
        if self.history.is_in_main(line.head) && !is_at_work {
            return Ok(terms);
        }
        if let Some(first) = index.unreadable()?.first() {
            terms.doubts.push(format!(
                "a task that may be this branch's cannot be read: {}",
                first.message
            ));
        }
        let mut read_rules = || -> Result<(), String> {
            let mains = self.rules.as_ref().map_err(String::clone)?;
            let after = proposal.map(|file| mains.clone().and(file.clone()));
            let after = after.as_ref().unwrap_or(mains);
            terms.flaw = after.flaw().map(String::from).map(|reason| match mains.flaw() {
                Some(_) => Obstacle::BrokenRules { reason },
                None => Obstacle::BadRules { reason },
            });
            // Only the mend says what a broken rule was meant to ask.
            let rules = if mains.flaw().is_some() { after } else { mains };
            let mut demands =
                rules.required().into_iter().map(|name| (name, Demand::default())).collect();
            terms
                .duties
                .iter()
                .filter(|duty| duty.is_whole)
                .for_each(|duty| duty.add_demands(&mut demands));
            // A new task copies what is required, and must still be able to mend that.
            for (name, demand) in demands.into_iter().filter(|(name, _)| !rules.is_mistaken(name)) {
                let rule = rules.check(&name, member.head).map_err(|error| error.to_string())?;
                terms.checks.insert(name, (demand, rule));
            }
            terms.approvals = rules.approvals();
            terms.forbids_drift = rules.forbids_drift().map_err(|error| error.to_string())?;
            Ok(())
        };
        if let Err(reason) = read_rules() {
            terms.doubts.push(reason);
        }
        Ok(terms)
    }

    /// Gives the row its obstacles, notices and checks.
    pub fn judge(
        &self,
        index: &Index,
        row: &mut BranchReview,
        applicant: &Applicant,
        terms: &Terms,
        found: &Survey,
    ) -> Result<()> {
        let tasks = terms.whole_tasks();
        row.tasks = tasks.iter().map(|task| task.id).collect();
        row.notices =
            terms.duties.iter().filter(|duty| duty.is_whole).flat_map(Duty::notices).collect();
        row.obstacles = terms
            .doubts
            .iter()
            .map(|reason| Obstacle::Unknown { reason: reason.clone() })
            .collect();
        row.obstacles.extend(terms.flaw.clone());
        row.obstacles.extend(self.merge_obstacle(found.trial));
        row.obstacles.extend(self.task_obstacles(applicant, terms)?);
        let topology = &self.history.topology;
        let absorbed =
            Vec::from_iter(row.inner.absorbed.iter().filter_map(|&it| topology.node(it).ok()));
        let is_unlanded = |commit: Node| !topology.ancestors(absorbed.iter().copied())[commit];
        for task in terms.duties.iter().map(|duty| &duty.visit.task) {
            let whose = if applicant.place.has(task.id) { Whose::Own } else { Whose::Anothers };
            let line = applicant.line;
            row.obstacles.extend(fixes::unfixed(self.history, line, task, whose, is_unlanded));
        }
        for task in tasks.iter().filter(|it| it.state.brief.closure.is_none()) {
            let needs =
                index.unmet_needs(task.id)?.into_iter().filter(|it| !row.tasks.contains(it));
            row.notices.extend(needs.map(|need| Notice::Needs { task: task.id, need }));
        }
        self.judge_checks(index, row, terms, found)?;
        self.judge_submission(row, applicant);
        found.forecast.into_iter().for_each(|forecast| judge_drift(row, forecast, terms));
        if terms.approvals > 0 && !applicant.line.own.is_empty() && !row.landed {
            let (head, stack) = (applicant.line.head, applicant.stack);
            let lacking = approvals::lacking(
                self.store,
                self.history,
                head,
                stack,
                &terms.duties,
                terms.approvals,
            );
            row.obstacles.extend(lacking?);
        }
        row.notices.extend(row.changes_rules().then_some(Notice::RulesChanged));
        // A merge into the local main is not yet the team's word on the branch.
        let stage = applicant.place.latest_task().and_then(|task| task.state.brief.stage);
        let is_settled = found.is_pushed || stage == Some(Stage::Landed);
        if row.landed {
            row.obstacles.retain(|obstacle| outlasts_landing(obstacle, is_settled));
            row.notices.clear();
        }
        // Main itself has nothing to land, and so nothing to show.
        if row.inner.is_main && !row.inner.has_own_commits {
            let is_lack = |it: &Obstacle| matches!(it, Obstacle::Check { reason, .. } if *reason != Shortfall::Failed);
            row.obstacles.retain(|obstacle| !is_lack(obstacle));
        }
        Ok(())
    }

    fn merge_obstacle(&self, trial: Option<&Trial>) -> Option<Obstacle> {
        let is_local = self.history.target != self.history.main;
        let main = if is_local { &self.main.branch } else { &self.main.name }.clone();
        match trial? {
            Trial::Clean(_) => None,
            Trial::Conflict(paths) => Some(Obstacle::Conflict {
                main,
                files: paths.iter().map(|path| GitPath::new(path)).collect(),
            }),
            Trial::Failed => {
                let mut reason = format!("git could not merge it into {main} on trial");
                let said = self.history.scratch.drivers_said();
                reason.extend(
                    said.map(|it| format!("; a merge driver said: {}", secrets::mask(&it))),
                );
                Some(Obstacle::Unknown { reason })
            }
        }
    }

    fn task_obstacles(&self, applicant: &Applicant, terms: &Terms) -> Result<Vec<Obstacle>> {
        let Applicant { line, place, reflog, stack, .. } = applicant;
        let mut obstacles: Vec<_> = terms.duties.iter().flat_map(Duty::obstacles).collect();
        let mut tasks: BTreeMap<TaskId, _> =
            terms.duties.iter().map(|duty| (duty.visit.task.id, &duty.visit.task)).collect();
        for task in self.faulted.carried_by(line, place, reflog)? {
            if tasks.insert(task.id, task).is_none() {
                obstacles.extend(duties::findings(task, None));
            }
        }
        for obstacle in &mut obstacles {
            if let Obstacle::Finding { task, from, .. } = obstacle
                && !place.has(*task)
            {
                let stay = tasks[task].state.record.trail.last_stay();
                *from = stay.and_then(|stay| stay.binding.key.branch()).map(String::from);
            }
        }
        // Nobody can resolve a deleted finding, so a reviewer's later approval does.
        let approved_at =
            approvals::standing(&terms.duties, stack).iter().map(|(_, it)| it.at).max();
        obstacles.retain(|obstacle| match obstacle {
            Obstacle::Deleted { task } => {
                !line.own.is_empty() && approved_at < Some(tasks[task].state.brief.updated_at)
            }
            _ => true,
        });
        Ok(obstacles)
    }

    fn judge_checks(
        &self,
        index: &Index,
        row: &mut BranchReview,
        terms: &Terms,
        found: &Survey,
    ) -> Result<()> {
        let tasks = terms.whole_tasks();
        let runs = Runs::find(index, found.digests, &tasks)?;
        let mut checks = terms.checks.clone();
        row.inner.rules =
            checks.iter().map(|(name, (_, rule))| (name.clone(), rule.clone())).collect();
        // A failure on this very content is in the way even if nobody asked for that check.
        for name in runs.failing().into_iter().filter(|_| row.inner.has_own_commits) {
            checks.entry(name.into()).or_default();
        }
        row.checks = checks.iter().map(|(name, (_, rule))| runs.judge(name, rule)).collect();
        for (result, (demand, rule)) in row.checks.iter().zip(checks.into_values()) {
            let (name, evidence) = (result.name.clone(), result.evidence);
            row.notices.extend(result.flaky.then(|| Notice::Flaky { name: name.clone() }));
            let Demand { waived, dropped } = demand;
            match result.shortfall {
                Some(reason) => row.obstacles.push(Obstacle::Check {
                    name,
                    reason,
                    evidence,
                    command: rule.command,
                    waived,
                    dropped,
                }),
                None => row.notices.extend((!result.observed).then_some(Notice::Reported { name })),
            }
        }
        let merged = match found.trial {
            None if row.uncommitted.is_empty() => Some(found.digests),
            _ => found.merged,
        };
        if let Some(digests) = merged.filter(|_| !terms.checks.is_empty()) {
            let runs = Runs::find(index, digests, &tasks)?;
            row.merge_checked = terms
                .checks
                .iter()
                .all(|(name, (_, rule))| runs.judge(name, rule).shortfall.is_none());
        }
        Ok(())
    }

    /// What was fetched of a teammate's branch may be older than what they submitted.
    fn judge_submission(&self, row: &mut BranchReview, applicant: &Applicant) {
        let is_waiting = |task: &&LoadedTask| {
            matches!(task.state.brief.stage, Some(Stage::Submitted | Stage::Returned))
        };
        let Some(task) = applicant.place.latest_task().filter(is_waiting) else { return };
        let Some(submission) = &task.state.record.submission else { return };
        let is_queued = task.state.brief.stage == Some(Stage::Submitted);
        row.inner.submitted_at = is_queued.then_some(submission.at);
        let (history, line) = (self.history, applicant.line);
        let submitted = history.find(&submission.head);
        if submitted == Some(line.head) {
            return;
        }
        let doubt = applicant.member.found_by.as_ref().and_then(|_| {
            let offered = submitted.map(|commit| history.topology.ancestors([commit]));
            let Some(offered) = offered.filter(|offered| !offered[line.head]) else {
                return Some("which its branch here has not reached");
            };
            let earlier = task.state.record.evidence.iter().filter(|run| run.at < submission.at);
            let mut tested = earlier.filter_map(|run| history.find_in(line, run.head.as_ref()?));
            tested.any(|it| !offered[it]).then_some("without work that its branch here still holds")
        });
        let Some(doubt) = doubt else {
            let submitted = submission.head.clone();
            return row.notices.push(Notice::Moved { task: task.id, submitted });
        };
        let reason = format!("it was submitted at {}, {doubt}", submission.head.short());
        row.obstacles.push(Obstacle::Unknown { reason });
    }
}

fn judge_drift(row: &mut BranchReview, forecast: &Forecast, terms: &Terms) {
    let specs = forecast.specs.iter().map(|spec| SpecLeftBehind {
        node: spec.node.clone(),
        path: GitPath::new(&spec.path),
        commits: spec.commits,
        is_newer_on_main: spec.is_newer_on_main,
        files: spec.files.iter().map(|path| GitPath::new(path)).collect(),
    });
    row.inner.confirmed = forecast.confirmed.clone();
    let doubts = forecast.doubts.iter().map(|why| Notice::DriftUnknown { reason: why.clone() });
    if terms.forbids_drift {
        row.obstacles.extend(specs.map(Obstacle::Drift));
        row.obstacles.extend(doubts.map(|doubt| Obstacle::Unknown { reason: doubt.to_string() }));
    } else {
        row.notices.extend(specs.map(Notice::Drift).chain(doubts));
    }
}

/// Adds what any row can have in its way, with or without a history, and gives it its state.
pub(super) fn conclude(row: &mut BranchReview) {
    row.obstacles.extend(row.delta.error.clone().map(|reason| Obstacle::Error { reason }));
    if !row.uncommitted.is_empty() {
        row.obstacles.push(Obstacle::Dirty { files: row.uncommitted.clone() });
    }
    ReviewState::sort(&mut row.obstacles);
    row.state = ReviewState::of(row);
}

/// What is known to be wrong stays wrong on main. What was only not shown to be right is moot.
fn outlasts_landing(obstacle: &Obstacle, is_settled: bool) -> bool {
    match obstacle {
        Obstacle::Finding { waived, .. }
        | Obstacle::Check { reason: Shortfall::Failed, waived, .. } => {
            waived.is_none() || !is_settled
        }
        Obstacle::Check { .. } | Obstacle::Deleted { .. } => !is_settled,
        _ => false,
    }
}
