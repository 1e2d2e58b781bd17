//! How a command is stored, and whether a stored command is the configured one.

use gix::bstr::ByteSlice;

use super::words::is_expression;
use super::{MASK, Secret, Values, first_release, headers, labelled, programs, replace, variables};

/// How many scripts deep a command is read, as in `ssh host "sh -c '…'"`.
const DEEPEST_SCRIPT: usize = 3;
/// What may end a word of a script with no space after it.
const OPERATORS: [char; 5] = [';', '&', '|', '(', ')'];

/// Masks a command's arguments, where a secret may follow its flag as a word of its own.
pub fn mask_arguments(arguments: &[String]) -> Vec<String> {
    let mask = |(word, secrets): (&String, _)| {
        replace(word.as_bytes(), secrets).to_str_lossy().into_owned()
    };
    arguments.iter().zip(find_in_each(arguments)).map(mask).collect()
}

/// The secrets that each argument shows by its shape, or by the words before it.
fn find_in_each(arguments: &[String]) -> Vec<Vec<Secret>> {
    let words = Vec::from_iter(arguments.iter().map(String::as_bytes));
    let mut found = Vec::from_iter(words.iter().map(|word| Values::default().find(word)));
    let mut add = |at: usize, start: usize| found[at].push(Secret::at(start..words[at].len()));
    let (mut flag, mut is_curl) = ("", false);
    for (at, argument) in arguments.iter().enumerate() {
        let is_user =
            |word: &str| headers::CURL_USER_FLAGS.iter().any(|flag| word.starts_with(flag));
        let has_user = is_curl && (headers::CURL_USER_FLAGS.contains(&flag) || is_user(argument));
        if let Some(password) = headers::user_password(words[at]).filter(|_| has_user) {
            add(at, password.start);
        } else if labelled::is_secret_after_flag(flag.as_bytes(), words[at]) {
            add(at, 0);
        }
        if let Some((later, start)) = programs::password(&words[at..], at == 0) {
            add(at + later, start);
        }
        flag = argument;
        is_curl |= argument.ends_with("curl");
    }
    found
}

/// What a command could print of its own words: all that is masked in them, and the values of the
/// secret variables that they set.
pub(super) fn own_secrets(command: &[String]) -> Vec<String> {
    let mut secrets = secrets_in(command, DEEPEST_SCRIPT);
    secrets.retain(|secret| variables::can_be_told_from_output(secret));
    secrets
}

fn secrets_in(words: &[String], depth: usize) -> Vec<String> {
    let mut secrets = Vec::new();
    for (at, (word, found)) in words.iter().zip(find_in_each(words)).enumerate() {
        let masked = found.into_iter().filter_map(|secret| word.get(secret.bytes));
        secrets.extend(masked.flat_map(readings).map(String::from));
        let has_space = word.contains(char::is_whitespace);
        // `TOKEN=a b` is a variable after `env`, and a script after `sh -c`.
        let is_no_script = !has_space || words[..at].last().is_none_or(|it| precedes_variable(it));
        if let Some((name, value)) = assignment(word).filter(|_| is_no_script) {
            secrets.extend(readings(value).iter().flat_map(|it| variables::secrets(name, it)));
        } else if has_space && depth > 0 {
            secrets.extend(secrets_in(&shell_words::split(word).unwrap_or_default(), depth - 1));
        }
    }
    secrets
}

fn precedes_variable(word: &str) -> bool {
    ["env", "export", "-e"].iter().any(|end| word.ends_with(end))
        || word.ends_with(OPERATORS)
        || assignment(word).is_some()
}

/// A word does not say whether a shell will read it, and end the value at an operator.
fn readings(value: &str) -> [&str; 2] {
    [value.trim_end_matches(';'), value.split(OPERATORS).next().unwrap_or(value)]
}

/// The variable that `word` sets. A name in lower case may as well be an option's or in code.
fn assignment(word: &str) -> Option<(&str, &str)> {
    let (before, value) = word.split_once('=')?;
    let name = before.rsplit(OPERATORS).next()?;
    let is_name = name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    (is_name && !is_expression(value.as_bytes())).then_some((name, value))
}

impl Values {
    /// As [`mask_arguments`], and with the values masked too, the command's own among them.
    pub fn mask_arguments(&self, arguments: &[String]) -> Vec<String> {
        let values = self.with_command(arguments);
        mask_arguments(&Vec::from_iter(arguments.iter().map(|it| values.mask_each_field(it))))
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
