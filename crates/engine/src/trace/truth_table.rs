//! The values of propositions along a run, in two bits each.

use fixedbitset::FixedBitSet;

use super::RecordedTrace;
use crate::ir::Expr;
use crate::ir::interpreter::Interpreter;

pub struct TruthTable {
    pub state_count: usize,
    /// For each proposition, the set of states in which it is false and the set in which it is
    /// true.
    columns: Vec<[FixedBitSet; 2]>,
}

impl TruthTable {
    pub fn new<'e>(
        interpreter: &Interpreter,
        run: &RecordedTrace,
        propositions: impl IntoIterator<Item = &'e Expr>,
    ) -> TruthTable {
        let (propositions, state_count) = (Vec::from_iter(propositions), run.count_states());
        let empty = FixedBitSet::with_capacity(state_count);
        let mut columns = vec![[empty.clone(), empty]; propositions.len()];
        let mut position = 0;
        run.visit_states(interpreter, |state| {
            for (column, proposition) in columns.iter_mut().zip(&propositions) {
                if let Ok(value) = interpreter.evaluate_global_expr(state, proposition) {
                    column[usize::from(value != 0)].insert(position);
                }
            }
            position += 1;
        });
        TruthTable { state_count, columns }
    }

    /// Returns the value of `proposition` in the state at `position`, or `None` for a run-time
    /// error.
    pub fn get_value(&self, position: usize, proposition: usize) -> Option<bool> {
        let [is_false, is_true] = self.columns[proposition].each_ref().map(|set| set[position]);
        (is_false || is_true).then_some(is_true)
    }

    pub fn is_true(&self, position: usize, proposition: usize) -> bool {
        self.columns[proposition][1][position]
    }
}
