//! The library interface.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use lariat::{Checker, Error, Model, ModelFile, Stop, Verdict};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::support::get_seed_range;

/// A model given by its initial states and its successor function.
struct ClosureModel<S, F>(Vec<S>, F);

impl<S, F> Model for ClosureModel<S, F>
where
    S: Serialize + DeserializeOwned + PartialEq + Clone + Sync,
    F: Fn(&S) -> Vec<S> + Sync,
{
    type State = S;

    fn initial_states(&self) -> Vec<S> {
        self.0.clone()
    }

    fn successors(&self, state: &S, emit: &mut impl FnMut(S)) {
        self.1(state).into_iter().for_each(emit);
    }
}

#[test]
fn native_model_verdicts_match_model_file() {
    let formulas =
        ["G (p -> F q)", "p U q", "G (p || q)", "F G p || G F q", "X X !q", "G F p -> G F q"];
    let mut verdicts = BTreeSet::new();
    for seed in get_seed_range(12) {
        let mut random = Rng::with_seed(seed);
        let edges: Vec<Vec<usize>> =
            (0..6).map(|_| (0..random.usize(..4)).map(|_| random.usize(..6)).collect()).collect();
        let labels: Vec<[bool; 2]> = (0..6).map(|_| [random.u8(..) > 60, random.bool()]).collect();
        let format_state = |state: usize| {
            let successors: Vec<String> = edges[state].iter().map(usize::to_string).collect();
            format!(
                "state {state} {{ p = {}, q = {} }} -> {{ {} }}\n",
                labels[state][0],
                labels[state][1],
                successors.join(", ")
            )
        };
        let file = ModelFile::from_text(
            "g.ks",
            (0..6).map(format_state).collect::<String>() + "init 0, 1",
        )
        .unwrap();
        let system = ClosureModel(vec![0, 1], |&state: &usize| edges[state].clone());
        let checker = Checker::new(&system)
            .proposition("p", |&state| labels[state][0])
            .proposition("q", |&state| labels[state][1]);
        let file_checker = Checker::of_file(&file);
        assert_eq!(checker.explore().unwrap().states, file_checker.explore().unwrap().states);
        assert_eq!(
            checker.deadlock().unwrap().holds(),
            file_checker.property("deadlock").unwrap().holds()
        );
        for formula in formulas {
            let holds = checker.ltl(formula).unwrap().holds();
            assert_eq!(holds, file_checker.ltl(formula).unwrap().holds(), "seed {seed}: {formula}");
            verdicts.insert(holds);
        }
    }
    assert_eq!(verdicts.len(), 2);
}

#[test]
fn variable_length_states_with_trailing_zeros_stay_distinct() {
    let list_extensions = |word: &Vec<u64>| {
        let letters = [0, u64::MAX].into_iter().filter(|_| word.len() < 12);
        letters.map(|letter| [&word[..], &[letter]].concat()).collect()
    };
    let system = ClosureModel(vec![Vec::new()], list_extensions);
    for thread_count in [1, 3] {
        let checker = Checker::new(&system)
            .threads(thread_count)
            .proposition("full", |word| word.len() == 12);
        assert_eq!(checker.explore().unwrap().states, (1 << 13) - 1);
        assert!(checker.ltl("F G full").unwrap().holds());
        assert_eq!(checker.deadlock().unwrap().counterexample().unwrap().states.len(), 13);
    }
}

#[test]
fn initial_states_may_differ_in_length() {
    let initial_states: Vec<Vec<u8>> = (0..40).map(|length| vec![0; length]).collect();
    let system = ClosureModel(initial_states, |_: &Vec<u8>| Vec::new());
    assert_eq!(Checker::new(&system).explore().unwrap().states, 40);
}

#[test]
fn lasso_in_infinite_state_space_is_returned_as_states() {
    let system = ClosureModel(vec![0], |&n: &u64| {
        [n + 1].into_iter().chain((n == 5).then_some(3)).collect()
    });
    let checker =
        Checker::new(&system).proposition("large", |&n| n > 9).time(Duration::from_secs(60));
    let report = checker.ltl("F large").unwrap();
    let counterexample = report.counterexample().unwrap();
    assert_eq!(
        (&counterexample.states[..], counterexample.cycle_start),
        (&[0, 1, 2, 3, 4, 5][..], Some(3))
    );
    assert_eq!(
        checker.time(Duration::from_millis(50)).deadlock().unwrap().verdict,
        Verdict::Incomplete(Stop::Time)
    );
}

#[test]
fn model_contract_violation_returns_error() {
    #[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
    struct Lossy(u8, #[serde(skip)] u8);

    let lossy = ClosureModel(vec![Lossy(0, 0)], |state: &Lossy| vec![Lossy(state.0, 1)]);
    assert!(matches!(Checker::new(&lossy).deadlock(), Err(Error::Model(_))));
    assert!(matches!(
        Checker::new(&ClosureModel(Vec::new(), |_: &u8| Vec::new())).explore(),
        Err(Error::Model(_))
    ));
}

#[test]
#[should_panic = "the model's own message"]
fn a_panic_in_the_model_propagates_to_the_caller() {
    let system = ClosureModel(vec![1], |&n: &u32| {
        if n == 5000 { panic!("the model's own message") } else { vec![2 * n, 2 * n + 1] }
    });
    drop(Checker::new(&system).threads(2).explore());
}

#[test]
fn invalid_formulas_and_files_are_errors() {
    let system = ClosureModel(vec![0], |_: &u8| Vec::new());
    let checker = Checker::new(&system).proposition("ready", |_| true);
    assert!(checker.ltl("G raedy").unwrap_err().to_string().contains("did you mean `ready`"));
    assert!(matches!(checker.ltl("G (ready"), Err(Error::Input(_))));
    assert!(
        ModelFile::from_text("m.pml", "init { x = 1 }")
            .unwrap_err()
            .to_string()
            .contains("m.pml:1")
    );
    let file = ModelFile::open(concat!(env!("CARGO_MANIFEST_DIR"), "/models/peterson_broken.pml"))
        .unwrap();
    assert!(Checker::of_file(&file).property("safty").is_err());
    assert!(Checker::of_file(&file).property("safety").unwrap().counterexample().is_some());
}
