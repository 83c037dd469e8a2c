//! `mark-calls<inline=f;keep=g:2>` decides for LLVM's inliner, call by call.
//!
//! Here every call to `f` gets the attribute `alwaysinline`, and the second call to `g` gets
//! `noinline`. A call is left alone if the source has decided it, or if inlining it could change
//! what the program does.

use passdag::{Context, Params, Result, Transform, register};
use passdag_llvm::Function;
use passdag_llvm::sys::LLVMLinkage;
use rustc_hash::FxHashMap;

use crate::llvm::ir::Value;

/// `alwaysinline` overrides LLVM's own checks, so a callee with one of these is never forced.
const NEVER: &[&str] = &[
    "noinline",
    "optnone",
    "naked",
    "returns_twice",
    "presplitcoroutine",
];
/// Nor is one that differs from its caller in one of these.
#[rustfmt::skip]
const ALIKE: &[&str] = &[
    "sanitize_address", "sanitize_hwaddress", "sanitize_memory", "sanitize_memtag",
    "sanitize_thread", "sanitize_type", "sanitize_numerical_stability", "sanitize_realtime",
    "sanitize_realtime_blocking", "sanitize_alloc_token", "safestack", "shadowcallstack",
    "strictfp", "noprofile", "null_pointer_is_valid", "optnone",
];

struct MarkCalls {
    /// For a callee and perhaps the number of one call to it, whether to inline.
    decisions: FxHashMap<(String, Option<u32>), bool>,
}
register!(transform MarkCalls, "mark-calls", "Has the inliner inline or keep the calls that it names", new: MarkCalls::new);

impl MarkCalls {
    fn new(params: &mut Params) -> Result<Self> {
        let decisions = read_decisions(params)?.into_iter().collect();
        Ok(Self { decisions })
    }
}

/// Each callee, with the number of a call to it if there is one, and whether to inline.
type Decisions = Vec<((String, Option<u32>), bool)>;

/// Reads the parameters of `mark-calls`.
pub(in crate::llvm) fn read_decisions(params: &mut Params) -> Result<Decisions> {
    let mut decisions = Vec::new();
    for (key, inlines) in [("inline", true), ("keep", false)] {
        for call in params.values::<String>(key)? {
            let numbered = call.rsplit_once(':');
            let numbered =
                numbered.and_then(|(name, number)| Some((name.into(), Some(number.parse().ok()?))));
            decisions.push((numbered.unwrap_or((call, None)), inlines));
        }
    }
    Ok(decisions)
}

impl Transform for MarkCalls {
    type Unit = Function;

    fn run(&self, function: &mut Function, _: &mut Context) -> Result<bool> {
        let (caller, mut changed) = (Value::of(function), false);
        for site in call_sites(caller) {
            let decision = |number| self.decisions.get(&(site.callee.name(), number));
            let attribute = match decision(Some(site.number)).or_else(|| decision(None)) {
                Some(&inlines) if is_open(caller, &site) => {
                    if inlines {
                        "alwaysinline"
                    } else {
                        "noinline"
                    }
                }
                _ => continue,
            };
            site.call.add(attribute);
            changed = true;
        }
        Ok(changed)
    }
}

/// A call to a function of the same module.
pub(in crate::llvm) struct CallSite<'m> {
    pub call: Value<'m>,
    pub callee: Value<'m>,
    /// Its place among the caller's calls to this callee, from 1.
    pub number: u32,
}

pub(in crate::llvm) fn call_sites(caller: Value<'_>) -> Vec<CallSite<'_>> {
    let mut counts = FxHashMap::default();
    let calls = caller.instructions().into_iter().filter_map(|call| {
        let callee = call
            .callee()
            .filter(|callee| callee.is_defined_function())?;
        let number = *counts
            .entry(callee)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        Some(CallSite {
            call,
            callee,
            number,
        })
    });
    calls.collect()
}

/// Whether the search may decide about this call.
pub(in crate::llvm) fn is_open(caller: Value<'_>, site: &CallSite<'_>) -> bool {
    use LLVMLinkage::{LLVMExternalLinkage, LLVMLinkOnceODRLinkage, LLVMWeakODRLinkage};
    let CallSite { call, callee, .. } = *site;
    let is_decided = |value: Value<'_>| value.has("alwaysinline") || value.has("noinline");
    // These say which instructions a function may use, and how it treats floats, among much else.
    let settings = |function: Value<'_>| {
        let mut all = function.string_attributes();
        all.retain(|(key, _)| key != "min-legal-vector-width");
        all
    };
    // Another definition may take the place of a weak function, or of one that can be interposed.
    let is_final = callee.is_local()
        || match callee.linkage() {
            Some(LLVMLinkOnceODRLinkage | LLVMWeakODRLinkage) => true,
            Some(LLVMExternalLinkage) => !callee.module_has_flag("SemanticInterposition"),
            _ => false,
        };
    is_final
        && caller != callee
        && !is_decided(call)
        && !is_decided(callee)
        && !NEVER.iter().any(|name| callee.has(name))
        && ALIKE
            .iter()
            .all(|name| caller.has(name) == callee.has(name))
        && settings(caller) == settings(callee)
}
