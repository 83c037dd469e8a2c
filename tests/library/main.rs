//! Tests of the library alone, through its public API.

#![forbid(unsafe_code)]

mod borrowing;
mod claims;
mod composition;
mod edges;
mod edits;
mod heaps;
mod idle;
mod invalidation;
mod lifecycle;
mod memory_checker;
mod pipelines;
mod random;
mod shuffle;
mod soundness;
mod staleness;
mod toy;
