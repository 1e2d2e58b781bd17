//! Attempts: the turns that `run` gives an agent, what they cost, and when a task has had enough.

use std::iter::Sum;

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::turn::{Turn, TurnStatus};
use super::{Actor, Brief, Change, EventId, Record, Refusal, State, TaskId, limits};

/// A check that has failed this often in a row needs a person.
const FAILURES_IN_A_ROW: u32 = 3;
/// How many checks have their failures counted, since a row of a list must stay small.
const MOST_CHECKS: usize = 32;

/// What `run` starts an agent for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// To do the task.
    Worker,
    /// To read its submission.
    Reviewer,
}

/// What `run` knows of a turn that it gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attempt {
    /// What the agent was to do.
    pub role: Role,
    /// `None` while the agent runs, and if `run` was killed meanwhile.
    pub exit: Option<Exit>,
    /// What it took.
    #[serde(flatten)]
    pub usage: Usage,
}

/// How an agent's process ended. None of these says that the work is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exit {
    /// By itself, and with no error.
    Normal,
    /// With an error.
    Crashed,
    /// At its time limit.
    TimedOut,
    /// The run ended it. This and the next two are not the task's fault, and do not count.
    Stopped,
    /// Its provider refused it for now.
    RateLimited,
    /// It failed at once, as it may with any task.
    Unstarted,
}

display_as_json!(Role, Exit);

/// What some attempts took. A figure is `None` if no host reported it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// How long the agents ran.
    pub time_ms: u64,
    /// The tokens that the model read, cached ones included.
    pub input_tokens: Option<u64>,
    /// Those that it wrote.
    pub output_tokens: Option<u64>,
    /// In US dollars, as the host reckons it.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Adds what is known of each.
    pub(crate) fn plus(self, other: Self) -> Self {
        fn sum<T>(a: Option<T>, b: Option<T>, add: fn(T, T) -> T) -> Option<T> {
            a.into_iter().chain(b).reduce(add)
        }
        Self {
            time_ms: self.time_ms.saturating_add(other.time_ms),
            input_tokens: sum(self.input_tokens, other.input_tokens, u64::saturating_add),
            output_tokens: sum(self.output_tokens, other.output_tokens, u64::saturating_add),
            cost_usd: sum(self.cost_usd, other.cost_usd, |a, b| a + b).map(to_millionths),
        }
    }

    /// What a running total has gained. One that has gone down has begun anew.
    pub(crate) fn since(self, earlier: Self) -> Self {
        fn gain<T: PartialOrd + Copy + std::ops::Sub<Output = T>>(now: T, then: Option<T>) -> T {
            then.filter(|&then| then <= now).map_or(now, |then| now - then)
        }
        Self {
            time_ms: self.time_ms,
            input_tokens: self.input_tokens.map(|it| gain(it, earlier.input_tokens)),
            output_tokens: self.output_tokens.map(|it| gain(it, earlier.output_tokens)),
            cost_usd: self.cost_usd.map(|it| to_millionths(gain(it, earlier.cost_usd))),
        }
    }
}

fn to_millionths(dollars: f64) -> f64 {
    (dollars * 1e6).round() / 1e6
}

impl Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::plus)
    }
}

impl Attempt {
    /// Whether it uses up one of the task's attempts.
    pub fn counts(&self) -> bool {
        !matches!(self.exit, Some(Exit::Stopped | Exit::RateLimited | Exit::Unstarted))
    }
}

impl Role {
    const REVIEWER: &str = "run-reviewer";
    const WORKER_OF: &str = "run@";

    /// The agent id that marks it, in the run that has this name.
    pub(crate) fn agent_id(self, run: &str) -> String {
        match self {
            Self::Worker => format!("{}{run}", Self::WORKER_OF),
            // A reviewer has one say, however many runs start it.
            Self::Reviewer => Self::REVIEWER.into(),
        }
    }

    pub(crate) fn session(self, task: TaskId) -> String {
        format!("{self}-{task}")
    }

    pub(crate) fn task_of(session: &str) -> Option<TaskId> {
        session.split_once('-')?.1.parse().ok()
    }

    /// The role and the task that an agent id and a session stand for.
    pub(crate) fn marked_by(agent: Option<&str>, session: Option<&str>) -> Option<Mark> {
        let role = match agent? {
            Self::REVIEWER => Self::Reviewer,
            agent => agent.starts_with(Self::WORKER_OF).then_some(Self::Worker)?,
        };
        Some(Mark { role, task: session.and_then(Self::task_of) })
    }
}

/// What tells an agent that `run` has started from anybody else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub role: Role,
    pub task: Option<TaskId>,
}

impl Mark {
    /// It may report on its own task, and propose others. It decides about none.
    pub fn expect_allowed(
        self,
        task: TaskId,
        state: &State,
        change: &Change,
    ) -> Result<(), Refusal> {
        use Change::*;
        let (is_own, is_worker) = (self.task == Some(task), self.role == Role::Worker);
        let is_proposal = state.record.event_count == 0
            || (state.record.is_proposed && state.record.trail.stays.is_empty());
        let is_allowed = match change {
            _ if change.is_incidental() => true,
            Opened(_) | Edited(_) | Planned(_) | Labeled(_) | NeedAdded(_) | Aimed(_) => {
                is_proposal
            }
            Required(_) | Note(_) => is_own || is_proposal,
            TurnStarted(it) => is_own && is_worker && it.role.is_none(),
            Decided(_) | Revoked(_) | Recorded(_) => is_own,
            Found(_) | Resolved(_) => is_own,
            TurnFinished(_) | Claimed(_) => is_own && is_worker,
            Approved(_) | ApprovalRevoked(_) => is_own && !is_worker,
            _ => false,
        };
        let whose = if is_own { "its task" } else { "another task" };
        let action = || format!("write `{}` to {whose}", change.kind());
        if is_allowed { Ok(()) } else { Err(Refusal::InRun { action: action() }) }
    }
}

impl Actor {
    pub(crate) fn mark(&self) -> Option<Mark> {
        Role::marked_by(self.agent.as_deref(), self.session.as_deref())
    }

    /// The name of the run whose worker it is.
    pub(crate) fn run(&self) -> Option<&str> {
        self.agent.as_deref()?.strip_prefix(Role::WORKER_OF)
    }
}

impl Record {
    /// Its turns in this role, oldest first.
    pub fn attempts(&self, role: Role) -> impl DoubleEndedIterator<Item = (&Turn, &Attempt)> {
        of_role(&self.turns, role)
    }

    /// What all of a run's agents have taken for it.
    pub(crate) fn usage(&self) -> Option<Usage> {
        self.turns.iter().filter_map(|it| Some(it.attempt.as_ref()?.usage)).reduce(Usage::plus)
    }

    /// How many of its turns in this role count against the limit. A review that has led to an approval does not.
    pub fn attempts_used(&self, role: Role) -> usize {
        let renewed = self.renewal.map_or(0, |(_, turns)| turns);
        of_role(self.turns.get(renewed..).unwrap_or_default(), role)
            .filter(|(turn, it)| {
                it.counts()
                    && (role == Role::Worker || turn.status() != Some(TurnStatus::Completed))
            })
            .count()
    }
}

fn of_role(turns: &[Turn], role: Role) -> impl DoubleEndedIterator<Item = (&Turn, &Attempt)> {
    let all = turns.iter().filter_map(|turn| Some((turn, turn.attempt.as_ref()?)));
    all.filter(move |(_, it)| it.role == role)
}

impl Brief {
    /// A check that keeps failing, and how often it has.
    pub fn failing_check(&self) -> Option<(&str, u32)> {
        let mut counts = self.failures.iter().map(|(name, &count)| (name.as_str(), count));
        counts.find(|&(_, count)| count >= FAILURES_IN_A_ROW)
    }
}

impl State {
    /// A person's word gives a task new attempts. So does an `unblock` from outside any run.
    pub(super) fn note_guidance(&mut self, event: &Context, is_explicit: bool) {
        if event.actor.is_person() || (is_explicit && event.actor.mark().is_none()) {
            let turns = self.record.turns.len();
            self.record.renewal = (turns > 0).then_some((event.id, turns));
            self.brief.stuck = None;
            self.brief.is_declined &= !is_explicit;
        }
    }

    /// Somebody outside any run has taken it in hand.
    pub(super) fn note_help(&mut self, event: &Context) {
        self.brief.stuck.take_if(|_| event.actor.mark().is_none());
    }

    pub(super) fn note_result(&mut self, check: &str, has_passed: bool) {
        let failures = &mut self.brief.failures;
        if has_passed {
            failures.remove(check);
        } else if check.len() <= limits::NAME_CHARS
            && (failures.len() < MOST_CHECKS || failures.contains_key(check))
        {
            *failures.entry(check.into()).or_default() += 1;
        }
    }
}

/// The end of an agent's process. A later one for the same turn stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exited {
    #[serde(rename = "ref")]
    pub reference: String,
    pub exit: Exit,
    #[serde(flatten)]
    pub usage: Usage,
}

impl Kind for Exited {
    fn apply(self, state: &mut State, event: &Context) {
        let Self { reference, exit, usage } = self;
        let note = |turn: &mut Turn| {
            turn.attempt.iter_mut().for_each(|it| (it.exit, it.usage) = (Some(exit), usage))
        };
        state.turn_mut(&event.actor.session, &reference).map(note);
        state.brief.turn.as_deref_mut().filter(|it| it.reference == reference).map(note);
    }

    fn describe(&self) -> String {
        let cost = self.usage.cost_usd.map(|it| format!(", for ${it:.2}")).unwrap_or_default();
        format!("{} after {}s{cost}", self.exit, self.usage.time_ms / 1000)
    }
}

/// No run is to start an agent on the task, until a person has had a word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stuck {
    pub why: String,
}

impl Kind for Stuck {
    fn apply(self, state: &mut State, event: &Context) {
        let is_heard = |(id, _): (EventId, _)| (event.has_seen)(id);
        if state.record.renewal.is_none_or(is_heard) && state.brief.closure.is_none() {
            state.brief.stuck = Some(super::text::clip(&self.why, limits::SUMMARY_CHARS).into());
        }
    }

    fn describe(&self) -> String {
        self.why.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Timestamp;
    use crate::model::progress::Note;
    use crate::model::turn::TurnStarted;

    /// `a` is an attempt, `x` one that the run stopped, and `r` a review. `s` gives up, and `S` does
    /// so without having seen the step before it. `p` is a person's note, `b` a bot's, `B` its
    /// `unblock`, and `W` the worker's.
    #[test]
    fn only_a_word_from_outside_the_run_gives_new_attempts() {
        let table = [
            ("axar", 2, false),
            ("aas", 2, true),
            ("aasp", 0, false),
            ("aaspa", 1, false),
            ("aasb", 2, true),
            ("aasB", 0, false),
            ("aasW", 2, true),
            ("aapS", 0, false),
            ("paaS", 2, true),
        ];
        for (story, used, is_stuck) in table {
            let mut state = State::default();
            for (n, step) in (1..).zip(story.chars()) {
                let id = |n| EventId::from_bytes([n; 16]);
                let agent = match step {
                    'p' => None,
                    'b' | 'B' => Some("bot".into()),
                    _ => Some(Role::Worker.agent_id("here")),
                };
                let (actor, has_seen) =
                    (&Actor { agent, ..Actor::default() }, &|it| step != 'S' || it != id(n - 1));
                let event = &Context { id: id(n), at: Timestamp::default(), actor, has_seen };
                let (reference, role) =
                    (n.to_string(), Some(if step == 'r' { Role::Reviewer } else { Role::Worker }));
                match step {
                    'a' | 'x' | 'r' => TurnStarted {
                        reference: reference.clone(),
                        native_id: None,
                        request: None,
                        role,
                    }
                    .apply(&mut state, event),
                    's' | 'S' => Stuck { why: "It fails".into() }.apply(&mut state, event),
                    _ => Note { unblock: step.is_uppercase(), ..Note::new("Go on") }
                        .apply(&mut state, event),
                }
                if step == 'x' {
                    Exited { reference, exit: Exit::Stopped, usage: Usage::default() }
                        .apply(&mut state, event);
                }
            }
            let found = (state.record.attempts_used(Role::Worker), state.brief.stuck.is_some());
            assert_eq!(found, (used, is_stuck), "{story}");
        }
    }
}
