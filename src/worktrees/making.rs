//! A worktree in the making. Unless a task moves in, all that was made for it is taken away again.

use std::path::{Path, PathBuf};

use super::unfinished::{Made, Owner, Unfinished};
use super::{HandOut, Preparation, Workplace};
use crate::checks::Check;
use crate::error::Fault;
use crate::git::{Oid, Start, Worktree, tree};
use crate::model::attempt::Role;
use crate::model::{GitPath, Task, TaskId};
use crate::os::{self, OrLog as _};
use crate::review::is_ours;
use crate::rules::Rules;
use crate::store::{LoadedTask, Waiter};
use crate::tasks::{Tasks, Trunk};
use crate::worktrees::prune::unsaved_in;
use crate::worktrees::reserved::{reserve, reserved};
use crate::worktrees::setup::{leave_set_up, make_worktrees_dir, set_up, tear_down};
use crate::{Error, Result};

/// How much of a title goes into a branch's name, in bytes.
const NAME_BYTES: usize = 40;

pub struct Site<'a> {
    tasks: &'a Tasks,
    rules: Rules<'a>,
    top: PathBuf,
    runs_hooks: bool,
    resumed: bool,
    /// Until the worktree is set up, and has its task.
    unfinished: Option<Unfinished>,
    /// Whether all that is in it is of our making, and so can be taken away again.
    is_ours: bool,
}

/// `Write the CSV header!` gives `write-the-csv-header`.
fn branch_name(title: &str) -> String {
    let (title, mut name) =
        (title.lines().next().unwrap_or_default().to_lowercase(), String::new());
    for word in title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        if !name.is_empty() && name.len() + word.len() >= NAME_BYTES {
            break;
        }
        name.extend((!name.is_empty()).then_some('-'));
        name += &word[..word.floor_char_boundary(NAME_BYTES)];
    }
    // Git would take these for a commit, or on some disks for HEAD.
    match name.as_str() {
        "" => "task".into(),
        _ if name == "head" || name.chars().all(|c| c.is_ascii_hexdigit()) => {
            format!("task-{name}")
        }
        _ => name,
    }
}

/// `name`, `name-2`, `name-3` and so on.
pub fn numbered(name: &str) -> impl Iterator<Item = String> {
    [name.into()].into_iter().chain((2..).map(move |n| format!("{name}-{n}")))
}

/// Git reads every worktree's files when it adds one, and fails on one that is half written.
pub fn lock_worktrees(tasks: &Tasks) -> Result<std::fs::File> {
    tasks.store.locks().take("worktrees", Waiter::default())
}

fn site<'a>(tasks: &'a Tasks, trunk: &Trunk, how: Preparation) -> Result<Site<'a>> {
    let rules = Rules::of(&tasks.store, Some(&trunk.main))?;
    let top = PathBuf::new();
    let runs_hooks = matches!(how, Preparation::Run(_));
    Ok(Site { tasks, rules, top, runs_hooks, resumed: false, unfinished: None, is_ours: false })
}

/// The one of `half_made` that a killed command began for `owner`.
pub fn half_made_site<'a>(
    tasks: &'a Tasks,
    half_made: &mut Vec<Unfinished>,
    owner: &Owner,
    trunk: &Trunk,
    how: Preparation,
) -> Result<Option<Site<'a>>> {
    let Some(n) = half_made.iter().position(|it| it.made.owner == *owner) else {
        return Ok(None);
    };
    let (mut site, unfinished) = (site(tasks, trunk, how)?, half_made.remove(n));
    (site.top, site.resumed) = (unfinished.made.top().into(), unfinished.made.start.is_none());
    site.unfinished = Some(unfinished);
    Ok(Some(site))
}

/// On a new branch from `start`.
pub fn new_site<'a>(
    tasks: &'a Tasks,
    owner: Owner,
    title: &str,
    trunk: &Trunk,
    start: Oid,
    how: Preparation,
) -> Result<Site<'a>> {
    let (mut site, _lock) = (site(tasks, trunk, how)?, lock_worktrees(tasks)?);
    let dir = make_worktrees_dir(tasks, &site.rules)?;
    let tops = tasks.repo().tops()?;
    let name = free_branch_name(tasks, &branch_name(title), |name| {
        name != trunk.main.branch && is_free(&dir.join(name)) && !tops.contains(&dir.join(name))
    })?;
    let made = Made::new(owner, &dir.join(&name), &name, Some(start));
    site.add(made, &Start::NewBranch(&name, start))?;
    Ok(site)
}

/// `wanted`, with a number if that is taken or does not suit.
pub fn free_branch_name(
    tasks: &Tasks,
    wanted: &str,
    suits: impl Fn(&str) -> bool,
) -> Result<String> {
    let taken = branch_names(tasks)?;
    let is_free = |name: String| {
        // An earlier branch of that name would lend its tasks to this one in other clones.
        let had_task = tasks.store.index(|index| {
            crate::store::CheckoutBinding::remote_branch(&name).past_candidates(index)
        })?;
        Ok((had_task.is_empty() && !taken.contains(&name.to_lowercase()) && suits(&name))
            .then_some(name))
    };
    numbered(wanted).map(is_free).find_map(Result::transpose).expect("the names have no end")
}

/// The first part of the name of each branch, here or on a remote.
fn branch_names(tasks: &Tasks) -> Result<Vec<String>> {
    let (refs, remotes) = (&tasks.repo().refs, tasks.store.remotes());
    let (local, remote) = (refs.list("refs/heads/")?, refs.list("refs/remotes/")?);
    let names = local
        .keys()
        .map(String::as_str)
        .chain(remote.keys().filter_map(|it| remotes.branch_of(it)));
    Ok(names.filter_map(|name| Some(name.split('/').next()?.to_lowercase())).collect())
}

/// With the commits that the task has: on their branch if that is free, else on a new one.
pub fn site_for<'a>(
    tasks: &'a Tasks,
    task: &LoadedTask,
    trunk: &Trunk,
    how: Preparation,
) -> Result<Site<'a>> {
    let (owner, title) = (Owner::Task(task.id), &task.state.brief.title);
    let work = tasks.work_of(task)?;
    // An agent may have left files and no commit, or be in the middle of a rebase.
    let last = task.state.record.trail.last_stay().and_then(|stay| stay.binding.key.branch());
    let is_its = |(id, it): &(TaskId, Worktree)| {
        *id == task.id
            && (work.is_none()
                || it.head.branch.as_ref().is_some_and(|it| Some(&*it.to_string()) == last))
    };
    if let Some((_, worktree)) = reserved(tasks)?.into_iter().find(is_its)
        && (work.is_none() || is_ours(&tasks.store, &task.state)?)
    {
        let mut site = site(tasks, trunk, how)?;
        (site.top, site.resumed) = (worktree.top, true);
        return Ok(site);
    }
    let Some(work) = work else { return new_site(tasks, owner, title, trunk, trunk.base, how) };
    let place = work.place.clone().unwrap_or_default();
    let holders = tasks.store.index(|index| tasks.store.bindings().tasks_at(index, &place))?;
    let branch = place.branch().filter(|&name| name != trunk.main.branch);
    let (Some(branch), Some(head)) = (branch, work.head) else {
        return new_site(tasks, owner, title, trunk, trunk.base, how);
    };
    // The local branch may be another task's by now, or an old copy.
    let local = tasks.repo().refs.find(format!("refs/heads/{branch}"))?;
    if holders.iter().any(|it| it.id != task.id) || local.is_some_and(|it| it != head) {
        let has_commits = !tasks.repo().is_ancestor(head, trunk.base);
        let mut site =
            new_site(tasks, owner, title, trunk, if has_commits { head } else { trunk.base }, how)?;
        site.resumed = has_commits;
        return Ok(site);
    }
    let mut site = site(tasks, trunk, how)?;
    site.resumed = true;
    if let Some(worktree) = work.worktree {
        site.top = worktree.top;
        return Ok(site);
    }
    let _lock = lock_worktrees(tasks)?;
    forget_lost_worktree_of(tasks, branch)?;
    let dir = make_worktrees_dir(tasks, &site.rules)?;
    let (folder, tops) = (branch.replace('/', "-"), tasks.repo().tops()?);
    let top = numbered(&folder)
        .map(|name| dir.join(name))
        .find(|top| is_free(top) && !tops.contains(top))
        .unwrap_or_default();
    if local.is_some() {
        site.add(Made::new(owner, &top, branch, None), &Start::Branch(branch))?;
        return Ok(site);
    }
    let copies = tasks
        .store
        .remotes()
        .names()
        .into_iter()
        .map(|remote| format!("refs/remotes/{remote}/{branch}"));
    let copy = copies
        .into_iter()
        .find(|name| tasks.repo().refs.find(name).is_ok_and(|tip| tip == Some(head)));
    site.add(
        Made::new(owner, &top, branch, Some(head)),
        &copy.as_ref().map_or(Start::NewBranch(branch, head), |from| Start::Tracking(branch, from)),
    )?;
    Ok(site)
}

/// Git keeps a branch for a worktree whose folder was deleted.
fn forget_lost_worktree_of(tasks: &Tasks, branch: &str) -> Result<()> {
    for worktree in tasks.repo().worktrees()? {
        if worktree.head.branch.as_ref().is_some_and(|name| name == branch)
            && is_free(&worktree.top)
        {
            let reason = match worktree.is_locked {
                true => Some("it is locked".into()),
                false => unsaved_in(tasks, &worktree)?,
            };
            if let Some(reason) = reason {
                let top = worktree.top.display();
                return Err(Error::invalid(
                    format!("the task's worktree {top} is gone, and {reason}"),
                    "bring its folder back, or give it up with `git worktree remove -ff`",
                ));
            }
            tasks.repo().remove_worktree(&worktree)?;
        }
    }
    Ok(())
}

pub fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

impl Site<'_> {
    fn add(&mut self, made: Made, start: &Start) -> Result<()> {
        (self.top, self.is_ours) = (made.top().into(), true);
        self.unfinished = Some(Unfinished::begin(self.tasks, made)?);
        Ok(self.tasks.repo().add_worktree(&self.top, start, self.runs_hooks)?)
    }

    /// Sets the worktree up, and has `bind` give it its task from inside it.
    pub fn occupy(
        mut self,
        how: Preparation,
        bind: impl FnOnce(&Tasks) -> Result<Task>,
    ) -> Result<HandOut> {
        let (tasks, top) = (self.tasks, self.top.clone());
        let checkout = tasks.repo().checkout_at(&top)?;
        let mut setup = Vec::new();
        if self.unfinished.is_some() {
            let (view, head) = (tasks.store.raw(), checkout.refs.head()?.commit);
            let tree = head.map(|head| view.commit(head)).transpose()?.map(|head| head.tree);
            let is_tracked = |path: &_| {
                tree.is_some_and(|tree| {
                    tree::Reader::default().file(view, tree, path).is_ok_and(|it| it.is_some())
                })
            };
            match how {
                Preparation::Run(output) => {
                    let limits = Check {
                        on_stdout: Some(output),
                        on_stderr: Some(output),
                        ..Check::default()
                    };
                    checkout.update_submodules(tasks.environment().interactive)?;
                    if let Some(run) =
                        set_up(tasks, &top, &self.rules.set_up(), is_tracked, &limits)?
                    {
                        return Err(Fault::SetupFailed(run.summary).into());
                    }
                }
                Preparation::Name => {
                    setup = leave_set_up(tasks, &top, self.rules.set_up(), is_tracked)?
                }
            }
        }
        let run = tasks.environment().session.as_deref().filter(|_| tasks.environment().is_runner);
        if let Some(task) = run.and_then(Role::task_of).filter(|_| self.unfinished.is_some()) {
            reserve(&checkout.git_dir, task)?;
        }
        let there = tasks.in_checkout(checkout, &top);
        let task = bind(&there)?;
        self.unfinished.take().into_iter().for_each(Unfinished::finish);
        let worktree = GitPath::new(os::bytes_of(&there.dir));
        Ok(HandOut { task, place: Workplace { worktree, resumed: self.resumed, setup } })
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        let Some(unfinished) = self.unfinished.take().filter(|_| self.is_ours) else { return };
        if self.runs_hooks {
            tear_down(self.tasks, &self.top).or_log("tearing a half-made worktree down");
        }
        // A cancellation must not stop this.
        let Some(repo) = self.tasks.repo().beyond_cancellation() else { return };
        unfinished.undo(&repo).or_log("removing a half-made worktree");
    }
}
