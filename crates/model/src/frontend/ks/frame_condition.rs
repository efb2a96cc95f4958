//! Resolves the frame conditions (`same`) of a relation, and detects disjuncts that can never be
//! taken.
//!
//! In the textbook V excludes the program counters, so `pc' = l1 and same(V)` is a transition. Read
//! literally it is unsatisfiable, and properties would hold for lack of transitions. Every other
//! assignment to a variable that a conjoined `same` keeps is reported.

use std::collections::{BTreeMap, BTreeSet};

use super::solve::SatisfiabilityChecker;
use super::term::KsOperator;
use super::{KsDocument, KsPrinter, KsTerm};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::DiagnosticSink;
use crate::ir::BinaryOp;

pub struct FrameResolver<'a, 'd> {
    document: &'a KsDocument,
    diagnostics: &'a mut DiagnosticSink<'d>,
    checker: SatisfiabilityChecker<'a>,
}

/// A conjunction that encloses the term being resolved.
struct ConjunctionScope<'t> {
    /// The conjunction of the conjuncts without primes.
    guard: KsTerm,
    /// The program counters that are assigned in every case.
    assigned_counters: Vec<usize>,
    constraints: Vec<NextStateConstraint<'t>>,
    outer: Option<&'t ConjunctionScope<'t>>,
}

/// A comparison or literal with primed variables, other than `x' = x`.
struct NextStateConstraint<'t> {
    term: &'t KsTerm,
    primed_variables: Vec<usize>,
    /// Whether `term` is a conjunct itself, as opposed to one case of a conjunct.
    is_unconditional: bool,
    /// Whether the conjunct that contains `term` also contains a `same`.
    has_own_frame: bool,
}

impl<'a, 'd> FrameResolver<'a, 'd> {
    pub fn new(document: &'a KsDocument, diagnostics: &'a mut DiagnosticSink<'d>) -> Self {
        let checker = SatisfiabilityChecker::new(&document.variables);
        FrameResolver { document, diagnostics, checker }
    }

    /// Returns `disjunct` with the program counters that it assigns excluded from each `same(V)`.
    /// Reports the other conflicts with a `same` at `span`.
    pub fn resolve_disjunct(&mut self, disjunct: &KsTerm, span: Span) -> KsTerm {
        self.resolve_term(disjunct, span, None, false)
    }

    /// `is_conjunct` is whether `term` belongs directly to the conjunction of `scope`.
    fn resolve_term(
        &mut self,
        term: &KsTerm,
        span: Span,
        scope: Option<&ConjunctionScope>,
        is_conjunct: bool,
    ) -> KsTerm {
        let mut resolve_case = |case: &KsTerm| self.resolve_term(case, span, scope, false);
        match term {
            KsTerm::Disjunction(cases) => {
                KsTerm::Disjunction(cases.iter().map(resolve_case).collect())
            }
            KsTerm::If(parts) => KsTerm::If(
                [parts[0].clone(), resolve_case(&parts[1]), resolve_case(&parts[2])].into(),
            ),
            KsTerm::Binary(KsOperator::Implies, premise, conclusion) => KsTerm::Binary(
                KsOperator::Implies,
                premise.clone(),
                resolve_case(conclusion).into(),
            ),
            KsTerm::Conjunction(parts) if contains_frame(term) => {
                let inner = (!is_conjunct).then(|| self.create_scope(term, scope));
                let scope = inner.as_ref().or(scope);
                KsTerm::Conjunction(
                    parts.iter().map(|part| self.resolve_term(part, span, scope, true)).collect(),
                )
            }
            KsTerm::Same { is_complement, variables } => {
                let scopes = || std::iter::successors(scope, |scope| scope.outer);
                let (mut listed, mut listed_set) =
                    (variables.to_vec(), BTreeSet::from_iter(variables.iter().copied()));
                if *is_complement {
                    let counters = scopes().flat_map(|scope| &scope.assigned_counters);
                    listed.extend(counters.filter(|&&counter| listed_set.insert(counter)));
                }
                let is_kept = |variable: &usize| listed_set.contains(variable) != *is_complement;
                for (depth, scope) in scopes().enumerate() {
                    let is_adjacent = is_conjunct && depth == 0;
                    for constraint in &scope.constraints {
                        if (is_adjacent || !constraint.has_own_frame)
                            && constraint.primed_variables.iter().all(is_kept)
                        {
                            self.report_conflict(
                                constraint,
                                scope,
                                is_adjacent,
                                *is_complement,
                                span,
                            );
                        }
                    }
                }
                KsTerm::Same { is_complement: *is_complement, variables: listed.into() }
            }
            _ => term.clone(),
        }
    }

    fn create_scope<'t>(
        &self,
        conjunction: &'t KsTerm,
        outer: Option<&'t ConjunctionScope<'t>>,
    ) -> ConjunctionScope<'t> {
        let (primed, unprimed): (Vec<_>, Vec<_>) =
            list_conjuncts(conjunction).into_iter().partition(|term| term.has_primes());
        let mut constraints = Vec::new();
        for conjunct in primed {
            let has_own_frame = contains_frame(conjunct);
            for term in list_positive_atoms(conjunct) {
                let primed_variables = list_primed_variables(term);
                if !primed_variables.is_empty() && !is_identity_equation(term) {
                    let is_unconditional = std::ptr::eq(term, conjunct);
                    constraints.push(NextStateConstraint {
                        term,
                        primed_variables,
                        is_unconditional,
                        has_own_frame,
                    });
                }
            }
        }
        let assigned = find_assigned_variables(conjunction).into_iter();
        ConjunctionScope {
            guard: KsTerm::new_junction(true, unprimed.into_iter().cloned()),
            assigned_counters: assigned.filter(|&variable| self.is_counter(variable)).collect(),
            constraints,
            outer,
        }
    }

    /// Reports `constraint` of `scope`, whose primed variables are all preserved by a `same`.
    ///
    /// `is_adjacent` is whether the `same` is a conjunct of `scope`. Otherwise `constraint` may be
    /// an intended restriction on all cases, such as `x' >= 0`, so a stricter test applies.
    /// `is_complement` is whether the `same` is of the form `same(V …)`.
    fn report_conflict(
        &mut self,
        constraint: &NextStateConstraint,
        scope: &ConjunctionScope,
        is_adjacent: bool,
        is_complement: bool,
        span: Span,
    ) {
        let NextStateConstraint { term, is_unconditional, .. } = *constraint;
        let variable = constraint.primed_variables[0];
        let is_assignment = find_assignment_target(term).is_some();
        let is_equation = is_assignment && matches!(term, KsTerm::Binary(..));
        let is_suspicious = is_adjacent || (is_equation && is_complement);
        let (is_error, cause) = if is_unconditional && self.requires_change(term, &scope.guard) {
            (true, "is unsatisfiable: it changes")
        } else if is_adjacent && (is_equation || (is_assignment && is_unconditional)) {
            (true, if is_unconditional { "assigns" } else { "assigns, in some cases," })
        } else if is_suspicious && self.is_counter(variable) {
            (true, "constrains, but does not always assign,")
        } else if is_adjacent || (is_suspicious && is_unconditional) {
            (false, "constrains the next value of")
        } else {
            return;
        };
        let name = KsPrinter::from_document(self.document).format_variable(variable);
        let message = format!("this disjunct {cause} `{name}`, which `same` keeps unchanged");
        let diagnostic = match is_error {
            true => Diagnostic::new_error(span, message),
            false => Diagnostic::new_warning(span, message),
        };
        self.diagnostics.report_diagnostic(diagnostic.with_help(format!(
            "to let `{name}` change, exclude it as in `same(V \\ {{{name}}})`; to test its \
             current value, remove the prime"
        )));
    }

    /// Returns whether `constraint` provably fails under a satisfiable `guard` if no variable
    /// changes.
    fn requires_change(&mut self, constraint: &KsTerm, guard: &KsTerm) -> bool {
        let unprimed = constraint.map_leaves(&|leaf| match *leaf {
            KsTerm::Next(variable) => KsTerm::Current(variable),
            _ => leaf.clone(),
        });
        let mut conjuncts = list_conjuncts(guard);
        conjuncts.push(&unprimed);
        self.checker.is_unsatisfiable(&conjuncts)
            && !self.checker.is_unsatisfiable(&conjuncts[..conjuncts.len() - 1])
    }

    /// Warns of each span in `cases` whose terms with primes are all provably unsatisfiable. A span
    /// has several terms if it is inside a quantifier.
    pub fn report_unsatisfiable_cases(&mut self, cases: &[(KsTerm, Span)]) {
        let mut results = BTreeMap::new();
        for (term, span) in cases.iter().filter(|(term, _)| term.has_primes()) {
            let result = results.entry((span.start, span.end)).or_insert((*span, true));
            result.1 = result.1 && self.is_unsatisfiable(term);
        }
        for (span, _) in results.into_values().filter(|result| result.1) {
            let help = "check for a missing prime, or a value outside a variable's domain";
            let warning = Diagnostic::new_warning(span, "this disjunct is unsatisfiable");
            self.diagnostics.report_diagnostic(warning.with_help(help));
        }
    }

    /// Returns whether `case`, whose frame conditions are unresolved, is provably unsatisfiable.
    fn is_unsatisfiable(&mut self, case: &KsTerm) -> bool {
        let conjuncts = list_conjuncts(case);
        let is_kept = |variable: &usize| {
            conjuncts.iter().any(|conjunct| match conjunct {
                KsTerm::Same { is_complement: false, variables } => variables.contains(variable),
                KsTerm::Same { variables, .. } => {
                    !variables.contains(variable) && !self.is_counter(*variable)
                }
                _ => false,
            })
        };
        let equations: Vec<KsTerm> = list_primed_variables(case)
            .into_iter()
            .filter(is_kept)
            .map(|variable| KsTerm::new_equation(KsTerm::Next(variable), KsTerm::Current(variable)))
            .collect();
        let conjuncts: Vec<&KsTerm> = conjuncts.into_iter().chain(&equations).collect();
        self.checker.is_unsatisfiable(&conjuncts)
    }

    /// Returns whether `variable` is a program counter: named like `pc`, `pc1`, `pc_a` or `pcA`.
    fn is_counter(&self, variable: usize) -> bool {
        let name = &self.document.variables[variable].name;
        let suffix = name.strip_prefix("pc").or_else(|| name.strip_prefix("PC"));
        suffix.is_some_and(|suffix| !suffix.starts_with(|first: char| first.is_ascii_lowercase()))
    }
}

fn contains_frame(term: &KsTerm) -> bool {
    term.iter_nodes().any(|node| matches!(node, KsTerm::Same { .. }))
}

/// Returns the operands of the nested conjunctions in `term`.
fn list_conjuncts(term: &KsTerm) -> Vec<&KsTerm> {
    match term {
        KsTerm::Conjunction(parts) => parts.iter().flat_map(list_conjuncts).collect(),
        _ => vec![term],
    }
}

/// Returns the maximal subterms of `term` below its conjunctions, disjunctions, branches and
/// conclusions.
fn list_positive_atoms(term: &KsTerm) -> Vec<&KsTerm> {
    match term {
        KsTerm::Conjunction(parts) | KsTerm::Disjunction(parts) => {
            parts.iter().flat_map(list_positive_atoms).collect()
        }
        KsTerm::If(parts) => parts[1..].iter().flat_map(list_positive_atoms).collect(),
        KsTerm::Binary(KsOperator::Implies, _, conclusion) => list_positive_atoms(conclusion),
        _ => vec![term],
    }
}

/// Returns the distinct variables that occur primed in `term`, in order of occurrence.
fn list_primed_variables(term: &KsTerm) -> Vec<usize> {
    let mut seen = BTreeSet::new();
    let get_new_variable = |node: &KsTerm| match *node {
        KsTerm::Next(variable) if seen.insert(variable) => Some(variable),
        _ => None,
    };
    term.iter_nodes().filter_map(get_new_variable).collect()
}

/// Returns whether `term` is `x' = x` or `x = x'`.
fn is_identity_equation(term: &KsTerm) -> bool {
    let KsTerm::Binary(KsOperator::Builtin(BinaryOp::Equal), left, right) = term else {
        return false;
    };
    matches!(
        (&**left, &**right),
        (KsTerm::Next(first), KsTerm::Current(second)) | (KsTerm::Current(first), KsTerm::Next(second))
            if first == second
    )
}

/// Returns `x` if `term` is `x'`, `not x'`, `x' = e`, or `e = x'` with no prime in `e`.
fn find_assignment_target(term: &KsTerm) -> Option<usize> {
    let target = match term {
        KsTerm::Binary(KsOperator::Builtin(BinaryOp::Equal), left, _) if left.has_primes() => left,
        KsTerm::Binary(KsOperator::Builtin(BinaryOp::Equal), _, operand) | KsTerm::Not(operand) => {
            operand
        }
        _ => term,
    };
    if let KsTerm::Next(variable) = *target { Some(variable) } else { None }
}

/// Returns the variables that are assigned in every case of `term`.
fn find_assigned_variables(term: &KsTerm) -> BTreeSet<usize> {
    let intersect = |cases: &[KsTerm]| {
        let sets = cases.iter().map(find_assigned_variables);
        sets.reduce(|left, right| &left & &right).unwrap_or_default()
    };
    match term {
        KsTerm::Conjunction(parts) => parts.iter().flat_map(find_assigned_variables).collect(),
        KsTerm::Disjunction(parts) => intersect(parts),
        KsTerm::If(parts) => intersect(&parts[1..]),
        _ => find_assignment_target(term).into_iter().collect(),
    }
}
