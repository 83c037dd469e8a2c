//! Writes one self-contained Fortran 2008 module.
//!
//! Vector expressions are explicit loops, so that no compiler makes a temporary for one.

use super::lines::{Lines, WIDTH, pieces, unwrapped};
use super::native::{Analysed, Layout, Parameter, PhaseCode, Syntax, write_phase};
use super::runtime::Runtime;
use crate::error::{Error, Result};
use crate::format::print::list;
use crate::ir::{Ending, Kind, Method, Terminator};

/// The standard's limit on the length of a line.
const MAX_WIDTH: usize = 132;
/// The standard's limit on the continuation lines of a statement.
const MAX_CONTINUATIONS: usize = 255;
/// How many bytes of a long text one declaration holds. An escaped byte takes 15 characters.
const BYTES_PER_DECLARATION: usize = 1_000;
/// How many names one declaration holds, to stay within the limit on continuation lines.
const NAMES_PER_DECLARATION: usize = 50;

/// The names that the module uses, beside those that [`check_prefix`](super::native::check_prefix) refuses.
const TAKEN: &str = "len";

static SYNTAX: Syntax = Syntax {
    runtime: Runtime(include_str!("runtime/fortran.txt")),
    indent: 2,
    body_indent: 4,
    wrap,
    string,
    int: |value| format!("{value}_ik"),
    real,
    booleans: [".false.", ".true."],
    to_real: "real({0}, dp)",
    to_int: "int({0}, ik)",

    field: "m%{0}",
    vector_buffer: "m%v({0})%at",
    array_buffer: "m%a({0})",
    vector_entry: "{0}(i)",
    array_entry: "{0}%at({1})",
    array_length: "{0}%length",
    address: "{0}",
    vector_argument: "{0}",
    array_argument: "{0}%at(:{0}%length - 1)",
    scalar_argument: "[{0}]",

    not: ".not. ",
    and: " .and. ",
    or: " .or. ",
    not_equal: "/=",
    equivalence: [".eqv.", ".neqv."],
    equality_warns: true,
    choice: "merge({1}, {2}, {0})",
    int_choice: "merge({1}, {2}, {0})",
    power: "{0}**{1}",
    has_power_operator: true,
    abs: "abs({0})",

    assign: "{0} = {1}",
    call: "call {0}({1})",
    checked_call: "call {0}({1}, status)\nif (status /= $_ok) return",
    callback: "call callbacks%{0}({1})",
    context: None,
    yield_state: "call callbacks%state_computed({0}, {1}, {2}, {3})",
    begin_if: "if ({0}) then",
    begin_else: "else",
    end_if: "end if",
    vector_loop: "do i = 1, {0}",
    counted_loop: "do {0} = {1}, {2} - 1",
    end_loop: "end do",
    label: "{0} continue",
    goto: "go to {0}",
    finish: "status = $_{0}\nreturn",
    no_message: "\"\"",
};

/// Refuses the names that C can take as a prefix, but that a Fortran module cannot have.
pub(crate) fn check_module_name(name: &str) -> Result<()> {
    if TAKEN.split(' ').any(|word| word.eq_ignore_ascii_case(name)) {
        let reason = "the generated Fortran uses that name for something else";
        return Err(Error::new(format!(
            "{name:?} cannot be the method's name: {reason}"
        )));
    }
    Ok(())
}

pub(crate) fn fortran(method: &Method, analysed: &[Analysed<'_>], prefix: &str) -> String {
    let layout = Layout::new(&SYNTAX, prefix, method, analysed);
    let phases = method
        .cfgs()
        .zip(analysed)
        .map(|(phase, &each)| write_phase(&layout, phase, each));
    let phases: Vec<_> = phases.collect();
    let mut file = File {
        layout: &layout,
        out: Lines::new(SYNTAX.indent, wrap),
    };
    file.open(SYNTAX.runtime.piece("head"), &[]);
    file.long_texts();
    file.declarations();
    file.out.dedent();
    file.open("\ncontains", &[]);
    file.init();
    file.stepping(&phases);
    phases
        .iter()
        .zip(&layout.phases)
        .for_each(|(code, name)| file.phase(name, code));
    layout
        .helpers()
        .iter()
        .for_each(|helper| file.out.put(&format!("\n{helper}")));
    file.out.close("end module");
    file.out.text
}

/// A warning about the first statement of `code` that is too long for the standard. Only a list of
/// hundreds of arguments can be, since expressions and texts are cut into pieces.
pub(crate) fn overlong_statement(code: &str) -> Option<String> {
    let mut continuations = 0;
    let last = code.lines().position(|line| {
        continuations = if line.ends_with('&') {
            continuations + 1
        } else {
            0
        };
        continuations > MAX_CONTINUATIONS
    })?;
    Some(format!(
        "the statement at line {} of the output has too many arguments for the {MAX_CONTINUATIONS} \
         continuation lines of Fortran 2008, so a compiler may refuse it",
        last + 1 - MAX_CONTINUATIONS
    ))
}

struct File<'a> {
    layout: &'a Layout<'a>,
    out: Lines,
}

impl File<'_> {
    /// Declares each long text in parts, and joins them in groups until one constant is left.
    fn long_texts(&mut self) {
        const DECLARATION: &str = "character(len=*), parameter :: {0} = {1}";
        for (text, name) in &self.layout.long_texts {
            let parts = text.as_bytes().chunks(BYTES_PER_DECLARATION);
            let mut values: Vec<String> = parts.map(literal).collect();
            let mut part_names = (1..).map(|number| format!("{name}_{number}"));
            while values.len() > 1 {
                let names: Vec<String> = part_names.by_ref().take(values.len()).collect();
                for (name, value) in names.iter().zip(&values) {
                    self.put(DECLARATION, &[name, value]);
                }
                let groups = names.chunks(NAMES_PER_DECLARATION);
                values = groups.map(|group| group.join(" // ")).collect();
            }
            self.put(DECLARATION, &[name, &values[0]]);
        }
    }

    fn declarations(&mut self) {
        let layout = self.layout;
        for (number, name) in layout.phases.iter().enumerate() {
            self.put(
                "integer, parameter, public :: $_phase_{0} = {1}",
                &[name, &number.to_string()],
            );
        }
        self.open(
            SYNTAX.runtime.piece("stepper"),
            &[&longest_text(layout.method).to_string()],
        );
        layout
            .lengths
            .iter()
            .for_each(|length| self.put("integer(ik) :: {0} = 0", &[length]));
        for (name, field, kind) in layout.variables() {
            let access = if name.starts_with("<state>") {
                ""
            } else {
                ", private"
            };
            let template = match kind {
                Kind::Vector(_) => "real(dp), allocatable{0} :: {1}(:)",
                Kind::Array => "type($_array){0} :: {1}",
                Kind::Bool => "logical{0} :: {1} = .false.",
                _ => "{2}{0} :: {1} = 0",
            };
            self.put(template, &[access, field, type_name(kind)]);
        }
        self.out.close("end type");

        self.open(SYNTAX.runtime.piece("callbacks"), &[]);
        layout
            .functions
            .values()
            .for_each(|name| self.put("procedure($_{0}), deferred :: {0}", &[name]));
        self.out.close("end type");
        for (name, signature) in &layout.interface.functions {
            let parameters = layout.callback_parameters(signature);
            let names = list(
                ["self".into()]
                    .into_iter()
                    .chain(parameters.iter().map(|each| each.name.clone())),
            );
            self.open("\nabstract interface", &[]);
            self.open(
                "! {0}\nsubroutine $_{1}({2})",
                &[name, &layout.functions[name], &names],
            );
            self.put("import\nclass($_callbacks), intent(inout) :: self", &[]);
            parameters
                .iter()
                .for_each(|parameter| self.out.put(&declare(parameter)));
            self.out.close("end subroutine");
            self.out.close("end interface");
        }
    }

    fn init(&mut self) {
        let layout = self.layout;
        let (states, free_lengths) = layout.init_parameters();
        let given_lengths: Vec<_> = free_lengths
            .iter()
            .map(|&length| format!("length_{}", layout.lengths[length]))
            .collect();
        let names: String = states
            .iter()
            .map(|state| &state.name)
            .chain(&given_lengths)
            .map(|name| format!("{name}, "))
            .collect();
        self.open("\n! Copies the state, and allocates all that the steps need.\nrecursive subroutine $_init(m, t, dt, {0}status)", &[&names]);
        self.put(
            "type($_stepper), intent(out) :: m\nreal(dp), intent(in) :: t, dt",
            &[],
        );
        states
            .iter()
            .for_each(|state| self.out.put(&declare(state)));
        given_lengths
            .iter()
            .for_each(|name| self.put("integer, intent(in) :: {0}", &[name]));
        self.put(
            "integer, intent(out) :: status\ninteger :: i\nm%t = t\nm%dt = dt",
            &[],
        );
        self.put(
            "m%next_phase = {0}\nstatus = $_bad_size",
            &[&layout.phase_constant(&layout.method.initial_phase)],
        );
        for (index, length) in layout.lengths.iter().enumerate() {
            let mut given = states
                .iter()
                .filter(|state| state.kind == Kind::Vector(index));
            match given.next() {
                Some(first) => self.put("m%{0} = size({1}, kind=ik)", &[length, &first.name]),
                None => self.put("m%{0} = length_{0}", &[length]),
            }
            given.for_each(|other| {
                self.put(
                    "if (size({0}, kind=ik) /= m%{1}) return",
                    &[&other.name, length],
                )
            });
        }
        self.allocate();
        for Parameter { name, kind, .. } in &states {
            self.put(
                if kind.is_bulk() {
                    "m%{0}(:) = {0}"
                } else {
                    "m%{0} = {0}"
                },
                &[name],
            );
        }
        self.out.close("end subroutine");
    }

    fn allocate(&mut self) {
        let layout = self.layout;
        let vector_count = layout.vector_buffers.last().map_or(0, |range| range.end);
        let counts =
            [vector_count, layout.array_buffers].map(|count| (count as i64 - 1).to_string());
        self.put(
            "allocate(m%v(0:{0}), m%a(0:{1}), stat=i)\nstatus = merge($_ok, $_no_memory, i == 0)",
            &[&counts[0], &counts[1]],
        );
        let allocate = |place: &str, kind| {
            let (helper, size) = match kind {
                Kind::Vector(length) => ("allocate", format!("m%{}", layout.lengths[length])),
                _ => ("reserve", format!("{}_ik", layout.array_capacity)),
            };
            layout.fill(
                "if (status == $_ok) call {0}({1}, {2}, status)",
                &[&layout.helper(helper), place, &size],
            )
        };
        for (_, field, kind) in layout.variables().filter(|(.., kind)| kind.is_bulk()) {
            self.out.put(&allocate(&format!("m%{field}"), kind));
        }
        let vectors = layout
            .vector_buffers
            .iter()
            .enumerate()
            .map(|(length, range)| (range.clone(), "m%v(i)%at", Kind::Vector(length)));
        for (range, place, kind) in
            vectors.chain([(0..layout.array_buffers, "m%a(i)", Kind::Array)])
        {
            if !range.is_empty() {
                self.out.put(&format!(
                    "do i = {}, {}\n  {}\nend do",
                    range.start,
                    range.end - 1,
                    allocate(place, kind)
                ));
            }
        }
        self.put("if (status /= $_ok) return", &[]);
    }

    fn stepping(&mut self, phases: &[PhaseCode]) {
        let layout = self.layout;
        let (mut calls, mut names) = (String::new(), String::new());
        for ((code, name), phase) in phases.iter().zip(&layout.phases).zip(layout.method.cfgs()) {
            let case = layout.fill("  case ($_phase_{0})\n", &[name]);
            calls += &layout.fill(
                "{0}    call $_run_{1}({2})\n",
                &[&case, name, phase_arguments(code)],
            );
            names += &format!("{case}    name = {}\n", layout.string(&phase.header.name));
        }
        if !phases.iter().any(|code| code.uses.callbacks) {
            calls += "  case (-1)\n    associate (unused => callbacks)\n    end associate\n";
        }
        self.put(SYNTAX.runtime.piece("stepping"), &[&calls, &names]);
    }

    fn phase(&mut self, name: &str, code: &PhaseCode) {
        self.open(
            "\nrecursive subroutine $_run_{0}({1})",
            &[name, phase_arguments(code)],
        );
        self.put("type($_stepper), intent(inout) :: m", &[]);
        if code.uses.callbacks {
            self.put("class($_callbacks), intent(inout) :: callbacks", &[]);
        }
        self.put("integer, intent(out) :: status", &[]);
        for (buffers, table) in [(&code.vectors, "v"), (&code.arrays, "a")] {
            if !buffers.is_empty() {
                self.put("! The places in m%{0} of this phase's values.", &[table]);
            }
            let constants: Vec<_> = buffers
                .iter()
                .map(|(name, index)| format!("{name}={index}"))
                .collect();
            self.declare_all("integer, parameter", &constants);
        }
        for (names, kind) in code.scalars.iter().zip([Kind::Bool, Kind::Int, Kind::Real]) {
            self.declare_all(type_name(kind), names);
        }
        let before_return = code.body.strip_suffix("\n    return\n");
        self.out
            .text
            .extend(before_return.map_or([&code.body, ""], |body| [body, "\n"]));
        self.out.close("end subroutine");
    }

    fn declare_all(&mut self, attributes: &str, names: &[String]) {
        names
            .chunks(NAMES_PER_DECLARATION)
            .for_each(|chunk| self.put("{0} :: {1}", &[attributes, &chunk.join(", ")]));
    }

    fn open(&mut self, template: &str, values: &[&str]) {
        self.out.open(&self.layout.fill(template, values));
    }

    fn put(&mut self, template: &str, values: &[&str]) {
        self.out.put(&self.layout.fill(template, values));
    }
}

fn phase_arguments(code: &PhaseCode) -> &'static str {
    if code.uses.callbacks {
        "m, callbacks, status"
    } else {
        "m, status"
    }
}

/// The room that the error and its message need.
fn longest_text(method: &Method) -> usize {
    let terminators = method
        .cfgs()
        .flat_map(|phase| &phase.flow.blocks)
        .map(|block| &block.terminator);
    let lengths = terminators.map(|terminator| match terminator {
        Terminator::End(Ending::Raise { error, message }) => {
            error.len().max(message.as_deref().map_or(0, str::len))
        }
        _ => 0,
    });
    lengths.max().unwrap_or(0).max(1)
}

fn declare(
    Parameter {
        name,
        kind,
        is_result,
        ..
    }: &Parameter,
) -> String {
    let (intent, shape) = (
        if *is_result { "out" } else { "in" },
        if kind.is_bulk() { "(:)" } else { "" },
    );
    format!("{}, intent({intent}) :: {name}{shape}", type_name(*kind))
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "logical",
        Kind::Int => "integer(ik)",
        _ => "real(dp)",
    }
}

fn real(value: f64) -> String {
    if value.is_normal() || value == 0.0 {
        format!("{value:?}_dp")
    } else {
        // No literal gives a NaN or an infinity, and a subnormal one draws a warning.
        format!("transfer({}_ik, 0.0_dp)", value.to_bits().cast_signed())
    }
}

fn string(text: &str) -> String {
    literal(text.as_bytes())
}

fn literal(bytes: &[u8]) -> String {
    let mut out = String::from('"');
    for &byte in bytes {
        match byte {
            b'"' => out.push_str("\"\""),
            // Some compilers read a backslash as an escape, and `&` could pass for a continuation.
            b' '..=b'~' if !matches!(byte, b'\\' | b'&') => out.push(char::from(byte)),
            _ => out += &format!("\"//char({byte})//\""),
        }
    }
    out + "\""
}

fn wrap(out: &mut String, indent: usize, line: &str) {
    const HANGING: usize = 4;
    let mut indent = indent.min(WIDTH / 3);
    if line.len() <= WIDTH - indent || line.trim_start().starts_with('!') {
        return unwrapped(out, indent, &line[..line.len().min(WIDTH - indent)]);
    }
    let (pieces, hanging) = (
        pieces(line, WIDTH - indent - 2, HANGING, false),
        indent + HANGING,
    );
    for (index, mut piece) in pieces.iter().copied().enumerate() {
        // A line that ends with `&` goes on right after the next line's `&`, even inside a string.
        let mut lead = "";
        while indent + piece.len() + 3 > MAX_WIDTH {
            let (head, rest) = piece.split_at(WIDTH - indent - 2);
            unwrapped(out, indent, &[lead, head, "&"].concat());
            (piece, lead, indent) = (rest, "&", hanging);
        }
        let tail = if index + 1 < pieces.len() { " &" } else { "" };
        unwrapped(out, indent, &[lead, piece, tail].concat());
        indent = hanging;
    }
}
