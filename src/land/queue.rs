//! Which branches are to land, and what the gate says of each.

use std::collections::BTreeSet;

use super::Land;
use super::tester::Test;
use crate::git::{Oid, Worktree, parse_oid};
use crate::model::obstacle::{Obstacle, Shortfall};
use crate::model::stage::Stage;
use crate::model::{CommitId, Refusal, TaskId};
use crate::review::{BranchReview, Member};
use crate::rules::Rules;
use crate::store::index::{Index, Link};
use crate::store::{CheckoutBinding, LoadedTask, Main};
use crate::tasks::Tasks;
use crate::tasks::Trunk;
use crate::{Code, Error, Result};

/// Something that is to land. What it stands for is looked up again in each round.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ticket {
    /// A local branch, or a remote's by its whole name.
    Branch(String),
    Task(TaskId),
}

/// A branch, with the gate's answer.
pub struct Entry {
    pub ticket: Ticket,
    pub row: BranchReview,
    /// The tasks that end when it lands, the one that speaks for it first.
    pub tasks: Vec<LoadedTask>,
}

type Checkouts = [(Worktree, CheckoutBinding)];

impl Entry {
    pub fn task(&self) -> Option<TaskId> {
        self.tasks.first().map(|task| task.id)
    }

    pub fn head(&self) -> Option<Oid> {
        Oid::from_hex(self.row.head.as_ref()?.as_str().as_bytes()).ok()
    }

    /// The checks that `land` runs for it: the team's, and unless it is waived, its tasks'.
    pub fn tests(&self, teams: &[Test], is_waived: bool) -> Vec<Test> {
        let own = self
            .row
            .inner
            .rules
            .iter()
            .filter(|(name, _)| !is_waived && teams.iter().all(|it| it.name != *name));
        teams
            .iter()
            .cloned()
            .chain(own.filter_map(|(name, rule)| Test::new(name, rule, false)))
            .collect()
    }

    /// The gate's obstacles, without those that landing it will settle one way or the other.
    pub fn obstacles(&self) -> Vec<Obstacle> {
        let row = &self.row;
        let returns =
            self.tasks.iter().zip(std::iter::repeat(&row.head)).filter_map(|(task, head)| {
                Some(task.state.record.outdated_returns(head.as_ref()?))
            });
        let outdated: BTreeSet<_> = returns.flatten().map(|resolved| resolved.finding).collect();
        let has_failed_here =
            |name: &String| row.checks.iter().any(|it| it.name == *name && it.is_current);
        let stands = |obstacle: &&Obstacle| match obstacle {
            Obstacle::Check { name, reason: Shortfall::Failed, .. } if has_failed_here(name) => {
                true
            }
            Obstacle::Check { command, .. } => command.is_none(),
            Obstacle::Finding { id, .. } => !outdated.contains(id),
            Obstacle::Conflict { .. } | Obstacle::BadRules { .. } => false,
            _ => true,
        };
        let mut obstacles: Vec<_> = row.obstacles.iter().filter(stands).cloned().collect();
        let has_changes = row.inner.has_own_commits && !row.inner.is_main;
        if !row.landed && !has_changes && row.error.is_none() {
            obstacles.push(Obstacle::NoChanges);
        }
        obstacles
    }
}

pub fn tickets(tasks: &Tasks, options: &Land, main: &Main) -> Result<Vec<Ticket>> {
    let mut tickets = Vec::new();
    for name in &options.names {
        tickets.push(ticket(tasks, name)?);
    }
    if options.all {
        tickets.extend(tasks.store.index(|index| submitted(index, &[Stage::Submitted]))?);
    } else if tickets.is_empty() {
        let branch = tasks.repo().head()?.branch.filter(|_| tasks.top().is_some());
        tickets.push(Ticket::Branch(branch.map_or(main.branch.clone(), |name| name.to_string())));
    }
    if [&main.branch, &main.name]
        .into_iter()
        .any(|main| tickets.contains(&Ticket::Branch(main.clone())))
    {
        return Err(Error::invalid(
            "there is no branch to land: main cannot land on itself",
            "name a branch or a task, or give `--all` for every submitted task",
        ));
    }
    Ok(tickets)
}

fn ticket(tasks: &Tasks, name: &str) -> Result<Ticket> {
    let has = |prefix| Ok::<_, Error>(tasks.repo().refs.find(format!("{prefix}{name}"))?.is_some());
    if has("refs/heads/")? || has("refs/remotes/")? {
        return Ok(Ticket::Branch(name.into()));
    }
    match tasks.store.index(|index| index.snapshot(tasks.store.lookup(index).task(name)?)) {
        Ok(task) if tasks.work_of(&task)?.is_some_and(|work| work.name.is_some()) => {
            Ok(Ticket::Task(task.id))
        }
        Ok(_) => Err(Refusal::NoBranch { action: "land" }.into()),
        Err(error) if error.code() == Code::NotFound => Err(Error::unknown("branch or task", name)),
        Err(error) => Err(error),
    }
}

/// One entry for each branch that `tickets` stand for, bases before what is stacked on them.
pub fn entries(tasks: &Tasks, trunk: &Trunk, tickets: &[Ticket]) -> Result<Vec<Entry>> {
    let checkouts = tasks.store.bindings().of_worktrees(tasks.repo().worktrees()?)?;
    let (mut asked, mut members, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
    for ticket in tickets {
        // A task that was deleted meanwhile has nothing to land.
        let Some(member) = member(tasks, ticket, &checkouts)? else { continue };
        if names.insert(member.name.clone()) {
            asked.push(ticket.clone());
            members.push(member);
        }
    }
    let rows = tasks.ask_gate(&trunk.main, members)?;
    let entry = |(ticket, (row, latest)): (Ticket, (BranchReview, Option<LoadedTask>))| {
        let others = row.tasks.iter().filter(|&&id| latest.as_ref().is_none_or(|it| it.id != id));
        let mut others: Vec<_> =
            tasks.store.index(|index| others.clone().map(|&id| index.snapshot(id)).collect())?;
        others.retain(|task: &LoadedTask| is_waiting_on(task, &row.name()));
        Ok(Entry { ticket, tasks: latest.into_iter().chain(others).collect(), row })
    };
    Ok(bases_first(asked.into_iter().zip(rows).map(entry).collect::<Result<_>>()?))
}

fn member(tasks: &Tasks, ticket: &Ticket, checkouts: &Checkouts) -> Result<Option<Member>> {
    let refs = &tasks.repo().refs;
    let id = match ticket {
        Ticket::Task(id) => *id,
        Ticket::Branch(name) => {
            let has_it = |it: &&Worktree| {
                it.git_dir.is_some() && it.head.branch.as_ref().is_some_and(|it| it == name)
            };
            let worktree = checkouts.iter().map(|(worktree, _)| worktree).find(has_it);
            let tip = refs
                .find(format!("refs/heads/{name}"))?
                .or(refs.find(format!("refs/remotes/{name}"))?);
            return Ok(Some(
                worktree
                    .cloned()
                    .map_or_else(|| Member::of_revision(name, tip), Member::of_worktree),
            ));
        }
    };
    let Ok(task) = tasks.store.index(|index| index.snapshot(id)) else { return Ok(None) };
    let Some(member) = Member::of_task(&tasks.store, checkouts, id, &task.state)? else {
        return Ok(None);
    };
    let checkout = match (&member.worktree, &member.found_by) {
        (Some(worktree), _) => tasks.store.bindings().of_worktree(worktree)?,
        (_, found_by) => found_by.clone().map(|(_, checkout)| checkout).unwrap_or_default(),
    };
    // The branch has gone on to another task, whose commits nobody has submitted yet.
    let present = tasks.store.index(|index| tasks.store.bindings().tasks_at(index, &checkout))?;
    let has_gone_on =
        present.first().is_some_and(|it| it.id != id && it.brief.stage != Some(Stage::Submitted));
    let submitted = task
        .state
        .record
        .submission
        .and_then(|it| parse_oid(tasks.repo().hash(), it.head.as_str()));
    Ok(Some(match (submitted.filter(|_| has_gone_on), checkout.branch()) {
        (Some(head), Some(name)) => Member {
            found_by: Some((id, checkout.clone())),
            ..Member::of_revision(name, Some(head))
        },
        _ => member,
    }))
}

/// The submitted tasks that `entries` are stacked on, and that are not among them.
pub fn missing_bases(tasks: &Tasks, entries: &[Entry]) -> Result<Vec<Ticket>> {
    let is_queued = |id: &TaskId| entries.iter().flat_map(|it| &it.tasks).any(|it| it.id == *id);
    let stacked = entries.iter().filter(|entry| entry.row.stacked_on.is_some());
    let ids: BTreeSet<_> =
        stacked.flat_map(|it| &it.row.tasks).filter(|id| !is_queued(id)).collect();
    let mut tickets = tasks.store.index(|index| submitted(index, &[Stage::Submitted]))?;
    tickets.retain(|ticket| matches!(ticket, Ticket::Task(id) if ids.contains(id)));
    Ok(tickets)
}

/// A branch that `entry` is stacked on, and whose task is still being worked on.
pub fn unfinished_base(tasks: &Tasks, entry: &Entry) -> Result<Option<String>> {
    for &id in entry.row.tasks.iter().filter(|_| entry.row.stacked_on.is_some()) {
        let brief = tasks.store.index(|index| index.snapshot(id))?.state.brief;
        let branch = brief.bindings().find_map(|binding| binding.key.own_branch());
        if brief.closure.is_none()
            && matches!(brief.stage, None | Some(Stage::Returned))
            && branch.is_some_and(|it| it != entry.row.name())
        {
            return Ok(branch.map(String::from));
        }
    }
    Ok(None)
}

/// The checks that every commit of main must pass.
pub fn teams_tests(rules: &Rules) -> Result<Vec<Test>> {
    let test = |name: String| Ok(Test::new(&name, &rules.check(&name, None)?, true));
    rules.for_landing().into_iter().map(test).filter_map(Result::transpose).collect()
}

/// The refs that an entry's head may have come from, to tell later whether it has moved.
pub fn tips_of(tasks: &Tasks, entry: &Entry) -> Result<Vec<Option<CommitId>>> {
    let remotes = tasks.store.remotes().names().into_iter().map(|it| format!("remotes/{it}/"));
    let folders = ["heads/".into(), "remotes/".into()].into_iter().chain(remotes);
    let tip = |folder: String| {
        Ok(tasks.repo().refs.find(format!("refs/{folder}{}", entry.row.name()))?.map(CommitId::new))
    };
    folders.map(tip).collect()
}

/// The tasks at one of these stages, the longest waiting first.
pub fn submitted(index: &Index, stages: &[Stage]) -> Result<Vec<Ticket>> {
    let mut tasks = Vec::new();
    for id in index.linked_tasks(Link::Submitted, "")? {
        let state = index.snapshot(id)?.state;
        if state.brief.stage.is_some_and(|stage| stages.contains(&stage)) {
            tasks.push((state.record.submission.map(|it| it.at), id));
        }
    }
    tasks.sort();
    Ok(tasks.into_iter().map(|(_, id)| Ticket::Task(id)).collect())
}

fn is_waiting_on(task: &LoadedTask, branch: &str) -> bool {
    let stay = task.state.record.trail.last_stay();
    matches!(task.state.brief.stage, Some(Stage::Submitted | Stage::Returned))
        && stay.is_some_and(|stay| stay.binding.key.branch() == Some(branch))
}

fn bases_first(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut ordered = Vec::new();
    while !entries.is_empty() {
        let base_of = |&n: &usize| entries.iter().position(|it| entries[n].builds_on(it));
        let lowest = std::iter::successors(Some(0), base_of).take(entries.len()).last();
        ordered.push(entries.remove(lowest.unwrap_or(0)));
    }
    ordered
}

impl Entry {
    /// Also through a branch between them, for whose tasks and its bases' it answers.
    pub fn builds_on(&self, other: &Self) -> bool {
        let is_below = |base: &String| {
            *base == other.row.name() || other.task().is_some_and(|it| self.row.tasks.contains(&it))
        };
        self.ticket != other.ticket && self.row.stacked_on.as_ref().is_some_and(is_below)
    }
}
