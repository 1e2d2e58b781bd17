//! `review` and `land` give one answer, and so do two clones.

use serde_json::Value;

use super::ledger::*;
use super::world::*;
use crate::harness::*;

/// The obstacles that depend on which commits a clone has.
const LOCAL_KINDS: [&str; 3] = ["not_pushed", "withdrawn", "unpushed_base"];

impl World {
    pub fn disagreement(&mut self, person: Person) -> Option<String> {
        let other = self.anyone_but(person);
        let (plan, others_plan) = (self.dry_run(person), self.dry_run(other));
        let (name, others_name) = (PEOPLE[person], PEOPLE[other]);
        let have_same_commits = !has_local_obstacle(&plan) && !has_local_obstacle(&others_plan);
        if have_same_commits && landed_by(&plan) != landed_by(&others_plan) {
            return Some(format!("{name} and {others_name} would land different tasks"));
        }
        let rows = self.review_rows(person);
        let row = rows.iter().find(|row| contradicts(row, &plan))?;
        let (title, state, obstacles) = (&row["task"]["title"], &row["state"], &row["obstacles"]);
        Some(format!("unlike land, {name}'s review calls {title} {state} with {obstacles}"))
    }

    pub fn review_rows(&self, person: Person) -> Vec<Value> {
        let review = self.clones[person].json("review");
        [items(&review["worktrees"]), items(&review["branches"])].concat()
    }

    fn dry_run(&mut self, person: Person) -> Value {
        self.catch_up(person);
        self.clones[person].git_status("merge -q --ff-only origin/main");
        let plan = self.clones[person].run("land --all --dry-run --json").json();
        self.tell(format!("{} tries a dry run", PEOPLE[person]));
        self.tell_of_landing(&plan);
        plan
    }
}

fn landed_by(plan: &Value) -> Names {
    set(column(&plan["landed"], "task"))
}

fn has_local_obstacle(plan: &Value) -> bool {
    let refusals = items(&plan["refused"]);
    let mut kinds = refusals.iter().flat_map(|refusal| column(&refusal["obstacles"], "kind"));
    kinds.any(|kind| LOCAL_KINDS.contains(&kind.as_str()))
}

fn contradicts(row: &Value, plan: &Value) -> bool {
    // `land` runs the checks itself.
    let awaits_check = set(column(&row["obstacles"], "kind")) == set(["check"]);
    let is_queued = row["task"]["stage"] == "submitted" && row["state"] != "landed";
    let would_land = || landed_by(plan).contains(&text(&row["task"]["id"]));
    is_queued && !awaits_check && (row["state"] == "ready") != would_land()
}
