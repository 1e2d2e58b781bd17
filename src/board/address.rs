//! What the query of an address asks for.

use git_workit::{Query, Status};

pub const STATUSES: [Status; 4] = [Status::Active, Status::Open, Status::Paused, Status::Closed];

/// How many cards a column has at first, and how many more each time.
const CARDS: usize = 100;
const MOST_CARDS: usize = 5000;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The filter: words or a name, and what must be just so.
    pub text: String,
    pub label: String,
    pub assignee: String,
    pub status: Option<Status>,
    /// The section that is shown at length.
    pub more: String,
    /// How many cards there are in a list, or `None` for all.
    pub cards: Option<usize>,
    /// The row of the review that is wanted.
    pub branch: String,
}

impl Request {
    pub fn everything() -> Self {
        Self::default()
    }

    pub fn parse(query: &str) -> Self {
        let mut request = Self { cards: Some(CARDS), ..Self::default() };
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            match &*key {
                "q" => request.text = value.into(),
                "label" => request.label = value.trim().into(),
                "assignee" => request.assignee = value.trim().into(),
                "status" => {
                    request.status = STATUSES.into_iter().find(|it| it.to_string() == value)
                }
                "more" => request.more = value.into(),
                "cards" => {
                    request.cards = Some(value.parse().unwrap_or(CARDS).clamp(1, MOST_CARDS))
                }
                "name" => request.branch = value.into(),
                _ => {}
            }
        }
        request
    }

    pub fn has_filter(&self) -> bool {
        self.status.is_some() || [self.text.trim(), &self.label, &self.assignee] != [""; 3]
    }

    pub fn query(&self) -> Query {
        let given = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let mut query = Query::default();
        (query.all, query.limit, query.assignee) = (true, self.cards, given(&self.assignee));
        query.labels.extend(given(&self.label));
        query.statuses.extend(self.status);
        query
    }

    /// The same page with more cards, unless it has the most that one can.
    pub fn with_more_cards(&self, root: &str) -> Option<String> {
        let cards = self.cards.filter(|&cards| cards < MOST_CARDS)? + 2 * CARDS;
        let status = self.status.map(|status| status.to_string()).unwrap_or_default();
        let pairs = [
            ("q", &*self.text),
            ("label", &self.label),
            ("assignee", &self.assignee),
            ("status", &status),
            ("cards", &cards.to_string()),
        ];
        Some(address(root, pairs.into_iter().filter(|(_, value)| !value.is_empty())))
    }
}

pub fn address<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    format!(
        "{path}?{}",
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    )
}
