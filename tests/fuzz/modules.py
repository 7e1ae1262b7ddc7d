"""Random modules: state, drives, stages, domains and hierarchy around random expressions."""

from dataclasses import replace
from itertools import count, pairwise
from random import Random
from textwrap import indent

from tests.fuzz.clocks import SEVERAL
from tests.fuzz.expressions import Expressions, Term, value_of
from tests.fuzz.plain import Array, Bit, Integer, Struct, UInt
from tests.fuzz.source import Source


def generate(seed, domains=False, sharing=False):
    """The design with this number. Its own ports are integers.

    With `domains` it is for a batch that has several, and so has no stages. With `sharing` it has
    sums of products, and operations and instances that repeat.
    """
    random = Random(seed)
    wide, name = random.choice((0, 0, 0.1, 0.1, 0.5)), f"Fuzz{seed}"
    if sharing:
        return _Repetitive(random, wide / 2, name, 0).source()
    if not domains:
        return _Module(random, wide, name, 0).source()
    bound = random.choices(list(SEVERAL.domains), k=random.choice((1, 2, 2, 2, 3, 3)))
    outer = [SEVERAL.domains[domain] for domain in bound]
    return replace(_Module(random, wide, name, 0, outer).source(), bound=tuple(bound))


class _Module(Expressions):
    def __init__(self, random, wide, name, level, outer=()):
        """`outer` has the options of the domain that each of its own will be bound to."""
        super().__init__(random, wide)
        self.name, self.level = name, level
        self.numbers = count()
        self.statements, self.children, self.deferred = [], [], []
        self.open = {}
        """The registers and memories that may still be driven or read, with their types."""
        self.sources = {}
        """For each variable, those it depends on directly."""
        self.staged, self.may_stage = False, not outer
        declares = len(outer) > 1 or (outer and self.chance(0.6))
        self.domains = {self.fresh("k"): self.options(options) for options in outer if declares}
        self.sides = {domain: ([], {}) for domain in self.domains or [None]}
        """For each domain, its `terms` and what is `open` in it."""
        self.homes = {}

    def options(self, outer):
        options = {"asynchronous": True} if self.chance(0.25) else {}
        options |= {"reset_n": self.fresh("n")} if self.chance(0.3) else {}
        return options | ({"falling": True} if outer.get("falling") and self.chance(0.5) else {})

    def enter(self, domain):
        self.domain, (self.terms, self.open) = domain, self.sides[domain]

    def source(self):
        inputs = []
        for domain in self.sides:
            self.enter(domain)
            for _ in range(self.random.randint(1 + (len(self.sides) == 1), 3)):
                inputs.append((self.fresh("a"), self.port_type()))
                self.terms.append(Term(f"self.{inputs[-1][0]}", inputs[-1][1]))
        stateful = self.chance(0.7) or not self.may_stage
        actions = {a: weight for a, (weight, state) in _ACTIONS.items() if stateful or not state}
        actions |= self.further_actions()
        actions[_Module.cross] = 7 * (len(self.sides) > 1)
        for _ in range(self.random.randint(2, 4 if self.level else 10) + 2 * len(self.domains)):
            self.enter(self.random.choice(list(self.sides)))
            self.act(self.random.choices(list(actions), actions.values())[0])
        outputs, scalars = [], []
        for domain in self.sides:
            self.enter(domain)
            while self.open:
                self.close()
        self.statements += self.deferred
        for domain in self.sides:
            self.enter(domain)
            outputs += [self.output(term) for term in self.unused()]
            made = (t for t in self.terms if t.text in self.sources)
            scalars += [(t.text, t.type) for t in made if isinstance(t.type, Integer)]
        parts = inputs, outputs, self.statements, self.children, scalars
        return Source(self.name, *map(tuple, parts), self.domains, self.homes)

    def further_actions(self):
        return {}

    def copies(self):
        """How many instances to place of one module."""
        return 1 + self.chance(0.2)

    def act(self, action):
        """Puts what the action makes in the current domain, and sometimes under a `reset_when`."""
        self.used, first = [], len(self.statements)
        heads = [f"self.{self.domain}"] * bool(self.domain)
        self.clearing = action in _CLEARED and self.chance(0.2)
        heads += [f"reset_when({self.condition()})"] if self.clearing else []
        action(self)
        for index in range(first, len(self.statements)) if heads else ():
            self.statements[index] = _block(", ".join(heads), self.statements[index])

    def port_type(self):
        return self.any_type() if self.level else self.integer_type()

    def fresh(self, letter):
        name = f"{letter}{next(self.numbers)}"
        if letter not in "kn":
            self.homes[name] = self.domain
        return name

    def depend(self, name):
        self.sources.setdefault(name, set()).update(term.text for term in self.used)

    def assign(self, term, letter="v"):
        name = self.fresh(letter)
        suffix = f".named({name!r})" if self.chance(0.1) else ""
        self.statements.append(f"{name} = {term}{suffix}")
        self.depend(name)
        self.terms.append(term._replace(text=name))
        return self.terms[-1]

    def unused(self):
        """The variables that only an output would keep alive."""
        needed = set().union(*(used - {name} for name, used in self.sources.items()))
        return [t for t in self.terms[:-1] if t.text in self.sources.keys() - needed] + self.terms[
            -1:
        ]

    def output(self, term):
        name = self.fresh("y")
        if not isinstance(term.type, Integer) and not self.level:
            term = Term(f"{term}.view({UInt(term.type.width)})", UInt(term.type.width))
        elif isinstance(term.type, Integer) and self.chance(0.3):
            term = self.resized(term, self.integer_type())
        self.statements.append(f"self.{name}.drive({term})")
        if self.chance(0.1):
            self.statements.append(
                self.branches(lambda: self.drive(Term(f"self.{name}", term.type)))
            )
        return name, term.type

    def may_loop(self):
        """Whether what was just used could come to be in a feedback loop."""
        seen, pending = set(), [term.text for term in self.used]
        while pending:
            if (name := pending.pop().partition("[")[0]) not in seen:
                seen.add(name)
                pending += self.sources.get(name, ())
        return not seen.isdisjoint(self.open)

    def compute(self):
        self.assign(self.aggregate() if self.chance(0.15) else self.operation())

    def stage(self):
        term = self.operation() if self.chance(0.6) else self.pick()
        late = self.may_stage and not self.may_loop()
        self.staged |= late
        self.assign(term._replace(text=f"stage({term})") if late else term)

    def delay(self):
        term = self.operation() if self.chance(0.5) else self.pick()
        if not term.declared:  # it may have kept a type after all, which `init` would have to fit
            term = term._replace(text=f"({term} + 0)")
        init = value_of(self.random, term.type)
        options = [str(self.random.choice((0, 1, 1, 1, 2, 3)))]
        options += [f"init={init}"] * self.chance(0.5)
        options += [f"enable={self.condition()}"] if self.chance(0.4) else []
        self.assign(term._replace(text=f"delay({term}, {', '.join(options)})"))

    def cross(self):
        """Takes a value, a registered bit or a memory's word from another domain."""
        sink = self.domain
        self.enter(self.random.choice([domain for domain in self.sides if domain != sink]))
        source, memories = self.domain, [m for m in self.open.items() if m[0][0] == "m"]
        if memories and self.chance(0.7):
            name, (type, depth) = self.random.choice(memories)
            self.enter(sink)
            term = Term(f"crossing({name}[{self.address(depth)}])", type)
        elif self.chance(0.3):
            bit = self.assign(Term(f"delay({self.condition()}.wrap(UInt(1)))", Bit))
            self.statements[-1] = _block(f"self.{source}", self.statements[-1])
            options = f"{self.random.randint(2, 3)}, init={self.random.randrange(2)}"
            term = Term(f"synchronize({bit}, {options})", Bit)
        else:
            term = self.pick()
            term = term._replace(text=f"crossing({term})")
        self.enter(sink)
        self.assign(term)

    def register(self):
        type = self.any_type()
        init = f", init={value_of(self.random, type)}" * self.chance(0.6)
        self.open[self.assign(Term(f"Reg({type}{init})", type), "r").text] = type

    def memory(self):
        type, depth = self.any_type(0.4), self.random.choice((1, 2, 3, 4, 5, 8, 13, 70))
        words = [value_of(self.random, type) for _ in range(self.random.randint(0, min(depth, 9)))]
        name = self.fresh("m")
        self.statements.append(f"{name} = Memory({type}, {depth}{f', init={words}' * bool(words)})")
        self.open[name] = Array(type, depth)
        self.read(name)

    def read(self, name=None):
        name = name or next((name for name in self.open if name[0] == "m"), None)
        if name:
            type, depth = self.open[name]
            address = self.address(depth)
            self.depend(name)
            self.used.append(Term(name, None))
            self.assign(Term(f"{name}[{address}]", type))

    def address(self, depth):
        return self.random.randint(0, depth) if self.chance(0.15) else self.index(min(depth, 15))

    def close(self):
        """Drives a register or writes a memory, after which a stage may follow it."""
        if not self.open:
            return
        name = self.random.choice(list(self.open))
        type = self.open.pop(name)
        self.used = []

        def write():
            parts = [self.address(type.length), self.fitting(type.element)]
            if isinstance(type.element, Array) and self.chance(0.7):
                length = type.element.length
                parts.append(self.exactly(self.random.choice((UInt(length), Array(Bit, length)))))
            return f"{name}.write({', '.join(map(str, parts))})"

        statement = write if name[0] == "m" else lambda: self.drive(Term(name, type))
        made = [statement()] if self.chance(0.5) else []
        made += [self.branches(statement)] if self.chance(0.4 if made else 0.9) else []
        if not made and name[0] != "m":
            made = [f"{name}.drive({name})"]  # one that nothing drives is an error
        self.statements += made
        self.depend(name)

    def drive(self, target):
        """A drive of all of a target, or of a part."""
        while not isinstance(target.type, Integer) and self.chance(0.6):
            part = self.part(target)
            target = part if part.type.width else target  # a drive of no bits drives nothing
        if isinstance(target.type, Integer) and target.type.width and self.chance(0.3):
            low, high = sorted(self.random.sample(range(target.type.width + 1), 2))
            if target.type.width < 10 and self.chance(0.3):
                target = Term(f"{target}[{self.unsigned()}]", Bit)
            else:
                target = Term(f"{target}[{low}:{high}]", UInt(high - low))
        return f"{target}.drive({self.fitting(target.type)})"

    def branches(self, statement, complete=False):
        subject, heads = self.cases(complete) if self.chance(0.35) else (None, self.whens(complete))
        bodies = [
            self.branches(statement, complete) if self.chance(0.15) else statement() for _ in heads
        ]
        if self.chance(0.15):
            bodies[0] += "\n" + statement()
        text = "\n".join(map(_block, heads, bodies))
        return _block(f"switch({subject})", text) if subject else text

    def whens(self, complete):
        heads = [f"when({self.condition()})"]
        heads += [f"elsewhen({self.condition()})"] if self.chance(0.3) else []
        return heads + ["otherwise()"] * (complete or self.chance(0.3))

    def cases(self, complete):
        """What to switch on, and its cases. They may have every value, with no default."""
        type = Integer(self.random.choice((1, 2, 2, 3, 3, 4, 9, 70)), self.chance(0.3))
        values = list(
            dict.fromkeys(value_of(self.random, type) for _ in range(type.width % 10 + 4))
        )
        count = self.random.randint(1, min(len(values), 4))
        heads = [f"case({', '.join(map(str, values[n::count]))})" for n in range(count)]
        has_all = len(values) == 1 << type.width
        heads += ["default()"] * ((complete and not has_all) or self.chance(0.3))
        return self.resized(self.signal(), type), heads

    def wire(self):
        """Its drives come at the end of the body, but read only what is there by now."""
        type, name = self.any_type(), self.fresh("w")
        self.statements.append(f"{name} = Wire({type})")
        if self.chance(0.3):
            made = [self.branches(lambda: f"{name}.drive({self.fitting(type)})", complete=True)]
        else:
            made, before = [], list(self.terms)
            for piece in self.pieces(Term(name, type)):
                made.append(f"{piece}.drive({self.fitting(piece.type)})")
                self.terms.append(piece)  # so a piece may come from others: a loop only by word
            self.terms = before
            self.random.shuffle(made)
        if self.chance(0.3):
            made.append(self.branches(lambda: self.drive(Term(name, type))))
        self.deferred += made
        self.depend(name)
        self.terms.append(Term(name, type))

    def pieces(self, whole):
        type = whole.type
        if isinstance(type, Array):
            pieces = [Term(f"{whole}[{i}]", type.element) for i in range(type.length)]
        elif isinstance(type, Struct):
            pieces = [Term(f"{whole}[{name!r}]", field) for name, field in type.fields.items()]
        else:
            cuts = {0, type.width, *self.random.choices(range(type.width + 1), k=2)}
            pieces = [Term(f"{whole}[{a}:{b}]", UInt(b - a)) for a, b in pairwise(sorted(cuts))]
        return self.random.sample(pieces, len(pieces))

    def require(self):
        holds = f"({self.condition()} | {self.condition()})"
        statement = f"require({holds}, '{self.name} {next(self.numbers)}')"
        if self.chance(0.5):
            statement = f"with when({self.condition()}):\n    {statement}"
        self.statements.append(statement)

    def instance(self):
        if self.level == 2:
            return
        own, name = self.domain, f"{self.name}_{next(self.numbers)}"
        bound = [own]
        if len(self.sides) > 1 and not self.clearing and self.chance(0.6):
            bound = self.random.choices(list(self.sides), k=2)
        outer = [] if self.may_stage else [self.domains.get(domain, {}) for domain in bound]
        child = self.__class__(self.random, self.wide, name, self.level + 1, outer)
        source, homes = child.source(), dict(zip(child.sides, bound))
        for _ in range(self.copies()):
            inputs = [f"{inner}=self.{homes[inner]}" for inner in child.sides if len(bound) > 1]
            for port, type in source.inputs:
                self.enter(homes[source.homes[port]])
                inputs.append(f"{port}={self.fitting(type)}")
            if child.staged and self.may_loop():
                return
            self.staged |= child.staged
            self.children += [source] * (source not in self.children)
            name = self.fresh("u")
            self.statements.append(f"{name} = instance({source.name}(), {', '.join(inputs)})")
            for port, type in source.outputs[-1 - len(bound) :]:
                self.enter(homes[source.homes[port]])
                self.assign(Term(f"{name}.{port}", type))


class _Repetitive(_Module):
    def further_actions(self):
        return {_Repetitive.sums: 7, _Repetitive.alike: 3, _Module.instance: 3, _Module.register: 3}

    def copies(self):
        return self.random.randint(1, 4)

    def sums(self):
        """Rows of products with the same values, perhaps sharing partial sums."""
        random = self.random
        columns = [self.signal() for _ in range(random.randint(1, 7))]
        variable, bits = random.choice((0, 0, 0.3, 1)), random.choice((1, 3, 9))
        for _ in range(random.randint(1, 5)):
            text = str(random.choice((0, random.randint(-99, 99))))
            for column in columns:
                factor = (
                    self.signal()
                    if self.chance(variable)
                    else random.randint(-1 << bits, 1 << bits)
                )
                term = f"({column}) * ({factor})" + random.choice(("", "", "", " * 4", " * 3"))
                text = f"({text} {random.choice('++-')} {term})"
                text += f".wrap({self.integer_type()})" * self.chance(0.05)
            type = Integer(random.choice((5, 12, 24, 40)), self.chance(0.7))
            row = self.assign(Term(f"{text}.wrap({type})", type))
            columns += [row] * self.chance(0.15)

    def alike(self):
        """The same costly operation on several values."""
        form = self.random.choice(("{} // {}", "{} % {}", "{} >> {}", "{} << {}", "{} + 77 + {}"))
        for _ in range(self.random.randint(2, 5)):
            type = Integer(self.random.randint(8, 32), self.chance(0.5))
            text = form.format(self.resized(self.signal(), type), self.unsigned(5))
            self.assign(Term(f"({text}).wrap({type})", type))


def _block(head, body):
    return f"with {head}:\n{indent(body, '    ')}"


_CLEARED = _Module.delay, _Module.register, _Module.memory, _Module.instance, _Module.require
_ACTIONS = {  # how often, and whether it makes state
    _Module.compute: (10, False),
    _Module.wire: (1.5, False),
    _Module.instance: (1, False),
    _Module.require: (0.5, False),
    _Module.stage: (2, True),
    _Module.delay: (2, True),
    _Module.register: (2, True),
    _Module.memory: (1, True),
    _Module.read: (1, True),
    _Module.close: (2, True),
}
