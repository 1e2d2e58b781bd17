//! Ending a task, with the outcome that it has earned.

use std::collections::{BTreeMap, BTreeSet};

use super::Tasks;
use super::write::{Fallback, Step, Target};
use crate::gate::{CheckResult, CheckRule, Runs, checks};
use crate::git::View;
use crate::model::binding::Key;
use crate::model::finding::Resolution;
use crate::model::lifecycle::{Closed, Lack, Outcome, Proof, Unmet};
use crate::model::stage::Landed;
use crate::model::{CommitId, Refusal, State, Task, TaskId};
use crate::os::OrLog as _;
use crate::review::{BranchReview, ContentSource, FreshnessChecker, with_evidence};
use crate::store::index::Link;
use crate::store::{Draft, LoadedTask};
use crate::{Error, Result};

/// How to close a task.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Close {
    /// `Limited` or `Stopped`, which nothing refuses. The other outcomes have to be earned.
    pub outcome: Option<Outcome>,
    /// Closing words, which `Limited` must have.
    pub summary: Option<String>,
    /// The commit to judge the evidence against, in place of the task's checkout or branch.
    pub at: Option<String>,
}

impl Tasks {
    pub fn close(&self, target: &Target, close: &Close) -> Result<Task> {
        let target = &target.writing(&["closed"]);
        if matches!(close.outcome, Some(Outcome::Verified | Outcome::Done)) {
            return Err(Error::invalid(
                "that outcome cannot be asked for",
                "a plain close earns it",
            ));
        }
        let (checkout, interpretation) =
            (self.store.bindings().here()?, self.repo().interpretation()?);
        let view = View::new(&self.repo().objects, &interpretation);
        let at = close.at.as_deref().map(|name| {
            self.repo().resolve_commits(view, &[name])?[0]
                .ok_or_else(|| Error::unknown("revision", name))
        });
        let at = at.transpose()?.map(ContentSource::commit);
        let offer = self.handed_in(target);
        let landed = offer.as_ref().and_then(|row| {
            let commit = CommitId::new(row.inner.landed_at?);
            Some(Landed { commit, head: row.head.clone(), tested: None })
        });
        // A close takes it out of the queue, and nobody would see that it never landed.
        let is_queued = offer.is_some_and(|row| row.has_work_to_land());
        let task = self.write(target, Fallback::LapsedClaim, |step| {
            let (brief, summary) = (&step.state.brief, close.summary.clone());
            if close.outcome == Some(Outcome::Stopped) {
                brief.expect_unclosed("close")?;
                return Ok(vec![Closed::new(Outcome::Stopped, summary).into()]);
            }
            let source = match &at {
                Some(at) => Some(at.clone()),
                None if step.state.record.requirements.is_empty() && brief.stage.is_none() => None,
                None => self
                    .source_of(step.state, &checkout, &Default::default())?
                    .or_else(|| self.submitted_source(step.state)),
            };
            let (unmet, proof) = self.weigh(step, view, source)?;
            let closed = Closed::decide(brief, close.outcome, summary, unmet, proof)?;
            if is_queued && close.outcome.is_none() && at.is_none() {
                return Err(Refusal::InQueue.into());
            }
            let landed = landed.clone().filter(|_| closed.waived.is_empty()).map(Draft::from);
            Ok([closed.into()].into_iter().chain(landed).collect())
        })?;
        if close.outcome == Some(Outcome::Stopped) {
            self.hold_below(task.id)?;
        }
        Ok(self.settling(self.noting_work(task)))
    }

    /// The gate's answer for the target's submission, if it has one.
    fn handed_in(&self, target: &Target) -> Option<BranchReview> {
        let (task, _) = self.pin(target, Fallback::LapsedClaim).ok()?;
        let row = task.state.brief.is_handed_in().then(|| self.review_offer_of(&task, "close"))?;
        row.or_log("looking for its landing")
    }

    /// The commit that was submitted, for a task whose branch is gone.
    pub(super) fn submitted_source(&self, state: &State) -> Option<ContentSource> {
        self.store.commit(&state.record.submission.as_ref()?.head).map(ContentSource::commit)
    }

    /// What refuses a plain close, and what it would rest on.
    fn weigh(
        &self,
        step: &Step,
        view: View,
        source: Option<ContentSource>,
    ) -> Result<(Vec<Unmet>, Proof)> {
        let mut task = step.index.load(step.task)?;
        let retired = self.retired(&task.state);
        task.state.record.requirements.retain(|name| !retired.contains(name));
        let mut doubts = Vec::new();
        let rules = self.rules_for(&task.state).unwrap_or_else(|error| {
            doubts.push(error.to_string());
            BTreeMap::new()
        });
        let results = match source.filter(|_| !task.state.record.requirements.is_empty()) {
            Some(source) => self.judge(step, view, source, &mut task, &rules)?,
            None => Vec::new(),
        };
        let record = &task.state.record;
        let result_of = |name: &str| results.iter().find(|result| result.name == name);
        let passed = |name: &str| result_of(name).filter(|result| result.shortfall.is_none());
        let mut unmet = self.unmet(
            task.id,
            &task.state,
            &step.index.linked_ids(Link::Parent, step.task, true)?,
        )?;
        unmet.retain(
            |unmet| !matches!(unmet, Unmet::Requirement { name, .. } if passed(name).is_some()),
        );

        let counting = record.counting_evidence();
        let is_observed = |name: &String| match passed(name) {
            Some(result) => result.observed,
            None => counting.get(name.as_str()).is_some_and(|evidence| evidence.observed),
        };
        let is_met = unmet.is_empty() && !record.requirements.is_empty();
        let has_children = !step.index.linked_ids(Link::Parent, step.task, false)?.is_empty();
        if has_children && self.spare_parent(&task.state, &mut unmet)? {
            return Ok((unmet, Proof::Unverified(Vec::new())));
        }
        let mains = results.iter().filter(|result| rules[&result.name].is_mains);
        doubts.extend(
            mains.filter_map(|result| Some(format!("{} {}", result.name, result.shortfall?))),
        );
        let is_verified =
            is_met && doubts.is_empty() && record.requirements.iter().all(is_observed);
        Ok((unmet, if is_verified { Proof::Verified } else { Proof::Unverified(doubts) }))
    }

    /// The rule for each check that the task or main requires. A task that requires none has none.
    fn rules_for(&self, state: &State) -> Result<BTreeMap<String, CheckRule>> {
        let own = &state.record.requirements;
        if own.is_empty() {
            return Ok(BTreeMap::new());
        }
        let rules = self.rules()?;
        let rule = |name: &String| {
            let mut rule = rules.check(name, None)?;
            rule.command = rule.command.or(self.store.settings().sound_check_command(name)?);
            Ok((name.clone(), rule))
        };
        rules.for_closing()?.union(own).map(rule).collect()
    }

    /// Sets the freshness of the task's evidence, and judges each check as the gate would.
    fn judge(
        &self,
        step: &Step,
        view: View,
        source: ContentSource,
        task: &mut LoadedTask,
        rules: &BTreeMap<String, CheckRule>,
    ) -> Result<Vec<CheckResult>> {
        let scanner = self.repo().scanner()?;
        let checker = FreshnessChecker::new(view, &scanner, source);
        checker.set_freshness(&mut task.state.record, &|_, _| None);
        let digests = checker.digests(checks::scopes(rules.values(), Some(&task.state.record)));
        let content = with_evidence(step.index, digests, Some(task.id))?;
        let runs = Runs::on(&content, Some((task.id, &task.state.record)));
        Ok(rules.iter().map(|(name, rule)| runs.judge(name, rule)).collect())
    }

    pub fn unmet(
        &self,
        task: TaskId,
        state: &State,
        unclosed_children: &[TaskId],
    ) -> Result<Vec<Unmet>> {
        let (record, mut unmet) = (&state.record, Vec::new());
        for name in &record.requirements {
            let by = |command| checks::lack((task, record), name, command);
            let mut lack = by(self.store.settings().sound_check_command(name)?);
            // A checkout that is behind main may have an older command than the one that counts.
            if lack == Some(Lack::OtherCommand)
                && let Some(rule) =
                    self.rules().and_then(|it| it.check(name, None)).or_log("main's rules")
                && rule.is_mains
                && rule.command.is_some()
            {
                lack = by(rule.command);
            }
            unmet.extend(lack.map(|reason| Unmet::Requirement { name: name.clone(), reason }));
        }
        let retired = if unmet.is_empty() { BTreeSet::new() } else { self.retired(state) };
        unmet.retain(|it| !matches!(it, Unmet::Requirement { name, .. } if retired.contains(name)));
        let set_aside =
            record.disputed_findings().filter(|it| it.resolution != Some(Resolution::Fixed));
        let findings = record.open_findings().chain(set_aside);
        unmet.extend(findings.map(|finding| Unmet::Finding { id: finding.id }));
        unmet.extend(unclosed_children.iter().map(|&id| Unmet::Child { id }));
        Ok(unmet)
    }

    /// What the task copied from main's rules, and main has dropped since.
    fn retired(&self, State { record, .. }: &State) -> BTreeSet<String> {
        let current = || self.rules().and_then(|rules| rules.for_closing()).or_log("main's rules");
        let current = (!record.required_by_rules.is_empty()).then(current).flatten();
        current.map(|names| &record.required_by_rules - &names).unwrap_or_default()
    }

    /// Takes the default checks off what a parent lacks, if it has no branch of its own: its children
    /// answer for the code. Says whether there were any.
    pub fn spare_parent(&self, state: &State, unmet: &mut Vec<Unmet>) -> Result<bool> {
        let is_on_main = |key: &Key| key.branch().is_some() && key.own_branch().is_none();
        if unmet.is_empty() || !state.record.trail.stays.keys().all(is_on_main) {
            return Ok(false);
        }
        let mut defaults = self.store.settings().default_requirements()?;
        defaults
            .extend(self.rules().or_log("main's rules").iter().flat_map(|rules| rules.required()));
        let before = unmet.len();
        unmet.retain(|unmet| match unmet {
            Unmet::Requirement { name, reason } => {
                *reason == Lack::Failed || !defaults.contains(name)
            }
            _ => true,
        });
        Ok(unmet.len() < before)
    }
}
