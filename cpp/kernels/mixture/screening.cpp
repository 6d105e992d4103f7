// Finds the few components that matter to each descriptor. An integer product gives every logit
// within a proven bound (see mixture.hpp), and a component is dropped only if its upper bound lies
// more than the margin below the descriptor's best lower bound. Lanes run over descriptors, so
// nothing is ever reduced across a vector.
#include <array>

#include "kernels/descriptors/filter.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr Index kMaskBytes = kScreenRows / 8;
constexpr float kFarthest = 1e8f;  // in spreads: the fourth power must not overflow

// Writes the int16 pairs (z, z^2) of kLanes descriptors, one vector per dimension and kScreenRows
// apart, and returns the value of one step of each descriptor's integers.
Floats quantize_rows(const Mixture& mixture, const float* rows, float* features) {
  const Screen& screen = mixture.screen();
  for (Index d = 0; d < mixture.stride(); d += kLanes) {
    const Floats centre = load(&screen.centre[d]), scale = load(&screen.inverse_spread[d]);
    store_transposed(features + d * kScreenRows, kScreenRows, [&](int i) {
      const Floats z = (load(rows + i * mixture.stride() + d) - centre) * scale;
      return min(max(z, splat(-kFarthest)), splat(kFarthest));
    });
  }
  Floats squares{}, fourths{};
  for (Index d = 0; d < mixture.width(); ++d) {
    const Floats z = load(features + d * kScreenRows), square = z * z;
    squares += square;
    fourths += square * square;
  }
  const Floats steps = kIntegerNorm / sqrt(max(squares + fourths, splat(1e-20f)));
  for (Index d = 0; d < mixture.width(); ++d) {
    const Floats z = load(features + d * kScreenRows), scaled = z * steps;
    store(features + d * kScreenRows, Floats(pack_pairs(scaled, scaled * z)));
  }
  return 1.0f / steps;
}

// For kScreenRows descriptors, writes each component's upper bounds and raises `best_lower`.
void bound_logits(const Mixture& mixture, const float* features, const Floats* row_units,
                  float* upper, Floats* best_lower) {
  const Screen& screen = mixture.screen();
  const std::int32_t* pairs = screen.pairs.data();
  const float* const end = features + mixture.width() * kScreenRows;
  for (Index k = 0; k < mixture.components(); k += kTileRows) {
    Ints sums[kTileRows][kTileVectors] = {};
    const float* feature = features;
    do {
      Ints rows[kTileVectors];
      unroll<kTileVectors>([&](auto v) { rows[v] = load<Ints>(feature + v * kLanes); });
      unroll<kTileRows>([&](auto c) {
        const Ints pair = splat(pairs[c]);
        unroll<kTileVectors>([&](auto v) { sums[c][v] = dot_pairs(sums[c][v], rows[v], pair); });
      });
      pairs += kTileRows;
    } while ((feature += kScreenRows) != end);

    unroll<kTileRows>([&](auto c) __attribute__((always_inline)) {
      const float unit = screen.unit[k + c], bias = screen.bias[k + c], slack = screen.slack[k + c];
      unroll<kTileVectors>([&](auto v) {
        const Floats step = row_units[v] * unit, logit = to_floats(sums[c][v]) * step + bias;
        store(upper + (k + c) * kScreenRows + v * kLanes, logit + step * slack);
        best_lower[v] = max(best_lower[v], logit - step * slack);
      });
    });
  }
}

}  // namespace

void screen_block(const Mixture& mixture, float margin, Block& block) {
  const Index components = mixture.components(), tiles = ceil_div(block.count, kScreenRows);
  const Buffer<float> features(mixture.stride() * kScreenRows);
  const Buffer<float> upper(round_up(components, kTileRows) * kScreenRows);
  const Index mask_stride = round_up(tiles * kMaskBytes, 8);
  std::vector<std::uint8_t> masks(components * mask_stride);  // one bit per descriptor

  for (Index tile = 0; tile < tiles; ++tile) {
    const Index first = tile * kScreenRows;
    Floats units[kTileVectors], thresholds[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      units[v] = quantize_rows(mixture, block.row(first + v * kLanes), &features[v * kLanes]);
      thresholds[v] = splat(-3e38f);
    }
    bound_logits(mixture, features.data(), units, upper.data(), thresholds);
    for (Floats& threshold : thresholds) threshold -= margin;
    const std::uint64_t real_rows =
        ~std::uint64_t{0} >> (64 - std::min(kScreenRows, block.count - first));
    for (Index k = 0; k < components; ++k) {
      std::uint64_t bits = 0;
      unroll<kTileVectors>([&](auto v) {
        const Floats bound = load(&upper[k * kScreenRows + v * kLanes]);
        bits |= std::uint64_t{bits_at_least(bound, thresholds[v])} << (v * kLanes);
      });
      bits &= real_rows;
      std::memcpy(&masks[k * mask_stride + tile * kMaskBytes], &bits, kMaskBytes);
    }
  }

  Index end = 0;
  for (Index k = 0; k < components; ++k) {
    std::int32_t* member = &block.members[end];
    for (Index byte = 0; byte < mask_stride; byte += 8) {
      member =
          append_set_bits(load<std::uint64_t>(&masks[k * mask_stride + byte]), 8 * byte, member);
    }
    block.starts[k + 1] = end = block.pad_group(member - block.members);
  }
}

}  // namespace pinfast
