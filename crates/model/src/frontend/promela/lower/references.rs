//! Resolves a path such as `grid[i].row` to lvalues.

use super::PromelaLowering;
use super::declarations::FLATTENING_CAUSE;
use super::symbol_table::{ElementType, PREDEFINED, PromelaSymbol, VariableShape};
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::syntax::{Identifier, PathSegment, RemoteProcess, VariablePath};
use crate::ir::{Expr, LValue, ProcessRef, ScalarType, ValueNotation, VariableId, count_nodes};

/// A variable, or an element or field of a variable.
pub struct VariableReference {
    /// The first IR variable, with the indices resolved so far.
    pub lvalue: LValue,
    pub shape: VariableShape,
}

impl PromelaLowering<'_, '_> {
    pub fn resolve_process_reference(
        &mut self,
        remote: &RemoteProcess,
    ) -> FrontendResult<ProcessRef> {
        let process_type = self.find_process_type(&remote.name)?;
        let pid =
            remote.index.as_ref().map(|pid| self.lower_expression(pid)).transpose()?.map(Box::new);
        Ok(ProcessRef { process_type, pid })
    }

    pub fn resolve_reference(&mut self, path: &VariablePath) -> FrontendResult<VariableReference> {
        let process = path
            .process
            .as_ref()
            .map(|remote| self.resolve_process_reference(remote))
            .transpose()?;
        let head = path.get_first_name();
        let PromelaSymbol::Variable(variable, shape) =
            self.resolve_symbol(head, process.as_ref())?
        else {
            return create_error(
                head.span,
                format!("`{}` is an mtype name, not a variable", head.text),
            );
        };
        let mut reference =
            VariableReference { lvalue: LValue { variable, indices: Vec::new(), process }, shape };
        self.apply_index(&mut reference, &path.segments[0])?;
        for pair in path.segments.windows(2) {
            select_field(&mut reference, &pair[0].name, &pair[1].name)?;
            self.apply_index(&mut reference, &pair[1])?;
        }
        Ok(reference)
    }

    fn resolve_symbol(
        &self,
        name: &Identifier,
        process: Option<&ProcessRef>,
    ) -> FrontendResult<PromelaSymbol> {
        let owner = process.map(|process| process.process_type).or(self.get_owner());
        if &*name.text == "_priority"
            && let Some(priority) = owner.and_then(|owner| self.model[owner].priority)
        {
            return Ok(PromelaSymbol::Variable(
                priority,
                VariableShape::from_scalar(ScalarType::BYTE),
            ));
        }
        if PREDEFINED.contains(&&*name.text) {
            return create_error(name.span, format!("`{}` cannot be used in this way", name.text));
        }
        let Some(&ProcessRef { process_type, .. }) = process else {
            return self
                .symbols
                .get_symbol(&name.text)
                .cloned()
                .ok_or_else(|| self.symbols.create_undeclared_error(name).into());
        };
        let locals = &self.proctypes[process_type.0].locals;
        locals.get(&name.text).cloned().ok_or_else(|| {
            let message =
                format!("`{}` has no variable `{}`", self.model[process_type].name, name.text);
            let local_names = locals.keys().map(|candidate| &**candidate);
            Diagnostic::new_error(name.span, message)
                .with_suggestion(&name.text, local_names)
                .into()
        })
    }

    fn apply_index(
        &mut self,
        reference: &mut VariableReference,
        segment: &PathSegment,
    ) -> FrontendResult<()> {
        let Some(syntax) = &segment.index else { return Ok(()) };
        let (index, name) = (self.lower_expression(syntax)?, &segment.name);
        match (reference.shape.length.take(), index) {
            // SPIN treats a scalar as an array of one element.
            (None, Expr::Constant(0)) => {}
            (None, _) => {
                return create_error(name.span, format!("`{}` is not an array", name.text));
            }
            (Some(length), index) => {
                if let Expr::Constant(value) = index
                    && !(0..length).contains(&(value as usize))
                {
                    let message = format!(
                        "index {value} is out of bounds for `{}`, which has {length} elements",
                        name.text
                    );
                    self.warn_if_executed(syntax.span, message);
                }
                reference.lvalue.indices.reserve_exact(1);
                reference.lvalue.indices.push(index);
            }
        }
        Ok(())
    }

    /// Returns the scalar lvalue that `path` denotes.
    pub fn resolve_lvalue(&mut self, path: &VariablePath) -> FrontendResult<LValue> {
        let VariableReference { lvalue, shape } = self.resolve_element_reference(path)?;
        let Identifier { text, span } = get_last_name(path);
        match shape.element {
            ElementType::Scalar(_) => Ok(lvalue),
            ElementType::Structure(_) => {
                create_error(*span, format!("`{text}` is a structure; name a field"))
            }
        }
    }

    /// Returns the lvalues of the scalar or structure `path`, in message field order.
    pub fn resolve_lvalues(&mut self, path: &VariablePath) -> FrontendResult<Vec<LValue>> {
        let reference = self.resolve_element_reference(path)?;
        self.list_lvalues(reference, path.get_first_name().span)
    }

    pub fn list_lvalues(
        &mut self,
        reference: VariableReference,
        span: Span,
    ) -> FrontendResult<Vec<LValue>> {
        let VariableReference { mut lvalue, shape } = reference;
        if let Some(structure) = shape.get_structure() {
            let cell_size = count_nodes(lvalue.get_operands()) + 1 + structure.depth;
            self.diagnostics.consume_copy_budget(
                structure.cell_count.saturating_mul(cell_size),
                span,
                FLATTENING_CAUSE,
            )?;
        }
        let mut lvalues = Vec::new();
        append_cells(&mut lvalue, &shape, &mut lvalues);
        Ok(lvalues)
    }

    fn resolve_element_reference(
        &mut self,
        path: &VariablePath,
    ) -> FrontendResult<VariableReference> {
        let reference = self.resolve_reference(path)?;
        require_index(&reference, get_last_name(path))?;
        Ok(reference)
    }

    /// Returns the lvalue of `path`, which must be a channel variable.
    pub fn resolve_channel(&mut self, path: &VariablePath) -> FrontendResult<LValue> {
        let lvalue = self.resolve_lvalue(path)?;
        if self.model[lvalue.variable].scalar_type.notation != ValueNotation::ChannelDeclaration {
            let Identifier { text, span } = get_last_name(path);
            return create_error(*span, format!("`{text}` is not a channel"));
        }
        Ok(lvalue)
    }
}

fn get_last_name(path: &VariablePath) -> &Identifier {
    &path.segments[path.segments.len() - 1].name
}

fn require_index(reference: &VariableReference, name: &Identifier) -> FrontendResult<()> {
    match reference.shape.length {
        Some(_) => {
            create_error(name.span, format!("`{}` is an array, and needs an index", name.text))
        }
        None => Ok(()),
    }
}

fn select_field(
    reference: &mut VariableReference,
    owner: &Identifier,
    name: &Identifier,
) -> FrontendResult<()> {
    require_index(reference, owner)?;
    let Some(structure) = reference.shape.get_structure() else {
        return create_error(
            name.span,
            format!("`{}` is not a structure, so it has no fields", owner.text),
        );
    };
    let Some(&position) = structure.field_indices.get(&name.text) else {
        let message = format!("`{}` has no field `{}`", structure.name, name.text);
        let field_names = structure.fields.iter().map(|field| &*field.name);
        return Err(Diagnostic::new_error(name.span, message)
            .with_suggestion(&name.text, field_names)
            .into());
    };
    let field = &structure.fields[position];
    reference.lvalue.variable.0 += field.offset;
    reference.shape = field.shape.clone();
    Ok(())
}

fn append_cells(lvalue: &mut LValue, shape: &VariableShape, lvalues: &mut Vec<LValue>) {
    let (VariableId(first), outer) = (lvalue.variable, lvalue.indices.len());
    for index in 0..shape.length.unwrap_or(1) {
        lvalue.indices.extend(shape.length.map(|_| Expr::Constant(index as i32)));
        match shape.get_structure() {
            None => lvalues.push(lvalue.clone()),
            Some(structure) => {
                for field in &structure.fields {
                    lvalue.variable = VariableId(first + field.offset);
                    append_cells(lvalue, &field.shape, lvalues);
                }
            }
        }
        lvalue.indices.truncate(outer);
    }
}
