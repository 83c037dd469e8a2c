//! Orders for a real GCC, which a plugin applies.

pub(crate) mod command;
mod edit;
mod lists;
mod order;
mod plugin;
pub(crate) mod searched;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use passdag::Result;

pub use order::Order;
pub(crate) use order::Section;

use crate::text::{self, Text};
use lists::List;
use plugin::Plugin;

/// GCC 12's `PROP_*` bits, from `tree-pass.h`.
#[rustfmt::skip]
const PROPERTIES: [&str; 19] = [
    "gimple_any", "gimple_lcf", "gimple_leh", "cfg", "objsz", "ssa", "no_crit_edges", "rtl",
    "gimple_lomp", "cfglayout", "gimple_lcx", "loops", "gimple_lvec", "gimple_eomp", "gimple_lva",
    "gimple_opt_math", "gimple_lomp_dev", "rtl_split_insns", "loop_opts_done",
];

/// A bit of GCC's masks, by its value and its name.
pub(crate) fn property_name(bit: usize) -> String {
    match PROPERTIES.get(bit) {
        Some(name) => format!("{} (PROP_{name})", 1_u128 << bit),
        None => (1_u128 << bit).to_string(),
    }
}

/// A gcc with the plugin built for it.
pub struct Compiler {
    program: OsString,
    plugin: Plugin,
    lists: Arc<[List]>,
}

impl Compiler {
    /// Builds the plugin for `program`, such as `gcc`, unless it is in the cache. That is
    /// `$PASSDAG_CACHE_DIR`, or else `passdag` in `$XDG_CACHE_HOME` or `~/.cache`.
    pub fn new(program: impl AsRef<OsStr>) -> Result<Self> {
        let plugin = Plugin::for_compiler(program.as_ref())?;
        Ok(Self {
            program: program.as_ref().into(),
            lists: lists::lists(&plugin.passes, lists::CONSTRAINTS)?.into(),
            plugin,
        })
    }

    /// GCC's own order.
    pub fn default_order(&self) -> Order {
        Order::own(&self.lists)
    }

    /// Reads an order file. An illegal order is an error, which names its line and the reason.
    pub fn read_order(&self, path: impl AsRef<Path>) -> Result<Order> {
        self.read(path.as_ref(), true)
    }

    /// As [`read_order`](Self::read_order), from the file's text.
    pub fn parse_order(&self, text: &str) -> Result<Order> {
        let name = "order";
        Order::parse(&self.lists, Text { name, text }, true)
    }

    /// The compiler, set to apply `order`. Add the arguments of a compilation.
    pub fn command(&self, order: &Order) -> Command {
        let mut command = Command::new(&self.program);
        command.arg(plugin::load(&self.plugin.library));
        order.apply(&mut command);
        command
    }

    pub(crate) fn read(&self, path: &Path, checked: bool) -> Result<Order> {
        text::read(path, |text| Order::parse(&self.lists, text, checked))
    }

    /// The positions of the lists called `names`, or of all if there is none.
    pub(crate) fn find_lists(&self, names: &[String]) -> Result<Vec<usize>> {
        if names.is_empty() {
            return Ok((0..self.lists.len()).collect());
        }
        let find = |name: &String| order::find_list(&self.lists, name);
        names.iter().map(find).collect()
    }

    /// `order` in `lists`, and GCC's own in the others.
    pub(crate) fn only_in(&self, order: &Order, lists: &[usize]) -> Order {
        let mut kept = self.default_order();
        let chosen = order.passes.clone().into_iter();
        (kept.passes).extend(chosen.filter(|(section, _)| lists.contains(&section.list)));
        kept
    }

    /// A warning, unless the constraints were made for this version.
    pub(crate) fn version_warning(&self) -> Option<String> {
        let major = &self.plugin.major;
        (major != "12").then(|| format!("the constraints are for GCC 12, and this is GCC {major}"))
    }
}
