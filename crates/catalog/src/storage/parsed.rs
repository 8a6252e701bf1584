//! Remembers what metadata files parsed to.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

/// For each of the two generations, by the weights that callers give.
const GENERATION_BYTES: usize = 32 << 20;

/// Parsed files. One is found only by its whole content, so a file that changed is never served stale.
#[derive(Debug, Default)]
pub struct ParsedFiles(Mutex<Generations>);

/// When the young generation is full it replaces the old one. What is used moves back to the young.
#[derive(Debug, Default)]
struct Generations {
    young: HashMap<String, Parsed>,
    young_bytes: usize,
    old: HashMap<String, Parsed>,
}

#[derive(Debug, Clone)]
struct Parsed {
    content: Bytes,
    value: Arc<dyn Any + Send + Sync>,
    weight: usize,
}

impl ParsedFiles {
    /// What this content, at this location, parsed to before.
    pub fn get<T: Clone + 'static>(&self, location: &str, content: &Bytes) -> Option<T> {
        let mut generations = self.generations();
        if let Some(parsed) = generations.old.remove(location) {
            generations.insert(location, parsed);
        }
        let parsed = generations.young.get(location)?.clone();
        drop(generations);
        parsed.value.downcast_ref().filter(|_| parsed.content == content).cloned()
    }

    /// Remembers a value that takes about `bytes` of memory, unless it is too large.
    pub fn insert<T: Send + Sync + 'static>(&self, location: &str, content: Bytes, value: T, bytes: usize) {
        let weight = bytes.saturating_add(content.len());
        if weight <= GENERATION_BYTES {
            let mut generations = self.generations();
            generations.old.remove(location);
            generations.insert(location, Parsed { content, value: Arc::new(value), weight });
        }
    }

    fn generations(&self) -> MutexGuard<'_, Generations> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Generations {
    fn insert(&mut self, location: &str, parsed: Parsed) {
        if self.young_bytes + parsed.weight > GENERATION_BYTES {
            self.young.remove(location);
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += parsed.weight;
        self.young.insert(location.to_owned(), parsed);
    }
}
