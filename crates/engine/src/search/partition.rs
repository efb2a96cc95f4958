//! Collective operations over the partitions of a state space. With one partition they cost nothing.
//!
//! Invariant: every partition makes the same collective calls in the same order, so any value that
//! decides on such a call must itself come from a collective.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::{decode_value, encode_value};

/// One of `count` disjoint parts of a state space, each searched by its own process.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Partition {
    pub index: usize,
    pub count: usize,
}

/// The primitive on which [`Collectives`] are built. The defaults are for a single partition.
pub trait AllGather: Sync {
    fn get_partition(&self) -> Partition {
        Partition { index: 0, count: 1 }
    }

    /// Blocks until every partition has called it. Returns their `bytes`, by partition index.
    fn all_gather_bytes(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        vec![bytes.to_vec()]
    }
}

pub trait Collectives: AllGather {
    fn is_partitioned(&self) -> bool {
        self.get_partition().count > 1
    }

    /// Returns every partition's `value`, by partition index.
    fn all_gather<T: Serialize + DeserializeOwned>(&self, value: T) -> Vec<T> {
        if !self.is_partitioned() {
            return vec![value];
        }
        self.all_gather_bytes(&encode_value(&value))
            .iter()
            .map(|bytes| decode_value(bytes).0)
            .collect()
    }

    /// Calls `compute` on the partition with index `root`, and returns its result on all.
    fn broadcast_from<T: Serialize + DeserializeOwned>(
        &self,
        root: usize,
        compute: impl FnOnce() -> T,
    ) -> T {
        if !self.is_partitioned() {
            return compute();
        }
        let values = self.all_gather((root == self.get_partition().index).then(compute));
        values.into_iter().flatten().next().expect("`root` is a partition index")
    }

    fn all_reduce_sum(&self, value: usize) -> usize {
        self.all_gather(value).into_iter().sum()
    }

    /// Returns the first error of any partition, or else the local `result`.
    fn all_reduce_error<T, E: Serialize + DeserializeOwned>(
        &self,
        result: Result<T, E>,
    ) -> Result<T, E> {
        let (value, error) =
            result.map_or_else(|error| (None, Some(error)), |value| (Some(value), None));
        match self.all_gather(error).into_iter().flatten().next() {
            Some(error) => Err(error),
            None => Ok(value.expect("a partition without a value has an error")),
        }
    }
}

impl<G: AllGather + ?Sized> Collectives for G {}
