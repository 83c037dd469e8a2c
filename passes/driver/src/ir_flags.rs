//! The flags that `llc` and `opt` have beside their passes, for an input that is LLVM IR.
//!
//! They have the names that they have in those tools. Most belong to the tools and not to LLVM's
//! library, so `--llvm-option -pgo-kind=...` is read here too.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser, ValueEnum};
use passdag::driver::{Options, write_output};
use passdag::{Error, ErrorKind, Result};
use passdag_llvm::{Output, Pgo, Relocation, Summary, Target};

#[derive(Parser)]
#[command(name = "--llvm-option", no_binary_name = true)]
pub(crate) struct IrFlags {
    /// How code finds addresses [default: as the module says; else pic, or static on bare metal]
    #[arg(long, value_name = "MODEL", ignore_case = true)]
    relocation_model: Option<RelocationModel>,
    /// Put each function in a section of its own, so that a linker can drop unused ones
    #[arg(long)]
    function_sections: bool,
    /// Put each variable in a section of its own
    #[arg(long)]
    data_sections: bool,

    /// Have a pipeline such as default<O2> instrument the code, or optimize it by a profile
    #[arg(long, value_name = "KIND", ignore_case = true)]
    pgo_kind: Option<PgoKind>,
    /// The profile to read, or the one that the instrumented program writes
    #[arg(long, value_name = "FILE")]
    profile_file: Option<PathBuf>,
    /// As --pgo-kind, for a context-sensitive profile, which is taken after inlining
    #[arg(long, value_name = "KIND", ignore_case = true)]
    cspgo_kind: Option<CspgoKind>,
    /// The context-sensitive profile that the instrumented program writes
    #[arg(long, value_name = "FILE")]
    cs_profilegen_file: Option<PathBuf>,
    /// Says which symbols were renamed since the profile was taken
    #[arg(long, value_name = "FILE")]
    profile_remapping_file: Option<PathBuf>,
    /// A profile of memory use to optimize by
    #[arg(long, value_name = "FILE")]
    memory_profile_file: Option<PathBuf>,
    /// Add the debug information that a sampling profiler needs
    #[arg(long)]
    debug_info_for_profiling: bool,
    /// Add probes that anchor a sampling profiler's counts
    #[arg(long)]
    pseudo_probe_for_profiling: bool,

    /// Write IR with a summary for link-time optimization
    #[arg(long)]
    module_summary: bool,
    /// Add a hash to the summary, so that a linker can cache its work
    #[arg(long)]
    module_hash: bool,
    /// Write bitcode for ThinLTO
    #[arg(long)]
    thinlto_bc: bool,
    /// With --thinlto-bc, split off what control-flow integrity needs to see whole
    #[arg(long)]
    thinlto_split_lto_unit: bool,
    /// With --thinlto-bc, also write the small form that the thin link reads
    #[arg(long, value_name = "FILE")]
    thin_link_bitcode_file: Option<PathBuf>,

    /// Show what the passes that match a regular expression did
    #[arg(long, value_name = "PATTERN")]
    pass_remarks: Option<String>,
    /// Show what the passes that match a regular expression could not do
    #[arg(long, value_name = "PATTERN")]
    pass_remarks_missed: Option<String>,
    /// Show the reasons that the passes that match a regular expression give
    #[arg(long, value_name = "PATTERN")]
    pass_remarks_analysis: Option<String>,
    /// Write the remarks of all passes, and of code generation, to a file
    #[arg(long, value_name = "FILE")]
    pass_remarks_output: Option<PathBuf>,
    /// The format of that file [default: yaml]
    #[arg(long, value_name = "FORMAT", value_parser = ["yaml", "bitstream"], ignore_case = true)]
    pass_remarks_format: Option<String>,
    /// Put only the remarks of the passes that match a regular expression in that file
    #[arg(long, value_name = "PATTERN")]
    pass_remarks_filter: Option<String>,
    /// Say in each remark how often the profile saw its code run
    #[arg(long)]
    pass_remarks_with_hotness: bool,
    /// Leave out remarks on code that ran less often than this, or `auto`
    #[arg(long, value_name = "COUNT")]
    pass_remarks_hotness_threshold: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RelocationModel {
    Static,
    Pic,
    DynamicNoPic,
    Ropi,
    Rwpi,
    RopiRwpi,
}

#[derive(Clone, Copy, ValueEnum)]
enum PgoKind {
    Nopgo,
    PgoInstrGenPipeline,
    PgoInstrUsePipeline,
    PgoSampleUsePipeline,
}

#[derive(Clone, Copy, ValueEnum)]
enum CspgoKind {
    Nocspgo,
    CspgoInstrGenPipeline,
    CspgoInstrUsePipeline,
}

/// The ids of the flags that write a file.
pub(crate) const WRITING_FILES: [&str; 2] = ["thin_link_bitcode_file", "pass_remarks_output"];

impl IrFlags {
    /// The definitions of these flags.
    pub(crate) fn arguments() -> Vec<clap::Arg> {
        let heading = "LLVM IR: code, profiles, summaries and remarks";
        let command = Self::command();
        command
            .get_arguments()
            .map(|flag| flag.clone().help_heading(heading))
            .collect()
    }

    /// The flags of `options`, with those among the words of `--llvm-option`. It also gives the
    /// options that LLVM's library is to get.
    pub(crate) fn read(options: &Options, llvm_options: &[String]) -> Result<(Self, Vec<String>)> {
        let mut flags: Self = options.parse()?;
        let (mut own, mut for_llvm) = (Vec::new(), Vec::new());
        let command = (!llvm_options.is_empty()).then(Self::command);
        for word in llvm_options {
            let word = word.trim().trim_start_matches('-');
            let (name, value) = word.split_once('=').unwrap_or((word, "true"));
            let mut arguments = command.iter().flat_map(clap::Command::get_arguments);
            // LLVM's library has its own options for code generation, which can also say `=false`.
            let is_librarys =
                ["relocation-model", "function-sections", "data-sections"].contains(&name);
            match arguments
                .find(|each| each.get_long() == Some(name))
                .filter(|_| !is_librarys)
            {
                None => for_llvm.push(format!("-{word}")),
                Some(flag) if flag.get_action().takes_values() => own.push(format!("--{word}")),
                Some(_) => match &*value.to_ascii_lowercase() {
                    "true" | "1" => own.push(format!("--{name}")),
                    "false" | "0" => {}
                    _ => own.push(format!("--{word}")),
                },
            }
        }
        if !own.is_empty() {
            // An update would clear the switches that its words leave out.
            let switches = command.iter().flat_map(clap::Command::get_arguments);
            let given = switches.filter(|each| {
                !each.get_action().takes_values() && options.is_set(each.get_id().as_str())
            });
            own.extend(given.filter_map(|each| Some(format!("--{}", each.get_long()?))));
            let command = Self::command().args_override_self(true);
            let refusal = |error: clap::Error| {
                let message = error.to_string();
                let headline = message.split("\n\n").next().unwrap_or("");
                usage(format!(
                    "--llvm-option: {}",
                    headline.trim_start_matches("error: ")
                ))
            };
            let matches = command.try_get_matches_from(own).map_err(refusal)?;
            clap::FromArgMatches::update_from_arg_matches(&mut flags, &matches).map_err(refusal)?;
        }
        let asked = passdag_cc::remarks_pattern(options);
        for (name, own, asked) in [
            ("pass-remarks", &flags.pass_remarks, &asked),
            ("pass-remarks-missed", &flags.pass_remarks_missed, &asked),
            ("pass-remarks-analysis", &flags.pass_remarks_analysis, &None),
        ] {
            let patterns = Vec::from_iter(own.iter().chain(asked).map(String::as_str));
            if !patterns.is_empty() {
                for_llvm.push(format!("-{name}={}", patterns.join("|")));
            }
        }
        Ok((flags, for_llvm))
    }

    /// Adds what the flags say of code and of profiles to `target`.
    pub(crate) fn apply(&self, target: &mut Target) {
        target.relocation = self.relocation_model.map(|model| match model {
            RelocationModel::Static => Relocation::Static,
            RelocationModel::Pic => Relocation::Pic,
            RelocationModel::DynamicNoPic => Relocation::DynamicNoPic,
            RelocationModel::Ropi => Relocation::Ropi,
            RelocationModel::Rwpi => Relocation::Rwpi,
            RelocationModel::RopiRwpi => Relocation::RopiRwpi,
        });
        target.function_sections = self.function_sections;
        target.data_sections = self.data_sections;
        let profile = &mut target.profile;
        profile.action = self.pgo_kind.and_then(|kind| match kind {
            PgoKind::Nopgo => None,
            PgoKind::PgoInstrGenPipeline => Some(Pgo::Instrument),
            PgoKind::PgoInstrUsePipeline => Some(Pgo::Use),
            PgoKind::PgoSampleUsePipeline => Some(Pgo::UseSamples),
        });
        profile.context_sensitive_action = self.cspgo_kind.and_then(|kind| match kind {
            CspgoKind::Nocspgo => None,
            CspgoKind::CspgoInstrGenPipeline => Some(Pgo::Instrument),
            CspgoKind::CspgoInstrUsePipeline => Some(Pgo::Use),
        });
        profile.file.clone_from(&self.profile_file);
        profile
            .context_sensitive_file
            .clone_from(&self.cs_profilegen_file);
        profile
            .remapping_file
            .clone_from(&self.profile_remapping_file);
        profile.memory_file.clone_from(&self.memory_profile_file);
        profile.debug_info = self.debug_info_for_profiling;
        profile.pseudo_probes = self.pseudo_probe_for_profiling;
    }

    /// What the flags say of summaries and of remarks.
    pub(crate) fn output(self, options: &Options) -> Result<Output> {
        let has_file = self.pass_remarks_output.is_some();
        let needs = [
            (
                "--module-hash",
                self.module_hash,
                "--module-summary",
                self.module_summary || self.thinlto_bc,
            ),
            (
                "--thinlto-split-lto-unit",
                self.thinlto_split_lto_unit,
                "--thinlto-bc",
                self.thinlto_bc,
            ),
            (
                "--thin-link-bitcode-file",
                self.thin_link_bitcode_file.is_some(),
                "--thinlto-bc",
                self.thinlto_bc,
            ),
            (
                "--pass-remarks-format",
                self.pass_remarks_format.is_some(),
                "--pass-remarks-output",
                has_file,
            ),
            (
                "--pass-remarks-filter",
                self.pass_remarks_filter.is_some(),
                "--pass-remarks-output",
                has_file,
            ),
        ];
        if let Some((flag, _, needed, _)) = needs
            .iter()
            .find(|(_, is_given, _, is_met)| *is_given && !is_met)
        {
            return Err(usage(format!("{flag} needs {needed}")));
        }
        let main_files = ["input", "output"].map(|id| options.value::<PathBuf>(id));
        let side_files = [
            self.thin_link_bitcode_file.as_ref(),
            self.pass_remarks_output.as_ref(),
        ];
        let place = |path: &Path| {
            path.canonicalize()
                .or_else(|_| std::path::absolute(path))
                .ok()
        };
        let mut taken: Vec<_> = main_files
            .iter()
            .flatten()
            .map(|path| place(path))
            .collect();
        for path in side_files
            .into_iter()
            .flatten()
            .filter(|path| !path.starts_with("/dev"))
        {
            if taken.contains(&place(path)) {
                return Err(usage(format!(
                    "`{}` is named twice, so one file would replace the other",
                    path.display()
                )));
            }
            taken.push(place(path));
        }

        let mut output = Output::default();
        output.summary = match (self.thinlto_bc, self.module_summary) {
            (true, _) if self.thinlto_split_lto_unit => Some(Summary::SplitThinLto),
            (true, _) => Some(Summary::ThinLto),
            (_, true) if self.module_hash => Some(Summary::Hashed),
            (_, true) => Some(Summary::Plain),
            _ => None,
        };
        output.thin_link_file = self.thin_link_bitcode_file;
        output.remarks_file = self.pass_remarks_output;
        output.remarks_format = self
            .pass_remarks_format
            .map(|format| format.to_ascii_lowercase());
        output.remarks_filter = self.pass_remarks_filter;
        output.remarks_with_hotness = self.pass_remarks_with_hotness;
        output.remarks_hotness_threshold = self.pass_remarks_hotness_threshold;
        output.write_file = Some(|path, bytes| write_output(path, bytes));
        Ok(output)
    }
}

fn usage(message: String) -> Error {
    Error::of(ErrorKind::Usage, message)
}
