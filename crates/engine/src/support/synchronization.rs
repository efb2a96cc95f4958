//! Locking without poisoning: a worker's panic already propagates through its thread pool.

use std::sync::{Mutex, MutexGuard, PoisonError};

pub fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
