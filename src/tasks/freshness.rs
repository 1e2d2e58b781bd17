//! What a task's evidence is compared with.

use std::cell::OnceCell;

use super::Tasks;
use crate::Result;
use crate::gate::checks;
use crate::git::{Worktree, parse_oid};
use crate::model::State;
use crate::model::evidence::{Evidence, Freshness, Verdict};
use crate::model::stage::Stage;
use crate::os::OrLog as _;
use crate::review::{ContentSource, FreshnessChecker};
use crate::store::{CheckoutBinding, checkout_id};

/// Every worktree with its binding, read when the first of some tasks needs them.
pub type Worktrees = OnceCell<Vec<(Worktree, CheckoutBinding)>>;

impl Tasks {
    /// Compares a task's evidence with the task's own checkout or branch.
    pub fn set_freshness_here(&self, state: &mut State, checkout: &CheckoutBinding) -> Result<()> {
        self.set_freshness_among(state, checkout, &Worktrees::new())
    }

    pub fn set_freshness_among(
        &self,
        state: &mut State,
        checkout: &CheckoutBinding,
        worktrees: &Worktrees,
    ) -> Result<()> {
        if state.record.evidence.iter().all(|evidence| evidence.content.is_none()) {
            return Ok(());
        }
        let source = self.source_of(state, checkout, worktrees)?;
        let Some(source) = source.or_else(|| self.submitted_source(state)) else { return Ok(()) };
        let (repo, scanner) = (self.repo(), self.repo().scanner()?);
        let unseen = |tested, head| repo.count_since(tested, head);
        repo.interpreted(|view| {
            let checker = FreshnessChecker::new(view, &scanner, source.clone());
            checker.set_freshness(&mut state.record, &unseen);
            self.mark_shortfalls(&mut state.record.evidence, &checker).or_log("main's rules");
            Ok(())
        })
    }

    /// Notes on each fresh pass why main's rules will not accept it, if they will not.
    fn mark_shortfalls(&self, all: &mut [Evidence], checker: &FreshnessChecker) -> Result<()> {
        let is_green =
            |it: &&mut Evidence| (it.result, it.freshness) == (Verdict::Passed, Freshness::Fresh);
        let green: Vec<_> = all.iter_mut().filter(is_green).collect();
        if green.is_empty() {
            return Ok(());
        }
        let rules = self.rules()?;
        for evidence in green {
            let rule = rules.check(&evidence.name, None)?;
            if rule.is_mains {
                let digests = checker.digests(evidence.fingerprints().map(|(scope, _)| scope));
                evidence.shortfall = checks::shortfall(&rule, evidence, &digests);
            }
        }
        Ok(())
    }

    pub fn source_here(&self) -> Result<ContentSource> {
        let repo = self.repo();
        Ok(ContentSource {
            head: repo.refs.head()?.commit,
            checkout: repo.work_dir.clone().map(|top| (repo.git_dir.clone(), top)),
        })
    }

    /// The checkout that a task is bound to, else its branch. One that is bound to nothing belongs
    /// where its latest evidence was recorded, and one that `land` closed at the commit that it tested.
    pub fn source_of(
        &self,
        state: &State,
        checkout: &CheckoutBinding,
        worktrees: &Worktrees,
    ) -> Result<Option<ContentSource>> {
        let store = &self.store;
        let landed =
            state.record.landed.as_ref().filter(|_| state.brief.stage == Some(Stage::Landed));
        let tested =
            landed.and_then(|it| parse_oid(self.repo().hash(), it.tested.as_ref()?.as_str()));
        if let Some(tested) = tested.filter(|_| state.brief.closure.is_some()) {
            return Ok(self.repo().objects.contains(tested).then(|| ContentSource::commit(tested)));
        }
        // A claim that has lapsed still says where the work is.
        let binding = state.brief.binding_at(self.now()).or(state.brief.bindings().next());
        let recorded_in =
            state.record.evidence.last().and_then(|evidence| evidence.actor.checkout.as_ref());
        let is_recorded_in =
            |git_dir| recorded_in.is_some() && checkout_id(git_dir).as_ref() == recorded_in;
        if binding
            .map_or_else(|| is_recorded_in(&self.repo().git_dir), |binding| checkout.holds(binding))
        {
            return self.source_here().map(Some);
        }
        if worktrees.get().is_none() && !store.is_standalone() {
            let all = store.bindings().of_worktrees(self.repo().worktrees()?)?;
            worktrees.get_or_init(|| all);
        }
        for (worktree, there) in worktrees.get().into_iter().flatten() {
            let Some(git_dir) = &worktree.git_dir else { continue };
            let is_its = match binding {
                Some(binding) => there.holds(binding),
                None => is_recorded_in(git_dir),
            };
            if is_its {
                return Ok(Some(ContentSource {
                    head: worktree.head.commit,
                    checkout: Some((git_dir.clone(), worktree.top.clone())),
                }));
            }
        }
        let checkout =
            binding.map(|binding| store.bindings().branch_holding(binding)).transpose()?.flatten();
        let Some(branch) = checkout.as_ref().and_then(CheckoutBinding::branch) else {
            return Ok(None);
        };
        let tip = self.repo().refs.find(format!("refs/heads/{branch}"))?;
        Ok(tip.map(ContentSource::commit))
    }
}
