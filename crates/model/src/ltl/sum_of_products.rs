//! Irredundant sum-of-products covers of BDDs (Minato 1992).
//!
//! A cover is first built as a DAG, so that its size is known before any cube is materialised.

use std::rc::Rc;

use foldhash::HashMap;

use super::bdd::{Bdd, BddManager};
use super::{AtomLiteral, TooLarge};

pub const STEPS_PER_LITERAL: usize = 4;

pub struct SumOfProducts {
    union: Bdd,
    /// The number of cubes, saturating at `usize::MAX`.
    pub cube_count: usize,
    literal_count: usize,
    /// The top atom, and the covers of the cubes in which that atom is negative, positive and
    /// absent.
    split: Option<(usize, [Rc<SumOfProducts>; 3])>,
}

#[derive(Default)]
pub struct SumOfProductsCache(HashMap<(Bdd, Bdd), Rc<SumOfProducts>>);

impl SumOfProductsCache {
    pub fn compute_cover(
        &mut self,
        set: Bdd,
        bdds: &mut BddManager,
    ) -> Result<Rc<SumOfProducts>, TooLarge> {
        self.compute_interval_cover(set, set, bdds)
    }

    /// Returns a cover whose union contains `lower` and is contained in `upper`.
    fn compute_interval_cover(
        &mut self,
        lower: Bdd,
        upper: Bdd,
        bdds: &mut BddManager,
    ) -> Result<Rc<SumOfProducts>, TooLarge> {
        let key = if lower == Bdd::FALSE { (lower, lower) } else { (lower, upper) };
        if let Some(cached) = self.0.get(&key) {
            return Ok(cached.clone());
        }
        bdds.consume_step_budget(32)?;
        let cover = Rc::new(match key {
            (Bdd::FALSE, _) => {
                SumOfProducts { union: Bdd::FALSE, cube_count: 0, literal_count: 0, split: None }
            }
            (_, Bdd::TRUE) => {
                SumOfProducts { union: Bdd::TRUE, cube_count: 1, literal_count: 0, split: None }
            }
            _ => self.split_on_top_atom(lower, upper, bdds)?,
        });
        self.0.insert(key, cover.clone());
        Ok(cover)
    }

    fn split_on_top_atom(
        &mut self,
        lower: Bdd,
        upper: Bdd,
        bdds: &mut BddManager,
    ) -> Result<SumOfProducts, TooLarge> {
        let level = bdds.get_level(lower).max(bdds.get_level(upper));
        let (lower, upper) = (bdds.get_cofactors(lower, level), bdds.get_cofactors(upper, level));
        let [negative, positive] = [0, 1].map(|side| {
            let needs_literal = bdds.subtract_sets(lower[side], upper[1 - side])?;
            let cover = self.compute_interval_cover(needs_literal, upper[side], bdds)?;
            Ok((bdds.subtract_sets(lower[side], cover.union)?, cover))
        });
        let ((uncovered_low, negative), (uncovered_high, positive)) = (negative?, positive?);
        let (uncovered, common_upper) = (
            bdds.compute_set_union(uncovered_low, uncovered_high)?,
            bdds.intersect_sets(upper[0], upper[1])?,
        );
        let absent = self.compute_interval_cover(uncovered, common_upper, bdds)?;
        let low = bdds.compute_set_union(negative.union, absent.union)?;
        let high = bdds.compute_set_union(positive.union, absent.union)?;
        let with_literal = negative.cube_count.saturating_add(positive.cube_count);
        let count = with_literal.saturating_add(absent.cube_count);
        let parts = [negative, positive, absent];
        let literals =
            parts.iter().map(|part| part.literal_count).fold(with_literal, usize::saturating_add);
        let split = Some((level as usize - 1, parts));
        Ok(SumOfProducts {
            union: bdds.intern_node(level, low, high)?,
            cube_count: count,
            literal_count: literals,
            split,
        })
    }
}

impl SumOfProducts {
    /// Returns the cubes, each with its atoms in ascending order.
    pub fn list_cubes(&self, bdds: &mut BddManager) -> Result<Vec<Vec<AtomLiteral>>, TooLarge> {
        bdds.consume_step_budget(self.literal_count.saturating_mul(STEPS_PER_LITERAL))?;
        let mut cubes = Vec::new();
        self.collect_cubes(&mut Vec::new(), &mut cubes);
        Ok(cubes)
    }

    fn collect_cubes(&self, path: &mut Vec<AtomLiteral>, cubes: &mut Vec<Vec<AtomLiteral>>) {
        if let Some((atom, parts)) = &self.split {
            for positive in [true, false] {
                path.push(AtomLiteral { atom: *atom, positive });
                parts[usize::from(positive)].collect_cubes(path, cubes);
                path.pop();
            }
            parts[2].collect_cubes(path, cubes);
        } else if self.cube_count == 1 {
            cubes.push(path.iter().rev().copied().collect());
        }
    }
}
