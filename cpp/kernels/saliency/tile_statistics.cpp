#include "kernels/saliency/tile_statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

Ints bin_of(Floats share, int bins) {
  return truncate(min(max(share * float(bins), Floats{}), splat(bins - 1.0f)));
}

Ints colour_bin(Floats red, Floats green, Floats blue) {
  const Floats value = max(red, max(green, blue)), chroma = value - min(red, min(green, blue));
  const Floats inverse = 1 / max(chroma, splat(1e-9f));
  Floats sixths = value == red     ? (green - blue) * inverse
                  : value == green ? (blue - red) * inverse + 2
                                   : (red - green) * inverse + 4;
  sixths = sixths < 0 ? sixths + 6 : sixths;
  return bin_of(sixths / 6, 16) * 16 + bin_of(chroma / max(value, splat(1e-9f)), 4) * 4 +
         bin_of(value, 4);
}

// The eighth of a turn that a gradient points into; a bit each for its two signs and its steepness.
Ints direction_bin(Floats dx, Floats dy) {
  return ((dx < 0) & 4) | ((dy < 0) & 2) | ((abs(dy) > abs(dx)) & 1);
}

}  // namespace

template <typename Pixel>
void tile_statistics(Matrix<const Pixel> pixels, Index channels, Index step, TileStatistics out) {
  const Index height = ceil_div(pixels.rows, step), width = ceil_div(pixels.cols / channels, step);
  const Index tiles = out.rows * out.cols, stride = round_up(width, kLanes) + 2;
  std::fill_n(out.colours, tiles / 4 * kColourBins, 0.0f);
  std::fill_n(out.edges, tiles * kEdgeDirections, 0.0f);
  std::vector<Index> tile_col(width);
  for (Index x = 0; x < width; ++x) tile_col[x] = x * out.cols / width;

  // Colours are counted while the grey image is made; each of its rows repeats both end pixels.
  constexpr float kUnit = std::is_integral_v<Pixel> ? 1.0f / 255 : 1;
  std::vector<float> grey(height * stride), planes(3 * stride);
  for (Index y = 0; y < height; ++y) {
    for (Index c = 0; c < 3; ++c) {
      const Pixel* from = pixels[y * step] + std::min(c, channels - 1);
      for (Index x = 0; x < width; ++x) planes[c * stride + x] = from[x * step * channels] * kUnit;
    }
    float* row = &grey[y * stride + 1];
    float* counts = out.colours + y * out.rows / height / 2 * (out.cols / 2) * kColourBins;
    for (Index x = 0; x < width; x += kLanes) {
      const Floats red = load(&planes[x]), green = load(&planes[stride + x]);
      const Floats blue = load(&planes[2 * stride + x]);
      store(row + x, (red + green + blue) / 3);
      const Ints bins = colour_bin(red, green, blue);
      for (Index i = 0; i < std::min<Index>(kLanes, width - x); ++i) {
        ++counts[tile_col[x + i] / 2 * kColourBins + bins[i]];
      }
    }
    row[-1] = row[0], row[width] = row[width - 1];
  }

  std::vector<std::array<float, 3>> moments(tiles);
  for (Index y = 0; y < height; ++y) {
    const auto row = [&](Index at) { return &grey[std::clamp<Index>(at, 0, height - 1) * stride]; };
    const Index first_tile = y * out.rows / height * out.cols;
    for (Index x = 0; x < width; x += kLanes) {
      const Floats dx = load(row(y) + x + 2) - load(row(y) + x);
      const Floats dy = load(row(y + 1) + x + 1) - load(row(y - 1) + x + 1);
      const Floats length = sqrt(dx * dx + dy * dy);
      const Ints bins = direction_bin(dx, dy);
      for (Index i = 0; i < std::min<Index>(kLanes, width - x); ++i) {
        const Index tile = first_tile + tile_col[x + i];
        out.edges[tile * kEdgeDirections + bins[i]] += length[i];
        auto& [xx, xy, yy] = moments[tile];
        xx += dx[i] * dx[i], xy += dx[i] * dy[i], yy += dy[i] * dy[i];
      }
    }
  }
  for (Index tile = 0; tile < tiles; ++tile) {
    const auto [xx, xy, yy] = moments[tile];
    out.corners[tile] = (xx + yy) / 2 - std::sqrt((xx - yy) * (xx - yy) / 4 + xy * xy);
  }
}

template void tile_statistics(Matrix<const float>, Index, Index, TileStatistics);
template void tile_statistics(Matrix<const std::uint8_t>, Index, Index, TileStatistics);

}  // namespace pinfast
