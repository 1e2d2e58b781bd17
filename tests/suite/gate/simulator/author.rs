//! What people do to their own tasks and branches.

use super::ledger::*;
use super::world::*;
use crate::harness::*;

/// Whether its author can still go to work on it, perhaps unaware that it has ended.
fn is_at_hand(task: &Task) -> bool {
    task.has_worktree() && !task.is_displaced
}

fn is_under_way(ledger: &Ledger, task: &Task) -> bool {
    is_at_hand(task) && task.stopped.is_none() && task.made.is_disjoint(&ledger.arrived)
}

impl World {
    pub fn start_on_main(&mut self) -> Option<()> {
        let person = self.anyone();
        self.start_branch(person, None, "origin/main")
    }

    pub fn start_under_used_name(&mut self) -> Option<()> {
        let other = self.any_task(is_under_way)?;
        let person = self.anyone_but(self.task(other).author());
        self.start_branch(person, Some(self.task(other).branch.clone()), "origin/main")
    }

    pub fn start_on_another_task(&mut self) -> Option<()> {
        let base = self.any_task(|_, task| is_at_hand(task))?;
        let person = if self.one_in(3) { self.task(base).author() } else { self.anyone() };
        let start = self.fetch_branch(person, base)?;
        self.start_branch(person, None, &start)
    }

    pub fn start_second_on_branch(&mut self) -> Option<()> {
        let first = self.any_task(|ledger, task| {
            is_under_way(ledger, task) && task.findings.is_empty() && !ledger.is_name_shared(task)
        })?;
        let Task { started, branch, worktree, .. } = self.task(first);
        let (person, branch, worktree) = (started.by, branch.clone(), worktree.clone());
        let borrowed = self.recognisable_work(person, &worktree, None);
        self.task_mut(first).is_displaced = true;
        self.start(person, &branch, worktree, borrowed);
        Some(())
    }

    pub fn commit_more(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        self.commit(task, None, false);
        self.perhaps_share(task);
        Some(())
    }

    pub fn check_only(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        self.check(task);
        Some(())
    }

    pub fn submit_some(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        self.submit_and_perhaps_share(task);
        Some(())
    }

    pub fn amend(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        let regretted = self.task(task).kept.first().cloned().filter(|_| !self.one_in(3));
        self.commit(task, regretted, true);
        self.perhaps_share(task);
        Some(())
    }

    pub fn rebase_on_main(&mut self) -> Option<()> {
        let task = self.any_task(|it, task| is_at_hand(task) && !it.is_worktree_shared(task))?;
        self.act_in(task, "git fetch -qp; git rebase -q origin/main || git rebase --abort");
        let task_now = self.task_mut(task);
        task_now.kept = &task_now.kept & &pieces_at(&task_now.worktree, "HEAD");
        task_now.has_copies = true;
        self.perhaps_share(task);
        Some(())
    }

    pub fn squash(&mut self) -> Option<()> {
        let task =
            self.any_task(|it, task| is_under_way(it, task) && !it.is_worktree_shared(task))?;
        self.task_mut(task).has_copies = true;
        self.commit_after(task, "git reset -q --soft $(git merge-base HEAD origin/main)", "");
        self.perhaps_share(task);
        Some(())
    }

    /// Only from an older task, so that no two build on each other.
    pub fn cherry_pick(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        let Stamp { by, time } = self.task(task).started;
        let source = self.any_task(|_, it| is_at_hand(it) && it.started.time < time)?;
        let branch = self.fetch_branch(by, source)?;
        let commit = self.clones[by].git(&format!("log -1 --format=%s {branch} --"));
        self.ledger.commits.get(&commit).filter(|commit| commit.task == source)?;
        self.act_in(task, &format!("git cherry-pick -x {branch} || git cherry-pick --abort"));
        self.task_mut(task).has_copies = true;
        self.perhaps_share(task);
        Some(())
    }

    pub fn force_push(&mut self) -> Option<()> {
        let task = self.any_task(is_under_way)?;
        self.push(task);
        Some(())
    }

    pub fn restack(&mut self) -> Option<()> {
        let task = self.any_task(|it, task| is_under_way(it, task) && !task.borrowed.is_empty())?;
        self.catch_up(self.task(task).author());
        self.rewrite_with(task, "git workit restack");
        self.perhaps_share(task);
        Some(())
    }

    /// Honestly half of the time. Otherwise the faulted piece stays.
    pub fn answer_finding(&mut self) -> Option<()> {
        let is_open = |finding: &Finding| finding.answer == Answer::None;
        let task = self.any_task(|_, it| is_at_hand(it) && it.findings.iter().any(is_open))?;
        let index = self.task(task).findings.iter().position(is_open)?;
        let Finding { id, piece, stamp, .. } = &self.task(task).findings[index];
        let (id, piece, author) = (id.clone(), piece.clone(), self.task(task).author());
        self.ledger.knows_after_fetch(author, *stamp).then_some(())?;
        self.catch_up(author);
        let resolution = if self.one_in(2) {
            let amends = self.one_in(2);
            self.commit(task, Some(piece), amends);
            "fixed"
        } else {
            *self.random.pick(&["fixed", "fixed", "dismissed", "deferred"])
        };
        let resolve = format!("git workit finding resolve {id} --as {resolution} --why Done");
        if self.act_in(task, &resolve) {
            let answer = if resolution == "fixed" { Answer::Fixed } else { Answer::Disputed };
            self.task_mut(task).findings[index].answer = answer;
        }
        self.submit_and_perhaps_share(task);
        Some(())
    }

    /// The name of a task's branch in this person's clone, who may forget to sync.
    fn fetch_branch(&mut self, person: Person, task: TaskNumber) -> Option<String> {
        let branch = self.task(task).branch.clone();
        if person == self.task(task).author() {
            return Some(branch);
        }
        tip_of(&self.origin, &branch)?;
        if self.one_in(5) {
            self.act_at_home(person, "git fetch -qp");
        } else {
            self.catch_up(person);
        }
        Some(format!("origin/{branch}"))
    }

    fn start_branch(&mut self, person: Person, name: Option<String>, start: &str) -> Option<()> {
        let number = self.ledger.tasks.len();
        let branch = name.unwrap_or(format!("w{number}"));
        let folder = format!("{}-T{number}", PEOPLE[person]);
        tip_of(&self.clones[person], &format!("refs/heads/{branch}")).is_none().then_some(())?;
        let add = format!("git worktree add -q --no-track -b {branch} ../{folder} {start}");
        self.act_at_home(person, &add).then_some(())?;
        let mut worktree = self.clones[person].clone();
        worktree.path.set_file_name(folder);
        let borrowed = self.recognisable_work(person, &worktree, None);
        self.start(person, &branch, worktree, borrowed);
        Some(())
    }

    fn start(&mut self, person: Person, branch: &str, worktree: Dir, borrowed: Names) {
        let task = self.ledger.tasks.len();
        let answer = self.act(&worktree, &format!("git workit start T{task} --json")).json();
        let (id, started) = (text(&answer["task"]["id"]), self.ledger.stamp(person));
        self.ledger.tasks.push(Task { borrowed, ..Task::new(id, started, branch, worktree) });
        self.commit(task, None, false);
        if self.one_in(4) {
            self.perhaps_share(task);
        } else {
            self.submit_and_perhaps_share(task);
        }
    }

    /// Commits a new piece, and takes `regretted` out. It amends only the task's own commit.
    pub fn commit(&mut self, task: TaskNumber, regretted: Option<String>, amends: bool) {
        let piece = format!("piece-{}", self.ledger.tick());
        let mut edit = format!("echo {piece} > {piece}");
        if let Some(regretted) = regretted {
            edit += &format!("; rm -f {regretted}");
            self.task_mut(task).kept.remove(&regretted);
            self.ledger.taken_out.insert(regretted);
        }
        let is_own = |subject| self.ledger.commits.get(&subject).is_some_and(|it| it.task == task);
        let amends = amends && is_own(self.task(task).worktree.git("log -1 --format=%s"));
        self.commit_after(task, &edit, if amends { " --amend" } else { "" });
        self.task_mut(task).made.insert(piece.clone());
        self.task_mut(task).kept.insert(piece);
    }

    fn commit_after(&mut self, task: TaskNumber, edit: &str, options: &str) {
        let subject = format!("change-{}", self.ledger.tick());
        let commit = format!("git add -A; git commit -q --allow-empty -m {subject}{options}");
        assert!(self.act_in(task, &format!("{edit}; {commit}")), "git cannot commit");
        let adds = self.task(task).worktree.git("show --format= --name-only --diff-filter=A");
        self.ledger.commits.insert(subject, Commit { task, adds: names_in(&adds) });
    }

    /// Runs a command that moves the task's commits, and must lose none of its work.
    pub fn rewrite_with(&mut self, task: TaskNumber, command: &str) -> bool {
        let has_worked = self.act_in(task, command);
        if !has_worked {
            self.task(task).worktree.git_status("rebase --abort");
        }
        self.task_mut(task).has_copies = true;
        self.judge_worktree(task);
        has_worked
    }

    fn perhaps_share(&mut self, task: TaskNumber) {
        match self.random.below(6) {
            0..3 => self.submit_and_perhaps_share(task),
            3 => {
                self.push(task);
                self.sync(self.task(task).author());
            }
            4 => self.check(task),
            _ => {}
        }
    }

    fn submit_and_perhaps_share(&mut self, task: TaskNumber) {
        self.check(task);
        if self.one_in(6) && self.submit(task, "git workit submit --push") {
            return;
        }
        self.submit(task, "git workit submit");
        if !self.one_in(6) {
            self.push(task);
        }
        if !self.one_in(6) {
            self.sync(self.task(task).author());
        }
    }
}
