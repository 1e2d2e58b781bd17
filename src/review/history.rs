//! The commits that a review looks at, and which of them main has.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::git::{Commit, Node, Scratch, Topology, View, diff_tree, parse_oid};
use crate::model::CommitId;
use crate::store::Main;
use crate::store::cache::Memo;

/// A file's mode and id. The id is null where there is no file.
pub type Version = (u32, Vec<u8>);

/// The paths that differ between two commits, each with what the second has there.
pub type Edits = BTreeMap<Vec<u8>, Version>;

pub struct History<'a> {
    pub view: View<'a>,
    pub scratch: &'a Scratch,
    pub memo: &'a Memo<'a>,
    pub topology: Topology,
    pub main: Node,
    /// The local main, if it has commits that are not pushed.
    pub unpushed: Option<Node>,
    /// What a branch would land on: the local main if that is only ahead, else main.
    pub target: Node,
    /// The local main, if what it has beyond main counts for nothing.
    set_aside: Option<Node>,
    in_main: Vec<bool>,
    in_either_main: Vec<bool>,
}

/// A commit, with its ancestors that no main has.
#[derive(Clone, Debug)]
pub struct Line {
    pub head: Node,
    pub own: BTreeSet<Node>,
}

impl Line {
    pub fn shared_with<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Node> + Clone {
        self.own.intersection(&other.own).copied()
    }

    pub fn has(&self, other: &Self) -> bool {
        self.own.contains(&other.head)
    }
}

impl<'a> History<'a> {
    /// `topology` must hold main, and should hold the local main.
    pub fn new(
        view: View<'a>,
        scratch: &'a Scratch,
        memo: &'a Memo<'a>,
        topology: Topology,
        main: &Main,
    ) -> Result<Self> {
        let local = main
            .local
            .filter(|_| !main.is_local_set_aside)
            .and_then(|local| topology.node(local).ok());
        let set_aside =
            main.local.filter(|_| main.is_local_set_aside).and_then(|it| topology.node(it).ok());
        let main = topology.node(main.commit)?;
        let in_main = topology.ancestors([main]);
        let unpushed = local.filter(|&local| !in_main[local]);
        let in_local = unpushed.map(|local| topology.ancestors([local]));
        let target = unpushed.filter(|_| in_local.as_ref().is_some_and(|has| has[main]));
        let in_either_main = match in_local {
            Some(in_local) => in_main.iter().zip(in_local).map(|(a, b)| *a || b).collect(),
            None => in_main.clone(),
        };
        let target = target.unwrap_or(main);
        Ok(Self {
            view,
            scratch,
            memo,
            topology,
            main,
            unpushed,
            target,
            set_aside,
            in_main,
            in_either_main,
        })
    }

    pub fn mains(&self) -> impl Iterator<Item = Node> + use<> {
        [self.main].into_iter().chain(self.unpushed)
    }

    pub fn is_in_main(&self, node: Node) -> bool {
        self.in_main[node]
    }

    pub fn is_in_either_main(&self, node: Node) -> bool {
        self.in_either_main[node]
    }

    pub fn line(&self, head: Node) -> Line {
        Line { head, own: self.topology.only_in(head, &self.in_either_main) }
    }

    /// As [`Self::line`], counting the local main's commits too.
    pub fn unpushed_line(&self, head: Node) -> Line {
        Line { head, own: self.topology.only_in(head, &self.in_main) }
    }

    /// The commits of a line, parents first.
    pub fn in_order(&self, line: &Line) -> Vec<Node> {
        if line.own.len() < 2 {
            return line.own.iter().copied().collect();
        }
        self.topology.parents_first().0.iter().copied().filter(|it| line.own.contains(it)).collect()
    }

    /// Those of `commits` that none of the others reaches.
    pub fn newest(&self, commits: BTreeSet<Node>) -> Vec<Node> {
        let parents = commits.iter().flat_map(|&it| self.topology.parents(it));
        let below = (commits.len() > 1).then(|| self.topology.ancestors(parents));
        commits
            .iter()
            .copied()
            .filter(|&it| below.as_ref().is_none_or(|below| !below[it]))
            .collect()
    }

    /// The newest commit that a line has from a local main that is set aside, and that lacks it.
    pub fn set_aside_in(&self, line: &Line) -> Option<Node> {
        let local = self.line(self.set_aside?);
        self.topology.newest_of(local.shared_with(line)).filter(|_| !local.has(line))
    }

    /// The commit on main's line of first parents that brought in `commit`, which main must have.
    pub fn arrival_of(&self, commit: Node) -> Node {
        let has_it = self.topology.descendants(commit);
        let arrival = |main| self.first_parents(main).take_while(|&it| has_it[it]).last();
        self.mains().find_map(arrival).unwrap_or(commit)
    }

    /// Whether either main has a commit that an event names.
    pub fn has(&self, commit: &CommitId) -> bool {
        self.find(commit).is_some_and(|it| self.is_in_either_main(it))
    }

    /// A commit that an event names, if it is here.
    pub fn find(&self, commit: &CommitId) -> Option<Node> {
        self.topology.node(parse_oid(self.view.objects.hash(), commit.as_str())?).ok()
    }

    /// The same, if it is one of `line`'s own.
    pub fn find_in(&self, line: &Line, commit: &CommitId) -> Option<Node> {
        self.find(commit).filter(|it| line.own.contains(it))
    }

    pub fn commit(&self, node: Node) -> Result<Commit> {
        Ok(self.view.commit(self.topology.id(node))?)
    }

    /// Where `head` parts from the mains and from `others`.
    pub fn fork(&self, head: Node, others: &[Node]) -> Result<Option<Node>> {
        let others: Vec<_> = self.mains().chain(others.iter().copied()).collect();
        Ok(self.topology.merge_base(self.view, head, &others)?)
    }

    /// `node`, its first parent, and so on. A replaced commit can make a cycle of them.
    pub fn first_parents(&self, node: Node) -> impl Iterator<Item = Node> {
        let parent = |&node: &Node| self.topology.parents(node).next();
        std::iter::successors(Some(node), parent).take(self.topology.len())
    }

    /// What changes from the first to the second commit of each pair.
    pub fn edits(&self, pairs: &[(Node, Node)]) -> Result<Vec<Result<Edits, String>>> {
        let id = |node| self.topology.id(node);
        let pairs: Vec<_> = pairs.iter().map(|&(old, new)| (id(old), id(new))).collect();
        self.memo.recall("edits", &pairs, |open| {
            let trees =
                |&&(old, new): &&_| Ok((self.view.commit(old)?.tree, self.view.commit(new)?.tree));
            let trees = open.iter().map(trees).collect::<Result<Vec<_>>>()?;
            let diffs =
                diff_tree::diff_in_parallel(&self.scratch.reader, &trees, &["--no-renames"])?;
            let edit = |change: &diff_tree::Change| {
                (change.path.to_vec(), (change.new.mode, change.new.id.as_bytes().to_vec()))
            };
            let edits =
                |pair| Ok(diffs[pair].as_ref().map_err(String::clone)?.iter().map(edit).collect());
            Ok(trees.iter().map(edits).collect())
        })
    }
}
