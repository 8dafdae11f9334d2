"""Random loops: their heads, and those whose order, rounding or end the language fixes."""

from kernel_text import Statement
from loop_text import loop_parts, random_form
from random_calls import EXTREMES
from random_values import FLOATS, HALVES, INTEGERS, has_signed_zeros, spelled_integer
from random_writes import Writes

RANGES = ["{}"] * 16 + [
    "1:{}-1",
    "1:{}",
    "{}-1",
    "0:{}:2",
    "{}-1:-1:-1",
    "{}/3:{}",
    "1:{}:w",
    "{}-1:-1:-w",
]
COUNTS = ["0;{0} < {1};{0}++"] * 3 + ["1;{0} <= {1} - 1;{0} += 3", "{1} - 1;{0} >= 0;{0}--"]
COUNTS += ["{1} - 1;{0} > 0;{0} -= 2"]
RUNAWAYS = [
    "while ({k} < {top}) {{ {body} {k}++; }}",
    "for (; {k} < {top}; {k}++) {{ {body} }}",
    "for (; {k} <= {top}; {k} += 3) {{ {body} }}",
    "do {{ {body} }} while (++{k} < {top});",
    "while (true) {{ {body} {k}++; }}",
]


class Loops(Writes):
    def range(self, extent):
        return self.pick(RANGES).replace("{}", extent)

    def loop_scope(self, scope, extent, **changes):
        self.kernel.nests.append([*scope.nest, extent])
        return scope.inner(
            nest=self.kernel.nests[-1], loops=scope.loops + 1, can_break=True, **changes
        )

    def loop_head(self, scope, form=None):
        name = self.name("l")
        if form is None:
            form = 0 if self.usually() and self.chance(0.7) else self.random.randrange(9)
        if form > 6:
            inner = self.loop_scope(scope, "4", offsets=[*scope.offsets, name])
            return f"for ({name} in -1:{self.pick('23')})", inner
        extent = self.pick(["q"] * 8 + ["w", "3", self.pick(list(self.axes.values()))])
        extent = self.pick("w2345") if "q" in scope.nest else extent
        inner = self.loop_scope(scope, extent, indices=scope.indices | {name: extent})
        if form == 2:
            edge = f"min({self.pick(list(self.axes))}, {extent})"
            return f"for ({name} in {self.pick([edge, f'{edge}:{extent}'])})", inner
        if form in (1, 3) and extent == "q":
            row, starts = self.pick(list(self.axes)), ["int32", "int64"]
            array = self.input(self.pick(starts), [f"{self.axes[row]}+1"], contents="up to q")
            return f"for ({name} in {array.element([row])}:{array.element([f'{row} + 1'])})", inner
        if form == 4:
            return f"for ({name} in mod({self.integer(scope, 0)}, {extent} + 1))", inner
        if form in (5, 6):
            test = f" && {self.condition(scope)}" if form == 5 else ""
            kind = self.pick(["int32", "int64"])
            start, goes_on, step = self.pick(COUNTS).format(name, extent).split(";")
            return f"for ({kind} {name} = {start}; {goes_on}{test}; {step})", inner
        return f"for ({name} in {self.range(extent)})", inner

    def any_loop(self, scope):
        """Gives an empty loop of any form, which may have an exit, and the scope of its body."""
        if self.chance(0.4):
            head, inner = self.loop_head(scope)
            loop, word = Statement(head, []), self.pick(["break", "continue", "return"])
        else:
            name, extent = self.name("l"), self.pick("w35" if "q" in scope.nest else "qqqqw")
            inner = self.loop_scope(scope, extent, indices=scope.indices | {name: extent})
            word = self.pick(["break", "continue", "return"])
            form = random_form(self.random, word == "continue")
            self.rangeless |= {name} if form in ("while", "do") else set()
            head, tail = loop_parts(form, name, extent)
            loop = Statement(head, [], tail)
        if self.chance(0.3):
            late = f"{list(inner.indices)[-1]} > {self.pick([0, 20, 100])}"
            loop.body.append(Statement(f"if ({late} && {self.condition(inner)}) {word};"))
        return loop, inner

    def loop_nest(self, scope):
        """Gives a block with up to two loops, and the block and the scope inside the last."""
        outermost = block = []
        for _ in range(min(self.pick([1, 1, 2]), 2 - scope.loops)):
            loop, scope = self.any_loop(scope)
            block.append(loop)
            block = loop.body
        return outermost, block, scope

    def in_func(self, scope, block):
        passed = dict.fromkeys([*scope.indices, *scope.offsets], "int64 ")
        passed |= {name: f"{dtype} &" for name, dtype in scope.locals.items()}
        return [Statement(self.name("f"), block, "", passed)]

    def fold(self, scope, dtype, start, update, **traits):
        """Loops that do nothing with a local, or an own element, but `update(target, scope)`."""
        nest, body, inner = self.loop_nest(scope)
        if self.chance(0.5):
            # The order and the rounding are fixed only where items are proved not to meet.
            owner = self.pick([scope, inner])
            array, target, _ = self.own_element(owner, dtype, proved=True, **traits)
            array.suffix, array.in_place = f"= {start}", False
            body.append(Statement(update(target, inner)))
            return self.in_func(scope, nest) if self.chance(0.2) else nest
        name, holder = self.name("v"), scope.inner()
        holder.locals[name] = dtype
        body.append(Statement(update(name, inner)))
        return [
            Statement(f"{dtype} {name} = {start};"),
            *(self.in_func(holder, nest) if self.chance(0.2) else nest),
            Statement(f"{self.own_element(scope, dtype, **traits)[1]} = {name};"),
        ]

    def half_sum(self, scope):
        """Its terms are so large that a few dozen, if rounded in turn, give another sum."""

        def update(target, inner):
            return f"{target} {self.pick('+++-')}= {self.real(inner, 0)} + 41;"

        return self.fold(scope, self.pick(HALVES), self.pick("003"), update)

    def product(self, scope):
        """Another grouping would overflow or, which only `@strict` rules out, round differently."""
        wild, tame = ("wild", "near 1") if self.strict else ("wild powers of 2", "powers of 2")
        dtype, contents = self.pick(FLOATS), self.pick([wild, tame, tame])
        self.needs_exact_math = True

        def update(target, inner):
            factor = self.load(inner, [dtype], contents) if self.chance(0.8) else "1e30"
            return f"{target} *= {factor};"

        return self.fold(scope, dtype, self.pick("0113"), update, signed_zeros=True)

    def first_extremum(self, scope):
        """An `if` says which of two equal values stays, so a zero has a known sign."""
        dtype, test = self.pick(FLOATS), self.pick(["<", "<", ">", ">", "<=", ">="])
        self.needs_exact_math = True

        def update(target, inner):
            key = "-" * (">" in test) + self.load(inner, [dtype], "often zero")
            return f"if ({key} {test} {target}) {target} = {key};"

        start = self.pick(["0.0", "-0.0", "inf" if "<" in test else "-inf"])
        return self.fold(scope, dtype, start, update, signed_zeros=True)

    def strict_sum(self, scope):
        """Its terms cancel. Data may choose the element, among those that only this item has."""
        dtype = self.pick(FLOATS)
        self.needs_exact_math = True

        def update(target, inner):
            return f"{target} += {self.load(inner, [dtype], 'cancelling')};"

        if self.chance(0.4):
            return self.fold(scope, dtype, "0", update)
        nest, body, inner = self.loop_nest(scope)
        (*outer, last), (*dims, extent) = self.axes, self.axes.values()
        place = f"2 * {last} + ({self.load(scope, INTEGERS)} & 1)"
        array = self.output(dtype, [*dims, f"2*{extent}"], "= 0")
        body.append(Statement(update(array.element([*outer, place]), inner)))
        return nest

    def ordered_fold(self, scope):
        kinds = [self.half_sum, self.half_sum, self.product, self.first_extremum]
        return self.pick(kinds + [self.strict_sum] * (4 * self.strict))(scope)

    def wild_loop(self, scope, dtype):
        name, (head, inner) = self.name("v"), self.loop_head(scope)
        value = self.wild(inner, 1)
        steps = [f"{name} = {pick}({name}, {value});" for pick in ["min", "max", "fmin", "fmax"]]
        steps += [f"{{ {dtype} e = {value}; if (e > {name}) {name} = e; }}"] * 2
        steps += [f"{name} += {value};"] * (6 * self.strict)
        start, step = self.pick(["0", "-inf", "inf", self.wild(scope, 0)]), self.pick(steps)
        target = self.own_element(scope, dtype, signed_zeros=has_signed_zeros(step))[1]
        return [
            Statement(f"{dtype} {name} = {start};"),
            Statement(head, [Statement(step)]),
            Statement(f"{target} = {name};"),
        ]

    # Loops that would run for years. Each is one statement, so that shrinking keeps its exit.

    def extreme(self, scope):
        if self.chance(0.3):
            return spelled_integer(self.pick(EXTREMES))
        names = self.some(scope.indices, self.pick([0, 0, 0.5]))
        dims = [scope.indices[name] for name in names]
        return self.input("int64", dims, contents="extreme").element(names)

    def extreme_range(self, scope):
        name, count, counter = self.name("v"), self.name("c"), self.name("l")
        step = self.pick(["1", "-1", "-1", "3", "-2", None]) or f"({self.extreme(scope)} | 1)"
        self.kernel.nests.append([*scope.nest, "4"])
        text = f"int64 {name} = 0; int32 {count} = 0; "
        text += f"for ({counter} in {self.extreme(scope)}:{self.extreme(scope)}:{step}) "
        text += f"{{ {name} = 3 * {name} + {counter} + 1; if (++{count} == 4) break; }} "
        return [Statement(f"{text}{self.own_element(scope, 'int64')[1]} = {name};")]

    def nested_bounds(self, scope):
        """An outer loop that is too long for the checks in an inner one, unless that is empty."""
        name, outer, inner = self.name("v"), self.name("l"), self.name("l")
        names = self.some(scope.indices, 0.5)
        dims = [scope.indices[index] for index in names]
        first, second = (self.input("int32", dims, contents="up to q").element(names) for _ in "ab")
        row = self.input("int32", ["q"])
        top = f"{first} + {self.pick('0225')}"
        count = self.pick([f"({top} <= q ? 2 : 0)"] * 3 + [f"{second} % 3", f"{second} + 1"])
        places = [outer, f"{outer} + {inner} - {inner} % 3", f"q - 1 - {outer}", inner]
        bodies = [f"{name} += {row.element([place])};" for place in places]
        bodies += [f"assert({outer} {test}); {name} += {inner};" for test in ["< q", "<= q - 1"]]
        self.kernel.nests.append([*scope.nest, "q", "q"])
        text = f"int64 {name} = 0; for ({outer} in {top}) {{ {name} = 3 * {name} + 1; "
        text += f"for ({inner} in {count}) {{ {self.pick(bodies)} }} }} "
        return [Statement(f"{text}{self.own_element(scope, 'int64')[1]} = {name};")]

    def runaway(self, scope):
        """Searches a row, up to a huge bound. Past the row's end, only a failure stops it."""
        self.may_fail = True
        if self.chance(0.4):
            return self.nested_bounds(scope)
        counter, names = self.name("l"), self.some(scope.indices, 0.3)
        row = self.input(self.pick(["int32", "float32"]), [*map(scope.indices.get, names), "q"])
        place = self.pick(["{}", "{} + 1", "{} + 1", "2 * {}", "q - 1 - {}", "min({}, q - 1)"])
        key = row.element([*names, place.format(counter)])
        body = f"assert({counter} < q + 2); " * place.startswith("min")
        body += f"if ({key} == {self.pick([2, 77, 77])}) break;"
        top = self.pick([str(2**50), None, None]) or self.huge_input()
        self.kernel.nests.append([*scope.nest, "w" if "q" in scope.nest else "q"])
        text = self.pick(RUNAWAYS).format(k=counter, top=top, body=body)
        target = self.own_element(scope, "int64")[1]
        return [Statement(f"int64 {counter} = 0; {text} {target} = {counter};")]

    def huge_input(self):
        return self.input("int64", [], contents="huge").element([])
