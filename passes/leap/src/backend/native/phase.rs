//! Writes the statements of one phase, and tells the back end what to declare for them.

mod loops;

use super::expr::Expressions;
use super::{Analysed, Layout};
use crate::backend::lines::Lines;
use crate::backend::walk::{Writer, walk};
use crate::format::print::list;
use crate::ir::{Action, Argument, Block, Builtin, Call, CfgPhase, Ending, Expr, Kind, Text, Var};
use crate::stages::buffers::Buffers;
use crate::stages::control_tree::Node;
use loops::EntryLoop;

pub(in crate::backend) struct PhaseCode {
    pub body: String,
    /// The local variables of each scalar kind, in the order boolean, integer, double.
    pub scalars: [Vec<String>; 3],
    /// The constant that names each local vector, with its index in `v`.
    pub vectors: Vec<(String, usize)>,
    pub arrays: Vec<(String, usize)>,
    /// The scalars that are set but never read.
    pub unread: Vec<String>,
    pub uses: Uses,
}

#[derive(Default)]
pub(in crate::backend) struct Uses {
    pub entry_loop: bool,
    pub status: bool,
    pub callbacks: bool,
}

pub(in crate::backend) fn write_phase(
    layout: &Layout<'_>,
    phase: &CfgPhase,
    analysed: Analysed<'_>,
) -> PhaseCode {
    let (syntax, vars) = (layout.syntax, &phase.vars);
    let (factors, pending, read) = Default::default();
    let exprs = Expressions {
        layout,
        phase,
        namer: layout.namer.clone(),
        locals: vec![None; vars.len()],
        read,
        factors,
        pending,
    };
    let mut out = Lines::new(syntax.indent, syntax.wrap);
    out.indent = syntax.body_indent;
    let mut writer = PhaseWriter {
        layout,
        exprs,
        out,
        buffers: analysed.buffers,
        uses: Uses::default(),
        open_loop: None,
        totals: Vec::new(),
        labels: Vec::new(),
    };

    writer.set_field(
        "next_phase",
        &layout.phase_constant(&phase.header.next_phase),
    );
    // Only a path that is never taken can read these unset, but a compiler would warn of it.
    for &var in analysed
        .buffers
        .unset
        .iter()
        .filter(|&&var| !vars.is_persistent(var) && !vars.kind(var).is_bulk())
    {
        writer.assign(
            var,
            None,
            &if vars.kind(var) == Kind::Bool {
                Expr::Bool(false)
            } else {
                Expr::Int(0)
            },
        );
    }
    if let Node::Interval(members) = analysed.tree {
        writer.labels = members.iter().map(|member| member.label).collect();
        writer.labels.sort_unstable();
    }
    walk(&mut writer, &phase.flow, &analysed.tree);

    let PhaseWriter {
        exprs,
        out,
        uses,
        totals,
        ..
    } = writer;
    let (scalars, vectors, arrays, unread) = Default::default();
    let mut code = PhaseCode {
        body: out.text,
        scalars,
        vectors,
        arrays,
        unread,
        uses,
    };
    for ((var, _), name) in vars.iter().zip(exprs.locals) {
        let (Some(name), slot) = (name, analysed.buffers.slots[var.index()].unwrap_or(0)) else {
            continue;
        };
        if !vars.kind(var).is_bulk() && !exprs.read.contains(&var) {
            code.unread.push(name.clone());
        }
        match vars.kind(var) {
            Kind::Bool => code.scalars[0].push(name),
            Kind::Int => code.scalars[1].push(name),
            Kind::Real => code.scalars[2].push(name),
            Kind::Vector(length) => code
                .vectors
                .push((name, layout.vector_buffers[length].start + slot)),
            Kind::Array => code.arrays.push((name, slot)),
        }
    }
    code.scalars[1].extend(code.uses.entry_loop.then(|| "i".into()));
    code.scalars[2].extend(exprs.factors.into_iter().chain(totals));
    code
}

struct PhaseWriter<'a> {
    layout: &'a Layout<'a>,
    exprs: Expressions<'a>,
    out: Lines,
    buffers: &'a Buffers<'a>,
    uses: Uses,
    open_loop: Option<EntryLoop>,
    /// The variables in which loops add up their reductions.
    totals: Vec<String>,
    /// Sorted. Fortran's labels have five digits, so they count these and not the blocks.
    labels: Vec<Block>,
}

impl PhaseWriter<'_> {
    fn assign(&mut self, target: Var, index: Option<&Expr>, value: &Expr) {
        let kind = self.kind(target);
        if let Some(index) = index {
            let (entry, value) = (
                self.exprs.entry(target, index),
                self.exprs.text(value, Kind::Real),
            );
            return self.put(self.layout.syntax.assign, &[&entry, &value]);
        }
        if kind.is_bulk() {
            self.assign_entries(target, value);
        } else if let Some(reduction) = self.reduction(value) {
            self.reduce(target, &reduction);
        } else {
            let (place, value) = (self.exprs.place(target), self.exprs.text(value, kind));
            self.put(self.layout.syntax.assign, &[&place, &value]);
        }
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Argument], targets: &[Var]) {
        let Some(arrays) = builtin.array_arguments() else {
            let kind = self.exprs.phase.vars.kind_of(&args[0].value);
            let helper = self.layout.helper(match kind {
                Kind::Bool => "print_bool",
                Kind::Int => "print_int",
                Kind::Real => "print_real",
                Kind::Vector(_) | Kind::Array => "print_entries",
            });
            let argument = self.argument(&args[0].value, kind);
            return self.put(self.layout.syntax.call, &[&helper, &argument]);
        };
        let mut texts: Vec<_> = targets.iter().map(|&target| self.address(target)).collect();
        for (position, arg) in args.iter().enumerate() {
            texts.push(match arg.value {
                Expr::Var(var) if position < arrays => self.address(var),
                _ => self.exprs.text(&arg.value, Kind::Int),
            });
        }
        if matches!(builtin, Builtin::LinearSolve | Builtin::Svd) {
            let scratch = self.layout.fill(
                self.layout.syntax.array_buffer,
                &[&(self.layout.array_buffers - 1).to_string()],
            );
            texts.push(self.layout.fill(self.layout.syntax.address, &[&scratch]));
        }
        self.checked_call(
            if builtin == Builtin::Array {
                "resize"
            } else {
                builtin.text()
            },
            texts,
        );
    }

    fn callback(&mut self, name: &Text, call: &Call, targets: &[Var]) {
        let site = call.site.as_ref().expect("the back end needs leap-kinds");
        let mut texts = vec![String::new(); call.args.len()];
        for (arg, &(position, kind)) in call.args.iter().zip(&site.arguments) {
            texts[position] = self.argument(&arg.value, kind);
        }
        for (&target, &(kind, length)) in targets.iter().zip(&site.results) {
            if kind == Kind::Array {
                let args = [
                    self.address(target),
                    (self.layout.syntax.int)(length as i64),
                ];
                self.checked_call("resize", args);
            }
            texts.push(if kind.is_bulk() {
                self.argument(&Expr::Var(target), kind)
            } else {
                self.address(target)
            });
        }
        self.uses.callbacks = true;
        let syntax = self.layout.syntax;
        self.put(
            syntax.callback,
            &[
                &self.layout.functions[name],
                &list(syntax.context.map(String::from).into_iter().chain(texts)),
            ],
        );
    }

    fn argument(&mut self, expr: &Expr, kind: Kind) -> String {
        let (layout, syntax) = (self.layout, self.layout.syntax);
        match (expr, kind) {
            (Expr::Var(var), Kind::Vector(_)) => layout.fill(
                syntax.vector_argument,
                &[&self.exprs.place(*var), &self.exprs.length(*var)],
            ),
            (Expr::Var(var), Kind::Array) => {
                layout.fill(syntax.array_argument, &[&self.exprs.place(*var)])
            }
            _ => self.exprs.text(expr, kind),
        }
    }

    fn copy(&mut self, place: (Block, usize), target: Var, source: Var) {
        let slot = self.buffers.slots[target.index()];
        if slot.is_some() && slot == self.buffers.slots[source.index()] {
            // The target takes over the source's buffer, value and all.
            return;
        }
        if self.buffers.swaps.binary_search(&place).is_err() {
            return self.assign(target, None, &Expr::Var(source));
        }
        let helper = self.layout.helper(if self.kind(target) == Kind::Array {
            "swap_arrays"
        } else {
            "swap"
        });
        let args = list([self.address(target), self.address(source)]);
        self.put(self.layout.syntax.call, &[&helper, &args]);
    }

    fn checked_call(&mut self, helper: &'static str, args: impl IntoIterator<Item = String>) {
        self.uses.status = true;
        self.put(
            self.layout.syntax.checked_call,
            &[&self.layout.helper(helper), &list(args)],
        );
    }

    fn address(&mut self, var: Var) -> String {
        self.layout
            .fill(self.layout.syntax.address, &[&self.exprs.place(var)])
    }

    fn set_field(&mut self, field: &str, value: &str) {
        self.put(
            self.layout.syntax.assign,
            &[&self.layout.fill(self.layout.syntax.field, &[field]), value],
        );
    }

    fn label(&self, block: Block) -> String {
        (self.labels.partition_point(|&label| label <= block)).to_string()
    }

    fn kind(&self, var: Var) -> Kind {
        self.exprs.phase.vars.kind(var)
    }

    fn put(&mut self, template: &str, values: &[&str]) {
        self.out.put(&self.layout.fill(template, values));
    }
}

impl Writer for PhaseWriter<'_> {
    fn action(&mut self, place: (Block, usize), action: &Action) {
        let (layout, syntax) = (self.layout, self.layout.syntax);
        if !self.can_join_loop(action) {
            self.close_loop();
        }
        match action {
            _ if let Some((target, source)) = action
                .as_copy()
                .filter(|(_, source)| self.kind(*source).is_bulk()) =>
            {
                self.copy(place, target, source);
            }
            Action::Assign {
                target,
                index,
                value,
                loops,
            } => {
                for range in loops {
                    let var = self.exprs.text(&Expr::Var(range.var), Kind::Int);
                    let (from, to) = (self.exprs.bound(&range.from), self.exprs.bound(&range.to));
                    self.out
                        .open(&layout.fill(syntax.counted_loop, &[&var, &from, &to]));
                }
                self.assign(*target, index.as_ref(), value);
                loops.iter().for_each(|_| self.out.close(syntax.end_loop));
            }
            Action::Call { targets, value } => {
                match (value.builtin_call(), value.function_call()) {
                    (Some((builtin, args)), _) => self.builtin(builtin, args, targets),
                    (_, Some((name, call))) => self.callback(name, call, targets),
                    (None, None) => unreachable!("a call has a callee"),
                }
            }
            Action::Yield {
                component,
                value,
                time,
                time_id,
            } => {
                let values = match self.exprs.phase.vars.kind_of(value) {
                    kind if kind.is_bulk() => self.argument(value, kind),
                    Kind::Bool => {
                        let number = Expr::Choice(Box::new([
                            value.clone(),
                            Expr::Real(1.0),
                            Expr::Real(0.0),
                        ]));
                        layout.fill(
                            syntax.scalar_argument,
                            &[&self.exprs.text(&number, Kind::Real)],
                        )
                    }
                    _ => layout.fill(
                        syntax.scalar_argument,
                        &[&self.exprs.text(value, Kind::Real)],
                    ),
                };
                self.uses.callbacks = true;
                let time = self.exprs.text(time, Kind::Real);
                self.put(
                    syntax.yield_state,
                    &[
                        &time,
                        &layout.string(time_id),
                        &layout.string(component),
                        &values,
                    ],
                );
            }
        }
    }

    fn end_block(&mut self) {
        self.close_loop();
    }

    fn ending(&mut self, ending: &Ending) {
        let syntax = self.layout.syntax;
        let status = match ending {
            Ending::Complete => "ok",
            Ending::Fail => "failed",
            Ending::Switch(phase) => {
                self.set_field("next_phase", &self.layout.phase_constant(phase));
                self.set_field("switched", syntax.booleans[1]);
                "ok"
            }
            Ending::Raise { error, message } => {
                self.set_field("error", &self.layout.string(error));
                self.set_field(
                    "message",
                    &message
                        .as_deref()
                        .map_or(syntax.no_message.into(), |text| self.layout.string(text)),
                );
                "raised"
            }
        };
        self.put(syntax.finish, &[status]);
    }

    fn begin_if(&mut self, test: &Expr) {
        let test = self.exprs.text(test, Kind::Bool);
        self.out
            .open(&self.layout.fill(self.layout.syntax.begin_if, &[&test]));
    }

    fn begin_else(&mut self) {
        self.out.dedent();
        self.out.open(self.layout.syntax.begin_else);
    }

    fn end_if(&mut self) {
        self.out.close(self.layout.syntax.end_if);
    }

    fn begin_member(&mut self, label: Block, is_target: bool) {
        if is_target {
            self.put(self.layout.syntax.label, &[&self.label(label)]);
        }
    }

    fn jump(&mut self, target: Block, next: Option<Block>) {
        if next != Some(target) {
            self.put(self.layout.syntax.goto, &[&self.label(target)]);
        }
    }
}
