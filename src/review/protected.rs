//! Which of the paths that only a person may let change a branch changes.

use std::collections::BTreeSet;

use super::gather::Gathered;
use super::history::History;
use super::trials::Trials;
use crate::Result;
use crate::git::{BString, Oid, Pathspec, View, tree};
use crate::model::GitPath;
use crate::settings::TEAM_FILE;

/// `patterns` are those of `workit.protect`.
pub fn changed(
    history: &History,
    trials: &Trials,
    patterns: &[Vec<String>],
    it: &Gathered,
) -> Result<Vec<GitPath>> {
    let Some(head) = it.branch.head else { return Ok(Vec::new()) };
    if patterns.is_empty() && !it.row.changes_rules() && !it.row.inner.work.is_stacked() {
        return Ok(Vec::new());
    }
    let (work, target) = (&it.row.inner.work, history.topology.id(history.target));
    let is_waiting = it.facts.links.iter().any(|link| !link.has_landed);
    let before = [&[target][..], if is_waiting { &work.borrowed[..] } else { &[] }].concat();
    // A merge takes an edit to wherever main has moved the file.
    let merge = it.merge(history).filter(|_| !patterns.is_empty() || it.row.changes_rules());
    let question = (&work.bases, head, merge.map(|pair| (pair, &before)), patterns);
    let mut answers = history.memo.recall("protected", &[question], |_| {
        let view = View::raw(&history.scratch.objects);
        let since = |start: &[Oid], tree| -> Result<BTreeSet<BString>> {
            let start = trials.tree(trials.start(start)?)?;
            Ok(tree::Reader::default().changed_paths(view, start, tree)?)
        };
        let mut paths = since(&work.bases, trials.tree(head)?)?;
        for merged in trials.merged_trees(merge.as_slice())?.into_iter().flatten() {
            paths.extend(since(&before, merged)?);
        }
        let lists = patterns.iter().map(|it| Pathspec::generous(it));
        let lists = lists.collect::<Result<Vec<_>, _>>()?;
        paths.retain(|path| {
            path == TEAM_FILE || lists.iter().any(|it| it.matches_submodule(path.as_ref()))
        });
        Ok(vec![Ok(Vec::from_iter(paths.into_iter().map(Vec::from)))])
    })?;
    Ok(answers.remove(0).iter().flatten().map(|path| GitPath::new(path)).collect())
}
