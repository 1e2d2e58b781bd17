//! How a command is stored, and whether a stored command is the configured one.

use gix::bstr::ByteSlice;

use super::{MASK, Values, first_release, headers, labelled, mask, replace};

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

impl Values {
    /// As [`mask_arguments`], and with the values masked too.
    pub fn mask_arguments(&self, arguments: &[String]) -> Vec<String> {
        mask_arguments(&Vec::from_iter(arguments.iter().map(|it| self.mask_each_field(it))))
    }

    /// A value with spaces in it gets a mask for each part, so that no mask stands for a space.
    fn mask_each_field(&self, argument: &str) -> String {
        let (bytes, mut parts) = (argument.as_bytes(), Vec::new());
        for secret in self.find_values(bytes) {
            let mut at = secret.bytes.start;
            for part in bytes[secret.bytes.clone()].split(u8::is_ascii_whitespace) {
                parts.extend((!part.is_empty()).then(|| secret.moved_to(at..at + part.len())));
                at += part.len() + 1;
            }
        }
        replace(bytes, parts).to_str_lossy().into_owned()
    }
}

/// What evidence keeps of a check's command.
pub struct Recording {
    pub words: Vec<String>,
    /// Whether it was exactly the configured command, where the masked words cannot tell.
    pub configured: Option<bool>,
}

impl Recording {
    pub fn new(command: &[String], configured: Option<&[String]>, values: &Values) -> Self {
        let words = values.mask_arguments(command);
        Self { configured: has_mask(&words).then(|| configured == Some(command)), words }
    }

    /// Whether this is a run of `command`, which is configured now.
    pub fn is_of(&self, command: &[String]) -> bool {
        // Versions 0.1.0 and 0.2.0 stored commands so, and not always with `configured`.
        let is_as_first_masked =
            || has_mask(&self.words) && self.words == first_release::mask_arguments(command);
        match self.configured {
            Some(false) => false,
            Some(true) => self.fits(command) || is_as_first_masked(),
            None => self.words == command || is_as_first_masked(),
        }
    }

    /// Whether all that is not masked is as in `command`. The values that were masked in it need not
    /// be known here.
    fn fits(&self, command: &[String]) -> bool {
        let versions = command.iter().zip(mask_arguments(command));
        self.words.len() == command.len()
            && (self.words.iter().zip(versions))
                .all(|(word, (plain, masked))| stands_for(word, plain) || stands_for(word, &masked))
    }
}

fn has_mask(words: &[String]) -> bool {
    words.iter().any(|word| word.contains(MASK))
}

/// Whether `stored` is `argument` with masks, none of which hides a space. So a script that has
/// gained a step after its secret is another script.
fn stands_for(stored: &str, argument: &str) -> bool {
    let fields = |text| Vec::from_iter(str::split(text, |c: char| c.is_ascii_whitespace()));
    let (stored, plain) = (fields(stored), fields(argument));
    stored.len() == plain.len() && stored.iter().zip(plain).all(|(it, plain)| matches(it, plain))
}

/// Whether `masked` is `plain`, where a mask stands for any text.
fn matches(masked: &str, plain: &str) -> bool {
    let Some((head, tail)) = masked.split_once(MASK) else { return masked == plain };
    let (middle, end) = tail.rsplit_once(MASK).unwrap_or(("", tail));
    let inner = plain.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    let skip_past = |rest, piece| Some(str::split_once(rest, piece)?.1);
    inner.and_then(|inner| middle.split(MASK).try_fold(inner, skip_past)).is_some()
}
