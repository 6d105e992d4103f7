// Finds the few components that matter to each descriptor. A product of bytes gives every logit
// within some slack (see screen.hpp), and a component is dropped only if its upper bound lies more
// than the margin below the descriptor's best lower bound. Lanes run over descriptors, so nothing
// is ever reduced across a vector.
#include "kernels/core/bytes.hpp"
#include "kernels/descriptors/filter.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr Index kMaskBytes = kScreenRows / 8;
constexpr float kFarthest = 1e8f;  // in spreads: the fourth power must not overflow

// What turns the integer products of kLanes descriptors into logits.
struct RowScale {
  Floats unit;    // the value of one step of their bytes
  Floats excess;  // what the components' dither adds to each product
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
  return {unit, excess[0] + excess[1]};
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
      unroll<kTileVectors>([&](auto v) { sums[c][v] = ByteSums(splat(components[c].start)); });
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

    unroll<kTileRows>([&](auto c) __attribute__((always_inline)) {
      const Screen::Component& component = components[c];
      unroll<kTileVectors>([&](auto v) {
        const Floats product = to_floats(finish_sums(sums[c][v])) - scales[v].excess;
        const Floats bound =
            (product * component.unit + component.slack) * scales[v].unit + component.bias;
        store(upper + (k + c) * kScreenRows + v * kLanes, bound);
        best_lower[v] = max(best_lower[v], bound - 2 * component.slack * scales[v].unit);
      });
    });
  }
}

// For each byte, the places of its set bits and their number.
struct SetBits {
  alignas(16) Member places[256][8] = {};
  std::uint8_t counts[256] = {};

  constexpr SetBits() {
    for (int byte = 0; byte < 256; ++byte) {
      for (int bit = 0; bit < 8; ++bit) {
        if (byte >> bit & 1) places[byte][counts[byte]++] = bit;
      }
    }
  }
};
constexpr SetBits kSetBits;

// Writes the places of the set bits, ascending, and returns the end. The 8 entries past it may be
// overwritten. There must be a multiple of 8 bytes.
Member* list_set_bits(const std::uint8_t* bytes, Index count, Member* out) {
  using Places = Member __attribute__((vector_size(8 * sizeof(Member))));
  for (Index first = 0; first < count; first += 8) {
    // Neighbouring patches favour the same few components, so most words are empty.
    if (load<std::uint64_t>(bytes + first) == 0) continue;
    const Places base = Places{} + Member(8 * first);
    unroll<8>([&](auto i) {
      const std::uint8_t byte = bytes[first + i];
      store(out, load<Places>(kSetBits.places[byte]) + base + Member(8 * i));
      out += kSetBits.counts[byte];
    });
  }
  return out;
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
    Member* const last = list_set_bits(&masks[k * mask_stride], mask_stride, &block.members[end]);
    unroll<kEntryGroup>([&](auto i) { last[i] = block.count + i; });
    block.starts[k + 1] = end = round_up(last - block.members, kEntryGroup);
  }
}

}  // namespace pinfast
