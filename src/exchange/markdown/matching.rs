//! Which entry of an edited file is which task of an earlier import.
//!
//! Numbers shift when an item is inserted, and words change when it is reworded, so neither can
//! be its identity. The surest signs are tried first.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

/// Past this many pairs of entries and tasks, no likeness of wording is looked for.
const MOST_PAIRS: usize = 250_000;

/// An entry, or a task as it was last imported.
pub struct Side<'a> {
    pub words: &'a str,
    pub number: Option<&'a str>,
    /// The position of its parent, on the same side.
    pub parent: Option<usize>,
    /// For an entry, that it is ticked. For a task, that work on it has begun or is done.
    pub has_work: bool,
}

struct Matching<'a> {
    new: &'a [Side<'a>],
    old: &'a [Side<'a>],
    pairs: Vec<Option<usize>>,
    is_taken: Vec<bool>,
}

/// For each of `new`, its position in `old`.
pub fn pair(new: &[Side], old: &[Side]) -> Vec<Option<usize>> {
    let mut all =
        Matching { new, old, pairs: vec![None; new.len()], is_taken: vec![false; old.len()] };
    fn above<'a>(sides: &[Side<'a>], side: &Side) -> Option<&'a str> {
        side.parent.map(|parent| sides[parent].words)
    }
    all.by(|sides, it| Some((it.words, above(sides, it), it.number)), |_, _| true);
    all.by(|sides, it| Some((it.words, above(sides, it))), |_, _| true);
    all.by(|_, it| Some(it.words), |_, _| true);
    all.by_likeness();
    // A file that has nothing in common with the last is a new plan in the old one's place.
    if all.pairs.iter().any(Option::is_some) || new.len() < 3 {
        // Other words in the same place must not take over work that was done for the old ones.
        let is_safe = |new: &Side, old: &Side| new.has_work || !old.has_work;
        all.by(|_, it| it.number, is_safe);
        all.by_place(is_safe);
    }
    all.pairs
}

impl<'a> Matching<'a> {
    fn free_new(&self) -> Vec<usize> {
        (0..self.new.len()).filter(|&n| self.pairs[n].is_none()).collect()
    }

    fn free_old(&self) -> Vec<usize> {
        (0..self.old.len()).filter(|&n| !self.is_taken[n]).collect()
    }

    fn join(&mut self, new: usize, old: usize) {
        (self.pairs[new], self.is_taken[old]) = (Some(old), true);
    }

    /// Pairs those with equal keys, in order.
    fn by<Key: Eq + Hash>(
        &mut self,
        key: impl Fn(&'a [Side<'a>], &'a Side<'a>) -> Option<Key>,
        allows: impl Fn(&Side, &Side) -> bool,
    ) {
        let mut waiting: HashMap<Key, Vec<usize>> = HashMap::new();
        for old in self.free_old().into_iter().rev() {
            key(self.old, &self.old[old])
                .into_iter()
                .for_each(|key| waiting.entry(key).or_default().push(old));
        }
        for new in self.free_new() {
            let queue = key(self.new, &self.new[new]).and_then(|key| waiting.get_mut(&key));
            if let Some(old) =
                queue.and_then(|it| it.pop_if(|old| allows(&self.new[new], &self.old[*old])))
            {
                self.join(new, old);
            }
        }
    }

    fn by_likeness(&mut self) {
        let (new, old) = (self.free_new(), self.free_old());
        if new.len().saturating_mul(old.len()) > MOST_PAIRS {
            return;
        }
        let words = |side: &Side| -> BTreeSet<_> {
            let words =
                side.words.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
            words.map(str::to_lowercase).collect()
        };
        let old: Vec<_> = old.into_iter().map(|at| (at, words(&self.old[at]))).collect();
        let mut likely = Vec::new();
        for new in new {
            let ours = words(&self.new[new]);
            for (old, theirs) in &old {
                let shared = ours.intersection(theirs).count();
                let percent = 100 * shared / (ours.len() + theirs.len() - shared).max(1);
                // "Add the export test" is much like "Add the import test". Words that are only
                // added or dropped are a surer sign, and so is the same number.
                let is_within = shared == ours.len().min(theirs.len());
                let (ours, theirs) = (&self.new[new], &self.old[*old]);
                let has_its_number = ours.number.is_some() && ours.number == theirs.number;
                let is_safe = ours.has_work || !theirs.has_work || is_within || has_its_number;
                let enough = if is_within {
                    30
                } else if is_safe {
                    50
                } else {
                    75
                };
                likely.extend((percent >= enough).then_some((percent, has_its_number, new, *old)));
            }
        }
        likely.sort_by(|a, b| b.cmp(a));
        for (.., new, old) in likely {
            if self.pairs[new].is_none() && !self.is_taken[old] {
                self.join(new, old);
            }
        }
    }

    /// Pairs the only entry and the only task that are left under one parent.
    fn by_place(&mut self, allows: impl Fn(&Side, &Side) -> bool) {
        let group = |sides: &[Side], free: Vec<usize>| {
            let mut groups: HashMap<_, Vec<_>> = HashMap::new();
            free.into_iter().for_each(|at| groups.entry(sides[at].parent).or_default().push(at));
            groups
        };
        let (new_groups, old_groups) =
            (group(self.new, self.free_new()), group(self.old, self.free_old()));
        for new in self.free_new() {
            let parent = self.new[new].parent;
            let old_parent = parent.map_or(Some(None), |parent| self.pairs[parent].map(Some));
            if let Some(&[old]) = old_parent.and_then(|it| old_groups.get(&it)).map(Vec::as_slice)
                && new_groups[&parent].len() == 1
                && !self.is_taken[old]
                && self.new[new].number == self.old[old].number
                && allows(&self.new[new], &self.old[old])
            {
                self.join(new, old);
            }
        }
    }
}
