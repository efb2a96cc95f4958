//! `lariat inputs`: lists the files, properties and unused macros of a model, for `batch` and
//! `study`.

use std::path::Path;

use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::jobs::InputListing;
use lariat::property::Property;

use super::model::ModelArgs;
use super::{CliStatus, print_report};

pub fn run_inputs(model: &ModelArgs) -> Result<CliStatus, CliStatus> {
    let (mut listing, _) = model.read_model_with(&[], Vec::new(), create_listing)?;
    // A UML design is loaded as Promela under a generated file name.
    listing.files[0] = model.get_path().display().to_string();
    print_report(&format!("{}\n", serde_json::json!(listing)), CliStatus::Holds)
}

fn create_listing(
    language: ModelLanguage,
    path: &Path,
    bytes: &[u8],
    options: &FrontendOptions,
) -> InputListing {
    let (mut listing, mut options) = (InputListing::default(), options.clone());
    if !options.defines.is_empty()
        && let Some(known_names) = frontend::list_macro_names(language, path, bytes, &options)
    {
        options.defines.retain(|define| {
            let name = frontend::get_macro_name(define);
            if !known_names.contains(name) {
                let hint = frontend::diagnose_unmentioned_macro(name, &known_names).help;
                listing.unused_macros.insert(name.into(), hint);
            }
            known_names.contains(name)
        });
    }
    let loaded = frontend::load_model(language, path, bytes, &options);
    if loaded.model.is_none() && !options.defines.is_empty() {
        // Recorded macros may be overridden, so an error that only `defines` cause is an override.
        options.recorded_defines = std::mem::take(&mut options.defines);
        if frontend::load_model(language, path, bytes, &options).model.is_some() {
            let errors = loaded.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
            listing.override_errors =
                errors.map(|diagnostic| diagnostic.format_summary(&loaded.sources)).collect();
        }
    }
    let list_names =
        |model| Property::list_default_properties(model).iter().map(Property::get_name).collect();
    InputListing {
        files: loaded.sources.iter_files().map(|(name, _)| name.into()).collect(),
        inclusions: loaded.sources.list_inclusions(),
        properties: loaded.model.as_ref().map(list_names),
        ..listing
    }
}
