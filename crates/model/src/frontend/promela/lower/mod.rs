//! Lowers the syntax tree to the IR. This file orders the passes.
//!
//! Globals, types and parameters come first, then process bodies, then claims and formulas, so each
//! pass may refer to the declarations of earlier passes. After an error, lowering continues with
//! the next statement to find further errors, but returns no model.

mod dead_code;
mod declarations;
mod expressions;
mod labels;
mod loops;
mod processes;
mod references;
mod statements;
mod steps;
mod symbol_table;
mod types;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::hidden;
use super::syntax::{self, Identifier, LtlBlock, ProcessRole, PromelaProgram, TopLevelItem};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{DiagnosticSink, FrontendResult, create_error};
use crate::ir::{
    ChannelType, ChannelTypeId, Enumeration, EnumerationId, IrModel, NamedFormula, ProcessTypeId,
    Proposition, VariableId,
};
use dead_code::CodeSite;
use expressions::RunOperand;
use processes::ProctypeSymbols;
use statements::BodyState;
use symbol_table::{StructureType, SymbolTable};

/// The kind of top-level item being lowered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ItemKind {
    /// A global declaration.
    Globals,
    Process(ProcessTypeId),
    /// A never claim or a formula.
    Claim,
    Trace,
}

struct PromelaLowering<'a, 'd> {
    program: &'a PromelaProgram,
    diagnostics: &'a mut DiagnosticSink<'d>,
    model: IrModel,
    item_kind: ItemKind,
    run: RunOperand,
    /// Whether a constant condition skips the operand or loop body being lowered.
    in_dead_code: bool,
    /// Diagnostics that apply only if their code can execute.
    deferred_diagnostics: Vec<(CodeSite, Diagnostic)>,
    symbols: SymbolTable,
    body: BodyState,
    structures: HashMap<Rc<str>, Rc<StructureType>>,
    subtypes: HashMap<Rc<str>, EnumerationId>,
    channel_types: HashMap<ChannelType, ChannelTypeId>,
    /// The symbols of each proctype, indexed by process type.
    proctypes: Vec<ProctypeSymbols>,
    process_type_ids: HashMap<Rc<str>, ProcessTypeId>,
    /// The cell count of the globals (`None`) and of each process type.
    cell_counts: HashMap<Option<ProcessTypeId>, usize>,
    /// The channel type of each channel variable that has an initializer.
    declared_channel_types: HashMap<VariableId, ChannelTypeId>,
    /// The scalars with a constant initializer, whose value SPIN accepts as a size.
    declared_values: HashMap<VariableId, i32>,
    hidden: Vec<(VariableId, Span)>,
    /// The process type and label of each `@`. Until all bodies are lowered, the location of an `@`
    /// is an index into this list.
    remote_labels: Vec<(ProcessTypeId, Identifier)>,
}

/// Returns the IR of `program`, or `None` after reporting errors.
pub fn lower_program(
    program: &PromelaProgram,
    diagnostics: &mut DiagnosticSink,
) -> Option<IrModel> {
    let mut lowering = PromelaLowering {
        program,
        diagnostics,
        model: IrModel { enumerations: vec![Enumeration::default()], ..IrModel::default() },
        item_kind: ItemKind::Globals,
        run: RunOperand::Forbidden,
        in_dead_code: false,
        deferred_diagnostics: Vec::new(),
        symbols: SymbolTable::default(),
        body: BodyState::default(),
        structures: HashMap::default(),
        subtypes: HashMap::default(),
        channel_types: HashMap::default(),
        proctypes: Vec::new(),
        process_type_ids: HashMap::default(),
        cell_counts: HashMap::default(),
        declared_channel_types: HashMap::default(),
        declared_values: HashMap::default(),
        hidden: Vec::new(),
        remote_labels: Vec::new(),
    };
    let result = lowering.lower_items();
    lowering.diagnostics.check_result(result);
    (!lowering.diagnostics.has_errors()).then_some(lowering.model)
}

impl PromelaLowering<'_, '_> {
    fn lower_items(&mut self) -> FrontendResult<()> {
        let program = self.program;
        let (mut processes, mut claims) = (Vec::new(), Vec::new());
        for item in &program.items {
            self.recover_from_error(|this| match item {
                TopLevelItem::Variables(declaration) => {
                    this.lower_declaration(declaration, false).map(drop)
                }
                TopLevelItem::Typedef(name, fields) => this.lower_typedef(name, fields),
                TopLevelItem::Mtype { subtype, names } => {
                    this.declare_mtype_names(subtype.as_ref(), names)
                }
                TopLevelItem::Process(process) if process.role == ProcessRole::Process => {
                    this.lower_signature(process).map(|id| processes.push((process, id)))
                }
                TopLevelItem::Process(claim) => {
                    claims.push((claim, this.symbols.count_globals()));
                    Ok(())
                }
            })?;
        }
        let mut spawns = Vec::new();
        for (process, id) in processes {
            self.recover_from_error(|this| this.lower_process(process, id, &mut spawns))?;
        }
        for (claim, visible_global_count) in claims {
            self.recover_from_error(|this| this.lower_claim(claim, visible_global_count))?;
        }

        self.item_kind = ItemKind::Claim;
        let mut seen = HashSet::default();
        for LtlBlock { name, .. } in
            program.formulas.iter().filter(|ltl| !seen.insert(&ltl.name.text))
        {
            self.recover_from_error(|_| {
                create_error::<()>(name.span, format!("two formulas are named `{}`", name.text))
            })?;
        }
        self.model.formulas = self.lower_formulas(&program.formulas)?;
        self.model.supplied_formulas = self.lower_formulas(&program.given_formulas)?;
        self.model.supplied_propositions = self.lower_propositions(&program.given_propositions)?;
        self.resolve_remote_labels()?;
        if self.diagnostics.has_errors() {
            return Ok(());
        }
        if spawns.is_empty() {
            let error = Diagnostic::new_error(None, "the model starts no process");
            return Err(error.with_help("add an `init`, or make a proctype `active`").into());
        }
        self.model.setup.append(&mut spawns);
        self.analyze_dead_code();
        hidden::mark_transient_variables(&mut self.model, &self.hidden, self.diagnostics);
        Ok(())
    }

    /// Runs `operation`. Returns its value, or `None` after reporting its error. Fails only on a
    /// fatal error.
    fn recover_from_error<T>(
        &mut self,
        operation: impl FnOnce(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Option<T>> {
        match operation(self) {
            Err(error) if self.diagnostics.has_aborted() => Err(error),
            result => Ok(self.diagnostics.check_result(result)),
        }
    }

    fn lower_formulas(&mut self, formulas: &[LtlBlock]) -> FrontendResult<Vec<NamedFormula>> {
        let lower = |ltl: &LtlBlock| {
            let propositions = self.lower_propositions(&ltl.propositions)?;
            let (name, formula) = (ltl.name.text.to_string(), ltl.formula.clone());
            Ok(NamedFormula { name, formula, propositions })
        };
        formulas.iter().map(lower).collect()
    }

    fn lower_propositions(
        &mut self,
        syntax_propositions: &[syntax::PropositionSyntax],
    ) -> FrontendResult<Vec<Proposition>> {
        let mut propositions = Vec::new();
        for syntax::PropositionSyntax { expr, text } in syntax_propositions {
            let expr = self.recover_from_error(|this| this.lower_expression(expr))?;
            propositions.extend(expr.map(|expr| Proposition { expr, text: text.clone() }));
        }
        Ok(propositions)
    }

    /// Returns the process type that owns the current declarations, or `None` for globals.
    fn get_owner(&self) -> Option<ProcessTypeId> {
        match self.item_kind {
            ItemKind::Process(process_type) => Some(process_type),
            _ => None,
        }
    }
}
