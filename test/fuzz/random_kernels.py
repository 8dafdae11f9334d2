"""Makes random kernels whose results are the same in any order of their items and sums."""

from kernel_text import Listing, Statement
from random_loops import COUNTS, Loops
from random_values import FLOATS, HALVES, INTEGERS, Rough, Scope, has_signed_zeros, kind_of
from random_writes import COMPUTED, STORED, product

EPSILON = {"float32": 2.0**-23, "float64": 2.0**-52}


def tolerance_of(term, dtype, count):
    """A sum of N terms, each off by e and at most s, is off by N * (e + N * s) in any order. Both
    the device and the reference may be."""
    return f"{2 * EPSILON[dtype]} * {count} * ({term.error} + {count} * {term.size})"


class Generator(Loops):
    # Floats that round.

    def wild_values(self, scope):
        dtype, form = self.pick(FLOATS * 2 + HALVES), self.random.randrange(3)
        if form == 0:
            dtype, value = self.pick([dtype, dtype, self.pick(STORED)]), self.wild(scope, 2)
            target = self.own_element(scope, dtype, signed_zeros=has_signed_zeros(value))[1]
            return [Statement(f"{target} = {value};")]
        if form == 1 or scope.loops == 2:
            array = self.output(
                dtype, self.shared_dims(scope), self.pick(["= 0", "= -inf", "= inf"])
            )
            target = self.shared_element(scope, array)
            return [
                Statement(f"atomic{self.pick(['Min', 'Max'])}({target}, {self.wild(scope, 1)});")
            ]
        return self.wild_loop(scope, dtype)

    def rough_values(self, scope):
        dtype, form = self.pick(FLOATS), self.random.randrange(3)
        head, inner = self.loop_head(scope) if form == 1 and scope.loops < 2 else ("", scope)
        term = self.rough(inner, dtype, self.pick([1, 2, 2, 3]))
        count = product(scope.nest if form == 0 else inner.nest[len(scope.nest) :])
        tolerance = tolerance_of(term, dtype, count)
        if form == 0:
            array = self.output(dtype, self.shared_dims(scope), "= 0", tolerance=tolerance)
            return [Statement(f"{self.shared_element(scope, array)} += {term.text};")]
        name, target = self.name("v"), self.own_element(scope, dtype, tolerance=tolerance)[1]
        sum_up = Statement(head, [Statement(f"{name} += {term.text};")])
        block = [Statement(f"{dtype} {name} = 0;"), sum_up, Statement(f"{target} = {name};")]
        if head and self.chance(0.5):  # The same terms again, as in a softmax.
            row = self.output(dtype, list(inner.indices.values()), tolerance=tolerance)
            block.append(
                Statement(head, [Statement(f"{row.element(inner.indices)} = {term.text};")])
            )
        return block

    # Control flow.

    def branch(self, scope):
        head = Statement(f"if ({self.condition(scope)})", self.block(scope.inner(), 2))
        return (
            [head, Statement("else", self.block(scope.inner(), 1))] if self.chance(0.35) else [head]
        )

    def either_store(self, scope):
        dtype = self.dtype(STORED)
        target = self.own_element(scope, dtype)[1]
        return [
            Statement(head, [Statement(f"{target} = {self.value(scope, dtype)};")])
            for head in (f"if ({self.condition(scope)})", "else")
        ]

    def switch(self, scope):
        cases = []
        for label in self.random.sample(
            ["case 0:", "case 1: case 3:", "default:"], self.pick([2, 3])
        ):
            body = self.pick([self.assign, self.store, self.accumulate])(scope.inner())
            cases.append(Statement(label, body, " break;" if self.chance(0.7) else ""))
        return [Statement(f"switch ({self.integer(scope, 1)} & 3)", cases)]

    def leave(self, scope):
        word = self.pick(["break", "continue", "return"] if scope.can_break else ["return"])
        return [Statement(f"if ({self.condition(scope)}) {word};")]

    def check(self, scope):
        name = self.pick(list(scope.indices))
        limit = "30" if self.may_fail else scope.indices[name]
        return [Statement(f"assert({self.condition(scope)} || {name} < {limit});")]

    def call(self, scope):
        return self.in_func(scope, self.block(scope.inner(can_break=False), 2))

    def loop(self, scope):
        if scope.loops == 2:
            return self.assign(scope)
        block = self.declare(scope)
        head, inner = self.loop_head(scope)
        again = inner.inner()
        body = self.pick([self.assign] * 5 + [self.store, self.accumulate, self.loop])(inner)
        body += self.block(inner, 2) if self.chance(0.2 if self.plain else 0.5) else []
        block.append(Statement(head, body))
        if self.chance(0.15):  # A second pass over the same row, as in a softmax.
            block.append(Statement(head, self.pick([self.assign, self.store])(again)))
        return block + (self.store(scope) if self.chance(0.7) else [])

    def open_loop(self, scope):
        if scope.loops == 2:
            return self.assign(scope)
        left, inner = self.name("c"), self.loop_scope(scope, "4")
        block = [*self.declare(scope), Statement(f"int32 {left} = {self.integer(scope, 0)} & 3;")]
        inner.locals = dict(scope.locals)
        body = self.assign(inner) + (self.block(inner, 1) if self.chance(0.5) else [])
        test = f"while ({left}-- > 0)"
        block.append(
            Statement(test, body) if self.chance(0.6) else Statement("do", body, f" {test};")
        )
        return block + self.store(scope)

    def counted_while(self, scope):
        """A loop whose counter outlives it."""
        if scope.loops:
            return self.open_loop(scope)
        name, last, block = self.name("l"), self.name("v"), self.declare(scope)
        start, goes_on, step = self.pick(COUNTS).format(name, "q").split(";")
        inner = self.loop_scope(scope, "q", indices=scope.indices | {name: "q"})
        body = self.assign(inner)
        body += [Statement(f"if ({self.condition(inner)}) break;")] if self.chance(0.4) else []
        # The step is in the tail, so that shrinking cannot make the loop endless.
        head = f"int32 {name} = {start}; while ({goes_on}) {{"
        scope.locals[last] = "int32"
        block += [Statement(head, body, f" {step}; }}"), Statement(f"int32 {last} = {name};")]
        return block + self.store(scope)

    def block(self, scope, most):
        kinds = [self.declare, self.assign, self.store, self.accumulate, self.loop] * 3
        kinds += [self.branch, self.branch, self.branch, self.leave, self.leave, self.append]
        kinds += [self.local_array, self.switch, self.call, self.call, self.open_loop, self.flag]
        kinds += [self.scatter, self.store_in_row, self.either_store, self.counted_while]
        kinds += [self.atomic, self.check, self.wild_values, self.rough_values, self.scratch]
        kinds += [self.ordered_fold, self.ordered_fold, self.extreme_range]
        crowded = len(self.kernel.inputs) + len(self.kernel.outputs) > 8
        count = 0 if crowded else self.random.randint(1, most)
        return [statement for _ in range(count) for statement in self.pick(kinds)(scope)]

    # Shapes of kernel that have plans of their own.

    def stencil(self, scope):
        """Sums neighbours, within a boundary mode, under a test or over a smaller range."""
        array = self.input(self.dtype(FLOATS + HALVES + INTEGERS[:4]), list(self.axes.values()))
        reach = {name: self.pick([0, 1, 1, 2]) for name in self.axes}
        taps = [
            array.element(f"{n} + {self.random.randint(-r, r)}" for n, r in reach.items())
            for _ in range(self.random.randint(2, 9))
        ]
        name, inner = self.name("v"), scope.inner()
        dtype, total = "float32", " + ".join(taps)
        if array.dtype in INTEGERS:
            dtype, total = array.dtype, f"({total}) {self.pick(['/ 9', '>> 2', '% 200', '* 3'])}"
        inner.locals[name] = dtype
        body = [Statement(f"{dtype} {name} = {total};"), *self.store(inner)]
        if self.chance(0.4):
            array.suffix = self.boundary(len(self.axes))
        elif self.chance(0.5) or self.serial or any(a.broadcasts for a in self.kernel.inputs):
            inside = [f"{n} >= {r} && {n} < {self.axes[n]} - {r}" for n, r in reach.items()]
            return [Statement(f"if ({' && '.join(inside)})", body)]
        else:
            self.kernel.axes[-len(reach) :] = [
                f"{n} in {r}:{self.axes[n]}-{r}" for n, r in reach.items()
            ]
        return body

    def contraction(self, scope):
        """A loop with loads that a row of items shares, and others that a column does."""
        name, counter, dtype = self.name("v"), self.name("l"), self.dtype(COMPUTED)
        if self.kernel.needs_long_rows and self.chance(0.6):  # These make the largest tiles.
            dtype = self.pick(["float64", "float64", "int64", "complex64", "complex128"])
        factors = []
        for left_out in list(self.axes)[-2:]:
            indices = {n: e for n, e in self.axes.items() if n != left_out} | {counter: "q"}
            names = self.some(indices, 1)
            stored = self.pick([dtype] * 3 + HALVES) if dtype == "float32" else dtype
            factors.append(self.input(stored, [indices[n] for n in names]).element(names))
        self.kernel.nests.append([*scope.nest, "q"])
        forms = ["{v} += {} * {};"] * 3 + ["{v} += {} - {};"]
        forms += ["{v} = min({v}, {} + {});"] * (kind_of(dtype) != "complex")
        step = Statement(self.pick(forms).format(*factors, v=name))
        scope.locals[name] = dtype
        loop = Statement(f"for ({counter} in {self.range('q')})", [step])
        return [Statement(f"{dtype} {name} = {self.pick('003')};"), loop, *self.store(scope)]

    def column_walk(self, scope):
        """A loop from row to row of an array whose columns are the items."""
        name, counter, dtype = self.name("v"), self.name("l"), self.dtype(COMPUTED)
        *outer, last = self.axes
        extents = [*map(self.axes.get, outer), "q", self.axes[last]]
        stored = self.pick([dtype] * 3 + HALVES) if dtype == "float32" else dtype
        term = self.input(stored, extents).element([*outer, counter, last])
        forms = [f"{name} += {term};"] * 3 + [f"{name} -= {term} * {term};"]
        forms += [f"{name} = max({name}, {term});"] * (kind_of(dtype) != "complex")
        inner = self.loop_scope(scope, "q", indices=scope.indices | {counter: "q"})
        scope.locals[name] = inner.locals[name] = dtype
        body = [Statement(self.pick(forms))] + (self.store(inner) if self.chance(0.25) else [])
        loop = Statement(f"for ({counter} in {self.range('q')})", body)
        return [Statement(f"{dtype} {name} = {self.pick('003')};"), loop, *self.store(scope)]

    def two_passes(self, scope):
        return self.pick([self.softmax, self.softmax, self.hash_then_row])(scope)

    def softmax(self, scope):
        """Sums a function along a row, and stores the same terms."""
        dtype, name, counter = self.pick(FLOATS), self.name("v"), self.name("l")
        indices = self.loop_scope(scope, "q", indices=scope.indices | {counter: "q"}).indices
        row = self.input(dtype, list(indices.values()), contents="fraction")
        term = self.smooth(Rough(row.element(indices), 1, 0))
        tolerance = tolerance_of(term, dtype, "q")
        terms = self.output(dtype, row.dims, tolerance=tolerance_of(term, dtype, "1"))
        return [
            Statement(f"{dtype} {name} = 0;"),
            Statement(f"for ({counter} in q)", [Statement(f"{name} += {term.text};")]),
            Statement(f"for ({counter} in q) {terms.element(indices)} = {term.text};"),
            Statement(f"{self.own_element(scope, dtype, tolerance=tolerance)[1]} = {name};"),
        ]

    def hash_then_row(self, scope):
        """An ordered loop, whose result an independent one needs."""
        self.kernel.needs_one_item = self.chance(0.7)
        name, counter, dtype = self.name("v"), self.name("l"), self.pick(["int32", "uint64"])
        indices = self.loop_scope(scope, "q", indices=scope.indices | {counter: "q"}).indices
        row = self.input(dtype, list(indices.values()))
        term, target = row.element(indices), self.output(dtype, row.dims).element(indices)
        return [
            Statement(f"{dtype} {name} = 1;"),
            Statement(f"for ({counter} in q) {name} = 31 * {name} + {term};"),
            Statement(f"for ({counter} in q) {target} = {name} ^ {term};"),
        ]

    def column_sums(self, scope):
        """Of whole rows, which can be read as longer ones."""
        dtype, counter, last = self.dtype(COMPUTED), self.name("l"), list(self.axes)[-1]
        term = self.input(dtype, ["q", self.axes[last]]).element([counter, last])
        self.kernel.nests.append([*scope.nest, "q"])
        if not self.serial:
            self.kernel.axes[-1] = f"{last} in {self.axes[last]}"
        scope.locals[(name := self.name("v"))] = dtype
        text = f"{dtype} {name} = 1; for ({counter} in q) {name} += {term};"
        return [Statement(text), *self.store(scope)]

    def sparse_rows(self, scope):
        """Each item has a run of a long array, whose ends it reads from another."""
        name, counter, dtype = self.name("v"), self.name("l"), self.dtype(COMPUTED)
        row = list(self.axes)[-1]
        starts = self.input("int32", [f"{self.axes[row]}+1"], contents="up to q")
        term = self.input(dtype, ["q"]).element([counter])
        if self.chance(0.6):
            column = self.input("int32", ["q"], contents="below b").element([counter])
            term += f" * {self.input(dtype, ['b']).element([column])}"
        self.kernel.nests.append([*scope.nest, "q"])
        head = f"for ({counter} in {starts.element([row])}:{starts.element([f'{row} + 1'])})"
        scope.locals[name] = dtype
        loop = Statement(head, [Statement(f"{name} += {term};")])
        return [Statement(f"{dtype} {name} = 0;"), loop, *self.store(scope)]

    def search(self, scope):
        """Finds where a key is least or greatest. Ties and NaN are settled by the loop's order."""
        best, place, dtype = (
            self.name("v"),
            self.name("v"),
            self.pick(INTEGERS + ["float32"] * 12 + FLOATS),
        )
        heads, inner = [], scope
        for _ in range(self.pick([1, 1, 1, 2])):
            head, inner = self.loop_head(inner, self.pick([0, 0, 0, None]))
            heads.append(head)
        is_wild = dtype in FLOATS and self.chance(0.6)
        key = self.wild(inner, self.pick([0, 0, 1])) if is_wild else self.value(inner, dtype)
        if self.chance(0.6):
            contents = self.pick(["wild", "wild", "often zero"]) if is_wild else "whole"
            row = self.input(dtype, list(inner.indices.values()), contents=contents)
            key = row.element(inner.indices)
        start = self.pick(["0", "-inf", "inf", "nan"] if is_wild else ["0", "-100", "100"])
        found = self.pick([" + 7 * ".join(list(inner.indices)[-2:])] * 5 + [f"{place} + 1"])
        steps = [
            f"{best} = key;",
            f"{place} = {self.pick([found] * 4 + [self.integer(inner, 0)])};",
        ]
        test = f"if (key {self.pick(['<', '>', '<=', '>='])} {best})"
        body = [Statement(f"{dtype} key = {key};"), Statement(test, list(map(Statement, steps)))]
        for head in reversed(heads):
            body = [Statement(head, body)]
        block = [Statement(f"{dtype} {best} = {start}; int32 {place} = -1;"), *body]
        is_signed = is_wild and has_signed_zeros(key)
        for name, its in [(place, "int32"), (best, dtype)][: self.pick([1, 2])]:
            target = self.own_element(scope, its, signed_zeros=is_signed)[1]
            block.append(Statement(f"{target} = {name};"))
        return block

    def transposition(self, scope):
        name, dtype, names = self.name("v"), self.dtype(STORED), list(self.axes)[::-1]
        element = self.input(dtype, [self.axes[n] for n in names]).element(names)
        scope.locals[name] = dtype
        return [Statement(f"{dtype} {name} = {element};"), *self.store(scope)]

    def light_update(self, scope):
        """Too little arithmetic, on scattered elements, for the compiler's own vectors. The loop
        is left to LLVM's vectoriser."""
        self.kernel.needs_large_call = True
        dtype, names = self.dtype(INTEGERS + FLOATS * 3), list(self.axes)
        dims, indices = self.reshaped(scope, names, ["interleaved"])
        if self.chance(0.5):
            dims, indices = [*self.axes.values(), self.pick("234")], [*names, self.pick("01")]
        target = self.output(dtype, dims, self.pick(["= 0", "= 3"])).element(indices)
        symbol, term = self.pick(["+=", "+=", "="]), self.uniform_value(scope, [dtype])
        if self.chance(0.3):
            return [Statement(f"if ({self.varying_test(scope)}) {target} {symbol} {term};")]
        return [Statement(f"{target} {symbol} {self.varying_test(scope)} ? {term} : 7;")]

    def many_sums(self, scope):
        """Bins, totals of several types and a counter, which all want a GPU's shared memory."""
        self.kernel.checks_ptx, block = True, []
        shapes = [["b"]] * self.pick([1, 1, 2]) + [[]] * self.pick([2, 3, 4])
        types = self.random.sample(["uint8", "int16", "int32", "uint64", *FLOATS[2:]], len(shapes))
        for dims, dtype in zip(shapes, types, strict=True):
            target = self.shared_element(scope, self.output(dtype, dims, "= 0"))
            block += self.update(scope, target, dtype, shared=True)
        return block + (self.append(scope) if self.chance(0.4) else [])

    # The kernel.

    def choose_axes(self):
        """Gives the scope of the body."""
        kernel, scope = self.kernel, Scope(dict(self.axes), list(self.axes.values()))
        for name, extent in self.axes.items():
            span = self.range(extent)
            self.whole_axes += [name] if span == extent else []
            mark = "serial " if name == self.serial else "parallel " if self.chance(0.05) else ""
            # The recurrence makes the first of several axes serial, unasked.
            inferred = name == self.serial == "i" and len(self.axes) > 1 and ":" not in span
            kernel.axes.append(f"{'' if inferred else mark}{name} in {span}")
        if self.serial == "t":
            kernel.axes.insert(0, "serial t in s")
            scope.indices["t"] = "s"
            scope.nest.append("s")
        kernel.axes[:0] = ["..."] * self.leading
        kernel.nests.append(scope.nest)
        return scope

    def make_loops_of_axes(self):
        for _ in range(min(self.looped_axes, len(self.axes))):
            head = f"for ({self.kernel.axes.pop().removeprefix('parallel ')})"
            self.kernel.body = [Statement(head, self.kernel.body)]
            for array in self.kernel.inputs:
                array.broadcasts = False  # That takes an axis.

    def choose_attributes(self):
        options = [""] * 12 + [" @unchecked"] * (not self.may_fail)
        options += [" @fast"] * (not self.needs_exact_math and not self.strict)
        if not self.leading and not self.looped_axes and self.serial in (None, "t"):
            options.append(f" @block({', '.join(self.pick('13588') for _ in self.axes)})")
        self.kernel.attributes += " @strict" * self.strict + self.pick(options)
        self.kernel.generic = (
            self.favourite if self.chance(0.08) and self.favourite != "int64" else ""
        )
        self.kernel.scalar_extents = self.pick(["", "", "", "q", "qsb"])

    def lone_shape(self, scope):
        """The whole body, since any other statement would lead to another plan."""
        if len(self.axes) > 1 and self.chance(0.4):
            self.kernel.needs_long_rows = True
            return self.contraction(scope)
        return self.light_update(scope)

    def generate(self):
        kernel, scope = self.kernel, self.choose_axes()
        kernel.attributes = " @static(w)" if self.chance(0.05) else ""
        if self.chance(0.06):
            kernel.body = self.lone_shape(scope)
        else:
            self.fill_body(scope)
        self.make_loops_of_axes()
        self.choose_attributes()
        return kernel

    def fill_body(self, scope):
        kernel = self.kernel
        if self.serial and self.chance(0.6):
            kernel.body += self.recurrence(scope)
        if self.plain:
            kinds = [self.loop] * 6 + [self.accumulate, self.branch, self.append, self.call]
            for _ in range(self.pick([0, 0, 0, 1, 1, 2])):
                kernel.body += self.pick(kinds)(scope)
        else:
            kernel.body += self.block(scope, 3)
        endings = [self.store, self.accumulate, self.loop] * 3 + [self.stencil] * 2
        endings += [self.wild_values, self.rough_values, self.append, self.either_store]
        endings += [self.search, self.column_walk] * 2 + [self.sparse_rows]
        endings += [self.contraction, self.contraction, self.transposition] * (len(self.axes) > 1)
        endings += [self.two_passes] + [self.column_sums] * (len(self.axes) == 1)
        endings += [self.ordered_fold] * (3 + 9 * self.strict) + [self.light_update]
        endings += [self.extreme_range, self.runaway, self.many_sums]
        kernel.body += self.leave(scope) if self.chance(0.08) else []
        kernel.body += self.pick(endings)(scope)


def random_kernel(seed):
    while True:
        kernel = Generator(seed).generate()
        if len(kernel.inputs) + len(kernel.outputs) <= 24 and Listing(kernel).is_callable():
            return kernel
        seed = f"{seed}+"
