//! A reproducer's file: lines of `key: value`, a blank line, and the input's own bytes.

use std::io::{self, Write};

use crate::driver::input::Input;
use crate::{Error, Result};

const MAGIC: &str = "passdag reproducer";
const VERSION: u32 = 1;

/// What went wrong. It plays no part in a replay.
#[derive(Clone, Copy)]
pub(super) struct Fault<'a> {
    pub(super) pass: &'a str,
    pub(super) unit: &'a str,
    pub(super) cause: &'a str,
}

/// Writes the first lines, with no allocation.
pub(super) fn write_fault(out: &mut impl Write, fault: Fault<'_>) -> io::Result<()> {
    writeln!(out, "{MAGIC} {VERSION}")?;
    for (key, value) in [
        ("pass", fault.pass),
        ("unit", fault.unit),
        ("fault", fault.cause),
    ] {
        write!(out, "{key}:")?;
        value.lines().try_for_each(|line| write!(out, " {line}"))?;
        writeln!(out)?;
    }
    Ok(())
}

/// The lines between those of the fault and the input.
pub(super) fn setting(program: &str, arguments: &[String], name: &str, kind: &str) -> String {
    let (arguments, name) = (serde_json::json!(arguments), serde_json::json!(name));
    format!("program: {program}\narguments: {arguments}\ninput: {name}\nkind: {kind}\n\n")
}

/// What a replay takes from a file.
pub(in crate::driver) struct Stored {
    /// The pass, the unit and the cause, for which a line may be missing.
    pub(in crate::driver) fault: [String; 3],
    pub(in crate::driver) program: String,
    pub(in crate::driver) arguments: Vec<String>,
    pub(in crate::driver) input: Input,
}

pub(in crate::driver) fn is_reproducer(bytes: &[u8]) -> bool {
    from_first_word(bytes).starts_with(MAGIC.as_bytes())
}

fn from_first_word(bytes: &[u8]) -> &[u8] {
    bytes
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(bytes)
        .trim_ascii_start()
}

pub(in crate::driver) fn parse(bytes: &[u8], file: &str) -> Result<Stored> {
    let bad = |cause: String| Error::new(format!("{file}: {cause}"));
    let mut rest = from_first_word(bytes);
    let mut next_line = || {
        let (line, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')? + 1);
        rest = after;
        str::from_utf8(line).ok().map(str::trim)
    };
    let version = next_line().and_then(|line| line.strip_prefix(MAGIC)?.trim().parse::<u32>().ok());
    match version {
        Some(1..=VERSION) => {}
        Some(later) => {
            return Err(bad(format!(
                "this reproducer has version {later}, and this program reads up to version {VERSION}"
            )));
        }
        None => {
            return Err(bad(format!(
                "this is no reproducer, which starts with `{MAGIC} {VERSION}`"
            )));
        }
    }
    let mut fields = Vec::new();
    loop {
        match next_line().ok_or_else(|| bad("the reproducer ends before its input".into()))? {
            "" => break,
            line => fields.extend(line.split_once(':')),
        }
    }
    let field = |key: &str| {
        let found = fields
            .iter()
            .find(|(other, _)| other.trim().eq_ignore_ascii_case(key));
        found
            .map(|(_, value)| value.trim())
            .ok_or_else(|| bad(format!("the reproducer has no line `{key}:`")))
    };
    let not_json = |key: &str, error| bad(format!("the line `{key}:` is malformed: {error}"));
    let name: String = serde_json::from_str(field("input")?).map_err(|e| not_json("input", e))?;
    Ok(Stored {
        fault: ["pass", "unit", "fault"].map(|key| field(key).unwrap_or("").into()),
        program: field("program")?.into(),
        arguments: serde_json::from_str(field("arguments")?)
            .map_err(|e| not_json("arguments", e))?,
        input: Input::new(&name, field("kind")?, rest),
    })
}

/// The reproducer in `bytes`, as this program would write it.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn rewritten_reproducer(bytes: &[u8]) -> Result<Vec<u8>> {
    let (stored, mut out) = (parse(bytes, "")?, Vec::new());
    let [pass, unit, cause] = stored.fault.each_ref().map(String::as_str);
    write_fault(&mut out, Fault { pass, unit, cause })?;
    let Input {
        name, kind, bytes, ..
    } = &stored.input;
    out.extend(setting(&stored.program, &stored.arguments, name, kind).bytes());
    out.extend(bytes.iter());
    Ok(out)
}
