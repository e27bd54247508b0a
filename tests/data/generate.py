"""Writes the tables beside this script. Needs NumPy 2, SciPy and mpmath.

Values are NumPy's, then SciPy's, refined by wider arithmetic. The few rules in which symx departs from
NumPy are spelled out below.
"""

import itertools
import math
from pathlib import Path

import mpmath
import numpy as np
from scipy import special

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, "float32", "float64", "complex64", "complex128"]
INF, NAN = math.inf, math.nan

ELEMENTARY = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": np.cbrt,
    "exp": np.exp,
    "exp2": np.exp2,
    "expm1": np.expm1,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "arg": np.angle,
    "rint": np.rint,
    "fabs": np.fabs,
    "sigmoid": special.expit,
    "softplus": lambda x: np.logaddexp(0, x),
}
ELEMENTARY_PAIRS = {
    "atan2": np.arctan2,
    "hypot": np.hypot,
    "copysign": np.copysign,
    "logaddexp": np.logaddexp,
}
SPECIAL = {
    "erf": (special.erf, mpmath.erf),
    "erfc": (special.erfc, mpmath.erfc),
    "erfinv": (special.erfinv, mpmath.erfinv),
    "lgamma": (special.gammaln, lambda x: mpmath.loggamma(x).real),
    "tgamma": (special.gamma, mpmath.gamma),
    "digamma": (special.digamma, mpmath.digamma),
}
ROUNDING = ["floor", "ceil", "trunc", "round"]
UNARY = [
    *["abs", "sign", "square", "negative", "logical_not", "invert", "relu"],
    *["isnan", "isinf", "isfinite", "real", "imag", "conj"],
    *ROUNDING,
    *ELEMENTARY,
    *SPECIAL,
]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]
BINARY = [
    *["add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod", "pow"],
    *["bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"],
    *["logical_and", "logical_or", "minimum", "maximum", "fmin", "fmax", "complex"],
    *COMPARISONS,
    *ELEMENTARY_PAIRS,
]
REAL_ONLY = {"cbrt", "fabs", "sigmoid", "softplus", "complex", *ROUNDING, *SPECIAL, *ELEMENTARY_PAIRS}
INDEX_FORMS = [
    *["1", "-1, 2", "2, -4, 0, -1", ":, 1, :, -2", "1:, :-1, 2:4, 5:", "::2, 1::2, ::3, 1:5:3"],
    *["::-1, 3:0:-2, -2::-3, :1:-4", "-9:9, 7:, 0", "9:-9:-2, 2:2, 1", "1:2, -1:, :1, 3:2:-1", "..., 1, 2"],
    *["1, ..., 2", "1, 2, ...", "0, 1, ..., 2, 3", "None, 1, 2", "1, None, 2, None, ::2"],
    *["0, ..., None, 3, None", "s, s", "s, :, 2, s", "i, 1, 2", "0, i, :2", ":2, 1, ::4, i", "..., i, 0"],
    *["i, i", "i, j, 0", "j, i, i, j", ":, i, j, 1:3", "::2, :1, i, j", "i, :, i, 0", "j, ::-2, :2, i"],
    *[":2, i, :3, j", "1, :, i, :2", ":2, 1, :3, i", ":2, i, 3, ::3", "s, :2, i, :3", ":2, i, None, i, :3"],
    *[":2, i, ..., i, 1", "i, ..., j", "None, i, 0, 0, None", "None, i, :2, 0, :3", "k, i, k", ":, k, :2, k"],
    *["e", ":, e, j", "i, 3:1, i"],
]


def operand_values(name, many):
    dtype = np.dtype(name)
    if dtype.kind == "b":
        return [False, True]
    if dtype.kind == "i":
        info = np.iinfo(dtype)
        return [info.min, -7, -1, 0, 1, 3, info.bits, info.max]
    if dtype.kind == "u":
        info = np.iinfo(dtype)
        return [0, 1, 3, info.bits - 1, info.bits, info.max // 2 + 1, info.max]
    if dtype.kind == "c":
        return [0.5 + 0.25j, 0.5 - 2j, -3 + 4j, 2 + 0j, 0.75j]
    info = np.finfo(dtype)
    values = [-INF, -2.5, -1, -0.0, 0, 3 * info.smallest_subnormal, 0.5, 1, 3, info.max, INF, NAN]
    if many:
        halves = [-0.5, 1.5, 2.5, np.nextafter(dtype.type(0.5), dtype.type(0)), 1 / info.eps - 0.5]
        limits = [-129, 255.5, 65536, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, -(2.0**63), 2.0**64]
        values += [*halves, *limits, 1 / info.eps + 1, -info.smallest_subnormal, info.tiny, -info.max]
    return values


def floating_type(*operands):
    """Floating functions of integers give float64, where NumPy picks the narrowest type."""
    dtype = np.result_type(*operands)
    return dtype if dtype.kind in "fc" else np.dtype("float64")


def in_wider_type(function, *operands):
    dtype = floating_type(*operands)
    wide = np.clongdouble if dtype.kind == "c" else np.longdouble
    result = function(*(x.astype(dtype).astype(wide) for x in operands))
    return result.astype(dtype if result.dtype.kind == "c" else np.finfo(dtype).dtype)


def special_function(name, x):
    coarse, precise = SPECIAL[name]

    def one(value):
        if name == "lgamma" and math.isinf(value):
            return INF  # as in <cmath>
        if name in ("erf", "erfinv") and value == 0:
            return value  # odd functions keep the sign of zero
        is_pole = name.endswith("gamma") and value <= 0 and value == np.floor(value)
        if is_pole or not abs(value) < (1 if name == "erfinv" else 1e25):
            return coarse(value)
        return float(precise(mpmath.mpf(value)))

    return np.array([one(float(value)) for value in x]).astype(floating_type(x))


def cast(x, name):
    """From floating to integer it saturates, and NaN becomes 0."""
    dtype = np.dtype(name)
    if x.dtype.kind == "c" and dtype.kind not in "bc":
        x = x.real
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    info = np.iinfo(dtype)
    return np.array([0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in x.tolist()], dtype)


def integer_power(a, b):
    """A negative exponent truncates toward zero, where NumPy raises."""
    result = np.power(a, np.where(b < 0, b & 1, b).astype(b.dtype))
    return np.where((b < 0) & (a != 1) & (a != -1), 0, result).astype(result.dtype)


def round_half_away(x):
    if x.dtype.kind != "f":
        return x
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def make_complex(re, im):
    result = np.empty(re.shape, np.result_type(floating_type(re, im), np.complex64))
    result.real, result.imag = re, im
    return result


def evaluate(name, operands):
    kind = np.result_type(*operands).kind
    if kind == "c" and name in REAL_ONLY:
        raise TypeError(name)
    if name in DTYPES:
        return cast(*operands, name)
    if name in SPECIAL:
        return special_function(name, *operands)
    if name == "sqrt" and operands[0].dtype.kind == "f":
        return np.sqrt(operands[0])  # exact as it is, while a wider one would be rounded twice
    if name in ELEMENTARY or name in ELEMENTARY_PAIRS:
        return in_wider_type((ELEMENTARY | ELEMENTARY_PAIRS)[name], *operands)
    if name == "pow":
        return in_wider_type(np.power, *operands) if kind in "fc" else integer_power(*operands)
    own = {"round": round_half_away, "complex": make_complex, "relu": lambda x: np.maximum(x, 0)}
    return (own.get(name) or getattr(np, name))(*operands)


def spell(value):
    if value.dtype.kind == "c":
        return f"{spell(value.real)},{spell(value.imag)}"
    return str(value).removesuffix(".0") if value.dtype.kind == "f" else str(int(value))


def line(name, array):
    return " ".join([name, array.dtype.name, *map(spell, array)])


def group(title, dtypes, names):
    axes = [np.array(operand_values(name, many=len(dtypes) == 1), name) for name in dtypes]
    if len(axes) == 3:
        axes = [axis[::2] if len(axis) > 8 else axis[-3:] for axis in axes]
        axes = [np.append(axis, axis.dtype.type(NAN if axis.dtype.kind == "f" else 0)) for axis in axes]
    operands = [grid.ravel() for grid in np.meshgrid(*axes, indexing="ij")]
    yield f"group {title}"
    for axis in axes:
        yield line("operand", axis)
    for name in names:
        try:
            yield line(name, evaluate(name, operands))
        except TypeError:
            yield f"{name} TypeError"


def elementwise():
    yield "# A group lists its operands, then each operation's dtype and its results for every combination of"
    yield "# operand values, the last operand varying fastest."
    for name in DTYPES:
        # NumPy's dtypes for these are accidents of its loop tables.
        unspecified = {"conj", "round", "relu"} if name == "bool" else set()
        yield from group("unary", [name], [op for op in UNARY if op not in unspecified])
        yield from group("cast", [name], DTYPES)
        yield from group("binary", [name, name], BINARY)
    for name in ["bool", "int8", "uint64", "float32", "float64", "complex64"]:
        yield from group("ternary", [name] * 3, ["where", "clip"])
    for pair in [
        ("int64", "uint64"),
        ("uint64", "int8"),
        ("int8", "uint8"),
        ("uint32", "int32"),
        ("bool", "int16"),
        ("int16", "float32"),
        ("float32", "int32"),
        ("float32", "float64"),
    ]:
        yield from group("mixed", pair, ["add", "multiply", "maximum", "bitwise_and", *COMPARISONS])


def promotion():
    yield "# Each row: a dtype, then its sum's dtype with each row's dtype in turn, and with a bare bool,"
    yield "# integer, floating and complex number."
    for name in DTYPES:
        results = [np.result_type(name, other).name for other in [*DTYPES, True, 1, 1.0, 1j]]
        yield " ".join([name, *results])


def indexing():
    yield "# Each row: an index into an array of shape (3, 4, 5, 6), the result's shape, and the row-major"
    yield "# positions that it selects."
    arrays = {"i": [2, 0, -1, 0, 1, -3, 2], "j": [[1], [-1]], "k": [-2], "e": [], "s": -2}
    names = {name: np.array(values, "int64") for name, values in arrays.items()}
    names["x"] = np.arange(360).reshape(3, 4, 5, 6)
    for form in INDEX_FORMS:
        selected = eval(f"x[{form}]", names)
        yield "|".join([form, *(" ".join(map(str, row)) for row in (selected.shape, selected.ravel()))])


def main():
    mpmath.mp.dps = 50
    credit = f"# Written by generate.py with NumPy {np.__version__}."
    with np.errstate(all="ignore"):
        for table in (elementwise, promotion, indexing):
            text = "\n".join(itertools.chain([credit], table())) + "\n"
            Path(__file__).with_name(f"{table.__name__}.txt").write_text(text)


if __name__ == "__main__":
    main()
