//! What each worktree changes, what reaches what, and whether evidence and specs still hold.
//!
//! Nothing here writes to an index, a worktree or a ref.

mod branch;
mod deltas;
pub(crate) mod drift;
mod freshness;
mod node;
mod reach;
mod roster;
mod state;

pub use branch::{BranchReview, ChangedFile, Merge, Overlap, Review, review};
pub use deltas::{Delta, Deltas, Op, SpecOp, deltas};
pub use drift::{Drift, DriftCommit, DriftFile, SpecDrift, drift};
pub use freshness::{ContentSource, FreshnessChecker, Reading};
pub use reach::{Reach, reach};
pub use roster::{Member, ReviewOptions, Roster};
pub use state::ReviewState;
