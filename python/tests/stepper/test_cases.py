"""What the real methods miss, in each language against the direct interpreter."""

import re

import compiled
import numpy as np
import pytest
from interpreter import Interpreter, step
from random_dags import in_order, yielding

pytestmark = pytest.mark.parametrize("language", compiled.LANGUAGES)

STATE = {"y": np.array([1.5, -4.0, 0.25]), "z": np.array([2.0, 3.0, -1.0, 7.0, 0.5])}
AWKWARD = "a \"quoted\" 'word', \\n & ??/ */ ! %s {0} $x\n\ttwo  spaces, é, 😀 and " + "x" * 300


def statement(line):
    """`a = 1`, `a, b = f()`, `f()`, `a[i] = i for i 0 3`, or an expression to yield."""
    if isinstance(line, dict):
        return line
    line, *loops = line.split(" for ")
    targets, equals, value = line.partition(" = ")
    if ", " in targets and equals:
        return {"kind": "call", "targets": targets.split(", "), "value": value}
    if equals:
        return {"kind": "assign", "target": targets, "value": value} | {
            "loops": [loop.split() for loop in loops]
        }
    if line.startswith("call "):
        return {"kind": "call", "targets": [], "value": line[5:]}
    return yielding(line, line)


@pytest.fixture
def same(language, tmp_path):
    """Checks that the phases act as they do in the interpreter, and returns the stepper."""

    def check(phases, functions=(), state=STATE, passes=None, steps=2, **set_up):
        phases = phases if isinstance(phases, dict) else {"main": phases}
        names = list(phases)
        phases = {
            name: in_order(map(statement, phases[name]), after)
            for name, after in zip(names, [*names[1:], names[-1]], strict=True)
        }
        method = {"format": "stepper-dag/1", "initial_phase": names[0], "phases": phases}
        path = compiled.saved(method, tmp_path)
        ours = compiled.load(path, language, tmp_path, passes)(dict(functions))
        oracle = Interpreter(method, dict(functions))
        ours.set_up(2.0, 0.5, state, **({} if language == "py" else set_up))
        oracle.set_up(2.0, 0.5, state)
        for _ in range(steps):
            (events, ending), (wanted, wanted_ending) = step(ours), step(oracle)
            assert ending == wanted_ending
            for event, (*head, value) in zip(events, wanted, strict=True):
                assert event == (*head, pytest.approx(value, rel=1e-12, abs=1e-12, nan_ok=True))
        return ours

    return check


def test_norms_and_dot_products(same):
    norms = [f"<builtin>{norm}" for norm in ["norm_1", "norm_2", "norm_inf", "len"]]
    operands = ["<state>y", "<state>z - 3*<state>z", "-2.5", "<dt> - <t>", "a", "nan*<state>y"]
    same(
        [
            "a = <builtin>array(3)",
            "a[i] = 1 - i*i for i 0 3",
            "nan = 1e300*<t>*1e300*0",
            *(f"{norm}({operand})" for norm in norms for operand in operands),
            "<builtin>dot_product(<state>y, 2*<state>y - <state>y / 4)",
            "<builtin>dot_product(y=a, x=a + a)",
            "<builtin>dot_product(<t>, <dt> + 1)",
            "<builtin>isnan(nan) and not <builtin>isnan(<t>)",
            "min(nan, 1)",
            "min(1, nan, 0.5)",
            "max(1, nan)",
            # Reductions share a loop only while none needs another's result.
            "w = <t>*<state>y",
            "n = <builtin>norm_2(w)",
            "m = <builtin>norm_1(<dt>*w)",
            "q = <builtin>norm_1(w / n)",
            "n = <builtin>norm_inf(<state>z) + <builtin>norm_inf(q*w) + m + n",
            "n",
        ]
    )


def test_arithmetic_and_comparisons(same):
    pairs = [(7, 2), (-7, 2), (7, -2), (-7, -2), (6, 3), (7.5, 2), (-7.5, 2), (1.0, 0.1), (3, 3.0)]
    operators = ["//", "%", "/", "!=", "==", "<=", ">"]
    lines = []
    for index, (a, b) in enumerate(pairs):
        lines += [f"a{index} = {a}", f"b{index} = {b}"]
        lines += [f"a{index} {op} b{index}" for op in operators] + [f"{a} // {b} + {a} % {b}"]
    lines += [
        "2**(-1)",
        "a0**b0",
        "a1**3",
        "(-2)**2",
        "a0 + -3*b0",
        "a0 - (b0 - 1)",
        "a0 + -7 // 2",
    ]
    lines += ["100000*100000*a0", "(a0 > 1) != (b0 > 5)", "max(a0, b0, 3) // min(b0, 5)", "1e-320"]
    same([*lines, "<state>y**2 / <t>", "<t>*(<state>y + <state>y)*<state>y"])


def test_a_choice_between_small_integers_has_64_bits(same):
    lines = ["(100000 if <t> > 1 else 1)*100000", "(2000000000 if <t> > 1 else 1) + 2000000000"]
    lines += ["-2000000000 - (1 if <t> < 1 else 2000000000 if <t> > 0 else 3)"]
    same(lines, steps=1)


def test_remainders_and_quotients_have_pythons_signs_and_digits(same):
    numbers = [4.0, -4.0, 0.0, -0.0, 2.0, -2.0, 0.1, -7.5, 1e300, -1e-3, 2.0**53 + 2, 3.0]
    log = []
    functions = {"<func>log": lambda a, b: log.append((repr(float(a)), repr(float(b))))}
    # The product with `<t> / 2`, which is 1, keeps the operands from being folded.
    lines = [f"x{at} = {number}*(<t> / 2)" for at, number in enumerate(numbers)]
    pairs = [(a, b) for a in range(len(numbers)) for b in range(len(numbers)) if numbers[b]]
    lines += [f"call <func>log(x{a} % x{b}, x{a} // x{b})" for a, b in pairs]
    same(lines, functions, steps=1)
    wanted = [tuple(map(repr, divmod(numbers[a], numbers[b])[::-1])) for a, b in pairs]
    assert log == 2 * wanted


def test_only_the_chosen_side_is_evaluated(same):
    functions = {"<func>never": lambda: pytest.fail("called"), "<func>one": lambda: 1.0}
    lines = ["<func>never() if <t> < 0 else <func>one()", "<t> > 0 or <func>never() > 0"]
    lines += ["a = <builtin>array(1)", "<t> < 0 and a[1000000000] > 0"]
    same([*lines, "<state>y if <t> > 0 else <func>never()*<state>y"], functions)


def test_matrices(same):
    lines = ["a = <builtin>array(9)", "a[i + 3*j] = (i + 2)*j*j - i for i 0 3 for j 0 3"]
    lines += ["a[7] = 5", "b = <builtin>array(6)", "b[i] = i*i - <t> for i 0 6"]
    lines += ["<builtin>linear_solve(a, b, 3, 2)", "<builtin>matmul(a, b, 3, b_cols=2)"]
    lines += ["b = <builtin>transpose(b, 2)", "b", "c = b", "c[0] = 9", "b", "c - 2*b"]
    lines += ["flat = <builtin>array(6)", "flat[i] = 1 for i 0 6"]
    # The signs of singular vectors are free, so their products are compared.
    for matrix, cols, rank in [("a", 3, 3), ("b", 2, 2), ("b", 3, 2), ("flat", 2, 2)]:
        lines += [f"u, s, vt = <builtin>svd({matrix}, {cols})", "s"]
        lines += [
            f"<builtin>matmul(<builtin>transpose(u, {rank}), u, <builtin>len(u) // {rank}, {rank})"
        ]
        lines += [f"vt[k] = vt[k]*s[k % {rank}] for k 0 <builtin>len(vt)"]
        lines += [f"<builtin>matmul(u, vt, {rank}, {cols})"]
    same(lines)


def test_print(same, capfd):
    values = ["<t> / 3", "7", "<t> > 0", "<state>y + <state>y"]
    same([f"call <builtin>print({value})" for value in values], steps=1)
    words = re.findall(r"True|[-\d.]+(?:E[-+]\d+)?", capfd.readouterr().out)
    printed = [word if word == "True" else float(word) for word in words]
    assert printed == 2 * [2 / 3, 7, "True", 3, -8, 0.5]


def test_calls_with_no_target_or_several(same):
    log = []
    functions = {
        "<func>log": lambda t, y: log.append((t, list(y))),
        "<func>split": lambda y: (2 * y, float(y[0])),
        "<func>unused": lambda: 0.0,
    }
    lines = ["call <func>log(<t>, y=2*<state>y)", "<state>y, n = <func>split(<state>y)"]
    same([*lines, "n > 2", "<state>y", "dropped = <func>unused()"], functions)
    assert log == 2 * [(2, [3, -8, 0.5])] + 2 * [(2, [6, -16, 1])]


def test_components_of_different_lengths(same):
    functions = {
        "<func>f": lambda y, z: y * z.sum(),
        "<func>g": lambda y, z: z * y.sum(),
        "<func>halve": lambda x: x / 2,
    }
    arguments = "y=<state>y, z=<state>z"
    lines = [f"k = <func>f({arguments})", f"l = <func>g({arguments})"]
    lines += ["<state>y = <func>halve(<state>y + <dt>*k)", "<state>z = <func>halve(<state>z + l)"]
    same([*lines, "<state>y", "<state>z"], functions)


def test_parameters_settle_what_is_ambiguous(same):
    functions = {
        "<func>probe": lambda y: y[:2],
        "<func>weights": lambda: np.array([0.5, 0.25]),
        "<func>energy": lambda y: float(y @ y),
    }
    lines = ["<func>probe(<state>y)", "w = <func>weights()", "w[1]", "<func>energy(<state>y)"]
    lines += ["<state>n = <state>n + 1", "<state>n"]
    kinds = "func.probe=vector:probes;func.weights=array:2;func.energy=real;state.n=int"
    same(lines, functions, STATE | {"n": 4}, f"leap-kinds<{kinds}>", lengths=[2])


def test_awkward_names(same):
    names = "lambda class int double end do real i m v a status self np label range total c1 dp ik"
    names += " sqrt abs pow size NULL NAN errno linux k K _ __x x__ _len method method_ok"
    names += " callbacks free printf isnan y0 y1 j0 gamma int64_t HUGE_VAL <tmp>x_1 <ret_state>y"
    names = [*names.split(), "long" * 80 + "a", "long" * 80 + "b"]
    persistent = ["<p>x", "<p>X", "<p>", "<p>t", "<p>1", *(f"<p>{name}" for name in names[-2:])]
    callees = enumerate(["f", "F", *names[:3]])
    functions = {f"<func>{name}": lambda x, n=n: n * x for n, name in callees}
    functions[f"<func>{names[-1]}"] = lambda **named: named["lambda"] - 2 * named["Lambda"]
    scalars = [f"{name} = <t> + {index}" for index, name in enumerate(names + persistent)]
    vectors = [f"{name} = {index}*<state>Y" for index, name in enumerate(names)]
    calls = [f"{name}(<state>y) + <state>y" for name in list(functions)[:-1]]
    calls += [f"<func>{names[-1]}(Lambda=<t>, lambda=<dt>) < 1"]
    tail = ["<builtin>norm_2(<dt>*<t>*<state>Y)**1.5 + <builtin>norm_1(<t>)", "<builtin>len(<t>)"]
    phases = {
        "main": [*scalars, *tail, *names, *persistent, *calls],
        "Main": [*vectors, *tail, *names],
        **{
            name: ["<t>"]
            for name in ["", "name", "transition_table", "2 b", AWKWARD, AWKWARD + "!"]
        },
    }
    same(phases, functions, {"y": STATE["y"], "Y": STATE["z"]}, steps=len(phases))


def test_awkward_texts(same):
    shown = yielding("<t>", AWKWARD) | {"time_id": AWKWARD[::-1]}
    same([shown, {"kind": "raise", "error": AWKWARD, "message": AWKWARD.upper()}])


def test_a_long_expression(same):
    terms = " + ".join(f"{index / 7}*<dt>*<state>y" for index in range(600))
    same([f"k = {terms}", "k", f"n = {'(1 + ' * 60}<t>{')' * 60}", "n"], steps=1)


def test_long_lists_of_operands(same):
    name = "long" * 12
    tests = [f"{name} > {-index / 7}" for index in range(400)]
    numbers = ", ".join(f"{name} + {index % 37}" for index in range(400))
    wide = " + ".join([name] * 100)
    wide = f"({wide})*({wide[len(name) + 3 :]})"
    lines = [f"{name} = <t> + 1", " and ".join(tests), " and ".join([*tests, "<t> < 0"])]
    lines += [" or ".join(f"not {test}" for test in tests), f"min({numbers})", f"max({numbers})"]
    lines += [f"{wide} if {wide} >= {wide} else {wide}", f"<func>f({wide}, {wide}, {wide}) < 0"]
    lines = [line if " = " in line else yielding(line, "x") for line in lines]
    same(lines, {"<func>f": lambda a, b, c: a - b - c}, steps=1)


def test_long_texts(same):
    plain, escaped = "word " * 1300 + ".", "é\n'\"" * 1300
    shown = yielding("<t>", plain) | {"time_id": escaped}
    raising = {"kind": "raise", "error": escaped, "message": plain}
    same({plain: ["method_text_1 = <t>", "method_text_1", shown, raising]})


def test_a_method_that_does_nothing(same):
    same([{"kind": "nop"}], state={})
