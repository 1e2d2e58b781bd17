//! What is timed, against what, and how fast it should be.

mod board;
mod bulk;
mod everyday;
mod land;
mod peers;
mod real;
mod remote;
mod review;
mod run;
mod user_git;

use crate::Result;
use crate::lab::Lab;
use crate::measure::Trial;
use crate::report::Target;

type Prepare = dyn Fn(&Lab) -> Result<Trial>;

pub struct Row {
    pub name: String,
    pub baseline: &'static str,
    /// A row without any is only reported.
    pub targets: Vec<Target>,
    /// Builds what the row needs. It is not called for a row that is filtered out.
    pub prepare: Box<Prepare>,
}

impl Row {
    fn new(
        name: impl Into<String>,
        baseline: &'static str,
        targets: impl IntoIterator<Item = Target>,
        prepare: impl Fn(&Lab) -> Result<Trial> + 'static,
    ) -> Self {
        let targets = targets.into_iter().collect();
        Self { name: name.into(), baseline, targets, prepare: Box::new(prepare) }
    }
}

pub fn all() -> Vec<Row> {
    let groups = [
        everyday::rows,
        bulk::rows,
        remote::rows,
        review::rows,
        real::rows,
        land::rows,
        run::rows,
        board::rows,
        peers::rows,
        user_git::rows,
    ];
    groups.into_iter().flat_map(|rows| rows()).collect()
}
