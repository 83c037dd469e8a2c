//! The drawing for Graphviz.

use std::fmt::Write;

use super::drawing::{Drawing, fill, pen, visible};
use crate::Role;

impl Drawing<'_> {
    pub(in crate::driver) fn dot(&self) -> String {
        let mut out = String::from(
            "digraph passes {\n  rankdir=LR;\n  \
             node [shape=box, fontname=\"monospace\", fontsize=11];\n  \
             edge [fontname=\"monospace\", fontsize=9];\n",
        );
        if !self.steps.is_empty() {
            let lines = self.order().into_iter().map(|line| label(&line) + "\\l");
            out += "  fontname=\"monospace\"; fontsize=11; labeljust=l;\n";
            _ = writeln!(out, "  label={};", in_pieces(lines));
        }
        for node in &self.nodes {
            let mut lines = vec![label(&node.info.name)];
            lines.extend(self.notes(node).iter().map(|note| label(note)));
            _ = writeln!(
                out,
                "  \"{}\" [label=\"{}\", style=\"filled{}\", fillcolor=\"{}\", penwidth={}];",
                escaped(&node.info.name),
                lines.join("\\n"),
                if node.info.role == Role::Analysis {
                    ",rounded"
                } else {
                    ""
                },
                fill(node.info.role),
                1 + u8::from(node.requested),
            );
        }
        for arrow in &self.arrows {
            let (colour, style) = pen(arrow);
            _ = writeln!(
                out,
                "  \"{}\" -> \"{}\" [label=\"{}\", color=\"{colour}\", fontcolor=\"{colour}\", \
                 style={style}];",
                escaped(self.name(arrow.from)),
                escaped(self.name(arrow.to)),
                arrow.kind.as_str(),
            );
        }
        out + "}\n"
    }
}

/// One string as the sum of several, since Graphviz reads at most 16 KiB between quotes.
fn in_pieces(pieces: impl Iterator<Item = String>) -> String {
    let quoted: Vec<String> = pieces.map(|piece| format!("\"{piece}\"")).collect();
    quoted.join("\n    + ")
}

fn escaped(text: &str) -> String {
    visible(text).replace('\\', "\\\\").replace('"', "\\\"")
}

/// Graphviz reads `&lt;` and its like in any label.
fn label(text: &str) -> String {
    escaped(text).replace('&', "&amp;")
}
