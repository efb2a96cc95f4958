//! The checks of a [`Model`].

use super::native_system::{NativeProperty, NativeSystem};
use super::{Checker, Error, Model, Report};
use crate::diagnostics::{Diagnostic, Sources};
use crate::ltl::{Formula, text};
use crate::property::query::Query;
use crate::system::Events;
use crate::verify::{self, SearchExecutor, VerificationTask, VerifyOptions};

impl<'a, M: Model> Checker<'a, M, M::State> {
    /// Returns a checker for `model`, with the default limits and no propositions.
    pub fn new(model: &'a M) -> Self {
        Checker { model, settings: VerifyOptions::default(), propositions: Vec::new() }
    }

    /// Defines the proposition `name`, which is true in the states that satisfy `predicate`. It
    /// replaces an earlier proposition of that name.
    pub fn proposition(
        mut self,
        name: &str,
        predicate: impl Fn(&M::State) -> bool + Sync + 'a,
    ) -> Self {
        self.propositions.push((name.into(), Box::new(predicate)));
        self
    }

    /// Visits every reachable state. The verdict is [`Holds`](super::Verdict::Holds) if the search
    /// finished.
    pub fn explore(&self) -> Result<Report<M::State>, Error> {
        let system = NativeSystem::new(self.model, &[], &[])?;
        let ignore_progress = &mut |_: &str, _| {};
        let executor = SearchExecutor::new(&self.settings, ignore_progress)?;
        let outcome = verify::explore_system(&executor, &system, &NativeProperty::Exploration)?;
        Ok(Report::from_outcome(outcome, std::convert::identity))
    }

    /// Checks that every reachable state has a successor or is a valid end.
    pub fn deadlock(&self) -> Result<Report<M::State>, Error> {
        let system = NativeSystem::new(self.model, &[], &[])?;
        let query = Query::State { events: Events::DEADLOCK, invariant: None };
        self.verify_query(&system, &NativeProperty::Deadlock, query)
    }

    /// Checks that `formula` over the propositions, such as `G (request -> F grant)`, holds on every
    /// run. An invariant `G p` gets a shortest counterexample.
    pub fn ltl(&self, formula: &str) -> Result<Report<M::State>, Error> {
        let (parsed, proposition_indices) = self.parse_formula(formula)?;
        let mut subformulas: Vec<Formula> = Vec::new();
        let query = Query::from_formula(&parsed, |subformula| {
            subformulas.iter().position(|other| other == subformula).unwrap_or_else(|| {
                subformulas.push(subformula.clone());
                subformulas.len() - 1
            })
        });
        let query =
            query.map_err(|cause| verify::VerifyError::Formula { name: formula.into(), cause })?;
        let atoms: Vec<_> =
            proposition_indices.iter().map(|&index| &self.propositions[index].1).collect();
        let system = NativeSystem::new(self.model, &atoms, &subformulas)?;
        self.verify_query(&system, &NativeProperty::Formula(parsed), query)
    }

    /// Returns the formula in `source`, and for each of its atoms the index of the proposition.
    fn parse_formula(&self, source: &str) -> Result<(Formula, Vec<usize>), Error> {
        let mut sources = Sources::default();
        let file = sources.add_file("formula".as_ref(), source.as_bytes());
        let to_input_error = |error: Diagnostic| Error::Input(error.render_with_excerpt(&sources));
        let parsed = text::parse_formula(&sources, file).map_err(to_input_error)?;
        let list_names = || self.propositions.iter().map(|proposition| proposition.0.as_str());
        let find_proposition = |name: &String| {
            list_names().rposition(|other| other == name).ok_or_else(|| {
                let error = Diagnostic::new_error(None, format!("`{name}` is not a proposition"));
                to_input_error(error.with_suggestion(name, list_names()))
            })
        };
        let indices = parsed.names.iter().map(find_proposition).collect::<Result<_, _>>()?;
        Ok((parsed.formula, indices))
    }

    /// Returns the report on `property` of `system`. `query` must be the query for `property`.
    fn verify_query(
        &self,
        system: &NativeSystem<M>,
        property: &NativeProperty,
        query: Query,
    ) -> Result<Report<M::State>, Error> {
        let ignore_progress = &mut |_: &str, _| {};
        let executor = SearchExecutor::new(&self.settings, ignore_progress)?;
        let tasks = [VerificationTask::new(0, String::new(), property, query)];
        let outcome = verify::verify_tasks(&executor, system, &tasks)?.outcomes.remove(0);
        Ok(Report::from_outcome(outcome, std::convert::identity))
    }
}
