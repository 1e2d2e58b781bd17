//! The `.gitworkit` that a branch would give main.

use std::collections::HashMap;

use super::history::History;
use super::trials::Trials;
use super::{BranchReview, Member};
use crate::Result;
use crate::git::{Oid, View, tree};
use crate::store::{TEAM_FILE, TeamFile};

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
    let texts = history.memo.recall("merged rules", &questions, |open| {
        let view = View::raw(&history.scratch.objects);
        let text = |tree: Option<Oid>| {
            let Some(tree) = tree else { return Ok(Err(String::new())) };
            Ok(Ok(tree::read_file(view, tree, TEAM_FILE)?.unwrap_or_default()))
        };
        let heads = Vec::from_iter(open.iter().map(|(_, head)| *head));
        trials.merged_trees(&heads)?.into_iter().map(text).collect()
    })?;
    let parse =
        |(row, text): (usize, Result<Vec<u8>, _>)| Some((row, TeamFile::parse(&text.ok()?)));
    Ok(asking.into_iter().zip(texts).filter_map(parse).collect())
}
