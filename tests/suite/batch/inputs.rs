//! The dependencies of a job: its macros, its included files and the build.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use lariat::jobs::JobVerdict;
use lariat::jobs::batch::JournalContents;
use xxhash_rust::xxh3::xxh3_64;

use super::{CORRECT_MODEL, VIOLATING_MODEL};
use crate::support::TestDirectory;

const CONFIGURABLE_MODEL: &str =
    "#ifndef N\n#define N 2\n#endif\nactive proctype p() { assert(N < 9) }\n";
const OVERRIDING_MODEL: &str = "#define N 2\nactive proctype p() { assert(N < 9) }\n";

#[test]
fn ineffective_macro_is_rejected_before_any_job_runs() {
    let directory = TestDirectory::with_files(&[
        ("sized", CONFIGURABLE_MODEL),
        ("fixed", OVERRIDING_MODEL),
        ("good", CORRECT_MODEL),
    ]);
    for (table, expected) in [
        ("models = 'sized'\ndefines.n = [2, 3]", "did you mean `N`"),
        ("models = ['sized', 'good']\ndefines.NP = true", "--property progress"),
        ("models = ['sized', 'fixed']\ndefines.N = [2, 3]", "fixed:1: "),
    ] {
        directory.write_file("jobs.toml", table);
        for command in ["batch", "study"] {
            let output = directory.run_lariat(&format!("{command} jobs.toml"), 2);
            assert!(output.contains(expected) && output.contains("jobs.toml:2:"), "{output}");
            assert!(!output.lines().any(|line| line.starts_with('[')), "{output}");
        }
    }
}

#[test]
fn macro_applies_to_models_and_formulas_that_mention_it() {
    let directory = TestDirectory::with_files(&[
        ("sized", CONFIGURABLE_MODEL),
        ("good", CORRECT_MODEL),
        ("broken", "#include \"absent\""),
    ]);
    directory.write_file("jobs.toml", "models = ['sized', 'good']\ndefines.N = [2, 3]");
    directory.run_batch("", 0);
    assert_eq!(directory.read_job_fields("question"), ["safety, N=2", "safety, N=3", "safety"]);
    assert!(
        directory.run_lariat("study jobs.toml --repeats 1 --output s.out", 0).contains("case 3/3")
    );

    let jobs = "models = 'good'\ndefines.K = [1, 2]\nltl = '[] (x < K)'\nproperties = 'safety'";
    directory.write_file("jobs.toml", jobs);
    directory.run_batch("", 1);
    assert_eq!(directory.read_job_fields("verdict"), ["holds", "violated", "holds"]);

    directory.write_file("jobs.toml", "models = ['broken', 'good']\ndefines.N = 2");
    directory.run_batch("", 2);
    assert_eq!(directory.read_job_fields("verdict"), ["rejected", "holds"]);
}

#[test]
fn verdicts_from_another_build_are_checked_again() {
    let directory =
        TestDirectory::with_files(&[("bad", VIOLATING_MODEL), ("jobs.toml", "models = 'bad'")]);
    directory.run_batch("", 1);
    let journal = directory.read_file("jobs.out/all.journal");
    let (header, line) = journal.trim().split_once('\n').unwrap();
    let entry = line.split_once(' ').unwrap().1.replace("violated", "holds");
    let write_journal = |entry: &str| {
        let text = format!("{header}\n{:016x} {entry}\n", xxh3_64(entry.as_bytes()));
        directory.write_file("jobs.out/all.journal", &text);
    };
    write_journal(&entry);
    assert_eq!(directory.run_batch("", 0), 0, "the edited entry is valid");
    write_journal(&entry.replace(lariat::get_build_id(), "0.1.0+other"));
    assert!(directory.run_lariat("batch jobs.toml --merge", 3).contains("another build"));
    assert_eq!([directory.run_batch("", 1), directory.run_batch("", 1)], [1, 0]);
}

#[test]
fn journals_of_each_version_open_and_are_continued() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/journals");
    for version in [1, 2] {
        let path = samples.join(format!("version_{version}.journal"));
        let (sample, before) =
            (fs::read_to_string(&path).unwrap(), JournalContents::read_journal(&path).unwrap());
        assert_eq!((before.version, before.damaged_lines), (Some(version), 0));
        let files = [("good.pml", CORRECT_MODEL), ("jobs.toml", "models = 'good.pml'")];
        let directory = TestDirectory::with_files(&files);
        directory.write_file("jobs.out/all.journal", &sample);
        assert_eq!([directory.run_batch("", 0), directory.run_batch("", 0)], [1, 0]);
        let after =
            JournalContents::read_journal(&directory.get_path("jobs.out/all.journal")).unwrap();
        assert_eq!((after.version, after.damaged_lines), (Some(2), 0));
        assert_eq!(after.entries.split_last().unwrap().1, before.entries);
    }
    let entries =
        JournalContents::read_journal(&samples.join("version_2.journal")).unwrap().entries;
    let answers = || entries.iter().map(|entry| &entry.result);
    assert!(answers().any(|answer| answer.verdict == JobVerdict::RunTimeError));
    assert!(answers().any(|answer| !answer.notes.vacuity_notes.is_empty()));
}

#[test]
fn include_that_resolves_to_another_included_file_is_change() {
    let model = "byte x; active proctype p() {\n#include \"one.h\"\n#include \"two.h\"\n\
                 #include \"last.h\"\nassert(x == 1) }\n";
    let directory = TestDirectory::with_files(&[
        ("model", model),
        ("one.h", "x = 1;\n"),
        ("two.h", "x = 2;\n"),
    ]);
    directory.write_file("jobs.toml", "models = 'model'");
    for (target, status) in [("one.h", 0), ("two.h", 1)] {
        symlink(target, directory.get_path("last.h")).unwrap();
        assert_eq!(directory.run_batch("", status), 1);
        fs::remove_file(directory.get_path("last.h")).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn file_that_shadows_include_during_batch_is_change() {
    let jobs = "models = ['first', 'endless', 'last']\ninclude = 'library'";
    let directory = TestDirectory::with_files(&[
        ("first", CORRECT_MODEL),
        ("endless", super::HUGE_MODEL),
        ("jobs.toml", jobs),
    ]);
    directory.write_file("last", "#include \"part.h\"");
    directory.write_file("library/part.h", VIOLATING_MODEL);
    let (mut batch, job) = super::start_partial_batch(&directory);
    directory.write_file("part.h", CORRECT_MODEL);
    super::send_signal(job, libc::SIGTERM);
    assert_eq!(batch.wait().unwrap().code(), Some(3));
    assert_eq!(directory.read_job_fields("detail")[2], "its files changed while the batch ran");
}

#[cfg(target_os = "linux")]
#[test]
fn glob_does_not_skip_name_that_is_not_utf8() {
    use std::os::unix::ffi::OsStrExt;

    let directory = TestDirectory::with_files(&[("m/good.pml", CORRECT_MODEL)]);
    let name = std::ffi::OsStr::from_bytes(b"caf\xe9.pml");
    fs::write(directory.get_path("m").join(name), VIOLATING_MODEL).unwrap();
    for pattern in ["m/*.pml", "m/**/*.pml", "**/*.pml"] {
        directory.write_file("jobs.toml", &format!("models = '{pattern}'"));
        assert!(directory.run_lariat("batch jobs.toml", 2).contains("not UTF-8"), "{pattern}");
    }
    directory.write_file("jobs.toml", "models = 'm/g*.pml'");
    directory.run_batch("", 0);
}
