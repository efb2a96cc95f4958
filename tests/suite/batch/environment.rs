//! `batch` and `study` under inherited signal dispositions and limits, and beside existing files.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use super::{CORRECT_MODEL, VIOLATING_MODEL};
use crate::support::{TestDirectory, set_hangup_action};

/// Runs `lariat` with `arguments` from a bash process that first executes `setup`.
fn run_after_shell_setup(directory: &TestDirectory, setup: &str, arguments: &str) -> Output {
    let mut command = Command::new("bash");
    set_hangup_action(&mut command, libc::SIG_DFL);
    command.arg("-c").arg(format!("{setup}; exec \"$0\" {arguments}"));
    command.arg(env!("CARGO_BIN_EXE_lariat")).current_dir(directory.get_path("")).output().unwrap()
}

#[test]
fn jobs_pass_when_sigchld_is_ignored() {
    let directory =
        TestDirectory::with_files(&[("good", CORRECT_MODEL), ("jobs.toml", "models = 'good'")]);
    for command in ["batch jobs.toml", "study jobs.toml --repeats 1"] {
        let output = run_after_shell_setup(&directory, "trap '' CHLD", command);
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn file_size_limit_is_write_error() {
    let directory =
        TestDirectory::with_files(&[("good", CORRECT_MODEL), ("jobs.toml", "models = 'good'")]);
    for command in ["batch jobs.toml", "study jobs.toml --repeats 1"] {
        let output = run_after_shell_setup(&directory, "ulimit -f 1", command);
        assert_eq!(output.status.code(), Some(2), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"), "{output:?}");
    }
}

#[test]
fn study_stops_at_each_stop_signal_unless_it_is_ignored() {
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL)]);
    for signal in ["HUP", "USR1", "XCPU"] {
        for (trap, status, last_command) in [("-", 3, "sleep 600"), ("''", 0, "true")] {
            let script = format!("kill -{signal} $STUDY_PID; {last_command}");
            let tool = format!("[[tool]]\nname = 'x'\ncommand = ['sh', '-c', '{script}']");
            directory.write_file("s.toml", &format!("models = 'good'\n{tool}"));
            let setup = format!("export STUDY_PID=$$; trap {trap} {signal}");
            let output = run_after_shell_setup(&directory, &setup, "study s.toml");
            assert_eq!(output.status.code(), Some(status), "{signal}: {output:?}");
        }
    }
}

#[test]
fn reports_keep_their_mode() {
    let directory =
        TestDirectory::with_files(&[("good", CORRECT_MODEL), ("jobs.toml", "models = 'good'")]);
    for (command, report) in [("batch", "results.csv"), ("study --repeats 1", "runs.csv")] {
        let path = directory.get_path(&format!("jobs.out/{report}"));
        directory.run_lariat(&format!("{command} jobs.toml"), 0);
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        directory.run_lariat(&format!("{command} jobs.toml"), 0);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn report_is_rewritten_through_its_symbolic_link() {
    let directory =
        TestDirectory::with_files(&[("model", CORRECT_MODEL), ("jobs.toml", "models = 'model'")]);
    let link = directory.get_path("jobs.out/results.csv");
    fs::create_dir(directory.get_path("jobs.out")).unwrap();
    symlink("../published.csv", &link).unwrap();
    for (model, status, row) in [(CORRECT_MODEL, 0, "\npassed,"), (VIOLATING_MODEL, 1, "\nfailed,")]
    {
        directory.write_file("model", model);
        directory.run_batch("", status);
        assert!(directory.read_file("published.csv").contains(row), "{row}");
    }
    directory.run_batch("--shard 1/2", 1);
    assert!(link.is_symlink() && !directory.get_path("published.csv").exists());
}

#[test]
fn report_never_replaces_input() {
    for (command, report) in [("batch", "results.csv"), ("study", "runs.csv")] {
        let include = format!("#include \"{report}\"");
        for model in [report, "including"] {
            let jobs = format!("models = '{model}'\noutput = '.'");
            let directory = TestDirectory::with_files(&[
                (report, CORRECT_MODEL),
                ("including", &include),
                ("jobs.toml", &jobs),
            ]);
            for _ in 0..2 {
                assert!(
                    directory
                        .run_lariat(&format!("{command} jobs.toml"), 2)
                        .contains("is an input")
                );
                assert_eq!(directory.read_file(report), CORRECT_MODEL);
            }
        }
        let directory =
            TestDirectory::with_files(&[("good", CORRECT_MODEL), ("jobs.toml", "models = 'good'")]);
        directory.run_lariat(&format!("{command} jobs.toml"), 0);
        let path = directory.get_path(&format!("jobs.out/{report}"));
        fs::remove_file(&path).unwrap();
        symlink("../jobs.toml", path).unwrap();
        directory.run_lariat(&format!("{command} jobs.toml"), 2);
        assert_eq!(directory.read_file("jobs.toml"), "models = 'good'");
    }
}

#[test]
fn peak_memory_excludes_that_of_runner() {
    const PADDING_BYTES: usize = 64 << 20;
    let padding = format!("#{}\n", "x".repeat(1022)).repeat(PADDING_BYTES >> 10);
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL)]);
    let study = "models = 'good'\nrepeats = 1\n[[tool]]\nname = 'x'\ncommand = ['true']\n";
    directory.write_file("s.toml", &format!("{study}{padding}"));
    directory.run_lariat("study s.toml", 0);
    let peak_bytes: usize =
        crate::study::read_csv_column(&directory, "runs.csv", "peak_bytes")[0].parse().unwrap();
    assert!((1..PADDING_BYTES / 4).contains(&peak_bytes), "{peak_bytes}");
}
