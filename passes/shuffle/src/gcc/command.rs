//! `passdag gcc`: compiles with an order.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use passdag::Result;
use passdag::driver::{Options, write_output};

use super::{Compiler, lists};

/// Run gcc with its passes in the given order; `CC="passdag gcc --order ORDER --"` builds with it
#[derive(clap::Parser)]
#[command(name = "gcc", args_override_self = true)]
pub(crate) struct Flags {
    /// The order, from `shuffle --gcc`, `search` or --print-order
    #[arg(long, value_name = "ORDER", required_unless_present_any = ["print", "orders"])]
    order: Option<PathBuf>,
    /// A folder from `search --project`, which holds the order of each source file
    #[arg(long, value_name = "FOLDER", conflicts_with = "order")]
    orders: Option<PathBuf>,
    /// Apply an order even if it is illegal; gcc may crash, or compile wrongly
    #[arg(long)]
    unchecked: bool,
    /// The gcc to run
    #[arg(long, value_name = "PROGRAM", default_value = "gcc")]
    cc: OsString,
    /// Print this gcc's own order, and stop
    #[arg(long, group = "print")]
    print_order: bool,
    /// Print all its passes with their masks, as a log for `shuffle -l`, and stop
    #[arg(long, group = "print")]
    print_passes: bool,
    /// Print the constraints that GCC leaves unstated, with their reasons, and stop
    #[arg(long, group = "print")]
    print_constraints: bool,
    /// What gcc gets
    #[arg(
        value_name = "GCC-ARGUMENTS",
        allow_hyphen_values = true,
        trailing_var_arg = true
    )]
    arguments: Vec<OsString>,
}

pub(crate) fn main(options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let print = |text: &str| write_output("-", text).map(|()| ExitCode::SUCCESS);
    if flags.print_constraints {
        return print(lists::CONSTRAINTS);
    }
    let compiler = Compiler::new(&flags.cc)?;
    if flags.print_passes {
        return print(&pass_log(&compiler));
    }
    if flags.print_order {
        return print(&compiler.default_order().to_string());
    }
    let path = match &flags.orders {
        Some(folder) => order_in(folder, &flags.arguments)?,
        None => flags.order,
    };
    let order = match path {
        Some(path) => {
            // A command that only links has other flags, and no use for the order.
            if passdag_orders::sources(&flags.arguments).next().is_some() {
                passdag_orders::warn(&path, &passdag_orders::Flags::new(&flags.arguments));
            }
            compiler.read(&path, !flags.unchecked)?
        }
        None => compiler.default_order(),
    };
    // gcc takes this process's place, so its status and its signals are the caller's to see.
    let error = compiler.command(&order).args(flags.arguments).exec();
    Err(format!("cannot run `{}`: {error}", flags.cc.display()).into())
}

/// The order in `folder` of the one source file among `arguments`.
fn order_in(folder: &Path, arguments: &[OsString]) -> Result<Option<PathBuf>> {
    let mut orders = passdag_orders::orders_for(folder, arguments)?;
    if !orders.is_empty() && passdag_orders::sources(arguments).count() > 1 {
        eprintln!("warning: --orders has no effect on a command with several source files");
        return Ok(None);
    }
    Ok(orders.pop())
}

/// A row for each instance, indented under its parent.
fn pass_log(compiler: &Compiler) -> String {
    let rows = compiler.plugin.passes.iter().map(|pass| {
        let masks = [pass.rule.requires, pass.rule.provides, pass.rule.destroys];
        let [required, provided, destroyed] = masks.map(|mask| mask.bits());
        let (indent, name) = ("  ".repeat(pass.depth), &pass.name);
        format!("{indent}{name} {required} {provided} {destroyed}\n")
    });
    rows.collect()
}
