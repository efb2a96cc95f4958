//! Traversal of the expressions in a model, by shared or by mutable reference.

use super::{
    Action, Choice, Edge, Expr, IrModel, LValue, MessagePattern, ProcessRef, ProcessType, Transfer,
};

/// A reference to an IR node that has expressions as operands.
trait Operands: Sized {
    /// `&Expr` or `&mut Expr`, like the reference to the node.
    type Operand;

    /// Appends the node's direct operands to `operands`.
    fn collect_operands(self, operands: &mut Vec<Self::Operand>);

    /// Returns the node's direct operands.
    fn list_operands(self) -> Vec<Self::Operand> {
        let mut operands = Vec::new();
        self.collect_operands(&mut operands);
        operands
    }
}

/// Implements [`Operands`] for both kinds of reference to a type, with the same body.
macro_rules! impl_operands {
    ($type:ty, |$node:pat_param, $operands:ident| $body:expr) => {
        impl<'a> Operands for &'a $type {
            type Operand = &'a Expr;

            fn collect_operands(self, $operands: &mut Vec<&'a Expr>) {
                let $node = self;
                $body
            }
        }

        impl<'a> Operands for &'a mut $type {
            type Operand = &'a mut Expr;

            fn collect_operands(self, $operands: &mut Vec<&'a mut Expr>) {
                let $node = self;
                $body
            }
        }
    };
}

impl_operands!(ProcessRef, |ProcessRef { pid, .. }, operands| {
    if let Some(pid) = pid {
        operands.push(pid);
    }
});

impl_operands!(LValue, |LValue { process, indices, .. }, operands| {
    if let Some(process) = process {
        process.collect_operands(operands);
    }
    operands.extend(indices);
});

impl_operands!(MessagePattern, |MessagePattern { fields, .. }, operands| {
    operands.extend(IntoIterator::into_iter(fields).flatten());
});

impl_operands!(Expr, |expr, operands| match expr {
    Expr::Load(lvalue) => lvalue.collect_operands(operands),
    Expr::AtLocation(process, _) => process.collect_operands(operands),
    Expr::Unary(_, operand)
    | Expr::Length(operand)
    | Expr::Full(operand)
    | Expr::PcValue(operand)
    | Expr::Lookup(_, operand)
    | Expr::RangeChecked(operand, ..)
    | Expr::Enabled(operand) => operands.push(operand),
    Expr::Binary(_, left, right) | Expr::Checked(_, left, right) => {
        operands.push(left);
        operands.push(right);
    }
    Expr::Conditional(condition, then, otherwise) => {
        operands.push(condition);
        operands.push(then);
        operands.push(otherwise);
    }
    Expr::Poll(channel, pattern) => {
        operands.push(channel);
        pattern.collect_operands(operands);
    }
    Expr::Constant(_)
    | Expr::Field(_)
    | Expr::ChoiceValue(_)
    | Expr::GlobalChannel(_)
    | Expr::LocalChannel(_)
    | Expr::Pid
    | Expr::ProcessCount
    | Expr::Timeout
    | Expr::AnyAtLabel(_)
    | Expr::IsPreempted => {}
});

impl_operands!(Action, |action, operands| match action {
    Action::Assign(lvalue, value) => {
        lvalue.collect_operands(operands);
        operands.push(value);
    }
    Action::Fill(_, value) | Action::Assert(value) => operands.push(value),
    Action::Print(_, arguments) => operands.extend(arguments),
    Action::Spawn(_, arguments) => {
        operands.extend(IntoIterator::into_iter(arguments).map(|(_, value)| value));
    }
    Action::Exit => {}
});

impl_operands!(Transfer, |transfer, operands| match transfer {
    Transfer::Send { channel, values, .. } => {
        operands.push(channel);
        operands.extend(values);
    }
    Transfer::Receive { channel, pattern, .. } => {
        operands.push(channel);
        pattern.collect_operands(operands);
    }
});

// The operands of an edge exclude those of its actions.
impl_operands!(Edge, |Edge { guard, transfer, choices, .. }, operands| {
    operands.push(guard);
    if let Some(transfer) = transfer {
        transfer.collect_operands(operands);
    }
    for Choice { low, high, condition } in choices {
        operands.extend([low, high, condition]);
    }
});

impl Expr {
    /// Returns the direct subexpressions.
    pub fn get_operands(&self) -> Vec<&Expr> {
        self.list_operands()
    }

    /// Returns this expression and all its subexpressions, in preorder.
    pub fn iter_nodes(&self) -> impl Iterator<Item = &Expr> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|&expr| expr.collect_operands(&mut stack)))
    }
}

impl LValue {
    /// Returns the expressions that select the process and the array element.
    pub fn get_operands(&self) -> Vec<&Expr> {
        self.list_operands()
    }
}

impl Transfer {
    /// Returns the channel expression, followed by the sent values or the matched fields.
    pub fn get_operands(&self) -> Vec<&Expr> {
        self.list_operands()
    }
}

impl Action {
    /// Returns the expressions that the action evaluates, excluding the setup of a spawned process.
    pub fn get_operands(&self) -> Vec<&Expr> {
        self.list_operands()
    }
}

impl Edge {
    /// Returns the expressions of the guard, the transfer and the choices.
    pub fn iter_test_operands(&self) -> impl Iterator<Item = &Expr> {
        self.list_operands().into_iter()
    }

    /// Returns the expressions of the guard, the transfer, the choices and the actions.
    pub fn iter_operands(&self) -> impl Iterator<Item = &Expr> {
        self.iter_test_operands().chain(self.actions.iter().flat_map(Action::get_operands))
    }
}

impl ProcessType {
    /// Returns every expression and subexpression in the edges and the setup.
    pub fn iter_expressions(&self) -> impl Iterator<Item = &Expr> {
        let setup = self.setup.iter().flat_map(Action::get_operands);
        self.iter_edges().flat_map(Edge::iter_operands).chain(setup).flat_map(Expr::iter_nodes)
    }
}

impl IrModel {
    /// Calls `rewrite` on every expression in the model, and then on the operands of the result.
    pub(crate) fn rewrite_expressions(&mut self, rewrite: &mut impl FnMut(&mut Expr)) {
        let mut rewrite_trees = |mut stack: Vec<&mut Expr>| {
            while let Some(expr) = stack.pop() {
                rewrite(expr);
                expr.collect_operands(&mut stack);
            }
        };
        let mut actions: Vec<&mut Action> = self.setup.iter_mut().collect();
        for process_type in &mut self.process_types {
            actions.extend(&mut process_type.setup);
            for edge in process_type.locations.iter_mut().flat_map(|location| &mut location.edges) {
                rewrite_trees((&mut *edge).list_operands());
                actions.extend(&mut edge.actions);
            }
        }
        let formulas = self.formulas.iter_mut().chain(&mut self.supplied_formulas);
        let propositions = formulas.flat_map(|formula| &mut formula.propositions);
        let propositions = propositions.chain(&mut self.supplied_propositions);
        let roots = (actions.into_iter().flat_map(Operands::list_operands))
            .chain(propositions.map(|proposition| &mut proposition.expr))
            .chain(self.invariants.iter_mut().map(|invariant| &mut invariant.condition))
            .chain(&mut self.end_conditions);
        rewrite_trees(roots.collect());
    }
}

/// Returns the total number of nodes in the trees of `exprs`.
pub fn count_nodes<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> usize {
    exprs.into_iter().flat_map(Expr::iter_nodes).count()
}
