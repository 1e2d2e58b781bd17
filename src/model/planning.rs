//! Whose a task is, what sort it is, and when it is to be done.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::details::present;
use super::{Actor, Field, Refusal, State, Timestamp, limits};

/// What a lead has settled about a task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Planning {
    /// Who is to do it: a name, an email address or an agent.
    pub assignee: Option<String>,
    /// What sort of work it is, such as `bug`.
    #[serde(rename = "type")]
    pub task_type: Option<String>,
    /// When it should be closed.
    pub due_at: Option<Timestamp>,
    /// Until then neither it nor any task below it is ready.
    pub defer_until: Option<Timestamp>,
}

impl Planning {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it is put off at this time.
    pub fn is_deferred(&self, now: Timestamp) -> bool {
        self.defer_until.is_some_and(|until| until > now)
    }
}

/// Changes to a [`Planning`]. `None` leaves a field alone, and `Some(None)` clears it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each sets the field of the same name")]
pub struct Planned {
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub assignee: Option<Option<String>>,
    #[serde(
        rename = "type",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub task_type: Option<Option<String>>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub due_at: Option<Option<Timestamp>>,
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub defer_until: Option<Option<Timestamp>>,
}

impl Planned {
    /// Sets the fields that `planning` has, and with `clears` also clears the others.
    pub(crate) fn to(planning: &Planning, clears: bool) -> Self {
        fn field<T>(value: Option<T>, clears: bool) -> Option<Option<T>> {
            (clears || value.is_some()).then_some(value)
        }
        let Planning { assignee, task_type, due_at, defer_until } = planning.clone();
        Self {
            assignee: field(assignee, clears),
            task_type: field(task_type, clears),
            due_at: field(due_at, clears),
            defer_until: field(defer_until, clears),
        }
    }

    /// Drops what would change nothing. Setting a field to its value still settles a conflict.
    pub(crate) fn news_to(self, state: &State) -> Option<Self> {
        let old = &state.brief.planning;
        let disputed = |field| state.record.is_disputed(field);
        let news = Self {
            assignee: self.assignee.filter(|new| *new != old.assignee || disputed(Field::Assignee)),
            task_type: self.task_type.filter(|new| *new != old.task_type || disputed(Field::Type)),
            due_at: self.due_at.filter(|new| *new != old.due_at || disputed(Field::Due)),
            defer_until: self
                .defer_until
                .filter(|new| *new != old.defer_until || disputed(Field::Defer)),
        };
        (news != Self::default()).then_some(news)
    }

    /// The same fields, with the values that they have in `state`.
    pub(crate) fn as_in(&self, state: &State) -> Self {
        let old = state.brief.planning.clone();
        Self {
            assignee: self.assignee.as_ref().and(Some(old.assignee)),
            task_type: self.task_type.as_ref().and(Some(old.task_type)),
            due_at: self.due_at.and(Some(old.due_at)),
            defer_until: self.defer_until.and(Some(old.defer_until)),
        }
    }

    /// The name of each field that it sets, with the value in words.
    pub(crate) fn fields(&self) -> Vec<(&'static str, String)> {
        fn words(value: &Option<Option<impl ToString>>) -> Option<String> {
            Some(value.as_ref()?.as_ref().map_or("none".into(), ToString::to_string))
        }
        let fields = [
            ("assignee", words(&self.assignee)),
            ("type", words(&self.task_type)),
            ("due", words(&self.due_at)),
            ("defer", words(&self.defer_until)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

impl Kind for Planned {
    fn apply(self, state: &mut State, event: &Context) {
        if let Some(assignee) = self.assignee {
            state.set(Field::Assignee, &assignee, event);
            state.brief.planning.assignee = assignee;
        }
        if let Some(task_type) = self.task_type {
            state.set(Field::Type, &task_type, event);
            state.brief.planning.task_type = task_type;
        }
        if let Some(due_at) = self.due_at {
            state.set(Field::Due, due_at, event);
            state.brief.planning.due_at = due_at;
        }
        if let Some(defer_until) = self.defer_until {
            state.set(Field::Defer, defer_until, event);
            state.brief.planning.defer_until = defer_until;
        }
    }

    fn describe(&self) -> String {
        super::details::list_fields(self.fields(), Vec::new())
    }

    fn check(&self) -> Result<(), Refusal> {
        let names = [("assignee", &self.assignee), ("type", &self.task_type)];
        let mut names =
            names.into_iter().filter_map(|(what, it)| Some((what, it.as_ref()?.as_ref()?)));
        names.try_for_each(|(what, name)| limits::check_name(what, name))
    }
}

impl Actor {
    /// What an assignee may be called and be this actor, in lower case.
    pub(crate) fn aliases(&self) -> Vec<String> {
        let user = self.email.split('@').next().map(String::from);
        let own = [&user, &self.agent, &self.session, &self.host].into_iter().flatten();
        let names = [&self.email, &self.name].into_iter().chain(own);
        names.filter(|name| !name.is_empty()).map(|name| name.to_lowercase()).collect()
    }
}
