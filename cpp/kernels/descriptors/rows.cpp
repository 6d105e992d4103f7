#include "kernels/descriptors/rows.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"

namespace pinfast {
namespace {

using namespace simd;

// Rows projected at a time: few enough to share the first cache level with the axes.
constexpr Index kProjectionRows = 4 * kTileRows;

// out = rows axes for kTileRows rows and N vectors of columns; only out's own part is written.
template <int N>
PINFAST_INLINE void multiply_tile(Matrix<const float> rows, const float* axes, Index axes_stride,
                                  Matrix<float> out) {
  Floats sums[kTileRows][N] = {};
  for (Index d = 0; d < rows.cols; ++d, axes += axes_stride) {
    Floats axis[N];
    unroll<N>([&](auto v) { axis[v] = load(axes + v * kLanes); });
    unroll<kTileRows>([&](auto r) {
      const float value = rows[r][d];
      unroll<N>([&](auto v) { sums[r][v] += value * axis[v]; });
    });
  }
  unroll<kTileRows>([&](auto r) {
    if (r >= out.rows) return;
    unroll<N>([&](auto v) { store_first(out[r] + v * kLanes, sums[r][v], out.cols - v * kLanes); });
  });
}

}  // namespace

void ArrayRows::read(std::span<const Index> indices, Matrix<float> out) const {
  for (Index i = 0; i < std::ssize(indices); ++i) {
    const float* row = values_[indices[i]];
    for (Index d = 0; d < values_.cols; d += kLanes) {
      store_first(out[i] + d, load_first(row + d, values_.cols - d), values_.cols - d);
    }
  }
}

ProjectedRows::ProjectedRows(const Rows& source, std::span<const float> mean,
                             Matrix<const float> axes, Matrix<const float> extras)
    : source_(source), mean_(mean), extras_(extras), projected_(source.width()) {
  require(extras.cols == 0 || extras.rows == source.size(), "extras must have a row for each row");
  if (axes.cols == 0) return;
  require(axes.rows == source.width() && axes.rows == std::ssize(mean),
          "the axes do not fit the descriptors' width");
  projected_ = axes.cols;
  const Index stride = round_up(projected_, kLanes);
  axes_ = Buffer<float>(axes.rows * stride);
  std::fill_n(axes_.data(), axes.rows * stride, 0.0f);
  for (Index d = 0; d < axes.rows; ++d) std::copy_n(axes[d], axes.cols, &axes_[d * stride]);
}

void ProjectedRows::project(std::span<const Index> indices, Matrix<float> out) const {
  const Index width = source_.width(), axes_stride = round_up(projected_, kLanes);
  const Index stride = round_up(width, kLanes);
  const Buffer<float> scratch(kProjectionRows * stride);
  std::fill_n(scratch.data(), kProjectionRows * stride, 0.0f);
  const Matrix<float> centred{scratch.data(), kProjectionRows, width, stride};

  for (Index first = 0; first < std::ssize(indices); first += kProjectionRows) {
    const Index count = std::min(kProjectionRows, std::ssize(indices) - first);
    source_.read(indices.subspan(first, count), centred);
    for (Index d = 0; d < width; d += kLanes) {
      const Floats mean = load_first(&mean_[d], width - d);
      for (Index i = 0; i < count; ++i) store(centred[i] + d, load(centred[i] + d) - mean);
    }
    for_each_tile<kTileVectors>(projected_, [&](Index column, auto vectors) {
      for (Index i = 0; i < count; i += kTileRows) {
        multiply_tile<vectors>(
            centred.slice(i, kTileRows), &axes_[column], axes_stride,
            {out[first + i] + column, count - i, projected_ - column, out.stride});
      }
    });
  }
}

void ProjectedRows::read(std::span<const Index> indices, Matrix<float> out) const {
  if (axes_.data()) {
    project(indices, out);
  } else {
    source_.read(indices, out);
  }
  for (Index d = 0; d < extras_.cols; ++d) {
    for (Index i = 0; i < std::ssize(indices); ++i) out[i][projected_ + d] = extras_[indices[i]][d];
  }
}

void read_rows(const Rows& rows, std::span<const Index> indices, Matrix<float> out, int threads) {
  constexpr Index kTask = 40 * kProjectionRows;
  parallel_for(ceil_div(out.rows, kTask), threads, [&](Index task, int) {
    const Index first = task * kTask, count = std::min(kTask, out.rows - first);
    Index in_order[kTask];
    std::iota(in_order, in_order + count, first);
    const Index* wanted = indices.empty() ? in_order : &indices[first];
    rows.read({wanted, wanted + count}, out.slice(first, count));
  });
}

}  // namespace pinfast
