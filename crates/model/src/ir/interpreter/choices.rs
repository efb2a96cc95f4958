//! Enumerates the values of an edge's nondeterministic choices.

use smallvec::SmallVec;

use super::evaluate::EvaluationScope;
use super::{Fault, Interpreter, State};
use crate::ir::Choice;

/// A value for each choice, or `None` if evaluating the choices overflowed.
pub(super) type ChoiceValues = Option<Vec<i32>>;
type ChoiceCombinations = SmallVec<[ChoiceValues; 1]>;

impl Interpreter<'_> {
    /// Returns every combination of values for `choices`, in lexicographic order.
    pub(super) fn list_combinations(
        &self,
        state: &State,
        scope: EvaluationScope,
        choices: &[Choice],
    ) -> Result<ChoiceCombinations, Fault> {
        let mut combinations = ChoiceCombinations::new();
        self.extend_combinations(state, scope, choices, &mut Vec::new(), &mut combinations)?;
        Ok(combinations)
    }

    /// Appends to `combinations` every combination that starts with `chosen`.
    fn extend_combinations(
        &self,
        state: &State,
        scope: EvaluationScope,
        choices: &[Choice],
        chosen: &mut Vec<i32>,
        combinations: &mut ChoiceCombinations,
    ) -> Result<(), Fault> {
        let Some(choice) = choices.get(chosen.len()) else {
            combinations.push(Some(chosen.clone()));
            return Ok(());
        };
        let evaluate_choice = |expr, chosen: &[i32], combinations: &mut ChoiceCombinations| {
            let result =
                self.evaluate_expr(state, EvaluationScope { choice_values: chosen, ..scope }, expr);
            if result == Err(Fault::Overflow) {
                combinations.push(None);
                return Ok(None);
            }
            result.map(Some)
        };
        let Some(low) = evaluate_choice(&choice.low, chosen, combinations)? else { return Ok(()) };
        let Some(high) = evaluate_choice(&choice.high, chosen, combinations)? else {
            return Ok(());
        };
        for candidate in low..=high {
            chosen.push(candidate);
            if evaluate_choice(&choice.condition, chosen, combinations)?
                .is_some_and(|condition_value| condition_value != 0)
            {
                self.extend_combinations(state, scope, choices, chosen, combinations)?;
            }
            chosen.pop();
        }
        Ok(())
    }
}
