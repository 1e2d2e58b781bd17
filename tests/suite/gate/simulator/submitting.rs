//! Checking, submitting and pushing, and what the ledger learns from each.

use super::ledger::*;
use super::world::*;
use crate::harness::*;

impl World {
    pub fn check(&mut self, task: TaskNumber) {
        if self.act_in(task, &format!("git workit check -t {}", self.task(task).id)) {
            self.note_head(task);
        }
    }

    /// Runs some form of `submit`, and says whether it was accepted.
    pub fn submit(&mut self, task: TaskNumber, command: &str) -> bool {
        if !self.act_in(task, command) {
            return false;
        }
        self.note_head(task);
        self.note_submission(task, false);
        if command.contains("--push") {
            self.note_push(task);
        }
        true
    }

    pub fn push(&mut self, task: TaskNumber) {
        assert!(self.act_in(task, "git push -qf origin HEAD"), "git cannot push");
        self.note_push(task);
    }

    pub fn note_submission(&mut self, task: TaskNumber, is_tentative: bool) {
        let stamp = self.ledger.stamp(self.task(task).author());
        let head = self.last_commit_of(task);
        let task = self.task_mut(task);
        let own = &task.made & &pieces_at(&task.worktree, "HEAD");
        let holds =
            names_in(&task.worktree.sh("git diff --name-only --diff-filter=A origin/main...HEAD
             git log --format=%s origin/main..HEAD"));
        let borrowed = task.borrowed.clone();
        let was_pushed = false;
        let submission = Submission { stamp, head, own, holds, borrowed, is_tentative, was_pushed };
        task.submissions.push(submission);
    }

    /// Its branch's tip, unless a second task has gone on from there.
    fn last_commit_of(&self, number: TaskNumber) -> String {
        let task = self.task(number);
        let is_its = |subject| self.ledger.commits.get(subject).is_some_and(|it| it.task == number);
        let log = task.worktree.git("log '--format=%H %s'");
        let commits = Vec::from_iter(log.lines().filter_map(|line| line.split_once(' ')));
        let own = commits.iter().find(|(_, subject)| task.is_displaced && is_its(*subject));
        own.unwrap_or(&commits[0]).0.into()
    }

    fn note_push(&mut self, task: TaskNumber) {
        let Task { branch, submissions, .. } = &mut self.ledger.tasks[task];
        if let Some(latest) = submissions.last_mut() {
            latest.was_pushed |= contains(&self.origin, branch, &latest.head);
        }
    }

    fn note_head(&mut self, task: TaskNumber) {
        let (author, worktree) = (self.task(task).author(), self.task(task).worktree.clone());
        let (head, stamp) = (worktree.git("rev-parse HEAD"), self.ledger.stamp(author));
        if self.task(task).recorded.last().is_none_or(|(_, last)| *last != head) {
            let borrowed = self.recognisable_work(author, &worktree, Some(task));
            self.task_mut(task).borrowed.extend(borrowed);
            self.task_mut(task).recorded.push((stamp, head));
        }
    }

    /// The commits in a worktree that its clone can tell are another task's, and their pieces.
    pub fn recognisable_work(&self, person: Person, dir: &Dir, own: Option<TaskNumber>) -> Names {
        let mut work = Names::new();
        for subject in commits_in(dir, "origin/main..HEAD") {
            let Commit { task, adds } = &self.ledger.commits[&subject];
            let is_known = own.is_some_and(|own| self.task(own).borrowed.contains(&subject));
            if Some(*task) != own && !is_known && self.can_trace(person, &subject, *task) {
                work.extend(adds - &self.ledger.ever_landed);
                work.insert(subject);
            }
        }
        work
    }

    fn can_trace(&self, person: Person, commit: &str, maker: TaskNumber) -> bool {
        let (ledger, maker) = (&self.ledger, self.task(maker));
        // What a landed task left on its branch is for anyone to take up.
        if !ledger.knows(person, maker.started) || ledger.has_ever_landed(maker) {
            return false;
        }
        let branch = if person == maker.author() {
            (!ledger.is_worktree_shared(maker)).then(|| format!("refs/heads/{}", maker.branch))
        } else {
            (!ledger.is_name_shared(maker)).then(|| format!("origin/{}", maker.branch))
        };
        let recorded = maker.recorded.iter().filter(|(stamp, _)| ledger.knows(person, *stamp));
        let mut tips = branch.iter().chain(recorded.map(|(_, head)| head));
        tips.any(|tip| commits_in(&self.clones[person], tip).contains(commit))
    }
}
