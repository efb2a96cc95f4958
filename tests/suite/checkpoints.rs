//! A stopped or killed search resumes to the same result, and never from a corrupt or foreign file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use lariat::checkpoint::{CheckpointDirectory, RunKey};
use lariat::property::Property;
use lariat::verify::{PropertyVerdict, VerifyOptions};
use serde_json::Value;

use crate::cluster::{
    check_on_ranks, create_workers_model, extract_deterministic_results, list_properties,
};
use crate::support::{
    create_settings, get_seed_range, is_satisfied, load_promela, set_hangup_action,
};

/// A model with (N + 1)³ states, each with three transitions.
const COUNTERS: &str = "byte x[3]; active [3] proctype P() { do :: atomic { x[_pid] = (x[_pid] + 1) % (N + 1); assert(x[0] + x[1] + x[2] <= 3 * N) } od }";
const LIVENESS_FORMULA: &str = "[] <> (x[0] == 0) || <> [] (x[0] > 0)";

fn create_command(directory: &Path, arguments: &[&str]) -> Command {
    fs::write(directory.join("m.pml"), COUNTERS).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_lariat"));
    command.current_dir(directory).args(arguments).args([
        "m.pml",
        "--json",
        "--checkpoint",
        "saved",
    ]);
    command
}

fn parse_result(output: &Output) -> Value {
    let report: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report.get("results").map_or(&report, |results| &results[0]).clone()
}

fn read_checkpoint_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory.join("saved"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

fn has_manifest(directory: &Path) -> bool {
    let mut entries = fs::read_dir(directory.join("saved")).into_iter().flatten();
    entries.any(|entry| entry.unwrap().path().extension().is_some_and(|item| item == "head"))
}

#[test]
fn repeated_resumption_with_other_rank_and_thread_counts_preserves_results() {
    let model = create_workers_model();
    let properties = list_properties(&model);
    for seed in get_seed_range(2) {
        let (mut random, directory) =
            (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let base_settings = VerifyOptions { is_fair: seed % 2 == 1, ..create_settings(1) };
        let checkpoint_directory = CheckpointDirectory::new(
            directory.path(),
            &RunKey::new(),
            lariat::get_build_id(),
            Duration::from_millis(15),
            |text| panic!("{text}"),
        );
        let checkpoints = Some(Arc::new(checkpoint_directory));
        let finished = (0..).find_map(|attempt| {
            let time = Some(Duration::from_millis(10 + random.u64(..20 + 4 * attempt)));
            let threads = Some(random.usize(1..4));
            let settings = VerifyOptions {
                thread_count: threads,
                timeout: time,
                checkpoint_directory: checkpoints.clone(),
                ..base_settings.clone()
            };
            let checked =
                check_on_ranks([1, 1, 2, 3][random.usize(..4)], &model, &properties, &settings);
            let is_incomplete = |item: &lariat::verify::PropertyOutcome| {
                matches!(item.verdict, PropertyVerdict::Incomplete(_))
            };
            (!checked.outcomes.iter().any(is_incomplete)).then_some(settings)
        });
        let resumed = check_on_ranks(
            1,
            &model,
            &properties,
            &VerifyOptions { timeout: None, ..finished.unwrap() },
        );
        assert!(resumed.outcomes.iter().all(|outcome| outcome.statistics.resumed_from.is_some()));
        assert_eq!(
            extract_deterministic_results(&resumed),
            extract_deterministic_results(&check_on_ranks(1, &model, &properties, &base_settings)),
            "seed {seed}"
        );
    }
}

#[test]
fn killed_run_resumes_to_same_counts() {
    for seed in get_seed_range(4) {
        let (mut random, directory) =
            (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let arguments: &[&str] = if seed % 2 == 0 {
            &["explore", "-DN=139"]
        } else {
            &[
                "check",
                "-DN=79",
                "--no-reduce",
                "--ltl",
                "[] (x[0] == 1 && x[1] == 1 -> <> (x[0] + x[1] + x[2] != 2))",
            ]
        };
        let mut command = create_command(directory.path(), arguments);
        let mut child =
            command.args(["--checkpoint-every", "10ms"]).stdout(Stdio::null()).spawn().unwrap();
        while !has_manifest(directory.path()) {
            assert!(child.try_wait().unwrap().is_none() || has_manifest(directory.path()));
            std::thread::sleep(Duration::from_millis(2));
        }
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
        child.kill().and_then(|()| child.wait()).unwrap();
        let resumed = parse_result(
            &create_command(directory.path(), arguments).args(["--threads", "3"]).output().unwrap(),
        );
        let uninterrupted = parse_result(
            &create_command(tempfile::tempdir().unwrap().path(), arguments).output().unwrap(),
        );
        assert!(resumed["resumed_from"].is_u64() && uninterrupted.get("resumed_from").is_none());
        for field in ["verdict", "states", "transitions"] {
            assert_eq!(resumed[field], uninterrupted[field], "seed {seed}");
        }
    }
}

#[cfg(unix)]
#[test]
fn stop_signal_reports_incomplete_and_writes_checkpoint() {
    for signal in ["-INT", "-TERM", "-HUP", "-USR1", "-XCPU"] {
        let directory = tempfile::tempdir().unwrap();
        let mut command = create_command(
            directory.path(),
            &["check", "-DN=255", "--no-reduce", "--threads", "1"],
        );
        set_hangup_action(&mut command, libc::SIG_DFL);
        let child =
            command.args(["--checkpoint-every", "10ms"]).stdout(Stdio::piped()).spawn().unwrap();
        while !has_manifest(directory.path()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let locked_out = create_command(directory.path(), &["check", "-DN=255", "--no-reduce"])
            .output()
            .unwrap();
        Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(
            (output.status.code(), &parse_result(&output)["stopped"]),
            (Some(3), &"interrupted".into())
        );
        assert!(String::from_utf8_lossy(&locked_out.stderr).contains("locked by another run"));
    }
}

#[test]
fn inherited_ignored_hangup_does_not_stop_search() {
    let directory = tempfile::tempdir().unwrap();
    let mut command =
        create_command(directory.path(), &["explore", "-DN=99", "--checkpoint-every", "1ms"]);
    set_hangup_action(&mut command, libc::SIG_IGN);
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        // SAFETY: the call takes no pointers, and the child has not been reaped.
        unsafe { libc::kill(child.id() as libc::pid_t, libc::SIGHUP) };
        std::thread::sleep(Duration::from_millis(2));
    }
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

/// Returns a directory with a copy of the stored checkpoint `name`, which an earlier build wrote.
fn copy_stored_checkpoint(name: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("saved")).unwrap();
    for entry in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints").join(name))
            .unwrap()
    {
        let entry = entry.unwrap();
        fs::copy(entry.path(), directory.path().join("saved").join(entry.file_name())).unwrap();
    }
    directory
}

const SAFETY_ARGUMENTS: &[&str] = &["check", "-DN=49"];

#[test]
fn version_1_checkpoints_resume() {
    let liveness = ["check", "-DN=49", "--ltl", LIVENESS_FORMULA];
    for (name, arguments) in
        [("version_1_safety", SAFETY_ARGUMENTS), ("version_1_liveness", &liveness)]
    {
        let resumed = parse_result(
            &create_command(copy_stored_checkpoint(name).path(), arguments).output().unwrap(),
        );
        let uninterrupted = parse_result(
            &create_command(tempfile::tempdir().unwrap().path(), arguments).output().unwrap(),
        );
        assert_eq!(
            (&resumed["verdict"], &resumed["states"]),
            (&"holds".into(), &uninterrupted["states"])
        );
        assert!(
            resumed["resumed_from"].as_u64().unwrap() < uninterrupted["states"].as_u64().unwrap()
        );
    }
}

/// Version 2 adds the partition function. The function in its sample hashes only a part of each
/// state.
#[test]
fn two_rank_checkpoints_resume_on_any_rank_count() {
    let model = load_promela(&format!("#define N 49\n{COUNTERS}"), &[], &[]);
    for (name, version) in [("version_1_ranks", 1), ("version_2_ranks", 2)] {
        for rank_count in 1..=3 {
            let directory = copy_stored_checkpoint(name);
            let path = directory.path().join("saved");
            let description = || -> Value {
                serde_json::from_slice(&fs::read(path.join("checkpoint.json")).unwrap()).unwrap()
            };
            let run: RunKey = serde_json::from_value(description()["run"].take()).unwrap();
            let mut checkpoint_directory = CheckpointDirectory::new(
                &path,
                &run,
                lariat::get_build_id(),
                Duration::MAX,
                |text| assert!(text.contains("another build")),
            );
            checkpoint_directory.acquire_lock(&run).unwrap();
            let settings = VerifyOptions {
                checkpoint_directory: Some(Arc::new(checkpoint_directory)),
                ..create_settings(1)
            };
            let outcome = check_on_ranks(rank_count, &model, &[Property::Safety], &settings)
                .outcomes
                .remove(0);
            assert!(is_satisfied(&outcome) && outcome.statistics.resumed_from.unwrap() < 125_000);
            assert_eq!(
                (outcome.statistics.state_count, outcome.statistics.transition_count),
                (125_000, 375_000)
            );
            assert_eq!(
                description()["version"],
                if rank_count > 1 && version == 1 { 3 } else { version }
            );
        }
    }
}

fn assert_rejected(directory: &Path, arguments: &[&str], cause: &str) {
    let before = read_checkpoint_files(directory);
    let output = create_command(directory, arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    assert!(read_checkpoint_files(directory) == before);
}

#[test]
fn checkpoint_of_another_run_is_rejected_and_unchanged() {
    let directory = copy_stored_checkpoint("version_1_safety");
    assert_rejected(
        directory.path(),
        &["check", "-DN=30"],
        r#"definitions `["N=49"]`, but this run has `["N=30"]`"#,
    );
    assert_rejected(
        directory.path(),
        &["check", "-DN=49", "--no-reduce"],
        "options `pml`, but this run has `--no-reduce pml`",
    );
    assert_rejected(directory.path(), &["check", "-DN=49", "--property", "deadlock"], "properties");
    assert_rejected(
        directory.path(),
        &["explore", "-DN=49"],
        "command `check`, but this run has `explore`",
    );
    let mut command = create_command(directory.path(), SAFETY_ARGUMENTS);
    fs::write(directory.path().join("m.pml"), COUNTERS.replace("+ 1) %", "+ 2) %")).unwrap();
    assert!(String::from_utf8_lossy(&command.output().unwrap().stderr).contains("with model `"));
}

#[test]
fn damaged_files_are_rejected() {
    for seed in get_seed_range(24) {
        let (mut random, directory) =
            (fastrand::Rng::with_seed(seed), copy_stored_checkpoint("version_1_safety"));
        let extension = ["head", "body"][seed as usize % 2];
        let (path, mut bytes) = read_checkpoint_files(directory.path())
            .into_iter()
            .find(|file| file.0.extension().unwrap() == extension)
            .unwrap();
        let offset =
            [random.usize(..bytes.len()), random.usize(..32), bytes.len() - 1 - random.usize(..64)]
                [random.usize(..3)];
        if seed % 4 < 2 {
            bytes[offset] ^= 1 << random.u8(..8)
        } else {
            bytes.truncate(offset)
        }
        fs::write(path, bytes).unwrap();
        assert_rejected(directory.path(), SAFETY_ARGUMENTS, "is damaged");
    }
}

/// A file size limit simulates a full disk.
#[cfg(target_os = "linux")]
#[test]
fn failed_write_is_reported_and_keeps_previous_checkpoint() {
    let directory = copy_stored_checkpoint("version_1_safety");
    let (before, command) = (
        read_checkpoint_files(directory.path()),
        create_command(directory.path(), SAFETY_ARGUMENTS),
    );
    let mut limited = Command::new("sh");
    limited.current_dir(directory.path()).args(["-c", "ulimit -f 0; exec \"$@\"", "sh"]);
    let output = limited.arg(command.get_program()).args(command.get_args()).output().unwrap();
    assert_eq!(parse_result(&output)["verdict"], "holds");
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write a checkpoint"));
    assert!(read_checkpoint_files(directory.path()) == before);
}

/// The sample is the finished search of `COUNTERS`.
#[test]
fn result_of_another_build_is_searched_again_once() {
    let directory = copy_stored_checkpoint("version_3_finished");
    let [first, second] =
        [(); 2].map(|()| create_command(directory.path(), SAFETY_ARGUMENTS).output().unwrap());
    assert!(String::from_utf8_lossy(&first.stderr).contains("another build"));
    assert_eq!(parse_result(&first).get("resumed_from"), None);
    assert_eq!(parse_result(&first)["verdict"], "holds");
    assert_eq!(parse_result(&second)["resumed_from"], 125_000);
    assert_eq!(second.stderr, b"");
}

/// The changed model simulates a change of semantics: it differs from the sample's model in one
/// state, which the sample has expanded already and the fingerprint's random walks do not visit.
#[test]
fn checkpoint_of_another_build_does_not_hide_violation() {
    let changed = COUNTERS.replace("<= 3 * N", "<= 3 * N && (x[0] != 12 || x[1] + x[2] != 0)");
    let model = load_promela(&format!("#define N 49\n{changed}"), &[], &[]);
    for name in ["version_1_safety", "version_2_ranks", "version_3_finished"] {
        let directory = copy_stored_checkpoint(name);
        let path = directory.path().join("saved");
        let mut description: Value =
            serde_json::from_slice(&fs::read(path.join("checkpoint.json")).unwrap()).unwrap();
        let run: RunKey = serde_json::from_value(description["run"].take()).unwrap();
        let checkpoints = Some(Arc::new(CheckpointDirectory::new(
            &path,
            &run,
            lariat::get_build_id(),
            Duration::MAX,
            |_| {},
        )));
        let settings = VerifyOptions { checkpoint_directory: checkpoints, ..create_settings(1) };
        assert!(
            !is_satisfied(&check_on_ranks(1, &model, &[Property::Safety], &settings).outcomes[0]),
            "{name}"
        );
    }
}

#[test]
fn include_that_resolves_to_another_file_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("a.h"), "x = 1;").unwrap();
    fs::write(path("b.h"), "x = 2;").unwrap();
    let includes = "#include \"a.h\"\n#include \"b.h\"\n#include \"link.h\"";
    fs::write(path("m.pml"), format!("byte x; init {{\n{includes}\nassert(x == 1) }}")).unwrap();
    let [first, second] = ["a.h", "b.h"].map(|target| {
        std::os::unix::fs::symlink(target, path("link.h")).unwrap();
        let result = crate::support::run_lariat(directory.path(), "check m.pml --checkpoint saved");
        fs::remove_file(path("link.h")).unwrap();
        result
    });
    assert_eq!(first.0, 0, "{first:?}");
    assert!(second.0 == 2 && second.1.contains("included files"), "{second:?}");
}
