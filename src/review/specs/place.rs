//! The folders in which teams keep specs, and what a file's place in one of them means.

use std::collections::BTreeSet;

use crate::git::{BStr, BString, ByteSlice};

const MAIN_FILE: &str = "spec.md";
/// What spec-kit writes beside a feature's `spec.md`, its `contracts` folder apart.
const SPEC_KIT_FILES: [&str; 5] =
    ["plan.md", "research.md", "data-model.md", "quickstart.md", TASKS_FILE];
const TASKS_FILE: &str = "tasks.md";

/// A kind of folder that holds specs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Convention {
    DotSpec,
    SpecKit,
    OpenSpec,
    Kiro,
}

/// What a file is to its spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The spec as it stands.
    Current,
    /// A plan, a contract or a list of tasks that goes with it.
    Companion,
    /// A change to it that OpenSpec has yet to apply.
    Proposal,
    /// A change that OpenSpec has applied.
    Archived,
}

/// One folder of specs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Root {
    /// The folder that it is in: empty, or ending in a slash.
    pub package: String,
    pub convention: Convention,
}

/// Where a file stands.
pub struct Place {
    pub unit: BString,
    pub role: Role,
    /// What its name is made of, the most telling part last.
    pub words: Vec<String>,
}

impl Convention {
    pub const ALL: [Self; 4] = [Self::DotSpec, Self::SpecKit, Self::OpenSpec, Self::Kiro];

    pub fn folder(self) -> &'static str {
        match self {
            Self::DotSpec => ".spec",
            Self::SpecKit => "specs",
            Self::OpenSpec => "openspec",
            Self::Kiro => ".kiro",
        }
    }

    pub fn of_folder(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.folder().as_bytes() == name)
    }
}

impl Root {
    /// The globs of all that may be a spec's file here.
    pub fn globs(&self) -> Vec<String> {
        let escape = |c| "*?[\\".contains(c).then_some('\\').into_iter().chain([c]);
        let package: String = self.package.chars().flat_map(escape).collect();
        let ends = match self.convention {
            Convention::DotSpec | Convention::OpenSpec => vec![MAIN_FILE],
            Convention::SpecKit => [&[MAIN_FILE, "contracts/**"][..], &SPEC_KIT_FILES].concat(),
            Convention::Kiro => return vec![format!(":(glob){package}.kiro/specs/*/**")],
        };
        let folder = self.convention.folder();
        ends.iter().map(|end| format!(":(glob){package}{folder}/**/{end}")).collect()
    }

    /// The place of a file, if it is one of this folder's. `features` are the folders that have a
    /// `spec.md`.
    pub fn place(&self, path: &BStr, features: &BTreeSet<&[u8]>) -> Option<Place> {
        let top = format!("{}{}/", self.package, self.convention.folder());
        let parts: Vec<_> = path.strip_prefix(top.as_bytes())?.split_str("/").collect();
        let (&file, folders) = parts.split_last()?;
        let unit = |folders: &[&[u8]]| {
            BString::from(
                [top.as_bytes(), &folders.join(&b'/')].concat().trim_end_with(|c| c == '/'),
            )
        };
        let is_feature = |length: &usize| features.contains(&unit(&folders[..*length])[..]);
        let (folders, role) = match (self.convention, folders) {
            (Convention::Kiro, [b"specs", _, ..]) if file == TASKS_FILE.as_bytes() => {
                (&folders[..2], Role::Companion)
            }
            (Convention::Kiro, [b"specs", _, ..]) => (&folders[..2], Role::Current),
            (Convention::OpenSpec, [b"changes", b"archive", _, b"specs", _, ..]) => {
                (&folders[3..], Role::Archived)
            }
            (Convention::OpenSpec, [b"changes", _, b"specs", _, ..]) => {
                (&folders[2..], Role::Proposal)
            }
            _ if file == MAIN_FILE.as_bytes() => (folders, Role::Current),
            (Convention::SpecKit, _) => {
                let length = folders.iter().position(|&folder| folder == b"contracts");
                (
                    &folders[..Some(length.unwrap_or(folders.len())).filter(is_feature)?],
                    Role::Companion,
                )
            }
            _ => return None,
        };
        let own = match (self.convention, folders) {
            (Convention::Kiro | Convention::OpenSpec, [b"specs", rest @ ..]) => rest,
            _ => folders,
        };
        let words = [self.convention.folder().trim_start_matches('.')]
            .into_iter()
            .chain(self.package.split_terminator('/'))
            .map(String::from)
            .chain(own.iter().map(|part| part.to_str_lossy().into_owned()));
        Some(Place { unit: unit(folders), role, words: words.collect() })
    }
}

/// The folder of a `spec.md`.
pub fn feature_of(path: &[u8]) -> Option<&[u8]> {
    path.strip_suffix(MAIN_FILE.as_bytes())?.strip_suffix(b"/")
}
