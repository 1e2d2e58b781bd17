//! Syncing the usual store. The remote is a folder, so that no network hides our own cost.

use super::Row;
use super::everyday::NOTE;
use crate::Result;
use crate::beds::store::{Store, TASK_REFSPEC, first_task};
use crate::lab::{Lab, Repo};
use crate::measure::{Trial, side, timed};
use crate::report::Target::Ratio;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("sync/unchanged", "`git ls-remote`", [Ratio(2.0)], unchanged),
        Row::new("sync/one-changed", "`git fetch` and `git push`", [Ratio(0.7)], one_changed),
        Row::new("sync/first-fetch", "`git fetch`", [Ratio(2.0)], first_fetch),
        Row::new("after-fetch", "the same `list`, undisturbed", [], after_fetch),
    ]
}

pub fn set_origin(repo: &Repo, remote: &Repo) -> Result {
    repo.git(&["remote", "add", "origin"]).arg(&remote.path).run().map(drop)
}

/// A store in use, and the remote that it has just synced with.
fn synced(lab: &Lab) -> Result<(Repo, Repo)> {
    let (repo, remote) = (Store::USUAL.private(lab)?, Store::USUAL.untouched(lab)?);
    set_origin(&repo, &remote)?;
    repo.workit(&["sync"]).run()?;
    Ok((repo, remote))
}

fn unchanged(lab: &Lab) -> Result<Trial> {
    let (repo, _) = synced(lab)?;
    Ok(Trial {
        ours: timed([repo.workit(&["sync"])]),
        baseline: timed([repo.git(&["ls-remote", "origin"])]),
    })
}

fn one_changed(lab: &Lab) -> Result<Trial> {
    let ((ours, _), (theirs, _)) = (synced(lab)?, synced(lab)?);
    Ok(Trial {
        ours: side(move |meter| {
            ours.workit(&["note", NOTE]).run()?;
            meter.run(&ours.workit(&["sync"])).map(drop)
        }),
        baseline: side(move |meter| {
            // Git refuses to fetch into a ref that is ahead, so the note comes in between.
            meter.run(&theirs.git(&["fetch", "origin", TASK_REFSPEC]))?;
            theirs.workit(&["note", NOTE]).run()?;
            meter.run(&theirs.git(&["push", "origin", TASK_REFSPEC])).map(drop)
        }),
    })
}

fn first_fetch(lab: &Lab) -> Result<Trial> {
    let remote = Store::USUAL.untouched(lab)?;
    let (ours, theirs) = (lab.private()?, lab.private()?);
    let our_fetch = ours.workit(&["fetch"]).arg(&remote.path);
    let their_fetch = theirs.git(&["fetch", "--quiet"]).arg(&remote.path).arg(TASK_REFSPEC);
    Ok(Trial {
        ours: side(move |meter| {
            ours.reset()?;
            meter.run(&our_fetch).map(drop)
        }),
        baseline: side(move |meter| {
            theirs.reset()?;
            meter.run(&their_fetch).map(drop)
        }),
    })
}

/// The first command after plain git has moved a task's ref.
fn after_fetch(lab: &Lab) -> Result<Trial> {
    let (repo, remote) = synced(lab)?;
    let note = remote.workit(&["note", NOTE, "-t", &first_task()]);
    let ours = side(move |meter| {
        note.run()?;
        repo.git(&["fetch", "origin", TASK_REFSPEC]).run()?;
        meter.run(&repo.workit(&["list"])).map(drop)
    });
    Ok(Trial { ours, baseline: timed([Store::USUAL.shared(lab)?.workit(&["list"])]) })
}
