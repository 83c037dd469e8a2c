//! Puts a caret and the nearest name on what LLVM's parser refuses.

use passdag::{Element, Error, suggestion};

use super::spelling::{self, conventional, key};
use crate::{catalog, ir};

/// Why LLVM refused `element`, or `None` if the name is not LLVM's at all.
pub fn about(element: &Element, refusal: &ir::Error) -> Option<Error> {
    let (name, params) = (&*spelling::name(element), element.params().unwrap_or(""));
    match name {
        "require" | "invalidate" => return Some(unknown_analysis(element, params)),
        "print" => return unprintable(element, params),
        _ => {}
    }
    let entries: Vec<_> = catalog::named(name).collect();
    if entries.is_empty() {
        return None;
    }
    if element.nested().is_some() {
        return Some(element.error(format!("`{name}` takes no passes in parentheses")));
    }
    let listed: Vec<&str> = entries
        .iter()
        .flat_map(|entry| &entry.params)
        .copied()
        .collect();
    let keys = || listed.iter().map(|param| key(param));
    let unknown = (params.split(';').map(key)).find(|given| {
        !given.is_empty() && !keys().any(|known| conventional(known) == conventional(given))
    });
    Some(match unknown {
        Some(given) if listed.is_empty() => element.param_error(
            given,
            format!("`{name}` has no parameter `{given}`; it takes none"),
        ),
        Some(given) => {
            let hint = match suggestion(given, keys()) {
                none if none.is_empty() => format!("; it takes {}", listed.join(", ")),
                hint => hint,
            };
            element.param_error(given, format!("`{name}` has no parameter `{given}`{hint}"))
        }
        None if params.is_empty() => {
            element.error(format!("`{name}` needs a parameter: {}", listed.join(", ")))
        }
        None => element.param_error(params, refusal),
    })
}

/// Why LLVM refused `element` inside `loop(...)`.
pub fn about_loop_pass(element: &Element, refusal: &ir::Error) -> Error {
    let name = conventional(element.name());
    let all = passdag::passes();
    let levels: Vec<&str> = all
        .iter()
        .filter(|pass| pass.name == name)
        .map(|pass| &*pass.level)
        .collect();
    if let Some(level) = levels.first().filter(|_| !levels.contains(&"loop")) {
        return element.error(format!(
            "`{name}` runs on a {level}, so it cannot run inside `loop(...)`"
        ));
    }
    if element.nested().is_some()
        && ["fixpoint", "run", "function", "cgscc", "module"].contains(&&*name)
    {
        return element.error(format!("`{name}(...)` cannot run inside `loop(...)`"));
    }
    about(element, refusal).unwrap_or_else(|| {
        let loop_passes = all
            .iter()
            .filter(|pass| pass.level == "loop")
            .map(|pass| &*pass.name);
        element.error(format!(
            "unknown pass `{name}`{}",
            suggestion(&name, loop_passes)
        ))
    })
}

fn unknown_analysis(element: &Element, subject: &str) -> Error {
    let analyses = catalog::entries().iter().filter(|entry| entry.is_analysis);
    let hint = suggestion(subject, analyses.map(|entry| entry.name));
    element.param_error(subject, format!("LLVM has no analysis `{subject}`{hint}"))
}

fn unprintable(element: &Element, subject: &str) -> Option<Error> {
    let is_analysis = catalog::named(subject).any(|entry| entry.is_analysis);
    is_analysis
        .then(|| element.param_error(subject, format!("LLVM has no way to print `{subject}`")))
}
