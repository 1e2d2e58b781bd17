//! Reading back what was kept with a piece of evidence.

use serde::Serialize;

use crate::model::TaskId;
use crate::model::evidence::Evidence;
use crate::workit::Workit;
use crate::{Error, Result};

/// Evidence with what was kept of its output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KeptEvidence {
    /// The task that holds it.
    pub task: TaskId,
    /// The evidence, judged.
    pub evidence: Evidence,
    /// The end of a check's output, or a report's attachment.
    #[serde(skip)]
    pub output: Option<Vec<u8>>,
}

impl Workit {
    /// The evidence whose id begins with `id`, in `task` or in any.
    pub fn evidence(&self, task: Option<&str>, id: &str) -> Result<KeptEvidence> {
        let (task, event) = self.store.index(|index| {
            let task = task.map(|name| self.store.lookup(index).task(name)).transpose()?;
            self.store.lookup(index).event(task, id)
        })?;
        let name = task.to_string();
        let evidence =
            self.show(Some(&name))?.evidence.into_iter().find(|evidence| evidence.id == event);
        let output = self.with_log(Some(&name), |view, log| log.output_of(view, event))?;
        Ok(KeptEvidence {
            task,
            evidence: evidence.ok_or_else(|| Error::unknown("evidence", id))?,
            output,
        })
    }
}
