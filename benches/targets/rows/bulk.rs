//! Work on the whole store, and the first command after git has repacked it.

use super::Row;
use super::everyday::NOTE;
use crate::Result;
use crate::beds::store::{Store, TASK_REFS};
use crate::lab::{Lab, Repo};
use crate::measure::{Side, Trial, at_once, side, timed};
use crate::report::Target::{Megabytes, Ratio};

pub fn rows() -> Vec<Row> {
    let list_all = |store: Store| {
        let (name, baseline) = (format!("list-all/{}", store.name), "`for-each-ref` with subjects");
        let target = (store != Store::REFTABLE).then_some(Ratio(0.25));
        Row::new(name, baseline, target, move |lab| list_all(lab, store))
    };
    let rebuild = |store: Store| {
        let (name, baseline) = (format!("rebuild/{}", store.name), "`git log` of every event");
        let memory = (store != Store::HUGE).then_some(Megabytes(100));
        let targets = [Ratio(1.0)].into_iter().chain(memory);
        Row::new(name, baseline, targets, move |lab| rebuild(lab, store))
    };
    let mut rows = Vec::from([Store::USUAL, Store::REFTABLE, Store::HUGE].map(list_all));
    rows.extend([Store::USUAL, Store::HUGE, Store::LONG].map(rebuild));
    rows.push(Row::new("rebuild/16-readers", "one reader", [Ratio(1.5)], cold_readers));
    rows.push(Row::new("rebuild/turns", "a tenth of the turns", [Ratio(15.0)], |lab| {
        let (many, few) = (Store::TURNS.untouched(lab)?, Store::FEWER_TURNS.untouched(lab)?);
        Ok(Trial { ours: cold_lists(many, 1), baseline: cold_lists(few, 1) })
    }));
    rows.push(Row::new("import", "`git fast-import`", [Ratio(1.0)], import));
    rows.push(Row::new("after-gc", "the same `list`, undisturbed", [], after_gc));
    rows
}

fn list_all(lab: &Lab, store: Store) -> Result<Trial> {
    let repo = store.shared(lab)?;
    let format = "--format=%(refname) %(objectname) %(subject)";
    Ok(Trial {
        ours: timed([repo.workit(&["list", "--all", "--limit", "0", "--json"])]),
        baseline: timed([repo.git(&["for-each-ref", format, TASK_REFS])]),
    })
}

fn rebuild(lab: &Lab, store: Store) -> Result<Trial> {
    let repo = store.untouched(lab)?;
    let baseline = timed([repo.git(&["log", "--format=%H %P%n%B", "--glob", TASK_REFS])]);
    Ok(Trial { ours: cold_lists(repo, 1), baseline })
}

fn cold_readers(lab: &Lab) -> Result<Trial> {
    let repo = Store::USUAL.untouched(lab)?;
    Ok(Trial { ours: cold_lists(repo.clone(), 16), baseline: cold_lists(repo, 1) })
}

/// Several `list`s at once, with no index.
fn cold_lists(repo: Repo, readers: usize) -> Side {
    side(move |meter| {
        repo.drop_cache()?;
        let list = meter.watch(&repo.workit(&["list"]));
        meter.time(|| at_once(readers, || list.run().map(drop)))
    })
}

fn import(lab: &Lab) -> Result<Trial> {
    let events = lab.file(Store::USUAL.untouched(lab)?.workit(&["export"]).run()?)?;
    let stream = Store::USUAL.stream(lab)?;
    let (ours, theirs) = (lab.private()?, lab.private()?);
    Ok(Trial {
        ours: side(move |meter| {
            ours.reset()?;
            meter.run(&ours.workit(&["import", "events"]).arg(&events)).map(drop)
        }),
        baseline: side(move |meter| {
            theirs.reset()?;
            meter.run(&theirs.git(&["fast-import", "--quiet"]).stdin(&stream)).map(drop)
        }),
    })
}

fn after_gc(lab: &Lab) -> Result<Trial> {
    let repo = Store::USUAL.private(lab)?;
    let ours = side(move |meter| {
        // Without a loose ref to pack, `gc` would have less to disturb.
        repo.workit(&["note", NOTE]).run()?;
        repo.git(&["gc", "--quiet"]).run()?;
        meter.run(&repo.workit(&["list"])).map(drop)
    });
    Ok(Trial { ours, baseline: timed([Store::USUAL.shared(lab)?.workit(&["list"])]) })
}
