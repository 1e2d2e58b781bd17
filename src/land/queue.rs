//! Which branches are to land, and what the gate says of each.

use std::collections::BTreeSet;

use super::Land;
use crate::gate::Offer;
use crate::git::Oid;
use crate::model::stage::Stage;
use crate::model::{CommitId, Refusal, TaskId};
use crate::review::{self, Branch, BranchReview, Locator, Looks};
use crate::store::Main;
use crate::store::index::Index;
use crate::tasks::Tasks;
use crate::{Code, Error, Result};

/// Something that is to land. What it stands for is looked up again in each round.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// A local branch, or a remote's by its whole name.
    name: Option<String>,
    pub task: Option<TaskId>,
    /// Whether somebody named it, and so submits it if nobody has.
    pub is_named: bool,
    /// The commit that it stood for when a person named it.
    vouched_for: Option<Oid>,
    /// The branch that it lands on, unless that is main.
    pub onto: Option<String>,
}

impl Request {
    pub fn of_task(task: TaskId, onto: Option<String>) -> Self {
        Self { name: None, task: Some(task), is_named: false, vouched_for: None, onto }
    }

    pub fn of_branch(name: &str, onto: Option<String>) -> Self {
        Self { name: Some(name.into()), task: None, is_named: true, vouched_for: None, onto }
    }

    pub fn is_for(&self, task: Option<TaskId>, name: &str) -> bool {
        self.task == task && (task.is_some() || self.name.as_deref() == Some(name))
    }

    fn branch(&self, tasks: &Tasks, locator: &Locator, index: &Index) -> Result<Option<Branch>> {
        let named = self.name.as_ref().map(|name| locator.named(name)).transpose()?;
        // A task that was deleted meanwhile has nothing to land.
        let task = self
            .task
            .filter(|&it| !index.is_deleted(it).unwrap_or(false))
            .map(|it| index.load_outline(it));
        let branch = match (task.transpose()?, named) {
            (None, named) => named,
            (Some(task), None) => locator.submission_of(index, &task)?,
            (Some(task), Some(named)) => {
                let found = match task.state.brief.is_handed_in() {
                    true => locator.submission_of(index, &task)?,
                    false => locator.tip_of(index, &task)?,
                };
                let is_remote = self
                    .name
                    .as_ref()
                    .is_some_and(|it| tasks.store.remotes().branch_of(it).is_some());
                match found.filter(|it| !(is_remote && it.offer == Offer::None)) {
                    Some(found) => Some(Branch { name: named.name, ..found }),
                    None => Some(named),
                }
            }
        };
        Ok(branch.map(|branch| {
            let is_open = match &branch.offer {
                Offer::Withdrawn(gone) => {
                    branch.head.is_some_and(|head| CommitId::new(head) != *gone)
                }
                offer => *offer == Offer::None,
            };
            let offer = if is_open && self.is_named { Offer::OnTheSpot } else { branch.offer };
            let is_vouched_for = self.vouched_for.is_some() && self.vouched_for == branch.head;
            Branch { offer, is_named: self.is_named, is_vouched_for, ..branch }
        }))
    }
}

pub fn requests(tasks: &Tasks, options: &Land, main: &Main) -> Result<Vec<Request>> {
    let mut names = options.names.clone();
    if names.is_empty() && !options.all {
        let branch = tasks.repo().head()?.branch.filter(|_| tasks.top().is_some());
        names.push(branch.map_or(main.branch.clone(), |name| name.to_string()));
    }
    if names.contains(&main.branch) || names.contains(&main.name) {
        return Err(Error::invalid(
            "there is no branch to land: main cannot land on itself",
            "name a branch or a task, or give `--all` for every submitted task",
        ));
    }
    let locator = Locator::new(&tasks.store)?;
    let all = tasks.store.index(|index| {
        let mut all = names
            .iter()
            .map(|name| request(tasks, &locator, index, name))
            .collect::<Result<Vec<_>>>()?;
        if options.all {
            let submitted = review::submitted_tasks(index, &[Stage::Submitted])?.into_iter();
            let submitted = submitted
                .filter(|it| options.among.as_ref().is_none_or(|only| only.contains(&it.id)));
            all.extend(submitted.map(|task| Request::of_task(task.id, task.state.record.onto)));
        }
        // Such a task may be submitted, so the queue is not known to be empty.
        if all.is_empty() && options.among.is_none() {
            index.require_all_readable()?;
        }
        Ok(all)
    })?;
    let mut seen = BTreeSet::new();
    let all = all.into_iter().filter(|it| seen.insert(it.task.ok_or(it.name.clone())));
    Ok(all.map(|it| Request { onto: it.onto.filter(|onto| *onto != main.branch), ..it }).collect())
}

/// A person cannot have meant a commit that only the fetch of this very run has brought.
pub fn keep_vouches_of(before: &[Request], now: &mut [Request]) {
    for request in now {
        request
            .vouched_for
            .take_if(|commit| before.iter().all(|it| it.vouched_for != Some(*commit)));
    }
}

fn request(tasks: &Tasks, locator: &Locator, index: &Index, name: &str) -> Result<Request> {
    let mut branch = locator.named(name)?;
    let (name, task) = if branch.head.is_some() {
        branch.identify(&tasks.store, index)?;
        if let Some(place) = &branch.place {
            let meant = tasks.store.bindings().tasks_called(index, place)?;
            tasks.store.lookup(index).only_one(name, meant)?;
        }
        (Some(name.into()), branch.task)
    } else {
        let task = match tasks.store.lookup(index).task(name) {
            Err(error) if error.code() == Code::NotFound => {
                Err(Error::unknown("branch or task", name))
            }
            found => index.snapshot(found?),
        }?;
        locator
            .offer_of(index, &task)?
            .and_then(|it| it.name)
            .ok_or(Refusal::NoBranch { action: "land" })?;
        (None, Some(task))
    };
    let onto = task.as_ref().map(|it| review::onto_of(index, &it.state)).transpose()?.flatten();
    let task = task.map(|it| it.id);
    let mut request = Request { name, task, is_named: true, vouched_for: None, onto };
    if tasks.store.identity().reader().is_person()
        && let Some(branch) = request.branch(tasks, locator, index)?
    {
        // What has come since they read it is not what they mean.
        let is_here = branch.checkout().is_some_and(|(_, top)| Some(top) == tasks.top());
        let of_task = task.and_then(|task| Looks::of(&tasks.store, task).latest());
        let seen = of_task.or_else(|| {
            Looks::of_branch(&tasks.store, &branch.name.as_ref()?.to_string()).latest()
        });
        let is_meant =
            |&head: &Oid| is_here || seen.is_none_or(|it| it.head == CommitId::new(head));
        request.vouched_for = branch.head.filter(is_meant);
    }
    Ok(request)
}

/// The gate's answer for each request that still stands for something, bases first.
pub fn ask(
    tasks: &Tasks,
    main: &Main,
    requests: &[Request],
) -> Result<Vec<(Request, BranchReview)>> {
    let locator = Locator::new(&tasks.store)?;
    let branches = tasks.store.index(|index| {
        requests.iter().map(|it| it.branch(tasks, &locator, index)).collect::<Result<Vec<_>>>()
    })?;
    let found =
        requests.iter().cloned().zip(branches).filter_map(|(request, it)| Some((request, it?)));
    let (requests, branches): (Vec<_>, Vec<_>) = found.unzip();
    let rows = tasks.ask_gate_to_record(main, branches)?;
    let as_found =
        |(request, row): (Request, BranchReview)| (Request { task: row.task_id(), ..request }, row);
    let (mut waiting, mut ordered) =
        (Vec::from_iter(requests.into_iter().zip(rows).map(as_found)), Vec::new());
    while !waiting.is_empty() {
        let base_of = |&n: &usize| {
            waiting
                .iter()
                .position(|(it, _)| waiting[n].1.bases().any(|base| it.task == Some(base)))
        };
        let lowest = std::iter::successors(Some(0), base_of).take(waiting.len()).last();
        ordered.push(waiting.remove(lowest.unwrap_or(0)));
    }
    Ok(ordered)
}
