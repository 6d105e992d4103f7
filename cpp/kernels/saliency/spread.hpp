// From values on patches to a map (Csurka and Perronnin, 2008).
#pragma once

#include "kernels/core/types.hpp"

namespace pinfast {

// map(z) = sum_t value_t G_t(z) / sum_t G_t(z) at the middle of each cell of a grid that covers the
// image. G_t has peak 1 on the centre of box t, and deviations of `smoothing` times its sides. Each
// column of `values` gives one map; they are stacked in `maps`, `rows` rows each.
void spread(Matrix<const float> values, Matrix<const float> boxes, float image_height,
            float image_width, float smoothing, Index rows, Matrix<float> maps);

}  // namespace pinfast
