//! Who works on what builds on a task. What holds that task back holds theirs too, so it is not
//! theirs to end.

use super::Tasks;
use super::write::Target;
use crate::Result;
use crate::model::TaskId;
use crate::model::stage::Stage;
use crate::model::trail::Trail;
use crate::review::BranchReview;
use crate::store::LoadedTask;
use crate::store::index::Link;

impl Tasks {
    /// One for each unclosed task that waits for the one that `target` names.
    pub(super) fn workers_above(&self, target: &Target) -> Result<Vec<Trail>> {
        let Some(name) = &target.task else { return Ok(Vec::new()) };
        let (bindings, here) = (self.store.bindings(), self.store.bindings().here()?);
        let (mut above, unrecorded) = self.store.index(|index| {
            let base = self.store.lookup(index).task(name).and_then(|it| index.snapshot(it));
            // The write says what is wrong with the name.
            let Some(base) = base.ok().filter(|it| it.state.brief.stage != Some(Stage::Landed))
            else {
                return Ok((Vec::new(), None));
            };
            let above = index.linked_tasks(Link::Base, &base.id.to_string())?;
            let own = bindings.latest_task(index, &here)?.filter(|_| !here.is_main());
            let own = own.filter(|it| *it != base.id && !above.contains(it));
            let above = above.into_iter().map(|it| index.snapshot(it)).collect::<Result<_>>()?;
            Ok((above, own.map(|it| index.snapshot(it)).transpose()?.zip(Some(base.id))))
        })?;
        if let Some((own, base)) = unrecorded
            && self.waits_for(&own, base)?
        {
            above.push(own);
        }
        let open = above.into_iter().filter(|it| it.state.brief.closure.is_none());
        Ok(open.map(|it| it.state.record.trail).collect())
    }

    fn waits_for(&self, task: &LoadedTask, base: TaskId) -> Result<bool> {
        let Some(branch) = self.work_of(task)? else { return Ok(false) };
        let main = self.read_history(|view| self.store.main_branch().find_if_any(view))?;
        let rows = main.map(|main| self.ask_gate(&main, vec![branch])).transpose()?;
        Ok(rows.iter().flatten().flat_map(BranchReview::bases).any(|it| it == base))
    }
}
