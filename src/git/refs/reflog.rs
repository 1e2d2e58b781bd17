//! Lines of a reflog.

use crate::git::ByteSlice;
use crate::git::commit::signature_time;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReflogEntry {
    pub seconds: i64,
    /// Milliseconds into that second, where the file system can tell.
    pub millis: Option<u32>,
    pub message: String,
}

/// Reads `<old> <new> <signature> TAB <message>` lines. As in git, others are skipped.
pub fn parse(log: &[u8]) -> Vec<ReflogEntry> {
    let entries = log.lines().filter_map(|line| {
        let (signature, message) = line.split_once_str("\t")?;
        Some(ReflogEntry {
            seconds: signature_time(signature),
            millis: None,
            message: message.to_str_lossy().into_owned(),
        })
    });
    entries.collect()
}
