//! Association metrics between data columns: conditional entropy and Cramér's V.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Serialize;

use crate::claims::normalise_name;

/// The tolerance for rounding errors in comparisons with a threshold.
const ROUNDING_TOLERANCE: f64 = 1e-12;

#[derive(Clone, Copy, PartialEq, Eq, Default, Serialize, Debug)]
#[serde(rename_all = "camelCase")]
pub enum Metric {
    #[default]
    ConditionalEntropy,
    NormalisedConditionalEntropy,
    CramersV,
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(name: &str) -> Result<Metric, String> {
        let metrics =
            [Metric::ConditionalEntropy, Metric::NormalisedConditionalEntropy, Metric::CramersV];
        let requested = normalise_name(name).replace("ized", "ised").replace('é', "e");
        metrics
            .into_iter()
            .find(|metric| normalise_name(metric.get_name()) == requested)
            .ok_or_else(|| {
                format!(
                    "unknown metric `{name}`; the metrics are {}",
                    metrics.map(Metric::get_name).join(", ")
                )
            })
    }
}

/// The association of a protected column P with a column A. Entropies are in bits.
#[derive(Clone, Copy, Serialize, Debug)]
pub struct Measures {
    pub rows: usize,
    /// The entropy H(P).
    pub entropy: f64,
    /// The conditional entropy H(P|A).
    pub conditional_entropy: f64,
    /// H(P|A) / H(P), and 1 if P is constant.
    pub normalised: f64,
    pub cramers_v: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Debug)]
#[serde(rename_all = "kebab-case")]
pub enum ProxyFinding {
    Proxy,
    /// The entropy H(P) of the protected column is within the threshold, so every column would be
    /// classified as a proxy.
    BarelyVaries,
    NoProxy,
}

impl Metric {
    pub const DEFAULT_THRESHOLD: f64 = 0.6;

    pub fn get_name(self) -> &'static str {
        match self {
            Metric::ConditionalEntropy => "conditionalEntropy",
            Metric::NormalisedConditionalEntropy => "normalisedConditionalEntropy",
            Metric::CramersV => "cramersV",
        }
    }

    pub fn parse_threshold(text: &str) -> Result<f64, String> {
        let number =
            text.parse::<f64>().ok().filter(|threshold| threshold.is_finite() && *threshold >= 0.0);
        number.ok_or_else(|| format!("the threshold `{text}` is not a number such as 0.6"))
    }

    pub fn get_value(self, measures: &Measures) -> f64 {
        match self {
            Metric::ConditionalEntropy => measures.conditional_entropy,
            Metric::NormalisedConditionalEntropy => measures.normalised,
            Metric::CramersV => measures.cramers_v,
        }
    }

    pub fn classify_measures(self, measures: &Measures, threshold: f64) -> ProxyFinding {
        let (passes, passes_trivially) = match self {
            Metric::CramersV => (measures.cramers_v >= threshold - ROUNDING_TOLERANCE, false),
            _ => (
                self.get_value(measures) <= threshold + ROUNDING_TOLERANCE,
                self == Metric::ConditionalEntropy
                    && measures.entropy <= threshold + ROUNDING_TOLERANCE,
            ),
        };
        match passes {
            true if passes_trivially || measures.entropy == 0.0 => ProxyFinding::BarelyVaries,
            true => ProxyFinding::Proxy,
            false => ProxyFinding::NoProxy,
        }
    }
}

impl Measures {
    /// Computes the measures from `rows`, each of which is the pair of categories of P and A.
    pub fn from_category_pairs(rows: impl Iterator<Item = (u64, u64)>) -> Measures {
        let [mut protected_counts, mut column_counts] =
            [(); 2].map(|()| BTreeMap::<u64, f64>::new());
        let mut joint_counts = BTreeMap::<(u64, u64), f64>::new();
        rows.for_each(|row| *joint_counts.entry(row).or_default() += 1.0);
        for (&(protected_category, column_category), count) in &joint_counts {
            *protected_counts.entry(protected_category).or_default() += count;
            *column_counts.entry(column_category).or_default() += count;
        }
        let total: f64 = joint_counts.values().sum();
        let compute_entropy_term =
            |count: f64, group_count: f64| count / total * (group_count / count).log2();
        let entropy = protected_counts
            .values()
            .fold(0.0, |sum, &count| sum + compute_entropy_term(count, total));
        let conditional = joint_counts.iter().fold(0.0, |sum, (categories, &count)| {
            sum + compute_entropy_term(count, column_counts[&categories.1])
        });
        let chi_square_sum: f64 = joint_counts
            .iter()
            .map(|((protected_category, column_category), count)| {
                count * count
                    / (protected_counts[protected_category] * column_counts[column_category])
            })
            .sum();
        let degrees_of_freedom =
            protected_counts.len().min(column_counts.len()).saturating_sub(1) as f64;
        Measures {
            rows: total as usize,
            entropy,
            conditional_entropy: conditional,
            normalised: if entropy > 0.0 { conditional / entropy } else { 1.0 },
            cramers_v: if degrees_of_freedom > 0.0 {
                ((chi_square_sum - 1.0).max(0.0) / degrees_of_freedom).sqrt()
            } else {
                0.0
            },
        }
    }
}
