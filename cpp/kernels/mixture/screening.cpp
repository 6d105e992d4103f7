// Finds the few components that matter to each descriptor. A product of bytes gives every logit
// within some slack (see screen.hpp), and a component is dropped only if its upper bound lies more
// than the margin below the descriptor's best lower bound. Lanes run over descriptors, so nothing
// is ever reduced across a vector.
#include "kernels/core/bits.hpp"
#include "kernels/core/bytes.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr float kFarthest = 1e8f;  // in spreads: the fourth power must not overflow

// What turns the integer products of kLanes descriptors into logits.
struct RowScale {
  Floats unit;  // the value of one step of their bytes
  Ints start;   // of their sums, which undoes the components' dither
};

// Writes the bytes of (z, z^2) of kLanes descriptors to `features`, as one vector per two
// dimensions. Vectors lie kScreenRows apart, and there must be room for one per dimension.
RowScale round_rows(const Mixture& mixture, const float* rows, float* features) {
  const Screen& screen = mixture.screen();
  for (Index d = 0; d < mixture.stride(); d += kLanes) {
    const Floats centre = load(&screen.centre[d]), scale = load(&screen.inverse_spread[d]);
    store_transposed(features + d * kScreenRows, kScreenRows, [&](int i) {
      const Floats z = (load(rows + i * mixture.stride() + d) - centre) * scale;
      return min(max(z, splat(-kFarthest)), splat(kFarthest));
    });
  }
  Floats widest[2] = {}, lengths[2] = {};  // squared, of the even and of the odd dimensions
  for (Index d = 0; d < mixture.width(); d += 2) {
    unroll<2>([&](auto half) {
      const Floats z = load(features + (d + half) * kScreenRows), square = z * z;
      widest[half] = max(widest[half], square);
      lengths[half] += square * square + square;
    });
  }
  const Floats top = max(widest[0], widest[1]), length = sqrt(max(lengths[0], lengths[1]));
  const Floats unit = max(max(sqrt(top) * (1.0f / 126), top * (1.0f / 254)),
                          max(length * (1 / screen.half_length), splat(1e-12f)));
  const Floats steps = 1.0f / unit;
  const Screen::Dither &own = screen.descriptor_dither, &other = screen.component_dither;
  Floats excess[2] = {};
  for (Index d = 0; d < mixture.width(); d += 2) {
    Ints bytes[2];
    unroll<2>([&](auto half) {
      const Index i = d + half;
      const Floats z = load(features + i * kScreenRows), a = z * steps, b = a * z;
      bytes[half] =
          nearest(b + own.quadratic[i]) << 8 | nearest(a + (own.linear[i] + Screen::kZero));
      excess[half] += a * other.linear[i] + b * other.quadratic[i];
    });
    store(features + d / 2 * kScreenRows, Floats(bytes[1] << 16 | bytes[0]));
  }
  return {unit, starting_sums(nearest(-excess[0]), nearest(-excess[1]))};
}

// For kScreenRows descriptors, writes each component's upper bounds and raises `best_lower`.
void bound_logits(const Mixture& mixture, const float* features, const RowScale* scales,
                  float* __restrict upper, Floats* __restrict best_lower) {
  const Screen& screen = mixture.screen();
  const Index stride = mixture.stride();
  const float* const end = features + ceil_div(mixture.width(), 2) * kScreenRows;
  for (Index k = 0; k < mixture.components(); k += kTileRows) {
    const Screen::Component* components = &screen.components[k];
    ByteSums sums[kTileRows][kTileVectors];
    unroll<kTileRows>([&](auto c) {
      unroll<kTileVectors>([&](auto v) {
        sums[c][v] = ByteSums(splat(components[c].start)) + ByteSums(scales[v].start);
      });
    });
    const std::uint16_t* coefficients = &screen.coefficients[k * stride];
    const float* feature = features;
    do {
      Ints rows[kTileVectors];
      unroll<kTileVectors>([&](auto v) { rows[v] = load<Ints>(feature + v * kLanes); });
      unroll<kTileRows>([&](auto c) {
        const Ints bytes = splat(load<std::int32_t>(coefficients + c * stride));
        unroll<kTileVectors>([&](auto v) { sums[c][v] = dot_bytes(sums[c][v], rows[v], bytes); });
      });
      coefficients += 2;
    } while ((feature += kScreenRows) != end);

    unroll<kTileVectors>([&](auto v) __attribute__((always_inline)) {
      Floats lower = best_lower[v];
      unroll<kTileRows>([&](auto c) {
        const Floats unit = components[c].unit * scales[v].unit;
        const Floats bound = to_floats(finish_sums(sums[c][v])) * unit + components[c].bias;
        store(upper + (k + c) * kScreenRows + v * kLanes, bound);
        lower = max(lower, bound - components[c].doubt * unit);
      });
      best_lower[v] = lower;
    });
  }
}

}  // namespace

void screen_block(const Mixture& mixture, float margin, Block& block) {
  const Index components = mixture.components();
  const Buffer<float> features(mixture.stride() * kScreenRows);
  const Buffer<float> upper(round_up(components, kTileRows) * kScreenRows);
  // For each component, one bit per descriptor.
  const Index words = round_up(ceil_div(block.count, 32), kLanes);
  std::vector<std::uint32_t> masks(components * words);

  for (Index first = 0; first < block.count; first += kScreenRows) {
    RowScale scales[kTileVectors];
    Floats thresholds[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      scales[v] = round_rows(mixture, block.row(first + v * kLanes), &features[v * kLanes]);
      thresholds[v] = splat(-3e38f);
    }
    bound_logits(mixture, features.data(), scales, upper.data(), thresholds);
    for (Floats& threshold : thresholds) threshold -= margin;
    const std::uint64_t real_rows =
        ~std::uint64_t{0} >> (64 - std::min(kScreenRows, block.count - first));
    auto* const tile_masks = reinterpret_cast<std::uint8_t*>(masks.data()) + first / 8;
    for (Index k = components - 1; k >= 0; --k) {  // the last bounds are still in cache
      std::uint64_t bits = 0;
      unroll<kTileVectors>([&](auto v) {
        const Floats bound = load(&upper[k * kScreenRows + v * kLanes]);
        bits |= std::uint64_t{bits_at_least(bound, thresholds[v])} << (v * kLanes);
      });
      bits &= real_rows;
      std::memcpy(tile_masks + k * words * sizeof(masks[0]), &bits, kScreenRows / 8);
    }
  }

  Member* end = block.members;
  for (Index k = 0; k < components; ++k) {
    end = list_set_bits(std::span(masks).subspan(k * words, words), end);
    block.starts[k + 1] = end - block.members;
  }
}

}  // namespace pinfast
