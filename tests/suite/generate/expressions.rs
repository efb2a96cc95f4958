//! Generates values, conditions and channel operations.

use super::{Feature, GeneratedChannel, PromelaGenerator, ReferencePattern, SpawnableProctype};

impl PromelaGenerator {
    pub(super) fn generate_constant(&self) -> String {
        self.draw_integer_below(self.range).to_string()
    }

    /// Returns `path` with constant indices.
    pub(super) fn fill_constant_indices(&self, path: &ReferencePattern) -> String {
        path.replace('#', &self.draw_integer_below(2).to_string())
    }

    fn fill_indices(&self, path: &ReferencePattern) -> String {
        // SPIN rejects an array element as an index of the same array.
        let mut scalars = vec![self.process.preferred_global.clone().unwrap_or("g0".into())];
        scalars.extend(self.process.locals.iter().filter(|local| !local.contains('#')).cloned());
        match self.draw_integer_below(5) {
            0 | 1 => self.fill_constant_indices(path),
            2 => path.replace('#', "_pid % 2"),
            _ if self.draw_feature(Feature::RunTimeErrors, 50) => {
                path.replace('#', &format!("{} + 1", self.choose_item(&scalars)))
            }
            _ => path.replace('#', &format!("{} % 2", self.choose_item(&scalars))),
        }
    }

    pub(super) fn choose_local(&self) -> Option<String> {
        (!self.process.locals.is_empty())
            .then(|| self.fill_indices(&self.choose_item(&self.process.locals)))
    }

    pub(super) fn choose_variable(&self) -> String {
        match (self.choose_local(), &self.process.preferred_global) {
            (Some(local), _) if self.draw_percent(40) => local,
            (_, Some(preferred_global)) if self.draw_percent(75) => preferred_global.clone(),
            _ => self.fill_indices(&self.choose_item(&self.globals)),
        }
    }

    /// Returns an expression whose value is in the model's range.
    pub(super) fn generate_value(&self) -> String {
        let range = self.range;
        match self.draw_integer_below(10) {
            0..5 if self.has_feature(Feature::Arithmetic) => {
                format!("({} % {range} + {range}) % {range}", self.generate_arithmetic(2))
            }
            0..3 => self.generate_constant(),
            3..6 => self.choose_variable(),
            6 => format!(
                "({} -> {} : {})",
                self.generate_comparison(),
                self.choose_variable(),
                self.generate_constant()
            ),
            _ => format!("({} + {}) % {range}", self.choose_variable(), self.generate_term()),
        }
    }

    fn generate_term(&self) -> String {
        match self.draw_integer_below(10) {
            0..4 => self.choose_variable(),
            4 => "_pid".into(),
            5 | 6 if self.has_feature(Feature::ProcessCount) => "_nr_pr".into(),
            7 | 8
                if self.has_feature(Feature::ChannelQueries)
                    && let Some(channel) = self.choose_channel(true) =>
            {
                format!("len({})", self.fill_indices(&channel.path))
            }
            _ => "1".into(),
        }
    }

    /// Returns an expression of at most `depth` levels. It cannot overflow, which C leaves
    /// undefined.
    fn generate_arithmetic(&self, depth: u32) -> String {
        if depth == 0 {
            return if self.draw_percent(70) {
                self.generate_term()
            } else {
                self.choose_item(&["2", "7", "(-3)", "130"]).into()
            };
        }
        let left = self.generate_arithmetic(depth - 1);
        match self.draw_integer_below(8) {
            0 => format!("({}{left})", self.choose_item(&["-", "~", "!"])),
            1 => format!("({left} {} {})", self.choose_item(&["<<", ">>"]), self.choose_variable()),
            2 => {
                let divisor = if self.has_feature(Feature::RunTimeErrors) {
                    self.choose_variable()
                } else {
                    format!("({} + 1)", self.choose_variable())
                };
                format!("({left} {} {divisor})", self.choose_item(&["/", "%"]))
            }
            _ => {
                let operator =
                    self.choose_item(&["+", "-", "*", "&", "|", "^", "<", "==", "&&", "||"]);
                format!(
                    "({left} {operator} {})",
                    self.generate_arithmetic(self.draw_integer_below(depth))
                )
            }
        }
    }

    pub(super) fn generate_comparison(&self) -> String {
        let left = if self.draw_feature(Feature::Arithmetic, 25) {
            self.generate_arithmetic(1)
        } else {
            self.choose_variable()
        };
        let right =
            if self.draw_percent(70) { self.generate_constant() } else { self.generate_term() };
        format!("{left} {} {right}", self.choose_item(&["==", "==", "!=", "!=", "<", "<=", ">="]))
    }

    pub(super) fn generate_remote_test(&self) -> String {
        // SPIN rejects `enabled` in a model with a rendezvous, and recurses infinitely if a process
        // queries itself.
        let allows_enabled = !self.has_rendezvous()
            && !self.has_feature(Feature::Priorities)
            && self.process.reference.starts_with("P1");
        let others = &self.propositions[..self.process.earlier_propositions];
        let test = match self.draw_integer_below(3) {
            0 if allows_enabled => "enabled(0)".into(),
            0 | 1 if !others.is_empty() => self.choose_item(others),
            _ => format!("_last == {}", self.draw_integer_below(2)),
        };
        format!("{}({test})", self.choose_item(&["", "!"]))
    }

    pub(super) fn generate_condition(&self) -> String {
        if self.draw_feature(Feature::ChannelQueries, 35)
            && let Some(channel) = self.choose_channel(true)
        {
            let channel = self.fill_indices(&channel.path);
            return match self.draw_integer_below(3) {
                0 => format!(
                    "{channel}{}[{}]",
                    self.choose_item(&["?", "??"]),
                    self.generate_pattern(&channel)
                ),
                _ => format!(
                    "{}({channel})",
                    self.choose_item(&["empty", "nempty", "full", "nfull"])
                ),
            };
        }
        match self.draw_integer_below(10) {
            0 | 1 if self.has_feature(Feature::ProcessCount) => {
                format!(
                    "_nr_pr {} {}",
                    self.choose_item(&["==", "<=", ">"]),
                    1 + self.draw_integer_below(2)
                )
            }
            2 | 3 => format!(
                "{} {} {}",
                self.generate_comparison(),
                self.choose_item(&["&&", "||", "||"]),
                self.generate_comparison()
            ),
            _ => self.generate_comparison(),
        }
    }

    pub(super) fn choose_channel(&self, must_be_buffered: bool) -> Option<GeneratedChannel> {
        let all = self.channels.iter().chain(&self.process.channels);
        let candidates: Vec<_> =
            all.filter(|channel| channel.buffered || !must_be_buffered).collect();
        (!candidates.is_empty()).then(|| self.choose_item(&candidates).clone())
    }

    /// Returns receive arguments that assign at most one variable, which neither they nor `channel`
    /// read: SPIN undoes a receive with the new values.
    fn generate_pattern(&self, channel: &str) -> String {
        let field = |_| match self.draw_integer_below(10) {
            0 => self.generate_constant(),
            1 => format!("eval({})", self.choose_variable()),
            _ => "_".into(),
        };
        let mut fields: Vec<String> = (0..self.field_count).map(field).collect();
        let variable = self.choose_variable();
        let name = variable.split('[').next().unwrap_or_default();
        if self.draw_percent(75)
            && !channel.contains(name)
            && !fields.concat().replace("eval", "").contains(name)
        {
            fields[self.draw_integer_below(self.field_count) as usize] = variable;
        }
        fields.join(",")
    }

    /// Returns a send or a receive on `channel`.
    pub(super) fn generate_transfer(&self, channel: &GeneratedChannel) -> String {
        let name = self.fill_indices(&channel.path);
        let draw_queue_variant =
            |percent| channel.buffered && self.draw_feature(Feature::QueueOrder, percent);
        if self.draw_percent(55) {
            format!(
                "{name}{}{}",
                if draw_queue_variant(50) { "!!" } else { "!" },
                (0..self.field_count).map(|_| self.generate_value()).collect::<Vec<_>>().join(",")
            )
        } else {
            let operator = if draw_queue_variant(50) { "??" } else { "?" };
            let pattern = self.generate_pattern(&name);
            if draw_queue_variant(20) {
                format!("{name}{operator}<{pattern}>")
            } else {
                format!("{name}{operator}{pattern}")
            }
        }
    }

    /// Returns statements that send `channel` in a message, or that receive a channel and use it.
    pub(super) fn generate_channel_passing(&mut self, channel: &GeneratedChannel) -> Vec<String> {
        if self.draw_percent(50) {
            return vec![format!("post!{}", self.fill_indices(&channel.path))];
        }
        self.process.needs_peer = true;
        vec![
            "post?peer".into(),
            self.generate_transfer(&GeneratedChannel { path: "peer".into(), buffered: false }),
        ]
    }

    pub(super) fn generate_run(&self, worker: &SpawnableProctype) -> String {
        let channel = worker.takes_buffered.map(|buffered| {
            let candidates = self.channels.iter().find(|channel| channel.buffered == buffered);
            format!(", {}", self.fill_indices(&candidates.expect("a global was its model").path))
        });
        format!(
            "run {}({}{}){}",
            worker.name,
            self.generate_value(),
            channel.unwrap_or_default(),
            self.generate_priority_clause()
        )
    }
}
