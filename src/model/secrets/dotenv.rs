//! The variables of a `.env` file.

use crate::model::text;

/// Stands in for `$` while the file is parsed. Expanded, `pa$$word` would lose its end, and a few
/// lines that each double the last would fill the memory.
const DOLLAR: &str = "\u{e000}";

pub fn is_env_file(name: &str) -> bool {
    let rest = name.strip_prefix(".envrc").or(name.strip_prefix(".env"));
    name.ends_with(".env") || rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic))
}

/// Programs differ on how to read such a file, so a variable may come with several values.
pub fn variables_in(file: &[u8]) -> Vec<(String, String)> {
    let text = text::decode(file);
    let unexpanded = text.replace("\\$", DOLLAR).replace('$', DOLLAR);
    let parsed = dotenvy::from_read_iter(unexpanded.as_bytes()).flatten();
    let parsed = parsed.map(|(name, value)| (name, value.replace(DOLLAR, "$")));
    parsed.chain(text.lines().flat_map(as_written)).collect()
}

/// As Docker and Node read a line, which may have spaces, backslashes or one quote in its value.
fn as_written(line: &str) -> Vec<(String, String)> {
    let assignment = line.split_once('=').filter(|_| !line.trim_start().starts_with('#'));
    let Some((name, value)) = assignment else { return Vec::new() };
    let before_comment = value.split_once(" #").map(|(value, _)| value);
    let unquoted = |value: &str| value.trim().trim_matches(['"', '\'', '`']).to_owned();
    before_comment.into_iter().chain([value]).map(|it| (name.trim().into(), unquoted(it))).collect()
}
