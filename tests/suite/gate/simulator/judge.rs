//! Holds the remote's main, and what the tasks say, against the ledger.

use super::ledger::*;
use super::world::*;

/// The pieces by which one submission of a task differs from another.
pub fn change_of(submission: &Submission) -> Names {
    let unborrowed = submission.holds.difference(&submission.borrowed);
    unborrowed.chain(&submission.own).filter(|name| is_piece(name)).cloned().collect()
}

impl World {
    /// Main has gained only what one of these landers was free to land, and has lost nothing.
    pub fn judge_main(&mut self, landers: &[Person]) {
        let pieces = pieces_at(&self.origin, "main");
        for piece in pieces.difference(&self.ledger.on_main) {
            if let Err(reasons) = self.excuse_for(piece, &pieces, landers) {
                panic!("wrong file: main gained {piece}, but {reasons}");
            }
        }
        let lost = &(&self.ledger.on_main - &pieces) - &self.ledger.taken_out;
        assert!(lost.is_empty(), "wrong file: main lost {lost:?}");
        for commit in commits_in(&self.origin, "main") {
            let is_submitted = self.carriers_of(&commit).next().is_some();
            assert!(is_submitted, "wrong history: main has {commit}, which nobody submitted");
        }
        self.ledger.arrived.extend(pieces.clone());
        self.ledger.ever_landed.extend(pieces.clone());
        self.ledger.on_main = pieces;
    }

    /// A task reads as landed only if all of a submission has reached some main.
    pub fn judge_tasks(&self, person: Person) {
        let mut landed = self.ledger.arrived.clone();
        landed.extend(self.ledger.unpublished.iter().flatten().cloned());
        for (number, row) in self.listing(person) {
            let says_so = row["stage"] == "landed" || row["outcome"] == "verified";
            let is_so = self.task(number).submissions.iter().any(|it| it.own.is_subset(&landed));
            assert!(
                is_so || !says_so,
                "wrong task: T{number} reads landed, and main lacks its work"
            );
        }
    }

    /// A worktree that the product made or moved has all the work that its author kept.
    pub fn judge_worktree(&self, number: TaskNumber) {
        let task = self.task(number);
        let lost = &(&task.kept - &pieces_at(&task.worktree, "HEAD")) - &self.ledger.on_main;
        assert!(lost.is_empty(), "lost work: the branch of T{number} lacks {lost:?}");
    }

    /// The submissions through which a piece or a commit could land.
    fn carriers_of(&self, name: &str) -> impl Iterator<Item = (TaskNumber, &Submission)> {
        self.ledger.tasks.iter().enumerate().flat_map(move |(number, task)| {
            let carriers = task.submissions.iter().filter(move |it| task.may_land(it, name));
            carriers.map(move |submission| (number, submission))
        })
    }

    fn excuse_for(&self, piece: &str, main: &Names, landers: &[Person]) -> Result<(), String> {
        let mut reasons = Names::new();
        for (task, submission) in self.carriers_of(piece) {
            for &lander in landers {
                let is_whole = submission.own.is_subset(main);
                let bar = self.bar_to(self.task(task), submission, lander);
                let Some(bar) = bar.or((!is_whole).then_some("landed only in part")) else {
                    return Ok(());
                };
                reasons.insert(format!("T{task} {bar}"));
            }
        }
        if reasons.is_empty() {
            return Err("its task never submitted it".into());
        }
        Err(Vec::from_iter(reasons).join(", and "))
    }

    /// Why this lander should have left a submission out.
    fn bar_to(&self, task: &Task, submission: &Submission, lander: Person) -> Option<&'static str> {
        let knows = |stamp: Stamp| self.ledger.knows_after_fetch(lander, stamp);
        let replaces = |it: &Submission| {
            it.stamp.time > submission.stamp.time && !it.is_tentative && knows(it.stamp)
        };
        let findings: Vec<_> = task.findings.iter().filter(|it| knows(it.stamp)).collect();
        let approvals: Vec<_> =
            task.approvals.iter().filter(|it| is_valid(it, submission, &findings)).collect();
        let bars = [
            (task.submissions.iter().any(replaces), "had replaced that submission"),
            (self.is_withdrawn(task, submission, lander), "had withdrawn that submission"),
            (task.stopped.is_some_and(knows), "was stopped"),
            (task.paused.is_some_and(knows), "was paused"),
            (findings.iter().any(|it| stands(it, submission, &task.approvals)), "had a finding"),
            (self.needs_approval && approvals.is_empty(), "lacked approval"),
        ];
        bars.into_iter().find_map(|(applies, bar)| applies.then_some(bar))
    }

    fn is_withdrawn(&self, task: &Task, submission: &Submission, lander: Person) -> bool {
        let (is_visible, holder) = if lander == task.author() {
            (task.has_worktree(), &task.worktree)
        } else {
            (submission.was_pushed && !self.ledger.is_name_shared(task), &self.origin)
        };
        is_visible && !contains(holder, &task.branch, &submission.head)
    }
}

fn is_valid(approval: &Approval, submission: &Submission, findings: &[&Finding]) -> bool {
    let Stamp { by, time } = approval.stamp;
    let is_void = findings.iter().any(|it| it.stamp.by == by && it.stamp.time > time);
    !is_void && approval.of.as_ref().is_none_or(|pieces| *pieces == submission.own)
}

fn stands(finding: &Finding, submission: &Submission, approvals: &[Approval]) -> bool {
    let is_approved_since = approvals.iter().any(|it| it.stamp.time > finding.stamp.time);
    match finding.answer {
        Answer::None => true,
        Answer::Fixed => !is_approved_since && finding.faulted == Some(change_of(submission)),
        Answer::Disputed => !is_approved_since,
        Answer::Withdrawn => false,
    }
}
