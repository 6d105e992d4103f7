"""Saliency maps, and the patch weights that they give.

A map is a non-negative H x W array whose overall scale does not matter; H x W x C holds one map per
class. A map of zeros says nothing, and so weights all patches alike. Every kind of map is a
`Saliency` estimator, which draws it no finer than its caller needs.

A `LearnedSaliency` scores patches from the `Codes` of Fisher sources, its own or a `Categorizer`'s.
It reads each training image once and keeps a few examples of it. The full model, and one for each
held-out fold, are then learned from those examples.
"""

from pinfast.saliency._base import Saliency
from pinfast.saliency._fixed import CenteredGaussian, IttiKoch, SoftBoxes, Supplied, Uniform
from pinfast.saliency._gaussians import from_boxes, from_fixations
from pinfast.saliency._grid import Grid
from pinfast.saliency._learned import LearnedSaliency
from pinfast.saliency._neighbours import NearestNeighbors
from pinfast.saliency._patch_probability import Objectness, PatchProbability
from pinfast.saliency._shares import patch_shares
from pinfast.saliency._som import TreeSOM
from pinfast.saliency._supplied import region_mask, supplied_map
from pinfast.saliency._weights import patch_weights

__all__ = [
    "CenteredGaussian",
    "Grid",
    "IttiKoch",
    "LearnedSaliency",
    "NearestNeighbors",
    "Objectness",
    "PatchProbability",
    "Saliency",
    "SoftBoxes",
    "Supplied",
    "TreeSOM",
    "Uniform",
    "from_boxes",
    "from_fixations",
    "patch_shares",
    "patch_weights",
    "region_mask",
    "supplied_map",
]
