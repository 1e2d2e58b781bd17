//! Files, threads and child processes. Everything that differs between systems is in `unix`
//! and `watchdog`.

mod cancel;
mod child;
mod disk;
mod logging;
mod parallel;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod watchdog;

#[cfg(not(unix))]
compile_error!("git-workit needs Linux or macOS; on Windows, build it in WSL");

pub use cancel::Cancellation;
pub use child::{Child, Ending, Stream};
pub use disk::{
    Disk, Mapped, Stamp, TOOLS_FOLDERS, TOOLS_MARKS, entries_of, is_made_by_tools, is_older,
    lock_within, map, read_if_present, remove_all, remove_if_present, rewrite,
};
pub use logging::OrLog;
pub use parallel::{in_parallel, map_alongside, map_in_parallel, split};
pub use unix::*;
pub use watchdog::{Brand, Nursery};
