//! Who can write to the repository. Gitea tells that outright only to an administrator.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Gitea;
use super::replies::{Review, Team, User};
use crate::Result;
use crate::forge::Verdict;
use crate::forge::address::escape;
use crate::forge::api::{if_shown, refusal};

pub struct People {
    /// The writers, and the members of an organisation's teams that only read.
    assignees: BTreeSet<String>,
    teams: Vec<Team>,
    asked: RefCell<BTreeMap<String, Option<bool>>>,
}

impl Gitea {
    /// `None` if it cannot be found out. `reviews` are all of one request.
    pub(super) fn can_write(
        &self,
        login: &str,
        author: &str,
        reviews: &[Review],
    ) -> Result<Option<bool>> {
        let people = self.people()?;
        if !people.assignees.contains(login) || people.teams.iter().all(Team::can_write) {
            return Ok(Some(people.assignees.contains(login)));
        }
        // A writer's latest verdict is official, until their review is requested again.
        let own = || reviews.iter().filter(|it| it.by() == login);
        let verdicts = || own().filter(|it| it.verdict().is_some_and(|it| it != Verdict::Comments));
        if login == author || verdicts().any(|it| it.official) {
            return Ok(Some(true));
        }
        if !people.asked.borrow().contains_key(login) {
            let answer = self.ask_about(login, &people.teams)?;
            people.asked.borrow_mut().insert(login.into(), answer);
        }
        let is_reader = verdicts().next().is_some() && !own().any(Review::is_request);
        Ok(people.asked.borrow()[login].or(is_reader.then_some(false)))
    }

    /// Anybody may ask about themselves, and about their own teams.
    fn ask_about(&self, login: &str, teams: &[Team]) -> Result<Option<bool>> {
        let login = escape(login);
        let told = if_shown(self.get::<Value>(&format!("collaborators/{login}/permission")))?;
        if told.is_some_and(|it| {
            ["write", "admin", "owner"].iter().any(|word| it["permission"] == *word)
        }) {
            return Ok(Some(true));
        }
        let mut sees_all = true;
        for team in teams.iter().filter(|it| it.can_write()) {
            match self.api.call("GET", &format!("teams/{}/members/{login}", team.id), None) {
                Ok(_) => return Ok(Some(true)),
                Err(error) => {
                    sees_all &= matches!(refusal(&error), Some((404, _)));
                    if_shown::<()>(Err(error))?;
                }
            }
        }
        Ok(sees_all.then_some(false))
    }

    fn people(&self) -> Result<&People> {
        if let Some(known) = self.people.get() {
            return Ok(known);
        }
        let assignees =
            self.get::<Vec<User>>("assignees")?.into_iter().map(|it| it.login).collect();
        let teams = if_shown(self.get("teams"))?.unwrap_or_default();
        Ok(self.people.get_or_init(|| People { assignees, teams, asked: RefCell::default() }))
    }
}
