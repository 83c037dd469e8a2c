//! Writes a reproducer. All that a crash needs for it is made ready before the run.

use std::cell::Cell;
use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;

use super::arguments::{first_risky, recorded_flags};
use super::destination::Destination;
use super::format::{self, Fault};
use crate::driver::console::{self, Printing, to_stderr};
use crate::driver::family::Family;
use crate::driver::input::Input;
use crate::driver::options::Options;
use crate::driver::output::{cannot_write, write_output};
use crate::driver::request::Request;
use crate::driver::signals::{Crash, on_crash, write_error};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, clap::Args)]
#[group(id = "reproducing")]
#[command(next_help_heading = "Debugging")]
pub(in crate::driver) struct Flags {
    /// Where a failed run leaves its reproducer [default: a new file in the temporary folder]
    #[arg(long, value_name = "FILE")]
    reproducer: Option<PathBuf>,
    /// Leave no reproducer
    #[arg(long)]
    no_reproducer: bool,
}

/// The program that writes a reproducer, and that can replay it.
#[derive(Clone, Debug)]
pub struct Program {
    name: String,
    version: String,
    command: OsString,
}

impl Program {
    /// `command` is what the user types to start the program, such as its path.
    pub fn new(name: &str, version: &str, command: impl Into<OsString>) -> Self {
        Self {
            name: name.into(),
            version: version.into(),
            command: command.into(),
        }
    }
}

/// The run that a reproducer is to repeat.
pub(in crate::driver) struct Subject<'a, 'r> {
    pub(in crate::driver) program: &'r Program,
    pub(in crate::driver) request: &'r Request<'a>,
    pub(in crate::driver) input: &'r Input,
    pub(in crate::driver) options: &'a Options,
}

/// Reports a fault of one run, and writes its reproducer.
pub(in crate::driver) struct Recorder<'a> {
    family: &'a Family,
    options: &'a Options,
    draft: Option<Draft>,
    /// Until then, the front end may be the culprit, and must be part of a replay.
    is_past_front_end: Cell<bool>,
}

/// A reproducer that lacks only its fault.
struct Draft {
    path: PathBuf,
    destination: Destination,
    /// What tells the user of it.
    note: String,
    program: String,
    arguments: Vec<String>,
    setting: String,
    /// The input. Where `file` has its bytes, no second copy takes up memory during the run.
    input: Input,
    file: Option<File>,
}

impl Flags {
    /// The file that the user has chosen.
    pub(in crate::driver) fn file(&self) -> Option<&PathBuf> {
        self.reproducer.as_ref()
    }

    pub(in crate::driver) fn file_mut(&mut self) -> Option<&mut PathBuf> {
        self.reproducer.as_mut()
    }

    pub(in crate::driver) fn prepare<'a>(&self, subject: &Subject<'a, '_>) -> Result<Recorder<'a>> {
        let draft = (!self.no_reproducer).then(|| self.draft(subject));
        Ok(Recorder {
            family: subject.request.family,
            options: subject.options,
            draft: draft.transpose()?,
            is_past_front_end: Cell::new(false),
        })
    }

    fn draft(&self, subject: &Subject<'_, '_>) -> Result<Draft> {
        let Subject {
            program:
                Program {
                    name,
                    version,
                    command,
                },
            request,
            input,
            options,
        } = *subject;
        let path = match &self.reproducer {
            Some(path) => path.clone(),
            None => {
                let random = RandomState::new().hash_one(0) >> 16;
                std::env::temp_dir().join(format!("{name}-{random:012x}.repro"))
            }
        };
        let mut passes = String::from("--passes=");
        for (index, pass) in request.passes.iter().enumerate() {
            write!(passes, "{}{pass}", if index == 0 { "" } else { "," }).map_err(Error::new)?;
        }
        let mut arguments = vec![passes];
        arguments.extend(request.form.map(|form| format!("--to={}", form.name)));
        let flags = recorded_flags(request.family);
        arguments.extend(flags.iter().flat_map(|flag| options.written(flag)));

        let program = format!("{name} {version}").trim_end().to_owned();
        let file = input.path.as_ref().and_then(|path| File::open(path).ok());
        let bytes = if file.is_some() {
            &[][..]
        } else {
            &input.bytes
        };
        let words = [
            &*command.to_string_lossy(),
            "replay",
            &path.to_string_lossy(),
        ]
        .map(String::from);
        // The flags are this user's own.
        let trust = first_risky(request.family, &arguments).map(|_| "--trust");
        let command =
            shlex::try_join(words.iter().map(String::as_str).chain(trust)).map_err(Error::new)?;
        Ok(Draft {
            note: format!("note: wrote a reproducer; to see this again, run: {command}\n"),
            destination: Destination::new(&path).map_err(Error::new)?,
            setting: format::setting(&program, &arguments, &input.name, &input.kind),
            input: Input {
                path: input.path.clone(),
                ..Input::new(&input.name, &input.kind, bytes)
            },
            path: path.clone(),
            program,
            arguments,
            file,
        })
    }
}

impl Recorder<'_> {
    pub(in crate::driver) fn front_end_is_done(&self) {
        self.is_past_front_end.set(true);
    }

    /// Runs `work`, and turns its panic into an error. A crash is reported and recorded; then
    /// `on_exit` is tried, and the process exits.
    pub(in crate::driver) fn guard<T>(
        &self,
        work: impl FnOnce() -> Result<T>,
        on_exit: impl Fn(&Error),
    ) -> Result<T> {
        let report = |crash: Crash<'_>| {
            let (pass, unit) = crash.place.unwrap_or_default();
            let words: &[&str] = match (pass, unit) {
                ("", _) => &["error: the program crashed outside any pass"],
                (_, "") => &["error: pass `", pass, "` crashed"],
                _ => &["error: pass `", pass, "` crashed on `", unit, "`"],
            };
            words
                .iter()
                .chain(&[": ", crash.cause, "\n"])
                .for_each(|word| write_error(word));
            let fault = Fault {
                pass,
                unit,
                cause: crash.cause,
            };
            let written = self.draft.as_ref().map(|draft| (draft, draft.write(fault)));
            match &written {
                Some((draft, Ok(()))) => write_error(&draft.note),
                Some(_) => write_error(
                    "note: cannot write a reproducer; give --reproducer another place\n",
                ),
                None => {}
            }
            // From here on nothing is sure to work.
            let error = match crash.place {
                Some(_) => Error::new(crash.cause).in_pass(pass, unit),
                None => Error::new(crash.cause),
            };
            write_error(&self.family.inspector.note_on(error.unit()));
            on_exit(&error);
            if let Some((draft, Ok(()))) = written {
                self.make_self_contained(draft, &error);
            }
        };
        let ran = on_crash(&report, || catch_unwind(AssertUnwindSafe(work)));
        ran.unwrap_or_else(|panic| Err(Error::from_panic(panic)))
    }

    /// Prints `error`, records it unless it is plain bad input, and gives the status.
    pub(in crate::driver) fn complain(&self, error: &Error) -> ExitCode {
        let status = console::complain(error);
        to_stderr(&self.family.inspector.note_on(error.unit()));
        let is_fault = match error.kind() {
            ErrorKind::Usage | ErrorKind::Reported => false,
            ErrorKind::Panic | ErrorKind::Unsettled | ErrorKind::FalseClaim => true,
            _ => error.pass().is_some() && error.diagnostic().is_none(),
        };
        if let Some(draft) = self.draft.as_ref().filter(|_| is_fault) {
            match draft.write(fault_of(error)) {
                Ok(()) => {
                    self.make_self_contained(draft, error);
                    to_stderr(&draft.note);
                }
                Err(cause) => to_stderr(&format!(
                    "note: no reproducer: {}\n",
                    cannot_write(&draft.path, &cause)
                )),
            }
        }
        status
    }

    /// If the input may include other files, puts what the front end makes of it in its place.
    /// That runs the front end again, so that a run that succeeds pays nothing.
    fn make_self_contained(&self, draft: &Draft, error: &Error) {
        let (family, input) = (self.family, &draft.input);
        let is_self_contained = family.forms.iter().any(|form| form.name == input.kind);
        let Some(kind) = family
            .snapshot
            .as_deref()
            .filter(|_| !is_self_contained && self.is_past_front_end.get())
        else {
            return;
        };
        let rewrite = || {
            let mut again = input.clone();
            draft.copy_file(&mut again.bytes)?;
            let mut manager = family.read(again, self.options)?;
            let collected = console::attach(&mut manager, Printing::Nowhere);
            family.run_front_end(&mut manager)?;
            let form = family.form_for(Some(kind), None)?;
            let request = Request {
                family,
                passes: Vec::new(),
                form,
            };
            manager.run(request.pipeline()?)?;

            let mut file = Vec::new();
            format::write_fault(&mut file, fault_of(error))?;
            file.extend(
                format::setting(&draft.program, &draft.arguments, &input.name, kind).bytes(),
            );
            file.extend(request.product(&manager, collected.take().emitted)?);
            write_output(&draft.path, file)
        };
        if let Err(cause) = rewrite() {
            to_stderr(&format!(
                "note: the reproducer lacks the files that its input includes: {cause}\n"
            ));
        }
    }
}

impl Draft {
    /// It allocates nothing and takes no lock.
    fn write(&self, fault: Fault<'_>) -> io::Result<()> {
        self.destination.write(|out| {
            format::write_fault(out, fault)?;
            out.write_all(self.setting.as_bytes())?;
            out.write_all(&self.input.bytes)?;
            self.copy_file(out)
        })
    }

    fn copy_file(&self, out: &mut impl Write) -> io::Result<()> {
        let (mut piece, mut offset) = ([0; 16 << 10], 0);
        while let Some(file) = &self.file
            && let length @ 1.. = file.read_at(&mut piece, offset)?
        {
            out.write_all(&piece[..length])?;
            offset += length as u64;
        }
        Ok(())
    }
}

fn fault_of(error: &Error) -> Fault<'_> {
    Fault {
        pass: error.pass().unwrap_or(""),
        unit: error.unit().unwrap_or(""),
        cause: error.message(),
    }
}
