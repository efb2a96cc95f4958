//! Lowers a program to one process for each pc, so that fairness and reductions can distinguish the
//! branches.
//!
//! A process cannot change another's location, so an inactive branch stays at its first location
//! with a `running` flag cleared. That flag replaces the branch's pc among the variables. An
//! inactive branch has terminated if its parent waits at its `cobegin`, and has not started
//! otherwise.

use super::expressions::{
    DirectAccess, VariableAccess, add_guard, create_conditional, load_variable, lower_term,
};
use super::{add_process, add_statement, create_empty_edge, create_global_variable};
use crate::frontend::ks::program_semantics::ProgramTransition;
use crate::frontend::ks::{KsDocument, KsDomain, KsProgram, KsStatementKind};
use crate::frontend::operator::build_balanced_tree;
use crate::ir::{
    self, Action, BinaryOp, Expr, IrModel, LValue, Location, LocationId, ProcessRef, ProcessTypeId,
    UnaryOp, VariableId,
};

/// Derives the value of each pc from the process locations.
pub struct ProgramCounterAccess<'a> {
    program: &'a KsProgram,
    /// For each branch, the condition that its parent waits at the branch's `cobegin`.
    awaited: Vec<Expr>,
    /// For each thread and each of its `cobegin`s, the condition that the thread waits there.
    waiting: Vec<Vec<Expr>>,
}

fn create_location_test(thread: usize, location: usize) -> Expr {
    let pid = Some(Expr::Constant(thread as i32).into());
    Expr::AtLocation(ProcessRef { process_type: ProcessTypeId(thread), pid }, LocationId(location))
}

fn negate_expr(expr: Expr) -> Expr {
    Expr::build_unary(UnaryOp::Not, expr)
}

fn create_assignment(variable: usize, value: Expr) -> Action {
    Action::Assign(LValue::from_scalar(VariableId(variable)), value)
}

pub fn lower_program<'a>(
    document: &KsDocument,
    program: &'a KsProgram,
    model: &mut IrModel,
) -> ProgramCounterAccess<'a> {
    let threads = &program.threads;
    let mut access = ProgramCounterAccess {
        program,
        awaited: vec![Expr::TRUE; threads.len()],
        waiting: vec![Vec::new(); threads.len()],
    };
    let mut locations: Vec<Vec<Location>> =
        threads.iter().map(|thread| vec![Location::default(); thread.labels.len()]).collect();
    let mut previous = None;
    for transition in program.list_transitions() {
        let ProgramTransition { thread, statement, from, to, branches, .. } = transition;
        let (thread_locations, flag) = (&mut locations[thread], threads[thread].pc_variable);
        // The two edges of a conditional share one statement.
        let id = match (&statement.kind, previous) {
            (KsStatementKind::Cobegin(_, span), _) if from.is_none() => add_statement(
                model,
                ir::Statement { span: *span, text: "coend".into(), is_implicit: true },
            ),
            (_, Some((previous_statement, id))) if std::ptr::eq(previous_statement, statement) => {
                id
            }
            _ => add_statement(model, statement.source.clone()),
        };
        previous = Some((statement, id));
        if to.is_none() {
            access.waiting[thread].push(create_location_test(thread, thread_locations.len()));
            branches.iter().for_each(|&branch| {
                access.awaited[branch] = create_location_test(thread, thread_locations.len())
            });
            thread_locations.push(Location::default());
        }
        let waiting = thread_locations.len() - 1;
        let mut edge = create_empty_edge(LocationId(to.unwrap_or(waiting)), id);
        if thread > 0 && from == Some(0) {
            add_guard(&mut edge, load_variable(flag));
        }
        if let Some(guard) = &transition.guard {
            add_guard(&mut edge, lower_term(document, guard, &mut DirectAccess).expr);
        }
        if let Some((variable, value)) = transition.assignment {
            let (value, domain) = (
                lower_term(document, value, &mut DirectAccess),
                document.variables[*variable].domain,
            );
            let checked = if value.fits_domain(domain) {
                value.expr
            } else {
                Expr::RangeChecked(value.expr.into(), domain.low, domain.high)
            };
            edge.actions.push(create_assignment(*variable, checked));
        }
        let flags = branches.iter().map(|&branch| threads[branch].pc_variable);
        match from {
            Some(_) => edge.actions.extend(flags.map(|flag| create_assignment(flag, Expr::TRUE))),
            None => add_guard(
                &mut edge,
                negate_expr(build_balanced_tree(BinaryOp::Or, flags.map(load_variable).collect())),
            ),
        }
        if thread > 0 && to == Some(threads[thread].get_exit_point()) {
            edge.actions.push(create_assignment(flag, Expr::Constant(0)));
            edge.target = LocationId(0);
        }
        thread_locations[from.unwrap_or(waiting)].edges.push(edge);
    }
    for (thread_index, (thread, mut locations)) in threads.iter().zip(locations).enumerate() {
        let name = if thread_index == 0 { "main".into() } else { format!("branch{thread_index}") };
        locations[if thread_index == 0 { thread.get_exit_point() } else { 0 }].valid_end = true;
        for (point, location) in locations.iter_mut().enumerate() {
            location.number =
                thread.get_pc_value(Some(point).filter(|&point| point <= thread.get_exit_point()));
        }
        model.variables[thread.pc_variable] =
            create_global_variable(format!("{name}.running"), KsDomain::BOOLEAN);
        add_process(model, name, locations);
    }
    access
}

impl VariableAccess for ProgramCounterAccess<'_> {
    fn load_current(&mut self, variable: usize) -> Expr {
        let threads = &self.program.threads;
        let Some(thread_index) = threads.iter().position(|thread| thread.pc_variable == variable)
        else {
            return load_variable(variable);
        };
        let position = Expr::PcValue(Expr::Constant(thread_index as i32).into());
        if thread_index == 0 {
            return position;
        }
        let [ended, inactive] = [Some(threads[thread_index].get_exit_point()), None]
            .map(|point| Expr::Constant(threads[thread_index].get_pc_value(point)));
        create_conditional(
            load_variable(variable),
            position,
            create_conditional(self.awaited[thread_index].clone(), ended, inactive),
        )
    }

    fn lower_value_test(&mut self, variable: usize, value: i32) -> Option<Expr> {
        let thread_index =
            self.program.threads.iter().position(|thread| thread.pc_variable == variable)?;
        let (exit, point) =
            (self.program.threads[thread_index].get_exit_point(), value as usize - 1);
        let and = |left, right| Expr::build_binary(BinaryOp::And, left, right);
        Some(match point {
            _ if point > exit => {
                let unstarted =
                    (thread_index > 0).then(|| negate_expr(self.awaited[thread_index].clone()));
                build_balanced_tree(
                    BinaryOp::Or,
                    self.waiting[thread_index].iter().cloned().chain(unstarted).collect(),
                )
            }
            _ if thread_index == 0 => create_location_test(0, point),
            0 => and(load_variable(variable), create_location_test(thread_index, 0)),
            _ if point == exit => {
                and(negate_expr(load_variable(variable)), self.awaited[thread_index].clone())
            }
            _ => create_location_test(thread_index, point),
        })
    }
}
