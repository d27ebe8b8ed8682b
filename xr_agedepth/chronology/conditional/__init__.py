"""Drawing a proxy between its samples, given them.

The model, for the samples ``y`` of one proxy at the slump-free depths ``d``:

    warp(y) = level + f(d) + nugget(d) + error

``f`` is a Matérn process of order 1/2 (red noise) or 3/2 (smooth). The nugget is white noise,
averaged over a slice. The error is the stated one. What is drawn is all but the error, unwarped.

One iteration:

1. Picks the order, length, variances and level from their posterior (`fitting`), for a warp that
   was chosen once (`warping`).
2. Draws ``f`` and its slope at the samples that it needs, by halving the record (`states`).
3. Draws ``f`` and the nugget between two samples, given their values there (`bridges`).

Every normal number is looked up by the seed, the iteration and a sample's depth (`normals`). Any
part of a curve can so be drawn alone, and is the same whatever else is drawn.
"""
