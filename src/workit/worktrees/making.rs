//! A worktree in the making. Unless a task moves in, all that was made for it is taken away again.

use std::path::{Path, PathBuf};

use super::unfinished::{Made, Owner, Unfinished};
use super::{HandOut, Preparation, Workplace};
use crate::error::Fault;
use crate::git::{Start, tree};
use crate::model::{GitPath, Task};
use crate::os::{self, OrLog as _};
use crate::store::{LoadedTask, Rules, Store, Waiter};
use crate::workit::land::Trunk;
use crate::workit::{Check, Workit};
use crate::{Error, Result};

/// How much of a title goes into a branch's name, in bytes.
const NAME_BYTES: usize = 40;

pub struct Site<'a> {
    workit: &'a Workit,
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

impl Workit {
    /// Git reads every worktree's files when it adds one, and fails on one that is half written.
    pub(in crate::workit) fn lock_worktrees(&self) -> Result<std::fs::File> {
        self.store.locks().take("worktrees", Waiter::default())
    }

    fn site(&self, trunk: &Trunk, how: Preparation) -> Result<Site<'_>> {
        let rules = Rules::of(&self.store, Some(&trunk.main))?;
        let top = PathBuf::new();
        let runs_hooks = matches!(how, Preparation::Run(_));
        Ok(Site {
            workit: self,
            rules,
            top,
            runs_hooks,
            resumed: false,
            unfinished: None,
            is_ours: false,
        })
    }

    /// The one of `half_made` that a killed command began for `owner`.
    pub(super) fn half_made_site(
        &self,
        half_made: &mut Vec<Unfinished>,
        owner: &Owner,
        trunk: &Trunk,
        how: Preparation,
    ) -> Result<Option<Site<'_>>> {
        let Some(n) = half_made.iter().position(|it| it.made.owner == *owner) else {
            return Ok(None);
        };
        let (mut site, unfinished) = (self.site(trunk, how)?, half_made.remove(n));
        (site.top, site.resumed) = (unfinished.made.top().into(), unfinished.made.start.is_none());
        site.unfinished = Some(unfinished);
        Ok(Some(site))
    }

    /// On a new branch from main.
    pub(super) fn new_site(
        &self,
        owner: Owner,
        title: &str,
        trunk: &Trunk,
        how: Preparation,
    ) -> Result<Site<'_>> {
        let (mut site, _lock) = (self.site(trunk, how)?, self.lock_worktrees()?);
        let dir = self.make_worktrees_dir(&site.rules)?;
        let (taken, tops) = (self.branch_names()?, self.repo().tops()?);
        for name in numbered(&branch_name(title)) {
            // An earlier branch of that name would lend its tasks to this one in other clones.
            let had_task = self.store.index(|index| {
                crate::store::CheckoutBinding::remote_branch(&name).past_candidates(index)
            })?;
            if !taken.contains(&name)
                && name != trunk.main.branch
                && had_task.is_empty()
                && is_free(&dir.join(&name))
                && !tops.contains(&dir.join(&name))
            {
                let made = Made::new(owner, &dir.join(&name), &name, Some(trunk.base));
                site.add(made, &Start::NewBranch(&name, trunk.base))?;
                break;
            }
        }
        Ok(site)
    }

    /// The first part of the name of each branch, here or on a remote.
    fn branch_names(&self) -> Result<Vec<String>> {
        let (refs, remotes) = (&self.repo().refs, self.store.remotes());
        let (local, remote) = (refs.list("refs/heads/")?, refs.list("refs/remotes/")?);
        let names = local
            .keys()
            .map(String::as_str)
            .chain(remote.keys().filter_map(|it| remotes.branch_of(it)));
        Ok(names.filter_map(|name| Some(name.split('/').next()?.to_lowercase())).collect())
    }

    /// On the branch that has the task's work, unless another task has that now.
    pub(super) fn site_for(
        &self,
        task: &LoadedTask,
        trunk: &Trunk,
        how: Preparation,
    ) -> Result<Site<'_>> {
        let (owner, title) = (Owner::Task(task.id), &task.state.brief.title);
        let Some(work) = self.work_of(task)? else {
            return self.new_site(owner, title, trunk, how);
        };
        let checkout = match (&work.worktree, &work.found_by) {
            (Some(worktree), _) => self.store.bindings().of_worktree(worktree)?,
            (_, found_by) => found_by.clone().map(|(_, checkout)| checkout).unwrap_or_default(),
        };
        let holders = self.store.index(|index| self.store.bindings().tasks_at(index, &checkout))?;
        let branch = checkout.branch().filter(|&name| name != trunk.main.branch);
        let (Some(branch), Some(head), true) =
            (branch, work.head, holders.iter().all(|it| it.id == task.id))
        else {
            return self.new_site(owner, title, trunk, how);
        };
        let mut site = self.site(trunk, how)?;
        site.resumed = true;
        if let Some(worktree) = work.worktree {
            site.top = worktree.top;
            return Ok(site);
        }
        let _lock = self.lock_worktrees()?;
        self.forget_lost_worktree_of(branch)?;
        let dir = self.make_worktrees_dir(&site.rules)?;
        let (folder, tops) = (branch.replace('/', "-"), self.repo().tops()?);
        let top = numbered(&folder)
            .map(|name| dir.join(name))
            .find(|top| is_free(top) && !tops.contains(top))
            .unwrap_or_default();
        if self.repo().refs.find(format!("refs/heads/{branch}"))?.is_some() {
            site.add(Made::new(owner, &top, branch, None), &Start::Branch(branch))?;
            return Ok(site);
        }
        let copies = self
            .store
            .remotes()
            .names()
            .into_iter()
            .map(|remote| format!("refs/remotes/{remote}/{branch}"));
        let copy = copies
            .into_iter()
            .find(|name| self.repo().refs.find(name).is_ok_and(|tip| tip == Some(head)));
        site.add(
            Made::new(owner, &top, branch, Some(head)),
            &copy
                .as_ref()
                .map_or(Start::NewBranch(branch, head), |from| Start::Tracking(branch, from)),
        )?;
        Ok(site)
    }

    /// Git keeps a branch for a worktree whose folder was deleted.
    fn forget_lost_worktree_of(&self, branch: &str) -> Result<()> {
        for worktree in self.repo().worktrees()? {
            if worktree.head.branch.as_ref().is_some_and(|name| name == branch)
                && is_free(&worktree.top)
            {
                let reason = match worktree.is_locked {
                    true => Some("it is locked".into()),
                    false => self.unsaved_in(&worktree)?,
                };
                if let Some(reason) = reason {
                    let top = worktree.top.display();
                    return Err(Error::invalid(
                        format!("the task's worktree {top} is gone, and {reason}"),
                        "bring its folder back, or give it up with `git worktree remove -ff`",
                    ));
                }
                self.repo().remove_worktree(&worktree)?;
            }
        }
        Ok(())
    }
}

pub fn is_free(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

impl Site<'_> {
    fn add(&mut self, made: Made, start: &Start) -> Result<()> {
        (self.top, self.is_ours) = (made.top().into(), true);
        self.unfinished = Some(Unfinished::begin(self.workit, made)?);
        Ok(self.workit.repo().add_worktree(&self.top, start, self.runs_hooks)?)
    }

    /// Sets the worktree up, and has `bind` give it its task from inside it.
    pub fn occupy(
        mut self,
        how: Preparation,
        bind: impl FnOnce(&Workit) -> Result<Task>,
    ) -> Result<HandOut> {
        let (workit, top) = (self.workit, self.top.clone());
        let checkout = workit.repo().checkout_at(&top)?;
        let mut setup = Vec::new();
        if self.unfinished.is_some() {
            let (view, head) = (workit.store.raw(), checkout.refs.head()?.commit);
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
                    checkout.update_submodules(workit.environment().interactive)?;
                    if let Some(run) =
                        workit.set_up(&top, &self.rules.set_up(), is_tracked, &limits)?
                    {
                        return Err(Fault::SetupFailed(run.summary).into());
                    }
                }
                Preparation::Name => {
                    setup = workit.leave_set_up(&top, self.rules.set_up(), is_tracked)?
                }
            }
        }
        let there =
            Workit { store: Store::new(checkout, workit.environment().clone(), false), dir: top };
        let task = bind(&there)?;
        self.unfinished.take().into_iter().for_each(Unfinished::finish);
        let worktree = GitPath::new(os::bytes_of(&there.dir));
        Ok(HandOut { task, place: Workplace { worktree, resumed: self.resumed, setup } })
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        let Some(unfinished) = self.unfinished.take().filter(|_| self.is_ours) else { return };
        // A cancellation must not stop this.
        let Some(repo) = self.workit.repo().beyond_cancellation() else { return };
        unfinished.undo(&repo).or_log("removing a half-made worktree");
    }
}
