//! The `.ks` language, HOA models and `show`.

mod commands;
mod frame_conditions;
mod language;
mod programs;
mod relations;

use std::path::Path;

use lariat::codegen::{self, CompiledModel};
use lariat::export::{self, ExportFormat, ExportRequest};
use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::ir::IrModel;
use lariat::property::Property;
use lariat::verify::PropertyVerdict;

use crate::support;

/// Returns the model in `text`, or its rendered diagnostics.
fn try_load_model(name: &str, text: &str, formulas: &[&str]) -> Result<IrModel, String> {
    let options = FrontendOptions {
        formulas: formulas.iter().map(|&formula| formula.into()).collect(),
        ..FrontendOptions::default()
    };
    let loaded = frontend::load_model(
        ModelLanguage::from_path(name.as_ref()),
        name.as_ref(),
        text.as_bytes(),
        &options,
    );
    loaded.model.ok_or_else(|| {
        loaded
            .diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render_with_excerpt(&loaded.sources))
            .collect()
    })
}

fn load_model(name: &str, text: &str, formulas: &[&str]) -> IrModel {
    try_load_model(name, text, formulas)
        .unwrap_or_else(|diagnostics| panic!("{diagnostics}\n{text}"))
}

fn export_text(name: &str, text: &str, form: ExportFormat) -> String {
    let request = ExportRequest { form, unreachable: false, max_states: 100_000 };
    let exported = export::export_model(
        ModelLanguage::from_path(name.as_ref()),
        name.as_ref(),
        text.as_bytes(),
        &FrontendOptions::default(),
        request,
    );
    exported.text.unwrap_or_else(|| panic!("{:?}\n{text}", exported.diagnostics))
}

fn read_project_file(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name)).unwrap()
}

/// Returns the state count, and the verdicts for deadlock, the model's formulas and `formulas`.
fn compute_verdicts(name: &str, text: &str, formulas: &[&str]) -> (usize, Vec<&'static str>) {
    let (model, settings) = (load_model(name, text, formulas), support::create_settings(1));
    let formulas =
        model.formulas.iter().chain(&model.supplied_formulas).cloned().map(Property::Formula);
    let properties: Vec<Property> = [Property::Deadlock].into_iter().chain(formulas).collect();
    let verdicts =
        support::check_properties(&model, &properties, &settings).into_iter().map(|outcome| {
            match outcome.verdict {
                PropertyVerdict::Holds => "holds",
                PropertyVerdict::Violated(_) => "violated",
                PropertyVerdict::Incomplete(_) => "incomplete",
            }
        });
    (support::explore_model(&model, &settings).statistics.state_count, verdicts.collect())
}

/// Asserts that compiled code and the interpreter agree on the first `state_count` states.
fn assert_matches_interpreter(model: &IrModel, text: &str, state_count: usize) {
    let compiled = CompiledModel::new(model, &[], codegen::CompileOptions::default()).unwrap();
    compiled
        .sample_states(state_count)
        .compare_with_interpreter(model, &[])
        .unwrap_or_else(|difference| panic!("{difference}\n{text}"));
}
