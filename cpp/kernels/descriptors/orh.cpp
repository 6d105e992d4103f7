// ORH: upright SIFT on a dense grid. A pixel's gradient magnitude is split linearly between the
// two nearest of 8 directions and bilinearly among cells. The Gaussian window is taken as constant
// over a cell, which is what lets patches share cells. Order: cell row, cell column, direction.
#include <cmath>

#include "kernels/descriptors/cell_bands.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kWidth = kCellsPerPatch * kCellValues;
constexpr Index kRow = kCellValues * kLanes;  // one vector of pixels, split by direction
constexpr float kCap = 0.2f;

std::vector<float> gaussian(double sigma) {
  const Index radius = std::ceil(3 * sigma);
  std::vector<float> weights(2 * radius + 1, 1.0f);
  double total = 0;
  for (Index i = -radius; i <= radius; ++i) {
    if (i != 0) weights[i + radius] = std::exp(-0.5 * i * i / (sigma * sigma));
    total += weights[i + radius];
  }
  for (float& weight : weights) weight /= total;
  return weights;
}

// The band's pixel rows with one more pixel on every side, smoothed. The image's edge pixels
// continue beyond it.
Planes smooth_band(Matrix<const float> image, const Band& band, const std::vector<float>& weights) {
  const Index taps = std::ssize(weights), margin = taps / 2 + 1;
  const Index padded = round_up(image.cols, kLanes) + kLanes, lead = round_up(margin, kLanes);
  Planes smoothed(1, {band.height + 2, padded});
  const Matrix<float> out = smoothed[0];
  // All rows are filtered down before any is filtered across, because an unaligned load stalls on
  // stores that have not yet reached the cache.
  const Planes halfway(1, {out.rows, lead + padded + margin});
  for (Index y = 0; y < out.rows; ++y) {
    float* row = halfway[0][y] + lead;
    for_each_tile<4>(image.cols, [&](Index x, auto vectors) {
      Floats sums[vectors] = {};
      for (Index j = 0; j < taps; ++j) {
        const float* from = image[std::clamp<Index>(band.top + y + j - margin, 0, image.rows - 1)];
        unroll<vectors>([&](auto v) { sums[v] += weights[j] * load(from + x + v * kLanes); });
      }
      unroll<vectors>([&](auto v) { store(row + x + v * kLanes, sums[v]); });
    });
    std::fill(row - margin, row, row[0]);
    std::fill(row + image.cols, row + padded + margin, row[image.cols - 1]);
  }
  for (Index y = 0; y < out.rows; ++y) {
    const float* row = halfway[0][y] + lead - margin;
    for_each_tile<4>(padded, [&](Index x, auto vectors) {
      Floats sums[vectors];
      weighted_sums(row + x, 1, weights.data(), taps, sums);
      unroll<vectors>([&](auto v) { store(out[y] + x + v * kLanes, sums[v]); });
    });
  }
  return smoothed;
}

// atan(t) / (pi / 4) for t in [0, 1], within 2e-4; exact at both ends.
PINFAST_INLINE Floats eighth_turns(Floats t) {
  const Floats square = t * t;
  return t + t * (1.0f - square) * (0.272139f + square * (-0.135764f + square * 0.047953f));
}

// Direction d points d / 8 of a turn from +x towards +y. Every gradient lies between an axis (an
// even direction) and a diagonal, and the signs and the larger component say which.
PINFAST_INLINE void split_by_direction(Floats dx, Floats dy, float* out) {
  const Floats zero{}, x = abs(dx), y = abs(dy), magnitude = sqrt(dx * dx + dy * dy);
  const Floats diagonal = magnitude * eighth_turns(min(x, y) / max(max(x, y), splat(1e-30f)));
  const Floats axis = max(magnitude - diagonal, zero);
  const Floats level = x >= y ? axis : zero, upright = axis - level;
  const Floats right = dx >= 0 ? diagonal : zero, left = diagonal - right;
  const auto by_sign = [&](Floats value, Floats sign, int positive, int negative) {
    const Floats part = sign >= 0 ? value : zero;
    store(out + positive * kLanes, part);
    store(out + negative * kLanes, value - part);
  };
  by_sign(level, dx, 0, 4);
  by_sign(upright, dy, 2, 6);
  by_sign(right, dy, 1, 7);
  by_sign(left, dy, 3, 5);
}

class OrhRows final : public DenseRows {
 public:
  OrhRows(const Pixels& pixels, Grid grid, OrhSettings settings, int threads)
      : DenseRows(std::move(grid)), settings_(settings), smoothing_(gaussian(settings.smoothing)) {
    // The window's sigma is half a patch, or 2 cells. The 1/2 is that of the central differences.
    for (int i = 0; i < kWidth; ++i) {
      const int cell = i / kCellValues;
      const double y = cell / kCellsPerSide - 1.5, x = cell % kCellsPerSide - 1.5;
      window_[i] = 0.5 * std::exp(-(x * x + y * y) / 8);
      if (settings.root) window_[i] = std::sqrt(window_[i]);
    }
    compute_levels(pixels, {settings_.mix.data(), 1, 3}, threads);
  }

  Index width() const override { return kWidth; }
  bool within_unit_range() const override { return true; }

  void read(std::span<const Index> indices, Matrix<float> out) const override {
    for (Index first = 0; first < std::ssize(indices); first += kGroup) {
      const auto group = indices.subspan(first, std::min<Index>(kGroup, indices.size() - first));
      if (settings_.root) {
        read_group<true>(group, out.slice(first, kGroup));
      } else {
        read_group<false>(group, out.slice(first, kGroup));
      }
    }
  }

 private:
  // Patches are normalised in groups, so that their norms share one vector.
  static constexpr int kGroup = std::min(kLanes, 8);

  void compute_cells(const Planes& image, const Level& level, int threads) const override {
    const Taps down = triangle_taps(level.down.centres, cell_size(), level.size.height);
    const Taps across = triangle_taps(level.across.centres, cell_size(), level.size.width);
    const Index right = level.mirrored ? -1 : 1;
    const auto open_band = [&](const Band& band) {
      return [&down, band, right, smoothed = smooth_band(image[0], band, smoothing_),
              directions = Buffer<float>(band.height * kRow)](Index x, Floats* out) {
        const Matrix<const float> grey = smoothed[0];
        for (Index y = 0; y < band.height; ++y) {
          const float* pixel = grey[y + 1] + x + 1;
          split_by_direction(load(pixel + right) - load(pixel - right),
                             load(pixel + grey.stride) - load(pixel - grey.stride),
                             &directions[y * kRow]);
        }
        for (Index row = band.first; row < band.first + band.count; ++row, out += kCellValues) {
          Floats sums[kCellValues];
          weighted_sums(&directions[(down.first[row] - band.top) * kRow], kRow, down.of(row),
                        down.width, sums);
          unroll<kCellValues>([&](auto d) { out[d] = sums[d]; });
        }
      };
    };
    const auto filter_across = [root = settings_.root](const float* from, Index stride,
                                                       const float* weights, Index count,
                                                       auto& sums) {
      weighted_sums(from, stride, weights, count, sums);
      if (!root) return;
      unroll<sizeof(sums) / sizeof(Floats)>(
          [&](auto v) { sums[v] = sqrt(max(sums[v], Floats{})); });
    };
    filter_cells(level, down, across, threads, open_band, filter_across);
  }

  // The values of a patch from `first` on.
  PINFAST_INLINE static Floats load_cells(const PatchCells& cells, int first) {
    const int cell = first / kCellValues;
    if constexpr (kLanes > kCellValues) return load_halves(cells[cell], cells[cell + 1]);
    return load(cells[cell] + first % kCellValues);
  }

  // Applies the window, caps the entries at a share of their L2 norm, and normalises them.
  //
  // The root of an L1-normalised vector is the L2-normalised vector of its roots. So with Root the
  // cells and the window hold roots already, which are taken once for all patches that share them.
  template <bool Root>
  void read_group(std::span<const Index> indices, Matrix<float> out) const {
    constexpr int kVectors = kWidth / kLanes;
    const Index count = std::ssize(indices);
    Floats values[kGroup][kVectors], sums[kGroup];
    for (Index i = 0; i < kGroup; ++i) {
      const PatchCells cells = cells_of(indices[std::min(i, count - 1)]);
      Floats squares[2] = {};
      unroll<kVectors>([&](auto v) __attribute__((always_inline)) {
        const Floats value = load_cells(cells, v * kLanes) * load(window_ + v * kLanes);
        const Floats entry = Root ? value * value : value;
        values[i][v] = value;
        squares[v % 2] += entry * entry;
      });
      sums[i] = squares[0] + squares[1];
    }
    const Floats norms = sqrt(sum_each(sums)), caps = Root ? sqrt(kCap * norms) : kCap * norms;
    for (Index i = 0; i < kGroup; ++i) {
      const Floats cap = splat(caps[i]);
      Floats squares[2] = {};
      unroll<kVectors>([&](auto v) {
        const Floats value = min(values[i][v], cap);
        squares[v % 2] += value * value;
      });
      sums[i] = squares[0] + squares[1];
    }
    const Floats scales = norms > settings_.min_contrast ? 1.0f / sqrt(sum_each(sums)) : 0.0f;
    for (Index i = 0; i < count; ++i) {
      const Floats cap = splat(caps[i]), scale = splat(scales[i]);
      float* const row = out[i];
      unroll<kVectors>([&](auto v) { store(row + v * kLanes, min(values[i][v], cap) * scale); });
    }
  }

  OrhSettings settings_;
  std::vector<float> smoothing_;
  alignas(Floats) float window_[kWidth];
};

}  // namespace

std::unique_ptr<DenseRows> describe_orh(const Pixels& pixels, Grid grid, OrhSettings settings,
                                        int threads) {
  return std::make_unique<OrhRows>(pixels, std::move(grid), settings, threads);
}

}  // namespace pinfast
