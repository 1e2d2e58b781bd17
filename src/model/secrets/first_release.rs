//! How versions 0.1.0 and 0.2.0 masked a command. It serves only to read the evidence that they
//! stored, so it never changes.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

/// Each pattern's first group is kept and the rest of its match is masked, but for a group `end`.
const SHAPES: &[&str] = &[
    r"()-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----|\z)",
    // The tail of a long output may begin in the middle of a key.
    r"()\A(?:[A-Za-z0-9+/=]*\r?\n)+-----END [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----",
    r"(://[^\s/:@]*:)[^\s/]+(?P<end>@)",
    r"(?i)(\b(?:authorization|cookie)['\x22]?\s*[:=]\s*['\x22]?(?:(?:bearer|basic|token)\s+)?)[^\s'\x22]{6,}",
    r"(?i)(\bbearer\s+)[A-Za-z0-9._~+/=-]{16,}",
    concat!(
        r"()(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}",
        r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{30,}|npm_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{20,}",
        r"|\bhf_[A-Za-z0-9]{30,}|\bsk-[\w-]{20,}|\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}|hooks\.slack\.com/services/[\w/]+)",
    ),
    concat!(
        r"(?i)((?:password|passwd|secret|token|api[_-]?key|(?:access|secret|private)[_-]key)",
        r"['\x22]?(?:[ \t]*=[ \t]*|:[ \t]+|['\x22]:))(?:\x22[^\x22\n]{4,}\x22|'[^'\n]{4,}'|[^\s'\x22=]\S{5,})",
    ),
    r"(?i)(--(?:password|token|secret|api-key)[ \t]+)[^\s-]\S{3,}",
];

/// `output` with each secret replaced by `[masked]`.
fn mask_bytes(output: &[u8]) -> Vec<u8> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile = |shape: &&str| RegexBuilder::new(shape).unicode(false).build();
        SHAPES.iter().map(compile).collect::<Result<_, _>>().expect("the shapes are constants")
    });
    PATTERNS.iter().fold(output.to_vec(), |output, pattern| {
        pattern.replace_all(&output, b"${1}[masked]${end}").into_owned()
    })
}

/// `text` with well-known shapes of secrets replaced by `[masked]`.
fn mask(text: &str) -> String {
    String::from_utf8_lossy(&mask_bytes(text.as_bytes())).into_owned()
}

/// Masks a command's arguments, where a secret may follow its flag as a word of its own.
pub fn mask_arguments(arguments: &[String]) -> Vec<String> {
    let flags = std::iter::once("").chain(arguments.iter().map(String::as_str));
    let mask_after = |(flag, argument): (&str, &String)| {
        let flag = if flag.starts_with("--") { flag } else { "" };
        let both = mask(&format!("{flag} {argument}"));
        both.strip_prefix(flag)
            .and_then(|rest| rest.strip_prefix(' '))
            .map_or_else(|| mask(argument), String::from)
    };
    flags.zip(arguments).map(mask_after).collect()
}
