//! Resizes and re-encodes the visited set while the workers pause.
//!
//! A resize on one partition stalls all other partitions. A partition therefore announces its
//! resize, and the others perform their own imminent resizes concurrently.

use crate::product::Product;
use crate::search::context::SearchContext;
use crate::search::control::Stop;
use crate::search::partition::Collectives;
use crate::search::sampling::sample_by_random_walk;
use crate::search::space::StateSpace;
use crate::store::{ResizeAction, ResizeRequest, SAMPLING_THRESHOLD};
use crate::support::lock_mutex;

/// Resizes early if the next superstep is likely to need it. A partition that has finished its part
/// of a level can no longer announce a resize.
pub fn resize_before_superstep(space: &mut StateSpace, context: SearchContext) -> Result<(), Stop> {
    if !context.coordinator.is_partitioned() {
        return Ok(());
    }
    let (visited, state_count) = (&space.visited, space.state_count);
    let may_fill = state_count + space.frontier.len() >= visited.get_capacity();
    let needs_slots = may_fill && visited.is_nearly_full(state_count);
    let needs_subvectors =
        state_count >= SAMPLING_THRESHOLD && visited.needs_new_subvectors(state_count);
    let requests = [
        needs_slots.then_some(ResizeRequest::Slots),
        needs_subvectors.then_some(ResizeRequest::Subvectors),
    ];
    apply_requests(space, context, requests.into_iter().flatten().collect())
}

/// Satisfies the workers' `requests`. `old_state_count` is the state count at the previous pause.
pub fn resize_at_pause(
    space: &mut StateSpace,
    product: &Product,
    context: SearchContext,
    mut requests: Vec<ResizeRequest>,
    old_state_count: usize,
) -> Result<(), Stop> {
    let SearchContext { control, coordinator, .. } = context;
    let (visited, state_count) = (&space.visited, space.state_count);
    let is_ending = space.frontier.is_empty()
        || lock_mutex(&space.witnesses).has_all_witnesses()
        || control.check_cancellation().is_err();
    // States from other partitions need capacity even if the search is ending here.
    if is_ending && !coordinator.is_partitioned() {
        return Ok(());
    }
    if coordinator.is_resize_announced(ResizeAction::Grow) && visited.is_nearly_full(state_count) {
        requests.push(ResizeRequest::Slots);
    }
    if coordinator.is_resize_announced(ResizeAction::Reencode)
        && visited.should_reencode_early(state_count)
    {
        requests.push(ResizeRequest::Subvectors);
    }
    if old_state_count < SAMPLING_THRESHOLD && SAMPLING_THRESHOLD <= state_count {
        requests.push(visited.create_encoding_request(sample_by_random_walk(product, control)));
    }
    requests.extend((state_count >= visited.get_capacity()).then_some(ResizeRequest::Slots));
    apply_requests(space, context, requests)
}

fn apply_requests(
    space: &mut StateSpace,
    context: SearchContext,
    requests: Vec<ResizeRequest>,
) -> Result<(), Stop> {
    if requests.is_empty() {
        return Ok(());
    }
    let level_size_ratio = space.frontier.get_level_size_ratio();
    let key_lists = &mut space.frontier.collect_key_lists();
    let announce = |action: ResizeAction| context.coordinator.announce_resize(action);
    space.visited.apply_resize_requests(
        requests,
        space.state_count,
        level_size_ratio,
        key_lists,
        announce,
    )?;
    if let Some(sink) = context.checkpoint_sink {
        sink.handle_resize(space);
    }
    Ok(())
}
