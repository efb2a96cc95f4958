//! Lowers proctypes, claims, process creation and remote label references.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::labels::{self, BlockId};
use super::references::VariableReference;
use super::statements::BodyState;
use super::symbol_table::{PromelaSymbol, create_redeclaration_error};
use super::{ItemKind, PromelaLowering};
use crate::diagnostics::Diagnostic;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::flow::{BodyAutomaton, BodyOptions};
use crate::frontend::promela::syntax::{self, ExprKind, Identifier, ProcessRole, ProcessSyntax};
use crate::frontend::promela::trace_assertion;
use crate::ir::{
    Action, Expr, LValue, LocationId, MAX_PROCESSES, ProcessType, ProcessTypeId, ScalarType,
};

/// The signature, locals and labels of a proctype or never claim, for references from other bodies.
pub struct ProctypeSymbols {
    name: Identifier,
    visible_global_count: usize,
    parameters: Vec<(Identifier, PromelaSymbol)>,
    /// The lvalues that receive the arguments.
    parameter_lvalues: Vec<LValue>,
    /// The first variable of each name.
    pub locals: HashMap<Rc<str>, PromelaSymbol>,
    labels: Vec<Rc<str>>,
    /// The location of each label that an `@` refers to, or `None` if no step ends there.
    locations: HashMap<Rc<str>, Option<LocationId>>,
}

impl PromelaLowering<'_, '_> {
    fn add_process_type(
        &mut self,
        name: &Identifier,
        visible_global_count: usize,
    ) -> FrontendResult<ProcessTypeId> {
        let id = ProcessTypeId(self.model.process_types.len());
        // A model may have several `init`s.
        if let Some(earlier) =
            self.process_type_ids.get(&name.text).filter(|_| &*name.text != "init")
        {
            return Err(create_redeclaration_error(name, self.proctypes[earlier.0].name.span));
        }
        if id.0 == MAX_PROCESSES {
            let message = format!("a model has at most {MAX_PROCESSES} proctypes and claims");
            return self.diagnostics.report_fatal_error(name.span, message);
        }
        self.process_type_ids.insert(name.text.clone(), id);
        self.model.process_types.push(ProcessType::with_name(&name.text));
        self.proctypes.push(ProctypeSymbols {
            name: name.clone(),
            visible_global_count,
            parameters: Vec::new(),
            parameter_lvalues: Vec::new(),
            locals: HashMap::default(),
            labels: Vec::new(),
            locations: HashMap::default(),
        });
        Ok(id)
    }

    pub fn find_process_type(&self, name: &Identifier) -> FrontendResult<ProcessTypeId> {
        let process_type =
            self.process_type_ids.get(&name.text).filter(|id| !self.model.claims.contains(id));
        process_type.copied().ok_or_else(|| {
            let error =
                Diagnostic::new_error(name.span, format!("there is no proctype `{}`", name.text));
            error
                .with_suggestion(
                    &name.text,
                    self.process_type_ids.keys().map(|candidate| &**candidate),
                )
                .into()
        })
    }

    /// Declares the proctype `process` with its parameters, and returns its id.
    pub fn lower_signature(&mut self, process: &ProcessSyntax) -> FrontendResult<ProcessTypeId> {
        let visible_global_count = self.symbols.count_globals();
        let id = self.add_process_type(&process.name, visible_global_count)?;
        self.item_kind = ItemKind::Process(id);
        self.symbols.open_body(visible_global_count);
        self.recover_from_error(|this| this.lower_parameters(process, id))?;
        if self.program.uses_priorities {
            self.model[id].priority =
                Some(self.add_internal_variable("_priority", ScalarType::BYTE));
        }
        self.symbols.close_body();
        self.item_kind = ItemKind::Globals;
        Ok(id)
    }

    fn lower_parameters(
        &mut self,
        process: &ProcessSyntax,
        id: ProcessTypeId,
    ) -> FrontendResult<()> {
        for declaration in &process.parameters {
            for declarator in &declaration.variables {
                let name = &declarator.name;
                if declarator.initialiser.is_some() || declarator.length.is_some() {
                    let message = "a parameter cannot be an array or have an initialiser";
                    self.diagnostics.report_diagnostic(Diagnostic::new_error(name.span, message));
                }
                let (shape, initial) = self.lower_declarator(&declaration.kind, declarator)?;
                let first = self.declare_variable(name, &shape, &initial, &mut Vec::new())?;
                let reference =
                    VariableReference { lvalue: LValue::from_scalar(first), shape: shape.clone() };
                let cells = self.list_lvalues(reference, name.span)?;
                self.proctypes[id.0].parameter_lvalues.extend(cells);
                self.proctypes[id.0]
                    .parameters
                    .push((name.clone(), PromelaSymbol::Variable(first, shape)));
            }
        }
        Ok(())
    }

    /// Lowers the body of `process`, and appends its active instances to `spawns`.
    pub fn lower_process(
        &mut self,
        process: &ProcessSyntax,
        id: ProcessTypeId,
        spawns: &mut Vec<Action>,
    ) -> FrontendResult<()> {
        self.item_kind = ItemKind::Process(id);
        self.symbols.open_body(self.proctypes[id.0].visible_global_count);
        for (name, symbol) in &self.proctypes[id.0].parameters {
            // A name conflict was already reported for the signature.
            let _ = self.symbols.declare_name(name, symbol.clone());
        }
        if let Some(active) = &process.active {
            self.recover_from_error(|this| {
                let count = this.evaluate_bounded_constant(
                    active,
                    0..=MAX_PROCESSES as i32,
                    "the number of instances",
                )?;
                if spawns.len() + count > MAX_PROCESSES {
                    return create_error(
                        active.span,
                        format!("at most {MAX_PROCESSES} processes can exist"),
                    );
                }
                let spawn = this.build_spawn_action(id, Vec::new(), process.priority.as_ref())?;
                spawns.extend(std::iter::repeat_n(spawn, count));
                Ok(())
            })?;
        }
        let priorities = self.program.uses_priorities;
        self.lower_process_body(
            process,
            id,
            BodyOptions {
                can_terminate: true,
                uses_priorities: priorities,
                ..BodyOptions::default()
            },
        )
    }

    /// Lowers a never claim or a trace assertion.
    pub fn lower_claim(
        &mut self,
        claim: &ProcessSyntax,
        visible_global_count: usize,
    ) -> FrontendResult<()> {
        self.symbols.open_body(visible_global_count);
        if claim.role == ProcessRole::Never {
            self.item_kind = ItemKind::Claim;
            let id = self.add_process_type(&claim.name, visible_global_count)?;
            self.model.claims.push(id);
            return self.lower_process_body(
                claim,
                id,
                BodyOptions { is_claim: true, ..BodyOptions::default() },
            );
        }
        self.item_kind = ItemKind::Trace;
        let first_statement = self.model.statements.len();
        let Some((automaton, _)) = self.lower_automaton(claim, BodyOptions::default())? else {
            return Ok(());
        };
        self.model.statements[first_statement..]
            .iter_mut()
            .for_each(|statement| statement.is_implicit = true);
        let position =
            self.add_internal_variable(&format!("_{}", claim.name.text), ScalarType::INT);
        let assertion = trace_assertion::TraceAssertion {
            syntax: claim,
            locations: automaton.locations,
            state_variable: position,
        };
        trace_assertion::instrument_edges(
            &mut self.model,
            assertion,
            &self.declared_channel_types,
            self.diagnostics,
        )
    }

    fn lower_process_body(
        &mut self,
        process: &ProcessSyntax,
        id: ProcessTypeId,
        options: BodyOptions,
    ) -> FrontendResult<()> {
        let lowered = self.lower_automaton(process, options);
        self.proctypes[id.0].labels = self.body.labels.list_names();
        if let Some((automaton, named)) = lowered? {
            self.proctypes[id.0].locations =
                named.into_iter().zip(automaton.label_locations).collect();
            self.model[id].locations = automaton.locations;
        }
        Ok(())
    }

    /// Returns the automaton of `process` and the labels that an `@` refers to, or `None` after any
    /// error.
    fn lower_automaton(
        &mut self,
        process: &ProcessSyntax,
        mut options: BodyOptions,
    ) -> FrontendResult<Option<(BodyAutomaton, Vec<Rc<str>>)>> {
        let name = &process.name.text;
        self.body = BodyState::with_name(name.clone());
        let mut fragments = self.lower_sequence(&process.body)?;
        self.body.has_statement = false;
        if let Some(provided) = &process.provided {
            options.provided = self.recover_from_error(|this| this.lower_expression(provided))?;
        }
        self.symbols.close_body();
        let origin = self.add_implicit_statement(process.closing_brace, "-end-");
        fragments.push((self.body.graph.add_end_node(origin), false));
        let body_fragment = self.link_fragments(fragments, process.closing_brace);
        let label_names = self.body.labels.list_names();
        for (jump, label, block) in std::mem::take(&mut self.body.gotos) {
            self.recover_from_error(|PromelaLowering { body, .. }| {
                match body.labels.find_label(&label.text, block) {
                    Some(target) => body.graph.set_jump_target(jump, target),
                    None => Err(labels::create_missing_label_error(&label, name, &label_names)),
                }
            })?;
        }
        if self.diagnostics.has_errors() {
            return Ok(None);
        }

        let is_remote =
            |label: &Rc<str>| self.program.remote_labels.contains(&(name.clone(), label.clone()));
        let named: Vec<_> = label_names.into_iter().filter(is_remote).collect();
        let find = |label| self.body.labels.find_label(label, BlockId::default());
        let nodes: Vec<_> = named.iter().filter_map(find).collect();
        let graph = std::mem::take(&mut self.body.graph);
        let automaton = graph.build_automaton(body_fragment, &nodes, options, self.diagnostics)?;
        let edges = automaton.locations.iter().flat_map(|location| &location.edges);
        let steps: HashSet<_> = edges.map(|edge| edge.statement).collect();
        for &jump in &self.body.jumps {
            self.model[jump].is_implicit = !steps.contains(&jump);
        }
        Ok(Some((automaton, named)))
    }

    /// Returns the spawn action if `expr` is a `run`.
    pub fn lower_run(&mut self, expr: &syntax::ExprSyntax) -> FrontendResult<Option<Action>> {
        let ExprKind::Run { proctype, arguments, priority } = &*expr.kind else { return Ok(None) };
        self.require_process("`run`", expr.span)?;
        let id = self.find_process_type(proctype)?;
        let values = self.lower_fields(arguments)?;
        let ProctypeSymbols { name, parameter_lvalues: cells, .. } = &self.proctypes[id.0];
        if values.len() != cells.len() {
            let (expected_count, actual_count) = (cells.len(), values.len());
            let message = format!(
                "`{}` takes {expected_count} value(s), but is given {actual_count}",
                name.text
            );
            if actual_count > expected_count {
                let error = Diagnostic::new_error(proctype.span, message);
                return Err(error.with_related(name.span, "declared here").into());
            }
            self.diagnostics.report_diagnostic(
                Diagnostic::new_warning(proctype.span, message)
                    .with_help("the remaining parameters are 0"),
            );
        }
        let arguments = cells.iter().cloned().zip(values).collect();
        self.build_spawn_action(id, arguments, priority.as_ref()).map(Some)
    }

    fn build_spawn_action(
        &mut self,
        id: ProcessTypeId,
        mut arguments: Vec<(LValue, Expr)>,
        priority: Option<&syntax::ExprSyntax>,
    ) -> FrontendResult<Action> {
        let priority = priority
            .map(|syntax| self.evaluate_bounded_constant(syntax, 0..=u8::MAX.into(), "a priority"));
        let priority = Expr::Constant(priority.transpose()?.unwrap_or(1) as i32);
        arguments.extend(
            self.model[id].priority.map(|variable| (LValue::from_scalar(variable), priority)),
        );
        Ok(Action::Spawn(id, arguments))
    }

    /// Replaces the label index in each `@` with the label's location.
    pub fn resolve_remote_labels(&mut self) -> FrontendResult<()> {
        let mut locations = Vec::new();
        for (id, label) in std::mem::take(&mut self.remote_labels) {
            let ProctypeSymbols { name, labels, locations: label_locations, .. } =
                &self.proctypes[id.0];
            let location = label_locations.get(&label.text).copied().flatten();
            if labels.binary_search(&label.text).is_err() {
                let error = labels::create_missing_label_error(&label, &name.text, labels);
                self.recover_from_error(|_| Err::<(), _>(error))?;
            } else if location.is_none() && !self.diagnostics.has_errors() {
                let message = format!("`{}` is never at `{}`", name.text, label.text);
                let help = "a label on a guard names no state; label the enclosing statement";
                self.diagnostics.report_diagnostic(
                    Diagnostic::new_warning(label.span, message).with_help(help),
                );
            }
            locations.push(location);
        }
        if !locations.is_empty() {
            self.model.rewrite_expressions(&mut |expr| {
                if let Expr::AtLocation(_, location) = expr {
                    match locations[location.0] {
                        Some(found) => *location = found,
                        None => *expr = Expr::Constant(0),
                    }
                }
            });
        }
        Ok(())
    }
}
