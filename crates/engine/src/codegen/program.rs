//! The list of functions to compile for a model, and the data that all of them share.

use std::sync::atomic::AtomicUsize;

use super::CompileOptions;
use super::layout::StateLayout;
use super::location_info::LocationInfo;
use super::runtime::ChannelOffset;
use crate::analysis::{EvaluationSite, ValueRanges};
use crate::ir::{Edge, Expr, LocationId, ProcessTypeId, Transfer};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum FunctionId {
    Expansion(ProcessTypeId, LocationId),
    Receive(ProcessTypeId, LocationId),
    Region(ProcessTypeId, usize),
    SenderActions(ProcessTypeId, LocationId, usize),
    Priority(ProcessTypeId),
    Proposition(usize),
}

pub struct CodegenProgram<'a> {
    pub ranges: &'a ValueRanges<'a>,
    pub location_infos: &'a [LocationInfo],
    pub layout: &'a StateLayout,
    pub propositions: &'a [Expr],
    pub options: CompileOptions,
    /// The functions to compile, in ascending order.
    pub functions: Vec<FunctionId>,
    /// The address of each function. Compiled code loads the address of a callee from this table.
    pub addresses: Box<[AtomicUsize]>,
    /// The channels with a fixed offset, by number: the global channels and those of the fixed
    /// slots.
    pub channels: Box<[ChannelOffset]>,
    /// Whether any expression tests if a process is enabled.
    pub tests_enabledness: bool,
    /// Whether a statement can read a process's location, which must then be up to date within a
    /// step.
    pub reads_locations: bool,
    pub has_sender_actions: bool,
}

impl<'a> CodegenProgram<'a> {
    pub fn new(
        ranges: &'a ValueRanges,
        location_infos: &'a [LocationInfo],
        layout: &'a StateLayout,
        propositions: &'a [Expr],
        options: CompileOptions,
    ) -> Self {
        let model = ranges.model;
        let iter_statement_expressions =
            || model.process_types.iter().flat_map(|process_type| process_type.iter_expressions());
        let tests_enabledness = |expr: &Expr| matches!(expr, Expr::Enabled(_) | Expr::IsPreempted);
        let reads_location = |expr: &Expr| {
            tests_enabledness(expr)
                || matches!(expr, Expr::AtLocation(..) | Expr::AnyAtLabel(_) | Expr::PcValue(_))
        };
        let fixed = layout.slots.iter().enumerate().take(layout.fixed_slot_count);
        let frames = fixed.map(|(pid, slot)| {
            (&layout.frames[slot.predicted_type as usize], slot.offset, pid as u32 + 1)
        });
        let frames = [(&layout.globals, 0, 0)].into_iter().chain(frames);
        let mut program = CodegenProgram {
            ranges,
            location_infos,
            layout,
            propositions,
            options,
            functions: Vec::new(),
            addresses: Box::default(),
            channels: frames
                .flat_map(|(frame, offset, processes)| {
                    ChannelOffset::iter_frame_channels(frame, offset, processes)
                })
                .collect(),
            tests_enabledness: iter_statement_expressions()
                .chain(propositions.iter().flat_map(Expr::iter_nodes))
                .any(tests_enabledness),
            reads_locations: iter_statement_expressions().any(reads_location),
            has_sender_actions: false,
        };
        program.functions = program.list_required_functions();
        program.has_sender_actions = program
            .functions
            .iter()
            .any(|function| matches!(function, FunctionId::SenderActions(..)));
        program.addresses = program.functions.iter().map(|_| AtomicUsize::new(0)).collect();
        program
    }

    fn list_required_functions(&self) -> Vec<FunctionId> {
        let model = self.ranges.model;
        let mut functions: Vec<FunctionId> =
            (0..self.propositions.len()).map(FunctionId::Proposition).collect();
        for id in model
            .iter_process_type_ids()
            .filter(|&id| self.is_claim(id) || !self.ranges.get_pid_range(id).is_empty())
        {
            let location_info = &self.location_infos[id.0];
            functions.extend(model[id].priority.map(|_| FunctionId::Priority(id)));
            functions.extend(
                (0..location_info.regions.len()).map(|region| FunctionId::Region(id, region)),
            );
            for location_id in model[id]
                .iter_location_ids()
                .filter(|location_id| location_info.has_expansion[location_id.0])
            {
                let edges = &model[id][location_id].edges;
                if !edges.iter().all(|edge| self.is_passive_receive(id, edge)) {
                    functions.push(FunctionId::Expansion(id, location_id));
                }
                if edges.iter().any(|edge| self.compute_receive_mask(id, edge) != 0) {
                    functions.push(FunctionId::Receive(id, location_id));
                }
                let has_sender_actions = |edge: &Edge| {
                    location_info.may_send_rendezvous[location_id.0]
                        && matches!(edge.transfer, Some(Transfer::Send { .. }))
                        && !edge.actions.is_empty()
                };
                functions.extend(
                    (0..edges.len())
                        .filter(|&edge| has_sender_actions(&edges[edge]))
                        .map(|edge| FunctionId::SenderActions(id, location_id, edge)),
                );
            }
        }
        functions.sort();
        functions
    }

    pub fn get_function_index(&self, function: FunctionId) -> usize {
        self.functions.binary_search(&function).expect("every callee is in the function list")
    }

    pub fn is_claim(&self, process_type: ProcessTypeId) -> bool {
        self.ranges.model.claims.contains(&process_type)
    }

    /// Returns the bits that `edge` contributes to the receive mask of its location.
    pub fn compute_receive_mask(&self, process_type: ProcessTypeId, edge: &Edge) -> u64 {
        let (site, model) = (EvaluationSite::from_process_type(process_type), self.ranges.model);
        let Some(Transfer::Receive { channel, .. }) = &edge.transfer else { return 0 };
        let (numbers, persistent_channels) =
            (self.ranges.compute_range(site, channel), &self.ranges.persistent_channels);
        if numbers.get_max() > persistent_channels.len() as i64
            && self.ranges.may_be_rendezvous(site, channel)
        {
            return !0;
        }
        let rendezvous = numbers
            .get_positive_range(persistent_channels.len())
            .filter(|number| model[persistent_channels[number - 1]].capacity == 0);
        rendezvous.fold(0, |bits, number| bits | 1 << (number % 64))
    }

    /// Returns whether `edge` is a rendezvous receive that can neither be enabled nor raise an
    /// error when its own process is expanded.
    pub fn is_passive_receive(&self, process_type: ProcessTypeId, edge: &Edge) -> bool {
        let (site, ranges) = (EvaluationSite::from_process_type(process_type), self.ranges);
        let Some(Transfer::Receive { channel, .. }) = &edge.transfer else { return false };
        ranges.is_global_channel(site, channel)
            && ranges
                .list_channel_types(site, channel)
                .into_iter()
                .all(|channel_type| ranges.model[channel_type].capacity == 0)
            && !ranges.can_expr_fail(site, channel)
            && !ranges.can_expr_fail(site, &edge.guard)
    }
}
