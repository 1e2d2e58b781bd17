//! Writing every log out, in memory that does not grow with the largest of them.

use std::ops::ControlFlow::{self, Break, Continue};

use super::events;
use crate::git::View;
use crate::git::refs::RefTarget;
use crate::model::TaskId;
use crate::model::text::defuse_json;
use crate::store::index::Unreadable;
use crate::store::{Log, Store};
use crate::{Result, os};

/// Logs up to this size are put into text on every core, where many wait their turn at once.
const SMALL_BYTES: usize = 256 << 10;
/// A log is handed over in one piece, unless it is longer than this.
const PIECE_BYTES: usize = 16 << 20;

/// Returns the tasks that cannot be read.
pub fn export(store: &Store, mut write: impl FnMut(&str) -> bool) -> Result<Vec<Unreadable>> {
    let tips: Vec<_> = store.tasks().tips()?.into_iter().collect();
    let if_small = |objects: &mut _, &(task, target): &_| {
        (task, target, text_of(View::raw(objects), task, target, SMALL_BYTES, |_| false))
    };
    let mut unreadable = Vec::new();
    let hand_over = |(task, target, small): (_, _, Result<ControlFlow<(), String>>)| {
        let rest = match small {
            Ok(Break(())) => text_of(store.raw(), task, target, PIECE_BYTES, &mut write),
            small => small,
        };
        let goes_on = match rest {
            Ok(Continue(text)) => write(&text),
            Ok(Break(())) => false,
            Err(error) => {
                unreadable.push(Unreadable::new(task, &error));
                true
            }
        };
        if goes_on && !store.environment().cancellation.is_cancelled() { Ok(()) } else { Err(()) }
    };
    let (Ok(()) | Err(())) =
        os::in_parallel(&tips, 16, || store.repo().objects.clone(), if_small, hand_over);
    store.environment().check_cancelled()?;
    Ok(unreadable)
}

/// Gives `spill` the lines whenever they pass `limit`, until it returns false. Returns the rest.
fn text_of(
    view: View,
    task: TaskId,
    target: RefTarget,
    limit: usize,
    mut spill: impl FnMut(&str) -> bool,
) -> Result<ControlFlow<(), String>> {
    let log = Log::outline(view, task, Log::tip_of(task, target)?)?;
    let mut text = String::new();
    for line in events::lines(view, &log) {
        text += &defuse_json(&serde_json::to_string(&line?).expect("all keys are strings"));
        text.push('\n');
        if text.len() > limit && !spill(&std::mem::take(&mut text)) {
            return Ok(Break(()));
        }
    }
    Ok(Continue(text))
}
