//! Branchless selection of indices from a batch.

use super::simd::{Cpu, Kernel, dispatch_kernel_avx512};

/// Returns the positions of the set bits of `bits`, in ascending order.
#[inline(always)]
pub fn iter_set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}

/// Replaces `selected` by the indices below `count` that satisfy `predicate`.
///
/// The results are accumulated in a register. A store to an address that depends on the earlier
/// results would serialize the predicate calls when speculative store bypass is disabled, as some
/// hypervisors do.
#[inline(always)]
pub fn select_indices(
    count: usize,
    selected: &mut Vec<u32>,
    mut predicate: impl FnMut(usize) -> bool,
) {
    selected.clear();
    for start in (0..count).step_by(64) {
        let mut matches = 0;
        for index in start..count.min(start + 64) {
            matches |= u64::from(predicate(index)) << (index - start);
        }
        let old_length = selected.len();
        selected.resize(old_length + matches.count_ones() as usize, 0);
        for (output, bit) in selected[old_length..].iter_mut().zip(iter_set_bits(matches)) {
            *output = (start + bit) as u32;
        }
    }
}

/// As [`select_indices`], for the `values` outside `first..=first + span`, with SIMD instructions.
pub fn select_indices_outside(values: &[u64], first: u64, span: u64, selected: &mut Vec<u32>) {
    dispatch_kernel_avx512(SelectOutsideKernel { values, first, span, selected }, false);
}

struct SelectOutsideKernel<'a> {
    values: &'a [u64],
    first: u64,
    span: u64,
    selected: &'a mut Vec<u32>,
}

impl Kernel for SelectOutsideKernel<'_> {
    type Output = ();

    #[inline(always)]
    fn run_kernel<C: Cpu>(self, _: C) {
        let SelectOutsideKernel { values, first, span, selected } = self;
        select_indices(values.len(), selected, |index| values[index].wrapping_sub(first) > span);
    }
}
