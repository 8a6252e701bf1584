//! A scheduler, its executors and `--cluster`.
