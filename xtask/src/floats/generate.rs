//! Writes random programs in C, on floats or on integers.
//!
//! Each is a function `(a, b, out, n, m)` of a few phrases. A phrase computes the same shape of
//! expression in several lanes, so that there is something to vectorize, and then spoils it a
//! little: a lane lacks a term or has a factor of 1, a call or a branch comes between, a value is
//! used in another block.

use std::fmt::Write;

use fastrand::Rng;

use super::shapes::{Context, LENGTH, pick};

/// The elements of each array in a program with a loop over `m` records.
pub const LONG: usize = 160;

/// What the programs take for granted. Another thread acts when `flag` is touched; see `check.c`.
pub const PRELUDE: &str = "void swap(void *, int);
void observe(double);
extern int flag[];
__attribute__((noinline)) static void release(int *f) { __atomic_store_n(f, 0, __ATOMIC_RELEASE); }
__attribute__((noinline)) static int acquire(int *f) { return __atomic_load_n(f, __ATOMIC_ACQUIRE); }
__attribute__((used)) static void *keep_signatures[] = {release, acquire};
#define VECTOR T __attribute__((vector_size(16)))
#define LANES (16/sizeof(T))
#define OPAQUE(v) __asm__ volatile(\"\" : REGISTER(v))
#ifdef __aarch64__
#define REGISTER(v) \"+w\"(v)
#else
#define REGISTER(v) \"+x\"(v)
#endif
#define RELU(e) ({ T x = e; x > 0 ? x : 0; })
#define LEAK(e) ({ T x = e, y = x * (T)0.5; x < 1 ? x : y; })
#define FUSE(e) ({ T x = e; __builtin_elementwise_fma(x, x, (T)-1); })
#define INLINE static inline __attribute__((always_inline)) int
INLINE MIN(int x, int y) { return x < y ? x : y; }
INLINE MAX(int x, int y) { return x > y ? x : y; }
INLINE UNSIGNED_MIN(unsigned x, unsigned y) { return x < y ? x : y; }
INLINE CLAMP(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
INLINE ABS(int x) { return x < 0 ? -(unsigned)x : x; }
INLINE CHOOSE(int x, int y) { return x > y ? x ^ 1 : y >> 1; }
INLINE SHIFT(int x, int y) { return x >> (y & 7); }
";

/// The types of the elements, each with its bits if it is an integer.
#[rustfmt::skip]
const TYPES: [(&str, Option<u32>); 13] = [
    ("double", None), ("float", None), ("unsigned char", Some(8)), ("float", None), ("short", Some(16)),
    ("double", None), ("int", Some(32)), ("float", None), ("signed char", Some(8)), ("short", Some(16)),
    ("float", None), ("unsigned short", Some(16)), ("unsigned char", Some(8)),
];

const PRAGMAS: [&str; 4] = [
    "unroll(disable)",
    "unroll_count(2)",
    "vectorize(disable)",
    "vectorize_width(4)",
];

/// The function `NAME(SEED)`, where `NAME` and the type `T` are macros.
pub struct Program {
    pub text: String,
    pub element: &'static str,
    pub is_integer: bool,
    /// The elements of each array.
    pub length: usize,
    pub may_overlap: bool,
    /// It has an attribute that forbids vectorizing it.
    pub is_exempt: bool,
}

/// With `only_doubles`, the type does not depend on the seed.
pub fn program(seed: u64, only_doubles: bool) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (element, integer_bits) = TYPES[if only_doubles {
        0
    } else {
        seed as usize % TYPES.len()
    }];
    let (may_overlap, has_threads) = (rng.u8(..3) == 0, rng.u8(..6) == 0);
    let restrict = if may_overlap { "" } else { "restrict " };
    let attribute = ["minsize", "cold"]
        .get(rng.usize(..60))
        .map(|name| format!("__attribute__(({name})) "));
    let mut writer = Writer {
        text: String::new(),
        kept: 0,
        integer_bits,
        length: LENGTH,
        rng,
    };
    if has_threads {
        writer.line("n += acquire(flag);");
    }
    for _ in 0..writer.rng.usize(1..4) {
        writer.phrase();
    }
    if has_threads {
        writer.line("release(flag);");
    }
    let result: String = (0..writer.kept).map(|kept| format!(" + k{kept}")).collect();
    let text = format!(
        "{}double NAME({seed})(T *{restrict}a, T *{restrict}b, T *{restrict}out, int n, int m) {{\n  \
         T t[{LENGTH}] = {{0}};\n{}  return {}t[n]{result};\n}}\n",
        attribute.as_deref().unwrap_or(""),
        writer.text,
        if integer_bits.is_some() {
            "(unsigned)"
        } else {
            ""
        },
    );
    Program {
        text,
        element,
        is_integer: integer_bits.is_some(),
        length: writer.length,
        may_overlap,
        is_exempt: attribute.is_some(),
    }
}

struct Writer {
    text: String,
    /// How many variables `k0`, `k1`... there are.
    kept: usize,
    integer_bits: Option<u32>,
    length: usize,
    rng: Rng,
}

impl Writer {
    fn line(&mut self, line: &str) {
        writeln!(self.text, "  {line}").expect("a string has room");
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn context(&self, lanes: usize) -> Context {
        let arrays = &["a", "a", "a", "b", "b", "out", "t"];
        Context {
            lanes,
            arrays,
            length: LENGTH,
            kept: self.kept,
            integer_bits: self.integer_bits,
        }
    }

    /// The type in which sums are made, which for integers wraps round.
    fn sum_type(&self) -> &'static str {
        if self.integer_bits.is_some() {
            "unsigned"
        } else {
            "T"
        }
    }

    fn phrase(&mut self) {
        match self.rng.u8(..15) {
            0..3 => self.nest(),
            3 => {
                self.line("for (int i = 0; i < n; i++) {");
                self.lanes(false);
                self.line("}");
            }
            4 => {
                let test = self.rng.usize(..LENGTH);
                self.line(&format!("if (a[{test}] > 0) {{"));
                self.lanes(false);
                self.line("}");
            }
            5..8 => self.records(),
            8 => self.long_sum(),
            9 if self.integer_bits.is_none() => self.registers(),
            9 => self.butterflies(),
            _ => self.lanes(true),
        }
    }

    fn pragma(&mut self) {
        if let Some(pragma) = PRAGMAS.get(self.rng.usize(..30)) {
            self.line(&format!("#pragma clang loop {pragma}"));
        }
    }

    /// A ragged filter or a product of matrices, as loops.
    fn nest(&mut self) {
        let [rows, columns, terms] = [1..5, 2..9, 1..6].map(|range| self.rng.usize(range));
        let (target, start, sign) = (
            self.pick(&["out", "out", "t"]),
            self.pick(&["0", "0", "-(T)0", "b[i]"]),
            self.pick(&['+', '+', '-']),
        );
        let (sum, weight) = (
            self.sum_type(),
            self.pick(&["b[k]", "b[k]", "(k * 19 % 7 * 11 - 30)"]),
        );
        let term = match self.rng.bool() {
            true => format!(
                "if (j - k >= 0 && j - k < {}) s {sign}= ({sum})a[i * {columns} + j - k] * {weight};",
                columns - 1
            ),
            false => format!("s {sign}= ({sum})a[i * {terms} + k] * b[k * {columns} + j];"),
        };
        let result = match self.integer_bits {
            Some(_) => self.pick(&[
                "s",
                "s >> 3",
                "(int)s >> 15",
                "CLAMP((int)s >> 5, 0, 255)",
                "CLAMP((int)s >> 7, -32768, 32767)",
            ]),
            None => "s",
        };
        self.pragma();
        self.line(&format!(
            "for (int i = 0; i < {rows}; i++) for (int j = 0; j < {columns}; j++) {{ {sum} s = {start}; \
             for (int k = 0; k < {terms}; k++) {{ {term} }} {target}[i * {columns} + j] = {result}; }}"
        ));
    }

    /// A loop over `m` records, the last of which ends where the arrays do.
    fn records(&mut self) {
        self.length = LONG;
        let (fields, depth) = (self.rng.usize(2..5), self.rng.usize(1..4));
        let arrays = self.pick(&[&["p", "p", "q"][..], &["p", "p", "b"], &["p", "q", "r"]]);
        let context = Context {
            arrays,
            length: fields,
            ..self.context(fields)
        };
        let (shape, skipped) = (
            context.shape(&mut self.rng, depth),
            self.rng.usize(..8 * fields),
        );
        self.pragma();
        self.line(&format!(
            "for (long i = 0, first = {LONG} - {fields} * m; i < m; i++) {{"
        ));
        self.line(&format!("T *p = a + first + {fields} * i, *q = b + {fields} * i, *r = out + first + {fields} * i;"));
        for field in (0..fields).filter(|&field| field != skipped) {
            self.line(&format!("r[{field}] = {};", context.spell(&shape, field)));
        }
        self.line("}");
    }

    fn long_sum(&mut self) {
        let (lanes, depth) = (self.rng.usize(4..36), self.rng.usize(..3));
        let context = self.context(lanes);
        let (shape, sum) = (context.shape(&mut self.rng, depth), self.sum_type());
        let term = |lane: usize| {
            format!(
                " {} ({sum}){}",
                if lane % 11 == 7 { '-' } else { '+' },
                context.spell(&shape, lane)
            )
        };
        let terms: String = (0..context.lanes).map(term).collect();
        self.line(&format!(
            "T k{} = out[{}] ={terms};",
            self.kept, context.lanes
        ));
        self.kept += 1;
    }

    /// Lanes that come in vector registers, and leave in one.
    fn registers(&mut self) {
        let context = Context {
            arrays: &["u", "u", "v"],
            length: 2,
            ..self.context(4)
        };
        let (depth, at) = (self.rng.usize(1..4), self.rng.usize(..LENGTH - 4));
        let shape = context.shape(&mut self.rng, depth);
        self.line(&format!("{{ VECTOR u, v, w; __builtin_memcpy(&u, a + {at}, 16); __builtin_memcpy(&v, b, 16); OPAQUE(u); OPAQUE(v); w = v;"));
        for lane in (0..4).filter(|&lane| lane != at) {
            self.line(&format!(
                "if ({lane} < LANES) w[{lane} % LANES] = {};",
                context.spell(&shape, lane)
            ));
        }
        self.line(&format!(
            "OPAQUE(w); __builtin_memcpy(out + {at}, &w, 16); }}"
        ));
    }

    /// Stages of sums and differences, whose partial results are shared.
    fn butterflies(&mut self) {
        let (count, between) = (
            self.pick(&[4, 8, 16]),
            self.pick(&["", "", " >> 1", " * 83u"]),
        );
        self.line(&format!(
            "{{ unsigned w[{count}]; for (int i = 0; i < {count}; i++) w[i] = a[i];"
        ));
        for stride in [1, 2, 4, 8].into_iter().filter(|&stride| stride < count) {
            self.line(&format!(
                "for (int i = 0; i < {count}; i++) if (!(i & {stride})) \
                 {{ unsigned x = w[i], y = (int)w[i + {stride}]{between}; w[i] = x + y, w[i + {stride}] = x - y; }}"
            ));
        }
        self.line(&format!(
            "for (int i = 0; i < {count}; i++) out[i] = w[i]; }}"
        ));
    }

    fn lanes(&mut self, may_keep: bool) {
        let most = if self.integer_bits.is_some() { 35 } else { 14 };
        let (lanes, depth) = (self.rng.usize(2..most), self.rng.usize(1..5));
        let context = self.context(lanes);
        let shape = context.shape(&mut self.rng, depth);
        let (target, step) = (
            self.pick(&["out", "out", "out", "t", "b"]),
            if lanes < 14 {
                self.pick(&[1, 1, 1, 1, 2])
            } else {
                1
            },
        );
        let (start, assign) = (
            self.rng.usize(..LENGTH - step * lanes),
            self.pick(&["=", "=", "=", "+=", "*="]),
        );
        let (is_interrupted, sum) = (self.rng.u8(..3) == 0, self.sum_type());
        for lane in 0..lanes {
            let place = format!("{target}[{}]", start + step * lane);
            let assignment = format!("{place} {assign} ({sum}){};", context.spell(&shape, lane));
            match self.rng.u8(..30) {
                0 => {}
                1 => self.line(&format!("{place} = a[{lane}];")),
                2..5 if may_keep => {
                    self.line(&format!("T k{} = {assignment}", self.kept));
                    self.kept += 1;
                }
                _ => self.line(&assignment),
            }
            if is_interrupted && self.rng.u8(..5) == 0 {
                self.interruption();
            }
        }
    }

    fn interruption(&mut self) {
        let (array, at) = (self.pick(&["out", "b", "t"]), self.rng.usize(..LENGTH - 4));
        let line = match self.rng.u8(..7) {
            0 => format!("swap(&{array}[{at}], sizeof(T));"),
            1 => format!("__builtin_memset(&{array}[{at}], 0, 3 * sizeof(T));"),
            2 => format!("__builtin_memmove(&{array}[{at}], a + 1, 4 * sizeof(T));"),
            3 => format!("*(volatile T *)&{array}[{at}] = a[{at}] / 2;"),
            4 => format!("observe({array}[{at}]);"),
            5 => format!("if (n == 3) return {array}[{at}];"),
            _ => format!("{array}[n] = b[{at}] / 3;"),
        };
        self.line(&line);
    }
}
