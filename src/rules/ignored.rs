//! The settings that somebody has written, and that have no effect where they stand.

use super::Rules;
use crate::Result;
use crate::os;
use crate::settings::{Home, TEAM_FILE, TeamFile, after_last_reset, home_of};

impl Rules<'_> {
    /// A sentence for each.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let (config, mut found) = (&self.store.repo().config, Vec::new());
        for key in config.keys_in("workit") {
            let own = after_last_reset(config.local_strings(&key));
            let is_overruled = || {
                let mains = self.mains(&key);
                !own.is_empty() && !mains.is_empty() && own != mains
            };
            let why = match home_of(&key) {
                None => "there is no such setting",
                Some(Home::Team) => "it counts only in .gitworkit on main",
                Some(Home::User) if !own.is_empty() => "it counts only in your global config",
                Some(Home::TeamFirst) if is_overruled() => "the gate goes by .gitworkit on main",
                _ => continue,
            };
            found.push(format!("{key} in your git config is ignored: {why}"));
        }
        for key in self.files[0].keys() {
            let why = match home_of(key) {
                Some(Home::Config | Home::User) => "each clone sets it with `git config`",
                Some(Home::Nowhere) if self.files[0].flag(key) == Some(false) => "it is always on",
                _ => continue,
            };
            found.push(format!("{key} in {TEAM_FILE} is ignored: {why}"));
        }
        if self.has_uncommitted_edit()? {
            found.push(format!("the gate ignores this checkout's {TEAM_FILE} until it is on main"));
        }
        Ok(found)
    }

    /// Of a branch's edit, its review speaks.
    fn has_uncommitted_edit(&self) -> Result<bool> {
        let repo = self.store.repo();
        let top = repo.work_dir.as_ref().filter(|_| !self.store.is_standalone());
        let on_disk = top.and_then(|top| os::read_if_present(&top.join(TEAM_FILE)).ok()?);
        let Some((text, head)) = on_disk.zip(repo.refs.head()?.commit) else { return Ok(false) };
        Ok(self.store.bindings().here()?.is_main()
            && !TeamFile::parse(&text).has_same_settings(&TeamFile::at(repo, head)?))
    }
}
