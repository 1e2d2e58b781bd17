//! The rows of a review: worktrees or revisions, each with its head and its merge base.

use std::path::Path;

use crate::Result;
use crate::git::{BString, Oid, Topology, View, Worktree};
use crate::store::Store;

/// What to review.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewOptions {
    /// What to compare with. The default is `workit.main`, the remote's HEAD, `main` or `master`.
    pub main: Option<String>,
    /// The revisions to cover. With none, every worktree is.
    pub revisions: Vec<String>,
}

pub struct Roster {
    pub main_name: String,
    pub main: Oid,
    pub members: Vec<Member>,
}

pub struct Member {
    pub worktree: Option<Worktree>,
    /// The branch, or a revision as it was typed.
    pub name: Option<BString>,
    pub head: Option<Oid>,
    /// The merge base, or why this row has no answer.
    pub base: Result<Oid, String>,
}

impl Member {
    pub fn is_merging(&self, hash: gix::hash::Kind) -> bool {
        self.worktree.as_ref().is_some_and(|worktree| !worktree.merge_heads(hash).is_empty())
    }

    /// The git folder and the top of a worktree that is still there.
    pub fn checkout(&self) -> Option<(&Path, &Path)> {
        self.worktree
            .as_ref()
            .and_then(|worktree| Some((worktree.git_dir.as_deref()?, &*worktree.top)))
    }
}

impl Roster {
    /// The members, with no bases yet.
    pub fn gather(store: &Store, view: View, options: &ReviewOptions) -> Result<Self> {
        let (main_name, main) = store.main_branch().commit(view, options.main.as_deref())?;
        let unplaced = |reason: &str| Err(reason.to_owned());
        let members = if options.revisions.is_empty() {
            let member = |worktree: Worktree| Member {
                name: worktree.head.branch.clone(),
                head: worktree.head.commit,
                base: match &worktree {
                    Worktree { git_dir: None, .. } => {
                        unplaced("its folder is gone, or is no longer this worktree")
                    }
                    _ => worktree
                        .head
                        .commit
                        .map_or_else(|| unplaced("its branch has no commit yet"), Ok),
                },
                worktree: Some(worktree),
            };
            store.repo().worktrees()?.into_iter().map(member).collect()
        } else {
            let names: Vec<_> = options.revisions.iter().map(String::as_str).collect();
            let member = |(name, head): (&&str, Option<Oid>)| Member {
                worktree: None,
                name: Some(
                    name.strip_prefix("refs/heads/")
                        .or(name.strip_prefix("refs/remotes/"))
                        .unwrap_or(name)
                        .into(),
                ),
                head,
                base: head.map_or_else(|| unplaced("it names no commit here"), Ok),
            };
            names.iter().zip(store.repo().resolve_commits(view, &names)?).map(member).collect()
        };
        Ok(Self { main_name, main, members })
    }

    /// Walks the union of all histories once, `extra` tips included, and finds each merge base.
    pub fn find_bases(
        &mut self,
        store: &Store,
        view: View,
        extra: impl IntoIterator<Item = Oid>,
    ) -> Result<Topology> {
        let sides = |member: &Member| -> Vec<Oid> {
            let merging = member
                .worktree
                .iter()
                .flat_map(|worktree| worktree.merge_heads(store.repo().hash()));
            member.head.into_iter().chain(merging).collect()
        };
        let sides: Vec<_> = self.members.iter().map(sides).collect();
        let tips =
            sides.iter().flatten().copied().chain(extra).filter(|&tip| view.commit(tip).is_ok());
        let topology = Topology::walk(&store.repo().git, tips.chain([self.main]))?;
        let main = topology.node(self.main)?;
        let unrelated = match view.shallow_boundary().next() {
            Some(_) => format!("it meets {} beyond this shallow clone, if at all", self.main_name),
            None => format!("it shares no history with {}", self.main_name),
        };
        for (member, sides) in
            self.members.iter_mut().zip(sides).filter(|(member, _)| member.base.is_ok())
        {
            let sides =
                sides.into_iter().map(|side| topology.node(side)).collect::<Result<Vec<_>, _>>();
            let base = sides
                .and_then(|sides| topology.merge_base(view, main, &sides))
                .map_err(|error| error.to_string());
            member.base = base.and_then(|base| {
                base.map(|base| topology.id(base)).ok_or_else(|| unrelated.clone())
            });
        }
        Ok(topology)
    }
}
