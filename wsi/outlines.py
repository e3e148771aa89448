"""Outlines as flat arrays, and their repair."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np
import shapely

from ..study.kernel import Array, kernel


class Outlines(NamedTuple):
    """An object has any number of rings: each of its parts, followed by that part's holes. Rings need not be closed."""

    points: Array  # (points, 2)
    rings: Array  # (rings, 2): where each ring's points start and stop
    hole: Array  # (rings,)
    first_ring: Array  # (objects + 1,)

    @classmethod
    def from_shapely(cls, geometries: Array) -> Self:
        parts, owner = shapely.get_parts(geometries, return_index=True)
        polygons = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
        rings, part = shapely.get_rings(parts[polygons], return_index=True)
        edges = offsets(shapely.get_num_coordinates(rings))
        per_object = np.bincount(owner[polygons][part], minlength=len(geometries))
        spans = np.column_stack([edges[:-1], edges[1:]])
        return cls(shapely.get_coordinates(rings), spans, np.diff(part, prepend=-1) == 0, offsets(per_object))

    def to_shapely(self) -> Array:
        """A multipolygon for each object, or None where it has no ring with an area to enclose."""
        sizes = self.rings[:, 1] - self.rings[:, 0]
        part = np.cumsum(~self.hole) - 1
        usable = (sizes >= 3) & (sizes >= 3)[~self.hole][part]
        geometries = np.full(len(self.first_ring) - 1, None, object)
        if usable.any():
            points = self.points[ranges(self.rings[usable, 0], sizes[usable])]
            rings = shapely.linearrings(points, indices=np.repeat(np.arange(usable.sum()), sizes[usable]))
            polygons = shapely.polygons(np.asarray(rings), indices=np.cumsum(~self.hole[usable]) - 1)
            owner = np.repeat(np.arange(len(geometries)), np.diff(self.first_ring))
            shapely.multipolygons(np.asarray(polygons), indices=owner[usable & ~self.hole], out=geometries)
        return geometries

    def take(self, objects: Array) -> Self:
        """The outlines of these objects, in this order. No point is copied."""
        sizes = self.first_ring[objects + 1] - self.first_ring[objects]
        rings = ranges(self.first_ring[objects], sizes)
        return type(self)(self.points, self.rings[rings], self.hole[rings], offsets(sizes))

    def replace(self, objects: Array, others: "Outlines") -> Self:
        """These outlines, with `others` in place of the given objects."""
        count = len(self.first_ring) - 1
        both = type(self)(
            np.concatenate([self.points, others.points]),
            np.concatenate([self.rings, others.rings + len(self.points)]),
            np.concatenate([self.hole, others.hole]),
            np.concatenate([self.first_ring, others.first_ring[1:] + len(self.rings)]),
        )
        choice = np.arange(count)
        choice[objects] = count + np.arange(len(objects))
        return both.take(choice)


def offsets(sizes: Array) -> Array:
    """Where each run of these sizes starts, and where the last one stops."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def ranges(starts: Array, sizes: Array) -> Array:
    """The indices of several runs, one after another."""
    edges = offsets(sizes)
    return np.repeat(starts - edges[:-1], sizes) + np.arange(edges[-1])


def valid(geometries: Array) -> Array:
    """The area that each outline encloses, whether or not it crosses itself."""
    return shapely.make_valid(geometries, method="structure", keep_collapsed=False)


def repaired(outlines: Outlines, notes: Counter[str]) -> Outlines:
    """Outlines that no longer cross themselves. Each stays one object, and repairs are counted in `notes`."""
    doubtful, unclosed = _screen(outlines)
    suspects = np.flatnonzero(doubtful)
    geometries = outlines.take(suspects).to_shapely()
    broken = ~shapely.is_valid(geometries) & ~shapely.is_missing(geometries)
    notes.update({"unclosed outlines closed": unclosed, "self-crossing outlines repaired": int(broken.sum())})
    if not broken.any():
        return outlines
    return outlines.replace(suspects[broken], Outlines.from_shapely(valid(geometries[broken])))


@kernel
def _screen(outlines: Outlines) -> tuple[Array, int]:
    """A lone ring that goes once round its middle, never turning back, cannot cross itself. Most nuclei do."""
    points = outlines.points
    doubtful = np.diff(outlines.first_ring) > 1
    unclosed = 0
    for cell in range(len(doubtful)):
        if outlines.first_ring[cell] == outlines.first_ring[cell + 1]:
            continue
        start, stop = outlines.rings[outlines.first_ring[cell]]
        unclosed += points[start, 0] != points[stop - 1, 0] or points[start, 1] != points[stop - 1, 1]
        middle_x, middle_y = points[start:stop, 0].mean(), points[start:stop, 1].mean()
        x0, y0 = points[stop - 1, 0] - middle_x, points[stop - 1, 1] - middle_y
        left = right = edges = laps = 0
        for i in range(start, stop):
            x1, y1 = points[i, 0] - middle_x, points[i, 1] - middle_y
            turn = x0 * y1 - x1 * y0
            left, right, edges = left + (turn > 0), right + (turn < 0), edges + (x0 != x1 or y0 != y1)
            laps += y0 < 0 <= y1
            x0, y0 = x1, y1
        doubtful[cell] |= laps != 1 or max(left, right) != edges
    return doubtful, unclosed


@kernel
def moments(outlines: Outlines) -> Array:
    """For each object: area, perimeter, centroid x and y, and the central moments xx, yy, xy per unit of area.

    An object with no area has only its position, which is the mean of its first ring.
    """
    points = outlines.points
    table = np.full((7, len(outlines.first_ring) - 1), np.nan)
    for cell in range(table.shape[1]):
        first, last = outlines.first_ring[cell], outlines.first_ring[cell + 1]
        if first == last:
            continue
        start, stop = outlines.rings[first]
        origin_x, origin_y = np.float64(points[start, 0]), np.float64(points[start, 1])  # keeps the sums small
        area = perimeter = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for ring in range(first, last):
            a = x = y = xx = yy = xy = 0.0
            end = outlines.rings[ring, 1]
            x0, y0 = points[end - 1, 0] - origin_x, points[end - 1, 1] - origin_y
            for i in range(np.uint64(outlines.rings[ring, 0]), np.uint64(end)):
                x1, y1 = points[i, 0] - origin_x, points[i, 1] - origin_y
                cross = x0 * y1 - x1 * y0
                a, x, y = a + cross, x + (x0 + x1) * cross, y + (y0 + y1) * cross
                xx, yy = xx + (x0 * x0 + x0 * x1 + x1 * x1) * cross, yy + (y0 * y0 + y0 * y1 + y1 * y1) * cross
                xy += (x0 * y1 + 2 * x0 * y0 + 2 * x1 * y1 + x1 * y0) * cross
                perimeter += np.sqrt((x1 - x0) ** 2 + (y1 - y0) ** 2)
                x0, y0 = x1, y1
            sign = -1.0 if (a < 0) != outlines.hole[ring] else 1.0
            area, sum_x, sum_y = area + sign * a / 2, sum_x + sign * x / 6, sum_y + sign * y / 6
            sum_xx, sum_yy, sum_xy = sum_xx + sign * xx / 12, sum_yy + sign * yy / 12, sum_xy + sign * xy / 24
        if area > 1e-9 * perimeter * perimeter:
            x, y = sum_x / area, sum_y / area
            table[0, cell], table[1, cell], table[2, cell], table[3, cell] = area, perimeter, origin_x + x, origin_y + y
            table[4, cell], table[5, cell] = sum_xx / area - x * x, sum_yy / area - y * y
            table[6, cell] = sum_xy / area - x * y
        else:
            table[2, cell], table[3, cell] = points[start:stop, 0].mean(), points[start:stop, 1].mean()
    return table


@kernel
def centred(outlines: Outlines, x: Array, y: Array, scale: float) -> Outlines:
    """Packed outlines, scaled, and relative to each object's position, where single precision is ample."""
    points = np.empty(((outlines.rings[:, 1] - outlines.rings[:, 0]).sum(), 2), np.float32)
    rings = np.empty_like(outlines.rings)
    filled = 0
    for cell in range(len(x)):
        for ring in range(outlines.first_ring[cell], outlines.first_ring[cell + 1]):
            rings[ring, 0] = filled
            for i in range(outlines.rings[ring, 0], outlines.rings[ring, 1]):
                points[filled, 0] = (outlines.points[i, 0] - x[cell]) * scale
                points[filled, 1] = (outlines.points[i, 1] - y[cell]) * scale
                filled += 1
            rings[ring, 1] = filled
    return Outlines(points, rings, outlines.hole, outlines.first_ring)
