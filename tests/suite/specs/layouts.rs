//! OpenSpec, spec-kit and Kiro, with no settings.

use super::*;

const BILLING: &str = "# Billing\n\n### Requirement: Rounding\nTo the cent.\n\n\
                       ### Requirement: Tax\nBy country.\n\n### Requirement: Refunds\nIn full.\n";

fn nodes(dir: &Dir) -> Vec<String> {
    let op = |op: &Value| format!("{} {}", text(&op["node"]), text(&op["path"]));
    items(&dir.json("deltas")["worktrees"][0]["ops"]).iter().map(op).collect()
}

fn propose(dir: &Dir, change: &str, text: &str) {
    dir.commit(&format!("openspec/changes/{change}/specs/billing/spec.md"), text);
}

/// Each overlap of a row, as the other branch, the specs and the requirements.
fn overlaps(dir: &Dir, name: &str) -> Vec<String> {
    let tell = |it: &Value| {
        let requirements = column(&it["requirements"], "name").join("+");
        format!("{} {} {requirements}", text(&it["branch"]), it["specs"]).trim_end().into()
    };
    items(&row(dir, name)["overlaps"]).iter().map(tell).collect()
}

#[test]
fn each_file_belongs_to_its_features_node_committed_or_not() {
    let repo = TestEnv::new().repo("repo");
    let expected = [
        "kiro_auth .kiro/specs/auth/design.md",
        "kiro_auth .kiro/specs/auth/tasks.md",
        "old .spec/old/spec.md",
        "cart apps/[web]/specs/cart/contracts/v1/api.yaml",
        "cart apps/[web]/specs/cart/spec.md",
        "auth openspec/changes/archive/2026-01-01-mfa/specs/auth/spec.md",
        "auth openspec/changes/sso/specs/auth/spec.md",
        "login openspec/changes/sso/specs/id/login/spec.md",
        "auth openspec/specs/auth/spec.md",
        "api_auth packages/api/openspec/specs/auth/spec.md",
        "001-chat specs/001-chat/plan.md",
        "001-chat specs/001-chat/spec.md",
    ];
    let others = [
        ".kiro/steering/tech.md",
        ".spec/old/plan.md",
        "node_modules/x/specs/y/spec.md",
        "openspec/changes/sso/proposal.md",
        "specs/no-spec/plan.md",
        "test/fixtures/openspec/specs/a/spec.md",
    ];
    repo.sh("git switch -qc topic");
    for path in expected.iter().map(|it| it.split_once(' ').unwrap().1).chain(others) {
        repo.write(path, path);
    }
    assert_eq!(nodes(&repo), expected);
    commit(&repo, "mkdir -p a/b/c/d/.kiro/specs/deep; echo 1 > a/b/c/d/.kiro/specs/deep/design.md");
    assert_eq!(nodes(&repo).len(), expected.len() + 1);

    repo.git("config workit.specs 'openspec/**/spec.md'");
    assert_eq!(
        Vec::from_iter(nodes(&repo).iter().map(|it| it.split(' ').next().unwrap())),
        ["2026-01-01-mfa_specs_auth", "sso_specs_auth", "login", "openspec_specs_auth"],
    );
}

#[test]
fn branches_overlap_on_a_capability_and_name_the_requirements_that_both_touch() {
    let repo = TestEnv::new().repo("repo");
    repo.commit("openspec/specs/billing/spec.md", BILLING);
    let modified = "## MODIFIED Requirements\n### Requirement: Rounding\nUp.\n";
    propose(&repo.worktree("up"), "up", modified);
    let renamed = "## RENAMED Requirements\n- FROM: `### Requirement: Rounding`\n\
                   - TO: `### Requirement: Cents`\n```\n### Requirement: Tax\n```\n";
    propose(&repo.worktree("cents"), "cents", renamed);
    let edited = BILLING.replace("country", "state") + "\n### Requirement: Cents\nWhole.\n";
    repo.worktree("direct").write("openspec/specs/billing/spec.md", edited);

    assert_eq!(overlaps(&repo, "up"), [r#"cents ["billing"] Rounding"#, r#"direct ["billing"]"#]);
    assert_eq!(overlaps(&repo, "direct")[0], r#"cents ["billing"] Cents"#);
    assert_eq!(row(&repo, "up")["conflicts_with"], json!([]));
    assert!(repo.run("review").ok().contains("spec billing (“Rounding”)"));

    let renames = repo.worktree("renames");
    commit(
        &renames,
        "cd openspec/specs; git mv billing money; rewrite s/cent/mill/ money/*; cd ../..",
    );
    assert_eq!(overlaps(&repo, "up")[2], r#"renames ["billing"] Rounding"#);
}

#[test]
fn a_proposal_that_is_shared_or_has_landed_is_no_overlap() {
    let repo = TestEnv::new().repo("repo");
    repo.commit("openspec/specs/billing/spec.md", BILLING);
    let base = repo.worktree("base");
    propose(&base, "up", "### Requirement: Rounding\nUp.\n");
    base.worktree("top").commit("code", "1");
    assert_eq!(overlaps(&repo, "top"), [""; 0]);

    propose(&repo.worktree("other"), "down", "### Requirement: Rounding\nDown.\n");
    assert_eq!(overlaps(&repo, "other").len(), 2);
    commit(&repo, "git merge -q --squash base");
    commit(&repo, "cd openspec/changes; mkdir archive; git mv up archive/2026-up; cd ../..");
    assert!(!overlaps(&repo, "other").iter().any(|it| it.starts_with("base")));
}

#[test]
fn a_trailer_keeps_its_meaning_when_another_spec_takes_the_name() {
    let repo = TestEnv::new().repo("repo");
    repo.commit("specs/api/auth/spec.md", &claiming("README"));
    repo.commit("README", "changed");
    confirm(&repo, "auth");
    repo.commit("specs/web/auth/spec.md", "no claims");
    assert_eq!(counts(&repo), ["api_auth 0"]);

    commit(&repo, "git mv specs/api/auth specs/login; git rm -qr specs/web");
    repo.commit("specs/api/auth/spec.md", &(claiming("README") + "Another spec altogether.\n"));
    repo.commit("README", "again");
    confirm(&repo, "auth");
    assert_eq!(counts(&repo), ["auth 0", "login 1"]);
    commit(&repo, "git mv specs/api/auth specs/other");
    commit(&repo, "git mv specs/login specs/api/auth");
    assert_eq!(counts(&repo), ["auth 1", "other 0"]);
}

#[test]
fn a_proposal_renames_nothing_and_the_archive_claims_nothing() {
    let repo = TestEnv::new().repo("repo");
    repo.write("openspec/changes/archive/old/specs/billing/spec.md", claiming("README"));
    repo.commit("openspec/specs/billing/spec.md", &claiming("README"));
    propose(&repo, "up", "Up.");
    repo.commit("README", "changed");
    assert_eq!(counts(&repo), ["billing 1"]);
    // As version 0.1.0 would have had a person write it.
    confirm(&repo, "openspec_specs_billing");
    assert_eq!(counts(&repo), ["billing 0"]);
}
