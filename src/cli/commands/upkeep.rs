//! Commands that look after the store.

use std::process::ExitCode;
use std::time::Duration;

use clap::Subcommand;
use git_workit::{ArchiveOptions, Archived, Code, Collected, Diagnosis, Sizes};
use indicatif::BinaryBytes;

use crate::cli::input::duration;
use crate::cli::{Context, Failure, Result};
use crate::render::count;
use crate::render::page::{BAD, DIM, GOOD, Overflow, Page, WARN, plain, span};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check every log, ref, lock and cache, and name the fix for each problem
    Doctor {
        /// Mend what can be mended; no event is discarded
        #[arg(long)]
        fix: bool,
    },
    /// Pack task refs and objects, and drop stale caches
    Gc {
        /// Only report the sizes
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
    /// Move closed tasks under one ref, so that they do not slow git
    Archive {
        /// How long a task must have been left alone; 0s takes all [default: 30d]
        #[arg(long, value_name = "AGE", value_parser = duration)]
        older_than: Option<Duration>,
        /// Give every task its ref back
        #[arg(long, conflicts_with = "older_than")]
        restore: bool,
        /// Count what would happen, and change nothing
        #[arg(short = 'n', long)]
        dry_run: bool,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (workit, ui) = (&context.open()?, &context.ui);
        match self {
            Self::Doctor { fix } => {
                let diagnosis = workit.doctor(fix)?;
                context.ui.warn_of_settings(workit);
                let left = diagnosis.problems.len();
                let failure = (left > 0).then(|| {
                    Failure::new(
                        Code::Damaged,
                        format!("{} left", count(left, "problem")),
                        "each is listed with its fix",
                    )
                });
                ui.answer_or_fail(workit, &diagnosis, failure, |page| {
                    render_diagnosis(page, &diagnosis);
                    Ok(())
                })
            }
            Self::Archive { older_than, restore, dry_run } => {
                let mut options = ArchiveOptions::default();
                options.older_than = older_than.unwrap_or(options.older_than);
                options.dry_run = dry_run;
                let archived = match restore {
                    true => workit.restore_archive(dry_run)?,
                    false => workit.archive(&options)?,
                };
                ui.answer(workit, &archived, |page| {
                    render_archived(page, &archived, restore, dry_run);
                    Ok(())
                })
            }
            Self::Gc { dry_run } => {
                let collected = workit.gc(dry_run)?;
                ui.answer(workit, &collected, |page| {
                    render_sizes(page, &collected, dry_run);
                    Ok(())
                })
            }
        }
    }
}

fn render_archived(page: &mut Page, done: &Archived, restore: bool, dry_run: bool) {
    let (verb, moved) = match (restore, dry_run) {
        (true, true) => ("Would restore", done.restored),
        (true, false) => ("Restored", done.restored),
        (false, true) => ("Would archive", done.archived),
        (false, false) => ("Archived", done.archived),
    };
    let next = if moved > 0 && !dry_run { " Run `git workit sync` next." } else { "" };
    page.line([plain(format!("{verb} {}.{next}", count(moved, "task")))]);
    let rows = [
        (done.total, "in the archive"),
        (done.too_recent, "closed too recently; `--older-than 0s` takes those too"),
        (done.kept, "kept as refs, since they hold a redaction or need a newer version"),
    ];
    let rows =
        rows.into_iter().filter(|(n, _)| *n > 0).map(|(n, what)| vec![plain(n), span(DIM, what)]);
    page.table("  ", rows.collect(), Overflow::Wrap);
}

fn render_diagnosis(page: &mut Page, diagnosis: &Diagnosis) {
    let fixed =
        diagnosis.fixed.iter().map(|problem| vec![span(GOOD, "fixed"), plain(&problem.message)]);
    let problems = diagnosis.problems.iter().flat_map(|problem| {
        [
            vec![span(BAD, "problem"), plain(&problem.message)],
            vec![span(DIM, "  fix"), plain(&problem.fix)],
        ]
    });
    let notes = diagnosis.notes.iter().map(|note| vec![span(WARN, "note"), plain(note)]);
    page.table("", fixed.chain(problems).chain(notes).collect(), Overflow::Wrap);
    if diagnosis.problems.is_empty() {
        page.line([plain("No problems.")]);
    }
}

fn render_sizes(page: &mut Page, collected: &Collected, dry_run: bool) {
    let cells = |sizes: &Sizes| {
        let loose = format!("{} ({})", sizes.loose_objects, BinaryBytes(sizes.loose_bytes));
        [
            sizes.loose_refs.to_string(),
            loose,
            BinaryBytes(sizes.packed_bytes).to_string(),
            BinaryBytes(sizes.cache_bytes).to_string(),
        ]
    };
    let rows = ["Loose refs", "Loose objects", "Own packs", "Caches"]
        .into_iter()
        .zip(cells(&collected.before))
        .zip(cells(&collected.after));
    let rows = rows.map(|((name, before), after)| {
        vec![
            span(DIM, name),
            plain(if before == after { after } else { format!("{before} → {after}") }),
        ]
    });
    page.table("", rows.collect(), Overflow::Wrap);
    if collected.removed > 0 {
        page.line([plain(format!(
            "{} {}.",
            if dry_run { "Would remove" } else { "Removed" },
            count(collected.removed, "stale file")
        ))]);
    }
}
