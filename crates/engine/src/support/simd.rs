//! Run-time SIMD dispatch: each primitive has a portable form, one for AVX2 with BMI2, and one for
//! AVX-512.
//!
//! A kernel is generic over [`Cpu`] and is fully inlined into [`dispatch_kernel`], which selects
//! the form.

use std::sync::atomic::AtomicU64;

/// One bit for each slot of a bucket: whether it matches the entry, and whether it is empty.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct BucketScan {
    pub matching: u32,
    pub empty: u32,
}

pub trait Cpu: Copy {
    /// Returns the bits of `value` under `mask`, packed at the low end, as `pext` does.
    fn extract_bits(self, value: u64, mask: u64) -> u64;
    /// Returns the low bits of `value`, scattered to the positions under `mask`, as `pdep` does.
    fn deposit_bits(self, value: u64, mask: u64) -> u64;
    /// As [`scan_words`], with a relaxed load of each word of `bucket`.
    fn scan_bucket(
        self,
        bucket: &[AtomicU64; 8],
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan;

    /// Returns one bit for each word in which `left` and `right` differ.
    #[inline(always)]
    fn compare_words(self, left: &[u64; 4], right: &[u64; 4]) -> u64 {
        (0..4).fold(0, |bits, word| bits | u64::from(left[word] != right[word]) << word)
    }

    /// Returns `sums + (words & masks) * factors` for each lane, with wrapping arithmetic.
    #[inline(always)]
    fn add_products(
        self,
        sums: [u64; 4],
        words: &[u64; 4],
        masks: &[u64; 4],
        factors: &[u64; 4],
    ) -> [u64; 4] {
        std::array::from_fn(|lane| {
            sums[lane].wrapping_add((words[lane] & masks[lane]).wrapping_mul(factors[lane]))
        })
    }

    /// Returns the wrapping sum of each of `quads`.
    #[inline(always)]
    fn sum_lanes(self, quads: [[u64; 4]; 4]) -> [u64; 4] {
        quads.map(|quad| quad.into_iter().fold(0, u64::wrapping_add))
    }
}

pub trait Kernel {
    type Output;
    /// Whether the inner loop calls [`Cpu::extract_bits`] or [`Cpu::deposit_bits`].
    const USES_PEXT: bool = false;
    /// Must be `#[inline(always)]`, as must every function that it calls with `cpu`.
    fn run_kernel<C: Cpu>(self, cpu: C) -> Self::Output;
}

/// Runs `kernel` with AVX2 and BMI2 if the processor has them and `portable` is false, and
/// otherwise in portable form.
#[inline]
pub fn dispatch_kernel<K: Kernel>(kernel: K, portable: bool) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if !portable
        && is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("bmi1")
        && !(K::USES_PEXT && *x86::HAS_SLOW_PEXT)
    {
        // SAFETY: the processor has the features.
        return unsafe { x86::run_with_avx2(kernel) };
    }
    let _ = portable;
    kernel.run_kernel(Portable)
}

/// As [`dispatch_kernel`], for a kernel that is worth a third instantiation, with AVX-512.
#[inline]
pub fn dispatch_kernel_avx512<K: Kernel>(kernel: K, portable: bool) -> K::Output {
    // Processors without VBMI2 lower their clock frequency for 512-bit vectors.
    #[cfg(target_arch = "x86_64")]
    if !portable
        && is_x86_feature_detected!("avx512vbmi2")
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("bmi1")
    {
        // SAFETY: the processor has the features.
        return unsafe { x86::run_with_avx512(kernel) };
    }
    dispatch_kernel(kernel, portable)
}

#[inline(always)]
pub fn prefetch_address<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no visible effect, whatever the address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no visible effect, whatever the address.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Compares the bits under `mask` of each slot in `words` with `entry`. With `is_32_bit`, a word is
/// two slots, low half first.
#[inline(always)]
pub fn scan_words(words: [u64; 8], is_32_bit: bool, entry: u64, mask: u64) -> BucketScan {
    let mut scan = BucketScan { matching: 0, empty: 0 };
    for index in 0..8 << usize::from(is_32_bit) {
        let slot = if is_32_bit {
            (words[index / 2] >> (index % 2 * 32)) & 0xffff_ffff
        } else {
            words[index]
        };
        scan.matching |= u32::from(slot & mask == entry) << index;
        scan.empty |= u32::from(slot == 0) << index;
    }
    scan
}

#[derive(Clone, Copy)]
pub struct Portable;

impl Portable {
    /// Calls `visit` with each maximal run of ones in `mask`, and the number of zeros below that
    /// run.
    #[inline(always)]
    fn for_each_bit_run(mut mask: u64, mut visit: impl FnMut(u64, u32)) {
        let mut packed_bit_count = 0;
        while mask != 0 {
            let start = mask.trailing_zeros();
            let run = mask & !mask.wrapping_add(1 << start);
            visit(run, start - packed_bit_count);
            packed_bit_count += (mask >> start).trailing_ones();
            mask ^= run;
        }
    }
}

impl Cpu for Portable {
    #[inline(always)]
    fn extract_bits(self, value: u64, mask: u64) -> u64 {
        let mut result = 0;
        Portable::for_each_bit_run(mask, |run, gap| result |= (value & run) >> gap);
        result
    }

    #[inline(always)]
    fn deposit_bits(self, value: u64, mask: u64) -> u64 {
        let mut result = 0;
        Portable::for_each_bit_run(mask, |run, gap| result |= (value << gap) & run);
        result
    }

    #[inline(always)]
    fn scan_bucket(
        self,
        bucket: &[AtomicU64; 8],
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan {
        let words = bucket.each_ref().map(|word| word.load(std::sync::atomic::Ordering::Relaxed));
        scan_words(words, is_32_bit, entry, mask)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::sync::LazyLock;
    use std::sync::atomic::AtomicU64;

    use bytemuck::cast;

    use super::{BucketScan, Cpu, Kernel};

    pub static HAS_SLOW_PEXT: LazyLock<bool> = LazyLock::new(|| {
        let vendor = __cpuid(0);
        is_pext_microcoded(&cast([vendor.ebx, vendor.edx, vendor.ecx]), __cpuid(1).eax)
    });

    /// Returns whether `pext` and `pdep` are microcoded, and so slower than the portable loop, as
    /// on AMD processors before Zen 3 (family 0x19). `signature` is EAX of CPUID leaf 1.
    pub fn is_pext_microcoded(vendor: &[u8; 12], signature: u32) -> bool {
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        matches!(vendor, b"AuthenticAMD" | b"HygonGenuine") && family < 0x19
    }

    /// A value exists only on a processor with AVX2 and BMI2, and with AVX-512 if `WIDEST`.
    #[derive(Clone, Copy)]
    struct Avx<const WIDEST: bool>(());

    #[target_feature(enable = "avx2,bmi1,bmi2")]
    pub fn run_with_avx2<K: Kernel>(kernel: K) -> K::Output {
        kernel.run_kernel(Avx::<false>(()))
    }

    #[target_feature(enable = "avx2,avx512f,avx512dq,avx512vl,bmi1,bmi2")]
    pub fn run_with_avx512<K: Kernel>(kernel: K) -> K::Output {
        kernel.run_kernel(Avx::<true>(()))
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn scan_bucket_avx512(
        bucket: &[AtomicU64; 8],
        is_32_bit: bool,
        entry: u64,
        mask: u64,
    ) -> BucketScan {
        let slots: __m512i;
        // SAFETY: as in `load_bucket`.
        unsafe {
            std::arch::asm!(
                "vmovdqu64 {slots}, [{bucket}]",
                bucket = in(reg) bucket.as_ptr(),
                slots = out(zmm_reg) slots,
                options(nostack, readonly, preserves_flags),
            );
        }
        if is_32_bit {
            let difference = _mm512_xor_si512(slots, _mm512_set1_epi32(entry as i32));
            let matching = _mm512_testn_epi32_mask(difference, _mm512_set1_epi32(mask as i32));
            BucketScan {
                matching: matching.into(),
                empty: _mm512_testn_epi32_mask(slots, slots).into(),
            }
        } else {
            let difference = _mm512_xor_si512(slots, _mm512_set1_epi64(entry as i64));
            let matching = _mm512_testn_epi64_mask(difference, _mm512_set1_epi64(mask as i64));
            BucketScan {
                matching: matching.into(),
                empty: _mm512_testn_epi64_mask(slots, slots).into(),
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn load_bucket(bucket: &[AtomicU64; 8]) -> [__m256i; 2] {
        let (low, high);
        // SAFETY: reads the 64 bytes of `bucket`. The processor does not tear an aligned word
        // within a vector load, so this behaves as eight relaxed loads; a load written in Rust
        // would be a data race.
        unsafe {
            std::arch::asm!(
                "vmovdqu {low}, [{bucket}]",
                "vmovdqu {high}, [{bucket} + 32]",
                bucket = in(reg) bucket.as_ptr(),
                low = out(ymm_reg) low,
                high = out(ymm_reg) high,
                options(nostack, readonly, preserves_flags),
            );
        }
        [low, high]
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn compare_slots([low, high]: [__m256i; 2], is_32_bit: bool, entry: u64, mask: u64) -> u32 {
        if is_32_bit {
            let (entry, mask) = (_mm256_set1_epi32(entry as i32), _mm256_set1_epi32(mask as i32));
            let bits = |half| {
                _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(
                    _mm256_and_si256(half, mask),
                    entry,
                )))
            };
            (bits(low) | bits(high) << 8) as u32
        } else {
            let (entry, mask) = (_mm256_set1_epi64x(entry as i64), _mm256_set1_epi64x(mask as i64));
            let bits = |half| {
                _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(
                    _mm256_and_si256(half, mask),
                    entry,
                )))
            };
            (bits(low) | bits(high) << 4) as u32
        }
    }

    /// Returns the wrapping 64-bit products. AVX2 only multiplies 32-bit halves.
    #[inline]
    #[target_feature(enable = "avx2")]
    fn multiply_lanes(left: __m256i, right: __m256i) -> __m256i {
        let upper = _mm256_add_epi64(
            _mm256_mul_epu32(_mm256_srli_epi64::<32>(left), right),
            _mm256_mul_epu32(left, _mm256_srli_epi64::<32>(right)),
        );
        _mm256_add_epi64(_mm256_mul_epu32(left, right), _mm256_slli_epi64::<32>(upper))
    }

    impl<const WIDEST: bool> Cpu for Avx<WIDEST> {
        #[inline(always)]
        fn compare_words(self, left: &[u64; 4], right: &[u64; 4]) -> u64 {
            // SAFETY: `self` shows that the processor has AVX2, and each array is one vector.
            unsafe {
                let [left, right] = [
                    _mm256_loadu_si256(left.as_ptr().cast()),
                    _mm256_loadu_si256(right.as_ptr().cast()),
                ];
                (_mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(left, right))) ^ 0xf)
                    as u64
            }
        }

        #[inline(always)]
        fn add_products(
            self,
            sums: [u64; 4],
            words: &[u64; 4],
            masks: &[u64; 4],
            factors: &[u64; 4],
        ) -> [u64; 4] {
            let [sums, words, masks, factors]: [__m256i; 4] =
                cast([sums, *words, *masks, *factors]);
            // SAFETY: `self` shows that the processor has the features.
            cast(unsafe {
                let bits = _mm256_and_si256(words, masks);
                let products = if WIDEST {
                    _mm256_mullo_epi64(bits, factors)
                } else {
                    multiply_lanes(bits, factors)
                };
                _mm256_add_epi64(sums, products)
            })
        }

        #[inline(always)]
        fn sum_lanes(self, quads: [[u64; 4]; 4]) -> [u64; 4] {
            let [a, b, c, d]: [__m256i; 4] = cast(quads);
            // SAFETY: `self` shows that the processor has AVX2.
            cast(unsafe {
                let ab = _mm256_add_epi64(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
                let cd = _mm256_add_epi64(_mm256_unpacklo_epi64(c, d), _mm256_unpackhi_epi64(c, d));
                _mm256_add_epi64(
                    _mm256_blend_epi32::<0xf0>(ab, cd),
                    _mm256_permute2x128_si256::<0x21>(ab, cd),
                )
            })
        }

        #[inline(always)]
        fn extract_bits(self, value: u64, mask: u64) -> u64 {
            // SAFETY: `self` shows that the processor has BMI2.
            unsafe { _pext_u64(value, mask) }
        }

        #[inline(always)]
        fn deposit_bits(self, value: u64, mask: u64) -> u64 {
            // SAFETY: `self` shows that the processor has BMI2.
            unsafe { _pdep_u64(value, mask) }
        }

        #[inline(always)]
        fn scan_bucket(
            self,
            bucket: &[AtomicU64; 8],
            is_32_bit: bool,
            entry: u64,
            mask: u64,
        ) -> BucketScan {
            // SAFETY: `self` shows that the processor has the features.
            unsafe {
                if WIDEST {
                    return scan_bucket_avx512(bucket, is_32_bit, entry, mask);
                }
                let halves = load_bucket(bucket);
                BucketScan {
                    matching: compare_slots(halves, is_32_bit, entry, mask),
                    empty: compare_slots(halves, is_32_bit, 0, !0),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct PrimitivesKernel(u64, u64, [u64; 8]);

    impl Kernel for PrimitivesKernel {
        type Output = (u64, u64, BucketScan, BucketScan, u64, [u64; 4]);

        fn run_kernel<C: Cpu>(self, cpu: C) -> Self::Output {
            let PrimitivesKernel(value, mask, words) = self;
            let bucket = words.map(AtomicU64::new);
            let rotate_lanes = |word: u64, rotation: u32| {
                [0, 7, 19, 40].map(|offset| word.rotate_left(offset + rotation))
            };
            let (scan_64_bit, scan_32_bit) =
                (cpu.scan_bucket(&bucket, false, 4, !3), cpu.scan_bucket(&bucket, true, 4, !3));
            (
                cpu.extract_bits(value, mask),
                cpu.deposit_bits(value, mask),
                scan_64_bit,
                scan_32_bit,
                cpu.compare_words(&words.as_chunks().0[0], &words.as_chunks().0[1]),
                cpu.sum_lanes([0, 1, 2, 3].map(|rotation| {
                    cpu.add_products(
                        [rotation.into(); 4],
                        &rotate_lanes(value, rotation),
                        &rotate_lanes(mask, rotation),
                        &rotate_lanes(!value, 9 * rotation),
                    )
                })),
            )
        }
    }

    #[test]
    #[cfg(target_arch = "x86_64")]
    fn pext_is_avoided_before_zen_3() {
        for (name, vendor, signature, expected) in [
            ("Zen 1", b"AuthenticAMD", 0x0080_0f12, true),
            ("Zen 2", b"AuthenticAMD", 0x0083_0f10, true),
            ("Dhyana", b"HygonGenuine", 0x0090_0f01, true),
            ("Zen 3", b"AuthenticAMD", 0x00a0_0f11, false),
            ("Skylake", b"GenuineIntel", 0x0005_0654, false),
        ] {
            assert_eq!(x86::is_pext_microcoded(vendor, signature), expected, "{name}");
        }
    }

    #[test]
    fn portable_code_agrees_with_processor() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            let mask = [0, !0, random.u64(..), random.u64(..) | random.u64(..)][round % 4];
            let (value, words) = (random.u64(..), [(); 8].map(|()| random.u64(..) & 0x5_0000_000d));
            let portable = dispatch_kernel(PrimitivesKernel(value, mask, words), true);
            assert_eq!(dispatch_kernel(PrimitivesKernel(value, mask, words), false), portable);
            assert_eq!(
                dispatch_kernel_avx512(PrimitivesKernel(value, mask, words), false),
                portable
            );
        }
    }
}
