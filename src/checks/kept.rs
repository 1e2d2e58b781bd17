//! Reading back what was kept with a piece of evidence.

use serde::Serialize;

use crate::model::TaskId;
use crate::model::evidence::Evidence;
use crate::tasks::Tasks;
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

pub fn evidence(tasks: &Tasks, task: Option<&str>, id: &str) -> Result<KeptEvidence> {
    let (task, event) = tasks.store.index(|index| {
        let task = task.map(|name| tasks.store.lookup(index).task(name)).transpose()?;
        tasks.store.lookup(index).event(task, id)
    })?;
    let name = task.to_string();
    let evidence =
        tasks.show(Some(&name))?.evidence.into_iter().find(|evidence| evidence.id == event);
    let output = tasks.with_log(Some(&name), |view, log| log.output_of(view, event))?;
    Ok(KeptEvidence {
        task,
        evidence: evidence.ok_or_else(|| Error::unknown("evidence", id))?,
        output,
    })
}
