//! What is written on a page. All clones arrive at the same words, and none of a user's is markup.

use std::fmt::Write as _;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::forge::{Page, Signal, Status};
use crate::gate;
use crate::model::finding::{Finding, Resolution};
use crate::model::obstacle::{Obstacle, Shortfall};
use crate::model::pull_request::Sighting;
use crate::model::stage::Stage;
use crate::model::text::{clip, headline, is_control};
use crate::model::{EventId, State, TaskId};
use crate::review::BranchReview;
use crate::store::LoadedTask;

const BASE: &str = "<!-- workit:base ";
const END: &str = "<!-- workit:end -->";
/// With the rest, and every character escaped, it stays under GitHub's 65,536.
const BODY_CHARS: usize = 16_000;
const ITEM_CHARS: usize = 300;
const MOST_ITEMS: usize = 15;
/// GitHub takes 140.
const STATUS_CHARS: usize = 130;

const HOW_TO_REVIEW: &str = "To send it back, ask for changes or comment on a line. \
    `git workit` keeps this part up to date, and leaves what is around it alone.";

/// Puts an invisible word joiner into each mention and each reference to an issue. Escapes are not
/// enough, since a host looks for those in titles and commit messages too.
pub fn without_references(text: &str) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(@)(\w)|([#!]|\bgh-|/(?:issues|pulls?)/)(\d)")
            .expect("the pattern is a constant")
    });
    let replaced = REFERENCE.replace_all(text.as_bytes(), "${1}${3}\u{2060}${2}${4}".as_bytes());
    String::from_utf8_lossy(&replaced).into_owned()
}

/// As Markdown that shows just this text. Only lists stay lists.
fn plain(text: &str) -> String {
    let line = |line: &str| {
        let (words, mut escaped) = (line.trim(), String::new());
        let is_rule = !words.is_empty() && words.chars().all(|c| "- ".contains(c));
        escaped += if is_rule {
            "\\"
        } else if line.starts_with([' ', '\t']) && !words.is_empty() {
            "  "
        } else {
            ""
        };
        for c in words.chars().map(|c| if is_control(c) { ' ' } else { c }) {
            escaped.extend("\\`*_[]<>&~|#$=".contains(c).then_some('\\').into_iter().chain([c]));
        }
        escaped
    };
    Vec::from_iter(without_references(text.trim()).lines().map(line)).join("\n")
}

fn brief(text: &str) -> String {
    plain(&clip(&Vec::from_iter(text.split_whitespace()).join(" "), ITEM_CHARS))
}

pub fn title(state: &State) -> String {
    without_references(&headline(&state.brief.title, 160))
}

fn begin(task: TaskId) -> String {
    format!("<!-- workit:task {task} -->")
}

pub fn describes(body: &str, task: TaskId) -> bool {
    body.contains(&begin(task))
}

/// A branch's name could end the comment.
fn base_mark(branch: &str) -> String {
    format!("{BASE}{} -->", EventId::derive(&[branch.as_bytes()]))
}

/// Whether a person has changed its base from the one that we gave it.
pub fn is_retargeted(page: &Page) -> bool {
    page.body.contains(BASE) && !page.body.contains(&base_mark(&page.base))
}

pub fn wrong_base(page: &Page, onto: &str) -> String {
    format!("it is against {}, and its task lands on {onto}", page.base)
}

/// `body` with our part up to date.
pub fn with_description(
    body: &str,
    task: &LoadedTask,
    row: &BranchReview,
    base: Option<&Sighting>,
) -> String {
    with_part(body, &begin(task.id), &description(task, row, base))
}

fn with_part(body: &str, begin: &str, text: &str) -> String {
    // If a person has taken the last mark out, what follows the first is theirs.
    let parts =
        body.rsplit_once(begin).and_then(|(before, rest)| Some((before, rest.split_once(END)?)));
    match parts {
        // A browser sends the whole of an edit with CRLF.
        Some((_, (old, _))) if old.replace('\r', "").trim() == text.trim() => body.into(),
        Some((before, (_, after))) => format!("{before}{begin}\n{text}\n{END}{after}"),
        None => format!("{body}\n\n{begin}\n{text}\n{END}").trim_start().into(),
    }
}

fn description(task: &LoadedTask, row: &BranchReview, base: Option<&Sighting>) -> String {
    let State { brief: summary, record, .. } = &task.state;
    let mut text = format!("Task `{}`: {}\n", task.id.short(), brief(&summary.title));
    if !record.body.trim().is_empty() {
        let _ = writeln!(text, "\n{}", plain(&clip(&record.body, BODY_CHARS)));
    }
    if let Some(base) = base {
        let _ = writeln!(text, "\nIt builds on #{}, which lands first.", base.request.number);
    }
    let decisions = record.decisions.iter().filter(|it| !it.revoked).map(|it| match &it.why {
        Some(why) => format!("{} (because: {})", brief(&it.text), brief(why)),
        None => brief(&it.text),
    });
    list(&mut text, "Decisions", decisions.collect());
    let checks = row.checks.iter().map(|it| {
        format!("{} {}", brief(&it.name), it.shortfall.map_or("passed".into(), |it| it.to_string()))
    });
    list(&mut text, "Checks", checks.collect());
    let specs = row.ops.iter().filter(|it| it.committed);
    let specs =
        specs.map(|it| format!("{} {}: {}", it.op, brief(&it.node), brief(&it.path.to_string())));
    list(&mut text, "Spec changes", specs.collect());
    let mark = base_mark(base.map_or(&row.onto, |it| &it.branch));
    text + &format!("\n<sub>{HOW_TO_REVIEW}</sub>\n\n{mark}\n")
}

fn list(text: &mut String, title: &str, mut items: Vec<String>) {
    if items.len() > MOST_ITEMS {
        let rest = items.split_off(MOST_ITEMS).len();
        items.push(format!("and {rest} more"));
    }
    if !items.is_empty() {
        let _ = writeln!(text, "\n### {title}\n\n- {}", items.join("\n- "));
    }
}

/// The gate's answer for the page's head. `row` is of the submission, and without it nothing is
/// known to be right: the status is then left as it is, unless something is known to be wrong.
pub fn status(
    task: &LoadedTask,
    (page, is_submission): (&Page, bool),
    row: Option<&BranchReview>,
) -> Option<Status> {
    use Obstacle::*;
    let mut obstacles =
        row.map_or_else(|| gate::holds(task.id, &task.state).collect(), |it| it.obstacles.clone());
    // The host has its own rules, and only this clone knows what its `land` has found.
    obstacles.retain(|it| !matches!(it, PullRequest { .. } | MainRed(_) | MainProtected { .. }));
    let only_waits = |it: &Obstacle| match it {
        Check { reason, .. } => *reason != Shortfall::Failed,
        Approval { .. } | Protected { .. } | Disputed { .. } | Paused { .. } => true,
        _ => matches!(it, HeldBase { .. } | UnfinishedBase { .. } | Unknown { .. }),
    };
    let (signal, text) = match obstacles.iter().min_by_key(|it| only_waits(it)) {
        Some(it) if !only_waits(it) => (Signal::Failure, it.to_string()),
        _ if !is_submission => (Signal::Pending, "this commit is not submitted".into()),
        Some(it) => (Signal::Pending, it.to_string()),
        None if task.state.brief.stage != Some(Stage::Submitted) => {
            (Signal::Pending, "it has to be submitted again".into())
        }
        None => match &row?.stacked_on {
            None if page.base != row?.onto && is_retargeted(page) => {
                (Signal::Pending, wrong_base(page, &row?.onto))
            }
            Some(base) => (Signal::Pending, format!("{base} has to land first")),
            None => return Some(Status::green()),
        },
    };
    // GitHub refuses a character of four bytes.
    let text = headline(&text, STATUS_CHARS).replace(|c: char| c.len_utf8() > 3, "?");
    Some(Status { signal, text })
}

/// For the commit that `page` was at.
pub fn left(page: &Page) -> Status {
    match page.state.is_open() {
        true => Status { signal: Signal::Pending, text: "its pull request has moved on".into() },
        false => Status { signal: Signal::Failure, text: "its pull request was closed".into() },
    }
}

fn finding_mark(finding: EventId) -> String {
    format!("<!-- workit:finding {finding} -->")
}

fn reply_mark(finding: EventId, resolution: Resolution) -> String {
    format!("<!-- workit:finding {finding} {resolution} -->")
}

/// What has become of a finding, once anything has.
pub fn reply(finding: &Finding) -> Option<String> {
    let (resolution, why) =
        (finding.resolution?, brief(finding.why.as_deref().unwrap_or_default()));
    let who = if finding.resolved_by_author { "Its author calls this" } else { "This is" };
    let text = format!(
        "{}\n> {}\n\n{who} **{resolution}**: {why}",
        reply_mark(finding.id, resolution),
        brief(&finding.text)
    );
    Some(text.trim_end().into())
}

/// The findings that the page lacks, and what has become of those that it has.
pub fn comments(state: &State, page: &Page) -> Vec<String> {
    let has = |mark: &String| page.comments.iter().any(|it| it.text.starts_with(mark));
    let mut due = Vec::new();
    for finding in &state.record.findings {
        let Finding { id, actor, text, .. } = finding;
        let (mark, is_from_page) = (finding_mark(*id), actor.forge.is_some());
        let is_new = !is_from_page
            && !has(&mark)
            && (finding.resolution.is_none() || finding.awaits_reviewer);
        if is_new {
            let line = finding.line.map(|it| format!(":{it}")).unwrap_or_default();
            let place = finding
                .file
                .as_ref()
                .map(|it| format!(", at {}{line}", brief(it)))
                .unwrap_or_default();
            let (by, text) = (brief(&actor.to_string()), plain(&clip(text, BODY_CHARS)));
            due.push(format!("{mark}\n**Finding** `{}` by {by}{place}\n\n{text}", id.short()));
        }
        let is_shown = is_new || has(&mark) || (is_from_page && !finding.from_landing);
        let is_told = finding.resolved_on_page.is_some()
            || finding.resolution.is_some_and(|it| has(&reply_mark(*id, it)));
        due.extend(reply(finding).filter(|_| is_shown && !is_told));
    }
    due
}

#[cfg(test)]
mod tests {
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;

    #[test]
    fn a_users_text_shows_as_it_is_and_refers_to_nothing() {
        let texts = [
            "Fixes #12, GH-13 and o/r!14 for @ann and @org/team",
            "closes https://host/o/r/issues/12",
            "<img src=x> <!-- workit:end --> &#64;ann [a](b) ![c](d) `e` **f** $g$",
            "# one\n---\n===\n```\n> two\n| a | b |\n\\",
        ];
        for text in texts {
            let (markdown, mut shown) = (plain(text), String::new());
            for event in
                Parser::new_ext(&markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION)
            {
                match event {
                    Event::Text(it) => shown += &it,
                    Event::SoftBreak => shown += "\n",
                    Event::Start(Tag::Paragraph) | Event::End(TagEnd::Paragraph) => {}
                    other => panic!("{markdown} has {other:?}"),
                }
            }
            assert_eq!(shown.replace('\u{2060}', ""), text);
            let references = ["#1", "GH-1", "!1", "@a", "@o", "issues/1"];
            assert!(
                references.iter().all(|it| !shown.contains(it)) && !markdown.contains(END),
                "{markdown}"
            );
        }
    }

    #[test]
    fn what_people_write_around_our_part_stays() {
        let table = [
            ("", "<\nnew\n>"),
            ("mine", "mine\n\n<\nnew\n>"),
            ("a\n<\nold\n>\nb", "a\n<\nnew\n>\nb"),
            ("a\r\n<\r\nnew\r\n>\r\nb", "a\r\n<\r\nnew\r\n>\r\nb"),
            ("<\nold, mine", "<\nold, mine\n\n<\nnew\n>"),
            ("<\nmine\n\n<\nold\n>", "<\nmine\n\n<\nnew\n>"),
        ];
        let marked = |text: &str| text.replace('<', "BEGIN").replace('>', END);
        for (body, expected) in table {
            assert_eq!(with_part(&marked(body), "BEGIN", "new"), marked(expected));
        }
    }
}
