//! One answer over all the repositories that a user works in.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{InboxItem, Workit};
use crate::model::{GitPath, Summary, lossless};
use crate::settings::PROJECT_KEY;
use crate::store::index::Unreadable;
use crate::tasks::{Listing, Query};
use crate::{Environment, Error, Result, git, os};

/// The repositories that `workit.project` lists in the user's global config.
pub struct Projects {
    found: Vec<(Project, Workit)>,
    missing: Vec<MissingProject>,
}

/// One of those.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Project {
    /// The name of its folder, or its path if another has that name too.
    #[serde(rename = "project")]
    pub name: String,
    /// Where it is.
    #[serde(flatten, serialize_with = "lossless::project_path")]
    pub path: GitPath,
}

/// A project that gave no answer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MissingProject {
    /// Which.
    #[serde(flatten)]
    pub project: Project,
    /// Why.
    pub message: String,
}

/// A row, and the project that it is from.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InProject<Row> {
    /// The project.
    #[serde(flatten)]
    pub project: Project,
    /// The row.
    #[serde(flatten)]
    pub row: Row,
}

/// The rows of all projects, in the order that one project's would have.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Across<Row> {
    /// The first that fit.
    pub rows: Vec<InProject<Row>>,
    /// How many fit in all.
    pub total: u64,
    /// The tasks that cannot be read.
    pub unreadable: Vec<InProject<Unreadable>>,
    /// The projects that are left out.
    pub missing: Vec<MissingProject>,
}

impl Projects {
    /// It needs no repository where it is called.
    pub fn open(environment: &Environment) -> Result<Self> {
        let paths = git::users_paths(PROJECT_KEY)?;
        if paths.is_empty() {
            return Err(Error::invalid(
                format!("your global config has no {PROJECT_KEY}"),
                r#"run `git config --global --add workit.project "$PWD"` in each repository"#,
            ));
        }
        let mut all = Self { found: Vec::new(), missing: Vec::new() };
        for path in &paths {
            let has_namesake =
                paths.iter().any(|it| it != path && it.file_name() == path.file_name());
            let name = path.file_name().filter(|_| !has_namesake).unwrap_or(path.as_os_str());
            let project = Project {
                name: name.to_string_lossy().into(),
                path: GitPath::new(os::bytes_of(path)),
            };
            match open_at(path, environment) {
                Ok(workit) if all.found.iter().any(|(_, it)| it.home() == workit.home()) => {}
                Ok(workit) => all.found.push((project, workit)),
                Err(error) => {
                    all.missing.push(MissingProject { project, message: error.to_string() })
                }
            }
        }
        Ok(all)
    }

    /// Any one of them, for what is the user's and not a project's, such as the pager.
    pub fn first(&self) -> Option<&Workit> {
        self.found.first().map(|(_, workit)| workit)
    }

    /// As [`Workit::list`].
    pub fn list(&self, query: &Query) -> Across<Summary> {
        let rank = |it: &Summary| std::cmp::Reverse((it.updated_at, it.id));
        self.gather(query.limit, |_, workit| workit.list(query), rank)
    }

    /// As [`Workit::ready`].
    pub fn ready(&self, query: &Query) -> Across<Summary> {
        self.gather(query.limit, |_, workit| workit.ready(query), |it| (it.priority, it.created_at))
    }

    /// As [`Workit::inbox`]. Each command names its project, and so works from anywhere.
    pub fn inbox(&self, limit: Option<usize>) -> Across<InboxItem> {
        let ask = |project: &Project, workit: &Workit| {
            let mut inbox = workit.inbox(limit)?;
            let git = format!("git -C {}", shell_words::quote(&project.path.to_string()));
            inbox.items.iter_mut().for_each(|it| it.command = it.command.replacen("git", &git, 1));
            Ok(Listing {
                tasks: inbox.items,
                total: inbox.total as u64,
                unreadable: inbox.unreadable,
            })
        };
        self.gather(limit, ask, |it| (it.reason, it.since))
    }

    fn gather<Row, Rank: Ord>(
        &self,
        limit: Option<usize>,
        ask: impl Fn(&Project, &Workit) -> Result<Listing<Row>>,
        rank: impl Fn(&Row) -> Rank,
    ) -> Across<Row> {
        fn within<Row>(project: &Project, rows: Vec<Row>) -> impl Iterator<Item = InProject<Row>> {
            rows.into_iter().map(|row| InProject { project: project.clone(), row })
        }
        let missing = self.missing.clone();
        let mut all = Across { rows: Vec::new(), total: 0, unreadable: Vec::new(), missing };
        for (project, workit) in &self.found {
            match ask(project, workit) {
                Ok(listing) => {
                    all.rows.extend(within(project, listing.tasks));
                    all.unreadable.extend(within(project, listing.unreadable));
                    all.total += listing.total;
                }
                Err(error) => all
                    .missing
                    .push(MissingProject { project: project.clone(), message: error.to_string() }),
            }
        }
        all.rows.sort_by_key(|it| rank(&it.row));
        all.rows.truncate(limit.unwrap_or(usize::MAX));
        all
    }
}

fn open_at(path: &Path, environment: &Environment) -> Result<Workit> {
    let wrong = |what| Error::invalid(format!("{} {what}", path.display()), "mend workit.project");
    if path.is_relative() {
        return Err(wrong("is not a whole path"));
    }
    let real: PathBuf = path.canonicalize().map_err(|_| wrong("is not there"))?;
    let workit = Workit::open_with(&real, environment.for_another_repository())?;
    // A folder that has lost its `.git` would answer as the repository around it.
    let is_its = workit.top() == Some(&real) || workit.tasks.repo().git_dir == real;
    is_its.then_some(workit).ok_or_else(|| wrong("is not the top of a repository"))
}
