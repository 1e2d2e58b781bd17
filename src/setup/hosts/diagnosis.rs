//! Finding a host's set-up that will not load.

use std::path::Path;

use super::json::{Document, HOOK_COMMAND};
use super::piece::{Piece, Role};
use super::toml;
use crate::git::expand_home;
use crate::host::Host;
use crate::store::Store;
use crate::store::doctor::{Diagnosis, Problem};

/// Where settings switch every hook off, and to which value.
const SWITCHES: [(&str, bool); 2] = [("/disableAllHooks", true), ("/hooksConfig/enabled", false)];

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned()
}

/// Adds what is wrong with each host that the checkout has hooks for.
pub fn diagnose(store: &Store, top: &Path, diagnosis: &mut Diagnosis) {
    for host in Host::ALL.into_iter().filter(|&host| has_hooks(top, host)) {
        let renew = format!("run `git workit setup {}`", host.name());
        let (mut lacking, mut seen) = (Vec::new(), Vec::new());
        for piece in Piece::all_of(host, top, false) {
            let (path, text) = (piece.path, read(&top.join(piece.path)));
            let is_in = piece.is_in(&text);
            let fault = is_in.clone().err().or_else(|| switched_off(&text));
            match fault {
                Some(_) if seen.contains(&path) => {}
                Some(why) => diagnosis.problems.push(Problem::of_configuration(
                    format!("{host} will not load our set-up from {path}: {why}"),
                    format!("mend that file, then {renew}"),
                )),
                None if is_in == Ok(false) && !lacking.contains(&path) => lacking.push(path),
                None => {}
            }
            seen.push(path);
        }
        if !lacking.is_empty() {
            let files = lacking.join(", ");
            diagnosis.notes.push(format!("{host}'s set-up is incomplete in {files}; {renew}"));
        }
        if host == Host::Codex && !is_trusted_by_codex(store, top) {
            diagnosis.notes.push(format!(
                "~/.codex/config.toml does not trust this folder. {}",
                host.profile().consent
            ));
        }
    }
}

pub fn has_hooks(top: &Path, host: Host) -> bool {
    let pieces = Piece::all_of(host, top, false);
    let mut hooks = pieces.iter().filter(|piece| piece.role == Role::Hooks);
    hooks.any(|piece| read(&top.join(piece.path)).contains(HOOK_COMMAND))
}

fn switched_off(text: &str) -> Option<String> {
    let settings = Document::parse(text, "{}", None).ok()?.to_value();
    let (key, value) =
        SWITCHES.iter().find(|(key, off)| settings.pointer(key) == Some(&(*off).into()))?;
    Some(format!("{} is {value}", key[1..].replace('/', ".")))
}

fn is_trusted_by_codex(store: &Store, top: &Path) -> bool {
    let config = expand_home(b"~/.codex/config.toml").map(|path| read(&path)).unwrap_or_default();
    let home = store.repo().home();
    toml::trusts(&config, &[&top.to_string_lossy(), &home.to_string_lossy()])
}
