//! Writes one self-contained C99 file.

use std::fmt::Write;

use super::lines::{Lines, WIDTH, pieces, unwrapped};
use super::native::{Analysed, Layout, Parameter, PhaseCode, Syntax, write_phase};
use super::runtime::Runtime;
use crate::format::print::list;
use crate::ir::{Kind, Method, Text};

/// How many characters of a long text fit on a line, if all are escaped.
const CHARACTERS_PER_LINE: usize = 12;

static SYNTAX: Syntax = Syntax {
    runtime: Runtime(include_str!("runtime/c.txt")),
    indent: 4,
    body_indent: 4,
    wrap,
    string,
    int: |value| value.to_string(),
    real,
    booleans: ["false", "true"],
    to_real: "(double)({0})",
    to_int: "(int64_t)({0})",

    field: "m->{0}",
    vector_buffer: "m->v[{0}]",
    array_buffer: "m->a[{0}]",
    vector_entry: "{0}[i]",
    array_entry: "{0}.at[{1}]",
    array_length: "{0}.length",
    address: "&{0}",
    vector_argument: "{0}, {1}",
    array_argument: "{0}.at, (size_t){0}.length",
    scalar_argument: "(const double[]){{0}}, 1",

    not: "!",
    and: " && ",
    or: " || ",
    not_equal: "!=",
    equivalence: ["==", "!="],
    equality_warns: false,
    choice: "({0} ? {1} : {2})",
    int_choice: "(int64_t)({0} ? {1} : {2})",
    power: "pow({0}, {1})",
    has_power_operator: false,
    abs: "fabs({0})",

    assign: "{0} = {1};",
    call: "{0}({1});",
    checked_call: "if ((status = {0}({1}))) return status;",
    callback: "m->callbacks.{0}({1});",
    context: Some("m->callbacks.user"),
    yield_state: "if (m->callbacks.state_computed) {\n    \
        m->callbacks.state_computed(m->callbacks.user, {0}, {1}, {2}, {3});\n}",
    begin_if: "if ({0}) {",
    begin_else: "} else {",
    end_if: "}",
    vector_loop: "for (i = 0; i < (int64_t){0}; ++i) {",
    counted_loop: "for ({0} = {1}; {0} < {2}; ++{0}) {",
    end_loop: "}",
    label: "label_{0}:;",
    goto: "goto label_{0};",
    finish: "return $_{0};",
    no_message: "NULL",
};

pub(crate) fn c(method: &Method, analysed: &[Analysed<'_>], prefix: &str) -> String {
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

    let mut life_cycle = File {
        layout: &layout,
        out: Lines::new(SYNTAX.indent, wrap),
    };
    life_cycle.init();
    life_cycle.free();

    file.interface();
    file.piece("implementation", &[]);
    file.long_texts();
    layout
        .helpers()
        .iter()
        .for_each(|helper| file.out.put(&format!("\n{helper}")));
    phases
        .iter()
        .zip(&layout.phases)
        .for_each(|(code, name)| file.phase(name, code));
    file.out.text.push_str(&life_cycle.out.text);
    let cases = layout
        .phases
        .iter()
        .map(|name| layout.fill("    case $_phase_{0}: return $_run_{0}(m);", &[name]));
    let names = list(method.cfgs().map(|phase| layout.string(&phase.header.name)));
    file.piece(
        "stepping",
        &[
            &cases.collect::<Vec<_>>().join("\n"),
            &names,
            &method.phases.len().to_string(),
        ],
    );
    file.out.text
}

struct File<'a> {
    layout: &'a Layout<'a>,
    out: Lines,
}

impl File<'_> {
    fn interface(&mut self) {
        let layout = self.layout;
        let indented = |lines: Vec<String>| {
            lines
                .iter()
                .map(|line| format!("    {line}\n"))
                .collect::<String>()
        };
        let phases = list(
            layout
                .phases
                .iter()
                .map(|name| layout.fill("$_phase_{0}", &[name])),
        );
        let callbacks = layout
            .interface
            .functions
            .iter()
            .flat_map(|(name, signature)| {
                let parameters = layout.callback_parameters(signature);
                let parameters = list(
                    ["void *user".into()]
                        .into_iter()
                        .chain(parameters.iter().map(declare)),
                );
                let keywords = signature
                    .parameters
                    .iter()
                    .map(|(keyword, _)| keyword.as_deref().unwrap_or("_").into());
                [
                    format!("/* {name}({}) */", list(keywords)),
                    format!("void (*{})({parameters});", layout.functions[name]),
                ]
            });
        let field = |(name, field, kind): (&Text, &str, Kind)| match kind {
            Kind::Vector(length) => format!(
                "double *{field}; /* {name}, of length {} */",
                layout.lengths[length]
            ),
            Kind::Array => layout.fill("$_array {0};", &[field]),
            scalar => format!("{} {field}; /* {name} */", type_name(scalar)),
        };
        let (states, private): (Vec<_>, Vec<_>) = layout
            .variables()
            .partition(|(name, ..)| name.starts_with("<state>"));
        let public = layout
            .lengths
            .iter()
            .map(|length| format!("size_t {length};"))
            .chain(states.into_iter().map(field));
        let mut private: Vec<_> = private.into_iter().map(field).collect();
        private.extend(
            self.vector_count()
                .map(|count| format!("double *v[{count}];")),
        );
        private.extend(
            (layout.array_buffers > 0)
                .then(|| layout.fill("$_array a[{0}];", &[&layout.array_buffers.to_string()])),
        );
        let values = [
            phases,
            indented(callbacks.collect()),
            indented(public.collect()),
            indented(private),
            self.init_head(),
        ];
        self.piece("interface", &values.each_ref().map(String::as_str));
    }

    /// The limit on a string literal does not hold for a list of characters.
    fn long_texts(&mut self) {
        for (text, name) in &self.layout.long_texts {
            self.out.open(&format!("\nstatic const char {name}[] = {{"));
            for line in text.as_bytes().chunks(CHARACTERS_PER_LINE) {
                let characters = line.iter().map(|&byte| match byte {
                    b' '..=b'~' if !b"'\"\\".contains(&byte) => format!("'{}'", char::from(byte)),
                    _ => format!("'\\{byte:03o}'"),
                });
                self.out.put(&(list(characters) + ","));
            }
            self.out.put("0");
            self.out.close("};");
        }
    }

    fn init_head(&self) -> String {
        let (states, free_lengths) = self.layout.init_parameters();
        let lengths = free_lengths
            .iter()
            .map(|&length| format!("size_t length_{}", self.layout.lengths[length]));
        let rest: String = states
            .iter()
            .map(declare)
            .chain(lengths)
            .map(|each| format!(", {each}"))
            .collect();
        self.layout.fill(
            "$_status $_init($_stepper *m, const $_callbacks *callbacks, double t, double dt{0})",
            &[&rest],
        )
    }

    fn init(&mut self) {
        let layout = self.layout;
        let (states, free_lengths) = layout.init_parameters();
        self.out.put(&format!("\n{}", self.init_head()));
        self.out.open("{");
        self.put(
            "static const $_stepper empty;\nbool allocated = true;\n*m = empty;",
            &[],
        );
        self.put(
            "if (callbacks) m->callbacks = *callbacks;\nm->t = t;\nm->dt = dt;",
            &[],
        );
        self.put(
            "m->next_phase = {0};",
            &[&layout.phase_constant(&layout.method.initial_phase)],
        );
        for (index, length) in layout.lengths.iter().enumerate() {
            let mut given = states
                .iter()
                .filter(|state| state.kind == Kind::Vector(index))
                .map(|state| &state.length);
            let first = if free_lengths.contains(&index) {
                &format!("length_{length}")
            } else {
                given.next().unwrap_or(length)
            };
            self.put("m->{0} = {1};", &[length, first]);
            given.for_each(|other| {
                self.put("if ({0} != m->{1}) return $_bad_size;", &[other, length])
            });
        }
        self.each_buffer(|place, length| match length {
            Some(length) => format!(
                "allocated &= {}(&{place}, m->{length});",
                layout.helper("allocate")
            ),
            None => format!(
                "allocated &= !{}(&{place}, {});",
                layout.helper("reserve"),
                layout.array_capacity
            ),
        });
        self.put(
            "if (!allocated) {\n    $_free(m);\n    return $_no_memory;\n}",
            &[],
        );
        for Parameter {
            name, length, kind, ..
        } in &states
        {
            let copy = "for (size_t i = 0; i < {1}; ++i) m->{0}[i] = {0}[i];";
            self.put(
                if kind.is_bulk() {
                    copy
                } else {
                    "m->{0} = {0};"
                },
                &[name, length],
            );
        }
        self.put("return $_ok;", &[]);
        self.out.close("}");
    }

    fn free(&mut self) {
        self.put("\nvoid $_free($_stepper *m)", &[]);
        self.out.open("{");
        self.put("static const $_stepper empty;", &[]);
        self.each_buffer(|place, length| {
            format!(
                "free({place}{});",
                if length.is_some() { "" } else { ".at" }
            )
        });
        self.put("*m = empty;", &[]);
        self.out.close("}");
    }

    /// Writes a statement for each buffer, given its place and, for a vector, its length's field.
    fn each_buffer(&mut self, statement: impl Fn(&str, Option<&str>) -> String) {
        let layout = self.layout;
        for (_, field, kind) in layout.variables().filter(|(.., kind)| kind.is_bulk()) {
            let length = if let Kind::Vector(length) = kind {
                Some(&*layout.lengths[length])
            } else {
                None
            };
            self.out.put(&statement(&format!("m->{field}"), length));
        }
        let vectors = layout.vector_buffers.iter().cloned().zip(&layout.lengths);
        let tables = vectors.map(|(range, length)| (range, "m->v[i]", Some(&**length)));
        for (range, place, length) in tables.chain([(0..layout.array_buffers, "m->a[i]", None)]) {
            if !range.is_empty() {
                self.out.put(&format!(
                    "for (int i = {}; i < {}; ++i) {}",
                    range.start,
                    range.end,
                    statement(place, length)
                ));
            }
        }
    }

    fn phase(&mut self, name: &str, code: &PhaseCode) {
        self.put("\nstatic $_status $_run_{0}($_stepper *m)", &[name]);
        self.out.open("{");
        for (buffers, table) in [(&code.vectors, "v"), (&code.arrays, "a")] {
            if !buffers.is_empty() {
                let constants = list(
                    buffers
                        .iter()
                        .map(|(name, index)| format!("{name}={index}")),
                );
                self.put(
                    "/* The places in m->{0} of this phase's values. */\nenum { {1} };",
                    &[table, &constants],
                );
            }
        }
        for (names, kind) in code
            .scalars
            .iter()
            .zip([Kind::Bool, Kind::Int, Kind::Real])
            .filter(|(names, _)| !names.is_empty())
        {
            self.put("{0} {1};", &[type_name(kind), &names.join(", ")]);
        }
        if code.uses.status {
            self.put("$_status status;", &[]);
        }
        code.unread
            .iter()
            .for_each(|name| self.put("(void)&{0};", &[name]));
        self.out.text.push_str(&code.body);
        self.out.close("}");
    }

    fn vector_count(&self) -> Option<usize> {
        self.layout
            .vector_buffers
            .last()
            .map(|range| range.end)
            .filter(|&count| count > 0)
    }

    fn piece(&mut self, name: &str, values: &[&str]) {
        self.put(SYNTAX.runtime.piece(name), values);
    }

    fn put(&mut self, template: &str, values: &[&str]) {
        self.out.put(&self.layout.fill(template, values));
    }
}

fn declare(
    Parameter {
        name,
        length,
        kind,
        is_result,
    }: &Parameter,
) -> String {
    match (kind.is_bulk(), is_result) {
        (true, false) => format!("const double *{name}, size_t {length}"),
        (true, true) => format!("double *{name}, size_t {length}"),
        (false, false) => format!("{} {name}", type_name(*kind)),
        (false, true) => format!("{} *{name}", type_name(*kind)),
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "bool",
        Kind::Int => "int64_t",
        _ => "double",
    }
}

fn real(value: f64) -> String {
    match value {
        _ if value.is_nan() => "(double)NAN".into(),
        f64::INFINITY => "HUGE_VAL".into(),
        f64::NEG_INFINITY => "-HUGE_VAL".into(),
        _ => format!("{value:?}"),
    }
}

fn string(text: &str) -> String {
    let mut out = String::from('"');
    for byte in text.bytes() {
        match byte {
            // An escaped `?` cannot start a trigraph.
            b'"' | b'\\' | b'?' => out.extend(['\\', char::from(byte)]),
            b'\n' => out.push_str("\\n"),
            b' '..=b'~' => out.push(char::from(byte)),
            _ => _ = write!(out, "\\{byte:03o}"),
        }
    }
    out + "\""
}

fn wrap(out: &mut String, indent: usize, line: &str) {
    const HANGING: usize = 8;
    let room = WIDTH.saturating_sub(indent).max(WIDTH / 2);
    for (index, piece) in pieces(line, room, HANGING, true).into_iter().enumerate() {
        unwrapped(out, indent + HANGING * index.min(1), piece);
    }
}
