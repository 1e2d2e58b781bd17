//! Landing, and a check that need not run.

use std::fs;

use super::Row;
use crate::Result;
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, side, timed};
use crate::report::Target::Ratio;

const BRANCHES: usize = 16;
const FILES: usize = 200;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("land/16", "16 of `git merge`", [Ratio(2.0)], land),
        Row::new("land/queue", "a tenth of the branches", [Ratio(15.0)], |lab| {
            Ok(Trial { ours: queue(lab, 200)?, baseline: queue(lab, 20)? })
        }),
        Row::new("land/one-file", "a tenth of the branches", [Ratio(15.0)], |lab| {
            Ok(Trial { ours: one_file(lab, 150)?, baseline: one_file(lab, 15)? })
        }),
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

/// Makes so many submitted branches. `edit` gives each one's file and its new content.
fn submissions(main: &Repo, count: usize, edit: impl Fn(usize) -> (String, String)) -> Result {
    for (n, (file, content)) in (0..count).map(edit).enumerate() {
        main.git(&["switch", "-c", &format!("branch-{n}"), "main"]).run()?;
        fs::write(main.path.join(file), content)?;
        main.git(&["add", "."]).run()?;
        main.git(&["commit", "-m", "Change"]).run()?;
        main.workit(&["check"]).run()?;
        main.workit(&["submit"]).run()?;
    }
    main.git(&["switch", "main"]).run().map(drop)
}

/// Every tenth branch fails the check that main has gained since.
fn queue(lab: &Lab, count: usize) -> Result<Side> {
    let main = project(lab)?;
    let file = |n| if n % 10 == 5 { "bad".into() } else { format!("file-{n}") };
    submissions(&main, count, |n| (file(n), "changed".into()))?;
    main.git(&["config", "-f", ".gitworkit", "workit.check.tests", "test ! -e bad"]).run()?;
    main.git(&["commit", "-am", "Check"]).run()?;
    Ok(side(move |meter| {
        let copy = main.copy()?;
        copy.git(&["reset", "--hard"]).run()?;
        let refusing = ["-c", r#""$0" "$@"; test $? = 3"#].map(AsRef::as_ref);
        meter.run(&copy.workit(&["land", "--all"]).under("sh".as_ref(), &refusing)).map(drop)
    }))
}

/// A first review of branches that each edit another line of one file.
fn one_file(lab: &Lab, count: usize) -> Result<Side> {
    let lines =
        |edited| String::from_iter((0..FILES * 5).map(|n| format!("{n} {}\n", n == edited)));
    let main = project(lab)?;
    fs::write(main.path.join("file-0"), lines(usize::MAX))?;
    main.git(&["commit", "-am", "Lines"]).run()?;
    submissions(&main, count, |n| ("file-0".into(), lines(5 * n)))?;
    Ok(side(move |meter| {
        main.drop_cache()?;
        meter.run(&main.workit(&["review", "--json"])).map(drop)
    }))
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
