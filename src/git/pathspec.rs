//! Which paths of a checkout are of interest.

use std::cell::RefCell;

use gix::pathspec::{Defaults, Search};

use super::{BStr, BString, ByteSlice, Error, Result};

const LITERAL: &str = ":(literal)";

/// A path as part of a pattern, such as one in `.gitignore`, in which it matches only itself.
pub fn escape_glob(path: &[u8]) -> BString {
    let escape = |&byte: &u8| b"\\*?[".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
    Vec::from_iter(path.iter().flat_map(escape)).into()
}

fn named(spec: &str) -> Option<&str> {
    spec.strip_prefix(LITERAL).or(spec.strip_prefix(":(literal,icase)"))
}

/// Git pathspecs, relative to the top of the checkout.
#[derive(Clone)]
pub struct Pathspec {
    /// As git is given them.
    specs: Vec<String>,
    search: RefCell<Search>,
}

impl Pathspec {
    /// Files and folders by name, less those after `:!`, which may be patterns. With no name, it
    /// starts from everything.
    pub fn literal(paths: &[String]) -> Result<Self> {
        let is_everything = paths.iter().any(|path| path == "." || path.is_empty());
        let spec = |path: &String| match path.strip_prefix(":!") {
            Some(out) if out.contains(['*', '?']) => Some(format!(":(exclude){out}")),
            Some(out) => Some(format!(":(literal,exclude){out}")),
            None => (!is_everything).then(|| format!("{LITERAL}{path}")),
        };
        Self::new(paths.iter().filter_map(spec).collect())
    }

    /// For patterns that must not miss: in any case, and whether or not `*` stops at a slash.
    pub fn generous(patterns: &[String]) -> Result<Self> {
        let specs = |pattern: &String| {
            let (is_out, path) =
                pattern.strip_prefix(":!").map_or((false, &**pattern), |it| (true, it));
            let path = path.trim_start_matches("./").trim_matches('/');
            match is_out {
                true => vec![format!(":(exclude){path}")],
                false => ["literal,", "glob,", ""].map(|it| format!(":({it}icase){path}")).into(),
            }
        };
        Self::new(patterns.iter().flat_map(specs).collect())
    }

    /// Globs in which `*` stops at a slash and `**` does not, unless they bring their own magic.
    pub fn globs(patterns: &[String]) -> Result<Self> {
        let magic =
            |pattern: &String| match pattern.strip_prefix(":!").or(pattern.strip_prefix(":^")) {
                Some(excluded) => format!(":(glob,exclude){excluded}"),
                None if pattern.starts_with(':') => pattern.clone(),
                None => format!(":(glob){pattern}"),
            };
        Self::new(patterns.iter().map(magic).collect())
    }

    fn new(specs: Vec<String>) -> Result<Self> {
        let invalid = |error| Error::setting(format!("the pathspec {}", specs.join(" ")), error);
        let parse = |spec: &String| gix::pathspec::parse(spec.as_bytes(), Defaults::default());
        let patterns: Vec<_> =
            specs.iter().map(parse).collect::<Result<_, _>>().map_err(invalid)?;
        let search = Search::from_specs(patterns, None, "/nowhere".as_ref()).map_err(invalid)?;
        Ok(Self { specs, search: RefCell::new(search) })
    }

    pub fn arguments(&self) -> &[String] {
        &self.specs
    }

    pub fn matches(&self, path: &BStr) -> bool {
        if self.specs.is_empty() {
            return true;
        }
        let mut search = self.search.borrow_mut();
        let found =
            search.pattern_matching_relative_path(path, Some(false), &mut |_, _, _, _| false);
        found.is_some_and(|found| !found.is_excluded())
    }

    /// As [`Self::matches`], for a submodule, whose commit also stands for a path named inside it.
    pub fn matches_submodule(&self, path: &BStr) -> bool {
        let is_inside = |named: &str| {
            named
                .as_bytes()
                .strip_prefix(path.as_bytes())
                .is_some_and(|rest| rest.starts_with(b"/"))
        };
        self.matches(path) || self.specs.iter().filter_map(|it| named(it)).any(is_inside)
    }

    /// False only if nothing under `dir` can match.
    pub fn may_match_under(&self, dir: &BStr) -> bool {
        self.specs.is_empty() || self.search.borrow().can_match_relative_path(dir, Some(true))
    }
}
