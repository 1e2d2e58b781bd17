//! The rows of a review: worktrees or revisions, each with its head and its merge base.

use std::collections::BTreeSet;
use std::path::Path;

use super::ancestry;
use crate::Result;
use crate::git::{BString, Oid, Topology, View, Worktree, parse_oid};
use crate::model::{CommitId, State, TaskId};
use crate::store::archive::Archive;
use crate::store::cache::Memo;
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, Main, Store};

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
    pub members: Vec<Member>,
    /// How many of them, at the end, are there only because they are submitted.
    pub submitted: usize,
    /// Whether to find their overlaps and conflicts with each other, which the gate does not need.
    pub compares_rows: bool,
    pub wants_patches: bool,
}

#[derive(Clone)]
pub struct Member {
    pub worktree: Option<Worktree>,
    /// The branch, or a revision as it was typed.
    pub name: Option<BString>,
    pub head: Option<Oid>,
    /// The merge base, or why this row has no answer.
    pub base: Result<Oid, String>,
    /// For a branch that was found by way of its task and has no worktree: that task.
    pub found_by: Option<(TaskId, CheckoutBinding)>,
}

impl Member {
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
            found_by: None,
        }
    }

    pub fn of_revision(name: &str, head: Option<Oid>) -> Self {
        let name =
            name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/")).unwrap_or(name);
        let base = head.ok_or_else(|| "it names no commit here".into());
        Self { worktree: None, name: Some(name.into()), head, base, found_by: None }
    }

    /// Where a task's work is: the one of `worktrees` that it is bound to, else its branch, local or
    /// a remote's. `None` for a task that is bound to nothing, unless it is submitted.
    pub fn of_task(
        store: &Store,
        worktrees: &[(Worktree, CheckoutBinding)],
        task: TaskId,
        state: &State,
    ) -> Result<Option<Self>> {
        let (submission, stay) = (state.record.submission.as_ref(), state.record.trail.last_stay());
        let stay = stay.filter(|stay| stay.ended.is_none() || submission.is_some());
        let Some(binding) = stay.map(|stay| &stay.binding) else { return Ok(None) };
        let is_its = |(worktree, checkout): &&(Worktree, CheckoutBinding)| {
            worktree.git_dir.is_some() && checkout.holds(binding)
        };
        if let Some((worktree, _)) = worktrees.iter().find(is_its) {
            return Ok(Some(Self::of_worktree(worktree.clone())));
        }
        let local = store.bindings().branch_holding(binding)?;
        let Some(name) = local.as_ref().and_then(CheckoutBinding::branch).or(binding.key.branch())
        else {
            return Ok(None);
        };
        let folders =
            store.remotes().names().into_iter().map(|remote| format!("refs/remotes/{remote}/"));
        let mut tips = Vec::new();
        for folder in local.iter().map(|_| "refs/heads/".to_owned()).chain(folders) {
            tips.extend(store.repo().refs.find(format!("{folder}{name}"))?);
        }
        let is_submitted = |tip: &&Oid| submission.is_some_and(|it| it.head == CommitId::new(tip));
        let mut head = tips.iter().find(is_submitted).or(tips.first()).copied();
        // A local copy must not hide what its author has pushed since.
        for &tip in &tips {
            head = head.map(|head| if store.repo().is_ancestor(head, tip) { tip } else { head });
        }
        // A branch is often deleted once it is merged.
        let submitted = submission.and_then(|it| parse_oid(store.repo().hash(), it.head.as_str()));
        let head = head.or(submitted.filter(|&commit| store.repo().objects.contains(commit)));
        let checkout = local.clone().unwrap_or_else(|| CheckoutBinding::remote_branch(name));
        Ok(Some(Self {
            base: head.ok_or_else(|| {
                "its branch is not here; `git fetch` brings it once it is pushed".into()
            }),
            found_by: Some((task, checkout)),
            ..Self::of_revision(name, head)
        }))
    }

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
        let main = store.main_branch().find(view, options.main.as_deref())?;
        let members = if options.revisions.is_empty() {
            // The branch that carries the tasks is nobody's work.
            let holds_tasks = |head| view.commit(head).is_ok_and(|it| Archive::is_part(&it));
            let worktrees = store.repo().worktrees()?.into_iter();
            let worktrees = worktrees.filter(|it| !it.head.commit.is_some_and(holds_tasks));
            worktrees.map(Member::of_worktree).collect()
        } else {
            let names: Vec<_> = options.revisions.iter().map(String::as_str).collect();
            let heads = store.repo().resolve_commits(view, &names)?;
            names.iter().zip(heads).map(|(name, head)| Member::of_revision(name, head)).collect()
        };
        Ok(Self {
            compares_rows: true,
            wants_patches: options.patch,
            ..Self::for_gate(main, members)
        })
    }

    pub fn for_gate(main: Main, members: Vec<Member>) -> Self {
        Self { main, members, submitted: 0, compares_rows: false, wants_patches: false }
    }

    /// Adds the branches of submitted tasks that are in none of the members' worktrees.
    pub fn add_submitted(&mut self, store: &Store) -> Result<()> {
        let submitted = |index: &Index| {
            let tasks = index.linked_tasks(Link::Submitted, "")?;
            tasks.into_iter().map(|task| index.snapshot(task)).collect::<Result<Vec<_>>>()
        };
        let mut tasks = store.index(submitted)?;
        if tasks.is_empty() {
            return Ok(());
        }
        tasks.sort_by_key(|task| (task.state.record.submission.as_ref().map(|it| it.at), task.id));
        let worktrees = self.members.iter().filter_map(|member| member.worktree.clone());
        let worktrees = store.bindings().of_worktrees(worktrees)?;
        let mut names = BTreeSet::new();
        // Of several tasks on one branch, the latest speaks for it.
        let mut members = Vec::new();
        for task in tasks.iter().rev() {
            let member = Member::of_task(store, &worktrees, task.id, &task.state)?;
            members
                .extend(member.filter(|it| it.worktree.is_none() && names.insert(it.name.clone())));
        }
        self.submitted = members.len();
        self.members.extend(members.into_iter().rev());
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
        let topology = ancestry::of(store, memo, [self.main.commit].into_iter().chain(tips))?;
        let main = topology.node(self.main.commit)?;
        let unrelated = match view.shallow_boundary().next() {
            Some(_) => format!("it meets {} beyond this shallow clone, if at all", self.main.name),
            None => format!("it shares no history with {}", self.main.name),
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
