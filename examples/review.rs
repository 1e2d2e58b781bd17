//! A review tool on the library alone: which branches can land, and which should talk first.
//!
//! ```text
//! cargo run --example review -- [REPOSITORY [REVISION...]]
//! ```

use git_workit::text::headline;
use git_workit::{ReviewOptions, Workit};

fn main() -> git_workit::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let workit = Workit::open(arguments.next().unwrap_or_else(|| ".".into()))?;
    let mut options = ReviewOptions::default();
    options.revisions = arguments.collect();
    let review = workit.review(&options)?;

    for row in review.rows() {
        println!("{}: {}", row.name(), row.state);

        // Stored text is anyone's, so it goes through `headline` on its way to a terminal.
        let say = |line: String| println!("  {}", headline(&line, 100));
        row.obstacles.iter().for_each(|obstacle| say(obstacle.to_string()));
        row.conflicts_with.iter().for_each(|other| say(format!("conflicts with {other}")));
        row.ops.iter().for_each(|op| say(format!("{} spec {}", op.op, op.node)));
        for overlap in row.overlaps.iter().filter(|overlap| !overlap.specs.is_empty()) {
            say(format!("shares {} with {}", overlap.specs.join(", "), overlap.name()));
        }
    }
    println!("order: {}", review.order().join(" "));
    Ok(())
}
