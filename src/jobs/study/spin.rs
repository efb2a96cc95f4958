//! Runs SPIN with tuned settings: a verifier built with `-O2` for a single property, with a hash
//! table and a stack sized for the model.

use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;

use super::external_tool::find_last_number;
use super::pan_sizes::{DEFAULT_VECTOR_BYTES, MAX_DEPTH, MAX_VECTOR_BYTES, PanSizes};
use super::trial::{SetupError, StudyTrial};
use crate::frontend::ModelLanguage;
use crate::jobs::case::{JobCase, JobQuery};

use crate::jobs::process::ProcessOutput;
use crate::jobs::{JobResult, JobVerdict};

const FORMULA_NAME: &str = "studied_formula";
/// The sizes of the first calibration run.
const INITIAL_SIZES: PanSizes =
    PanSizes { states: 1 << 22, depth: 1 << 20, vector_bytes: DEFAULT_VECTOR_BYTES };

pub struct Spin {
    pub program: PathBuf,
    pub compiler: PathBuf,
}

/// The compiler flags and pan options for one property.
#[derive(Default)]
struct PanOptions {
    compiler_flags: Vec<&'static str>,
    run_arguments: Vec<String>,
    /// Promela text that is appended to the model.
    claim: String,
    /// Whether `assert` is compiled as `skip`. lariat checks a formula independently of the
    /// assertions, and pan's `-A` would also suppress those of the claim.
    drops_assertions: bool,
}

impl PanOptions {
    fn from_case(case: &JobCase) -> Option<PanOptions> {
        let words = |text: &str| text.split_whitespace().map(String::from).collect::<Vec<_>>();
        let plain = |compile: &[&'static str], run| PanOptions {
            compiler_flags: compile.into(),
            run_arguments: words(run),
            ..PanOptions::default()
        };
        let safety = |run| plain(&["-DSAFETY", "-DNOCLAIM"], run);
        let claim = |name: &str, drops_assertions| PanOptions {
            run_arguments: [words("-a -E -N"), vec![name.into()]].concat(),
            drops_assertions,
            ..PanOptions::default()
        };
        let mut options = match &case.query {
            JobQuery::Explore => safety("-A -E"),
            JobQuery::Formula(formula) => PanOptions {
                claim: format!("ltl {FORMULA_NAME} {{ {formula} }}\n"),
                ..claim(FORMULA_NAME, true)
            },
            JobQuery::Property(name) => match name.as_str() {
                "safety" => safety(""),
                "assertions" => safety("-E"),
                "deadlock" => safety("-A"),
                "never" => plain(&[], "-a -E"),
                "accept" => plain(&["-DNOCLAIM"], "-a -A -E"),
                "progress" => plain(&["-DNP"], "-l -A -E"),
                _ => name.split_once(':').map(|(kind, name)| claim(name, kind == "ltl"))?,
            },
            JobQuery::Matching(_) | JobQuery::Witness(_) => return None,
        };
        let is_fair = case.fair && !options.compiler_flags.contains(&"-DSAFETY");
        options.compiler_flags.push(if is_fair { "-DNFAIR=8" } else { "-DNOFAIR" });
        options.compiler_flags.extend((!case.reduce).then_some("-DNOREDUCE"));
        options.run_arguments.extend(is_fair.then(|| "-f".into()));
        Some(options)
    }

    fn list_arguments(&self, sizes: PanSizes) -> Vec<String> {
        let table_bits = (u64::BITS - sizes.states.leading_zeros()).max(18);
        let sized = ["-n".into(), format!("-w{table_bits}"), format!("-m{}", sizes.depth + 1000)];
        sized.into_iter().chain(self.run_arguments.iter().cloned()).collect()
    }
}

fn find_number(pattern: &str, output: &str) -> Option<u64> {
    find_last_number(&Regex::new(pattern).expect("the pattern is valid"), output)
}

fn parse_state_count(output: &str) -> Option<u64> {
    find_number(r"(\S+) states, stored", output)
}

fn create_pan_command(trial: StudyTrial, directory: &Path, arguments: &[String]) -> Command {
    let mut command = Command::new(directory.join("pan"));
    command.args(arguments).args(&trial.setting.options);
    command
}

impl Spin {
    pub fn supports_case(case: &JobCase) -> bool {
        let model = Path::new(&case.model_spec.model);
        let has_promela_extension = ModelLanguage::from_path(model) == ModelLanguage::Promela
            && !crate::claims::is_design_file(model);
        case.model_spec.language.map_or(has_promela_extension, |language| language == "promela")
            && PanOptions::from_case(case).is_some()
    }

    /// Builds the verifier for `trial` in `directory`. Returns its arguments, and the seconds of
    /// one build.
    pub fn build_verifier(
        &self,
        trial: StudyTrial,
        directory: &Path,
    ) -> Result<(Vec<String>, f64), SetupError> {
        let case = trial.get_configured_case();
        let options = PanOptions::from_case(&case).expect("SPIN supports the case");
        let generation_seconds = self.generate_verifier(trial, directory, &case, &options)?;
        // The sizes in the study file are invalid if the setting overrides `reduce`.
        let configured_sizes = trial.pan_sizes.filter(|_| case == *trial.case);
        let mut sizes = configured_sizes.unwrap_or(INITIAL_SIZES);
        let mut compile_seconds = self.compile_verifier(trial, directory, &options, sizes)?;
        if configured_sizes.is_some() {
            return Ok((options.list_arguments(sizes), generation_seconds + compile_seconds));
        }
        loop {
            let process_output = trial.run_untimed_command(
                create_pan_command(trial, directory, &options.list_arguments(sizes)),
                directory,
            );
            let output =
                process_output.as_ref().map(ProcessOutput::read_output).unwrap_or_default();
            let result = parse_run(process_output, &case.query).ok_or(None)?;
            if output.contains("VECTORSZ") && sizes.vector_bytes < MAX_VECTOR_BYTES {
                sizes.vector_bytes *= 4;
                compile_seconds = self.compile_verifier(trial, directory, &options, sizes)?;
            } else if output.contains("max search depth too small") && sizes.depth * 4 < MAX_DEPTH {
                sizes.depth *= 4;
            } else if result.verdict.is_definite() {
                sizes.states = result.states.unwrap_or(sizes.states);
                sizes.depth = find_number(r"depth reached (\d+)", &output).unwrap_or(sizes.depth);
                return Ok((options.list_arguments(sizes), generation_seconds + compile_seconds));
            } else {
                return Err(Some(result));
            }
        }
    }

    /// Generates `pan.c` in `directory`, and returns the seconds taken. SPIN passes file names and
    /// macros to a shell, so it receives only preprocessed text.
    fn generate_verifier(
        &self,
        trial: StudyTrial,
        directory: &Path,
        case: &JobCase,
        options: &PanOptions,
    ) -> Result<f64, SetupError> {
        std::fs::write(directory.join("claim.pml"), &options.claim).map_err(|error| {
            JobResult::from_unstarted_run(JobVerdict::Crashed, error.to_string())
        })?;
        let mut preprocess = Command::new(&self.compiler);
        preprocess
            .args(["-std=gnu99", "-E", "-P", "-x", "c"])
            .args(trial.list_preprocessor_arguments());
        preprocess.args(options.drops_assertions.then_some("-Dassert(...)=skip"));
        preprocess.arg("-include").arg(trial.get_model_path()).args([
            "claim.pml",
            "-o",
            "model.pml",
        ]);
        let mut generate = Command::new(&self.program);
        generate
            .args(["-o1", "-o2", "-o3"].iter().filter(|_| !case.reduce))
            .args(["-a", "model.pml"]);
        Ok(trial.run_build_step(preprocess, directory)?
            + trial.run_build_step(generate, directory)?)
    }

    fn compile_verifier(
        &self,
        trial: StudyTrial,
        directory: &Path,
        options: &PanOptions,
        sizes: PanSizes,
    ) -> Result<f64, SetupError> {
        let megabytes = trial.limits.memory_limit.unwrap_or(trial.context.memory) >> 20;
        let mut command = Command::new(&self.compiler);
        command.args(["-O2", "-w"]).args(&options.compiler_flags);
        command
            .args([format!("-DMEMLIM={megabytes}"), format!("-DVECTORSZ={}", sizes.vector_bytes)]);
        command.args(["pan.c", "-o", "pan"]).args(&trial.setting.compile);
        trial.run_build_step(command, directory)
    }

    pub fn run_verifier(
        trial: StudyTrial,
        directory: &Path,
        arguments: &[String],
    ) -> Option<JobResult> {
        parse_run(
            trial.run_timed_command(create_pan_command(trial, directory, arguments), directory),
            &trial.case.query,
        )
    }
}

fn parse_run(run: std::io::Result<ProcessOutput>, query: &JobQuery) -> Option<JobResult> {
    JobResult::from_run(run, |process_output| {
        let output = process_output.read_output();
        let parsed = parse_verdict(
            &output,
            process_output.get_status().success(),
            query.get_success_verdict(),
        );
        let (verdict, detail) =
            parsed.unwrap_or_else(|| (JobVerdict::Crashed, process_output.format_error()));
        let transitions = find_number(r"(\S+) transitions \(", &output);
        JobResult {
            states: parse_state_count(&output),
            transitions,
            ..JobResult::from_process(process_output, verdict, detail)
        }
    })
}

/// Returns the verdict and its detail from the `output` of pan, or `None` if it is unrecognised.
/// pan always exits with 0, prints `errors: 0` after a truncated search, and counts exceeding one
/// of its own bounds as an error.
fn parse_verdict(
    output: &str,
    has_exited_successfully: bool,
    success: JobVerdict,
) -> Option<(JobVerdict, String)> {
    let find = |pattern| {
        Some(Regex::new(pattern).expect("the pattern is valid").find(output)?.as_str().to_string())
    };
    let bound = find(r".*(VECTORSZ|too many (processes|queues)|NFAIR|aborting).*");
    let error = find(r"(?m)^pan:\d+: .*").filter(|_| bound.is_none());
    let truncation = find(
        r".*(too small|MEMLIM|out of memory|not completed|(Bit statespace|Hash-Compact).*search).*",
    );
    match (error, bound.or(truncation)) {
        (Some(error), _) => Some((JobVerdict::Violated, error)),
        (None, Some(reason)) => Some((JobVerdict::Incomplete, reason)),
        _ => (has_exited_successfully
            && output.contains("errors: 0")
            && parse_state_count(output).is_some())
        .then(|| (success, String::new())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_complete_exact_search_holds() {
        let complete_output = "depth reached 9, errors: 0\n 1.2345678e+08 states, stored\n";
        let verdict =
            |output: &str| parse_verdict(output, true, JobVerdict::Holds).map(|parsed| parsed.0);
        assert_eq!(
            (verdict(complete_output), parse_state_count(complete_output)),
            (Some(JobVerdict::Holds), Some(123_456_780))
        );
        for warning in [
            "error: max search depth too small",
            "pan: reached -DMEMLIM bound",
            "Warning: Search not completed",
            "Bit statespace search for:",
            "Hash-Compact 4 search for:",
            "pan:1: VECTORSZ too small, edit pan.h (at depth 0)",
        ] {
            assert_eq!(
                verdict(&format!("{warning}\n{complete_output}")),
                Some(JobVerdict::Incomplete)
            );
        }
        let found =
            "pan:1: acceptance cycle (at depth 2)\nWarning: Search not completed\nerrors: 1";
        assert_eq!(verdict(found), Some(JobVerdict::Violated));
        assert_eq!(
            (verdict(""), parse_verdict(complete_output, false, JobVerdict::Holds)),
            (None, None)
        );
    }
}
