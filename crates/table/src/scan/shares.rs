//! How a scan's files are shared among its partitions.
//!
//! A share is a range of a file's bytes. Its path starts with the file's place in the scan. A location can't
//! identify it: a table may list one file twice, or files of one name in two stores.

use std::ops::Range;
use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::FileGroup;

use super::failure;
use super::file::ScanFile;
use crate::Result;

/// With several shares each, a core that finishes early takes work from the others.
const SHARES_A_CORE: u64 = 4;
/// No file is cut to even out less than one part in this many of a partition.
const EVEN_ENOUGH: u128 = 16;

pub(super) fn share(place: usize, location: &str, size: u64, bytes: Range<u64>) -> PartitionedFile {
    let name = location.rsplit('/').next().unwrap_or_default();
    let whole = PartitionedFile::new(format!("{place}/{name}"), size);
    if bytes == (0..size) { whole } else { whole.with_range(bytes.start as i64, bytes.end as i64) }
}

/// The place of a share's file among `files`, and that file.
pub(super) fn place_of<'a, File>(share: &PartitionedFile, files: &'a [File]) -> Result<(usize, &'a File)> {
    let place = share.path().parts().next().and_then(|part| part.as_ref().parse::<usize>().ok());
    let found = place.and_then(|place| Some((place, files.get(place)?)));
    found.ok_or_else(|| failure::internal(format!("{} is not among its files", share.path())))
}

/// Cuts the files into shares, and deals those out in order to partitions of about equal size.
pub(super) fn share_out(files: &[Arc<ScanFile>], config: &ConfigOptions) -> Vec<FileGroup> {
    let total = files.iter().fold(0u64, |total, file| total.saturating_add(file.size));
    let smallest = (config.optimizer.repartition_file_min_size as u64).max(1);
    let partitions = (total / smallest).clamp(1, config.execution.target_partitions.max(1) as u64);
    let may_cut = partitions > 1 && config.optimizer.repartition_file_scans;
    let share_size = if may_cut { (total / partitions / SHARES_A_CORE).max(smallest) } else { u64::MAX };

    let mut groups = vec![Vec::new(); partitions as usize];
    let mut dealt = 0u128;
    for (place, file) in files.iter().enumerate() {
        let shares = file.size.div_ceil(share_size).max(1);
        let cut = |share: u64| (u128::from(file.size) * u128::from(share) / u128::from(shares)) as u64;
        for (start, end) in (0..shares).map(|share| (cut(share), cut(share + 1))) {
            let middle = dealt + u128::from(start.midpoint(end));
            let partition =
                (middle * u128::from(partitions) / u128::from(total.max(1))).min(groups.len() as u128 - 1);
            groups[partition as usize].push(share(place, &file.handle.location, file.size, start..end));
        }
        dealt += u128::from(file.size);
    }
    let mut groups: Vec<_> =
        groups.into_iter().filter(|group| !group.is_empty()).map(FileGroup::new).collect();
    groups.resize_with(groups.len().max(1), FileGroup::default);
    groups
}

/// For partitions that can't take work from each other: equal runs of bytes, with a cut only where one ends.
pub(super) fn share_evenly(files: &[Arc<ScanFile>], partitions: usize) -> Vec<FileGroup> {
    let total: u128 = files.iter().map(|file| u128::from(file.size)).sum();
    let mut groups = vec![FileGroup::default(); partitions];
    // The next byte to deal: `start` of the file at `place`, with `dealt` bytes before it in all.
    let (mut place, mut start, mut dealt) = (0, 0, 0);
    for (group, filled) in groups.iter_mut().zip(1..) {
        let goal = total * filled / partitions as u128;
        let slack = total / partitions as u128 / EVEN_ENOUGH;
        while let Some(file) = files.get(place).filter(|_| dealt < goal) {
            let (room, left) = (goal - dealt, u128::from(file.size - start));
            let taken = match left.checked_sub(room) {
                Some(excess) if excess.min(room) > slack => room,
                Some(excess) if excess > room => break,
                _ => left,
            };
            let end = start + taken as u64;
            group.push(share(place, &file.handle.location, file.size, start..end));
            (place, start) = if end == file.size { (place + 1, 0) } else { (place, end) };
            dealt += taken;
        }
    }
    groups
}
