//! Spec drift, and the code that no spec claims.

use std::collections::{BTreeMap, BTreeSet};

use git_workit::text::confirming_command;
use git_workit::{Coverage, Drift, DriftCommit, DriftFile, LineRange, SpecDrift};

use super::page::{BAD, BOLD, DIM, GOOD, ID, Overflow, Page, Span, WARN, plain, span};
use super::{count, some_of};

/// How many commits are shown for each spec.
pub const MOST_COMMITS: usize = 10;
const MOST_UNCLAIMED: usize = 50;

/// Why a pass says less than it seems to.
pub fn caveats(drift: &Drift, paths: &[String]) -> Vec<String> {
    let nothing = drift.specs.is_empty().then(|| match paths {
        [] => "No spec at HEAD claims code under `code:` in its front matter.".into(),
        paths => format!("No spec at HEAD claims {}.", some_of(paths, 3)),
    });
    let shallow = "This clone is shallow, so the counts can be too low; \
                   `git fetch --unshallow` completes it.";
    nothing.into_iter().chain(drift.shallow.then(|| shallow.into())).collect()
}

/// With `paths`, the specs that are up to date are listed too.
pub fn specs(page: &mut Page, drift: &Drift, paths: &[String]) {
    for spec in drift.specs.iter().filter(|spec| spec.needs_attention() || !paths.is_empty()) {
        page.gap();
        page.line([span(BOLD, &spec.node), standing(spec), span(DIM, format!("  {}", spec.path))]);
        if !paths.is_empty() && !spec.claims.is_empty() {
            page.line([span(DIM, format!("  claims {}", some_of(&spec.claims, 8)))]);
        }
        faults(page, spec);
        let commits = spec.changes.iter().take(MOST_COMMITS).map(commit);
        page.table("  ", commits.collect(), Overflow::Clip);
        if spec.commits > MOST_COMMITS {
            let more = spec.commits - MOST_COMMITS;
            page.line([span(DIM, format!("  and {more} more; `--json` has all"))]);
        }
    }
    page.gap();
    let current = Vec::from_iter(drift.specs.iter().filter(|spec| !spec.needs_attention()));
    let up_to_date = format!("{} up to date.", count(current.len(), "spec"));
    if let Some(spec) = drift.specs.iter().find(|spec| spec.commits > 0) {
        let advice = "Update the others, or confirm one that still holds";
        page.paragraph(
            DIM,
            format!("{up_to_date} {advice}:\n  {}", confirming_command(&spec.node)),
        );
    } else if !drift.specs.is_empty() {
        page.paragraph(DIM, up_to_date);
    }
    let whole: Vec<_> = current.iter().flat_map(|spec| &spec.whole_file).collect();
    if !whole.is_empty() && paths.is_empty() {
        page.paragraph(DIM, format!("Counted for their whole files: {}", some_of(&whole, 5)));
    }
}

fn standing(spec: &SpecDrift) -> Span {
    match spec.commits {
        0 if spec.error.is_some() => span(WARN, "  unknown"),
        0 if !spec.needs_attention() => span(GOOD, "  up to date"),
        commits => span(WARN, format!("  {} since the spec", count(commits, "commit"))),
    }
}

fn faults(page: &mut Page, spec: &SpecDrift) {
    let mut say = |style, text: String| page.line([span(style, format!("  {text}"))]);
    spec.error.iter().for_each(|error| say(BAD, error.clone()));
    spec.unmatched.iter().for_each(|claim| say(BAD, format!("{claim} matches no file")));
    spec.missing.iter().for_each(|claim| say(BAD, format!("{claim} matches no symbol")));
    for it in &spec.ambiguous {
        say(BAD, format!("{} is ambiguous: name one of {}", it.claim, some_of(&it.symbols, 4)));
    }
    for claim in &spec.whole_file {
        say(
            DIM,
            format!("{claim} counts for its whole file, whose language or syntax is not known"),
        );
    }
}

fn commit(change: &DriftCommit) -> Vec<Span> {
    let lines = |range: &LineRange| match range.lines {
        0 | 1 => range.start.to_string(),
        lines => format!("{}-{}", range.start, range.start + lines - 1),
    };
    let file = |file: &DriftFile| {
        let ranges = some_of(&Vec::from_iter(file.ranges.iter().map(lines)), 3);
        let place = format!("{}:{ranges}", file.path).trim_end_matches(':').to_owned();
        match &file.symbols[..] {
            [] => place,
            symbols => format!("{place} ({})", some_of(symbols, 3)),
        }
    };
    let files = Vec::from_iter(change.files.iter().map(file));
    vec![span(ID, change.commit.short()), plain(&change.subject), span(DIM, some_of(&files, 3))]
}

/// A folder in which nothing is claimed stands for its files.
pub fn coverage(page: &mut Page, coverage: &Coverage) {
    let Coverage { claimed, partly_claimed, unclaimed, .. } = coverage;
    let folders = |path: &str| {
        Vec::from_iter(path.match_indices('/').map(|(end, _)| path[..=end].to_owned()))
    };
    let in_use: BTreeSet<_> =
        claimed.iter().chain(partly_claimed).flat_map(|path| folders(&path.to_string())).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in unclaimed.iter().map(ToString::to_string) {
        let folder = folders(&path).into_iter().find(|folder| !in_use.contains(folder));
        groups.entry(folder.unwrap_or_else(|| path.clone())).or_default().push(path);
    }
    let row = |(folder, files): (&String, &Vec<String>)| match &files[..] {
        [file] => vec![plain(file), plain("")],
        files => vec![plain(folder), span(DIM, count(files.len(), "file"))],
    };
    let mut rows: Vec<_> = groups.iter().take(MOST_UNCLAIMED).map(row).collect();
    if groups.len() > MOST_UNCLAIMED {
        rows.push(vec![
            span(DIM, format!("and {} more; `--json` has all", groups.len() - MOST_UNCLAIMED)),
            plain(""),
        ]);
    }
    page.section("No spec claims", rows, Overflow::Wrap);
    page.gap();
    let all = count(claimed.len() + partly_claimed.len() + unclaimed.len(), "file");
    let (whole, part) = (claimed.len(), partly_claimed.len());
    page.paragraph(DIM, format!("Of {all} of code, specs claim {whole} whole and {part} in part."));
}
