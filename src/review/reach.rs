//! Whether one commit is an ancestor of another, for many pairs in one walk.

use std::collections::HashMap;

use serde::Serialize;

use crate::Result;
use crate::git::{Repo, Topology, View};

/// The answer for one pair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reach {
    /// As it was asked.
    pub ancestor: String,
    /// As it was asked.
    pub descendant: String,
    /// What `git merge-base --is-ancestor` says, or `None` if this clone cannot tell.
    pub reachable: Option<bool>,
    /// Why it cannot.
    pub reason: Option<String>,
}

pub fn reach(repo: &Repo, view: View, pairs: &[(&str, &str)]) -> Result<Vec<Reach>> {
    let mut names: Vec<_> =
        pairs.iter().flat_map(|&(ancestor, descendant)| [ancestor, descendant]).collect();
    names.sort_unstable();
    names.dedup();
    let commits = repo.resolve_commits(view, &names)?;
    let topology = Topology::walk(&repo.git, commits.iter().flatten().copied())?;
    let node = |name: &str| match names.binary_search(&name).ok().and_then(|n| commits[n]) {
        Some(commit) => topology.node(commit).map_err(|error| error.to_string()),
        None => Err(format!("{name} is missing: it names no commit here")),
    };

    const BOUNDARY: usize = 0;
    let mut sets =
        vec![view.shallow_boundary().filter_map(|commit| topology.node(commit).ok()).collect()];
    let mut set_of = HashMap::new();
    let mut questions = Vec::new();
    let mut ask = |&(ancestor, descendant): &(&str, &str)| -> Result<usize, String> {
        let (ancestor, descendant) = (node(ancestor)?, node(descendant)?);
        let set = *set_of.entry(ancestor).or_insert_with(|| {
            sets.push(vec![ancestor]);
            sets.len() - 1
        });
        questions.extend([(set, descendant), (BOUNDARY, descendant)]);
        Ok(questions.len() - 2)
    };
    let asked: Vec<_> = pairs.iter().map(&mut ask).collect();
    let answers = topology.reaches(&sets, &questions);
    let answer = |(&(ancestor, descendant), asked): (&(&str, &str), Result<usize, String>)| {
        let reachable = asked.and_then(|n| match (answers[n], answers[n + 1]) {
            (false, true) => Err("the walk ran into the boundary of a shallow clone".into()),
            (reachable, _) => Ok(reachable),
        });
        Reach {
            ancestor: ancestor.into(),
            descendant: descendant.into(),
            reachable: reachable.as_ref().ok().copied(),
            reason: reachable.err(),
        }
    };
    Ok(pairs.iter().zip(asked).map(answer).collect())
}
