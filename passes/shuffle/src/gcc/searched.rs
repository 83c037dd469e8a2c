//! Lends GCC's orders to `passdag-search`, which therefore need not depend on this crate.

use std::ffi::OsStr;
use std::process::Command;

use passdag::Result;
use passdag_search::{GccOrders, GccSection};

use super::Compiler;
use super::order::Section;

struct Searched(Compiler);

pub(crate) fn open(program: &OsStr) -> Result<Box<dyn GccOrders>> {
    Ok(Box::new(Searched(Compiler::new(program)?)))
}

impl GccOrders for Searched {
    fn lists(&self) -> Vec<Vec<String>> {
        let lists = self.0.lists.iter().map(|list| {
            let groups = list.groups.iter();
            Vec::from_iter(groups.map(|group| list.members[group.start].label.to_string()))
        });
        lists.collect()
    }

    fn is_legal(&self, list: usize, groups: &[usize]) -> bool {
        let own = self.0.default_order();
        own.with_groups(&Section::shared(list), groups).is_some()
    }

    fn write(&self, sections: &[GccSection<'_>]) -> String {
        let mut order = self.0.default_order();
        for (function, list, groups) in sections {
            let (function, list) = (function.map(Into::into), *list);
            order = (order.with_groups(&Section { function, list }, groups)).unwrap_or(order);
        }
        order.to_string()
    }

    fn command(&self, order: &str) -> Result<Command> {
        Ok(self.0.command(&self.0.parse_order(order)?))
    }
}
