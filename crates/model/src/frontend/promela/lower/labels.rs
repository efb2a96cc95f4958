//! Resolves the label of a `goto`.
//!
//! A label is visible in its whole body, but each call of an inline has its own copy of the
//! inline's labels. A name resolves to the label in the nearest enclosing block.

use std::rc::Rc;

use foldhash::HashMap;

use super::symbol_table::create_redeclaration_error;
use crate::diagnostics::{Diagnostic, Span};
use crate::frontend::diagnostic_sink::FrontendResult;
use crate::frontend::promela::flow::NodeId;
use crate::frontend::promela::syntax::Identifier;

/// The index of a block. The default is the body itself.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct BlockId(usize);

#[derive(Default)]
pub struct LabelTable {
    pub current: BlockId,
    /// For each block except the body: its parent block and the innermost enclosing inline call.
    blocks: Vec<(BlockId, BlockId)>,
    defined: HashMap<(Rc<str>, BlockId), (NodeId, Span)>,
    /// The first label of each name in each inline call and in the whole body, at any depth.
    first_in_scope: HashMap<(Rc<str>, BlockId), NodeId>,
}

impl LabelTable {
    pub fn open_block(&mut self, is_inline: bool) {
        let id = BlockId(self.blocks.len() + 1);
        let call = if is_inline {
            id
        } else {
            self.get_enclosing_blocks(self.current).map_or(self.current, |enclosing| enclosing.1)
        };
        self.blocks.push((self.current, call));
        self.current = id;
    }

    pub fn close_block(&mut self) {
        self.current = self.get_enclosing_blocks(self.current).unwrap_or_default().0;
    }

    fn get_enclosing_blocks(&self, block: BlockId) -> Option<(BlockId, BlockId)> {
        block.0.checked_sub(1).map(|index| self.blocks[index])
    }

    pub fn define_label(&mut self, name: &Identifier, node: NodeId) -> FrontendResult<()> {
        let key = (name.text.clone(), self.current);
        if let Some((_, earlier)) = self.defined.insert(key, (node, name.span)) {
            return Err(create_redeclaration_error(name, earlier));
        }
        for block in
            [self.get_enclosing_blocks(self.current).unwrap_or_default().1, BlockId::default()]
        {
            self.first_in_scope.entry((name.text.clone(), block)).or_insert(node);
        }
        Ok(())
    }

    pub fn find_label(&self, name: &Rc<str>, from: BlockId) -> Option<NodeId> {
        let mut enclosing_blocks =
            std::iter::successors(Some(from), |&block| Some(self.get_enclosing_blocks(block)?.0));
        enclosing_blocks.find_map(|block| {
            let key = (name.clone(), block);
            self.defined
                .get(&key)
                .map(|label| label.0)
                .or_else(|| self.first_in_scope.get(&key).copied())
        })
    }

    /// Returns the distinct label names, sorted.
    pub fn list_names(&self) -> Vec<Rc<str>> {
        let in_body = self.first_in_scope.keys().filter(|key| key.1 == BlockId::default());
        let mut names: Vec<_> = in_body.map(|key| key.0.clone()).collect();
        names.sort();
        names
    }
}

pub fn create_missing_label_error(
    name: &Identifier,
    body: &str,
    label_names: &[Rc<str>],
) -> Box<Diagnostic> {
    let error = Diagnostic::new_error(name.span, format!("`{body}` has no label `{}`", name.text));
    error.with_suggestion(&name.text, label_names.iter().map(|candidate| &**candidate)).into()
}
