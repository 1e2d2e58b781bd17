//! Telling an agent that is broken from a task that is hard.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::time::Duration;

use regex::bytes::Regex;

use super::agent::Finish;
use crate::model::TaskId;
use crate::model::attempt::{Exit, Exited};
use crate::os::Ending;

/// For an agent that does not tell whether it has reached its model.
const AT_ONCE_MS: u64 = 10_000;
/// So many starts in a row may fail before the agent is doubted.
const FAILED_STARTS: usize = 3;
/// So many tasks may be left as they were, in a run whose agent has yet to change anything.
const IDLE_TASKS: usize = 5;
const FREE_RATE_LIMITS: usize = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_mins(15);

static RATE_LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"rate.?limit|usage limit|hit your .{0,20}limit|too many requests|overloaded|resource.exhausted|(http|status|error|code)\W{1,3}429\b";
    Regex::new(&format!("(?i-u){words}")).expect("the pattern is a constant")
});
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\blog(ged)? ?in\b|authenticat|unauthori|\bauth\b|credential|api.?key")
        .expect("the pattern is a constant")
});

/// `has_changed` is whether the start has left any trace in its checkout.
pub fn exit_of(finish: &Finish, has_changed: bool) -> Exit {
    let error = finish.error.as_deref().unwrap_or_default();
    let is_timed_out = matches!(finish.ending, Ending::TimedOut);
    let has_begun =
        finish.has_reached_model.unwrap_or(is_timed_out || finish.usage.time_ms > AT_ONCE_MS);
    // The output of an agent of the user's own may only be about such limits.
    let is_refused = match finish.has_reached_model {
        Some(_) => !(has_changed && is_timed_out),
        None => !(has_changed || is_timed_out),
    };
    match finish.ending {
        Ending::Cancelled => Exit::Stopped,
        _ if finish.error.is_none() => Exit::Normal,
        _ if finish.is_over_budget => Exit::Stopped,
        _ if is_refused && RATE_LIMIT.is_match(error.as_bytes()) => Exit::RateLimited,
        _ if !has_begun && !has_changed => Exit::Unstarted,
        Ending::TimedOut => Exit::TimedOut,
        Ending::Exited(_) => Exit::Crashed,
    }
}

/// A start that does not count, unless it turns out to be its task's fault.
#[derive(Clone, Debug)]
pub struct FailedStart {
    pub task: TaskId,
    pub exited: Exited,
    pub said: String,
}

/// What a run has seen of one agent.
#[derive(Default)]
pub struct Health {
    /// Those since it last worked. Nothing tells yet whose fault they are.
    failed: Vec<FailedStart>,
    /// The tasks on which it has failed so while it worked on others.
    at_fault: BTreeSet<TaskId>,
    /// How often each task has met a rate limit after its agent had begun to spend.
    limited: BTreeMap<TaskId, usize>,
    has_worked: bool,
    has_changed: bool,
    idle: BTreeSet<TaskId>,
}

impl Health {
    /// It has run. Returns the earlier failures, which were then their tasks' fault.
    pub fn note_work(&mut self, has_changed: bool) -> Vec<FailedStart> {
        self.has_worked = true;
        self.has_changed |= has_changed;
        self.blame_tasks()
    }

    /// Returns those that turn out to be their tasks' fault.
    pub fn note_failure(&mut self, start: FailedStart) -> Vec<FailedStart> {
        let is_login = LOGIN.is_match(start.said.as_bytes());
        if self.at_fault.contains(&start.task) && !is_login {
            return vec![start];
        }
        // A task gets its second try only once no other is left.
        let is_last = self.failed.iter().any(|it| it.task == start.task);
        self.failed.push(start);
        let tasks = BTreeSet::from_iter(self.failed.iter().map(|it| it.task)).len();
        let is_theirs = self.has_worked && is_last && tasks < FAILED_STARTS && !is_login;
        if is_theirs { self.blame_tasks() } else { Vec::new() }
    }

    /// Returns it if its task has had too many, since each costs money.
    pub fn note_rate_limit(&mut self, start: FailedStart, has_spent: bool) -> Vec<FailedStart> {
        let times = self.limited.entry(start.task).or_default();
        *times += usize::from(has_spent);
        Vec::from_iter((has_spent && *times > FREE_RATE_LIMITS).then_some(start))
    }

    fn blame_tasks(&mut self) -> Vec<FailedStart> {
        self.at_fault.extend(self.failed.iter().map(|it| it.task));
        std::mem::take(&mut self.failed)
    }

    /// Whether the task may be at fault, so that the others are better tried first.
    pub fn suspects(&self, task: TaskId) -> bool {
        self.failed.iter().any(|it| it.task == task) || self.limited.get(&task) == Some(&0)
    }

    pub fn note_stuck(&mut self, task: TaskId) {
        self.idle.extend((self.has_worked && !self.has_changed).then_some(task));
    }

    /// What is wrong with it, unless a start that is under way shows otherwise.
    pub fn doubt(&self) -> Option<String> {
        match self.failed.last().filter(|_| self.failed.len() >= FAILED_STARTS) {
            Some(last) => Some(format!(
                "fails at once, whatever its task, so no attempt was counted. {}",
                last.said
            )),
            None if self.idle.len() >= IDLE_TASKS && !self.has_changed => Some(format!(
                "has changed nothing in any of {} tasks. If its host refuses its tools, see `--allow-all`",
                self.idle.len()
            )),
            None => None,
        }
    }
}

/// How long to wait after something has failed so often in a row.
pub fn pause_after(failures: u32) -> Duration {
    (FIRST_PAUSE * 2_u32.pow(failures.saturating_sub(1).min(10))).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt as _;

    use super::*;
    use crate::model::attempt::Usage;

    #[test]
    fn an_exit_is_the_tasks_fault_only_if_the_agent_had_begun() {
        let (fine, failed) = (
            Ending::Exited(Default::default()),
            Ending::Exited(std::process::ExitStatus::from_raw(256)),
        );
        let table = [
            (fine, None, None, 0, false, Exit::Normal),
            (fine, Some("API Error: 400"), Some(true), 0, false, Exit::Crashed),
            (failed, Some(""), None, 1, false, Exit::Unstarted),
            (failed, Some(""), None, 1, true, Exit::Crashed),
            (failed, Some(""), None, 60, false, Exit::Crashed),
            (failed, Some("Not logged in"), Some(false), 200, false, Exit::Unstarted),
            (failed, Some("429 Too Many Requests"), None, 1, false, Exit::RateLimited),
            (failed, Some("rate_limit"), Some(true), 90, true, Exit::RateLimited),
            (failed, Some("test rate_limit failed"), None, 1, true, Exit::Crashed),
            (failed, Some("agent.py, line 429"), None, 60, false, Exit::Crashed),
            (Ending::TimedOut, Some("status 429"), Some(true), 1800, true, Exit::TimedOut),
            (Ending::TimedOut, Some("rate limiter"), None, 1, false, Exit::TimedOut),
            (Ending::TimedOut, Some("rate_limit"), Some(false), 1800, false, Exit::RateLimited),
            (Ending::TimedOut, Some(""), Some(true), 1800, false, Exit::TimedOut),
            (Ending::Cancelled, Some(""), Some(true), 5, true, Exit::Stopped),
        ];
        for (ending, error, has_reached_model, seconds, has_changed, exit) in table {
            let usage = Usage { time_ms: seconds * 1000, ..Usage::default() };
            let (error, answer) = (error.map(String::from), String::new());
            let finish =
                Finish { ending, error, answer, is_over_budget: false, has_reached_model, usage };
            assert_eq!(exit_of(&finish, has_changed), exit, "{ending:?} {:?}", finish.error);
        }
    }

    /// A letter is a failed start on that task, a capital one that names a login, and `+` any work.
    #[test]
    fn failed_starts_count_only_where_the_agent_has_worked() {
        let table = [
            ("aa", 0, false),
            ("aaa", 0, true),
            ("abc", 0, true),
            ("abc+", 3, false),
            ("a+aa", 3, false),
            ("+aaa", 3, false),
            ("+abab", 4, false),
            ("+abc", 0, true),
            ("+AAA", 0, true),
            ("a+AAA", 1, true),
        ];
        for (story, counted, is_doubted) in table {
            let mut health = Health::default();
            let mut play = |step: u8| {
                let exited = Exited {
                    reference: String::new(),
                    exit: Exit::Unstarted,
                    usage: Usage::default(),
                };
                let said =
                    if step.is_ascii_uppercase() { "Not logged in" } else { "no AUTHORS" }.into();
                let task = TaskId::from_bytes([step.to_ascii_lowercase(); 16]);
                match step {
                    b'+' => health.note_work(true).len(),
                    _ => health.note_failure(FailedStart { task, exited, said }).len(),
                }
            };
            let found = story.bytes().map(&mut play).sum::<usize>();
            assert_eq!((found, health.doubt().is_some()), (counted, is_doubted), "{story}");
        }
    }
}
