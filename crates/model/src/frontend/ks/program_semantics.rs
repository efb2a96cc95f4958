//! The transition semantics C(l, P, l′) of a labelled program.
//!
//! The translation follows Clarke, Grumberg and Peled, *Model Checking*, chapter 2, except that
//! `wait` and `lock` block instead of spinning. Both the IR and the printed formula derive from it.

use super::{
    InitialCondition, KsDocument, KsProgram, KsRelation, KsStatement, KsStatementKind, KsTerm,
    KsType,
};

/// One disjunct of the transition formula.
pub struct ProgramTransition<'a> {
    pub thread: usize,
    pub statement: &'a KsStatement,
    /// Program points of `thread`. `None` means that the thread waits for its branches.
    pub from: Option<usize>,
    pub to: Option<usize>,
    pub guard: Option<KsTerm>,
    pub assignment: Option<&'a (usize, KsTerm)>,
    /// The threads that start if `to` is `None`, or that must have terminated if `from` is `None`.
    pub branches: &'a [usize],
}

impl KsProgram {
    pub fn list_transitions(&self) -> Vec<ProgramTransition<'_>> {
        let mut transitions = Vec::new();
        self.translate_block(
            0,
            &self.threads[0].body,
            self.threads[0].get_exit_point(),
            &mut transitions,
        );
        transitions
    }

    /// Appends C(l, `block`, `exit`) to `transitions`, where l is the point of the first statement.
    fn translate_block<'a>(
        &'a self,
        thread: usize,
        block: &'a [KsStatement],
        exit: usize,
        transitions: &mut Vec<ProgramTransition<'a>>,
    ) {
        let entry =
            |block: &[KsStatement], exit: usize| block.first().map_or(exit, |first| first.point);
        for (index, statement) in block.iter().enumerate() {
            let (current_point, next) = (statement.point, entry(&block[index + 1..], exit));
            let step = |to: usize, guard: Option<KsTerm>| ProgramTransition {
                thread,
                statement,
                from: Some(current_point),
                to: Some(to),
                guard,
                assignment: None,
                branches: &[],
            };
            let test = |condition: &KsTerm, then: usize, otherwise: usize| {
                [
                    step(then, Some(condition.clone())),
                    step(otherwise, Some(condition.clone().into_negation())),
                ]
            };
            match &statement.kind {
                KsStatementKind::Simple { guard, assignment } => {
                    transitions.push(ProgramTransition {
                        assignment: assignment.as_ref(),
                        ..step(next, guard.clone())
                    });
                }
                KsStatementKind::If(condition, then, otherwise) => {
                    transitions.extend(test(condition, entry(then, next), entry(otherwise, next)));
                    self.translate_block(thread, then, next, transitions);
                    self.translate_block(thread, otherwise, next, transitions);
                }
                KsStatementKind::While(condition, body) => {
                    transitions.extend(test(condition, entry(body, current_point), next));
                    self.translate_block(thread, body, current_point, transitions);
                }
                KsStatementKind::Cobegin(branches, _) => {
                    transitions.push(ProgramTransition { to: None, branches, ..step(next, None) });
                    for &branch in branches {
                        self.translate_block(
                            branch,
                            &self.threads[branch].body,
                            self.threads[branch].get_exit_point(),
                            transitions,
                        );
                    }
                    transitions.push(ProgramTransition {
                        from: None,
                        branches,
                        ..step(next, None)
                    });
                }
            }
        }
    }

    /// Returns the program as S0 and R over the variables and pcs of `document`.
    pub fn to_relation(&self, document: &KsDocument) -> KsRelation {
        let is_at_point = |thread: usize, primed: bool, point: Option<usize>| {
            document.create_value_test(
                self.threads[thread].pc_variable,
                primed,
                self.threads[thread].get_pc_value(point),
            )
        };
        let disjunct = |transition: ProgramTransition| {
            let ProgramTransition { thread, from, to, branches, .. } = transition;
            let mut parts = vec![is_at_point(thread, false, from)];
            let joined = branches.iter().filter(|_| from.is_none());
            parts.extend(joined.map(|&branch| {
                is_at_point(branch, false, Some(self.threads[branch].get_exit_point()))
            }));
            parts.push(is_at_point(thread, true, to));
            parts.extend(branches.iter().map(|&branch| is_at_point(branch, true, from.map(|_| 0))));
            parts.extend(transition.guard.iter().flat_map(KsTerm::as_conjuncts).cloned());
            parts.extend(transition.assignment.map(|(variable, value)| {
                KsTerm::new_equation(KsTerm::Next(*variable), value.clone())
            }));
            let updated_threads = [&thread]
                .into_iter()
                .chain(branches)
                .map(|&thread| self.threads[thread].pc_variable);
            let variables = updated_threads
                .chain(transition.assignment.map(|assignment| assignment.0))
                .collect();
            parts.push(KsTerm::Same { is_complement: true, variables });
            (KsTerm::Conjunction(parts.into()), transition.statement.source.span)
        };
        let pcs = (0..self.threads.len())
            .map(|thread| is_at_point(thread, false, (thread == 0).then_some(0)));
        let initial =
            KsTerm::new_junction(true, self.initial.term.as_conjuncts().iter().cloned().chain(pcs));
        let mut transitions: Vec<_> = self.list_transitions().into_iter().map(disjunct).collect();
        transitions.extend(
            transitions.is_empty().then_some((KsTerm::Constant(0, KsType::Boolean), self.span)),
        );
        KsRelation {
            initial: InitialCondition { term: initial, span: self.initial.span },
            transitions,
            end: is_at_point(0, false, Some(self.threads[0].get_exit_point())),
        }
    }
}
