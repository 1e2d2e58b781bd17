//! History as git shows it: through replace refs, grafts and the shallow file.

use std::collections::{BTreeMap, BTreeSet};

use sha2::{Digest, Sha256};

use super::{
    ByteSlice, Commit, Error, IoContext, ObjectKind, Objects, Oid, Repo, Result, parse_oid,
    parse_oids,
};
use crate::os;

/// Git follows this many replacements in a row, and fails on one more.
const HOPS: usize = 4;

/// Everything that makes history read other than as stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interpretation {
    replacements: BTreeMap<Oid, Oid>,
    grafts: BTreeMap<Oid, Vec<Oid>>,
    shallow: BTreeSet<Oid>,
}

static RAW: Interpretation = Interpretation {
    replacements: BTreeMap::new(),
    grafts: BTreeMap::new(),
    shallow: BTreeSet::new(),
};

impl Interpretation {
    pub(super) fn replaces(&self, id: Oid) -> bool {
        self.replacements.contains_key(&id)
    }
}

impl Repo {
    pub fn interpretation(&self) -> Result<Interpretation> {
        let hash = self.hash();
        let mut read = Interpretation::default();
        if !self.overrides.no_replace_objects {
            read.replacements =
                self.replace_refs()?.into_iter().map(|(_, old, new)| (old, new)).collect();
        }
        let graft_file = self
            .overrides
            .graft_file
            .clone()
            .unwrap_or_else(|| self.common_dir.join("info/grafts"));
        for line in
            os::read_if_present(&graft_file).reading(&graft_file)?.unwrap_or_default().lines()
        {
            let ids: Option<Vec<_>> = line.fields().map(|hex| parse_oid(hash, hex)).collect();
            if let Some([commit, parents @ ..]) = ids.as_deref() {
                read.grafts.entry(*commit).or_insert_with(|| parents.to_vec());
            }
        }
        let shallow_file = self.common_dir.join("shallow");
        let shallow =
            os::read_if_present(&shallow_file).reading(&shallow_file)?.unwrap_or_default();
        read.shallow = parse_oids(hash, &shallow);
        Ok(read)
    }

    pub fn replace_ref_base(&self) -> &str {
        self.overrides.replace_ref_base.as_deref().unwrap_or("refs/replace/")
    }

    /// Each replace ref's name, with what it replaces and by what. As in git, junk is skipped.
    pub fn replace_refs(&self) -> Result<Vec<(String, Oid, Oid)>> {
        let base = self.replace_ref_base();
        let refs = self.refs.list(base)?.into_iter().filter_map(|(name, target)| {
            let hex = name.rsplit('/').next()?.get(..self.hash().len_in_hex())?;
            Some((format!("{base}{name}"), parse_oid(self.hash(), hex)?, target.id()?))
        });
        Ok(refs.collect())
    }

    /// Runs `batch` under one interpretation, again if that moved meanwhile.
    pub fn interpreted<T, E: From<Error>>(
        &self,
        mut batch: impl FnMut(View) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut before = self.interpretation()?;
        for _ in 0..5 {
            let answer = batch(View::new(&self.objects, &before));
            let after = self.interpretation()?;
            if after == before {
                return answer;
            }
            before = after;
        }
        Err(Error::Locked(self.common_dir.join(self.replace_ref_base())).into())
    }
}

/// Objects under an interpretation.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub objects: &'a Objects,
    pub interpretation: &'a Interpretation,
}

impl<'a> View<'a> {
    pub fn new(objects: &'a Objects, interpretation: &'a Interpretation) -> Self {
        Self { objects, interpretation }
    }

    /// History as it is stored and transferred.
    pub fn raw(objects: &'a Objects) -> Self {
        Self::new(objects, &RAW)
    }

    /// Equal only where all history reads the same.
    pub fn identity(self) -> String {
        let Interpretation { replacements, grafts, shallow } = self.interpretation;
        let mut hasher = Sha256::new();
        hasher.update(self.objects.hash().to_string());
        let mut line = |tag: u8, first: &Oid, rest: &[Oid]| {
            hasher.update([tag]);
            hasher.update((rest.len() as u64).to_be_bytes());
            std::iter::once(first).chain(rest).for_each(|id| hasher.update(id.as_bytes()));
        };
        replacements.iter().for_each(|(old, new)| line(b'r', old, &[*new]));
        grafts.iter().for_each(|(commit, parents)| line(b'g', commit, parents));
        shallow.iter().for_each(|commit| line(b's', commit, &[]));
        Oid::from_bytes_or_panic(&hasher.finalize()).to_string()
    }

    pub fn is_replaced(self, id: Oid) -> bool {
        self.interpretation.replaces(id)
    }

    pub fn has_replacements(self) -> bool {
        !self.interpretation.replacements.is_empty()
    }

    /// The commits whose parents were left out of a shallow clone.
    pub fn shallow_boundary(self) -> impl Iterator<Item = Oid> + 'a {
        let has_parents =
            move |&id: &Oid| self.objects.commit(id).is_ok_and(|commit| !commit.parents.is_empty());
        self.interpretation.shallow.iter().copied().filter(has_parents)
    }

    /// The object that is read in place of `id`.
    pub fn resolve(self, id: Oid) -> Result<Oid> {
        let mut current = id;
        for _ in 0..=HOPS {
            match self.interpretation.replacements.get(&current) {
                Some(&next) => current = next,
                None => return Ok(current),
            }
        }
        Err(Error::BadObject { id, reason: "its replacements go too deep or form a cycle".into() })
    }

    pub fn read(self, id: Oid, kind: ObjectKind) -> Result<Vec<u8>> {
        self.objects.read(self.resolve(id)?, kind)
    }

    pub fn commit(self, id: Oid) -> Result<Commit> {
        let mut commit = self.objects.commit(self.resolve(id)?)?;
        if self.interpretation.shallow.contains(&id) {
            commit.parents.clear();
        } else if let Some(parents) = self.interpretation.grafts.get(&id) {
            commit.parents.clone_from(parents);
        }
        Ok(commit)
    }
}
