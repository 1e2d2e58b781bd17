//! Where a task's evidence is judged, and what then stands in the way of closing it.

use super::Workit;
use crate::Result;
use crate::git::{Oid, View};
use crate::model::lifecycle::Unmet;
use crate::model::{Record, State, TaskId, secrets};
use crate::review::{Judge, Place};
use crate::store::{Seat, checkout_id};

impl Workit {
    pub(super) fn unmet(
        &self,
        record: &Record,
        unclosed_children: &[TaskId],
    ) -> Result<Vec<Unmet>> {
        let command =
            |name: &String| Ok(self.store.check_command(name)?.map(|words| (name.clone(), words)));
        let commands: Vec<_> = record
            .requirements
            .iter()
            .filter_map(|name| command(name).transpose())
            .collect::<Result<_>>()?;
        let find = |name: &str| {
            commands.iter().find(|(known, _)| known == name).map(|(_, words)| words.clone())
        };
        // Masking is slow to start, and needed only where the command holds a secret.
        let as_recorded = |name: &str| {
            find(name).map(|words| match record.newest_evidence(name) {
                Some(evidence) if evidence.observed && evidence.command != words => {
                    secrets::mask_arguments(&words)
                }
                _ => words,
            })
        };
        Ok(record.unmet(unclosed_children, as_recorded))
    }

    pub(super) fn judge_here(&self, state: &mut State, seat: &Seat) -> Result<()> {
        if state.record.evidence.iter().all(|evidence| evidence.content.is_none()) {
            return Ok(());
        }
        let repo = &self.store.repo;
        let unseen = |tested, head| repo.count_since(tested, head);
        repo.interpreted(|view| self.judge(view, state, seat, None, &unseen))
    }

    /// Judges a task's evidence against `place`, or else against the task's own checkout or branch.
    pub(super) fn judge(
        &self,
        view: View,
        state: &mut State,
        seat: &Seat,
        place: Option<Place>,
        unseen: &dyn Fn(Oid, Oid) -> Option<u64>,
    ) -> Result<()> {
        let place = if place.is_some() { place } else { self.place_of(state, seat)? };
        if let Some(place) = place {
            Judge::new(view, &self.store.repo.scanner()?, place).judge(&mut state.record, unseen);
        }
        Ok(())
    }

    pub(super) fn place_here(&self) -> Result<Place> {
        let repo = &self.store.repo;
        Ok(Place {
            head: repo.refs.head()?.commit,
            checkout: repo.work_dir.clone().map(|top| (repo.git_dir.clone(), top)),
        })
    }

    /// The checkout that a task is bound to, else its branch. One that is bound to nothing belongs
    /// where its latest evidence was recorded.
    fn place_of(&self, state: &State, seat: &Seat) -> Result<Option<Place>> {
        let store = &self.store;
        let binding = state.brief.binding_at(self.now());
        let recorded_in =
            state.record.evidence.last().and_then(|evidence| evidence.actor.checkout.as_ref());
        let is_recorded_in =
            |git_dir| recorded_in.is_some() && checkout_id(git_dir).as_ref() == recorded_in;
        if binding
            .map_or_else(|| is_recorded_in(&store.repo.git_dir), |binding| seat.holds(binding))
        {
            return self.place_here().map(Some);
        }
        let worktrees = if store.is_standalone { Vec::new() } else { store.repo.worktrees()? };
        for worktree in &worktrees {
            let Some(git_dir) = &worktree.git_dir else { continue };
            let is_its = match binding {
                Some(binding) => store.seat_of_worktree(worktree)?.holds(binding),
                None => is_recorded_in(git_dir),
            };
            if is_its {
                return Ok(Some(Place {
                    head: worktree.head.commit,
                    checkout: Some((git_dir.clone(), worktree.top.clone())),
                }));
            }
        }
        let seat = binding.map(|binding| store.seat_of_binding(binding)).transpose()?.flatten();
        let Some(branch) = seat.as_ref().and_then(Seat::branch) else { return Ok(None) };
        let tip = store.repo.refs.find(format!("refs/heads/{branch}"))?;
        Ok(tip.map(|tip| Place { head: Some(tip), checkout: None }))
    }
}
