//! A review or a report as a comment.

use std::fmt::{Display, Write as _};

use git_workit::text::clip;
use git_workit::{BranchReview, Recap, Review, SpecOp};

use super::branch::{distance, order, overlaps, problems, remarks, size, state};
use super::page::escape;
use super::review::{flags, whereabouts};
use super::{run, some_of, verdict};

/// A host cuts a comment off at about 65,000 characters.
const MOST_FILES: usize = 100;
const MOST_PATCH_BYTES: usize = 30_000;

/// Stored text as text: no markup, no link, no mention, and no end to its line or cell.
fn text(stored: impl Display) -> String {
    text_of_any_length(&clip(&stored.to_string(), 800))
}

fn text_of_any_length(stored: &str) -> String {
    let line: Vec<_> = escape(&stored.replace(['\r', '\n'], " ")).chars().collect();
    let mut safe = String::new();
    for (n, &c) in line.iter().enumerate() {
        let is_in_word = n > 0
            && line[n - 1].is_alphanumeric()
            && line.get(n + 1).is_some_and(|next| next.is_alphanumeric());
        match c {
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            // Hosts find mentions and references after unescaping, so a zero-width space breaks them.
            '@' | '#' => safe.extend([format!("\\{c}&#8203;")]),
            ':' if line.get(n + 1) == Some(&'/') => safe.push_str(":&#8203;"),
            '.' if line[..n].ends_with(&['w'; 3]) => safe.push_str("&#8203;."),
            '_' if is_in_word => safe.push(c),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => safe.extend(['\\', c]),
            c => safe.push(c),
        }
    }
    safe
}

pub fn recap(recap: &Recap) -> String {
    let mut out = format!("## {}\n", text(run::summary(recap)));
    if let Some(stop) = &recap.stop {
        let _ = writeln!(out, "\n**The run stopped early:** {}", text(&stop.message));
    }
    let sections = run::sections(recap).into_iter().chain([("Landed", &recap.landed[..])]);
    for (title, tasks) in sections.filter(|(_, tasks)| !tasks.is_empty()) {
        let _ = writeln!(out, "\n### {title}\n");
        for task in tasks {
            let parts = [task.title.clone(), run::effort(task), run::why(task)];
            let parts = Vec::from_iter(parts.iter().filter(|it| !it.is_empty()).map(text));
            let _ = writeln!(out, "- `{}` {}", task.task.short(), parts.join(" · "));
        }
    }
    out
}

pub fn review(review: &Review) -> String {
    let mut out = format!(
        "## Review against {}\n\n| Branch | State | Commits | Changes | Task |\n|---|---|---|---|---|\n",
        text(&review.main_name)
    );
    for row in review.rows() {
        let title = row.task.as_ref().map(|task| text(&task.title)).unwrap_or_default();
        let _ = writeln!(
            out,
            "| {} | {} | {} | {} | {title} |",
            text(row.name()),
            state(review, row).text,
            distance(row),
            size(row)
        );
    }
    let _ = writeln!(out, "\n{}", text_of_any_length(&order(review)));
    // A row that stands alone may overlap rows that were left out.
    let shared = (review.rows().count() > 1)
        .then(|| overlaps(review))
        .into_iter()
        .flatten()
        .map(|(things, rows)| format!("- In {}: {}\n", text(things), text(some_of(&rows, 8))));
    section(&mut out, "Overlaps", &shared.collect::<String>());
    let changing = review.rows().filter(|row| !row.ops.is_empty()).count();
    for row in review.rows() {
        let patches = patches(&row.ops, MOST_PATCH_BYTES / changing.max(1));
        section(&mut out, &text(row.name()), &(detail(review, row) + &patches));
    }
    out
}

fn section(out: &mut String, title: &str, body: &str) {
    if !body.is_empty() {
        let _ = write!(out, "\n### {title}\n\n{body}");
    }
}

/// Each line begins with words of ours, so that stored text cannot begin a block.
fn detail(review: &Review, row: &BranchReview) -> String {
    let mut lines: Vec<_> =
        problems(row).into_iter().map(|problem| ("In the way", problem)).collect();
    lines.extend(remarks(review, row).into_iter().map(|remark| ("Note", remark)));
    if let Some(task) = &row.task {
        lines.extend(task.progress.summary.clone().map(|summary| ("Progress", summary)));
        lines.extend(task.progress.next.clone().map(|next| ("Next", next)));

        lines.extend(task.latest_evidence().iter().map(|evidence| {
            ("Evidence", format!("{} {}", evidence.name, verdict(task, evidence).1))
        }));
    }
    lines.extend(
        row.ops.iter().map(|op| ("Spec", format!("{} {} ({})", op.node, op.op, flags(op)))),
    );
    let mut out: String =
        lines.into_iter().map(|(name, line)| format!("- **{name}:** {}\n", text(line))).collect();
    if !row.files.is_empty() {
        let _ = writeln!(
            out,
            "\n<details><summary>{}</summary>\n\n| File | Change | Added | Removed |\n|---|---|--:|--:|",
            size(row)
        );
        for file in row.files.iter().take(MOST_FILES) {
            let [added, removed] = [file.added, file.removed]
                .map(|lines| lines.map(|lines| lines.to_string()).unwrap_or_default());
            let _ =
                writeln!(out, "| {} | {} | {added} | {removed} |", text(&file.path), file.status);
        }
        if row.files.len() > MOST_FILES {
            let _ = writeln!(out, "| and {} more | | | |", row.files.len() - MOST_FILES);
        }
        out.push_str("\n</details>\n");
    }
    out
}

/// The text of the changes to specs, in about `room` bytes.
fn patches(ops: &[SpecOp], room: usize) -> String {
    let (mut out, mut is_cut) = (String::new(), false);
    for (op, patch) in ops.iter().filter_map(|op| Some((op, op.patch.as_ref()?))) {
        let mut block = String::new();
        for hunk in &patch.hunks {
            let lines = hunk.lines.iter().map(|line| format!("{}{}", line.sign(), line.text));
            for line in [whereabouts(hunk)].into_iter().chain(lines) {
                is_cut |= out.len() + block.len() + line.len() > room;
                block.extend((!is_cut).then(|| escape(&line) + "\n"));
            }
        }
        if !block.is_empty() {
            let longest_run = block.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            let _ = write!(
                out,
                "\n**Spec {}:** {}\n\n{fence}diff\n{block}{fence}\n",
                op.op,
                text(&op.path)
            );
        }
        if let Some(notice) = patch.notice.as_ref().filter(|_| !is_cut) {
            let _ = writeln!(out, "\n**Note on** {}: {}", text(&op.path), text(notice));
        }
    }
    if is_cut {
        out.push_str("\nThe rest is cut to fit a comment. `git workit deltas --patch` shows it.\n");
    }
    out
}
