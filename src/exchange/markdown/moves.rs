//! A plan goes by its path, so a file that has moved looks like a new plan.
//!
//! Two plans from one template look alike too. Only the user knows which it is, so likeness is a
//! reason to ask, and never to join them.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::Entry;
use super::{SYSTEM, number_of, title, words_of};
use crate::model::Brief;
use crate::store::Store;
use crate::store::index::Link;
use crate::{Error, Result};

/// Which plan a Markdown file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhichPlan {
    /// The one that was imported from its path. It is refused if it looks more like another.
    #[default]
    ByPath,
    /// The one that was imported from this path, counted from the top of the checkout.
    MovedFrom(String),
    /// Its own, however like another it is.
    Separate,
}

/// The name of the plan that a task was last imported from.
pub fn plan_of(brief: &Brief) -> Option<&str> {
    let origin = brief.origin.as_ref().filter(|origin| origin.system == SYSTEM)?;
    Some(origin.id.rsplit_once('#')?.0)
}

/// Fails if the file shares most of its items, or most of another plan's, with that plan, and
/// fewer with its own. Headings do not count, since templates repeat them.
pub fn check_not_moved(store: &Store, file: &str, name: &str, entries: &[Entry]) -> Result<()> {
    let items = entries.iter().filter(|entry| entry.is_work());
    let items: BTreeSet<_> =
        items.map(|it| words_of(&title(it), it.number.as_deref()).to_owned()).collect();
    let rows = store.index(|index| index.linked_between(Link::Origin, "", "\u{10ffff}"))?;
    let parents: BTreeSet<_> = rows.iter().filter_map(|row| row.brief.parent).collect();
    let mut plans = BTreeMap::<_, BTreeSet<_>>::new();
    for row in &rows {
        let words = words_of(&row.brief.title, number_of(&row.brief));
        if let Some(plan) = plan_of(&row.brief)
            && (items.contains(words) || !parents.contains(&row.id))
        {
            plans.entry(plan).or_default().insert(words);
        }
    }
    let shared = |plan: &BTreeSet<&str>| plan.iter().filter(|&&it| items.contains(it)).count();
    let own = plans.get(name).map_or(0, shared);
    let alike = plans.iter().filter_map(|(other, plan)| {
        let shared = shared(plan);
        (shared > own && 2 * shared > plan.len().min(items.len())).then_some((shared, other))
    });
    let Some((shared, other)) = alike.max() else { return Ok(()) };
    Err(Error::invalid(
        format!("{file} looks like the plan {other:?}, which has {shared} of its items"),
        "if it is that plan, name it with `--moved-from`; if it is another, add `--separate`",
    ))
}
