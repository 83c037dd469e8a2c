//! Notices a gain that looks like lost behaviour.
//!
//! For each function that other modules can call, by name or through a pointer, this finds the kinds
//! of effect that it can reach: calls to the outside, writes, volatile accesses, returning, and computing its result. An
//! order may well remove a dead path that the baseline kept. But a miscompilation that saves bytes
//! looks just the same, so a candidate that has lost an effect needs a test.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use passdag_llvm::Module;
use passdag_llvm::sys::{LLVMLinkage, LLVMOpcode, LLVMValueKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ir::Value;

/// LLVM turns calls to these into each other.
#[rustfmt::skip]
const PRINTING: &[&str] = &[
    "printf", "iprintf", "puts", "putchar", "fprintf", "fiprintf", "fputs", "fputc", "fwrite",
];
/// LLVM turns these into stores through their first argument, and back.
#[rustfmt::skip]
const COPYING: &[&str] = &[
    "memcpy", "memmove", "memset", "mempcpy", "strcpy", "strncpy", "stpcpy", "strcat", "strncat",
    "sprintf", "siprintf", "snprintf",
];
/// LLVM removes calls to these when the memory is not used.
const ALLOCATING: &[&str] = &["malloc", "calloc", "realloc", "free"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Calls(String),
    Writes(Place),
    AccessesVolatile,
    RunsAssembly,
    Returns,
    /// It returns something other than one constant.
    ComputesResult,
}

/// What a pointer points into, unless that is the function's own stack.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Parameter(usize),
    Exported(String),
    /// Passes split and rename these, so they are not told apart.
    Static,
    Unknown,
}

/// The effects of each exported function.
pub(super) struct Effects(BTreeMap<String, BTreeSet<Effect>>);

/// A call within the module, with the places that each argument points into.
type Call = (usize, Vec<BTreeSet<Place>>);

impl Effects {
    pub(super) fn of(module: &Module) -> Self {
        let functions = Vec::from_iter(module.functions().iter().map(Value::of));
        let index = FxHashMap::from_iter(functions.iter().copied().zip(0..));
        // One more node stands for a call through a pointer, which may reach any function whose
        // address is taken.
        let (mut effects, mut calls): (Vec<_>, Vec<_>) = functions
            .iter()
            .map(|&function| scan(function, &index))
            .unzip();
        let is_taken = |&at: &usize| has_address_taken(functions[at]);
        calls.push(
            (0..functions.len())
                .filter(is_taken)
                .map(|at| (at, Vec::new()))
                .collect(),
        );
        effects.push(BTreeSet::new());

        let mut callers = vec![FxHashSet::default(); calls.len()];
        for (caller, calls) in calls.iter().enumerate() {
            calls
                .iter()
                .for_each(|(callee, _)| _ = callers[*callee].insert(caller));
        }
        let mut pending = BTreeSet::from_iter(0..calls.len());
        while let Some(caller) = pending.pop_first() {
            let reached = calls[caller].iter().flat_map(|(callee, arguments)| {
                effects[*callee]
                    .iter()
                    .flat_map(|effect| seen_by_caller(effect, arguments))
            });
            let (reached, count) = (Vec::from_iter(reached), effects[caller].len());
            effects[caller].extend(reached);
            if effects[caller].len() > count {
                pending.extend(&callers[caller]);
            }
        }
        let named = functions
            .into_iter()
            .zip(effects)
            .filter(|(function, _)| is_exported(*function) || has_address_taken(*function));
        Self(
            named
                .map(|(function, effects)| (function.name(), effects))
                .collect(),
        )
    }

    /// The first of these effects that `candidate` lacks, as a sentence.
    pub(super) fn lost_in(&self, candidate: &Self) -> Option<String> {
        self.0.iter().find_map(|(name, effects)| {
            // A function that has become an alias, as after `mergefunc`, has no body to compare.
            let kept = candidate.0.get(name)?;
            let lost = effects.iter().find(|effect| !is_among(effect, kept))?;
            Some(format!("`{name}` no longer {lost}"))
        })
    }
}

/// In a linked program, callbacks and interrupt handlers are all that is left besides `main`.
fn has_address_taken(function: Value<'_>) -> bool {
    function.users().any(|user| user.callee() != Some(function))
}

fn is_exported(function: Value<'_>) -> bool {
    use LLVMLinkage::{LLVMAvailableExternallyLinkage, LLVMLinkOnceODRLinkage};
    let may_vanish = [
        Some(LLVMAvailableExternallyLinkage),
        Some(LLVMLinkOnceODRLinkage),
    ];
    !function.is_local() && !may_vanish.contains(&function.linkage())
}

/// Either side may know better than the other what a pointer points into.
fn is_among(effect: &Effect, kept: &BTreeSet<Effect>) -> bool {
    kept.contains(effect)
        || match effect {
            Effect::Writes(Place::Unknown) => kept.iter().any(|it| matches!(it, Effect::Writes(_))),
            Effect::Writes(_) => kept.contains(&Effect::Writes(Place::Unknown)),
            _ => false,
        }
}

fn seen_by_caller(effect: &Effect, arguments: &[BTreeSet<Place>]) -> Vec<Effect> {
    match effect {
        Effect::Returns | Effect::ComputesResult => Vec::new(),
        Effect::Writes(Place::Parameter(at)) => match arguments.get(*at) {
            Some(places) => places.iter().cloned().map(Effect::Writes).collect(),
            None => vec![Effect::Writes(Place::Unknown)],
        },
        effect => vec![effect.clone()],
    }
}

/// The effects of a function's own instructions, and its calls within the module.
fn scan<'m>(
    function: Value<'m>,
    index: &FxHashMap<Value<'m>, usize>,
) -> (BTreeSet<Effect>, Vec<Call>) {
    let (mut effects, mut calls, mut results) = (BTreeSet::new(), Vec::new(), FxHashSet::default());
    let parameters = function.parameters();
    for instruction in function.instructions() {
        let places = |pointer| places(pointer, &parameters);
        let writes = |operand: usize| {
            let pointer = instruction.operands().nth(operand);
            pointer
                .map(places)
                .into_iter()
                .flatten()
                .map(Effect::Writes)
        };
        effects.extend(
            instruction
                .is_volatile()
                .then_some(Effect::AccessesVolatile),
        );
        match (instruction.opcode(), instruction.callee()) {
            (Some(LLVMOpcode::LLVMStore), _) => effects.extend(writes(1)),
            (Some(LLVMOpcode::LLVMAtomicRMW | LLVMOpcode::LLVMAtomicCmpXchg), _) => {
                effects.extend(writes(0))
            }
            (Some(LLVMOpcode::LLVMRet), _) => {
                effects.insert(Effect::Returns);
                results.extend(instruction.operands());
            }
            (_, None) => {}
            (_, Some(callee)) if callee.is_function() && !callee.is_defined_function() => {
                match &*callee.name() {
                    name if name.starts_with("llvm.mem") || COPYING.contains(&name) => {
                        effects.extend(writes(0))
                    }
                    name if name.starts_with("llvm.") || ALLOCATING.contains(&name) => {}
                    _ if callee.only_reads() => {}
                    name if PRINTING.contains(&name) => {
                        _ = effects.insert(Effect::Calls("printf".into()))
                    }
                    name => _ = effects.insert(Effect::Calls(name.into())),
                }
            }
            (_, Some(callee)) if callee.kind() == LLVMValueKind::LLVMInlineAsmValueKind => {
                effects.insert(Effect::RunsAssembly);
            }
            (_, Some(callee)) => {
                let callee = index.get(&callee).copied().unwrap_or_else(|| {
                    // What a pointer leads to outside the module may write anything.
                    effects.insert(Effect::Writes(Place::Unknown));
                    index.len()
                });
                calls.push((callee, instruction.operands().map(places).collect()));
            }
        }
    }
    let is_computed = results.len() > 1 || results.iter().any(|result| !result.is_constant());
    effects.extend(is_computed.then_some(Effect::ComputesResult));
    (effects, calls)
}

fn places<'m>(pointer: Value<'m>, parameters: &[Value<'m>]) -> BTreeSet<Place> {
    let (mut places, mut seen, mut pending) =
        (BTreeSet::new(), FxHashSet::default(), vec![pointer]);
    while let Some(value) = pending.pop() {
        if !seen.insert(value) {
            continue;
        }
        match (value.opcode(), value.kind()) {
            (Some(LLVMOpcode::LLVMAlloca), _) => {}
            (Some(LLVMOpcode::LLVMGetElementPtr | LLVMOpcode::LLVMAddrSpaceCast), _) => {
                pending.extend(value.operands().next())
            }
            (Some(LLVMOpcode::LLVMPHI), _) => pending.extend(value.operands()),
            (Some(LLVMOpcode::LLVMSelect), _) => pending.extend(value.operands().skip(1)),
            (_, LLVMValueKind::LLVMGlobalVariableValueKind) => {
                _ = places.insert(match value.is_local() {
                    true => Place::Static,
                    false => Place::Exported(value.name()),
                })
            }
            // Nothing is written through a null or an undefined pointer.
            (None, _) if value.is_constant() => {}
            _ => {
                let parameter = parameters.iter().position(|&parameter| parameter == value);
                places.insert(parameter.map_or(Place::Unknown, Place::Parameter));
            }
        }
    }
    places
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Calls(name) if name == "printf" => write!(f, "prints"),
            Self::Calls(name) => write!(f, "reaches a call to `{name}`"),
            Self::Writes(Place::Parameter(at)) => write!(f, "writes through parameter {}", at + 1),
            Self::Writes(Place::Exported(name)) => write!(f, "writes `{name}`"),
            Self::Writes(Place::Static) => write!(f, "writes a static variable"),
            Self::Writes(Place::Unknown) => write!(f, "writes memory"),
            Self::AccessesVolatile => write!(f, "reaches a volatile access"),
            Self::RunsAssembly => write!(f, "reaches inline assembly"),
            Self::Returns => write!(f, "returns"),
            Self::ComputesResult => write!(f, "computes its result"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is lost when the body of `f` changes from `before` to `after`.
    fn lost(before: &str, after: &str) -> String {
        let effects = |body: &str| {
            let text = format!(
                "@g = global i32 0\n declare void @send()\n declare void @puts()\n \
                 declare void @printf()\n \
                 define internal void @set(ptr %to) {{ store i32 1, ptr %to\n ret void }}\n \
                 define i32 @f(ptr %p, i32 %n) {{ %own = alloca i32\n {body} }}"
            );
            Effects::of(&Module::read(text.as_bytes(), "test", &Default::default()).unwrap())
        };
        effects(before).lost_in(&effects(after)).unwrap_or_default()
    }

    #[test]
    fn lost_effects_are_named() {
        for (before, effect) in [
            ("call void @send()\n ret i32 0", "reaches a call to `send`"),
            (
                "call void @set(ptr %p)\n ret i32 0",
                "writes through parameter 1",
            ),
            ("call void @set(ptr @g)\n ret i32 0", "writes `g`"),
            (
                "load volatile i32, ptr %p\n ret i32 0",
                "reaches a volatile access",
            ),
            ("ret i32 %n", "computes its result"),
        ] {
            assert_eq!(lost(before, "ret i32 0"), format!("`f` no longer {effect}"));
        }
        assert_eq!(lost("ret i32 0", "unreachable"), "`f` no longer returns");
    }

    #[test]
    fn ordinary_optimizations_lose_nothing() {
        for (before, after) in [
            ("call void @set(ptr %own)", ""),
            ("call void @set(ptr %p)", "store i32 1, ptr %p"),
            ("call void @puts()", "call void @printf()"),
        ] {
            let [before, after] = [before, after].map(|body| format!("{body}\n ret i32 0"));
            assert_eq!(lost(&before, &after), "");
        }
    }
}
