#include "kernels/descriptors/projection.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/core/tiles.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Rows projected at a time: few enough to share the first cache level with the axes.
constexpr Index kProjectionRows = 4 * kTileRows;
// In int16, these are the steps per unit. Rows are measured from 1/2, to use the whole range.
constexpr float kAxisSteps = 2048, kRowSteps = 65534;

// A word is a float, or an int32 that holds a pair of int16.
PINFAST_INLINE Floats multiply_add(Floats sum, Floats a, Floats b) { return sum + a * b; }
PINFAST_INLINE Ints multiply_add(Ints sum, Ints a, Ints b) { return dot_pairs(sum, a, b); }

// out = rows axes - origin, for kTileRows rows and N vectors of columns. Only out's own part
// is written. Inlined, it would lose its registers to the caller.
template <typename Word, int N>
[[gnu::noinline]] void multiply_tile(Matrix<const float> rows, Matrix<const float> axes,
                                     const float* origin, Matrix<float> out) {
  constexpr float kUnit = std::is_integral_v<Word> ? 1 / (kAxisSteps * kRowSteps) : 1;
  using Vector = decltype(splat(Word{}));
  Vector sums[kTileRows][N] = {};
  Index d = 0;
  do {
    Vector axis[N];
    unroll<N>([&](auto v) { axis[v] = load<Vector>(axes[d] + v * kLanes); });
    unroll<kTileRows>([&](auto r) {
      const Vector value = splat(load<Word>(rows[r] + d));
      unroll<N>([&](auto v) { sums[r][v] = multiply_add(sums[r][v], axis[v], value); });
    });
  } while (++d != axes.rows);
  Floats tile[kTileRows][N];
  unroll<kTileRows>([&](auto r) {
    unroll<N>([&](auto v) { tile[r][v] = __builtin_convertvector(sums[r][v], Floats); });
  });
  for (Index r = 0; r < std::min<Index>(kTileRows, out.rows); ++r) {
    unroll<N>([&](auto v) {
      store_first(out[r] + v * kLanes, tile[r][v] * kUnit - load(origin + v * kLanes),
                  v + 1 < N ? kLanes : out.cols - v * kLanes);
    });
  }
}

void subtract(std::span<const float> mean, Matrix<float> rows) {
  for (Index d = 0; d < rows.cols; d += kLanes) {
    const Floats part = load_first(&mean[d], rows.cols - d);
    for (Index i = 0; i < rows.rows; ++i) store(rows[i] + d, load(rows[i] + d) - part);
  }
}

// Packs every two vectors of a row into one, in place.
void round_to_pairs(Matrix<float> rows) {
  const auto in_steps = [](const float* values) {
    return load(values) * kRowSteps - kRowSteps / 2;
  };
  for (Index i = 0; i < rows.rows; ++i) {
    float* row = rows[i];
    for (Index d = 0; d < rows.cols; d += 2 * kLanes) {
      store(row + d / 2, Floats(pack_pairs(in_steps(row + d), in_steps(row + d + kLanes))));
    }
  }
}

// Whether the axes are whole numbers of steps within int16, and no product can leave int32.
bool fit_int16(Matrix<const float> axes) {
  if (axes.rows % (2 * kLanes) != 0) return false;
  for (Index column = 0; column < axes.cols; column += kLanes) {
    Floats rest{}, total{};
    for (Index d = 0; d < axes.rows; ++d) {
      const Floats steps = abs(load(axes[d] + column)) * kAxisSteps;
      rest += abs(steps - to_floats(nearest(min(steps, splat(32767.0f)))));
      total += steps;
    }
    if (sum(rest) != 0 || largest(total) > 65536) return false;
  }
  return true;
}

}  // namespace

ProjectedRows::ProjectedRows(const Rows& source, std::span<const float> mean,
                             Matrix<const float> axes, Matrix<const float> extras)
    : source_(source), mean_(mean), extras_(extras), projected_(source.width()) {
  require(extras.cols == 0 || extras.rows == source.size(), "extras must have a row for each row");
  if (axes.rows == 0 || axes.cols == 0) return;
  require(axes.rows == source.width() && axes.rows == std::ssize(mean),
          "the axes do not fit the descriptors' width");
  projected_ = axes.cols;
  const Index stride = round_up(projected_, kLanes);
  axes_ = Buffer<float>(axes.rows * stride);
  std::fill_n(axes_.data(), axes.rows * stride, 0.0f);
  for (Index d = 0; d < axes.rows; ++d) std::copy_n(axes[d], axes.cols, &axes_[d * stride]);
  origin_.resize(stride);
  in_int16_ = source.within_unit_range() && fit_int16({axes_.data(), axes.rows, stride});
  if (in_int16_) pack_axes();
}

// Pairs the rows of the axes as round_to_pairs pairs the values of a descriptor.
void ProjectedRows::pack_axes() {
  const Matrix<float> axes{axes_.data(), source_.width(), std::ssize(origin_)};
  std::vector<double> origin(axes.cols);
  for (Index d = 0; d < axes.rows; ++d) {
    for (Index j = 0; j < axes.cols; ++j) origin[j] += (mean_[d] - 0.5) * axes[d][j];
  }
  origin_.assign(origin.begin(), origin.end());
  for (Index pair = 0; pair < axes.rows / 2; ++pair) {
    const float *low = axes[pair + pair / kLanes * kLanes], *high = low + kLanes * axes.stride;
    for (Index j = 0; j < axes.cols; j += kLanes) {
      const Ints packed = pack_pairs(load(low + j) * kAxisSteps, load(high + j) * kAxisSteps);
      store(axes[pair] + j, Floats(packed));
    }
  }
}

template <typename Word>
void ProjectedRows::project(std::span<const Index> indices, Matrix<float> out) const {
  constexpr bool kInt16 = std::is_integral_v<Word>;
  const Index width = source_.width(), stride = round_up(width, kLanes);
  const Index words = kInt16 ? width / 2 : width, axes_stride = round_up(projected_, kLanes);
  const Buffer<float> scratch(kProjectionRows * stride);
  std::fill_n(scratch.data(), kProjectionRows * stride, 0.0f);

  for (Index first = 0; first < std::ssize(indices); first += kProjectionRows) {
    const Index count = std::min(kProjectionRows, std::ssize(indices) - first);
    const Matrix<float> rows{scratch.data(), count, width, stride};
    source_.read(indices.subspan(first, count), rows);
    if constexpr (kInt16) {
      round_to_pairs(rows);
    } else {
      subtract(mean_, rows);
    }
    for_each_tile<kTileVectors>(projected_, [&](Index left, auto vectors) {
      for (Index top = 0; top < count; top += kTileRows) {
        multiply_tile<Word, vectors>(
            rows.slice(top, kTileRows), {&axes_[left], words, axes_stride}, &origin_[left],
            {out[first + top] + left, count - top, projected_ - left, out.stride});
      }
    });
  }
}

void ProjectedRows::read(std::span<const Index> indices, Matrix<float> out) const {
  if (!axes_.data()) {
    source_.read(indices, out);
  } else if (in_int16_) {
    project<std::int32_t>(indices, out);
  } else {
    project<float>(indices, out);
  }
  for (Index d = 0; d < extras_.cols; ++d) {
    for (Index i = 0; i < std::ssize(indices); ++i) out[i][projected_ + d] = extras_[indices[i]][d];
  }
}

}  // namespace pinfast
