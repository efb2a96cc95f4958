//! Parses the argument of a `-D` option.

use std::collections::BTreeSet;

/// The names that a `-D` can define for a model.
#[derive(Default)]
pub(super) struct MacroNames {
    /// The names that occur in some configuration of the model.
    pub mentioned: BTreeSet<String>,
    /// The subset whose definition is expanded or tested in this configuration.
    pub used: BTreeSet<String>,
}

/// Returns the name and the value of `define`, which is `NAME=VALUE`. A bare `NAME` has the value
/// 1.
pub(super) fn split_define(define: &str) -> (&str, &str) {
    define.split_once('=').unwrap_or((define, "1"))
}

/// Returns the name in `define`, which is `NAME`, `NAME=VALUE` or `NAME(PARAMETERS)=VALUE`.
pub fn get_macro_name(define: &str) -> &str {
    define.split(['=', '(']).next().unwrap_or_default().trim()
}
