// Posteriors. The entries that survive screening are scored again in float32, directly as
// peak - |(x - mean) / deviation|^2 / 2, which does not cancel. The softmax then runs over them.
#include <cmath>

#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

PINFAST_INLINE Floats gather(const float* values, const Member* indices) {
  return [&]<int... I>(std::integer_sequence<int, I...>) {
    return Floats{values[indices[I]]...};
  }(std::make_integer_sequence<int, kLanes>{});
}

// Replaces the shares with logits.
void rescore(const Mixture& mixture, Block& block) {
  const Index stride = block.stride;
  const float* const values = block.values;
  for (Index k = 0; k < mixture.components(); ++k) {
    const float *mean = mixture.mean(k), *inverse_deviation = mixture.inverse_deviation(k);
    const float peak = mixture.peak(k);
    for (Index e = block.starts[k]; e < block.starts[k + 1]; e += kEntryGroup) {
      const float* rows[kEntryGroup];
      unroll<kEntryGroup>([&](auto i) { rows[i] = values + block.members[e + i] * stride; });
      Floats distances[kEntryGroup] = {};
      for (Index d = 0; d < stride; d += kLanes) {
        const Floats centre = load(mean + d), scale = load(inverse_deviation + d);
        unroll<kEntryGroup>([&](auto i) {
          const Floats offset = (centre - load(rows[i] + d)) * scale;
          distances[i] += offset * offset;
        });
      }
      const Floats logits = peak - 0.5f * min(sum_each(distances), splat(1e37f));
      store_lanes<0, kEntryGroup>(&block.shares[e], logits);
    }
  }
}

void find_best_logits(Block& block) {
  float* __restrict best = block.best_logit.data();
  std::fill_n(best, block.count + kEntryGroup, -3e38f);
  for (Index e = 0; e < block.entries(); ++e) {
    best[block.members[e]] = std::max(best[block.members[e]], block.shares[e]);
  }
}

// Keeps the entries within `margin` of their descriptor's best, with their logits measured from it.
// From here on, nothing depends on how many others the screen let through.
void keep_close(float margin, Block& block) {
  Member* __restrict members = block.members;
  float* __restrict shares = block.shares;
  float* __restrict best = block.best_logit.data();
  std::fill_n(best + block.count, kEntryGroup, INFINITY);  // drops the spare descriptors
  Index e = 0, kept = 0;
  for (Index& end : block.starts) {
    for (const Index last = end; e < last; ++e) {
      const Member member = members[e];
      const float logit = shares[e] - best[member];
      members[kept] = member, shares[kept] = logit;
      kept += logit >= -margin;
    }
    end = kept;
  }
}

void take_first(Block& block) {
  for (Index e = 0; e < block.entries(); ++e) {
    block.shares[e] = 1 - block.total[block.members[e]];
    block.total[block.members[e]] = 1;
  }
}

void take_softmax(float cutoff, Block& block) {
  const Index entries = block.entries();
  const Member* __restrict members = block.members;
  float* __restrict shares = block.shares;
  float* __restrict total = block.total.data();
  // The last vector may overhang.
  std::fill_n(&block.members[entries], kLanes, 0);
  store(shares + entries, splat(-3e38f));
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
