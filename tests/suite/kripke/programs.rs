//! Compares generated programs with a label-free small-step semantics, and with their exported
//! forms.

use std::collections::HashSet;

use fastrand::Rng;
use lariat::export::ExportFormat;
use lariat::property::Property;
use lariat::verify::VerifyOptions;

use super::{
    assert_matches_interpreter, compute_verdicts, export_text, load_model, read_project_file,
};
use crate::support::{self, get_seed_range};

const NAMES: [&str; 3] = ["x", "y", "m"];

/// A statement with a unique ID, so that two occurrences of equal statements are distinct.
#[derive(Clone, PartialEq, Eq, Hash)]
struct ReferenceStatement(usize, ReferenceStatementKind);

#[derive(Clone, PartialEq, Eq, Hash)]
enum ReferenceStatementKind {
    Skip,
    /// `target := (source + constant) mod 3`
    Assign(usize, usize, i32),
    Wait(ReferenceGuard),
    Lock,
    Unlock,
    If(ReferenceGuard, ReferenceBlock, ReferenceBlock),
    While(ReferenceGuard, ReferenceBlock),
    Cobegin(Vec<ReferenceBlock>),
    /// The remaining statements of each branch.
    Running(Vec<ReferenceBlock>),
}

type ReferenceBlock = Vec<ReferenceStatement>;
/// `variable != constant`
type ReferenceGuard = (usize, i32);
type ProgramValuation = [i32; 3];

struct KsProgramGenerator {
    random: Rng,
    statement_count: usize,
    labels: Vec<String>,
}

impl KsProgramGenerator {
    fn generate_block(&mut self, depth: u32, min_length: usize) -> (ReferenceBlock, String) {
        let (block, texts): (ReferenceBlock, Vec<String>) =
            (0..self.random.usize(min_length..=2)).map(|_| self.generate_statement(depth)).unzip();
        (block, texts.join("; "))
    }

    fn assign_statement_id(&mut self, kind: ReferenceStatementKind) -> ReferenceStatement {
        self.statement_count += 1;
        ReferenceStatement(self.statement_count, kind)
    }

    fn generate_assignment(&mut self) -> (ReferenceStatementKind, String) {
        let (target, source, constant) =
            (self.random.usize(..2), self.random.usize(..3), self.random.i32(-2..3));
        (
            ReferenceStatementKind::Assign(target, source, constant),
            format!("{} := ({} + {constant}) mod 3", NAMES[target], NAMES[source]),
        )
    }

    fn generate_statement(&mut self, depth: u32) -> (ReferenceStatement, String) {
        let test = (self.random.usize(..2), self.random.i32(0..3));
        let condition = format!("{} != {}", NAMES[test.0], test.1);
        let (kind, text) = match self.random.u32(if depth == 0 { 0..8 } else { 2..17 }) {
            0 => (ReferenceStatementKind::Skip, "skip".into()),
            1 => (ReferenceStatementKind::Wait(test), format!("wait({condition})")),
            2 => (ReferenceStatementKind::Lock, "lock(m)".into()),
            3 => (ReferenceStatementKind::Unlock, "unlock(m)".into()),
            4..8 => self.generate_assignment(),
            choice @ 8..11 => {
                let ((then, left), (otherwise, right)) =
                    (self.generate_block(depth - 1, 0), self.generate_block(depth - 1, 0));
                let text = match choice {
                    8 => format!("if ({condition}) {{ {left} }} else {{ {right} }}"),
                    _ => format!("if {condition} then {left} else {right} endif"),
                };
                (ReferenceStatementKind::If(test, then, otherwise), text)
            }
            11 | 12 => {
                let (body, text) = self.generate_block(depth - 1, 0);
                (
                    ReferenceStatementKind::While(test, body),
                    format!("while {condition} do {text} endwhile"),
                )
            }
            13 => {
                let ((mut body, text), (step, step_text)) =
                    (self.generate_block(depth - 1, 0), self.generate_assignment());
                body.push(self.assign_statement_id(step));
                (
                    ReferenceStatementKind::While(test, body),
                    format!("for (x; {condition}; {step_text}) {{ {text} }}"),
                )
            }
            _ => {
                let (branches, texts): (Vec<_>, Vec<_>) =
                    (0..2).map(|_| self.generate_block(depth - 1, 1)).unzip();
                (
                    ReferenceStatementKind::Cobegin(branches),
                    format!("cobegin {} coend", texts.join(" || ")),
                )
            }
        };
        let statement = self.assign_statement_id(kind);
        if self.random.u32(..3) > 0 {
            return (statement, text);
        }
        self.labels.push(format!("l{}", statement.0));
        let text = format!("l{}: {text}", statement.0);
        (statement, text)
    }
}

/// Returns the successors of the configuration with the remaining statements `rest` and `values`.
fn compute_successors(
    rest: &[ReferenceStatement],
    values: ProgramValuation,
) -> Vec<(ReferenceBlock, ProgramValuation)> {
    let Some((first @ ReferenceStatement(number, kind), remaining)) = rest.split_first() else {
        return Vec::new();
    };
    let then = |block: &[ReferenceStatement], values: ProgramValuation| {
        vec![([block, remaining].concat(), values)]
    };
    let with = |variable: usize, value: i32| {
        std::array::from_fn(|index| if index == variable { value } else { values[index] })
    };
    let holds = |&(variable, constant): &ReferenceGuard| values[variable] != constant;
    match kind {
        ReferenceStatementKind::Wait(test) if !holds(test) => Vec::new(),
        ReferenceStatementKind::Lock if values[2] != 0 => Vec::new(),
        ReferenceStatementKind::While(test, body) if holds(test) => {
            then(&[body, std::slice::from_ref(first)].concat(), values)
        }
        ReferenceStatementKind::Skip
        | ReferenceStatementKind::Wait(_)
        | ReferenceStatementKind::While(..) => then(&[], values),
        ReferenceStatementKind::Assign(target, source, constant) => {
            then(&[], with(*target, (values[*source] + constant).rem_euclid(3)))
        }
        ReferenceStatementKind::Lock | ReferenceStatementKind::Unlock => {
            then(&[], with(2, (*kind == ReferenceStatementKind::Lock).into()))
        }
        ReferenceStatementKind::If(test, left, right) => {
            then(if holds(test) { left } else { right }, values)
        }
        ReferenceStatementKind::Cobegin(branches) => then(
            &[ReferenceStatement(*number, ReferenceStatementKind::Running(branches.clone()))],
            values,
        ),
        ReferenceStatementKind::Running(branches) if branches.iter().all(Vec::is_empty) => {
            then(&[], values)
        }
        ReferenceStatementKind::Running(branches) => {
            let moves = (0..branches.len()).flat_map(|index| {
                compute_successors(&branches[index], values)
                    .into_iter()
                    .map(move |step| (index, step))
            });
            let moved = |(index, (branch, values)): (usize, (ReferenceBlock, ProgramValuation))| {
                let mut branches = branches.clone();
                branches[index] = branch;
                then(
                    &[ReferenceStatement(*number, ReferenceStatementKind::Running(branches))],
                    values,
                )
            };
            moves.flat_map(moved).collect()
        }
    }
}

/// Returns the state count of `program` and whether it can deadlock, or `None` if it has at least
/// 600 states.
fn explore_program(program: &ReferenceBlock) -> Option<(usize, bool)> {
    let mut pending: Vec<(ReferenceBlock, ProgramValuation)> =
        (0..3).map(|y| (program.clone(), [0, y, 0])).collect();
    let (mut seen, mut deadlock): (HashSet<_>, _) = (pending.iter().cloned().collect(), false);
    while let Some((rest, values)) = pending.pop().filter(|_| seen.len() < 600) {
        let successors = compute_successors(&rest, values);
        deadlock |= successors.is_empty() && !rest.is_empty();
        pending.extend(successors.into_iter().filter(|next| seen.insert(next.clone())));
    }
    (seen.len() < 600).then_some((seen.len(), deadlock))
}

/// Asserts that each of `forms` has the state count and verdicts of `text`. Returns that count and
/// the verdicts.
fn assert_round_trip(
    text: &str,
    forms: &[ExportFormat],
    formulas: &[&str],
) -> (usize, Vec<&'static str>) {
    let expected = compute_verdicts("m.ks", text, formulas);
    for &form in forms {
        let (name, exported) = (
            if form == ExportFormat::Hoa { "m.hoa" } else { "m.ks" },
            export_text("m.ks", text, form),
        );
        assert_eq!(compute_verdicts(name, &exported, formulas), expected, "{text}\n{exported}");
    }
    expected
}

#[test]
fn generated_programs_are_equivalent_in_every_format() {
    let mut verdicts = HashSet::new();
    for seed in get_seed_range(30) {
        let mut generator = KsProgramGenerator {
            random: Rng::with_seed(seed),
            statement_count: 0,
            labels: vec!["m = 1".into()],
        };
        let (program, body) = generator.generate_block(2 + seed as u32 % 2, 2);
        let Some((states, deadlock)) = explore_program(&program) else { continue };
        let text =
            format!("var x, y : 0..2\nvar m : 0..1\ninit x = 0 and m = 0\nprogram {{ {body} }}\n");
        let [left, right] = [(); 2].map(|()| generator.random.choice(&generator.labels).unwrap());
        let formulas = [
            format!("G ({left} -> F (x = 1 || {right}))"),
            format!("(y < 2 U X X {left}) || F G x = y"),
        ];
        let forms = [
            ExportFormat::Labelled,
            ExportFormat::Formula,
            ExportFormat::Kripke,
            ExportFormat::Hoa,
        ];
        let actual = assert_round_trip(&text, &forms, &formulas.each_ref().map(String::as_str));
        assert_eq!(
            (actual.0, actual.1[0] == "violated"),
            (states, deadlock),
            "seed {seed}\n{text}"
        );
        let model = load_model("m.ks", &text, &[&formulas[0], &format!("G !({left} && x = 1)")]);
        assert_matches_interpreter(&model, &text, 50);
        let formulas = model.supplied_formulas.iter().cloned().map(Property::Formula);
        let properties: Vec<Property> = formulas.chain([Property::Deadlock]).collect();
        let [full, reduced] = [false, true].map(|reduce| {
            let settings = VerifyOptions {
                uses_reduction: reduce,
                is_fair: seed % 3 == 0,
                ..support::create_settings(1)
            };
            support::check_properties(&model, &properties, &settings)
                .iter()
                .map(support::is_satisfied)
                .collect::<Vec<_>>()
        });
        assert_eq!(full, reduced, "seed {seed}\n{text}");
        verdicts.extend(actual.1.into_iter().enumerate());
    }
    assert_eq!(verdicts.len(), 6, "each property should both hold and fail");
}

#[test]
fn exercise_has_nine_disjuncts_and_round_trips() {
    let text = read_project_file("tests/models/kripke/exercise.ks");
    assert_eq!(export_text("m.ks", &text, ExportFormat::Formula).matches(" or ").count() + 1, 9);
    assert_eq!(export_text("m.ks", &text, ExportFormat::Latex).matches("\\lor").count() + 1, 9);
    let formulas =
        ["F G (x = 3 && y = 4 && z = 2)", "G x <= y", "X X z = 2", "G (pc = l4 -> X pc = l6)"];
    let actual = assert_round_trip(
        &text,
        &[ExportFormat::Labelled, ExportFormat::Formula, ExportFormat::Kripke, ExportFormat::Hoa],
        &formulas,
    );
    assert_eq!(actual, (16, vec!["holds", "holds", "violated", "holds", "holds"]));
}

#[test]
fn graphs_and_relations_round_trip() {
    for (name, formula) in [
        ("chain", "(v >= 3) W q"),
        ("random4", "G F a"),
        ("relation", "!b U x = 5"),
        ("turn", "F idle1"),
        ("locks", "F done"),
    ] {
        assert_round_trip(
            &read_project_file(&format!("tests/models/kripke/{name}.ks")),
            &[ExportFormat::Formula, ExportFormat::Kripke],
            &[formula],
        );
    }
    assert_round_trip(
        &read_project_file("models/token_ring.ks"),
        &[ExportFormat::Formula, ExportFormat::Kripke],
        &["F place[1] = critical"],
    );
}

#[test]
fn promela_and_dve_models_round_trip_as_graphs() {
    for name in [
        "models/peterson.pml",
        "models/peterson_broken.pml",
        "tests/models/dve/every_construct.dve",
    ] {
        let text = read_project_file(name);
        let expected = compute_verdicts(name, &text, &[]);
        assert_eq!(
            compute_verdicts("m.ks", &export_text(name, &text, ExportFormat::Kripke), &[]),
            expected,
            "{name}"
        );
        assert_eq!(
            compute_verdicts("m.hoa", &export_text(name, &text, ExportFormat::Hoa), &[]),
            (expected.0, expected.1[..1].to_vec())
        );
        assert_eq!(
            export_text(name, &text, ExportFormat::Dot).matches("[label=\"s").count(),
            expected.0
        );
    }
}
