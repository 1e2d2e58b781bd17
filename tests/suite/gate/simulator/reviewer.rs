//! What people do about others' work, from their main checkout.

use super::ledger::*;
use super::world::*;
use crate::harness::*;

/// Whether teammates can hear of it, and it has yet to reach the remote's main.
fn is_up_for_review(ledger: &Ledger, task: &Task) -> bool {
    let teammate = (task.author() + 1) % PEOPLE.len();
    let is_over = task.stopped.is_some() || !task.made.is_disjoint(&ledger.arrived);
    !is_over && ledger.knows_after_fetch(teammate, task.started)
}

fn is_submitted(ledger: &Ledger, task: &Task) -> bool {
    is_up_for_review(ledger, task) && !task.submissions.is_empty()
}

impl World {
    pub fn object(&mut self) -> Option<()> {
        let task = self.any_task(is_up_for_review)?;
        let piece = self.task(task).kept.first()?.clone();
        let reviewer = self.call_reviewer(task);
        let id = &self.task(task).id;
        let add = format!("git workit finding add {piece} --at {piece} -t {id} --json");
        let output = self.act(&self.clones[reviewer].clone(), &add);
        (output.code == 0).then_some(())?;
        let is_new = |id: &String| self.task(task).findings.iter().all(|it| it.id != *id);
        let findings = items(&output.json()["task"]["findings"]).into_iter();
        let id =
            findings.filter(|it| it["text"] == piece).map(|it| text(&it["id"])).find(is_new)?;
        let faulted = self.submission_in_view(reviewer, task).map(super::judge::change_of);
        let stamp = self.ledger.stamp(reviewer);
        let finding = Finding { stamp, id, piece, faulted, answer: Answer::None };
        self.task_mut(task).findings.push(finding);
        self.perhaps_sync(reviewer);
        Some(())
    }

    pub fn withdraw_objection(&mut self) -> Option<()> {
        let task = self.any_task(|_, task| !task.findings.is_empty())?;
        self.dismiss_own_finding(task, 0);
        Some(())
    }

    pub fn dismiss_own_finding(&mut self, task: TaskNumber, index: usize) {
        let Finding { id, stamp, .. } = &self.task(task).findings[index];
        let (reviewer, task_id) = (stamp.by, &self.task(task).id);
        let resolve = format!("git workit finding resolve {id} --as dismissed --why Fine");
        if self.act_at_home(reviewer, &format!("{resolve} -t {task_id}")) {
            self.task_mut(task).findings[index].answer = Answer::Withdrawn;
            self.sync(reviewer);
        }
    }

    pub fn approve_some(&mut self) -> Option<()> {
        (self.needs_approval || self.one_in(6)).then_some(())?;
        let task = self.any_task(is_submitted)?;
        let reviewer = self.call_reviewer(task);
        self.approve(reviewer, task, &format!("git workit approve {}", self.task(task).id));
        Some(())
    }

    pub fn approve(&mut self, reviewer: Person, task: TaskNumber, command: &str) {
        if self.act_at_home(reviewer, command) {
            let of = self.submission_in_view(reviewer, task).map(|it| it.own.clone());
            let stamp = self.ledger.stamp(reviewer);
            self.task_mut(task).approvals.push(Approval { stamp, of });
            self.sync(reviewer);
        }
    }

    pub fn pause(&mut self) -> Option<()> {
        let task = self.any_task(|it, task| is_submitted(it, task) && task.paused.is_none())?;
        let person = self.anyone();
        self.catch_up(person);
        self.ledger.knows(person, self.task(task).submissions[0].stamp).then_some(())?;
        let pause = format!("git workit pause {}", self.task(task).id);
        self.act_at_home(person, &pause).then_some(())?;
        self.task_mut(task).paused = Some(self.ledger.stamp(person));
        self.perhaps_sync(person);
        Some(())
    }

    pub fn resume(&mut self) -> Option<()> {
        let task = self.any_task(|_, task| task.paused.is_some())?;
        let person = self.task(task).paused?.by;
        let resume = format!("git workit resume {}", self.task(task).id);
        self.act_at_home(person, &resume).then_some(())?;
        self.task_mut(task).paused = None;
        self.perhaps_sync(person);
        Some(())
    }

    pub fn stop(&mut self) -> Option<()> {
        let task = self.any_task(is_up_for_review)?;
        let person = self.anyone();
        self.catch_up(person);
        let stop = format!("git workit close {} --outcome stopped --json", self.task(task).id);
        let output = self.act(&self.clones[person].clone(), &stop);
        (output.code == 0 && output.json()["task"]["outcome"] == "stopped").then_some(())?;
        self.task_mut(task).stopped = Some(self.ledger.stamp(person));
        self.perhaps_sync(person);
        Some(())
    }

    /// The author may try it too, which must free nothing.
    pub fn unlink(&mut self) -> Option<()> {
        let task =
            self.any_task(|it, task| is_up_for_review(it, task) && !task.borrowed.is_empty())?;
        let base = self.ledger.commits.get(self.task(task).borrowed.first()?)?.task;
        let person = self.anyone();
        self.catch_up(person);
        let (base_id, id) = (&self.task(base).id, &self.task(task).id);
        let unlink = format!("git workit unlink {base_id} -t {id} --why Wanted");
        if self.act_at_home(person, &unlink) {
            self.task_mut(task).is_unlinked |= person != self.task(task).author();
            self.sync(person);
        }
        Some(())
    }

    /// It leaves a local copy of the branch, which goes stale.
    pub fn try_teammates_branch(&mut self) -> Option<()> {
        let task = self.any_task(is_up_for_review)?;
        let (person, branch) = (self.call_reviewer(task), self.task(task).branch.clone());
        tip_of(&self.origin, &branch)?;
        let switch = format!("git switch -qc {branch} origin/{branch}");
        self.act_at_home(person, &switch).then_some(())?;
        self.act_at_home(person, "git workit check || true; git switch -q main");
        Some(())
    }

    pub fn call_reviewer(&mut self, task: TaskNumber) -> Person {
        let reviewer = self.anyone_but(self.task(task).author());
        self.catch_up(reviewer);
        reviewer
    }

    /// The latest submission, if there can be no doubt that the reviewer is looking at it.
    fn submission_in_view(&self, reviewer: Person, task: TaskNumber) -> Option<&Submission> {
        let task = self.task(task);
        let latest = task.submissions.last().filter(|it| !it.is_tentative)?;
        let is_on_remote = tip_of(&self.origin, &task.branch)? == latest.head;
        (is_on_remote && self.ledger.knows(reviewer, latest.stamp)).then_some(latest)
    }

    fn perhaps_sync(&mut self, person: Person) {
        if !self.one_in(6) {
            self.sync(person);
        }
    }
}
