//! What to do about an obstacle. Each command in a hint works in the checkout that it is given for.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use shell_words::quote;

use super::obstacle::{Obstacle, Shortfall, SpecLeftBehind};
use super::pull_request::Want;
use super::{EventId, TaskId};

/// An obstacle, with what to do about it from the checkout that asked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// What is in the way.
    #[serde(flatten)]
    pub obstacle: Obstacle,
    /// The same, in a sentence.
    pub message: String,
    /// What to do, in terms of the command line.
    pub hint: String,
}

/// A branch, as seen by whoever reads a hint. The default is its author, in its checkout.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub task: Option<TaskId>,
    pub checkout: Checkout,
    /// The reader's, in each task that is under review.
    pub parts: Arc<BTreeMap<TaskId, Part>>,
}

/// What the reader has to do with a task's work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    None,
    /// They did it by hand, in another checkout.
    Author,
    Worker,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Checkout {
    #[default]
    Here,
    At(String),
    None {
        can_be_claimed: bool,
    },
}

impl Obstacle {
    /// What its author can do about it, in the branch's own checkout.
    pub fn hint(&self) -> String {
        Site::default().hint(self)
    }
}

impl Site {
    pub fn advise(&self, obstacles: &[Obstacle]) -> Vec<Advice> {
        let advice = |it: &Obstacle| Advice {
            obstacle: it.clone(),
            message: it.to_string(),
            hint: self.hint(it),
        };
        obstacles.iter().map(advice).collect()
    }

    /// A command of git's, for the branch's checkout.
    fn git(&self, words: &str) -> String {
        match &self.checkout {
            Checkout::At(top) => format!("`git -C {} {words}`", quote(top)),
            _ => format!("`git {words}`"),
        }
    }

    /// `steps` if the branch has a checkout here, or else who is to `act`.
    fn on_branch(&self, act: &str, steps: String) -> String {
        match (&self.checkout, self.task) {
            (Checkout::None { can_be_claimed: true }, Some(task)) => format!(
                "have its author {act}; or take it over with `git workit claim {} --worktree`",
                task.short()
            ),
            (Checkout::None { .. }, _) => format!("have its author {act}"),
            _ => steps,
        }
    }

    /// As [`Self::on_branch`], for a change that has to be submitted.
    fn mend(&self, act: &str, steps: String) -> String {
        let (check, submit) = (self.git("workit check"), self.git("workit submit"));
        self.on_branch(act, format!("{steps}, then {check} and {submit}"))
    }

    fn restack(&self, and: &str) -> String {
        self.mend(&format!("restack it{and}"), format!("run {}{and}", self.git("workit restack")))
    }

    fn may_approve(&self, task: &TaskId) -> bool {
        self.parts.get(task).is_some_and(|it| *it != Part::Worker)
    }

    /// `words` if the reader has no part in this task or the `other`, or else who is to `act`.
    fn overrule(&self, other: &TaskId, act: &str, words: &str) -> String {
        match self.task.iter().chain([other]).all(|it| self.parts.get(it) == Some(&Part::None)) {
            true => format!("run `git workit {words}`"),
            false => have_reviewer(act),
        }
    }

    fn approve(&self, task: Option<TaskId>) -> String {
        match task.map(|it| (it.short(), self.may_approve(&it))) {
            Some((id, true)) => {
                format!("read `git workit diff {id}`, and run `git workit approve {id}`")
            }
            Some((id, false)) => have_reviewer(&format!("`approve {id}`")),
            None => self.on_branch(
                "give it a task, for a reviewer to approve",
                format!("run {}, and have a reviewer approve it", self.git("workit start TITLE")),
            ),
        }
    }

    fn unlink(&self, base: TaskId) -> String {
        let words = |task: TaskId| format!("unlink {} -t {} --why WHY", base.short(), task.short());
        match self.task.map(words) {
            Some(words) => self.overrule(&base, &format!("`{words}`"), &words),
            None => "give the branch a task, and have a reviewer `unlink` the two".into(),
        }
    }

    pub fn hint(&self, obstacle: &Obstacle) -> String {
        use Obstacle::*;
        match obstacle {
            Error { .. } | Unknown { .. } => {
                "mend what is named: if commits are missing, have their author push, and fetch; \
                 or see `git workit doctor`"
                    .into()
            }
            Stopped { task, base: Some(_), .. } => format!(
                "{}; or reopen task {}; or {}",
                self.restack(" to take that work out, once any branch between the two has done so"),
                task.short(),
                self.unlink(*task)
            ),
            Stopped { task, .. } => format!(
                "if the work is wanted after all, run `git workit reopen {}`, and submit it again",
                task.short()
            ),
            Conflict { main, .. } => {
                self.restack(&format!(" to move it onto {main}, and resolve the conflict"))
            }
            Check { name, reason, command, .. } => {
                self.on_branch(&format!("run the check {name}"), self.check(name, *reason, command))
            }
            Finding { from: Some(from), .. } => {
                format!("have it mended on {from}, and resolved there")
            }
            Finding { id, .. } => {
                let resolve = self.git(&format!("workit {}", resolving(id, "fixed")));
                self.mend("mend it", format!("mend it, and run {resolve}"))
            }
            Unfixed { task, .. } => {
                let act = "commit the fix, on top of main if that has the faulted work";
                let fix = match self.task.is_none_or(|own| own == *task) {
                    true => self.mend(act, act.into()),
                    false => format!("have the author of task {} {act}", task.short()),
                };
                format!("{fix}; or if it needs none, {}", self.approve(Some(*task)))
            }
            Disputed { id, task, .. } => format!(
                "if its author is right, {}; or have it mended, and resolved as fixed",
                self.overrule(task, "resolve it too", &resolving(id, "dismissed"))
            ),
            Approval { task, .. } => self.approve(*task),
            Deleted { task } => self.approve(self.task.filter(|own| own != task)),
            Protected { name, may_be_approved, base, .. } => {
                let name = quote(name);
                let is_reviewer = base.is_none() && self.task.is_some_and(|it| self.may_approve(&it));
match (may_be_approved, is_reviewer) {
                    (None, _) if self.task.is_none() => format!("have a person read it, and `land` {name}"),
(None, _) => format!("have a person read it, and `approve` or `land` {name}"),
                    (Some(true), true) => format!(
                        "read `git workit diff {name}`, and run `git workit approve {name}`"
                    ),
                    _ => format!("read `git workit diff {name}`, and run `git workit land {name}`"),
                }
            }
            NeedReverted { need, is_base: true, .. } => format!(
"wait for task {} to land again; or if it can do without, {}", need.short(), self.restack("")),
NeedReverted { task, need, .. } => format!(
                "wait for task {0} to land again; or if it can do without, run \
                 `git workit dep rm {0} -t {1}`",
                need.short(),
                task.short()
            ),
            Drift(SpecLeftBehind { node, path, is_newer_on_main, .. }) => {
                let first =
                    if *is_newer_on_main { "merge main, which has a newer spec; then " } else { "" };
                let act = format!("{first}update {path}, or if it still holds");
                let confirm = self.git(&confirming(node));
                self.on_branch(&format!("{act} say so"), format!("{act} run {confirm}"))
            }
            Blocked { task, .. } => {
                format!("run `git workit note --unblock -t {}` once it is cleared", task.short())
            }
            Paused { task } => format!(
                "run `git workit resume {}`; if it was closed since, reopen it",
                task.short()
            ),
            NeedsInput { task, .. } => {
                format!("answer with `git workit note ANSWER --unblock -t {}`", task.short())
            }
            TurnFailed { .. } => {
                "let the agent finish another turn, or finish the work and submit it".into()
            }
            Dirty { .. } => "commit the changes, or remove them".into(),
            NoChanges => match self.task {
                Some(task) => format!("commit its work; or if it has none, run `{}`", closing_command(task)),
                None => "commit its work".into(),
            },
            Moved => "land it again".into(),
            NotPushed { .. } => "run `git fetch`, once its author has submitted it with `--push`; \
                 or if it was merged by pull request, `git workit prune` and `git workit sync`"
                .into(),
            Withdrawn { task, .. } => format!(
                "{}; or if it is given up, run `git workit close {} --outcome stopped`",
                self.mend("submit it again", "finish the work".into()),
                task.short()
            ),
            AfterLanding { .. } => format!(
                "if that is to land too, {}",
                self.mend("reopen and submit it", format!("run {}", self.git("workit reopen")))
            ),
            UnfinishedBase { task, .. } => format!(
                "once that is finished and checked, run `git workit submit {0}`, reopening it if it \
                 is closed; or land it first with `git workit land {0}`",
                task.short()
            ),
            HeldBase { task, .. } => {
                format!("`git workit land {}` lands that, or says what is in its way", task.short())
            }
            BaseChanged { task, .. } => format!(
                "{}; or if task {} has only gone on since it was submitted, submit that again, \
                 reopening it if it has landed; or if what it left out is to land here, {}",
                self.restack(""),
                task.short(),
                self.unlink(*task)
            ),
            UndoesBase { base, .. } => self.restack(&format!(
                ", and see that it removes no more and no less of {base}'s work than it should"
            )),
            Entangled { task, other, .. } => format!(
                "to let it land that work as its own, {}",
                Self { task: Some(*task), ..self.clone() }.unlink(*other)
            ),
            Reverted { task, has_branch: false } => format!(
                "run `git workit claim {} --worktree`, which brings that work back, and submit it there",
                task.short()
            ),
            Reverted { task, .. } => format!(
                "{}; or if main is as it should be, run `git workit close {} --outcome stopped`",
                self.restack(""),
                task.short()
            ),
            UnpushedBase { main, commit } => {
                let rebase = self.git(&format!("rebase --onto {} {}", quote(main), commit.short()));
                let mend = self.mend(&format!("move it onto {main}"), format!("run {rebase}"));
                format!("{mend}; or if those commits are meant for {main}, push them there")
            }
            OtherBranch { branch } => {
                let words = format!("workit edit --onto {}", quote(branch));
                let aim = match self.task {
                    Some(task) => format!("run `git {words} {}`", task.short()),
                    None => self.on_branch("say so", format!("run {}", self.git(&words))),
                };
                format!(
                    "if it is meant for that branch, {aim}; `--onto` with main's name lands all \
                     those commits on main, and a rebase takes them out"
                )
            }
            BadRules { .. } => "mend .gitworkit, and submit it again".into(),
            BrokenRules { .. } => "land a branch that mends .gitworkit first".into(),
            Submodule { .. } => {
                "push that commit to the address in .gitmodules, or take it out of the branch; \
                 then land again"
                    .into()
            }
            CannotTest { cause, .. } => cause.hint().into(),
            AmendsMain { commit } => {
                let (keep, reset) = (self.restack(""), format!("reset --soft {}", commit.short()));
                let steps = format!(
                    "if main is to keep that, {keep}; or only to take it out of main, run {} and commit",
                    self.git(&reset)
                );
                self.on_branch("restack it", steps)
            }
            LossyMerge { .. } => self.restack(
                " to leave that merge out, and make that change in a commit of its own if it is meant",
            ),
            PartlyMerged { .. } | Retargeted { .. } => self.restack(""),
            NotLinear => format!("{}; or land it with another `--strategy`", self.restack("")),
            Failed(_) => self.restack(" and mend the failure"),
            MainRed(_) => {
                "land a branch that mends main first; if the check only lacks an ignored file, \
                 name that in workit.worktree.copy"
                    .into()
            }
            MainInUse { .. } => "commit or stash the work there, then land again".into(),
            MainProtected { .. } => {
                "mend what the remote names; if main is protected, `git workit setup team \
                 --pull-requests` has `land` merge through pull requests"
                    .into()
            }
            PushFailed { .. } => "mend what git or your pre-push hook names, then land again".into(),
            PullRequest { url, want } => self.supply(want, url),
            NoPullRequest { .. } => match self.task {
                Some(_) => "mend that, and run `git workit submit --push` on its branch".into(),
                None => "on its branch, run `git workit start TITLE` and `git workit submit --push`".into(),
            },
        }
    }

    fn supply(&self, want: &Want, url: &str) -> String {
        match want {
            Want::Approval | Want::Review { .. } => format!("have it reviewed at {url}"),
            Want::Ci { .. } | Want::Update | Want::Time => {
                "`git workit land --push --wait` waits for that".into()
            }
            Want::GreenCi { .. } => format!("mend the failure, or run that check again from {url}"),
            Want::Readiness => format!("mark it as ready at {url}"),
            Want::Submission { .. } => self.on_branch(
                "pull that commit, check it and submit it",
                format!(
                    "to take it, pull it into the branch with `--rebase`, and run {} and {}",
                    self.git("workit check"),
                    self.git("workit submit --push")
                ),
            ),
            Want::Reopening => format!(
                "read {url}; then submit it again with `--push`, or close it with `--outcome stopped`"
            ),
            Want::Other { .. } => format!("see {url}"),
        }
    }

    fn check(&self, name: &str, reason: Shortfall, command: &Option<Vec<String>>) -> String {
        let check = |more: &str| self.git(&format!("workit check --name {}{more}", quote(name)));
        match (reason, command) {
            (Shortfall::Sparse, _) => {
                format!("run {}, then {}", self.git("sparse-checkout disable"), check(""))
            }
            (Shortfall::OtherCommand, Some(command)) => {
                format!("run {}", check(&format!(" -- {}", shell_words::join(command))))
            }
            (_, None) => format!("run {}", check(" -- COMMAND")),
            _ => format!("run {}", check("")),
        }
    }
}

fn have_reviewer(act: &str) -> String {
    format!("have a reviewer {act}, from a checkout of their own")
}

fn resolving(finding: &EventId, how: &str) -> String {
    format!("finding resolve {} --as {how} --why WHY", finding.short())
}

fn confirming(node: &str) -> String {
    let trailer = format!("Spec-OK: {node}");
    format!("commit --allow-empty -m 'Confirm the spec' --trailer {}", quote(&trailer))
}

/// The command that says that a spec still holds.
pub fn confirming_command(node: &str) -> String {
    format!("git {}", confirming(node))
}

/// The command that ends a task with nothing to land. A plain `close` would ask for its checks.
pub fn closing_command(task: TaskId) -> String {
    format!("git workit close {} --outcome limited --summary WHY", task.short())
}
