//! Commands that look across worktrees and history.

use std::io::Read as _;
use std::path::Path;
use std::process::ExitCode;

use clap::{Args, Subcommand};
use git_workit::Scope;

use crate::cli::render::review;
use crate::cli::{Context, Failure, Result, input};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Show what each worktree changes in the specs
    Deltas(ScopeArgs),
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
pub struct ScopeArgs {
    /// Cover these revisions instead of the worktrees
    #[arg(value_name = "REV")]
    revisions: Vec<String>,
    /// What to compare with [default: workit.main, the remote's HEAD, main, master]
    #[arg(long, value_name = "REV")]
    main: Option<String>,
}

// So that a script can give every review command the same flags.
#[derive(Args)]
pub struct IgnoredMain {
    #[arg(long, hide = true)]
    main: Option<String>,
}

impl From<ScopeArgs> for Scope {
    fn from(args: ScopeArgs) -> Self {
        let mut scope = Self::default();
        (scope.main, scope.revisions) = (args.main, args.revisions);
        scope
    }
}

impl Command {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let (workit, ui) = (&context.open()?, &context.ui);
        match self {
            Self::Deltas(scope) => {
                let deltas = workit.deltas(&scope.into())?;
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

fn read_stdin() -> Result<String> {
    let (mut bytes, stdin) = (Vec::new(), Path::new("-"));
    input::open(stdin)?
        .read_to_end(&mut bytes)
        .map_err(|error| Failure::file("read", stdin, &error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn pairs(text: &str) -> Result<Vec<(&str, &str)>> {
    let lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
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
