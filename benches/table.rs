//! Compares the hash table with a `DashSet`, and with the lower bound that memory access sets.

use std::hint::black_box;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use dashmap::DashSet;
use lariat::store::{KeyList, KeyTable, LookupBatch, StateKey, TableGeometry};
use rayon::prelude::*;

const STATE_COUNT: u64 = 1 << 23;
/// The lookup count per state, which corresponds to its in-degree.
const LOOKUPS_PER_STATE: u64 = 3;
const BATCH_LENGTH: u64 = 256;
const KEY_BITS: u32 = 52;

/// Returns the keys of `batch_index`, in an order without cache locality.
fn generate_keys(batch_index: u64) -> impl Iterator<Item = u64> {
    let scatter =
        |index: u64| (index % STATE_COUNT).wrapping_mul(0x9e37_79b9_7f4a_7c15) % (1 << KEY_BITS);
    (batch_index * BATCH_LENGTH..(batch_index + 1) * BATCH_LENGTH).map(scatter)
}

fn iter_batch_indices() -> impl ParallelIterator<Item = u64> {
    (0..STATE_COUNT * LOOKUPS_PER_STATE / BATCH_LENGTH).into_par_iter()
}

/// Returns a table with capacity for every state, whose pages are all resident.
fn create_empty_table() -> KeyTable {
    let geometry = TableGeometry::new((STATE_COUNT / 5) as usize, false, 0);
    let table: KeyTable = KeyTable::new(geometry).expect("memory for the table");
    let mut lookups = LookupBatch::default();
    let unrelated_keys: KeyList =
        (0..4096).map(|index| StateKey { low: 1 << KEY_BITS | index, high: 0 }).collect();
    table.prepare_lookups(&unrelated_keys, &mut lookups, true);
    table.insert_keys(&mut lookups, false).expect("a free slot");
    table
}

fn benchmark_lookups(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("lookup");
    group.throughput(Throughput::Elements(STATE_COUNT * LOOKUPS_PER_STATE)).sample_size(10);
    let process_batches = |table: &KeyTable, insert: bool| -> usize {
        let run = |(list, lookups): &mut (KeyList, LookupBatch), batch_index: u64| {
            list.clear();
            generate_keys(batch_index).for_each(|low| list.push(StateKey { low, high: 0 }));
            table.prepare_lookups(list, lookups, true);
            if insert {
                table.insert_keys(lookups, false).expect("a free slot");
            }
            lookups.inserted_indices.len()
        };
        iter_batch_indices().map_init(Default::default, run).sum()
    };
    // Only hashes each key and prefetches its cache line.
    group.bench_function("one overlapped miss", |bencher| {
        let table = create_empty_table();
        bencher.iter(|| black_box(process_batches(&table, false)));
    });
    group.bench_function("lariat", |bencher| {
        bencher.iter_batched_ref(
            create_empty_table,
            |table| assert_eq!(process_batches(table, true) as u64, STATE_COUNT),
            BatchSize::PerIteration,
        );
    });
    group.bench_function("DashSet", |bencher| {
        let empty = || {
            DashSet::with_capacity_and_hasher(
                STATE_COUNT as usize,
                foldhash::fast::RandomState::default(),
            )
        };
        let fill = |set: &mut DashSet<u64, _>| {
            iter_batch_indices().for_each(|batch_index| {
                generate_keys(batch_index).for_each(|key| _ = set.insert(key))
            })
        };
        bencher.iter_batched_ref(empty, fill, BatchSize::PerIteration);
    });
}

criterion_group!(benches, benchmark_lookups);
criterion_main!(benches);
