//! `--all-projects`.

use super::*;

#[test]
fn one_answer_covers_every_project_that_is_there() {
    let env = TestEnv::new();
    let (shop, _, root) = (env.repo("shop"), env.repo("site"), env.root());
    root.sh("mv site 'my site'");
    let site = root.at("my site");
    root.refuses("list --all-projects", 2, "invalid_input");
    shop.json("add Cart -p 2");
    site.json("add Logo -p 0");
    site.json(&format!("note --blocker 'No copy' -t {}", site.id("add Text")));
    shop.write("inner/file", "");
    let twin = shop.worktree("twin");
    for dir in [&root.at("gone"), &shop, &site, &twin, &shop.at("inner")] {
        root.git(&format!("config --global --add workit.project '{}'", dir.path.display()));
    }

    let ready = root.json("ready --all-projects");
    assert_eq!(column(&ready["tasks"], "title"), ["Logo", "Cart"]);
    assert_eq!(column(&ready["tasks"], "project"), ["my site", "shop"]);
    assert_eq!(column(&ready["missing"], "project"), ["gone", "inner"]);
    let first = shop.json("list --all-projects --limit 1");
    assert_eq!(
        (column(&first["tasks"], "title"), &first["total"]),
        (vec!["Text".into()], &3.into())
    );
    let shown = root.run("list --all-projects");
    assert!(shown.stderr.contains("gone") && shown.ok().contains("my site"));

    root.sh(&text(&root.json("inbox --all-projects")["items"][0]["command"]));
    assert_eq!(root.json("inbox --all-projects")["total"], 0);
}

#[test]
fn a_repository_cannot_add_to_the_list_or_lend_its_variables() {
    let env = TestEnv::new();
    let (shop, site) = (env.repo("shop"), env.repo("site"));
    shop.json("add Cart");
    site.json("add Logo");
    shop.git(&format!("config --global workit.project {}", site.path.display()));
    shop.git(&format!("config workit.project {}", shop.path.display()));
    let in_hook = shop.with("GIT_DIR", shop.path.join(".git").display());
    assert_eq!(in_hook.titles("list --all-projects"), ["Logo"]);
}
