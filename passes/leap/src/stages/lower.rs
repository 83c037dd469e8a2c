//! Replaces the DAG by a control-flow graph, following its schedule.
//!
//! Neighbouring statements with equal or opposite conditions share one branch. leap writes nested
//! `if`s as conditions `a`, `a and b`, `a and not b`, so each term of an `and` gets a branch of its
//! own, and the nest comes back. A subroutine returns by testing a variable in which each of its
//! callers leaves its own number.

use rustc_hash::FxHashMap;

use super::partition::Partition;
use super::schedule::{Item, Schedule};
use crate::ir::{
    Action, Block, CfgPhase, Comparison, Dag, DagPhase, Effect, Expr, Flow, Instruction, Kind,
    Logic, Scope, Statement, Terminator, Text, Var, Variables,
};

/// A condition with more terms stays one test.
const MAX_NESTED_TERMS: usize = 8;

pub(crate) fn lower(
    phase: DagPhase,
    partition: &Partition<'_>,
    schedule: &Schedule<'_>,
) -> CfgPhase {
    let DagPhase {
        header,
        mut vars,
        dag,
    } = phase;
    let mut flow = Flow::default();
    let entry = flow.add_block();
    let mut builder = Builder {
        dag: &dag,
        partition,
        vars: &mut vars,
        current: flow.add_block(),
        flow,
        open: Vec::new(),
        guards: Vec::new(),
        flags: FxHashMap::default(),
        subroutines: FxHashMap::default(),
        entry,
    };
    builder.flow[entry].terminator = Terminator::Jump(builder.current);
    schedule.0.iter().for_each(|&item| builder.place(item));
    builder.add_returns();
    let flow = builder.flow;
    CfgPhase { header, vars, flow }
}

struct Builder<'a> {
    dag: &'a Dag,
    partition: &'a Partition<'a>,
    vars: &'a mut Variables,
    flow: Flow,
    /// Clears the flags.
    entry: Block,
    current: Block,
    /// The second side and the join of each open branch.
    open: Vec<[Block; 2]>,
    /// The branches around the last statement that the next one may still share, outermost first.
    guards: Vec<Guard<'a>>,
    flags: FxHashMap<usize, Var>,
    subroutines: FxHashMap<usize, Subroutine>,
}

struct Guard<'a> {
    condition: &'a Expr,
    /// Where statements go for which it holds, and where those go for which it does not.
    sides: [Block; 2],
    /// The side that the last statement went to.
    side: usize,
}

impl Guard<'_> {
    /// The side on which `term` holds, if this branch decides that.
    fn side_for(&self, term: &Expr) -> Option<usize> {
        let negates = |a: &Expr, b: &Expr| matches!(a, Expr::Not(inner) if **inner == *b);
        if term == self.condition {
            return Some(0);
        }
        (negates(term, self.condition) || negates(self.condition, term)).then_some(1)
    }
}

struct Subroutine {
    entry: Block,
    exit: Block,
    caller: Var,
    /// Where each caller goes on.
    returns: Vec<Block>,
}

impl<'a> Builder<'a> {
    fn place(&mut self, item: Item) {
        let statements = &self.dag.statements;
        if !matches!(item, Item::Statement(_)) {
            self.guards.clear();
        }
        match item {
            Item::Statement(index) => self.statement(&statements[index]),
            Item::When(index) => {
                let condition = statements[index]
                    .condition
                    .clone()
                    .expect("`When` has a condition");
                self.open(statements[index].id.clone(), condition);
            }
            Item::If(index) => {
                let Effect::If { test, .. } = &statements[index].effect else {
                    unreachable!("`If` names an `if`")
                };
                self.open(statements[index].id.clone(), test.clone());
            }
            Item::Unless(run) => {
                let flag = self.flag(run);
                self.open(self.id_of(run), Expr::Not(Box::new(Expr::Var(flag))));
            }
            Item::Else => self.current = self.open[self.open.len() - 1][0],
            Item::Close => self.current = self.open.pop().expect("a branch is open")[1],
            Item::SetFlag(run) => {
                let flag = self.flag(run);
                self.set(self.current, run, flag, Expr::Bool(true));
            }
            Item::Call(run) => self.call(run),
            Item::Subroutine(run) => self.current = self.subroutine(run).entry,
        }
    }

    fn statement(&mut self, statement: &'a Statement) {
        let targets = match &statement.effect {
            Effect::Nop => return,
            Effect::Act(action) => action.targets(),
            _ => &[],
        };
        let terms = match &statement.condition {
            Some(Expr::Logic(Logic::And, terms)) if terms.len() <= MAX_NESTED_TERMS => terms,
            condition => condition.as_slice(),
        };
        for (depth, term) in terms.iter().enumerate() {
            self.enter(depth, &statement.id, term);
        }
        self.guards.truncate(terms.len());
        let block = *self.innermost();
        *self.innermost() = self.perform(block, statement);

        let may_change = |guard: &Guard<'_>| {
            guard.condition.any(|expr| expr.function_call().is_some())
                || targets.iter().any(|&target| guard.condition.reads(target))
        };
        if let Some(depth) = self.guards.iter().position(may_change) {
            self.guards.truncate(depth);
        }
    }

    /// Makes the guard at `depth` one that leads to where `term` holds.
    fn enter(&mut self, depth: usize, origin: &Text, term: &'a Expr) {
        if let Some(guard) = self.guards.get_mut(depth)
            && let Some(side) = guard.side_for(term)
        {
            if std::mem::replace(&mut guard.side, side) != side {
                self.guards.truncate(depth + 1);
            }
            return;
        }
        self.guards.truncate(depth);
        let block = *self.innermost();
        let [then, otherwise, join] = self.flow.branch(block, origin.clone(), term.clone());
        *self.innermost() = join;
        self.guards.push(Guard {
            condition: term,
            sides: [then, otherwise],
            side: 0,
        });
    }

    /// The block that a statement inside all the guards goes to.
    fn innermost(&mut self) -> &mut Block {
        match self.guards.last_mut() {
            Some(guard) => &mut guard.sides[guard.side],
            None => &mut self.current,
        }
    }

    /// Adds the statement's effect to `block`, and returns the block for what follows.
    fn perform(&mut self, block: Block, statement: &Statement) -> Block {
        match &statement.effect {
            Effect::Act(action) => {
                self.flow[block].instructions.push(Instruction {
                    origin: statement.id.clone(),
                    action: action.clone(),
                });
                block
            }
            Effect::End(ending) => self.flow.split(block, Terminator::End(ending.clone())),
            Effect::If { .. } | Effect::Nop => block,
        }
    }

    fn open(&mut self, origin: Text, test: Expr) {
        let [then, otherwise, join] = self.flow.branch(self.current, origin, test);
        self.open.push([otherwise, join]);
        self.current = then;
    }

    fn call(&mut self, run: usize) {
        let subroutine = self.subroutine(run);
        let (entry, caller, number) = (
            subroutine.entry,
            subroutine.caller,
            subroutine.returns.len(),
        );
        self.set(self.current, run, caller, Expr::Int(number as i64));
        let after = self.flow.split(self.current, Terminator::Jump(entry));
        self.subroutine(run).returns.push(after);
        self.current = after;
    }

    fn add_returns(&mut self) {
        let mut subroutines: Vec<_> = self.subroutines.drain().collect();
        subroutines.sort_by_key(|(run, _)| *run);
        for (
            run,
            Subroutine {
                mut exit,
                caller,
                returns,
                ..
            },
        ) in subroutines
        {
            // No real path reads this value, but a compiler sees others and would warn.
            self.set(self.entry, run, caller, Expr::Int(0));
            for (number, &after) in returns.iter().enumerate().skip(1) {
                let test =
                    Expr::compare(Expr::Var(caller), Comparison::Eq, Expr::Int(number as i64));
                let next = self.flow.add_block();
                self.flow[exit].terminator = Terminator::Branch {
                    origin: self.id_of(run),
                    test,
                    targets: [after, next],
                };
                exit = next;
            }
            self.flow[exit].terminator = Terminator::Jump(returns[0]);
        }
    }

    fn subroutine(&mut self, run: usize) -> &mut Subroutine {
        let name = self.name_for("caller", run);
        self.subroutines.entry(run).or_insert_with(|| {
            let (entry, exit) = (self.flow.add_block(), self.flow.add_block());
            self.flow[entry].terminator = Terminator::Jump(exit);
            let caller = self.vars.add(name, Scope::Control, Some(Kind::Int));
            Subroutine {
                entry,
                exit,
                caller,
                returns: Vec::new(),
            }
        })
    }

    fn flag(&mut self, run: usize) -> Var {
        if let Some(&flag) = self.flags.get(&run) {
            return flag;
        }
        let flag = self
            .vars
            .add(self.name_for("done", run), Scope::Control, Some(Kind::Bool));
        self.flags.insert(run, flag);
        self.set(self.entry, run, flag, Expr::Bool(false));
        flag
    }

    fn set(&mut self, block: Block, run: usize, var: Var, value: Expr) {
        let instruction = Instruction {
            origin: self.id_of(run),
            action: Action::assign(var, value),
        };
        self.flow[block].instructions.push(instruction);
    }

    /// A run goes by the id of its last statement, which is the one that others ask for.
    fn id_of(&self, run: usize) -> Text {
        let members = self.partition.runs[run].statements;
        self.dag.statements[members[members.len() - 1]].id.clone()
    }

    fn name_for(&self, tag: &str, run: usize) -> String {
        format!(
            "<{tag}>{}",
            self.id_of(run)
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        )
    }
}
