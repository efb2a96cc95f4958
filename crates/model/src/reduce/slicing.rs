//! Slicing: removes the assignments and message fields that nothing observable depends on.
//!
//! The retained data is closed under data flow from every guard, channel operation, checked
//! assertion, proposition and possible run-time error. Removing the rest is therefore a
//! bisimulation, which preserves every property. See Weiser (1981), and for Promela Millett and
//! Teitelbaum (2000). Control flow is never sliced.

use foldhash::{HashMap, HashSet};

use super::Visibility;
use super::residual_checks::{build_residual_check, iter_error_inputs, list_fallible_operands};
use crate::analysis::{EvaluationSite, ValueRanges, get_assigned_variable};
use crate::ir::{Action, ChannelTypeId, Edge, Expr, IrModel, Transfer, VariableId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum DataItem {
    Variable(VariableId),
    Field(ChannelTypeId, usize),
}

struct DataFlowGraph<'a> {
    ranges: &'a ValueRanges<'a>,
    relevant: Vec<DataItem>,
    sources: HashMap<DataItem, Vec<DataItem>>,
}

fn iter_field_items(
    ranges: &ValueRanges,
    site: EvaluationSite,
    index: usize,
) -> impl Iterator<Item = DataItem> + use<> {
    let channel_types = site
        .transfer
        .map(|transfer| ranges.list_channel_types(site, transfer.get_channel()))
        .unwrap_or_default();
    channel_types.into_iter().map(move |channel_type| DataItem::Field(channel_type, index))
}

impl DataFlowGraph<'_> {
    fn list_inputs(&self, site: EvaluationSite, expr: &Expr) -> Vec<DataItem> {
        let mut inputs = Vec::new();
        for node in expr.iter_nodes() {
            match node {
                Expr::Load(lvalue) => inputs.push(DataItem::Variable(lvalue.variable)),
                Expr::Field(index) => inputs.extend(iter_field_items(self.ranges, site, *index)),
                Expr::Poll(channel, pattern) => {
                    let tested = |channel_type: ChannelTypeId| {
                        pattern
                            .fields
                            .iter()
                            .enumerate()
                            .filter(|field| field.1.is_some())
                            .map(move |field| DataItem::Field(channel_type, field.0))
                    };
                    inputs.extend(
                        self.ranges.list_channel_types(site, channel).into_iter().flat_map(tested),
                    );
                }
                _ => {}
            }
        }
        inputs
    }

    fn mark_relevant(&mut self, site: EvaluationSite, expr: &Expr) {
        self.relevant.extend(self.list_inputs(site, expr));
    }

    /// Records that `target` is computed from `expr`. If `expr` may raise an error, its inputs are
    /// relevant regardless of `target`.
    fn add_flow(&mut self, site: EvaluationSite, expr: &Expr, target: DataItem) {
        let inputs = self.list_inputs(site, expr);
        if self.ranges.can_expr_fail(site, expr) {
            &mut self.relevant
        } else {
            self.sources.entry(target).or_default()
        }
        .extend(inputs);
    }

    fn add_edge(&mut self, site: EvaluationSite, edge: &Edge) {
        self.mark_relevant(site, &edge.guard);
        edge.choices
            .iter()
            .flat_map(|choice| [&choice.low, &choice.high, &choice.condition])
            .for_each(|expr| self.mark_relevant(site, expr));
        let Some(transfer) = &edge.transfer else { return };
        self.mark_relevant(site, transfer.get_channel());
        match transfer {
            Transfer::Send { values, sorted, .. } => {
                for (index, value) in values.iter().enumerate() {
                    iter_field_items(self.ranges, site, index)
                        .for_each(|field| self.add_flow(site, value, field));
                    self.relevant
                        .extend(iter_field_items(self.ranges, site, index).filter(|_| *sorted));
                }
            }
            Transfer::Receive { pattern, .. } => {
                for (index, value) in pattern
                    .fields
                    .iter()
                    .enumerate()
                    .filter_map(|(index, value)| Some((index, value.as_ref()?)))
                {
                    self.mark_relevant(site, value);
                    self.relevant.extend(iter_field_items(self.ranges, site, index));
                }
            }
        }
    }

    fn add_action(&mut self, site: EvaluationSite, action: &Action, visibility: Visibility) {
        match (action, get_assigned_variable(action)) {
            (Action::Assert(condition), _) if visibility.checks_assertions => {
                self.mark_relevant(site, condition)
            }
            (Action::Spawn(_, arguments), _) => arguments.iter().for_each(|(lvalue, value)| {
                self.add_flow(site, value, DataItem::Variable(lvalue.variable))
            }),
            (_, target) => {
                for fallible_operand in list_fallible_operands(self.ranges, site, action) {
                    let error_inputs: HashSet<VariableId> =
                        iter_error_inputs(&fallible_operand).collect();
                    let inputs = self.list_inputs(site, &fallible_operand).into_iter();
                    self.relevant.extend(inputs.filter(
                        |item| !matches!(item, DataItem::Variable(id) if !error_inputs.contains(id)),
                    ));
                }
                if let Some(target) = target {
                    let inputs: Vec<DataItem> = action
                        .get_operands()
                        .into_iter()
                        .flat_map(|expr| self.list_inputs(site, expr))
                        .collect();
                    self.sources.entry(DataItem::Variable(target)).or_default().extend(inputs);
                }
            }
        }
    }
}

/// Slices `model`, and returns whether any data was removed. `ranges` must be those of the
/// unreduced model.
pub fn slice_model(model: &mut IrModel, ranges: &ValueRanges, visibility: Visibility) -> bool {
    let mut flow = DataFlowGraph { ranges, relevant: Vec::new(), sources: HashMap::default() };
    visibility
        .propositions
        .iter()
        .chain(&model.end_conditions)
        .for_each(|expr| flow.mark_relevant(EvaluationSite::default(), expr));
    // The model's setup may read variables that the setup of a process type assigns.
    model
        .setup
        .iter()
        .for_each(|action| flow.add_action(EvaluationSite::default(), action, visibility));
    for id in model.iter_process_type_ids() {
        let visibility = Visibility {
            checks_assertions: visibility.checks_assertions || model.claims.contains(&id),
            ..visibility
        };
        flow.relevant.extend(model[id].priority.map(DataItem::Variable));
        model[id].setup.iter().for_each(|action| {
            flow.add_action(EvaluationSite::from_process_type(id), action, visibility)
        });
        for edge in model[id].iter_edges() {
            let site = EvaluationSite {
                transfer: edge.transfer.as_ref(),
                ..EvaluationSite::from_process_type(id)
            };
            flow.add_edge(site, edge);
            edge.actions.iter().for_each(|action| flow.add_action(site, action, visibility));
        }
    }
    let mut relevant = HashSet::default();
    while let Some(item) = flow.relevant.pop() {
        if relevant.insert(item) {
            flow.relevant.extend(flow.sources.remove(&item).into_iter().flatten());
        }
    }
    let mut slicer = Slicer { ranges, relevant, keeps_assertions: true, has_removed_data: false };
    for id in model.iter_process_type_ids() {
        slicer.keeps_assertions = visibility.checks_assertions || model.claims.contains(&id);
        slicer.slice_actions(EvaluationSite::from_process_type(id), &mut model[id].setup);
        for edge in model[id].locations.iter_mut().flat_map(|location| &mut location.edges) {
            let transfer = edge.transfer.clone();
            let site = EvaluationSite {
                transfer: transfer.as_ref(),
                ..EvaluationSite::from_process_type(id)
            };
            slicer.slice_actions(site, &mut edge.actions);
            if let Some(Transfer::Send { values: sent, .. }) = &mut edge.transfer {
                sent.iter_mut().enumerate().for_each(|(index, value)| {
                    slicer.slice_value(site, value, iter_field_items(ranges, site, index))
                });
            }
        }
    }
    slicer.has_removed_data
}

struct Slicer<'a> {
    ranges: &'a ValueRanges<'a>,
    relevant: HashSet<DataItem>,
    keeps_assertions: bool,
    has_removed_data: bool,
}

impl Slicer<'_> {
    /// Replaces `value` by 0 if it cannot raise an error and none of its `targets` is relevant.
    fn slice_value(
        &mut self,
        site: EvaluationSite,
        value: &mut Expr,
        mut targets: impl Iterator<Item = DataItem>,
    ) {
        if *value != Expr::Constant(0)
            && !targets.any(|target| self.relevant.contains(&target))
            && !self.ranges.can_expr_fail(site, value)
        {
            (*value, self.has_removed_data) = (Expr::Constant(0), true);
        }
    }

    fn slice_actions(&mut self, site: EvaluationSite, actions: &mut Vec<Action>) {
        let slice_action = |mut action: Action| {
            let is_irrelevant = match &mut action {
                Action::Spawn(_, arguments) => {
                    arguments.iter_mut().for_each(|(lvalue, value)| {
                        self.slice_value(
                            site,
                            value,
                            [DataItem::Variable(lvalue.variable)].into_iter(),
                        )
                    });
                    false
                }
                Action::Assert(_) => !self.keeps_assertions,
                Action::Print(..) => true,
                other => get_assigned_variable(other)
                    .is_some_and(|target| !self.relevant.contains(&DataItem::Variable(target))),
            };
            self.has_removed_data |= is_irrelevant && get_assigned_variable(&action).is_some();
            if is_irrelevant {
                build_residual_check(self.ranges, site, &action)
            } else {
                Some(action)
            }
        };
        *actions = std::mem::take(actions).into_iter().filter_map(slice_action).collect();
    }
}
