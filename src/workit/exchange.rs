//! Bringing work in, and taking it out.

use super::Workit;
use crate::Result;
use crate::exchange::{self, Import, ImportReport, events};
use crate::git::View;
use crate::model::text::defuse_json;
use crate::store::Log;
use crate::store::index::Unreadable;

impl Workit {
    /// Imports another tool's tasks, or an export. Ids derive from the source, so importing twice
    /// writes nothing, a newer source adds only what changed, and an older one undoes nothing.
    ///
    /// ```
    /// use git_workit::{Import, Input, System};
    ///
    /// # let (workit, _sh) = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/scene.rs"));
    /// let issues = br#"{"id":"bd-7","title":"Cache lookups","created_at":"2026-01-01T00:00:00Z"}"#;
    /// let import = Import::new(System::Beads, Input::Bytes(issues));
    /// assert_eq!(workit.import(&import)?.imported, 1);
    /// assert_eq!(workit.import(&import)?.unchanged, 1);
    /// assert_eq!(workit.show(Some("bd-7"))?.title, "Cache lookups");
    /// # Ok::<(), git_workit::Error>(())
    /// ```
    pub fn import(&self, import: &Import) -> Result<ImportReport> {
        exchange::import(&self.store, import)
    }

    /// Gives `write` each task's raw log as JSON Lines, until it returns false. Returns the tasks
    /// that were left out because they cannot be read.
    pub fn export(&self, mut write: impl FnMut(&str) -> bool) -> Result<Vec<Unreadable>> {
        let tips: Vec<_> = self.store.tasks().tips()?.into_iter().collect();
        let text = |objects: &mut _, &(task, target): &(_, crate::git::refs::RefTarget)| {
            let view = View::raw(objects);
            let lines = Log::read_ref(view, task, target)
                .and_then(|log| events::lines(view, &log))
                .map_err(|error| Unreadable::new(task, &error))?;
            Ok(lines
                .iter()
                .map(|line| {
                    defuse_json(&serde_json::to_string(line).expect("all keys are strings"))
                        .into_owned()
                        + "\n"
                })
                .collect::<String>())
        };
        let mut unreadable = Vec::new();
        let _ = crate::os::in_parallel(
            &tips,
            16,
            || self.repo().objects.clone(),
            text,
            |text| match text {
                Ok(text) => write(&text).then_some(()).ok_or(()),
                Err(task) => {
                    unreadable.push(task);
                    Ok(())
                }
            },
        );
        Ok(unreadable)
    }
}
