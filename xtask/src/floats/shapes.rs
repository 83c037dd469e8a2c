//! Random expressions that have nearly the same shape in several lanes.

use fastrand::Rng;

/// The elements of each array that straight-line code uses.
pub const LENGTH: usize = 40;

const FLOATS: [&str; 8] = ["1", "1", "0", "-(T)0", "2", "-1", "0.3", "0.5"];
const INTEGERS: [i64; 14] = [1, 1, 0, -1, 2, 4, 3, -5, 20, 64, -83, 255, 16384, -40000];
const FLOAT_CALLS: [&str; 8] = [
    "-",
    "-",
    "__builtin_elementwise_sqrt",
    "__builtin_elementwise_abs",
    "(T)(float)",
    "RELU",
    "LEAK",
    "FUSE",
];
/// What comes before and after the operand, and the most bits that the result's magnitude has.
#[rustfmt::skip]
const INTEGER_CALLS: [(&str, &str, u32); 24] = [
    ("(", " >> 1)", 32), ("(", " >> 4)", 32), ("(", " >> 7)", 32), ("(", " >> 15)", 32),
    ("(", " >> 17)", 15), ("(int)((unsigned)", " >> 3)", 29), ("(int)((unsigned)", " << 3)", 32),
    ("(", " / 9)", 32), ("(int)((unsigned)", " / 255)", 25), ("(", " & 1023)", 10), ("(~", ")", 32),
    ("(unsigned char)", "", 8), ("(signed char)", "", 8), ("(short)", "", 16), ("(unsigned short)", "", 16),
    ("CLAMP(", ", 0, 255)", 8), ("CLAMP(", ", -128, 127)", 8), ("CLAMP(", ", -32768, 32767)", 16),
    ("CLAMP(", ", 0, 65535)", 16), ("CLAMP(", ", -7, 1000)", 10), ("ABS(", ")", 32),
    ("MIN(", ", 255)", 32), ("(int)__builtin_rotateleft32(", ", 5)", 32), ("(int)(float)(short)", "", 16),
];

pub enum Shape {
    /// An array, its first element, and the step from lane to lane.
    Element(&'static str, usize, isize),
    /// Lane `i` reads element `i ^ bits`.
    Swapped(&'static str, usize),
    Constants(Vec<String>),
    Kept(usize),
    /// What comes before and after the operand, and for integers the most bits of the result.
    Call(&'static str, &'static str, u32, Box<Shape>),
    /// The operator of each lane; a space drops the right operand.
    Binary(Vec<char>, Box<Shape>, Box<Shape>),
}

/// What the expressions of one phrase may use.
#[derive(Clone, Copy)]
pub struct Context {
    pub lanes: usize,
    /// The arrays that are read, and how many elements each has.
    pub arrays: &'static [&'static str],
    pub length: usize,
    /// How many variables `k0`, `k1`... there are.
    pub kept: usize,
    /// The bits of the elements, if they are integers.
    pub integer_bits: Option<u32>,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

impl Context {
    pub fn shape(self, rng: &mut Rng, depth: usize) -> Shape {
        if depth == 0 {
            return self.leaf(rng);
        }
        let (left, is_integer) = (
            Box::new(self.shape(rng, depth - 1)),
            self.integer_bits.is_some(),
        );
        if rng.u8(..7) < 1 + u8::from(is_integer) {
            let (before, after, bits) = match is_integer {
                true => pick(rng, &INTEGER_CALLS),
                false => (pick(rng, &FLOAT_CALLS), "", 0),
            };
            return Shape::Call(before, after, bits, left);
        }
        let usual = match is_integer {
            true => pick(
                rng,
                &[
                    "+", "+", "+", "+", "-", "*", "*", "*", "-+", "++--", "&", "|", "^", "<", ">",
                    "?", "u", ":",
                ],
            ),
            false => pick(rng, &["+", "+", "-", "*", "*", "*", "/", "-+", "+-"]),
        };
        let odds = pick(rng, &[0, 0, 1, 4]);
        let operator = |lane: usize| match rng.u8(..12) < odds {
            true => pick(rng, &[' ', ' ', '+', '-', '*']),
            false => usual.as_bytes()[lane % usual.len()].into(),
        };
        let operators = (0..self.lanes).map(operator).collect();
        let depth = rng.usize(..depth);
        Shape::Binary(operators, left, Box::new(self.shape(rng, depth)))
    }

    fn leaf(self, rng: &mut Rng) -> Shape {
        let array = pick(rng, self.arrays);
        let constant = |rng: &mut Rng| match self.integer_bits {
            Some(_) => pick(rng, &INTEGERS).to_string(),
            None => format!("(T){}", pick(rng, &FLOATS)),
        };
        match rng.u8(..13) {
            0 | 1 => Shape::Constants((0..self.lanes).map(|_| constant(rng)).collect()),
            2 => Shape::Constants(vec![constant(rng); self.lanes]),
            3 => Shape::Swapped(array, rng.usize(1..8)),
            4 if self.kept > 0 => Shape::Kept(rng.usize(..self.kept)),
            _ => Shape::Element(
                array,
                rng.usize(..self.length),
                pick(rng, &[1, 1, 1, 1, 0, 0, -1, 2, 3]),
            ),
        }
    }

    pub fn spell(self, shape: &Shape, lane: usize) -> String {
        self.spell_with_bits(shape, lane).0
    }

    /// Also gives the most bits of an integer's magnitude. Arithmetic is signed where it cannot overflow,
    /// so that it gets the flag `nsw`, and unsigned elsewhere.
    fn spell_with_bits(self, shape: &Shape, lane: usize) -> (String, u32) {
        let (cast, own) = self.integer_bits.map_or(("", 0), |bits| ("(int)", bits));
        match shape {
            Shape::Element(array, first, step) => {
                let index =
                    (*first as isize + step * lane as isize).rem_euclid(self.length as isize);
                (format!("{cast}{array}[{index}]"), own)
            }
            Shape::Swapped(array, bits) => (
                format!("{cast}{array}[{}]", (lane ^ bits) % self.length),
                own,
            ),
            Shape::Constants(constants) => {
                let bits = constants[lane]
                    .parse::<i64>()
                    .map_or(0, |number| (number.abs() + 1).ilog2() + 1);
                (format!("({})", constants[lane]), bits)
            }
            Shape::Kept(number) => (format!("{cast}k{number}"), own),
            Shape::Call(before, after, most, operand) => {
                let (text, bits) = self.spell_with_bits(operand, lane);
                let shrinks =
                    *before == "(" && !after.contains('&') || ["ABS(", "MIN("].contains(before);
                (
                    format!("({before}({text}){after})"),
                    if shrinks { bits.min(*most) } else { *most },
                )
            }
            Shape::Binary(operators, left, _) if operators[lane] == ' ' => {
                self.spell_with_bits(left, lane)
            }
            Shape::Binary(operators, left, right) => {
                let [(x, x_bits), (y, y_bits)] =
                    [left, right].map(|side| self.spell_with_bits(side, lane));
                let bits = if operators[lane] == '*' {
                    x_bits + y_bits
                } else {
                    x_bits.max(y_bits) + 1
                };
                let text = match operators[lane] {
                    '<' => format!("MIN({x}, {y})"),
                    '>' => format!("MAX({x}, {y})"),
                    'u' => format!("UNSIGNED_MIN({x}, {y})"),
                    '?' => format!("CHOOSE({x}, {y})"),
                    ':' => return (format!("SHIFT({x}, {y})"), x_bits),
                    operator if own > 0 && bits > 30 => {
                        format!("(int)((unsigned){x} {operator} (unsigned){y})")
                    }
                    operator => format!("({x} {operator} {y})"),
                };
                (text, bits.min(32))
            }
        }
    }
}
