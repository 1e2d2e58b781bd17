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
        row("fetch-unchanged", |repo, _| timed([repo.git(&["fetch"])])),
        row("fetch", |repo, remote| {
            side(move |meter| {
                code::commit_change(&remote)?;
                meter.run(&repo.git(&["fetch"])).map(drop)
            })
        }),
        row("push", |repo, _| {
            side(move |meter| {
                code::commit_change(&repo)?;
                meter.run(&repo.git(&["push", "origin", "main:topic"])).map(drop)
            })
        }),
    ]
}

fn status(lab: &Lab) -> Result<Trial> {
    let (with, without) = (Store::USUAL.shared(lab)?, Store::EMPTY.untouched(lab)?);
    without.settle()?;
    Ok(Trial { ours: timed([with.git(&["status"])]), baseline: timed([without.git(&["status"])]) })
}

/// `work` is given a clone and its remote.
fn row(name: &str, work: fn(Repo, Repo) -> Side) -> Row {
    let prepare = move |lab: &Lab, store: Store| -> Result<Side> {
        let (repo, remote) = (store.untouched(lab)?, store.untouched(lab)?);
        set_origin(&repo, &remote)?;
        repo.git(&["fetch"]).run()?;
        Ok(work(repo, remote))
    };
    Row::new(format!("git/{name}"), BASELINE, [], move |lab| {
        Ok(Trial { ours: prepare(lab, Store::USUAL)?, baseline: prepare(lab, Store::EMPTY)? })
    })
}
