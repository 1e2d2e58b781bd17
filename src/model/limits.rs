//! Sizes past which typed and fetched data alike are refused.

use super::Refusal;

/// Bytes of one event's JSON.
pub const EVENT_BYTES: usize = 1 << 20;
/// Bytes of one event's commit: the JSON, with room for the headers and the subject.
pub const COMMIT_BYTES: usize = EVENT_BYTES + (64 << 10);
/// Bytes of all the events of one log, which is held in memory whole. Attachments are not.
pub const LOG_BYTES: u64 = 64 << 20;
/// A log stops growing here, which leaves room to close its task and for others' events to merge.
pub const FULL_LOG_BYTES: u64 = LOG_BYTES - (4 << 20);
/// An event above this size is a large one. Most are a tenth of it.
pub const SMALL_EVENT_BYTES: usize = 4 << 10;
/// Bytes of one attachment.
pub const ATTACHMENT_BYTES: usize = 16 << 20;
/// Levels of arrays and objects in an event.
pub const NESTING: usize = 64;
/// Characters of a title.
pub const TITLE_CHARS: usize = 1000;
/// Characters of a turn's request.
pub const REQUEST_CHARS: usize = 1000;
/// Characters of a turn's summary.
pub const SUMMARY_CHARS: usize = 2000;
/// Characters of a label, a check's name or a turn's ref.
pub const NAME_CHARS: usize = 256;

pub fn check_bytes(what: &'static str, size: usize, limit: usize) -> Result<(), Refusal> {
    check(what, size, limit, "bytes")
}

pub fn check_chars(what: &'static str, text: &str, limit: usize) -> Result<(), Refusal> {
    check(what, text.chars().count(), limit, "characters")
}

/// Refuses blank text.
pub fn check_present(what: &'static str, text: &str) -> Result<(), Refusal> {
    match text.trim() {
        "" => Err(Refusal::Blank { what }),
        _ => Ok(()),
    }
}

/// Refuses a name that is blank or too long.
pub fn check_name(what: &'static str, name: &str) -> Result<(), Refusal> {
    check_present(what, name)?;
    check_chars(what, name, NAME_CHARS)
}

fn check(what: &'static str, size: usize, limit: usize, unit: &'static str) -> Result<(), Refusal> {
    if size > limit {
        return Err(Refusal::TooLarge { what, limit, unit });
    }
    Ok(())
}

/// Whether `json` nests deeper than [`NESTING`]. It runs before the parser does.
pub fn nests_too_deep(json: &str) -> bool {
    let (mut depth, mut in_string) = (0_usize, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if in_string => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => {
                depth += 1;
                if depth > NESTING {
                    return true;
                }
            }
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}
