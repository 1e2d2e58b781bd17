//! How a command is stored, and whether a stored command is the configured one.

use super::{MASK, first_release, headers, labelled, mask};

/// Masks a command's arguments, where a secret may follow its flag as a word of its own.
pub fn mask_arguments(arguments: &[String]) -> Vec<String> {
    let (mut masked, mut flag, mut is_curl) = (Vec::new(), "", false);
    for argument in arguments {
        let is_user =
            |word: &str| headers::CURL_USER_FLAGS.iter().any(|flag| word.starts_with(flag));
        let has_user = is_curl && (headers::CURL_USER_FLAGS.contains(&flag) || is_user(argument));
        masked.push(match headers::user_password(argument.as_bytes()).filter(|_| has_user) {
            Some(password) => mask(&argument[..password.start]) + MASK,
            None if labelled::is_secret_after_flag(flag.as_bytes(), argument.as_bytes()) => {
                MASK.into()
            }
            None => mask(argument),
        });
        flag = argument;
        is_curl |= argument.ends_with("curl");
    }
    masked
}

/// What evidence keeps of a check's command.
pub struct Recording {
    pub words: Vec<String>,
    /// Whether it was exactly the configured command, where the masked words cannot tell.
    pub configured: Option<bool>,
}

impl Recording {
    pub fn new(command: &[String], configured: Option<&[String]>) -> Self {
        let words = stored_words(command);
        let configured = match configured {
            _ if words == command => None,
            Some(configured) => Some(configured == command),
            // A command that is configured later is compared as the first release compared it.
            None => (words != first_release::mask_arguments(command)).then_some(false),
        };
        Self { words, configured }
    }

    /// Whether this is a run of `command`, which is configured now.
    pub fn is_of(&self, command: &[String]) -> bool {
        let is_masked = self.words.iter().any(|word| word.contains(MASK));
        match self.configured {
            Some(configured) => configured && self.words == stored_words(command),
            None if self.words == command => true,
            None => is_masked && self.words == first_release::mask_arguments(command),
        }
    }
}

/// The first release accepts only its own masking, so that is used whenever it hides enough.
fn stored_words(command: &[String]) -> Vec<String> {
    let (first, current) = (first_release::mask_arguments(command), mask_arguments(command));
    let hides_enough =
        first.iter().zip(&current).all(|(first, current)| shows_no_more(first, current));
    if hides_enough { first } else { current }
}

/// Whether all that `masked` shows is also shown by `other`, in the same order.
fn shows_no_more(masked: &str, other: &str) -> bool {
    let Some((head, tail)) = masked.split_once(MASK) else { return masked == other };
    let (middle, end) = tail.rsplit_once(MASK).unwrap_or(("", tail));
    let inner = other.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    let skip_past = |rest, piece| Some(str::split_once(rest, piece)?.1);
    inner.and_then(|inner| middle.split(MASK).try_fold(inner, skip_past)).is_some()
}
