"""Random types, values and expressions."""

from typing import NamedTuple

from tests.fuzz.plain import Array, Bit, Integer, SInt, Struct, UInt

MAX_WIDTH = 200
_EDGES = (0, 1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 192, MAX_WIDTH)


class Term(NamedTuple):
    """An expression. Its type is exact if it is declared, and otherwise holds it."""

    text: str
    type: object
    declared: bool = True

    def __str__(self):
        return self.text


def holds(type, other):
    return type.lo <= other.lo and other.hi <= type.hi


def inferred(text, lo, hi):
    width = max(~lo, hi).bit_length() + 1 if lo < 0 else hi.bit_length()
    return Term(text, Integer(width, lo < 0), False)


def either(text, *terms):
    """The result of a bitwise operation or a choice, which keeps a type that holds the rest."""
    types = [term.type for term in terms]
    if all(t.declared for t in terms) and all(holds(max(types), t) and t.width for t in types):
        return Term(text, max(types))
    return inferred(text, min(t.lo for t in types), max(t.hi for t in types))


def value_of(random, type):
    """A plain value, often at an edge."""
    if isinstance(type, Array):
        return [value_of(random, type.element) for _ in range(type.length)]
    if isinstance(type, Struct):
        return {name: value_of(random, field) for name, field in type.fields.items()}
    if random.random() < 0.5:
        return random.randint(type.lo, type.hi)
    bit = 1 << random.randint(0, type.width)
    edges = 0, 1, -1, type.lo, type.hi, bit, bit - 1, -bit, random.randrange(bit)
    return type.wrap(random.choice((*edges, random.randint(-3, 9)))).value


class Expressions:
    """Makes expressions over `terms`, and notes in `used` those that it takes."""

    def __init__(self, random, wide):
        self.random = random
        self.wide = wide
        """The share of types that may be wider than 12 bits."""
        self.terms, self.used = [], []
        self.depth = 0

    def chance(self, probability):
        return self.random.random() < probability

    def integer_type(self):
        random = self.random
        if self.chance(self.wide):
            width = random.choice((*random.choices(_EDGES, k=2), random.randint(0, MAX_WIDTH)))
        else:
            width = 0 if self.chance(0.03) else random.randint(1, random.choice((4, 12)))
        return Integer(width, self.chance(0.45))

    def any_type(self, aggregates=0.25):
        if not self.chance(aggregates):
            return self.integer_type()
        if self.chance(0.6):
            return Array(self.any_type(0.15), self.random.randint(1, 4))
        return Struct(**{name: self.any_type(0.15) for name in "pqr"[: self.random.randint(1, 3)]})

    def pick(self, wanted=lambda term: True):
        """One of the terms, more often a recent one, or None."""
        found = [term for term in self.terms if wanted(term)]
        if not found:
            return None
        self.used.append(self.random.choice(found[-3:] if self.chance(0.4) else found))
        return self.used[-1]

    def part(self, term):
        """An element or a field."""
        type = term.type
        if isinstance(type, Struct):
            name = self.random.choice(list(type.fields))
            return Term(f"{term}[{name!r}]", type.fields[name])
        constant = self.random.randrange(-type.length, type.length)
        index = self.index(type.length) if self.depth < 3 and self.chance(0.5) else constant
        return Term(f"{term}[{index}]", type.element)

    def signal(self):
        if self.chance(0.04):
            type = self.integer_type()
            return Term(f"{type}.const({value_of(self.random, type)})", type)
        self.depth += 1
        term = self.operation() if self.depth < 3 and self.chance(0.15) else self.pick()
        while not isinstance(term.type, Integer):
            term = self.part(term)
        self.depth -= 1
        return term

    def operand(self):
        if not self.chance(0.2):
            return self.signal()
        value = value_of(self.random, self.integer_type())
        return inferred(f"({value})" if value < 0 else str(value), min(value, 0), max(value, 0))

    def declared(self):
        term = self.signal()
        return term if term.declared else self.resized(term, self.integer_type())

    def resized(self, term, type):
        return Term(f"{term}.{'saturate' if self.chance(0.15) else 'wrap'}({type})", type)

    def unsigned(self, most=MAX_WIDTH):
        term = self.signal()
        if term.type.signed or term.type.width > most or self.chance(0.3):
            return self.resized(term, UInt(self.random.randint(1, min(most, 8))))
        return term

    def index(self, length):
        """Mostly in range."""
        if self.chance(0.15):
            return self.signal()
        return self.resized(self.signal(), UInt((length - self.chance(0.7)).bit_length()))

    def condition(self):
        if self.chance(0.5):
            return Term(f"{self.signal()}[{self.random.randrange(2)}]", Bit)
        return (self.chance(0.5) and self.pick(lambda term: term.type == Bit)) or self.comparison()

    def fitting(self, type):
        """An expression that can drive this type."""
        if isinstance(type, Integer):
            term = self.signal()
            return term if holds(type, term.type) else self.resized(term, type)
        if self.chance(0.4) and (same := self.pick(lambda term: repr(term.type) == repr(type))):
            return same
        if self.chance(0.3):
            return Term(f"{self.signal()}.wrap({UInt(type.width)}).view({type})", type)
        if isinstance(type, Array):
            items = (self.exactly(type.element).text for _ in range(type.length))
            return Term(f"array([{', '.join(items)}])", type)
        fields = (f"{name}={self.fitting(field)}" for name, field in type.fields.items())
        return Term(f"{type}({', '.join(fields)})", type)

    def exactly(self, type):
        return (
            self.resized(self.signal(), type) if isinstance(type, Integer) else self.fitting(type)
        )

    def operation(self):
        """An integer expression of at most MAX_WIDTH bits."""
        term = self.random.choices(list(_OPERATIONS), _OPERATIONS.values())[0](self)
        if term.type.width > MAX_WIDTH or self.chance(0.2):
            return self.resized(term, self.integer_type())
        return term

    def pair(self):
        first = self.signal()
        return self.random.sample([first, first if self.chance(0.04) else self.operand()], 2)

    def arithmetic(self):
        a, b = self.pair()
        symbol = self.random.choice(("+", "+", "-", "-", "*", "*", "//", "%"))
        x, y = (max(-term.type.lo, term.type.hi) for term in (a, b))
        most = {"*": x * y, "//": x, "%": y}.get(symbol, x + y)
        signed = symbol == "-" or a.type.signed or b.type.signed
        return inferred(f"({a} {symbol} {b})", -most * signed, most)

    def bitwise(self):
        a, b = self.pair()
        return either(f"({a} {self.random.choice('&|^')} {b})", a, b)

    def chain(self):
        """Long enough to become a tree."""
        symbols = self.random.choice(("+", "+-", "+-", "&", "|", "^"))
        terms = [self.signal(), *(self.operand() for _ in range(self.random.randint(2, 5)))]
        text = terms[0].text
        for term in terms[1:]:
            text = f"({text} {self.random.choice(symbols)} {term})"
            if self.chance(0.15):
                terms.append(self.resized(text, self.integer_type()))
                text = terms[-1].text
        return Term(text, SInt(max(term.type.width for term in terms) + 4), False)

    def comparison(self):
        a, b = self.pair()
        return Term(f"({a} {self.random.choice(('==', '!=', '<', '<=', '>', '>='))} {b})", Bit)

    def shift(self):
        a = self.signal()
        constant = self.random.randint(0, a.type.width + 2)
        if self.chance(0.6):
            return Term(
                f"({a} >> {self.unsigned() if self.chance(0.6) else constant})", a.type, False
            )
        amount = self.unsigned(5) if self.chance(0.6) else constant
        most = amount.type.hi if isinstance(amount, Term) else amount
        return inferred(f"({a} << {amount})", a.type.lo << most, a.type.hi << most)

    def within_type(self):
        a = self.declared()
        amount = self.unsigned() if self.chance(0.5) else self.random.randint(0, a.type.width + 2)
        method = self.random.choice(("shl", "rotl", "rotr"))
        return Term(f"(~{a})" if self.chance(0.35) else f"{a}.{method}({amount})", a.type)

    def unary(self):
        a = self.signal()
        exponent = self.random.randint(0, 5 if a.type.width < 20 else 2)
        text = self.random.choice((f"(-{a})", f"abs({a})", f"({a} ** {exponent})"))
        return Term(text, SInt(a.type.width * max(exponent, 1) + 2), False)

    def reduction(self):
        a = self.declared()
        method = self.random.choice(("any", "all", "parity", "popcount", "leading_zeros"))
        if method in ("popcount", "leading_zeros"):
            return inferred(f"{a}.{method}()", 0, a.type.width)
        return Term(f"{a}.{method}()", Bit)

    def bits(self):
        a = self.signal()
        width = a.type.width
        if self.chance(0.15):
            return Term(f"{a}[{self.unsigned()}]", Bit)
        if a.declared and width and self.chance(0.2):
            count = self.random.randint(1, width)
            return Term(f"{a}[{-count}:]", UInt(count))
        low, high = sorted(self.random.sample(range(width + 3), 2))
        return Term(f"{a}[{low}:{high}]", UInt(high - low))

    def joined(self):
        parts = [self.declared() for _ in range(self.random.randint(1, 3))]
        parts += [self.bits() if self.chance(0.7) else self.pick(lambda term: term.declared)]
        self.random.shuffle(parts)
        width = sum(part.type.width for part in parts)
        text = f"concat({', '.join(map(str, parts))})"
        return (
            Term(f"{text}.view({SInt(width)})", SInt(width))
            if self.chance(0.3)
            else Term(text, UInt(width))
        )

    def choice(self):
        terms = [self.operand(), self.operand()]
        if self.chance(0.6):
            return either(f"mux({self.condition()}, {terms[0]}, {terms[1]})", *terms)
        terms += [self.operand() for _ in range(self.random.randint(0, 3))]
        listed = ", ".join(map(str, terms))
        if self.chance(0.5):
            text = f"array([{listed}])[{self.index(len(terms))}]"
        else:
            text = f"{self.random.choice(('minimum', 'maximum'))}({listed})"
        return either(text, *terms)._replace(declared=False)

    def aggregate(self):
        """An array or a struct, or sometimes what is left of one."""
        a = self.pick(lambda term: not isinstance(term.type, Integer))
        if a is None or self.chance(0.3):
            return self.fitting(self.any_type(1))
        if self.chance(0.3):
            return Term(f"mux({self.condition()}, {a}, {self.fitting(a.type)})", a.type)
        if not isinstance(a.type, Array) or not isinstance(a.type.element, Integer):
            return self.part(a)
        other = self.signal() if self.chance(0.5) else self.fitting(a.type)
        type = self.integer_type()
        text = f"{type}.wrap({a}[::-1] {self.random.choice('+-*^')} {other})"
        return Term(text, Array(type, a.type.length))


_OPERATIONS = {
    Expressions.arithmetic: 8,
    Expressions.bitwise: 3,
    Expressions.chain: 1,
    Expressions.comparison: 2,
    Expressions.shift: 3,
    Expressions.within_type: 2,
    Expressions.unary: 1.5,
    Expressions.reduction: 1.5,
    Expressions.bits: 3,
    Expressions.joined: 1.5,
    Expressions.choice: 3,
}
