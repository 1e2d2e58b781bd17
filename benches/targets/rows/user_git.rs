//! What the usual store, here and on the remote, costs the user's own git.

use super::Row;
use super::remote::set_origin;
use crate::Result;
use crate::beds::code;
use crate::beds::store::Store;
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, side, timed};

const BASELINE: &str = "the same with no tasks";

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("git/status", BASELINE, [], status),
        row("log", |repo, _| timed([repo.git(&["log", "-20"])])),
        // As on a terminal, where git reads the refs to name commits.
        row("log-decorated", |repo, _| timed([repo.git(&["log", "-20", "--decorate"])])),
        row("fetch-unchanged", fetch_unchanged),
        row("fetch", fetch),
        row("push", push),
        tuned_row("fetch-unchanged", fetch_unchanged),
        tuned_row("fetch", fetch),
        tuned_row("push", push),
    ]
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
    row_after(format!("git/{name}"), |_, _| Ok(()), work)
}

/// With what the manual advises for a store of this size.
fn tuned_row(name: &str, work: Work) -> Row {
    let tune = |repo: &Repo, remote: &Repo| {
        repo.git(&["config", "fetch.hideRefs", "refs/workit"]).run()?;
        let write_graph =
            |end: &Repo| end.git(&["commit-graph", "write", "--reachable"]).run().map(drop);
        write_graph(repo).and_then(|()| write_graph(remote))
    };
    row_after(format!("git/tuned/{name}"), tune, work)
}

fn row_after(name: String, set_up: fn(&Repo, &Repo) -> Result, work: Work) -> Row {
    let prepare = move |lab: &Lab, store: Store| -> Result<Side> {
        let (repo, remote) = (store.untouched(lab)?, store.untouched(lab)?);
        set_origin(&repo, &remote)?;
        repo.git(&["fetch"]).run()?;
        set_up(&repo, &remote)?;
        Ok(work(repo, remote))
    };
    Row::new(name, BASELINE, [], move |lab| {
        Ok(Trial { ours: prepare(lab, Store::USUAL)?, baseline: prepare(lab, Store::EMPTY)? })
    })
}
