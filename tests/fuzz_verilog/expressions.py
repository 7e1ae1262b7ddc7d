"""Random expressions and statements whose values are never X."""

INPUTS = {"a": 16, "b": 16, "c": 8, "sa": 12, "sc": 4, "wide": 72}
DECLARATIONS = """
  wire signed [11:0] sa = a[13:2];
  wire signed [3:0] sc = c[5:2];
  wire [71:0] wide = {b, c, a, ~b, a ^ b};
"""
BINARY = [*"+-*&|^+-<>", "~^", "<=", ">=", "==", "!=", "===", "!==", "&&", "||"]
UNARY = [*"-~!&|^+", "~&", "~|", "~^"]


def literal(rng):
    width = rng.choice([1, 3, 4, 8, 13, 32, 40, 70])
    value = rng.choice([0, 1, (1 << width) - 1, 1 << width - 1, rng.getrandbits(width)])
    return f"{width}'{rng.choice(['', 's'])}h{value:x}"


def part(rng, name, width):
    low = rng.randrange(width)
    return f"{name}[{rng.randrange(low, width)}:{low}]"


def expression(rng, names=INPUTS, depth=3):
    def inner():
        return expression(rng, names, depth - rng.choice([1, 1, 2]))

    name = rng.choice(list(names))
    if depth <= 0:
        return rng.choice([name, name, part(rng, name, names[name]), literal(rng)])
    small = rng.choice(["c[2:0]", "sc", "b[5:0]", str(rng.randrange(9))])
    forms = [
        *[lambda: f"({inner()} {rng.choice(BINARY)} {inner()})"] * 6,
        lambda: f"({rng.choice(UNARY)}({inner()}))",
        lambda: f"({inner()} {rng.choice(['<<', '>>', '>>>', '<<<'])} {small})",
        lambda: f"({inner()} ? {inner()} : {inner()})",
        lambda: f"{{{inner()}, {inner()}}}",
        lambda: f"{{{rng.randint(1, 3)}{{{inner()}}}}}",
        lambda: f"{rng.choice(['$signed', '$unsigned'])}({inner()})",
        lambda: f"{rng.choice([3, 9, 33])}'({inner()})",
        lambda: f"({inner()} {rng.choice('/%')} $signed({{{part(rng, 'b', 16)}, 2'b10}}))",
        lambda: f"({name} + {rng.choice(['-', ''])}32'sd{rng.randrange(9)})",
        lambda: rng.choice(["$countones(c)", "$clog2(b)", "$onehot(sc)", "$onehot0(a[2:0])"]),
        lambda: f"({rng.choice(['sc', 'c', 'sa'])} ** {rng.choice(['c[1:0]', '2'])})",
        lambda: rng.choice(["a[c[3:0]]", "wide[b[5:0]+:8]", "b[c[2:0]+4'd7-:5]"]),
    ]
    return rng.choice(forms)()


def statement(rng, targets, depth=3, loop=""):
    """`targets` has each variable's width, and `=` or `<=`."""
    names = INPUTS | {name: width for name, (width, _) in targets.items()}

    def value():
        return expression(rng, names | ({loop: 32} if loop else {}), rng.randrange(3))

    def inner(loop=loop):
        return statement(rng, targets, depth - 1, loop)

    def condition():
        return rng.choice([f"a[{rng.randrange(16)}]", f"c[{rng.randrange(8)}]", value()])

    def case():
        kind = rng.choice(["case", "casez", "casex", "unique case", "priority casez"])
        digits = "01" + "?" * (kind[-1] != "e")
        subject, width = rng.choice([("c[1:0]", 2), ("b[2:0]", 3), ("{a[9], c[0], b[4:3]}", 4)])
        items = [
            ", ".join(
                f"{width}'b" + "".join(rng.choices(digits, k=width))
                for _ in range(rng.randint(1, 2))
            )
            for _ in range(rng.randint(1, 6))
        ]
        if rng.random() < 0.25:
            subject, items = "1'b1", [f"c[{rng.randrange(8)}]" for _ in items]
        default = [f"default: {inner()}"] * (rng.random() < 0.5 or " " in kind)
        return "\n".join(
            [f"{kind} ({subject})", *(f"{i}: {inner()}" for i in items), *default, "endcase"]
        )

    def repeated():
        i = f"i{depth}"
        leave = rng.choice(["", f"if (b[{i}]) break;", f"if (a[{i} + 2]) continue;"])
        end = rng.choice(["3", "4", "c[1:0]"])
        return f"for (int {i} = 0; {i} < {end}; {i}++) begin {inner(i)} {leave} {inner(i)} end"

    name = rng.choice(list(targets))
    width, sign = targets[name]
    if depth <= 0 or rng.random() < 0.2:
        places = [name, name, part(rng, name, width), f"{name}[c[2:0]]", f"{name}[b[1:0]+:3]"]
        signs = [sign] if sign == "<=" else ["=", "=", "=", "+=", "^=", "-="]
        return f"{rng.choice(places)} {rng.choice(signs)} {value()};"
    forms = [
        lambda: f"begin if ({condition()}) {inner()} end",
        lambda: f"if ({condition()}) begin {inner()} end else {inner()}",
        lambda: f"begin {inner()}\n{inner()} end",
        case,
        repeated,
    ]
    return rng.choice(forms)()
