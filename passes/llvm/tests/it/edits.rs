//! Replacing one function. The service's tests hold edits that succeed to the edited text.

use passdag_llvm::{Module, Target};

#[test]
fn a_replacement_that_fails_leaves_the_module_as_it_was() {
    let text = "define void @f() { ret void }\ndefine void @g() { call void @f()\nret void }";
    let mut module = Module::read(text.as_bytes(), "m", &Target::default()).unwrap();
    let before = module.to_string();
    for wrong in [
        "@v = global ptr @w\ndefine void @f() { call void @gone(ptr @v), !x !{!7}\nret void }",
        "define void @f() { br label %nowhere }",
        "declare void @new()\ndefine void @f() { call void @new()\n%a = add i8 %a, 1\nret void }",
        "@f = global i8 0\n\"",
    ] {
        assert!(module.replace_function("f", wrong, "edit").is_err());
        assert_eq!(module.to_string(), before, "{wrong}");
        module.verify().unwrap();
    }
    let same_outside = "define void @f() { unreachable }";
    assert_eq!(
        module.replace_function("f", same_outside, "edit"),
        Ok(false)
    );
}
