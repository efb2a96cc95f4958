//! Liveness analysis that determines which `hidden` variables can be omitted from the state.
//!
//! Invariant: a variable is transient only if every read of it follows a write to the same cell
//! within the same step, so that clearing it between steps changes nothing. All other variables are
//! stored.

use foldhash::{HashMap, HashSet};

use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::DiagnosticSink;
use crate::ir::{Action, Edge, Expr, IrModel, LValue, Location, Transfer, VariableId};

/// The maximum number of nodes that the backward search of one body visits. Above this limit, reads
/// are assumed to be live across steps.
const MAX_VISITS: usize = 1 << 20;

/// A variable, with its indices if they are all constant.
type HiddenCell = (VariableId, Option<Vec<i32>>);

pub fn mark_transient_variables(
    model: &mut IrModel,
    hidden: &[(VariableId, Span)],
    diagnostics: &mut DiagnosticSink,
) {
    if hidden.is_empty() {
        return;
    }
    let mut liveness = HiddenLiveness {
        hidden: hidden.iter().map(|&(id, _)| id).collect(),
        ..HiddenLiveness::default()
    };
    let formulas = model.formulas.iter().chain(&model.supplied_formulas);
    let propositions = formulas.flat_map(|formula| &formula.propositions);
    let observed =
        propositions.chain(&model.supplied_propositions).map(|proposition| &proposition.expr);
    let setups = model.process_types.iter().flat_map(|process_type| &process_type.setup);
    let reads = liveness.collect_reads(observed.chain(setups.flat_map(Action::get_operands)));
    liveness.live_across_steps.extend(reads.into_iter().map(|(id, _)| id));
    let has_rendezvous = model.channel_types.iter().any(|format| format.capacity == 0);
    for process_type in &model.process_types {
        liveness.propagate_reads(&process_type.locations, has_rendezvous);
    }
    for &(id, span) in hidden {
        model[id].is_transient = !liveness.live_across_steps.contains(&id);
        if !model[id].is_transient && liveness.written.contains(&id) {
            let message = "this `hidden` variable is stored, since a later step may read it";
            let help = "SPIN leaves it out of the state, and can then miss a violation";
            diagnostics.report_diagnostic(Diagnostic::new_warning(span, message).with_help(help));
        }
    }
}

#[derive(Default)]
struct HiddenLiveness {
    hidden: HashSet<VariableId>,
    written: HashSet<VariableId>,
    /// The variables that may be live across steps.
    live_across_steps: HashSet<VariableId>,
}

impl HiddenLiveness {
    fn collect_reads<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<HiddenCell> {
        let read = |expr: &Expr| match expr {
            Expr::Load(lvalue) if self.hidden.contains(&lvalue.variable) => Some(get_cell(lvalue)),
            _ => None,
        };
        exprs.into_iter().flat_map(Expr::iter_nodes).filter_map(read).collect()
    }

    /// Returns the cells that `edge` reads before writing them, and the cells that it must write.
    fn collect_edge_accesses(&mut self, edge: &Edge) -> (Vec<HiddenCell>, WrittenCells) {
        let transfer = edge.transfer.iter().flat_map(Transfer::get_operands);
        let (mut reads, mut writes) =
            (self.collect_reads(transfer.chain([&edge.guard])), WrittenCells::default());
        for action in &edge.actions {
            let action_reads = self.collect_reads(action.get_operands());
            reads.extend(action_reads.into_iter().filter(|read| !writes.covers_read(read)));
            let (id, indices) = match action {
                Action::Assign(lvalue, _) => get_cell(lvalue),
                Action::Fill(id, _) => (*id, None),
                _ => continue,
            };
            if self.hidden.contains(&id) {
                self.written.insert(id);
                if indices.is_some() || matches!(action, Action::Fill(..)) {
                    writes.0.insert((id, indices));
                }
            }
        }
        (reads, writes)
    }

    /// Searches backward from each read in `locations`, up to a write or the start of a step.
    fn propagate_reads(&mut self, locations: &[Location], has_rendezvous: bool) {
        let mut is_step_start: Vec<bool> = locations.iter().map(can_block).collect();
        let mut predecessors: HashMap<usize, Vec<(usize, WrittenCells)>> = HashMap::default();
        let mut pending = Vec::new();
        for (from, location) in locations.iter().enumerate() {
            for edge in &location.edges {
                let (reads, writes) = self.collect_edge_accesses(edge);
                pending.extend(reads.into_iter().map(|read| (from, read)));
                let ends_atomicity =
                    has_rendezvous && matches!(edge.transfer, Some(Transfer::Send { .. }));
                is_step_start[edge.target.0] |= !edge.is_atomic || ends_atomicity;
                predecessors.entry(edge.target.0).or_default().push((from, writes));
            }
        }
        let mut seen = HashSet::default();
        while let Some((location_index, read)) = pending.pop() {
            if location_index == 0
                || is_step_start[location_index] && !locations[location_index].must_not_block
                || seen.len() > MAX_VISITS
            {
                self.live_across_steps.insert(read.0);
            } else if !self.live_across_steps.contains(&read.0)
                && seen.insert((location_index, read.clone()))
            {
                let uncovered = predecessors[&location_index]
                    .iter()
                    .filter(|(_, writes)| !writes.covers_read(&read));
                pending.extend(uncovered.map(|&(from, _)| (from, read.clone())));
            }
        }
    }
}

/// A set of written cells, in which an entry without indices covers the whole array.
#[derive(Default)]
struct WrittenCells(HashSet<HiddenCell>);

impl WrittenCells {
    fn covers_read(&self, read: &HiddenCell) -> bool {
        self.0.contains(read) || self.0.contains(&(read.0, None))
    }
}

fn get_cell(lvalue: &LValue) -> HiddenCell {
    let constant =
        |index: &Expr| if let Expr::Constant(value) = index { Some(*value) } else { None };
    (lvalue.variable, lvalue.indices.iter().map(constant).collect())
}

/// Returns whether `location` can block. An unconditional edge is executable unless it yields to an
/// executable edge.
fn can_block(location: &Location) -> bool {
    !location.edges.iter().any(Edge::is_unconditional)
}
