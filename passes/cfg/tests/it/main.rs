//! Tests of the analyses against their definitions.

mod graph;
mod oracles;
mod passes;
mod scale;
mod units;
