//! The key that identifies the run that a checkpoint belongs to.

use std::collections::BTreeMap;

/// Everything that the verdicts and counts of a run depend on. Error messages quote the keys, and
/// they seed every checksum, so they must not change.
pub type RunKey = BTreeMap<String, String>;

/// The entry of a [`RunKey`] for the file that each `#include` resolves to. It is stored in the
/// build stamp, since the checksum seed of older checkpoints does not include it.
pub const INCLUDES_KEY: &str = "included files";

pub fn remove_includes(run: &RunKey) -> RunKey {
    let mut run = run.clone();
    run.remove(INCLUDES_KEY);
    run
}

/// Returns the first key whose value differs between `left` and `right`.
pub fn find_differing_key<'a>(left: &'a RunKey, right: &'a RunKey) -> Option<&'a String> {
    left.keys().chain(right.keys()).find(|&key| left.get(key) != right.get(key))
}

/// Returns a description of the first difference between the `stored` run of a checkpoint and the
/// `current` run, with the key and both values.
pub fn format_difference(stored: &RunKey, current: &RunKey) -> Option<String> {
    let key = find_differing_key(stored, current)?;
    let [stored, current] = [stored, current].map(|run| run.get(key).map_or("", String::as_str));
    Some(format!("it was created with {key} `{stored}`, but this run has `{current}`"))
}
