//! A review tool on the library alone: which branches can land, and which should talk first.
//!
//! ```text
//! cargo run --example review -- [REPOSITORY [REVISION...]]
//! ```

use git_workit::text::headline;
use git_workit::{Merge, ReviewOptions, Workit};

fn main() -> git_workit::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let workit = Workit::open(arguments.next().unwrap_or_else(|| ".".into()))?;
    let mut options = ReviewOptions::default();
    options.revisions = arguments.collect();
    let review = workit.review(&options)?;

    for row in &review.worktrees {
        let verdict = match row.merge {
            Merge::Conflict => "conflicts with main",
            Merge::Clean if row.is_blocked() => "is not ready",
            Merge::Clean if row.ahead == Some(0) => "has nothing to land",
            Merge::Clean => "can land",
            _ => "could not be reviewed",
        };
        println!("{} {verdict}", row.name());

        // Stored text is anyone's, so it goes through `headline` on its way to a terminal.
        let say = |line: String| println!("  {}", headline(&line, 100));
        row.error.iter().for_each(|error| say(error.clone()));
        row.objections().for_each(|unmet| say(unmet.to_string()));
        row.ops.iter().for_each(|op| say(format!("{} spec {}", op.op, op.node)));
        for overlap in row.overlaps.iter().filter(|overlap| !overlap.specs.is_empty()) {
            say(format!("shares {} with {}", overlap.specs.join(", "), overlap.name()));
        }
    }
    Ok(())
}
