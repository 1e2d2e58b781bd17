//! What the first page asks of the library.

use git_workit::{
    Activity, Holds, Inbox, Listing, MainNotice, Query, Recap, RecapOptions, Review, Status,
    Timestamp, TreeRow, Workit,
};

use super::address::{Request, STATUSES};
use super::lists;
use super::view::events::Titles;
use crate::failure::Result;

/// As many as most writes have, at most.
const EVENTS_OF_A_WRITE: usize = 4;
/// Closed tasks get this fraction of a column's cards.
const CLOSED_SHARE: usize = 4;
const URGENT_CARDS: usize = 30;
const DAY_MS: i64 = 24 * 3600 * 1000;

/// The gate's answer, which every page needs.
pub struct Reviewed {
    /// Or why there is none: tasks are worth showing even with no main branch to review against.
    pub review: Result<Review, String>,
    pub main: Vec<MainNotice>,
}

impl Reviewed {
    pub fn read(workit: &Workit) -> Self {
        let both =
            workit.review(&Default::default()).and_then(|it| Ok((it, workit.main_notices()?)));
        match both {
            Ok((review, main)) => Self { review: Ok(review), main },
            Err(error) => Self { review: Err(error.to_string()), main: Vec::new() },
        }
    }
}

/// What needs a person, and what has happened in the last `days`.
pub struct Morning {
    pub inbox: Inbox,
    pub recap: Recap,
    pub days: usize,
}

impl Morning {
    pub fn read(workit: &Workit, days: usize) -> Result<Self> {
        let (inbox, mut options) = (workit.inbox(None)?, RecapOptions::default());
        options.since =
            Some(Timestamp::from_millis(workit.now().millis() - DAY_MS * days.min(3650) as i64));
        Ok(Self { recap: workit.recap_with(&inbox, &options)?, inbox, days })
    }
}

pub struct Overview {
    pub ready: Listing,
    pub plans: Listing<TreeRow>,
    /// The newest first, with the events of one write together.
    pub activity: Vec<Vec<Activity>>,
    pub has_more_activity: bool,
    pub titles: Titles,
    pub columns: Vec<(Status, Listing)>,
    pub holds: Holds,
}

impl Overview {
    pub fn read(workit: &Workit, request: &Request) -> Result<Self> {
        let column = |status| {
            let share = if status == Status::Closed { CLOSED_SHARE } else { 1 };
            let cards = Some(request.length(lists::CARDS)).filter(|&it| it < usize::MAX);
            let mut query = Query::default();
            (query.statuses, query.limit) = (vec![status], cards.map(|it| it.div_ceil(share)));
            let mut listing = workit.list(&query)?;
            // An urgent task must have its card, however long ago it was changed.
            if status == Status::Open && listing.total > listing.tasks.len() as u64 {
                query.limit = Some(URGENT_CARDS);
                let mut urgent = workit.ready(&query)?.tasks;
                urgent.retain(|task| listing.tasks.iter().all(|it| it.id != task.id));
                listing.tasks.extend(urgent);
            }
            Ok((status, listing))
        };
        let columns: Vec<_> = STATUSES.into_iter().map(column).collect::<Result<_>>()?;
        let mut queue = Query::default();
        queue.limit = Some(request.length(lists::READY));
        let (activity, has_more_activity) = activity(workit, request.length(lists::ACTIVITY))?;
        Ok(Self {
            ready: workit.ready(&queue)?,
            plans: workit.plans(Some(request.length(lists::PLANS)))?,
            titles: Titles::read(workit, activity.iter().flatten().map(|it| &it.event))?,
            activity,
            has_more_activity,
            holds: workit.holds(columns.iter().flat_map(|(_, it)| &it.tasks))?,
            columns,
        })
    }
}

/// The newest `rows` writes, and whether there are older ones.
fn activity(workit: &Workit, rows: usize) -> Result<(Vec<Vec<Activity>>, bool)> {
    let mut limit = EVENTS_OF_A_WRITE * rows + 1;
    loop {
        let mut events = workit.activity(None, Some(limit))?;
        events.reverse();
        let writes = events.chunk_by(|a, b| (a.task, a.event.at) == (b.task, b.event.at));
        let has_more = writes.clone().count() > rows;
        if has_more || events.len() < limit {
            return Ok((writes.take(rows).map(Vec::from).collect(), has_more));
        }
        limit *= 2;
    }
}
