//! The names of passes and units that a flag is given.

use std::cell::Cell;

use crate::driver::console::show;
use crate::driver::error::usage;
use crate::driver::inspector::Inspector;
use crate::{Element, Error, Manager, PassInfo, Pipeline, Result, Role, Site, suggestion};

/// The passes or the units that one flag names.
pub(super) struct Selection {
    flag: &'static str,
    is_of_units: bool,
    is_all: bool,
    /// Each name, and whether the run has met it.
    names: Vec<(String, Cell<bool>)>,
    /// The lists as they were typed, since the name of a unit may hold commas.
    whole: Vec<String>,
}

impl Selection {
    pub(super) fn of_units(flag: &'static str, lists: &[String]) -> Self {
        let names = lists.iter().flat_map(|list| split(list));
        let names = names.filter(|name| !name.is_empty());
        Self {
            flag,
            is_of_units: true,
            is_all: false,
            names: names.map(|name| (name.into(), Cell::new(false))).collect(),
            whole: lists.to_vec(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.is_all && self.names.is_empty()
    }

    pub(super) fn is_all(&self) -> bool {
        self.is_all
    }

    /// A bare name stands for all instances, and one with parameters for that instance.
    pub(super) fn has_pass(&self, site: &Site<'_>) -> bool {
        self.meets(|name| name == site.pass || name.contains('<') && is_in(name, site.text))
    }

    pub(super) fn has_unit(&self, site: &Site<'_>, inspector: &Inspector) -> bool {
        let unit = site.unit.name();
        match self.whole.iter().find(|list| **list == unit) {
            Some(list) => self.meets(|name| split(list).any(|piece| piece == name)),
            None => self.meets(|name| inspector.is_called(&unit, name)),
        }
    }

    pub(super) fn is_unmet(&self) -> bool {
        self.names.iter().any(|(_, met)| !met.get())
    }

    pub(super) fn warn_of_unmet(&self) {
        for (name, _) in self.names.iter().filter(|(_, met)| !met.get()) {
            let what = match self.is_of_units {
                true => "is no unit that the chosen passes came to",
                false => "was no step of this run",
            };
            show(&crate::Diagnostic::warning(format!(
                "{}: `{name}` {what}",
                self.flag
            )));
        }
    }

    fn meets(&self, matches: impl Fn(&str) -> bool) -> bool {
        let met = self.names.iter().filter(|(name, _)| matches(name));
        met.inspect(|(_, met)| met.set(true)).count() > 0
    }
}

/// The names in a list of units. A comma in brackets, as in `max<A, B>(A, B)`, is part of a name.
fn split(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut name) = (0_u32, String::new());
    let is_separator = move |letter: char| {
        // The sign in `operator<` opens no bracket.
        let is_operator = name
            .trim_end_matches(['<', '>', '-', '='])
            .ends_with("operator");
        name.push(letter);
        match letter {
            '<' | '>' if is_operator => {}
            '<' | '(' => depth += 1,
            '>' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        letter == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim)
}

/// Whether `text` is `instance`, alone or in an adaptor.
fn is_in(instance: &str, text: &str) -> bool {
    text.split(['(', ')']).any(|part| part == instance)
}

/// Checks names against the passes of the program and of one pipeline.
pub(super) struct Names<'a> {
    planner: &'a mut Manager,
    pipeline: &'a Pipeline,
    /// Listed only when a name is given, since a provider may take time over it.
    known: Vec<PassInfo>,
}

impl<'a> Names<'a> {
    pub(super) fn new(planner: &'a mut Manager, pipeline: &'a Pipeline) -> Self {
        Self {
            planner,
            pipeline,
            known: Vec::new(),
        }
    }

    pub(super) fn passes(&mut self, flag: &'static str, lists: &[String]) -> Result<Selection> {
        self.select(flag, lists, |_| true)
    }

    /// As [`passes`](Self::passes), for a flag that skips them.
    pub(super) fn optional(&mut self, flag: &'static str, lists: &[String]) -> Result<Selection> {
        self.select(flag, lists, |role| {
            matches!(role, Role::Transform | Role::Pipeline)
        })
    }

    fn select(
        &mut self,
        flag: &'static str,
        lists: &[String],
        may_skip: fn(Role) -> bool,
    ) -> Result<Selection> {
        let blame = |error: Error| usage(format!("{flag}: {error}"));
        let mut selection = Selection {
            is_of_units: false,
            ..Selection::of_units(flag, &[])
        };
        for list in lists {
            for element in Element::parse(list).map_err(blame)? {
                if element.name().eq_ignore_ascii_case("all") {
                    selection.is_all = true;
                } else {
                    let name = self.name(&element, may_skip).map_err(blame)?;
                    selection.names.push((name, Cell::new(false)));
                }
            }
        }
        Ok(selection)
    }

    fn name(&mut self, element: &Element, may_skip: fn(Role) -> bool) -> Result<String> {
        if self.known.is_empty() {
            self.known = self.planner.graph(self.pipeline)?.nodes;
            self.known.extend(crate::passes());
        }
        if element.nested().is_some() {
            return Err(element.error("name single passes here, and no group"));
        }
        let pass = find(&self.known, element)?;
        let mut namesakes = self.known.iter().filter(|other| other.name == pass.name);
        if !namesakes.any(|pass| may_skip(pass.role)) {
            let (name, role) = (&pass.name, pass.role.as_str());
            let message = format!(
                "the {role} `{name}` runs only where it is needed, and so cannot be skipped; `why {name}` says what needs it"
            );
            return Err(element.error(message));
        }
        match element
            .params()
            .filter(|_| pass.name != element.to_string())
        {
            Some(params) => {
                // Only its constructor knows the parameters.
                self.planner.graph(Pipeline::from(element.clone()))?;
                Ok(format!("{}<{params}>", pass.name))
            }
            None => Ok(pass.name.clone()),
        }
    }
}

/// The pass that `element` names, in any letter case, or an error with the nearest name. What look
/// like parameters may be part of the name, as in `print<loops>`.
pub(in crate::driver) fn find<'k>(
    known: &'k [PassInfo],
    element: &Element,
) -> Result<&'k PassInfo> {
    let name = element.name();
    let named = |name: &str| known.iter().find(|pass| pass.name == name);
    let found = named(&element.to_string())
        .or_else(|| named(name))
        .or_else(|| named(element.respelled()?.name()));
    found.ok_or_else(|| {
        let hint = suggestion(name, known.iter().map(|pass| pass.name.as_str()));
        element.error(format!("unknown pass `{name}`{hint}"))
    })
}
