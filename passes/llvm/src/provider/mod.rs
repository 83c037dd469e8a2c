//! Offers LLVM's passes to the manager.
//!
//! An element of a pipeline goes to LLVM's own parser, whose result is taken apart into a
//! [`Recipe`](ir::Recipe). Each module and function pass in it becomes a pass of ours, so the manager walks
//! the functions. LLVM's adaptors stay whole only to walk loops and the call graph.

mod adaptors;
mod edges;
mod for_opt;
mod isolated;
mod parse_errors;
mod parts;
mod pass;
mod resolver;
mod spelling;
pub(crate) mod steps;

use passdag::{
    Element, Lookup, PassInfo, Pipeline, Provider, Result, Role, Unit, register_provider,
};

pub use for_opt::group_for_opt;

use self::resolver::Resolver;
use crate::catalog;
use crate::front_end::Settings;
use crate::ir::{self, Function, Module, Target};

/// The start of the names of a target's own passes, and a triple of that target.
const TARGET_PREFIXES: &[(&str, &str)] = &[
    ("aarch64-", "aarch64"),
    ("amdgpu-", "amdgcn-amd-amdhsa"),
    ("bpf-", "bpf"),
    ("hexagon-", "hexagon"),
    ("nvptx-", "nvptx64"),
    ("nvvm-", "nvptx64"),
    ("riscv-", "riscv64"),
    ("x86-", "x86_64"),
];

struct Llvm;
register_provider!(Llvm, "llvm");

impl Provider for Llvm {
    fn passes(&self) -> Vec<PassInfo> {
        let mut passes: Vec<PassInfo> = Vec::new();
        for entry in catalog::entries() {
            let role = match entry.params.first() {
                _ if entry.is_analysis => Role::Analysis,
                Some(&"O0" | &"O1") if steps::is_pipeline(entry.name) => Role::Pipeline,
                _ => Role::Transform,
            };
            let info = PassInfo::new(
                entry.name,
                role,
                entry.level,
                &catalog::description(entry.name),
            );
            // A name that is both a pass and an analysis, such as `verify`, means the pass.
            let is_shadowed =
                entry.is_analysis && catalog::named(entry.name).any(|other| !other.is_analysis);
            if !is_shadowed && !passes.contains(&info) {
                passes.push(info);
            }
        }
        passes
    }

    fn resolve(&self, element: &Element, lookup: &Lookup<'_>) -> Result<Option<Pipeline>> {
        let in_function = lookup.level == Function::KIND;
        let settings = lookup.shared.get::<Settings>();
        let resolve = |module: &Module| {
            if element.name() == parts::NAME {
                return parts::resolve(module, element, settings).map(Some);
            }
            Resolver {
                module,
                in_function,
                isolates: lookup.shared.get::<passdag::Cache>().is_some(),
            }
            .resolve(element)
        };
        if let Some(module) = lookup.root.and_then(|root| root.downcast::<Module>()) {
            return resolve(module);
        }
        let chosen = settings.and_then(|settings| settings.target.triple.as_deref());
        let named = TARGET_PREFIXES
            .iter()
            .find(|(prefix, _)| element.name().starts_with(prefix));
        let target = Target {
            triple: chosen.or(named.map(|(_, triple)| *triple)).map(Into::into),
            profile: settings.map_or_else(Default::default, |all| all.target.profile.clone()),
            ..Target::default()
        };
        ir::with_blank_module(&target, resolve)?
    }
}
