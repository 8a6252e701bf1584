//! How much memory queries may take before they spill to disk.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{
    FairSpillPool, MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionConfig;
use nunatak_dialect::{Executor, Result};

/// For a system that doesn't tell how much it has.
const ASSUMED_BYTES: usize = 8 << 30;
/// A core is used only if it gets this much, since each has buffers of its own.
const BYTES_PER_CORE: usize = 64 << 20;

/// One statement of a server's client gets one of this many shares of the limit.
const SHARES: usize = 4;

pub(crate) fn executor(limit: Option<usize>) -> Result<Executor> {
    executor_within(or_default(limit), None)
}

fn or_default(limit: Option<usize>) -> usize {
    // Scans and writers hold buffers that the pool doesn't count, and other programs need room too.
    limit.unwrap_or_else(|| machine_bytes().unwrap_or(ASSUMED_BYTES) / 2)
}

/// A server's memory, on which each statement draws through a pool of its own.
#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
}

impl Budget {
    pub fn new(limit: Option<usize>) -> Self {
        Self { limit: or_default(limit), used: 0.into() }
    }

    pub fn share(&self) -> usize {
        self.limit / SHARES
    }

    fn has_room_for(&self, bytes: usize) -> bool {
        self.used.load(Ordering::Relaxed).saturating_add(bytes) <= self.limit
    }

    pub fn executor(self: &Arc<Self>) -> Result<Executor> {
        executor_within(self.share(), Some(Arc::clone(self)))
    }
}

fn executor_within(limit: usize, budget: Option<Arc<Budget>>) -> Result<Executor> {
    let mut config = SessionConfig::new();
    let cores = config.target_partitions().min((limit / BYTES_PER_CORE).max(2));
    let floor = (limit / cores / 4).clamp(4 << 20, 32 << 20);
    config =
        config.with_target_partitions(cores).with_sort_spill_reservation_bytes((floor / 2).min(10 << 20));
    if limit < 4 * BYTES_PER_CORE {
        config = config.with_batch_size(2048);
    }
    let pool = Arc::new(Pool { shared: FairSpillPool::new(limit), limit, floor, budget });
    Ok(Executor::new(config, RuntimeEnvBuilder::new().with_memory_pool(pool).build_arc()?))
}

/// Shares the limit fairly, but grants each operator a little in any case: it takes memory to spill.
#[derive(Debug)]
struct Pool {
    shared: FairSpillPool,
    limit: usize,
    floor: usize,
    budget: Option<Arc<Budget>>,
}

impl Pool {
    fn count(&self, additional: usize) {
        if let Some(budget) = &self.budget {
            budget.used.fetch_add(additional, Ordering::Relaxed);
        }
    }
}

/// An exchange holds only batches in transit, and one that is made to spill can wait for ever on its own file.
fn is_counted(consumer: &MemoryConsumer) -> bool {
    !consumer.name().starts_with("RepartitionExec")
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "nunatak"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        if is_counted(consumer) {
            self.shared.register(consumer);
        }
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        if is_counted(consumer) {
            self.shared.unregister(consumer);
        }
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        if is_counted(reservation.consumer()) {
            self.shared.grow(reservation, additional);
            self.count(additional);
        }
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        if is_counted(reservation.consumer()) {
            self.shared.shrink(reservation, shrink);
            if let Some(budget) = &self.budget {
                budget.used.fetch_sub(shrink, Ordering::Relaxed);
            }
        }
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> datafusion::error::Result<()> {
        if !is_counted(reservation.consumer()) {
            return Ok(());
        }
        let held = reservation.size();
        let cannot_free_any = held == 0 && additional <= self.limit;
        // The last merge of a sort holds a batch or two of each core's run, and nothing else can take its place.
        let is_last_merge = reservation.consumer().name().starts_with("SortPreservingMerge");
        // A merge holds its batches in many reservations, so those are granted only up to a ceiling on all.
        if (held + additional <= self.floor || cannot_free_any || is_last_merge)
            && self.reserved() <= self.limit.saturating_add(8 * self.floor)
        {
            self.grow(reservation, additional);
            return Ok(());
        }
        let (operator, mebibytes) = (reservation.consumer().name(), self.limit >> 20);
        let shortage = match &self.budget {
            Some(budget) if additional <= self.limit && !budget.has_room_for(additional) => {
                "the memory that other queries leave".to_owned()
            }
            _ if self.shared.try_grow(reservation, additional).is_ok() => {
                self.count(additional);
                return Ok(());
            }
            Some(_) => format!("its share of the memory limit, {mebibytes} MiB"),
            None => format!("the memory limit of {mebibytes} MiB"),
        };
        Err(DataFusionError::ResourcesExhausted(format!(
            "The query needs more than {shortage}, in {operator}."
        )))
    }

    fn reserved(&self) -> usize {
        self.shared.reserved()
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.limit)
    }
}

impl fmt::Display for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.shared, f)
    }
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
