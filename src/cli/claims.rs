//! `lariat claims`: derives claims from a UML model and requirements, and checks them.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use lariat::claims::report::ClaimsVerdict;
use lariat::claims::{self, ClaimsInputs, ClaimsOptions, Encoding, Metric};

use super::design::{read_claims_file, run_design_analysis};
use super::search::SearchArgs;
use super::{CliStatus, output_files};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 1 if a decision depends on protected data or a proxy, or a behavioural requirement is violated.\n\
                  Chinese is translated with CC-CEDICT (MDBG and contributors, CC BY-SA 4.0)."
)]
pub struct ClaimsArgs {
    /// The model: Papyrus XMI (.uml, .xmi) or PlantUML (.puml)
    model: PathBuf,
    /// Requirements in Chinese or English, as plain text or Markdown
    #[arg(long, value_name = "FILE")]
    requirements: Option<PathBuf>,
    /// Lines `term = translation` that override the dictionary
    #[arg(long, value_name = "FILE", requires = "requirements")]
    glossary: Option<PathBuf>,
    /// A CSV or XLSX data set, in which to look for proxies
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// The encoding of the files that are not UTF-8 and declare none, such as gbk, big5 or latin1
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// Map a column of the data set to an attribute or protected name
    #[arg(long = "column", value_name = "HEADER=NAME", requires = "data", value_parser = parse_column)]
    columns: Vec<(String, String)>,
    /// Cut a numeric column at these values, rather than at the guards' constants
    #[arg(long = "cut", value_name = "NAME=N,…", requires = "data", value_parser = parse_list::<f64>)]
    cuts: Vec<(String, Vec<f64>)>,
    /// conditionalEntropy, normalisedConditionalEntropy or cramersV [default: the annotation's]
    #[arg(long, requires = "data")]
    metric: Option<Metric>,
    /// The metric's threshold [default: the annotation's, or 0.6]
    #[arg(long, requires = "data", value_parser = Metric::parse_threshold)]
    threshold: Option<f64>,
    /// Enumerate exactly these values for an input
    #[arg(long, value_name = "NAME=VALUE,…", value_parser = parse_list::<String>)]
    values: Vec<(String, Vec<String>)>,
    /// The capacity of an object's event queue [default: twice the actions that send to it]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=255))]
    queue: Option<usize>,
    /// Also print the trace of every violated pair
    #[arg(long)]
    traces: bool,
    /// Also write the report as HTML
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write the model and its claims as Promela
    #[arg(long, value_name = "FILE")]
    promela: Option<PathBuf>,
    /// Run a separate LTL search over all inputs for each pair, instead of one enumeration for all
    #[arg(long, hide_short_help = true)]
    search_each: bool,
    #[command(flatten)]
    search: SearchArgs,
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected an encoding label such as gbk, big5, windows-1252 or utf-16le")
}

fn parse_column(text: &str) -> Result<(String, String), &'static str> {
    let (header, name) = text.rsplit_once('=').ok_or("expected HEADER=NAME")?;
    Ok((header.trim().into(), name.trim().into()))
}

fn parse_list<T: std::str::FromStr>(text: &str) -> Result<(String, Vec<T>), String> {
    let (name, list) = text.split_once('=').ok_or("expected a name, `=` and a list")?;
    let items = list
        .split(',')
        .map(|item| item.trim().parse().or(Err(format!("`{item}` is not a number"))));
    Ok((name.trim().into(), items.collect::<Result<_, _>>()?))
}

pub fn run_claims(args: &ClaimsArgs) -> Result<CliStatus, CliStatus> {
    let input_paths = [&args.requirements, &args.glossary, &args.data].into_iter().flatten();
    let input_paths: Vec<&Path> = input_paths.chain([&args.model]).map(PathBuf::as_path).collect();
    args.html
        .iter()
        .chain(&args.promela)
        .try_for_each(|path| output_files::check_output_path(path, &input_paths))?;
    let read_optional = |path: &Option<PathBuf>| path.as_deref().map(read_claims_file).transpose();
    let inputs = ClaimsInputs {
        model: read_claims_file(&args.model)?,
        requirements: read_optional(&args.requirements)?,
        glossary: read_optional(&args.glossary)?,
        data: read_optional(&args.data)?,
        options: ClaimsOptions {
            columns: args.columns.clone(),
            cuts: args.cuts.clone(),
            values: args.values.clone(),
            metric: args.metric,
            threshold: args.threshold,
            queue: args.queue,
            search_each: args.search_each,
            encoding: args.encoding,
        },
    };
    let settings = args.search.to_settings();
    let report = run_design_analysis(|messages, observer| {
        claims::analyse_design(&inputs, &settings, messages, observer)
    })?;
    let save = |path, text: &str| {
        output_files::write_file(path, |output| output.write_all(text.as_bytes()))
    };
    let title = format!("Claims of {}", args.model.display());
    args.html.iter().try_for_each(|path| save(path, &report.to_html(&title)))?;
    args.promela.iter().try_for_each(|path| save(path, &report.promela))?;
    let text = if args.search.json {
        format!("{}\n", report.to_json())
    } else {
        report.to_text(args.traces)
    };
    let status = match report.compute_verdict() {
        ClaimsVerdict::Holds => CliStatus::Holds,
        ClaimsVerdict::Violated => CliStatus::Violated,
        ClaimsVerdict::Incomplete => CliStatus::Incomplete,
    };
    super::print_report(&text, status)
}
