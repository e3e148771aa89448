"""JSON that is mostly lists of points, read without a Python object for each number.

One streaming pass lifts every list of points, such as `[[1, 2], [3, 4]]`, out into arrays and leaves its number in its
place. What remains is a small document that an ordinary parser reads. Bare `NaN` and `Infinity` become `null`.
"""

from typing import BinaryIO, NamedTuple

import numpy as np

from ...study.kernel import Array, kernel

BLOCK_BYTES = 1 << 19
MOST_RING_BYTES = 1 << 28

OPEN, CLOSE, COMMA, QUOTE, BACKSLASH, MINUS, PLUS, DOT, ZERO, NINE, SPACE = b'[],"\\-+.09 '
NAN, INFINITY, SMALL_E, LARGE_E = b"NIeE"
NULL = np.frombuffer(b"null", np.uint8)
POWERS = 10.0 ** np.arange(23)
INCOMPLETE, NOT_POINTS = -1, -2


class Lifted(NamedTuple):
    skeleton: bytearray
    points: Array  # (points, 2)
    rings: Array  # (rings, 2): where each list's points start and stop


def lift(file: BinaryIO) -> Lifted:
    skeleton, points, stops = bytearray(), bytearray(), bytearray(8)  # these grow in place, which arrays do not
    waiting = file.read(3).removeprefix(b"\xef\xbb\xbf")
    while block := file.read(max(BLOCK_BYTES, len(waiting))):
        if len(waiting) > MOST_RING_BYTES:
            raise ValueError(f"one outline or text is longer than the limit of {MOST_RING_BYTES >> 20} MB")
        text = np.frombuffer(waiting + block, np.uint8)
        used, rest, new_points, new_stops = _lift(text, len(stops) // 8 - 1, len(points) // 16)
        skeleton += rest.data
        points += new_points.data
        stops += new_stops.data
        waiting = text[used:].tobytes()
    skeleton += waiting
    edges = np.frombuffer(stops, np.int64)
    return Lifted(skeleton, np.frombuffer(points).reshape(-1, 2), np.column_stack([edges[:-1], edges[1:]]))


@kernel
def _lift(text: Array, rings_before: int, points_before: int) -> tuple[int, Array, Array, Array]:
    """Stops before a string, word or list that the block cuts short, and says how many bytes it used."""
    size = len(text)
    rest, numbers, stops = np.empty(2 * size + 32, np.uint8), np.empty(size // 2 + 2), np.empty(size // 6 + 1, np.int64)
    at = written = filled = rings = 0
    while at < size:
        byte, end = text[at], at + 1
        if byte == QUOTE:
            while end < size and text[end] != QUOTE:
                end += 2 if text[end] == BACKSLASH else 1
            if end >= size:
                break
            end += 1
        elif byte == OPEN:
            after, now_filled = _points(text, at, numbers, filled)
            if after == INCOMPLETE:
                break
            if after != NOT_POINTS:
                written = _write_integer(rest, written, rings_before + rings)
                stops[rings] = points_before + now_filled // 2
                at, filled, rings = after, now_filled, rings + 1
                continue
        elif byte in (NAN, INFINITY):
            at_end = at + (3 if byte == NAN else 8)
            if at_end > size:
                break
            written -= written > 0 and rest[written - 1] == MINUS
            rest[written : written + 4] = NULL
            at, written = at_end, written + 4
            continue
        elif byte == MINUS and at + 9 > size:
            break
        elif byte <= SPACE:
            at += 1
            continue
        for i in range(at, end):
            rest[written] = text[i]
            written += 1
        at = end
    return at, rest[:written], numbers[:filled], stops[:rings]


@kernel
def _points(text: Array, at: int, numbers: Array, filled: int) -> tuple[int, int]:
    """Reads the list that opens at `at`, keeping each point's x and y. Returns where it ends, or why it does not."""
    size, depth, axis, expects_value = len(text), 0, 0, True
    while at < size:
        byte = text[np.uint64(at)]
        if depth == 2 and expects_value and (ZERO <= byte <= NINE or byte == MINUS):
            at, value = _number(text, at)
            if axis < 2:
                numbers[filled] = value
                filled += 1
            axis, expects_value = axis + 1, False
            continue
        if byte == COMMA and not expects_value:
            expects_value = True
        elif byte == OPEN and expects_value and depth < 2:
            depth, axis = depth + 1, 0
        elif byte == CLOSE and not expects_value and axis >= 2:
            depth -= 1
            if depth == 0:
                return at + 1, filled
        elif byte > SPACE:
            return NOT_POINTS, filled
        at += 1
    return INCOMPLETE, filled


@kernel
def _number(text: Array, at: int) -> tuple[int, float]:
    size, negative = len(text), text[at] == MINUS
    at += negative
    digits, exponent, in_fraction = 0, 0, False
    while at < size:
        byte = text[np.uint64(at)]
        if ZERO <= byte <= NINE:
            if digits < 10**17:
                digits, exponent = digits * 10 + (byte - ZERO), exponent - in_fraction
            else:
                exponent += not in_fraction
        elif byte == DOT and not in_fraction:
            in_fraction = True
        else:
            break
        at += 1
    if at + 1 < size and text[at] in (SMALL_E, LARGE_E):
        sign, power = -1 if text[at + 1] == MINUS else 1, 0
        at += 2 if text[at + 1] in (MINUS, PLUS) else 1
        while at < size and ZERO <= text[at] <= NINE:
            at, power = at + 1, min(power * 10 + (text[at] - ZERO), 999)
        exponent += sign * power
    elif at + 1 == size:
        at = size  # the block may end inside this number
    value = digits / POWERS[-exponent] if -22 <= exponent <= 0 else digits * 10.0**exponent
    return at, -value if negative else value


@kernel
def _write_integer(text: Array, at: int, value: int) -> int:
    end, higher = at + 1, value // 10
    while higher:
        end, higher = end + 1, higher // 10
    for i in range(end - 1, at - 1, -1):
        text[i], value = ZERO + value % 10, value // 10
    return end
