//! What the targets in `fuzz/` call. Each takes any bytes, and panics only on finding a fault.

use std::fs;
use std::hint::black_box;

use gix::hash::Kind::Sha1;
use tempfile::TempDir;

use crate::environment::Environment;
use crate::exchange::{Import, Input, System};
use crate::git::diff_tree::read_frame;
use crate::git::{Commit, Oid, Overrides, Repo, Topology};
use crate::model::secrets::Values;
use crate::model::{EventGraph, EventNode, StoredEvent};
use crate::review::drift::front_matter::claims;
use crate::workit::Workit;

/// One event a line. An empty line begins a branch from the first event, and a merge joins them.
pub fn events(input: &[u8]) {
    let (mut nodes, mut tips, mut tip) = (Vec::new(), Vec::new(), None);
    for line in String::from_utf8_lossy(input).lines() {
        if line.is_empty() && tip > Some(0) {
            tips.extend(tip.replace(0));
        }
        let Ok((_, event)) = StoredEvent::parse(line) else { continue };
        black_box((event.stripped_json(), event.change().map(|change| change.describe())));
        let parents = Vec::from_iter(tip.replace(nodes.len()));
        nodes.push(EventNode { parents, event: Some(event) });
    }
    if !tips.is_empty() {
        tips.extend(tip);
        nodes.push(EventNode { parents: tips, event: None });
    }
    let state = EventGraph::new(nodes).fold();
    assert_eq!(through_a_snapshot(&state.brief), state.brief);
    assert_eq!(through_a_snapshot(&state.record), state.record);
}

fn through_a_snapshot<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_slice(&serde_json::to_vec(value).unwrap()).unwrap()
}

/// One frame of `git diff-tree`, for the trees `111...` and `222...`.
pub fn diff_tree(mut input: &[u8]) {
    let pair = (Oid::from([0x11; 20]), Oid::from([0x22; 20]));
    black_box(read_frame(&mut input, pair, 0));
}

/// The output of `git rev-list --parents`, which may hold a cycle.
pub fn rev_list(input: &[u8]) {
    let mut topology = Topology::default();
    if topology.add(Sha1, input).is_ok() && topology.len() > 0 {
        let last = topology.len() - 1;
        black_box((topology.parents_first(), topology.descendants(last)));
        black_box((topology.ahead_behind(0, last), topology.reaches(&[vec![0]], &[(0, last)])));
    }
}

/// A commit object.
pub fn commit(input: &[u8]) {
    let Some(commit) = Commit::parse(Sha1, input) else { return };
    black_box((commit.author_identity(), commit.time(), commit.subject()));
    black_box(commit.trailers("Spec-OK"));
    let written = commit.to_bytes();
    assert_eq!(Commit::parse(Sha1, &written).unwrap().to_bytes(), written);
}

/// A spec.
pub fn front_matter(input: &[u8]) {
    drop(black_box(claims(&String::from_utf8_lossy(input))));
}

/// The file that holds a ref's reflog.
pub fn reflog(input: &[u8]) {
    read_refs(&repository(&[("logs/refs/heads/main", input)]));
}

/// One table of a reftable.
pub fn reftable(input: &[u8]) {
    read_refs(&repository(&[
        ("config", b"[core]\nrepositoryformatversion = 1\n[extensions]\nrefStorage = reftable\n"),
        ("reftable/tables.list", b"table.ref\n"),
        ("reftable/table.ref", input),
    ]));
}

fn read_refs(dir: &TempDir) {
    let refs = Repo::open(dir.path(), dir.path(), &Overrides::default()).unwrap().refs;
    drop(black_box((refs.head(), refs.list("refs/"), refs.reflog(b"refs/heads/main"))));
}

/// A file of beads issues.
pub fn beads(input: &[u8]) {
    import(System::Beads, input);
}

/// A file of taskchef tasks.
pub fn taskchef(input: &[u8]) {
    import(System::Taskchef, input);
}

fn import(system: System, input: &[u8]) {
    let dir = repository(&[]);
    let workit = Workit::open_with(dir.path(), Environment::default()).unwrap();
    let mut import = Import::new(system, Input::Bytes(input));
    (import.dry_run, import.skip_invalid) = (true, true);
    drop(black_box(workit.import(&import)));
}

/// The output of a check, into which a token is put at the offset that the first byte gives.
pub fn secrets(input: &[u8]) {
    const BODY: &str = "Zq7Xw2Lm9Rt4Vb6Nk1Hs8Jd3Fg5Pc0YaEu2I";
    let Some((&offset, output)) = input.split_first() else { return };
    let (before, after) = output.split_at(output.len().min(offset.into()));
    let masked = Values::default().mask_bytes(&[before, b"ghp_", BODY.as_bytes(), after].concat());
    let copies = |bytes: &[u8]| String::from_utf8_lossy(bytes).matches(BODY).count();
    assert!(copies(&masked) <= copies(output), "the token was kept");
}

/// A bare repository with these files. It is made without git, which is too slow to start so often.
fn repository(files: &[(&str, &[u8])]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for folder in ["objects", "refs", "logs/refs/heads", "reftable"] {
        fs::create_dir_all(dir.path().join(folder)).unwrap();
    }
    fs::write(dir.path().join("HEAD"), "ref: refs/heads/main\n").unwrap();
    for (name, content) in files {
        fs::write(dir.path().join(name), content).unwrap();
    }
    dir
}
