//! The command that compares specs with their code.

use std::process::ExitCode;

use clap::Args;
use git_workit::{Code, DriftOptions, Workit};

use crate::cli::{Failure, Result, Ui};
use crate::render::page::WARN;
use crate::render::{count, drift};

#[derive(Args)]
pub struct DriftArgs {
    /// Only the specs that claim this file, or a file in this folder
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// Exit 3 if any spec has drifted, or claims code that is not there
    #[arg(long)]
    check: bool,
    /// List the code that no spec claims
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    _main: super::review::IgnoredMain,
}

impl DriftArgs {
    pub fn run(self, ui: &Ui, workit: &Workit) -> Result<ExitCode> {
        let mut options = DriftOptions::default();
        (options.paths, options.coverage) = (self.paths, self.coverage);
        options.commits_with_ranges = (!ui.is_json).then_some(drift::MOST_COMMITS);
        let drift = workit.drift_with(&options)?;
        let mut caveats = drift::caveats(&drift, &options.paths);
        // A job that passes is seldom read, and its warnings are.
        if self.check {
            caveats.drain(..).for_each(|caveat| ui.warn(caveat));
        }
        let behind = drift.specs.iter().filter(|spec| spec.needs_attention()).count();
        let failure = (self.check && behind > 0).then(|| {
            let hint = match drift.specs.iter().any(|spec| spec.commits > 0) {
                true => "update each spec, or confirm it with a `Spec-OK: NODE` trailer",
                false => "mend the claims under `code:`, or fetch what cannot be read",
            };
            Failure::new(
                Code::RequirementsUnmet,
                format!("{} drifted", count(behind, "spec")),
                hint,
            )
        });
        ui.answer_or_fail(workit, &drift, failure, |page| {
            if self.check || !self.coverage {
                drift::specs(page, &drift, &options.paths);
            }
            drift.coverage.iter().for_each(|coverage| drift::coverage(page, coverage));
            caveats.iter().for_each(|caveat| page.paragraph(WARN, caveat));
            Ok(())
        })
    }
}
