//! Commands that look across worktrees and history.

use std::io::{IsTerminal as _, Read as _};
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::text::decode;
use git_workit::{DiffOptions, ReviewOptions, Workit};

use super::drift::DriftArgs;
use crate::cli::ui::new_page;
use crate::cli::{Context, Failure, Result, input};
use crate::render::{branch, diff, markdown, review, task};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show which branches can land, in which order, and what is in the way of the others
    Review(ReviewArgs),
    /// Show a task's change, with its open findings at their lines
    Diff(DiffArgs),
    /// Count the commits that changed each spec's code since the spec was updated
    Drift(DriftArgs),
    /// Show what each worktree changes in the specs
    Deltas(RowArgs),
    /// Say whether one commit is an ancestor of another
    Reach {
        /// The older commit
        #[arg(required_unless_present = "stdin")]
        ancestor: Option<String>,
        /// The newer commit
        #[arg(required_unless_present = "stdin")]
        descendant: Option<String>,
        /// Read a pair from each line of standard input
        #[arg(long, conflicts_with = "ancestor")]
        stdin: bool,
        #[command(flatten)]
        _main: IgnoredMain,
    },
}

#[derive(Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    options: RowArgs,
    /// Only the worktree of this branch or folder, in detail, with its uncommitted files and overlaps
    #[arg(short, long, value_name = "BRANCH", conflicts_with = "revisions")]
    worktree: Option<String>,
    /// Write it for a terminal, or as a pull request comment
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit 3 on anything that keeps a branch from landing
    #[arg(long, visible_alias = "strict", overrides_with = "check")]
    check: bool,
}

#[derive(Args)]
pub struct DiffArgs {
    #[command(flatten)]
    task: input::TaskArgs,
    /// Only what has changed since you last read it, approved it or objected, leaving out any rebase
    #[arg(long)]
    since_review: bool,
    /// Only how much each file changes
    #[arg(long)]
    stat: bool,
    /// Only these files and folders
    #[arg(last = true, value_name = "PATH")]
    paths: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
}

#[derive(Args)]
pub struct RowArgs {
    /// Cover these revisions instead of the worktrees
    #[arg(value_name = "REV")]
    revisions: Vec<String>,
    /// What to compare with [default: workit.main, the remote's HEAD, main, master]
    #[arg(long, value_name = "REV")]
    main: Option<String>,
    /// Give the text of each change to a spec, with the headings that it falls under
    #[arg(short, long)]
    patch: bool,
}

// So that a script can give every review command the same flags.
#[derive(Args)]
pub struct IgnoredMain {
    #[arg(long, hide = true)]
    main: Option<String>,
}

impl From<RowArgs> for ReviewOptions {
    fn from(args: RowArgs) -> Self {
        let mut options = Self::default();
        (options.main, options.revisions, options.patch) = (args.main, args.revisions, args.patch);
        options
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (workit, ui) = (&context.open()?, &context.ui);
        match self {
            Self::Review(args) => args.run(context, workit),
            Self::Diff(args) => args.run(context, workit),
            Self::Drift(args) => args.run(ui, workit),
            Self::Deltas(options) => {
                let deltas = workit.deltas(&options.into())?;
                ui.answer(workit, &deltas, |page| {
                    review::deltas(page, &deltas);
                    Ok(())
                })
            }
            Self::Reach { ancestor, descendant, .. } => {
                let text = if ancestor.is_none() { read_stdin()? } else { String::new() };
                let pairs = ancestor
                    .as_deref()
                    .zip(descendant.as_deref())
                    .map_or_else(|| pairs(&text), |pair| Ok(vec![pair]))?;
                let answers = workit.reach(&pairs)?;
                ui.answer(
                    workit,
                    &std::collections::BTreeMap::from([("answers", &answers)]),
                    |page| {
                        review::reach(page, &answers);
                        Ok(())
                    },
                )
            }
        }
    }
}

impl DiffArgs {
    fn run(self, Context { ui, .. }: &Context, workit: &Workit) -> Result<ExitCode> {
        let mut options = DiffOptions::default();
        (options.since_review, options.stat, options.paths) =
            (self.since_review, self.stat, self.paths);
        let is_terminal = std::io::stdout().is_terminal();
        options.styled = is_terminal && !ui.is_json && std::env::var_os("NO_COLOR").is_none();
        let found = workit.diff(self.task.name(), &options)?;
        if ui.is_json {
            return ui.json(&found);
        }
        let mut page = new_page();
        diff::diff(&mut page, &found, workit.now());
        // However short it is, since a pager such as delta is what gives it its looks.
        ui.show(&page.into_text(), is_terminal.then(|| workit.diff_pager()).flatten())
    }
}

impl ReviewArgs {
    fn run(self, context: &Context, workit: &Workit) -> Result<ExitCode> {
        let (ui, mut options) = (&context.ui, ReviewOptions::from(self.options));
        let lists_patches = options.patch;
        // The detail of one row and the Markdown always have them.
        options.patch |= !ui.is_json;
        let mut review = workit.review(&options)?;
        if let Some(name) = &self.worktree {
            review.narrow_to(name)?;
        }
        ui.warn_unreadable(review.unreadable());
        ui.warn_of_settings(workit);
        if let [row] = Vec::from_iter(review.rows())[..] {
            workit.note_shown(row);
        }
        let failure = self.check.then(|| review.check().err()).flatten().map(Failure::from);
        if ui.is_brief() {
            return ui.answer_or_fail(
                workit,
                &crate::render::brief::review(&review),
                failure,
                |_| Ok(()),
            );
        } else if ui.is_json {
            review
                .rows_mut()
                .for_each(|row| row.task = row.task.take().map(|task| task.abridge(task::SHOWN)));
        } else if self.format == Format::Markdown {
            let code = ui.print(markdown::review(&review).as_bytes())?;
            return failure.map_or(Ok(code), Err);
        }
        ui.answer_or_fail(workit, &review, failure, |page| {
            match Vec::from_iter(review.rows())[..] {
                [row] => {
                    let ids =
                        row.task.as_ref().map(|task| task::related(task, task::Depth::Status));
                    let related = workit.summaries(&ids.unwrap_or_default())?;
                    branch::detail(page, &review, row, &related, workit.now());
                }
                _ => {
                    branch::table(page, &review);
                    review
                        .rows()
                        .filter(|_| lists_patches)
                        .for_each(|row| review::delta(page, row));
                }
            }
            Ok(())
        })
    }
}

fn read_stdin() -> Result<String> {
    let (mut bytes, stdin) = (Vec::new(), Path::new("-"));
    input::open(stdin)?
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::file("read", stdin, &error))?;
    Ok(decode(&bytes).into_owned())
}

fn pairs(text: &str) -> Result<Vec<(&str, &str)>> {
    let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
    let pairs =
        lines.map(|(line, number)| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [ancestor, descendant] => Ok((ancestor, descendant)),
            _ => Err(Failure::invalid(
                format!("line {number} of standard input is not a pair"),
                "give `ANCESTOR DESCENDANT` on each line",
            )),
        });
    pairs.collect()
}
