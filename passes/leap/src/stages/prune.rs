//! Drops the statements that neither the roots nor a side of a reachable `if` lead to.

use crate::ir::{Dag, Text};

/// Gives the ids of those that it has dropped.
pub(crate) fn prune(dag: &mut Dag) -> Vec<Text> {
    let count = dag.statements.len();
    let mut reached = vec![false; count];
    dag.roots.iter().for_each(|&root| reached[root] = true);
    for (index, statement) in dag.statements.iter().enumerate().rev() {
        if reached[index] {
            statement.edges().for_each(|edge| reached[edge] = true);
        }
    }
    let kept: Vec<_> = (0..count).filter(|&index| reached[index]).collect();
    let dropped = (0..count).filter(|&index| !reached[index]);
    let dropped: Vec<_> = dropped
        .map(|index| dag.statements[index].id.clone())
        .collect();
    if !dropped.is_empty() {
        dag.rearrange(&kept);
    }
    dropped
}
