//! What the first page asks of the library.

use git_workit::{Activity, Inbox, Listing, Query, Review, Status, TreeRow, Workit};

use super::address::{Request, STATUSES};
use crate::failure::Result;

/// How many rows a section has at first, in a written file, and when more are asked for.
const FEW: usize = 6;
const WRITTEN: usize = 30;
const MANY: usize = 200;
/// As many as most writes have, at most.
const EVENTS_OF_A_WRITE: usize = 4;
/// Closed tasks get this fraction of a column's cards.
const CLOSED_SHARE: usize = 4;

/// Or why there is none: tasks are worth showing even with no main branch to review against.
pub type Reviewed = Result<Review, String>;

pub fn review(workit: &Workit) -> Reviewed {
    workit.review(&Default::default()).map_err(|error| error.to_string())
}

pub struct Overview {
    pub request: Request,
    pub inbox: Inbox,
    pub ready: Listing,
    pub plans: Listing<TreeRow>,
    /// The newest first, with the events of one write together.
    pub activity: Vec<Vec<Activity>>,
    pub has_more_activity: bool,
    pub columns: Vec<(Status, Listing)>,
}

impl Overview {
    pub fn read(workit: &Workit, request: &Request) -> Result<Self> {
        let rows = |section: &str| match request.cards {
            None => WRITTEN,
            Some(_) if request.more == section => MANY,
            Some(_) => FEW,
        };
        let column = |status| {
            let share = if status == Status::Closed { CLOSED_SHARE } else { 1 };
            let mut query = Query::default();
            (query.statuses, query.limit) =
                (vec![status], request.cards.map(|it| it.div_ceil(share)));
            let mut listing = workit.list(&query)?;
            // An urgent task must have its card, however long ago it was changed.
            if status == Status::Open && listing.total > listing.tasks.len() as u64 {
                query.limit = Some(WRITTEN);
                let mut urgent = workit.ready(&query)?.tasks;
                urgent.retain(|task| listing.tasks.iter().all(|it| it.id != task.id));
                listing.tasks.extend(urgent);
            }
            Ok((status, listing))
        };
        let mut queue = Query::default();
        queue.limit = Some(rows("ready"));
        let mut events = workit.activity(None, Some(EVENTS_OF_A_WRITE * rows("activity") + 1))?;
        events.reverse();
        let writes = events.chunk_by(|a, b| (a.task, a.event.at) == (b.task, b.event.at));
        let mut activity = Vec::from_iter(writes.map(Vec::from));
        let has_more_activity = activity.len() > rows("activity");
        activity.truncate(rows("activity"));
        Ok(Self {
            request: request.clone(),
            inbox: workit.inbox(Some(rows("inbox")))?,
            ready: workit.ready(&queue)?,
            plans: workit.plans(Some(rows("plans")))?,
            activity,
            has_more_activity,
            columns: STATUSES.into_iter().map(column).collect::<Result<_>>()?,
        })
    }
}
