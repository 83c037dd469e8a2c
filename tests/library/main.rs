//! Tests of the library alone, through its public API.

#![forbid(unsafe_code)]

mod borrowing;
mod cache;
mod calls;
mod claims;
mod composition;
mod diagnostics;
mod edges;
mod edits;
mod heaps;
mod idle;
mod invalidation;
mod lifecycle;
mod memory_checker;
mod nesting;
mod pipelines;
mod random;
mod shuffle;
mod soundness;
mod staleness;
mod toy;
