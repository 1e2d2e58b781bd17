//! What the query of an address asks for.

use git_workit::{ChangeScope, Query, Status, TaskId, Timestamp};

use super::lists::{self, List};

pub const STATUSES: [Status; 4] = [Status::Active, Status::Open, Status::Paused, Status::Closed];

/// More than any list has, and little enough to count with.
const LONGEST: usize = 1 << 26;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pairs: Vec<(String, String)>,
    is_written: bool,
}

impl Request {
    /// For a written file, whose reader cannot ask for more.
    pub fn written() -> Self {
        Self { pairs: Vec::new(), is_written: true }
    }

    pub fn parse(query: &[u8]) -> Self {
        Self { pairs: form_urlencoded::parse(query).into_owned().collect(), is_written: false }
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.pairs.iter().filter(move |it| it.0 == key).map(|it| &*it.1)
    }

    /// Empty if it is not given.
    pub fn get(&self, key: &str) -> &str {
        self.all(key).last().unwrap_or_default()
    }

    pub fn number(&self, key: &str) -> Option<usize> {
        self.get(key).parse().ok().map(|it: usize| it.clamp(1, LONGEST))
    }

    pub fn length(&self, list: List) -> usize {
        self.number(list.name).unwrap_or(if self.is_written { list.written } else { list.served })
    }

    pub fn task(&self) -> Option<TaskId> {
        self.get("task").parse().ok()
    }

    pub fn scope(&self) -> ChangeScope {
        match self.get("scope") {
            "commit" => ChangeScope::Commit,
            time => time.parse().map_or(ChangeScope::Disk, |millis| {
                ChangeScope::SinceReview(Timestamp::from_millis(millis))
            }),
        }
    }

    pub fn status(&self) -> Option<Status> {
        STATUSES.into_iter().find(|it| it.to_string() == self.get("status"))
    }

    pub fn has_filter(&self) -> bool {
        self.status().is_some()
            || ["q", "label", "assignee"].iter().any(|key| !self.get(key).trim().is_empty())
    }

    pub fn query(&self) -> Query {
        let given = |key| Some(self.get(key).trim().to_owned()).filter(|text| !text.is_empty());
        let mut query = Query::default();
        (query.all, query.limit) = (true, Some(self.length(lists::CARDS)));
        query.assignee = given("assignee");
        query.labels.extend(given("label"));
        query.statuses.extend(self.status());
        query
    }

    /// The same page, with another value for `key`.
    pub fn with(&self, key: &str, value: &str) -> String {
        let others = self.pairs.iter().filter(|it| it.0 != key).map(|it| (&*it.0, &*it.1));
        format!("?{}", encode(others.chain([(key, value)])))
    }

    /// The same page, with one more value for `key`.
    pub fn and(&self, key: &str, value: &str) -> String {
        format!("?{}", encode(self.pairs.iter().map(|it| (&*it.0, &*it.1)).chain([(key, value)])))
    }
}

/// As [`Request::scope`] reads it.
pub fn scope_word(scope: ChangeScope) -> String {
    match scope {
        ChangeScope::Disk => "disk".into(),
        ChangeScope::Commit => "commit".into(),
        ChangeScope::SinceReview(time) => time.millis().to_string(),
    }
}

pub fn encode<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
