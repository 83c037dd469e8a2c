//! The names and the buffers of the stepper, which all phases share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Syntax;
use super::capacity::array_capacity;
use super::texts::long_texts;
use crate::backend::lines::fill;
use crate::backend::names::{Namer, is_identifier, untagged};
use crate::error::{Error, Result};
use crate::ir::{Interface, Kind, Method, Signature, Text};
use crate::stages::buffers::Buffers;
use crate::stages::control_tree::Node;

/// Fortran's names have at most 63 characters, which must also hold a prefix and a number.
const MAX_PREFIX: usize = 20;
const NAME_LIMIT: usize = 28;

/// The keywords and lower-case macros of C and C++, and the names that either back end uses.
const RESERVED: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl \
    complex concept const consteval constexpr constinit continue decltype default delete do double else enum errno \
    explicit export extern false float for friend goto i386 if imaginary inline int linux long math_errhandling \
    mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public register \
    requires restrict return short signed sizeof static static_assert stderr stdin stdout struct switch template \
    this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using virtual \
    void volatile wchar_t while xor xor_eq \
    a abs callbacks dp fabs i ik int64_t isnan m merge pow real self size size_t sqrt status transfer user v";

/// What the back ends need to know about one phase.
#[derive(Clone, Copy)]
pub(crate) struct Analysed<'a> {
    pub tree: Node<'a>,
    pub buffers: &'a Buffers<'a>,
}

pub(crate) fn check_prefix(prefix: &str) -> Result<()> {
    let is_taken = |word: &str| word.eq_ignore_ascii_case(prefix);
    // A Fortran module cannot share its name with an intrinsic that it calls.
    let intrinsics = "achar allocated char huge epsilon max maxloc maxval min mod modulo present sign sum int64 \
        real64 aint move_alloc dot_product iso_fortran_env";
    if is_identifier(prefix)
        && prefix.len() <= MAX_PREFIX
        && !RESERVED
            .split(' ')
            .chain(intrinsics.split(' '))
            .any(is_taken)
    {
        return Ok(());
    }
    let rule = format!(
        "it must be an identifier of at most {MAX_PREFIX} characters that C and Fortran leave free"
    );
    Err(Error::new(format!(
        "{prefix:?} cannot be the method's name: {rule}"
    )))
}

pub(in crate::backend) struct Layout<'m> {
    pub syntax: &'static Syntax,
    pub prefix: &'m str,
    pub method: &'m Method,
    pub interface: &'m Interface,
    /// The field of each persistent variable but `<t>` and `<dt>`.
    pub fields: BTreeMap<&'m Text, String>,
    /// The field of each vector length.
    pub lengths: Vec<String>,
    pub functions: BTreeMap<&'m Text, String>,
    /// Each phase's name as an identifier, to follow `$_phase_` or `$_run_`.
    pub phases: Vec<String>,
    /// For each length, the entries of `v` that have it.
    pub vector_buffers: Vec<std::ops::Range<usize>>,
    /// The size of `a`. Its last entry is the scratch space of the built-ins.
    pub array_buffers: usize,
    pub array_capacity: usize,
    /// The constant that stands for each text that is too long for a literal.
    pub long_texts: BTreeMap<&'m str, String>,
    /// The names that a local variable or a parameter cannot have.
    pub namer: Namer,
    helpers: RefCell<BTreeSet<&'static str>>,
}

/// A parameter of `$_init` or of a callback.
pub(in crate::backend) struct Parameter {
    pub name: String,
    /// The name of the parameter that holds its length, for C.
    pub length: String,
    pub kind: Kind,
    pub is_result: bool,
}

impl<'m> Layout<'m> {
    pub fn new(
        syntax: &'static Syntax,
        prefix: &'m str,
        method: &'m Method,
        analysed: &[Analysed<'_>],
    ) -> Self {
        let interface = method
            .interface
            .as_ref()
            .expect("the back end needs leap-kinds");
        let mut members = Namer::new(["state_computed"]);
        let variables = interface
            .persistent
            .keys()
            .filter(|name| !matches!(&***name, "<t>" | "<dt>"));
        let tag = |name: &str| {
            if name.starts_with("<state>") {
                "state_"
            } else {
                "p_"
            }
        };
        let fields = variables
            .map(|name| (name, members.name(tag(name), untagged(name), NAME_LIMIT)))
            .collect();
        let lengths = interface
            .lengths
            .iter()
            .map(|name| members.name("n_", name, NAME_LIMIT))
            .collect();
        let functions = interface.functions.keys();
        let functions = functions
            .map(|name| (name, members.name("func_", untagged(name), NAME_LIMIT)))
            .collect();
        let mut phase_names = Namer::new(["name"]);
        let phases = method
            .cfgs()
            .map(|phase| phase_names.name("", &phase.header.name.to_lowercase(), NAME_LIMIT));
        let phases: Vec<_> = phases.collect();

        let mut counts: BTreeMap<Kind, usize> = BTreeMap::new();
        for (phase, each) in method.cfgs().zip(analysed) {
            for ((var, _), slot) in phase.vars.iter().zip(each.buffers.slots) {
                let count = counts.entry(phase.vars.kind(var)).or_default();
                *count = (*count).max(slot.map_or(0, |slot| slot + 1));
            }
        }
        let mut end = 0;
        let vector_buffers = (0..interface.lengths.len()).map(|length| {
            let start = end;
            end += counts.get(&Kind::Vector(length)).unwrap_or(&0);
            start..end
        });

        let statuses = [
            "ok",
            "failed",
            "raised",
            "stepper",
            "callbacks",
            "status",
            "array",
        ];
        let globals = syntax.runtime.names().chain(statuses).map(String::from);
        let globals = globals.chain(phases.iter().map(|name| format!("phase_{name}")));
        let long_texts = long_texts(syntax, prefix, method);
        let globals = globals.map(|name| format!("{prefix}_{name}"));
        let globals: Vec<_> = globals.chain(long_texts.values().cloned()).collect();
        Self {
            syntax,
            prefix,
            method,
            interface,
            fields,
            lengths,
            functions,
            phases,
            vector_buffers: vector_buffers.collect(),
            array_buffers: counts.get(&Kind::Array).map_or(0, |count| count + 1),
            array_capacity: array_capacity(method),
            long_texts,
            namer: Namer::new(
                RESERVED
                    .split(' ')
                    .chain([prefix])
                    .chain(globals.iter().map(String::as_str)),
            ),
            helpers: RefCell::default(),
        }
    }

    /// Fills a template in which `$` stands for the prefix.
    pub fn fill(&self, template: &str, values: &[&str]) -> String {
        if template.contains('$') {
            fill(&template.replace('$', self.prefix), values)
        } else {
            fill(template, values)
        }
    }

    /// An expression for one of the method's texts.
    pub fn string(&self, text: &str) -> String {
        let constant = self.long_texts.get(text).cloned();
        constant.unwrap_or_else(|| (self.syntax.string)(text))
    }

    /// The name of a piece of the runtime, which the output will now include.
    pub fn helper(&self, name: &'static str) -> String {
        self.helpers.borrow_mut().insert(name);
        [self.prefix, "_", name].concat()
    }

    /// The pieces of the runtime that are used.
    pub fn helpers(&self) -> Vec<String> {
        self.syntax
            .runtime
            .closure(&self.helpers.borrow())
            .map(|text| self.fill(text, &[]))
            .collect()
    }

    pub fn phase_constant(&self, name: &str) -> String {
        let index = self
            .method
            .phases
            .binary_search_by(|phase| (*phase.header().name).cmp(name));
        format!(
            "{}_phase_{}",
            self.prefix,
            self.phases[index.expect("the reader checks phase names")]
        )
    }

    /// The fields of the persistent variables, with their kinds.
    pub fn variables(&self) -> impl Iterator<Item = (&'m Text, &str, Kind)> {
        self.fields
            .iter()
            .map(|(&name, field)| (name, field.as_str(), self.interface.persistent[name]))
    }

    /// What `$_init` takes after the time and the step size: each state component under the name
    /// of its field, then each length that no component has.
    pub fn init_parameters(&self) -> (Vec<Parameter>, Vec<usize>) {
        let states = self
            .variables()
            .filter(|(name, ..)| name.starts_with("<state>"));
        let states = states.map(|(_, field, kind)| Parameter {
            name: field.into(),
            length: format!("n_{field}"),
            kind,
            is_result: false,
        });
        let states: Vec<_> = states.collect();
        let is_free = |length: &usize| {
            states
                .iter()
                .all(|state| state.kind != Kind::Vector(*length))
        };
        let free_lengths = (0..self.lengths.len()).filter(is_free).collect();
        (states, free_lengths)
    }

    pub fn callback_parameters(&self, signature: &Signature) -> Vec<Parameter> {
        let mut namer = self.namer.clone();
        let arguments = signature
            .parameters
            .iter()
            .map(|(keyword, kind)| (keyword.as_deref().unwrap_or("arg"), *kind, false));
        let results = signature.results.iter().map(|&kind| ("result", kind, true));
        let parameters = arguments.chain(results).map(|(name, kind, is_result)| {
            let name = namer.name("", &name.to_ascii_lowercase(), NAME_LIMIT);
            let length = if kind.is_bulk() {
                namer.name("n_", &name, NAME_LIMIT)
            } else {
                String::new()
            };
            Parameter {
                name,
                length,
                kind,
                is_result,
            }
        });
        parameters.collect()
    }
}
