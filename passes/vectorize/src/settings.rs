//! The parameters, which each stage hands on to the stage that it needs.

use passdag::{Context, Params, Result};
use passdag_llvm::Function;

use crate::ir::Body;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// Bits in a vector; 0 follows the target.
    pub width: usize,
    /// The most instructions that one loop nest may unroll to.
    pub unroll: usize,
    /// The most nodes in one e-graph.
    pub nodes: usize,
    /// The most iterations of one phase of rules.
    pub iterations: usize,
    /// The most instructions that extraction may try for one run, in thousands.
    pub effort: usize,
    pub rewrite: bool,
    pub print: bool,
    /// Loops may be unrolled.
    pub loops: bool,
    /// Vector code stays even if LLVM's own would be no slower.
    pub force: bool,
    /// Vector code stays if LLVM's own would change a signalling NaN that is only copied.
    pub exact_copies: bool,
}

const DEFAULT: Settings = Settings {
    width: 0,
    unroll: 30_000,
    nodes: 60_000,
    iterations: 200,
    effort: 1200,
    rewrite: true,
    print: false,
    loops: true,
    force: false,
    exact_copies: true,
};

impl Settings {
    pub fn read(params: &mut Params) -> Result<Self> {
        let width = params.value("width")?;
        if let Some(width) = width.filter(|width| ![128, 256, 512].contains(width)) {
            return Err(format!("`width` is 128, 256 or 512 bits, not {width}").into());
        }
        Ok(Self {
            width: width.unwrap_or(DEFAULT.width),
            unroll: params.value("unroll")?.unwrap_or(DEFAULT.unroll),
            nodes: params.value("nodes")?.unwrap_or(DEFAULT.nodes),
            iterations: params.value("iterations")?.unwrap_or(DEFAULT.iterations),
            effort: params.value("effort")?.unwrap_or(DEFAULT.effort),
            rewrite: params.switch("rewrite")?.unwrap_or(DEFAULT.rewrite),
            print: params.flag("print")?,
            loops: params.switch("loops")?.unwrap_or(DEFAULT.loops),
            force: params.flag("force")?,
            exact_copies: params
                .switch("exact-copies")?
                .unwrap_or(DEFAULT.exact_copies),
        })
    }

    /// What differs from the defaults, as [`read`](Self::read) takes it.
    pub fn text(self) -> String {
        let numbers = [
            ("width", self.width, DEFAULT.width),
            ("unroll", self.unroll, DEFAULT.unroll),
            ("nodes", self.nodes, DEFAULT.nodes),
            ("iterations", self.iterations, DEFAULT.iterations),
            ("effort", self.effort, DEFAULT.effort),
        ];
        let changed = numbers
            .iter()
            .filter(|(_, value, default)| value != default);
        let mut words: Vec<_> = changed
            .map(|(key, value, _)| format!("{key}={value}"))
            .collect();
        words.extend((!self.rewrite).then(|| "no-rewrite".to_owned()));
        words.extend(self.print.then(|| "print".to_owned()));
        words.extend((!self.loops).then(|| "no-loops".to_owned()));
        words.extend(self.force.then(|| "force".to_owned()));
        words.extend((!self.exact_copies).then(|| "no-exact-copies".to_owned()));
        words.join(";")
    }

    /// The same, for the stages that come before the e-graph.
    pub fn early_text(self) -> String {
        Self {
            unroll: self.unroll,
            loops: self.loops,
            ..DEFAULT
        }
        .text()
    }

    /// Whether both the parameters and the compiler's flags let loops be unrolled.
    pub fn allows_loops(self, cx: &Context) -> bool {
        self.loops
            && cx
                .shared::<passdag_llvm::Settings>()
                .map_or(true, |flags| flags.vectorizers().0)
    }
}

/// Registers a stage whose only field is the [`Settings`].
macro_rules! stage {
    ($kind:ident $pass:ident, $name:literal, $description:literal) => {
        #[doc = concat!("`", $name, "`. ", $description, ".")]
        pub struct $pass($crate::settings::Settings);
        passdag::register!($kind $pass, $name, $description, new: |params| {
            $crate::settings::Settings::read(params).map($pass)
        });
    };
}
pub(crate) use stage;

/// Whether a function of this name is to be left alone.
pub fn is_exempt_name(name: &str) -> bool {
    name == "main" || name.starts_with("no_opt_")
}

/// Whether a function's accesses must stay where they are.
pub fn is_frozen(function: &Function) -> bool {
    is_exempt_name(&function.name())
        || function.is_optnone()
        || Body::of(function).has_attribute("strictfp")
}

/// Whether a function is not to be vectorized.
pub fn is_exempt(body: Body) -> bool {
    // Under `strictfp`, the exceptions that spare lanes raise would show. A coroutine, a naked function
    // and one with a computed `goto` cannot be compiled apart, which `vec-select` needs.
    const ATTRIBUTES: [&str; 7] = [
        "optnone",
        "strictfp",
        "noimplicitfloat",
        "optsize",
        "minsize",
        "presplitcoroutine",
        "naked",
    ];
    is_exempt_name(&body.name())
        || ATTRIBUTES.iter().any(|name| body.has_attribute(name))
        || body.has_address_taken_block()
}
