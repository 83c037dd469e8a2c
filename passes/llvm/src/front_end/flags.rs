//! The arguments that clang gets for a source, and what they ask for.

use std::ffi::OsString;
use std::path::Path;

use super::source::{Language, Settings, Source};
use crate::ir::Relocation;

/// What glibc's headers say only to gcc, in terms that clang knows.
const GCC_EXTENSIONS: &[&str] = &[
    "-D__malloc__(...)=__malloc__",
    "-D_Float32=float",
    "-D_Float32x=double",
    "-D_Float64=double",
    "-D_Float64x=long double",
    "-D_Float128=__float128",
];

/// The starts of flags whose whole effect is in the IR that clang's front end makes.
#[rustfmt::skip]
const FRONT_END_ONLY: &[&str] = &[
    "-D", "-I", "-O", "-U", "-W", "-g", "-i", "-march=", "-mcpu=", "-mtune=", "-nostd", "-pedantic",
    "-std=", "-target", "--sysroot", "--target=", "-w", "-x",
];

/// The starts of flags that act, at least in part, on clang's passes or its code generation.
#[rustfmt::skip]
const BEYOND_FRONT_END: &[&str] = &[
    "--coverage", "-R", "-Wa,", "-fbasic-block-", "-fcs-profile", "-fdata-sections", "-fembed-bitcode",
    "-femulated-tls", "-fenable-matrix", "-ffunction-sections", "-finstrument-functions", "-flto",
    "-fmemory-profile", "-fno-slp-vectorize", "-fno-vectorize", "-fpass-plugin", "-fprofile-",
    "-fpseudo-probe", "-fropi", "-frwpi", "-fsanitize", "-fsave-optimization-record",
    "-fsplit-machine", "-fstack-size-section", "-fstack-usage", "-ftest-coverage", "-ftime-",
    "-fveclib", "-gsplit-dwarf", "-gz", "-masm", "-mllvm", "-moutline",
];

/// The flags with which clang takes a relocation model. The last one given wins.
#[rustfmt::skip]
const RELOCATION_FLAGS: &[&str] = &[
    "-fPIC", "-fPIE", "-fpic", "-fpie", "-fno-PIC", "-fno-PIE", "-fno-pic", "-fno-pie",
];

impl Source {
    /// The arguments with which clang reads this source as `settings` say. They end with the
    /// source's path, or with `-` if it has none. IR gives `None`.
    pub fn clang_arguments(&self, settings: &Settings) -> Option<Vec<OsString>> {
        let language = match self.language {
            Language::Text | Language::Bitcode => return None,
            Language::C | Language::PreprocessedC => "c",
            Language::Cxx => "c++",
            Language::PreprocessedCxx => "c++-cpp-output",
        };
        // Below -O1, clang marks every function `optnone` and omits what alias analysis reads.
        let mut words = Vec::from(["-O2", "-x", language].map(String::from));
        if self.language == Language::PreprocessedC {
            words.extend(["-undef", "-Wno-unknown-attributes"].map(String::from));
            let mut pieces = self.bytes.windows(22);
            if !pieces.any(|text| text == b"typedef float _Float32") {
                words.extend(GCC_EXTENSIONS.iter().map(|&word| word.into()));
            }
        }
        let target = &settings.target;
        words.extend(
            target
                .triple
                .iter()
                .map(|triple| format!("--target={triple}")),
        );
        words.extend(
            target
                .cpu
                .iter()
                .map(|cpu| format!("{}{cpu}", settings.cpu_flag())),
        );
        let features = target.features.iter().flat_map(|list| list.split(','));
        for feature in features.map(str::trim).filter(|name| !name.is_empty()) {
            let sign = if feature.starts_with(['+', '-']) {
                ""
            } else {
                "+"
            };
            let feature = format!("{sign}{}", feature.to_lowercase());
            words.extend(["-Xclang", "-target-feature", "-Xclang", &feature].map(String::from));
        }
        words.extend(settings.layout_flags().map(String::from));
        words.extend(settings.cflags.iter().cloned());

        let input = match &self.path {
            Some(path) if path.as_os_str().as_encoded_bytes().starts_with(b"-") => {
                Path::new(".").join(path).into()
            }
            Some(path) => path.into(),
            None => "-".into(),
        };
        Some(words.into_iter().map(Into::into).chain([input]).collect())
    }
}

impl Settings {
    /// The compiler of a source.
    pub fn clang_program(&self) -> &Path {
        self.clang.as_deref().unwrap_or(Path::new("clang-22"))
    }

    /// Whether the IR from clang's front end is known to hold all that `cflags` ask for.
    pub fn concerns_only_the_front_end(&self) -> bool {
        let is_value = |flag: &str| !flag.starts_with(['-', '@']);
        let mut flags = self.cflags.iter();
        flags.all(|flag| is_value(flag) || starts_with_any(flag, FRONT_END_ONLY))
    }

    /// A warning for each choice of [`target`](Self::target) that a word of `cflags` overrides.
    pub fn conflicts(&self) -> Vec<String> {
        let (target, cpu) = (&self.target, self.last_value(self.cpu_flag()));
        let choices = [
            (
                "--target",
                target.triple.as_deref(),
                self.triple_in_cflags(),
            ),
            ("--cpu", target.cpu.as_deref(), cpu),
        ];
        let conflicts = choices.into_iter().filter_map(|(flag, ours, theirs)| {
            let (ours, theirs) = ours.zip(theirs).filter(|(ours, theirs)| ours != theirs)?;
            Some(format!(
                "`{flag} {ours}` has no effect, since --cflags name `{theirs}`"
            ))
        });
        let overrides = |theirs: &&String| {
            let is_opposite = |ours: &str| theirs.strip_prefix("-fno-") == Some(&ours[2..]);
            let is_model = target.relocation.is_some() && RELOCATION_FLAGS.contains(&&***theirs);
            self.layout_flags().all(|ours| ours != *theirs)
                && (is_model || self.layout_flags().any(is_opposite))
        };
        let overriding = self.cflags.iter().filter(overrides).map(|theirs| {
            format!("`{theirs}` in --cflags overrides passdag's own flag for the same thing")
        });
        conflicts.chain(overriding).collect()
    }

    /// clang's flags for the relocation model and the sections of [`target`](Self::target).
    fn layout_flags(&self) -> impl Iterator<Item = &'static str> {
        let target = &self.target;
        let model: &[_] = match target.relocation {
            None => &[],
            Some(Relocation::Static) => &["-fno-pic"],
            Some(Relocation::Pic) => &["-fPIC"],
            Some(Relocation::DynamicNoPic) => &["-mdynamic-no-pic"],
            Some(Relocation::Ropi) => &["-fropi"],
            Some(Relocation::Rwpi) => &["-frwpi"],
            Some(Relocation::RopiRwpi) => &["-fropi", "-frwpi"],
        };
        (model.iter().copied())
            .chain(target.function_sections.then_some("-ffunction-sections"))
            .chain(target.data_sections.then_some("-fdata-sections"))
    }

    /// The words of `cflags` that are known to ask for more than the front end does.
    pub(super) fn beyond_the_front_end(&self) -> impl Iterator<Item = &str> {
        let flags = self.cflags.iter().map(String::as_str);
        // `--remarks` adds this one, only so that clang keeps source lines.
        flags.filter(|&flag| starts_with_any(flag, BEYOND_FRONT_END) && !flag.contains("=passdag-"))
    }

    /// The flag with which clang takes the name of a CPU, which depends on the target.
    fn cpu_flag(&self) -> &'static str {
        let triple = self.triple_in_cflags().or(self.target.triple.as_deref());
        let architecture = triple.unwrap_or(std::env::consts::ARCH);
        let by_march = [
            "x86", "amd64", "i386", "i486", "i586", "i686", "mips", "s390", "loong",
        ];
        match starts_with_any(architecture, &by_march) {
            true => "-march=",
            false => "-mcpu=",
        }
    }

    fn triple_in_cflags(&self) -> Option<&str> {
        let apart = self.cflags.windows(2).rfind(|pair| pair[0] == "-target");
        self.last_value("--target=").or(apart.map(|pair| &*pair[1]))
    }

    fn last_value(&self, flag: &str) -> Option<&str> {
        let mut words = self.cflags.iter().rev();
        words.find_map(|word| word.strip_prefix(flag))
    }
}

fn starts_with_any(word: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| word.starts_with(start))
}
