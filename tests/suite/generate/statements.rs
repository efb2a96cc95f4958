//! Generates statements and control flow.

use super::{Feature, PromelaGenerator};

/// The constructs that enclose a statement.
#[derive(Clone, Copy, Default)]
struct StatementContext {
    depth: usize,
    /// Whether `break` is allowed.
    in_loop: bool,
    /// Whether loops must terminate, because SPIN's search would otherwise not terminate.
    in_atomic: bool,
    /// Whether labels, jumps, rendezvous and blocking statements are forbidden.
    in_d_step: bool,
    in_unless: bool,
    /// Whether the statement opens an option of a choice that has an `else`.
    has_else: bool,
}

impl StatementContext {
    fn enter_block(self) -> StatementContext {
        StatementContext { depth: self.depth + 1, has_else: false, ..self }
    }

    fn format_line_break(self) -> String {
        format!("\n{}", "   ".repeat(self.depth) + "  ")
    }
}

struct GeneratedStatement {
    text: String,
    may_block: bool,
}

fn create_non_blocking(text: String) -> GeneratedStatement {
    GeneratedStatement { text, may_block: false }
}

fn create_blocking(text: String) -> GeneratedStatement {
    GeneratedStatement { text, may_block: true }
}

impl PromelaGenerator {
    pub(super) fn generate_body(&mut self, percent_looping: u32) -> String {
        let context = StatementContext::default();
        let mut statements = Vec::new();
        if self.draw_percent(50) {
            statements.push(create_non_blocking(self.generate_assignment()));
        }
        let loops = self.draw_percent(percent_looping);
        while statements.is_empty() && (!loops || self.draw_percent(30))
            || !loops && self.process.remaining_statements > 0
        {
            statements.extend(self.generate_statements(context));
        }
        if loops {
            let has_break = self.draw_percent(25);
            statements.push(self.generate_choice(context, Some(has_break)));
        }
        let has_exit = self.has_feature(Feature::Goto);
        let exit = has_exit.then(|| format!(";\nlast:\n  {}", self.generate_assignment()));
        format!(
            "  {}{}\n",
            self.join_statements(statements, context, true),
            exit.unwrap_or_default()
        )
    }

    /// Returns `statements` with labels and separators. SPIN rejects a label at the start of most
    /// blocks, and on an `unless` without enclosing braces. It treats a jump to a `d_step` as a
    /// jump into the `d_step`.
    fn join_statements(
        &mut self,
        statements: Vec<GeneratedStatement>,
        context: StatementContext,
        label_first: bool,
    ) -> String {
        let mut parts: Vec<String> = Vec::new();
        for GeneratedStatement { text, may_block } in statements {
            let is_d_step = text.starts_with("d_step");
            if is_d_step
                && parts
                    .last()
                    .is_some_and(|last| last.contains("break") || last.contains("select"))
            {
                parts.push("skip".into());
            }
            let is_bare = ["break", "goto", "{\n"].iter().any(|start| text.starts_with(start));
            let labelled = (label_first || !parts.is_empty()) && !context.in_d_step && !is_bare;
            parts.push(if labelled {
                self.generate_labels(may_block, is_d_step, context) + &text
            } else {
                text
            });
        }
        parts.join(&format!(";{}", context.format_line_break()))
    }

    fn generate_labels(
        &mut self,
        may_block: bool,
        is_d_step: bool,
        context: StatementContext,
    ) -> String {
        let is_observable = !context.in_atomic;
        let kinds = [
            ("end", may_block && !self.draw_feature(Feature::Deadlocks, 80)),
            ("progress", is_observable && self.draw_feature(Feature::Progress, 35)),
            ("accept", is_observable && self.draw_feature(Feature::Accept, 20)),
            ("L", self.draw_percent(25)),
        ];
        let mut text = String::new();
        for (kind, _) in kinds.into_iter().filter(|&(_, is_selected)| is_selected) {
            self.label_count += 1;
            let label = format!("{kind}{}", self.label_count);
            text += &format!("{label}: ");
            if kind == "L" {
                if !self.process.reference.is_empty() {
                    self.propositions.push(format!("{}@{label}", self.process.reference));
                }

                self.process.targets.extend((!is_d_step).then_some(label));
            }
        }
        text
    }

    /// Returns a sequence that starts with `first` and ends with `last`, if given.
    fn generate_sequence(
        &mut self,
        first: GeneratedStatement,
        last: Option<String>,
        context: StatementContext,
    ) -> GeneratedStatement {
        let may_block = first.may_block;
        let mut statements = vec![first];
        for _ in 0..self.choose_item(&[1, 1, 2, 3]) {
            if self.process.remaining_statements > 0 || statements.len() == 1 && last.is_none() {
                statements.extend(self.generate_statements(context));
            }
        }
        statements.extend(last.map(create_non_blocking));
        GeneratedStatement { text: self.join_statements(statements, context, false), may_block }
    }

    fn generate_assignment(&self) -> String {
        let variable = self.choose_variable();
        if self.draw_percent(35) {
            format!("{variable} = ({variable} + 1) % {}", self.range)
        } else {
            format!("{variable} = {}", self.generate_value())
        }
    }

    /// Returns a simple statement that can open an option or a block.
    fn generate_guard(&mut self, context: StatementContext) -> GeneratedStatement {
        self.process.remaining_statements -= 1;
        match self.draw_integer_below(10) {
            0..4 if let Some(channel) = self.choose_channel(context.in_d_step) => {
                create_blocking(self.generate_transfer(&channel))
            }
            5..8 if self.has_feature(Feature::RemoteReferences) && !context.in_d_step => {
                create_blocking(self.generate_remote_test())
            }
            4 if self.has_feature(Feature::Timeout) && !context.in_d_step => {
                create_blocking("timeout".into())
            }
            0 | 4..7 => create_blocking(self.generate_condition()),
            _ => create_non_blocking(self.generate_assignment()),
        }
    }

    /// Returns one statement, or a few related statements.
    fn generate_statements(&mut self, context: StatementContext) -> Vec<GeneratedStatement> {
        let nests = context.depth < 3 && self.process.remaining_statements > 0;
        let is_plain = !context.in_d_step;
        self.process.remaining_statements -= 1;
        vec![match self.draw_integer_below(100) {
            0..12 if nests => self.generate_choice(context, None),
            12..16 if nests && !context.in_atomic => self.generate_choice(context, Some(true)),
            16..19 if nests && !self.process.needs_counter => {
                return self.generate_counted_loop(context);
            }
            19..31 if nests && is_plain && self.has_feature(Feature::Atomic) => {
                self.generate_atomic(context)
            }
            31..41 if nests && is_plain && self.has_feature(Feature::DStep) => {
                self.generate_d_step(context)
            }
            41..52 if nests && is_plain && self.has_feature(Feature::Unless) => {
                self.generate_unless(context)
            }
            52..58
                if is_plain
                    && self.has_feature(Feature::ChannelsInMessages)
                    && let Some(channel) = self.choose_channel(false) =>
            {
                return self
                    .generate_channel_passing(&channel)
                    .into_iter()
                    .map(create_blocking)
                    .collect();
            }
            58..62 if is_plain && !self.workers.is_empty() => create_blocking(format!(
                "atomic {{ _nr_pr < 4 -> {} }}",
                self.generate_run(&self.choose_item(&self.workers))
            )),
            92.. if is_plain && self.has_feature(Feature::Shorthands) => self.generate_shorthand(),
            // Two local steps. The value that the first assigns is often dead.
            62..70
                if let (Some(local), Some(other)) = (self.choose_local(), self.choose_local()) =>
            {
                let step = format!(
                    "{other} = ({} + 1) % {}",
                    self.choose_local().unwrap_or_default(),
                    self.range
                );
                return vec![
                    create_non_blocking(format!("{local} = {}", self.generate_value())),
                    create_non_blocking(step),
                ];
            }
            62..82 if self.has_feature(Feature::FailingAssertions) => create_non_blocking(format!(
                "assert({} || {})",
                self.generate_comparison(),
                self.generate_comparison()
            )),
            70..72 => {
                create_non_blocking(format!("assert({} < {})", self.choose_variable(), self.range))
            }
            78 => create_non_blocking(format!("printf(\"%d\\n\", {})", self.generate_value())),
            82..92 if is_plain || self.draw_feature(Feature::RunTimeErrors, 50) => {
                self.process.remaining_statements += 1;
                self.generate_guard(context)
            }
            _ if is_plain
                && self.draw_percent(20)
                && let Some(channel) = self.choose_channel(false) =>
            {
                create_blocking(self.generate_transfer(&channel))
            }
            _ => create_non_blocking(self.generate_assignment()),
        }]
    }

    /// Returns an `if`, or a `do` if `loop_has_break` is given.
    fn generate_choice(
        &mut self,
        context: StatementContext,
        loop_has_break: Option<bool>,
    ) -> GeneratedStatement {
        let inner = StatementContext {
            in_loop: context.in_loop || loop_has_break.is_some(),
            ..context.enter_block()
        };
        let count =
            self.choose_item(&[1, 2, 2, 2, 3]).max(if loop_has_break.is_some() { 2 } else { 1 });
        let has_else = context.in_d_step || !context.has_else && self.draw_percent(30);
        let mut options = Vec::new();
        for index in 0..count + u32::from(has_else) {
            let first = match self.draw_integer_below(10) {
                // SPIN rejects a location with two `else` statements.
                2..5 if self.has_feature(Feature::NestedOptions)
                    && index == 0
                    && inner.depth < 3
                    && !context.in_d_step =>
                {
                    let loop_has_break =
                        (self.draw_percent(30) && !context.in_atomic).then_some(true);
                    self.generate_choice(
                        StatementContext { has_else: has_else || context.has_else, ..inner },
                        loop_has_break,
                    )
                }
                _ if index == count => create_non_blocking("else".into()),
                _ if context.in_d_step => create_blocking(self.generate_condition()),
                0 if self.has_feature(Feature::Atomic) && inner.depth < 3 => {
                    self.generate_atomic(inner)
                }
                1 if self.has_feature(Feature::DStep) && inner.depth < 3 => {
                    self.generate_d_step(inner)
                }
                _ => self.generate_guard(inner),
            };
            let last = if index == 0 && loop_has_break == Some(true) {
                Some("break".into())
            } else {
                self.generate_jump(inner)
            };
            options.push(self.generate_sequence(first, last, inner));
        }
        if loop_has_break == Some(true) && self.draw_percent(20) {
            options.push(create_non_blocking("break".into()));
        }
        self.random.borrow_mut().shuffle(&mut options);
        let (open, close) = if loop_has_break.is_some() { ("do", "od") } else { ("if", "fi") };
        let line = context.format_line_break();
        let text: String =
            options.iter().map(|option| format!("{line}:: {}", option.text)).collect();
        let may_block = options.iter().all(|option| option.may_block);
        GeneratedStatement { text: format!("{open}{text}{line}{close}"), may_block }
    }

    fn generate_jump(&self, context: StatementContext) -> Option<String> {
        match self.draw_integer_below(10) {
            _ if context.in_d_step => None,
            0 | 1
                if self.has_feature(Feature::Goto)
                    && !context.in_atomic
                    && !self.process.targets.is_empty() =>
            {
                Some(format!("goto {}", self.choose_item(&self.process.targets)))
            }
            2 if self.has_feature(Feature::Goto) => Some("goto last".into()),
            3 if context.in_loop && context.depth > 1 => Some("break".into()),
            _ => None,
        }
    }

    fn generate_counted_loop(&mut self, context: StatementContext) -> Vec<GeneratedStatement> {
        self.process.needs_counter = true;
        let inner = StatementContext { in_loop: false, ..context.enter_block() };
        let body = self
            .generate_sequence(
                create_non_blocking("i < 2".into()),
                Some("i = i % 2 + 1".into()),
                inner,
            )
            .text;
        let line = context.format_line_break();
        vec![
            create_non_blocking(format!("do{line}:: {body}{line}:: else -> break{line}od")),
            create_non_blocking("i = 0".into()),
        ]
    }

    fn generate_shorthand(&mut self) -> GeneratedStatement {
        let last = self.range - 1;
        self.label_count += 1;
        let name = format!("t{}", self.label_count);
        create_non_blocking(match self.draw_integer_below(4) {
            0 => format!("select (g0 : 0 .. {last})"),
            1 => format!("select (g0 : {} .. {last})", self.choose_variable()),
            2 if !self.process.needs_counter => {
                self.process.needs_counter = true;
                format!("for (i : 0 .. 1) {{ {} }}; i = 0", self.generate_assignment())
            }
            _ => format!(
                "{{ byte {name} = {}; {} = {name} }}",
                self.generate_value(),
                self.choose_variable()
            ),
        })
    }

    fn generate_block(
        &mut self,
        keyword: &str,
        context: StatementContext,
        inner: StatementContext,
    ) -> GeneratedStatement {
        let mut first = self.generate_guard(inner);
        // SPIN generates invalid C for a `d_step` that opens with `?<…>`.
        while inner.in_d_step && first.text.contains("?<") {
            first = self.generate_guard(inner);
        }
        let last = self.generate_jump(inner).filter(|_| self.draw_percent(50));
        let body = self.generate_sequence(first, last, inner);
        GeneratedStatement {
            text: format!(
                "{keyword}{{{}{}{}}}",
                inner.format_line_break(),
                body.text,
                context.format_line_break()
            ),
            ..body
        }
    }

    fn generate_atomic(&mut self, context: StatementContext) -> GeneratedStatement {
        self.generate_block(
            "atomic ",
            context,
            StatementContext { in_atomic: true, ..context.enter_block() },
        )
    }

    fn generate_d_step(&mut self, context: StatementContext) -> GeneratedStatement {
        self.generate_block(
            "d_step ",
            context,
            StatementContext { in_atomic: true, in_d_step: true, ..context.enter_block() },
        )
    }

    fn generate_unless(&mut self, context: StatementContext) -> GeneratedStatement {
        let body = self.generate_block(
            "",
            context,
            StatementContext { in_unless: true, ..context.enter_block() },
        );
        let escape = self.generate_block("", context, context.enter_block());
        let text = format!("{} unless {}", body.text, escape.text);
        // A label requires the braces, but with braces SPIN ignores the priority of an outer
        // escape.
        GeneratedStatement {
            text: if context.in_unless { text } else { format!("{{ {text} }}") },
            ..body
        }
    }
}
