//! Prints the test generator's models for `ci/against_spin.py`, one JSON object per line.
//!
//! Usage: `cargo run --example generate -- FIRST_SEED COUNT [--openers]`

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/suite/generate/mod.rs"]
mod generate;

use clap::Parser;

#[derive(Parser)]
struct ModelGeneratorArgs {
    first_seed: u64,
    count: u64,
    /// Generate models in which one kind of statement opens nested blocks
    #[arg(long)]
    openers: bool,
}

fn main() {
    let ModelGeneratorArgs { first_seed, count, openers } = ModelGeneratorArgs::parse();
    let generator = if openers { generate::generate_openers } else { generate::generate_model };
    for seed in first_seed..first_seed + count {
        let generate::GeneratedModel { text, propositions } = generator(seed);
        println!(
            "{}",
            serde_json::json!({ "seed": seed, "text": text, "propositions": propositions })
        );
    }
}
