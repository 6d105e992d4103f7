#include "kernels/gaussian_maps.hpp"

#include <algorithm>
#include <vector>

#include "kernels/simd.hpp"

namespace pinfast {
namespace {

// Profiles level off here, so that the product of two is not a slow, denormal float32.
constexpr double kLowestExponent = -30;

void profile(double centre, double sigma, float* out, Index size) {
  for (int i = 0; i < size; ++i) {
    const double distance = (i + 0.5 - centre) / sigma;
    out[i] = std::max(kLowestExponent, -0.5 * distance * distance);
  }
  for (Index i = 0; i < size; i += simd::kLanes) {
    const auto exponents = simd::load_first(out + i, size - i);
    simd::store_first(out + i, simd::exp_nonpositive(exponents), size - i);
  }
}

}  // namespace

void gaussian_profiles(const float* centres, double sigma, Matrix<float> out) {
  for (Index i = 0; i < out.rows; ++i) profile(centres[i], sigma, out[i], out.cols);
}

void draw_boxes(Matrix<const float> boxes, double scale, Matrix<float> map) {
  std::vector<std::vector<float>> profiles;  // across, and then down
  for (Index i = 0; i < boxes.rows; ++i) {
    const double x0 = boxes[i][0], y0 = boxes[i][1], x1 = boxes[i][2], y1 = boxes[i][3];
    if (x1 <= x0 || y1 <= y0) continue;
    float* across = profiles.emplace_back(map.cols + map.rows).data();
    profile((x0 + x1) / 2, scale * (x1 - x0), across, map.cols);
    profile((y0 + y1) / 2, scale * (y1 - y0), across + map.cols, map.rows);
  }
  for (Index y = 0; y < map.rows; ++y) {
    float* row = map[y];
    std::fill_n(row, map.cols, profiles.empty());
    for (const auto& across : profiles) {
      const float down = across[map.cols + y];
      for (Index x = 0; x < map.cols; ++x) row[x] = std::max(row[x], down * across[x]);
    }
  }
}

}  // namespace pinfast
