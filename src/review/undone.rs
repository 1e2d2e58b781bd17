//! Whether a merge would lose what a branch takes back.
//!
//! Once main has a copy of an earlier commit, a later one that undoes it is no difference from where
//! the branch began, and git's merge passes over it.

use std::collections::BTreeSet;

use super::Branch;
use super::gather::Gathered;
use super::history::{History, Line};
use super::owners::{self, Owners};
use super::trials::Trials;
use crate::Result;
use crate::git::{Oid, Trial};

pub fn lost_commit(history: &History, trials: &Trials, it: &Gathered) -> Result<Option<Oid>> {
    let (topology, work) = (&history.topology, &it.row.inner.work);
    let (Some((ours, Trial::Clean(_))), Some(head), [_, _, ..], Some(&base)) =
        (&it.trial, it.branch.head, &work.own[..], work.bases.first())
    else {
        return Ok(None);
    };
    let step = |&(commit, _): &(Oid, bool)| {
        let node = topology.node(commit).ok().filter(|&it| topology.parents(it).len() == 1)?;
        Some((topology.parents(node).next()?, node))
    };
    let steps = Vec::from_iter(work.own.iter().filter_map(step));
    let mut edits =
        history.edits(&[&steps[..], &[(topology.node(base)?, history.target)]].concat())?;
    let mains = edits.pop().and_then(Result::ok).unwrap_or_default();
    let mut touched = BTreeSet::new();
    for (&(parent, commit), edits) in steps.iter().zip(&edits) {
        let paths = edits.iter().flat_map(|it| it.keys()).filter(|it| mains.contains_key(*it));
        let is_suspect = paths.filter(|&path| !touched.insert(path)).count() > 0;
        let [parent, commit] = [parent, commit].map(|it| topology.id(it));
        if is_suspect
            && trials.holds(head, parent, commit)? == Some(true)
            && let Some(tree) = trials.merged_trees(&[(*ours, head)])?[0]
            && trials.holds(trials.stage(tree, vec![head])?, parent, commit)? == Some(false)
        {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

/// A commit of main that the branch has amended, so as to lack some of its change.
pub fn amended_main(
    owners: &Owners,
    trials: &Trials,
    branch: &Branch,
    line: &Line,
) -> Result<Option<Oid>> {
    let (history, reflog) = (owners.history, owners::reflog(owners.store, branch)?);
    let (topology, head) = (&history.topology, history.topology.id(line.head));
    for step in reflog.windows(2).filter(|step| step[1].is_amend()) {
        let old = step[0].new.and_then(|it| topology.node(it).ok());
        let Some(old) = old.filter(|&it| history.is_in_either_main(it)) else { continue };
        let Some(parent) = topology.parents(old).next() else { continue };
        if !topology.ancestors([line.head])[old]
            && trials.holds(head, topology.id(parent), topology.id(old))? == Some(false)
        {
            return Ok(Some(topology.id(old)));
        }
    }
    Ok(None)
}
