//! Benchmarks successor generation in compiled code and in the interpreter, and the compilation
//! time.

use std::path::Path;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use lariat::codegen::{CompileOptions, CompiledModel};
use lariat::frontend::{self, ModelLanguage};
use lariat::ir::interpreter::{Interpreter, State};

const MODELS: [(&str, &str); 3] = [
    ("filter_lock", include_str!("../models/filter_lock.pml")),
    ("philosophers", include_str!("../models/philosophers.pml")),
    ("alternating_bit", include_str!("../models/alternating_bit.pml")),
];
const STATE_COUNT: usize = 20_000;

fn benchmark_successors(criterion: &mut Criterion) {
    for (name, text) in MODELS {
        let loaded = frontend::load_model(
            ModelLanguage::Promela,
            Path::new(name),
            text.as_bytes(),
            &Default::default(),
        );
        let (model, options) = (
            loaded.model.expect("a valid model"),
            CompileOptions { optimise: true, ..CompileOptions::default() },
        );
        let compile = || CompiledModel::new(&model, &[], options).expect("machine code");
        let (compiled, interpreter) = (compile(), Interpreter::new(&model));
        let sample = compiled.sample_states(STATE_COUNT);
        let states: Vec<State> = sample.iter_decoded_states(&interpreter).collect();
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10).bench_function("compile", |bencher| bencher.iter(compile));
        group.throughput(Throughput::Elements(sample.expand_all_states() as u64));
        group.bench_function("compiled", |bencher| bencher.iter(|| sample.expand_all_states()));
        group.bench_function("interpreted", |bencher| {
            bencher.iter(|| {
                states.iter().map(|state| interpreter.list_steps(state).len()).sum::<usize>()
            })
        });
    }
}

criterion_group!(benches, benchmark_successors);
criterion_main!(benches);
