//! Constants, variables with their domains, and named propositions.

use super::operands::TypedTerm;
use super::{KsParser, KsSymbol};
use crate::diagnostics::Span;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::ks::{KsDefinition, KsDomain, KsTerm, KsType, KsVariable, MAX_VARIABLES};
use crate::frontend::reader::{Identifier, TokenReader};

impl KsParser<'_> {
    pub(super) fn declare_symbol(
        &mut self,
        name: &Identifier,
        symbol: KsSymbol,
    ) -> FrontendResult<()> {
        match self.symbols.insert(name.text.clone(), symbol) {
            Some(_) => create_error(name.span, format!("`{}` is declared twice", name.text)),
            None => Ok(()),
        }
    }

    /// Parses a name followed by `=` or `:=`, and returns the name.
    fn parse_defined_name(&mut self) -> FrontendResult<Identifier> {
        let name = self.parse_unquoted_name("a name")?;
        if self.try_consume_text("=") || self.try_consume_text(":=") {
            Ok(name)
        } else {
            Err(self.create_unexpected_error("`=`"))
        }
    }

    pub(super) fn parse_constant_declaration(&mut self) -> FrontendResult<()> {
        let (name, declared_value) = (self.parse_defined_name()?, self.parse_constant_integer()?);
        let value = self.overrides.remove(&*name.text).unwrap_or(declared_value);
        self.document.constants.push((name.text.to_string(), value));
        self.declare_symbol(
            &name,
            KsSymbol::Value(TypedTerm::new_leaf(
                KsTerm::from_number(value),
                KsType::Number,
                name.span,
            )),
        )
    }

    pub(super) fn parse_definition(&mut self) -> FrontendResult<()> {
        let (name, operand) = (self.parse_defined_name()?, self.parse_expression()?);
        let value = self.resolve_operand(operand, None)?;
        self.add_definition(&name, value)
    }

    pub(super) fn add_definition(
        &mut self,
        name: &Identifier,
        value: TypedTerm,
    ) -> FrontendResult<()> {
        let (term, kind) = (value.term.clone(), value.kind);
        self.document.definitions.push(KsDefinition { name: name.text.to_string(), term, kind });
        self.declare_symbol(name, KsSymbol::Value(value))
    }

    pub(super) fn parse_variable_declaration(&mut self) -> FrontendResult<()> {
        let names = self.parse_list(|parser| {
            let name = parser.parse_unquoted_name("the name of a variable")?;
            let length = parser
                .is_at_text("[")
                .then(|| parser.parse_between_delimiters(["[", "]"], Self::parse_constant_integer));
            Ok((name, length.transpose()?))
        })?;
        if !self.consume_canonical_symbol("in") {
            self.expect_text(":")?;
        }
        let domain = self.parse_domain()?;
        for (name, length) in names {
            let (first, count) =
                (self.document.variables.len(), length.unwrap_or(1).max(0) as usize);
            if count == 0 {
                return create_error(name.span, "an array needs at least one element");
            } else if first + count > MAX_VARIABLES && (self.graph.is_none() || length.is_some()) {
                return create_error(
                    name.span,
                    format!("there are more than {MAX_VARIABLES} variables"),
                );
            }
            self.document.variables.extend((0..count).map(|index| KsVariable {
                name: name.text.to_string(),
                index: length.map(|_| index),
                domain,
                span: Some(name.span),
            }));
            let array = KsSymbol::Array { first, length: count };
            self.declare_symbol(
                &name,
                if length.is_some() { array } else { KsSymbol::Variable(first) },
            )?;
        }
        Ok(())
    }

    fn parse_domain(&mut self) -> FrontendResult<KsDomain> {
        let start = self.get_span();
        let (low, high) = if self.try_consume_text("bool") {
            return Ok(KsDomain::BOOLEAN);
        } else if self.consume_canonical_symbol("int") {
            return Ok(KsDomain::INT);
        } else if !self.is_at_text("{") {
            if self.is_at_name() && !self.symbols.contains_key(self.get_text()) {
                return Err(self.create_unexpected_error(
                    "`bool`, `int`, a range such as `0..3`, or names in braces",
                ));
            }
            self.parse_range()?
        } else if Self::is_name(self.peek_token(1)) {
            let names = self.parse_between_delimiters(["{", "}"], |parser| {
                parser.parse_list(|parser| parser.parse_unquoted_name("a name"))
            })?;
            return self.declare_enumeration(&names);
        } else {
            let mut values = self.parse_between_delimiters(["{", "}"], |parser| {
                parser.parse_list(Self::parse_constant_integer)
            })?;
            values.sort_unstable();
            if values.windows(2).any(|pair| pair[0].abs_diff(pair[1]) > 1) {
                return create_error(
                    self.get_span_since(start),
                    "the numbers of a domain must be consecutive",
                );
            }
            (values[0], values[values.len() - 1])
        };
        if low > high {
            return create_error(
                self.get_span_since(start),
                format!("the range {low}..{high} is empty"),
            );
        }
        Ok(KsDomain { kind: KsType::Number, low, high })
    }

    pub(super) fn parse_range(&mut self) -> FrontendResult<(i32, i32)> {
        let low = self.parse_constant_integer()?;
        self.expect_text("..")?;
        Ok((low, self.parse_constant_integer()?))
    }

    /// Returns the enumeration domain of `names`, reusing an earlier enumeration with the same
    /// list.
    pub(super) fn declare_enumeration(&mut self, names: &[Identifier]) -> FrontendResult<KsDomain> {
        let candidates = self.enumerators.get(&names[0].text).map_or(&[][..], Vec::as_slice);
        let is_same = |id: &usize| {
            let enumerator_names = self.document.enumerations[*id].iter().map(String::as_str);
            enumerator_names.eq(names.iter().map(|name| &*name.text))
        };
        if let Some(id) = candidates.iter().map(|candidate| candidate.0).find(is_same) {
            return Ok(KsDomain {
                kind: KsType::Enumeration(id),
                low: 1,
                high: names.len() as i32,
            });
        }
        let (id, domain) =
            (self.document.enumerations.len(), self.document.add_enumeration(Vec::new()));
        for name in names {
            if self.find_enumerator(id, &name.text).is_some() {
                return create_error(name.span, format!("`{}` is listed twice", name.text));
            }
            self.add_enumerator(id, name);
        }
        Ok(KsDomain { high: names.len() as i32, ..domain })
    }

    pub(super) fn find_enumerator(&self, enumeration: usize, name: &str) -> Option<i32> {
        let entries = self.enumerators.get(name)?;
        entries.iter().rfind(|entry| entry.0 == enumeration).map(|entry| entry.1)
    }

    pub(super) fn add_enumerator(&mut self, enumeration: usize, name: &Identifier) -> i32 {
        let names = &mut self.document.enumerations[enumeration];
        names.push(name.text.to_string());
        self.enumerators
            .entry(name.text.clone())
            .or_default()
            .push((enumeration, names.len() as i32));
        names.len() as i32
    }

    /// Declares the variable `text`, which has no `var` declaration, and returns its index.
    pub(super) fn declare_implicit_variable(
        &mut self,
        text: &str,
        domain: KsDomain,
        span: Span,
    ) -> FrontendResult<usize> {
        let variable = self.document.add_variable(text.into(), domain);
        self.document.variables[variable].span = Some(span);
        self.declare_symbol(&Identifier { text: text.into(), span }, KsSymbol::Variable(variable))
            .map(|()| variable)
    }
}
