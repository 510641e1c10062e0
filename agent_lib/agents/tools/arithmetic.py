"""A calculator that walks the expression's syntax tree, within bounds."""

import ast
import math
import operator
import unicodedata
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

from langchain_core.tools import ToolException

from agent_lib.agents.tools.definition import as_tool

MAX_CHARACTERS = 500
MAX_DIGITS = 1_000

# Fractions keep 0.1 + 0.2 - 0.3 at zero. Only roots, logarithms and angles give floats.
Number = Fraction | float

_MAX_BITS = MAX_DIGITS / math.log10(2)
_TOO_LARGE = f"A number here would have more than {MAX_DIGITS:,} digits, which is the limit."
_SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, float) or not isinstance(exponent, Fraction) or exponent.denominator != 1:
        return math.pow(base, exponent)
    if (_bits(base) - 1) * abs(exponent) > _MAX_BITS:
        if base.denominator == 1:
            raise ToolException(_TOO_LARGE)
        return math.pow(base, exponent)
    return base**exponent


def _round(number: Number, places: Number = Fraction(0)) -> Number:
    """Halves go away from zero, as on paper."""
    scale = Fraction(_power(Fraction(10), Fraction(int(places))))
    rounded = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / scale
    return -rounded if number < 0 else rounded


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_MATH = ("sqrt", "exp", "log", "log2", "log10", "sin", "cos", "tan", "floor", "ceil")
_FUNCTIONS: dict[str, Callable[..., Any]] = {"abs": abs, "round": _round, "min": min, "max": max}
_FUNCTIONS |= {name: getattr(math, name) for name in _MATH}
_CONSTANTS = {"pi": math.pi, "e": math.e}


@as_tool
def calculator(expression: str) -> str:
    """Work out an arithmetic expression, such as (17 * 23) / 2.

    It knows + - * / // % **, pi, e, abs, round, min, max, sqrt, exp, log, log2, log10, floor,
    ceil, and sin, cos and tan in radians.
    """
    if len(expression) > MAX_CHARACTERS:
        raise ToolException(f"The expression is longer than {MAX_CHARACTERS} characters.")
    if any(unicodedata.category(character) == "No" for character in expression):
        raise ToolException("Write powers as 2 ** 3 and fractions as 1 / 2.")
    try:
        plain = unicodedata.normalize("NFKC", expression).translate(_SPELLINGS)
        return _written(_value(ast.parse(plain.strip(), mode="eval").body))
    except ZeroDivisionError:
        raise ToolException("That divides by zero.") from None
    except OverflowError:
        raise ToolException("A number here is too large to work with.") from None
    except (SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise ToolException(f"That cannot be worked out: {error.args[0]}.") from None


def _value(node: ast.expr) -> Number:
    match node:
        case ast.Constant(int() | float() as number) if not isinstance(number, bool):
            value: Any = Fraction(str(number)) if math.isfinite(number) else number
        case ast.Name(name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            value = _OPERATORS[type(sign)](_value(left), _value(right))
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_value, arguments))
        case _:
            raise ToolException(
                f"{ast.unparse(node)} is not arithmetic. Use numbers without separators, "
                f"operators, pi, e and {', '.join(_FUNCTIONS)}."
            )
    return _bounded(value)


def _bounded(value: Number | int) -> Number:
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    exact = Fraction(value)
    if _bits(exact) <= _MAX_BITS:
        return exact
    if exact.denominator == 1:
        raise ToolException(_TOO_LARGE)
    return float(exact)


def _bits(number: Fraction) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _written(value: Number) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if value.denominator == 1:
        return str(value)
    digits = 15 + len(str(abs(int(value))))
    return f"{Context(prec=digits).divide(Decimal(value.numerator), value.denominator):g}"
