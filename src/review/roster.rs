//! The rows of a review: worktrees or revisions, each with its head and its merge base.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Locator, ancestry};
use crate::Result;
use crate::gate::Offer;
use crate::git::{BString, Oid, Topology, View, Worktree, parse_oid};
use crate::model::stage::{Stage, Submission};
use crate::model::{CommitId, Record};
use crate::store::archive::Archive;
use crate::store::cache::Memo;
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Main, Store};

/// What to review.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReviewOptions {
    /// What to compare with. The default is `workit.main`, the remote's HEAD, `main` or `master`.
    pub main: Option<String>,
    /// The revisions to cover. With none, every worktree is.
    pub revisions: Vec<String>,
    /// Whether each changed spec comes with [the text of its change](super::SpecOp::patch).
    pub patch: bool,
}

pub struct Roster {
    pub main: Main,
    pub branches: Vec<Branch>,
    /// How many of them, at the end, are there only because they are submitted.
    pub submitted: usize,
    /// Whether to find their overlaps and conflicts with each other, which the gate does not need.
    pub compares_rows: bool,
    pub wants_patches: bool,
    /// Whether to work out what a write would record of each.
    pub wants_record: bool,
    /// Whether a task that names another branch to land on is compared with that.
    pub follows_onto: bool,
}

#[derive(Clone)]
pub struct Branch {
    pub worktree: Option<Worktree>,
    /// The branch, or a revision as it was typed.
    pub name: Option<BString>,
    pub head: Option<Oid>,
    /// The merge base, or why this row has no answer.
    pub base: Result<Oid, String>,
    pub task: Option<LoadedTask>,
    /// Where its tasks are bound. `None` until it is [identified](Self::identify).
    pub place: Option<CheckoutBinding>,
    pub offer: Offer,
    /// Whether the branch has gone on to another task, which builds on this one.
    pub is_left_behind: bool,
    /// Whether somebody has named it to `land`.
    pub is_named: bool,
    /// Whether that was a person, who meant this very commit.
    pub is_vouched_for: bool,
}

impl Branch {
    pub fn of_worktree(worktree: Worktree) -> Self {
        let base = match worktree.git_dir {
            Some(_) => worktree.head.commit.ok_or("its branch has no commit yet"),
            None => Err("its folder is gone, or is no longer this worktree"),
        };
        Self {
            name: worktree.head.branch.clone(),
            head: worktree.head.commit,
            base: base.map_err(String::from),
            worktree: Some(worktree),
            task: None,
            place: None,
            offer: Offer::None,
            is_left_behind: false,
            is_named: false,
            is_vouched_for: false,
        }
    }

    pub fn of_revision(name: &str, head: Option<Oid>) -> Self {
        let name =
            name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/")).unwrap_or(name);
        let base = head.ok_or_else(|| "it names no commit here".into());
        Self {
            worktree: None,
            name: Some(name.into()),
            head,
            base,
            task: None,
            place: None,
            offer: Offer::None,
            is_left_behind: false,
            is_named: false,
            is_vouched_for: false,
        }
    }

    /// For a task whose work cannot be found.
    pub(super) fn lost(task: LoadedTask) -> Self {
        let name = format!("task {}", task.id.short());
        Self {
            task: Some(task),
            place: Some(CheckoutBinding::default()),
            ..Self::of_revision(&name, None)
        }
    }

    /// The name of the branch that its tasks are bound to, without a remote's.
    pub fn branch_name(&self) -> Option<&str> {
        self.place.as_ref()?.branch()
    }

    pub(super) fn record(&self) -> Option<&Record> {
        self.task.as_ref().map(|task| &task.state.record)
    }

    /// The submission that it is judged as, unless that is still to be made.
    pub(super) fn submission(&self) -> Option<&Submission> {
        let is_it = |it: &&Submission| Some(&it.head) == self.head.map(CommitId::new).as_ref();
        let is_made = !matches!(self.offer, Offer::None | Offer::OnTheSpot);
        self.record()?.submission.as_ref().filter(|it| is_made && is_it(it))
    }

    /// The commits that its task names, and whose place in history will be asked for.
    pub(super) fn recorded(&self, view: View) -> Vec<Oid> {
        let Some(record) = self.record() else { return Vec::new() };
        let links = record
            .work
            .builds_on
            .iter()
            .chain(record.submission.iter().flat_map(|it| &it.builds_on));
        let ends = links.flat_map(|link| link.commit.iter().chain(&link.from));
        let landed = record
            .landed_by
            .iter()
            .flat_map(|(_, bases)| bases)
            .chain(record.landed.iter().flat_map(|it| &it.head));

        let tested = record.evidence.iter().filter_map(|it| it.head.as_ref());
        let commits = BTreeSet::from_iter(ends.chain(landed).chain(tested).chain(&record.replaced))
            .into_iter();
        commits
            .filter_map(|it| parse_oid(view.objects.hash(), it.as_str()))
            .filter(|&it| view.commit(it).is_ok())
            .collect()
    }

    /// Its worktree, if that has the commit that is judged.
    fn worktree_at_head(&self) -> Option<&Worktree> {
        self.worktree.as_ref().filter(|worktree| worktree.head.commit == self.head)
    }

    pub fn is_merging(&self, hash: gix::hash::Kind) -> bool {
        self.worktree_at_head().is_some_and(|worktree| !worktree.merge_heads(hash).is_empty())
    }

    /// The git folder and the top of a worktree that is still there.
    pub fn checkout(&self) -> Option<(&Path, &Path)> {
        self.worktree_at_head()
            .and_then(|worktree| Some((worktree.git_dir.as_deref()?, &*worktree.top)))
    }
}

impl Roster {
    /// The branches, with no bases yet.
    pub fn gather(store: &Store, view: View, options: &ReviewOptions) -> Result<Self> {
        let main = store.main_branch().find(view, options.main.as_deref())?;
        let branches = if options.revisions.is_empty() {
            // The branch that carries the tasks is nobody's work.
            let holds_tasks = |head| view.commit(head).is_ok_and(|it| Archive::is_part(&it));
            let worktrees = store.repo().worktrees()?.into_iter();
            let worktrees = worktrees.filter(|it| !it.head.commit.is_some_and(holds_tasks));
            worktrees.map(Branch::of_worktree).collect()
        } else {
            let names: Vec<_> = options.revisions.iter().map(String::as_str).collect();
            let heads = store.repo().resolve_commits(view, &names)?;
            names.iter().zip(heads).map(|(name, head)| Branch::of_revision(name, head)).collect()
        };
        Ok(Self {
            compares_rows: true,
            wants_patches: options.patch,
            follows_onto: options.main.is_none(),
            ..Self::for_gate(main, branches)
        })
    }

    pub fn for_gate(main: Main, branches: Vec<Branch>) -> Self {
        Self {
            main,
            branches,
            submitted: 0,
            compares_rows: false,
            wants_patches: false,
            wants_record: false,
            follows_onto: true,
        }
    }

    /// Has each submitted task judged as it was submitted: in its worktree's row, or in one more.
    pub fn add_submitted(&mut self, store: &Store) -> Result<()> {
        let mut tasks =
            store.index(|index| submitted_tasks(index, &[Stage::Submitted, Stage::Returned]))?;
        if tasks.is_empty() {
            return Ok(());
        }
        let (locator, worktrees) = (Locator::new(store)?, self.branches.len());
        let offers = store.index(|index| {
            self.branches.iter_mut().try_for_each(|it| it.identify(store, index))?;
            tasks.iter().map(|task| locator.offer_of(index, task)).collect::<Result<Vec<_>>>()
        })?;
        for (task, offer) in tasks.drain(..).zip(offers) {
            let is_its = |it: &&mut Branch| {
                it.checkout().is_some() && it.task.as_ref().is_some_and(|it| it.id == task.id)
            };
            match (self.branches[..worktrees].iter_mut().find(is_its), offer) {
                (Some(row), Some(offer)) => {
                    *row = Branch { worktree: row.worktree.take(), ..offer }
                }
                (None, Some(offer)) => self.branches.push(Branch { worktree: None, ..offer }),
                (_, None) => {}
            }
        }
        self.submitted = self.branches.len() - worktrees;
        Ok(())
    }

    /// Walks the union of all histories once, `extra` tips included, and finds each merge base.
    pub fn find_bases(
        &mut self,
        store: &Store,
        view: View,
        memo: &Memo,
        extra: impl IntoIterator<Item = Oid>,
    ) -> Result<Topology> {
        let sides = |branch: &Branch| -> Vec<Oid> {
            let merging = branch
                .worktree_at_head()
                .into_iter()
                .flat_map(|worktree| worktree.merge_heads(store.repo().hash()));
            branch.head.into_iter().chain(merging).collect()
        };
        let sides: Vec<_> = self.branches.iter().map(sides).collect();
        let tips =
            sides.iter().flatten().copied().chain(extra).filter(|&tip| view.commit(tip).is_ok());
        let topology = ancestry::of(store, memo, [self.main.commit].into_iter().chain(tips))?;
        let main = topology.node(self.main.commit)?;
        let unrelated = match view.shallow_boundary().next() {
            Some(_) => format!("it meets {} beyond this shallow clone, if at all", self.main.name),
            None => format!("it shares no history with {}", self.main.name),
        };
        for (branch, sides) in
            self.branches.iter_mut().zip(sides).filter(|(branch, _)| branch.base.is_ok())
        {
            let sides =
                sides.into_iter().map(|side| topology.node(side)).collect::<Result<Vec<_>, _>>();
            let base = sides
                .and_then(|sides| topology.merge_base(view, main, &sides))
                .map_err(|error| error.to_string());
            branch.base = base.and_then(|base| {
                base.map(|base| topology.id(base)).ok_or_else(|| unrelated.clone())
            });
        }
        Ok(topology)
    }
}

/// The tasks at one of these stages, the longest waiting first.
pub fn submitted_tasks(index: &Index, stages: &[Stage]) -> Result<Vec<LoadedTask>> {
    let tasks =
        index.linked_tasks(Link::Submitted, "")?.into_iter().map(|id| index.load_outline(id));
    let mut tasks = tasks.collect::<Result<Vec<_>>>()?;
    tasks.retain(|task| task.state.brief.stage.is_some_and(|stage| stages.contains(&stage)));
    tasks.sort_by_key(|task| (task.state.record.submission.as_ref().map(|it| it.at), task.id));
    Ok(tasks)
}
