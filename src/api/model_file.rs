//! The checks of a [`ModelFile`].

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Checker, Counterexample, Error, Report};
use crate::diagnostics::{Diagnostic, Sources};
use crate::frontend::{self, FrontendOptions, ModelLanguage, STACK_SIZE_BYTES};
use crate::ir;
use crate::ir::interpreter::Interpreter;
use crate::ltl::run_with_stack;
use crate::property::Property;
use crate::report::{ReportContext, TraceReport, create_valuation};
use crate::verify::{self, PropertyOutcome, VerifyOptions};

/// A model in Promela, DVE, `.ks` or HOA, as selected by the file extension.
///
/// ```
/// use lariat::{Checker, ModelFile};
///
/// let file = ModelFile::from_text("count.ks", "var n : 0..3  init n = 0  trans n' = n + 1")?;
/// let report = Checker::of_file(&file).ltl("G n < 2")?;
/// assert_eq!(report.counterexample().unwrap().states[2]["n"], "2");
/// # Ok::<(), lariat::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ModelFile {
    path: PathBuf,
    bytes: Vec<u8>,
}

/// A state of a [`ModelFile`]: its global scalars, the current source line of each process, and every
/// other variable or channel that is not zero or empty.
pub type Valuation = BTreeMap<String, String>;

impl ModelFile {
    /// Reads the model at `path`. Returns [`Error::Input`] if it is unreadable or has errors.
    pub fn open(path: impl AsRef<Path>) -> Result<ModelFile, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path)
            .map_err(|error| Error::Input(format!("cannot read {}: {error}", path.display())))?;
        ModelFile::from_text(path, bytes)
    }

    /// As [`ModelFile::open`], with `text` as the contents of `path`, which need not exist.
    pub fn from_text(path: impl AsRef<Path>, text: impl Into<Vec<u8>>) -> Result<ModelFile, Error> {
        let file = ModelFile { path: path.as_ref().into(), bytes: text.into() };
        file.run_on_loaded_model(None, |_, _| Ok(())).map(|()| file)
    }

    /// Loads the model with `formula` in its scope, and returns the result of `action` on it. Both run
    /// on a stack that is large enough for the front end.
    fn run_on_loaded_model<T: Send>(
        &self,
        formula: Option<&str>,
        action: impl FnOnce(&ir::IrModel, &Sources) -> Result<T, Error> + Send,
    ) -> Result<T, Error> {
        let load_and_run = || {
            let options = FrontendOptions {
                formulas: formula.into_iter().map(String::from).collect(),
                ..FrontendOptions::default()
            };
            let loaded = frontend::load_model(
                ModelLanguage::from_path(&self.path),
                &self.path,
                &self.bytes,
                &options,
            );
            let render_diagnostics = || {
                loaded
                    .diagnostics
                    .iter()
                    .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
                    .collect()
            };
            action(
                loaded.model.as_ref().ok_or_else(|| Error::Input(render_diagnostics()))?,
                &loaded.sources,
            )
        };
        run_with_stack(STACK_SIZE_BYTES, load_and_run).unwrap_or_else(|| {
            Err(verify::VerifyError::Internal(format!(
                "cannot start a thread with a stack of {STACK_SIZE_BYTES} bytes"
            ))
            .into())
        })
    }
}

impl<'a> Checker<'a, ModelFile, Valuation> {
    /// Returns a checker for `file`, with the default limits and with reduction.
    pub fn of_file(file: &'a ModelFile) -> Self {
        Checker {
            model: file,
            settings: VerifyOptions { uses_reduction: true, ..VerifyOptions::default() },
            propositions: Vec::new(),
        }
    }

    /// Sets weak fairness: if `fair`, a run is checked only if every continuously enabled process
    /// moves.
    pub fn fair(mut self, fair: bool) -> Self {
        self.settings.is_fair = fair;
        self
    }

    /// Visits every reachable state. Only a run-time error is a violation.
    pub fn explore(&self) -> Result<Report<Valuation>, Error> {
        let settings = VerifyOptions { uses_reduction: false, ..self.settings.clone() };
        self.model.run_on_loaded_model(None, |model, sources| {
            let outcome = verify::explore_model(model, &settings, &mut |_, _| {})?;
            Ok(create_report(ReportContext { model, sources }, outcome))
        })
    }

    /// Checks `formula`, whose atoms are expressions of the model.
    pub fn ltl(&self, formula: &str) -> Result<Report<Valuation>, Error> {
        self.check_properties(Some(formula), |model| {
            Ok(model.supplied_formulas.iter().cloned().map(Property::Formula).collect())
        })
    }

    /// Checks the property `name`, as in `lariat check --property`, such as `safety`, `deadlock` or
    /// `ltl:NAME`. `never` stands for all claims of the model, and holds only if each does.
    pub fn property(&self, name: &str) -> Result<Report<Valuation>, Error> {
        self.check_properties(None, |model| Property::find_properties_by_name(model, name))
    }

    /// Checks the properties that `select_properties` returns, with `formula` in scope. Returns the
    /// report of the first violated property, else of the first incomplete one, else of the first.
    fn check_properties(
        &self,
        formula: Option<&str>,
        select_properties: impl FnOnce(&ir::IrModel) -> Result<Vec<Property>, Diagnostic> + Send,
    ) -> Result<Report<Valuation>, Error> {
        let settings = &self.settings;
        self.model.run_on_loaded_model(formula, |model, sources| {
            let properties = select_properties(model)
                .map_err(|error| Error::Input(error.render_with_excerpt(sources)))?;
            let results = verify::verify_properties(model, &properties, settings, &mut |_, _| {})?;
            let outcome =
                results.outcomes.into_iter().min_by_key(|outcome| match outcome.verdict {
                    verify::PropertyVerdict::Violated(_) => 0,
                    verify::PropertyVerdict::Incomplete(_) => 1,
                    verify::PropertyVerdict::Holds => 2,
                });
            let create_error = || Error::Input("there is no property to check".into());
            Ok(create_report(ReportContext { model, sources }, outcome.ok_or_else(create_error)?))
        })
    }
}

/// Returns the report of `outcome`, with the states of a counterexample as valuations.
fn create_report(context: ReportContext, outcome: PropertyOutcome) -> Report<Valuation> {
    Report::from_outcome(outcome, |trace| {
        let (interpreter, mut states) = (Interpreter::new(context.model), Vec::new());
        trace.visit_states(&interpreter, |state| {
            states.push(create_valuation(context, &interpreter, state));
        });
        // Drops the last state of a cycle, which duplicates the cycle's first state.
        if let Some(start) = trace.cycle_start {
            states.truncate(trace.count_steps().max(start + 1));
        }
        let cause = TraceReport::new(context, &Property::Safety, &trace).summary.cause;
        Counterexample { states, cycle_start: trace.cycle_start, cause }
    })
}
