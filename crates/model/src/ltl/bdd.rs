//! Sets of letters as reduced ordered binary decision diagrams (Bryant 1986).
//!
//! Equal sets have equal handles. Every operation, and every loop of the callers, is charged to a
//! step budget, so the time and memory limits are machine-independent. Operations recurse once for
//! each atom; higher atoms are closer to the root.

use foldhash::HashMap;

use super::TooLarge;

/// The cost of a new node in the step budget. It exceeds 1 because nodes are never freed.
const STEPS_PER_NODE: usize = 16;
const CACHE_ENTRIES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Bdd(u32);

impl Bdd {
    pub const FALSE: Bdd = Bdd(0);
    pub const TRUE: Bdd = Bdd(1);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BddNode {
    level: u32,
    low: Bdd,
    high: Bdd,
}

pub struct BddManager {
    nodes: Vec<BddNode>,
    unique_table: HashMap<BddNode, Bdd>,
    cache: HashMap<[Bdd; 3], Bdd>,
    remaining_steps: usize,
}

impl BddManager {
    pub fn new(steps: usize) -> BddManager {
        let nodes =
            [Bdd::FALSE, Bdd::TRUE].map(|low| BddNode { level: 0, low, high: low }).to_vec();
        BddManager {
            nodes,
            unique_table: HashMap::default(),
            cache: HashMap::default(),
            remaining_steps: steps,
        }
    }

    pub fn consume_step_budget(&mut self, steps: usize) -> Result<(), TooLarge> {
        self.remaining_steps = self.remaining_steps.checked_sub(steps).ok_or(TooLarge::Steps)?;
        Ok(())
    }

    /// Returns the result of `operation` under a separate budget of `steps`, or `None` if the
    /// budget is exceeded.
    pub fn run_with_budget<T>(
        &mut self,
        steps: usize,
        operation: impl FnOnce(&mut BddManager) -> Result<T, TooLarge>,
    ) -> Option<T> {
        let saved = std::mem::replace(&mut self.remaining_steps, steps);
        let result = operation(self);
        self.remaining_steps = saved;
        result.ok()
    }

    pub fn create_atom(&mut self, atom: usize) -> Result<Bdd, TooLarge> {
        let level = u32::try_from(atom + 1).map_err(|_| TooLarge::Steps)?;
        self.intern_node(level, Bdd::FALSE, Bdd::TRUE)
    }

    pub fn complement_set(&mut self, set: Bdd) -> Result<Bdd, TooLarge> {
        self.apply_if_then_else(set, Bdd::FALSE, Bdd::TRUE)
    }

    pub fn intersect_sets(&mut self, left: Bdd, right: Bdd) -> Result<Bdd, TooLarge> {
        self.apply_if_then_else(left.min(right), left.max(right), Bdd::FALSE)
    }

    pub fn compute_set_union(&mut self, left: Bdd, right: Bdd) -> Result<Bdd, TooLarge> {
        self.apply_if_then_else(left.min(right), Bdd::TRUE, left.max(right))
    }

    pub fn subtract_sets(&mut self, left: Bdd, right: Bdd) -> Result<Bdd, TooLarge> {
        self.apply_if_then_else(right, Bdd::FALSE, left)
    }

    pub fn is_subset(&mut self, left: Bdd, right: Bdd) -> Result<bool, TooLarge> {
        Ok(self.subtract_sets(left, right)? == Bdd::FALSE)
    }

    /// Returns the intersection of `sets` if `is_conjunction`, and otherwise the union. Uses a
    /// balanced tree, because a left fold can take quadratic time.
    pub fn join_sets(&mut self, is_conjunction: bool, sets: &[Bdd]) -> Result<Bdd, TooLarge> {
        match *sets {
            [] => Ok(if is_conjunction { Bdd::TRUE } else { Bdd::FALSE }),
            [only] => Ok(only),
            _ => {
                let (left, right) = sets.split_at(sets.len() / 2);
                let (left, right) =
                    (self.join_sets(is_conjunction, left)?, self.join_sets(is_conjunction, right)?);
                if is_conjunction {
                    self.intersect_sets(left, right)
                } else {
                    self.compute_set_union(left, right)
                }
            }
        }
    }

    /// Returns the if-then-else of `test`, `then` and `otherwise`.
    fn apply_if_then_else(
        &mut self,
        test: Bdd,
        then: Bdd,
        otherwise: Bdd,
    ) -> Result<Bdd, TooLarge> {
        self.consume_step_budget(1)?;
        let then = if then == test { Bdd::TRUE } else { then };
        let otherwise = if otherwise == test { Bdd::FALSE } else { otherwise };
        match (test, then, otherwise) {
            (Bdd::TRUE, ..) => return Ok(then),
            (Bdd::FALSE, ..) => return Ok(otherwise),
            (_, Bdd::TRUE, Bdd::FALSE) => return Ok(test),
            _ if then == otherwise => return Ok(then),
            _ => {}
        }
        let key = [test, then, otherwise];
        if let Some(&cached) = self.cache.get(&key) {
            return Ok(cached);
        }
        let level = self.get_level(test).max(self.get_level(then)).max(self.get_level(otherwise));
        let [test, then, otherwise] = key.map(|set| self.get_cofactors(set, level));
        let low = self.apply_if_then_else(test[0], then[0], otherwise[0])?;
        let high = self.apply_if_then_else(test[1], then[1], otherwise[1])?;
        let result = self.intern_node(level, low, high)?;
        if self.cache.len() == CACHE_ENTRIES {
            self.cache.clear();
        }
        self.cache.insert(key, result);
        Ok(result)
    }

    /// Returns the highest atom that `set` tests plus one, or 0 for a constant.
    pub fn get_level(&self, set: Bdd) -> u32 {
        self.nodes[set.0 as usize].level
    }

    /// Returns the negative and positive cofactors of `set` for the atom at `level`. `set` must
    /// test no higher atom.
    pub fn get_cofactors(&self, set: Bdd, level: u32) -> [Bdd; 2] {
        let node = self.nodes[set.0 as usize];
        if node.level == level { [node.low, node.high] } else { [set, set] }
    }

    pub fn intern_node(&mut self, level: u32, low: Bdd, high: Bdd) -> Result<Bdd, TooLarge> {
        if low == high {
            return Ok(low);
        }
        let node = BddNode { level, low, high };
        if let Some(&cached) = self.unique_table.get(&node) {
            return Ok(cached);
        }
        self.consume_step_budget(STEPS_PER_NODE)?;
        let handle = Bdd(u32::try_from(self.nodes.len()).map_err(|_| TooLarge::Steps)?);
        self.nodes.push(node);
        self.unique_table.insert(node, handle);
        Ok(handle)
    }
}
