//! Maps the items of a batch to the consecutive segments that contain them.

/// Replaces `segment_indices` by the segment of each of `item_count` items, given the `offsets` at
/// which the segments start. A prefix sum avoids one loop per segment, whose length would be
/// mispredicted.
#[inline]
pub fn assign_segment_indices(offsets: &[u32], item_count: usize, segment_indices: &mut Vec<u32>) {
    segment_indices.clear();
    segment_indices.resize(item_count + 1, 0);
    offsets.iter().skip(1).for_each(|&offset| segment_indices[offset as usize] += 1);
    segment_indices.truncate(item_count);
    segment_indices.iter_mut().fold(0, |sum, segment_index| {
        *segment_index += sum;
        *segment_index
    });
}
