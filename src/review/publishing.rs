//! What must be taken out of a review before it leaves the machine.

use std::collections::BTreeSet;

use super::{BranchReview, Review};
use crate::Result;
use crate::git::{ByteSlice, View, parse_oid, tree};
use crate::model::obstacle::Obstacle;
use crate::model::{GitPath, Task};
use crate::store::{Search, Store, secrets_around};

/// Stands in a list of files for those that git does not track.
const UNTRACKED: &[u8] = b"untracked files";

/// The untracked files that were taken out of a review.
#[derive(Clone, Debug, Default)]
pub struct Withheld(BTreeSet<GitPath>);

impl Withheld {
    /// Takes their names out of a task too, whose stale evidence would list them.
    pub fn hide_in(&self, task: &mut Task) {
        let stale = task.evidence.iter_mut().filter_map(|evidence| evidence.stale.as_mut());
        stale.for_each(|stale| self.hide(&mut stale.files));
    }

    fn hide(&self, files: &mut Vec<GitPath>) {
        let before = files.len();
        files.retain(|file| !self.0.contains(file));
        files.extend((files.len() < before).then(|| GitPath::new(UNTRACKED)));
    }
}

pub fn withhold(store: &Store, view: View, review: &mut Review) -> Result<Withheld> {
    let own = review.rows().map(|row| untracked(store, view, row).map(Withheld));
    let own = own.collect::<Result<Vec<_>>>()?;
    for (row, own) in review.rows_mut().zip(&own) {
        row.delta.ops.retain(|op| !own.0.contains(&op.path));
    }
    let nodes = |row: &BranchReview| BTreeSet::from_iter(row.ops.iter().map(|it| it.node.clone()));
    let nodes = Vec::from_iter(review.rows().map(nodes));
    let secrets = secrets_around(&store.repo().top_or_home(), Search::Whole);
    for (n, row) in review.rows_mut().enumerate() {
        row.task.iter_mut().for_each(|task| own[n].hide_in(task));
        for obstacle in &mut row.obstacles {
            match obstacle {
                Obstacle::Dirty { files } => own[n].hide(files),
                // It may come from this clone's own settings, which nobody else has seen.
                Obstacle::Check { command: Some(words), .. } => {
                    *words = secrets.mask_arguments(words)
                }
                _ => {}
            }
        }
        row.advise_anybody();
        row.uncommitted.retain(|path| !own[n].0.contains(path));
        row.overlaps.retain_mut(|overlap| {
            let sides = [n, overlap.row];
            overlap.files.retain(|file| sides.iter().all(|&side| !own[side].0.contains(file)));
            overlap.specs.retain(|spec| sides.iter().all(|&side| nodes[side].contains(spec)));
            overlap.requirements.retain(|it| overlap.specs.contains(&it.spec));
            !(overlap.files.is_empty() && overlap.specs.is_empty() && overlap.conflicts.is_empty())
        });
    }
    Ok(Withheld(own.into_iter().flat_map(|own| own.0).collect()))
}

/// Those of its uncommitted files that are neither in its index nor in its head.
fn untracked(store: &Store, view: View, row: &BranchReview) -> Result<BTreeSet<GitPath>> {
    let Some((git_dir, _)) = row.inner.checkout.as_ref().filter(|_| !row.uncommitted.is_empty())
    else {
        return Ok(BTreeSet::new());
    };
    let head = row.head.as_ref().and_then(|head| parse_oid(view.objects.hash(), head.as_str()));
    let committed = match head {
        Some(head) => view.commit(head)?.tree,
        None => view.objects.empty_tree(),
    };
    let (tracked, mut reader) = (store.repo().tracked_in(git_dir)?, tree::Reader::default());
    let mut found = BTreeSet::new();
    for file in &row.uncommitted {
        let path = file.as_bytes().as_bstr();
        if tracked.blob(path).is_none() && reader.file(view, committed, path)?.is_none() {
            found.insert(file.clone());
        }
    }
    Ok(found)
}
