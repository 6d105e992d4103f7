// From a saliency map to one weight per patch.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

enum class BoxReduction { kMean, kMax, kCenter };

// Reduces a non-negative map over each row (x0, y0, x1, y1) of `boxes`. The map is stretched over
// an image of the given size, and is constant within each of its cells. The part of a box outside
// the image does not count; a box with nothing inside takes the nearest cell.
void patch_weights(Matrix<const float> map, Matrix<const float> boxes, double image_height,
                   double image_width, BoxReduction reduction, std::span<float> weights);

}  // namespace pinfast
