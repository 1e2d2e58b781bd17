//! Notes: where the work stands, what is next, and what is in the way.

use serde::{Deserialize, Serialize};

use super::change::{Context, Kind};
use super::positions::ByKey;
use super::{Field, Record, Refusal, State, limits};

/// Where the work stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The latest note.
    pub summary: Option<String>,
    /// The next step.
    pub next: Option<String>,
    /// What is in the way.
    pub blockers: Vec<String>,
}

/// A progress note.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Note {
    /// Where the work stands.
    pub text: String,
    /// Replaces the next step. Empty text clears it, and `None` keeps it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Blockers to add.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<String>,
    /// Clears the earlier blockers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unblock: bool,
}

impl Note {
    /// A note that changes neither the next step nor the blockers.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

impl Record {
    /// Forgets the blockers and questions that `event` has seen, and says whether those are all.
    pub(super) fn settle_waits(&mut self, event: &Context) -> bool {
        self.waits_in.retain(|&id| !(event.has_seen)(id));
        self.waits_in.is_empty()
    }

    pub(super) fn begin_wait(&mut self, event: &Context) {
        self.settle_waits(event);
        self.waits_in.push(event.id);
    }
}

impl Kind for Note {
    fn apply(self, state: &mut State, event: &Context) {
        state.note_reply(event, self.unblock);
        state.note_guidance(event, self.unblock);
        if let Some(next) = self.next {
            state.set(Field::Next, &next, event);
            state.brief.progress.next = Some(next).filter(|next| !next.is_empty());
        }
        let progress = &mut state.brief.progress;
        if !self.text.is_empty() {
            progress.summary = Some(self.text);
        }
        if self.unblock && state.record.settle_waits(event) {
            progress.blockers.clear();
            state.positions.blockers = ByKey::default();
        }
        if !self.blockers.is_empty() {
            state.record.begin_wait(event);
        }
        for blocker in self.blockers {
            if state
                .positions
                .blockers
                .find(&mut progress.blockers, &blocker, String::clone)
                .is_none()
            {
                progress.blockers.push(blocker);
            }
        }
    }

    fn describe(&self) -> String {
        let lines = [self.text.clone()]
            .into_iter()
            .chain(self.next.iter().map(|next| format!("next: {next}")))
            .chain(self.unblock.then(|| "unblocked".into()))
            .chain(self.blockers.iter().map(|blocker| format!("blocked: {blocker}")));
        lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
    }

    fn check(&self) -> Result<(), Refusal> {
        if self.next.is_none() && self.blockers.is_empty() && !self.unblock {
            limits::check_present("note", &self.text)?;
        }
        self.blockers.iter().try_for_each(|blocker| limits::check_present("blocker", blocker))
    }

    fn prose(&self) -> Vec<&str> {
        [&self.text]
            .into_iter()
            .chain(&self.next)
            .chain(&self.blockers)
            .map(String::as_str)
            .collect()
    }
}
