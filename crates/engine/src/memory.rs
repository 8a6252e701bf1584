//! How much memory queries may take before they spill to disk.

use std::sync::Arc;

use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use nunatak_dialect::Result;

/// For a system that doesn't tell how much it has.
const ASSUMED_BYTES: usize = 8 << 30;

pub(crate) fn runtime_env(limit: Option<usize>) -> Result<Arc<RuntimeEnv>> {
    // Scans and writers hold buffers that the pool doesn't count, and other programs need room too.
    let limit = limit.unwrap_or_else(|| machine_bytes().unwrap_or(ASSUMED_BYTES) / 2);
    Ok(RuntimeEnvBuilder::new().with_memory_pool(Arc::new(FairSpillPool::new(limit))).build_arc()?)
}

/// The machine's memory, or the container's share of it.
fn machine_bytes() -> Option<usize> {
    let first_number = |file: &str| {
        std::fs::read_to_string(file).ok()?.split_whitespace().find_map(|word| word.parse::<usize>().ok())
    };
    let physical = first_number("/proc/meminfo").map(|kibibytes| kibibytes.saturating_mul(1024));
    let containers =
        ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"].map(first_number);
    containers.into_iter().chain([physical]).flatten().min()
}
