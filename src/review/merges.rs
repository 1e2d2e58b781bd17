//! How each branch merges into what it would land on.

use super::gather::Gathered;
use super::history::History;
use super::trials::Trials;
use super::{Merge, Roster};
use crate::Result;
use crate::git::{Node, Oid, Trial};
use crate::model::obstacle::Obstacle;
use crate::model::{GitPath, secrets};

/// Sets how each branch merges into main, and into the local main if it would land on that.
pub(super) fn try_merges(
    history: &History,
    trials: &Trials,
    roster: &Roster,
    all: &mut [Gathered],
) -> Result<()> {
    let into_main = merges_into(history, trials, history.main, all)?;
    let is_local = history.target != history.main;
    let into_target = if is_local {
        merges_into(history, trials, history.target, all)?
    } else {
        into_main.clone()
    };
    let main = if is_local { &roster.main.branch } else { &roster.main.name };
    let paths =
        |paths: &[crate::git::BString]| Vec::from_iter(paths.iter().map(|path| GitPath::new(path)));
    for ((it, into_main), trial) in all.iter_mut().zip(into_main).zip(into_target) {
        (it.row.merge, it.row.conflicts) = match into_main {
            Some((_, Trial::Conflict(files))) => (Merge::Conflict, paths(&files)),
            Some((_, Trial::Failed)) => (Merge::Unknown, Vec::new()),
            _ => (if it.line.is_some() { Merge::Clean } else { Merge::Unknown }, Vec::new()),
        };
        match &trial {
            Some((_, Trial::Conflict(files))) => {
                it.row.inner.has_conflict = true;
                it.facts
                    .troubles
                    .push(Obstacle::Conflict { main: main.clone(), files: paths(files) });
            }
            Some((_, Trial::Failed)) => {
                let mut reason = format!("git could not merge it into {main} on trial");
                let said = history.scratch.drivers_said();
                reason.extend(
                    said.map(|it| format!("; a merge driver said: {}", secrets::mask(&it))),
                );
                it.facts.troubles.push(Obstacle::Unknown { reason });
            }
            _ => {}
        }
        it.trial = trial;
    }
    Ok(())
}

/// A base that has yet to land comes along. If that conflicts, the conflict is the base's own,
/// unless the branch's change has one too.
fn merges_into(
    history: &History,
    trials: &Trials,
    main: Node,
    all: &[Gathered],
) -> Result<Vec<Option<(Oid, Trial)>>> {
    let (topology, mut merges) = (&history.topology, vec![None; all.len()]);
    let in_main = topology.ancestors([main]);
    for is_alone in [false, true] {
        let (mut asked, mut pairs) = (Vec::new(), Vec::new());
        for (n, it) in all.iter().enumerate() {
            let Some(line) = it.line.as_ref().filter(|line| !in_main[line.head]) else { continue };
            let borrowed = &it.row.inner.work.borrowed[..];
            let has_landed = it.facts.links.iter().all(|link| link.has_landed);
            let is_due = match is_alone {
                false => {
                    !topology.ancestors([line.head])[main] || (has_landed && !borrowed.is_empty())
                }
                true => !has_landed && matches!(merges[n], Some((_, Trial::Conflict(_)))),
            };
            if is_due {
                let ours = trials
                    .with(topology.id(main), if is_alone || has_landed { borrowed } else { &[] })?;
                asked.push(n);
                pairs.push((ours, topology.id(line.head)));
            }
        }
        for ((n, (ours, _)), trial) in asked.into_iter().zip(&pairs).zip(trials.merge(&pairs)?) {
            merges[n] = Some((*ours, trial));
        }
    }
    Ok(merges)
}
