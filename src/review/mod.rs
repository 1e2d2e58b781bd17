//! What each worktree changes, whether it can land, what reaches what, and whether evidence and
//! specs still hold.
//!
//! Nothing here writes to an index, a worktree or a ref.

mod ancestry;
mod branch;
mod deltas;
pub(crate) mod drift;
mod files;
mod freshness;
pub(crate) mod gate;
mod history;
mod landed;
pub mod marks;
mod node;
mod order;
mod overlaps;
mod place;
pub mod provenance;
mod reach;
mod roster;
mod run;
mod stacks;
mod state;
mod traces;
mod trials;

pub use branch::{BranchReview, Merge, Review};
pub use deltas::{Delta, Deltas, Op, SpecOp, deltas};
pub use drift::{Drift, DriftCommit, DriftFile, SpecDrift, drift};
pub use files::ChangedFile;
pub use freshness::{ContentSource, FreshnessChecker, Reading};
pub use gate::CheckResult;
pub use landed::landing_of;
pub use overlaps::Overlap;
pub use reach::{Reach, reach};
pub use roster::{Member, ReviewOptions, Roster};
pub use run::review;
pub use state::ReviewState;
