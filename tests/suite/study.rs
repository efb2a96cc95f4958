//! End-to-end tests of `lariat study`. Shell one-liners mock the other tools.

use std::collections::HashMap;

use crate::batch::{CORRECT_MODEL, HUGE_MODEL, VIOLATING_MODEL};
use crate::support::TestDirectory;

const PLOTS: [&str; 5] = ["speed-up", "bytes-per-state", "cactus", "scatter", "scaling"];

pub fn read_csv_column(directory: &TestDirectory, file: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_path(directory.get_path(&format!("s.out/{file}"))).unwrap();
    let rows = reader.deserialize::<HashMap<String, String>>();
    rows.map(|row| row.unwrap()[name].clone()).collect()
}

/// Returns a study file that compares lariat with a tool that runs `script`, on `case`.
fn format_study_file(script: &str, case: &str) -> String {
    format!(
        "repeats = 2\n{case}\n[[tool]]\nname = 'lariat'\nthreads = [1, 2]\n[[tool]]\nname = 'other'\n\
         command = ['sh', '-c', '{script}']\n\
         patterns = {{ holds = '^fine$', violated = 'broken', incomplete = 'full', states = '([\\d,]+) states' }}"
    )
}

/// Returns whether the report, the tables and the plots contain `text`. Asserts that they all
/// agree.
fn is_in_all_reports(directory: &TestDirectory, text: &str) -> bool {
    let files = PLOTS
        .map(|plot| format!("{plot}.svg"))
        .into_iter()
        .chain(["report.md", "tables.tex"].map(String::from));
    let found: Vec<bool> =
        files.map(|file| directory.read_file(&format!("s.out/{file}")).contains(text)).collect();
    assert!(found.iter().all(|value| *value == found[0]), "{found:?}");
    found[0]
}

#[test]
fn each_configuration_runs_each_case_in_interleaved_rounds() {
    let study = r#"
        repeats = 3
        models = "count.pml"
        defines = { N = [3, 5] }
        [[tool]]
        name = "lariat"
        threads = [1, 2]
        setting = [{}, { name = "plain", options = ["--without", "prefetch"] }]
    "#;
    let model = "byte x; active proctype p() { do :: x = (x + 1) % N od }";
    let directory = TestDirectory::with_files(&[("count.pml", model), ("s.toml", study)]);
    let output = directory.run_lariat("study s.toml", 0);
    let first_lines: Vec<_> =
        output.lines().filter(|line| line.starts_with("[round")).step_by(8).collect();
    for (line, first) in first_lines.iter().zip(["lariat, 1", "lariat, 2", "lariat plain, 1"]) {
        assert!(line.contains(&format!("N=3, {first} thread")), "{line}");
    }
    assert_eq!(read_csv_column(&directory, "runs.csv", "verdict"), ["complete"; 24]);
    assert_eq!(read_csv_column(&directory, "medians.csv", "states"), [["3"; 4], ["5"; 4]].concat());
    let mut seconds = read_csv_column(&directory, "runs.csv", "seconds")[..3].to_vec();
    seconds.sort_by(|left, right| left.parse::<f64>().unwrap().total_cmp(&right.parse().unwrap()));
    assert_eq!(read_csv_column(&directory, "medians.csv", "seconds")[0], seconds[1]);
    assert!(
        read_csv_column(&directory, "runs.csv", "peak_bytes")
            .iter()
            .all(|value| value.parse::<u64>().unwrap() > 1 << 20)
    );
    assert!(
        directory
            .read_file("s.out/report.md")
            .contains(concat!("lariat ", env!("CARGO_PKG_VERSION")))
    );
    assert!(!is_in_all_reports(&directory, "UNFINISHED"));
}

#[test]
fn study_removes_stale_plots() {
    let study = "models = 'good'\nrepeats = 1";
    let directory = TestDirectory::with_files(&[
        ("good", CORRECT_MODEL),
        ("s.toml", study),
        ("s.out/speed-up.svg", "old"),
    ]);
    directory.run_lariat("study s.toml", 0);
    assert!(
        directory.get_path("s.out/cactus.svg").exists()
            && !directory.get_path("s.out/speed-up.svg").exists()
    );
}

#[test]
fn differing_and_missing_verdicts_are_reported() {
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL), ("bad", VIOLATING_MODEL)]);
    let unreduced = "models = 'good'\nproperties = 'safety'\nreduce = false";
    for (script, case, status, phrase) in [
        ("echo 1 states; echo 4 states; echo fine", unreduced, 0, "1/1"),
        ("echo 1,004 states; echo fine", unreduced, 1, "state counts differ"),
        ("echo 9 states; echo fine", "models = 'good'\nproperties = 'safety'", 0, "1/1"),
        ("echo fine", "models = 'bad'\nproperties = 'safety'", 1, "verdicts differ"),
        ("echo broken; exit 1", "models = 'bad'\nproperties = 'safety'", 0, "1/1"),
        ("test -e seen && echo broken; touch seen; echo fine", unreduced, 1, "verdicts differ"),
        ("echo fine; echo full", unreduced, 3, "incomplete: full"),
        ("echo fine; exit 1", unreduced, 4, "crashed"),
        ("echo fine; kill -9 $$", unreduced, 4, "crashed"),
        ("echo not fine", unreduced, 4, "no pattern matches"),
        ("kill $$", unreduced, 3, "UNFINISHED"),
    ] {
        directory.write_file("s.toml", &format_study_file(script, case));
        let output = directory.run_lariat("study s.toml", status);
        assert!(output.contains(phrase), "{script}: {output}");
        assert_eq!(is_in_all_reports(&directory, "DISAGREE"), status == 1);
        assert_eq!(is_in_all_reports(&directory, "UNFINISHED"), phrase == "UNFINISHED");
        assert_eq!(
            read_csv_column(&directory, "runs.csv", "status").iter().all(|value| value == "passed"),
            status == 0
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn timeout_or_signal_kills_process_group_of_tool() {
    use crate::batch::{send_signal, wait_until};

    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL), ("endless", HUGE_MODEL)]);
    let script = "sleep 600 & echo $! > \"{folder}/pid\"; wait";
    let read_child_pid = || {
        wait_until(|| {
            std::fs::read_to_string(directory.get_path("pid")).ok()?.trim().parse::<u32>().ok()
        })
    };
    let wait_for_exit = |pid: u32| {
        wait_until(|| {
            std::fs::read(format!("/proc/{pid}/cmdline"))
                .unwrap_or_default()
                .is_empty()
                .then_some(())
        })
    };
    directory.write_file("s.toml", &format_study_file(script, "models = 'good'"));
    let mut study = directory.spawn_lariat("study s.toml");
    let pid = read_child_pid();
    send_signal(study.id(), libc::SIGTERM);
    assert_eq!(study.wait().unwrap().code(), Some(3));
    wait_for_exit(pid);
    assert!(is_in_all_reports(&directory, "UNFINISHED"));

    directory
        .write_file("s.toml", &format_study_file(script, "models = 'endless'\ntime = '300ms'"));
    directory.run_lariat("study s.toml", 3);
    wait_for_exit(read_child_pid());
    assert_eq!(read_csv_column(&directory, "runs.csv", "verdict"), ["incomplete"; 3]);
    assert_eq!(read_csv_column(&directory, "medians.csv", "seconds"), [""; 3]);
}

/// Returns the number of data points in `plot`, whose only series is the second configuration.
fn count_points(directory: &TestDirectory, plot: &str) -> usize {
    let svg = directory.read_file(&format!("s.out/{plot}.svg"));
    // That series is drawn with circles, and the legend has one more circle.
    svg.matches("<circle").count() - 1
}

#[test]
fn scatter_plot_marks_only_timeouts_as_lower_bounds() {
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL)]);
    for (keys, time, status, point_count) in [
        ("command = ['true']", "1h", 0, 1),
        ("command = ['true']\nprepare = ['false']", "1h", 2, 0),
        ("command = ['false']", "1h", 4, 0),
        ("command = ['echo', 'full']\npatterns.incomplete = 'full'", "1h", 3, 0),
        ("command = ['sleep', '600']", "2s", 3, 1),
    ] {
        let tools =
            format!("[[tool]]\nname = 'x'\n{keys}\n[[tool]]\nname = 'y'\ncommand = ['true']");
        directory.write_file(
            "s.toml",
            &format!("models = 'good'\nrepeats = 1\ntime = '{time}'\n{tools}"),
        );
        directory.run_lariat("study s.toml", status);
        assert_eq!(count_points(&directory, "scatter"), point_count, "{keys}");
        assert_eq!(directory.read_file("s.out/scatter.svg").contains("timed out"), time == "2s");
        assert_eq!(
            directory.read_file("s.out/cactus.svg").contains("REJECTED"),
            [2, 4].contains(&status)
        );
        assert_eq!(read_csv_column(&directory, "runs.csv", "seconds")[0].is_empty(), status == 2);
    }
}

#[test]
fn means_in_one_plot_use_same_cases() {
    let study = r#"
        models = ["a", "b", "c"]
        repeats = 1
        tool = [
            { name = "baseline", command = ["echo", "4"], patterns.states = '(\d)' },
            { name = "all", command = ["true"] },
            { name = "some", command = ["test", "{model}", "!=", "{folder}/c"] },
        ]
    "#;
    let directory = TestDirectory::with_files(&[
        ("a", CORRECT_MODEL),
        ("b", CORRECT_MODEL),
        ("c", CORRECT_MODEL),
        ("s.toml", study),
    ]);
    let output = directory.run_lariat("study s.toml", 4);
    assert!(directory.read_file("s.out/speed-up.svg").contains("geometric mean of 2 in common"));
    // The bytes/state column is empty for a search of four states.
    assert!(output.lines().any(|line| line.contains("baseline") && line.ends_with("1.00×")));
}

#[test]
fn run_time_error_agrees_with_another_tools_violation() {
    let model = "byte a[2], i = 2; active proctype p() { a[i] = 1 }";
    let study = format_study_file("echo broken", "models = 'error'\nproperties = 'safety'");
    TestDirectory::with_files(&[("error", model), ("s.toml", &study)])
        .run_lariat("study s.toml", 0);
}

#[test]
fn names_are_escaped_in_commands_tables_and_plots() {
    let name = "=<b>&_%|{threads} $(x)\\.pml";
    let study = r#"
        repeats = 1
        models = "*.pml"
        defines = { A = "x y" }
        [[tool]]
        name = "<i>"
        prepare = ["cp", "{model}", "copy"]
        command = ["sh", "-c", 'test -s copy && test "$1" = "-DA=x y" && echo 4', "{threads}", "{defines}"]
        threads = [1, 2]
        patterns = { states = '(\d)' }
    "#;
    let model = format!("#ifdef A\n#endif\n{CORRECT_MODEL}");
    let directory = TestDirectory::with_files(&[(name, &model), ("s.toml", study)]);
    directory.run_lariat("study s.toml", 0);
    assert_eq!(read_csv_column(&directory, "runs.csv", "case")[0], format!("'{name} A=x y"));
    assert!(!read_csv_column(&directory, "runs.csv", "compile_seconds")[0].is_empty());
    assert!(directory.read_file("s.out/report.md").contains(r"=\<b\>\&\_%\|{threads} \$(x)\\.pml"));
    let latex = r"=\textless{}b\textgreater{}\&\_\%\textbar{}\{threads\} \$(x)\textbackslash{}.pml";
    assert!(directory.read_file("s.out/tables.tex").contains(latex));
    for plot in PLOTS {
        let svg = directory.read_file(&format!("s.out/{plot}.svg"));
        let svg = roxmltree::Document::parse(&svg).unwrap();
        assert!(
            svg.descendants().any(|value| value.text().is_some_and(|text| text.contains("<i>")))
        );
    }
}

#[test]
fn invalid_study_file_is_rejected_with_its_line_number() {
    let model = format!("#ifdef N\n#endif\n{CORRECT_MODEL}");
    let directory =
        TestDirectory::with_files(&[("good", &model), ("fine.toml", "models = 'good'")]);
    for (text, line, message) in [
        ("repeat = 2", 2, "did you mean `repeats`"),
        ("threads = []", 2, "at least one thread count"),
        ("threads = [1, 1]", 1, "listed twice"),
        ("write = 'plot.png'", 2, "must be one of"),
        ("properties = 'ltl:*'", 2, "needs property names"),
        ("[[case]]\nmodels = '*.dve'", 3, "no file matches"),
        ("[[case]]\n[[case]]", 3, "listed twice"),
        ("[[case]]\nspin = { states = 1 }", 3, "`depth` is missing"),
        ("[[tool]]\nname = 'other'", 3, "needs a `kind`"),
        ("[[tool]]\nname = 'SPIN'\nprogram = './absent'", 2, "cannot start"),
        ("[[tool]]\nname = 'SPIN'\nthreads = 2", 4, "no `{threads}`"),
        ("[[tool]]\nname = 'lariat'\ngroups = 'x'", 4, "no case is in the group"),
        ("[[tool]]\nname = 'lariat'\npatterns = {}", 4, "unknown key"),
        ("[[tool]]\nname = 'x'\ncommand = 'x {model}'", 4, "must be a list"),
        ("[[tool]]\nname = 'x'\ncommand = ['x']\npatterns.states = '('", 5, "invalid pattern"),
        ("[[tool]]\nname = 'x'\ncommand = ['x']\npatterns.states = '1'", 5, "capture group"),
        ("ltl = 'true'\n[[tool]]\nname = 'x'\ncommand = ['x']", 3, "needs both"),
        ("defines.N = 1\n[[tool]]\nname = 'x'\ncommand = ['x']", 3, "needs `{defines}`"),
        ("witness = 'true'\n[[tool]]\nname = 'SPIN'", 3, "no tool supports"),
        (
            "witness = 'true'\n[[tool]]\nname = 'SPIN'\n[[tool]]\nname = 'lariat'",
            3,
            "supports none",
        ),
    ] {
        directory.write_file("s.toml", &format!("models = 'good'\n{text}\n"));
        let output = directory.run_lariat("study fine.toml s.toml", 2);
        assert!(
            output.contains(message) && output.contains(&format!("s.toml:{line}:")),
            "{output}"
        );
    }
    assert!(!directory.get_path("s.out").exists() && !directory.get_path("fine.out").exists());
}
