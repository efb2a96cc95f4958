//! The symbol table, with block scopes.
//!
//! As in SPIN, no name may shadow an outer local or an earlier global.

use std::rc::Rc;

use foldhash::HashMap;

use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::{FrontendResult, create_error};
use crate::frontend::promela::syntax::Identifier;
use crate::ir::{ChannelTypeId, Expr, ScalarType, VariableId};

pub const PREDEFINED: [&str; 5] = ["_", "_last", "_nr_pr", "_pid", "_priority"];

#[derive(Clone)]
pub enum PromelaSymbol {
    /// The first IR variable. The scalar fields of a structure are consecutive variables.
    Variable(VariableId, VariableShape),
    Constant(i32),
}

#[derive(Clone)]
pub struct VariableShape {
    pub element: ElementType,
    /// The array length, or `None` for a non-array.
    pub length: Option<usize>,
}

#[derive(Clone)]
pub enum ElementType {
    Scalar(ScalarType),
    Structure(Rc<StructureType>),
}

#[derive(Default)]
pub struct StructureType {
    pub name: Rc<str>,
    pub fields: Vec<StructureField>,
    pub field_indices: HashMap<Rc<str>, usize>,
    /// The number of IR variables after flattening.
    pub variable_count: usize,
    pub cell_count: usize,
    pub depth: usize,
}

pub struct StructureField {
    pub name: Rc<str>,
    pub shape: VariableShape,
    pub initial: InitialValue,
    /// The number of IR variables of the preceding fields.
    pub offset: usize,
}

pub enum InitialValue {
    Value(Expr),
    /// The last value also initializes all remaining elements.
    List(Vec<Expr>),
    Channel(ChannelTypeId),
}

impl VariableShape {
    pub fn from_scalar(scalar: ScalarType) -> VariableShape {
        VariableShape { element: ElementType::Scalar(scalar), length: None }
    }

    pub fn count_cells(&self) -> usize {
        let element_cells = self.get_structure().map_or(1, |structure| structure.cell_count);
        element_cells.saturating_mul(self.length.unwrap_or(1))
    }

    pub fn get_structure(&self) -> Option<&Rc<StructureType>> {
        match &self.element {
            ElementType::Scalar(_) => None,
            ElementType::Structure(structure) => Some(structure),
        }
    }
}

struct SymbolBinding {
    symbol: PromelaSymbol,
    span: Span,
    /// The number of globals declared before this name.
    position: usize,
}

#[derive(Default)]
pub struct SymbolTable {
    globals: HashMap<Rc<str>, SymbolBinding>,
    locals: HashMap<Rc<str>, SymbolBinding>,
    /// The names that each open block declares.
    blocks: Vec<Vec<Rc<str>>>,
    /// The number of globals declared before the current body.
    visible_global_count: usize,
    /// The declaration spans of the locals that are out of scope.
    out_of_scope: HashMap<Rc<str>, Span>,
}

impl SymbolTable {
    pub fn count_globals(&self) -> usize {
        self.globals.len()
    }

    pub fn open_body(&mut self, visible_global_count: usize) {
        self.close_body();
        self.visible_global_count = visible_global_count;
        self.open_block();
    }

    pub fn close_body(&mut self) {
        (self.locals, self.out_of_scope) = Default::default();
        self.blocks.clear();
    }

    pub fn open_block(&mut self) {
        self.blocks.push(Vec::new());
    }

    pub fn close_block(&mut self) {
        let names = self.blocks.pop().unwrap_or_default();
        let removed = names.iter().filter_map(|name| self.locals.remove_entry(name));
        self.out_of_scope.extend(removed.map(|(name, binding)| (name, binding.span)));
    }

    pub fn declare_name(&mut self, name: &Identifier, symbol: PromelaSymbol) -> FrontendResult<()> {
        if PREDEFINED.contains(&&*name.text) {
            return create_error(name.span, format!("`{}` is predefined", name.text));
        }
        let is_visible = |global: &&SymbolBinding| {
            self.blocks.is_empty() || global.position < self.visible_global_count
        };
        if let Some(earlier) =
            self.locals.get(&name.text).or(self.globals.get(&name.text).filter(is_visible))
        {
            return Err(create_redeclaration_error(name, earlier.span));
        }
        let binding = SymbolBinding { symbol, span: name.span, position: self.globals.len() };
        if let Some(block) = self.blocks.last_mut() {
            block.push(name.text.clone());
            self.locals.insert(name.text.clone(), binding);
        } else {
            self.globals.insert(name.text.clone(), binding);
        }
        Ok(())
    }

    pub fn get_symbol(&self, name: &str) -> Option<&PromelaSymbol> {
        self.locals.get(name).or_else(|| self.globals.get(name)).map(|binding| &binding.symbol)
    }

    pub fn create_undeclared_error(&self, name: &Identifier) -> Diagnostic {
        let error = Diagnostic::new_error(name.span, format!("`{}` is not declared", name.text));
        if let Some(&span) = self.out_of_scope.get(&name.text) {
            return error.with_related(span, "this declaration is visible only in its own block");
        }
        let declared = self.locals.keys().chain(self.globals.keys()).map(|candidate| &**candidate);
        let words = ["skip", "true", "false", "else", "break", "timeout"];
        error.with_suggestion(&name.text, declared.chain(PREDEFINED).chain(words))
    }
}

pub fn create_redeclaration_error(name: &Identifier, earlier: Span) -> Box<Diagnostic> {
    let error = Diagnostic::new_error(name.span, format!("`{}` is already declared", name.text));
    error.with_related(earlier, "first declared here").into()
}
