//! Landing, and a check that need not run.

use std::fs;

use super::Row;
use crate::Result;
use crate::lab::{Lab, Repo};
use crate::measure::{Trial, side, timed};
use crate::report::Target::Ratio;

const BRANCHES: usize = 16;
const FILES: usize = 200;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("land/16", "16 of `git merge`", [Ratio(2.0)], land),
        Row::new("check-reused", "`git rev-parse HEAD`, `git status`", [Ratio(4.0)], reused),
    ]
}

/// A small project whose main requires a check that does nothing.
pub fn project(lab: &Lab) -> Result<Repo> {
    let repo = lab.private()?;
    let repo = Repo { path: repo.path.join("main"), ..repo };
    fs::create_dir(&repo.path)?;
    repo.reset()?;
    for n in 0..FILES {
        fs::write(repo.path.join(format!("file-{n}")), format!("{n}\n").repeat(100))?;
    }
    fs::write(
        repo.path.join(".gitworkit"),
        "[workit]\nrequire = tests\n[workit \"check\"]\ntests = true\n",
    )?;
    repo.git(&["add", "."]).run()?;
    repo.git(&["commit", "-m", "Begin"]).run()?;
    Ok(repo)
}

/// Makes worktrees on new branches, each with a commit and, if asked, a submitted task.
fn branches(main: &Repo, round: usize, with_tasks: bool) -> Result<Vec<String>> {
    let names = Vec::from_iter((0..BRANCHES).map(|n| format!("round-{round}-{n}")));
    for (n, name) in names.iter().enumerate() {
        let worktree = main.sibling(name);
        main.git(&["worktree", "add"]).arg(&worktree.path).run()?;
        fs::write(worktree.path.join(format!("file-{n}")), name)?;
        worktree.git(&["commit", "-am", name]).run()?;
        if with_tasks {
            worktree.workit(&["check"]).run()?;
            worktree.workit(&["submit"]).run()?;
        }
    }
    Ok(names)
}

fn land(lab: &Lab) -> Result<Trial> {
    let [ours, baseline] =
        [(project(lab)?, true), (project(lab)?, false)].map(|(main, is_ours)| {
            let mut round = 0;
            side(move |meter| {
                round += 1;
                let names = branches(&main, round, is_ours)?;
                if is_ours {
                    meter.run(&main.workit(&["land", "--all", "--json"]))?;
                } else {
                    let merge = |name: &String| {
                        meter.run(&main.git(&["merge", "--no-edit", name])).map(drop)
                    };
                    names.iter().try_for_each(merge)?;
                }
                names
                    .iter()
                    .try_for_each(|name| main.git(&["worktree", "remove", name]).run().map(drop))?;
                main.git(&["branch", "-D"])
                    .args(&Vec::from_iter(names.iter().map(String::as_str)))
                    .run()
                    .map(drop)
            })
        });
    Ok(Trial { ours, baseline })
}

fn reused(lab: &Lab) -> Result<Trial> {
    let repo = project(lab)?;
    repo.settle()?;
    repo.workit(&["check"]).run()?;
    let baseline = timed([repo.git(&["rev-parse", "HEAD"]), repo.git(&["status", "--porcelain"])]);
    let ours = side(move |meter| {
        repo.workit(&["start", "Another task"]).run()?;
        meter.run(&repo.workit(&["check", "--reuse"])).map(drop)
    });
    Ok(Trial { ours, baseline })
}
