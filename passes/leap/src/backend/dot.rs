//! Draws the instruction DAG or the CFG of each phase, for Graphviz.

use std::fmt::Write;

use crate::format::print;
use crate::ir::{Dag, Flow, Form, Method, Variables};

/// Graphviz lays out very wide nodes badly.
const MAX_LINE: usize = 120;

pub(crate) fn dot(method: &Method) -> String {
    let mut out = String::from("digraph method {\n  node [shape=box, fontname=\"monospace\"];\n");
    for (index, phase) in method.phases.iter().enumerate() {
        _ = writeln!(
            out,
            "  subgraph cluster_{index} {{\n    label={};",
            label([format!("phase {}", phase.header().name)])
        );
        match &phase.form {
            Form::Dag(phase) => draw_dag(&mut out, index, &phase.vars, &phase.dag),
            Form::Cfg(phase) => draw_flow(&mut out, index, &phase.vars, &phase.flow),
        }
        out.push_str("  }\n");
    }
    out + "}\n"
}

/// An arrow points at what a statement runs first. Those of an `if`'s sides are dashed.
fn draw_dag(out: &mut String, phase: usize, vars: &Variables, dag: &Dag) {
    for (index, statement) in dag.statements.iter().enumerate() {
        let text = label([statement.id.to_string(), print::statement(vars, statement)]);
        _ = writeln!(out, "    s{phase}_{index} [label={text}];");
        let [then, otherwise] = statement.sides();
        let styles = [
            "",
            " [style=dashed, label=then]",
            " [style=dashed, label=else]",
        ];
        for (edges, style) in [&statement.depends_on[..], then, otherwise]
            .into_iter()
            .zip(styles)
        {
            edges.iter().for_each(|edge| {
                _ = writeln!(out, "    s{phase}_{index} -> s{phase}_{edge}{style};")
            });
        }
    }
}

fn draw_flow(out: &mut String, phase: usize, vars: &Variables, flow: &Flow) {
    for id in flow.ids() {
        let terminator = &flow[id].terminator;
        let actions = flow[id]
            .instructions
            .iter()
            .map(|each| print::action(vars, &each.action));
        let text = label(
            [format!("{id:?}:")]
                .into_iter()
                .chain(actions)
                .chain([print::terminator(vars, terminator)]),
        );
        _ = writeln!(out, "    p{phase}_{id:?} [label={text}];");
        let styles = if terminator.test().is_some() {
            [" [label=then]", " [label=else]"]
        } else {
            [""; 2]
        };
        for (target, style) in terminator.targets().iter().zip(styles) {
            _ = writeln!(out, "    p{phase}_{id:?} -> p{phase}_{target:?}{style};");
        }
    }
}

/// Left-justified lines as a DOT string. One quoted piece may hold only 16 kB, so each line has one.
fn label(lines: impl IntoIterator<Item = String>) -> String {
    let quoted = lines.into_iter().map(|line| {
        let mut text = String::from('"');
        for c in line.chars().take(MAX_LINE) {
            match c {
                '"' | '\\' => text.extend(['\\', c]),
                '&' => text.push_str("&amp;"),
                _ => text.push(if c.is_control() { ' ' } else { c }),
            }
        }
        text + if line.chars().count() > MAX_LINE {
            "...\\l\""
        } else {
            "\\l\""
        }
    });
    quoted.collect::<Vec<_>>().join(" + ")
}
