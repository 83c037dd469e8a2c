//! LLVM IR and C as a family of the driver.

use std::path::{Path, PathBuf};

use clap::Args;
use passdag::driver::{Family, Input, Options, read_passes};
use passdag::{Error, ErrorKind, Manager, Result};
use passdag_llvm::{FRONT_END, Language, Module, Settings, Source};

use crate::ir_flags::{IrFlags, WRITING_FILES};

#[derive(Args)]
struct Flags {
    /// Arguments for clang, for a C or C++ input [default: the level of default<LEVEL>, or -O2]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Vec<String>,
    /// The compiler of a C or C++ input [default: clang-22]
    #[arg(long, value_name = "PROGRAM")]
    clang: Option<PathBuf>,
    /// The target triple, in place of the input's
    #[arg(long, alias = "mtriple", value_name = "TRIPLE")]
    target: Option<String>,
    /// The CPU, or `native`; in an IR input, only for functions that name none
    #[arg(long, alias = "mcpu", value_name = "NAME")]
    cpu: Option<String>,
    /// Features to turn on or off, such as +avx2,-fma
    #[arg(long, alias = "mattr", value_name = "LIST", allow_hyphen_values = true)]
    features: Option<String>,
    /// How hard code generation optimizes, from 0 to 3 [default: 2]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=3))]
    codegen_level: Option<u8>,
    /// One of LLVM's own options, such as -inline-threshold=100. May be repeated
    #[arg(
        long,
        alias = "mllvm",
        value_name = "OPTION",
        allow_hyphen_values = true
    )]
    llvm_option: Vec<String>,
    /// A pass plugin, as for opt. May be repeated
    #[arg(long, value_name = "FILE")]
    load_pass_plugin: Vec<PathBuf>,
    /// Optimize the functions that are marked optnone too
    #[arg(long)]
    ignore_optnone: bool,
}

/// Among clang's and LLVM's own options are some that load code, and some that write files.
const RISKY_FLAGS: [&str; 4] = ["cflags", "clang", "llvm_option", "load_pass_plugin"];

/// The flags that also work when a source is compiled inside clang.
#[rustfmt::skip]
const FOR_CLANG_TOO: [&str; 9] = [
    "cflags", "clang", "target", "cpu", "features", "codegen-level", "llvm-option",
    "load-pass-plugin", "ignore-optnone",
];

/// Those that do so if the output is an object or assembly.
const FOR_CLANGS_CODE: [&str; 3] = ["relocation-model", "function-sections", "data-sections"];

pub(crate) fn family() -> Family {
    let family = Family::new("llvm", crate::LLVM_KINDS, read)
        .front_end::<Module>(FRONT_END)
        .writes("ll", "write-text")
        .writes_binary("bc", "write-bitcode")
        .writes("s", "write-assembly")
        .writes_binary("o", "write-object")
        .default_form("ll")
        .snapshot("bc")
        .cuts(crate::reduce::cut)
        .step_text(crate::reduce::step_text)
        .peer_command(crate::reduce::command_for_opt)
        .demangler(passdag_llvm::demangle)
        .source_lines(crate::inspect::source_lines)
        .assembly(crate::inspect::assembly)
        .checkpoints(save, restore)
        .edits(|manager, name, input| {
            passdag_llvm::edit_function(manager, name, input.text()?, &input.name)
        })
        .history(passdag_llvm::group_for_opt)
        .on_start(start)
        .on_manager(share_settings);
    let flags = Flags::augment_args(clap::Command::new("llvm"));
    let flags = flags.get_arguments().cloned().chain(IrFlags::arguments());
    flags.fold(family, |family, flag| {
        let id = flag.get_id().as_str();
        match RISKY_FLAGS.contains(&id) || WRITING_FILES.contains(&id) {
            true => family.risky_flag(flag),
            false => family.flag(flag),
        }
    })
}

fn read(input: Input, _: &Options) -> Result<Source> {
    Ok(source(input))
}

pub(crate) fn source(input: Input) -> Source {
    let language = match input.kind.as_str() {
        // The driver ignores the case of an extension, but to clang a capital C means C++.
        "c" if input.name.ends_with(".C") => Language::Cxx,
        "cpp" | "cc" | "cxx" | "c++" => Language::Cxx,
        "ii" => Language::PreprocessedCxx,
        "c" => Language::C,
        "i" => Language::PreprocessedC,
        "bc" => Language::Bitcode,
        _ => Language::Text,
    };
    Source::new(&input.name, language, input.bytes).at(input.path)
}

/// Whether a flag is given that only this process can honour, and not a run inside clang.
pub(crate) fn has_flag_for_ir(options: &Options, makes_code: bool) -> bool {
    let given = options
        .arguments_for(&Flags::augment_args(clap::Command::new("llvm")).args(IrFlags::arguments()));
    let mut names = given.iter().filter_map(|flag| flag[2..].split('=').next());
    let is_for_code = |name| makes_code && FOR_CLANGS_CODE.contains(&name);
    names.any(|name| !FOR_CLANG_TOO.contains(&name) && !is_for_code(name))
}

/// The level of the first `default<LEVEL>` that `-p` has, as a flag for clang.
fn level_in_passes(options: &Options) -> Option<String> {
    let given = Vec::from_iter(options.values::<String>("passes"));
    let lists = given.iter().map(|list| list.as_str());
    // A pipe can be read only once, and that has happened.
    let is_pipe = |file: &str| !Path::new(file).is_file();
    let lists = lists.filter(|list| !list.trim().strip_prefix('@').is_some_and(is_pipe));
    // A list can be long, and this is asked several times.
    let may_name_it =
        |list: &str| list.contains('@') || list.to_ascii_lowercase().contains("default");
    if !lists.clone().any(may_name_it) {
        return None;
    }
    let passes = read_passes(&Vec::from_iter(lists)).ok()?;
    let default = (passes.iter()).find(|pass| pass.name().eq_ignore_ascii_case("default"))?;
    let level = default.params()?.strip_prefix(['O', 'o'])?.to_lowercase();
    ["0", "1", "2", "3", "s", "z"]
        .contains(&&*level)
        .then(|| format!("-O{level}"))
}

fn start(options: &Options) -> Result<()> {
    passdag_orders::warn_of_lists(
        options.values("passes"),
        &passdag_orders::Flags::of_driver(options),
    );
    let flags: Flags = options.parse()?;
    // Plugins come first, since they may bring options of their own.
    for plugin in &flags.load_pass_plugin {
        passdag_llvm::load_plugin(plugin)?;
    }
    let (_, words) = IrFlags::read(options, &flags.llvm_option)?;
    if !words.is_empty() {
        passdag_llvm::set_options(&words).map_err(|error| Error::of(ErrorKind::Usage, error))?;
    }
    Ok(())
}

fn save(module: &Module) -> Result<(Vec<u8>, String)> {
    let (bytes, forget) = module.checkpoint()?;
    Ok((bytes, forget.into()))
}

fn restore(bytes: &[u8], name: &str, options: &Options) -> Result<Module> {
    let mut target = settings(options)?.target;
    // The saved module names its triple, which clang may have made more exact than `--target`.
    target.triple = None;
    Ok(Module::resume(bytes, name, &target)?)
}

fn share_settings(options: &Options, manager: &mut Manager) -> Result<()> {
    let settings = crate::remarks::apply(options, settings(options)?);
    let (flags, _) = IrFlags::read(options, &options.parse::<Flags>()?.llvm_option)?;
    manager.share(settings).share(flags.output(options)?);
    Ok(())
}

pub(crate) fn settings(options: &Options) -> Result<Settings> {
    let flags: Flags = options.parse()?;
    let mut settings = Settings::default();
    settings.target.triple = flags.target;
    settings.target.cpu = flags.cpu;
    settings.target.features = flags.features;
    settings.target.level = flags.codegen_level;
    let (ir_flags, _) = IrFlags::read(options, &flags.llvm_option)?;
    ir_flags.apply(&mut settings.target);
    settings.clang = flags.clang;
    settings.ignore_optnone = flags.ignore_optnone;
    // It goes first, so that a level in `--cflags` wins.
    settings.cflags.extend(level_in_passes(options));
    for text in &flags.cflags {
        let unclosed = || {
            Error::of(
                ErrorKind::Usage,
                format!("--cflags has an unclosed quote: {text}"),
            )
        };
        settings
            .cflags
            .extend(shlex::split(text).ok_or_else(unclosed)?);
    }
    Ok(settings)
}
