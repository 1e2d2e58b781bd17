//! Commands that bring work in and take it out.

use std::io::{self, Read as _, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::{Code, Import, Input, System, WhichPlan, Workit};

use crate::cli::input::{self, one_of};
use crate::cli::ui::{Progress, printed};
use crate::cli::{Context, Failure, Result};
use crate::render::count;
use crate::render::page::plain;

const MOST_WARNINGS: usize = 20;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Bring in a plan in Markdown, the issues of another tool, or an export
    Import(ImportArgs),
    /// Write every event as JSON Lines, which `import events` reads back whole
    Export,
}

#[derive(Args)]
pub struct ImportArgs {
    /// What wrote the source
    #[arg(value_parser = one_of::<System>(&["markdown", "beads", "git-bug", "github", "workit", "taskchef", "events"]))]
    system: System,
    /// The file, or the folder or checkout that holds it; - reads standard input
    path: PathBuf,
    /// Only this taskchef project, by name or path
    #[arg(long)]
    project: Option<String>,
    /// The Markdown plan was imported from this path before, counted from the top of the checkout
    #[arg(long, value_name = "PATH")]
    moved_from: Option<String>,
    /// The Markdown plan is one of its own, though it looks like another
    #[arg(long, conflicts_with = "moved_from")]
    separate: bool,
    /// Then tick the boxes of closed tasks in the Markdown file
    #[arg(long)]
    tick: bool,
    /// Leave out invalid records, and take the rest
    #[arg(long)]
    skip_invalid: bool,
    /// Count what would happen, and write nothing
    #[arg(short = 'n', long)]
    dry_run: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let workit = &context.open()?;
        match self {
            Self::Import(args) => args.run(context, workit),
            Self::Export => export(context, workit),
        }
    }
}

fn export(context: &Context, workit: &Workit) -> Result<ExitCode> {
    let (mut stdout, mut written) = (io::BufWriter::new(io::stdout().lock()), Ok(()));
    let unreadable = workit.export(|lines| {
        written = stdout.write_all(lines.as_bytes());
        written.is_ok()
    })?;
    let code = printed(written.and_then(|()| stdout.flush()));
    // Not as a JSON error, which would land in the export.
    unreadable.iter().for_each(|task| context.ui.warn(format!("left out: {}", task.message)));
    Ok(if unreadable.is_empty() { code } else { Code::Partial.exit_code().into() })
}

impl ImportArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut bytes = Vec::new();
        let source = if self.path.as_os_str() == "-" {
            input::open(&self.path)?
                .read_to_end(&mut bytes)
                .map_err(|error| Failure::file("read", &self.path, &error))?;
            Input::Bytes(&bytes)
        } else {
            Input::Path(&self.path)
        };
        let report = {
            let progress = Progress::new();
            let advance = |done, total| progress.count("Importing", done, total);
            let mut import = Import::new(self.system, source);
            (import.project, import.skip_invalid, import.dry_run) =
                (self.project, self.skip_invalid, self.dry_run);
            import.plan = match self.moved_from {
                Some(old) => WhichPlan::MovedFrom(old),
                None if self.separate => WhichPlan::Separate,
                None => WhichPlan::ByPath,
            };
            import.tick = self.tick;
            import.progress = Some(&advance);
            workit.import(&import)?
        };
        context.ui.answer(workit, &report, |page| {
            report.warnings.iter().take(MOST_WARNINGS).for_each(|warning| context.ui.warn(warning));
            if report.warnings.len() > MOST_WARNINGS {
                context.ui.warn(format!(
                    "and {} more; `--json` has all",
                    report.warnings.len() - MOST_WARNINGS
                ));
            }
            let skipped = if report.skipped > 0 {
                format!("; {} skipped", count(report.skipped, "record"))
            } else {
                String::new()
            };
            let ticked =
                report.ticked.map(|it| format!("; {it} ticked in the file")).unwrap_or_default();
            let counts = format!(
                "{} imported, {} updated, {} unchanged",
                report.imported, report.updated, report.unchanged
            );
            page.line([plain(format!(
                "{} in the source: {counts}{skipped}{ticked}{}",
                count(report.tasks, "task"),
                if self.dry_run { " (dry run)" } else { "" }
            ))]);
            Ok(())
        })
    }
}
