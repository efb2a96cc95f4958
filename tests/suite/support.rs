//! Helpers that the integration tests share.

use std::fs;
use std::io::Write;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::ir::IrModel;
use lariat::property::Property;
use lariat::verify::{self, PropertyOutcome, PropertyVerdict, VerifyOptions};
use tempfile::TempDir;

/// Loads the Promela model `text`, with `formulas` and `propositions` in its scope.
pub fn load_promela(text: &str, formulas: &[String], propositions: &[String]) -> IrModel {
    let options = FrontendOptions {
        formulas: formulas.to_vec(),
        propositions: propositions.to_vec(),
        ..FrontendOptions::default()
    };
    let loaded = frontend::load_model(
        ModelLanguage::Promela,
        Path::new("model.pml"),
        text.as_bytes(),
        &options,
    );
    let format_diagnostics = || {
        loaded
            .diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
            .collect::<String>()
    };
    loaded.model.unwrap_or_else(|| panic!("{}\n{text}", format_diagnostics()))
}

pub fn create_settings(threads: usize) -> VerifyOptions {
    VerifyOptions {
        thread_count: Some(threads),
        memory_limit: Some(8 << 30),
        ..VerifyOptions::default()
    }
}

pub fn check_properties(
    model: &IrModel,
    properties: &[Property],
    settings: &VerifyOptions,
) -> Vec<PropertyOutcome> {
    verify::verify_properties(model, properties, settings, &mut |_, _| {})
        .expect("a verdict")
        .outcomes
}

pub fn explore_model(model: &IrModel, settings: &VerifyOptions) -> PropertyOutcome {
    verify::explore_model(model, settings, &mut |_, _| {}).expect("a count")
}

pub fn is_satisfied(outcome: &PropertyOutcome) -> bool {
    match &outcome.verdict {
        PropertyVerdict::Holds => true,
        PropertyVerdict::Violated(_) => false,
        PropertyVerdict::Incomplete(reason) => panic!("incomplete: {reason}"),
    }
}

/// Returns the seeds `0..default_count`, or the range in `LARIAT_SEEDS=FROM..TO` if that is set.
pub fn get_seed_range(default_count: u64) -> Range<u64> {
    let Ok(text) = std::env::var("LARIAT_SEEDS") else { return 0..default_count };
    let (from, to) = text.split_once("..").expect("LARIAT_SEEDS=FROM..TO");
    from.parse().expect("a seed")..to.parse().expect("a seed")
}

/// Runs `lariat` in `directory`. Returns the exit status, and standard output followed by standard
/// error. `arguments` is split at whitespace outside single quotes.
pub fn run_lariat(directory: &Path, arguments: &str) -> (i32, String) {
    let pieces = arguments.split('\'').enumerate();
    let words = pieces.flat_map(|(index, piece)| {
        if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() }
    });
    let output = Command::new(env!("CARGO_BIN_EXE_lariat"))
        .args(words)
        .current_dir(directory)
        .output()
        .unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

/// A temporary directory in which tests run the `lariat` binary.
pub struct TestDirectory(TempDir);

impl TestDirectory {
    /// Creates a directory that contains `files`, each a relative path and its text. The name of
    /// the directory has spaces, glob metacharacters and a non-ASCII letter.
    pub fn with_files(files: &[(&str, &str)]) -> TestDirectory {
        let directory = tempfile::Builder::new().prefix("a [t]ëst ").tempdir().unwrap();
        let directory = TestDirectory(directory);
        files.iter().for_each(|(name, text)| directory.write_file(name, text));
        directory
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes `text` to the file `name`, creating its parent directories.
    pub fn write_file(&self, name: &str, text: &str) {
        fs::create_dir_all(self.get_path(name).parent().unwrap()).unwrap();
        fs::write(self.get_path(name), text).unwrap();
    }

    #[track_caller]
    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    /// Starts `lariat` with the space-separated `arguments`, and all standard streams piped.
    pub fn spawn_lariat(&self, arguments: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lariat"));
        command.args(arguments.split(' ')).current_dir(&self.0).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs `lariat` with `input` on standard input. Asserts that it exits with `expected_status`
    /// and prints all `phrases`. Returns standard output followed by standard error.
    #[track_caller]
    pub fn assert_output_with_input(
        &self,
        arguments: &str,
        input: &str,
        expected_status: i32,
        phrases: &[&str],
    ) -> String {
        let mut child = self.spawn_lariat(arguments);
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(expected_status), "{text}");
        for phrase in phrases {
            assert!(text.contains(phrase), "no `{phrase}` in\n{text}");
        }
        text
    }

    /// Calls [`Self::assert_output_with_input`] with empty input.
    #[track_caller]
    pub fn assert_output(&self, arguments: &str, expected_status: i32, phrases: &[&str]) -> String {
        self.assert_output_with_input(arguments, "", expected_status, phrases)
    }

    /// Calls [`Self::assert_output`] without phrases.
    #[track_caller]
    pub fn run_lariat(&self, arguments: &str, expected_status: i32) -> String {
        self.assert_output(arguments, expected_status, &[])
    }
}

/// Sets the SIGHUP disposition of `command` to `action`, since the tests may run under `nohup`.
pub fn set_hangup_action(command: &mut Command, action: libc::sighandler_t) {
    // SAFETY: `signal` is async-signal-safe, and `action` is no handler.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGHUP, action);
            Ok(())
        })
    };
}
