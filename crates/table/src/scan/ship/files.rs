//! Packs a scan's data files with their deletes, and picks out those of a task.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::datasource::physical_plan::FileGroup;
use datafusion::error::Result;
use nunatak_catalog::Storage;

use super::{columns, present, wire};
use crate::scan::column::FieldPath;
use crate::scan::deletes::{Deletes, EqualityGroup, PositionFile, Vector};
use crate::scan::failure::DELETE_FILE;
use crate::scan::file::{FieldFacts, FileHandle, ScanFile};
use crate::scan::metrics::count;
use crate::scan::prune::Summary;
use crate::scan::shares::{place_of, share};
use crate::scan::source::Scan;

/// Each file keeps its place.
pub(super) fn pack(scan: &Scan) -> Result<wire::Files> {
    // What is known of the other fields served only the planner.
    let demands = scan.demands();
    let inputs = demands.conditions.iter().flat_map(|it| &it.inputs).filter_map(|at| scan.columns.get(*at));
    let pruned_by = demands.predicate.fields().into_iter().map(|path| &path.field);
    let filtered: HashSet<_> = inputs.chain(pruned_by).map(|column| column.id).collect();

    let (mut position_files, mut equality_groups) = (Shared::default(), Shared::default());
    let mut data = Vec::with_capacity(scan.files.len());
    for file in scan.files.iter() {
        let partition = file.partition.iter().map(|(id, value)| Ok((*id, value.try_into()?)));
        let facts = file.fields.iter().filter(|(id, _)| filtered.contains(id));
        let summaries = facts.map(|(id, facts)| Ok((*id, pack_summary(&facts.summary)?)));
        data.push(wire::DataFile {
            file: Some(pack_file(file, file.sequence_number)),
            partition: partition.collect::<Result<_>>()?,
            summaries: summaries.collect::<Result<_>>()?,
            has_lineage: file.has_lineage,
            first_row_id: file.first_row_id,
            vector: file.deletes.vector.as_deref().map(pack_vector),
            position_files: position_files
                .numbers(&file.deletes.position_files, |it| Ok(pack_file(&it.file, 0)))?,
            equality_groups: equality_groups.numbers(&file.deletes.equality, pack_equality)?,
        });
    }
    Ok(wire::Files { data, position_files: position_files.packed, equality_groups: equality_groups.packed })
}

/// Deletes that several data files may share, each packed once.
#[derive(Default)]
struct Shared<Packed> {
    by_address: HashMap<usize, u64>,
    packed: HashMap<u64, Packed>,
}

impl<Packed> Shared<Packed> {
    fn numbers<T>(&mut self, deletes: &[Arc<T>], pack: impl Fn(&T) -> Result<Packed>) -> Result<Vec<u64>> {
        let number = |delete: &Arc<T>| {
            let next = self.by_address.len() as u64;
            let number = *self.by_address.entry(Arc::as_ptr(delete).addr()).or_insert(next);
            if number == next {
                self.packed.insert(number, pack(delete)?);
            }
            Ok(number)
        };
        deletes.iter().map(number).collect()
    }
}

fn pack_file(file: &ScanFile, sequence_number: i64) -> wire::File {
    wire::File { location: file.handle.location.clone(), size: file.size, rows: file.rows, sequence_number }
}

/// Buckets are left out: they tell nothing of a part of a file.
fn pack_summary(summary: &Summary) -> Result<wire::Summary> {
    Ok(wire::Summary {
        min: summary.min().map(TryInto::try_into).transpose()?,
        max: summary.max().map(TryInto::try_into).transpose()?,
        may_be_null: summary.may_be_null,
        may_be_value: summary.may_be_value,
        may_be_nan: summary.may_be_nan,
    })
}

fn pack_vector(Vector { handle, bytes, cardinality }: &Vector) -> wire::Vector {
    wire::Vector {
        location: handle.location.clone(),
        start: bytes.start,
        end: bytes.end,
        cardinality: *cardinality,
    }
}

fn pack_equality(group: &EqualityGroup) -> Result<wire::EqualityGroup> {
    let key = |path: &FieldPath| {
        Ok(wire::Key { id: path.field.id, outermost: Some(columns::pack(path.outermost())?) })
    };
    Ok(wire::EqualityGroup {
        keys: group.fields.iter().map(key).collect::<Result<_>>()?,
        files: group.files.iter().map(|(sequence_number, file)| pack_file(file, *sequence_number)).collect(),
    })
}

/// The files that `groups` read, with their deletes, and the groups' shares by their places among those.
pub(super) fn select(all: &wire::Files, groups: &[FileGroup]) -> Result<(wire::Files, Vec<wire::Partition>)> {
    let (mut selected, mut places, mut partitions) = (wire::Files::default(), HashMap::new(), Vec::new());
    for group in groups {
        let mut shares = Vec::with_capacity(group.len());
        for share in group.iter() {
            let (old_place, file) = place_of(share, &all.data)?;
            let place = *places.entry(old_place).or_insert(selected.data.len());
            if place == selected.data.len() {
                copy(&file.position_files, &all.position_files, &mut selected.position_files)?;
                copy(&file.equality_groups, &all.equality_groups, &mut selected.equality_groups)?;
                selected.data.push(file.clone());
            }
            let (start, end) = share.range();
            shares.push(wire::Share { place: place as u64, start, end });
        }
        partitions.push(wire::Partition { shares });
    }
    Ok((selected, partitions))
}

fn copy<T: Clone>(numbers: &[u64], from: &HashMap<u64, T>, to: &mut HashMap<u64, T>) -> Result<()> {
    for number in numbers {
        if let Entry::Vacant(entry) = to.entry(*number) {
            entry.insert(present(from.get(number))?.clone());
        }
    }
    Ok(())
}

pub(super) fn groups(files: &wire::Files, partitions: &[wire::Partition]) -> Result<Vec<FileGroup>> {
    let unpack = |packed: &wire::Share| {
        let place = count(packed.place);
        let file = present(files.data.get(place).and_then(|data| data.file.as_ref()))?;
        Ok(share(place, &file.location, file.size, packed.start..packed.end))
    };
    let group =
        |it: &wire::Partition| Ok(FileGroup::new(it.shares.iter().map(unpack).collect::<Result<_>>()?));
    partitions.iter().map(group).collect()
}

/// The files, as `storage` finds them. None is read yet.
pub(super) fn unpack(files: &wire::Files, storage: &Storage) -> Result<Arc<[Arc<ScanFile>]>> {
    let position_files = (files.position_files.iter())
        .map(|(number, file)| Ok((*number, Arc::new(PositionFile::new(unpack_delete_file(file, storage)?)))))
        .collect::<Result<_>>()?;
    let equality_groups = (files.equality_groups.iter())
        .map(|(number, group)| Ok((*number, Arc::new(unpack_equality(group, storage)?))))
        .collect::<Result<_>>()?;
    let unpack = |data: &wire::DataFile| {
        let file = present(data.file.as_ref())?;
        let mut deletes = Deletes::default();
        deletes.vector = data.vector.as_ref().map(|vector| unpack_vector(vector, storage)).transpose()?;
        deletes.position_files = numbered(&data.position_files, &position_files)?;
        deletes.equality = numbered(&data.equality_groups, &equality_groups)?;
        deletes.equality.iter().for_each(|group| group.add_target(file.sequence_number));
        let partition = data.partition.iter().map(|(id, value)| Ok((*id, value.try_into()?)));
        let fields = data.summaries.iter().map(|(id, summary)| Ok((*id, unpack_facts(summary)?)));
        Ok(Arc::new(ScanFile {
            handle: FileHandle::resolve(storage, &file.location)?,
            size: file.size,
            rows: file.rows,
            partition: partition.collect::<Result<_>>()?,
            fields: fields.collect::<Result<_>>()?,
            deletes,
            sequence_number: file.sequence_number,
            has_lineage: data.has_lineage,
            first_row_id: data.first_row_id,
        }))
    };
    files.data.iter().map(unpack).collect()
}

fn numbered<T>(numbers: &[u64], all: &HashMap<u64, Arc<T>>) -> Result<Vec<Arc<T>>> {
    numbers.iter().map(|number| present(all.get(number).cloned())).collect()
}

fn unpack_facts(packed: &wire::Summary) -> Result<FieldFacts> {
    let [min, max] = [&packed.min, &packed.max].map(|it| it.as_ref().map(ScalarValue::try_from).transpose());
    let mut summary = Summary::unknown(&DataType::Null).with_bounds(min?, max?);
    summary.may_be_null = packed.may_be_null;
    summary.may_be_value = packed.may_be_value;
    summary.may_be_nan = packed.may_be_nan;
    Ok(FieldFacts { summary, nulls: None })
}

fn delete_handle(location: &str, storage: &Storage) -> Result<FileHandle> {
    Ok(FileHandle { kind: DELETE_FILE, ..FileHandle::resolve(storage, location)? })
}

fn unpack_delete_file(file: &wire::File, storage: &Storage) -> Result<ScanFile> {
    Ok(ScanFile::new(delete_handle(&file.location, storage)?, file.size, file.rows))
}

fn unpack_vector(vector: &wire::Vector, storage: &Storage) -> Result<Arc<Vector>> {
    let handle = delete_handle(&vector.location, storage)?;
    Ok(Arc::new(Vector { handle, bytes: vector.start..vector.end, cardinality: vector.cardinality }))
}

fn unpack_equality(group: &wire::EqualityGroup, storage: &Storage) -> Result<EqualityGroup> {
    let key = |key: &wire::Key| {
        let outermost = columns::unpack(present(key.outermost.as_ref())?)?;
        present(FieldPath::find(&[outermost], key.id))
    };
    let file = |file: &wire::File| Ok((file.sequence_number, unpack_delete_file(file, storage)?));
    let keys = group.keys.iter().map(key).collect::<Result<_>>()?;
    Ok(EqualityGroup::new(keys, group.files.iter().map(file).collect::<Result<_>>()?))
}
