//! Closed pipes, full disks, resource limits and unusual paths, for every command that prints or saves.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::support::run_lariat;

/// Each command with its expected exit status.
const COMMANDS: [(&str, i32); 7] = [
    ("check m.pml", 1),
    ("explore m.pml", 0),
    ("replay m.pml t", 1),
    ("simulate m.pml", 1),
    ("show m.pml", 0),
    ("ltl GFa", 0),
    ("claims m.uml", 1),
];

fn create_test_directory() -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("m.pml"), "init { printf(\"go\\n\"); assert(false) }").unwrap();
    fs::write(directory.path().join("m.uml"), include_str!("../models/uml/permit.uml")).unwrap();
    assert_eq!(run_lariat(directory.path(), "check m.pml --trail t").0, 1);
    directory
}

/// Runs lariat with `arguments` and its standard output redirected to `output`. Returns the exit
/// status and the standard error.
fn run_with_stdout(
    output: impl Into<Stdio>,
    directory: &TempDir,
    arguments: &str,
) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lariat"));
    let result =
        command.args(arguments.split(' ')).current_dir(directory).stdout(output).output().unwrap();
    (result.status.code(), String::from_utf8(result.stderr).unwrap())
}

#[test]
fn closed_pipe_is_not_error() {
    let directory = create_test_directory();
    for (arguments, status) in COMMANDS {
        let (actual_status, stderr) =
            run_with_stdout(std::io::pipe().unwrap().1, &directory, arguments);
        assert!(
            actual_status == Some(status) && !stderr.contains("error"),
            "{arguments}: {actual_status:?} {stderr}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn full_disk_is_reported() {
    let directory = create_test_directory();
    for (arguments, _) in COMMANDS {
        let (status, stderr) =
            run_with_stdout(fs::File::create("/dev/full").unwrap(), &directory, arguments);
        assert!(status == Some(2) && stderr.contains("No space"), "{arguments}: {stderr}");
    }
    for command in ["check m.pml --trail", "replay m.pml t --html", "claims m.uml --promela"] {
        let (status, output) = run_lariat(directory.path(), &format!("{command} /dev/full"));
        assert!(status == 2 && output.contains("cannot write /dev/full"), "{command}: {output}");
    }
}

#[test]
fn paths_may_contain_spaces_and_unicode() {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("my 模型")).unwrap();
    fs::write(directory.path().join("my 模型/größe 1.h"), "#define N 1").unwrap();
    let model = "#include \"größe 1.h\"\ninit { assert(N == 0) }";
    fs::write(directory.path().join("my 模型/é m.pml"), model).unwrap();
    for arguments in
        ["check 'my 模型/é m.pml' --trail 'след 1'", "replay 'my 模型/é m.pml' 'след 1'"]
    {
        let (status, output) = run_lariat(directory.path(), arguments);
        assert!(status == 1 && output.contains("é m.pml:2"), "{output}");
    }
}

/// Runs `script` with the binary as `$0`. Returns the exit status and all output.
fn run_shell(directory: &TempDir, script: &str) -> (Option<i32>, String) {
    let mut command = Command::new("sh");
    command.args(["-c", script, env!("CARGO_BIN_EXE_lariat")]).current_dir(directory);
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn read_text(directory: &TempDir, name: &str) -> String {
    fs::read_to_string(directory.path().join(name)).unwrap()
}

#[test]
fn output_to_open_descriptor_keeps_redirected_file() {
    let directory = create_test_directory();
    let trail = read_text(&directory, "t");
    for redirection in ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/3 3>>", "log >>"] {
        let script = format!("echo earlier > log; \"$0\" check m.pml --trail {redirection} log");
        assert_eq!(run_shell(&directory, &script).0, Some(1));
        let log = read_text(&directory, "log");
        assert!(log.starts_with("earlier\n") && log.ends_with(&trail), "{redirection}: {log}");
    }
    run_shell(&directory, "(\"$0\" check m.pml --trail /dev/stdout; echo later) > log");
    let log = read_text(&directory, "log");
    assert!(log.contains("violated") && log.ends_with(&format!("{trail}later\n")), "{log}");
}

#[test]
fn output_never_replaces_input() {
    let directory = create_test_directory();
    let path = |name| directory.path().join(name);
    fs::write(path("defs.h"), "#define N 1\n#ifdef Z\n#include \"skipped.h\"\n#endif").unwrap();
    fs::write(path("skipped.h"), "#include \"nested.h\"").unwrap();
    fs::write(path("nested.h"), "#define M 1").unwrap();
    fs::write(path("m.pml"), "#include \"defs.h\"\nbit a; init { assert(N == 0) }").unwrap();
    fs::write(path("a.hoa"), run_lariat(directory.path(), "ltl GFa").1).unwrap();
    symlink("defs.h", path("symbolic")).unwrap();
    fs::hard_link(path("defs.h"), path("hard")).unwrap();
    assert_eq!(run_lariat(directory.path(), "check m.pml --trail t").0, 1);
    let commands = [
        "check m.pml --trail",
        "check m.pml --html",
        "simulate m.pml --trail",
        "replay m.pml t --html",
    ];
    let names = ["defs.h", "./m.pml", "symbolic", "hard", "skipped.h", "nested.h"];
    let cases = commands.iter().flat_map(|&command| names.map(|name| (command, name)));
    for (command, name) in
        cases.chain([("check m.pml --automaton a.hoa --trail", "a.hoa"), (commands[3], "t")])
    {
        let before = read_text(&directory, name);
        let (status, output) = run_lariat(directory.path(), &format!("{command} {name}"));
        assert!(status == 2 && output.contains("it is an input"), "{command} {name}: {output}");
        assert_eq!(read_text(&directory, name), before);
    }
    let (status, output) = run_lariat(directory.path(), "check m.pml --trail new --html ./new");
    assert!(status == 2 && output.contains("the same file"), "{output}");
}

#[test]
fn output_never_replaces_checkpoint_file() {
    let directory = create_test_directory();
    let run_check = |options: &str| {
        run_lariat(directory.path(), &format!("check m.pml --checkpoint ck {options}"))
    };
    assert_eq!(run_check("--trail ck").0, 2);
    assert_eq!(run_check("").0, 1);
    symlink("ck/checkpoint.json", directory.path().join("link")).unwrap();
    let before = read_text(&directory, "ck/checkpoint.json");
    for option in ["--trail", "--html"] {
        for name in ["ck/checkpoint.json", "link", "ck/../ck/property-1.1.0-of-1.head"] {
            let (status, output) = run_check(&format!("{option} {name}"));
            assert!(status == 2 && output.contains("--checkpoint uses"), "{name}: {output}");
        }
    }
    assert_eq!(read_text(&directory, "ck/checkpoint.json"), before);
    assert_eq!(run_check("--trail ck/trail.json").0, 1);
}

#[test]
fn replaced_file_keeps_its_mode_and_its_symbolic_link() {
    let directory = create_test_directory();
    let (link, target) = (directory.path().join("link"), directory.path().join("target"));
    symlink("target", &link).unwrap();
    assert_eq!(run_lariat(directory.path(), "check m.pml --trail link").0, 1);
    for mode in [0o600, 0o775] {
        fs::set_permissions(&target, fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(run_lariat(directory.path(), "check m.pml --trail link").0, 1);
        assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    assert!(link.is_symlink());
}

#[test]
fn file_size_limit_is_write_error() {
    let directory = create_test_directory();
    let before = read_text(&directory, "t");
    let (status, output) = run_shell(&directory, "ulimit -f 0; \"$0\" check m.pml --trail t");
    assert!(status == Some(2) && output.contains("cannot write t"), "{output}");
    assert_eq!(read_text(&directory, "t"), before);
}

#[test]
#[cfg(target_os = "linux")]
fn address_space_limit_gives_a_verdict_or_incomplete() {
    let directory = create_test_directory();
    let unbounded = "int a[4096], n; init { do :: d_step { n++; a[n * 61 % 4096] = n } od }";
    fs::write(directory.path().join("unbounded.pml"), unbounded).unwrap();
    for (limit_kib, arguments, expected_status, expected_text) in [
        (1_400_000, "check m.pml", 1, "violated"),
        (1_400_000, "check m.pml --threads 8 --ltl '[] <> false'", 1, "violated"),
        (850_000, "explore unbounded.pml --threads 2 --memory 2G --json", 3, "memory"),
        (1_400_000, "check m.pml --threads 100", 3, "thread"),
        (400_000, "check m.pml", 3, "ulimit -v"),
    ] {
        let (status, output) =
            run_shell(&directory, &format!("ulimit -v {limit_kib}; \"$0\" {arguments}"));
        assert_eq!(status, Some(expected_status), "{arguments}: {output}");
        assert!(output.contains(expected_text), "{arguments}: {output}");
    }
}

#[test]
fn documented_installation_uses_lock_file() {
    for text in [include_str!("../../README.md"), include_str!("../../docs/cluster.md")] {
        let count = text.matches("cargo install").count();
        assert!(count > 0 && text.matches("cargo install --locked").count() == count);
    }
}
