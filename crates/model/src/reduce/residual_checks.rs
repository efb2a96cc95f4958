//! The run-time checks that must remain when a reduction removes an action.

use crate::analysis::{EvaluationSite, ValueRanges, iter_loaded_variables};
use crate::ir::{Action, Expr, VariableId};

/// Returns the operands of `action`, including its assignment target, that may raise a run-time
/// error. Evaluating them raises every error that `action` would.
pub fn list_fallible_operands(
    ranges: &ValueRanges,
    site: EvaluationSite,
    action: &Action,
) -> Vec<Expr> {
    let evaluated = match action {
        Action::Assign(lvalue, value) => vec![value.clone(), Expr::Load(lvalue.clone())],
        other => other.get_operands().into_iter().cloned().collect(),
    };
    evaluated.into_iter().filter(|expr| ranges.can_expr_fail(site, expr)).collect()
}

/// Returns the action that replaces `action` if its effect is unused: only its run-time checks, if
/// it has any.
pub fn build_residual_check(
    ranges: &ValueRanges,
    site: EvaluationSite,
    action: &Action,
) -> Option<Action> {
    Some(list_fallible_operands(ranges, site, action))
        .filter(|fallible_operands| !fallible_operands.is_empty())
        .map(|fallible_operands| Action::Print(String::new(), fallible_operands))
}

/// Returns the variables that determine whether evaluating `expr` raises an error. This excludes an
/// outermost load, whose value is discarded.
pub fn iter_error_inputs(expr: &Expr) -> impl Iterator<Item = VariableId> {
    iter_loaded_variables(expr).skip(usize::from(matches!(expr, Expr::Load(_))))
}
