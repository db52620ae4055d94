"""Random MLIR types, most of them valid, and damaged copies of them."""

import random
import re
from collections.abc import Callable

FLOATS = ["f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3B11FNUZ", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2"]
FLOATS += ["f8E5M2FNUZ", "f8E8M0FNU", "bf16", "f16", "tf32", "f32", "f64", "f80", "f128"]
WITH_KERNELS = [f"{prefix}{bits}" for prefix in ["i", "si", "ui"] for bits in [8, 16, 32, 64]]
WITH_KERNELS += ["i1", "index", "f16", "bf16", "f32", "f64", "complex<f32>", "complex<f64>"]
SYMBOLS = ["my.t", "my.t<4, [a]>", "my<t>", 'my<"a>b">', "my<t<(x) -> {y}>>", "my.a.b", "my.a-b", "my<>", "_m$.1"]
STRINGS = ['""', '"a"', '"a b"', r'"\n\t\"\\"', r'"\41\ff"', '"é"']
SPLINTERS = [*'<>()[],x?*-:!#01 "', "->", "f32", "none", "u8", "0x", "mod"]


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def pick(self, *choices: str | Callable[[], str]) -> str:
        choice = self.random.choice(choices)
        return choice if isinstance(choice, str) else choice()

    def several(self, part: Callable[[], str], count: int | None = None) -> str:
        return ", ".join(part() for _ in range(self.random.randint(0, 3) if count is None else count))

    def integer(self) -> str:
        return self.pick("i", "si", "ui") + self.pick("0", "1", "7", "08", "32", "64", "128", "16777215", "16777216")

    def scalar(self) -> str:
        real = self.pick(self.integer, self.random.choice(FLOATS))
        return self.pick(self.pick(*WITH_KERNELS), self.pick(*WITH_KERNELS), real, real, f"complex<{real}>")

    def type(self, depth: int = 0) -> str:
        if depth > 2:
            return self.scalar()

        def inner() -> str:
            return self.type(depth + 1)

        def function() -> str:
            return f"({self.several(inner)}) -> {self.pick(inner, lambda: f'({self.several(inner)})')}"

        def shaped() -> str:
            return self.shaped(self.pick(self.scalar, self.scalar, self.scalar, inner))

        leaf = self.pick("none", "!" + self.random.choice(SYMBOLS))
        return self.pick(self.scalar, leaf, function, lambda: f"tuple<{self.several(inner)}>", *[shaped] * 5)

    def shaped(self, element: str) -> str:
        family, rank = self.pick("tensor", "memref", "vector"), self.random.randint(0, 3)
        usual = ["[4]", "8"] if family == "vector" else ["?", "0"]
        odd = self.pick("?", "0", "[2]", "007", "9223372036854775807", "9223372036854775808")
        sizes = "".join(self.pick(*["1", "4", "16", *usual] * 3, odd) + "x" for _ in range(rank))
        parts = [self.pick(*[sizes] * 9, "*x") + element]
        if family == "tensor" and self.random.random() < 0.4:
            parts.append(self.attribute())
        if family == "memref" and self.random.random() < 0.5:
            parts.append(self.layout(rank + (self.random.random() < 0.05)))
        if family == "memref" and self.random.random() < 0.3:
            parts.append(self.pick("0", "1", "3 : i32", "#gpu.address_space<workgroup>", self.attribute))
        return f"{family}<{', '.join(parts)}>"

    def layout(self, rank: int) -> str:
        def stride() -> str:
            return self.pick("?", "0", "1", "-4", "64", "0x10")

        offset = self.pick("", f", offset: {stride()}")
        return self.pick(f"strided<[{self.several(stride, rank)}]{offset}>", lambda: self.affine_map(rank))

    def affine_map(self, rank: int) -> str:
        dims, symbols = list("ijkl"[:rank]), list("mn"[: self.random.randint(0, 2)])
        results = self.pick(", ".join(dims), *[self.several(lambda: self.affine(dims, symbols, 3))] * 4)
        declared = f"[{', '.join(symbols)}]" if symbols else self.pick("", "[]")
        return f"affine_map<({', '.join(dims)}){declared} -> ({results})>"

    def affine(self, dims: list[str], symbols: list[str], depth: int) -> str:
        if depth == 0 or self.random.random() < 0.15:
            return self.pick(*(dims + symbols) * 4, "0", "1", "2", "3", "4", "8", "-2")
        left, right = (self.affine(dims, symbols, depth - 1) for _ in range(2))
        factor = self.pick("2", "4", "-4", lambda: self.affine([], symbols, 1))
        operator = self.pick("*", "*", "floordiv", "ceildiv", "mod")
        return self.pick(
            f"{left} + {right}",
            f"({left}) - ({right})",
            f"-({left})",
            f"({factor}) * ({left})",
            f"({left}) {operator} ({factor})",
            f"{left} {operator} {factor}",
            f"{self.pick('', right + ' + ')}({left}) - (({left}) floordiv ({factor})) * ({factor})",
        )

    def number(self) -> str:
        whole = self.pick("0", "1", "127", "128", "255", "256", "0xff", "9223372036854775808")
        digits = self.random.choice([1, 3, 8, 17])
        fraction = f"{self.random.uniform(1, 10) * 10 ** self.random.randint(-12, 12):.{digits}e}"
        return self.pick("", "", "-") + self.pick(
            whole + self.pick("", " : i1", ":i8", " : si8", " : ui8", " : index", " : i64", " : i128", " : f32"),
            self.pick(fraction, fraction, "0.0", "2.", "0.5") + self.pick("", " : f64", " : f32", " : f16", " : bf16"),
        )

    def attribute(self) -> str:
        def entry() -> str:
            return self.pick("b", "a", "c.d", '"e"', '"f g"') + self.pick("", " = unit", f" = {self.number()}")

        return self.pick(
            self.number,
            self.number,
            self.pick("true", "false", "unit", "@a", '@a::@"b c"', self.scalar),
            self.random.choice(STRINGS) + self.pick("", "", " : i32"),
            "#" + self.random.choice(SYMBOLS),
            lambda: f"[{self.several(self.attribute)}]",
            lambda: f"{{{self.several(entry)}}}",
            lambda: self.layout(2),
        )

    def damaged(self, text: str) -> str:
        """With one token dropped, doubled, replaced or set apart."""
        tokens = re.findall(r"[A-Za-wyz_]+\d*|\d+|->|\S| ", text)
        at = self.random.randrange(len(tokens))
        tokens[at] = self.pick("", tokens[at] * 2, self.random.choice(SPLINTERS), f" {tokens[at]} ")
        return "".join(tokens)


def sample(seed: int, count: int) -> list[str]:
    """About `count` types. Only MLIR knows the insides of its own dialects, so none of those is damaged."""
    generator = Generator(seed)
    whole = [generator.type() for _ in range(count // 2)]
    whole += [f"memref<4x4xf32, {generator.affine_map(2)}>" for _ in range(count // 8)]
    whole += [f"tensor<f32, {generator.attribute()}>" for _ in range(count // 8)]
    damaged = [generator.damaged(text) for text in generator.random.sample(whole, count // 4) if "#gpu" not in text]
    return list(dict.fromkeys(whole + damaged))
