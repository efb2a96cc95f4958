//! Weighted TextRank (Mihalcea and Tarau, 2004). The weight of an edge is the number of
//! co-occurrences of its two words within a window.

use std::collections::BTreeMap;

use foldhash::HashMap;

const DAMPING: f64 = 0.85;
/// The size of the co-occurrence window, in content words.
const WINDOW_SIZE: usize = 5;
const TOLERANCE: f64 = 1e-6;
const MAX_ITERATIONS: usize = 200;

pub fn compute_text_rank(sentences: &[Vec<String>]) -> HashMap<&str, f64> {
    let mut nodes: HashMap<&str, usize> = HashMap::default();
    let mut weights: BTreeMap<(usize, usize), f64> = BTreeMap::new();
    for sentence in sentences {
        let intern_word = |word| {
            let next = nodes.len();
            *nodes.entry(word).or_insert(next)
        };
        let node_indices: Vec<usize> =
            sentence.iter().map(String::as_str).map(intern_word).collect();
        for (index, &from) in node_indices.iter().enumerate() {
            for &to in node_indices[index..].iter().take(WINDOW_SIZE).filter(|&&to| to != from) {
                *weights.entry((from, to)).or_default() += 1.0;
                *weights.entry((to, from)).or_default() += 1.0;
            }
        }
    }
    let mut totals = vec![0.0; nodes.len()];
    weights.iter().for_each(|(&(from, _), weight)| totals[from] += weight);
    let mut scores = vec![1.0; nodes.len()];
    for _ in 0..MAX_ITERATIONS {
        let mut next = vec![1.0 - DAMPING; nodes.len()];
        for (&(from, to), weight) in &weights {
            next[to] += DAMPING * scores[from] * weight / totals[from];
        }
        let has_converged =
            next.iter().zip(&scores).all(|(new, old): (&f64, &f64)| (new - old).abs() < TOLERANCE);
        scores = next;
        if has_converged {
            break;
        }
    }
    nodes.into_iter().map(|(word, node)| (word, scores[node])).collect()
}

#[test]
fn ranks_solve_equations_of_weighted_star() {
    let sentences =
        [["hub", "a"], ["hub", "a"], ["hub", "b"]].map(|words| words.map(String::from).to_vec());
    let ranks = compute_text_rank(&sentences);
    // hub = 0.15 + 0.85 (a + b), a = 0.15 + 0.85 hub 2/3, b = 0.15 + 0.85 hub 1/3
    let hub = 0.405 / (1.0 - 0.85 * 0.85);
    for (word, expected) in
        [("hub", hub), ("a", 0.15 + 0.85 * hub * 2.0 / 3.0), ("b", 0.15 + 0.85 * hub / 3.0)]
    {
        assert!((ranks[word] - expected).abs() < 1e-4, "{word}: {}", ranks[word]);
    }
}
