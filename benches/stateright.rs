//! Two-phase commit, after Gray and Lamport, checked by lariat and by the `stateright` crate.
//!
//! Both search breadth first, with the same state type, transition function and invariant.
//!
//! ```sh
//! cargo bench --bench stateright --features stateright
//! ```

use std::time::Instant;

use serde::{Deserialize, Serialize};
use stateright::Checker as _;

const MANAGER_COUNT: usize = 8;
const RUN_COUNT: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, Serialize, Deserialize)]
enum CommitPhase {
    #[default]
    Working,
    Prepared,
    Committed,
    Aborted,
}

/// A message stays in the network once it is sent.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug, Serialize, Deserialize)]
struct CommitState {
    managers: [CommitPhase; MANAGER_COUNT],
    coordinator: CommitPhase,
    received_prepared: [bool; MANAGER_COUNT],
    sent_prepared: [bool; MANAGER_COUNT],
    sent_commit: bool,
    sent_abort: bool,
}

#[derive(Clone, Copy, PartialEq, Debug)]
enum CommitAction {
    Commit,
    Abort,
    ReceivePrepared(usize),
    Prepare(usize),
    EnterPhase(usize, CommitPhase),
}

impl CommitState {
    fn emit_enabled_actions(&self, mut emit: impl FnMut(CommitAction)) {
        let is_undecided = self.coordinator == CommitPhase::Working;
        let mut emit_if = |condition: bool, action: CommitAction| {
            if condition {
                emit(action);
            }
        };
        emit_if(
            is_undecided && self.received_prepared == [true; MANAGER_COUNT],
            CommitAction::Commit,
        );
        emit_if(is_undecided, CommitAction::Abort);
        for manager in 0..MANAGER_COUNT {
            let is_working = self.managers[manager] == CommitPhase::Working;
            emit_if(
                is_undecided && self.sent_prepared[manager],
                CommitAction::ReceivePrepared(manager),
            );
            emit_if(is_working, CommitAction::Prepare(manager));
            emit_if(is_working, CommitAction::EnterPhase(manager, CommitPhase::Aborted));
            emit_if(self.sent_commit, CommitAction::EnterPhase(manager, CommitPhase::Committed));
            emit_if(self.sent_abort, CommitAction::EnterPhase(manager, CommitPhase::Aborted));
        }
    }

    fn apply_action(mut self, action: CommitAction) -> CommitState {
        match action {
            CommitAction::Commit => {
                (self.coordinator, self.sent_commit) = (CommitPhase::Committed, true)
            }
            CommitAction::Abort => {
                (self.coordinator, self.sent_abort) = (CommitPhase::Aborted, true)
            }
            CommitAction::ReceivePrepared(manager) => self.received_prepared[manager] = true,
            CommitAction::Prepare(manager) => {
                (self.managers[manager], self.sent_prepared[manager]) =
                    (CommitPhase::Prepared, true)
            }
            CommitAction::EnterPhase(manager, phase) => self.managers[manager] = phase,
        }
        self
    }

    fn is_consistent(&self) -> bool {
        !(self.managers.contains(&CommitPhase::Committed)
            && self.managers.contains(&CommitPhase::Aborted))
    }
}

struct TwoPhaseCommit;

impl lariat::Model for TwoPhaseCommit {
    type State = CommitState;

    fn initial_states(&self) -> Vec<CommitState> {
        vec![CommitState::default()]
    }

    fn successors(&self, state: &CommitState, emit: &mut impl FnMut(CommitState)) {
        state.emit_enabled_actions(|action| emit(state.apply_action(action)));
    }
}

impl stateright::Model for TwoPhaseCommit {
    type State = CommitState;
    type Action = CommitAction;

    fn init_states(&self) -> Vec<CommitState> {
        vec![CommitState::default()]
    }

    fn actions(&self, state: &CommitState, actions: &mut Vec<CommitAction>) {
        state.emit_enabled_actions(|action| actions.push(action));
    }

    fn next_state(&self, state: &CommitState, action: CommitAction) -> Option<CommitState> {
        Some(state.apply_action(action))
    }

    fn properties(&self) -> Vec<stateright::Property<Self>> {
        vec![stateright::Property::always("consistent", |_, state: &CommitState| {
            state.is_consistent()
        })]
    }
}

fn run_lariat(thread_count: usize) -> usize {
    let checker = lariat::Checker::new(&TwoPhaseCommit).threads(thread_count);
    let report =
        checker.proposition("consistent", CommitState::is_consistent).ltl("G consistent").unwrap();
    assert!(report.holds());
    report.states
}

fn run_stateright(thread_count: usize) -> usize {
    let checker =
        stateright::Model::checker(TwoPhaseCommit).threads(thread_count).spawn_bfs().join();
    checker.assert_properties();
    checker.unique_state_count()
}

/// Returns the state count of `check`, and the duration in seconds of its fastest run.
fn measure_check(check: fn(usize) -> usize, thread_count: usize) -> (usize, f64) {
    let measure_run = |_| {
        let start_time = Instant::now();
        (check(thread_count), start_time.elapsed().as_secs_f64())
    };
    (0..RUN_COUNT).map(measure_run).min_by(|left, right| left.1.total_cmp(&right.1)).unwrap()
}

fn main() {
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    println!(
        "| threads | states | lariat, s | stateright, s | ratio |\n| --- | --- | --- | --- | --- |"
    );
    for thread_count in (0..=core_count.ilog2()).map(|power| 1 << power) {
        let ((state_count, lariat_seconds), (stateright_state_count, stateright_seconds)) =
            (measure_check(run_lariat, thread_count), measure_check(run_stateright, thread_count));
        assert_eq!(state_count, stateright_state_count);
        println!(
            "| {thread_count} | {state_count} | {lariat_seconds:.2} | {stateright_seconds:.2} | {:.1} |",
            stateright_seconds / lariat_seconds
        );
    }
}
