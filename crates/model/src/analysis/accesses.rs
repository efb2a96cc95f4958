//! The variables that expressions read and actions write.

use crate::ir::{Action, Expr, VariableId};

/// Returns the variables that `expr` loads.
pub fn iter_loaded_variables(expr: &Expr) -> impl Iterator<Item = VariableId> {
    expr.iter_nodes()
        .filter_map(|node| if let Expr::Load(lvalue) = node { Some(lvalue.variable) } else { None })
}

/// Returns the variable that `action` assigns, unless `action` spawns a process or assigns nothing.
pub fn get_assigned_variable(action: &Action) -> Option<VariableId> {
    match action {
        Action::Assign(lvalue, _) => Some(lvalue.variable),
        Action::Fill(variable, _) => Some(*variable),
        _ => None,
    }
}
