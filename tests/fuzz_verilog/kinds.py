"""Pieces of a module, each of which drives one output of 64 bits."""

from dataclasses import dataclass

from tests.fuzz_verilog.expressions import INPUTS, expression, literal, statement

BOTH, ICARUS, VERILATOR = ("icarus", "verilator"), ("icarus",), ("verilator",)


@dataclass
class Piece:
    """In its texts, `Y` stands for its output, and `NAME` for a name that is its alone."""

    body: str
    simulators: tuple[str, ...] = BOTH
    outside: str = ""
    image: str = ""
    """The text of the file NAME.hex."""


def operators(rng):
    width, sign = rng.choice([1, 7, 20, 33, 64, 90]), rng.choice(["", "signed"])
    return Piece(f"wire {sign} [{width - 1}:0] t = {expression(rng, depth=4)}; assign Y = t;")


def combinational(rng):
    targets = {"p": (8, "="), "q": (19, "="), "r": (37, "=")}
    temporary = f"if (c[7]) begin t = {expression(rng)}; q = q + t; end"
    return Piece(
        f"""reg [7:0] p, t; reg signed [18:0] q; reg [36:0] r; assign Y = {{p, q, r}};
        always @* begin p = a; q = b; r = c; {statement(rng, targets)} {temporary} end"""
    )


def clocked(rng):
    targets = {"p": (8, "="), "q": (19, "<="), "r": (37, "<=")}
    gate, clock = "", "clk"
    if rng.random() < 0.3:
        gate = "reg en = 0; always @* if (!clk) en = c[6] | a[0]; wire gated = clk & en;"
        clock = "gated"
    events, reset = rng.choice(
        [("", "!rst_n"), (" or negedge rst_n", "!rst_n"), (" or posedge rst", "rst")]
    )
    cleared = " ".join(rng.sample(["p = 3;", "q <= -2;", "r[20:4] <= 77;"], rng.randint(1, 3)))
    return Piece(
        f"""reg [7:0] p = 1; reg signed [18:0] q = 2; reg [36:0] r = {literal(rng)};
        wire rst = !rst_n; {gate} assign Y = {{p, q, r}};
        always @(posedge {clock}{events}) if ({reset}) begin {cleared} end
          else begin {statement(rng, targets)} {statement(rng, targets, 1)} end"""
    )


def _bounds(rng, count):
    low = rng.choice([0, 0, 1, 5, -1, -4, -9])
    return low, rng.choice([f"[{low}:{low + count - 1}]", f"[{low + count - 1}:{low}]"])


def _index(rng, low, count, inside):
    bits = rng.choice(["a[5:0]", "b[9:4]", "c[5:0]"])
    if inside:
        return f"$signed({{1'b0, {bits}}}) % {count} + ({low})"
    return rng.choice(["sc", "c[3:0]", "b[2:0]", "sc + 3", "$signed(a[4:0])", str(low + count)])


def memory(rng):
    """Both simulators let some indices wrap, so their text has the standard's tests spelt out."""
    inside, sign = rng.random() < 0.4, rng.choice(["=", "<="])
    counts = rng.choice([[3], [4], [8], [13], [70], [2, 3], [4, 4]])
    lows, ranges = zip(*(_bounds(rng, count) for count in counts))
    dimensions = list(zip(lows, counts))

    def word():
        """A word, and for the simulators, whether it is there."""
        fixed = rng.random() < 0.2
        indices = [
            low + rng.randrange(n) if fixed else _index(rng, low, n, inside)
            for low, n in dimensions
        ]
        tests = (
            f"int'({i}) >= {low} && int'({i}) < {low + n}"
            for i, (low, n) in zip(indices, dimensions)
        )
        return "m" + "".join(
            f"[{i}]" for i in indices
        ), f"1 `ifndef SYNTHESIS && {' && '.join(tests)} `endif"

    def read():
        place, is_there = word()
        return f"({is_there} ? {place} : 16'd0)"

    def write():
        place, is_there = word()
        part = rng.choice(["", "", "[7:0]", "[11:4]", "[8*b[0]+:8]", "[a[3:0]]"])
        return f"if (c[{rng.randrange(8)}] && {is_there}) {place}{part} {sign} {expression(rng, depth=1)};"

    loops = "".join(
        f"for (int {i} = {low}; {i} < {low + n}; {i}++) " for i, (low, n) in zip("ij", dimensions)
    )
    first = "m[i] = 3 * i" if len(counts) == 1 else "m[i][j] = 7 * i + j"
    writes = "\n".join(write() for _ in range(rng.randint(1, 3)))
    return Piece(
        f"""reg [15:0] m {"".join(ranges)}; reg [15:0] early = 0, late = 0;
        initial {loops} {first};
        always @(posedge clk) begin early <= {read()};\n{writes}\nlate <= {read()}; end
        assign Y = {{early, late, {read()}, {read()}}};"""
    )


def image(rng):
    low, count, base = rng.choice([0, 0, 2]), rng.randint(4, 9), rng.choice("hb")
    gaps = [" ", "\n", "\t", "\r\n", "  \n\n", "// a, @1 /* \n", " /* 5\n // 6 */ ", "/***/"]
    text = rng.choice(["", "//*** banner\n"])
    for run in range(rng.randint(1, 3)):
        start = rng.randrange(count) if run else 0
        text += f"@{low + start:x}{rng.choice(gaps[:5])}" * bool(run)
        for _ in range(rng.randint(1, count - start)):
            digits = format(
                rng.getrandbits(12), rng.choice(["x", "X", "03x"]) if base == "h" else "b"
            )
            text += (
                digits[0]
                + "_" * (len(digits) > 1 and rng.random() < 0.2)
                + digits[1:]
                + rng.choice(gaps)
            )
    steps = [
        f'$readmem{base}("NAME.hex", m);',
        f"m[{low + 1}] = 77;",
        f"m[{low}][3:0] = m[{low + 2}];",
    ]
    bounds = rng.choice([f"[{low}:{low + count - 1}]", f"[{low + count - 1}:{low}]"])
    return Piece(
        f"""reg [11:0] m {bounds}; integer i;
        initial begin for (i = {low}; i < {low + count}; i = i + 1) m[i] = i; {" ".join(rng.sample(steps, 3))} end
        assign Y = {{m[c % {count} + {low}], m[a % {count} + {low}], m[{low}]}};""",
        image=text + "\n",
    )


def selects(rng):
    inside, count, width = rng.random() < 0.5, rng.choice([8, 12, 20, 80]), rng.randint(1, 5)
    low, bounds = _bounds(rng, count)

    def select():
        way = rng.choice("+-")
        index = _index(rng, low + (width - 1) * (way == "-"), count - width + 1, inside)
        return f"[{index} {way}: {width}]"

    return Piece(
        f"""wire {bounds} v = wide; reg {bounds} w, r = 0;
        always @* begin w = ~wide; w{select()} = c; w[{_index(rng, low, count, inside)}] = a[0]; end
        always @(posedge clk) r{select()} <= b;
        wire [19:0] both = w ^ (w >> 20) ^ (w >> 50), held = r ^ (r >> 20) ^ (r >> 50);
        assign Y = {{both, held, v{select()}, v[{_index(rng, low, count, inside)}]}};""",
        BOTH if inside else ICARUS,
    )


def routines(rng):
    names = INPUTS | {"x": 8, "z": 12}
    body = statement(rng, {"x": (8, "="), "z": (12, "=")}, 2)
    return Piece(
        f"""function automatic signed [20:0] f(input [7:0] x, input signed [11:0] z);
          {body} if (x[0]) return {expression(rng, names, 2)};
          for (int k = 0; k < 4; k++) if (z[k]) return k - x;
          f = {expression(rng, names, 2)};
        endfunction
        task automatic t(input [3:0] v, output [5:0] o, inout [7:0] sum); o = v * 3; sum += o; endtask
        reg [20:0] r = 0; reg [9:0] o = 0; reg [7:0] sum = 0;
        always @(posedge clk) begin r <= f({expression(rng, depth=1)}, sc); if (a[1]) t(b, o, sum); end
        assign Y = {{r, o, sum}};"""
    )


def aggregates(rng):
    """Verilator errs on a negative range in `inside`, and on a select in a struct's pattern."""
    x, z, size = expression(rng, depth=2), expression(rng, depth=2), rng.choice([1, 2, 3, 4, 8])
    (low, bounds), (_, other) = _bounds(rng, 3), _bounds(rng, 3)
    low, bounds = (low, bounds) if low >= 0 else (0, "[2:0]")
    shown = [
        f"s[{_index(rng, low, 3, True)}]",
        f"s[{low}].n + s[{low + 2}].k[c[0]]",
        "{u.half[1], u.whole.n, u.whole.k[a[0]]}",
        f"{{copy[{other[1:-1].split(':')[0]}], table_[c[1:0]], TABLE[a[1:0]]}}",
        "{state, state.next(), state == BUSY}",
        "{streamed, first, second}",
        "{c inside {[3:70], 8'b1?0?_????, [a[7:0]:b[7:0]]}, sc + 8 inside {[5:10]}, a[3:0] ==? 4'b1?0x, kind}",
        "{plain.x, plain.z[b[0]], total}",
    ]
    return Piece(
        f"""typedef struct packed {{ logic signed [3:0] n; logic [1:0][5:0] k; }} s_t;
        typedef enum logic [2:0] {{ IDLE = 1, BUSY = 4, DONE = 6 }} e_t;
        localparam logic [7:0] TABLE [{rng.choice(["4", "3:0"])}] = '{{3, 5, 7, 11}};
        union packed {{ s_t whole; logic [1:0][7:0] half; }} u;
        struct {{ logic [4:0] x; logic [2:0] z [2]; }} plain;
        s_t s {bounds}, copy {other}; logic [7:0] table_ [{rng.choice(["4", "3:0"])}];
        e_t state = IDLE; logic [11:0] streamed; logic [7:0] first, second, total; logic [1:0] kind;
        always_ff @(posedge clk) if (a[2]) state <= c[0] ? state.next() : state.prev();
        always_comb begin
          s = '{{'{{n: 4'({x}), default: '1}}, s_t'(b), '{{4'(sa), '{{6'(c), 6'(a)}}}}}};
          s[{_index(rng, low, 3, True)}].k[b[3]] = 6'({z});
          copy = s; u = a; u.half[c[1]] ^= c;
          table_ = '{{1: c, default: a[7:0]}}; total = 0;
          foreach (table_[i]) total = total * 3 + table_[i];
          plain = '{{5'd9, '{{3'd2, 3'd5}}}}; plain.z[c[7]] = c[2:0]; plain.x[1:0] = a[1:0];
          streamed = {{<<{size}{{a[7:0], c[3:0]}}}};
          {{<<{rng.choice([1, 2, 4, 8])}{{first, second}}}} = b;
          case (c) inside [0:40], 8'b1111_????: kind = 1; [30:130]: kind = 2; default: kind = 0; endcase
        end
        assign Y = {{32'({rng.choice(shown)}), 32'({rng.choice(shown)})}};""",
        VERILATOR,
    )


def parameters(rng):
    kind = rng.choice(["", "[7:0]", "signed [39:0]", "integer", "[79:0]", "signed [4:0]"])
    value = rng.choice([literal(rng), f"-{literal(rng)}", "-5", '"ab"', "3 - 7"])
    how = rng.choice([f"#(.P({value}), .R(2.5)) u", f"#({value}, -7.5) u"])
    port = rng.choice(["", "signed"]), rng.choice([5, 16, 40])
    return Piece(
        f"""wire [47:0] o; wire [3:0] pair; wire [7:0] n;
        NAME {how}({rng.choice([*INPUTS, "{sc}", "sa[5:0]"])}, o, n); NAME_bit each[3:0](c[3:0], a[0], pair);
        assign Y = {{o, pair, n}};""",
        outside=f"""module NAME #(parameter {kind} P = 1, parameter real R = 0.0)
          (input {port[0]} [{port[1] - 1}:0] i, output {rng.choice(["", "signed"])} [43:0] o, output [7:0] n);
          localparam integer ROUNDED = R; localparam Q = P >>> 1;
          assign n = $bits(P) + ROUNDED + $rtoi(R * 3.0);
          if (P[0]) assign o = i + P; else assign o = (i < Q) ^ (P * i);
        endmodule
        module NAME_bit(input x, z, output o); wire t; {rng.choice(["nand", "xor", "nor"])} (t, x, z); not (o, t); endmodule""",
    )


def interfaces(rng):
    return Piece(
        f"""NAME_bus #({rng.randint(2, 20)}) bus[2](clk); NAME u(bus[0], bus[1]);
        assign bus[0].data = {expression(rng, depth=2)}, bus[0].valid = c[0];
        assign Y = {{bus[1].data, bus[1].valid, bus[0].twice(), u.count}};""",
        VERILATOR,
        """interface NAME_bus #(W = 1) (input clk);
          logic [W-1:0] data; logic valid;
          function automatic [W:0] twice(); return 2 * data; endfunction
          modport sink(input clk, data, valid); modport source(output data, valid);
        endinterface
        module NAME(NAME_bus.sink i, NAME_bus.source o);
          logic [7:0] count = 0;
          always_ff @(posedge i.clk) count <= count + i.valid;
          assign o.data = i.data + count, o.valid = !i.valid;
        endmodule""",
    )


def unknowns(rng):
    tests = [
        "$isunknown(a)",
        "$isunknown({a, open})",
        "a[0] === 1'bx",
        "c !== 8'hzz",
        "open === 1'bz",
        "open === 1'bx",
        "half === {c[1:0], 2'bxx}",
        "half === 4'b01xx",
        "^a === 1'bx",
    ]
    chosen = ", ".join(f"({test})" for test in rng.sample(tests, 5))
    return Piece(
        f"wire open; wire [3:0] half = {{c[1:0], 2'bxx}}; assign Y = {{{chosen}}};", ICARUS
    )


KINDS = {
    operators: 4,
    combinational: 3,
    clocked: 3,
    memory: 4,
    image: 1,
    selects: 2,
    routines: 1,
    aggregates: 2,
    parameters: 2,
    interfaces: 0.3,
    unknowns: 0.3,
}
"""With how often each is drawn."""
