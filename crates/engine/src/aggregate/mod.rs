//! Grouped aggregation that stays quick with millions of groups.
//!
//! DataFusion keeps one hash table a partition. With many groups nearly every row then misses the
//! processor's caches, and past the memory limit all of them are sorted. Here each partition turns
//! its rows into partial states with no more than a small table (`partial`). The states are dealt
//! into buckets by the hash of their key (`buckets`), in memory or on disk, and each bucket is
//! merged by itself (`merge`). The aggregate functions are DataFusion's own.

mod buckets;
mod columns;
mod deal;
mod exec;
mod keys;
mod merge;
mod partial;
mod rule;
mod spec;
#[cfg(test)]
mod tests;

pub use rule::AggregateInBuckets;
