"""Saliency maps, and the patch weights that they give.

A map is a non-negative H x W array whose overall scale does not matter; H x W x C holds one map a
class. A map of zeros says nothing, and so weights all patches alike. Every kind of map is a
`Saliency` estimator, which draws it no finer than its caller needs.
"""

from pinfast.saliency._base import Saliency
from pinfast.saliency._fixed import CenteredGaussian, IttiKoch, SoftBoxes, Supplied, Uniform
from pinfast.saliency._gaussians import from_boxes, from_fixations
from pinfast.saliency._supplied import region_mask, supplied_map
from pinfast.saliency._weights import patch_weights

__all__ = [
    "CenteredGaussian",
    "IttiKoch",
    "Saliency",
    "SoftBoxes",
    "Supplied",
    "Uniform",
    "from_boxes",
    "from_fixations",
    "patch_weights",
    "region_mask",
    "supplied_map",
]
