//! Lowers declarations to variables, channels and their initializing actions.

use super::PromelaLowering;
use super::symbol_table::{ElementType, InitialValue, PromelaSymbol, VariableShape};
use crate::diagnostics::Span;
use crate::frontend::MAX_CELLS;
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::promela::flow::{FlowStep, Fragment};
use crate::frontend::promela::syntax::{Declaration, Identifier};
use crate::ir::{
    Action, ChannelDeclaration, ChannelType, Expr, LValue, ScalarType, Variable, VariableId,
};

/// The maximum number of channels, and of mtype names. Each value is a non-zero byte.
pub const MAX_BYTE_IDS: usize = 255;
pub const FLATTENING_CAUSE: &str = "its structures and arrays are flattened";

impl PromelaLowering<'_, '_> {
    /// Declares the variables of `declaration`. If `follows_statement`, returns an initializing
    /// step for each.
    pub fn lower_declaration(
        &mut self,
        declaration: &Declaration,
        follows_statement: bool,
    ) -> FrontendResult<Vec<Fragment>> {
        let mut fragments = Vec::new();
        for declarator in &declaration.variables {
            let Identifier { span, .. } = declarator.name;
            let (shape, initial) = self.lower_declarator(&declaration.kind, declarator)?;
            let is_channel = matches!(initial, InitialValue::Channel(_));
            let mut actions = Vec::new();
            let first = self.declare_variable(&declarator.name, &shape, &initial, &mut actions)?;
            if declaration.hidden && self.get_owner().is_some() {
                self.diagnostics
                    .report_warning(span, "only a global can be `hidden`; this local is stored");
            } else if declaration.hidden {
                let variables = first.0..self.model.variables.len();
                self.hidden.extend(variables.map(|id| (VariableId(id), span)));
            }
            if follows_statement && !is_channel {
                let assigned = if shape.get_structure().is_none() {
                    std::mem::take(&mut actions)
                } else {
                    Vec::new()
                };
                fragments.push(
                    self.add_step(FlowStep::from_actions(assigned), declarator.source.clone()),
                );
            }
            actions.retain(|action| {
                !matches!(
                    action,
                    Action::Assign(_, Expr::Constant(0)) | Action::Fill(_, Expr::Constant(0))
                )
            });
            match self.get_owner() {
                Some(process_type) => self.model[process_type].setup.append(&mut actions),
                None => self.model.setup.append(&mut actions),
            }
        }
        Ok(fragments)
    }

    /// Declares the variable `name`, and appends its initialization to `actions`. Returns its first
    /// IR variable.
    pub fn declare_variable(
        &mut self,
        name: &Identifier,
        shape: &VariableShape,
        initial: &InitialValue,
        actions: &mut Vec<Action>,
    ) -> FrontendResult<VariableId> {
        let first = VariableId(self.model.variables.len());
        self.add_cells(shape.count_cells(), name.span)?;
        let mut field_path =
            FieldPath { name: name.text.to_string(), dimensions: Vec::new(), span: name.span };
        self.flatten_variable(&mut field_path, shape, initial, actions)?;
        let symbol = PromelaSymbol::Variable(first, shape.clone());
        if let Some(process_type) = self.get_owner() {
            self.proctypes[process_type.0]
                .locals
                .entry(name.text.clone())
                .or_insert(symbol.clone());
        }
        self.recover_from_error(|this| this.symbols.declare_name(name, symbol))?;
        Ok(first)
    }

    /// Adds and returns a scalar variable that the model's text does not declare.
    pub fn add_internal_variable(&mut self, name: &str, scalar: ScalarType) -> VariableId {
        self.add_variable(name, scalar, Vec::new())
    }

    fn add_variable(
        &mut self,
        name: &str,
        scalar: ScalarType,
        dimensions: Vec<usize>,
    ) -> VariableId {
        let (name, owner) = (name.to_string(), self.get_owner());
        self.model.variables.push(Variable {
            name,
            scalar_type: scalar,
            dimensions,
            owner,
            is_transient: false,
        });
        VariableId(self.model.variables.len() - 1)
    }

    fn flatten_variable(
        &mut self,
        field_path: &mut FieldPath,
        shape: &VariableShape,
        initial: &InitialValue,
        actions: &mut Vec<Action>,
    ) -> FrontendResult<()> {
        let outer_dimensions = field_path.dimensions.len();
        if let Some(length) = shape.length {
            field_path.name.push_str("[]");
            field_path.dimensions.push(length);
        }
        match &shape.element {
            &ElementType::Scalar(scalar) => {
                self.diagnostics.consume_copy_budget(
                    2 + field_path.name.len() / 8,
                    field_path.span,
                    FLATTENING_CAUSE,
                )?;
                // SPIN stores each element of a bit array in a whole byte.
                let bits = if scalar.bit_count == 1 && shape.length.is_some() {
                    8
                } else {
                    scalar.bit_count
                };
                let scalar = ScalarType { bit_count: bits, ..scalar };
                let id = self.add_variable(&field_path.name, scalar, field_path.dimensions.clone());
                self.initialise_variable(id, initial, field_path.span, actions)?;
            }
            ElementType::Structure(structure) => {
                let prefix = field_path.name.len();
                for field in &structure.fields {
                    field_path.name.truncate(prefix);
                    field_path.name.extend([".", &field.name]);
                    self.diagnostics.consume_copy_budget(1, field_path.span, FLATTENING_CAUSE)?;
                    self.flatten_variable(field_path, &field.shape, &field.initial, actions)?;
                }
            }
        }
        field_path.dimensions.truncate(outer_dimensions);
        Ok(())
    }

    fn initialise_variable(
        &mut self,
        id: VariableId,
        initial: &InitialValue,
        span: Span,
        actions: &mut Vec<Action>,
    ) -> FrontendResult<()> {
        let Variable { name, dimensions, .. } = self.model[id].clone();
        let cells =
            (0..self.model[id].count_cells()).map(|cell| compute_indices(cell, &dimensions));
        let create_lvalue = |indices: &[usize]| LValue {
            indices: indices.iter().map(|&index| Expr::Constant(index as i32)).collect(),
            ..LValue::from_scalar(id)
        };
        match initial {
            InitialValue::Value(value) => {
                let value = self.copy_expression(value, span)?;
                self.check_truncation(id, &value, span);
                if !dimensions.is_empty() {
                    actions.push(Action::Fill(id, value));
                    return Ok(());
                }
                if let Expr::Constant(constant) = value {
                    self.declared_values.insert(id, constant);
                }
                actions.push(Action::Assign(LValue::from_scalar(id), value));
            }
            InitialValue::List(values) => {
                for indices in cells {
                    let position = indices.last().map_or(0, |&last| last.min(values.len() - 1));
                    self.diagnostics.consume_copy_budget(indices.len(), span, FLATTENING_CAUSE)?;
                    actions.push(Action::Assign(
                        create_lvalue(&indices),
                        self.copy_expression(&values[position], span)?,
                    ));
                }
            }
            &InitialValue::Channel(channel_type) => {
                self.declared_channel_types.insert(id, channel_type);
                for indices in cells {
                    let name = indices.iter().fold(name.clone(), |name, index| {
                        name.replacen("[]", &format!("[{index}]"), 1)
                    });
                    let number =
                        self.add_channel(ChannelDeclaration { name, channel_type }, span)?;
                    actions.push(Action::Assign(create_lvalue(&indices), number));
                }
            }
        }
        Ok(())
    }

    /// Adds `channel` to the current scope, and returns the expression for its id.
    fn add_channel(&mut self, channel: ChannelDeclaration, span: Span) -> FrontendResult<Expr> {
        let ChannelType { capacity, fields } = &self.model[channel.channel_type];
        self.add_cells(capacity.saturating_mul(fields.len()), span)?;
        let (channels, number): (_, fn(usize) -> Expr) = match self.get_owner() {
            Some(process_type) => (&mut self.model[process_type].channels, Expr::LocalChannel),
            None => (&mut self.model.channels, Expr::GlobalChannel),
        };
        if channels.len() == MAX_BYTE_IDS {
            return self
                .diagnostics
                .report_fatal_error(span, format!("at most {MAX_BYTE_IDS} channels can exist"));
        }
        channels.push(channel);
        Ok(number(channels.len() - 1))
    }

    fn add_cells(&mut self, cells: usize, span: Span) -> FrontendResult<()> {
        let owner = self.get_owner();
        let total = self.cell_counts.entry(owner).or_default();
        *total = total.saturating_add(cells);
        let total = *total;
        self.check_cells(total, span)
    }

    pub fn check_cells(&mut self, cells: usize, span: Span) -> FrontendResult<()> {
        if cells > MAX_CELLS {
            let message = format!(
                "too large: {cells} values exceed the limit of {MAX_CELLS} for the globals or one process"
            );
            return self.diagnostics.report_fatal_error(span, message);
        }
        Ok(())
    }

    /// Warns if `value` is a constant that the variable `id` truncates. Negative constants are
    /// exempt: they are a common way to set all bits.
    pub fn check_truncation(&mut self, id: VariableId, value: &Expr, span: Span) {
        let Variable { name, scalar_type: scalar, .. } = &self.model[id];
        if let &Expr::Constant(value @ 1..) = value
            && scalar.truncate_value(value) != value
        {
            let stored_value = scalar.truncate_value(value);
            let message =
                format!("{value} does not fit in `{name}`; the stored value is {stored_value}");
            self.warn_if_executed(span, message);
        }
    }
}

/// The field that is currently being flattened.
struct FieldPath {
    name: String,
    dimensions: Vec<usize>,
    span: Span,
}

fn compute_indices(mut cell: usize, dimensions: &[usize]) -> Vec<usize> {
    let mut indices = vec![0; dimensions.len()];
    for (index, length) in indices.iter_mut().zip(dimensions).rev() {
        (*index, cell) = (cell % length, cell / length);
    }
    indices
}
