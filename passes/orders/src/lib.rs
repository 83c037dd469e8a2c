//! Finds and checks the order files that `passdag search` writes.
//!
//! An order is kept for months, while the code, the flags and our knowledge of LLVM's passes
//! change. This crate links no compiler, so `passdag cc` and `passdag gcc` can afford to ask it on
//! every compilation.

mod flags;
mod folder;
mod trust;

use std::path::Path;

use passdag::Element;
use passdag::driver::Input;

pub use flags::Flags;
pub use folder::{find, orders_for, sources};
pub use trust::untrusted;

/// What the first line of an order for LLVM starts with. Its version follows.
pub const HEADER: &str = "# passdag search order ";

/// Prints what is wrong with compiling with the order in `file` and with these flags.
///
/// A file that no search wrote earns no warning. Nor does one that cannot be read, which is for
/// its real reader to report.
pub fn warn(file: &Path, flags: &Flags) {
    // A pipe can be read only once.
    let input = file.is_file().then(|| Input::read(file, "").ok()).flatten();
    let text = input.as_ref().and_then(|input| input.text().ok());
    for warning in warnings(text.unwrap_or(""), flags) {
        eprintln!("warning: {}: {warning}", file.display());
    }
}

/// As [`warn`], for each `@FILE` among these values of `-p`.
pub fn warn_of_lists<'a>(lists: impl IntoIterator<Item = &'a String>, flags: &Flags) {
    let files = lists
        .into_iter()
        .filter_map(|list| list.trim().strip_prefix('@'));
    files.for_each(|file| warn(Path::new(file), flags));
}

/// What is wrong with compiling with the order that has this text, and with these flags.
pub fn warnings(order: &str, flags: &Flags) -> Vec<String> {
    let mut warnings = Vec::new();
    if order.trim_start().starts_with(HEADER) {
        let names = untrusted(&Element::parse(order).unwrap_or_default());
        if !names.is_empty() {
            warnings.push(format!(
                "this order uses `{}`, which the search does not trust to keep a program correct; \
                 test the result, or search again",
                names.join("`, `")
            ));
        }
    }
    let difference = Flags::recorded_in(order).and_then(|searched| searched.difference(flags));
    warnings.extend(difference.map(|difference| {
        format!("this order was searched {difference}, so it may not give the smallest code")
    }));
    warnings
}
