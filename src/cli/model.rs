//! The arguments that select a model, and loading the model.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use lariat::checkpoint::{INCLUDES_KEY, RunKey};
use lariat::diagnostics::Sources;
use lariat::frontend::{self, FrontendOptions, ModelLanguage};
use lariat::ir::IrModel;
use lariat::trace::trail::ModelOrigin;
use serde_json::json;
use xxhash_rust::xxh3::Xxh3Default;

use super::design::translate_design;
use super::input_files::read_file;
use super::{CliStatus, report_diagnostic};

/// The key under which a checkpoint stores the `-D` options.
const DEFINES_KEY: &str = "definitions";

#[derive(Clone, clap::Args)]
pub struct ModelArgs {
    /// The model file; the extensions .dve, .ks, .hoa, .uml, .xmi and .puml select a language, and
    /// any other is Promela
    model: PathBuf,
    /// Parse the model in this language, regardless of its extension
    #[arg(long)]
    language: Option<LanguageArg>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    #[arg(skip)]
    recorded_defines: Vec<String>,
    /// Add a directory to the search path of #include
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Start at this state of a graph, rather than at its initial states
    #[arg(long, value_name = "STATE")]
    from: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LanguageArg {
    Promela,
    Dve,
    Ks,
    Hoa,
    Uml,
}

impl ModelArgs {
    pub fn get_path(&self) -> &Path {
        &self.model
    }

    /// Returns these arguments in the form that a trail stores.
    pub fn to_origin(&self) -> ModelOrigin {
        let language = self.language.and_then(|language| language.to_possible_value());
        ModelOrigin {
            file: self.model.display().to_string(),
            language: language.map(|language| language.get_name().into()),
            from: self.from.clone(),
            defines: [&self.recorded_defines[..], &self.defines].concat(),
            include_dirs: self.include_dirs.iter().map(|dir| dir.display().to_string()).collect(),
        }
    }

    /// Returns the key that identifies a run of `command` with `options` on the model in `sources`.
    /// File paths are not part of the key.
    pub fn create_run_key(
        &self,
        sources: &Sources,
        command: &str,
        options: &[(&str, bool)],
    ) -> RunKey {
        let mut digest = Xxh3Default::new();
        for (_, text) in sources.iter_files() {
            digest.update(&(text.len() as u64).to_le_bytes());
            digest.update(text.as_bytes());
        }
        let ModelOrigin { language, from, defines, .. } = self.to_origin();
        let language =
            language.or_else(|| Some(self.model.extension()?.to_string_lossy().to_lowercase()));
        let options = options.iter().filter(|option| option.1).map(|option| option.0.to_string());
        let options: Vec<String> = options.chain(language).chain(from).collect();
        let entries = [
            ("command", command.into()),
            (DEFINES_KEY, json!(defines).to_string()),
            (INCLUDES_KEY, json!(sources.list_inclusions()).to_string()),
            ("model", format!("{:032x}", digest.digest128())),
            ("options", options.join(" ")),
        ];
        entries.into_iter().map(|(name, value)| (name.into(), value)).collect()
    }

    /// Returns these arguments, with validation of `-D` disabled if `stored_run` has the same `-D`
    /// options. Earlier versions accepted an ineffective `-D`, and their checkpoints resume only
    /// with it.
    pub fn adapt_to_checkpoint(&self, stored_run: Option<RunKey>) -> ModelArgs {
        let mut args = self.clone();
        let stored_defines = stored_run.and_then(|mut run| run.remove(DEFINES_KEY));
        if stored_defines == Some(json!(self.defines).to_string()) {
            args.recorded_defines = std::mem::take(&mut args.defines);
        }
        args
    }

    /// Returns these arguments, with the values in `origin` as defaults.
    pub fn with_origin(&self, origin: &ModelOrigin) -> ModelArgs {
        let name = |define: &String| define.split('=').next().map(String::from);
        let is_kept =
            |recorded: &&String| !self.defines.iter().any(|define| name(define) == name(recorded));
        let mut args = self.clone();
        args.recorded_defines = origin.defines.iter().filter(is_kept).cloned().collect();
        args.include_dirs.extend(origin.include_dirs.iter().map(PathBuf::from));
        args.from = args.from.or_else(|| origin.from.clone());
        args.language =
            args.language.or_else(|| LanguageArg::from_str(origin.language.as_ref()?, true).ok());
        args
    }

    /// Loads the model, with `formulas` and `propositions` in its scope, and prints its
    /// diagnostics.
    pub fn load_model(
        &self,
        formulas: &[String],
        propositions: Vec<String>,
    ) -> Result<(IrModel, Sources), CliStatus> {
        self.load_with_warnings(formulas, propositions).map(|(model, sources, _)| (model, sources))
    }

    /// Like [`Self::load_model`], but also returns a one-line summary of each warning.
    pub fn load_with_warnings(
        &self,
        formulas: &[String],
        propositions: Vec<String>,
    ) -> Result<(IrModel, Sources, Vec<String>), CliStatus> {
        let (loaded, mut warnings) =
            self.read_model_with(formulas, propositions, frontend::load_model)?;
        loaded
            .diagnostics
            .iter()
            .for_each(|diagnostic| report_diagnostic(diagnostic, &loaded.sources));
        warnings.extend(
            loaded.diagnostics.iter().map(|diagnostic| diagnostic.format_summary(&loaded.sources)),
        );
        Ok((loaded.model.ok_or(CliStatus::BadInput)?, loaded.sources, warnings))
    }

    /// Returns the paths of the model, of the files in `sources`, and of the headers that another
    /// configuration of the model includes.
    pub fn list_input_paths(&self, sources: &Sources) -> Vec<PathBuf> {
        let mut paths = vec![self.model.clone()];
        paths.extend(sources.iter_files().map(|(name, _)| name.into()));
        if self.get_language() == ModelLanguage::Promela
            && let Some((name, text)) = sources.iter_files().next()
        {
            let options = self.create_options(&[], Vec::new());
            paths.extend(frontend::list_includable_files(
                Path::new(name),
                text.as_bytes(),
                &options,
            ));
        }
        paths
    }

    fn get_language(&self) -> ModelLanguage {
        match self.language {
            Some(LanguageArg::Promela | LanguageArg::Uml) => ModelLanguage::Promela,
            Some(LanguageArg::Dve) => ModelLanguage::Dve,
            Some(LanguageArg::Ks) => ModelLanguage::Ks,
            Some(LanguageArg::Hoa) => ModelLanguage::Hoa,
            None => ModelLanguage::from_path(&self.model),
        }
    }

    fn create_options(&self, formulas: &[String], propositions: Vec<String>) -> FrontendOptions {
        FrontendOptions {
            defines: self.defines.clone(),
            recorded_defines: self.recorded_defines.clone(),
            include_directories: self.include_dirs.clone(),
            formulas: formulas.to_vec(),
            propositions,
            start_state: self.from.clone(),
        }
    }

    /// Calls `read` with the language, path, contents and options of the model. Returns its result,
    /// and the warnings from translating the model if that is a UML design.
    pub fn read_model_with<T>(
        &self,
        formulas: &[String],
        propositions: Vec<String>,
        read: impl FnOnce(ModelLanguage, &Path, &[u8], &FrontendOptions) -> T,
    ) -> Result<(T, Vec<String>), CliStatus> {
        let (language, options) =
            (self.get_language(), self.create_options(formulas, propositions));
        let is_uml = |name| matches!(name, LanguageArg::Uml);
        if self.language.map_or(lariat::claims::is_design_file(&self.model), is_uml) {
            let (text, warnings) = translate_design(&self.model)?;
            let path = self.model.with_added_extension("pml");
            return Ok((read(language, &path, text.as_bytes(), &options), warnings));
        }
        Ok((read(language, &self.model, &read_file(&self.model)?, &options), Vec::new()))
    }
}
