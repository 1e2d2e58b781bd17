//! Deltas, reach and drift.

use super::Row;
use crate::Result;
use crate::beds::Dice;
use crate::beds::code::{self, Project, SPEC_ROOT, TIP_REFS};
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, side, timed};
use crate::report::Target::Ratio;

pub const GIT_LOOP: &str = "`merge-base`, `status` and three `diff`s a worktree";

const PAIRS: usize = 10_000;

pub fn rows() -> Vec<Row> {
    let cold = "its own cold run";
    vec![
        Row::new("deltas/worktrees", GIT_LOOP, [Ratio(0.2)], |lab| {
            Ok(deltas_of(Project::WORKTREES.worktrees(lab)?, SPEC_ROOT))
        }),
        Row::new("deltas/wide", "`git status` in each worktree", [], deltas_wide),
        Row::new("reach", "`git rev-list --parents`", [Ratio(1.5)], reach),
        Row::new("drift/cold", "`git log --raw`", [], drift_cold),
        Row::new("drift/warm", cold, [Ratio(0.1)], |lab| drift_after(lab, |_| Ok(()))),
        Row::new("drift/new-commit", cold, [Ratio(0.1)], |lab| {
            drift_after(lab, code::commit_change)
        }),
    ]
}

pub fn deltas_of(worktrees: Vec<Repo>, specs: &'static str) -> Trial {
    let ours = timed([worktrees[0].workit(&["deltas", "--json"])]);
    let baseline = side(move |meter| {
        meter.time(|| worktrees.iter().try_for_each(|worktree| deltas_with_git(worktree, specs)))
    });
    Trial { ours, baseline }
}

fn deltas_with_git(worktree: &Repo, specs: &str) -> Result {
    let base = worktree.git(&["merge-base", "main", "HEAD"]).text()?;
    worktree.git(&["status", "--porcelain", "--untracked-files=all", "--", specs]).run()?;
    for sides in [&[&base, "HEAD"][..], &[&base, "main"], &[&base]] {
        let diff = worktree.git(&["diff", "--name-status", "--find-renames"]);
        diff.args(sides).args(&["--", specs]).run()?;
    }
    Ok(())
}

/// `git diff COMMIT -- PATH` takes many seconds among 100,000 files, so the loop would flatter us.
fn deltas_wide(lab: &Lab) -> Result<Trial> {
    let worktrees = Project::WIDE.worktrees(lab)?;
    Ok(Trial {
        ours: timed([worktrees[0].workit(&["deltas", "--json"])]),
        baseline: timed(worktrees.iter().map(|worktree| worktree.git(&["status", "--porcelain"]))),
    })
}

fn reach(lab: &Lab) -> Result<Trial> {
    let repo = Project::HISTORY.with_tips(lab)?;
    let tip_lines = repo.git(&["for-each-ref", "--format=%(objectname)", TIP_REFS]).text()?;
    let commit_lines = repo.git(&["rev-list", "--all"]).text()?;
    let commits: Vec<_> = commit_lines.lines().collect();
    let mut dice = Dice::new(0);
    let tips = tip_lines.lines().cycle().take(PAIRS);
    let pairs: String = tips.map(|tip| format!("{} {tip}\n", dice.pick(&commits))).collect();
    let (pairs, tips) = (lab.file(pairs)?, lab.file(&tip_lines)?);
    Ok(Trial {
        ours: timed([repo.workit(&["reach", "--stdin", "--json"]).stdin(&pairs)]),
        baseline: timed([repo.git(&["rev-list", "--parents", "--stdin"]).stdin(&tips)]),
    })
}

fn drift_cold(lab: &Lab) -> Result<Trial> {
    let repo = Project::HISTORY.private(lab)?;
    Ok(Trial {
        baseline: timed([repo.git(&["log", "--raw"])]),
        ours: cold_drift(repo, &["--json"]),
    })
}

/// A warm run that follows `change`.
fn drift_after(lab: &Lab, change: fn(&Repo) -> Result) -> Result<Trial> {
    let repo = Project::HISTORY.private(lab)?;
    let drift = repo.workit(&["drift", "--json"]);
    drift.run()?;
    let ours = side(move |meter| {
        change(&repo)?;
        meter.run(&drift).map(drop)
    });
    Ok(Trial { ours, baseline: cold_drift(Project::HISTORY.private(lab)?, &["--json"]) })
}

pub fn cold_drift(repo: Repo, flags: &'static [&str]) -> Side {
    side(move |meter| {
        repo.drop_cache()?;
        meter.run(&repo.workit(&["drift"]).args(flags)).map(drop)
    })
}
