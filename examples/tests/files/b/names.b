# One run reports every wrong name.
fn twice(x) { return x + x; }
fn twice(x) { return 2 * x; }

fn main() {
    if 1 { let inner = 1; }
    print twcie(inner) + twice(1, 2);
}

# RUN:
# ! error[B1]: `twice` is defined twice
# !  --> names.b:3:4
# !   |
# ! 2 | fn twice(x) { return x + x; }
# !   |    ----- it is first defined here
# ! 3 | fn twice(x) { return 2 * x; }
# !   |    ^^^^^
# !
# ! error[B4]: `twcie` is no function; did you mean `twice`?
# !  --> names.b:7:11
# !   |
# ! 7 |     print twcie(inner) + twice(1, 2);
# !   |           ^^^^^
# !
# ! error[B5]: `inner` is no variable here
# !  --> names.b:7:17
# !   |
# ! 7 |     print twcie(inner) + twice(1, 2);
# !   |                 ^^^^^
# !   |
# !   = note: a variable lasts from its `let` to the end of that block
# !
# ! error[B3]: `twice` takes 1 arguments
# !  --> names.b:7:26
# !   |
# ! 2 | fn twice(x) { return x + x; }
# !   |    ----- it is defined here
# ! ...
# ! 7 |     print twcie(inner) + twice(1, 2);
# !   |                          ^^^^^
# !
# ! error: stopped after 4 errors
# ? 1
