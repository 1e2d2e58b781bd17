//! Which tasks belong to a checkout or a branch.

mod current;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use super::index::{Index, Link, Row};
use super::{Store, checkout_id};
use crate::Result;
use crate::git::refs::ReflogAction;
use crate::git::{Oid, Worktree, is_jj_workspace, parse_oid};
use crate::model::binding::{Binding, Key};
use crate::model::claim::Claim;
use crate::model::trail::{Stay, Trail, place_hash};
use crate::model::{Actor, CheckoutId, CommitId, TaskId, Timestamp, text};

/// A file for each key, naming the task that this clone last wrote to.
const RECENT_DIR: &str = "recent-tasks";

/// A branch's earlier names, each with the last moment at which it had that name.
type FormerNames = Vec<(String, Timestamp)>;

/// The place that tasks are bound to: a key, and what its branch was called before.
#[derive(Clone, Debug, Default)]
pub struct CheckoutBinding {
    /// `None` for a detached checkout that has never written.
    pub key: Option<Key>,
    email: String,
    /// Bindings from before this belong to an earlier branch of the same name.
    born: Option<Timestamp>,
    former: FormerNames,
    /// What the TypeScript workit called a folder with no branch, which its imported tasks keep.
    aliases: Vec<Key>,
    /// The branch that jj detached this checkout from. Its task goes on here and stays bound to the
    /// branch, whose review needs it. New tasks are bound to the checkout.
    left_branch: Option<Box<CheckoutBinding>>,
    /// The checkout's id, if it is this one and is on main, whose key all clones of a person share.
    on_main_in: Option<Option<CheckoutId>>,
}

/// How far down a branch a teammate's commits are looked for.
const MOST_COMMITS: usize = 500;

#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    store: &'a Store,
}

impl<'a> Bindings<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store }
    }

    pub fn here(&self) -> Result<CheckoutBinding> {
        let branch = if self.store.is_standalone { None } else { self.store.repo.head()?.branch };
        match branch {
            Some(branch) => {
                let mut checkout = self.of_branch(&branch)?;
                checkout.on_main_in =
                    checkout.is_main().then(|| checkout_id(&self.store.repo.git_dir));
                Ok(checkout)
            }
            None => {
                let repo = &self.store.repo;
                self.of_detached(Some(&repo.git_dir), repo.work_dir.as_deref())
            }
        }
    }

    pub fn of_worktree(&self, worktree: &Worktree) -> Result<CheckoutBinding> {
        match &worktree.head.branch {
            Some(branch) => self.of_branch(branch),
            None => {
                let mut checkout =
                    self.of_detached(worktree.git_dir.as_deref(), Some(&worktree.top))?;
                // Evidence for a branch that jj has left is about the files here, not its last commit.
                Ok(checkout.left_branch.take().map_or(checkout, |branch| *branch))
            }
        }
    }

    pub fn of_worktrees(
        &self,
        worktrees: impl IntoIterator<Item = Worktree>,
    ) -> Result<Vec<(Worktree, CheckoutBinding)>> {
        let with_binding =
            |worktree| self.of_worktree(&worktree).map(|binding| (worktree, binding));
        worktrees.into_iter().map(with_binding).collect()
    }

    fn of_detached(&self, git_dir: Option<&Path>, top: Option<&Path>) -> Result<CheckoutBinding> {
        let mut checkout = CheckoutBinding::detached(git_dir.and_then(checkout_id), top);
        let repo = &self.store.repo;
        if git_dir == Some(&repo.common_dir)
            && !self.store.is_standalone
            && top.is_some_and(is_jj_workspace)
            && let Some(name) = repo.last_switched_to()?
        {
            let branch = self.of_branch(&name)?;
            // Unless a task of the checkout's own has been worked on since.
            if self.last_write(&branch) >= self.last_write(&checkout) {
                checkout.left_branch = Some(Box::new(branch));
            }
        }
        Ok(checkout)
    }

    /// When [`Self::note_recent`] last noted a task of the checkout, if ever.
    fn last_write(&self, checkout: &CheckoutBinding) -> Option<SystemTime> {
        let path = self.store.local().path(&recent_name(checkout.key.as_ref()?));
        path.metadata().and_then(|file| file.modified()).ok()
    }

    pub fn of_branch(&self, branch: &[u8]) -> Result<CheckoutBinding> {
        let name = String::from_utf8_lossy(branch);
        let is_main = self.store.main_branch().is_called(&name)?;
        let email = match self
            .store
            .environment
            .email
            .clone()
            .or_else(|| self.store.repo.config.string("user.email"))
        {
            // Asking git for an identity costs a process, and only the main branch's key needs one.
            None if !is_main => String::new(),
            _ => self.store.identity().author().map(|(_, email)| email.clone()).unwrap_or_default(),
        };
        let key = if is_main { Key::for_main(&name, &email) } else { Key::for_branch(&name) };
        let (born, mut former) = self.lineage(branch)?;
        for (name, until) in &mut former {
            // A reflog has whole seconds. If the old name was used again at once, that is the limit.
            if let (Some(reborn), _) = self.lineage(name.as_bytes())?
                && reborn.seconds() == until.seconds()
                && reborn.millis() % 1000 != 0
            {
                *until = reborn.plus_millis(-1);
            }
        }
        // GIT_COMMITTER_DATE can date a reflog ahead, and the branch could then never have a task.
        let born = born.filter(|&born| born <= self.store.environment.now());
        Ok(CheckoutBinding { key: Some(key), email, born, former, ..CheckoutBinding::default() })
    }

    /// The local branch that a binding names, under whatever name it has now.
    pub fn branch_holding(&self, binding: &Binding) -> Result<Option<CheckoutBinding>> {
        let (refs, Some(branch)) = (&self.store.repo.refs, binding.key.branch()) else {
            return Ok(None);
        };
        if refs.find(format!("refs/heads/{branch}"))?.is_some() {
            let checkout = self.of_branch(branch.as_bytes())?;
            if checkout.is_older_than(binding) {
                return Ok(Some(checkout));
            }
        }
        for name in refs.list("refs/heads/")?.keys() {
            if self.lineage(name.as_bytes())?.1.iter().any(|(former, _)| former == branch) {
                let checkout = self.of_branch(name.as_bytes())?;
                if checkout.holds(binding) {
                    return Ok(Some(checkout));
                }
            }
        }
        Ok(None)
    }

    /// Reads a branch's reflog backwards, for its renames and then its creation.
    fn lineage(&self, branch: &[u8]) -> Result<(Option<Timestamp>, FormerNames)> {
        let full_name = [b"refs/heads/", branch].concat();
        if !crate::git::refs::is_valid_name(&full_name) {
            return Ok((None, Vec::new()));
        }
        let mut name = String::from_utf8_lossy(branch).into_owned();
        let mut former = Vec::new();
        for (n, entry) in self.store.repo.refs.reflog(&full_name)?.iter().enumerate().rev() {
            let at = |millis: u32| {
                Timestamp::from_millis(entry.seconds.saturating_mul(1000))
                    .plus_millis(millis.into())
            };
            let born = Some(at(entry.millis.unwrap_or(0)));
            match entry.action() {
                ReflogAction::Renamed { from, to } if to == name => {
                    name = from.into();
                    former.push((name.clone(), at(999)));
                }
                // A copy brings the original's reflog along, whose renames are not its own.
                ReflogAction::Copied => return Ok((born, former)),
                first if n == 0 && self.starts_fresh(&first, &name) => return Ok((born, former)),
                _ => {}
            }
        }
        Ok((None, former))
    }

    /// Whether a reflog's first entry made the branch from anything but its remote namesake.
    fn starts_fresh(&self, first: &ReflogAction, branch: &str) -> bool {
        match first {
            ReflogAction::Created { from } => self.store.remotes().branch_of(from) != Some(branch),
            ReflogAction::Fetched { refspecs } => {
                refspecs.iter().any(|&(from, to)| to == branch && from != branch)
            }
            _ => false,
        }
    }

    pub fn note_recent(&self, key: &Key, task: TaskId) {
        let name = recent_name(key);
        // Beside jj the file's time counts too.
        let is_beside_jj = || self.store.repo.work_dir.as_deref().is_some_and(is_jj_workspace);
        if self.store.local().read(&name) != task.to_string() || is_beside_jj() {
            self.store.local().write(&name, &task.to_string());
        }
    }

    /// The task that this clone last wrote to while it was bound to the checkout.
    pub fn recent_task(&self, checkout: &CheckoutBinding) -> Option<TaskId> {
        self.store.local().read(&recent_name(checkout.key.as_ref()?)).parse().ok()
    }

    /// The unclosed tasks of a checkout, the current one first: the one that this clone last wrote to,
    /// else the oldest.
    pub fn tasks_at(&self, index: &Index, checkout: &CheckoutBinding) -> Result<Vec<Row>> {
        let now = self.store.environment.now();
        let mut rows = checkout.candidates(index, Link::Key)?;
        rows.retain(|row| {
            row.brief.binding_at(now).is_some_and(|binding| checkout.holds(binding))
                && !row.brief.claim_at(now).is_some_and(|claim| checkout.is_another_clones(claim))
        });
        let is_teammates = |row: &Row| {
            row.brief.binding_at(now).is_some_and(|it| !it.by.eq_ignore_ascii_case(&checkout.email))
        };
        rows.retain(|row| !(is_teammates(row) && self.is_namesake(index, checkout, row.id)));
        if rows.len() > 1 {
            let recent = self.recent_task(checkout);
            let is_inherited = |row: &Row| {
                row.brief.binding_at(now).is_some_and(|binding| checkout.inherits(binding))
            };
            rows.sort_by_cached_key(|row| {
                let is_foreign = self.is_foreign(index, checkout, row.id);
                (
                    is_inherited(row),
                    is_foreign,
                    Some(row.id) != recent,
                    row.brief.created_at,
                    row.id,
                )
            });
        }
        Ok(rows)
    }

    /// The task whose claim bound it here and has lapsed, so that its holder can still close it.
    pub fn lapsed_task(&self, index: &Index, checkout: &CheckoutBinding) -> Result<Option<TaskId>> {
        let was_here = |row: &Row| {
            row.brief
                .claim
                .as_ref()
                .and_then(|claim| claim.binding.as_ref())
                .is_some_and(|b| checkout.and_left_branch().any(|place| place.holds(b)))
        };
        Ok(claims_of(index, &self.store.identity().reader())?
            .into_iter()
            .find(was_here)
            .map(|row| row.id))
    }

    pub fn last_closed_task(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
    ) -> Result<Option<TaskId>> {
        let mut closings = Vec::new();
        for place in checkout.and_left_branch() {
            closings.extend(place.closings(index)?);
        }
        Ok(closings.into_iter().max().map(|(_, task)| task))
    }

    /// The task that left the checkout last, by a close or by the lapse of its claim.
    pub fn lapsed_or_closed_task(
        &self,
        index: &Index,
        checkout: &CheckoutBinding,
    ) -> Result<Option<TaskId>> {
        let now = self.store.environment.now();
        let lapsed_at = |row: &Row| {
            let claim = row.brief.claim.as_ref().filter(|_| row.brief.binding_at(now).is_none())?;
            (checkout.holds(claim.binding.as_ref()?) && !checkout.is_another_clones(claim))
                .then_some((claim.expires_at, row.id))
        };
        let rows = checkout.candidates(index, Link::Key)?;
        let partings = rows.iter().filter_map(lapsed_at).chain(checkout.closings(index)?);
        let mut latest_first =
            std::collections::BTreeSet::from_iter(partings).into_iter().rev().map(|(_, task)| task);
        Ok(latest_first.find(|&task| !self.is_namesake(index, checkout, task)))
    }

    /// Whether a branch that began here has only its name in common with a teammate's task.
    fn is_namesake(&self, index: &Index, checkout: &CheckoutBinding, task: TaskId) -> bool {
        checkout.born.is_some() && self.is_foreign(index, checkout, task)
    }

    /// Whether a local branch has none of the commits of a teammate's task.
    fn is_foreign(&self, index: &Index, checkout: &CheckoutBinding, task: TaskId) -> bool {
        let repo = &self.store.repo;
        let ask = || {
            let name = checkout.branch().filter(|_| !checkout.email.is_empty())?;
            let record = index.snapshot(task).ok()?.state.record;
            let is_mine =
                record.trail.last_stay()?.binding.by.eq_ignore_ascii_case(&checkout.email);
            let theirs = record
                .work
                .head
                .as_ref()
                .filter(|_| !is_mine && !record.work.commits.is_empty())?;
            let tip = repo.refs.find(format!("refs/heads/{name}")).ok()??;
            let parent = |&it: &Oid| repo.objects.commit(it).ok()?.parents.first().copied();
            let mut line = std::iter::successors(Some(tip), parent).take(MOST_COMMITS);
            let is_behind = || {
                parse_oid(repo.hash(), theirs.as_str()).is_some_and(|it| repo.is_ancestor(tip, it))
            };
            Some(
                !line.any(|it| record.work.commits.contains_key(&CommitId::new(it)))
                    && !is_behind(),
            )
        };
        ask().unwrap_or(false)
    }

    /// The tasks that a branch's name may mean. Two clones may each have given it to one.
    pub fn tasks_called(&self, index: &Index, place: &CheckoutBinding) -> Result<BTreeSet<TaskId>> {
        let bound = BTreeSet::from_iter(self.tasks_at(index, place)?.iter().map(|it| it.id));
        let is_settled = |task: &TaskId| bound.contains(task) && place.born.is_some();
        Ok(match bound.len() > 1 && !self.recent_task(place).is_some_and(|it| is_settled(&it)) {
            true => bound,
            false => self.latest_task(index, place)?.into_iter().collect(),
        })
    }

    /// The task that speaks for a branch. Its requirements must not go away because a lease ran out.
    pub fn latest_task(&self, index: &Index, checkout: &CheckoutBinding) -> Result<Option<TaskId>> {
        if let Some(branch) = &checkout.left_branch {
            return self.latest_task(index, branch);
        }
        match self.tasks_at(index, checkout)?.first() {
            Some(row) => Ok(Some(row.id)),
            None => self.lapsed_or_closed_task(index, checkout),
        }
    }
}

fn recent_name(key: &Key) -> String {
    format!("{RECENT_DIR}/{:016x}", xxhash_rust::xxh3::xxh3_64(key.as_str().as_bytes()))
}

/// The tasks that `actor` claimed last, live or lapsed, the latest first.
fn claims_of(index: &Index, actor: &Actor) -> Result<Vec<Row>> {
    let mut rows = index.linked(Link::Claimant, &actor.email.to_lowercase())?;
    rows.retain(|row| {
        row.brief.claim.as_ref().is_some_and(|claim| claim.holder.is_same_worker(actor))
    });
    rows.sort_by_key(|row| std::cmp::Reverse(row.brief.claim.as_ref().map(|claim| claim.at)));
    Ok(rows)
}

impl CheckoutBinding {
    fn detached(id: Option<CheckoutId>, top: Option<&Path>) -> Self {
        let hash = top.map(|top| text::hex(&Sha256::digest(crate::os::bytes_of(top))[..6]));
        let aliases = hash.iter().flat_map(|hash| {
            ["detached", "dir"].map(|kind| Key::for_imported_folder(&format!("{kind}-{hash}")))
        });
        Self {
            key: id.as_ref().map(Key::for_checkout),
            aliases: aliases.collect(),
            ..Self::default()
        }
    }

    /// A branch of which there is no local copy, and so no reflog.
    pub fn remote_branch(name: &str) -> Self {
        Self { key: Some(Key::for_branch(name)), ..Self::default() }
    }

    fn and_left_branch(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.left_branch.as_deref())
    }

    /// What its tasks are looked up by.
    fn lookup_names(&self) -> impl Iterator<Item = &str> {
        let keys = self.key.iter().chain(&self.aliases).map(Key::lookup_name);
        keys.chain(self.former.iter().map(|(name, _)| name.as_str()))
    }

    /// Each task that was ever bound here, deleted or not, and perhaps some of an earlier branch of
    /// the same name.
    pub fn past_candidates(&self, index: &Index) -> Result<BTreeSet<TaskId>> {
        let mut tasks = BTreeSet::new();
        for name in self.and_left_branch().flat_map(Self::lookup_names) {
            tasks.extend(index.linked_tasks(Link::Place, &place_hash(name))?);
        }
        Ok(tasks)
    }

    /// The task's latest stay here, if it had one.
    pub fn stay_of<'t>(&self, trail: &'t Trail) -> Option<&'t Stay> {
        let is_here = |stay: &&Stay| self.and_left_branch().any(|place| place.holds(&stay.binding));
        trail.stays.values().filter(is_here).max_by_key(|stay| (stay.ended.is_none(), stay.ended))
    }

    /// When the branch was made, if its reflog tells.
    pub fn born(&self) -> Option<Timestamp> {
        self.born
    }

    fn candidates(&self, index: &Index, link: Link) -> Result<Vec<Row>> {
        let mut rows = BTreeMap::new();
        for name in self.lookup_names() {
            rows.extend(index.linked(link, name)?.into_iter().map(|row| (row.id, row)));
        }
        Ok(rows.into_values().collect())
    }

    /// The tasks that were closed here, each with the time of that.
    fn closings(&self, index: &Index) -> Result<impl Iterator<Item = (Timestamp, TaskId)>> {
        Ok(self.candidates(index, Link::ClosedKey)?.into_iter().filter_map(|row| {
            self.holds(row.brief.binding.as_ref()?).then_some((row.brief.closure?.at, row.id))
        }))
    }

    pub fn branch(&self) -> Option<&str> {
        self.key.as_ref()?.branch()
    }

    pub fn is_main(&self) -> bool {
        self.key.as_ref().is_some_and(Key::is_mains)
    }

    /// Whether the claim binds its task to main, and was taken in some other checkout of main.
    fn is_another_clones(&self, claim: &Claim) -> bool {
        let is_elsewhere = |id: &Option<CheckoutId>| *id != claim.holder.checkout;
        claim.binding.is_some() && self.on_main_in.as_ref().is_some_and(is_elsewhere)
    }

    pub fn holds(&self, binding: &Binding) -> bool {
        let Some(branch) = binding.key.branch() else {
            return self.key.iter().chain(&self.aliases).any(|key| *key == binding.key);
        };
        // Both forms count, so that a task is not lost when another branch becomes the main one.
        let is_mine = binding.key == Key::for_branch(branch)
            || binding.key == Key::for_main(branch, &self.email);
        let had_the_name = self.branch() == Some(branch)
            || self.former.iter().any(|(name, until)| name == branch && binding.since <= *until);
        is_mine && had_the_name && self.is_older_than(binding)
    }

    /// Whether the binding had this branch's name before a rename gave it to the branch. It may be
    /// a dead branch's, or a teammate may have made the same rename first, so it only ranks last.
    fn inherits(&self, binding: &Binding) -> bool {
        let renamed_at = self.former.first().map(|(_, until)| until.seconds());
        binding.key.branch() == self.branch() && Some(binding.since.seconds()) < renamed_at
    }

    /// False for a branch that was made anew after the binding, and so starts fresh.
    fn is_older_than(&self, binding: &Binding) -> bool {
        self.born.is_none_or(|born| born <= binding.since)
    }
}
