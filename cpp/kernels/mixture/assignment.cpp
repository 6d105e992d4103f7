// Posteriors. The entries that survive screening are scored again in float32, directly as
// peak - |(x - mean) / deviation|^2 / 2, which does not cancel. The softmax then runs over them.
#include <cmath>

#include "kernels/core/bits.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kMeasuredVectors = 4;    // of a component, which stay in registers
constexpr Index kRescoredAtOnce = 64;  // entries, whose distances stay in the first cache level

PINFAST_INLINE Floats gather(const float* values, const Member* indices) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Floats{values[indices[I]]...};
  }(std::make_integer_sequence<int, kLanes>{});
}

// Writes one vector per member, whose lanes add up to its squared distance from component k.
void measure(const Mixture& mixture, Index k, const Block& block, std::span<const Member> members,
             Floats* __restrict distances) {
  const Index stride = block.stride;
  const auto add_tile = [&](Index d, auto vectors, auto start) {
    Floats mean[vectors], scale[vectors];
    unroll<vectors>([&](auto v) {
      mean[v] = load(mixture.mean(k) + d + v * kLanes);
      scale[v] = load(mixture.inverse_deviation(k) + d + v * kLanes);
    });
    const float* const columns = block.values + d;
    for (Index i = 0; i < std::ssize(members); ++i) {
      const float* row = columns + members[i] * stride;
      Floats distance = start(i);
      unroll<vectors>([&](auto v) {
        const Floats offset = (mean[v] - load(row + v * kLanes)) * scale[v];
        distance += offset * offset;
      });
      distances[i] = distance;
    }
  };
  for_each_tile<kMeasuredVectors>(stride, [&](Index d, auto vectors) {
    // The compiler drops an addition to -0, but not one to 0.
    if (d == 0) return add_tile(d, vectors, [](Index) { return -Floats{}; });
    add_tile(d, vectors, [&](Index i) { return distances[i]; });
  });
}

// Replaces the shares with logits. The lanes of the distances are added up in a loop of their own,
// since that long chain of steps would hold up the measuring.
void rescore(const Mixture& mixture, Block& block) {
  Floats distances[kRescoredAtOnce] = {};
  Index k = 0;
  for (Index first = 0; first < block.entries(); first += kRescoredAtOnce) {
    const Index last = std::min(first + kRescoredAtOnce, block.entries());
    for (Index e = first, end; e < last; e = end) {
      while (block.starts[k + 1] <= e) ++k;
      end = std::min(block.starts[k + 1], last);
      measure(mixture, k, block, {block.members + e, block.members + end}, &distances[e - first]);
      for (Index i = e; i < end; i += kLanes) store(block.shares + i, splat(mixture.peak(k)));
    }
    for (Index e = first; e < last; e += kLanes) {
      Floats parts[kLanes];
      unroll<kLanes>([&](auto i) { parts[i] = distances[e - first + i]; });
      store(block.shares + e, load(block.shares + e) - 0.5f * min(sum_each(parts), splat(1e37f)));
    }
  }
}

void find_best_logits(Block& block) {
  float* __restrict best = block.best_logit.data();
  std::fill_n(best, block.count, -3e38f);
  for (Index e = 0; e < block.entries(); ++e) {
    best[block.members[e]] = std::max(best[block.members[e]], block.shares[e]);
  }
}

// Lets the last vector of entries overhang.
void pad_entries(Block& block) {
  std::fill_n(block.members + block.entries(), kLanes, 0);
  store(block.shares + block.entries(), splat(-3e38f));
}

// Keeps the entries within `margin` of their descriptor's best, with their logits measured from it.
// From here on, nothing depends on how many others the screen let through.
void keep_close(float margin, Block& block) {
  using Members = Member __attribute__((vector_size(kLanes * sizeof(Member))));
  pad_entries(block);
  const Index entries = block.entries();
  Member* const members = block.members;
  float* const shares = block.shares;
  const float* const best = block.best_logit.data();

  struct Kept {
    std::uint32_t before, lanes;  // how many were kept of earlier vectors, and which of this one
  };
  const Buffer<Kept> vectors(entries / kLanes + 1);
  std::uint32_t kept = 0;
  for (Index e = 0; e <= entries; e += kLanes) {
    const Floats logits = load(shares + e) - gather(best, members + e);
    const Ints owners = __builtin_convertvector(load<Members>(members + e), Ints);
    const std::uint32_t lanes = bits_at_least(logits, splat(-margin));
    store(shares + kept, compress(logits, lanes));
    store(members + kept, __builtin_convertvector(Ints(compress(Floats(owners), lanes)), Members));
    vectors[e / kLanes] = {kept, lanes};
    kept += count_bits(lanes);
  }
  for (Index& start : block.starts) {
    const auto [before, lanes] = vectors[start / kLanes];
    start = before + count_bits(lanes & ((1u << start % kLanes) - 1));
  }
}

void take_first(Block& block) {
  for (Index e = 0; e < block.entries(); ++e) {
    block.shares[e] = 1 - block.total[block.members[e]];
    block.total[block.members[e]] = 1;
  }
}

void take_softmax(float cutoff, Block& block) {
  pad_entries(block);
  const Index entries = block.entries();
  const Member* __restrict members = block.members;
  float* __restrict shares = block.shares;
  float* __restrict total = block.total.data();
  for (Index e = 0; e < entries; e += kLanes) store(shares + e, exp_nonpositive(load(shares + e)));
  for (Index e = 0; e < entries; ++e) total[members[e]] += shares[e];
  for (Index e = 0; e < entries; e += kLanes) {
    const Floats share = load(shares + e) / gather(total, members + e);
    store(shares + e, share >= cutoff ? share : 0.0f);
  }
}

}  // namespace

void assign_block(const Mixture& mixture, float cutoff, Block& block) {
  // Posteriors a little under the cutoff are dropped too, but still count in the total.
  const float margin = -1.02f * std::log(cutoff);
  screen_block(mixture, margin, block);
  rescore(mixture, block);
  find_best_logits(block);
  keep_close(margin, block);
  std::fill_n(block.total.data(), block.count, 0.0f);
  if (cutoff < 1) {
    take_softmax(cutoff, block);
  } else {
    take_first(block);
  }
}

}  // namespace pinfast
