//! Generators for formulas and words, and a reference check of whether an automaton accepts a word.

use fastrand::Rng;
use lariat::ltl::{BuchiAutomaton, Formula, LtlBinaryOperator, LtlUnaryOperator};
use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use petgraph::visit::EdgeRef;

pub struct FormulaGenerator {
    pub unary: &'static [LtlUnaryOperator],
    pub binary: &'static [LtlBinaryOperator],
}

const ALL_BINARY: &[LtlBinaryOperator] = &[
    LtlBinaryOperator::And,
    LtlBinaryOperator::Or,
    LtlBinaryOperator::Implies,
    LtlBinaryOperator::Equivalent,
    LtlBinaryOperator::Until,
    LtlBinaryOperator::WeakUntil,
    LtlBinaryOperator::Release,
    LtlBinaryOperator::StrongRelease,
];

impl FormulaGenerator {
    pub const ALL: FormulaGenerator = FormulaGenerator {
        unary: &[
            LtlUnaryOperator::Not,
            LtlUnaryOperator::Next,
            LtlUnaryOperator::Eventually,
            LtlUnaryOperator::Always,
        ],
        binary: ALL_BINARY,
    };
    pub const WITHOUT_NEXT: FormulaGenerator = FormulaGenerator {
        unary: &[LtlUnaryOperator::Not, LtlUnaryOperator::Eventually, LtlUnaryOperator::Always],
        binary: ALL_BINARY,
    };
    /// Favours `G F` and `F G`, the subject of most rewrite rules.
    pub const FAIRNESS: FormulaGenerator = FormulaGenerator {
        unary: &[
            LtlUnaryOperator::Eventually,
            LtlUnaryOperator::Always,
            LtlUnaryOperator::Eventually,
            LtlUnaryOperator::Always,
            LtlUnaryOperator::Next,
        ],
        binary: &[LtlBinaryOperator::And, LtlBinaryOperator::Or],
    };
    pub const SAFETY: FormulaGenerator = FormulaGenerator {
        unary: &[LtlUnaryOperator::Next, LtlUnaryOperator::Always],
        binary: &[
            LtlBinaryOperator::And,
            LtlBinaryOperator::Or,
            LtlBinaryOperator::WeakUntil,
            LtlBinaryOperator::Release,
        ],
    };

    /// Returns a formula over the atoms `0..atom_count` with `size` operators, excluding negations
    /// of atoms.
    pub fn generate_formula(&self, rng: &mut Rng, atom_count: usize, size: usize) -> Formula {
        if size == 0 {
            return match rng.u8(..24) {
                0 => Formula::Constant(rng.bool()),
                1..8 => Formula::Atom(rng.usize(..atom_count)).into_negation(),
                _ => Formula::Atom(rng.usize(..atom_count)),
            };
        }
        let choice = rng.usize(..self.unary.len() + self.binary.len());
        if let Some(&operator) = self.binary.get(choice) {
            let left = rng.usize(..size);
            let [left, right] =
                [left, size - 1 - left].map(|size| self.generate_formula(rng, atom_count, size));
            return Formula::new_binary(operator, left, right);
        }
        Formula::new_unary(
            self.unary[choice - self.binary.len()],
            self.generate_formula(rng, atom_count, size - 1),
        )
    }
}

/// A word that repeats `letters[prefix..]` infinitely. Bit `i` of a letter is atom `i`.
#[derive(Debug)]
pub struct LassoWord {
    pub letters: Vec<u128>,
    pub prefix: usize,
}

impl LassoWord {
    pub fn new_random(rng: &mut Rng) -> LassoWord {
        let prefix = rng.usize(..4);
        LassoWord { letters: (0..prefix + rng.usize(1..5)).map(|_| rng.u128(..)).collect(), prefix }
    }

    fn is_atom_true(&self, position: usize, atom: usize) -> bool {
        self.letters[position] >> atom & 1 == 1
    }

    pub fn satisfies_formula(&self, formula: &Formula) -> bool {
        let cycle = self.letters.len() - self.prefix;
        formula
            .holds_on_lasso(self.prefix, cycle, |position, atom| self.is_atom_true(position, atom))
    }

    pub fn is_accepted_by(&self, automaton: &BuchiAutomaton) -> bool {
        let (mut pairs, mut edges, mut processed_count) = (vec![(0, 0)], Vec::new(), 0);
        while let Some(&(state, position)) = pairs.get(processed_count) {
            let next = if position + 1 < self.letters.len() { position + 1 } else { self.prefix };
            for transition in &automaton.states[state] {
                if transition.is_enabled(|atom| self.is_atom_true(position, atom)) {
                    let pair = (transition.target, next);
                    let existing_index = pairs.iter().position(|&other| other == pair);
                    edges.push((
                        processed_count,
                        existing_index.unwrap_or(pairs.len()),
                        transition.marks,
                    ));
                    pairs.extend(existing_index.is_none().then_some(pair));
                }
            }
            processed_count += 1;
        }
        let product = DiGraph::<(), u64, usize>::from_edges(edges);
        tarjan_scc(&product).iter().any(|members| {
            let outgoing = members.iter().flat_map(|&member| product.edges(member));
            let inner = outgoing.filter(|edge| members.contains(&edge.target()));
            inner.map(|edge| *edge.weight()).reduce(|a, b| a | b) == Some(automaton.get_all_marks())
        })
    }
}

/// Returns `text` with a few ranges deleted, duplicated or replaced by one of `fragments`.
pub fn mutate_text(rng: &mut Rng, text: &str, fragments: &[&str]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let range = start..bytes.len().min(start + rng.usize(..6));
        let replacement = match rng.u8(..5) {
            0 => Vec::new(),
            1 => bytes[range.clone()].repeat(2),
            2 => vec![rng.u8(..)],
            _ => fragments[rng.usize(..fragments.len())].into(),
        };
        bytes.splice(range, replacement);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
