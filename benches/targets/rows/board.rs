//! How the time to write the board grows.

use std::fs;

use super::Row;
use super::land::project;
use crate::Result;
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, timed};
use crate::report::Target::Ratio;

const TASKS: usize = 700;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("board/chain", "700 tasks with no needs", [Ratio(2.0)], |lab| {
            Ok(Trial { ours: plan(lab, true)?, baseline: plan(lab, false)? })
        }),
        Row::new("board/worktrees", "a tenth of the worktrees", [Ratio(12.0)], |lab| {
            Ok(Trial { ours: worktrees(lab, 200)?, baseline: worktrees(lab, 20)? })
        }),
    ]
}

fn written(repo: &Repo) -> Side {
    timed([repo.workit(&["board", "--out", "-"])])
}

fn plan(lab: &Lab, is_chain: bool) -> Result<Side> {
    let item = |n: usize| match is_chain && n > 0 {
        true => format!("- [ ] T{n} Step {n} (depends on T{})\n", n - 1),
        false => format!("- [ ] T{n} Step {n}\n"),
    };
    let (repo, file) = (project(lab)?, lab.file(String::from_iter((0..TASKS).map(item)))?);
    repo.workit(&["import", "markdown"]).arg(file).run()?;
    Ok(written(&repo))
}

/// Each has a commit, and a task with evidence.
fn worktrees(lab: &Lab, count: usize) -> Result<Side> {
    let main = project(lab)?;
    for n in 0..count {
        let worktree = main.sibling(&format!("branch-{n}"));
        main.git(&["worktree", "add"]).arg(&worktree.path).run()?;
        fs::write(worktree.path.join(format!("file-{n}")), "changed")?;
        worktree.git(&["commit", "-am", "Change"]).run()?;
        worktree.workit(&["check"]).run()?;
        worktree.settle()?;
    }
    Ok(written(&main))
}
