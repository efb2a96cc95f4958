//! Uses lariat as a library, on a model file or on a system written in Rust.
//!
//!     cargo run --release --example library -- models/peterson.pml
//!     cargo run --release --example library -- 1000000

use lariat::{Checker, Error, Model, ModelFile};

/// A decimal counter whose field is its value count. Each digit is incremented independently.
struct DecimalCounter(u32);

impl Model for DecimalCounter {
    type State = u32;

    fn initial_states(&self) -> Vec<u32> {
        vec![0]
    }

    fn successors(&self, &state: &u32, emit: &mut impl FnMut(u32)) {
        for unit in (0..self.0.ilog10()).map(|digit| 10_u32.pow(digit)) {
            emit(if state / unit % 10 == 9 { state - 9 * unit } else { state + unit });
        }
    }
}

fn main() -> Result<(), Error> {
    let argument = std::env::args().nth(1).unwrap_or("1000".into());
    let holds = match argument.parse::<std::num::NonZero<u32>>() {
        Ok(state_count) => Checker::new(&DecimalCounter(state_count.get())).deadlock()?.holds(),
        Err(_) => Checker::of_file(&ModelFile::open(argument)?).property("safety")?.holds(),
    };
    println!("{}", if holds { "safe" } else { "not shown to be safe" });
    Ok(())
}
