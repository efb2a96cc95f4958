//! Several ranks give the same results as one rank. Here the ranks are threads; `ci/cluster.py`
//! uses MPI.

use std::collections::VecDeque;
use std::sync::{Arc, Barrier, Mutex};

use lariat::distributed::Transport;
use lariat::ir::IrModel;
use lariat::property::Property;
use lariat::verify::{self, PropertyOutcome, PropertyVerdict, VerificationResults, VerifyOptions};

use crate::support::{create_settings, is_satisfied, load_promela};

#[derive(Debug)]
struct MockNetwork {
    inboxes: Vec<Mutex<VecDeque<Vec<u8>>>>,
    gather_buffers: Vec<Mutex<Vec<u8>>>,
    barrier: Barrier,
}

#[derive(Debug)]
struct MockTransport(usize, Arc<MockNetwork>);

impl Transport for MockTransport {
    fn get_rank_and_size(&self) -> (usize, usize) {
        (self.0, self.1.inboxes.len())
    }

    fn send_message(&self, rank: usize, message: Vec<u8>) {
        self.1.inboxes[rank].lock().unwrap().push_back(message);
    }

    /// Returns the newest message first, so that end-of-superstep markers overtake state messages.
    fn try_receive_message(&self) -> Option<Vec<u8>> {
        self.1.inboxes[self.0].lock().unwrap().pop_back()
    }

    fn count_unreceived_bytes(&self) -> usize {
        let inboxes = self.1.inboxes.iter();
        inboxes.map(|inbox| inbox.lock().unwrap().iter().map(Vec::len).sum::<usize>()).sum()
    }

    fn all_gather_messages(&self, message: &[u8]) -> Vec<Vec<u8>> {
        *self.1.gather_buffers[self.0].lock().unwrap() = message.to_vec();
        self.1.barrier.wait();
        let all =
            self.1.gather_buffers.iter().map(|message| message.lock().unwrap().clone()).collect();
        self.1.barrier.wait();
        all
    }
}

/// Checks `properties` on `rank_count` ranks, and returns the result of rank 0.
pub fn check_on_ranks(
    rank_count: usize,
    model: &IrModel,
    properties: &[Property],
    settings: &VerifyOptions,
) -> VerificationResults {
    let network = Arc::new(MockNetwork {
        inboxes: (0..rank_count).map(|_| Mutex::default()).collect(),
        gather_buffers: (0..rank_count).map(|_| Mutex::default()).collect(),
        barrier: Barrier::new(rank_count),
    });
    let run = |rank| {
        let settings = VerifyOptions {
            transport: Some(Arc::new(MockTransport(rank, network.clone()))),
            ..settings.clone()
        };
        verify::verify_properties(model, properties, &settings, &mut |_, _| {}).expect("a verdict")
    };
    std::thread::scope(|scope| {
        (1..rank_count).for_each(|rank| drop(scope.spawn(move || run(rank))));
        run(0)
    })
}

/// A model with dynamically created processes, long state vectors, a state with many predecessors,
/// and unreachable code.
pub const WORKERS: &str = "
    byte a, b, c; int wide[40]; bool done;
    active proctype A() { do :: atomic { a < 12 -> a++; wide[3 * a] = a * 99991 } :: a == 12 -> break od }
    active proctype B() { do :: b = (b + 1) % 10 :: b > 100 -> skip :: atomic { done -> b = 0; c = 0 } od }
    active proctype C() { do :: c = (c + 1) % 8 :: a == 8 -> run D(); break od; end: do :: c = (c + 1) % 8 od }
    proctype D() { byte own = c; own++; done = true }";

pub fn create_workers_model() -> IrModel {
    let formulas = [
        "[] (done -> [] done)",
        "[] <> (b == 0) -> <> (a == 12)",
        "<> (a == 12)",
        "[] (a < 11 || c < 7)",
        "<> [] (a == 12) || <> [] (a < 12)",
        "[] (a == 12 -> <> (c == 3))",
    ];
    load_promela(WORKERS, &formulas.map(String::from), &[])
}

pub fn list_properties(model: &IrModel) -> Vec<Property> {
    [Property::Safety]
        .into_iter()
        .chain(model.supplied_formulas.iter().cloned().map(Property::Formula))
        .collect()
}

/// Returns the part of `checked` that must not depend on ranks, threads or interruptions.
pub fn extract_deterministic_results(
    checked: &VerificationResults,
) -> impl PartialEq + std::fmt::Debug + use<> {
    let extract_result = |outcome: &verify::PropertyOutcome| match &outcome.verdict {
        PropertyVerdict::Violated(run) => Err(run.cycle_start.is_some()),
        _ => Ok((
            is_satisfied(outcome),
            outcome.statistics.state_count,
            outcome.statistics.transition_count,
            outcome.notes.clone(),
        )),
    };
    (
        checked.outcomes.iter().map(extract_result).collect::<Vec<_>>(),
        checked.unreached_statements.clone(),
    )
}

#[test]
fn ranks_are_balanced_and_agree_with_one_process() {
    let model = create_workers_model();
    let properties = list_properties(&model);
    for (rank_count, threads, fair, reduce) in
        [(2, 1, false, false), (3, 2, true, false), (4, 1, false, true)]
    {
        let settings =
            VerifyOptions { is_fair: fair, uses_reduction: reduce, ..create_settings(threads) };
        let [single_rank, multi_rank] = [1, rank_count]
            .map(|rank_count| check_on_ranks(rank_count, &model, &properties, &settings));
        assert_eq!(
            extract_deterministic_results(&single_rank),
            extract_deterministic_results(&multi_rank)
        );
        let statistics = &multi_rank.outcomes[0].statistics;
        assert_eq!(statistics.partitions.len(), rank_count);
        assert_balanced(&multi_rank.outcomes[0]);
        assert!(
            reduce
                || count_counterexample_steps(&single_rank.outcomes[4])
                    == count_counterexample_steps(&multi_rank.outcomes[4])
        );
    }
}

fn count_counterexample_steps(outcome: &PropertyOutcome) -> usize {
    match &outcome.verdict {
        PropertyVerdict::Violated(run) => run.count_steps(),
        other => panic!("{other:?}"),
    }
}

/// Most transitions change only `fast`, which takes all its values for each value of `slow`.
const SLOW_AND_FAST: &str = "
    byte slow[4], fast;
    active [4] proctype Slow() { end: do :: atomic { fast == 0 && slow[_pid] < 13 -> slow[_pid]++ } od }
    active proctype Fast() { do :: fast = (fast + 1) % 12 :: fast = (fast + 5) % 12 od }";

/// The bytes that vary when the partition function is chosen are constant in the larger second
/// phase.
const TWO_PHASES: &str = "
    byte slow[3], fast[3]; bool late;
    #define ALL(a, n) (a[0] == n && a[1] == n && a[2] == n)
    active [3] proctype P() {
        do
        :: atomic { !late && ALL(fast, 0) && slow[_pid] < 24 -> slow[_pid]++ }
        :: atomic { fast[_pid] = (fast[_pid] + 1) % (late -> 80 : 2) }
        :: atomic { ALL(slow, 24) && ALL(fast, 0) -> late = true }
        od
    }";

fn assert_balanced(outcome: &PropertyOutcome) {
    let statistics = &outcome.statistics;
    let is_balanced = |rank: &(usize, usize)| {
        rank.0 * statistics.partitions.len() * 10 < statistics.state_count * 11
    };
    assert!(
        statistics.partitions.len() > 1 && statistics.partitions.iter().all(is_balanced),
        "{statistics:?}"
    );
}

#[test]
fn repartitioning_reduces_cross_rank_traffic() {
    let formulas = [
        "[] (slow[0] + slow[1] + slow[2] < 39 || fast != 7)",
        "[] <> (fast % 2 == 0)",
        "<> [] (slow[3] < 13)",
    ];
    let model = load_promela(SLOW_AND_FAST, &formulas.map(String::from), &[]);
    let properties = list_properties(&model);
    for (rank_count, threads) in [(2, 1), (3, 2)] {
        let settings = VerifyOptions { uses_reduction: false, ..create_settings(threads) };
        let [single_rank, multi_rank] = [1, rank_count]
            .map(|rank_count| check_on_ranks(rank_count, &model, &properties, &settings));
        assert_eq!(
            extract_deterministic_results(&single_rank),
            extract_deterministic_results(&multi_rank)
        );
        assert_eq!(
            count_counterexample_steps(&single_rank.outcomes[1]),
            count_counterexample_steps(&multi_rank.outcomes[1])
        );
        let statistics = &multi_rank.outcomes[0].statistics;
        assert_balanced(&multi_rank.outcomes[0]);
        // With a hash of whole states, more than three bytes per transition are sent.
        assert!(
            statistics.partitions.iter().map(|rank| rank.1).sum::<usize>()
                < 2 * statistics.transition_count,
            "{statistics:?}"
        );
    }
}

#[test]
fn unbalanced_partition_function_is_replaced() {
    let model = load_promela(TWO_PHASES, &["[] <> (fast[0] + fast[1] + fast[2] > 0)".into()], &[]);
    let (properties, settings) =
        (list_properties(&model), VerifyOptions { uses_reduction: false, ..create_settings(1) });
    let [single_rank, multi_rank] =
        [1, 2].map(|rank_count| check_on_ranks(rank_count, &model, &properties, &settings));
    assert_eq!(
        extract_deterministic_results(&single_rank),
        extract_deterministic_results(&multi_rank)
    );
    assert_balanced(&multi_rank.outcomes[0]);
}

/// In-degrees that overflow the slot metadata migrate with their states. Losing one would panic,
/// and sending one to the wrong rank would leave extra candidates for the SCC search.
#[test]
fn overflowing_in_degrees_are_preserved_by_migration() {
    let text = "byte x[3]; bit turn;
        active [3] proctype P() { do :: atomic { x[_pid] < 55 -> x[_pid]++ } od }
        active proctype Q() { do :: atomic { x[0] > 9 && x[1] > 9 -> x[0] = 0; x[1] = 0; turn = !turn } od }";
    let formulas = ["[] <> (turn == 0)", "[] <> (x[0] == 0)"].map(String::from);
    let model = load_promela(text, &formulas, &[]);
    let (properties, settings) = (
        &list_properties(&model)[1..],
        VerifyOptions { uses_reduction: false, ..create_settings(2) },
    );
    let [single_rank, multi_rank] =
        [1, 2].map(|rank_count| check_on_ranks(rank_count, &model, properties, &settings));
    assert_eq!(
        extract_deterministic_results(&single_rank),
        extract_deterministic_results(&multi_rank)
    );
}
