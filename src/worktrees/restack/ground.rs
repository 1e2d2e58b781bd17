//! What a branch's own commits go on, and what it leaves behind.

use crate::git::{Composer, Oid, Trial, parse_oid, tree};
use crate::model::CommitId;
use crate::model::lifecycle::Halt;
use crate::model::work::BuildsOn;
use crate::review::{BranchReview, Locator, onto_of, parents_of};
use crate::tasks::Tasks;
use crate::{Error, Result};

/// What a branch's own commits go on.
pub(super) struct Ground {
    pub onto: Oid,
    /// The commits of earlier tasks on the same branch, which move with it.
    pub riders: Vec<Oid>,
    /// The links that are as they should be.
    pub stays: Vec<BuildsOn>,
}

pub(super) fn ground(tasks: &Tasks, row: &BranchReview) -> Result<Ground> {
    let (repo, locator) = (tasks.repo(), Locator::new(&tasks.store)?);
    let (mut heads, mut riders, mut stays) = (Vec::new(), Vec::new(), Vec::new());
    let is_base = |link: &&BuildsOn| row.bases().any(|it| it == link.task);
    for link in row.inner.work.builds_on.iter().filter(is_base) {
        let (offer, base, parents, onto) = tasks.store.index(|index| {
            let base = index.snapshot(link.task)?;
            let (parents, onto) = (parents_of(index, &base.state)?, onto_of(index, &base.state)?);
            Ok((locator.offer_of(index, &base)?, base.state, parents, onto))
        })?;
        let mut above = parents.iter().map(|(_, parent)| parent).chain([&base]);
        let stay = base.record.trail.last_stay();
        let shares_branch =
            stay.is_some_and(|stay| row.inner.place.iter().any(|it| it.holds(&stay.binding)));
        if above.any(|it| it.halt() == Some(Halt::Stopped)) {
            continue;
        } else if tasks.trunk(None, onto.as_deref())?.main.branch != row.onto {
            // A backport lands its own copies.
            let copies = row.inner.work.copies.iter().filter(|(task, _)| *task == link.task);
            riders.extend(copies.map(|&(_, commit)| commit));
            stays.push(link.clone());
            continue;
        }
        match (
            ends(tasks, link).filter(|_| shares_branch && !link.mixed),
            offer.and_then(|it| it.head),
        ) {
            (Some(_), _) if base.record.work.builds_on.iter().any(|it| it.mixed) => {
                let task = link.task.short();
                return Err(Error::invalid(
                    format!(
                        "task {task}, earlier on this branch, has other work folded into its own"
                    ),
                    "give that task a branch with `git workit claim TASK --worktree`, and restack it there first",
                ));
            }
            // They are on no other branch, so none of them may be left behind.
            (Some((from, commit)), _) => {
                riders.extend(repo.commits_between(&[from], commit, "--no-merges")?)
            }
            (_, Some(head)) => {
                stays.extend(
                    ends(tasks, link)
                        .filter(|&(_, it)| !link.mixed && repo.is_ancestor(it, head))
                        .map(|_| link.clone()),
                );
                heads.push(head);
            }
            _ => {
                let message = format!(
                    "the commits of task {}, which it builds on, are not here",
                    link.task.short()
                );
                return Err(Error::invalid(
                    message,
                    "have its author run `git workit submit --push`, then `git fetch`",
                ));
            }
        }
    }
    let top = heads.iter().copied().find(|&top| heads.iter().all(|&it| repo.is_ancestor(it, top)));
    let onto = match top {
        None if heads.is_empty() => tasks.trunk(None, Some(&row.onto))?.base,
        top => top.ok_or_else(|| {
            let message = format!("{} builds on tasks that do not build on each other", row.name());
            Error::invalid(message, "restack it once all but one of them have landed")
        })?,
    };
    Ok(Ground { onto, riders, stays })
}

/// `onto`, merged with main if it lacks landed work that the branch changes. A removal of that work
/// would come out empty, and be dropped.
pub(super) fn with_main(
    tasks: &Tasks,
    composer: &Composer,
    row: &BranchReview,
    onto: Oid,
) -> Result<Oid> {
    let (repo, work) = (tasks.repo(), &row.inner.work);
    let main = tasks.trunk(None, Some(&row.onto))?.base;
    if repo.is_ancestor(main, onto) {
        return Ok(onto);
    }
    let is_landed = |&base: &Oid| {
        let mut links = work.builds_on.iter().filter(|link| row.bases().all(|it| it != link.task));
        repo.is_ancestor(base, main) || links.any(|it| it.commit == Some(CommitId::new(base)))
    };
    let changed = |old, new| -> Result<_> {
        let (old, new) = (composer.read(old)?.tree, composer.read(new)?.tree);
        Ok(tree::Reader::default().changed_paths(composer.view(), old, new)?)
    };
    let own = changed(composer.start(&work.bases)?, row.commit().unwrap_or(onto))?;
    let mut is_needed = false;
    for &base in work.bases.iter().filter(|&it| is_landed(it) && !repo.is_ancestor(*it, onto)) {
        is_needed |= !changed(onto, base)?.is_disjoint(&own);
    }
    if !is_needed {
        return Ok(onto);
    }
    let Trial::Clean(tree) = composer.merge(onto, main, &[])? else {
        let message =
            format!("{} needs both {} and its base, which conflict", row.name(), row.onto);
        return Err(Error::invalid(message, "have the base restacked and submitted first"));
    };
    let message = format!("Merge {}\n", row.onto);
    let merge = composer.commit(tree, vec![onto, main], composer.author.clone(), message.into())?;
    composer.keep(onto, merge)?;
    Ok(merge)
}

/// Puts on a branch the commits of other tasks that only this one has, and is about to lose.
/// Nothing tells one that was left here by mistake from one that its author threw away.
pub(super) fn save_strays(tasks: &Tasks, row: &BranchReview, kept: &[Oid]) -> Result<Vec<String>> {
    let (repo, locator, mut names) = (tasks.repo(), Locator::new(&tasks.store)?, Vec::new());
    for link in &row.inner.work.builds_on {
        let base = tasks.store.index(|index| index.snapshot(link.task));
        let (Some((from, commit)), Ok(base)) = (ends(tasks, link), base) else { continue };
        let submitted = base.state.record.submission.as_ref();
        let submitted = submitted.and_then(|it| parse_oid(repo.hash(), it.head.as_str()));
        let tip = tasks.store.index(|index| locator.tip_of(index, &base))?;
        let tip = tip.filter(|it| !it.is_left_behind).and_then(|it| it.head);
        // An amend or a rebase keeps a commit's author, date and subject.
        let authors = |tip| -> Result<Vec<_>> {
            let commits = repo.commits_between(&[from], tip, "--no-merges")?.into_iter();
            commits.map(|it| Ok(repo.objects.commit(it)?.authorship())).collect()
        };
        let old = authors(commit)?;
        let count = |all: &[_], author| all.iter().filter(|it| *it == author).count();
        let has_all = |new: Vec<_>| old.iter().all(|it| count(&old, it) <= count(&new, it));
        let is_kept = kept.iter().any(|&it| repo.is_ancestor(commit, it))
            || submitted.into_iter().chain(tip).any(|it| authors(it).is_ok_and(has_all));
        names.extend((!is_kept).then(|| save(tasks, commit)).transpose()?);
    }
    Ok(names)
}

/// Names a branch that is at `commit`.
pub(super) fn save(tasks: &Tasks, commit: Oid) -> Result<String> {
    let name = format!("saved-{}", CommitId::new(commit).short());
    if tasks.repo().refs.find(format!("refs/heads/{name}"))?.is_none() {
        tasks.repo().create_branch(&name, commit)?;
    }
    Ok(name)
}

fn ends(tasks: &Tasks, link: &BuildsOn) -> Option<(Oid, Oid)> {
    let oid = |it: &Option<CommitId>| tasks.store.commit(it.as_ref()?);
    oid(&link.from).zip(oid(&link.commit))
}
