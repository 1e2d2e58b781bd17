//! What each worktree changes, whether it can land, what reaches what, and whether evidence and
//! specs still hold.
//!
//! Nothing here writes to an index, a worktree or a ref.

mod ancestry;
mod branch;
mod changes;
mod contents;
mod deltas;
pub(crate) mod drift;
mod files;
mod fixes;
mod freshness;
mod gather;
mod headings;
mod history;
mod landed;
mod landings;
mod links;
mod locate;
mod looks;
mod lossy;
pub mod marks;
mod merges;
mod order;
mod overlaps;
mod owners;
mod parents;
mod patch;
mod placing;
mod protected;
pub mod provenance;
mod publishing;
mod reach;
mod refusals;
mod reverted;
mod roster;
mod run;
mod site;
mod specs;
mod text_diff;
mod trials;
mod undone;
mod work;

pub use branch::{BranchReview, Merge, Review};
pub use changes::{
    BranchChanges, BranchCommit, ChangeOptions, ChangeScope, FileChange, PlacedFinding, Since,
    changes,
};
pub use deltas::{Delta, Deltas, Op, SpecOp, deltas};
pub use drift::{
    AmbiguousClaim, Coverage, Drift, DriftCommit, DriftFile, DriftOptions, SpecDrift, drift,
};
pub use files::ChangedFile;
pub use freshness::{ContentSource, FreshnessChecker, Reading, with_evidence};
pub use landed::landing_of;
pub use landings::{Span, gain, reverted_by, reverts_on};
pub use links::restack_files;
pub use locate::{Locator, is_ours, spare_name};
pub use looks::{Extent, Look, Looks};
pub use overlaps::{Overlap, SharedRequirement};
pub use owners::SQUASH;
pub use parents::{onto_of, parents_of};
pub use patch::positions;
pub use placing::place_in;
pub use provenance::CLOCK_SKEW;
pub use publishing::{Withheld, withhold};
pub use reach::{Reach, reach};
pub use refusals::Refusals;
pub use reverted::Lost;
pub use roster::{Branch, ReviewOptions, Roster, submitted_tasks};
pub use run::{news_of, review};
pub use text_diff::{DiffLine, Hunk, TextDiff, text_in};
