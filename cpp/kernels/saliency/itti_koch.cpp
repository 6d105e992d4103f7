// Seven channels (intensity, two colour opponencies, four orientations) each get a pyramid. The
// differences between its fine and coarse levels compete for attention, and the winners are summed.
#include "kernels/saliency/itti_koch.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/core/simd.hpp"
#include "kernels/saliency/plane.hpp"

namespace pinfast {
namespace {

constexpr int kFinestLevel = 2, kMapLevel = 4, kCoarsestLevel = 8;
constexpr int kOrientations = 4, kGaborSide = 9;
static_assert(Index{1} << kMapLevel == kIttiKochCell);

using Pyramid = std::vector<Plane>;  // from kFinestLevel on
using Filters = std::array<std::array<float, kGaborSide * kGaborSide>, 2 * kOrientations>;

Pyramid pyramid_of(Plane plane) {
  Pyramid pyramid;
  for (int level = 1; level <= kCoarsestLevel && std::min(plane.rows, plane.cols) > 1; ++level) {
    plane = Blur<2>({1, 5, 10, 10, 5, 1}, 1, plane.rows, plane.cols)(plane);
    if (level >= kFinestLevel) pyramid.push_back(plane);
  }
  return pyramid;
}

// The pyramid of feature(r, g, b).
template <Index Channels, typename Pixel, typename Feature>
Pyramid feature_pyramid(Matrix<const Pixel> pixels, Feature feature) {
  constexpr float kUnit = std::is_same_v<Pixel, float> ? 1 : 1.0f / 255;
  Plane plane{pixels.rows, pixels.cols / Channels};
  for (Index y = 0, cols = plane.cols; y < plane.rows; ++y) {
    const Pixel* __restrict in = pixels[y];
    float* __restrict out = plane[y];
    for (Index x = 0; x < cols; ++x, in += Channels) {
      out[x] = feature(in[0] * kUnit, in[Channels / 2] * kUnit, in[Channels - 1] * kUnit);
    }
  }
  return pyramid_of(std::move(plane));
}

// Colour is relative to the brightest channel, and is not trusted in the dark.
float relative(float difference, float r, float g, float b) {
  const float brightest = std::max(r, std::max(g, b));
  return difference * static_cast<float>(brightest >= 0.1f) / (brightest + 1e-20f);
}

// The even and the odd filter of each orientation: period 7, sigma 7/3, zero mean and unit norm.
Filters gabor_filters() {
  Filters filters;
  constexpr double kPi = std::numbers::pi, kPeriod = 7, kSigma = kPeriod / 3;
  for (int f = 0; f < 2 * kOrientations; ++f) {
    auto& taps = filters[f];
    const double angle = f / 2 * kPi / kOrientations, phase = f % 2 * kPi / 2;
    for (int i = 0; i < std::ssize(taps); ++i) {
      const int x = i % kGaborSide - kGaborSide / 2, y = i / kGaborSide - kGaborSide / 2;
      const double along = x * std::cos(angle) + y * std::sin(angle);
      taps[i] = std::cos(2 * kPi * along / kPeriod - phase) *
                std::exp(-(x * x + y * y) / (2 * kSigma * kSigma));
    }
    const float mean = std::accumulate(taps.begin(), taps.end(), 0.0) / taps.size();
    for (float& tap : taps) tap -= mean;
    const float norm = std::sqrt(std::inner_product(taps.begin(), taps.end(), taps.begin(), 0.0));
    for (float& tap : taps) tap /= norm;
  }
  return filters;
}

// Appends |even| + |odd| response to each orientation's pyramid. The border is repeated outwards,
// so that it is not taken for an edge.
void append_orientations(const Plane& in, const Filters& filters,
                         std::array<Pyramid, kOrientations>& pyramids) {
  Plane padded{in.rows + kGaborSide, round_up(in.cols, simd::kLanes) + kGaborSide};
  for (Index y = 0; y < padded.rows; ++y) {
    const float* row = in[std::clamp<Index>(y - kGaborSide / 2, 0, in.rows - 1)];
    float* right = std::copy_n(row, in.cols, std::fill_n(padded[y], kGaborSide / 2, row[0]));
    std::fill(right, padded[y] + padded.cols, row[in.cols - 1]);
  }
  for (Pyramid& pyramid : pyramids) pyramid.push_back({in.rows, in.cols});
  for (Index y = 0; y < in.rows; ++y) {
    for (Index x = 0; x < in.cols; x += simd::kLanes) {
      simd::Floats sums[2 * kOrientations] = {};
      for (int i = 0; i < kGaborSide * kGaborSide; ++i) {
        const simd::Floats window = simd::load(padded[y + i / kGaborSide] + x + i % kGaborSide);
        simd::unroll<2 * kOrientations>([&](auto f) { sums[f] += filters[f][i] * window; });
      }
      simd::unroll<kOrientations>([&](auto o) {
        const simd::Floats energy = simd::abs(sums[2 * o]) + simd::abs(sums[2 * o + 1]);
        simd::store_first(pyramids[o].back()[y] + x, energy, in.cols - x);
      });
    }
  }
}

// A level, interpolated bilinearly at the centres of the map's cells.
Plane at_map_level(const Plane& in, int level, Index rows, Index cols) {
  const float step = std::ldexp(1.0f, kMapLevel - level);
  const auto position = [&](Index i, Index size) {
    return std::clamp((i + 0.5f) * step - 0.5f, 0.0f, size - 1.0f);
  };
  const auto between = [](float a, float b, float part) { return a + part * (b - a); };
  Plane out{rows, cols};
  for (Index y = 0; y < rows; ++y) {
    const float v = position(y, in.rows);
    const Index top = std::min<Index>(v, in.rows - 1);
    const float *above = in[top], *below = in[std::min(top + 1, in.rows - 1)];
    for (Index x = 0; x < cols; ++x) {
      const float u = position(x, in.cols);
      const Index left = std::min<Index>(u, in.cols - 1), right = std::min(left + 1, in.cols - 1);
      out[y][x] = between(between(above[left], above[right], u - left),
                          between(below[left], below[right], u - left), v - top);
    }
  }
  return out;
}

// Stretches a plane onto [0, top]. A range within the filters' rounding error counts as flat.
Plane rescaled(Plane plane, float top) {
  const auto [low, high] = range_of(plane);
  const float scale = high - low < 1e-5f ? 0 : top / (high - low);
  for (float& value : plane.values) value = (value - low) * scale;
  return plane;
}

// The filters and operations for maps of one size.
class Attention {
 public:
  Attention(Index rows, Index cols)
      : rows_(rows),
        cols_(cols),
        excite_(gaussian(0.02f), 0.5f, rows, cols),
        inhibit_(gaussian(0.25f), 1.5f, rows, cols),
        fade_{rows, cols} {
    const float rim = std::round(std::max(rows, cols) / 20.0f);
    const auto ramp = [&](Index i, Index size) {
      return std::min(1.0f, std::min(i + 1, size - i) / (rim + 1));
    };
    for (Index y = 0; y < rows; ++y) {
      for (Index x = 0; x < cols; ++x) fade_[y][x] = ramp(y, rows) * ramp(x, cols);
    }
  }

  // The operator N: a few strong peaks grow, and many similar ones cancel each other.
  Plane compete(Plane map) const {
    for (int round = 0; round < 3; ++round) {
      const float bias = 0.02f * range_of(map).second;
      const Plane excitation = excite_(map), inhibition = inhibit_(map);
      map.add(excitation);
      map.add(inhibition, -1);
      for (float& value : map.values) value = std::max(0.0f, value - bias);
    }
    return map;
  }

  // One channel's six centre-surround differences, or those whose levels exist.
  Plane contrast(const Pyramid& pyramid) const {
    std::vector<Plane> levels;
    for (const Plane& plane : pyramid) {
      levels.push_back(at_map_level(plane, kFinestLevel + levels.size(), rows_, cols_));
    }
    Plane sum{rows_, cols_};
    for (Index center = 0; center <= kMapLevel - kFinestLevel; ++center) {
      for (const Index surround : {center + 3, center + 4}) {
        if (surround >= std::ssize(levels)) continue;
        Plane map = levels[center];
        map.add(levels[surround], -1);
        for (Index i = 0; i < rows_ * cols_; ++i) {
          map.values[i] = std::abs(map.values[i]) * fade_.values[i];
        }
        sum.add(compete(rescaled(std::move(map), 10)));
      }
    }
    return compete(std::move(sum));
  }

  // Adds the conspicuity of a group of channels to `total`, as one of three.
  void add_group(std::span<const Pyramid> group, Plane& total) const {
    Plane sum{rows_, cols_};
    for (const Pyramid& pyramid : group) sum.add(contrast(pyramid));
    total.add(group.size() > 1 ? compete(std::move(sum)) : sum, 1.0f / (3 * group.size()));
  }

 private:
  // Sigma is a share of the longer side. The taps reach three sigmas, if the map has room.
  std::vector<float> gaussian(float share) const {
    const float sigma = share * std::max(rows_, cols_);
    const Index room = std::max<Index>(0, std::min(rows_, cols_) / 2 - 1);
    const Index reach = std::min<Index>(3 * sigma, room);
    std::vector<float> taps;
    for (Index i = -reach; i <= reach; ++i) taps.push_back(std::exp(-i * i / (2 * sigma * sigma)));
    return taps;
  }

  Index rows_, cols_;
  Blur<1> excite_, inhibit_;
  Plane fade_;
};

template <typename Pixel>
void draw(Matrix<const Pixel> pixels, Index channels, Matrix<float> map) {
  require(channels == 1 || channels == 3, "expected 1 or 3 channels");
  const Attention attention(map.rows, map.cols);
  Plane total{map.rows, map.cols};

  const auto mean = [](float r, float g, float b) { return (r + g + b) * (1.0f / 3); };
  const Pyramid intensity =
      channels == 1 ? feature_pyramid<1>(pixels, mean) : feature_pyramid<3>(pixels, mean);
  attention.add_group({&intensity, 1}, total);

  std::array<Pyramid, kOrientations> orientations;
  const Filters filters = gabor_filters();
  for (const Plane& level : intensity) append_orientations(level, filters, orientations);
  attention.add_group(orientations, total);

  if (channels == 3) {
    const auto red_green = [](float r, float g, float b) { return relative(r - g, r, g, b); };
    const auto blue_yellow = [](float r, float g, float b) {
      return relative(b - std::min(r, g), r, g, b);
    };
    const Pyramid colors[] = {feature_pyramid<3>(pixels, red_green),
                              feature_pyramid<3>(pixels, blue_yellow)};
    attention.add_group(colors, total);
  }
  std::ranges::copy(attention.compete(rescaled(std::move(total), 2)).values, map.data);
}

}  // namespace

void itti_koch(Matrix<const std::uint8_t> pixels, Index channels, Matrix<float> map) {
  draw(pixels, channels, map);
}

void itti_koch(Matrix<const float> pixels, Index channels, Matrix<float> map) {
  draw(pixels, channels, map);
}

}  // namespace pinfast
