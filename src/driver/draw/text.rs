//! The drawing for a terminal.

use std::fmt::Write;

use super::drawing::{Drawing, visible};
use crate::Cause;

/// Notes start in this column, unless a step is longer.
const NOTES: usize = 34;

impl Drawing<'_> {
    pub(in crate::driver) fn text(&self) -> String {
        let mut out = String::new();
        if !self.steps.is_empty() {
            out += "Order\n";
            self.write_order(&mut out);
            out += "\n";
        }
        out += "Passes\n";
        self.write_passes(&mut out);
        if self.arrows.iter().any(|arrow| arrow.in_cycle) {
            out += "\nCycle\n";
        }
        for arrow in self.arrows.iter().filter(|arrow| arrow.in_cycle) {
            let (from, to) = (self.name(arrow.from), self.name(arrow.to));
            _ = writeln!(out, "  {from} {} {to}", arrow.kind.as_str());
        }
        out.lines()
            .map(|line| visible(line.trim_end()) + "\n")
            .collect()
    }

    fn write_order(&self, out: &mut String) {
        for (at, (step, line)) in self.steps.iter().zip(self.order()).enumerate() {
            let mut notes = Vec::new();
            if matches!(step.planned.cause, Cause::NeededBy(_) | Cause::AskedBy(_)) {
                notes.push(step.planned.cause.to_string());
            }
            let dropped = self
                .nodes
                .iter()
                .filter(|node| node.invalidated_by == Some(at));
            let dropped: Vec<&str> = dropped.map(|node| &*node.info.name).collect();
            if !dropped.is_empty() {
                notes.push(format!("a change frees {}", dropped.join(", ")));
            }
            // A heap is shown where it can first go. Its pass's line has the latest place too.
            let kept = step
                .frees
                .iter()
                .filter(|&&node| self.nodes[node].invalidated_by.is_none());
            let names: Vec<&str> = kept.map(|&node| self.name(node)).collect();
            if !names.is_empty() {
                let when = if step.planned.body.is_empty() {
                    "then"
                } else {
                    "at its end"
                };
                notes.push(format!("{when} frees {}", names.join(", ")));
            }
            _ = writeln!(out, "  {:NOTES$}  {}", visible(&line), notes.join("; "));
        }
    }

    fn write_passes(&self, out: &mut String) {
        let mut arrows = self.arrows.clone();
        arrows.sort_by_key(|arrow| (arrow.from, arrow.kind, arrow.to));
        let mut groups = arrows
            .chunk_by(|a, b| (a.from, a.kind) == (b.from, b.kind))
            .peekable();
        for (index, node) in self.nodes.iter().enumerate() {
            let sort = format!("{} {}", node.info.level, node.info.role.as_str());
            let mut notes = vec![sort.trim().to_owned()];
            notes.extend(node.requested.then(|| "requested".into()));
            notes.extend(self.notes(node));
            _ = writeln!(out, "  {}: {}", node.info.name, notes.join("; "));
            while let Some(group) = groups.next_if(|group| group[0].from == index) {
                let targets: Vec<&str> = group.iter().map(|arrow| self.name(arrow.to)).collect();
                _ = writeln!(
                    out,
                    "    {:9} {}",
                    group[0].kind.as_str(),
                    targets.join(", ")
                );
            }
        }
    }
}
