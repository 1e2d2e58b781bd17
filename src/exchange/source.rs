//! One record of another tool in our terms, and the events that bring a log up to date with it.
//!
//! Imported events descend only from other imported events, and that line is merged in. Appended
//! to the tip, an old record would beat today's edits.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::Result;
use crate::git::{Objects, Oid};
use crate::model::binding::{Bound, Key, Unbound};
use crate::model::details::{
    Edited, Imported, Labeled, NeedAdded, NeedRemoved, Opened, Priority, Unlabeled,
};
use crate::model::lifecycle::{Closed, Paused, Reopened, Resumed, Status};
use crate::model::planning::{Planned, Planning};
use crate::model::progress::Note;
use crate::model::secrets::mask_tokens;
use crate::model::{Actor, Change, EventId, State, StoredEvent, TaskId, Timestamp, limits, text};
use crate::store::{Attachment, Draft, LoadedTask, Log, LogBuilder};

/// Even if each of these characters has to be escaped, an event that holds them fits.
const TEXT_CHARS: usize = limits::EVENT_BYTES / 8;

pub struct SourceTask {
    pub system: &'static str,
    pub old_id: String,
    pub task: TaskId,
    pub author: Actor,
    pub created_at: Timestamp,
    /// When the record last changed, by which two versions of it are ordered.
    pub updated_at: Timestamp,
    /// Whether those times are only when it was read, as for a checklist.
    pub is_undated: bool,
    /// Whether `created_at` only stands in for a time that the record lacks.
    pub has_no_creation: bool,
    /// What the export left out, and so has not removed.
    pub unstated: Vec<Unstated>,
    /// Those of its needs that are known to be open, even if they are not in the source.
    pub open_needs: BTreeSet<TaskId>,
    /// Whether it stands for a heading of a plan.
    pub is_heading: bool,
    pub title: String,
    pub body: String,
    pub priority: Priority,
    pub planning: Planning,
    pub scope: Vec<String>,
    pub parent: Option<TaskId>,
    pub labels: BTreeSet<String>,
    pub needs: BTreeSet<TaskId>,
    pub binding: Option<(Timestamp, Key)>,
    pub status: Status,
    pub closure: Option<(Timestamp, Closed)>,
    pub items: Vec<Item>,
    /// What has no place in our model. It becomes the attachment `source.json`.
    pub rest: serde_json::Map<String, Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unstated {
    Assignee,
    Body,
    Due,
    Labels,
    Needs,
    Outcome,
    Parent,
    Status,
    Type,
}

/// Something that happened once, such as a comment, and is in every later version of the record.
pub struct Item {
    pub id: EventId,
    pub at: Timestamp,
    pub actor: Actor,
    pub change: Change,
    /// It restates an earlier note at another time, so it is left out if that one is here.
    pub is_recap: bool,
}

/// A UUID stays the task's id. Any other id gives one that every clone derives alike.
pub fn task_id(system: &str, old_id: &str) -> TaskId {
    crate::store::task_of(old_id)
        .unwrap_or_else(|| TaskId::derive(&[system.as_bytes(), old_id.as_bytes()]))
}

/// `who` is a name or an email address.
pub fn actor(system: &str, who: &str) -> Actor {
    let email = if who.contains('@') { who } else { "" };
    Actor {
        name: (if who.is_empty() { system } else { who }).into(),
        email: email.into(),
        source: Some(system.into()),
        ..Actor::default()
    }
}

impl SourceTask {
    pub fn new(
        system: &'static str,
        old_id: String,
        created_at: Timestamp,
        updated_at: Timestamp,
    ) -> Self {
        Self {
            system,
            task: task_id(system, &old_id),
            old_id,
            author: actor(system, ""),
            created_at,
            updated_at: updated_at.max(created_at),
            title: String::new(),
            body: String::new(),
            priority: Priority::default(),
            planning: Planning::default(),
            is_undated: false,
            has_no_creation: false,
            unstated: Vec::new(),
            open_needs: BTreeSet::new(),
            is_heading: false,
            scope: Vec::new(),
            parent: None,
            labels: BTreeSet::new(),
            needs: BTreeSet::new(),
            binding: None,
            status: Status::Open,
            closure: None,
            items: Vec::new(),
            rest: serde_json::Map::new(),
        }
    }

    /// An id that hashes the source's id, a time and some content.
    pub fn event_id(&self, at: Timestamp, content: &impl serde::Serialize) -> EventId {
        let content = serde_json::to_vec(content).expect("all keys are strings");
        EventId::derive(&[self.task.as_bytes(), &at.millis().to_be_bytes(), &content])
    }

    pub fn add(&mut self, id: EventId, at: Timestamp, actor: Actor, change: impl Into<Change>) {
        self.updated_at = self.updated_at.max(at);
        self.items.push(Item { id, at, actor, change: change.into(), is_recap: false });
    }

    /// Not by its id: some tools number comments anew in each clone.
    pub fn add_comment(&mut self, at: Timestamp, author: Actor, who: &Option<String>, text: &str) {
        let note = Note::new(self.fit(text));
        if !text.trim().is_empty() {
            self.add(self.event_id(at, &(who, text)), at, author, note);
        }
    }

    pub fn set_labels<'a>(&mut self, labels: impl IntoIterator<Item = &'a str>) {
        self.labels = labels.into_iter().filter_map(|label| self.fit_name(label)).collect();
    }

    /// `None` for one that is blank.
    pub fn fit_name(&mut self, name: &str) -> Option<String> {
        (!name.trim().is_empty()).then(|| self.fit_to(name, limits::NAME_CHARS))
    }

    /// The title of the issue that `log` was imported from, if this is another with the same id.
    pub fn namesake_in(&self, log: &Log) -> Option<String> {
        let first = imported_state(log).brief;
        let opening = self.event_id(Timestamp::default(), &"opened");
        let (_, opened) = log.graph.find(opening).filter(|_| !self.is_undated)?;
        let is_other = opened.at.seconds() != self.created_at.seconds()
            && opened.data().is_some()
            && first.title != mask_tokens(&self.title)
            && !self.has_no_creation;
        is_other.then_some(first.title)
    }

    /// `text` within `limit` characters. The whole of a longer one goes into the attachment.
    pub fn fit_to(&mut self, text: &str, limit: usize) -> String {
        // Half of a token has no shape, and masks can make a text up to three times as long.
        if text.len() <= limit / 3 {
            return text.into();
        }
        let masked = mask_tokens(text);
        let fits = [text, &masked].iter().all(|text| text.chars().nth(limit).is_none());
        let fitted = text::clip(if fits { text } else { &masked }, limit).into_owned();
        if fitted != text
            && let Value::Array(texts) =
                self.rest.entry("unabridged").or_insert(Value::Array(Vec::new()))
        {
            texts.push(text.into());
        }
        fitted
    }

    pub fn fit(&mut self, text: &str) -> String {
        self.fit_to(text, TEXT_CHARS)
    }

    pub fn describe(&mut self, title: &str, body: &str) {
        let title =
            Some(title.trim()).filter(|title| !title.is_empty()).unwrap_or(&self.old_id).to_owned();
        (self.title, self.body) = (self.fit_to(&title, limits::TITLE_CHARS), self.fit(body));
    }

    /// Takes what it leaves unstated from the earlier imports in `log`.
    pub fn fill_in(&mut self, log: &Log) {
        if self.unstated.is_empty() {
            return;
        }
        let State { brief, record, .. } = imported_state(log);
        let end = brief.closure.as_ref().map(|end| (end.at, Closed::new(end.outcome, None)));
        for field in self.unstated.clone() {
            match field {
                Unstated::Assignee => self.planning.assignee = brief.planning.assignee.clone(),
                Unstated::Body => self.body = record.body.clone(),
                Unstated::Due => self.planning.due_at = brief.planning.due_at,
                Unstated::Labels => self.labels = brief.labels.clone(),
                Unstated::Needs => {
                    self.needs.extend(&brief.needs);
                    if (self.status, brief.own_status()) == (Status::Open, Status::Paused) {
                        self.status = Status::Paused;
                    }
                }
                Unstated::Outcome => {
                    self.closure = self.closure.take().map(|own| end.clone().unwrap_or(own))
                }
                Unstated::Parent => self.parent = brief.parent,
                Unstated::Status => (self.status, self.closure) = (brief.own_status(), end.clone()),
                Unstated::Type => self.planning.task_type = brief.planning.task_type.clone(),
            }
        }
    }

    /// Stages what `existing` lacks and returns the tip of the imported line, unless it lacks
    /// nothing or has a later version already. Says too whether a token was masked in it.
    pub fn stage(&self, objects: &Objects, existing: Option<&Log>) -> Result<Option<(Oid, bool)>> {
        let earlier = Earlier::of(existing);
        let mut marker = self.marker(&self.needs);
        // What was redacted here must not come back with the next version.
        marker.draft.attachment.take_if(|_| earlier.has_redacted_source);
        let is_latest = earlier.marker.is_some_and(|(id, ..)| id == marker.id);
        if earlier.marker.is_some_and(|(_, at, _)| at > self.updated_at)
            || (earlier.ids.contains(&marker.id) && (!is_latest || earlier.has_redacted_text))
        {
            return Ok(None);
        }
        // Of two versions with one time, neither is known to be the later, so nothing is taken away.
        // One record can be read as having other needs, though, when another record has changed.
        let is_reread = |id| id == self.marker(&earlier.state.brief.needs).id;
        let may_remove = is_latest
            || earlier.marker.is_none_or(|(id, at, _)| at < self.updated_at || is_reread(id));
        let differences = self.differences(&earlier, may_remove);
        let has_its_name = earlier.state.brief.is_heading == self.is_heading
            && earlier.state.brief.origin.as_ref().is_none_or(|it| it.id == self.old_id);
        if self.is_undated && differences.is_empty() && has_its_name {
            return Ok(None);
        }
        let has_mask = differences.iter().any(|(_, change)| self.has_mask_in(change));
        let own = |(at, change): (Timestamp, Change)| {
            // The opening is the same event in every version.
            let id = if let Change::Opened(_) = change {
                self.event_id(Timestamp::default(), &"opened")
            } else {
                self.event_id(at, &(change.kind(), &change))
            };
            (id, at, &self.author, Draft::from(change))
        };
        let is_told = |item: &&Item| {
            item.is_recap
                && matches!(&item.change, Change::Note(note) if earlier.notes.contains(&*mask_tokens(&note.text)))
        };
        let items = self
            .items
            .iter()
            .filter(|item| !is_told(item))
            .map(|item| (item.id, item.at, &item.actor, item.change.clone().into()));
        let opening =
            (self.created_at, Opened { title: self.title.clone(), body: String::new() }.into());
        let mut events: Vec<_> = items.chain(differences.into_iter().map(own)).collect();
        events.sort_by_key(|(_, at, ..)| *at);
        events.insert(0, own(opening));
        events.push((marker.id, self.updated_at, &self.author, marker.draft));

        let mut log = match earlier.marker {
            Some((.., tip)) => {
                LogBuilder::on(objects, LoadedTask { id: self.task, tip, state: State::default() })
            }
            None => LogBuilder::root(objects, self.task),
        };
        let (mut ids, mut tip) = (earlier.ids, None);
        for (id, at, actor, draft) in events.into_iter().filter(|(id, ..)| ids.insert(*id)) {
            tip = Some(log.push(id, at, actor, draft)?);
        }
        Ok(tip.map(|tip| (tip, log.has_masked || has_mask)))
    }

    /// Whether one of the [`Self::differences`] has a mask that the source has not.
    fn has_mask_in(&self, change: &Change) -> bool {
        let differs = |new: &Option<String>, own| new.as_ref().is_some_and(|new| new != own);
        match change {
            Change::Edited(it) => differs(&it.title, &self.title) || differs(&it.body, &self.body),
            Change::Labeled(it) => !self.labels.contains(&it.label),
            _ => false,
        }
    }

    /// The changes that take the fold of the earlier imports to this version. Both are masked, so
    /// that a token makes no difference.
    fn differences(&self, earlier: &Earlier, may_remove: bool) -> Vec<(Timestamp, Change)> {
        let (brief, now) = (&earlier.state.brief, self.updated_at);
        let is_first = earlier.marker.is_none();
        let keeps_text = !earlier.has_redacted_text;
        let masked = |text: &String| mask_tokens(text).into_owned();
        let labels = BTreeSet::from_iter(self.labels.iter().map(masked));
        let planning = Planning {
            assignee: self.planning.assignee.as_ref().map(masked),
            task_type: self.planning.task_type.as_ref().map(masked),
            ..self.planning
        };
        let may_be_empty = may_remove && !self.unstated.contains(&Unstated::Body);
        let edited = Edited {
            title: keeps_text.then(|| masked(&self.title)),
            body: (keeps_text && (may_be_empty || !self.body.is_empty()))
                .then(|| masked(&self.body)),
            priority: Some(self.priority),
            scope: Some(self.scope.clone()).filter(|scope| !is_first || !scope.is_empty()),
            parent: Some(self.parent)
                .filter(|parent| parent.is_some() || (!is_first && may_remove)),
        };
        // A first import states its fields at this version's time, so that it beats an older
        // version that another clone imported.
        let edited = if is_first { Some(edited) } else { edited.news_to(&earlier.state) };
        let mut changes: Vec<Change> = edited.into_iter().map(Change::from).collect();
        changes
            .extend(Planned::to(&planning, may_remove).news_to(&earlier.state).map(Change::from));
        changes.extend(
            labels.difference(&brief.labels).map(|label| Labeled { label: label.clone() }.into()),
        );
        changes.extend(self.needs.difference(&brief.needs).map(|&task| NeedAdded { task }.into()));
        if may_remove {
            changes.extend(
                brief
                    .labels
                    .difference(&labels)
                    .map(|label| Unlabeled { label: label.clone() }.into()),
            );
            changes.extend(
                brief.needs.difference(&self.needs).map(|&task| NeedRemoved { task }.into()),
            );
        }
        let mut changes: Vec<_> = changes.into_iter().map(|change| (now, change)).collect();
        match (&self.binding, brief.binding.as_ref().map(|binding| &binding.key)) {
            (Some((at, key)), old) if old != Some(key) => {
                changes.push((*at, Bound::to(key).into()))
            }
            (None, Some(old)) if may_remove => {
                changes.push((now, Unbound { key: old.clone() }.into()))
            }
            _ => {}
        }
        let outcome = brief.closure.as_ref().map(|closure| closure.outcome);
        changes.extend(match (&self.closure, self.status) {
            (Some((at, closed)), _) => {
                (outcome != Some(closed.outcome)).then(|| (*at, closed.clone().into()))
            }
            (None, status) if status == brief.own_status() => None,
            (None, Status::Active) if is_first && self.binding.is_some() => None,
            (None, Status::Active) => Some((now, Resumed {}.into())),
            (None, Status::Paused) => Some((now, Paused {}.into())),
            (None, _) => Some((now, Reopened::default().into())),
        });
        changes
    }

    /// The event that ends each version. Its id covers all that the version says, since the planning
    /// comes from keys that stay in the attachment.
    fn marker(&self, needs: &BTreeSet<TaskId>) -> Marker {
        let mut rest = Value::Object(self.rest.clone());
        rest.sort_all_objects();
        let fields =
            (&self.title, &self.body, self.priority, &self.scope, self.parent, &self.labels, needs);
        let items: Vec<_> = self.items.iter().map(|item| item.id).collect();
        let id = self.event_id(
            self.updated_at,
            &(fields, &self.binding, self.status, &self.closure, items, &rest),
        );
        let attachment = (!self.rest.is_empty()).then(|| Attachment {
            name: "source.json".into(),
            content: format!("{rest}\n").into(),
        });
        Marker {
            id,
            draft: Draft {
                change: Imported {
                    system: self.system.into(),
                    id: self.old_id.clone(),
                    heading: self.is_heading,
                }
                .into(),
                attachment,
            },
        }
    }
}

/// The task as each earlier version of its record had it.
pub fn superseded_states(log: &Log) -> Vec<State> {
    let (mut state, mut states) = (State::default(), Vec::new());
    for (_, event) in log.graph.events().filter(|(_, event)| event.actor().source.is_some()) {
        state.extend(&as_masked(log, event));
        states.extend((event.kind() == "imported").then(|| state.clone()));
    }
    states.pop();
    states
}

/// The task as the imports alone have made it.
pub fn imported_state(log: &Log) -> State {
    Earlier::of(Some(log)).state
}

/// An event as it would be imported today: 0.1.0 and 0.2.0 masked nothing.
fn as_masked<'a>(log: &Log, event: &'a StoredEvent) -> Cow<'a, StoredEvent> {
    event.masked(log.task).map_or(Cow::Borrowed(event), Cow::Owned)
}

struct Marker {
    id: EventId,
    draft: Draft,
}

/// What earlier imports put in a log.
#[derive(Default)]
struct Earlier {
    /// The fold of the imported events alone.
    state: State,
    ids: HashSet<EventId>,
    notes: HashSet<String>,
    /// The latest version's marker: its id, time and commit.
    marker: Option<(EventId, Timestamp, Oid)>,
    has_redacted_text: bool,
    has_redacted_source: bool,
}

impl Earlier {
    fn of(log: Option<&Log>) -> Self {
        let mut earlier = Self::default();
        let Some(log) = log else { return earlier };
        for (node, event) in log.graph.events() {
            earlier.ids.insert(event.id);
            if event.actor().source.is_none() {
                continue;
            }
            let event = &as_masked(log, event);
            earlier.state.extend(event);
            earlier.has_redacted_source |= event.kind() == "imported" && event.data().is_none();
            match (&*event.kind(), event.change()) {
                ("imported", _) if earlier.marker.is_none_or(|(_, at, _)| at <= event.at) => {
                    earlier.marker = Some((event.id, event.at, log.commits[node]))
                }
                ("opened" | "edited", None) => earlier.has_redacted_text = true,
                (_, Some(Change::Note(note))) => drop(earlier.notes.insert(note.text)),
                _ => {}
            }
        }
        earlier
    }
}
