// Dense patches come row by row. So the map is reduced vertically once for each run of boxes with
// the same top and bottom, and each box then reads that one strip.
#include "kernels/saliency/patch_weights.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

// The least extent of a box, in cells. It also keeps every edge short of the map's far end.
constexpr double kSliver = 1.0 / 1024;

// One side of a box, in cells.
struct Interval {
  double low, high;

  Index first() const { return static_cast<Index>(low); }
  Index last() const { return static_cast<Index>(high); }
};

struct Axis {
  Index cells;
  double scale;

  // Written so that NaN lands inside the map too.
  Interval interval(double from, double to) const {
    const double end = cells * (1 - 1e-15);
    const double low = std::min(end - kSliver, std::max(0.0, from * scale));
    return {low, std::min(end, std::max(low + kSliver, to * scale))};
  }
  Index cell(double position) const { return interval(position, position).first(); }
};

// The mean, from sums[y][x]: the total of the cells above y and left of x. Between whole
// coordinates that total is bilinear, so fractional boxes are exact.
class Mean {
 public:
  explicit Mean(Matrix<const float> map)
      : storage_((map.rows + 1) * (map.cols + 1)),
        sums_{storage_.data(), map.rows + 1, map.cols + 1},
        strip_(map.cols + 1) {
    std::fill_n(sums_[0], sums_.cols, 0.0);
    Index y = 0;
    for (; y + 4 <= map.rows; y += 4) add_rows<4>(map, y);
    for (; y < map.rows; ++y) add_rows<1>(map, y);
    rounding_ = 1e-14 * sums_[map.rows][map.cols];
  }

  void set_strip(Interval rows, Interval columns) {
    const double *top = sums_[rows.first()], *bottom = sums_[rows.last()];
    const double top_part = rows.low - rows.first(), bottom_part = rows.high - rows.last();
    const Index down = sums_.stride, end = columns.last() + 2;
    for (Index x = columns.first(); x < end; ++x) {
      strip_[x] = bottom[x] - top[x] + bottom_part * (bottom[x + down] - bottom[x]) -
                  top_part * (top[x + down] - top[x]);
    }
    height_ = rows.high - rows.low;
  }

  float over(Interval columns) const {
    const double total = left_of(columns.high) - left_of(columns.low);
    return total > rounding_ ? total / (height_ * (columns.high - columns.low)) : 0;
  }

 private:
  // Several rows at once, because each running sum waits for its own last addition.
  template <int Rows>
  void add_rows(Matrix<const float> map, Index y) {
    double running[Rows] = {};
    for (int r = 1; r <= Rows; ++r) sums_[y + r][0] = 0;
    for (Index x = 0; x < map.cols; ++x) {
      double total = sums_[y][x + 1];
      simd::unroll<Rows>([&](auto r) {
        running[r] += map[y + r][x];
        sums_[y + r + 1][x + 1] = total += running[r];
      });
    }
  }

  double left_of(double x) const {
    const auto cell = static_cast<Index>(x);
    return strip_[cell] + (x - cell) * (strip_[cell + 1] - strip_[cell]);
  }

  Buffer<double> storage_;
  Matrix<double> sums_;
  std::vector<double> strip_;
  double height_ = 0;
  double rounding_ = 0;  // what cancellation can leave of a box of zeros
};

class Max {
 public:
  explicit Max(Matrix<const float> map) : map_(map), strip_(map.cols) {}

  void set_strip(Interval rows, Interval columns) {
    const Interval inner = without_rim(rows);
    const Index end = columns.last() + 1;
    for (Index x = columns.first(); x < end; x += simd::kLanes) {
      simd::Floats highest{};
      for (Index y = inner.first(); y <= inner.last(); ++y) {
        highest = simd::max(highest, simd::load_first(map_[y] + x, end - x));
      }
      simd::store_first(&strip_[x], highest, end - x);
    }
  }

  float over(Interval columns) const {
    const Interval inner = without_rim(columns);
    // Non-negative floats order as their bits do, and compilers vectorise a maximum of integers.
    std::int32_t highest = 0;
    for (Index x = inner.first(); x <= inner.last(); ++x) {
      highest = std::max(highest, std::bit_cast<std::int32_t>(strip_[x]));
    }
    return std::bit_cast<float>(highest);
  }

 private:
  // A cell that the box only touches is not in it.
  static Interval without_rim(Interval side) {
    return {side.low + kSliver / 4, side.high - kSliver / 4};
  }

  Matrix<const float> map_;
  std::vector<float> strip_;
};

template <typename Reduction>
void reduce_by_runs(Reduction reduction, Matrix<const float> boxes, Axis down, Axis across,
                    std::span<float> weights) {
  constexpr Index kLongestRun = 512;
  Interval sides[kLongestRun];
  for (Index first = 0, count; first < boxes.rows; first += count) {
    const float top = boxes[first][1], bottom = boxes[first][3];
    const Index most = std::min(kLongestRun, boxes.rows - first);
    Interval columns{static_cast<double>(across.cells), 0};
    count = 0;
    do {
      const Interval side = across.interval(boxes[first + count][0], boxes[first + count][2]);
      columns = {std::min(columns.low, side.low), std::max(columns.high, side.high)};
      sides[count++] = side;
    } while (count < most && boxes[first + count][1] == top && boxes[first + count][3] == bottom);
    reduction.set_strip(down.interval(top, bottom), columns);
    for (Index i = 0; i < count; ++i) weights[first + i] = reduction.over(sides[i]);
  }
}

}  // namespace

void patch_weights(Matrix<const float> map, Matrix<const float> boxes, double image_height,
                   double image_width, BoxReduction reduction, std::span<float> weights) {
  require(map.rows > 0 && map.cols > 0, "the map is empty");
  require(boxes.cols == 4 && boxes.rows == std::ssize(weights), "expected T x 4 boxes");
  const Axis down{map.rows, map.rows / image_height}, across{map.cols, map.cols / image_width};
  switch (reduction) {
    case BoxReduction::kMean:
      return reduce_by_runs(Mean(map), boxes, down, across, weights);
    case BoxReduction::kMax:
      return reduce_by_runs(Max(map), boxes, down, across, weights);
    case BoxReduction::kCenter:
      for (Index t = 0; t < boxes.rows; ++t) {
        const float* box = boxes[t];
        weights[t] = map[down.cell((box[1] + box[3]) / 2)][across.cell((box[0] + box[2]) / 2)];
      }
  }
}

}  // namespace pinfast
