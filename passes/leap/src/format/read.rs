//! Reads a method from JSON, and checks all that does not depend on kinds.

use std::fmt;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};

use super::parse::{self, Fault, Names};
use super::{FORMAT, sort};
use crate::error::{self, Error, Result, did_you_mean};
use crate::ir::{
    Action, Dag, DagPhase, Effect, Ending, Expr, Form, Header, Method, Phase, Range, Scope,
    Statement, Text, Var,
};

const MAX_STATEMENTS: usize = 250_000;
/// Python nests at most 20 loops.
const MAX_LOOPS: usize = 16;
const KINDS: [&str; 9] = [
    "assign",
    "call",
    "if",
    "yield",
    "switch_phase",
    "fail_step",
    "raise",
    "nop",
    "solve",
];

pub(crate) fn method(json: &str) -> Result<Method> {
    let json = json.strip_prefix('\u{feff}').unwrap_or(json);
    let raw = serde_json::from_str::<RawMethod>(json);
    // The version explains any other fault, so it is reported first.
    let version = match &raw {
        Ok(raw) => Some(raw.format.clone()),
        Err(_) => serde_json::from_str::<Version>(json)
            .ok()
            .map(|version| version.format),
    };
    if let Some(other) = version.filter(|version| version != FORMAT) {
        return Err(Error::new(format!(
            "the format is {other:?}, but only {FORMAT:?} is known"
        )));
    }
    let RawMethod {
        initial_phase,
        mut phases,
        ..
    } = raw.map_err(|error| Error::new(format!("not a {FORMAT} file: {error}")))?;

    phases.sort_by(|a, b| a.0.cmp(&b.0));
    let names: Vec<Text> = phases.iter().map(|(name, _)| name.clone()).collect();
    if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(error::in_phase(&pair[0], "two phases have this name"));
    }
    let initial_phase = phase_named(&names, "initial_phase", &initial_phase).map_err(Error::new)?;
    let phases = phases
        .into_iter()
        .map(|(name, raw)| phase(name, &raw, &names));
    Ok(Method {
        initial_phase,
        phases: phases.collect::<Result<_>>()?,
        name: None,
        interface: None,
    })
}

pub(crate) fn lone_phase(method: &Method, name: &str, json: &str) -> Result<Phase> {
    let raw = serde_json::from_str(json.trim_start_matches('\u{feff}'));
    let raw = raw.map_err(|error| error::in_phase(name, error))?;
    let names = method
        .phases
        .iter()
        .map(|phase| phase.header().name.clone());
    phase(name.into(), &raw, &Vec::from_iter(names))
}

#[derive(Deserialize)]
struct Version {
    format: String,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with \"format\", \"initial_phase\" and \"phases\"")]
struct RawMethod {
    format: String,
    initial_phase: String,
    #[serde(deserialize_with = "entries")]
    phases: Vec<(Text, RawPhase)>,
}

#[derive(Deserialize)]
#[serde(expecting = "a phase")]
struct RawPhase {
    next_phase: String,
    roots: Vec<String>,
    statements: Vec<RawStatement>,
}

/// A misspelled `depends_on` or `condition` would silently change the method, hence the denial.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a statement")]
struct RawStatement {
    id: Option<Text>,
    kind: Option<String>,
    depends_on: Vec<String>,
    condition: Option<String>,
    target: Option<String>,
    targets: Option<Vec<String>>,
    value: Option<String>,
    loops: Vec<[String; 3]>,
    test: Option<String>,
    then: Vec<String>,
    r#else: Vec<String>,
    component: Option<Text>,
    time: Option<String>,
    time_id: Option<Text>,
    phase: Option<String>,
    error: Option<Text>,
    message: Option<Text>,
    unknowns: IgnoredAny,
    residuals: IgnoredAny,
    solver: IgnoredAny,
    parameters: IgnoredAny,
}

/// Reads an object as a list, since a map would drop all but one of two equal keys.
fn entries<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<(Text, RawPhase)>, D::Error> {
    struct Entries;

    impl<'de> Visitor<'de> for Entries {
        type Value = Vec<(Text, RawPhase)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object that maps names to phases")
        }

        fn visit_map<M: MapAccess<'de>>(
            self,
            mut map: M,
        ) -> std::result::Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
    from.deserialize_map(Entries)
}

/// A fault whose phase and statement the caller adds.
type Checked<T> = std::result::Result<T, String>;

fn phase_named(phases: &[Text], field: &str, name: &str) -> Checked<Text> {
    let found = phases.binary_search_by(|phase| (**phase).cmp(name));
    found.map(|index| phases[index].clone()).map_err(|_| {
        let hint = did_you_mean(name, phases.iter().map(|phase| &**phase));
        format!("{field} names the unknown phase {name:?}{hint}")
    })
}

fn phase(name: Text, raw: &RawPhase, phases: &[Text]) -> Result<Phase> {
    let in_phase = |message| error::in_phase(&name, message);
    if raw.statements.len() > MAX_STATEMENTS {
        return Err(in_phase(format!(
            "a phase may have at most {MAX_STATEMENTS} statements"
        )));
    }
    let mut reader = Reader {
        phases,
        positions: FxHashMap::default(),
        names: Names::default(),
    };
    let mut ids = Vec::with_capacity(raw.statements.len());
    for (position, statement) in raw.statements.iter().enumerate() {
        let Some(id) = &statement.id else {
            return Err(in_phase(format!(
                "statement number {} has no \"id\"",
                position + 1
            )));
        };
        if reader.positions.insert(id, position).is_some() {
            return Err(error::in_statement(
                &name,
                id,
                "two statements have this id",
            ));
        }
        ids.push(id);
    }

    let mut dag = Dag {
        roots: reader.edges("roots", &raw.roots).map_err(in_phase)?,
        ..Dag::default()
    };
    for (statement, id) in raw.statements.iter().zip(ids) {
        let statement = reader.statement(id, statement);
        dag.statements
            .push(statement.map_err(|message| error::in_statement(&name, id, message))?);
    }
    sort::sort(&name, &mut dag)?;
    let next_phase = phase_named(phases, "next_phase", &raw.next_phase).map_err(in_phase)?;
    let form = Form::Dag(DagPhase {
        header: Header { name, next_phase },
        vars: reader.names.vars,
        dag,
    });
    Ok(Phase { form })
}

struct Reader<'r> {
    phases: &'r [Text],
    positions: FxHashMap<&'r str, usize>,
    names: Names,
}

impl Reader<'_> {
    fn statement(&mut self, id: &Text, raw: &RawStatement) -> Checked<Statement> {
        let effect = self.effect(raw)?;
        let condition = raw
            .condition
            .as_ref()
            .map(|text| self.expr("condition", text))
            .transpose()?;
        Ok(Statement {
            id: id.clone(),
            depends_on: self.edges("depends_on", &raw.depends_on)?,
            condition: condition.filter(|condition| *condition != Expr::Bool(true)),
            effect,
        })
    }

    fn effect(&mut self, raw: &RawStatement) -> Checked<Effect> {
        let kind = required("kind", &raw.kind)?.trim().to_ascii_lowercase();
        Ok(match kind.as_str() {
            "assign" => Effect::Act(self.assignment(raw)?),
            "call" => {
                let targets = required("targets", &raw.targets)?
                    .iter()
                    .map(|text| self.target(text));
                let targets = targets.collect::<Checked<Vec<_>>>()?;
                let text = required("value", &raw.value)?;
                let value = located(
                    "value",
                    text,
                    parse::call(text, targets.len(), &mut self.names),
                )?;
                Effect::Act(match targets[..] {
                    [target] => Action::assign(target, value),
                    _ => Action::Call { targets, value },
                })
            }
            "if" => Effect::If {
                test: self.field("test", &raw.test)?,
                sides: [
                    self.edges("then", &raw.then)?,
                    self.edges("else", &raw.r#else)?,
                ],
            },
            "yield" => Effect::Act(Action::Yield {
                component: required("component", &raw.component)?.clone(),
                value: self.field("value", &raw.value)?,
                time: self.field("time", &raw.time)?,
                time_id: required("time_id", &raw.time_id)?.clone(),
            }),
            "switch_phase" => Effect::End(Ending::Switch(phase_named(
                self.phases,
                "phase",
                required("phase", &raw.phase)?,
            )?)),
            "fail_step" => Effect::End(Ending::Fail),
            "raise" => {
                let error = required("error", &raw.error)?.clone();
                Effect::End(Ending::Raise {
                    error,
                    message: raw.message.clone(),
                })
            }
            "nop" => Effect::Nop,
            "solve" => {
                return Err(
                    "an unresolved `solve` cannot run; turn it into a call before the export, \
                            with `passdag.leap.with_solver` or leap's `replace_AssignImplicit`"
                        .into(),
                );
            }
            other => {
                return Err(format!(
                    "there is no kind {other:?}{}",
                    did_you_mean(other, KINDS)
                ));
            }
        })
    }

    fn assignment(&mut self, raw: &RawStatement) -> Checked<Action> {
        if raw.loops.len() > MAX_LOOPS {
            return Err(format!("an assignment may have at most {MAX_LOOPS} loops"));
        }
        let mut loops = Vec::new();
        for [name, from, to] in &raw.loops {
            let (from, to) = (self.expr("loops", from)?, self.expr("loops", to)?);
            let name = located("loops", name, parse::name(name, &mut self.names))?;
            let var = self.names.vars.add(name, Scope::Hidden, None);
            self.names.indices.push(var);
            loops.push(Range { var, from, to });
        }
        let (target, index) = match self.field("target", &raw.target)? {
            Expr::Var(var) => (var, None),
            Expr::Index(var, index) => (var, Some(*index)),
            _ => return Err("the target must be NAME or NAME[INDEX]".into()),
        };
        if self.names.indices.contains(&target) {
            return Err("the target is the index of a loop".into());
        }
        let value = self.field("value", &raw.value)?;
        self.names.indices.clear();
        Ok(Action::Assign {
            target,
            index,
            value,
            loops,
        })
    }

    fn target(&mut self, text: &str) -> Checked<Var> {
        match self.expr("targets", text)? {
            Expr::Var(var) => Ok(var),
            _ => Err(format!("the target {text:?} is not a name")),
        }
    }

    fn field(&mut self, field: &str, text: &Option<String>) -> Checked<Expr> {
        self.expr(field, required(field, text)?)
    }

    fn expr(&mut self, field: &str, text: &str) -> Checked<Expr> {
        located(field, text, parse::expression(text, &mut self.names))
    }

    /// Looks up ids, dropping repeats.
    fn edges(&self, field: &str, ids: &[String]) -> Checked<Vec<usize>> {
        let mut seen = FxHashSet::with_capacity_and_hasher(ids.len(), Default::default());
        let look_up = |id: &String| {
            self.positions.get(id.as_str()).copied().ok_or_else(|| {
                let hint = did_you_mean(id, self.positions.keys().copied());
                format!("{field} names the unknown id {id:?}{hint}")
            })
        };
        ids.iter()
            .map(look_up)
            .filter(|found| found.as_ref().map_or(true, |&edge| seen.insert(edge)))
            .collect()
    }
}

fn required<'f, T>(field: &str, value: &'f Option<T>) -> Checked<&'f T> {
    value
        .as_ref()
        .ok_or_else(|| format!("the field {field:?} is missing"))
}

/// Words a fault with its column, and a caret under the text around it.
fn located<T>(field: &str, text: &str, parsed: std::result::Result<T, Fault>) -> Checked<T> {
    const CONTEXT: usize = 60;
    parsed.map_err(|Fault { offset, message }| {
        let before = text[..offset].chars().count();
        let shown = text
            .chars()
            .skip(before.saturating_sub(CONTEXT))
            .take(2 * CONTEXT);
        let shown: String = shown
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let (column, indent) = (before + 1, before.min(CONTEXT));
        format!(
            "{field}, column {column}: {message}\n    {shown}\n    {:indent$}^",
            ""
        )
    })
}
