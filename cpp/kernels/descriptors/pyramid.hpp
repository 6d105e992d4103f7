// Where patches lie in their image.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

// Writes each box's centre as (x / width - 1/2, y / height - 1/2).
void box_centres(Matrix<const float> boxes, float height, float width, Matrix<float> out);

// Writes the cell of each centre, in reading order, in the grid made by the ascending cuts.
void grid_cells(Matrix<const float> centres, std::span<const float> row_cuts,
                std::span<const float> column_cuts, std::span<std::int32_t> out);

}  // namespace pinfast
