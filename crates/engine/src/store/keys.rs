//! Encoded states.

/// An encoded state. Only the visited set that encoded it can decode it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub struct StateKey {
    pub low: u64,
    pub high: u32,
}

/// A list of keys that allocates no upper halves while all of them are zero.
#[derive(Clone, Default, Debug)]
pub struct KeyList {
    pub(super) low: Vec<u64>,
    /// The upper halves of the keys: empty, or as long as `low`.
    pub(super) high: Vec<u32>,
}

impl KeyList {
    pub fn with_capacity(capacity: usize) -> KeyList {
        KeyList { low: Vec::with_capacity(capacity), high: Vec::new() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.low.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.low.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.low.clear();
        self.high.clear();
    }

    #[inline]
    pub fn get_key(&self, index: usize) -> StateKey {
        StateKey { low: self.low[index], high: self.high.get(index).copied().unwrap_or(0) }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = StateKey> {
        (0..self.len()).map(|index| self.get_key(index))
    }

    #[inline]
    pub fn push(&mut self, key: StateKey) {
        if key.high != 0 || !self.high.is_empty() {
            self.high.resize(self.low.len(), 0);
            self.high.push(key.high);
        }
        self.low.push(key.low);
    }

    /// Appends the keys of `other` at `indices`.
    #[inline]
    pub fn extend_from_indices(&mut self, other: &KeyList, indices: &[u32]) {
        if !other.high.is_empty() {
            self.high.reserve(self.low.capacity() - self.high.len());
            self.high.resize(self.low.len(), 0);
            self.high.extend(indices.iter().map(|&index| other.high[index as usize]));
        } else if !self.high.is_empty() {
            self.high.resize(self.low.len() + indices.len(), 0);
        }
        self.low.extend(indices.iter().map(|&index| other.low[index as usize]));
    }
}

impl FromIterator<StateKey> for KeyList {
    fn from_iter<I: IntoIterator<Item = StateKey>>(keys: I) -> KeyList {
        let mut list = KeyList::default();
        keys.into_iter().for_each(|key| list.push(key));
        list
    }
}
