//! Plans in Markdown: the `tasks.md` of OpenSpec, spec-kit and Kiro, and plain nested lists.

mod blocks;
mod lead;
mod matching;
mod moves;
mod order;
mod outline;
mod tick;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::bytes::{Regex, RegexBuilder};

use self::lead::Tick;
use self::matching::Side;
pub use self::moves::WhichPlan;
use self::moves::plan_of;
use self::outline::Entry;
pub use self::tick::{Boxes, OpenBox};
use super::source::{SourceTask, imported_state, superseded_states};
use crate::model::lifecycle::{Closed, Outcome, Status};
use crate::model::{Actor, Brief, State, TaskId, Timestamp, limits, secrets, text};
use crate::store::index::{Index, Link, Row};
use crate::store::{Log, Store};
use crate::{Error, Result};

const SYSTEM: &str = "markdown";
/// A longer first line goes on in the body.
const TITLE_CHARS: usize = 200;
const MOST_BYTES: usize = 16 << 20;

/// Told the line of whatever is not understood, and why.
type Warn<'a> = &'a mut dyn FnMut(usize, String);

fn pattern(text: &str) -> Regex {
    RegexBuilder::new(text).unicode(false).build().expect("the pattern is a constant")
}

pub struct Plan {
    /// Each with its place in the file.
    pub tasks: Vec<(String, SourceTask)>,
    /// `None` if masking a secret has moved the lines.
    pub open_boxes: Option<Vec<OpenBox>>,
}

/// A task of an earlier import of the same file.
struct Known {
    id: TaskId,
    /// As the file had it then.
    imported: Brief,
    body: String,
    /// As the file had it before that.
    superseded: Vec<State>,
    is_closed: bool,
    /// As the file had it when it was closed.
    closed_as: Option<Brief>,
    /// Why its status is no longer the file's to set, if it is not.
    in_use: Option<&'static str>,
}

/// What names a plan in every checkout: its path from the top.
pub fn name_of(store: &Store, path: &Path) -> Result<String> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let tops = store.repo().worktrees().unwrap_or_default().into_iter().map(|it| it.top);
    let tops = tops.chain(store.repo().work_dir.clone());
    let inside = tops.filter_map(|top| Some(path.strip_prefix(top).ok()?.to_owned()));
    let name = inside.min_by_key(|it| it.as_os_str().len()).unwrap_or(path.clone());
    // OpenSpec moves a change that is finished, and dates it unless its name begins with a date.
    let name = name.to_string_lossy();
    let archive = pattern(r"changes/archive/(\d{4}-\d\d-\d\d-)");
    let [dated, undated] = [&b"changes/$1"[..], b"changes/"].map(|start| {
        String::from_utf8_lossy(&archive.replace(name.as_bytes(), start)).into_owned()
    });
    let is_known = dated != undated && !known_tasks(store, &dated, &WhichPlan::ByPath)?.is_empty();
    Ok(if is_known { dated } else { undated })
}

/// `name` is `None` for standard input, whose plan goes by its first title.
pub fn read(
    store: &Store,
    file: &str,
    name: Option<String>,
    which: &WhichPlan,
    bytes: &[u8],
    warnings: &mut Vec<String>,
) -> Result<Plan> {
    limits::check_bytes("plan", bytes.len(), MOST_BYTES)?;
    let text = std::str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        Error::invalid(
            format!("{file}:{line}: it is not UTF-8"),
            "convert it, for example with `iconv -t UTF-8`",
        )
    })?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Text that was pasted from a page has these where Markdown needs a space.
    let text = text.replace('\u{a0}', " ");
    // Before it is cut into titles and old ids, in which a token would lose its shape.
    let masked = secrets::mask_tokens(&text);
    warnings.extend((masked != text).then(|| format!("{file}: {}", secrets::NOTICE)));
    let (keeps_lines, text) = (masked.lines().count() == text.lines().count(), masked);
    let mut doubts = BTreeSet::new();
    let warn = &mut |line, why| doubts.extend([(line, why)]);
    let outline = outline::read(&text, warn);
    let (needs, entries) = (order::find(&outline, warn)?, outline.entries);
    let Some(first) = entries.first() else {
        return Err(Error::invalid(
            format!("{file} has no list"),
            "write each task as `- [ ] TITLE`",
        ));
    };
    let is_piped = name.is_none();
    let name = name.unwrap_or_else(|| text::headline(&first.words, 80));
    warnings.extend(doubts.into_iter().map(|(line, why)| format!("{file}:{line}: {why}")));
    let (known, mut done) = (known_tasks(store, &name, which)?, done(&entries));
    let headings = headings(&entries, &done);
    if is_piped && is_another_plan(&entries, &known) {
        return Err(Error::invalid(
            format!("another plan called {name:?} was imported from standard input"),
            "give this one another title, or import it from a file",
        ));
    }
    match which {
        WhichPlan::ByPath => moves::check_not_moved(store, file, &name, &entries)?,
        WhichPlan::MovedFrom(old) if !names_of(&known).contains(old.as_str()) => {
            return Err(Error::invalid(
                format!("no plan was imported from {old:?}"),
                "give the path that it had, from the top of the checkout",
            ));
        }
        _ => {}
    }
    let pairs = pair(&entries, &done, &known);
    let paired: BTreeSet<_> = pairs.iter().flatten().collect();
    let gone = known.iter().enumerate().filter(|(at, it)| !paired.contains(at) && !it.is_closed);
    let gone = Vec::from_iter(gone.map(|(_, it)| it));
    let ids = store.index(|index| task_ids(index, &name, &entries, &pairs, &known))?;
    let unfinished: BTreeSet<_> = gone.iter().filter_map(|it| it.imported.parent).collect();
    for n in (0..entries.len()).filter(|&n| unfinished.contains(&ids[n])) {
        let lineage = std::iter::successors(Some(n), |&at| entries[at].parent);
        lineage.filter(|&at| entries[at].tick.is_none()).for_each(|at| done[at] = false);
    }

    let author = Actor { source: Some(SYSTEM.into()), checkout: None, ..store.identity().reader() };
    // The tasks are a millisecond apart, which keeps the file's order in the queue.
    let start = store.environment().now().plus_millis(-(entries.len() as i64));
    let mut open_boxes = Vec::new();
    let (mut tasks, mut keys, mut is_old_copy) = (Vec::new(), BTreeMap::new(), false);
    for (n, entry) in entries.iter().enumerate() {
        let (place, before) = (format!("{file}:{}", entry.line), pairs[n].map(|at| &known[at]));
        let at = start.plus_millis(n as i64);
        let at = before.map_or(at, |it| at.max(it.imported.updated_at.plus_millis(1)));
        let created_at = before.map_or(at, |it| it.imported.created_at);
        let mut task =
            SourceTask::new(SYSTEM, format!("{name}#{}", key(entry, &mut keys)), created_at, at);
        (task.task, task.author, task.is_undated) = (ids[n], author.clone(), true);
        task.is_heading = headings[n];
        task.parent = entry.parent.map(|parent| ids[parent]);
        task.needs = needs[n].iter().map(|&need| ids[need]).collect();
        task.set_labels(entry.labels.iter().map(String::as_str));
        let (whole, title) = (entry.title(), title(entry));
        let body =
            if title == whole { entry.body.clone() } else { format!("{whole}\n\n{}", entry.body) };
        task.describe(&title, body.trim_end());
        if let Some(before) = before.filter(|it| it.has_moved_on_from(&task)) {
            let (id, way) = (task.task.short(), "`git workit edit` can change it back");
            warnings
                .push(format!("{place}: task {id} keeps the later text that was imported; {way}"));
            before.restate(&mut task, &name);
            is_old_copy = true;
        }
        if let Some(why) = set_status(&mut task, entry, done[n], before) {
            warnings
                .push(format!("{place}: {why}, so task {} is left as it is", task.task.short()));
        }
        let was = before
            .filter(|_| entry.box_at.is_some() && !done[n])
            .and_then(|it| it.closed_as_other_than(&task, entry));
        if let Some(was) = was {
            let (id, was) = (task.task.short(), text::headline(was, 50));
            warnings.push(format!("{place}: task {id} was closed as {was:?}, in other words or another section; tick it by hand, or run `git workit reopen {id}`"));
        } else if let Some(at) = entry.box_at.filter(|_| entry.tick != Some(Tick::Done)) {
            open_boxes.push(OpenBox { task: task.task, line: entry.line, at });
        }
        tasks.push((place, task));
    }
    // What an old copy lacks has not been dropped.
    for gone in gone.iter().filter(|_| !is_old_copy) {
        let (id, title) = (gone.id.short(), text::headline(&gone.imported.title, 50));
        warnings.push(format!(
            "{file} no longer has {title:?} as an item; its task stays until `git workit close {id} --outcome stopped`"
        ));
    }
    Ok(Plan { tasks, open_boxes: keeps_lines.then_some(open_boxes) })
}

/// Whether each entry only gathers those below it. An item with a box may be work of its own too,
/// unless it has no text and they are its numbered parts, as in Kiro's plans.
fn headings(entries: &[Entry], done: &[bool]) -> Vec<bool> {
    let mut found = vec![None; entries.len()];
    let mut has_open_task = vec![false; entries.len()];
    for (entry, _) in entries.iter().zip(done).filter(|(_, is_done)| !**is_done) {
        entry.parent.into_iter().for_each(|it| has_open_task[it] = true);
    }
    for (entry, n) in entries.iter().filter_map(|it| Some((it, it.parent?))) {
        let (above, parent) =
            (entry.number.as_ref().and_then(|it| it.rsplit_once('.')), &entries[n]);
        let is_part = above.is_some_and(|it| parent.number.as_deref() == Some(it.0))
            && parent.body.is_empty();
        // Its own word stands: Kiro ticks a task whose optional parts were skipped.
        let is_overruled = match has_open_task[n] {
            true => parent.box_at.is_some() && parent.tick == Some(Tick::Done),
            false => parent.status == Some(false),
        };
        *found[n].get_or_insert(true) &=
            (parent.is_heading || parent.box_at.is_none() || is_part) && !is_overruled;
    }
    found.into_iter().map(|it| it == Some(true)).collect()
}

impl Known {
    /// Whether the file has it as an older version did, as in a checkout that is behind.
    fn has_moved_on_from(&self, task: &SourceTask) -> bool {
        let says = |brief: &Brief, body: &str| {
            (&brief.title, body, brief.parent) == (&task.title, &task.body, task.parent)
                && (&brief.needs, &brief.labels) == (&task.needs, &task.labels)
        };
        !says(&self.imported, &self.body)
            && self.superseded.iter().any(|state| says(&state.brief, &state.record.body))
    }

    /// The title that it was closed under, if the entry may stand for other work than was done.
    fn closed_as_other_than(&self, task: &SourceTask, entry: &Entry) -> Option<&str> {
        let was = self.closed_as.as_ref()?;
        let title = title(entry);
        let has_same_words = was.title == title
            || words_of(&was.title, number_of(was)) == words_of(&title, entry.number.as_deref());
        (!has_same_words || was.parent != task.parent).then_some(&was.title)
    }

    fn restate(&self, task: &mut SourceTask, name: &str) {
        let Brief { title, parent, needs, labels, .. } = self.imported.clone();
        (task.title, task.body, task.parent) = (title, self.body.clone(), parent);
        (task.needs, task.labels) = (needs, labels);
        key_of(&self.imported).into_iter().for_each(|key| task.old_id = format!("{name}#{key}"));
    }
}

/// Each name that the plan has been imported under.
fn names_of(known: &[Known]) -> BTreeSet<&str> {
    let earlier = known.iter().flat_map(|it| &it.superseded).map(|state| &state.brief);
    known.iter().map(|it| &it.imported).chain(earlier).filter_map(plan_of).collect()
}

/// Titles such as "Implementation Plan" are common, so an item must be the same too.
fn is_another_plan(entries: &[Entry], known: &[Known]) -> bool {
    let titles: BTreeSet<_> = known.iter().map(|it| &it.imported.title).collect();
    let mut items = entries.iter().filter(|entry| entry.is_work());
    !known.is_empty() && !items.any(|entry| titles.contains(&title(entry)))
}

fn title(entry: &Entry) -> String {
    text::clip(&entry.title(), TITLE_CHARS).into()
}

/// What follows the `#` in its old id.
fn key(entry: &Entry, used: &mut BTreeMap<String, usize>) -> String {
    let words = entry.words.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
    let slug = || Vec::from_iter(words.take(5)).join("-").to_lowercase().chars().take(60).collect();
    let key = entry.number.clone().unwrap_or_else(slug);
    match used.entry(key.clone()).and_modify(|times| *times += 1).or_insert(1) {
        1 => key,
        times => format!("{key}~{times}"),
    }
}

fn key_of(brief: &Brief) -> Option<&str> {
    Some(brief.origin.as_ref()?.id.rsplit_once('#')?.1)
}

/// The number that a task's title begins with, if it had that in the file.
fn number_of(brief: &Brief) -> Option<&str> {
    key_of(brief)?.split('~').next().filter(|&key| {
        brief.title.split(' ').next() == Some(key) && key.contains(|c: char| c.is_ascii_digit())
    })
}

fn words_of<'a>(title: &'a str, number: Option<&str>) -> &'a str {
    number.and_then(|number| title.strip_prefix(number)).unwrap_or(title).trim_start()
}

/// Whether each entry is ticked, or has no box and only children that are done.
fn done(entries: &[Entry]) -> Vec<bool> {
    let mut below = vec![None; entries.len()];
    let mut done = vec![false; entries.len()];
    for (n, entry) in entries.iter().enumerate().rev() {
        let follows = || below[n] == Some(true) && entry.status != Some(false);
        done[n] = entry.tick.map_or_else(follows, |tick| tick == Tick::Done);
        if let Some(parent) = entry.parent {
            below[parent] =
                Some(below[parent].unwrap_or(true) && done[n] && below[n] != Some(false));
        }
    }
    done
}

fn known_tasks(store: &Store, name: &str, which: &WhichPlan) -> Result<Vec<Known>> {
    let now = store.environment().now();
    let mut names = BTreeSet::from([name]);
    if let WhichPlan::MovedFrom(old) = which {
        names.insert(old);
    }
    store.index(|index| {
        let mut rows = Vec::new();
        for name in &names {
            let (from, until) = (format!("{name}#"), format!("{name}$"));
            rows.extend(index.linked_between(Link::Origin, &from, &until)?);
        }
        rows.retain(|row| row.brief.origin.as_ref().is_some_and(|origin| origin.system == SYSTEM));
        rows.sort_by_key(|row| (row.brief.created_at, row.id));
        let known = |row: &Row| {
            let log = Log::read_whole(store.raw(), row.id, row.tip)?;
            let State { brief, record, .. } = imported_state(&log);
            let superseded = superseded_states(&log);
            let closed_as = row.brief.closure.as_ref().and_then(|end| {
                let versions = superseded.iter().map(|it| &it.brief).chain([&brief]);
                versions
                    .filter(|it| it.updated_at <= end.at)
                    .max_by_key(|it| it.updated_at)
                    .cloned()
            });
            Ok(Known {
                id: row.id,
                imported: brief,
                body: record.body,
                superseded,
                closed_as,
                is_closed: row.brief.closure.is_some(),
                in_use: in_use(&log, &log.graph.fold(), now),
            })
        };
        rows.iter().map(known).collect()
    })
}

fn in_use(log: &Log, State { brief, record, .. }: &State, now: Timestamp) -> Option<&'static str> {
    let is_own_status = |(_, event): (_, &crate::model::StoredEvent)| {
        ["closed", "reopened", "paused", "resumed", "bound"].contains(&&*event.kind())
            && event.actor().source.is_none()
    };
    match () {
        () if brief.closure.is_none() && brief.stage.is_some() => Some("it has yet to land"),
        () if brief.closure.is_none() && record.has_open_findings() => {
            Some("it has an open finding")
        }
        () if brief.claim_at(now).is_some() => Some("somebody has claimed it"),
        () => log.graph.events().any(is_own_status).then_some("its status was set here"),
    }
}

fn pair(entries: &[Entry], done: &[bool], known: &[Known]) -> Vec<Option<usize>> {
    let titles: Vec<_> = entries.iter().map(title).collect();
    fn side<'a>(
        title: &'a str,
        number: Option<&'a str>,
        parent: Option<usize>,
        has_work: bool,
    ) -> Side<'a> {
        // A title of one word, such as "i18n", is its own key, and no number.
        let has_words = |rest: &str| rest.contains(char::is_alphanumeric);
        let number = number.filter(|number| title.strip_prefix(number).is_some_and(has_words));
        Side { words: words_of(title, number), number, parent, has_work }
    }
    let new = entries
        .iter()
        .enumerate()
        .map(|(n, it)| side(&titles[n], it.number.as_deref(), it.parent, done[n]));
    let positions: BTreeMap<_, _> = known.iter().enumerate().map(|(at, it)| (it.id, at)).collect();
    let old = known.iter().map(|it| {
        let number = number_of(&it.imported);
        let parent = it.imported.parent.and_then(|parent| positions.get(&parent).copied());
        side(&it.imported.title, number, parent, it.is_closed || it.in_use.is_some())
    });
    matching::pair(&Vec::from_iter(new), &Vec::from_iter(old))
}

/// A new task's id comes from its words, so that two clones that import one file agree.
fn task_ids(
    index: &Index,
    name: &str,
    entries: &[Entry],
    pairs: &[Option<usize>],
    known: &[Known],
) -> Result<Vec<TaskId>> {
    let mut used: BTreeSet<_> = known.iter().map(|it| it.id).collect();
    let (mut attempts, names) = (BTreeMap::<_, u64>::new(), names_of(known));
    let id = |(entry, pair): (&Entry, &Option<usize>)| {
        if let Some(at) = pair {
            return Ok(known[*at].id);
        }
        let above = entry.parent.map_or("", |parent| &entries[parent].words);
        let attempt = attempts.entry((above.to_owned(), entry.words.clone())).or_default();
        loop {
            *attempt += 1;
            let attempt = attempt.to_string();
            let derive = |name| {
                TaskId::derive(&[SYSTEM, name, above, &entry.words, &attempt].map(str::as_bytes))
            };
            // What was deleted before the plan moved stays deleted.
            for id in names.iter().map(|name| derive(name)) {
                if index.is_deleted(id)? && used.insert(id) {
                    return Ok(id);
                }
            }
            // A plan that has moved away from this path took its ids along.
            let id = derive(name);
            let has_left = |row: Row| plan_of(&row.brief).is_some_and(|plan| plan != name);
            if !index.row(id)?.is_some_and(has_left) && used.insert(id) {
                return Ok(id);
            }
        }
    };
    entries.iter().zip(pairs).map(id).collect()
}

/// A tick closes a task, and nothing in the file undoes work. Says why a box had no effect.
fn set_status(
    task: &mut SourceTask,
    entry: &Entry,
    is_done: bool,
    before: Option<&Known>,
) -> Option<String> {
    let in_file = match entry.tick {
        _ if is_done => Status::Closed,
        Some(Tick::Begun) => Status::Active,
        _ => Status::Open,
    };
    let (mut status, mut why) = (in_file, None);
    if let Some(before) = before {
        let was = before.imported.own_status();
        if let Some(reason) = before.in_use {
            status = was;
            why = (is_done && !before.is_closed && entry.tick.is_some())
                .then(|| format!("it is ticked, but {reason}"));
        } else if was == Status::Closed && entry.tick.is_some() && !is_done {
            (status, why) = (
                was,
                Some("it was ticked before, and only `git workit reopen` undoes that".into()),
            );
        }
    }
    task.status = status;
    task.closure =
        (status == Status::Closed).then(|| (task.updated_at, Closed::new(Outcome::Done, None)));
    why
}
