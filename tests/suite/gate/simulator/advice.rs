//! The end of a story: everything is shared, and people do as they are told until all has landed.

use serde_json::Value;

use super::ledger::*;
use super::world::*;
use crate::harness::*;

const ROUNDS: usize = 12;
/// Later rounds would cost as much to compare, and have little left in the queue.
const COMPARED_ROUNDS: usize = 2;

/// The obstacles that are cleared by moving the branch that has them.
const RESTACK_KINDS: [&str; 9] = [
    "lossy_merge",
    "stopped",
    "undoes_base",
    "base_changed",
    "conflict",
    "reverted",
    "unpushed_base",
    "not_linear",
    "partly_merged",
];

/// What the lander's hint has somebody run in their own checkout: a command, or the one for its words.
fn asked_for(obstacle: &Value) -> String {
    let hint = text(&obstacle["hint"]);
    let way = hint.split("; or ").next().unwrap();
    let [id, task, main, commit] =
        ["id", "task", "main", "commit"].map(|key| obstacle[key].as_str().unwrap_or_default());
    let words = [
        ("restack", "git workit restack".into()),
        ("approve", format!("git workit approve {task}")),
        ("author is right", format!("git workit finding resolve {id} --as dismissed --why WHY")),
        ("mend", format!("git workit finding resolve {id} --as fixed --why WHY")),
        ("submitted it with", format!("git workit submit {task} --push")),
        (" onto ", format!("git rebase --onto {main} {commit}")),
        ("commit the fix", "git workit check".into()),
        ("submit it again", "git workit check".into()),
        ("run the check", "git workit check".into()),
    ];
    let quoted = way.split('`').nth(1).map(|command| match command.split_once(" workit ") {
        Some((_, words)) => format!("git workit {words}"),
        None => command.into(),
    });
    let found = words.into_iter().find(|(words, _)| way.contains(words)).map(|it| it.1);
    let is_for_anybody = ["paused", "stopped"].map(Value::from).contains(&obstacle["kind"])
        && !way.contains("restack");
    found.filter(|_| !is_for_anybody).or(quoted).unwrap_or_else(|| panic!("no advice: {obstacle}"))
}

impl World {
    pub fn finish(&mut self) {
        self.tell("-- everything is shared".into());
        (0..PEOPLE.len()).for_each(|person| self.sync(person));
        for lander in 0..PEOPLE.len() {
            if !self.ledger.unpublished[lander].is_empty() {
                self.land_and_push(lander, "--all");
            }
        }
        self.drop_findings_on_displaced_tasks();
        for round in 0..ROUNDS {
            self.tell(format!("-- round {round}"));
            let lander = self.anyone();
            let disagreement = (round < COMPARED_ROUNDS).then(|| self.disagreement(lander));
            // A wrong landing is the worse fault, so it is reported first.
            let refusals = self.land_and_push(lander, "--all");
            if let Some(disagreement) = disagreement.flatten() {
                panic!("disagreement: {disagreement}");
            }
            let listing = self.listing(lander);
            if listing.iter().all(|(task, row)| self.is_settled(*task, row)) {
                return;
            }
            let mut followed = Names::new();
            for refusal in &refusals {
                let task = self.task_named_in(refusal).expect("a refusal names its task");
                self.follow_all(task, &refusal["obstacles"], &mut followed);
            }
            for (task, row) in listing {
                if row["status"] != "closed" && row["stage"] != "submitted" {
                    self.take_up_again(task, row["status"] == "paused", &mut followed);
                }
            }
        }
        let stuck = self.listing(0).into_iter().filter(|(task, row)| !self.is_settled(*task, row));
        let stuck: Vec<_> = stuck.map(|(_, row)| text(&row["title"])).collect();
        panic!("stuck: {stuck:?} did not land in {ROUNDS} rounds");
    }

    fn is_settled(&self, task: TaskNumber, row: &Value) -> bool {
        let Task { stopped, kept, .. } = self.task(task);
        stopped.is_some() || row["stage"] == "landed" || kept.is_subset(&self.ledger.on_main)
    }

    /// A fix on a branch that a second task has taken over would be that task's commit.
    fn drop_findings_on_displaced_tasks(&mut self) {
        for task in 0..self.ledger.tasks.len() {
            if self.task(task).is_displaced {
                let findings = 0..self.task(task).findings.len();
                findings.for_each(|index| self.dismiss_own_finding(task, index));
            }
        }
    }

    /// For a task that was returned, reopened or never submitted.
    fn take_up_again(&mut self, task: TaskNumber, is_paused: bool, followed: &mut Names) {
        self.go_to_worktree(task);
        if is_paused && self.act_in(task, &format!("git workit resume {}", self.task(task).id)) {
            self.task_mut(task).paused = None;
        }
        if self.task(task).kept.is_empty() {
            self.commit(task, None, false);
        }
        if self.hand_in(task) {
            return;
        }
        self.give_worktree_if_advised(task, &format!("submit {}", self.task(task).id));
        for row in self.review_rows(self.task(task).author()) {
            if row["task"]["id"] == self.task(task).id {
                self.follow_all(task, &row["obstacles"], followed);
            }
        }
    }

    /// A task whose branch a second one has taken over may need one of its own again.
    fn give_worktree_if_advised(&mut self, refused: TaskNumber, command: &str) {
        let answer = self.task(refused).worktree.run(&format!("{command} --json")).json();
        let error = answer["error"].to_string();
        let mut words = error.split([' ', ',']).filter(|_| error.contains("--worktree"));
        let Some(task) = words.find_map(|word| self.ledger.number_of(word)) else { return };
        self.tell(format!("  T{refused} is told: {}", answer["error"]["hint"]));
        self.claim_worktree(task);
        self.task_mut(task).is_displaced = false;
        self.rewrite_with(task, "git workit restack");
        self.hand_in(task);
    }

    fn go_to_worktree(&mut self, task: TaskNumber) {
        let author = self.task(task).author();
        self.catch_up(author);
        if !self.task(task).has_worktree() {
            self.claim_worktree(task);
        }
    }

    fn claim_worktree(&mut self, task: TaskNumber) {
        let author = self.task(task).author();
        let claim = format!("git workit claim {} --worktree --json", self.task(task).id);
        let answer = self.act(&self.clones[author].clone(), &claim).json();
        assert!(answer["error"].is_null(), "stuck: T{task} cannot be taken up: {answer}");
        let worktree = self.clones[author].at(text(&answer["worktree"]));
        self.task_mut(task).branch = worktree.git("branch --show-current");
        self.task_mut(task).worktree = worktree;
        self.task_mut(task).paused = None;
        self.judge_worktree(task);
    }

    fn hand_in(&mut self, task: TaskNumber) -> bool {
        self.check(task);
        self.submit(task, &format!("git workit submit {} --push", self.task(task).id))
    }

    fn task_named_in(&self, object: &Value) -> Option<TaskNumber> {
        self.ledger.number_of(object["task"].as_str()?)
    }

    /// Follows each piece of advice once in a round, however many tasks inherit it.
    fn follow_all(&mut self, refused: TaskNumber, obstacles: &Value, followed: &mut Names) {
        for obstacle in items(obstacles) {
            let kind = text(&obstacle["kind"]);
            let is_on_main = self.task(refused).kept.is_subset(&self.ledger.on_main);
            if kind == "held_base" || kind == "no_changes" && is_on_main {
                continue;
            }
            let command = &asked_for(&obstacle);
            let moves_branch = RESTACK_KINDS.contains(&kind.as_str());
            let in_command = command.split(' ').find_map(|word| self.ledger.number_of(word));
            let in_obstacle = self.task_named_in(&obstacle).filter(|_| !moves_branch);
            let task = in_command.or(in_obstacle).unwrap_or(refused);
            let command = command.replace("WHY", "Advised");
            if self.task(task).stopped.is_none() && followed.insert(format!("{task} {command}")) {
                self.tell(format!("  T{refused} has {kind}: {}", obstacle["hint"]));
                self.follow(task, &obstacle, &command);
            }
        }
    }

    fn follow(&mut self, task: TaskNumber, obstacle: &Value, command: &str) {
        let kind = text(&obstacle["kind"]);
        let findings = &self.task(task).findings;
        let finding = findings.iter().position(|it| obstacle["id"] == it.id).or_else(|| {
            let answer = if kind == "unfixed" { Answer::Fixed } else { Answer::Disputed };
            findings.iter().position(|it| kind != "finding" && it.answer == answer)
        });
        match kind.as_str() {
            "approval" | "disputed" => self.follow_as_reviewer(task, finding, command),
            "paused" => {
                let person = self.anyone();
                self.catch_up(person);
                self.act_at_home(person, command);
                self.task_mut(task).paused = None;
                self.sync(person);
            }
            "amends_main" => {
                self.go_to_worktree(task);
                self.rewrite_with(task, "git workit restack");
                self.hand_in(task);
            }
            "finding" | "unfixed" => self.mend(task, finding, command),
            _ if RESTACK_KINDS.contains(&kind.as_str()) => {
                self.go_to_worktree(task);
                if !self.rewrite_with(task, command) {
                    self.give_worktree_if_advised(task, "restack");
                    self.task(task).worktree.git_status("rebase --abort");
                }
                self.hand_in(task);
            }
            "not_pushed" | "withdrawn" | "unfinished_base" | "check" => {
                self.go_to_worktree(task);
                self.follow_as_author(task, command);
                self.sync(self.task(task).author());
            }
            _ => panic!("stuck: nobody can act on {obstacle}"),
        }
    }

    fn follow_as_author(&mut self, task: TaskNumber, command: &str) -> bool {
        if !command.contains("workit submit") {
            return self.act_in(task, command);
        }
        self.check(task);
        self.submit(task, command)
    }

    fn follow_as_reviewer(&mut self, task: TaskNumber, finding: Option<usize>, command: &str) {
        let reviewer = self.call_reviewer(task);
        if command.contains("workit approve") {
            self.approve(reviewer, task, command);
        } else if self.act_at_home(reviewer, command) {
            if let Some(index) = finding {
                self.task_mut(task).findings[index].answer = Answer::Withdrawn;
            }
            self.sync(reviewer);
        }
    }

    /// A finding that the ledger lacks comes from a landing, and faults no piece.
    fn mend(&mut self, task: TaskNumber, finding: Option<usize>, command: &str) {
        self.go_to_worktree(task);
        if let Some(index) = finding {
            let amends = self.one_in(2);
            self.commit(task, Some(self.task(task).findings[index].piece.clone()), amends);
        }
        if let (true, Some(index)) = (self.follow_as_author(task, command), finding) {
            self.task_mut(task).findings[index].answer = Answer::Fixed;
        }
        self.hand_in(task);
    }
}
