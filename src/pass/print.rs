//! `print<NAME>`: prints the result of any pass that leaves one.

use std::sync::Arc;

use crate::pass::{AnyPass, Change, Hook};
use crate::unit::AnyUnit;
use crate::{Context, Definition, Deps, Edge, Result, Role};

/// The pass that prints the result of `subject`.
pub(crate) fn printer(subject: &Definition) -> Definition {
    let text: Arc<str> = format!("print<{}>", subject.text).into();
    Definition {
        name: text.clone(),
        text,
        variant: 0,
        description: format!("Prints the result of {}", subject.name).into(),
        role: Role::Transform,
        unit: subject.unit,
        lowers_to: None,
        is_sendable: false,
        result: None,
        borrows: Vec::new(),
        pass: Arc::new(Print {
            subject: subject.text.clone(),
        }),
    }
}

struct Print {
    subject: Arc<str>,
}

impl AnyPass for Print {
    fn declare(&self, deps: &mut Deps) -> Result<()> {
        deps.named(Edge::Needs, &self.subject)
            .preserves_all()
            .required();
        Ok(())
    }

    fn hook(&self, _: Hook, _: &Context) -> Result<()> {
        Ok(())
    }

    unsafe fn transform(&self, unit: &mut dyn AnyUnit, cx: &mut Context) -> Result<Change> {
        let result = cx.first_result_as_text(unit);
        let gap = if result.trim_end().contains('\n') {
            "\n"
        } else {
            " "
        };
        let (subject, name) = (&self.subject, unit.unit_name());
        cx.print(format!("{subject} of {name}:{gap}{}\n", result.trim_end()));
        Ok(Change::Unchanged)
    }
}
