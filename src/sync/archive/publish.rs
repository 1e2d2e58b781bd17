//! Publishing the archive, and then removing the refs that it covers.

use std::collections::BTreeMap;

use crate::Result;
use crate::git::Oid;
use crate::git::remote::{Cause, Push, Pushed};
use crate::model::TaskId;
use crate::store::archive::ARCHIVE;
use crate::store::{Listing, ref_name, task_of_ref};
use crate::sync::{NOT_KEPT, Outgoing, RemoteSync};

/// A host may run a hook for each ref, and says nothing until all have run.
const REMOVALS_AT_ONCE: usize = 500;

impl RemoteSync<'_> {
    /// The remote's refs that are to go. They are taken out of `outgoing`, which need not bring
    /// them up to date first.
    pub(in crate::sync) fn plan_sweep(
        &self,
        theirs: &Listing,
        outgoing: &mut BTreeMap<TaskId, Outgoing>,
    ) -> Vec<(TaskId, Oid)> {
        let archives = &self.archives;
        if archives.ours.count() == 0 || archives.keeps_refs || self.branch.is_some() {
            return Vec::new();
        }
        let is_spare = |&(task, tip): &(TaskId, Oid)| {
            let update = outgoing.get(&task).filter(|it| !it.erases);
            let is_rejected = self.tally.rejected.contains_key(&task);
            !is_rejected && archives.covers(task, update.map_or(tip, |it| it.new))
        };
        let refs = theirs.tasks.iter().map(|(&task, &tip)| (task, tip));
        let spare: Vec<_> = refs.filter(is_spare).collect();
        for (task, _) in &spare {
            outgoing.remove(task);
        }
        spare
    }

    /// Takes one step, and says whether the remote needs another look. No ref is removed until the
    /// remote has been seen to list the archive that covers it.
    pub(in crate::sync) fn publish_archive(
        &mut self,
        theirs: &Listing,
        spare: &[(TaskId, Oid)],
    ) -> Result<bool> {
        if self.branch.is_none() && self.archives.is_to_publish() {
            self.push_archive(theirs, spare)?;
        } else if !spare.is_empty() {
            self.remove_refs(spare)?;
        } else {
            return Ok(false);
        }
        Ok(!self.dry_run)
    }

    fn push_archive(&mut self, theirs: &Listing, spare: &[(TaskId, Oid)]) -> Result<()> {
        let (old, new) = (self.archives.theirs.clone(), self.archives.ours.clone());
        let Some(tip) = new.tip else { return Ok(()) };
        let is_stranded = |(task, _): &(TaskId, Oid)| {
            new.get(*task).is_none() && self.tally.rejected.contains_key(task)
        };
        if let Some((task, _)) = old.entries().find(is_stranded) {
            let why =
                format!("task {} has no ref there to take the place of its entry", task.short());
            self.archives.problem = Some(format!("the archive was not published, since {why}"));
            return Ok(());
        }
        if self.archives.accepted_over == Some(theirs.archive) {
            self.archives.problem = Some(format!("the archive was not published: {NOT_KEPT}"));
            return Ok(());
        }
        let pushed = if self.dry_run {
            self.tally.archive.refs_removed += spare.len();
            Pushed::Accepted
        } else {
            (self.remote.progress)("Pushing the archive");
            match self.push_refs(&[Push {
                name: ARCHIVE.into(),
                new: tip,
                lease: theirs.archive,
            }])? {
                Ok(results) => results.into_values().next().unwrap_or_else(Pushed::silent),
                Err(failure) if failure.cause == Cause::Denied => {
                    return Err(self.refused(&failure.message));
                }
                Err(failure) => Pushed::Unanswered(failure.message),
            }
        };
        match pushed {
            Pushed::Accepted => {
                let added = || new.entries().filter(|&(task, tip)| old.get(task) != Some(tip));
                let is_news = |(task, tip): &(TaskId, Oid)| theirs.tasks.get(task) != Some(tip);
                self.tally.pushed.extend(added().filter(is_news).map(|(task, _)| task));
                self.tally.archive.published = true;
                self.archives.accepted_over = Some(theirs.archive);
                self.seen.archive = Some(tip);
            }
            Pushed::Raced(reason) | Pushed::Refused(reason) | Pushed::Unanswered(reason) => {
                if self.list()?.archive == theirs.archive {
                    self.archives.problem =
                        Some(format!("the remote refused the archive: {reason}"));
                }
            }
        }
        Ok(())
    }

    fn remove_refs(&mut self, spare: &[(TaskId, Oid)]) -> Result<()> {
        if self.dry_run {
            self.tally.archive.refs_removed += spare.len();
            return Ok(());
        }
        for (n, batch) in spare.chunks(REMOVALS_AT_ONCE).enumerate() {
            let left = spare.len() - n * REMOVALS_AT_ONCE;
            (self.remote.progress)(&format!("Removing refs, {left} to go"));
            let refs: Vec<_> = batch.iter().map(|&(task, tip)| (ref_name(task), tip)).collect();
            let answer = self.remote.delete(&refs).map_err(|error| self.unreachable(error))?;
            let mut refusal = answer.as_ref().err().map(|failure| failure.message.clone());
            let before = self.tally.archive.refs_removed;
            for (name, pushed) in answer.unwrap_or_default() {
                match pushed {
                    Pushed::Accepted => {
                        self.tally.archive.refs_removed += 1;
                        task_of_ref(&name).and_then(|task| self.seen.tasks.remove(&task));
                    }
                    Pushed::Raced(why) | Pushed::Refused(why) | Pushed::Unanswered(why) => {
                        refusal = Some(why)
                    }
                }
            }
            let Some(reason) = refusal.filter(|_| self.tally.archive.refs_removed == before) else {
                continue;
            };
            let now = self.list()?.tasks;
            if batch.iter().all(|(task, tip)| now.get(task) == Some(tip)) {
                self.archives.keeps_refs = true;
                self.tally.advice.insert(format!(
                    "the remote would not remove the refs of archived tasks ({reason}), so they still slow git; allow that there, and sync again"
                ));
                break;
            }
        }
        Ok(())
    }
}
