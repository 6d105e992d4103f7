// A Gaussian is a product of two profiles, and dense patches come row by row. So each run of boxes
// with the same top and bottom is summed into one strip, which is then added to every row.
#include "kernels/saliency/spread.hpp"

#include <algorithm>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Profiles level off here: the product of two stays a normal float32, and no cell divides by zero.
constexpr float kLowestExponent = -25;

// A box counts as no smaller than this part of the image, so that a sample of fine patches leaves
// no gaps.
constexpr float kMostSides = 16;

// A Gaussian along one side of the image, at the middles of its cells.
class Profile {
 public:
  Profile(Index cells, float extent, float smoothing)
      : smoothing_(smoothing),
        least_side_(extent / kMostSides),
        places_(round_up(cells, kLanes)),
        values_(places_.size()) {
    for (Index i = 0; i < std::ssize(places_); ++i) places_[i] = (i + 0.5f) * extent / cells;
  }

  const float* around(float from, float to) {
    const float inverse = 1 / (smoothing_ * std::max(to - from, least_side_));
    for (Index i = 0; i < std::ssize(places_); i += kLanes) {
      const Floats offset = (load(&places_[i]) - (from + to) / 2) * inverse;
      store(&values_[i], exp_nonpositive(max(-0.5f * offset * offset, splat(kLowestExponent))));
    }
    return values_.data();
  }

 private:
  float smoothing_, least_side_;
  std::vector<float> places_, values_;
};

PINFAST_INLINE void add_scaled(const float* from, float factor, Index length, float* to) {
  for (Index i = 0; i < length; i += kLanes) store(to + i, load(to + i) + factor * load(from + i));
}

}  // namespace

void spread(Matrix<const float> values, Matrix<const float> boxes, float image_height,
            float image_width, float smoothing, Index rows, Matrix<float> maps) {
  require(boxes.cols == 4 && boxes.rows == values.rows, "expected a box for each row of values");
  // A strip holds one padded row for each map, and a last one for the sum of the Gaussians.
  const Index stride = round_up(maps.cols, kLanes), length = (values.cols + 1) * stride;
  std::vector<float> strip(length), sums(rows * length);
  Profile down(rows, image_height, smoothing), across(maps.cols, image_width, smoothing);
  for (Index t = 0; t < boxes.rows; ++t) {
    const float* box = boxes[t];
    const float* profile = across.around(box[0], box[2]);
    for (Index map = 0; map <= values.cols; ++map) {
      add_scaled(profile, map < values.cols ? values[t][map] : 1, stride, &strip[map * stride]);
    }
    if (t + 1 < boxes.rows && boxes[t + 1][1] == box[1] && boxes[t + 1][3] == box[3]) continue;
    const float* heights = down.around(box[1], box[3]);
    for (Index y = 0; y < rows; ++y) {
      add_scaled(strip.data(), heights[y], length, &sums[y * length]);
    }
    std::ranges::fill(strip, 0.0f);
  }
  for (Index y = 0; y < rows; ++y) {
    const float* totals = &sums[(y + 1) * length - stride];
    for (Index map = 0; map < values.cols; ++map) {
      for (Index x = 0; x < maps.cols; x += kLanes) {
        const Floats total = max(load(totals + x), splat(1e-30f));
        store_first(maps[map * rows + y] + x, load(&sums[y * length + map * stride + x]) / total,
                    maps.cols - x);
      }
    }
  }
}

}  // namespace pinfast
