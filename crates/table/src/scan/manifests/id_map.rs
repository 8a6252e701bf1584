//! A file's counts or bounds by field id, left encoded until they are asked for.

use std::cell::{Cell, OnceCell};
use std::collections::HashMap;

use bytes::Bytes;

use super::avro::{Input, Shape};

/// Most files are judged by a column or two, for which a search is quicker than building an index.
const SEARCHES_BEFORE_INDEX: u8 = 4;

#[derive(Debug, Default)]
pub(in crate::scan) struct IdMap {
    encoded: Bytes,
    holds_bytes: bool,
}

#[derive(Clone, Copy)]
enum Metric<'a> {
    Count(i64),
    Bound(&'a [u8]),
}

impl IdMap {
    /// Takes an array of keys and values from `input`, which is a part of `block`.
    pub(super) fn read(block: &Bytes, input: &mut Input<'_>, shape: &Shape) -> Option<Self> {
        let Shape::Array(pair) = shape else { return None };
        let Shape::Record(pair) = &**pair else { return None };
        let holds_bytes = match &**pair {
            [(_, Shape::Int), (_, Shape::Bytes)] => true,
            [(_, Shape::Int), (_, Shape::Int | Shape::Long)] => false,
            _ => return None,
        };
        let start = input.0;
        input.items(|input| pair_in(input, holds_bytes).map(drop))?;
        Some(Self { encoded: block.slice_ref(start.get(..start.len() - input.0.len())?), holds_bytes })
    }

    pub fn is_empty(&self) -> bool {
        self.encoded.len() <= 1
    }

    pub fn bound(&self, id: i32) -> Option<&[u8]> {
        self.find(id)?.bound()
    }

    pub(super) fn counts(&self) -> HashMap<i32, u64> {
        self.all().into_iter().filter_map(|(id, metric)| Some((id, metric.count()?))).collect()
    }

    pub(super) fn bounds(&self) -> impl Iterator<Item = (i32, &[u8])> {
        self.all().into_iter().filter_map(|(id, metric)| Some((id, metric.bound()?)))
    }

    fn all(&self) -> HashMap<i32, Metric<'_>> {
        let mut all = HashMap::new();
        Input(&self.encoded).items(|input| pair_in(input, self.holds_bytes).map(|pair| all.extend([pair])));
        all
    }

    fn find(&self, id: i32) -> Option<Metric<'_>> {
        let mut found = None;
        Input(&self.encoded).items(|input| {
            let (key, metric) = pair_in(input, self.holds_bytes)?;
            found = (key == id).then_some(metric);
            found.is_none().then_some(())
        });
        found
    }
}

#[inline]
fn pair_in<'a>(input: &mut Input<'a>, holds_bytes: bool) -> Option<(i32, Metric<'a>)> {
    let id = i32::try_from(input.long()?).ok()?;
    Some((id, if holds_bytes { Metric::Bound(input.bytes()?) } else { Metric::Count(input.long()?) }))
}

impl<'a> Metric<'a> {
    /// Some writers give -1 for a count that they don't know.
    fn count(self) -> Option<u64> {
        if let Self::Count(count) = self { count.try_into().ok() } else { None }
    }

    fn bound(self) -> Option<&'a [u8]> {
        if let Self::Bound(bytes) = self { Some(bytes) } else { None }
    }
}

/// Answers any number of questions about one map, in time that grows with the map only once.
pub(super) struct Lookup<'a> {
    map: &'a IdMap,
    searches: Cell<u8>,
    index: OnceCell<HashMap<i32, Metric<'a>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(map: &'a IdMap) -> Self {
        Self { map, searches: Cell::new(0), index: OnceCell::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    pub fn count(&self, id: i32) -> Option<u64> {
        self.find(id)?.count()
    }

    pub fn bound(&self, id: i32) -> Option<&'a [u8]> {
        self.find(id)?.bound()
    }

    fn find(&self, id: i32) -> Option<Metric<'a>> {
        if self.searches.get() < SEARCHES_BEFORE_INDEX {
            self.searches.update(|searches| searches + 1);
            return self.map.find(id);
        }
        self.index.get_or_init(|| self.map.all()).get(&id).copied()
    }
}
