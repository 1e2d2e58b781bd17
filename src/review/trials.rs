//! Trial merges. Their results are kept between runs, and their objects only during one.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::git::tree::{self, Files};
use crate::git::{
    Attributes, BString, Commit, Node, ObjectKind, Oid, Trial, View, draft_merges, trial_merges,
};
use crate::{Result, os};

type Pair = (Oid, Oid);

/// A file as it is in a base, and on two sides.
pub type Versions = [Files; 3];

/// A [`Trial`] that did not fail, as the cache keeps it.
#[derive(Serialize, Deserialize)]
enum Kept {
    Clean(Vec<u8>),
    Conflict(Vec<Vec<u8>>),
}

pub struct Trials<'a> {
    history: &'a History<'a>,
    /// Those that git made in this run, whose trees are in the scratch folder.
    made: RefCell<HashMap<Pair, Trial>>,
    attributes: OnceCell<Attributes>,
    plain: OnceCell<Option<Box<Self>>>,
}

impl<'a> Trials<'a> {
    pub fn new(history: &'a History<'a>) -> Self {
        Self {
            history,
            made: RefCell::default(),
            attributes: OnceCell::new(),
            plain: OnceCell::new(),
        }
    }

    /// The target's, by which every trial goes.
    fn attributes(&self) -> Result<&Attributes> {
        if let Some(attributes) = self.attributes.get() {
            return Ok(attributes);
        }
        let History { view, memo, target, .. } = *self.history;
        let tree = self.history.commit(target)?.tree;
        let mut found =
            memo.recall("attributes", &[tree], |_| Ok(vec![Ok(Attributes::of(view, tree)?)]))?;
        Ok(self.attributes.get_or_init(|| found.remove(0).unwrap_or_default()))
    }

    /// Trials with no merge driver. That a merge changes nothing shows something only in these.
    pub fn plain(&self) -> Result<&Self> {
        let attributes = self.attributes()?;
        let plain = self.plain.get_or_init(|| {
            let attributes = attributes.without_drivers()?.into();
            Some(Self { attributes, ..Self::new(self.history) }.into())
        });
        Ok(plain.as_deref().unwrap_or(self))
    }

    fn id(&self, node: Node) -> Oid {
        self.history.topology.id(node)
    }

    /// How each pair merges.
    pub fn merge(&self, pairs: &[Pair]) -> Result<Vec<Trial>> {
        self.recall("merge", pairs, |open| self.make(&Vec::from_iter(open.iter().map(|&&it| it))))
    }

    /// `tip`, as it merges if it is taken to hold what the commits `borrowed` change.
    pub fn with(&self, tip: Oid, borrowed: &[Oid]) -> Result<Oid> {
        if borrowed.is_empty() {
            Ok(tip)
        } else {
            self.stage(self.tree(tip)?, [&[tip], borrowed].concat())
        }
    }

    /// The commit `on`, with the change from one commit to another applied.
    pub fn apply(&self, on: Oid, from: Oid, to: Oid) -> Result<Trial> {
        let side = |commit| self.stage(self.tree(commit)?, vec![from]);
        Ok(self.make(&[(side(on)?, side(to)?)])?.remove(0))
    }

    /// Whether `commit` holds the change from one commit to another. A conflict leaves that unknown.
    pub fn holds(&self, commit: Oid, from: Oid, to: Oid) -> Result<Option<bool>> {
        match self.plain()?.apply(commit, from, to)? {
            Trial::Clean(tree) => Ok(Some(tree == self.tree(commit)?)),
            Trial::Conflict(_) => Ok(None),
            // What could not be tried is not shown to be there.
            Trial::Failed => Ok(Some(false)),
        }
    }

    /// Whether `commit` has any of what `without` lacks of a change. `None` if that cannot be told.
    pub fn restores(&self, commit: Oid, without: Oid, from: Oid, to: Oid) -> Result<Option<bool>> {
        Ok(match self.plain()?.apply(without, from, to)? {
            Trial::Clean(tree) if tree == self.tree(without)? => Some(false),
            Trial::Clean(tree) => {
                Some(self.holds(commit, self.stage(tree, vec![without])?, without)? != Some(true))
            }
            _ => None,
        })
    }

    /// One commit that stands for the bases of a change: their merge, or else the last.
    pub fn start(&self, bases: &[Oid]) -> Result<Oid> {
        let mut start = bases.first().copied().unwrap_or(self.id(self.history.main));
        for &base in bases.iter().skip(1) {
            let tree = self.merged_trees(&[(start, base)])?[0];
            start = tree.map_or(Ok(base), |tree| self.stage(tree, vec![start, base]))?;
        }
        Ok(start)
    }

    pub fn tree(&self, commit: Oid) -> Result<Oid> {
        let objects = &self.history.scratch.objects;
        Ok(View::new(objects, self.history.view.interpretation).commit(commit)?.tree)
    }

    /// How each pair merges once both are on the target, so that what main changed between their
    /// bases counts for neither. All must merge cleanly with the target.
    pub fn merge_on_target(&self, pairs: &[(Node, Node)]) -> Result<Vec<Trial>> {
        let target = self.id(self.history.target);
        let questions: Vec<_> =
            pairs.iter().map(|&(a, b)| (target, self.id(a), self.id(b))).collect();
        self.recall("merge on target", &questions, |open| {
            let heads: BTreeSet<_> = open.iter().flat_map(|&&(_, a, b)| [a, b]).collect();
            let landed = self.land_each(&Vec::from_iter(heads))?;
            let pair = |&&(_, a, b): &&(Oid, Oid, Oid)| (landed[&a], landed[&b]);
            self.make(&Vec::from_iter(open.iter().map(pair)))
        })
    }

    /// How each file merges, apart from any history.
    pub fn merge_files(&self, questions: &[&Versions]) -> Result<Vec<Trial>> {
        let objects = &self.history.scratch.objects;
        let view = View::new(objects, self.history.view.interpretation);
        let stage = |files: &Files, parents: Vec<Oid>| {
            let tree = tree::edit(view, None, tree::differences(&Files::new(), files))?;
            self.stage(tree.unwrap_or(objects.empty_tree()), parents)
        };
        let pair = |[base, ours, theirs]: &Versions| {
            let base = stage(base, Vec::new())?;
            Ok((stage(ours, vec![base])?, stage(theirs, vec![base])?))
        };
        self.recall("merge of files", questions, |open| {
            let pairs = open.iter().map(|versions| pair(versions)).collect::<Result<Vec<_>>>()?;
            self.make(&pairs)
        })
    }

    /// The tree of each pair's merge, readable in the scratch folder.
    pub fn merged_trees(&self, pairs: &[Pair]) -> Result<Vec<Option<Oid>>> {
        let tree = |trial| if let Trial::Clean(tree) = trial { Some(tree) } else { None };
        Ok(self.make(pairs)?.into_iter().map(tree).collect())
    }

    /// The paths at which `tree` is not what git makes of a pair, conflicts aside.
    pub fn changed_by_hand(&self, pair: Pair, tree: Oid) -> Result<BTreeSet<BString>> {
        let History { scratch, view, .. } = *self.history;
        scratch.objects.flush()?;
        let (trial, draft) = draft_merges(&scratch.merger(self.attributes()?)?, &[pair])?.remove(0);
        let Some(draft) = draft else { return Ok(BTreeSet::new()) };
        let view = View::new(&scratch.objects, view.interpretation);
        let mut paths = tree::Reader::default().changed_paths(view, draft, tree)?;
        if let Trial::Conflict(conflicts) = trial {
            paths.retain(|path| !conflicts.contains(path));
        }
        Ok(paths)
    }

    /// For each head, a scratch commit that merges it into the target, or else the head itself.
    fn land_each(&self, heads: &[Oid]) -> Result<HashMap<Oid, Oid>> {
        let (target, mut landed) = (self.id(self.history.target), HashMap::new());
        let pairs = Vec::from_iter(heads.iter().map(|&head| (target, head)));
        for (&head, tree) in heads.iter().zip(self.merged_trees(&pairs)?) {
            landed
                .insert(head, tree.map_or(Ok(head), |tree| self.stage(tree, vec![target, head]))?);
        }
        Ok(landed)
    }

    pub fn stage(&self, tree: Oid, parents: Vec<Oid>) -> Result<Oid> {
        let commit = Commit::stand_in(tree, parents);
        Ok(self.history.scratch.objects.stage(ObjectKind::Commit, commit.to_bytes())?)
    }

    fn make(&self, pairs: &[Pair]) -> Result<Vec<Trial>> {
        let mut made = self.made.borrow_mut();
        let open: BTreeSet<_> =
            pairs.iter().filter(|pair| !made.contains_key(pair)).copied().collect();
        let open = Vec::from_iter(open);
        self.history.scratch.objects.flush()?;
        let shares = os::split(&open);
        let git = &self.history.scratch.merger(self.attributes()?)?;
        let results = os::map_in_parallel(&shares, 1, || (), |(), share| trial_merges(git, share));
        for (share, trials) in shares.into_iter().zip(results) {
            made.extend(share.iter().copied().zip(trials?));
        }
        Ok(pairs.iter().map(|pair| made[pair].clone()).collect())
    }

    fn recall<Q: std::fmt::Debug>(
        &self,
        subject: &str,
        questions: &[Q],
        work: impl FnOnce(&[&Q]) -> Result<Vec<Trial>>,
    ) -> Result<Vec<Trial>> {
        if questions.is_empty() {
            return Ok(Vec::new());
        }
        let subject = &format!("{subject} by {}", self.attributes()?.digest());
        let keep = |trial| match trial {
            Trial::Clean(tree) => Ok(Kept::Clean(tree.as_bytes().into())),
            Trial::Conflict(paths) => {
                Ok(Kept::Conflict(paths.into_iter().map(Vec::from).collect()))
            }
            Trial::Failed => Err(String::new()),
        };
        let restore = |kept| match kept {
            Ok(Kept::Clean(tree)) => Oid::try_from(&tree[..]).map_or(Trial::Failed, Trial::Clean),
            Ok(Kept::Conflict(paths)) => {
                Trial::Conflict(paths.into_iter().map(Into::into).collect())
            }
            Err(_) => Trial::Failed,
        };
        let work = |open: &[&Q]| Ok(work(open)?.into_iter().map(keep).collect());
        Ok(self.history.memo.recall(subject, questions, work)?.into_iter().map(restore).collect())
    }
}
