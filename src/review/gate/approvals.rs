//! Whether enough reviewers have approved the change that a branch makes now.

use std::collections::BTreeSet;

use super::duties::Duty;
use crate::Result;
use crate::git::{Node, Oid, View};
use crate::model::approval::{Approval, Patch};
use crate::model::obstacle::Obstacle;
use crate::model::{CommitId, text};
use crate::review::history::History;
use crate::review::stacks::Stack;
use crate::store::Store;

pub fn patch(store: &Store, view: View, base: Oid, head: Oid) -> Result<Patch> {
    Ok(Patch {
        base: CommitId::new(base),
        head: CommitId::new(head),
        tree: view.commit(head)?.tree.to_string(),
        digest: text::hex(&store.repo().patch_digest(base, head, 1)?),
    })
}

/// The approvals that stand, from those who did none of the work. Several tasks may share the work
/// on a branch, but the author of a base may approve what is stacked on it.
pub fn standing<'a>(duties: &'a [Duty], stack: &Stack) -> Vec<(&'a Duty, &'a Approval)> {
    let is_author = |part, approval: &Approval| {
        let mut peers = duties.iter().filter(|duty| duty.is_whole && part_of(stack, duty) == part);
        peers.any(|duty| duty.state().record.trail.is_worker(&approval.actor))
    };
    let all = duties
        .iter()
        .flat_map(|duty| duty.state().record.approvals.iter().map(move |it| (duty, it)));
    all.filter(|(duty, it)| !it.revoked && !is_author(part_of(stack, duty), it)).collect()
}

/// The base that a task belongs to, or `None` for the row's own.
fn part_of<'a>(stack: &Stack<'a>, duty: &Duty) -> Option<&'a String> {
    let base = stack.bases.iter().find(|base| base.branch.place.has(duty.visit.task.id));
    base.map(|base| &base.branch.name)
}

/// What is missing for the row and each of its bases. An approval of a whole stack covers its parts.
pub fn lacking(
    store: &Store,
    history: &History,
    head: Node,
    stack: &Stack,
    duties: &[Duty],
    need: usize,
) -> Result<Vec<Obstacle>> {
    let Some(bottom) = history.fork(head, &[])? else { return Ok(Vec::new()) };
    let approvals = standing(duties, stack);
    let reviewers = |from: Node, to: Node| -> Result<BTreeSet<_>> {
        if approvals.is_empty() {
            return Ok(BTreeSet::new());
        }
        let change =
            patch(store, history.view, history.topology.id(from), history.topology.id(to))?;
        let fitting = approvals.iter().filter(|(_, it)| it.change.is_same_as(&change));
        Ok(fitting.map(|(_, it)| it.reviewer()).collect())
    };
    let (mut top, mut name, mut lacking) = (head, None, Vec::new());
    for below in stack.bases.iter().rev().map(Some).chain([None]) {
        let start = below.map_or(bottom, |base| base.fork);
        let mut have = reviewers(bottom, top)?;
        if have.len() >= need {
            break;
        }
        if below.is_some() {
            have.extend(reviewers(start, top)?);
        }
        if have.len() < need && start != top {
            let of_part =
                approvals.iter().filter(|(duty, _)| duty.is_whole && part_of(stack, duty) == name);
            let earlier: BTreeSet<_> = of_part.map(|(_, it)| it.reviewer()).collect();
            let outdated = earlier.difference(&have).count();
            lacking.push(Obstacle::Approval {
                base: name.cloned(),
                have: have.len(),
                need,
                outdated,
            });
        }
        (top, name) = (start, below.map(|base| &base.branch.name));
    }
    Ok(lacking)
}
