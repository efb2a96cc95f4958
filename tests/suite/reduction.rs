//! Compares reduced with unreduced searches on generated models and formulas.
//!
//! For a long run: `LARIAT_SEEDS=FROM..TO cargo test --release --test suite reduction --
//! --nocapture`.

use lariat::codegen::{CompileOptions, CompiledModel};
use lariat::ir::IrModel;
use lariat::property::{Property, VerdictNote};
use lariat::reduce::ReductionTechnique;
use lariat::verify::{self, PropertyOutcome, VerifyOptions};

use crate::formulas::FormulaGenerator;
use crate::generate::generate_model;
use crate::liveness::generate_formulas;
use crate::races::generate_race_model;
use crate::support::{create_settings, get_seed_range, is_satisfied, load_promela};

const MAX_STATE_COUNT: usize = 4000;
/// The seed interval for the general generator, whose models are much more expensive to check.
const GENERAL_SEED_DIVISOR: u64 = 32;
const FORMULAS_PER_RACE: usize = 16;
/// Only a run-time error violates this formula, so its search visits every state.
const NO_ERROR: &str = "[] true";

/// Counts of the compared (model, property) pairs.
#[derive(Default)]
struct ComparisonCounts {
    pair_count: usize,
    /// The pairs in which the reduced search stored fewer states. The following counts are subsets
    /// of these.
    reduced_count: usize,
    holding_count: usize,
    stubborn_set_count: usize,
}

/// Prints the seed if a search panics.
struct SeedReporter(u64);

impl Drop for SeedReporter {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("seed {}, panic: see above", self.0);
        }
    }
}

/// Returns the vacuity notes of `outcome` if the property holds. Other notes depend on where a
/// search stopped.
fn list_vacuity_notes(outcome: &PropertyOutcome) -> Vec<&VerdictNote> {
    outcome.notes.iter().filter(|note| is_satisfied(outcome) && note.is_vacuity()).collect()
}

impl ComparisonCounts {
    /// Asserts that reduction changes no result for `model`, whose first supplied formula must be
    /// [`NO_ERROR`].
    fn compare_searches(&mut self, model: &IrModel, seed: u64, text: &str, fair: bool) {
        let full = VerifyOptions { is_fair: fair, ..create_settings(1) };
        let threads = Some(if seed % 7 == 3 { 2 } else { 1 });
        let reduced = VerifyOptions { uses_reduction: true, thread_count: threads, ..full.clone() };
        let check = |properties: &[Property], settings: &VerifyOptions| {
            verify::verify_properties(model, properties, settings, &mut |_, _| {})
                .unwrap_or_else(|error| panic!("seed {seed}, replay: {error}\n{text}"))
        };
        let mut formulas = model.supplied_formulas.iter().cloned().map(Property::Formula);
        let mut properties: Vec<Property> = formulas.next().into_iter().collect();
        // Slicing removes the assertions if they are not checked.
        properties.push(Property::Deadlock);
        properties.extend((seed % 5 != 1).then_some(Property::Assertions));
        let safety_property_count = properties.len();
        let is_label_property =
            |item: &Property| matches!(item, Property::Accept | Property::Progress);
        properties.extend(
            formulas.chain(
                Property::list_default_properties(model).into_iter().filter(is_label_property),
            ),
        );
        let expected = check(&properties, &full);
        let is_error_free = is_satisfied(&expected.outcomes[0]);
        // Separate batches, because an invariant would make its variables visible in the safety
        // search.
        for batch in [0..safety_property_count, safety_property_count..properties.len()] {
            let checked = check(&properties[batch.clone()], &reduced);
            for (index, actual) in batch.zip(&checked.outcomes) {
                let (unreduced, name) = (&expected.outcomes[index], properties[index].get_name());
                assert_eq!(
                    is_satisfied(actual),
                    is_satisfied(unreduced),
                    "seed {seed}, verdict: {name}\n{text}"
                );
                assert_eq!(
                    list_vacuity_notes(actual),
                    list_vacuity_notes(unreduced),
                    "seed {seed}, notes: {name}\n{text}"
                );
                // The unreduced search for an invariant is shared, and continues after a violation.
                let is_invariant = properties[index]
                    .get_formula()
                    .is_some_and(|item| item.formula.as_invariant().is_some());
                let is_comparable = is_satisfied(unreduced) || (is_error_free && !is_invariant);
                if index > 0 {
                    self.record_pair(
                        actual,
                        is_comparable
                            && actual.statistics.state_count < unreduced.statistics.state_count,
                    );
                }
            }
            if checked.unreached_statements.is_some() {
                assert_eq!(
                    checked.unreached_statements, expected.unreached_statements,
                    "seed {seed}, unreached:\n{text}"
                );
            }
        }
    }

    fn record_pair(&mut self, actual: &PropertyOutcome, is_smaller: bool) {
        let mut used = actual.reductions.iter().filter(|status| status.skip_reason.is_none());
        let uses_stubborn_sets =
            used.any(|status| status.technique == ReductionTechnique::StubbornSets);
        self.pair_count += 1;
        self.reduced_count += usize::from(is_smaller);
        self.holding_count += usize::from(is_smaller && is_satisfied(actual));
        self.stubborn_set_count += usize::from(is_smaller && uses_stubborn_sets);
    }

    fn print_summary(&self, generator: &str) {
        let ComparisonCounts { pair_count, reduced_count, holding_count, stubborn_set_count } =
            self;
        println!(
            "{generator}: {pair_count} pairs agree; reduction removed states in {reduced_count}, \
             of which {holding_count} hold and {stubborn_set_count} used stubborn sets"
        );
    }
}

fn load_model(text: &str, formulas: Vec<String>) -> IrModel {
    load_promela(text, &[vec![NO_ERROR.into()], formulas].concat(), &[])
}

#[test]
fn reduction_changes_no_verdict_note_or_unreached_statement() {
    let (mut races, mut general) = (ComparisonCounts::default(), ComparisonCounts::default());
    for seed in get_seed_range(64) {
        let _seed_reporter = SeedReporter(seed);
        let race = generate_race_model(seed, FORMULAS_PER_RACE);
        races.compare_searches(&load_model(&race.text, race.formulas), seed, &race.text, false);
        if seed % GENERAL_SEED_DIVISOR == 0 {
            let generated = generate_model(seed / GENERAL_SEED_DIVISOR);
            let mut formulas =
                generate_formulas(&generated, seed, &[FormulaGenerator::WITHOUT_NEXT], 5);
            formulas.extend(generate_formulas(&generated, seed, &[FormulaGenerator::ALL], 1));
            let model = load_model(&generated.text, formulas);
            let compiled = CompiledModel::new(&model, &[], CompileOptions::default()).unwrap();
            if compiled.sample_states(MAX_STATE_COUNT).count_states() < MAX_STATE_COUNT {
                general.compare_searches(
                    &model,
                    seed,
                    &generated.text,
                    seed / GENERAL_SEED_DIVISOR % 8 == 2,
                );
            }
        }
    }
    races.print_summary("races");
    general.print_summary("general");
    assert!(
        races.stubborn_set_count > races.pair_count / 4,
        "at most a quarter of the pairs use stubborn sets"
    );
}
