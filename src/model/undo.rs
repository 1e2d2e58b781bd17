//! Taking events back by writing their opposites.

use serde::{Deserialize, Serialize};

use super::approval::{ApprovalRevoked, Reviewer};
use super::binding::{Bound, Unbound};
use super::change::{Context, Kind};
use super::claim::Released;
use super::decision::Revoked;
use super::details::{Labeled, NeedAdded, NeedRemoved, Unlabeled, list_fields};
use super::evidence::{Required, Unrequired};
use super::finding::{Resolution, Resolved};
use super::lifecycle::{Closed, Outcome, Paused, Reopened, Resumed, Status};
use super::progress::Note;
use super::stage::Stage;
use super::work::Aimed;
use super::{Actor, Change, EventId, Refusal, State, Timestamp};

const WHY: &str = "undone";

/// Says which events the ones beside it take back. It changes nothing itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undone {
    pub events: Vec<EventId>,
}

impl Kind for Undone {
    fn apply(self, _: &mut State, _: &Context) {}

    fn describe(&self) -> String {
        self.events.iter().map(EventId::short).collect::<Vec<_>>().join(", ")
    }
}

impl Change {
    /// For an event that overwrites values: the one that would put back those of `before`, and
    /// words that show both.
    pub fn overwritten(&self, before: &State) -> Option<(Change, String)> {
        Some(match self {
            Self::Edited(new) => {
                let old = new.as_in(before);
                let words = list_fields(new.fields(), old.fields());
                (old.into(), words)
            }
            Self::Planned(new) => {
                let old = new.as_in(before);
                let words = list_fields(new.fields(), old.fields());
                (old.into(), words)
            }
            Self::Note(note @ Note { next: Some(new), .. }) => {
                let old = before.brief.progress.next.clone().filter(|old| old != new)?;
                let both = Note { next: Some(format!("{old} → {new}")), ..note.clone() };
                (Note { next: Some(old), ..Note::default() }.into(), both.describe())
            }
            _ => return None,
        })
    }

    /// Whether it bears on the status, binding, claim or stage, which are put back together.
    pub fn moves_standing(&self) -> bool {
        use Change::*;
        let is_status = matches!(self, Paused(_) | Resumed(_) | Closed(_) | Reopened(_));
        let is_place = matches!(self, Bound(_) | Unbound(_) | Claimed(_) | Released(_));
        is_status || is_place || matches!(self, Submitted(_))
    }
}

/// Some events of one command on one task, and the task around them.
pub struct Undoing<'a> {
    pub events: &'a [(EventId, Change)],
    pub before: &'a State,
    pub after: &'a State,
    pub current: &'a State,
    pub actor: &'a Actor,
    pub now: Timestamp,
}

impl Undoing<'_> {
    pub fn opposites(&self) -> Result<Vec<Change>, Refusal> {
        if self.events.iter().any(|(_, change)| matches!(change, Change::Opened(_))) {
            let (after, current) = (&self.after.brief, &self.current.brief);
            let has_work = current.turn != after.turn
                || self.current.record.evidence.len() > self.after.record.evidence.len();
            unchanged("work", !has_work && current.progress == after.progress)?;
            self.expect_same_standing()?;
            return Ok(vec![Closed::new(Outcome::Stopped, Some(WHY.into())).into()]);
        }
        let mut opposites = Vec::new();
        for (id, change) in self.events.iter().rev().filter(|(_, it)| !it.moves_standing()) {
            opposites.extend(self.opposite(*id, change)?);
        }
        if self.events.iter().any(|(_, change)| change.moves_standing()) {
            opposites.extend(self.old_standing()?);
        }
        Ok(opposites)
    }

    fn opposite(&self, id: EventId, change: &Change) -> Result<Option<Change>, Refusal> {
        let Self { before, current, .. } = *self;
        let (brief, record) = (&current.brief, &current.record);
        let none = |what, hint| Err(Refusal::NoOpposite { what, hint });
        Ok(Some(match change.clone() {
            Change::Edited(edit) => {
                unchanged("field", edit.as_in(current) == edit)?;
                edit.as_in(before).into()
            }
            Change::Planned(plan) => {
                unchanged("field", plan.as_in(current) == plan)?;
                plan.as_in(before).into()
            }
            Change::Labeled(Labeled { label }) => {
                unchanged("label", brief.labels.contains(&label))?;
                Unlabeled { label }.into()
            }
            Change::Unlabeled(Unlabeled { label }) => {
                unchanged("label", !brief.labels.contains(&label))?;
                Labeled { label }.into()
            }
            Change::NeedAdded(NeedAdded { task }) => {
                unchanged("need", brief.needs.contains(&task))?;
                NeedRemoved { task }.into()
            }
            Change::NeedRemoved(NeedRemoved { task }) => {
                unchanged("need", !brief.needs.contains(&task))?;
                NeedAdded { task }.into()
            }
            Change::Required(Required { name, .. }) => {
                unchanged("requirement", record.requirements.contains(&name))?;
                Unrequired { name }.into()
            }
            Change::Unrequired(Unrequired { name }) => {
                unchanged("requirement", !record.requirements.contains(&name))?;
                Required::of_task(name).into()
            }
            Change::Note(note) if note.text.is_empty() => self.old_progress(&note)?.into(),
            Change::Decided(_) => {
                unchanged(
                    "decision",
                    record.decisions.iter().any(|it| it.id == id && !it.revoked),
                )?;
                Revoked { decision: id, why: Some(WHY.into()) }.into()
            }
            Change::Found(_) => {
                unchanged("finding", record.open_findings().any(|it| it.id == id))?;
                let resolution = Resolution::Dismissed;
                Resolved { finding: id, resolution, why: WHY.into(), commit: None, on_page: None }
                    .into()
            }
            Change::Approved(_) => {
                let given = record.approvals.iter().find(|it| it.id == id && !it.revoked);
                if given.ok_or(Refusal::ChangedSince("approval"))?.reviewer()
                    != Reviewer::of(self.actor)
                {
                    return none(
                        "another's approval",
                        "add a finding to keep the branch from landing",
                    );
                }
                ApprovalRevoked { approval: id }.into()
            }
            Change::Undone(_) => return Ok(None),
            _ if change.is_incidental() => return Ok(None),
            Change::Aimed(_) => match before.record.onto.clone() {
                Some(onto) => Aimed { onto }.into(),
                None => {
                    return none("a first `--onto`", "name another with `git workit edit --onto`");
                }
            },
            Change::Unlinked(_) => {
                return none("cutting a link", "add a finding to keep the branch from landing");
            }
            Change::Note(_) => {
                return none("a note", "write a newer one, or erase it with `git workit redact`");
            }
            Change::Recorded(_) => return none("evidence", "run `git workit check` again"),
            Change::Landed(_) => {
                return none(
                    "a landing",
                    "`git workit revert TASK --why WHY` takes it out of main",
                );
            }
            Change::Resolved(_) => {
                return none("resolving a finding", "raise it again with `git workit finding add`");
            }
            Change::Revoked(_) | Change::ApprovalRevoked(_) => {
                return none("a revocation", "decide or approve again");
            }
            Change::TurnStarted(_) | Change::TurnFinished(_) => {
                return none("a turn or a question", "`git workit note --unblock` ends the wait");
            }
            _ => return none("an import or an erasure", "change the task by hand"),
        }))
    }

    fn old_progress(&self, note: &Note) -> Result<Note, Refusal> {
        let [old, then, now] = [self.before, self.after, self.current].map(|it| &it.brief.progress);
        let has_blockers = note.unblock || !note.blockers.is_empty();
        unchanged("next step", note.next.is_none() || now.next == then.next)?;
        unchanged("blocker", !has_blockers || now.blockers == then.blockers)?;
        Ok(Note {
            text: String::new(),
            next: note.next.as_ref().map(|_| old.next.clone().unwrap_or_default()),
            blockers: if has_blockers { old.blockers.clone() } else { Vec::new() },
            unblock: has_blockers,
        })
    }

    fn expect_same_standing(&self) -> Result<(), Refusal> {
        let standing = |State { brief, record, .. }: &State| {
            let key = brief.binding.as_ref().map(|binding| binding.key.clone());
            let holder = brief.claim.as_ref().map(|claim| claim.holder.clone());
            (
                brief.own_status(),
                brief.closure.as_ref().map(|it| it.outcome),
                brief.stage,
                record.resubmission(),
                key,
                holder,
            )
        };
        unchanged("status or holder", standing(self.after) == standing(self.current))
    }

    fn old_standing(&self) -> Result<Vec<Change>, Refusal> {
        self.expect_same_standing()?;
        let (old, new) = (&self.before.brief, &self.current.brief);
        if let Some(end) = old.closure.as_deref().filter(|_| new.closure.is_none()) {
            // The old outcome says nothing of work that has been done since.
            let [then, now] =
                [self.after, self.current].map(|it| (&it.record.evidence, &it.record.findings));
            unchanged("record", then == now)?;
            let (waived, unverified) = (end.waived.clone(), end.unverified.clone());
            let closed =
                Closed { waived, unverified, ..Closed::new(end.outcome, end.summary.clone()) };
            let landed =
                self.before.record.landed.clone().filter(|_| old.stage == Some(Stage::Landed));
            return Ok([closed.into()].into_iter().chain(landed.map(Change::from)).collect());
        }
        let mut changes: Vec<Change> = Vec::new();
        if let (None, Some(claim)) = (old.claim_at(self.now), &new.claim) {
            changes.push(Released { claim: claim.id }.into());
        }
        match [old, new].map(|brief| brief.binding.as_ref().map(|binding| &binding.key)) {
            [Some(key), other] if other != Some(key) => changes.push(Bound::to(key).into()),
            [None, Some(key)] => changes.push(Unbound { key: key.clone() }.into()),
            _ => {}
        }
        if old.own_status() != new.own_status() || old.stage != new.stage {
            changes.extend(self.old_status());
        } else if old.is_handed_in()
            && self.before.record.resubmission() != self.after.record.resubmission()
        {
            changes.extend(self.before.record.resubmission().map(Change::from));
        }
        match old.claim_at(self.now).filter(|_| new.claim.is_none()) {
            Some(claim) if claim.holder.is_same_worker(self.actor) => {
                changes.push(claim.renewal(self.now).into())
            }
            Some(_) if changes.is_empty() => {
                let (what, hint) = ("ending another's claim", "its holder can claim it again");
                return Err(Refusal::NoOpposite { what, hint });
            }
            _ => {}
        }
        Ok(changes)
    }

    fn old_status(&self) -> Vec<Change> {
        let (old, new) = (&self.before.brief, &self.current.brief);
        let was_active = old.status_at(self.now) == Status::Active;
        let is_only_paused = new.own_status() == Status::Paused && old.stage == new.stage;
        if is_only_paused && was_active {
            return vec![Resumed {}.into()];
        }
        let mut changes = vec![
            Reopened { queued: old.own_status() == Status::Open, ..Reopened::default() }.into(),
        ];
        match old.own_status() {
            Status::Paused => changes.push(Paused {}.into()),
            Status::Active if old.binding.is_none() => changes.push(Resumed {}.into()),
            _ => {}
        }
        let again = self.before.record.resubmission().filter(|_| old.is_handed_in());
        changes.extend(again.map(Change::from));
        changes
    }
}

fn unchanged(what: &'static str, is_so: bool) -> Result<(), Refusal> {
    if is_so { Ok(()) } else { Err(Refusal::ChangedSince(what)) }
}
