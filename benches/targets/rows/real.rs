//! Reviews of a real project, if `WORKIT_BENCH_REPOSITORY` names one.

use super::Row;
use super::review::{GIT_LOOP, cold_drift, deltas_of};
use crate::beds::real::{DOCS, RealProject};
use crate::lab::Lab;
use crate::measure::{Trial, side, timed};
use crate::report::Target::Ratio;
use crate::{Result, process};

#[derive(Clone, Copy, PartialEq)]
enum Run {
    First,
    Repeated,
}

pub fn rows() -> Vec<Row> {
    let Some(project) = RealProject::named() else { return Vec::new() };
    let sparse = project.clone();
    let mut rows = vec![Row::new("real/deltas", GIT_LOOP, [Ratio(0.2)], move |lab| {
        Ok(deltas_of(sparse.sparse_branches(lab)?, DOCS))
    })];
    for (name, flags) in [("real/drift", &[][..]), ("real/drift-json", &["--json"])] {
        let project = project.clone();
        rows.push(Row::new(name, "`git log --raw`", [Ratio(2.5)], move |lab| {
            let repo = project.with_old_specs(lab)?;
            Ok(Trial {
                baseline: timed([repo.git(&["log", "--raw"])]),
                ours: cold_drift(repo, flags),
            })
        }));
    }
    if process::find("wt").is_some() {
        let runs = [("real/review", Run::First, 0.6), ("real/review-again", Run::Repeated, 0.25)];
        rows.extend(runs.map(|(name, run, target)| {
            let project = project.clone();
            Row::new(name, "`wt list`", [Ratio(target)], move |lab| review(lab, &project, run))
        }));
    }
    rows
}

/// Both programs keep a cache. On a first run neither has it.
fn review(lab: &Lab, project: &RealProject, run: Run) -> Result<Trial> {
    let main = project.largest_branches(lab)?.remove(0);
    let worktrunk = process::find("wt").ok_or("wt is not on the PATH")?;
    let ours = main.workit(&["review", "--json"]);
    let theirs = main.process(&worktrunk).args(&["list", "--format=json"]);
    let [ours, baseline] = [(ours, "workit/cache"), (theirs, "wt")].map(|(process, cache)| {
        let main = main.clone();
        side(move |meter| {
            if run == Run::First {
                main.drop_from_git_dir(cache)?;
            }
            meter.run(&process).map(drop)
        })
    });
    Ok(Trial { ours, baseline })
}
