//! The commits that a restack makes of its own.

use crate::git::{ByteSlice, Commit, Composer, Oid, Trial, parse_oid};
use crate::model::CommitId;
use crate::model::stage::RESTORE_TRAILER;
use crate::review::{BranchReview, Lost, SQUASH};
use crate::{Error, Result};

/// A commit whose change is that of the task's earlier landing.
pub(super) fn restoring(composer: &Composer, row: &BranchReview, lost: &Lost) -> Result<Oid> {
    let title = row.inner.task.as_ref().map(|it| it.state.brief.title.replace('\0', ""));
    let (title, landing) = (title.unwrap_or_default(), lost.landing);
    let message = format!("Restore “{title}”\n\n{RESTORE_TRAILER}: {landing}\n");
    let (tree, start) = (composer.read(lost.head)?.tree, composer.start(&lost.bases)?);
    Ok(composer.commit(tree, vec![start], composer.author.clone(), message.into())?)
}

/// One commit with the branch's own change, where its commits cannot be picked one by one.
pub(super) fn unmixed(
    composer: &Composer,
    row: &BranchReview,
    head: Oid,
    own: &[Oid],
) -> Result<Oid> {
    let (mut start, mut end) = (composer.start(&row.inner.work.bases)?, head);
    for link in row.inner.work.builds_on.iter().filter(|link| link.mixed) {
        let oid = |it: &Option<CommitId>| {
            parse_oid(head.kind(), it.as_ref()?.as_str()).filter(|&it| composer.read(it).is_ok())
        };
        let ends = oid(&link.from).zip(oid(&link.commit));
        let applied = |on| -> Result<Option<Oid>> {
            let Some((from, commit)) = ends else { return Ok(None) };
            let Trial::Clean(tree) = composer.apply(on, from, commit)? else { return Ok(None) };
            Ok(Some(composer.stand_in(tree, vec![on])?))
        };
        // What the branch lacks of that work, it has not removed, unless it has renamed that.
        if let Some((from, commit)) = ends
            && let Trial::Clean(_) = composer.apply(end, commit, from)?
        {
            end = applied(end)?.unwrap_or(end);
        }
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

/// Whether to pick `own` one by one would give `onto` something else than the branch's change: one
/// that takes back an earlier one would take the same change out of main too.
pub(super) fn changes_more(
    composer: &Composer,
    row: &BranchReview,
    onto: Oid,
    own: &[Oid],
) -> Result<bool> {
    let (Some(head), [_, _, ..]) = (row.commit(), own) else { return Ok(false) };
    let mut tip = onto;
    for &commit in own {
        let Trial::Clean(tree) = composer.pick(tip, commit)? else { return Ok(false) };
        tip = composer.stand_in(tree, vec![tip])?;
    }
    let whole = composer.apply(onto, composer.start(&row.inner.work.bases)?, head)?;
    let picked = composer.read(tip)?.tree;
    Ok(matches!(whole, Trial::Clean(tree) if tree != picked))
}
