//! Where a repository keeps its specs: where `workit.specs` says, or else in the usual folders, at
//! the top or inside a package.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use super::place::{Convention, Place, Role, Root, feature_of};
use super::{Catalog, SpecFile, names};
use crate::git::tree::{self, Files};
use crate::git::{self, BStr, BString, ByteSlice, Oid, Pathspec, View};
use crate::store::Store;

/// How many folders deep a package can be, in a commit and on disk. Looking is dearer on disk.
const DEEPEST_COMMITTED: usize = 4;
const DEEPEST_ON_DISK: usize = 2;
/// The specs under these belong to other projects, or are made up for a test.
const FOREIGN: [&str; 6] =
    ["node_modules", "vendor", "third_party", "fixtures", "__fixtures__", "testdata"];
/// At the top, these were the first to be known. Their specs have first choice of names.
const SENIOR: [Convention; 3] = [Convention::DotSpec, Convention::SpecKit, Convention::OpenSpec];

#[derive(Clone, Debug)]
pub enum Layout {
    Configured(Vec<String>),
    Usual(BTreeSet<Root>),
}

/// Finds the layout of trees and checkouts, and looks into each folder of a tree once.
#[derive(Clone)]
pub struct Finder {
    /// The values of `workit.specs`.
    pub patterns: Vec<String>,
    found: HashMap<(Oid, usize), Arc<[Root]>>,
}

fn may_be_package(name: &str) -> bool {
    !name.starts_with('.') && !FOREIGN.contains(&name)
}

impl Finder {
    pub fn new(store: &Store) -> crate::Result<Self> {
        store.settings().spec_patterns().map(Self::with)
    }

    pub fn with(patterns: Vec<String>) -> Self {
        Self { patterns, found: HashMap::new() }
    }

    /// A layout that covers all of these trees, and the checkout at `top`.
    pub fn layout(&mut self, view: View, trees: &[Oid], top: Option<&Path>) -> git::Result<Layout> {
        if !self.patterns.is_empty() {
            return Ok(Layout::Configured(self.patterns.clone()));
        }
        let mut roots = BTreeSet::new();
        for &tree in trees {
            roots.extend(self.roots_in(view, tree, DEEPEST_COMMITTED)?.iter().cloned());
        }
        top.into_iter().for_each(|top| add_roots_on_disk(&mut roots, top, "", DEEPEST_ON_DISK));
        Ok(Layout::Usual(roots))
    }

    /// The specs of one commit's tree, with their files.
    pub fn read(
        &mut self,
        view: View,
        trees: &mut tree::Reader,
        tree: Oid,
    ) -> git::Result<(Layout, Files)> {
        let layout = self.layout(view, &[tree], None)?;
        let files = trees.files(view, tree, &layout.pathspec()?)?;
        Ok((layout, files))
    }

    fn roots_in(&mut self, view: View, tree: Oid, depth: usize) -> git::Result<Arc<[Root]>> {
        if let Some(roots) = self.found.get(&(tree, depth)) {
            return Ok(roots.clone());
        }
        let mut roots = Vec::new();
        for (name, folder) in tree::folders(view, tree)? {
            if let Some(convention) = Convention::of_folder(&name) {
                roots.push(Root { package: String::new(), convention });
            } else if let Some(name) =
                name.to_str().ok().filter(|it| depth > 0 && may_be_package(it))
            {
                let inner = self.roots_in(view, folder, depth - 1)?;
                let moved = |it: &Root| Root { package: format!("{name}/{}", it.package), ..*it };
                roots.extend(inner.iter().map(moved));
            }
        }
        Ok(self.found.entry((tree, depth)).or_insert(roots.into()).clone())
    }
}

/// A folder that cannot be listed is left out, as `git add` leaves it out.
fn add_roots_on_disk(roots: &mut BTreeSet<Root>, top: &Path, package: &str, depth: usize) {
    let (dir, root) =
        (top.join(package), |convention| Root { package: package.into(), convention });
    if depth == 0 {
        let here = Convention::ALL.into_iter().filter(|it| dir.join(it.folder()).is_dir());
        return roots.extend(here.map(root));
    }
    let entries = fs::read_dir(&dir).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        let Ok(name) = entry.file_name().into_string() else { continue };
        if let Some(convention) = Convention::of_folder(name.as_bytes()) {
            roots.insert(root(convention));
        } else if may_be_package(&name) {
            add_roots_on_disk(roots, top, &format!("{package}{name}/"), depth - 1);
        }
    }
}

impl Layout {
    /// Makes it cover what `other` does too.
    pub fn add(&mut self, other: &Self) {
        if let (Self::Usual(roots), Self::Usual(more)) = (self, other) {
            roots.extend(more.iter().cloned());
        }
    }

    /// Selects every file of a spec, and perhaps some that [`Self::catalog`] leaves out.
    pub fn pathspec(&self) -> git::Result<Pathspec> {
        match self {
            Self::Configured(patterns) => Pathspec::globs(patterns),
            // With no pattern at all, git would take everything.
            Self::Usual(roots) if roots.is_empty() => Pathspec::globs(&[".spec/**/spec.md".into()]),
            Self::Usual(roots) => {
                Pathspec::globs(&Vec::from_iter(roots.iter().flat_map(Root::globs)))
            }
        }
    }

    /// What each of the files that the pathspec has selected is.
    pub fn catalog(&self, files: &Files) -> Catalog {
        let paths = files.keys().map(|path| path.as_bstr());
        let Self::Usual(roots) = self else {
            let spec = |(path, node): (&BStr, _)| {
                (path.into(), SpecFile { unit: path.into(), node, role: Role::Current })
            };
            return names::of_files(paths).into_iter().map(spec).collect();
        };
        let features = paths.clone().filter_map(|path| feature_of(path)).collect();
        let place = |path| Some((path, roots.iter().find_map(|root| root.place(path, &features))?));
        let places: BTreeMap<_, _> = paths.filter_map(place).collect();
        let nodes = name_units(&places);
        let spec = |(&path, place): (&&BStr, &Place)| {
            let node = nodes[&place.unit].clone();
            (path.into(), SpecFile { unit: place.unit.clone(), node, role: place.role })
        };
        places.iter().map(spec).collect()
    }

    /// The names that version 0.1.0 gave, which old `Spec-OK` trailers use.
    pub fn first_names<'a>(&self, files: &'a Files) -> BTreeMap<&'a BStr, String> {
        let was_known = |path: &&BStr| matches!(self, Self::Configured(_)) || is_senior(path);
        names::of_files(files.keys().map(|path| path.as_bstr()).filter(was_known))
    }
}

fn is_senior(path: &BStr) -> bool {
    let top = path.split_str("/").next().and_then(Convention::of_folder);
    feature_of(path).is_some() && top.is_some_and(|top| SENIOR.contains(&top))
}

/// Names go to current specs before proposals, and to those before the archive, so that neither
/// can rename a spec.
fn name_units<'a>(places: &'a BTreeMap<&BStr, Place>) -> BTreeMap<&'a BString, String> {
    let senior =
        places.iter().filter(|(path, place)| place.role == Role::Current && is_senior(path));
    let named = names::of_files(senior.map(|(&path, _)| path)).into_iter();
    let mut nodes: BTreeMap<_, _> = named.map(|(path, node)| (&places[path].unit, node)).collect();
    for role in [Role::Current, Role::Companion, Role::Proposal, Role::Archived] {
        let open = places.values().filter(|it| it.role == role && !nodes.contains_key(&it.unit));
        let open: BTreeMap<_, _> = open.map(|place| (&place.unit, place.words.clone())).collect();
        let taken: HashSet<_> = nodes.values().cloned().collect();
        nodes.extend(names::shortest(open.into_iter().collect(), &taken));
    }
    nodes
}
