//! Trial merges, from one `git merge-tree --stdin`.

use super::{BString, ByteSlice, Oid, Result, Runner};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trial {
    /// With the resulting tree.
    Clean(Oid),
    Conflict(Vec<BString>),
    Failed,
}

/// Merges each pair of related commits. `git` is a [`super::Scratch::merger`].
pub fn trial_merges(git: &Runner, pairs: &[(Oid, Oid)]) -> Result<Vec<Trial>> {
    Ok(draft_merges(git, pairs)?.into_iter().map(|(trial, _)| trial).collect())
}

/// The same, each with its tree, which has markers where it conflicts.
pub fn draft_merges(git: &Runner, pairs: &[(Oid, Oid)]) -> Result<Vec<(Trial, Option<Oid>)>> {
    let mut results = Vec::with_capacity(pairs.len());
    while results.len() < pairs.len() {
        let input: String = pairs[results.len()..]
            .iter()
            .map(|(ours, theirs)| format!("{ours} {theirs}\n"))
            .collect();
        let output = git
            .command(["merge-tree", "--write-tree", "--stdin", "--name-only", "--no-messages"])
            .input(input)
            .output()?;
        // Each merge prints 1 if it is clean, its tree, the conflicted paths, and an empty field.
        for record in output.stdout.split_str("\0\0").take(output.stdout.find_iter("\0\0").count())
        {
            let fields = Vec::from_iter(record.split_str("\0"));
            let tree = fields.get(1).and_then(|it| Oid::from_hex(it).ok());
            let trial = match fields[..] {
                [b"1", _] => tree.map_or(Trial::Failed, Trial::Clean),
                [b"0", _, ref paths @ ..] => {
                    let sides = pairs.get(results.len()).copied();
                    Trial::Conflict(paths.iter().map(|path| own_name(path, sides)).collect())
                }
                _ => Trial::Failed,
            };
            results.push((trial, tree));
        }
        // One bad pair kills the batch. It takes the blame, and the rest start anew.
        if results.len() < pairs.len() {
            results.push((Trial::Failed, None));
        }
    }
    Ok(results)
}

/// Git moves a file that is in a folder's way to `NAME~COMMIT`.
fn own_name(path: &[u8], sides: Option<(Oid, Oid)>) -> BString {
    let mut suffixes = sides.into_iter().flat_map(|(a, b)| [a, b]).map(|side| format!("~{side}"));
    suffixes.find_map(|suffix| path.strip_suffix(suffix.as_bytes())).unwrap_or(path).into()
}
