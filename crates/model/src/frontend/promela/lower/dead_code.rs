//! Dead-code analysis, for the diagnostics that apply only if their code executes.
//!
//! Macros and inline arguments often leave code behind a constant condition, as in
//! `N > 2 -> a[2] = 0` or `active [N - 1] proctype`. Such code gets none of these diagnostics.
//!
//! Invariant: live code is never classified as dead. The analysis does not change the semantics.

use foldhash::{HashMap, HashSet};

use super::{ItemKind, PromelaLowering};
use crate::diagnostics::{Diagnostic, Span};
use crate::ir::{Action, BinaryOp, Edge, Expr, IrModel, ProcessTypeId, StatementId, UnaryOp};

/// The code whose execution a deferred diagnostic depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CodeSite {
    Statement(StatementId),
    /// The code that runs when a process of this type starts.
    ProcessStart(ProcessTypeId),
}

impl PromelaLowering<'_, '_> {
    /// Warns with `message` at `span`, unless the code being lowered is dead.
    pub fn warn_if_executed(&mut self, span: Span, message: impl Into<String>) {
        self.report_if_executed(Diagnostic::new_warning(span, message));
    }

    /// Reports `diagnostic`, unless the code being lowered is dead.
    pub fn report_if_executed(&mut self, diagnostic: Diagnostic) {
        let site = match self.item_kind {
            _ if self.in_dead_code => return,
            // A statement's id is allocated after its expressions are lowered.
            ItemKind::Process(_) | ItemKind::Claim if self.body.has_statement => {
                CodeSite::Statement(StatementId(self.model.statements.len()))
            }
            ItemKind::Process(process_type) => CodeSite::ProcessStart(process_type),
            _ => return self.diagnostics.report_diagnostic(diagnostic),
        };
        self.deferred_diagnostics.push((site, diagnostic));
    }

    /// Runs `lower` and returns its result. If `is_dead`, the code that it lowers never executes.
    pub fn lower_conditional_code<T>(
        &mut self,
        is_dead: bool,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let was_dead = self.in_dead_code;
        self.in_dead_code |= is_dead;
        let result = lower(self);
        self.in_dead_code = was_dead;
        result
    }

    /// Reports the deferred diagnostics of live code, and exempts dead copies of live statements
    /// from the list of unreached statements. The model must be complete.
    pub fn analyze_dead_code(&mut self) {
        let live_sites = find_live_sites(&self.model);
        for (site, diagnostic) in std::mem::take(&mut self.deferred_diagnostics) {
            if live_sites.contains(&site) {
                self.diagnostics.report_diagnostic(diagnostic);
            }
        }
        mark_dead_copies_implicit(&mut self.model, &live_sites);
    }
}

/// Marks a statement of `model` as implicit if a constant condition skips it, and another copy of
/// its source text, such as that of another call of the inline, is in `live_sites`.
fn mark_dead_copies_implicit(model: &mut IrModel, live_sites: &HashSet<CodeSite>) {
    // All statements of one macro invocation have the same span, so the key includes an ordinal.
    let mut span_counts: HashMap<Span, usize> = HashMap::default();
    let source_keys: Vec<(Span, usize)> = (model.statements.iter())
        .map(|statement| {
            let ordinal = span_counts.entry(statement.span).or_default();
            *ordinal += 1;
            (Span { expansion: None, ..statement.span }, *ordinal)
        })
        .collect();
    let started_types = (0..model.process_types.len())
        .map(ProcessTypeId)
        .filter(|&process_type| live_sites.contains(&CodeSite::ProcessStart(process_type)))
        .filter(|process_type| !model.claims.contains(process_type));
    let (mut live_statements, mut dead_statements) = (HashSet::default(), Vec::new());
    for edge in started_types.flat_map(|process_type| model[process_type].iter_edges()) {
        if live_sites.contains(&CodeSite::Statement(edge.statement))
            && evaluate_static_condition(&edge.guard) != Some(false)
        {
            live_statements.insert(edge.statement);
        } else {
            dead_statements.push(edge.statement);
        }
    }
    let live_keys: HashSet<_> = live_statements.iter().map(|id| source_keys[id.0]).collect();
    for id in dead_statements.into_iter().filter(|id| !live_statements.contains(id)) {
        model[id].is_implicit |= live_keys.contains(&source_keys[id.0]);
    }
}

/// Returns the truth value of `condition`, if its constants determine it.
pub fn evaluate_static_condition(condition: &Expr) -> Option<bool> {
    match condition {
        Expr::Constant(value) => Some(*value != 0),
        Expr::Unary(UnaryOp::Not, operand) => {
            evaluate_static_condition(operand).map(|value| !value)
        }
        Expr::Binary(operator @ (BinaryOp::And | BinaryOp::Or), left, right) => {
            let dominant = Some(*operator == BinaryOp::Or);
            match (evaluate_static_condition(left), evaluate_static_condition(right)) {
                (left, right) if left == dominant || right == dominant => dominant,
                (left, right) => left.and(right),
            }
        }
        _ => None,
    }
}

/// Returns the sites of `model` that can be evaluated, starting from its initial processes and its
/// claims.
fn find_live_sites(model: &IrModel) -> HashSet<CodeSite> {
    let is_always_enabled = |edge: &Edge| {
        edge.transfer.is_none() && evaluate_static_condition(&edge.guard) == Some(true)
    };
    let get_start = |process_type: ProcessTypeId| (process_type, model[process_type].start);
    let initial_types = list_spawned_types(&model.setup).chain(model.claims.iter().copied());
    let mut pending: Vec<_> = initial_types.map(get_start).collect();
    let (mut sites, mut visited) = (HashSet::default(), HashSet::default());
    while let Some((process_type, location)) = pending.pop() {
        if !visited.insert((process_type, location)) {
            continue;
        }
        sites.insert(CodeSite::ProcessStart(process_type));
        let edges = &model[process_type][location].edges;
        let always_enabled: Vec<usize> =
            (0..edges.len()).filter(|&index| is_always_enabled(&edges[index])).collect();
        for edge in edges {
            let is_preempted = edge.yields_to.iter().any(|range| {
                let first = always_enabled.partition_point(|&index| index < range.start);
                always_enabled.get(first).is_some_and(|index| range.contains(index))
            });
            if is_preempted {
                continue;
            }
            sites.insert(CodeSite::Statement(edge.statement));
            if evaluate_static_condition(&edge.guard) != Some(false) {
                pending.push((process_type, edge.target));
                pending.extend(list_spawned_types(&edge.actions).map(get_start));
            }
        }
    }
    sites
}

fn list_spawned_types(actions: &[Action]) -> impl Iterator<Item = ProcessTypeId> {
    actions.iter().filter_map(|action| match action {
        Action::Spawn(process_type, _) => Some(*process_type),
        _ => None,
    })
}
