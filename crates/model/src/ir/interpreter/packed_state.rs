//! A lossless encoding of a state as one sequence of words, for storing many states compactly.

use super::{ProcessState, State, VariableFrame};
use crate::ir::{LocationId, ProcessTypeId};

/// Appends the encoding of `state` to `words`.
pub(super) fn pack_state(state: &State, words: &mut Vec<i32>) {
    pack_frame(&state.globals, words);
    words.extend([state.processes.len() as i32, state.claim.is_some().into()]);
    for process in state.processes.iter().chain(&state.claim) {
        words.extend([process.process_type.0 as i32, process.location.0 as i32]);
        pack_frame(&process.frame, words);
    }
}

fn pack_frame(frame: &VariableFrame, words: &mut Vec<i32>) {
    pack_values(&frame.cells, words);
    words.push(frame.queues.len() as i32);
    for queue in &frame.queues {
        words.push(queue.len() as i32);
        queue.iter().for_each(|message| pack_values(message, words));
    }
}

fn pack_values(values: &[i32], words: &mut Vec<i32>) {
    words.push(values.len() as i32);
    words.extend_from_slice(values);
}

/// Returns the state that [`pack_state`] wrote at the start of `words`, and advances `words` past it.
pub(super) fn unpack_state(words: &mut &[i32]) -> State {
    let globals = unpack_frame(words);
    let (process_count, has_claim) = (read_number(words), read_number(words) != 0);
    let processes = (0..process_count).map(|_| unpack_process(words)).collect();
    State { globals, processes, claim: has_claim.then(|| unpack_process(words)) }
}

fn unpack_process(words: &mut &[i32]) -> ProcessState {
    ProcessState {
        process_type: ProcessTypeId(read_number(words)),
        location: LocationId(read_number(words)),
        frame: unpack_frame(words),
    }
}

fn unpack_frame(words: &mut &[i32]) -> VariableFrame {
    let unpack_queue =
        |words: &mut &[i32]| (0..read_number(words)).map(|_| unpack_values(words)).collect();
    VariableFrame {
        cells: unpack_values(words),
        queues: (0..read_number(words)).map(|_| unpack_queue(words)).collect(),
    }
}

fn unpack_values(words: &mut &[i32]) -> Vec<i32> {
    let length = read_number(words);
    words.split_off(..length).expect("the encoding is complete").to_vec()
}

/// Returns the first of `words`, which must be nonnegative, and advances `words` past it.
pub(super) fn read_number(words: &mut &[i32]) -> usize {
    *words.split_off_first().expect("the encoding is complete") as usize
}
