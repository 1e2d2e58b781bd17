//! Pull requests, on a real Gitea, and through the real `gh` on a mock of GitHub.

mod github;
mod landing;
mod pages;
mod running;
mod web;

use serde_json::{Value, json};

use self::web::{Kind, Web};
use crate::gate::{RULES, add_finding, branch, commit, project_with};
use crate::harness::*;
use crate::land::{TEST, land, landed, outcome, pushed, runs, standing};
use crate::run::{has, inbox};

/// Each story is told on both hosts.
macro_rules! on_both {
    ($($module:ident::$story:ident,)*) => {
        mod on_gitea {
            $(#[test] fn $story() { super::Team::on(super::Kind::Gitea).map(super::$module::$story); })*
        }
        mod on_github {
            $(#[test] fn $story() { super::Team::on(super::Kind::GitHub).map(super::$module::$story); })*
        }
    };
}

on_both! {
    pages::a_reviewer_with_only_the_web_is_heard_once,
    pages::findings_reach_the_page_once,
    pages::red_ci_a_push_and_a_close_come_back,
    pages::whoever_rewrites_the_branch_is_an_author,
    pages::a_merge_on_the_web_is_verified_only_if_its_content_passed,
    landing::a_batch_is_tested_once_and_bisected,
    landing::a_stack_lands_by_each_method,
    landing::a_host_that_wants_it_up_to_date_gets_one_at_a_time,
    landing::two_landers_never_merge_what_fails_together,
    landing::a_lander_that_is_killed_between_two_merges_is_finished_by_another,
    running::a_comment_red_ci_and_a_push_go_back_to_the_agent,
}

/// Two clones, and a main that takes no push and requires the gate's status.
struct Team {
    web: Web,
    lead: Dir,
    mate: Dir,
    env: TestEnv,
}

impl Team {
    fn on(kind: Kind) -> Option<Self> {
        let (env, forge) = (TestEnv::new(), format!("{kind:?}").to_lowercase());
        let setup = format!("git workit setup team --pull-requests={forge}");
        let lead = project_with(&env, &format!("{RULES}\n{TEST}\nseq 30 > lines\n{setup}"));
        let (mate, web) = (env.clone("mate"), Web::start(kind, &env)?);
        web.protect(0, &[], false);
        Some(Self { lead: web.log_in(&lead, "lead"), mate: web.log_in(&mate, "mate"), web, env })
    }

    /// The files that the remote's main has beside those that it began with.
    fn files_on_main(&self) -> String {
        self.lead.sh("git fetch -q; git ls-tree --name-only origin/main | grep -vxE '.gitworkit|README|code|lines|test.sh' | xargs")
    }
}

/// Commits what `script` does, and offers that.
fn resubmit(dir: &Dir, script: &str) -> Value {
    commit(dir, script);
    dir.json("check");
    dir.json("submit --push")
}

/// Each one's finder, text and resolution.
fn findings(dir: &Dir, task: &str) -> Vec<String> {
    let tell = |it: &Value| {
        let resolution = it["resolution"].as_str().unwrap_or("open");
        format!("{}: {}: {resolution}", text(&it["actor"]["name"]), text(&it["text"]))
    };
    items(&dir.task(&format!("show {task}"))["findings"]).iter().map(tell).collect()
}

/// What the pull requests of the refused branches lack.
fn wants(answer: &Value) -> String {
    let all =
        items(&answer["refused"]).into_iter().flat_map(|it| column(&it["obstacles"], "wants"));
    Vec::from_iter(all).join(" ")
}

fn count_of(dir: &Dir, task: &str, kind: &str) -> usize {
    dir.events(task).iter().filter(|it| it["kind"] == kind).count()
}
