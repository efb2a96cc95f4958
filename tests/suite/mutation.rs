//! Fuzz tests: a mutated model must produce a diagnostic or an IR, never a panic or a hang.
//!
//! The same holds for designs, their requirements and data, and trails. Formulas and automata without
//! a model are mutated in `ltl_syntax.rs` and `ltl_formats.rs`.
//!
//! The ignored test mutates every model under a directory, and saves failing inputs in `target/tmp`:
//!
//! ```sh
//! MODELS=some/dir DURATION=600 SEED=1 cargo test --test suite mutation -- --ignored --nocapture
//! ```

use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use fastrand::Rng;
use lariat::claims::{self, ClaimsError, ModelDiagnostics};
use lariat::frontend::{self, FrontendOptions, ModelLanguage, STACK_SIZE_BYTES};
use lariat::ir::interpreter::Interpreter;
use lariat::property::Property;
use lariat::report::{ReportContext, TraceReport, describe_divergence, html};
use lariat::trace::trail::Trail;

use crate::claims::{load_case, read_project_file};

/// The time after which loading one model counts as a hang.
const LOAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SAMPLE_BYTES: usize = 30_000;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "(", ")", "[", "]", "{", "}", ";", ",", ":", "::", "->", ".", "..", "@", "!", "?", "!!", "??",
    "-", "=", "<", ">", "/", "%", "<<", "\"", "'", "/*", "*/", "//", "\\\n", "\n", "\r", "\0", "é",
    "0", "-1", "255", "256", "65536", "2147483647", "2147483648", "99999999999999999999", "_",
    "#", "##", "\n#define ", "\n#if ", "\n#else\n", "\n#endif\n", "\n#include ", "__VA_ARGS__",
    "if ", " fi", "do ", " od", "else", "break", "goto ", "atomic ", "d_step ", " unless ", "run ",
    "eval", "len", "timeout", "chan ", "mtype", "typedef ", "inline ", "return ", "for ", " in ",
    "select ", "never ", "trace ", "ltl ", "active ", "hidden ", "unsigned ", " priority ", "_pid",
    "_last", "enabled", "end:", "[]", "<>", " U ", "const ", "commit ", "assert ", " imply ",
    "process ", "channel ", "sync ", " property ", "state ", "init ", "trans ", "var ", "prop ",
    " same(V)", "forall i in 0..9: ", " mod ", ":=", "||", "∧", "′", "cobegin ", "while ", " int ",
    "State: ", "Start: ", "&", "|",
];

struct SampleFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

fn collect_samples(directory: &Path, sample_files: &mut Vec<SampleFile>) {
    let mut paths: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or("");
        if path.is_dir() {
            collect_samples(&path, sample_files);
        } else if ["pml", "pm", "prom", "spin", "pr", "dve", "ks", "hoa"].contains(&extension) {
            let bytes = fs::read(&path).unwrap();
            sample_files
                .extend((bytes.len() <= MAX_SAMPLE_BYTES).then_some(SampleFile { path, bytes }));
        }
    }
}

/// Splits `bytes` into words and single non-word bytes.
fn split_tokens(bytes: &[u8]) -> Vec<&[u8]> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    bytes.chunk_by(|left, right| is_in_word(left) && is_in_word(right)).collect()
}

/// Returns a random mutant of `bytes`, which may contain parts of `donor`. Half of the mutations
/// replace a word or duplicate a line, so that many mutants still parse.
fn mutate_bytes(bytes: &[u8], donor: &[u8], random: &mut Rng) -> Vec<u8> {
    let choose_range = |length: usize, random: &mut Rng| {
        let (start, max_length) = (random.usize(..=length), 1 << random.u32(..8));
        start..length.min(start + random.usize(1..=max_length))
    };
    let (mut mutant, donor) = (split_tokens(bytes), split_tokens(donor));
    for _ in 0..random.choice([1, 1, 1, 2, 3, 8]).unwrap() {
        let range = choose_range(mutant.len(), random);
        let (index, fragment) = (range.start, random.choice(FRAGMENTS).unwrap().as_bytes());
        match random.u32(..12) {
            0 => drop(mutant.drain(range)),
            1 => mutant.insert(index, fragment),
            2 => drop(mutant.splice(range, [fragment])),
            3 => {
                drop(mutant.splice(index..index, donor[choose_range(donor.len(), random)].to_vec()))
            }
            4 => drop(
                mutant
                    .splice(index..index, mutant[range].repeat(random.choice([1, 2, 40]).unwrap())),
            ),
            5 if random.bool() => mutant.truncate(index),
            6 | 7 => {
                let lines: Vec<_> = mutant.split_inclusive(|token| *token == b"\n").collect();
                let line = random.choice(&lines).map_or(Vec::new(), |line| line.to_vec());
                let start = mutant[..index]
                    .iter()
                    .rposition(|token| *token == b"\n")
                    .map_or(0, |end| end + 1);
                mutant.splice(start..start, line);
            }
            _ => {
                let words: Vec<_> = (0..mutant.len())
                    .filter(|&index| mutant[index][0].is_ascii_alphanumeric())
                    .collect();
                if let (Some(&to), Some(&from)) = (random.choice(&words), random.choice(&words)) {
                    mutant[to] = if random.u32(..4) == 0 { fragment } else { mutant[from] };
                }
            }
        }
    }
    let mut mutant = mutant.concat();
    if !mutant.is_empty() && random.u32(..20) == 0 {
        let index = random.usize(..mutant.len());
        mutant[index] = random.u8(..);
    }
    mutant
}

/// Loads `bytes` as the model `path`, and returns whether it was accepted. An accepted model must
/// not make the interpreter panic.
fn try_load_model(path: &Path, bytes: &[u8], options: &FrontendOptions) -> bool {
    let loaded = frontend::load_model(ModelLanguage::from_path(path), path, bytes, options);
    assert_eq!(
        loaded.model.is_none(),
        loaded.diagnostics.iter().any(|diagnostic| diagnostic.is_error())
    );
    for diagnostic in &loaded.diagnostics {
        assert!(diagnostic.render_with_excerpt(&loaded.sources).contains(&diagnostic.message));
    }
    let Some(model) = loaded.model else { return false };
    let interpreter = Interpreter::new(&model);
    if let Ok(initial) = interpreter.create_first_initial_state() {
        (0..initial.processes.len())
            .for_each(|pid| drop(interpreter.list_moves(&initial, pid, false)));
    }
    true
}

/// Loads mutants of `samples` while `should_continue` holds for their count. Returns the accepted
/// and rejected counts.
fn run_fuzzer(
    samples: &[SampleFile],
    seed: u64,
    should_continue: impl Fn(usize) -> bool,
) -> (usize, usize) {
    let (jobs, job_receiver) = mpsc::channel::<(PathBuf, Vec<u8>, FrontendOptions)>();
    let (result_sender, results) = mpsc::channel();
    let run_worker = move || {
        job_receiver.iter().try_for_each(|(path, bytes, options)| {
            result_sender.send(try_load_model(&path, &bytes, &options))
        })
    };
    thread::Builder::new().stack_size(STACK_SIZE_BYTES).spawn(run_worker).unwrap();

    let mut random = Rng::with_seed(seed);
    let (mut accepted, mut rejected) = (0, 0);
    while should_continue(accepted + rejected) {
        let [sample, donor] = [(); 2].map(|()| random.choice(samples).unwrap());
        let mut options = FrontendOptions::default();
        let bytes = if random.u32(..10) == 0 {
            let formula = mutate_bytes(
                b"[] (1 + (2) > 0 -> <> !(true U (1 -> 0 : 1)))",
                &sample.bytes,
                &mut random,
            );
            options.formulas.push(String::from_utf8_lossy(&formula).into());
            sample.bytes.clone()
        } else {
            mutate_bytes(&sample.bytes, &donor.bytes, &mut random)
        };
        jobs.send((sample.path.clone(), bytes.clone(), options.clone())).unwrap();
        match results.recv_timeout(LOAD_TIMEOUT) {
            Ok(true) => accepted += 1,
            Ok(false) => rejected += 1,
            Err(failure) => {
                let failure_path =
                    Path::new(env!("CARGO_TARGET_TMPDIR")).join(sample.path.file_name().unwrap());
                fs::write(&failure_path, bytes).unwrap();
                panic!("{failure:?} on {} with {:?}", failure_path.display(), options.formulas);
            }
        }
    }
    (accepted, rejected)
}

#[test]
fn mutated_models_load_or_are_rejected() {
    let mut all_samples = Vec::new();
    for directory in ["models", "tests/models"] {
        collect_samples(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory), &mut all_samples);
    }
    for language in
        [ModelLanguage::Promela, ModelLanguage::Dve, ModelLanguage::Ks, ModelLanguage::Hoa]
    {
        let samples: Vec<_> = all_samples
            .extract_if(.., |sample| ModelLanguage::from_path(&sample.path) == language)
            .collect();
        let (accepted, rejected) = run_fuzzer(&samples, 1, |mutant_count| mutant_count < 600);
        assert!(accepted >= 30 && rejected >= 30, "{accepted} accepted, {rejected} refused");
    }
}

fn get_round_count() -> usize {
    env::var("ROUNDS").map_or(1000, |value| value.parse().unwrap())
}

/// The Promela that is generated from an accepted design must be accepted.
#[test]
fn mutated_claims_inputs_load_or_are_rejected() {
    let round_count = get_round_count();
    let (mut random, mut accepted) = (Rng::with_seed(1), 0);
    for _ in 0..round_count {
        let name = random.choice(["loan", "scholarship", "delivery", "lift", "servo"]).unwrap();
        let mut inputs = load_case(name, "faulty", random.choice(["en", "zh"]).unwrap());
        let donor = load_case("servo", "faulty", "zh").requirements.unwrap().bytes;
        let input_index = random.u32(..8);
        if input_index < 5 {
            (inputs.requirements, inputs.data) = (None, None);
        }
        if input_index < 2 {
            inputs.model = read_project_file("tests/models/uml/permit.uml");
        }
        let mutated_file = match input_index {
            5 => inputs.data.as_mut(),
            6 => inputs.glossary.as_mut().or(inputs.requirements.as_mut()),
            _ => inputs.requirements.as_mut(),
        };
        let bytes = &mut mutated_file.unwrap_or(&mut inputs.model).bytes;
        *bytes = mutate_bytes(bytes, if input_index < 5 { bytes } else { &donor }, &mut random);
        let mut messages = ModelDiagnostics::default();
        match claims::translate_design(&inputs, &mut messages) {
            Ok(text) => {
                assert!(
                    try_load_model(
                        Path::new("design.pml"),
                        text.as_bytes(),
                        &FrontendOptions::default()
                    ),
                    "{text}"
                );
                accepted += 1;
            }
            Err(ClaimsError::Input(error)) => {
                assert!(error.render_with_excerpt(&messages.sources).contains(&error.message))
            }
            Err(other) => panic!("{other}"),
        }
    }
    assert!(accepted > round_count / 10 && accepted < round_count * 9 / 10, "{accepted} accepted");
}

/// Most mutations of JSON are syntax errors, so half of the mutants differ only in one number.
#[test]
fn mutated_trails_replay_or_are_rejected() {
    let [sample, saved] = ["sample.pml", "version_1.json"]
        .map(|name| read_project_file(&format!("tests/trails/{name}")));
    let defines = Trail::read_bytes(&saved.bytes).unwrap().model.defines;
    let options = FrontendOptions { defines, ..FrontendOptions::default() };
    let loaded =
        frontend::load_model(ModelLanguage::Promela, &sample.path, &sample.bytes, &options);
    let context = ReportContext { model: loaded.model.as_ref().unwrap(), sources: &loaded.sources };
    let properties = Property::list_selectable_properties(context.model);
    let (mut random, mut replayed) = (Rng::with_seed(1), 0);
    for _ in 0..get_round_count() {
        let mut tokens = split_tokens(&saved.bytes);
        let numbers = (0..tokens.len()).filter(|&index| tokens[index][0].is_ascii_digit());
        let index = random.choice(numbers.collect::<Vec<_>>()).unwrap();
        tokens[index] = random.choice(["0", "1", "2", "3", "7", "254", "null"]).unwrap().as_bytes();
        let mutant = if random.bool() {
            tokens.concat()
        } else {
            mutate_bytes(&saved.bytes, &saved.bytes, &mut random)
        };
        let Ok(trail) = Trail::read_bytes(&mutant) else { continue };
        let property = random.choice(&properties).unwrap();
        let replay = trail.replay_on_model(context.model, property);
        assert_eq!(
            TraceReport::new(context, property, &replay.run).length,
            replay.run.get_length()
        );
        let misfit = replay.divergence.map(|misfit| describe_divergence(context, &misfit));
        let mut page = Vec::new();
        html::write_page(&mut page, context, "m", property, &replay.run, misfit.as_deref())
            .unwrap();
        assert!(String::from_utf8(page).unwrap().contains("<html"));
        replayed += 1;
    }
    assert!(replayed > get_round_count() / 10, "{replayed} replayed");
}

#[test]
#[ignore = "needs a directory of models, and runs for minutes"]
fn mutated_models_of_a_directory_load_or_are_rejected() {
    let number = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let mut sample_files = Vec::new();
    collect_samples(
        Path::new(&env::var("MODELS").expect("MODELS should name a directory")),
        &mut sample_files,
    );
    let deadline = Instant::now() + Duration::from_secs(number("DURATION", 60));
    let (accepted, rejected) =
        run_fuzzer(&sample_files, number("SEED", 1), |_| Instant::now() < deadline);
    println!("{accepted} accepted, {rejected} refused");
}
