//! The `.gitworkit` that a branch would give main.

use std::collections::HashMap;

use super::history::History;
use super::trials::Trials;
use super::{BranchReview, Member};
use crate::Result;
use crate::git::{Oid, View};
use crate::settings::{TEAM_FILE, TeamFile};

impl BranchReview {
    pub(super) fn changes_rules(&self) -> bool {
        let mut paths = self.files.iter().flat_map(|file| file.paths());
        paths.any(|path| path.as_bytes() == TEAM_FILE.as_bytes())
    }
}

/// For each row that changes the file and merges cleanly, the file in that merge.
pub fn of(
    history: &History,
    trials: &Trials,
    rows: &[BranchReview],
    members: &[Member],
) -> Result<HashMap<usize, TeamFile>> {
    let target = history.topology.id(history.target);
    let proposing = rows.iter().filter(|row| !row.landed && row.changes_rules());
    let (asking, questions): (Vec<_>, Vec<_>) =
        proposing.filter_map(|row| Some((row.row, (target, members[row.row].head?)))).unzip();
    let files = history.memo.recall("merged rules", &questions, |open| {
        let view = View::raw(&history.scratch.objects);
        let read = |tree: Option<Oid>| {
            tree.map_or(Ok(Err(String::new())), |it| TeamFile::in_tree(view, it).map(Ok))
        };
        let heads = Vec::from_iter(open.iter().map(|(_, head)| *head));
        trials.merged_trees(&heads)?.into_iter().map(read).collect()
    })?;
    Ok(asking.into_iter().zip(files).filter_map(|(row, file)| Some((row, file.ok()?))).collect())
}
