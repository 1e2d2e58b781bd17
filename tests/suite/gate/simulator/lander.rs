//! The ways in which main moves.

use std::time::Duration;

use serde_json::Value;

use super::ledger::*;
use super::world::*;
use crate::harness::*;

impl World {
    pub fn land_all(&mut self) -> Option<()> {
        let lander = self.call_lander()?;
        self.land_and_push(lander, "--all");
        Some(())
    }

    pub fn land_by_name(&mut self) -> Option<()> {
        let task = self.any_task(|it, task| task.has_worktree() && !it.has_ever_landed(task))?;
        let lander = if self.one_in(2) { self.task(task).author() } else { self.anyone() };
        let name = if lander == self.task(task).author() {
            let path = self.task(task).worktree.path.clone();
            for task in 0..self.ledger.tasks.len() {
                if self.task(task).worktree.path == path && !self.is_surely_queued(lander, task) {
                    self.note_submission(task, true);
                }
            }
            self.task(task).branch.clone()
        } else {
            self.is_surely_queued(lander, task).then(|| self.task(task).id.clone())?
        };
        self.land_and_push(lander, &name);
        Some(())
    }

    pub fn land_locally(&mut self) -> Option<()> {
        let lander = self.call_lander()?;
        if self.one_in(2) {
            self.catch_up(lander);
        }
        let line = self.land_line("--all");
        let output = self.clones[lander].run(&line);
        self.note_landing(lander, &line, &output);
        Some(())
    }

    pub fn land_and_get_killed(&mut self) -> Option<()> {
        let (lander, line) = (self.call_lander()?, self.land_line("--all --push"));
        let mut child = self.clones[lander].spawn(&line);
        std::thread::sleep(Duration::from_millis(self.random.below(300) as u64));
        child.kill().unwrap();
        let output = Output::of(child, &line);
        let mut root = self.origin.clone();
        root.path.pop();
        crate::trust::clear_up_after_kill(&root);
        self.note_landing(lander, &line, &output);
        self.judge_main(&[lander]);
        Some(())
    }

    pub fn land_in_a_race(&mut self) -> Option<()> {
        let first = self.call_lander().filter(|_| self.has_races)?;
        let landers = [first, self.anyone_but(first)];
        let lines = landers.map(|_| self.land_line("--all --push"));
        let outputs = race(2, |n| self.clones[landers[n]].run(&lines[n]));
        self.tell("at the same time:".into());
        for ((lander, line), output) in landers.into_iter().zip(&lines).zip(&outputs) {
            self.note_landing(lander, line, output);
        }
        self.judge_main(&landers);
        Some(())
    }

    pub fn prune(&mut self) -> Option<()> {
        (!self.ledger.ever_landed.is_empty()).then_some(())?;
        let person = self.anyone();
        assert!(self.act_at_home(person, "git fetch -qp; git workit prune"), "prune failed");
        Some(())
    }

    pub fn push_from_outside(&mut self) -> Option<()> {
        let file = format!("news-{}", self.ledger.tick());
        self.push_to_main(&format!("echo {file} > {file}; git add -A; git commit -qm News"));
        Some(())
    }

    /// Everyone hears of the landing first, and of the revert afterwards.
    pub fn revert_and_reopen(&mut self) -> Option<()> {
        self.ledger.unpublished.iter().all(Names::is_empty).then_some(())?;
        let task = self.any_task(|ledger, task| {
            let is_plain = task.stopped.is_none() && !ledger.is_worktree_shared(task);
            is_plain && !task.was_reopened && !task.made.is_disjoint(&ledger.on_main)
        })?;
        let (id, author) = (self.task(task).id.clone(), self.task(task).author());
        let log = format!("log --first-parent --grep 'Workit-Task: {id}' main");
        let pieces = names_in(&self.origin.git(&format!("{log} --format= --name-only")));
        let pieces_there = &self.task(task).made & &self.ledger.on_main;
        (pieces == pieces_there).then_some(())?;
        self.share_everything();
        (self.clones[author].task(&format!("show {id}"))["stage"] == "landed").then_some(())?;
        self.push_to_main(&format!("git revert --no-edit -m 1 $(git {log} --format=%H)"));
        self.act_at_home(author, &format!("git fetch -qp; git workit reopen {id}"));
        self.share_everything();
        self.ledger.on_main = pieces_at(&self.origin, "main");
        self.ledger.arrived = &self.ledger.arrived - &pieces;
        self.task_mut(task).was_reopened = true;
        self.task_mut(task).paused = None;
        // The links ended with the landing, so nothing says any more whose a copy is.
        for other in self.ledger.tasks.iter_mut().filter(|other| other.has_copies) {
            other.borrowed = &other.borrowed - &pieces;
            other.submissions.iter_mut().for_each(|it| it.borrowed = &it.borrowed - &pieces);
        }
        Some(())
    }

    /// Lands on the remote's main and judges the result. It answers with the refusals.
    pub fn land_and_push(&mut self, lander: Person, what: &str) -> Vec<Value> {
        let line = self.land_line(&format!("{what} --push"));
        let output = self.clones[lander].run(&line);
        let refusals = self.note_landing(lander, &line, &output);
        self.judge_main(&[lander]);
        let Some(refusals) = refusals else { return Vec::new() };
        let unpublished = std::mem::take(&mut self.ledger.unpublished[lander]);
        if !unpublished.is_subset(&self.ledger.on_main) {
            self.sync(lander);
        }
        self.judge_tasks(lander);
        refusals
    }

    /// The refusals, if `land` ran to its end.
    fn note_landing(&mut self, lander: Person, line: &str, output: &Output) -> Option<Vec<Value>> {
        let clone = self.clones[lander].clone();
        self.tell_of(&clone, &format!("git workit {line}"), output);
        let pieces = pieces_at(&clone, "main");
        let unpublished = &pieces - &pieces_at(&clone, "origin/main");
        self.ledger.unpublished[lander].extend(unpublished);
        self.ledger.ever_landed.extend(pieces);
        if output.code == -1 {
            return None;
        }
        let answer = output.json();
        if answer["refused"].is_null() {
            assert!(!line.contains("--all"), "land failed: {answer}");
            self.tell(format!("  {}", answer["error"]["message"]));
            return None;
        }
        self.tell_of_landing(&answer);
        Some(items(&answer["refused"]))
    }

    pub fn tell_of_landing(&mut self, answer: &Value) {
        self.tell(format!("  landed {:?}", column(&answer["landed"], "task")));
        for refusal in items(&answer["refused"]) {
            let kinds = column(&refusal["obstacles"], "kind");
            self.tell(format!("  refused {}: {kinds:?}", refusal["task"]));
        }
    }

    fn land_line(&mut self, arguments: &str) -> String {
        let strategy = self.random.pick(&["merge", "squash", "rebase"]);
        format!("land {arguments} --strategy {strategy} --json")
    }

    /// Anyone, if there may be something to land.
    fn call_lander(&mut self) -> Option<Person> {
        self.any_task(|ledger, task| {
            task.submissions.last().is_some_and(|it| !it.own.is_subset(&ledger.arrived))
        })?;
        Some(self.anyone())
    }

    /// Whether naming it must land its submission, and cannot submit its tip.
    fn is_surely_queued(&self, lander: Person, task: TaskNumber) -> bool {
        let task = self.task(task);
        let holder = if lander == task.author() { &task.worktree } else { &self.origin };
        let stands = task.submissions.last().is_some_and(|latest| {
            !latest.is_tentative
                && self.ledger.knows_after_fetch(lander, latest.stamp)
                && contains(holder, &task.branch, &latest.head)
        });
        stands && task.findings.is_empty()
    }

    fn push_to_main(&mut self, script: &str) {
        let script = format!("git pull -q; {script}; git push -q");
        assert_eq!(self.act(&self.outsider.clone(), &script).code, 0, "git cannot push to main");
    }
}
