//! Failures that a caller goes on from.

use std::fmt::Display;
use std::panic::Location;

pub trait OrLog<T> {
    /// As `ok`, but the error goes to the log, where `WORKIT_LOG` shows it.
    fn or_log(self, what: &str) -> Option<T>;
}

impl<T, E: Display> OrLog<T> for Result<T, E> {
    #[track_caller]
    fn or_log(self, what: &str) -> Option<T> {
        let at = Location::caller();
        // Quoted, since an error may hold stored text.
        self.inspect_err(|error| tracing::warn!(%at, error = ?error.to_string(), "{what}")).ok()
    }
}
