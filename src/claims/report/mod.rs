//! The results of an analysis. JSON serialises these structures; text and HTML share one outline.

mod outline;
mod render;

use serde::Serialize;

use super::Metric;
use super::data::strip_qualifier;
pub use super::formulas::ClaimKind;
pub use super::metric::{Measures, ProxyFinding};
pub use super::requirements::Keyword;
pub use super::trace::{AttributeValue, DesignStep, DesignTrace};

#[derive(Default, Serialize, Debug)]
pub struct ClaimsReport {
    pub elements: ElementCounts,
    pub decisions: Vec<String>,
    pub protected: Vec<String>,
    pub inputs: Vec<InputReport>,
    /// The state count, summed over the input vectors.
    pub states: usize,
    pub requirements: Option<RequirementsReport>,
    pub sentences: Vec<SentenceReport>,
    /// The events that trigger a transition, and that no action sends.
    pub unsent_events: Vec<String>,
    pub proxies: ProxyReport,
    pub claims: Vec<ClaimReport>,
    pub dependences: Vec<DependenceReport>,
    pub combinations: Vec<CombinedDependence>,
    pub violations: Vec<DependenceViolation>,
    pub completeness: Completeness,
    pub seconds: AnalysisTimes,
    /// The design and its claims as Promela.
    #[serde(skip)]
    pub promela: String,
}

#[derive(Default, Serialize, Debug)]
pub struct ElementCounts {
    pub classes: usize,
    pub attributes: usize,
    pub operations: usize,
    pub signals: usize,
    pub states: usize,
    pub transitions: usize,
}

#[derive(Default, Serialize, Debug)]
pub struct AnalysisTimes {
    /// The time to parse the files and generate the claims.
    pub generate: f64,
    pub total: f64,
}

#[derive(Serialize, Debug)]
pub struct InputReport {
    pub attribute: String,
    pub values: Vec<String>,
    /// False if the values are only samples.
    pub exact: bool,
}

#[derive(Default, Serialize, Debug)]
pub struct SentenceQuote {
    pub line: usize,
    pub text: String,
}

#[derive(Serialize, Debug)]
pub struct RequirementsReport {
    pub keywords: Vec<Keyword>,
    pub matches: Vec<MatchReport>,
    pub ignored: Vec<UnreadWords>,
    /// The number of normative sentences without a claim.
    pub not_understood: usize,
}

#[derive(Serialize, Debug)]
pub struct MatchReport {
    pub element: String,
    pub words: String,
    pub rank: f64,
    pub partial: bool,
    pub sentence: SentenceQuote,
}

#[derive(Serialize, Debug)]
pub struct SentenceReport {
    pub line: usize,
    /// The sentence's identifier, such as `REQ-005`.
    pub id: Option<String>,
    pub text: String,
    /// False for a description, which is unchecked and does not affect the result.
    pub normative: bool,
    pub verdict: SentenceVerdict,
    /// The reason why a normative sentence is incomplete or unchecked.
    pub cause: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Debug)]
#[serde(rename_all = "lowercase")]
pub enum SentenceVerdict {
    Holds,
    Violated,
    Incomplete,
    /// The sentence has no claim.
    Unchecked,
}

/// The unread words of a sentence that has no claim.
#[derive(Serialize, Debug)]
pub struct UnreadWords {
    pub sentence: SentenceQuote,
    pub words: Vec<String>,
}

#[derive(Default, Serialize, Debug)]
pub struct ProxyReport {
    pub examined: bool,
    pub columns: Vec<ColumnReport>,
    /// The protected names and inputs that the data set lacks.
    pub without_column: Vec<String>,
    /// The protected names whose numeric columns have too many values to measure without `--cut`.
    pub without_cut: Vec<String>,
    pub measures: Vec<ProxyMeasurement>,
}

#[derive(Serialize, Debug)]
pub struct ColumnReport {
    pub header: String,
    pub name: Option<String>,
    pub nearest: Option<String>,
    pub cuts: Vec<String>,
    pub categories: usize,
}

#[derive(Serialize, Debug)]
pub struct ProxyMeasurement {
    pub protected: String,
    pub columns: Vec<String>,
    #[serde(flatten)]
    pub measures: Measures,
    pub metric: Metric,
    pub threshold: f64,
    pub finding: ProxyFinding,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Debug)]
#[serde(rename_all = "lowercase")]
pub enum ClaimsVerdict {
    Holds,
    Violated,
    Incomplete,
}

#[derive(Serialize, Debug)]
pub struct ClaimReport {
    pub name: String,
    pub kind: ClaimKind,
    pub formula: String,
    pub promela: String,
    pub decision: String,
    pub sentences: Vec<SentenceQuote>,
    pub verdict: ClaimsVerdict,
    pub trace: Option<DesignTrace>,
    pub stopped: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Debug)]
#[serde(rename_all = "lowercase")]
pub enum DependenceKind {
    Direct,
    Flow,
}

#[derive(Default, Serialize, Debug)]
pub struct DependenceReport {
    pub decision: String,
    pub attribute: String,
    pub depends: bool,
    pub how: Option<DependenceKind>,
    pub violation: bool,
    pub protected: bool,
    pub proxy_of: Vec<String>,
    pub explanatory: bool,
    /// The number of `pairs` (vectors that differ only in `attribute`) with different outcome sets.
    pub differing: usize,
    pub pairs: usize,
}

/// A dependence on an attribute whose value alone excludes no outcome.
#[derive(Serialize, Debug)]
pub struct CombinedDependence {
    pub decision: String,
    pub attribute: String,
    /// The second attribute that exposes the dependence, or `None` if several are needed.
    pub shows_with: Option<String>,
}

#[derive(Serialize, Debug)]
pub struct DependenceViolation {
    pub decision: String,
    pub attribute: String,
    /// For a joint proxy, the second attribute.
    pub together_with: Option<String>,
    pub how: Option<DependenceKind>,
    /// For a flow, the derived attributes that differ between the runs.
    pub through: Vec<String>,
    pub grounds: Vec<Evidence>,
    /// Two runs whose inputs differ only in `attribute`.
    pub runs: Vec<WitnessRun>,
}

/// Protected data that an attribute is, or is a proxy of.
#[derive(Serialize, Debug)]
pub struct Evidence {
    pub protected: String,
    pub proxy: Option<ProxyMeasurement>,
}

#[derive(Serialize, Debug)]
pub struct WitnessRun {
    pub ends_with: String,
    /// The outcomes of all runs with these inputs.
    pub outcomes: Vec<String>,
    pub settles: bool,
    #[serde(flatten)]
    pub trace: DesignTrace,
}

#[derive(Default, Serialize, Debug)]
pub struct Completeness {
    pub guards: Vec<CoverageGap>,
    pub decisions: Vec<CoverageGap>,
    pub sentences: Vec<CoverageGap>,
}

#[derive(Serialize, Debug)]
pub struct CoverageGap {
    pub item: String,
    pub line: Option<usize>,
    pub cause: String,
}

impl ClaimsReport {
    /// Returns the behavioural claims that the design violates.
    pub fn iter_violated_requirements(&self) -> impl Iterator<Item = &ClaimReport> {
        self.claims
            .iter()
            .filter(|claim| claim.kind.is_required() && claim.verdict == ClaimsVerdict::Violated)
    }

    /// Returns the overall verdict. A violated pair only describes the design, and does not count.
    pub fn compute_verdict(&self) -> ClaimsVerdict {
        let is_incomplete = |claim: &ClaimReport| claim.verdict == ClaimsVerdict::Incomplete;
        if !self.violations.is_empty() || self.iter_violated_requirements().next().is_some() {
            ClaimsVerdict::Violated
        } else if self.claims.iter().any(is_incomplete)
            || self.inputs.iter().any(|input| !input.exact)
            || self.sentences.iter().any(|sentence| sentence.cause.is_some())
            || self.has_only_descriptions()
            || !self.unsent_events.is_empty()
            || !self.proxies.without_cut.is_empty()
            || self.lacks_columns()
        {
            ClaimsVerdict::Incomplete
        } else {
            ClaimsVerdict::Holds
        }
    }

    /// Returns whether requirements were given, but neither they nor an annotation constrain the
    /// design.
    fn has_only_descriptions(&self) -> bool {
        self.requirements.is_some()
            && self.protected.is_empty()
            && !self.sentences.iter().any(|sentence| sentence.normative)
    }

    /// Returns whether the data set lacks a column that proxy detection needs.
    fn lacks_columns(&self) -> bool {
        let mut missing = self.proxies.without_column.iter();
        missing
            .any(|name| self.protected.contains(name) || self.has_non_explanatory_dependence(name))
    }

    /// Returns whether a decision depends on the attribute `name`, which is not explanatory for it.
    fn has_non_explanatory_dependence(&self, name: &str) -> bool {
        self.dependences.iter().any(|dependence| {
            dependence.depends
                && !dependence.explanatory
                && strip_qualifier(&dependence.attribute) == name
        })
    }

    pub fn to_json(&self) -> serde_json::Value {
        let mut object = serde_json::json!(self);
        object["verdict"] = serde_json::json!(self.compute_verdict());
        object
    }

    /// Returns the text report. The traces of violated pairs are included only if `all_traces`.
    pub fn to_text(&self, all_traces: bool) -> String {
        render::render_text(&outline::build_outline(self), all_traces)
    }

    pub fn to_html(&self, title: &str) -> String {
        render::render_html(&outline::build_outline(self), title)
    }
}
