//! A family: one IR, with the ways to read it, write it and set it up.

use std::cell::OnceCell;
use std::path::Path;
use std::process::ExitCode;

use super::cuts::{Cuts, Reduced};
use super::delegate::{Compilation, Delegate};
use super::error::{quoted, usage};
use super::input::Input;
use super::inspector::{Assembly, Inspector, SourceLine};
use super::options::Options;
use super::remarks::Remarks;
use crate::{Error, Manager, PassGraph, Result, Unit, UnitRef};

type Reader = dyn Fn(Input, &Options) -> Result<Manager>;
type Start = dyn Fn(&Options) -> Result<()>;
type Configure = dyn Fn(&Options, &mut Manager) -> Result<()>;
/// It gives `None` for an IR that [`Restore`] could not bring back.
#[cfg(feature = "service")]
type Save = dyn Fn(&Manager) -> Option<Result<(Vec<u8>, String)>>;
#[cfg(feature = "service")]
type Restore = dyn Fn(&[u8], &str, &Options) -> Result<Manager>;
#[cfg(feature = "service")]
type History = dyn Fn(&str, &crate::Outcome) -> String;
#[cfg(feature = "service")]
type Editor = dyn Fn(&mut Manager, &str, Input) -> Result<()>;

/// An IR as a [`Driver`](super::Driver) sees it. Its printer and verifier are [`Unit::print`] and
/// [`Unit::verify`].
pub struct Family {
    pub(crate) name: String,
    pub(crate) kinds: Vec<String>,
    pub(crate) forms: Vec<Form>,
    pub(crate) flags: Vec<clap::Arg>,
    /// The long names of the flags that a replay takes only on trust.
    risky_flags: Vec<String>,
    pub(crate) default_passes: String,
    pub(crate) default_form: Option<String>,
    pub(crate) snapshot: Option<String>,
    #[cfg(feature = "service")]
    pub(crate) checkpoints: Option<(Box<Save>, Box<Restore>)>,
    #[cfg(feature = "service")]
    pub(crate) history: Option<Box<History>>,
    #[cfg(feature = "service")]
    pub(crate) editor: Option<Box<Editor>>,
    pub(super) delegate: Option<Box<Delegate>>,
    pub(super) inspector: Inspector,
    pub(super) cuts: fn(&Cuts<'_>) -> Result<()>,
    pub(super) step_text: fn(&str) -> String,
    pub(super) peer_command: fn(&Reduced<'_>) -> Option<String>,
    front_end: String,
    read: Box<Reader>,
    planner: fn() -> Manager,
    /// It plans for the IR as the reader leaves it.
    early_planner: fn() -> Manager,
    start: Box<Start>,
    started: OnceCell<Result<()>>,
    configure: Box<Configure>,
}

/// A kind of output.
pub(crate) struct Form {
    pub(crate) name: String,
    /// The passes that emit it. With none, it is the IR's own text.
    pub(crate) passes: String,
    pub(crate) binary: bool,
}

impl Family {
    /// A family whose `read` takes files with these extensions, given without dots. The first is
    /// also the kind of an input that has no extension.
    pub fn new<U: Unit>(
        name: &str,
        kinds: &[&str],
        read: impl Fn(Input, &Options) -> Result<U> + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            kinds: kinds.iter().map(|&kind| kind.into()).collect(),
            forms: Vec::new(),
            flags: Vec::new(),
            risky_flags: Vec::new(),
            default_passes: String::new(),
            default_form: None,
            snapshot: None,
            #[cfg(feature = "service")]
            checkpoints: None,
            #[cfg(feature = "service")]
            history: None,
            #[cfg(feature = "service")]
            editor: None,
            delegate: None,
            inspector: Inspector::default(),
            cuts: |cuts| cuts.cut_text(),
            step_text: |text| text.into(),
            peer_command: |_| None,
            front_end: String::new(),
            read: Box::new(move |input, options| read(input, options).map(Manager::new)),
            planner: Manager::planner::<U>,
            early_planner: Manager::planner::<U>,
            start: Box::new(|_| Ok(())),
            started: OnceCell::new(),
            configure: Box::new(|_, _| Ok(())),
        }
    }

    /// A family that this build lacks. An input of its kinds gets `reason` as its error.
    pub fn unavailable(name: &str, kinds: &[&str], reason: &str) -> Self {
        struct Nothing;
        impl Unit for Nothing {
            const KIND: &str = "nothing";
        }
        let error = Error::new(reason);
        Self {
            started: OnceCell::from(Err(error)),
            ..Self::new(name, kinds, |_, _| Ok(Nothing))
        }
    }

    /// After the reader, `passes` run as a run of their own, and leave an IR of type `U`, at which
    /// `-p` starts. Their errors count as bad input.
    #[must_use]
    pub fn front_end<U: Unit>(mut self, passes: &str) -> Self {
        self.front_end = passes.into();
        self.planner = Manager::planner::<U>;
        self
    }

    /// The passes that run when there is no `-p`.
    #[must_use]
    pub fn default_passes(mut self, passes: &str) -> Self {
        self.default_passes = passes.into();
        self
    }

    /// An output with this extension is the text that `passes` [emit](crate::Context::emit). They
    /// run after those of `-p`, except any that `-p` names itself. The last of them is the form's
    /// writer, which `-p` cannot name for another form. With no passes, the output is the IR's own
    /// text.
    #[must_use]
    pub fn writes(self, extension: &str, passes: &str) -> Self {
        self.form(extension, passes, false)
    }

    /// As [`writes`](Self::writes), for a form that is not fit for a terminal.
    #[must_use]
    pub fn writes_binary(self, extension: &str, passes: &str) -> Self {
        self.form(extension, passes, true)
    }

    /// The form of an output that has no extension, such as standard output. By default, that is
    /// the IR's own text.
    #[must_use]
    pub fn default_form(mut self, extension: &str) -> Self {
        self.default_form = Some(extension.into());
        self
    }

    /// A form that the family both writes and reads, and that needs no other file. Reproducers
    /// then hold what the front end made, in this form, and not an input that may include others.
    #[must_use]
    pub fn snapshot(mut self, extension: &str) -> Self {
        self.snapshot = Some(extension.into());
        self
    }

    /// Says what [`Unit::size`] counts, in the plural. By default, that is `instructions`.
    #[must_use]
    pub fn size_in(mut self, measure: &'static str) -> Self {
        self.inspector.measure = measure;
        self
    }

    /// Sets how to find the readable names of a unit, such as `geo::area(int)` and `geo::area` for
    /// `_ZN3geo4areaEi`. The tools show the first, and flags accept each. A plain name has none.
    #[must_use]
    pub fn demangler(mut self, names: fn(&str) -> Vec<String>) -> Self {
        self.inspector.names = names;
        self
    }

    /// Lets the report show the source. Given a unit and its [text](Unit::print), `origins` says
    /// which line of the source each line of that text comes from.
    #[must_use]
    pub fn source_lines(
        mut self,
        origins: fn(UnitRef<'_>, &str) -> Vec<Option<SourceLine>>,
    ) -> Self {
        self.inspector.origins = origins;
        self
    }

    /// Lets the report show each unit's machine code, which `assemble` makes from the final IR. It
    /// is called in a copy of the process, so it may crash, and it has only one thread.
    #[must_use]
    pub fn assembly(mut self, assemble: fn(UnitRef<'_>) -> Result<Vec<Assembly>>) -> Self {
        self.inspector.assemble = Some(assemble);
        self
    }

    /// Sets how `reduce` makes a failing input smaller. By default, it is [cut as text](Cuts::cut_text).
    #[must_use]
    pub fn cuts(mut self, cut: fn(&Cuts<'_>) -> Result<()>) -> Self {
        self.cuts = cut;
        self
    }

    /// `reduce` takes a named pipeline apart by writing out the [text](crate::PlannedStep::text) of
    /// its steps. If `-p` does not take that as it is, `spell` mends it, or gives none to drop the step.
    #[must_use]
    pub fn step_text(mut self, spell: fn(&str) -> String) -> Self {
        self.step_text = spell;
        self
    }

    /// Has `reduce` also print the line for a shell that `command` gives, with which another
    /// program shows the same fault, as `opt` does for LLVM IR.
    #[must_use]
    pub fn peer_command(mut self, command: fn(&Reduced<'_>) -> Option<String>) -> Self {
        self.peer_command = command;
        self
    }

    /// Adds a flag to each built-in command that plans or runs passes. Read it from [`Options`].
    #[must_use]
    pub fn flag(mut self, flag: clap::Arg) -> Self {
        self.flags.push(flag);
        self
    }

    /// As [`flag`](Self::flag), for one that can run a program, load code or write a file. `replay`
    /// takes it from a reproducer only with `--trust`.
    #[must_use]
    pub fn risky_flag(mut self, flag: clap::Arg) -> Self {
        self.risky_flags.extend(flag.get_long().map(String::from));
        self.flag(flag)
    }

    /// Calls `start` once, before the family's first manager is made or its passes are listed. It
    /// is the place for what holds for the whole process, such as loading plugins.
    #[must_use]
    pub fn on_start(mut self, start: impl Fn(&Options) -> Result<()> + 'static) -> Self {
        self.start = Box::new(start);
        self
    }

    /// Calls `configure` on each new manager, also on those that only plan, for example to
    /// [share](Manager::share) settings.
    #[must_use]
    pub fn on_manager(
        mut self,
        configure: impl Fn(&Options, &mut Manager) -> Result<()> + 'static,
    ) -> Self {
        self.configure = Box::new(configure);
        self
    }

    /// Lets the service copy an IR of type `U`, in place of replaying its runs.
    ///
    /// `save` gives bytes for `restore`, which also gets the unit's name. The bytes never leave the
    /// service. A restored IR has its properties, but no results and no forms. If later passes can
    /// tell, `save` also gives a pipeline that has the same effect on the original, which then goes
    /// into the history; otherwise it gives an empty one.
    #[cfg(feature = "service")]
    #[must_use]
    pub fn checkpoints<U: Unit>(
        mut self,
        save: impl Fn(&U) -> Result<(Vec<u8>, String)> + 'static,
        restore: impl Fn(&[u8], &str, &Options) -> Result<U> + 'static,
    ) -> Self {
        let save = move |manager: &Manager| {
            // A new manager starts with these, and only a pass can take them away.
            let has = |wanted: &&str| manager.properties().any(|held| held == *wanted);
            let unit = manager.root().filter(|_| U::PROPERTIES.iter().all(has));
            unit.map(&save)
        };
        let restore = move |bytes: &[u8], name: &str, options: &Options| {
            restore(bytes, name, options).map(Manager::new)
        };
        self.checkpoints = Some((Box::new(save), Box::new(restore)));
        self
    }

    /// Sets how a run is written in the service's history, given its
    /// [plan's text](crate::Plan::text) and what it did. By default, it is that text.
    #[cfg(feature = "service")]
    #[must_use]
    pub fn history(mut self, group: impl Fn(&str, &crate::Outcome) -> String + 'static) -> Self {
        self.history = Some(Box::new(group));
        self
    }

    /// Gives the service its method `edit`. `edit` gets the manager, the name of a unit and that
    /// unit's new text. It parses the text, and puts the result in place with [`Manager::edit`].
    #[cfg(feature = "service")]
    #[must_use]
    pub fn edits(
        mut self,
        edit: impl Fn(&mut Manager, &str, Input) -> Result<()> + 'static,
    ) -> Self {
        self.editor = Some(Box::new(edit));
        self
    }

    /// Offers each compilation of the main command to `delegate` first. It gives the exit status if
    /// it has done the work, for example in a compiler that reads the input better, or else `None`.
    #[must_use]
    pub fn delegate(
        mut self,
        delegate: impl Fn(&Compilation<'_>, &Options) -> Result<Option<ExitCode>> + 'static,
    ) -> Self {
        self.delegate = Some(Box::new(delegate));
        self
    }

    fn form(mut self, extension: &str, passes: &str, binary: bool) -> Self {
        self.forms.push(Form {
            name: extension.into(),
            passes: passes.into(),
            binary,
        });
        self
    }

    pub(crate) fn is_risky(&self, long: &str) -> bool {
        self.risky_flags.iter().any(|risky| risky == long)
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.get().is_some()
    }

    pub(crate) fn start(&self, options: &Options) -> Result<()> {
        self.started.get_or_init(|| (self.start)(options)).clone()
    }

    /// A manager that plans for the IR as the front end leaves it.
    pub(crate) fn planner(&self, options: &Options) -> Result<Manager> {
        self.start(options)?;
        self.configured((self.planner)(), options)
    }

    /// The passes that the front end enables.
    pub(crate) fn front_end_graph(&self, options: &Options) -> Result<PassGraph> {
        self.start(options)?;
        self.configured((self.early_planner)(), options)?
            .graph(&self.front_end)
    }

    /// A manager for what the reader makes of `input`. Listeners can be attached before
    /// [`run_front_end`](Self::run_front_end), which must follow.
    pub(crate) fn read(&self, input: Input, options: &Options) -> Result<Manager> {
        self.start(options)?;
        self.configured((self.read)(input, options)?, options)
    }

    pub(crate) fn run_front_end(&self, manager: &mut Manager) -> Result<()> {
        if !self.front_end.is_empty() {
            manager.run(&self.front_end).map_err(as_bad_input)?;
        }
        Ok(())
    }

    /// A manager for `input`, ready for pipelines.
    pub(crate) fn open(&self, input: Input, options: &Options) -> Result<Manager> {
        let mut manager = self.read(input, options)?;
        self.run_front_end(&mut manager)?;
        Ok(manager)
    }

    pub(crate) fn configured(&self, mut manager: Manager, options: &Options) -> Result<Manager> {
        manager.share(options.clone());
        Remarks::asked(options).apply(&mut manager);
        (self.configure)(options, &mut manager)?;
        Ok(manager)
    }

    /// The form that `to` names, or else the extension of `path`. `None` is the IR's own text.
    pub(crate) fn form_for(&self, to: Option<&str>, path: Option<&Path>) -> Result<Option<&Form>> {
        let extension = path.and_then(extension);
        let Some(name) = to.or(extension.as_deref()).or(self.default_form.as_deref()) else {
            return Ok(None);
        };
        let name = name.trim_start_matches('.');
        let mut forms = self.forms.iter();
        match forms.find(|form| form.name.eq_ignore_ascii_case(name)) {
            Some(form) => Ok(Some(form)),
            // A family that declares no form has only its text to give.
            None if self.forms.is_empty() => Ok(None),
            None => Err(usage(format!(
                "cannot write {} as `.{name}`; the output's extension or --to must be one of {}",
                self.name,
                quoted(self.forms.iter().map(|form| form.name.as_str()))
            ))),
        }
    }
}

/// The family and the kind that `from` names, or else the extension of `path`.
pub(super) fn find<'f>(
    families: &'f [Family],
    from: Option<&str>,
    path: Option<&Path>,
) -> Result<(&'f Family, &'f str)> {
    let families = families.iter();
    let mut kinds = families.flat_map(|f| f.kinds.iter().map(move |kind| (f, kind.as_str())));
    let known = quoted(kinds.clone().map(|(_, kind)| kind));
    let extension = path.and_then(extension);
    let Some(name) = from.or(extension.as_deref()) else {
        return Ok(kinds.next().ok_or("this program reads no kind of input")?);
    };
    let name = name.trim_start_matches('.');
    let by_kind = kinds.clone().find(|(_, k)| k.eq_ignore_ascii_case(name));
    let by_family = || from.and(kinds.find(|(f, _)| f.name.eq_ignore_ascii_case(name)));
    by_kind
        .or_else(by_family)
        .ok_or_else(|| match (from, path) {
            (None, Some(path)) => Error::new(format!(
                "cannot tell what `{}` holds; give --from one of {known}",
                path.display()
            )),
            _ => usage(format!("`{name}` is no kind of input; there are {known}")),
        })
}

fn extension(path: &Path) -> Option<String> {
    Some(path.extension()?.to_string_lossy().into_owned())
}

/// The user did not ask for the front end's passes, and their messages name the place already.
fn as_bad_input(error: Error) -> Error {
    match error.kind() {
        crate::ErrorKind::Failed if error.diagnostic().is_none() => Error::new(error.message()),
        _ => error,
    }
}
