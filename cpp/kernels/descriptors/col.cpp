// COL: the mean and the deviation of R, G and B in each cell. As in ORH the window is constant over
// a cell, so it cancels. Order: cell row, cell column, channel, then mean and deviation.
//
// E[v^2] - E[v]^2 would cancel in float32. Both passes therefore measure from their first sample,
// and the variance of a cell is the mean of its columns' variances plus the variance of their
// means.
#include "kernels/descriptors/cell_bands.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kChannels = 3;
constexpr int kValues = 2 * kChannels;

struct Spread {
  Floats mean, variance;
};

// The weighted means and variances of N runs of vectors, the runs starting `apart` floats apart.
template <int N>
PINFAST_INLINE void weighted_spreads(const float* from, Index apart, Index stride,
                                     const float* weights, Index count, Spread (&spreads)[N]) {
  Floats origin[N], sum[N] = {}, squares[N] = {};
  unroll<N>([&](auto v) { origin[v] = load(from + v * apart); });
  for (Index j = 1; j < count; ++j) {
    from += stride;
    unroll<N>([&](auto v) {
      const Floats offset = load(from + v * apart) - origin[v], weighted = weights[j] * offset;
      sum[v] += weighted;
      squares[v] += weighted * offset;
    });
  }
  unroll<N>([&](auto v) { spreads[v] = {origin[v] + sum[v], squares[v] - sum[v] * sum[v]}; });
}

// Even lanes hold the columns' means and odd lanes their variances.
template <int N>
PINFAST_INLINE void merge_columns(const float* from, Index stride, const float* weights,
                                  Index count, Floats (&cells)[N]) {
  Spread spreads[N];
  weighted_spreads(from, kLanes, stride, weights, count, spreads);
  unroll<N>([&](auto v) {
    const Floats means = spreads[v].mean, between = spreads[v].variance;
    const Floats variances = means + shuffle(between, between, [](int i) { return i & ~1; });
    cells[v] =
        shuffle(means, sqrt(max(variances, Floats{})), [](int i) { return i + i % 2 * kLanes; });
  });
}

class ColRows final : public DenseRows {
 public:
  ColRows(const Pixels& pixels, Grid grid, int threads) : DenseRows(std::move(grid)) {
    constexpr float kIdentity[] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    compute_levels(pixels, {kIdentity, kChannels, kChannels}, threads);
  }

  Index width() const override { return kCellsPerPatch * kValues; }

  void read(std::span<const Index> indices, Matrix<float> out) const override {
    for (Index i = 0; i < std::ssize(indices); ++i) {
      const PatchCells cells = cells_of(indices[i]);
      float* const row = out[i];
      // A cell's spare values are overwritten by the next cell.
      unroll<kCellsPerPatch>([&](auto cell) {
        constexpr int kCopied = cell + 1 < kCellsPerPatch ? kCellValues : kValues;
        std::memcpy(row + cell * kValues, cells[cell], kCopied * sizeof(float));
      });
    }
  }

 private:
  void compute_cells(const Planes& image, const Level& level, int threads) const override {
    const Taps down = box_taps(level.down.centres, cell_size() / 2, level.size.height);
    const Taps across = box_taps(level.across.centres, cell_size() / 2, level.size.width);
    const Matrix<const float> red = image[0];
    const Index plane_size = image[1].data - red.data;
    const auto open_band = [&](const Band& band) {
      return [&, band](Index x, Floats* out) {
        for (Index row = band.first; row < band.first + band.count; ++row, out += kCellValues) {
          Spread spreads[kChannels];
          weighted_spreads(red[down.first[row]] + x, plane_size, red.stride, down.of(row),
                           down.width, spreads);
          unroll<kChannels>([&](auto c) {
            out[2 * c] = spreads[c].mean;
            out[2 * c + 1] = spreads[c].variance;
          });
          std::fill(out + kValues, out + kCellValues, Floats{});
        }
      };
    };
    filter_cells(level, down, across, threads, open_band,
                 [](auto&&... arguments) { merge_columns(arguments...); });
  }
};

}  // namespace

std::unique_ptr<DenseRows> describe_col(const Pixels& pixels, Grid grid, int threads) {
  return std::make_unique<ColRows>(pixels, std::move(grid), threads);
}

}  // namespace pinfast
