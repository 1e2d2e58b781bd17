//! A run: its plan, its course, its end, and the report of a night.

use git_workit::text::headline;
use git_workit::{
    Reason, Recap, RunEvent, RunEventKind, RunOutcome, RunPlan, RunStatus, Stop, TaskRecap, Usage,
};

use super::page::{BAD, BOLD, DIM, GOOD, ID, Overflow, PLAIN, Page, Span, WARN, plain, span};
use super::{count, in_words, local_time};

/// Of each list, so that a night fits on one screen.
const SHOWN: usize = 12;

/// `45s`, `12m` or `3h05m`.
pub fn length(millis: u64) -> String {
    match millis / 1000 {
        seconds @ ..100 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn dollars(usd: Option<f64>) -> String {
    usd.map(|usd| format!("${usd:.2}")).unwrap_or_default()
}

/// Its dollars, or else its tokens.
pub fn cost(usage: &Usage) -> String {
    let tokens =
        usage.input_tokens.into_iter().chain(usage.output_tokens).reduce(u64::saturating_add);
    match tokens.filter(|_| usage.cost_usd.is_none()) {
        Some(tokens @ ..10_000) => format!("{tokens} tokens"),
        Some(tokens) => format!("{}k tokens", tokens / 1000),
        None => dollars(usage.cost_usd),
    }
}

/// `12m, $0.40`.
pub fn usage(usage: &Usage) -> String {
    format!("{}, {}", length(usage.time_ms), cost(usage)).trim_end_matches(", ").into()
}

pub fn plan(page: &mut Page, plan: &RunPlan) {
    let rows =
        plan.tasks.iter().map(|it| vec![span(ID, it.id.short()), plain(headline(&it.title, 200))]);
    page.section("It would take these tasks, in this order", rows.collect(), Overflow::Clip);
    if plan.tasks.is_empty() {
        page.paragraph(
            DIM,
            "It would take no task. `git workit list --tree` shows what each waits for.",
        );
    }
    for (who, command) in
        [("agent", Some(&plan.command)), ("reviewer", plan.reviewer_command.as_ref())]
    {
        let Some(command) = command else { continue };
        page.gap();
        page.line([span(BOLD, format!("The {who} gets its brief on standard input"))]);
        page.line([plain(format!("  {command}"))]);
    }
}

pub fn event(page: &mut Page, event: &RunEvent) {
    let style = match event.kind {
        RunEventKind::Landed => GOOD,
        RunEventKind::Stuck | RunEventKind::Halted => BAD,
        RunEventKind::Failed | RunEventKind::Returned | RunEventKind::Waits => WARN,
        RunEventKind::Started | RunEventKind::Note => DIM,
        _ => PLAIN,
    };
    let time = jiff::Timestamp::now()
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%H:%M:%S")
        .to_string();
    let task = event.task.iter().map(|(id, title)| format!("{} {title}", id.short()));
    let words =
        Vec::from_iter(task.chain([headline(&event.detail, 300)]).filter(|it| !it.is_empty()));
    let row = vec![
        span(DIM, time),
        span(style, format!("{:9}", event.kind.to_string())),
        plain(words.join(": ")),
    ];
    page.table("", vec![row], Overflow::Wrap);
}

/// No line is wider than the screen, and there are fewer than it has.
pub fn status(page: &mut Page, status: &RunStatus, (width, height): (usize, usize)) {
    let room = height.saturating_sub(5).max(1);
    page.line([]);
    for agent in status.agents.iter().take(room) {
        let title_width = (width / 3).min(36);
        let id = if width < 60 { String::new() } else { format!("{}  ", agent.task.short()) };
        let cost = agent.cost_usd.map(|usd| format!("${usd:.2}  ")).unwrap_or_default();
        page.clipped_line([
            span(ID, id),
            plain(super::page::fit(&agent.title, title_width)),
            span(DIM, format!("{:>6}  {cost}", length(agent.time.as_millis() as u64))),
            plain(&agent.step),
        ]);
    }
    if status.agents.len() > room {
        page.clipped_line([span(DIM, format!("and {} more", status.agents.len() - room))]);
    }
    status
        .step
        .iter()
        .filter(|it| !it.is_empty())
        .for_each(|step| page.clipped_line([span(DIM, step)]));
    let RunStatus { closed, waiting, total, .. } = *status;
    let for_you = if waiting > 0 { format!(", {waiting} for you") } else { String::new() };
    let words = format!("  {closed} of {total} done{for_you}  {}", dollars(status.cost_usd));
    let cells = width.saturating_sub(words.len() + 1).min(30);
    let up_to = |tasks: usize| (tasks * cells / total.max(1)).min(cells);
    let (done, held) = (up_to(closed), up_to(closed + waiting));

    page.clipped_line([
        span(GOOD, "█".repeat(done)),
        span(WARN, "▒".repeat(held - done)),
        span(DIM, "░".repeat(cells - held)),
        plain(words),
    ]);
}

fn stop(page: &mut Page, stop: &Stop, when: &str) {
    page.paragraph(BAD, format!("The run stopped early{when}: {}", stop.message));
}

pub fn outcome(page: &mut Page, outcome: &RunOutcome) {
    needs(page, "Stuck", &outcome.stuck);
    needs(page, "Waiting", &outcome.waiting);
    page.gap();
    outcome.stop.iter().for_each(|it| stop(page, it, ""));
    if outcome.is_complete() && outcome.landed.is_empty() {
        page.paragraph(DIM, "There is no task to work on. `git workit add TITLE` opens one.");
    } else {
        page.paragraph(if outcome.is_complete() { GOOD } else { WARN }, format!("{outcome}."));
    }
}

pub fn summary(recap: &Recap) -> String {
    let waiting = recap.questions.len() + recap.waiting.len();
    let took = if recap.usage == Usage::default() {
        String::new()
    } else {
        format!(" Agents took {}.", usage(&recap.usage))
    };
    format!(
        "Since {}: {} landed, {} stuck, {waiting} waiting for you, {} still to do.{took}",
        local_time(recap.since),
        recap.landed.len(),
        recap.stuck.len(),
        recap.left + recap.others.len(),
    )
}

/// Those that need a person, the most pressing first.
pub fn sections(recap: &Recap) -> [(&str, &[TaskRecap]); 5] {
    [
        ("Stuck", &recap.stuck),
        ("Questions", &recap.questions),
        ("Waiting", &recap.waiting),
        ("Flaky checks", &recap.flaky),
        ("Begun", &recap.others),
    ]
}

pub fn recap(page: &mut Page, recap: &Recap) {
    page.paragraph(BOLD, summary(recap));
    recap.stop.iter().for_each(|it| stop(page, it, &format!(", on {}", local_time(it.at))));
    sections(recap).into_iter().for_each(|(title, tasks)| needs(page, title, tasks));
    let earlier = recap.landed.len().saturating_sub(SHOWN);
    let row = |it: &TaskRecap| {
        vec![span(ID, it.task.short()), plain(headline(&it.title, 60)), span(DIM, effort(it))]
    };
    page.section("Landed", recap.landed[earlier..].iter().map(row).collect(), Overflow::Clip);
    more(page, earlier);
}

/// `2 attempts, 12m, $0.40`.
pub fn effort(task: &TaskRecap) -> String {
    let is_idle = task.attempts == 0 && task.usage == Usage::default();
    if is_idle {
        String::new()
    } else {
        format!("{}, {}", count(task.attempts, "attempt"), usage(&task.usage))
    }
}

pub fn why(task: &TaskRecap) -> String {
    let is_telling = |it: &Reason| !matches!(it, Reason::Stuck | Reason::Question | Reason::Flaky);
    let detail = task.detail.as_deref().map(|text| {
        // The first line says what failed, and the last of its output often why.
        let last =
            text.trim().rsplit_once('\n').map(|(_, it)| format!(" … {}", headline(it.trim(), 120)));
        headline(text.lines().next().unwrap_or_default(), 300) + &last.unwrap_or_default()
    });
    Vec::from_iter(task.reason.filter(is_telling).map(in_words).into_iter().chain(detail))
        .join(": ")
}

fn needs(page: &mut Page, title: &str, tasks: &[TaskRecap]) {
    let rows = tasks.iter().take(SHOWN).flat_map(|it| {
        let (id, title) = (span(ID, it.task.short()), headline(&it.title, 60));
        let effort = Some(effort(it))
            .filter(|it| !it.is_empty())
            .map(|it| format!(" ({it})"))
            .unwrap_or_default();
        match &it.command {
            Some(command) => vec![
                vec![id, plain(title + &effort)],
                vec![Span::default(), span(WARN, why(it))],
                vec![Span::default(), span(DIM, command)],
            ],
            None => vec![vec![id, plain(format!("{title}{effort}: {}", why(it)))]],
        }
    });
    page.section(title, rows.collect(), Overflow::Wrap);
    more(page, tasks.len().saturating_sub(SHOWN));
}

fn more(page: &mut Page, left_out: usize) {
    if left_out > 0 {
        page.line([span(
            DIM,
            format!("  and {left_out} more; `git workit report --format markdown` lists all"),
        )]);
    }
}
