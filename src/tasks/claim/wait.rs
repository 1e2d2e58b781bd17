//! When no task is ready: saying why, and waiting for one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::ClaimOptions;
use crate::error::Fault;
use crate::model::lifecycle::Status;
use crate::model::outlook::{Delay, DelayReason, Outlook};
use crate::model::stage::Stage;
use crate::model::{Held, Summary, TaskId, text};
use crate::store::index::{Filter, Index};
use crate::tasks::{Query, Tasks};
use crate::{Error, Result};

const MOST_DELAYS: usize = 10;
const GLANCE: Duration = Duration::from_millis(250);
/// A remote's news shows only by asking, and the end of a deferral changes no task.
const RETRY: Duration = Duration::from_secs(10);

impl Tasks {
    /// `unlanded` has each ready task that was passed over, with the need that main lacks.
    pub fn nothing_ready(
        &self,
        index: &Index,
        query: &Query,
        unlanded: &BTreeMap<TaskId, TaskId>,
    ) -> Result<Error> {
        let all = Filter { limit: None, with_closed: false, ..self.filter(index, query)? };
        let listing = self.listing(index, &all)?;
        let parents = BTreeSet::from_iter(listing.tasks.iter().filter_map(|it| it.parent));
        let mine = self.store.identity().reader().aliases();
        let mut waiting = Vec::new();
        for task in &listing.tasks {
            let unmet = index.unmet_needs(task.id)?;
            let is_for_another = query.assignee.is_none()
                && task.planning.assignee.iter().any(|it| !mine.contains(&it.to_lowercase()));
            let (reason, on) = match (reason_of(task), unlanded.get(&task.id)) {
                (_, Some(&need)) => (DelayReason::Unlanded, vec![need]),
                (Some(DelayReason::Children), _) if !unmet.is_empty() => {
                    (DelayReason::Needs, unmet)
                }
                (Some(DelayReason::Children), _) if parents.contains(&task.id) => continue,
                (Some(DelayReason::Children), _) if !index.has_unclosed_child(task.id)? => {
                    (DelayReason::ToClose, unmet)
                }
                (Some(reason), _) => (reason, unmet),
                (None, _) if is_for_another => (DelayReason::Assigned, unmet),
                (None, _) => (DelayReason::Unusable, unmet),
            };
            let deferral = task.planning.defer_until.filter(|_| reason == DelayReason::Deferred);
            let until = task.claim.as_ref().map(|it| it.expires_at).or(deferral);
            let title = text::headline(&task.title, 50);
            waiting.push(Delay { task: task.id, title, reason, on, until });
        }
        waiting.extend(listing.unreadable.iter().map(|it| Delay {
            task: it.task,
            title: String::new(),
            reason: DelayReason::Unusable,
            on: Vec::new(),
            until: None,
        }));
        waiting.sort_by_key(|it| it.reason);
        // A slip in a label is no finished plan.
        let any = Filter { limit: Some(1), with_closed: true, ..all };
        let finished = waiting.is_empty()
            && listing.tasks.is_empty()
            && !index.list(&any, self.now())?.rows.is_empty();
        let total = waiting.len();
        waiting.truncate(MOST_DELAYS);
        Ok(Fault::NothingReady(Outlook { finished, waiting, total }).into())
    }

    /// Makes an `attempt` at a claim until a task is ready, none is left, or the wait is over.
    pub fn when_ready<T>(
        &self,
        options: &ClaimOptions,
        attempt: impl Fn() -> Result<T>,
    ) -> Result<T> {
        let started = Instant::now();
        let versions = || Ok::<_, Error>([self.tasks_version()?, self.branches_version()?]);
        loop {
            let before = (!options.wait.is_zero()).then(versions).transpose()?;
            let error = match attempt() {
                Err(error) if options.next.is_some() => error,
                outcome => return outcome,
            };
            let Fault::NothingReady(outlook) = error.fault() else { return Err(error) };
            // Two clones may each have closed one of a heading's last tasks.
            if self.settle()? {
                continue;
            } else if outlook.total == 0 || started.elapsed() >= options.wait {
                return Err(error);
            }
            let pause = (started.elapsed() + RETRY).min(options.wait);
            while started.elapsed() < pause && Some(versions()?) == before {
                self.environment().check_cancelled()?;
                std::thread::sleep(GLANCE);
            }
            let lacks_code = outlook.waiting.iter().any(|it| it.reason == DelayReason::Unlanded);
            let remote = options.remote.iter().find(|it| self.store.remotes().names().contains(it));
            remote.filter(|_| lacks_code).map(|it| self.fetch_code(it)).transpose()?;
        }
    }
}

/// `None` if it is in the ready queue.
fn reason_of(task: &Summary) -> Option<DelayReason> {
    Some(match (task.status, task.stage, task.held) {
        (Status::Paused, ..) => DelayReason::Paused,
        _ if task.waiting().is_some() => DelayReason::Person,
        _ if task.claim.is_some() => DelayReason::Claimed,
        (_, Some(Stage::Submitted), _) => DelayReason::Submitted,
        (_, Some(Stage::Returned), _) => DelayReason::Returned,
        (_, _, Some(Held::Deferred)) => DelayReason::Deferred,
        (_, _, Some(Held::Children)) => DelayReason::Children,
        (Status::Active, ..) => DelayReason::Active,
        (_, _, Some(Held::Needs)) => DelayReason::Needs,
        (_, _, Some(Held::Parent)) => DelayReason::Parent,
        _ => return None,
    })
}
