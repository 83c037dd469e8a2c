//! The sets of flags that `compare cc` tries.

/// What a case makes, and by which routes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An object, through `cc` and through `--cflags`.
    Object,
    /// An object through `cc` alone, since the command's own words show in what it leaves.
    Command,
    /// A program or a library that lld links, through `cc`.
    Link,
}

/// One set of flags.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// What it makes.
    pub kind: Kind,
    /// The extension of the sample to compile.
    pub source: &'static str,
    /// The flags, the level first. `PROFILE` stands for a profile of the sample.
    pub flags: &'static str,
}

impl Case {
    /// Its name among the checks.
    pub fn name(&self) -> String {
        let kind = if self.kind == Kind::Link {
            "link"
        } else {
            "flags"
        };
        format!("cc/{kind}/{}/{}", self.source, self.flags)
    }
}

const fn case(kind: Kind, source: &'static str, flags: &'static str) -> Case {
    Case {
        kind,
        source,
        flags,
    }
}

/// All the sets.
#[rustfmt::skip]
pub const CASES: &[Case] = &[
    // Levels and debug information.
    case(Kind::Object, "c", "-O0"),
    case(Kind::Object, "c", "-O1"),
    case(Kind::Object, "c", "-O2"),
    case(Kind::Object, "c", "-O3"),
    case(Kind::Object, "c", "-Os"),
    case(Kind::Object, "c", "-Oz"),
    case(Kind::Object, "c", "-O0 -g"),
    case(Kind::Object, "c", "-O2 -g"),
    case(Kind::Object, "c", "-O2 -gdwarf-4 -gz -fdebug-info-for-profiling"),
    case(Kind::Object, "c", "-O2 -g -gsplit-dwarf"),
    case(Kind::Object, "cpp", "-O0"),
    case(Kind::Object, "cpp", "-O1"),
    case(Kind::Object, "cpp", "-O2"),
    case(Kind::Object, "cpp", "-O3"),
    case(Kind::Object, "cpp", "-Os"),
    case(Kind::Object, "cpp", "-Oz"),
    case(Kind::Object, "cpp", "-O2 -g"),
    // Sanitizers.
    case(Kind::Object, "c", "-O1 -fsanitize=address"),
    case(Kind::Object, "c", "-O1 -fsanitize=thread"),
    case(Kind::Object, "c", "-O1 -fsanitize=memory"),
    case(Kind::Object, "c", "-O1 -fsanitize=undefined"),
    case(Kind::Object, "c", "-O1 -fsanitize=leak"),
    case(Kind::Object, "c", "-O1 -fsanitize=dataflow"),
    case(Kind::Object, "c", "-O1 -fsanitize=hwaddress"),
    case(Kind::Object, "c", "-O1 -fsanitize=kernel-address"),
    case(Kind::Object, "c", "-O1 -fsanitize=kernel-memory"),
    case(Kind::Object, "c", "-O1 -fsanitize=safe-stack"),
    case(Kind::Object, "c", "-O1 -fsanitize=kcfi"),
    case(Kind::Object, "c", "-O1 -fsanitize=realtime"),
    case(Kind::Object, "c", "-O1 -fsanitize=numerical"),
    case(Kind::Object, "c", "-O1 -fsanitize=type"),
    case(Kind::Object, "c", "-O1 -fsanitize=fuzzer-no-link"),
    case(Kind::Object, "c", "-O1 -fsanitize=local-bounds"),
    case(Kind::Object, "c", "-O0 -g -fsanitize=address"),
    case(Kind::Object, "c", "-O2 -fsanitize=address,undefined"),
    case(Kind::Object, "c", "-O2 -fsanitize=memory -fsanitize-memory-track-origins"),
    case(Kind::Object, "c", "-O2 -fsanitize-coverage=trace-pc-guard,trace-cmp"),
    case(Kind::Object, "cpp", "-O2 -fsanitize=address,undefined"),
    case(Kind::Object, "cpp", "-O2 -fsanitize=alloc-token"),
    case(Kind::Object, "c", "-O2 --target=aarch64-linux-gnu -fsanitize=hwaddress"),
    case(Kind::Object, "c", "-O2 --target=aarch64-linux-gnu -march=armv8.5-a+memtag -fsanitize=memtag-stack"),
    case(Kind::Object, "c", "-O2 --target=aarch64-linux-gnu -ffixed-x18 -fsanitize=shadow-call-stack"),
    // Profiles and coverage.
    case(Kind::Object, "c", "-O2 -fprofile-generate"),
    case(Kind::Object, "c", "-O2 -fprofile-use=PROFILE"),
    case(Kind::Object, "c", "-O2 -fprofile-instr-generate"),
    case(Kind::Object, "c", "-O2 -fprofile-instr-use=PROFILE"),
    case(Kind::Object, "c", "-O2 -fprofile-use=PROFILE -fcs-profile-generate"),
    case(Kind::Object, "c", "-O2 -fprofile-use=PROFILE -fsplit-machine-functions"),
    case(Kind::Object, "c", "-O2 -gline-tables-only -fprofile-sample-use=PROFILE"),
    case(Kind::Object, "c", "-O2 -fmemory-profile"),
    case(Kind::Object, "c", "-O2 --coverage"),
    case(Kind::Object, "c", "-O2 -finstrument-functions"),
    case(Kind::Object, "c", "-O2 -pg"),
    case(Kind::Object, "c", "-O2 -fxray-instrument -fxray-instruction-threshold=1"),
    case(Kind::Object, "c", "-O0 --coverage"),
    case(Kind::Object, "c", "-O0 -fprofile-generate"),
    case(Kind::Object, "cpp", "-O2 -fprofile-instr-generate -fcoverage-mapping"),
    // Settings of the passes, and remarks.
    case(Kind::Object, "c", "-O2 -fveclib=libmvec -fno-math-errno -march=x86-64-v3"),
    case(Kind::Object, "c", "-O3 --target=aarch64-linux-gnu -fveclib=SLEEF -ffast-math"),
    case(Kind::Object, "c", "-O3 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops"),
    case(Kind::Object, "c", "-O2 -fno-builtin -ffreestanding -fno-inline"),
    case(Kind::Object, "c", "-O2 -mllvm -inline-threshold=0 -mllvm -hot-cold-split"),
    case(Kind::Object, "c", "-Oz -Xclang -fmerge-functions"),
    case(Kind::Object, "c", "-O2 -Rpass=.* -Rpass-missed=.* -Rpass-analysis=.*"),
    case(Kind::Object, "c", "-O2 -fsave-optimization-record -fstack-usage -MD"),
    case(Kind::Object, "cpp", "-O2 -fdevirtualize-speculatively -fstrict-vtable-pointers"),
    // Code models, TLS, sections and exceptions.
    case(Kind::Object, "c", "-O2 -mcmodel=medium"),
    case(Kind::Object, "c", "-O2 -mcmodel=large -fno-pic"),
    case(Kind::Object, "c", "-O2 -mcmodel=kernel -fno-pic -mno-red-zone"),
    case(Kind::Object, "c", "-O2 -fPIC -ftls-model=global-dynamic"),
    case(Kind::Object, "c", "-O2 -fPIC -ftls-model=local-dynamic -fvisibility=hidden"),
    case(Kind::Object, "c", "-O2 -fPIC -ftls-model=initial-exec -fno-plt"),
    case(Kind::Object, "c", "-O2 -fPIC -mtls-dialect=gnu2"),
    case(Kind::Object, "c", "-O2 -femulated-tls"),
    case(Kind::Object, "c", "-O2 -ffunction-sections -fdata-sections -fcommon"),
    case(Kind::Object, "c", "-O2 -fstack-protector-strong -fcf-protection -fstack-clash-protection"),
    case(Kind::Object, "c", "-O2 -fbasic-block-sections=all -fstack-size-section"),
    case(Kind::Object, "cpp", "-O2 -fno-exceptions -fno-rtti"),
    case(Kind::Object, "cpp", "-O2 -fsjlj-exceptions"),
    case(Kind::Object, "cpp", "-O2 -fPIC -fno-use-init-array"),
    // Other targets.
    case(Kind::Object, "c", "-O2 --target=i386-linux-gnu"),
    case(Kind::Object, "c", "-Os --target=i386-linux-gnu -fPIC -mregparm=3"),
    case(Kind::Object, "cpp", "-O2 --target=i386-linux-gnu -g"),
    case(Kind::Object, "c", "-O3 --target=aarch64-linux-gnu -mcpu=neoverse-v1"),
    case(Kind::Object, "c", "-Oz --target=aarch64-linux-gnu -mbranch-protection=standard"),
    case(Kind::Object, "c", "-O0 --target=aarch64-linux-gnu -mcmodel=tiny"),
    case(Kind::Object, "cpp", "-O2 --target=aarch64-linux-gnu -g"),
    case(Kind::Object, "c", "-Oz --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard -ffunction-sections -fdata-sections"),
    case(Kind::Object, "c", "-O2 --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard -g"),
    case(Kind::Object, "c", "-Os --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard -fropi -frwpi"),
    case(Kind::Object, "c", "-Os --target=thumbv6m-none-eabi -mcpu=cortex-m0 -Wno-atomic-alignment"),
    case(Kind::Object, "c", "-O2 --target=arm-none-eabi -mcpu=cortex-m4 -mfloat-abi=softfp -mexecute-only"),
    case(Kind::Object, "cpp", "-Os --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard"),
    case(Kind::Object, "cpp", "-Oz --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=hard -fno-exceptions -fno-rtti"),
    case(Kind::Object, "c", "-O2 --target=riscv64-linux-gnu -march=rv64gc"),
    case(Kind::Object, "c", "-O3 --target=riscv64-linux-gnu -march=rv64gcv -mcmodel=medany -g"),
    case(Kind::Object, "c", "-Oz --target=riscv32-unknown-elf -march=rv32imac -msave-restore -mno-relax"),
    case(Kind::Object, "cpp", "-O2 --target=riscv64-linux-gnu -march=rv64gc"),
    case(Kind::Object, "c", "-O2 --target=wasm32 -msimd128"),
    case(Kind::Object, "c", "-Oz --target=wasm32 -g"),
    case(Kind::Object, "cpp", "-O2 --target=wasm32 -fwasm-exceptions"),
    case(Kind::Object, "cpp", "-O2 --target=arm64-apple-macos14"),
    case(Kind::Object, "cpp", "-O2 --target=x86_64-w64-mingw32 -mno-incremental-linker-compatible"),
    // Bitcode for a later link.
    case(Kind::Object, "c", "-O2 -flto"),
    case(Kind::Object, "c", "-O2 -flto=thin"),
    case(Kind::Object, "cpp", "-Oz -flto -fvisibility=hidden -fsanitize=cfi"),
    // Flags that record or split the command.
    case(Kind::Command, "c", "-O2 -g -grecord-command-line -frecord-command-line"),
    case(Kind::Command, "c", "-O2 --target=x86_64-pc-windows-msvc -g -gcodeview -mno-incremental-linker-compatible"),
    case(Kind::Command, "c", "-O2 -save-temps"),
    // Whole programs.
    case(Kind::Link, "c", "-O0 -flto"),
    case(Kind::Link, "c", "-O2 -flto -g -frecord-command-line"),
    case(Kind::Link, "c", "-Oz -flto -ffunction-sections -Wl,--gc-sections,--icf=all"),
    case(Kind::Link, "c", "-O3 -flto -shared -fPIC -Wl,--lto-partitions=2"),
    case(Kind::Link, "c", "-O2 -flto -fsanitize=address"),
    case(Kind::Link, "c", "-O2 -flto -fprofile-use=PROFILE -fcs-profile-generate"),
    case(Kind::Link, "cpp", "-O2 -flto -fvisibility=hidden -fsanitize=cfi"),
    case(Kind::Link, "cpp", "-O2 -flto -fvisibility=hidden -fwhole-program-vtables -fvirtual-function-elimination"),
];
