//! Following symbolic links without letting a checkout's content aim a write.

use std::path::{Component, Path, PathBuf};

use crate::git::Repo;
use crate::{Error, Result};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Whether a commit could have put something at `path`, which has no links in it.
pub fn is_in_checkout(repo: &Repo, path: &Path) -> bool {
    let Some(Ok(inside)) = repo.work_dir.as_ref().map(|top| path.strip_prefix(top)) else {
        return false;
    };
    !path.starts_with(&repo.common_dir)
        && !inside.iter().any(|name| name.eq_ignore_ascii_case(".git"))
}

/// Where the absolute `path` leads, whether anything is there or not. A link in the checkout must
/// stay in it; one elsewhere is the user's own, and may lead anywhere.
pub fn follow_links(repo: &Repo, path: &Path) -> Result<PathBuf> {
    follow(repo, path, &mut 0)
}

fn follow(repo: &Repo, path: &Path, links: &mut usize) -> Result<PathBuf> {
    let mut real = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        let next = real.join(component);
        let Ok(target) = next.read_link() else {
            real = next;
            continue;
        };
        *links += 1;
        if *links > MOST_LINKS {
            let message = format!("{} is in a loop of symbolic links", next.display());
            return Err(Error::invalid(message, "remove that link"));
        }
        real = follow(repo, &real.join(target), links)?;
        if is_in_checkout(repo, &next) && !is_in_checkout(repo, &real) {
            return Err(Error::invalid(
                format!(
                    "{} is a link to {}, which is not one of this checkout's files",
                    next.display(),
                    real.display()
                ),
                "nothing was changed; replace the link, or edit that file yourself",
            ));
        }
    }
    Ok(real)
}
