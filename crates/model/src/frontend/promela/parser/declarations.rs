//! Parses declarations of variables, structures and mtype names.

use super::PromelaParser;
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::promela::syntax::{
    Declaration, Declarator, Identifier, Initialiser, TopLevelItem, TypeSyntax,
};
use crate::frontend::reader::TokenReader;

impl PromelaParser<'_, '_> {
    pub fn is_at_declaration(&self) -> bool {
        match self.get_text() {
            "hidden" | "show" | "local" | "bit" | "bool" | "byte" | "pid" | "short" | "int"
            | "unsigned" | "chan" | "mtype" => true,
            name => self.typedefs.contains(name) && Self::is_name(self.peek_token(1)),
        }
    }

    pub fn is_at_mtype_names(&self) -> bool {
        let after = self.peek_token(if self.peek_token(1).has_text(":") { 3 } else { 1 });
        self.is_at_text("mtype") && (after.has_text("=") || after.has_text("{"))
    }

    pub fn parse_mtype_names(&mut self) -> FrontendResult<TopLevelItem> {
        self.consume_token();
        let subtype = self.parse_subtype()?;
        self.try_consume_text("=");
        let opening = self.expect_text("{")?;
        let mut names = vec![self.parse_name("a name")?];
        while self.is_at_text(",") || self.is_at_name() {
            if !self.try_consume_text(",") {
                names.push(self.consume_word());
            }
        }
        self.expect_closing_text("}", opening)?;
        self.globals.extend(names.iter().map(|name| name.text.clone()));
        Ok(TopLevelItem::Mtype { subtype, names })
    }

    fn parse_subtype(&mut self) -> FrontendResult<Option<Identifier>> {
        self.try_consume_text(":").then(|| self.parse_name("the name of an mtype")).transpose()
    }

    pub fn parse_typedef(&mut self) -> FrontendResult<TopLevelItem> {
        self.consume_token();
        let name = self.parse_name("the name of the structure")?;
        self.typedefs.insert(name.text.clone());
        self.expect_text("{")?;
        if self.is_at_text("}") {
            return Err(self.create_unexpected_error("a field"));
        }
        let fields = self.parse_declarations_until("}")?;
        self.consume_token();
        Ok(TopLevelItem::Typedef(name, fields))
    }

    /// Parses fields or parameters up to `terminator`, which is not consumed.
    pub fn parse_declarations_until(
        &mut self,
        terminator: &str,
    ) -> FrontendResult<Vec<Declaration>> {
        let mut declarations = Vec::new();
        while !self.is_at_text(terminator) {
            declarations.push(self.parse_declaration()?);
            if !self.is_at_text(terminator)
                && !self.is_at_text(";")
                && !self.get_token().starts_line
            {
                return Err(self.create_unexpected_error(&format!("`;` or `{terminator}`")));
            }
            while self.try_consume_text(";") {}
        }
        Ok(declarations)
    }

    pub fn parse_declaration(&mut self) -> FrontendResult<Declaration> {
        let hidden = self.is_at_text("hidden");
        if matches!(self.get_text(), "hidden" | "show" | "local") {
            self.consume_token();
        }
        let start = self.cursor.index;
        let kind = self.parse_type()?;
        let type_text = self.get_text_since(start);
        let variables = self.parse_list(|parser| {
            if parser.get_previous_token().has_text(",") && parser.is_at_declaration() {
                let error = parser.create_unexpected_error("a name");
                return Err(error.with_help("put `;` between declarations, not `,`").into());
            }
            let mut declarator = parser.parse_declarator()?;
            declarator.source.text = format!("{type_text:.40} {}", declarator.source.text);
            Ok(declarator)
        })?;
        Ok(Declaration { hidden, kind, variables })
    }

    fn parse_type(&mut self) -> FrontendResult<TypeSyntax> {
        let kind = match self.get_text() {
            "bit" => TypeSyntax::Bit,
            "bool" => TypeSyntax::Bool,
            "byte" | "pid" => TypeSyntax::Byte,
            "short" => TypeSyntax::Short,
            "int" => TypeSyntax::Int,
            "unsigned" => TypeSyntax::Unsigned,
            "chan" => TypeSyntax::Channel,
            "mtype" => {
                self.consume_token();
                return Ok(TypeSyntax::Mtype(self.parse_subtype()?));
            }
            name if self.typedefs.contains(name) => {
                return Ok(TypeSyntax::Structure(self.consume_word()));
            }
            _ => return Err(self.add_spelling_suggestion(*self.create_unexpected_error("a type"))),
        };
        self.consume_token();
        Ok(kind)
    }

    fn parse_declarator(&mut self) -> FrontendResult<Declarator> {
        let start = self.cursor.index;
        let name = self.parse_name("a name")?;
        let length = self.parse_index()?;
        if self.is_at_text("[") {
            let help = "an array has one dimension; for more, use a `typedef` that holds an array";
            return Err(self.create_unexpected_error("`;`").with_help(help).into());
        }
        let width = self.try_consume_text(":").then(|| self.parse_operand()).transpose()?;
        let initialiser =
            self.try_consume_text("=").then(|| self.parse_initialiser()).transpose()?;
        Ok(Declarator { name, length, width, initialiser, source: self.get_source_since(start) })
    }

    fn parse_initialiser(&mut self) -> FrontendResult<Initialiser> {
        if let Some(capacity) = self.parse_index()? {
            self.expect_text("of")?;
            let fields = self.parse_braced_list(|parser| {
                let span = parser.get_span();
                Ok((parser.parse_type()?, span))
            })?;
            Ok(Initialiser::Channel { capacity, fields })
        } else if self.is_at_text("{") {
            self.parse_braced_list(Self::parse_expression).map(Initialiser::List)
        } else {
            self.parse_expression().map(Initialiser::Value)
        }
    }

    fn parse_braced_list<T>(
        &mut self,
        parse_item: impl FnMut(&mut Self) -> FrontendResult<T>,
    ) -> FrontendResult<Vec<T>> {
        self.parse_between_delimiters(["{", "}"], |parser| parser.parse_list(parse_item))
    }
}
