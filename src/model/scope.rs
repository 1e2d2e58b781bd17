//! A scope: files and folders from the top, and those that it leaves out, written `:!docs` as in git.
//! One that takes in nothing by name takes in everything.

const LEAVE_OUT: &str = ":!";

/// Whether a typed entry leaves a path out, in any of git's spellings, and that path.
pub fn read_entry(typed: &str) -> (bool, &str) {
    let left_out = [LEAVE_OUT, ":^", ":(exclude)"].iter().find_map(|it| typed.strip_prefix(it));
    (left_out.is_some(), left_out.unwrap_or(typed))
}

/// A pattern that takes in nothing would never go stale, so one can only leave paths out.
pub fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?'])
}

/// As it is stored: sorted, and empty for everything. An empty path is the top.
pub fn of(entries: Vec<(bool, String)>) -> Result<Vec<String>, String> {
    let (left_out, mut taken): (Vec<_>, Vec<_>) = entries.into_iter().partition(|it| it.0);
    if let Some((_, odd)) = taken.iter().find(|(_, path)| path.starts_with(LEAVE_OUT)) {
        return Err(format!("{odd} cannot be told from a path to leave out"));
    }
    for (_, out) in &left_out {
        if ["", "*", "**"].contains(&out.as_str()) {
            return Err("it leaves out everything".into());
        } else if taken.iter().any(|(_, path)| is_within(path, out)) {
            return Err(format!(
                "{LEAVE_OUT}{out} leaves out the whole of a path that is taken in"
            ));
        }
    }
    if taken.iter().any(|(_, path)| path.is_empty()) {
        taken.clear();
    }
    let left_out = left_out.into_iter().map(|(_, path)| format!("{LEAVE_OUT}{path}"));
    let all =
        std::collections::BTreeSet::from_iter(left_out.chain(taken.into_iter().map(|it| it.1)));
    Ok(Vec::from_iter(all))
}

pub fn taken_in(scope: &[String]) -> impl Iterator<Item = &str> + Clone {
    scope.iter().map(String::as_str).filter(|it| !it.starts_with(LEAVE_OUT))
}

pub fn left_out(scope: &[String]) -> impl Iterator<Item = &str> {
    scope.iter().filter_map(|it| it.strip_prefix(LEAVE_OUT))
}

fn is_within(path: &str, outer: &str) -> bool {
    let is_below = |rest: &str| rest.starts_with('/') && !is_pattern(outer);
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || is_below(rest))
}

fn touch(one: &str, other: &str) -> bool {
    is_within(one, other) || is_within(other, one)
}

/// Whether `outer` has every file of `inner`, whatever files there are.
pub fn covers(outer: &[String], inner: &[String]) -> bool {
    let is_whole = |scope| taken_in(scope).next().is_none();
    let is_taken = |path| taken_in(outer).any(|it| is_within(path, it));
    let is_of_no_matter = |out| {
        left_out(inner).any(|it| is_within(out, it))
            || !(is_pattern(out) || is_whole(inner) || taken_in(inner).any(|it| touch(it, out)))
    };
    (is_whole(outer) || (!is_whole(inner) && taken_in(inner).all(is_taken)))
        && left_out(outer).all(is_of_no_matter)
}

/// Whether two tasks have named the same files. One that names none says nothing of where it works.
pub fn overlap(one: &[String], other: &[String]) -> bool {
    let is_left_out = |path| left_out(one).chain(left_out(other)).any(|it| is_within(path, it));
    let share = |a, b| touch(a, b) && !is_left_out(a) && !is_left_out(b);
    taken_in(one).any(|a| taken_in(other).any(|b| share(a, b)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scope(words: &str) -> Vec<String> {
        words.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn a_scope_covers_another_only_if_it_leaves_out_none_of_its_files() {
        for (outer, inner, is_covered) in [
            ("", ":!docs", true),
            (":!docs", "", false),
            (":!docs", ":!docs", true),
            (":!docs/api", ":!docs", true),
            (":!docs", ":!docs/api", false),
            (":!docs", ":!doc", false),
            (":!docs :!src", ":!docs", false),
            (":!docs", "src", true),
            (":!src/old", "src", false),
            (":!src", "src/new", false),
            ("src", ":!docs", false),
            ("src", "src :!src/old", true),
            ("src", "srcs", false),
            (":!*.md", "src", false),
            (":!*.md", "src :!*.md", true),
        ] {
            assert_eq!(covers(&scope(outer), &scope(inner)), is_covered, "{outer} over {inner}");
        }
    }

    #[test]
    fn what_one_task_leaves_out_is_free_for_another() {
        for (one, other, is_shared) in [
            ("src", "src/a", true),
            ("src :!src/a", "src/a", false),
            ("src :!src/a", "src/b", true),
            (":!docs", ":!docs", false),
        ] {
            assert_eq!(overlap(&scope(one), &scope(other)), is_shared, "{one} and {other}");
        }
    }
}
