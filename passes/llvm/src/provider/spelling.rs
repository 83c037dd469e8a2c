//! Writes an element as LLVM's parser wants it, whatever its letter case and separators.

use std::borrow::Cow;

use passdag::Element;

use crate::catalog;

/// The names that LLVM's parser knows and its list of passes leaves out.
const KEYWORDS: [&str; 8] = [
    "cgscc",
    "devirt",
    "function",
    "invalidate",
    "loop",
    "loop-mssa",
    "module",
    "require",
];

/// The element, and all that is nested in it, as LLVM's parser wants it.
pub fn spelling(element: &Element) -> String {
    match element.nested() {
        Some(nested) => {
            let nested: Vec<String> = nested.iter().map(spelling).collect();
            format!("{}({})", head(element), nested.join(","))
        }
        None => single(element),
    }
}

/// As [`spelling`], but it only respells names, and so adds no parameter and replaces no pass.
pub fn names(element: &Element) -> String {
    match element.nested() {
        Some(nested) => format!(
            "{}({})",
            head(element),
            Vec::from_iter(nested.iter().map(names)).join(",")
        ),
        None => head(element),
    }
}

/// The element's name and parameters, without what is nested in it.
pub fn head(element: &Element) -> String {
    let name = name(element);
    match element.params() {
        Some(params) => format!("{name}<{}>", parameters(&name, params)),
        None => name.into_owned(),
    }
}

/// The element's name as LLVM lists it. One that LLVM does not list stays as it was written.
pub fn name(element: &Element) -> Cow<'_, str> {
    let is_known = |name: &str| catalog::contains(name) || KEYWORDS.contains(&name);
    match element.name() {
        written if is_known(written) => written.into(),
        written => match conventional(written) {
            name if is_known(&name) => name.into(),
            _ => written.into(),
        },
    }
}

/// `name` in lower case and with hyphens, so that `Loop_Rotate` is `loop-rotate`.
pub fn conventional(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

/// The part of a parameter before its value.
pub fn key(param: &str) -> &str {
    param.split('=').next().unwrap_or(param)
}

fn single(element: &Element) -> String {
    let name = name(element);
    let params = parameters(&name, element.params().unwrap_or(""));
    match &*name {
        name if name == catalog::HELLO.0 && params.is_empty() => catalog::HELLO.1.to_owned(),
        // Named on its own, it would abort unless one round reached a fixpoint.
        "instcombine" if !params.contains("verify-fixpoint") => {
            let needs_separator = !params.is_empty() && !params.ends_with(';');
            let separator = if needs_separator { ";" } else { "" };
            format!("instcombine<{params}{separator}no-verify-fixpoint>")
        }
        "print" if params == "aa" => "print-alias-sets".to_owned(),
        // A few analyses have their printers under another pattern.
        "print" if catalog::contains(&format!("print-{params}")) => format!("print-{params}"),
        _ => head(element),
    }
}

/// `params`, with each key that LLVM knows for the pass `name` spelled as LLVM spells it.
fn parameters(name: &str, params: &str) -> String {
    let respell = |param: &str| {
        let given = key(param);
        let wanted = conventional(given);
        let listed = catalog::named(name).flat_map(|entry| &entry.params);
        let known = match name {
            // Their parameters are analyses or keywords, which are all spelled in this way.
            "require" | "invalidate" | "print" | "verify" | "function"
                if catalog::contains(&wanted)
                    || catalog::contains(&format!("{name}<{wanted}>"))
                    || ["all", "eager-inv", "no-rerun"].contains(&&*wanted) =>
            {
                Some(&*wanted)
            }
            _ => (listed.map(|param| key(param))).find(|known| conventional(known) == wanted),
        };
        format!("{}{}", known.unwrap_or(given), &param[given.len()..])
    };
    params.split(';').map(respell).collect::<Vec<_>>().join(";")
}
