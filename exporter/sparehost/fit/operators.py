"""Nova's operators in extra specs, such as `>= 4` and `<or> ssd <or> nvme`."""

import operator
from collections.abc import Callable

_COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">=": operator.ge, "<=": operator.le}
_NUMERIC: dict[str, Callable[[float, float], bool]] = {**_COMPARISONS, "=": operator.ge}
_TEXTUAL: dict[str, Callable[[str, str], bool]] = {
    **{f"s{symbol}": compare for symbol, compare in _COMPARISONS.items()},
    "s<": operator.lt,
    "s>": operator.gt,
    "<in>": operator.contains,
}


def satisfies(value: str, requirement: str) -> bool:
    symbol, *operands = requirement.split() or [""]
    if symbol == "<or>":
        return value in operands[::2]
    if symbol == "<all-in>":
        return bool(operands) and all(operand in value for operand in operands)
    if symbol in _TEXTUAL:
        return bool(operands) and _TEXTUAL[symbol](value, operands[0])
    if symbol in _NUMERIC:
        try:
            return bool(operands) and _NUMERIC[symbol](float(value), float(operands[0]))
        except ValueError:
            return False
    return value == requirement
