//! Parses the nodes of a graph. A variable in a node label needs no `var` declaration.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::operands::KsOperand;
use super::{KsParser, KsSymbol};
use crate::diagnostics::Diagnostic;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::ks::lexer::KsLexer;
use crate::frontend::ks::{
    KripkeGraph, KripkeNode, KsBody, KsDocument, KsDomain, KsPrinter, KsType,
};
use crate::frontend::preprocessor::{SourceToken, TokenKind};
use crate::frontend::reader::{Identifier, TokenReader};

#[derive(Default)]
pub struct KripkeGraphBuilder {
    node_indices: HashMap<Rc<str>, usize>,
    /// References to nodes, which are resolved after all nodes are declared.
    references: Vec<(Identifier, NodeReferenceKind)>,
    /// The variables without a `var` declaration. Their domains grow with each new value.
    implicit_variables: HashSet<usize>,
    /// The Boolean variables that are true in exactly the node of the same name.
    node_propositions: HashSet<usize>,
}

enum NodeReferenceKind {
    SuccessorOf(usize),
    Initial,
    End,
}

fn is_node_name(token: &SourceToken) -> bool {
    KsParser::is_name(token) || token.kind == TokenKind::Number
}

/// Returns whether the input of `lexer` declares a node. If not, `state` is an ordinary identifier.
pub fn has_nodes(mut lexer: KsLexer) -> FrontendResult<bool> {
    let mut after_keyword = false;
    while let Some(token) = lexer.read_token()? {
        if after_keyword && !token.starts_line && is_node_name(&token) {
            return Ok(true);
        } else if token.has_text("trans") || token.has_text("program") {
            break;
        }
        after_keyword = token.has_text("state");
    }
    Ok(false)
}

impl KsParser<'_> {
    fn get_graph_builder(&mut self) -> &mut KripkeGraphBuilder {
        self.graph.get_or_insert_default()
    }

    fn get_graph_mut(&mut self) -> &mut KripkeGraph {
        let KsBody::Graph(graph) = &mut self.document.body else {
            unreachable!("a document starts as a graph")
        };
        graph
    }

    /// Declares the names of `document`, a graph read from another language, for use in formulas.
    pub(in crate::frontend) fn import_document(&mut self, document: KsDocument) {
        self.document = document;
        for (index, variable) in self.document.variables.iter().enumerate() {
            self.symbols.insert(variable.name.as_str().into(), KsSymbol::Variable(index));
        }
        for (id, names) in self.document.enumerations.iter().enumerate() {
            for (name, value) in names.iter().zip(1..) {
                self.enumerators.entry(name.as_str().into()).or_default().push((id, value));
            }
        }
        self.get_graph_builder().node_indices = self
            .get_graph_mut()
            .nodes
            .iter()
            .map(|node| node.name.as_str().into())
            .zip(0..)
            .collect();
    }

    fn parse_node_name(&mut self) -> FrontendResult<Identifier> {
        if self.get_token().kind == TokenKind::Number {
            Ok(self.consume_word())
        } else {
            self.parse_unquoted_name("the name of a state")
        }
    }

    /// Returns whether the cursor is at the next top-level item, so that a node list is empty.
    fn is_at_item_start(&self) -> bool {
        let opens_item = (self.is_at_text("state") || self.is_at_text("end"))
            && is_node_name(self.peek_token(1))
            && !self.peek_token(1).starts_line;
        !is_node_name(self.get_token()) || (opens_item && self.get_token().starts_line)
    }

    fn parse_node_names(&mut self) -> FrontendResult<Vec<Identifier>> {
        let names = |parser: &mut Self| {
            if parser.is_at_item_start() {
                Ok(Vec::new())
            } else {
                parser.parse_list(Self::parse_node_name)
            }
        };
        if self.is_at_text("{") {
            self.parse_between_delimiters(["{", "}"], names)
        } else {
            names(self)
        }
    }

    pub(super) fn parse_node(&mut self) -> FrontendResult<()> {
        let (name, node_index) = (self.parse_node_name()?, self.get_graph_mut().nodes.len());
        if let Some(first) =
            self.get_graph_builder().node_indices.insert(name.text.clone(), node_index)
        {
            let error = Diagnostic::new_error(
                name.span,
                format!("the state `{}` is declared twice", name.text),
            );
            let first = self.get_graph_mut().nodes[first].span.unwrap_or(name.span);
            return Err(error.with_related(first, "first here").into());
        }
        let span = Some(name.span);
        self.get_graph_mut().nodes.push(KripkeNode {
            name: name.text.to_string(),
            span,
            ..KripkeNode::default()
        });
        if self.is_at_text("{") {
            let mut values = self.parse_between_delimiters(["{", "}"], |parser| {
                if parser.is_at_text("}") {
                    Ok(Vec::new())
                } else {
                    parser.parse_list(Self::parse_node_label)
                }
            })?;
            values.sort_by_key(|value| value.0);
            if let Some(pair) = values.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                let variable = KsPrinter::from_document(&self.document).format_variable(pair[0].0);
                return create_error(
                    self.get_span_since(name.span),
                    format!("`{variable}` is listed twice"),
                );
            }
            self.get_graph_mut().nodes[node_index].values = values;
        }
        if self.consume_canonical_symbol("->") {
            let successors = self.parse_node_names()?.into_iter();
            self.get_graph_builder()
                .references
                .extend(successors.map(|name| (name, NodeReferenceKind::SuccessorOf(node_index))));
        }
        Ok(())
    }

    /// Parses `p`, `not p` or `v = 3`, and returns the variable index and value.
    fn parse_node_label(&mut self) -> FrontendResult<(usize, i32)> {
        let (negated, name) = (
            self.consume_canonical_symbol("!"),
            self.parse_unquoted_name("a proposition or a variable")?,
        );
        let declared_variable = self
            .symbols
            .contains_key(&name.text)
            .then(|| self.parse_variable_reference(&name))
            .transpose()?;
        let operand = (!negated && self.consume_canonical_symbol("=="))
            .then(|| self.parse_expression())
            .transpose()?;
        let kind = operand
            .as_ref()
            .map_or(Some(KsType::Boolean), |operand| self.get_operand_type(operand));
        let variable = match declared_variable {
            Some(variable) => variable,
            None => {
                let domain = match kind {
                    Some(KsType::Boolean) if !matches!(operand, Some(KsOperand::Name(_))) => {
                        KsDomain::BOOLEAN
                    }
                    Some(KsType::Number) => {
                        KsDomain { low: i32::MAX, high: i32::MIN, ..KsDomain::INT }
                    }
                    _ => self.document.add_enumeration(Vec::new()),
                };
                let variable = self.declare_implicit_variable(&name.text, domain, name.span)?;
                self.get_graph_builder().implicit_variables.insert(variable);
                variable
            }
        };
        let (domain, is_implicit) = (
            self.document.variables[variable].domain,
            self.get_graph_builder().implicit_variables.contains(&variable),
        );
        let value = match (operand, domain.kind) {
            (None, KsType::Boolean) => Some((!negated).into()),
            (None, _) => return create_error(name.span, format!("`{}` needs a value", name.text)),
            (Some(KsOperand::Name(value)), KsType::Enumeration(id)) if is_implicit => Some(
                self.find_enumerator(id, &value.text)
                    .unwrap_or_else(|| self.add_enumerator(id, &value)),
            ),
            (Some(operand), kind) => {
                let value = self.resolve_operand(operand, Some(kind))?;
                value.term.as_constant().filter(|_| {
                    value.kind == kind || (value.kind, kind) == (KsType::Number, KsType::Boolean)
                })
            }
        };
        match value {
            Some(value) if domain.contains_value(value) => Ok((variable, value)),
            Some(value) if is_implicit && domain.kind != KsType::Boolean => {
                self.document.variables[variable].domain =
                    KsDomain { low: domain.low.min(value), high: domain.high.max(value), ..domain };
                Ok((variable, value))
            }
            _ => create_error(
                self.get_span_since(name.span),
                format!("expected a constant in the domain of `{}`", name.text),
            ),
        }
    }

    /// Parses the node list after `init` if `initial`, and otherwise after `end`.
    pub(super) fn parse_marked_nodes(&mut self, initial: bool) -> FrontendResult<()> {
        if initial {
            self.initial.span = Some(self.get_previous_token().span);
        }
        let reference_kind = |name| {
            (name, if initial { NodeReferenceKind::Initial } else { NodeReferenceKind::End })
        };
        let names = self.parse_node_names()?;
        self.get_graph_builder().references.extend(names.into_iter().map(reference_kind));
        Ok(())
    }

    pub(super) fn finish_graph(&mut self) -> FrontendResult<KripkeGraph> {
        let mut graph = std::mem::take(self.get_graph_mut());
        let KripkeGraphBuilder { node_indices, references, .. } = self.get_graph_builder();
        for (name, reference_kind) in std::mem::take(references) {
            let Some(&node) = node_indices.get(&name.text) else {
                let error = Diagnostic::new_error(
                    name.span,
                    format!("the state `{}` is not declared", name.text),
                );
                return Err(error
                    .with_suggestion(&name.text, node_indices.keys().map(|candidate| &**candidate))
                    .into());
            };
            match reference_kind {
                NodeReferenceKind::SuccessorOf(source) => graph.nodes[source].successors.push(node),
                NodeReferenceKind::Initial => graph.nodes[node].is_initial = true,
                NodeReferenceKind::End => graph.nodes[node].is_valid_end = true,
            }
        }
        if !graph.nodes.iter().any(|node| node.is_initial) {
            let error = Diagnostic::new_error(
                self.initial.span.or(graph.nodes[0].span),
                "there is no initial state: S0 is empty",
            );
            return Err(error
                .with_help(format!("name at least one, as in `init {}`", graph.nodes[0].name))
                .into());
        }
        let variables = &self.document.variables;
        let has_values = |variable: &usize| variables[*variable].domain.kind != KsType::Boolean;
        let non_boolean_variables: Vec<usize> = (0..variables.len()).filter(has_values).collect();
        for node in &graph.nodes {
            let mut assigned_variables = node.values.iter().map(|value| value.0).filter(has_values);
            if let Some(&missing) = non_boolean_variables
                .iter()
                .find(|&&variable| assigned_variables.next() != Some(variable))
            {
                let variable = KsPrinter::from_document(&self.document).format_variable(missing);
                let message = format!("the state `{}` has no value for `{variable}`", node.name);
                return Err(Diagnostic::new_error(node.span, message).into());
            }
        }
        Ok(graph)
    }

    /// Declares a proposition that is true only in the node `name`. Returns its variable index, or
    /// `None` if there is no such node.
    pub(super) fn declare_node_proposition(&mut self, name: &Identifier) -> Option<usize> {
        let node = *self.graph.as_ref()?.node_indices.get(&name.text)?;
        let variable =
            self.declare_implicit_variable(&name.text, KsDomain::BOOLEAN, name.span).ok()?;
        self.get_graph_mut().nodes[node].values.push((variable, 1));
        self.get_graph_builder().node_propositions.insert(variable);
        Some(variable)
    }

    pub(super) fn is_node_proposition(&self, variable: usize) -> bool {
        self.graph.as_ref().is_some_and(|builder| builder.node_propositions.contains(&variable))
    }
}
