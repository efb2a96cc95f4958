//! Lowers structures, mtype names, channel types and the types of declarators.

use std::rc::Rc;

use super::PromelaLowering;
use super::declarations::{FLATTENING_CAUSE, MAX_BYTE_IDS};
use super::symbol_table::{
    ElementType, InitialValue, PromelaSymbol, StructureField, StructureType, VariableShape,
};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::MAX_NESTING_DEPTH;
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::syntax::{
    self, Declaration, Declarator, Identifier, Initialiser, TypeSyntax,
};
use crate::ir::{
    ChannelType, ChannelTypeId, Enumeration, EnumerationId, Expr, ScalarType, ValueNotation,
};

impl PromelaLowering<'_, '_> {
    pub fn declare_mtype_names(
        &mut self,
        subtype: Option<&Identifier>,
        names: &[Identifier],
    ) -> FrontendResult<()> {
        let id = subtype.map_or(EnumerationId(0), |subtype| self.intern_subtype(subtype));
        for name in names.iter().rev() {
            let declared_names = &mut self.model[id].names;
            if declared_names.len() == MAX_BYTE_IDS {
                return create_error(
                    name.span,
                    format!("an mtype has at most {MAX_BYTE_IDS} names"),
                );
            }
            declared_names.push(name.text.to_string());
            let symbol = PromelaSymbol::Constant(declared_names.len() as i32);
            self.recover_from_error(|this| this.symbols.declare_name(name, symbol))?;
        }
        Ok(())
    }

    fn intern_subtype(&mut self, name: &Identifier) -> EnumerationId {
        *self.subtypes.entry(name.text.clone()).or_insert_with(|| {
            self.model.enumerations.push(Enumeration::default());
            EnumerationId(self.model.enumerations.len() - 1)
        })
    }

    pub fn lower_typedef(
        &mut self,
        name: &Identifier,
        declarations: &[Declaration],
    ) -> FrontendResult<()> {
        let mut structure = StructureType { name: name.text.clone(), ..StructureType::default() };
        for declaration in declarations {
            for declarator in &declaration.variables {
                let (shape, initial) = self.lower_declarator(&declaration.kind, declarator)?;
                let Identifier { text, span } = &declarator.name;
                if structure.field_indices.insert(text.clone(), structure.fields.len()).is_some() {
                    return create_error(
                        *span,
                        format!("`{}` has two fields named `{text}`", name.text),
                    );
                }
                let (variables, depth) = shape.get_structure().map_or((1, 0), |inner_structure| {
                    (inner_structure.variable_count, inner_structure.depth)
                });
                let offset = structure.variable_count;
                structure.variable_count += variables;
                structure.depth = structure.depth.max(depth + 1);
                structure.cell_count = structure.cell_count.saturating_add(shape.count_cells());
                structure.fields.push(StructureField {
                    name: text.clone(),
                    shape,
                    initial,
                    offset,
                });
            }
        }
        if structure.depth > MAX_NESTING_DEPTH {
            let message = format!("structures nest over {MAX_NESTING_DEPTH} deep");
            return self.diagnostics.report_fatal_error(name.span, message);
        }
        self.check_cells(structure.cell_count, name.span)?;
        if self.structures.insert(name.text.clone(), structure.into()).is_some() {
            return create_error(
                name.span,
                format!("the structure `{}` is already defined", name.text),
            );
        }
        Ok(())
    }

    /// Returns the shape and initial value of `declarator`. After an error it returns placeholders,
    /// so that uses of the name cause no further errors.
    pub fn lower_declarator(
        &mut self,
        kind: &TypeSyntax,
        declarator: &Declarator,
    ) -> FrontendResult<(VariableShape, InitialValue)> {
        let element = self.recover_from_error(|this| {
            this.lower_element_type(kind, declarator.width.as_ref(), declarator.name.span)
        })?;
        let element = element.unwrap_or(ElementType::Scalar(ScalarType::INT));
        let mut shape = VariableShape { element, length: None };
        if let Some(length) = &declarator.length {
            let length = self.recover_from_error(|this| {
                this.evaluate_bounded_constant(length, 1..=i32::MAX, "an array's length")
            })?;
            shape.length = Some(length.unwrap_or(1));
        }
        let initial = match &declarator.initialiser {
            Some(syntax) => self.recover_from_error(|this| {
                this.lower_initialiser(syntax, &shape, &declarator.name)
            })?,
            None => None,
        };
        Ok((shape, initial.unwrap_or(InitialValue::Value(Expr::Constant(0)))))
    }

    fn lower_element_type(
        &mut self,
        kind: &TypeSyntax,
        width: Option<&syntax::ExprSyntax>,
        span: Span,
    ) -> FrontendResult<ElementType> {
        let with_notation = |scalar, shown_as| ScalarType { notation: shown_as, ..scalar };
        Ok(ElementType::Scalar(match (kind, width) {
            (TypeSyntax::Unsigned, Some(width)) => ScalarType::with_bit_count(
                self.evaluate_bounded_constant(width, 1..=32, "a width")? as u8,
                false,
            ),
            (TypeSyntax::Unsigned, None) => {
                return create_error(span, "`unsigned` needs a width: `unsigned x : 3`");
            }
            (_, Some(width)) => return create_error(width.span, "only an `unsigned` has a width"),
            (TypeSyntax::Bit, _) => ScalarType::BIT,
            (TypeSyntax::Bool, _) => with_notation(ScalarType::BIT, ValueNotation::Boolean),
            (TypeSyntax::Byte, _) => ScalarType::BYTE,
            (TypeSyntax::Short, _) => ScalarType::SHORT,
            (TypeSyntax::Int, _) => ScalarType::INT,
            (TypeSyntax::Channel, _) => {
                with_notation(ScalarType::BYTE, ValueNotation::ChannelDeclaration)
            }
            (TypeSyntax::Mtype(subtype), _) => {
                let id =
                    subtype.as_ref().map_or(EnumerationId(0), |name| self.intern_subtype(name));
                with_notation(ScalarType::BYTE, ValueNotation::Enumeration(id))
            }
            (TypeSyntax::Structure(name), _) => {
                return match self.structures.get(&name.text) {
                    Some(structure) => Ok(ElementType::Structure(Rc::clone(structure))),
                    None => create_error(
                        name.span,
                        format!("`{}` is used before it is complete", name.text),
                    ),
                };
            }
        }))
    }

    fn lower_initialiser(
        &mut self,
        syntax: &Initialiser,
        shape: &VariableShape,
        name: &Identifier,
    ) -> FrontendResult<InitialValue> {
        let ElementType::Scalar(scalar) = shape.element else {
            let warning =
                Diagnostic::new_warning(name.span, "a structure's initialiser has no effect");
            self.diagnostics.report_diagnostic(
                warning.with_help("give its fields their values in the `typedef`"),
            );
            return Ok(InitialValue::Value(Expr::Constant(0)));
        };
        match syntax {
            Initialiser::Value(value) => self.lower_expression(value).map(InitialValue::Value),
            Initialiser::List(values) => {
                let Some(length) = shape.length else {
                    return create_error(
                        name.span,
                        format!(
                            "`{}` is not an array, so it cannot have an initialiser list",
                            name.text
                        ),
                    );
                };
                if let Some(extra_value) = values.get(length) {
                    self.diagnostics.report_warning(
                        extra_value.span,
                        format!("`{}` has only {length} elements", name.text),
                    );
                }
                self.lower_expressions(values).map(InitialValue::List)
            }
            Initialiser::Channel { .. } if scalar.notation != ValueNotation::ChannelDeclaration => {
                create_error(name.span, format!("`{}` is not a `chan`", name.text))
            }
            Initialiser::Channel { capacity, fields } => {
                self.lower_channel_type(capacity, fields).map(InitialValue::Channel)
            }
        }
    }

    fn lower_channel_type(
        &mut self,
        capacity: &syntax::ExprSyntax,
        types: &[(TypeSyntax, Span)],
    ) -> FrontendResult<ChannelTypeId> {
        let capacity =
            self.evaluate_bounded_constant(capacity, 0..=i32::MAX, "a channel's capacity")?;
        let mut fields = Vec::new();
        for (kind, span) in types {
            let shape = VariableShape {
                element: self.lower_element_type(kind, None, *span)?,
                length: None,
            };
            self.check_cells(fields.len() + shape.count_cells(), *span)?;
            let depth = shape.get_structure().map_or(1, |structure| structure.depth);
            self.diagnostics.consume_copy_budget(
                shape.count_cells() * depth,
                *span,
                FLATTENING_CAUSE,
            )?;
            append_scalars(&shape, &mut fields);
        }
        // SPIN stores a message of a single bit in a whole byte.
        if let [only @ ScalarType { bit_count: 1, .. }] = &mut fields[..] {
            only.bit_count = 8;
        }
        Ok(*self.channel_types.entry(ChannelType { capacity, fields }).or_insert_with_key(
            |format| {
                self.model.channel_types.push(format.clone());
                ChannelTypeId(self.model.channel_types.len() - 1)
            },
        ))
    }
}

fn append_scalars(shape: &VariableShape, scalars: &mut Vec<ScalarType>) {
    for _ in 0..shape.length.unwrap_or(1) {
        match &shape.element {
            ElementType::Scalar(scalar) => scalars.push(*scalar),
            ElementType::Structure(structure) => {
                structure.fields.iter().for_each(|field| append_scalars(&field.shape, scalars));
            }
        }
    }
}
