//! What each worktree changes, whether it can land, what reaches what, and whether evidence and
//! specs still hold.
//!
//! Nothing here writes to an index, a worktree or a ref.

mod ancestry;
mod branch;
mod changes;
mod deltas;
pub(crate) mod drift;
mod files;
mod freshness;
pub(crate) mod gate;
mod headings;
mod history;
mod landed;
pub mod marks;
mod order;
mod overlaps;
mod place;
mod proposals;
pub mod provenance;
mod publishing;
mod reach;
mod roster;
mod run;
mod specs;
mod stacks;
mod state;
mod text_diff;
mod traces;
mod trials;

pub use branch::{BranchReview, Merge, Review};
pub use changes::{BranchChanges, BranchCommit, ChangeOptions, FileChange, PlacedFinding, changes};
pub use deltas::{Delta, Deltas, Op, SpecOp, deltas};
pub use drift::{
    AmbiguousClaim, Coverage, Drift, DriftCommit, DriftFile, DriftOptions, SpecDrift, drift,
};
pub use files::ChangedFile;
pub use freshness::{ContentSource, FreshnessChecker, Reading};
pub use gate::CheckResult;
pub use landed::landing_of;
pub use overlaps::{Overlap, SharedRequirement};
pub use publishing::{Withheld, withhold};
pub use reach::{Reach, reach};
pub use roster::{Member, ReviewOptions, Roster};
pub use run::review;
pub use state::ReviewState;
pub use text_diff::{DiffLine, Hunk, TextDiff, text_in};
