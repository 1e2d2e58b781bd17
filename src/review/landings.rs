//! What a landing brought to main, and the commits that have reverted one.

use std::collections::{BTreeMap, BTreeSet};

use super::{marks, provenance};
use crate::git::{ByteSlice, Commit, Composer, Oid, Trial};
use crate::model::stage::TASK_TRAILER;
use crate::model::{TaskId, Timestamp};
use crate::store::index::{Index, Link};
use crate::store::{LoadedTask, Main, Store};
use crate::{Error, Result};

/// Of the commits that speak of a revert, only the newest are looked into.
const MOST_REVERTS: usize = 100;
const NAMING: &str = "This reverts commit ";

/// The change from some commits to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub bases: Vec<Oid>,
    pub head: Oid,
}

/// What a task's latest landing brought. A merge by somebody else may have brought more with it.
pub fn gain(store: &Store, task: &LoadedTask) -> Result<Span> {
    let (record, view, id) = (&task.state.record, store.raw(), task.id.to_string());
    let missing = |what| Error::invalid(what, "`git fetch` brings main, once it has been pushed");
    let landed = record.landed.as_ref().ok_or_else(|| missing("the task has not landed"))?;
    let at = store.commit(&landed.commit).ok_or_else(|| missing("its landing is not here"))?;
    let is_its = |it: &Commit| it.trailers(TASK_TRAILER).contains(&id);
    let commit = view.commit(at)?;
    let mut parent = commit.parents.first().copied().unwrap_or(at);
    if is_its(&commit) {
        // A rebase makes a commit for each of the task's.
        while let (below, [_]) = (view.commit(parent)?, &commit.parents[..])
            && let (true, &[next]) = (is_its(&below), &below.parents[..])
        {
            parent = next;
        }
        return Ok(Span { bases: vec![parent], head: at });
    }
    let bases = record.landed_by.iter().flat_map(|(_, bases)| bases).map(|it| store.commit(it));
    let bases = bases.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
    let head = landed.head.as_ref().and_then(|it| store.commit(it));
    if let Some((bases, head)) = bases.zip(head) {
        return Ok(Span { bases, head });
    }
    match marks::of_change(store, parent, at)?.is_some_and(|it| record.marks.contains(&it)) {
        true => Ok(Span { bases: vec![parent], head: at }),
        false => Err(Error::invalid(
            format!("what task {} brought to main cannot be told here", task.id.short()),
            "do this in a clone that has the commit that was submitted",
        )),
    }
}

impl Span {
    /// Whether `commit` has none of it.
    pub fn is_out_of(&self, composer: &Composer, commit: Oid) -> Result<bool> {
        let without = composer.apply(commit, self.head, composer.start(&self.bases)?)?;
        Ok(without == Trial::Clean(composer.read(commit)?.tree))
    }
}

/// The tasks whose work `id` reverts: by the commits that its message names, or else by its change.
pub fn reverted_by(store: &Store, index: &Index, main: &Main, id: Oid) -> Result<BTreeSet<TaskId>> {
    let (commit, mut tasks) = (index.view.commit(id)?, BTreeSet::new());
    for named in named_in(store, index, &commit)? {
        // To revert a revert is to bring the work back.
        if named_in(store, index, &index.view.commit(named)?)?.is_empty() {
            let ties = provenance::tasks_of(store, index, Some(main), named)?.into_iter();
            tasks.extend(ties.map(|(task, _)| task));
        }
    }
    if let (true, Some(&parent)) = (tasks.is_empty(), commit.parents.first())
        && commit.subject().to_lowercase().starts_with("revert")
        && index.view.objects.contains(parent)
        && let Some(mark) = marks::of_change(store, id, parent)?
    {
        tasks.extend(index.linked_tasks(Link::Mark, &mark.0)?);
    }
    Ok(tasks)
}

fn named_in(store: &Store, index: &Index, commit: &Commit) -> Result<Vec<Oid>> {
    let message = commit.message.to_str_lossy();
    let names = message.split(NAMING).skip(1);
    let names = names.filter_map(|rest| rest.split(|c: char| !c.is_ascii_hexdigit()).next());
    let names = Vec::from_iter(names.filter(|it| it.len() >= 7).take(MOST_REVERTS));
    if names.is_empty() {
        return Ok(Vec::new());
    }
    Ok(store.repo().resolve_commits(index.view, &names)?.into_iter().flatten().collect())
}

/// Each task that has landed, with a plain commit since `since` that has taken some of that out of main.
pub fn reverts_on(
    store: &Store,
    index: &Index,
    main: &Main,
    since: Timestamp,
) -> Result<BTreeMap<TaskId, Oid>> {
    let (repo, mut found) = (store.repo(), BTreeMap::new());
    let tips = Vec::from_iter([main.commit].into_iter().chain(main.local));
    let mut undone = BTreeSet::new();
    for id in repo.commits_that_say("revert", &tips, since.seconds(), MOST_REVERTS)? {
        let commit = index.view.commit(id)?;
        if undone.contains(&id) || commit.parents.len() != 1 {
            continue;
        }
        undone.extend(named_in(store, index, &commit)?);
        let reverted = reverted_by(store, index, main, id)?;
        if reverted.is_empty() || is_of_revert_task(store, index, id)? {
            continue;
        }
        for task in reverted {
            let Ok(LoadedTask { state, .. }) = index.snapshot(task) else { continue };
            let landing = state.record.landed.and_then(|it| store.commit(&it.commit));
            // A branch may take back a commit of its own, and a task may land again.
            if landing.is_some_and(|at| !repo.is_ancestor(id, at) && repo.is_ancestor(at, id))
                && !is_back(store, &tips, id, commit.parents[0])?
            {
                found.entry(task).or_insert(id);
            }
        }
    }
    Ok(found)
}

/// Such a task says itself whose work it takes out, where several may share one commit.
fn is_of_revert_task(store: &Store, index: &Index, id: Oid) -> Result<bool> {
    let reverts = index.linked_tasks(Link::Reverts, "")?;
    Ok(provenance::tasks_of(store, index, None, id)?.iter().any(|(task, _)| reverts.contains(task)))
}

/// Whether each of `tips` that has `revert` has again what that took out.
fn is_back(store: &Store, tips: &[Oid], revert: Oid, before: Oid) -> Result<bool> {
    let (composer, span) =
        (store.repo().reading_composer()?, Span { bases: vec![before], head: revert });
    let mut with_it = tips.iter().filter(|&&tip| store.repo().is_ancestor(revert, tip));
    with_it.try_fold(true, |all, &tip| Ok(all && span.is_out_of(&composer, tip)?))
}
