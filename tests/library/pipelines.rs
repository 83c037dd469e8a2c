//! Pipeline text as people type it.

use expect_test::expect;
use passdag::*;

use crate::toy::*;

fn plan(text: &str) -> Result<String> {
    Ok(Manager::planner::<Module>().plan(text)?.text)
}

#[test]
fn a_comment_ends_at_any_kind_of_line_end() {
    for end in ["\n", "\r\n", "\r"] {
        let elements = Element::parse(&format!("a # first{end}b{end}")).unwrap();
        assert_eq!(
            Vec::from_iter(elements.iter().map(Element::name)),
            ["a", "b"]
        );
    }
}

#[test]
fn an_error_quotes_one_line_whatever_the_line_ends() {
    let error = |end: &str| {
        plan(&format!("digits # first{end}digist{end}digits{end}"))
            .unwrap_err()
            .to_string()
    };
    assert!(error("\n").contains("line 2: digist\n"));
    assert_eq!([error("\r\n"), error("\r")], [error("\n"), error("\n")]);
}

#[test]
fn separators_case_comments_and_line_ends_do_not_matter() {
    let clean = plan("digits,scale<by=2>,last-two").unwrap();
    for text in [
        " digits , scale< by = 2 > , last-two, ",
        "digits scale<by=2>;last-two",
        "\u{feff}# A title\r\n\r\ndigits\r\nscale<by=2> # twice\r\nlast-two\r\n",
        "Digits,SCALE<BY=2>,last_two",
    ] {
        assert_eq!(plan(text).unwrap().to_lowercase(), clean, "{text:?}");
    }
}

#[test]
fn a_mistake_gets_a_caret_and_the_nearest_name() {
    let errors = [
        "digits,scael",
        "scale<bi=2>",
        "scale<by=two>",
        "digits<deep>",
        "print<digit>",
        "function(digits",
        "digits)",
        "scale<by=2",
        "fixpoint",
        "fixpoint<max=0>(digits)",
        "function(scaler)",
        "digits\n# fine so far\nscale,halv",
    ];
    let errors = errors.map(|text| format!("{}\n", plan(text).unwrap_err()));
    expect![[r#"
        unknown pass `scael`; did you mean `scale`?
          digits,scael
                 ^^^^^
        `scale` has no parameter `bi`; did you mean `by`?
          scale<bi=2>
                ^^
        bad value `two` for `by`: invalid digit found in string
          scale<by=two>
                ^^
        `digits` has no parameter `deep`; it takes none
          digits<deep>
                 ^^^^
        no analysis `digit` to print; did you mean `digits`?
          print<digit>
                ^^^^^
        this `(` is never closed
          function(digits
                  ^
        this `)` closes nothing
          digits)
                ^
        this `<` is never closed
          scale<by=2
               ^
        `fixpoint` needs passes in parentheses: `fixpoint(...)`
          fixpoint
          ^^^^^^^^
        bad value `0` for `max`: number would be zero for non-zero type
          fixpoint<max=0>(digits)
                   ^^^
        `scaler` runs on a module, so it cannot run inside `function(...)`
        unknown pass `halv`; did you mean `halve`?
          line 3: scale,halv
                        ^^^^
    "#]]
    .assert_eq(&errors.concat());
}

#[test]
fn limits_are_stated_when_they_are_passed() {
    let deep = "fixpoint(".repeat(100_000);
    assert!(plan(&deep).unwrap_err().message().contains("limit of 64"));
    let long = "digits,".repeat(3 << 20);
    assert!(
        plan(&long)
            .unwrap_err()
            .message()
            .contains("limit of 16 MiB")
    );
    let nested = format!("{}digits{}", "fixpoint(".repeat(64), ")".repeat(64));
    assert_eq!(Manager::new(module()).run(nested).unwrap().runs, 2);
}

#[test]
fn any_name_of_a_unit_survives_printing() {
    let name = "</script>;\"x\\, (é)=";
    let mut rig = Rig::new(
        Module(vec![function(name, 0), function("g", 0)]),
        [bump("a", "")],
    );
    let pipeline = Pipeline::parse("a").unwrap().on_only::<Function>([name]);
    let text = rig.manager.plan(pipeline).unwrap().text;
    assert_eq!(rig.run(text), format!("run a on {name} (requested)\n"));
}

#[test]
fn any_result_can_be_printed() {
    let mut rig = Rig::new(module(), []);
    let log = Log::default();
    let printed = log.clone();
    rig.manager
        .set_sink(move |message| printed.push(format!("{message:?}")));
    rig.run("print<digits>");
    expect![[r#"
        Printed("digits of f: \"0003\"\n")
        Printed("digits of g: \"0000\"\n")
    "#]]
    .assert_eq(&log.take());
}
