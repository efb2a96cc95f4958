//! Lists unreached statements, with one entry for each dead branch.

use super::ReportContext;
use super::listing::truncate_text;
use crate::ir::{IrModel, ProcessType, StatementId};

const MAX_LISTED_BRANCHES: usize = 20;

/// Traverses `process_type` from the location `start` along the edges whose statement satisfies
/// `is_traversable`, skipping `visited` locations. Returns the traversed statements, and the
/// rejected statements with their target locations.
fn traverse_edges(
    process_type: &ProcessType,
    start: usize,
    visited: &mut [bool],
    is_traversable: impl Fn(StatementId) -> bool,
) -> (Vec<StatementId>, Vec<(StatementId, usize)>) {
    let (mut pending, mut traversed, mut rejected) = (vec![start], Vec::new(), Vec::new());
    while let Some(location_index) = pending.pop() {
        if std::mem::replace(&mut visited[location_index], true) {
            continue;
        }
        for edge in &process_type.locations[location_index].edges {
            if is_traversable(edge.statement) {
                traversed.push(edge.statement);
                pending.push(edge.target.0);
            } else {
                rejected.push((edge.statement, edge.target.0));
            }
        }
    }
    (traversed, rejected)
}

/// Returns the first statement of each dead branch among `unreached`, with the number of unreached
/// statements that follow it.
fn find_dead_branches(model: &IrModel, unreached: &[StatementId]) -> Vec<(StatementId, usize)> {
    let mut is_unlisted = vec![false; model.statements.len()];
    unreached.iter().for_each(|id| is_unlisted[id.0] = true);
    let mut branches = Vec::new();
    for process_type in &model.process_types {
        let seen = &mut vec![false; process_type.locations.len()];
        let mut heads =
            traverse_edges(process_type, process_type.start.0, seen, |id| !is_unlisted[id.0]).1;
        heads.sort_by_key(|head| head.0.0);
        heads.retain(|head| std::mem::take(&mut is_unlisted[head.0.0]));
        for (head, target) in heads {
            let following = traverse_edges(process_type, target, seen, |_| true).0.into_iter();
            branches.push((
                head,
                following.filter(|id| std::mem::take(&mut is_unlisted[id.0])).count(),
            ));
        }
    }
    // No edge leads to the remaining statements, such as one after a `goto`.
    branches.extend(unreached.iter().filter(|id| is_unlisted[id.0]).map(|&id| (id, 0)));
    branches.sort_by_key(|branch| branch.0.0);
    branches
}

pub fn format_unreached(context: ReportContext, unreached: &[StatementId]) -> String {
    let branches = find_dead_branches(context.model, unreached);
    let line = |&(id, following): &(StatementId, usize)| {
        let (file, line) = context.get_file_and_line(id);
        let rest =
            if following > 0 { format!(" (and {following} more after it)") } else { String::new() };
        format!("  {file}:{line}: {}{rest}", truncate_text(&context.model[id].text))
    };
    let mut lines = vec!["never reached".to_string()];
    lines.extend(branches.iter().take(MAX_LISTED_BRANCHES).map(line));
    let omitted_count = branches.len().saturating_sub(MAX_LISTED_BRANCHES);
    lines.extend(
        (omitted_count > 0).then(|| format!("  … and {omitted_count} more; --json lists all")),
    );
    lines.join("\n")
}
