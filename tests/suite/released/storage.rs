//! Each version reads what the other wrote.

use crate::harness::*;

#[test]
fn git_finds_the_version_that_a_test_asks_for() {
    let new = TestEnv::new().repo("repo");
    let Some(old) = new.released() else { return };
    let found = |dir: &Dir| std::fs::canonicalize(dir.sh("command -v git-workit")).unwrap();
    assert_ne!(found(&old), found(&new));
}
