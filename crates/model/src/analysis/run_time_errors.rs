//! Decides whether a model may have a run-time error.
//!
//! Invariant: a negative answer is a proof. Every error that the value ranges do not exclude counts
//! as possible.

use super::{EvaluationSite, Interval, ValueRanges, may_loop_within_step};
use crate::ir::{Action, BinaryOp, Edge, Expr, Location, Transfer};

impl ValueRanges<'_> {
    /// Returns whether a step, an invariant or an end condition may raise a run-time error. An
    /// overflow does not count, because it is a limit of the checker.
    pub fn can_model_fail(&self) -> bool {
        let can_fail = |condition| self.can_raise_error(EvaluationSite::default(), condition);
        self.iter_fallible_invariants().next().is_some()
            || self.model.end_conditions.iter().any(can_fail)
            || self.can_any_step_fail()
    }

    /// Returns the conditions of the invariants that may raise a run-time error.
    pub fn iter_fallible_invariants(&self) -> impl Iterator<Item = &Expr> {
        let conditions = self.model.invariants.iter().map(|invariant| &invariant.condition);
        conditions.filter(|condition| self.can_raise_error(EvaluationSite::default(), condition))
    }

    fn can_any_step_fail(&self) -> bool {
        let can_block = |location: &Location| {
            location.must_not_block && !location.edges.iter().any(Edge::is_unconditional)
        };
        let mut processes =
            self.model.iter_process_type_ids().filter(|id| !self.model.claims.contains(id));
        may_loop_within_step(self.model)
            || processes.any(|id| {
                let process_type = &self.model[id];
                process_type.locations.iter().any(can_block)
                    || process_type.iter_edges().any(|edge| {
                        let site = EvaluationSite {
                            transfer: edge.transfer.as_ref(),
                            ..EvaluationSite::from_process_type(id)
                        };
                        self.can_edge_fail(site, edge)
                    })
            })
    }

    fn can_edge_fail(&self, site: EvaluationSite, edge: &Edge) -> bool {
        let can_transfer_fail = |transfer: &Transfer| {
            let mut channel_types =
                self.list_channel_types(site, transfer.get_channel()).into_iter();
            !self.is_global_channel(site, transfer.get_channel())
                || channel_types.any(|channel_type| {
                    self.model[channel_type].fields.len() != transfer.count_fields()
                })
        };
        let can_action_fail = |action: &Action| match action {
            Action::Assign(lvalue, _) => self.can_index_fail(site, lvalue),
            // A spawn may exceed the process or channel limit.
            Action::Spawn(..) => true,
            Action::Fill(..) | Action::Assert(_) | Action::Print(..) | Action::Exit => false,
        };
        edge.transfer.as_ref().is_some_and(can_transfer_fail)
            || edge.actions.iter().any(can_action_fail)
            || edge.iter_operands().any(|operand| self.can_raise_error(site, operand))
    }

    /// Returns whether evaluating `expr` at `site` may raise a run-time error other than an overflow.
    fn can_raise_error(&self, site: EvaluationSite, expr: &Expr) -> bool {
        let can_node_fail = |node: &Expr| match node {
            Expr::Checked(operator, _, divisor) => {
                matches!(operator, BinaryOp::Divide | BinaryOp::Remainder)
                    && self.compute_range(site, divisor).contains_value(0)
            }
            Expr::RangeChecked(operand, low, high) => !self
                .compute_range(site, operand)
                .is_subset_of(Interval::new((*low).into(), (*high).into())),
            other => self.can_node_fail(site, other),
        };
        expr.iter_nodes().any(can_node_fail)
    }
}
