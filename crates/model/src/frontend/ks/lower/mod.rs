//! Lowers a [`KsDocument`] to IR. Except for a graph, the IR has the document's variables in order.

mod expressions;
mod graph;
mod program;
mod relation;

use super::solve::{
    MAX_TRIES, RelationSolver, SolutionEnumerationError, SolverError, enumerate_solutions,
};
use super::{
    InitialCondition, KsAtom, KsBody, KsDocument, KsDomain, KsPrinter, KsProperty, KsTerm, KsType,
};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::ir::{
    self, Edge, Enumeration, EnumerationId, Expr, IrModel, Location, LocationId, NamedFormula,
    ProcessType, ProcessTypeId, Proposition, ScalarType, StatementId, ValueNotation, VariableId,
};
use expressions::{DirectAccess, VariableAccess, lower_term};

pub struct LoweredDocument {
    pub model: IrModel,
    /// For a relation or a program, the expression that reads each document variable in a state.
    pub variables: Vec<Expr>,
}

pub fn lower_document(document: &KsDocument) -> FrontendResult<LoweredDocument> {
    let enumerations =
        document.enumerations.iter().map(|names| Enumeration { names: names.clone() });
    let mut model = IrModel { enumerations: enumerations.collect(), ..IrModel::default() };
    let mut variables = Vec::new();
    match &document.body {
        KsBody::Graph(graph) => graph::lower_graph(document, graph, &mut model),
        KsBody::Relation(relation) => {
            declare_variables(document, &mut model);
            add_initial_states(document, &relation.initial, &[], &mut model)?;
            relation::lower_relation(document, relation, &mut model)?;
            variables = lower_observables(document, &mut DirectAccess, &mut model);
        }
        KsBody::Program(program) => {
            let pcs: Vec<usize> = program.threads.iter().map(|thread| thread.pc_variable).collect();
            declare_variables(document, &mut model);
            add_initial_states(document, &program.initial, &pcs, &mut model)?;
            variables = lower_observables(
                document,
                &mut program::lower_program(document, program, &mut model),
                &mut model,
            );
        }
    }
    Ok(LoweredDocument { model, variables })
}

fn declare_variables(document: &KsDocument, model: &mut IrModel) {
    let variables = document.variables.iter().enumerate();
    model.variables = variables
        .map(|(index, variable)| {
            create_global_variable(
                KsPrinter::from_document(document).format_variable(index),
                variable.domain,
            )
        })
        .collect();
}

fn create_global_variable(name: String, KsDomain { kind, low, high }: KsDomain) -> ir::Variable {
    let magnitude = |value: i32| 32 - (if value < 0 { !value } else { value }).leading_zeros();
    let bits = (magnitude(low).max(magnitude(high)) + u32::from(low < 0)).max(1) as u8;
    let notation = match kind {
        KsType::Number => ValueNotation::Number,
        KsType::Boolean => ValueNotation::Boolean,
        KsType::Enumeration(id) => ValueNotation::Enumeration(EnumerationId(id)),
    };
    ir::Variable {
        name,
        scalar_type: ScalarType { bit_count: bits, is_signed: low < 0, notation },
        dimensions: Vec::new(),
        owner: None,
        is_transient: false,
    }
}

/// Sets the initial states of `model` to the valuations of all variables except `pcs` that satisfy
/// `initial`.
fn add_initial_states(
    document: &KsDocument,
    initial: &InitialCondition,
    pcs: &[usize],
    model: &mut IrModel,
) -> FrontendResult<()> {
    let create_error = |message: String| {
        Box::new(Diagnostic::new_error(
            initial.span.or(document.variables.first().and_then(|variable| variable.span)),
            message,
        ))
    };
    if initial
        .term
        .iter_nodes()
        .any(|term| matches!(term, KsTerm::Current(variable) if pcs.contains(variable)))
    {
        return Err(create_error(
            "a program starts at its first statement: `init` cannot name a pc or a label".into(),
        ));
    }
    let unknowns: Vec<usize> =
        (0..document.variables.len()).filter(|variable| !pcs.contains(variable)).collect();
    let plan = RelationSolver::new(&document.variables).create_plan(
        &initial.term.to_primed(),
        &[],
        &unknowns,
    );
    let plan = plan.map_err(|cause| diagnose_solve_error(document, cause, initial.span, false))?;
    let create_empty_error = || {
        create_error("there is no initial state: no values within the domains satisfy `init`, so S0 is empty".into())
    };
    let plan = plan.ok_or_else(create_empty_error)?;
    if document.variables.is_empty() {
        return if initial.term.evaluate_in_state(&|_| 0) == Ok(1) {
            Ok(())
        } else {
            Err(create_empty_error())
        };
    }
    let columns = enumerate_solutions(&plan, &document.variables).map_err(|cause| {
        create_error(match cause {
            SolutionEnumerationError::Fault(fault) => {
                format!("`init` cannot be evaluated: {fault}")
            }
            SolutionEnumerationError::SolutionLimit(limit) => {
                format!("there are more than {limit} initial states")
            }
            SolutionEnumerationError::StepLimit => {
                format!("enumerating the solutions of `init` exceeds {MAX_TRIES} steps")
            }
        })
    })?;
    if columns[0].is_empty() {
        return Err(create_empty_error());
    }
    let columns = columns.into_iter().enumerate().filter(|(variable, _)| !pcs.contains(variable));
    model.initial_values =
        columns.map(|(variable, values)| (VariableId(variable), values.into())).collect();
    Ok(())
}

/// Returns the diagnostic for `cause`, in a disjunct of R if `primed` and otherwise in S0.
fn diagnose_solve_error(
    document: &KsDocument,
    cause: SolverError,
    span: Option<Span>,
    primed: bool,
) -> Box<Diagnostic> {
    let SolverError::Unbounded(variable) = cause else {
        return Diagnostic::new_error(
            span,
            "the formula is too large: its size or number of cases exceeds the solver's limit",
        )
        .into();
    };
    let (name, declared) = (
        KsPrinter::from_document(document).format_variable(variable),
        document.variables[variable].span,
    );
    let (message, help) = match primed {
        true => (
            format!("`{name}'` is unbounded, and R leaves it free here"),
            format!(
                "add `same({name})`, constrain `{name}'` with an equation or with lower and upper bounds, or declare `{name}` with a range"
            ),
        ),
        false => (
            format!("`{name}` is unbounded, and `init` leaves it free"),
            format!(
                "constrain `{name}` with an equation or with lower and upper bounds in `init`, or declare it with a range"
            ),
        ),
    };
    Diagnostic::new_error(span.or(declared), message).with_help(help).into()
}

fn add_properties(document: &KsDocument, access: &mut impl VariableAccess, model: &mut IrModel) {
    let mut proposition = |atom: &KsAtom| Proposition {
        expr: lower_term(document, &atom.term, access).expr,
        text: atom.text.clone(),
    };
    model.supplied_propositions =
        document.given_propositions.iter().map(&mut proposition).collect();
    let mut formula = |property: &KsProperty| NamedFormula {
        name: property.name.clone(),
        formula: property.formula.clone(),
        propositions: property.atoms.iter().map(&mut proposition).collect(),
    };
    model.formulas = document.formulas.iter().map(&mut formula).collect();
    model.supplied_formulas = document.given_formulas.iter().map(&mut formula).collect();
}

/// Adds the properties of `document` to `model`. Returns the expression for each variable.
fn lower_observables(
    document: &KsDocument,
    access: &mut impl VariableAccess,
    model: &mut IrModel,
) -> Vec<Expr> {
    add_properties(document, access, model);
    (0..document.variables.len()).map(|variable| access.load_current(variable)).collect()
}

fn add_statement(model: &mut IrModel, statement: ir::Statement) -> StatementId {
    model.statements.push(statement);
    StatementId(model.statements.len() - 1)
}

/// Returns an edge to `target` that is always enabled and has no actions.
fn create_empty_edge(target: LocationId, statement: StatementId) -> Edge {
    Edge {
        yields_to: Vec::new(),
        guard: Expr::TRUE,
        transfer: None,
        choices: Vec::new(),
        actions: Vec::new(),
        target,
        is_atomic: false,
        statement,
    }
}

/// Adds a process that starts at `locations[0]`.
fn add_process(model: &mut IrModel, name: String, locations: Vec<Location>) {
    model.setup.push(ir::Action::Spawn(ProcessTypeId(model.process_types.len()), Vec::new()));
    model.process_types.push(ProcessType { locations, ..ProcessType::with_name(&name) });
}

/// Adds the single process of a graph or a relation. The states that satisfy `end` are valid end
/// states.
fn add_single_process(model: &mut IrModel, name: &str, edges: Vec<Edge>, end: Expr) {
    let valid_end = end != Expr::Constant(0);
    model.end_conditions.extend(valid_end.then_some(end));
    add_process(model, name.into(), vec![Location { edges, valid_end, ..Location::default() }]);
}
