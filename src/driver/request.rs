//! What the user asks to run: the passes of `-p`, and those that write the output.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::error::usage;
use super::family::{self, Family, Form};
use super::input::{as_text, read_file};
use super::options::Options;
use crate::{Element, Error, ErrorKind, Manager, Pipeline, Result};

const MAX_LIST: u64 = 16 << 20;
/// From this many passes on, planning a list twice takes noticeable time.
const LONG_LIST: usize = 100;

// The flags that choose a family, passes and a form.
#[derive(Clone, clap::Args)]
pub(super) struct Choice {
    /// Passes to run, separated by commas; @FILE reads them from a file. May be repeated
    #[arg(short, long, value_name = "LIST")]
    pub(super) passes: Vec<String>,
    /// The kind of input, if its extension does not say
    #[arg(long, value_name = "KIND")]
    pub(super) from: Option<String>,
    /// The form of the output, if its extension does not say
    #[arg(long, value_name = "FORM")]
    pub(super) to: Option<String>,
}

impl Choice {
    /// The files that `-p` reads.
    pub(super) fn lists(&self) -> impl Iterator<Item = &Path> {
        self.passes
            .iter()
            .filter_map(|list| file_of(list))
            .map(Path::new)
    }
}

/// The pipeline that these values of `-p` stand for, one after the other. `@FILE` is read.
pub fn read_pipeline(lists: &[impl AsRef<str>]) -> Result<Pipeline> {
    Ok(read_passes(lists)?.into_iter().collect())
}

/// As [`read_pipeline`], but as elements, which can be inspected and printed.
pub fn read_passes(lists: &[impl AsRef<str>]) -> Result<Vec<Element>> {
    let mut elements = Vec::new();
    for list in lists.iter().map(AsRef::as_ref) {
        let parsed = match file_of(list) {
            Some(file) => Element::parse(as_text(&read_file(Path::new(file), MAX_LIST)?, file)?)
                .map_err(|error| Error::of(error.kind(), format!("{file}: {error}")))?,
            None => Element::parse(list)?,
        };
        match elements.is_empty() {
            true => elements = parsed,
            false => elements.extend(parsed),
        }
    }
    match elements.iter().find(|pass| file_of(pass.name()).is_some()) {
        Some(file) => Err(file.error("a file of passes takes a `-p` of its own")),
        None => Ok(elements),
    }
}

fn file_of(list: &str) -> Option<&str> {
    list.trim().strip_prefix('@')
}

/// The passes to run on one family's IR.
pub(super) struct Request<'d> {
    pub(super) family: &'d Family,
    pub(super) passes: Vec<Element>,
    pub(super) form: Option<&'d Form>,
}

impl<'d> Request<'d> {
    pub(super) fn new(family: &'d Family, choice: &Choice, output: Option<&Path>) -> Result<Self> {
        let mut request = Self::with_passes(family, choice, output, read_passes(&choice.passes)?)?;
        let is_chosen = choice.to.is_some() || output.and_then(Path::extension).is_some();
        request.form = request.form_written(is_chosen)?;
        Ok(request)
    }

    /// All that passes emit goes into one file. So a writer in `-p` must be the only one, and must
    /// be the form's, if that `is_chosen`; otherwise it picks the form.
    fn form_written(&self, is_chosen: bool) -> Result<Option<&'d Form>> {
        let mut last_passes = Vec::new();
        // The present form goes first, since two forms may share a writer.
        for form in self.form.into_iter().chain(&self.family.forms) {
            last_passes.extend(Element::parse(&form.passes)?.pop().map(|last| (last, form)));
        }
        let mut named = flattened(&self.passes)
            .into_iter()
            .filter_map(|pass| last_passes.iter().find(|(writer, _)| names(pass, writer)));
        match (named.next(), named.next(), self.form) {
            (None, ..) => Ok(self.form),
            (Some((first, _)), Some((second, _)), _) => Err(usage(format!(
                "`{first}` and `{second}` would write into one output; run once for each"
            ))),
            (Some((writer, form)), None, Some(chosen)) if is_chosen && chosen.name != form.name => {
                Err(usage(format!(
                    "`{writer}` writes `.{}`, but the output is `.{}`; leave it out of -p, since the output's form enables its own writer",
                    form.name, chosen.name
                )))
            }
            (Some((_, form)), ..) => Ok(Some(*form)),
        }
    }

    fn with_passes(
        family: &'d Family,
        choice: &Choice,
        output: Option<&Path>,
        passes: Vec<Element>,
    ) -> Result<Self> {
        Ok(Self {
            family,
            passes: match choice.passes.is_empty() {
                true => Element::parse(&family.default_passes)?,
                false => passes,
            },
            form: family.form_for(choice.to.as_deref(), output)?,
        })
    }

    /// A request that comes with no input, and a planner for it. Unless `--from` says, its family
    /// is the first that can plan it.
    pub(super) fn without_input(
        families: &'d [Family],
        choice: &Choice,
        output: Option<&Path>,
        options: &Options,
    ) -> Result<(Self, Manager)> {
        let passes = read_passes(&choice.passes)?;
        let attempt = |family: &'d Family| -> Result<_> {
            let mut request = Self::with_passes(family, choice, output, passes.clone())?;
            let is_asked_for = choice.to.is_some() || output.is_some();
            request.form = request.form.filter(|_| is_asked_for);
            let mut planner = family.planner(options)?;
            let misfit = planner.plan(request.pipeline()?).err();
            Ok((request, planner, misfit))
        };
        let families = match &choice.from {
            Some(from) => std::slice::from_ref(family::find(families, Some(from), None)?.0),
            None => families,
        };
        let best = families
            .iter()
            .map(attempt)
            .min_by_key(|tried| match tried {
                Ok((_, _, None)) => 0,
                Ok((_, _, Some(error))) if error.kind() == ErrorKind::Cycle => 1,
                Ok(_) => 2,
                Err(_) => 3,
            });
        let (request, planner, _) = best.ok_or("this program has no family of passes")??;
        Ok((request, planner))
    }

    /// The passes of `-p` alone.
    pub(super) fn asked(&self) -> Pipeline {
        self.passes.iter().cloned().collect()
    }

    /// The passes that emit the form.
    pub(super) fn writers(&self) -> Result<Vec<Element>> {
        Element::parse(self.form.map_or("", |form| &form.passes))
    }

    /// Those of `-p`, and then the form's. `-p` may name a back end to give it parameters.
    pub(super) fn pipeline(&self) -> Result<Pipeline> {
        self.with_writers(&self.passes)
    }

    fn with_writers(&self, passes: &[Element]) -> Result<Pipeline> {
        let mut writers = self.writers()?;
        let asked = flattened(passes);
        writers.retain(|writer| !asked.iter().any(|pass| names(pass, writer)));
        Ok(passes.iter().cloned().chain(writers).collect())
    }

    /// Refuses a mistake in the passes before the input is read.
    ///
    /// Of a long list, only each pass's first mention is tried. The run plans the whole list, and
    /// so finds a mistake in its order before any of it runs.
    pub(super) fn check(&self, planner: &mut Manager) -> Result<()> {
        if self.passes.len() > LONG_LIST {
            let mut seen = FxHashSet::default();
            let firsts = self.passes.iter().filter(|pass| {
                let group = pass.nested().map(|_| pass.to_string());
                seen.insert((pass.name(), pass.params(), group))
            });
            let shortened = self.with_writers(&Vec::from_iter(firsts.cloned()))?;
            // A failure proves nothing, since a later mention may provide what a pass requires.
            if planner.plan(shortened).is_ok() {
                return Ok(());
            }
        }
        planner.plan(self.pipeline()?).map(drop)
    }

    /// What the passes emitted, or else the IR's own text.
    pub(super) fn product(&self, manager: &Manager, emitted: Option<Vec<u8>>) -> Result<Vec<u8>> {
        let has_writers = self.form.is_some_and(|form| !form.passes.is_empty());
        if has_writers || emitted.is_some() {
            return Ok(emitted.unwrap_or_default());
        }
        let unit = manager.unit().expect("it was made with an IR");
        let no_text = || {
            usage(format!(
                "a {} has no text; choose a form with -o or --to",
                unit.kind()
            ))
        };
        unit.print().map(String::into_bytes).ok_or_else(no_text)
    }
}

/// `elements`, and all that is nested in them.
fn flattened(elements: &[Element]) -> Vec<&Element> {
    let mut all = Vec::with_capacity(elements.len());
    for element in elements {
        all.push(element);
        if let Some(nested) = element.nested() {
            all.extend(flattened(nested));
        }
    }
    all
}

/// Whether `typed` is `pass`, however it is spelled.
fn names(typed: &Element, pass: &Element) -> bool {
    let is_it = |element: &Element| element.name() == pass.name();
    // Respelling keeps the length, and this is asked of every pass in a list.
    typed.name().len() == pass.name().len()
        && (is_it(typed) || typed.respelled().as_ref().is_some_and(is_it))
}
