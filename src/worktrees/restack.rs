//! Moving a task's own commits onto what it builds on today.

use serde::Serialize;

use crate::error::Fault;
use crate::git::{ByteSlice, Commit, Composer, IoContext, Oid, Trial, parse_oid};
use crate::model::lifecycle::Halt;
use crate::model::obstacle::Obstacle;
use crate::model::stage::{RESTORE_TRAILER, Stage};
use crate::model::text::some_of;
use crate::model::work::BuildsOn;
use crate::model::{CommitId, TaskId, secrets};
use crate::review::{
    Branch, BranchReview, Locator, Lost, SQUASH, onto_of, parents_of, restack_files,
};
use crate::tasks::Tasks;
use crate::{Error, Result, os};

/// What [`crate::Workit::restack`] did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RestackReport {
    /// The branches that it moved, in that order.
    pub restacked: Vec<Restacked>,
    /// The first thing that kept a branch from moving, where others did move.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// A branch that was moved.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Restacked {
    /// Its name.
    pub branch: String,
    /// Its task.
    pub task: Option<TaskId>,
    /// The commit that its own now start from.
    pub onto: CommitId,
    /// Its old tip, to which `git reset --keep` takes it back.
    pub was: CommitId,
    /// Its new tip.
    pub head: CommitId,
    /// The branches that it made, for other tasks' commits that were never submitted and that only
    /// this one had.
    pub saved: Vec<String>,
}

/// Moves the branch of the task that `name` finds, or this checkout's.
pub fn restack(tasks: &Tasks, name: Option<&str>) -> Result<RestackReport> {
    let worktree = match name {
        Some(name) => {
            let task =
                tasks.store.index(|index| index.snapshot(tasks.store.lookup(index).task(name)?))?;
            tasks.work_of(&task)?.and_then(|work| work.worktree)
        }
        None => tasks.repo().worktrees()?.into_iter().find(|it| Some(&*it.top) == tasks.top()),
    };
    let hint = "`git workit claim TASK --worktree` gives it one";
    let worktree =
        worktree.ok_or_else(|| Error::invalid("that branch has no worktree here", hint))?;
    let rows =
        tasks.ask_gate(&tasks.trunk(None, None)?.main, vec![Branch::of_worktree(worktree)])?;
    Ok(RestackReport { restacked: Vec::from_iter(move_branch(tasks, &rows[0])?), failure: None })
}

/// Moves each worktree's branch whose base has changed, the lowest first.
pub fn restack_all(tasks: &Tasks) -> Result<RestackReport> {
    let (mut report, mut tried) = (RestackReport::default(), Vec::new());
    loop {
        let worktrees = tasks.repo().worktrees()?.into_iter().map(Branch::of_worktree);
        let rows = tasks.ask_gate(&tasks.trunk(None, None)?.main, worktrees.collect())?;
        let is_due = |row: &&BranchReview| {
            let has_moved = |base| report.restacked.iter().any(|it| it.task == Some(base));
            !tried.contains(&row.path)
                && !row.landed
                && (has_old_base(row) || row.bases().any(has_moved))
        };
        let Some(row) = rows.iter().filter(is_due).min_by_key(|row| row.bases().count()) else {
            return Ok(report);
        };
        tried.push(row.path.clone());
        match move_branch(tasks, row) {
            Ok(moved) => report.restacked.extend(moved),
            Err(error) => drop(report.failure.get_or_insert(error)),
        }
        tasks.environment().check_cancelled()?;
    }
}

fn has_old_base(row: &BranchReview) -> bool {
    let asks_for_it = |it: &Obstacle| {
        matches!(
            it,
            Obstacle::BaseChanged { .. }
                | Obstacle::Reverted { .. }
                | Obstacle::Stopped { base: Some(_), .. }
        )
    };
    let has_landed =
        |link: &BuildsOn| link.commit.is_some() && row.bases().all(|it| it != link.task);
    row.obstacles.iter().any(asks_for_it) || row.inner.work.builds_on.iter().any(has_landed)
}

/// `None` if it is where it should be.
fn move_branch(tasks: &Tasks, row: &BranchReview) -> Result<Option<Restacked>> {
    let (repo, name, work) = (tasks.repo(), row.name(), &row.inner.work);
    let refuse =
        |why: String, hint| Err(Error::invalid(format!("{name} cannot be restacked: {why}"), hint));
    let (Some((git_dir, top)), Some(was), None) = (&row.inner.checkout, row.commit(), &row.error)
    else {
        return refuse(row.error.clone().unwrap_or_default(), "mend that, and run it again");
    };
    if row.inner.is_main || row.branch.is_none() {
        return refuse(
            "it is no branch of a task's own".into(),
            "run it in the task's worktree, or name the task",
        );
    } else if repo.worktrees()?.iter().any(|it| it.top == *top && it.is_busy()) {
        return refuse(
            "a rebase, a merge or the like is under way".into(),
            "finish that, or abort it",
        );
    } else if !row.uncommitted.is_empty() {
        return Err(
            Fault::CannotRestack { branch: name, files: some_of(&row.uncommitted, 3) }.into()
        );
    }
    let Ground { onto, riders, stays } = ground(tasks, row)?;
    let is_mixed = work.builds_on.iter().any(|link| link.mixed);
    if riders.is_empty() && work.bases == [onto] && !is_mixed && row.inner.reverted.is_none() {
        return Ok(None);
    }
    row.task_id().map(|task| tasks.note_work(task)).transpose()?;

    let saved = save_strays(tasks, row, &[&riders[..], &[onto]].concat())?;
    let author = tasks.store.identity().author_or_fail()?;
    let composer = repo.composer(&author.0, &author.1)?;
    // Where the branch itself is what main has lost, its own commits bring that back.
    let lost = row.inner.reverted.as_ref().filter(|it| it.head != was || work.own.is_empty());
    let restored = lost.map(|lost| restoring(&composer, row, lost)).transpose()?;
    let (mut picks, mut own) = (Vec::from_iter(restored.into_iter().chain(riders)), Vec::new());
    let mut is_whole = work.has_hidden_base;
    for &(commit, _) in &work.own {
        let Commit { parents, tree, .. } = composer.read(commit)?;
        match parents[..] {
            [] | [_] => own.push(commit),
            // To pick the other commits would lose what a merge has changed by hand.
            [ours, theirs] => is_whole |= composer.merge(ours, theirs, &[])? != Trial::Clean(tree),
            _ => is_whole = true,
        }
    }
    match is_whole {
        true => picks.push(unmixed(&composer, row, was, &own)?),
        false => picks.extend(own),
    }
    picks
        .iter()
        .filter(|&&it| !repo.objects.contains(it))
        .try_for_each(|&it| composer.keep(onto, it))?;

    let (there, [pending, receipt]) = (repo.checkout_at(top)?, restack_files(git_dir));
    let recorded = row.inner.task.iter().flat_map(|it| &it.state.record.work.builds_on);
    let leaving =
        recorded.chain(&work.builds_on).filter(|it| it.commit.is_some() && !stays.contains(it));
    let leaving = serde_json::to_vec(&Vec::from_iter(leaving)).expect("all keys are strings");
    std::fs::write(&pending, leaving).writing(&pending)?;
    let output = there.rebase(onto, &picks, [&pending, &receipt])?;
    if output.code != 0 {
        let said = output.said();
        let reason = said.lines().find(|it| it.starts_with("CONFLICT")).unwrap_or(said.trim());
        return Err(
            Fault::RestackStopped { top: top.clone(), reason: secrets::mask(reason) }.into()
        );
    }
    os::remove_if_present(&pending).removing(&pending)?;
    let head = there.refs.head()?.commit.unwrap_or(onto);
    row.task_id().map(|task| tasks.note_work(task)).transpose()?;

    let [onto, was, head] = [onto, was, head].map(CommitId::new);
    Ok((head != was).then(|| Restacked {
        branch: name,
        task: row.task_id(),
        onto,
        was,
        head,
        saved,
    }))
}

/// Puts on a branch the commits of other tasks that only this one has, and is about to lose.
/// Nothing tells one that was left here by mistake from one that its author threw away.
fn save_strays(tasks: &Tasks, row: &BranchReview, kept: &[Oid]) -> Result<Vec<String>> {
    let (repo, locator, mut names) = (tasks.repo(), Locator::new(&tasks.store)?, Vec::new());
    for link in &row.inner.work.builds_on {
        let base = tasks.store.index(|index| index.snapshot(link.task));
        let (Some((_, commit)), Ok(base)) = (ends(tasks, link), base) else { continue };
        let record = &base.state.record;
        let submitted = record.submission.iter().map(|it| &it.head).chain(&record.replaced);
        let submitted = submitted.filter_map(|it| parse_oid(repo.hash(), it.as_str()));
        let tip = tasks.store.index(|index| locator.tip_of(index, &base))?;
        let tip = tip.filter(|it| !it.is_left_behind).and_then(|it| it.head);
        let name = format!("saved-{}", CommitId::new(commit).short());
        let mut holders = submitted.chain(tip).chain(kept.iter().copied());
        if !holders.any(|it| repo.is_ancestor(commit, it)) {
            if repo.refs.find(format!("refs/heads/{name}"))?.is_none() {
                repo.create_branch(&name, commit)?;
            }
            names.push(name);
        }
    }
    Ok(names)
}

/// What a branch's own commits go on.
struct Ground {
    onto: Oid,
    /// The commits of earlier tasks on the same branch, which move with it.
    riders: Vec<Oid>,
    /// The links that are as they should be.
    stays: Vec<BuildsOn>,
}

fn ground(tasks: &Tasks, row: &BranchReview) -> Result<Ground> {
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
            (Some(_), _)
                if base
                    .record
                    .work
                    .builds_on
                    .iter()
                    .any(|it| it.mixed && !has_landed(tasks, it.task)) =>
            {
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

fn has_landed(tasks: &Tasks, task: TaskId) -> bool {
    let task = tasks.store.index(|index| index.snapshot(task));
    task.is_ok_and(|it| it.state.brief.stage == Some(Stage::Landed))
}

fn ends(tasks: &Tasks, link: &BuildsOn) -> Option<(Oid, Oid)> {
    let repo = tasks.repo();
    let oid = |it: &Option<CommitId>| {
        parse_oid(repo.hash(), it.as_ref()?.as_str()).filter(|&it| repo.objects.contains(it))
    };
    oid(&link.from).zip(oid(&link.commit))
}

/// A commit whose change is that of the task's earlier landing.
fn restoring(composer: &Composer, row: &BranchReview, lost: &Lost) -> Result<Oid> {
    let title = row.inner.task.as_ref().map(|it| it.state.brief.title.replace('\0', ""));
    let (title, landing) = (title.unwrap_or_default(), lost.landing);
    let message = format!("Restore “{title}”\n\n{RESTORE_TRAILER}: {landing}\n");
    let (tree, start) = (composer.read(lost.head)?.tree, composer.start(&lost.bases)?);
    Ok(composer.commit(tree, vec![start], composer.author.clone(), message.into())?)
}

/// One commit with the branch's own change, where its commits cannot be picked one by one.
fn unmixed(composer: &Composer, row: &BranchReview, head: Oid, own: &[Oid]) -> Result<Oid> {
    let (mut start, mut end) = (composer.start(&row.inner.work.bases)?, head);
    for link in row.inner.work.builds_on.iter().filter(|link| link.mixed) {
        let oid = |it: &Option<CommitId>| {
            parse_oid(head.kind(), it.as_ref()?.as_str()).filter(|&it| composer.read(it).is_ok())
        };
        let applied = |on| -> Result<Option<Oid>> {
            let Some((from, commit)) = oid(&link.from).zip(oid(&link.commit)) else {
                return Ok(None);
            };
            let Trial::Clean(tree) = composer.apply(on, from, commit)? else { return Ok(None) };
            Ok(Some(composer.stand_in(tree, vec![on])?))
        };
        // What the branch lacks of that work, it has not removed.
        end = applied(end)?.unwrap_or(end);
        start = applied(start)?.ok_or_else(|| {
            let message = format!("the work of task {} cannot be told apart from that of {}", link.task.short(), row.name());
            Error::invalid(message, "take it out by hand; if the task still waits for that one, have a reviewer run `git workit unlink`")
        })?;
    }
    let commits =
        own.iter().map(|&it| composer.read_as_text(it)).collect::<Result<Vec<Commit>, _>>()?;
    let texts = commits.iter().map(|it| {
        it.message.split_once_str(SQUASH).map_or(&it.message[..], |(text, _)| text).trim()
    });
    let mut message = Vec::from_iter(texts.filter(|it| !it.is_empty())).join(&b"\n\n"[..]);
    if message.is_empty() {
        message = row.name().into();
    }
    let author = commits.last().map_or(&composer.author, |it| &it.author).clone();
    Ok(composer.commit(composer.read(end)?.tree, vec![start], author, message.into())?)
}
