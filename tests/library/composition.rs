//! Pipelines as passes, lowerings, and passes that choose their own walk.

use expect_test::expect;
use passdag::*;

use crate::toy::*;

struct Scale(i64);
register!(transform Scale, "scale", "Multiplies by `by=N`, or by what its driver shares",
    new: |params| Ok(Self(params.value("by")?.unwrap_or(0))));
impl Transform for Scale {
    type Unit = Function;
    fn run(&self, function: &mut Function, cx: &mut Context) -> Result<bool> {
        function.value *= if self.0 == 0 { *cx.shared()? } else { self.0 };
        Ok(true)
    }
}

struct Scaler;
register!(composite Scaler, "scaler", "Scales twice by the number of functions");
impl Composite for Scaler {
    type Unit = Module;
    fn pipeline(&self) -> Result<Pipeline> {
        Ok(Pipeline::of::<(Scale, Scale)>())
    }
    fn share(&self, module: &Module, data: &mut Shared, _: &Context) -> Result<()> {
        data.insert(module.0.len() as i64);
        Ok(())
    }
}

struct Text(String);
impl Unit for Text {
    const KIND: &str = "text";
}

struct Spell;
register!(lowering Spell, "spell", "Writes out the values");
impl Lowering for Spell {
    type From = Module;
    type To = Text;
    fn run(&self, module: &mut Module, _: &mut Context) -> Result<Text> {
        Ok(Text(module.0.iter().map(|f| f.value.to_string()).collect()))
    }
}

fn shout() -> Definition {
    transform("shout", "", |text: &mut Text, _| {
        text.0.push('!');
        Ok(true)
    })
}

#[test]
fn a_drivers_data_reaches_only_its_own_passes() {
    let mut rig = Rig::new(module(), []);
    expect![[r#"
        run scaler on m (requested)
        run scale on f (part of scaler)
        run scale on f (part of scaler)
        run scale on g (part of scaler)
        run scale on g (part of scaler)
        run scale on f (requested)
        fail scale on f (requested)
        Failed: pass `scale` failed on `f`: no enclosing driver shares a `i64`
    "#]]
    .assert_eq(&rig.run("scaler,scale"));
    assert_eq!(rig.manager.root::<Module>().unwrap().0[0].value, 12);
}

#[test]
fn a_pass_over_another_ir_enables_the_lowering_and_the_old_ir_is_freed() {
    let mut rig = Rig::new(module(), [shout()]);
    expect![[r#"
        run scale on f (requested)
        run scale on g (requested)
        run spell on m (needed by shout)
        free module on m (lowered by spell)
        run shout on text (requested)
    "#]]
    .assert_eq(&rig.run("scale<by=2>,shout"));
    expect![[r#"
        Plan: `scale` runs on a function of an IR that cannot be reached from this text
    "#]]
    .assert_eq(&rig.run("scale<by=2>"));
    assert_eq!(rig.manager.into_root::<Text>().unwrap().0, "60!");
}

#[test]
fn the_activity_counts_composites_and_lowerings_too() {
    let mut manager = Manager::new(module());
    let activity = manager.activity();
    assert_eq!(manager.run("scaler,spell").unwrap().runs, 6);
    assert_eq!(activity.runs(), 6);
    assert_eq!(&*activity.current().unwrap().0, "spell");
}

#[test]
fn nesting_is_inferred_and_written_nesting_is_kept() {
    let mut rig = Rig::new(module(), [rest("a", ""), rest("b", "")]);
    let texts = ["a b scaler a", "function(a),function(b)", "fixpoint(a,b)"]
        .map(|pipeline| rig.manager.plan(pipeline).unwrap().text + "\n");
    expect![[r#"
        function(a,b),scaler,function(a)
        function(a),function(b)
        function(fixpoint(a,b))
    "#]]
    .assert_eq(&texts.concat());
}

#[test]
fn a_transform_can_walk_its_children_in_its_own_order() {
    let backwards = transform("backwards", "walks shrink", |module: &mut Module, cx| {
        for function in module.0.iter_mut().rev() {
            cx.walk(0, function)?;
        }
        Ok(false)
    });
    let mut rig = Rig::new(module(), [shrink("shrink", ""), backwards]);
    assert!(rig.manager.run("backwards").unwrap().changed);
    expect![[r#"
        run backwards on m (requested)
        run shrink on g (part of backwards)
        run shrink on f (part of backwards)
    "#]]
    .assert_eq(&rig.log.take());
}
