//! What a task's evidence is compared with, and what then stands in the way of closing it.

use std::collections::BTreeMap;

use super::Workit;
use crate::Result;
use crate::git::{Oid, View};
use crate::model::lifecycle::Unmet;
use crate::model::{Record, State, TaskId};
use crate::review::{ContentSource, FreshnessChecker};
use crate::store::{CheckoutBinding, checkout_id};

impl Workit {
    pub(super) fn unmet(
        &self,
        record: &Record,
        unclosed_children: &[TaskId],
    ) -> Result<Vec<Unmet>> {
        let mut commands = BTreeMap::new();
        for name in &record.requirements {
            if let Some(command) = self.store.settings().check_command(name)? {
                commands.insert(name.as_str(), command);
            }
        }
        Ok(record.unmet(unclosed_children, &commands))
    }

    pub(super) fn set_freshness_here(
        &self,
        state: &mut State,
        checkout: &CheckoutBinding,
    ) -> Result<()> {
        if state.record.evidence.iter().all(|evidence| evidence.content.is_none()) {
            return Ok(());
        }
        let repo = self.repo();
        let unseen = |tested, head| repo.count_since(tested, head);
        repo.interpreted(|view| self.set_freshness(view, state, checkout, None, &unseen))
    }

    /// Compares a task's evidence with `source`, or else against the task's own checkout or branch.
    pub(super) fn set_freshness(
        &self,
        view: View,
        state: &mut State,
        checkout: &CheckoutBinding,
        source: Option<ContentSource>,
        unseen: &dyn Fn(Oid, Oid) -> Option<u64>,
    ) -> Result<()> {
        let source = if source.is_some() { source } else { self.source_of(state, checkout)? };
        if let Some(source) = source {
            FreshnessChecker::new(view, &self.repo().scanner()?, source)
                .set_freshness(&mut state.record, unseen);
        }
        Ok(())
    }

    pub(super) fn source_here(&self) -> Result<ContentSource> {
        let repo = self.repo();
        Ok(ContentSource {
            head: repo.refs.head()?.commit,
            checkout: repo.work_dir.clone().map(|top| (repo.git_dir.clone(), top)),
        })
    }

    /// The checkout that a task is bound to, else its branch. One that is bound to nothing belongs
    /// where its latest evidence was recorded.
    fn source_of(
        &self,
        state: &State,
        checkout: &CheckoutBinding,
    ) -> Result<Option<ContentSource>> {
        let store = &self.store;
        let binding = state.brief.binding_at(self.now());
        let recorded_in =
            state.record.evidence.last().and_then(|evidence| evidence.actor.checkout.as_ref());
        let is_recorded_in =
            |git_dir| recorded_in.is_some() && checkout_id(git_dir).as_ref() == recorded_in;
        if binding
            .map_or_else(|| is_recorded_in(&self.repo().git_dir), |binding| checkout.holds(binding))
        {
            return self.source_here().map(Some);
        }
        let worktrees = if store.is_standalone() { Vec::new() } else { self.repo().worktrees()? };
        for worktree in &worktrees {
            let Some(git_dir) = &worktree.git_dir else { continue };
            let is_its = match binding {
                Some(binding) => store.bindings().of_worktree(worktree)?.holds(binding),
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
        Ok(tip.map(|tip| ContentSource { head: Some(tip), checkout: None }))
    }
}
