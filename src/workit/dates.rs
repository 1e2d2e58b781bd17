//! Dates as people type them, in the machine's time zone.

use jiff::tz::TimeZone;
use jiff::{ToSpan, ZonedDateTime};

use super::Workit;
use crate::model::Timestamp;
use crate::{Error, Result};

/// What a date is for, which settles what a bare day or a bare length of time means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateUse {
    /// The end of a day ahead.
    Due,
    /// The start of a day ahead.
    Defer,
    /// The start of a day gone by.
    Since,
}

impl Workit {
    /// Reads `2027-03-04`, `4 March`, `tomorrow`, `friday 15:00`, `next week`, `3d` and the like.
    pub fn parse_date(&self, text: &str, purpose: DateUse) -> Result<Timestamp> {
        let now = jiff::Timestamp::from_millisecond(self.tasks.now().millis()).ok();
        let time =
            now.and_then(|now| read(text, &now.to_zoned_datetime(TimeZone::system()), purpose));
        time.map(|time| Timestamp::from_millis(time.timestamp().as_millisecond())).ok_or_else(
            || {
                Error::invalid(
                    format!("{text:?} is not a date, or could be more than one"),
                    "write it like 2027-03-04, `4 March`, `friday 15:00`, tomorrow or 3d",
                )
            },
        )
    }
}

fn read(text: &str, now: &ZonedDateTime, purpose: DateUse) -> Option<ZonedDateTime> {
    let text = text.trim().to_lowercase();
    let looks_back = purpose == DateUse::Since;
    let length = text.trim_start_matches("in ").trim_start_matches('+').trim_end_matches(" ago");
    if let Ok(length) = humantime::parse_duration(length) {
        let is_past = looks_back || text.ends_with("ago");
        return if is_past { now.checked_sub(length) } else { now.checked_add(length) }.ok();
    }
    // 01/02 is January to some and February to others, and a bare number could be anything.
    let has_year = text.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() == 4);
    let is_year_first = text.split(['/', '-', '.']).next().is_some_and(|start| start.len() == 4);
    let is_numbers = |word: &str| !word.contains(char::is_alphabetic) && !word.contains(':');
    if text.is_empty()
        || text.parse::<u64>().is_ok()
        || (is_numbers(&text) || text.contains('/')) && !is_year_first
    {
        return None;
    }
    let mut time = parse_datetime::parse_datetime_at_date(now.clone(), &text).ok()?.into_zoned()?;
    let has_time =
        text == "now" || text.contains(':') || text.ends_with("am") || text.ends_with("pm");
    if !has_time {
        time =
            if purpose == DateUse::Due { time.end_of_day() } else { time.start_of_day() }.ok()?;
    }
    // A weekday, a day of the month or an hour comes round again.
    let is_named = |names: &[&str]| {
        names.iter().any(|name| text.starts_with(name) || text.contains(&format!(" {name}")))
    };
    let period = match () {
        () if has_year || is_named(&["next", "last", "tod", "tom", "yes", "now"]) => {
            return Some(time);
        }
        () if is_named(&["mon", "tue", "wed", "thu", "fri", "sat", "sun"]) => 1.week(),
        () if time.date() == now.date() && has_time => 1.day(),
        () => 1.year(),
    };
    match looks_back {
        true if time > *now => time.checked_sub(period).ok(),
        false if time < *now => time.checked_add(period).ok(),
        _ => Some(time),
    }
}
