//! The text of a method at any stage, for dumps and drawings.

use std::fmt::{self, Display, Formatter};

use super::spell::Spelling;
use crate::ir::{
    Action, Dag, Effect, Ending, Expr, Flow, Form, Kind, Method, Phase, Statement, Terminator, Var,
    Variables,
};

impl Display for Method {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "initial phase {:?}", self.initial_phase)?;
        if let Some(name) = &self.name {
            writeln!(f, "named {name}")?;
        }
        if let Some(interface) = &self.interface {
            for (name, kind) in &interface.overrides {
                writeln!(f, "given {name}={kind}")?;
            }
            for (index, name) in interface.lengths.iter().enumerate() {
                writeln!(f, "length {index}: that of {name}")?;
            }
            for (name, signature) in &interface.functions {
                let shape = |kind: &Kind| kind.to_string();
                let parameters = signature
                    .parameters
                    .iter()
                    .map(|(keyword, kind)| match keyword {
                        Some(keyword) => format!("{keyword}={kind}"),
                        None => shape(kind),
                    });
                let results = list(signature.results.iter().map(shape));
                writeln!(f, "function {name}({}) -> ({results})", list(parameters))?;
            }
        }
        self.phases
            .iter()
            .try_for_each(|phase| write!(f, "\n{phase}"))
    }
}

impl Display for Phase {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "phase {:?}, then {:?}",
            self.header().name,
            self.header().next_phase
        )?;
        for (_, variable) in self.vars().iter() {
            if let Some(kind) = variable.kind {
                writeln!(
                    f,
                    "  var {}: {}",
                    variable.name,
                    format!("{kind:?}").to_lowercase()
                )?;
            }
        }
        match &self.form {
            Form::Dag(phase) => show_dag(f, &phase.vars, &phase.dag),
            Form::Cfg(phase) => show_flow(f, &phase.vars, &phase.flow),
        }
    }
}

fn show_dag(f: &mut Formatter<'_>, vars: &Variables, dag: &Dag) -> fmt::Result {
    let ids = |edges: &[usize]| {
        list(
            edges
                .iter()
                .map(|&edge| dag.statements[edge].id.escape_debug().to_string()),
        )
    };
    writeln!(f, "  roots [{}]", ids(&dag.roots))?;
    for each in &dag.statements {
        write!(f, "  {}: {}", each.id.escape_debug(), statement(vars, each))?;
        if let Effect::If {
            sides: [then, otherwise],
            ..
        } = &each.effect
        {
            write!(f, " then [{}] else [{}]", ids(then), ids(otherwise))?;
        }
        match &each.depends_on[..] {
            [] => writeln!(f)?,
            edges => writeln!(f, "  after [{}]", ids(edges))?,
        }
    }
    Ok(())
}

fn show_flow(f: &mut Formatter<'_>, vars: &Variables, flow: &Flow) -> fmt::Result {
    for block in flow.ids() {
        writeln!(f, "  {block:?}:")?;
        for instruction in &flow[block].instructions {
            writeln!(f, "    {}", action(vars, &instruction.action))?;
        }
        writeln!(f, "    {}", terminator(vars, &flow[block].terminator))?;
    }
    Ok(())
}

/// A statement without its id and its edges.
pub(crate) fn statement(vars: &Variables, statement: &Statement) -> String {
    let effect = match &statement.effect {
        Effect::Act(each) => action(vars, each),
        Effect::If { test, .. } => format!("if {}", vars.text(test)),
        Effect::End(each) => ending(each),
        Effect::Nop => "nop".into(),
    };
    match &statement.condition {
        Some(condition) => format!("when {}: {effect}", vars.text(condition)),
        None => effect,
    }
}

pub(crate) fn action(vars: &Variables, action: &Action) -> String {
    match action {
        Action::Assign {
            target: var,
            index,
            value,
            loops,
        } => {
            let mut text = format!(
                "{} = {}",
                target(vars, *var, index.as_ref()),
                vars.text(value)
            );
            for range in loops {
                let (from, to) = (vars.text(&range.from), vars.text(&range.to));
                text += &format!(" for {} in {from}..{to}", vars[range.var].name);
            }
            text
        }
        Action::Call { targets, value } if targets.is_empty() => vars.text(value),
        Action::Call { targets, value } => {
            format!(
                "{} = {}",
                list(targets.iter().map(|&var| vars[var].name.to_string())),
                vars.text(value)
            )
        }
        Action::Yield {
            component,
            value,
            time,
            time_id,
        } => {
            format!(
                "yield {} as {component:?} at {} {time_id:?}",
                vars.text(value),
                vars.text(time)
            )
        }
    }
}

pub(crate) fn target(spelling: &impl Spelling, var: Var, index: Option<&Expr>) -> String {
    let name = spelling.text(&Expr::Var(var));
    match index {
        Some(index) => format!("{name}[{}]", spelling.text(index)),
        None => name,
    }
}

pub(crate) fn terminator(vars: &Variables, terminator: &Terminator) -> String {
    match terminator {
        Terminator::Jump(target) => format!("jump {target:?}"),
        Terminator::Branch {
            test,
            targets: [then, otherwise],
            ..
        } => {
            format!("if {} then {then:?} else {otherwise:?}", vars.text(test))
        }
        Terminator::End(each) => ending(each),
    }
}

fn ending(ending: &Ending) -> String {
    match ending {
        Ending::Complete => "complete".into(),
        Ending::Switch(phase) => format!("switch to {phase:?}"),
        Ending::Fail => "fail".into(),
        Ending::Raise {
            error,
            message: None,
        } => format!("raise {error:?}"),
        Ending::Raise {
            error,
            message: Some(message),
        } => format!("raise {error:?} {message:?}"),
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
