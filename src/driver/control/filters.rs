//! Finds the names in `function<only=f>(...)` and `function<except=f>(...)` that no unit has.

use std::collections::{BTreeMap, BTreeSet};

use crate::driver::console::show;
use crate::driver::error::quoted;
use crate::{Diagnostic, Element, Manager, Params, Result};

/// The most names that a warning lists.
const MAX_LISTED: usize = 5;

/// The names that a pipeline's filters give and that no unit has had so far, by kind of unit.
#[derive(Default)]
pub(super) struct Unmet(BTreeMap<String, Kind>);

#[derive(Default)]
struct Kind {
    names: BTreeSet<String>,
    /// Whether any unit of this kind has been seen. Some exist only between two lowerings.
    is_seen: bool,
}

impl Unmet {
    /// Adds the names that the filters in `element` give.
    pub(super) fn add(&mut self, element: &Element) {
        let Some(nested) = element.nested() else {
            return;
        };
        nested.iter().for_each(|inner| self.add(inner));
        let pairs = Params::read(element, |params| Ok(params.pairs()));
        for (key, name) in pairs.unwrap_or_default() {
            if key == "only" || key == "except" {
                let kind = self.0.entry(element.name().to_lowercase()).or_default();
                kind.names.insert(name);
            }
        }
    }

    /// Crosses off the units that `manager` has now.
    pub(super) fn meet(&mut self, manager: &mut Manager) -> Result<()> {
        if self.0.values().all(|kind| kind.names.is_empty()) {
            return Ok(());
        }
        for unit in manager.units()? {
            if let Some(kind) = self.0.get_mut(unit.level) {
                kind.is_seen = true;
                kind.names.remove(&*unit.name);
            }
        }
        Ok(())
    }

    pub(super) fn warn(&self) {
        for (level, Kind { names, is_seen }) in &self.0 {
            if !is_seen || names.is_empty() {
                continue;
            }
            let listed = quoted(names.iter().take(MAX_LISTED).map(String::as_str));
            let more = if names.len() > MAX_LISTED {
                ", ..."
            } else {
                ""
            };
            show(&Diagnostic::warning(format!(
                "`{level}<...>` names {listed}{more}, but no {level} of the input or the result is called so"
            )));
        }
    }
}
