//! End-to-end tests of `lariat batch`.

mod environment;
mod inputs;
mod notes;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Child;

use lariat::jobs::JobVerdict;
use lariat::jobs::batch::JournalContents;
use serde_json::Value;

use crate::support::TestDirectory;

pub const CORRECT_MODEL: &str = "byte x; active proctype p() { x = 1; assert(x == 1) }\n";
pub const VIOLATING_MODEL: &str = "byte x; active proctype p() { x = 1; assert(x == 2) }\n";
/// A model whose state space is too large for any test to exhaust.
pub const HUGE_MODEL: &str = "int a, b, c; active proctype p() {
    do :: a++ :: b++ :: c++ :: assert(a + b + c != -1) od }\n";

impl TestDirectory {
    /// Runs `batch jobs.toml` with `options`, and asserts its exit `status`. Returns the number of
    /// jobs that ran.
    #[track_caller]
    fn run_batch(&self, options: &str, status: i32) -> usize {
        let text = self.run_lariat(format!("batch jobs.toml {options}").trim(), status);
        text.lines().filter(|line| line.starts_with('[')).count()
    }

    fn read_job_fields(&self, field: &str) -> Vec<String> {
        let report: Value = serde_json::from_str(&self.read_file("jobs.out/results.json")).unwrap();
        let jobs = report["jobs"].as_array().unwrap();
        jobs.iter().map(|job| job[field].as_str().unwrap_or("").into()).collect()
    }

    /// Asserts that every report shows `expected_count` jobs that did not pass.
    #[track_caller]
    fn assert_not_passed(&self, expected_count: usize) {
        assert_eq!(
            self.read_job_fields("status").iter().filter(|item| *item != "passed").count(),
            expected_count
        );
        let csv = self.read_file("jobs.out/results.csv");
        assert_eq!(
            csv.lines().skip(1).filter(|item| !item.starts_with("passed")).count(),
            expected_count
        );
        let xml = self.read_file("jobs.out/junit.xml");
        let xml = roxmltree::Document::parse(&xml).unwrap();
        let problems =
            xml.descendants().filter(|item| ["failure", "error"].contains(&item.tag_name().name()));
        assert_eq!(problems.count(), expected_count);
        assert_eq!(
            self.read_file("jobs.out/report.html").contains("<title>passed"),
            expected_count == 0
        );
        assert_eq!(
            self.read_file("jobs.out/results.json").contains(r#""status":"passed","title""#),
            expected_count == 0
        );
    }
}

#[test]
fn tables_expand_to_all_combinations_and_later_tables_override() {
    let model = "byte x; active proctype p() { x = N }\nltl small { [] (x < 3) }\n";
    let jobs = r#"
        models = "m/*.pml"
        exclude = "m/header.pml"
        [[job]]
        defines = { N = [2, 3] }
        [[job]]
        defines = { N = 3 }
        properties = "ltl:*"
        expect = "Violated"
        [[job]]
        defines = { N = "1+1", UNUSED = false }
        witness = "<> (x == 2)"
        ltl = "<> (x > 0)"
        properties = "explore"
    "#;
    let directory =
        TestDirectory::with_files(&[("m/a.pml", model), ("m/header.pml", "("), ("m/._a.pml", "(")]);
    directory.write_file("jobs.toml", &format!("\u{feff}{}", jobs.replace('\n', "\r\n")));
    assert_eq!(directory.run_batch("", 0), 7);
    let verdicts = ["holds", "holds", "holds", "violated", "complete", "holds", "found"];
    assert_eq!(directory.read_job_fields("verdict"), verdicts);
    directory.assert_not_passed(0);
    directory.run_lariat(
        &format!("replay m/a.pml jobs.out/{}", directory.read_job_fields("trail")[3]),
        1,
    );
}

#[test]
fn each_failure_kind_has_its_exit_status() {
    let directory = TestDirectory::with_files(&[
        ("good", CORRECT_MODEL),
        ("bad", VIOLATING_MODEL),
        ("broken", "("),
        ("endless", HUGE_MODEL),
    ]);
    for (job, status, verdict) in [
        ("models = 'bad'", 1, "violated"),
        ("models = 'good'\nexpect = 'violated'", 1, "holds"),
        ("models = 'bad'\nswarm = true\nseed = 1", 1, "violated"),
        ("models = 'good'\nswarm = true\ntime = '50ms'", 3, "incomplete"),
        ("models = 'broken'", 2, "rejected"),
        ("models = 'good'\nproperties = 'ltl:absent'", 2, "rejected"),
        ("models = 'endless'\ntime = '50ms'", 3, "incomplete"),
        ("models = 'endless'\ntime = '50ms'\nexpect = 'violated'", 3, "incomplete"),
    ] {
        directory.write_file(
            "jobs.toml",
            &format!("[[job]]\nmodels = 'good'\nltl = 'true'\n[[job]]\n{job}"),
        );
        directory.run_batch("", status);
        assert_eq!(directory.read_job_fields("verdict"), ["holds", verdict]);
        directory.assert_not_passed(1);
        directory.run_batch("--merge", status);
    }
}

#[test]
fn second_run_repeats_only_changed_jobs() {
    let jobs = "models = ['a.pml', 'b.pml', 'c.pml']\ninclude = ['first', 'second']";
    let files =
        [("a.pml", "#include \"part.h\""), ("b.pml", CORRECT_MODEL), ("c.pml", VIOLATING_MODEL)];
    let directory = TestDirectory::with_files(&files);
    directory.write_file("first/other.h", "");
    directory.write_file("second/part.h", CORRECT_MODEL);
    directory.write_file("jobs.toml", jobs);
    assert_eq!([directory.run_batch("", 1), directory.run_batch("", 1)], [3, 0]);
    directory.write_file("jobs.toml", &format!("{jobs}\ntime = '1h'\nthreads = 1"));
    assert_eq!(directory.run_batch("", 1), 0);
    fs::remove_file(
        directory.get_path(&format!("jobs.out/{}", directory.read_job_fields("trail")[2])),
    )
    .unwrap();
    assert_eq!(directory.run_batch("", 1), 1);
    directory.write_file("second/part.h", VIOLATING_MODEL);
    assert_eq!(directory.run_batch("", 1), 1);
    assert_eq!(directory.read_job_fields("verdict"), ["violated", "holds", "violated"]);
    directory.write_file("first/part.h", CORRECT_MODEL);
    directory.write_file("c.pml", CORRECT_MODEL);
    directory.run_batch("--merge", 3);
    assert_eq!([directory.run_batch("", 0), directory.run_batch("--rerun", 0)], [2, 3]);
    assert_eq!(fs::read_dir(directory.get_path("jobs.out/trails")).unwrap().count(), 0);
}

#[test]
fn incomplete_job_runs_again_with_higher_limits() {
    let directory = TestDirectory::with_files(&[("endless", HUGE_MODEL)]);
    let runs = ["20ms", "20ms", "10ms", "30ms"].map(|time| {
        directory.write_file(
            "jobs.toml",
            &format!("models = 'endless'\nmemory = '300M'\ntime = '{time}'"),
        );
        directory.run_batch("", 3)
    });
    assert_eq!(runs, [1, 0, 0, 1]);
}

#[test]
fn job_resumes_from_its_checkpoint_until_its_model_changes() {
    let jobs = "models = 'model'\ncheckpoint = '1h'\nmemory = '60M'";
    let directory = TestDirectory::with_files(&[("model", HUGE_MODEL), ("jobs.toml", jobs)]);
    let list_checkpoints = || {
        let list_entries = |path| fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path());
        list_entries(directory.get_path("jobs.out/checkpoints"))
            .flat_map(list_entries)
            .collect::<Vec<_>>()
    };
    assert_eq!(directory.run_batch("", 3), 1);
    let first = list_checkpoints();
    assert!(fs::read_dir(&first[0]).unwrap().count() > 0);
    assert_eq!((directory.run_batch("", 3), list_checkpoints()), (1, first.clone()));
    directory.write_file("model", &HUGE_MODEL.replace("-1", "-2"));
    directory.run_batch("", 3);
    assert!(list_checkpoints().len() == 1 && list_checkpoints() != first);
    directory.write_file("model", CORRECT_MODEL);
    assert_eq!((directory.run_batch("", 0), list_checkpoints().len()), (1, 0));
}

#[test]
fn shards_pass_only_when_all_are_merged() {
    let jobs = "models = 'good'\ndefines = { N = [1, 2, 3, 4, 5] }\n\
                [[job]]\n[[job]]\nmodels = 'bad'\ndefines = {}\nexpect = 'violated'";
    let sized = CORRECT_MODEL.replace('1', "N");
    let directory = TestDirectory::with_files(&[
        ("good", &sized),
        ("bad", VIOLATING_MODEL),
        ("jobs.toml", jobs),
    ]);
    assert_eq!(
        [directory.run_batch("--shard 1/3", 0), directory.run_batch("--shard 2/3", 0)],
        [2, 2]
    );
    assert_eq!(directory.run_batch("--merge", 3), 0);
    directory.assert_not_passed(2);
    assert_eq!(directory.run_batch("--shard 3/3 --output elsewhere", 0), 2);
    assert_eq!(directory.run_batch("--merge elsewhere", 0), 0);
    directory.assert_not_passed(0);
    directory
        .run_lariat(&format!("replay bad jobs.out/{}", directory.read_job_fields("trail")[5]), 1);
    assert_eq!([directory.run_batch("", 0), directory.run_batch("--shard 1/3", 0)], [0, 0]);
    assert!(!directory.get_path("jobs.out/junit.xml").exists());
    directory.run_batch("--shard 0/3", 2);
    directory.run_batch("--merge nowhere", 2);
}

#[cfg(target_os = "linux")]
pub fn send_signal(pid: u32, signal: i32) {
    // SAFETY: the call takes no pointers.
    assert_eq!(unsafe { libc::kill(pid as i32, signal) }, 0);
}

/// Calls `poll` until it returns a value. Panics after about 100 seconds.
#[cfg(target_os = "linux")]
#[track_caller]
pub fn wait_until<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(5));
    (0..20_000)
        .find_map(|_| poll().or_else(|| (pause(), None).1))
        .expect("timed out waiting for the condition")
}

/// Starts a batch on one core, and waits for its first job to finish. Returns the batch process and
/// the pid of its second job, which does not terminate.
#[cfg(target_os = "linux")]
fn start_partial_batch(directory: &TestDirectory) -> (Child, u32) {
    let mut batch = directory.spawn_lariat("batch jobs.toml --cores 1 --memory 2G");
    let mut first = String::new();
    BufReader::new(batch.stderr.as_mut().unwrap()).read_line(&mut first).unwrap();
    assert!(first.starts_with("[1/3] passed"), "{first}");
    let find_child = |parent: u32, is_launcher: bool| {
        let is_child = |pid: &u32| {
            let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
            read("status").contains(&format!("PPid:\t{parent}\n"))
                && read("cmdline").ends_with("endless\0")
                && read("cmdline").contains("\0measure\0") == is_launcher
        };
        let entries = fs::read_dir("/proc").unwrap();
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).find(is_child)
    };
    // The direct child of the batch is `lariat measure`. Until `exec`, the job has the command line
    // and the signal handlers of that process, and would lose a signal.
    let job = wait_until(|| find_child(find_child(batch.id(), true)?, false));
    (batch, job)
}

#[cfg(target_os = "linux")]
#[test]
fn signal_aborts_only_running_job() {
    let jobs = "models = ['first', 'endless', 'last']";
    for (to_batch, signal_number, status, verdicts) in [
        (true, libc::SIGKILL, None, ["not run"; 3]),
        (true, libc::SIGTERM, Some(3), ["holds", "not run", "not run"]),
        (true, libc::SIGINT, Some(3), ["holds", "not run", "not run"]),
        (true, libc::SIGUSR1, Some(3), ["holds", "not run", "not run"]),
        (false, libc::SIGXCPU, Some(3), ["holds", "not run", "holds"]),
        (false, libc::SIGTERM, Some(3), ["holds", "not run", "holds"]),
        (false, libc::SIGKILL, Some(4), ["holds", "crashed", "holds"]),
    ] {
        let directory = TestDirectory::with_files(&[
            ("first", CORRECT_MODEL),
            ("endless", HUGE_MODEL),
            ("last", CORRECT_MODEL),
            ("jobs.toml", jobs),
        ]);
        let (mut batch, job) = start_partial_batch(&directory);
        assert!(directory.run_lariat("batch jobs.toml", 2).contains("another batch"));
        send_signal(if to_batch { batch.id() } else { job }, signal_number);
        assert_eq!(batch.wait().unwrap().code(), status);
        // An exited process has an empty command line, even before it is reaped.
        wait_until(|| {
            fs::read(format!("/proc/{job}/cmdline")).unwrap_or_default().is_empty().then_some(())
        });
        assert!(
            status.is_none() || directory.read_job_fields("verdict") == verdicts,
            "{:?}",
            directory.read_job_fields("verdict")
        );
        assert_eq!(directory.read_job_fields("verdict")[1], verdicts[1]);
        let journal =
            JournalContents::read_journal(&directory.get_path("jobs.out/all.journal")).unwrap();
        assert!(journal.entries.iter().all(|entry| entry.result.verdict != JobVerdict::Incomplete));
        directory.write_file("jobs.toml", &format!("{jobs}\ntime = '500ms'"));
        assert_eq!(directory.run_batch("", 3), if to_batch { 2 } else { 1 });
    }
}

#[test]
fn damaged_journal_line_invalidates_only_its_job() {
    let jobs = "models = 'bad'\ndefines = { N = [1, 2, 3] }";
    let directory = TestDirectory::with_files(&[
        ("bad", &VIOLATING_MODEL.replace('2', "N + 1")),
        ("jobs.toml", jobs),
    ]);
    directory.run_batch("", 1);
    let journal = directory.read_file("jobs.out/all.journal");
    let forged = journal.replacen("violated", "holds", 1);
    for (damaged, rerun_count) in
        [(&journal[..journal.len() - 9], 1), (&journal[..9], 3), (&forged, 1)]
    {
        directory.write_file("jobs.out/all.journal", damaged);
        assert_eq!([directory.run_batch("", 1), directory.run_batch("", 1)], [rerun_count, 0]);
        directory.assert_not_passed(3);
    }
    for foreign in [&journal.replace(r#""version":2"#, r#""version":3"#), "my notes"] {
        directory.write_file("jobs.out/all.journal", foreign);
        directory.run_batch("", 2);
        assert_eq!(directory.read_file("jobs.out/all.journal"), foreign);
    }
}

#[test]
fn journal_of_version_1_opens() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/journals/version_1.journal");
    let JournalContents { entries, damaged_lines, .. } =
        JournalContents::read_journal(&sample).unwrap();
    let verdicts: Vec<_> = entries.iter().map(|entry| entry.result.verdict).collect();
    assert_eq!(
        verdicts,
        [JobVerdict::Holds, JobVerdict::Violated, JobVerdict::Incomplete, JobVerdict::Rejected]
    );
    assert_eq!((damaged_lines, entries[2].limits.memory_limit), (0, Some(300 << 20)));
}

#[test]
fn invalid_job_file_is_rejected_with_its_line_number() {
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL)]);
    let sweep = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let huge: String = ('a'..='z').map(|name| format!("{name} = {sweep},")).collect();
    for (line, message) in [
        ("memroy = '1G'", "did you mean `memory`"),
        ("models = 'absent.pml'", "there is no file `absent.pml`"),
        ("models = ['good', '*.dve']", "no file matches `*.dve`"),
        ("models = '***'", "invalid pattern"),
        ("models = []", "leaves no model"),
        ("include = 'absent'", "there is no directory"),
        ("properties = 'safty'", "did you mean `safety`"),
        ("expect = 'incomplete'", "must be one of"),
        ("memory = '12'", "with a unit"),
        ("time = 10", "must be a string"),
        ("time = '0s'", "invalid `time`"),
        ("threads = 0", "from 1 to"),
        ("defines = { 'A B' = 1 }", "not a valid macro name"),
        ("defines = { A = [] }", "at least one value"),
        ("defines = { A = 1.5 }", "an integer"),
        ("seed = 1", "needs `swarm = true`"),
        ("fair = ", ""),
    ] {
        directory.write_file("jobs.toml", &format!("models = 'good'\n[[job]]\n[[job]]\n{line}\n"));
        let output = directory.run_lariat("batch jobs.toml", 2);
        assert!(output.contains(message) && output.contains("jobs.toml:4:"), "{output}");
    }
    for (text, message) in [
        (format!("models = 'good'\ndefines = {{ {huge} }}"), "over 100000 checks"),
        ("job = []".into(), "no jobs"),
        (String::new(), "`models` is missing"),
    ] {
        directory.write_file("jobs.toml", &text);
        assert!(directory.run_lariat("batch jobs.toml", 2).contains(message));
    }
    assert!(!directory.get_path("jobs.out").exists());
    directory.write_file("jobs.toml", "models = 'good'\nproperties = 'ltl:*'");
    assert!(directory.run_lariat("batch jobs.toml", 2).contains("no property"));
    directory.write_file("jobs.toml", "models = 'good'\nproperties = ['safety', 'ltl:*']");
    assert!(directory.run_lariat("batch jobs.toml", 2).contains("matches `ltl:*`"));
}

#[test]
fn rejected_job_file_removes_stale_reports() {
    let directory = TestDirectory::with_files(&[("good", CORRECT_MODEL)]);
    for bad in ["models = 'moved'", "models = "] {
        directory.write_file("jobs.toml", "models = 'good'");
        directory.run_batch("", 0);
        directory.write_file("jobs.toml", bad);
        directory.run_batch("", 2);
        assert!(!directory.get_path("jobs.out/junit.xml").exists());
        assert!(directory.get_path("jobs.out/all.journal").exists());
    }
}

#[test]
fn glob_matches_only_explicitly_named_hidden_directories() {
    let directory = TestDirectory::with_files(&[
        (".m/a.pml", CORRECT_MODEL),
        (".m/.old/a.pml", VIOLATING_MODEL),
    ]);
    directory.write_file("jobs.toml", "models = '.m/**/*.pml'");
    assert_eq!(directory.run_batch("", 0), 1);
}

#[test]
fn reports_escape_file_names_and_model_text() {
    let names = ["--json", "<b>&\"a\", 'b' $(touch x) [1]", "=1+1"];
    let model = "byte x, b; active proctype p() { assert(x<b && x>b) }";
    let directory = TestDirectory::with_files(&names.map(|name| (name, model)));
    directory
        .write_file("jobs.toml", "title = \"<b>\\u001b\\uffff\"\nmodels = '*'\nexclude = '*.toml'");
    assert_eq!(directory.run_batch("", 1), 3);
    assert_eq!(directory.read_job_fields("verdict"), ["violated"; 3]);
    let xml = directory.read_file("jobs.out/junit.xml");
    let xml = roxmltree::Document::parse(&xml).unwrap();
    assert!(xml.descendants().filter_map(|node| node.attribute("classname")).eq(names));
    let mut csv = csv::Reader::from_path(directory.get_path("jobs.out/results.csv")).unwrap();
    let models: Vec<String> = csv.records().map(|row| row.unwrap()[1].into()).collect();
    assert_eq!(models, ["'--json", names[1], "'=1+1"]);
    let page = directory.read_file("jobs.out/report.html");
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>") && !page.contains("x<b"));
}

#[test]
fn completions_and_manual_pages_name_options() {
    let directory = TestDirectory::with_files(&[]);
    assert!(directory.run_lariat("generate completions bash", 0).contains("--shard"));
    directory.run_lariat("generate manual man", 0);
    assert!(directory.read_file("man/lariat-batch.1").contains("shard"));
    assert!(directory.read_file("man/lariat.1").contains("lariat check model.pml"));
}
