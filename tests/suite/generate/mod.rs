//! Generates small random Promela models for differential testing.
//!
//! A seed always produces the same model. Every model is accepted by SPIN and finite, since stored
//! values stay in a small range and `run` is bounded, but a few have many states: explore with a
//! limit. Each model enables a random subset of the features, so that a bug in one feature is not
//! masked by others (Groce et al., "Swarm Testing", 2012). SPIN's known faults are avoided.
//! [`generate_openers`] is a second generator, for the first statements of nested blocks.

mod expressions;
mod openers;
mod statements;

use std::cell::RefCell;

use fastrand::Rng;
pub use openers::generate_openers;

pub struct GeneratedModel {
    pub text: String,
    /// At least two expressions that can be a formula's atoms. None has a run-time error.
    pub propositions: Vec<String>,
}

pub fn generate_text(seed: u64) -> String {
    generate_model(seed).text
}

pub fn generate_model(seed: u64) -> GeneratedModel {
    let mut random = Rng::with_seed(seed);
    let feature_density = 0.4 + 1.2 * random.f64();
    let features =
        FEATURES.iter().filter(|(_, probability)| random.f64() < probability * feature_density);
    let features = features.map(|&(feature, _)| feature).collect();
    let range = random.u32(2..=3);
    PromelaGenerator { random: random.into(), features, range, ..PromelaGenerator::default() }
        .build_model()
}

#[derive(Clone, Copy, PartialEq)]
enum Feature {
    Arrays,
    Structures,
    /// Every operator, negative values and wider types.
    Arithmetic,
    Locals,
    /// Each process mostly accesses a separate global.
    Independence,
    Buffered,
    Rendezvous,
    ChannelArrays,
    LocalChannels,
    ChannelsInMessages,
    /// Sorted sends, random receives and receives that keep the message.
    QueueOrder,
    /// Polls, `len`, `empty` and `full`.
    ChannelQueries,
    /// An option that opens with another choice.
    NestedOptions,
    /// `for`, `select`, and declarations among the statements.
    Shorthands,
    Priorities,
    /// `_last`, `enabled`, and the labels and variables of other processes.
    RemoteReferences,
    Goto,
    Atomic,
    DStep,
    Unless,
    Timeout,
    Provided,
    Run,
    ProcessCount,
    /// Assertions that may fail.
    FailingAssertions,
    /// Blocking statements have no `end` label.
    Deadlocks,
    Progress,
    Accept,
    RunTimeErrors,
}

/// The approximate fraction of models that enable each feature.
const FEATURES: [(Feature, f64); 29] = [
    (Feature::Arrays, 0.3),
    (Feature::Structures, 0.2),
    (Feature::Arithmetic, 0.3),
    (Feature::Locals, 0.7),
    (Feature::Independence, 0.5),
    (Feature::Buffered, 0.45),
    (Feature::Rendezvous, 0.35),
    (Feature::ChannelArrays, 0.25),
    (Feature::LocalChannels, 0.15),
    (Feature::ChannelsInMessages, 0.2),
    (Feature::QueueOrder, 0.4),
    (Feature::ChannelQueries, 0.5),
    (Feature::NestedOptions, 0.3),
    (Feature::Shorthands, 0.2),
    (Feature::Priorities, 0.1),
    (Feature::RemoteReferences, 0.12),
    (Feature::Goto, 0.3),
    (Feature::Atomic, 0.45),
    (Feature::DStep, 0.3),
    (Feature::Unless, 0.25),
    (Feature::Timeout, 0.25),
    (Feature::Provided, 0.12),
    (Feature::Run, 0.35),
    (Feature::ProcessCount, 0.2),
    (Feature::FailingAssertions, 0.35),
    (Feature::Deadlocks, 0.4),
    (Feature::Progress, 0.35),
    (Feature::Accept, 0.25),
    (Feature::RunTimeErrors, 0.08),
];

/// The text of a variable or channel reference. Each `#` is a placeholder for an index, 0 or 1.
type ReferencePattern = String;

#[derive(Clone)]
struct GeneratedChannel {
    path: ReferencePattern,
    buffered: bool,
}

/// A proctype that `run` can start. Its parameters are a value and optionally a channel.
#[derive(Clone)]
struct SpawnableProctype {
    name: String,
    takes_buffered: Option<bool>,
}

#[derive(Default)]
struct PromelaGenerator {
    random: RefCell<Rng>,
    features: Vec<Feature>,
    /// The exclusive upper bound of the values of variables and fields.
    range: u32,
    /// The field count of every message, so that channels are interchangeable.
    field_count: u32,
    globals: Vec<ReferencePattern>,
    channels: Vec<GeneratedChannel>,
    workers: Vec<SpawnableProctype>,
    propositions: Vec<String>,
    process: GeneratedProcess,
    label_count: u32,
}

/// The process being generated.
#[derive(Default)]
struct GeneratedProcess {
    /// The remote reference to the process in a formula. Empty for `init`.
    reference: String,
    locals: Vec<ReferencePattern>,
    channels: Vec<GeneratedChannel>,
    /// The global that the process accesses most often.
    preferred_global: Option<ReferencePattern>,
    /// The labels that `goto` can name.
    targets: Vec<String>,
    /// The number of statements that remain to be generated.
    remaining_statements: i32,
    /// The number of propositions that refer to earlier processes.
    earlier_propositions: usize,
    needs_counter: bool,
    needs_peer: bool,
}

impl PromelaGenerator {
    fn has_feature(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    fn draw_integer_below(&self, limit: u32) -> u32 {
        self.random.borrow_mut().u32(..limit)
    }

    fn draw_percent(&self, percent: u32) -> bool {
        self.draw_integer_below(100) < percent
    }

    fn draw_feature(&self, feature: Feature, percent: u32) -> bool {
        self.has_feature(feature) && self.draw_percent(percent)
    }

    fn choose_item<T: Clone>(&self, items: &[T]) -> T {
        items[self.draw_integer_below(items.len() as u32) as usize].clone()
    }

    fn build_model(mut self) -> GeneratedModel {
        let runs = self.has_feature(Feature::Run);
        let actives = if runs {
            self.draw_integer_below(2)
        } else {
            self.choose_item(&[1, 2, 2, 2, 2, 2, 3, 3])
        };
        let workers = if runs { 1 + self.draw_integer_below(2) } else { 0 };
        let statement_count = [11, 7, 4][(actives + workers - 1) as usize];
        let mut text =
            self.generate_globals(actives + workers) + &self.generate_channel_declarations();
        for index in 0..workers {
            text += &self.generate_spawnable_proctype(index, statement_count);
        }
        let mut pid = 0;
        for index in 0..actives {
            let copies = if actives == 1 && !runs && self.draw_percent(50) { 2 } else { 1 };
            self.begin_process(
                format!("P{index}[{pid}]"),
                workers + index,
                statement_count / copies,
            );
            text += &self.generate_proctype(&format!("active [{copies}] proctype P{index}()"), 70);
            pid += copies;
        }
        if runs {
            self.begin_process(String::new(), 0, 1);
            let starts: Vec<_> =
                self.workers.iter().map(|worker| self.generate_run(worker)).collect();
            let starts = starts.join("; ");
            let starts =
                if self.draw_percent(50) { format!("atomic {{ {starts} }}") } else { starts };
            let rest = if self.draw_percent(50) { self.generate_body(0) } else { String::new() };
            text += &format!("\ninit {{\n{}  {starts};\n{rest}}}\n", self.format_required_locals());
        }
        self.add_propositions();
        GeneratedModel { text, propositions: self.propositions }
    }

    fn generate_globals(&mut self, processes: u32) -> String {
        let mut text = String::new();
        let count = if self.has_feature(Feature::Independence) {
            processes
        } else {
            1 + self.draw_integer_below(2)
        };
        for index in 0..count {
            text += &format!("{};\n", self.generate_declaration(&format!("g{index}")));
            self.globals.push(format!("g{index}"));
        }
        if self.has_feature(Feature::Arrays) {
            text += &format!("byte a[2] = {};\n", self.generate_constant());
            self.globals.push("a[#]".into());
        }
        if self.has_feature(Feature::Structures) {
            let (f, g, s) = self.choose_item(&[("", "", ""), ("", "[2]", ""), ("[2]", "", "[2]")]);
            text += &format!(
                "typedef Pair {{ byte f{f} = {}; short g{g} }};\nPair s{s};\n",
                self.generate_constant()
            );
            self.globals.extend(
                [format!("s{s}.f{f}"), format!("s{s}.g{g}")].map(|path| path.replace('2', "#")),
            );
        }
        text
    }

    fn generate_declaration(&self, name: &str) -> String {
        let narrow = if self.range == 2 { "bit" } else { "byte" };
        // In a model with priorities, SPIN omits `bit` locals from the state.
        let kind = if self.has_feature(Feature::Priorities) {
            "byte"
        } else if self.has_feature(Feature::Arithmetic) {
            self.choose_item(&["short", "int", "unsigned"])
        } else {
            self.choose_item(&["byte", narrow])
        };
        let width = if kind == "unsigned" { " : 2" } else { "" };
        format!("{kind} {name}{width} = {}", self.generate_constant())
    }

    fn generate_channel_type(&self, buffered: bool) -> String {
        let capacity = if buffered {
            self.choose_item(&[1, 1, 2])
                + u32::from(self.draw_feature(Feature::QueueOrder, 50) && self.field_count == 1)
        } else {
            0
        };
        format!("[{capacity}] of {{ {} }}", ["byte", "byte, short"][self.field_count as usize - 1])
    }

    fn generate_channel_declarations(&mut self) -> String {
        self.field_count = self.choose_item(&[1, 1, 2]);
        let mut text = String::new();
        for (feature, name) in [(Feature::Buffered, "q"), (Feature::Rendezvous, "r")] {
            if self.has_feature(feature) {
                let buffered = feature == Feature::Buffered;
                let size = if self.has_feature(Feature::ChannelArrays) { "[2]" } else { "" };
                text += &format!("chan {name}{size} = {};\n", self.generate_channel_type(buffered));
                self.channels.push(GeneratedChannel {
                    path: format!("{name}{}", size.replace('2', "#")),
                    buffered,
                });
            }
        }
        if self.has_feature(Feature::ChannelsInMessages) {
            text += &format!("chan post = [{}] of {{ chan }};\n", self.draw_integer_below(2));
        }
        text
    }

    fn begin_process(&mut self, reference: String, index: u32, statement_count: u32) {
        let preferred_global = self.has_feature(Feature::Independence).then(|| format!("g{index}"));
        let statement_count =
            (statement_count / 2 + self.draw_integer_below(statement_count)) as i32;
        let earlier_propositions = self.propositions.len();
        self.process = GeneratedProcess {
            reference,
            preferred_global,
            remaining_statements: statement_count,
            earlier_propositions,
            ..GeneratedProcess::default()
        };
    }

    fn generate_spawnable_proctype(&mut self, index: u32, statement_count: u32) -> String {
        let name = format!("W{index}");
        self.begin_process(name.clone(), index, statement_count);
        self.process.locals.push("v".into());
        let takes_buffered = self.choose_channel(false).map(|channel| channel.buffered);
        self.process
            .channels
            .extend(takes_buffered.map(|buffered| GeneratedChannel { path: "c".into(), buffered }));
        let channel = if takes_buffered.is_some() { "; chan c" } else { "" };
        let text = self.generate_proctype(&format!("proctype {name}(byte v{channel})"), 25);
        self.workers.push(SpawnableProctype { name, takes_buffered });
        text
    }

    fn generate_proctype(&mut self, heading: &str, percent_looping: u32) -> String {
        let mut text = format!("\n{heading}");
        if heading.starts_with("active") {
            text += &self.generate_priority_clause();
        }
        if self.draw_feature(Feature::Provided, 60) {
            text += &format!(
                " provided ({} != {})",
                self.fill_constant_indices(&self.choose_item(&self.globals)),
                self.generate_constant()
            );
        }
        text += " {\n";
        let locals =
            if self.has_feature(Feature::Locals) { self.choose_item(&[1, 1, 1, 2]) } else { 0 };
        for index in self.process.locals.len()..locals {
            let array = self.draw_feature(Feature::Arrays, 20);
            let declaration = if array {
                format!("byte y{index}[2]")
            } else {
                self.generate_declaration(&format!("x{index}"))
            };
            text += &format!("  {declaration};\n");
            self.process.locals.push(if array {
                format!("y{index}[#]")
            } else {
                format!("x{index}")
            });
        }
        if self.draw_feature(Feature::LocalChannels, 60) {
            text += &format!("  chan own = {};\n", self.generate_channel_type(true));
            self.process.channels.push(GeneratedChannel { path: "own".into(), buffered: true });
        }
        let body = self.generate_body(percent_looping);
        let GeneratedProcess { reference, locals, .. } = &self.process;
        if self.has_feature(Feature::RemoteReferences)
            && reference.starts_with('P')
            && let Some(local) = locals.first().filter(|local| !local.contains('#'))
        {
            self.propositions
                .push(format!("{reference}:{} == 1", self.fill_constant_indices(local)));
        }
        format!("{text}{}{body}}}\n", self.format_required_locals())
    }

    fn has_rendezvous(&self) -> bool {
        self.has_feature(Feature::Rendezvous) || self.has_feature(Feature::ChannelsInMessages)
    }

    /// Returns an optional priority clause. SPIN rejects priorities in a model with a rendezvous.
    fn generate_priority_clause(&self) -> String {
        if self.draw_feature(Feature::Priorities, 50) && !self.has_rendezvous() {
            " priority 2".into()
        } else {
            String::new()
        }
    }

    /// Returns the declarations of the locals that the generated body requires.
    fn format_required_locals(&self) -> String {
        let declarations = [
            (self.process.needs_counter, "  byte i;\n"),
            (self.process.needs_peer, "  chan peer;\n"),
        ];
        declarations.iter().filter(|(needed, _)| *needed).map(|(_, text)| *text).collect()
    }

    fn add_propositions(&mut self) {
        let mut propositions = std::mem::take(&mut self.propositions);
        propositions.push("g0 == 0".into());
        for global in &self.globals {
            propositions.push(format!(
                "{} {} 1",
                self.fill_constant_indices(global),
                self.choose_item(&["==", "!=", ">="])
            ));
        }
        for channel in self.channels.iter().filter(|channel| channel.buffered) {
            propositions.push(format!("len({}) > 0", self.fill_constant_indices(&channel.path)));
        }
        self.random.borrow_mut().shuffle(&mut propositions);
        self.propositions = propositions;
    }
}
