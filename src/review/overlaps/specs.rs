//! The specs that two rows both change, even in different files, and the requirements in them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use super::footprint::Footprint;
use crate::Result;
use crate::git::tree::{self, Entry};
use crate::git::{BString, ByteSlice, Oid, View};
use crate::review::history::History;
use crate::review::specs::{Role, requirements};
use crate::review::text_diff::read_text;

/// A requirement that two rows both add, change, rename or remove.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct SharedRequirement {
    /// The node of its spec.
    pub spec: String,
    /// What its heading calls it.
    pub name: String,
}

/// The names of requirements, under the units of their specs.
pub type SharedSpecs = BTreeMap<BString, BTreeSet<String>>;

pub struct SpecComparer<'a> {
    /// It has the files that are not committed too.
    view: View<'a>,
    trees: tree::Reader,
    touched: HashMap<[Oid; 2], BTreeSet<String>>,
}

impl<'a> SpecComparer<'a> {
    pub fn new(history: &History<'a>) -> Self {
        let view = View::new(&history.scratch.objects, history.view.interpretation);
        Self { view, trees: tree::Reader::default(), touched: HashMap::new() }
    }

    /// `fork` is the tree of the newest commit that they share and main has not.
    pub fn shared(
        &mut self,
        [one, other]: [&Footprint; 2],
        fork: Option<Oid>,
    ) -> Result<SharedSpecs> {
        let units = one.specs.keys().filter(|&unit| other.specs.contains_key(unit));
        let mut shared = SharedSpecs::new();
        for &unit in units {
            if let Some(ours) = self.own_requirements(one, unit, fork)?
                && let Some(theirs) = self.own_requirements(other, unit, fork)?
            {
                shared.insert(unit.clone(), &ours & &theirs);
            }
        }
        Ok(shared)
    }

    /// What a row has touched of a spec since the fork, or `None` if it has left the spec alone.
    fn own_requirements(
        &mut self,
        side: &Footprint,
        unit: &BString,
        fork: Option<Oid>,
    ) -> Result<Option<BTreeSet<String>>> {
        let mut names = None;
        for op in side.specs[unit].iter().filter(|op| op.spec.role != Role::Archived) {
            let [mut old, new] = op.versions;
            if let Some(fork) = fork.or(side.row.landed.then_some(side.tree)) {
                let file = self.trees.file(self.view, fork, op.path.as_bytes().as_bstr())?;
                old = file.unwrap_or(Entry { id: new.id.kind().null(), ..new });
                if old.id == new.id {
                    continue;
                }
            }
            let view = self.view;
            let touched = self.touched.entry([old.id, new.id]).or_insert_with(|| {
                let texts = read_text(view, old).ok().zip(read_text(view, new).ok());
                texts.map(|(old, new)| requirements::touched(&old, &new)).unwrap_or_default()
            });
            names.get_or_insert_with(BTreeSet::new).extend(touched.iter().cloned());
        }
        Ok(names)
    }
}
