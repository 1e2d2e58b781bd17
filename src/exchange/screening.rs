//! Masking the tokens in the lines of an export, as they are imported.

use std::collections::HashMap;

use super::events::{Checked, Line};
use crate::model::secrets::mask_tokens;
use crate::model::{EventId, TaskId};
use crate::os::OrLog as _;
use crate::store::{Log, Store, commit};

/// A line, and the same with its tokens masked if it has any.
pub struct Screened {
    original: Checked,
    masked: Option<Box<Checked>>,
}

impl Screened {
    pub fn new(original: Checked) -> Self {
        Self { masked: masked(&original).map(Box::new), original }
    }

    /// The version to import, and whether that is the masked one. An event that is here already
    /// stays as it is, since a masked copy would only be added beside it.
    pub fn choose(self, stored: &mut Stored) -> (Checked, bool) {
        match self.masked {
            Some(masked) if !stored.has(&self.original) => (*masked, true),
            _ => (self.original, false),
        }
    }
}

fn masked(Checked { line, event, attachments }: &Checked) -> Option<Checked> {
    let (original, old_subject) = (event.as_ref()?, line.subject.as_deref().unwrap_or_default());
    let (event, subject) = (original.masked(line.task), mask_tokens(old_subject));
    let files = Vec::from_iter(attachments.iter().map(|file| file.masked()));
    if event.is_none() && subject == old_subject && files.iter().all(Option::is_none) {
        return None;
    }
    // The old subject may end in half of the token.
    let subject = match &event {
        Some(event) => event.change().as_ref().map(commit::subject),
        None => Some(subject.into_owned()),
    };
    let files = files.into_iter().zip(attachments);
    Some(Checked {
        line: Line { subject, ..line.clone() },
        event: event.or_else(|| Some(original.clone())),
        attachments: files.map(|(masked, file)| masked.unwrap_or_else(|| file.clone())).collect(),
    })
}

/// The nodes of a log that hold each event. A merge can bring in two with one id.
type Places = HashMap<EventId, Vec<usize>>;

/// The logs of this repository that have been asked about.
pub struct Stored<'a> {
    store: &'a Store,
    logs: HashMap<TaskId, Option<(Log, Places)>>,
}

impl<'a> Stored<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, logs: HashMap::new() }
    }

    fn has(&mut self, Checked { line, event, attachments }: &Checked) -> bool {
        let (store, task) = (self.store, line.task);
        let log = self.logs.entry(task).or_insert_with(|| {
            let tip = store.tasks().tip(task).or_log("finding a task")??.id()?;
            let log = Log::read_whole(store.raw(), task, tip).or_log("reading a task")?;
            let mut places = Places::new();
            for (place, node) in log.graph.nodes().iter().enumerate() {
                node.event.iter().for_each(|it| places.entry(it.id).or_default().push(place));
            }
            Some((log, places))
        });
        let Some(((log, places), event)) = log.as_ref().zip(event.as_ref()) else { return false };
        places.get(&event.id).into_iter().flatten().any(|&place| {
            log.graph.nodes()[place].event.as_ref().is_some_and(|it| it.json() == event.json())
                && log.attachments(store.raw(), place).is_ok_and(|files| files == *attachments)
        })
    }
}
