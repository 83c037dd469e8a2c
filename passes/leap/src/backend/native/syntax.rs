//! The spelling of C or of Fortran.

use crate::backend::runtime::Runtime;

/// Templates, in which `{0}` is the first value filled in and `$` is the method's prefix.
pub(in crate::backend) struct Syntax {
    pub runtime: Runtime,
    /// The spaces of one level, and those before a phase's statements.
    pub indent: usize,
    pub body_indent: usize,
    pub wrap: fn(&mut String, usize, &str),
    pub string: fn(&str) -> String,
    pub int: fn(i64) -> String,
    pub real: fn(f64) -> String,
    pub booleans: [&'static str; 2],
    pub to_real: &'static str,
    pub to_int: &'static str,

    pub field: &'static str,
    pub vector_buffer: &'static str,
    pub array_buffer: &'static str,
    /// The entry `i` of a vector.
    pub vector_entry: &'static str,
    pub array_entry: &'static str,
    pub array_length: &'static str,
    /// A variable as the argument through which a callee writes it, or reads a whole array.
    pub address: &'static str,
    /// A vector and its length, as arguments.
    pub vector_argument: &'static str,
    /// An array, as the arguments that a vector would be.
    pub array_argument: &'static str,
    /// A double, as the arguments that a vector of one entry would be.
    pub scalar_argument: &'static str,

    pub not: &'static str,
    pub and: &'static str,
    pub or: &'static str,
    pub not_equal: &'static str,
    /// Equality and inequality of booleans.
    pub equivalence: [&'static str; 2],
    /// Whether `==` on doubles draws a warning, and so goes through a helper.
    pub equality_warns: bool,
    pub choice: &'static str,
    /// A choice between integers, which must have 64 bits even if both are small literals.
    pub int_choice: &'static str,
    pub power: &'static str,
    /// Whether `power` is an operator, which takes an integer exponent as it is, and not a call.
    pub has_power_operator: bool,
    pub abs: &'static str,

    pub assign: &'static str,
    pub call: &'static str,
    /// A call of a helper that may fail, and the return if it does.
    pub checked_call: &'static str,
    pub callback: &'static str,
    /// The first argument of every callback, if it has one.
    pub context: Option<&'static str>,
    pub yield_state: &'static str,
    pub begin_if: &'static str,
    pub begin_else: &'static str,
    pub end_if: &'static str,
    pub vector_loop: &'static str,
    pub counted_loop: &'static str,
    pub end_loop: &'static str,
    pub label: &'static str,
    pub goto: &'static str,
    /// Returns the status `{0}`, which is given in lower case.
    pub finish: &'static str,
    pub no_message: &'static str,
}
