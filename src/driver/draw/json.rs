//! The drawing for other programs.

use serde_json::{Value, json};

use super::drawing::Drawing;

const VERSION: u32 = 1;

impl Drawing<'_> {
    pub(in crate::driver) fn json(&self) -> String {
        let nodes = self.nodes.iter().map(|node| {
            json!({
                "name": node.info.name,
                "kind": node.info.role.as_str(),
                "level": node.info.level,
                "description": node.info.description,
                "requested": node.requested,
                "steps": Value::from_iter(node.steps.iter().map(|at| at + 1)),
                "freed_after": node.freed_after.map(|at| at + 1),
                "invalidated_by": node.invalidated_by.map(|at| at + 1),
            })
        });
        let edges = self.arrows.iter().map(|arrow| {
            json!({
                "from": self.name(arrow.from),
                "to": self.name(arrow.to),
                "kind": arrow.kind.as_str(),
                "in_cycle": arrow.in_cycle,
            })
        });
        let steps = self.steps.iter().zip(1..).map(|(step, number)| {
            json!({
                "step": number,
                "depth": step.depth,
                "name": *step.planned.name,
                "text": *step.planned.text,
                "kind": step.planned.role.map_or("group", |role| role.as_str()),
                "level": step.planned.level,
                "only": step.planned.only,
                "except": step.planned.except,
                "cause": step.planned.cause.to_string(),
                "frees": Value::from_iter(step.frees.iter().map(|&node| self.name(node))),
            })
        });
        let graph = json!({
            "version": VERSION,
            "pipeline": self.pipeline,
            "nodes": Value::from_iter(nodes),
            "edges": Value::from_iter(edges),
            "steps": Value::from_iter(steps),
        });
        format!("{graph:#}\n")
    }
}
