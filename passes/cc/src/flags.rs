//! The flags of `passdag cc`.

use std::path::PathBuf;

use clap::{Args, Command};
use passdag::driver::{Options, Remarks, Tools};

/// The flags that `cc` has besides the driver's [`Tools`].
#[derive(Args)]
#[group(id = "cc")]
#[non_exhaustive]
pub struct Flags {
    /// Passes to run in place of clang's, separated by commas; @FILE reads them from a file. With
    /// -flto, they replace the link's. May be repeated
    #[arg(short, long, value_name = "LIST")]
    pub passes: Vec<String>,
    /// Print each job's pipeline as opt spells it; the job still runs
    #[arg(long)]
    pub print_pipeline: bool,
    /// One of LLVM's own options, for clang and for lld. May be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    pub llvm_option: Vec<String>,
    /// A pass plugin, for clang and for lld, whose passes -p can name. May be repeated
    #[arg(long, value_name = "FILE")]
    pub load_pass_plugin: Vec<PathBuf>,
    /// How hard code generation optimizes, from 0 to 3 [default: as clang's -O says]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=3))]
    pub codegen_level: Option<u8>,
    /// Optimize the functions that are marked optnone too
    #[arg(long)]
    pub ignore_optnone: bool,
}

/// Adds the flags of `cc` to `command`.
pub fn flags(command: Command) -> Command {
    // It is no field of `Flags`, which is also read from the main command's flags.
    let orders = clap::Arg::new("orders")
        .long("orders")
        .value_name("FOLDER")
        .value_parser(clap::value_parser!(PathBuf))
        .conflicts_with("passes")
        .help("A folder from `search --project`, which has an order for each source file");
    Tools::augment_args(Flags::augment_args(command).arg(orders))
}

/// A regular expression for the passes of LLVM whose remarks `--remarks` asks for, if any.
pub fn remarks_pattern(options: &Options) -> Option<String> {
    match Remarks::asked(options) {
        // All names but those that start as `passdag` does: our passes also tell the manager.
        Remarks::All => Some("^([^p]|p[^a]|pa[^s])".into()),
        Remarks::Of(names) => Some(format!("^({})$", names.join("|"))),
        _ => None,
    }
}
