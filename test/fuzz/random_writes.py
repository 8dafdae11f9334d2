"""Random statements that write: to locals, and to outputs in ways that cannot race.

Each output has one role: its elements belong to one item each, or it takes accumulations of one
operator, or atomics whose old values are the same set in any order.
"""

from kernel_text import Array, Statement
from random_values import COMPLEX, FLOATS, HALVES, INTEGERS, Values, kind_of

COMPUTED = INTEGERS + FLOATS * 3 + COMPLEX[1:]
STORED = [*COMPUTED, *HALVES, "bool"]
ATOMICS = {"+": "Add", "-": "Sub", "min": "Min", "max": "Max", "&": "And", "|": "Or", "^": "Xor"}


def product(extents):
    return "*".join(extents) or "1"


class Writes(Values):
    def __init__(self, seed):
        super().__init__(seed)
        self.axes = dict(list(zip("ijk", "nmp", strict=True))[: self.pick([1, 1, 2, 2, 2, 3])])
        if len(self.axes) > 1 and self.chance(0.1):  # The channels of a pixel, say.
            self.axes[list(self.axes)[-1]] = self.pick("2334")
        self.serial = self.pick([*self.axes, "t", "t"]) if self.chance(0.12) else None
        self.looped_axes = 0 if self.serial or self.chance(0.93) else self.pick([1, 1, 3])
        self.sums = []
        self.rangeless = set()  # The counters whose range the compiler does not know.

    def output(self, dtype, dims, suffix="", **traits):
        array = Array(self.name("y"), dtype, dims, suffix, leading=self.leading, **traits)
        self.kernel.outputs.append(array)
        return array

    # Updates and locals.

    def operator(self, dtype):
        if dtype == "bool":
            return self.pick("|&^")
        others = {"integer": ["min", "max", *"^|&*"], "real": ["min", "max", "*"], "complex": []}
        return self.pick(["+"] * 7 + ["-", *others[kind_of(dtype)]])

    def update(self, scope, target, dtype, operator=None, shared=False):
        operator = operator or self.operator(dtype)
        if operator == "*" and kind_of(dtype) == "real":
            return [Statement(f"{target} *= {self.condition(scope)} ? -1.0f : 1.0f;")]
        if kind_of(dtype) == "complex" and self.chance(0.2):
            part = self.pick(["real", "imag"])
            return [Statement(f"{target}.{part} {operator}= {self.real(scope, 1)};")]
        if operator in "+-" and kind_of(dtype) == "integer" and self.chance(0.15):
            return [Statement(f"{target}{operator * 2};")]
        value = self.value(scope, dtype)
        value = f"({value} | 1)" if operator == "*" else value
        # A sum that grows shows whether it is rounded to a half more than once.
        value = f"({value} + 9)" if shared and dtype in HALVES else value
        if shared and operator in ATOMICS and dtype not in HALVES and self.chance(0.1):
            return [Statement(f"atomic{ATOMICS[operator]}({target}, {value});")]
        if operator in ("min", "max"):
            return [Statement(f"{target} = {operator}({target}, {value});")]
        if self.chance(0.1) and "«" not in target:
            return [Statement(f"{target} = {target} {operator} {value};")]
        return [Statement(f"{target} {operator}= {value};")]

    def result(self, scope, dtype):
        known = scope.locals_of(kind_of(dtype))
        if known and self.chance(0.75):
            return self.pick([known[-1], self.pick(known)])
        return self.value(scope, dtype, 2)

    def declare(self, scope):
        name, dtype = (
            self.name("v"),
            self.dtype(COMPUTED) if self.chance(0.95) else self.pick(STORED),
        )
        start = self.pick([" = 0", ""]) if self.usually() else f" = {self.value(scope, dtype)}"
        scope.locals[name] = dtype
        return [Statement(f"{dtype} {name}{start};")]

    def assign(self, scope):
        if not scope.locals:
            return self.declare(scope)
        name = list(scope.locals)[-1] if self.usually() else self.pick(list(scope.locals))
        dtype = scope.locals[name]
        if self.usually() or self.chance(0.75):
            return self.update(scope, name, dtype)
        twins = [other for other, its in scope.locals.items() if its == dtype and other != name]
        if twins and self.chance(0.5):
            return [Statement(f"exchange({name}, {self.pick(twins)});")]
        value = self.value(scope, dtype)
        if kind_of(dtype) == "real" and self.chance(0.4):
            return [Statement(f"if ({value} > {name}) {name} = {value};")]
        return [Statement(f"{name} = {value};")]

    def local_array(self, scope):
        """Scatters into a small array, perhaps sorts it, and reads an element."""
        array, dtype = self.name("a"), self.dtype(INTEGERS + FLOATS)
        size = "w" if "@static" in self.kernel.attributes and self.chance(0.7) else self.pick("347")

        is_fixed = size != "w" and self.chance(0.5)  # Then its elements can become variables.

        def cell():
            if is_fixed or self.chance(0.3):
                return f"{array}({self.pick('012' if is_fixed else '0')})"
            return f"{array}(mod({self.integer(scope, 0)}, {size}))"

        start = " = {1, 2}" if size != "w" and self.chance(0.3) else ""
        block = [Statement(f"{dtype}[{size}] {array}{start};")]
        block += [Statement(f"{cell()} = {self.value(scope, dtype)};")]
        block += self.update(scope, cell(), dtype, "+")
        if self.chance(0.3):
            pair = f"{array}(e - 1), {array}(e)"
            sink = Statement(f"if ({pair.replace(', ', ' > ')}) exchange({pair});")
            block += [Statement(f"for (d in {size}) for (e in 1:{size} - d)", [sink])]
        block += [Statement(f"{dtype} {(name := self.name('v'))} = {cell()};")]
        scope.locals[name] = dtype
        return block

    # Outputs.

    def own_element(self, scope, dtype, narrow=False, proved=False, **traits):
        """An element of a new output that no other item of this step touches. If its last index is
        `narrow`, that is so only at sizes which fit `int32`. If `proved`, the compiler can tell.
        """
        names = self.some([n for n in scope.indices if n in self.axes or self.chance(0.7)], 1)
        dims, indices = [scope.indices[name] for name in names], list(names)
        if self.chance(0.12):
            flat = "padded" if proved and self.rangeless & set(names[-1:]) else "{A}*{C}"
            dims, indices = self.reshaped(scope, names, [flat, "padded", "interleaved"])
        elif self.chance(0.06):
            indices[-1] = f"{dims[-1]} - 1 - {names[-1]}"
        if narrow and indices:
            indices[-1] = f"int32({indices[-1]})"
        array = self.output(dtype, dims, self.pick(["", "", "= 0", "= 3", "= n % 3"]), **traits)
        if not array.suffix and self.chance(0.3):
            array.in_place = not self.leading
        elif not self.leading and self.chance(0.08):
            array.suffix = f"= {self.input(dtype, dims).name}"
        return array, array.element(indices), names

    def store_in_row(self, scope):
        if not self.rows or self.chance(0.2):
            inner = [extent for name, extent in scope.indices.items() if name[0] == "l"]
            names = self.some(self.axes, 1)
            dims = [*map(self.axes.get, names), f"{self.pick(inner[-1:] or '15w')}+3"]
            array = self.output(self.dtype(INTEGERS + FLOATS * 2), dims, self.pick(["", "= 1"]))
            self.rows.append((array, names))
        row = self.pick(self.rows)
        dtype, block = row[0].dtype, []
        for _ in range(self.pick([1, 1, 2, 4])):
            target = self.row_element(scope, row)
            if self.chance(0.4):
                block += self.update(scope, target, dtype)
            elif self.chance(0.5):
                block.append(Statement(f"{target} = {self.result(scope, dtype)};"))
            else:
                other = f"int32({self.row_element(scope, row)}) % 5"
                block.append(Statement(f"{target} = {other} + {self.value(scope, dtype)};"))
        return block

    def store(self, scope):
        if self.chance(0.5 if self.rows else 0.08):
            return self.store_in_row(scope)
        known = [own for own in self.owned if set(own[2]) <= set(scope.indices)]
        if known and self.chance(0.5):
            array, target, _ = self.pick(known)
            if array.dtype not in HALVES and self.chance(0.7):
                return self.update(scope, target, array.dtype)
            part = ".real" if kind_of(array.dtype) == "complex" else ""
            value = f"int32({target}{part}) % 5 + {self.value(scope, array.dtype)}"
            return [Statement(f"{target} = {value};")]
        dtype = self.dtype(STORED)
        if scope.locals and self.chance(0.7):
            kind = kind_of(list(scope.locals.values())[-1])
            dtype = self.dtype([each for each in STORED if kind_of(each) == kind])
        self.owned.append(self.own_element(scope, dtype, len(self.kernel.outputs) % 3 == 1))
        target = self.owned[-1][1]
        if self.chance(0.25) and dtype not in HALVES:
            return self.update(scope, target, dtype)
        return [Statement(f"{target} = {self.result(scope, dtype)};")]

    def scratch(self, scope):
        dtype, name = self.dtype(COMPUTED), self.name("v")
        array, target, _ = self.own_element(scope, dtype)
        array.suffix, array.in_place = "@scratch", False
        block = [*self.update(scope, target, dtype, "+"), Statement(f"{dtype} {name} = {target};")]
        scope.locals[name] = dtype
        return block + self.store(scope)

    def shared_element(self, scope, array):
        names = {extent: name for name, extent in scope.indices.items()}
        form = "int32({})" if len(self.kernel.outputs) % 5 == 2 else "{}"
        return array.element(
            self.bin(scope) if dim == "b" else form.format(self.index(scope, names[dim]))
            for dim in array.dims
        )

    def shared_dims(self, scope):
        dims = [scope.indices[name] for name in self.some(scope.indices, 0.45)]
        return [*dims[: self.pick([0, 0, 1])], "b"] if self.chance(0.22) else dims

    def accumulate(self, scope):
        known = [pair for pair in self.sums if set(pair[0].dims) <= {*scope.indices.values(), "b"}]
        if known and self.chance(0.3):
            array, operator = self.pick(known)
        else:
            dims = self.shared_dims(scope)
            # A half output rounds just once only where items meet.
            is_parallel = not self.serial and not self.looped_axes
            meets = is_parallel and not set(self.axes.values()) <= set(dims)
            dtype = self.dtype([*COMPUTED, "bool", *HALVES * meets])
            array, operator = (
                self.output(dtype, dims, self.pick(["= 0", "= 3"])),
                self.operator(dtype),
            )
            self.sums += [] if dtype in HALVES else [(array, operator)]
        return self.update(scope, self.shared_element(scope, array), array.dtype, operator, True)

    def flag(self, scope):
        if (dtype := self.pick(STORED)) == "bool":
            return self.own_and_shared_flags(scope)
        array = self.output(dtype, self.shared_dims(scope), "= 0")
        return [Statement(f"if ({self.condition(scope)}) {self.shared_element(scope, array)} = 1;")]

    def own_and_shared_flags(self, scope):
        """Items meet along the last axis alone, so that no other becomes serial."""
        operator, start = self.pick([("|", "= 0"), ("&", "= 1")])
        array = self.output("bool", list(scope.indices.values()), start)
        own, last = array.element(scope.indices), list(self.axes)[-1]
        first = array.element("0" if index == last else index for index in scope.indices)
        name = self.name("v")
        # An operand with an effect must keep its short circuit.
        terms = self.random.sample([own, self.pick([name, f"({name} = !{name})"])], 2)
        updates = [
            f"bool {name} = {self.condition(scope)}; {own} = {f' {operator * 2} '.join(terms)};",
            f"{first} {operator}= {self.condition(scope)};",
        ]
        return [Statement(text) for text in self.random.sample(updates, 2)]

    def scatter(self, scope):
        """Items that meet store the same value."""
        places = self.input("int32", list(self.axes.values()), contents="below b")
        array, place = self.output(self.pick(STORED), ["b"], "= 0"), self.name("v")
        store = f"{array.element([place])} = {place} % 7;"
        return [Statement(f"int64 {place} = {places.element(self.axes)}; {store}")]

    def append(self, scope):
        """Takes one or two places from a counter."""
        count = self.output(self.pick(["int32", "uint32", "int64"]), [], "= 0").element([])
        dtype, place = self.dtype(INTEGERS + FLOATS), self.name("v")
        room = "b" if self.may_fail else product(["2", *scope.nest])
        found = self.output(dtype, [room], "= 0", unordered=True)
        amount = "1" if self.may_fail or self.chance(0.7) else f"1 + ({self.condition(scope)})"
        text = f"int32 {place}_many = {amount}; auto {place} = atomicAdd({count}, {place}_many); "
        text += f"if ({place}_many == 2) {found.element([f'{place} + 1'])} = 7; " * (amount != "1")
        text += f"{found.element([place])} = {self.result(scope, dtype)};"
        return [
            Statement(
                f"if ({self.condition(scope)})" if self.chance(0.8) else "", [Statement(text)]
            )
        ]

    def atomic(self, scope):
        """Sums the old values of an atomic whose operands are the same for every item."""
        dtype = self.pick(STORED)
        calls = ["Exch({}, 5)", "CAS({}, 3, 1)"] + ["Add({}, 1)"] * (dtype in COMPUTED)
        calls += ["Max({}, 4)", "Min({}, 1)"] * (kind_of(dtype) != "complex")
        calls += ["Inc({}, 6)", "Dec({}, 9)", "Xor({}, 6)", "Sub({}, 3)"] * (dtype in INTEGERS)
        cell = self.shared_element(scope, self.output(dtype, self.shared_dims(scope), "= 3"))
        total = self.output("int64", [], "= 0").element([])
        return [Statement(f"{total} += int64(atomic{self.pick(calls).format(cell)});")]

    def recurrence(self, scope):
        """Reads what this item, or a neighbour, wrote in the step before."""
        step, others = self.serial, [name for name in self.axes if name != self.serial]
        dims = [f"{scope.indices[step]}+1", *(f"{self.axes[name]}+2" for name in others)]
        array = self.output(self.dtype(INTEGERS), dims, "= 1")
        before = [f"{name} + {self.pick('1102' if step in 'ti' else '1')}" for name in others]
        value = f"3 * {array.element([step, *before])} + {self.integer(scope, 1)}"
        return [Statement(f"{array.element(f'{n} + 1' for n in [step, *others])} = {value};")]
