//! The commands that an agent runs on every turn, at every size of store.

use std::time::Duration;

use serde_json::json;

use super::Row;
use crate::Result;
use crate::beds::code::Project;
use crate::beds::store::{COMMON_WORD, Store};
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, at_once, side, timed};
use crate::process::Process;
use crate::report::Target;

pub const NOTE: &str = "The parser passes; the retry test is still flaky";

const STORES: [Store; 5] = [Store::SMALL, Store::USUAL, Store::REFTABLE, Store::HUGE, Store::LONG];
const WRITERS: usize = 16;
const NOTES_PER_WRITER: usize = 20;

#[derive(Clone, Copy)]
enum Work {
    Status,
    Show,
    Hook,
    List,
    Ready,
    Search,
    Inbox,
    Tree,
    Activity,
    Note,
}

impl Work {
    /// `Note` is last, so that the reads meet the same stores whichever rows were chosen.
    const ALL: [Self; 10] = [
        Self::Status,
        Self::Show,
        Self::Hook,
        Self::List,
        Self::Ready,
        Self::Search,
        Self::Inbox,
        Self::Tree,
        Self::Activity,
        Self::Note,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Status => "status",
            Self::Show => "show",
            Self::Hook => "hook",
            Self::List => "list",
            Self::Ready => "ready",
            Self::Search => "search",
            Self::Inbox => "inbox",
            Self::Tree => "tree",
            Self::Activity => "log-all",
            Self::Note => "note",
        }
    }

    fn side(self, repo: &Repo) -> Result<Side> {
        let command = repo.workit(&[self.name()]);
        Ok(timed([match self {
            Self::Status | Self::Show | Self::List | Self::Ready | Self::Inbox => command,
            Self::Tree => repo.workit(&["list", "--tree"]),
            Self::Activity => repo.workit(&["log", "--all"]),
            Self::Search => command.arg(COMMON_WORD),
            Self::Note => command.arg(NOTE),
            Self::Hook => {
                let cwd = repo.path.to_string_lossy();
                let input =
                    json!({"cwd": cwd, "session_id": "x", "hook_event_name": "SessionStart"});
                command.arg("session-start").stdin(&repo.lab.file(input.to_string())?)
            }
        }]))
    }

    fn against_git(self, store: Store) -> Row {
        let read = |repo: &Repo| Ok(timed([rev_parse(repo)]));
        let (label, baseline, ratio): (_, fn(&Repo) -> Result<Side>, _) = match self {
            Self::Status | Self::Show | Self::Hook => ("`git rev-parse HEAD`", read, 2.0),
            Self::List | Self::Ready | Self::Search => ("`git rev-parse HEAD`", read, 3.0),
            Self::Inbox | Self::Tree | Self::Activity => ("`git rev-parse HEAD`", read, 4.0),
            Self::Note => ("durable `rev-parse`, `commit-tree`, `update-ref`", git_append, 0.5),
        };
        let target = (store != Store::REFTABLE).then_some(Target::Ratio(ratio));
        Row::new(format!("{}/{}", self.name(), store.name), label, target, move |lab| {
            let repo = store.shared(lab)?;
            Ok(Trial { ours: self.side(&repo)?, baseline: baseline(&repo)? })
        })
    }

    fn against_small_store(self, store: Store) -> Row {
        let name = format!("growth/{}/{}", self.name(), store.name);
        Row::new(name, "the same at 10 tasks", [Target::Ratio(1.5)], move |lab| {
            let (large, small) = (store.shared(lab)?, Store::SMALL.shared(lab)?);
            Ok(Trial { ours: self.side(&large)?, baseline: self.side(&small)? })
        })
    }
}

pub fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for work in Work::ALL {
        rows.extend(STORES.map(|store| work.against_git(store)));
        rows.extend([Store::HUGE, Store::LONG].map(|store| work.against_small_store(store)));
    }
    let (judged, once) = ("`git rev-parse HEAD` twice, `git status`", [Target::Ratio(1.0)]);
    let soon = [Target::Time(Duration::from_secs(2))];
    rows.extend([
        Row::new("evidence/usual", judged, once, |lab| evidence(&Store::USUAL.private(lab)?)),
        Row::new("evidence/wide", judged, once, |lab| evidence(&Project::WIDE.worktrees(lab)?[0])),
        Row::new("writers", "one writer's 20 notes", soon, writers),
    ]);
    rows
}

fn rev_parse(repo: &Repo) -> Process {
    repo.git(&["rev-parse", "HEAD"])
}

fn git_append(repo: &Repo) -> Result<Side> {
    const LOG: &str = "refs/baseline/log";
    repo.git(&["update-ref", LOG, "HEAD"]).run()?;
    let tree = repo.git(&["mktree"]).text()?;
    let git = repo.git(&["-c", "core.fsync=loose-object,reference"]);
    Ok(side(move |meter| {
        let mut run = |arguments: &[&str]| meter.time(|| git.clone().args(arguments).text());
        let tip = run(&["rev-parse", LOG])?;
        let commit = run(&["commit-tree", &tree, "-p", &tip, "-m", NOTE])?;
        run(&["update-ref", LOG, &commit, &tip]).map(drop)
    }))
}

/// `status`, with evidence whose scope is the whole worktree.
fn evidence(repo: &Repo) -> Result<Trial> {
    repo.workit(&["start", "Keep the tests passing"]).run()?;
    repo.workit(&["require", "tests"]).run()?;
    repo.workit(&["check", "--name", "tests", "--", "true"]).run()?;
    repo.settle()?;
    Ok(Trial {
        ours: timed([repo.workit(&["status"])]),
        baseline: timed([rev_parse(repo), rev_parse(repo), repo.git(&["status", "--porcelain"])]),
    })
}

/// Rivals on one task. A refused note fails the row.
fn writers(lab: &Lab) -> Result<Trial> {
    let note = Store::PEER.private(lab)?.workit(&["note", NOTE]);
    let baseline = timed(vec![note.clone(); NOTES_PER_WRITER]);
    let ours = side(move |meter| {
        let note = meter.watch(&note);
        let write = || (0..NOTES_PER_WRITER).try_for_each(|_| note.run().map(drop));
        meter.time(|| at_once(WRITERS, write))
    });
    Ok(Trial { ours, baseline })
}
