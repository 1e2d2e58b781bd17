//! An order in which the ready branches can land.

use super::BranchReview;
use crate::gate::ReviewState;
use crate::model::notice::Notice;

/// The longest waiting first, each after its bases. One that conflicts with an earlier one, or
/// might, is left out: it will have to be mended once that has landed.
pub fn of(rows: &[BranchReview]) -> Vec<String> {
    let mut ready: Vec<_> =
        rows.iter().filter(|row| row.state == ReviewState::Ready && !row.inner.is_main).collect();
    ready.sort_by_key(|row| (row.inner.submitted_at.is_none(), row.inner.submitted_at));
    let base_of = |row: &&BranchReview| {
        let base = row.bases().last()?;
        rows.iter().find(|it| it.task_id() == Some(base))
    };
    let mut order: Vec<String> = Vec::new();
    for top in ready {
        let stack: Vec<_> = std::iter::successors(Some(top), base_of).take(rows.len()).collect();
        for row in stack.into_iter().rev().filter(|row| row.state == ReviewState::Ready) {
            let untried = row.notices.iter().filter_map(|notice| match notice {
                Notice::Untried { branch } => Some(branch),
                _ => None,
            });
            let name = row.name();
            if !row
                .conflicts_with
                .iter()
                .chain(untried)
                .chain([&name])
                .any(|other| order.contains(other))
            {
                order.push(name);
            }
        }
    }
    order
}
