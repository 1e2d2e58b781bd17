//! What to do about an obstacle.

use super::EventId;
use super::obstacle::{Obstacle, Shortfall, SpecLeftBehind};

const AGAIN: &str = "then `git workit check` and `git workit submit`";
const RESTACK: &str = "run `git workit restack` on this branch";

impl Obstacle {
    /// What to do about it, in terms of the command line.
    pub fn hint(&self) -> String {
        let quote = shell_words::quote;
        match self {
            Self::Error { .. } | Self::Unknown { .. } => {
                "mend what is named: if commits are missing, have their author push, and fetch; \
                 or see `git workit doctor`"
                    .into()
            }
            Self::Stopped { task, base: Some(_), .. } => {
                format!(
                    "{RESTACK} to take that work out, once any branch between the two has done so, \
                     {AGAIN}; or reopen task {0}, or have a reviewer run \
                     `git workit unlink {0} -t TASK --why WHY`",
                    task.short()
                )
            }
            Self::Stopped { task, .. } => {
                format!(
                    "if the work is wanted after all, run `git workit reopen {}`, and submit it again",
                    task.short()
                )
            }
            Self::Conflict { main, .. } => {
                format!("{RESTACK} to move it onto {main}, and resolve the conflict; {AGAIN}")
            }
            Self::Check { name, reason, command, .. } => check_hint(name, *reason, command),
            Self::Finding { from: Some(from), id, .. } => {
                format!("mend it on {from}, and there run {}", resolving(id, "fixed"))
            }
            Self::Finding { id, .. } => {
                format!("mend it, and run {}; {AGAIN}", resolving(id, "fixed"))
            }
            Self::Unfixed { task, .. } => format!(
                "commit the fix if the branch lacks it, on top of main if that has the faulted work, \
                 {AGAIN}; or if it needs none, have a reviewer run `git workit approve {}`",
                task.short()
            ),
            Self::Disputed { id, .. } => format!(
                "have a reviewer who agrees run {}; or mend it, and resolve it as fixed",
                resolving(id, "dismissed")
            ),
            Self::Approval { task: Some(task), .. } => format!(
                "have a reviewer run `git workit approve {}` in a checkout of their own",
                task.short()
            ),
            Self::Deleted { .. } | Self::Approval { .. } => {
                "give the branch a task if it has none, and have a reviewer run \
                 `git workit approve BRANCH` in a checkout of their own"
                    .into()
            }
            Self::Drift(SpecLeftBehind { node, path, is_newer_on_main, .. }) => {
                let first = if *is_newer_on_main {
                    "merge main, which has a newer spec; then "
                } else {
                    ""
                };
                format!(
                    "{first}update {path}, or if it still holds run `{}`",
                    confirming_command(node)
                )
            }
            Self::Blocked { task, .. } => {
                format!("run `git workit note --unblock -t {}` once it is cleared", task.short())
            }
            Self::Paused { task } => format!(
                "run `git workit resume {}`; if it was closed since, reopen it",
                task.short()
            ),
            Self::NeedsInput { task, .. } => {
                format!("answer with `git workit note ANSWER --unblock -t {}`", task.short())
            }
            Self::TurnFailed { .. } => {
                "let the agent finish another turn, or finish the work and submit it".into()
            }
            Self::Dirty { .. } => "commit the changes, or remove them".into(),
            Self::NoChanges => "commit its work, or run `git workit close` on its branch".into(),
            Self::Moved => "land it again".into(),
            Self::NotPushed { task, .. } => format!(
                "have its author run `git workit submit {} --push`, then `git fetch`; or if it was \
                 merged by pull request, `git workit prune` and `git workit sync`",
                task.short()
            ),
            Self::Withdrawn { task, .. } => format!(
                "run `git workit check` and `git workit submit {0}` on its branch; or if it is given \
                 up, `git workit close {0} --outcome stopped`",
                task.short()
            ),
            Self::AfterLanding { task, .. } => format!(
                "if that is to land too, have its author run `git workit reopen {}` on the branch, \
                 {AGAIN}",
                task.short()
            ),
            Self::UnfinishedBase { task, .. } => format!(
                "once that is finished, have its author run `git workit submit {0}`, after \
                 `git workit reopen {0}` if it is closed; or land it first with `git workit land {0}`",
                task.short()
            ),
            Self::HeldBase { task, .. } => {
                format!("`git workit land {}` lands that, or says what is in its way", task.short())
            }
            Self::BaseChanged { task, .. } => format!(
                "{RESTACK}, {AGAIN}; but if task {0} has only gone on since it was submitted, submit \
                 that again, reopening it if it has landed, and if what it left out is to land here, \
                 have a reviewer run `git workit unlink {0} -t TASK --why WHY`",
                task.short()
            ),
            Self::UndoesBase { base, .. } => format!(
                "{RESTACK}, and see that it removes no more and no less of {base}'s work than it \
                 should; {AGAIN}"
            ),
            Self::Entangled { task, other, .. } => format!(
                "have a reviewer run `git workit unlink {} -t {} --why WHY`, so that it lands that \
                 work as its own",
                other.short(),
                task.short()
            ),
            Self::Reverted { task, has_branch: false } => format!(
                "run `git workit claim {} --worktree`, which brings that work back, {AGAIN}",
                task.short()
            ),
            Self::Reverted { task, .. } => format!(
                "{RESTACK}, {AGAIN}; or if main is as it should be, `git workit close {} --outcome \
                 stopped`",
                task.short()
            ),
            Self::UnpushedBase { main, commit } => format!(
                "run `git rebase --onto {} {}` on this branch, {AGAIN}; or if those \
                 commits are meant for {main}, push them there",
                quote(main),
                commit.short()
            ),
            Self::OtherBranch { branch } => format!(
                "run `git workit edit --onto {}` on this branch if it is meant for that one; \
                 `--onto` with main's name lands all those commits on main, and `git rebase -i` \
                 takes them out",
                quote(branch)
            ),
            Self::BadRules { .. } => "mend .gitworkit, and submit it again".into(),
            Self::BrokenRules { .. } => "land a branch that mends .gitworkit first".into(),
            Self::Submodule { .. } => {
                "push that commit to the address in .gitmodules, or take it out of the branch; \
                 then land again"
                    .into()
            }
            Self::CannotTest { cause, .. } => cause.hint().into(),
            Self::AmendsMain { commit } => format!(
                "if main is to keep that, {RESTACK}; only to take it out of main, run \
                 `git reset --soft {}` and commit; {AGAIN}",
                commit.short()
            ),
            Self::LossyMerge { .. } => format!(
                "{RESTACK}, which leaves that merge out; if it is meant, make that change in a \
                 commit of its own; {AGAIN}"
            ),
            Self::PartlyMerged { .. } | Self::Retargeted { .. } => format!("{RESTACK}, {AGAIN}"),
            Self::NotLinear => format!("{RESTACK}, {AGAIN}; or land it with another `--strategy`"),
            Self::Failed(_) => format!("{RESTACK} and mend the failure, {AGAIN}"),
            Self::MainRed(_) => {
                "land a branch that mends main first; if the check only lacks an ignored file, \
                 name that in workit.worktree.copy"
                    .into()
            }
            Self::MainInUse { .. } => "commit or stash the work there, then land again".into(),
            Self::MainProtected { .. } => {
                "mend what the remote names; if main is protected, merge by pull request, then run \
                 `git fetch` and `git workit prune`"
                    .into()
            }
            Self::PushFailed { .. } => {
                "mend what git or your pre-push hook names, then land again".into()
            }
        }
    }
}

fn resolving(finding: &EventId, how: &str) -> String {
    format!("`git workit finding resolve {} --as {how} --why WHY`", finding.short())
}

/// The command that says that a spec still holds.
pub fn confirming_command(node: &str) -> String {
    let trailer = format!("Spec-OK: {node}");
    format!(
        "git commit --allow-empty -m 'Confirm the spec' --trailer {}",
        shell_words::quote(&trailer)
    )
}

fn check_hint(name: &str, reason: Shortfall, command: &Option<Vec<String>>) -> String {
    let check = format!("git workit check --name {}", shell_words::quote(name));
    match (reason, command) {
        (Shortfall::Sparse, _) => format!("run `git sparse-checkout disable`, then `{check}`"),
        (Shortfall::OtherCommand, Some(command)) => {
            format!("run `{check} -- {}`", shell_words::join(command))
        }
        (_, None) => format!("run `{check} -- COMMAND`"),
        _ => format!("run `{check}`"),
    }
}
