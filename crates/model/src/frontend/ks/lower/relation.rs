//! Lowers a relation to edges whose choices execute the solver's plans.
//!
//! Invariant: an edge assigns only after all its choices are made, and assigns only constants and
//! chosen values, so every term is evaluated in the current state.

use super::expressions::{
    DirectAccess, VariableAccess, add_guard, create_conditional, load_variable, lower_term,
    may_overflow,
};
use super::{add_single_process, add_statement, create_empty_edge, diagnose_solve_error};
use crate::frontend::MAX_NESTING_DEPTH;
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::ks::solve::{RelationSolver, SolverError, SolverPlan, SolverStep};
use crate::frontend::ks::{KsDocument, KsPrinter, KsRelation, KsTerm};
use crate::frontend::operator::build_balanced_tree;
use crate::ir::{
    self, Action, BinaryOp, Choice, Edge, Expr, IrModel, LValue, LocationId, StatementId, UnaryOp,
    VariableId,
};

/// The maximum number of edges for one disjunct. Independent cases multiply the edge count, so
/// above this limit they become choices within an edge.
const MAX_EDGES_PER_DISJUNCT: usize = 16;
/// The cost of an IR node, in units of the solver's work limit.
const NODE_WORK: usize = 16;

pub fn lower_relation(
    document: &KsDocument,
    relation: &KsRelation,
    model: &mut IrModel,
) -> FrontendResult<()> {
    let unknowns: Vec<usize> = (0..document.variables.len()).collect();
    let (mut solver, mut edges, mut excluded) =
        (RelationSolver::new(&document.variables), Vec::new(), Vec::new());
    for (term, span) in &relation.transitions {
        let text = KsPrinter::from_document(document).format_term(term);
        let statement =
            add_statement(model, ir::Statement { span: *span, text, is_implicit: false });
        let mut add_edges = || {
            let Some(plan) = solver.create_plan(term, &excluded, &unknowns)? else { return Ok(()) };
            for plan in flatten_cases(plan, &mut solver)? {
                let edge = RelationEdgeBuilder::new(document, statement).build_edge(&plan);
                solver.consume_work_budget(
                    unknowns.len()
                        + NODE_WORK * edge.iter_operands().flat_map(Expr::iter_nodes).count(),
                )?;
                if edge.choices.len() > MAX_NESTING_DEPTH {
                    return Err(SolverError::TooLarge);
                }
                edges.push(edge);
            }
            Ok(())
        };
        add_edges().map_err(|cause| diagnose_solve_error(document, cause, Some(*span), true))?;
        excluded.extend((!term.has_primes()).then(|| term.clone()));
    }
    add_single_process(
        model,
        "R",
        edges,
        lower_term(document, &relation.end, &mut DirectAccess).expr,
    );
    Ok(())
}

/// Returns plans with fewer nested cases whose solutions together are those of `plan`.
fn flatten_cases(
    plan: SolverPlan,
    solver: &mut RelationSolver,
) -> Result<Vec<SolverPlan>, SolverError> {
    let (mut pending, mut finished) = (vec![plan], Vec::new());
    while let Some(plan) = pending.pop() {
        let is_below_limit = pending.len() + finished.len() < MAX_EDGES_PER_DISJUNCT;
        let mut steps = plan.iter().enumerate();
        match steps.find(|(_, step)| matches!(step, SolverStep::Cases(..))) {
            Some((step_index, SolverStep::Cases(_, cases)))
                if is_below_limit || step_index + 1 == plan.len() =>
            {
                solver.consume_work_budget(cases.len() * plan.len())?;
                pending.extend(
                    cases
                        .iter()
                        .rev()
                        .map(|case| [&plan[..step_index], case, &plan[step_index + 1..]].concat()),
                );
            }
            _ => finished.push(plan),
        }
    }
    Ok(finished)
}

struct RelationEdgeBuilder<'a> {
    document: &'a KsDocument,
    edge: Edge,
    /// The conditions added since the last choice.
    tests: Vec<Expr>,
    next_values: Vec<Expr>,
    /// Within a case, the condition that this case is selected. Choices in other cases are fixed at
    /// 0.
    case_condition: Option<Expr>,
}

impl VariableAccess for RelationEdgeBuilder<'_> {
    fn load_next(&mut self, variable: usize) -> Expr {
        self.next_values[variable].clone()
    }
}

impl<'a> RelationEdgeBuilder<'a> {
    fn new(document: &'a KsDocument, statement: StatementId) -> RelationEdgeBuilder<'a> {
        let next = (0..document.variables.len()).map(load_variable).collect();
        RelationEdgeBuilder {
            document,
            edge: create_empty_edge(LocationId(0), statement),
            tests: Vec::new(),
            next_values: next,
            case_condition: None,
        }
    }

    fn build_edge(mut self, plan: &[SolverStep]) -> Edge {
        self.lower_plan(plan);
        self.flush_tests();
        let changed = self
            .next_values
            .into_iter()
            .enumerate()
            .filter(|(variable, value)| *value != load_variable(*variable));
        let assign =
            |(variable, value)| Action::Assign(LValue::from_scalar(VariableId(variable)), value);
        Edge { actions: changed.map(assign).collect(), ..self.edge }
    }

    fn flush_tests(&mut self) {
        let mut tests = std::mem::take(&mut self.tests);
        if let Some(last) = self.edge.choices.last_mut() {
            last.condition = build_balanced_tree(BinaryOp::And, tests);
            return;
        }
        let overflowing_tests =
            tests.split_off(tests.iter().position(may_overflow).unwrap_or(tests.len()));
        for tests in [tests, overflowing_tests].into_iter().filter(|tests| !tests.is_empty()) {
            add_guard(&mut self.edge, build_balanced_tree(BinaryOp::And, tests));
        }
    }

    fn add_test(&mut self, condition: Expr) {
        let inactive = self
            .case_condition
            .iter()
            .map(|active| Expr::build_unary(UnaryOp::Not, active.clone()));
        self.tests.push(build_balanced_tree(BinaryOp::Or, inactive.chain([condition]).collect()));
    }

    fn add_choice(&mut self, low: Expr, high: Expr) -> Expr {
        self.flush_tests();
        let [low, high] = [low, high].map(|bound| match &self.case_condition {
            Some(active) => create_conditional(active.clone(), bound, Expr::Constant(0)),
            None => bound,
        });
        self.edge.choices.push(Choice { low, high, condition: Expr::TRUE });
        Expr::ChoiceValue(self.edge.choices.len() - 1)
    }

    /// Returns an expression for `value` that can be reused without evaluating `value` again.
    fn bind_value(&mut self, value: Expr) -> Expr {
        if matches!(value, Expr::Constant(_) | Expr::ChoiceValue(_)) {
            value
        } else {
            self.add_choice(value.clone(), value)
        }
    }

    /// Returns the tightest bound among `domain_bound` and `terms`. `looser` is the comparison that
    /// holds when its left operand is the looser bound.
    fn lower_tightest_bound(
        &mut self,
        domain_bound: i32,
        terms: &[KsTerm],
        looser: BinaryOp,
    ) -> Expr {
        terms.iter().fold(Expr::Constant(domain_bound), |bound, term| {
            let term = lower_term(self.document, term, self).expr;
            let (bound, new) = (self.bind_value(bound), self.bind_value(term));
            match Expr::build_binary(looser, bound.clone(), new.clone()) {
                Expr::Constant(0) => bound,
                Expr::Constant(_) => new,
                test => create_conditional(test, new, bound),
            }
        })
    }

    fn lower_plan(&mut self, plan: &[SolverStep]) {
        for step in plan {
            match step {
                SolverStep::Test(condition) => {
                    let condition = lower_term(self.document, condition, self).expr;
                    self.add_test(condition);
                }
                SolverStep::Assign(variable, term) if *term == KsTerm::Current(*variable) => {
                    self.next_values[*variable] = load_variable(*variable)
                }
                SolverStep::Assign(variable, term) => {
                    let (value, domain) = (
                        lower_term(self.document, term, self),
                        self.document.variables[*variable].domain,
                    );
                    let bounds = [
                        (value.low < domain.low.into(), BinaryOp::GreaterOrEqual, domain.low),
                        (value.high > domain.high.into(), BinaryOp::LessOrEqual, domain.high),
                    ];
                    self.next_values[*variable] = self.bind_value(value.expr);
                    for (_, relation, bound) in bounds.into_iter().filter(|bound| bound.0) {
                        self.add_test(Expr::build_binary(
                            relation,
                            self.next_values[*variable].clone(),
                            Expr::Constant(bound),
                        ));
                    }
                }
                SolverStep::Enumerate { variable, lows, highs } => {
                    let domain = self.document.variables[*variable].domain;
                    let low = self.lower_tightest_bound(domain.low, lows, BinaryOp::Less);
                    let high = self.lower_tightest_bound(domain.high, highs, BinaryOp::Greater);
                    self.next_values[*variable] = self.add_choice(low, high);
                }
                SolverStep::Cases(variables, cases) => self.lower_cases(variables, cases),
            }
        }
    }

    /// Emits a choice among `cases` and the choices of every case, then sets `variables` to their
    /// values in the selected case.
    fn lower_cases(&mut self, variables: &[usize], cases: &[SolverPlan]) {
        let (outer, selector) = (
            self.case_condition.clone(),
            self.add_choice(Expr::Constant(0), Expr::Constant(cases.len() as i32 - 1)),
        );
        let mut values = vec![Vec::new(); variables.len()];
        for (case_index, case) in cases.iter().enumerate() {
            self.case_condition = Some(self.bind_value(Expr::build_binary(
                BinaryOp::Equal,
                selector.clone(),
                Expr::Constant(case_index as i32),
            )));
            self.lower_plan(case);
            self.case_condition = outer.clone();
            values
                .iter_mut()
                .zip(variables)
                .for_each(|(values, &variable)| values.push(self.next_values[variable].clone()));
        }
        for (&variable, values) in variables.iter().zip(values) {
            self.next_values[variable] =
                self.bind_value(create_selection_tree(&selector, 0, &values));
        }
    }
}

/// Returns a binary decision tree that evaluates to `values[selector - first]`.
fn create_selection_tree(selector: &Expr, first: usize, values: &[Expr]) -> Expr {
    if values.iter().all(|value| *value == values[0]) {
        return values[0].clone();
    }
    let (lower, upper) = values.split_at(values.len() / 2);
    let middle = first + lower.len();
    let is_lower =
        Expr::build_binary(BinaryOp::Less, selector.clone(), Expr::Constant(middle as i32));
    create_conditional(
        is_lower,
        create_selection_tree(selector, first, lower),
        create_selection_tree(selector, middle, upper),
    )
}
