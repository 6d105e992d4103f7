#include "kernels/descriptors/pyramid.hpp"

#include <algorithm>

namespace pinfast {

void box_centres(Matrix<const float> boxes, float height, float width, Matrix<float> out) {
  const float* __restrict box = boxes.data, across = 2 * width, down = 2 * height;
  float* __restrict centre = out.data;
  for (Index i = 0; i < boxes.rows; ++i) {
    centre[2 * i] = (box[4 * i] + box[4 * i + 2]) / across - 0.5f;
    centre[2 * i + 1] = (box[4 * i + 1] + box[4 * i + 3]) / down - 0.5f;
  }
}

void grid_cells(Matrix<const float> centres, std::span<const float> row_cuts,
                std::span<const float> column_cuts, std::span<std::int32_t> out) {
  std::ranges::fill(out, 0);
  const auto count_cuts = [&](std::span<const float> cuts, int axis, std::int32_t worth) {
    for (const float cut : cuts) {
      for (Index i = 0; i < centres.rows; ++i) {
        out[i] += centres.data[2 * i + axis] >= cut ? worth : 0;
      }
    }
  };
  count_cuts(column_cuts, 0, 1);
  count_cuts(row_cuts, 1, std::ssize(column_cuts) + 1);
}

}  // namespace pinfast
