//! The driver's own commands, one in each file.

mod bisect;
mod bisect_build;
mod cache;
mod compare;
pub(super) mod compile;
mod completions;
mod graph;
mod list;
mod reduce;
mod replay;
mod why;

use clap::Args;

use super::built_in::BuiltIn;

/// The subcommands, in the order of `--help`.
#[rustfmt::skip]
pub(super) const ALL: &[BuiltIn] = &[
    BuiltIn { name: "list", flags: list::Flags::augment_args, run: list::main, plans: true },
    BuiltIn { name: "graph", flags: graph::Flags::augment_args, run: graph::main, plans: true },
    BuiltIn { name: "why", flags: why::Flags::augment_args, run: why::main, plans: true },
    BuiltIn { name: "bisect", flags: bisect_build::flags, run: bisect_build::main, plans: true },
    BuiltIn { name: "reduce", flags: reduce::Flags::augment_args, run: reduce::main, plans: true },
    BuiltIn { name: "compare", flags: compare::Flags::augment_args, run: compare::main, plans: true },
    BuiltIn { name: "replay", flags: replay::Flags::augment_args, run: replay::main, plans: false },
    BuiltIn { name: "cache", flags: cache::Flags::augment_args, run: cache::main, plans: false },
    BuiltIn { name: "completions", flags: completions::Flags::augment_args, run: completions::main, plans: false },
];
