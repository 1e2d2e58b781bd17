//! What the usual store, here and on the remote, costs the user's own git.

use super::Row;
use super::remote::set_origin;
use crate::Result;
use crate::beds::code;
use crate::beds::store::Store;
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, side, timed};
use crate::report::Target::{self, Ratio};

const BASELINE: &str = "the same with no tasks";

pub fn rows() -> Vec<Row> {
    [
        Row::new("git/status", BASELINE, [], status),
        row("log", |repo, _| timed([repo.git(&["log", "-20"])])),
        // As on a terminal, where git reads the refs to name commits.
        row("log-decorated", |repo, _| timed([repo.git(&["log", "-20", "--decorate"])])),
        row("fetch-unchanged", fetch_unchanged),
        row("fetch", fetch),
        row("push", push),
    ]
    .into_iter()
    .chain(archived_rows("fetch-unchanged", fetch_unchanged))
    .chain(archived_rows("fetch", fetch))
    .chain(archived_rows("push", push))
    .chain(archived_rows("teammate-push", teammate_push))
    .chain(
        [archived_rows("log-all", log_all), archived_rows("idle-sync", idle_sync)]
            .into_iter()
            .map(|[_, grown]| grown),
    )
    .collect()
}

fn log_all(repo: Repo, _: Repo) -> Side {
    timed([repo.git(&["log", "--all", "-20"])])
}

fn idle_sync(repo: Repo, _: Repo) -> Side {
    timed([repo.workit(&["sync"])])
}

/// By somebody who has never fetched a task.
fn teammate_push(repo: Repo, remote: Repo) -> Side {
    let clone = Repo { path: repo.path.join("teammate"), ..repo.clone() };
    side(move |meter| {
        if !clone.path.exists() {
            repo.git(&["clone", "--no-local"]).arg(&remote.path).arg(&clone.path).run()?;
        }
        code::commit_change(&clone)?;
        meter.run(&clone.git(&["push", "origin", "main:topic"])).map(drop)
    })
}

fn fetch_unchanged(repo: Repo, _: Repo) -> Side {
    timed([repo.git(&["fetch"])])
}

fn fetch(repo: Repo, remote: Repo) -> Side {
    side(move |meter| {
        code::commit_change(&remote)?;
        meter.run(&repo.git(&["fetch"])).map(drop)
    })
}

fn push(repo: Repo, _: Repo) -> Side {
    side(move |meter| {
        code::commit_change(&repo)?;
        meter.run(&repo.git(&["push", "origin", "main:topic"])).map(drop)
    })
}

fn status(lab: &Lab) -> Result<Trial> {
    let (with, without) = (Store::USUAL.shared(lab)?, Store::EMPTY.untouched(lab)?);
    without.settle()?;
    Ok(Trial { ours: timed([with.git(&["status"])]), baseline: timed([without.git(&["status"])]) })
}

/// It is given a clone and its remote.
type Work = fn(Repo, Repo) -> Side;

fn row(name: &str, work: Work) -> Row {
    compare(format!("git/{name}"), BASELINE, [], [Store::USUAL, Store::EMPTY], work)
}

/// With all but 300 tasks archived, and then with ten times as many.
fn archived_rows(name: &str, work: Work) -> [Row; 2] {
    let (usual, huge) = (Store::ARCHIVED, Store::HUGE_ARCHIVED);
    [
        compare(format!("archived/{name}"), BASELINE, [Ratio(1.6)], [usual, Store::EMPTY], work),
        compare(
            format!("archived/growth/{name}"),
            "the same with 10,000",
            [Ratio(1.2)],
            [huge, usual],
            work,
        ),
    ]
}

fn compare(
    name: String,
    baseline: &'static str,
    targets: impl IntoIterator<Item = Target>,
    [ours, theirs]: [Store; 2],
    work: Work,
) -> Row {
    let prepare = move |lab: &Lab, store: Store| -> Result<Side> {
        let (repo, remote) = (store.untouched(lab)?, store.untouched(lab)?);
        set_origin(&repo, &remote)?;
        repo.git(&["fetch"]).run()?;
        Ok(work(repo, remote))
    };
    Row::new(name, baseline, targets, move |lab| {
        Ok(Trial { ours: prepare(lab, ours)?, baseline: prepare(lab, theirs)? })
    })
}
