//! Visits the levels of a frontier on all workers, by work stealing.
//!
//! Each worker pushes new chunks to its own deque, and steals when that is empty. Levels are
//! separated by a barrier with dynamic membership: a worker *joins* the current level, *leaves* it
//! when it finds nothing to steal, and the last to leave opens the next. So a level waits for the
//! workers that have joined it, and not for idle ones.
//!
//! Invariant: no chunk is added to the current level, so it is finished once its deques are empty
//! and every member has left. No state of a level is visited before all of the previous level.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam::deque::{Steal, Stealer, Worker};
use crossbeam::utils::CachePadded;

use super::control::SearchControl;
use super::frontier::{
    Chunk, Frontier, LevelOutput, MAX_CHUNK_LENGTH, MIN_CHUNK_LENGTH, Visitor,
    count_unvisited_states,
};
use crate::support::lock_mutex;

/// The minimum size of a level that is visited in parallel. One worker visits a smaller level.
const MIN_PARALLEL_LEVEL_SIZE: usize = 4 * MIN_CHUNK_LENGTH;
/// The number of consecutive small levels after which the search continues on one worker.
const MAX_SMALL_LEVELS: usize = 64;

/// Visits states until `frontier` is empty, a visitor or `control` requests a pause, or the worker
/// count should change. With `is_single_level`, it opens no further level.
///
/// `work` is called on each worker with its index, and must pass a visitor to the function that it
/// is given. Returns the results of `work`.
pub fn visit_levels<R: Send>(
    frontier: &mut Frontier,
    control: &SearchControl,
    is_single_level: bool,
    work: impl Fn(usize, &mut dyn FnMut(&mut dyn Visitor)) -> R + Sync,
) -> Vec<R> {
    let [current_size, next_size] =
        [&frontier.current, &frontier.next].map(|chunks| count_unvisited_states(chunks));
    let is_parallel = current_size + next_size >= MIN_PARALLEL_LEVEL_SIZE;
    let worker_count = if is_parallel { rayon::current_num_threads() } else { 1 };
    let deques: Vec<[Worker<Chunk>; 2]> =
        (0..worker_count).map(|_| [Worker::new_fifo(), Worker::new_fifo()]).collect();
    for (parity, chunks) in [&mut frontier.current, &mut frontier.next].into_iter().enumerate() {
        for (index, chunk) in chunks.drain(..).enumerate() {
            deques[index % worker_count][parity].push(chunk);
        }
    }
    let scheduler = LevelScheduler {
        stealers: deques.iter().map(|pair| pair.each_ref().map(Worker::stealer)).collect(),
        barrier: CachePadded::new(LevelBarrier {
            word: AtomicU64::new(next_size as u64),
            level_size: AtomicUsize::new(frontier.latest_level_size.max(current_size)),
            max_level_size: AtomicUsize::new(frontier.max_level_size.max(current_size)),
            finished_level_count: AtomicUsize::new(0),
            small_level_count: AtomicUsize::new(0),
        }),
        must_pause: CachePadded::default(),
        control,
        first_depth: frontier.depth,
        is_single_level,
    };
    let deques: Vec<Mutex<Option<[Worker<Chunk>; 2]>>> =
        deques.into_iter().map(|pair| Mutex::new(Some(pair))).collect();
    let run_worker = |worker_index: usize| {
        let _guard = PauseOnPanic(&scheduler.must_pause);
        let mut local_deques = lock_mutex(&deques[worker_index]).take();
        work(worker_index, &mut |visitor| {
            if let Some(local_deques) = local_deques.take() {
                scheduler.run_visitor(worker_index, local_deques, visitor);
            }
        })
    };
    let results = if worker_count == 1 {
        vec![run_worker(0)]
    } else {
        rayon::broadcast(|context| run_worker(context.index()))
    };
    let level_count = scheduler.barrier.finished_level_count.load(Relaxed);
    for pair in &scheduler.stealers {
        frontier.current.extend(std::iter::from_fn(|| steal_chunk(&pair[level_count % 2])));
        frontier.next.extend(std::iter::from_fn(|| steal_chunk(&pair[(level_count + 1) % 2])));
    }
    frontier.depth += level_count;
    frontier.latest_level_size = scheduler.barrier.level_size.load(Relaxed);
    frontier.max_level_size = scheduler.barrier.max_level_size.load(Relaxed);
    results
}

/// Spins, yields or sleeps, for longer as `attempt_count` grows.
fn back_off(attempt_count: u64) {
    match attempt_count {
        ..256 => std::hint::spin_loop(),
        256..512 => std::thread::yield_now(),
        _ => std::thread::sleep(Duration::from_micros(50 * (attempt_count - 511).min(10))),
    }
}

/// A guard that pauses all workers if its worker panics, so that none blocks forever.
struct PauseOnPanic<'a>(&'a AtomicBool);

impl Drop for PauseOnPanic<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), Relaxed);
    }
}

fn steal_chunk(stealer: &Stealer<Chunk>) -> Option<Chunk> {
    std::iter::repeat_with(|| stealer.steal())
        .find(|attempt| !attempt.is_retry())
        .and_then(Steal::success)
}

/// The units of the upper two fields of `LevelBarrier::word`.
const MEMBER_UNIT: u64 = 1 << 36;
const LEVEL_UNIT: u64 = 1 << 52;

struct LevelBarrier {
    /// From the high bits to the low bits: the level number modulo 4096, the member count, and the
    /// size of the next level.
    word: AtomicU64,
    /// The remaining fields are written by the worker that opens a level, while it is a member.
    level_size: AtomicUsize,
    max_level_size: AtomicUsize,
    finished_level_count: AtomicUsize,
    small_level_count: AtomicUsize,
}

struct LevelScheduler<'a> {
    /// For each worker, its deques for even and odd levels.
    stealers: Vec<[Stealer<Chunk>; 2]>,
    barrier: CachePadded<LevelBarrier>,
    must_pause: CachePadded<AtomicBool>,
    control: &'a SearchControl,
    first_depth: usize,
    is_single_level: bool,
}

impl LevelScheduler<'_> {
    #[inline]
    fn is_paused(&self) -> bool {
        self.must_pause.load(Relaxed)
            | self.control.is_pause_requested.load(Relaxed)
            | self.control.is_cancelled.load(Relaxed)
    }

    fn run_visitor(
        &self,
        worker_index: usize,
        [mut current, next]: [Worker<Chunk>; 2],
        visitor: &mut dyn Visitor,
    ) {
        let worker_count = self.stealers.len();
        let (mut output, mut parity) = (LevelOutput::new(next), 0);
        // The AcqRel updates of the barrier word order each level's work before the next level's.
        let mut level = self.barrier.word.fetch_add(MEMBER_UNIT, AcqRel) / LEVEL_UNIT;
        loop {
            if parity != level as usize % 2 {
                std::mem::swap(&mut current, &mut output.deque);
                parity = 1 - parity;
            }
            let chunks_per_level = if worker_count == 1 { 1 } else { 16 * worker_count };
            output.chunk_length = (self.barrier.level_size.load(Relaxed) / chunks_per_level)
                .clamp(MIN_CHUNK_LENGTH, MAX_CHUNK_LENGTH);
            let steal_from_others = || {
                (1..worker_count).find_map(|distance| {
                    steal_chunk(&self.stealers[(worker_index + distance) % worker_count][parity])
                })
            };
            while let Some(mut chunk) = current.pop().or_else(steal_from_others) {
                while !chunk.get_unvisited_range().is_empty() {
                    if self.is_paused() {
                        // This worker never leaves the level, which therefore stays current.
                        current.push(chunk);
                        visitor.finish_visits(false, worker_count, &mut output);
                        return output.flush();
                    }
                    let result =
                        visitor.visit_chunk(&chunk, chunk.get_unvisited_range(), &mut output);
                    chunk.visited_count += result.visited_count;
                    if result.must_pause {
                        self.must_pause.store(true, Relaxed);
                    }
                }
            }
            if self.is_single_level {
                visitor.finish_visits(true, worker_count, &mut output);
                return output.flush();
            }
            output.flush();
            let opened_level = self.leave_level(std::mem::take(&mut output.pushed_count));
            match opened_level.or_else(|| self.join_level_after(level)) {
                Some(joined_level) if !self.is_paused() => level = joined_level,
                _ => return,
            }
        }
    }

    /// Adds `pushed_count` to the next level's size. The last member to leave opens the next level,
    /// joins it, and gets its number.
    fn leave_level(&self, pushed_count: usize) -> Option<u64> {
        let barrier = &self.barrier;
        let is_last_member = |word: u64| word % LEVEL_UNIT / MEMBER_UNIT == 1;
        let update = |word: u64| {
            Some(if is_last_member(word) {
                (word - word % MEMBER_UNIT).wrapping_add(LEVEL_UNIT)
            } else {
                word - MEMBER_UNIT + pushed_count as u64
            })
        };
        let word = barrier.word.fetch_update(AcqRel, Acquire, update).ok();
        let word = word.filter(|&word| is_last_member(word))?;
        let size = (word % MEMBER_UNIT) as usize + pushed_count;
        let level_count = barrier.finished_level_count.load(Relaxed) + 1;
        let is_small = size < MIN_PARALLEL_LEVEL_SIZE / 2;
        let small_count = if is_small { barrier.small_level_count.load(Relaxed) + 1 } else { 0 };
        barrier.level_size.store(size, Relaxed);
        barrier.max_level_size.store(size.max(barrier.max_level_size.load(Relaxed)), Relaxed);
        barrier.finished_level_count.store(level_count, Relaxed);
        barrier.small_level_count.store(small_count, Relaxed);
        if size >= MAX_CHUNK_LENGTH || level_count.is_multiple_of(256) {
            self.control.depth.store(self.first_depth + level_count, Relaxed);
        }
        let must_change_worker_count = if self.stealers.len() == 1 {
            size >= MIN_PARALLEL_LEVEL_SIZE && rayon::current_num_threads() > 1
        } else {
            small_count > MAX_SMALL_LEVELS
        };
        if size == 0 || must_change_worker_count {
            self.must_pause.store(true, Relaxed);
        }
        Some(word.wrapping_add(LEVEL_UNIT) / LEVEL_UNIT)
    }

    /// Waits until a level after `level` is open, joins it and returns its number; `None` at a pause.
    fn join_level_after(&self, level: u64) -> Option<u64> {
        for attempt_count in 0u64.. {
            if self.barrier.word.load(Relaxed) / LEVEL_UNIT != level {
                return Some(self.barrier.word.fetch_add(MEMBER_UNIT, AcqRel) / LEVEL_UNIT);
            } else if self.is_paused() {
                break;
            }
            back_off(attempt_count);
        }
        None
    }
}
