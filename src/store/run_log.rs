//! The runs of one check that this clone has itself seen. Events are not signed, so only this
//! tells a pass that was observed here from one that says so.

use std::fs::File;
use std::io::Write as _;

use super::Store;
use super::locks::Waiter;
use crate::Result;
use crate::model::EventId;
use crate::os::OrLog as _;

pub(super) const FOLDER: &str = "runs";

const PASSED: &str = "passed";
const FAILED: &str = "failed";

/// A file with a line for each run. Whoever runs the check holds its lock.
pub struct RunLog<'a> {
    store: &'a Store,
    name: String,
    file: File,
}

/// What a [`RunLog`] says.
pub enum Seen {
    Nothing,
    /// Only passes, and the evidence of the first, if it was recorded.
    Passed(Option<EventId>),
    Failed,
}

impl<'a> RunLog<'a> {
    /// `key` is a digest of all that bears on the result.
    pub fn open(store: &'a Store, key: &str) -> Result<Self> {
        let name = format!("{FOLDER}/{key}");
        let file = store.locks().open(&name)?;
        Ok(Self { store, name, file })
    }

    /// Waits for a run that is under way. Those who come later wait for ours.
    pub fn wait_for_turn(&self, waiter: Waiter) -> Result<()> {
        let (files, place) =
            (std::slice::from_ref(&self.file), self.store.local().path(&self.name));
        self.store.locks().wait_for_any(files, &place, waiter).map(drop)
    }

    /// For a run that is made whatever others do.
    pub fn take_turn_if_free(&self) {
        self.file.try_lock().or_log("locking the log of a check");
    }

    /// With `clean`, only a pass on a clean checkout with that set-up counts.
    pub fn seen(&self, clean: Option<&str>) -> Seen {
        let (text, mut passes) = (self.store.local().read(&self.name), Vec::new());
        for line in text.lines() {
            let Some((how, evidence)) = line.strip_prefix(PASSED).and_then(|it| it.split_once(' '))
            else {
                return Seen::Failed;
            };
            passes.extend(
                clean.is_none_or(|clean| how.strip_prefix(':') == Some(clean)).then_some(evidence),
            );
        }
        match passes.is_empty() {
            true => Seen::Nothing,
            false => Seen::Passed(passes.iter().find_map(|id| id.parse().ok())),
        }
    }

    pub fn note_pass(&self, clean: Option<&str>, evidence: Option<EventId>) {
        let how = clean.map(|set_up| format!(":{set_up}")).unwrap_or_default();
        self.note(format!(
            "{PASSED}{how} {}\n",
            evidence.map(|id| id.to_string()).unwrap_or_default()
        ));
    }

    pub fn note_failure(&self) {
        self.note(format!("{FAILED}\n"));
    }

    fn note(&self, line: String) {
        (&self.file).write_all(line.as_bytes()).or_log("noting a run");
    }
}
