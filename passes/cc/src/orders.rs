//! Warns when an order from `passdag search` no longer suits the command that it is used with.

use std::ffi::OsString;
use std::path::Path;

use passdag::Result;

use crate::arguments::{Lto, Reach, Summary};

/// Checks the files among the `lists` of `-p`, and the orders that `folder` has for the command.
pub(crate) fn check(lists: &[String], folder: Option<&Path>, arguments: &[OsString]) -> Result<()> {
    if folder.is_none() && !lists.iter().any(|list| list.trim().starts_with('@')) {
        return Ok(());
    }
    let (summary, flags) = (
        Summary::of(arguments),
        passdag_orders::Flags::new(arguments),
    );
    // A build gives the same order to all its commands, but only some of them use it.
    let compiles =
        summary.reach > Reach::FrontEnd && passdag_orders::sources(arguments).next().is_some();
    let is_used = match summary.lto {
        Lto::None => compiles,
        _ => summary.reach == Reach::Link,
    };
    if is_used {
        passdag_orders::warn_of_lists(lists, &flags);
    }
    match folder {
        Some(_) if summary.lto != Lto::None => {
            eprintln!(
                "warning: --orders has no effect with -flto, where the order is the link's; give that with -p"
            );
        }
        Some(folder) => {
            let orders = passdag_orders::orders_for(folder, arguments)?;
            orders
                .iter()
                .for_each(|order| passdag_orders::warn(order, &flags));
        }
        None => {}
    }
    Ok(())
}
