//! Where a function, a type, a constant or a method stands in one version of a file.

#[cfg(feature = "symbols")]
mod grammars;
#[cfg(feature = "symbols")]
mod parse;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::git::{ByteSlice, ObjectKind, Oid, View};
use crate::store::cache::Memo;
use crate::{Result, os};

/// The name of a definition, after those of the definitions around it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Symbol(Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Language {
    TypeScript,
    Tsx,
    JavaScript,
    Python,
    Go,
    Rust,
    Java,
    Ruby,
}

/// All that one blob defines.
#[derive(Serialize, Deserialize)]
struct FileOutline {
    /// In the order of the file.
    definitions: Vec<Definition>,
    /// Whether the parser understood all of it, so that what is not listed is not there.
    is_complete: bool,
}

#[derive(Serialize, Deserialize)]
struct Definition {
    symbol: Symbol,
    /// From 1.
    lines: RangeInclusive<u64>,
    /// Of the text of those lines.
    digest: u64,
    /// Whether it is inside a function or an interface. Any other of its name comes first.
    is_local: bool,
    /// Whether the parser understood it, so that its lines are right.
    is_sound: bool,
}

/// What one version of a file has of a symbol.
pub enum Sighting {
    /// The file cannot be parsed, so all of it stands for the symbol.
    Unsure,
    /// Every definition that goes by the name, and none if it is absent.
    Sure { digests: Vec<u64>, lines: Vec<RangeInclusive<u64>>, names: BTreeSet<Symbol> },
}

/// The outlines of blobs. Each is made once, and kept for later runs.
pub struct Outlines<'a> {
    view: View<'a>,
    memo: &'a Memo<'a>,
    known: HashMap<(Oid, Language), Result<FileOutline, String>>,
}

impl Symbol {
    /// Takes `Session.expire`, `Session::expire`, `Session#expire` and `expire()`.
    pub fn parse(text: &str) -> Option<Self> {
        let words = text.trim().trim_end_matches("()").split(['.', ':', '#']);
        let words = words.filter(|word| !matches!(*word, "" | "prototype")).map(String::from);
        Some(Self(words.collect())).filter(|symbol| !symbol.0.is_empty())
    }
}

impl std::fmt::Display for Symbol {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

impl Language {
    fn of(path: &[u8]) -> Option<Self> {
        let language = match path.rsplit_once_str(".")?.1 {
            b"ts" | b"mts" | b"cts" => Self::TypeScript,
            b"tsx" => Self::Tsx,
            b"js" | b"jsx" | b"mjs" | b"cjs" => Self::JavaScript,
            b"py" | b"pyi" => Self::Python,
            b"go" => Self::Go,
            b"rs" => Self::Rust,
            b"java" => Self::Java,
            b"rb" | b"rake" => Self::Ruby,
            _ => return None,
        };
        cfg!(feature = "symbols").then_some(language)
    }
}

impl FileOutline {
    const UNPARSED: Self = Self { definitions: Vec::new(), is_complete: false };

    #[cfg(not(feature = "symbols"))]
    fn of(_: Language, _: &[u8]) -> Option<Self> {
        None
    }

    fn find(&self, symbol: &Symbol) -> Sighting {
        let rank = |it: &Definition| (it.is_local, it.symbol != *symbol);
        let named = || self.definitions.iter().filter(|it| it.symbol.0.ends_with(&symbol.0));
        let best = named().map(rank).min();
        let mut names: BTreeSet<_> =
            named().filter(|it| Some(rank(it)) == best).map(|it| &it.symbol.0[..]).collect();
        // A constructor has the name of its class, and is no rival to it.
        let is_inside = |names: &BTreeSet<_>, words: &[String]| {
            (1..words.len()).any(|length| names.contains(&words[..length]))
        };
        names = names.iter().copied().filter(|name| !is_inside(&names, name)).collect();
        // A type takes in its methods, which in Go and Rust stand apart from it.
        let is_its =
            |it: &&Definition| names.contains(&it.symbol.0[..]) || is_inside(&names, &it.symbol.0);
        let parts: Vec<_> = self.definitions.iter().filter(is_its).collect();
        if parts.iter().any(|it| !it.is_sound) || (parts.is_empty() && !self.is_complete) {
            return Sighting::Unsure;
        }
        Sighting::Sure {
            digests: parts.iter().map(|it| it.digest).collect(),
            lines: parts.iter().map(|it| it.lines.clone()).collect(),
            names: names.iter().map(|name| Symbol(name.to_vec())).collect(),
        }
    }
}

impl Sighting {
    pub fn is_surely_same(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Sure { digests: a, .. }, Self::Sure { digests: b, .. }) if a == b)
    }
}

impl<'a> Outlines<'a> {
    pub fn new(view: View<'a>, memo: &'a Memo<'a>) -> Self {
        Self { view, memo, known: HashMap::new() }
    }

    /// Parses, on every core, those of these files that are not known yet.
    pub fn prepare<'p>(&mut self, files: impl Iterator<Item = (&'p [u8], Oid)>) -> Result<()> {
        let keys = files.filter_map(|(path, blob)| Some((blob, Language::of(path)?)));
        let keys = keys.filter(|key| !key.0.is_null() && !self.known.contains_key(key));
        let keys = Vec::from_iter(BTreeSet::from_iter(keys));
        let View { objects, interpretation } = self.view;
        let outlines = self.memo.recall("outline", &keys, |open| {
            Ok(os::map_in_parallel(
                open,
                4,
                || objects.clone(),
                |objects, &&(blob, language)| {
                    let bytes = View::new(objects, interpretation).read(blob, ObjectKind::Blob);
                    let bytes = bytes.map_err(|error| error.to_string())?;
                    Ok(FileOutline::of(language, &bytes).unwrap_or(FileOutline::UNPARSED))
                },
            ))
        })?;
        self.known.extend(keys.into_iter().zip(outlines));
        Ok(())
    }

    /// Looks in a file that [`Self::prepare`] was given. A null id is an absent file.
    pub fn find(&self, path: &[u8], blob: Oid, symbol: &Symbol) -> Result<Sighting, String> {
        let Some(language) = Language::of(path) else { return Ok(Sighting::Unsure) };
        if blob.is_null() {
            return Ok(FileOutline { definitions: Vec::new(), is_complete: true }.find(symbol));
        }
        match &self.known[&(blob, language)] {
            Ok(outline) => Ok(outline.find(symbol)),
            Err(reason) => Err(format!("a version of {} cannot be read: {reason}", path.as_bstr())),
        }
    }
}
