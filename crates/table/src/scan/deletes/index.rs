//! Pairs data files with delete files, by the specification's rules of scope.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use iceberg::spec::{DataContentType, DataFileFormat, Literal, PrimitiveLiteral, Struct};
use nunatak_catalog::Storage;

use super::positions::{FILE_PATH_ID, PositionFile, Vector};
use super::{Deletes, EqualityGroup};
use crate::Result;
use crate::scan::column::FieldPath;
use crate::scan::failure::DELETE_FILE;
use crate::scan::file::{FileHandle, ScanFile};
use crate::scan::manifests::StoredFile;

/// A spec and its values, to compare.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::scan) struct Partition {
    spec_id: i32,
    values: Vec<Option<Literal>>,
}

impl Partition {
    /// `values` must be in the types that their sources have today.
    pub fn new(spec_id: i32, values: Struct) -> Self {
        // Floats are compared by their bits, with one pattern for every NaN.
        let bits =
            |number: f64| Literal::long(if number.is_nan() { f64::NAN } else { number }.to_bits() as i64);
        let comparable = |value| match value {
            Literal::Primitive(PrimitiveLiteral::Float(number)) => bits(number.0.into()),
            Literal::Primitive(PrimitiveLiteral::Double(number)) => bits(number.0),
            other => other,
        };
        Self { spec_id, values: values.into_iter().map(|value| value.map(comparable)).collect() }
    }
}

/// A snapshot's delete files.
#[derive(Default)]
pub(in crate::scan) struct DeleteIndex {
    /// Position deletes for one data file, by its location.
    by_location: HashMap<String, Vec<ForOneFile>>,
    by_partition: HashMap<Partition, Vec<ForSeveralFiles>>,
    /// By partition, or `None` for the whole table, and then by the ids of the fields compared.
    equality: HashMap<Option<Partition>, BTreeMap<Vec<i32>, Equality>>,
}

struct ForOneFile {
    sequence_number: i64,
    partition: Partition,
    deletes: Positions,
}

enum Positions {
    Vector(Arc<Vector>),
    File(Arc<PositionFile>),
}

struct ForSeveralFiles {
    sequence_number: i64,
    /// Bounds on the locations that it names.
    first: Option<Vec<u8>>,
    last: Option<Vec<u8>>,
    file: Arc<PositionFile>,
}

/// The files wait here until a data file needs them, since only then must their fields be known.
#[derive(Default)]
struct Equality {
    newest: i64,
    files: Vec<(i64, ScanFile)>,
    group: Option<Arc<EqualityGroup>>,
}

impl DeleteIndex {
    pub fn is_empty(&self) -> bool {
        self.by_location.is_empty() && self.by_partition.is_empty() && self.equality.is_empty()
    }

    /// Adds a delete file. `is_global` says that its spec is unpartitioned.
    pub fn add(
        &mut self,
        storage: &Storage,
        listed: &StoredFile,
        sequence_number: i64,
        partition: Partition,
        is_global: bool,
    ) -> Result<()> {
        let handle = FileHandle { kind: DELETE_FILE, ..FileHandle::resolve(storage, &listed.location)? };
        if listed.format == DataFileFormat::Puffin {
            let (Some(location), Some(bytes)) = (listed.referenced_data_file.clone(), blob_range(listed))
            else {
                return Err(handle.corrupt("its manifest doesn't say where a vector is, or what it is for"));
            };
            let deletes = Positions::Vector(Arc::new(Vector { handle, bytes, cardinality: listed.rows }));
            self.by_location.entry(location).or_default().push(ForOneFile {
                sequence_number,
                partition,
                deletes,
            });
            return Ok(());
        }

        let file = ScanFile::new(handle, listed.size, listed.rows);
        if listed.content == DataContentType::EqualityDeletes {
            let mut ids = listed.equality_ids.clone().unwrap_or_default();
            ids.sort_unstable();
            ids.dedup();
            if ids.is_empty() {
                return Err(file.handle.corrupt("its manifest names no column to compare"));
            }
            let scope = self.equality.entry((!is_global).then_some(partition)).or_default();
            let equality = scope.entry(ids).or_default();
            equality.newest = equality.newest.max(sequence_number);
            equality.files.push((sequence_number, file));
            return Ok(());
        }

        let file = Arc::new(PositionFile::new(file));
        let [first, last] = [&listed.lower_bounds, &listed.upper_bounds]
            .map(|bounds| bounds.bound(FILE_PATH_ID).map(<[u8]>::to_vec));
        let only = || String::from_utf8(first.clone().filter(|_| first == last)?).ok();
        match listed.referenced_data_file.clone().or_else(only) {
            Some(location) => {
                let one = ForOneFile { sequence_number, partition, deletes: Positions::File(file) };
                self.by_location.entry(location).or_default().push(one);
            }
            None => {
                let several = ForSeveralFiles { sequence_number, first, last, file };
                self.by_partition.entry(partition).or_default().push(several);
            }
        }
        Ok(())
    }

    /// The deletes for a data file. `key_field` finds a field that the given delete file compares.
    pub fn deletes_of(
        &mut self,
        location: &str,
        sequence_number: i64,
        partition: Partition,
        key_field: impl Fn(i32, &FileHandle) -> Result<FieldPath>,
    ) -> Result<Deletes> {
        let mut deletes = self.position_deletes(location, sequence_number, &partition)?;
        for scope in [None, Some(partition)] {
            for (ids, equality) in self.equality.get_mut(&scope).into_iter().flatten() {
                if equality.newest <= sequence_number {
                    continue;
                }
                if let Some((_, file)) = equality.files.first() {
                    let fields = ids.iter().map(|id| key_field(*id, &file.handle)).collect::<Result<_>>()?;
                    equality.group =
                        Some(Arc::new(EqualityGroup::new(fields, std::mem::take(&mut equality.files))));
                }
                deletes.equality.extend(equality.group.clone());
            }
        }
        deletes.equality.iter().for_each(|group| group.add_target(sequence_number));
        Ok(deletes)
    }

    fn position_deletes(
        &self,
        location: &str,
        sequence_number: i64,
        partition: &Partition,
    ) -> Result<Deletes> {
        let mut deletes = Deletes::default();
        let named = self.by_location.get(location).into_iter().flatten();
        for one in named.filter(|one| one.sequence_number >= sequence_number) {
            let handle = match &one.deletes {
                Positions::Vector(vector) => {
                    if deletes.vector.replace(Arc::clone(vector)).is_some() {
                        return Err(vector
                            .handle
                            .corrupt(format!("it holds a second vector for {location}")));
                    }
                    &vector.handle
                }
                Positions::File(file) => {
                    deletes.position_files.push(Arc::clone(file));
                    &file.file.handle
                }
            };
            // The specification ignores such a file and most engines apply it, so neither answer is safe.
            if one.partition != *partition {
                return Err(
                    handle.corrupt(format!("it is for {location}, but is listed in another partition"))
                );
            }
        }
        if deletes.vector.is_some() {
            deletes.position_files.clear();
            return Ok(deletes);
        }
        let in_scope = self.by_partition.get(partition).into_iter().flatten().filter(|several| {
            several.sequence_number >= sequence_number
                && several.first.as_deref().is_none_or(|first| first <= location.as_bytes())
                && several.last.as_deref().is_none_or(|last| location.as_bytes() <= last)
        });
        deletes.position_files.extend(in_scope.map(|several| Arc::clone(&several.file)));
        Ok(deletes)
    }
}

fn blob_range(listed: &StoredFile) -> Option<std::ops::Range<u64>> {
    let start = u64::try_from(listed.content_offset?).ok()?;
    let length = u64::try_from(listed.content_size?).ok().filter(|length| *length > 0)?;
    Some(start..start.checked_add(length)?)
}
