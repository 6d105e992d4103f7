#include "kernels/mixture/moments.hpp"

#include <cmath>
#include <numeric>

#include "kernels/core/parallel.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

using namespace simd;

// A vector of columns takes a register for the mean, and two for each map's sums.
constexpr int kSumVectors = 4;
constexpr int kMapsAtOnce = kRegisters / 16;

// Descriptors of one cell that fit in a block.
struct Run {
  Index cell;
  std::span<const Index> indices;
};

// A run after assigning, with its weights as [map][descriptor].
struct Slot {
  Slot(const Mixture& mixture, const BlockMemory& memory, Index place, Index maps)
      : block(mixture, memory, place), weights(maps * block.room), totals(maps) {}

  Block block;
  Buffer<float> weights;
  std::vector<double> totals;
  double log_likelihood = 0;
};

// The descriptors of each cell, without those that no map gives any weight.
std::vector<std::vector<Index>> sort_into_cells(Index count, const Pooling& pooling) {
  std::vector<std::vector<Index>> cells(pooling.n_cells);
  for (auto& cell : cells) cell.reserve(std::min(count, 2 * count / pooling.n_cells));
  const auto is_positive = [](float weight) { return weight > 0; };
  for (Index i = 0; i < count; ++i) {
    const Index cell = pooling.cells.empty() ? 0 : pooling.cells[i];
    if (cell < 0 || cell >= pooling.n_cells) require(false, "a cell is out of range");
    if (!pooling.weights.data ||
        std::any_of(pooling.weights[i], pooling.weights[i + 1], is_positive)) {
      cells[cell].push_back(i);
    }
  }
  return cells;
}

std::vector<Run> cut_into_runs(const std::vector<std::vector<Index>>& cells, Index capacity) {
  std::vector<Run> runs;
  for (Index cell = 0; cell < std::ssize(cells); ++cell) {
    const Index count = std::ssize(cells[cell]);
    if (count == 0) continue;
    const Index length = round_up(ceil_div(count, ceil_div(count, capacity)), kScreenRows);
    for (Index first = 0; first < count; first += length) {
      runs.push_back(
          {cell, std::span(cells[cell]).subspan(first, std::min(length, count - first))});
    }
  }
  return runs;
}

void gather_weights(const Pooling& pooling, std::span<const Index> indices, Slot& slot) {
  if (!pooling.weights.data) {
    std::fill_n(slot.weights.data(), slot.block.count, 1.0f);
    slot.totals[0] = slot.block.count;
    return;
  }
  for (Index map = 0; map < pooling.maps; ++map) {
    float* weights = &slot.weights[map * slot.block.room];
    double total = 0;
    for (Index i = 0; i < slot.block.count; ++i) {
      total += weights[i] = pooling.weights[indices[i]][map];
    }
    slot.totals[map] = total;
  }
}

// log(total) lies in [0, log K], so runs of equal weight share one logarithm of a product.
double log_likelihood(const Slot& slot) {
  const Block& block = slot.block;
  double sum = 0, product = 1;
  for (Index i = 0; i < block.count; ++i) {
    sum += double(slot.weights[i]) * block.best_logit[i];
    product *= block.total[i];
    if (i + 1 == block.count || slot.weights[i + 1] != slot.weights[i] || product > 1e290) {
      sum += slot.weights[i] * std::log(product);
      product = 1;
    }
  }
  return sum;
}

// Adds the entries of component k to its [count, first, second] under each of some maps, whose sums
// lie `sums_stride` apart. The maps share the reading of the descriptors.
template <int Maps, bool Weighted = true>
void accumulate(const Mixture& mixture, const Block& block, const float* weights, Index k,
                float* sums, Index sums_stride) {
  const Index width = mixture.width(), stride = block.stride, room = block.room;
  const Index begin = block.starts[k], end = block.starts[k + 1];
  for_each_tile<kSumVectors>(width, [&](Index d, auto vectors) {
    Floats mean[vectors], first[Maps][vectors] = {}, second[Maps][vectors] = {};
    unroll<vectors>([&](auto v) { mean[v] = load(mixture.mean(k) + d + v * kLanes); });
    Floats count[Maps] = {}, share[Maps];
    const float* const columns = block.values + d;
    for (Index e = begin; e < end; ++e) {
      const Index member = block.members[e];
      unroll<Maps>([&](auto m) {
        share[m] = splat(block.shares[e] * (Weighted ? weights[m * room + member] : 1));
        count[m] += share[m];
      });
      const float* row = columns + member * stride;
      unroll<vectors>([&](auto v) {
        const Floats offset = load(row + v * kLanes) - mean[v];
        unroll<Maps>([&](auto m) {
          const Floats weighted = share[m] * offset;
          first[m][v] += weighted;
          second[m][v] += weighted * offset;
        });
      });
    }
    unroll<Maps>([&](auto m) __attribute__((always_inline)) {
      float* const own = sums + m * sums_stride;
      if (d == 0) own[0] += count[m][0];
      unroll<vectors>([&](auto v) __attribute__((always_inline)) {
        const Index column = d + v * kLanes;
        const auto add = [&](float* to, Floats value) {
          store_first(to, load_first(to, width - column) + value, width - column);
        };
        add(own + 1 + column, first[m][v]);
        add(own + 1 + width + column, second[m][v]);
      });
    });
  });
}

void accumulate_maps(const Mixture& mixture, const Slot& slot, const Pooling& pooling, Index k,
                     float* sums, Index sums_stride) {
  const Block& block = slot.block;
  if (!pooling.weights.data) return accumulate<1, false>(mixture, block, nullptr, k, sums, 0);
  for (Index map = 0; map < pooling.maps; map += kMapsAtOnce) {
    const auto add = map + kMapsAtOnce <= pooling.maps ? accumulate<kMapsAtOnce> : accumulate<1>;
    add(mixture, block, &slot.weights[map * block.room], k, sums + map * sums_stride, sums_stride);
  }
}

}  // namespace

// Runs are taken in waves. Threads first assign different runs, then accumulate different
// components, each over the wave's runs in order; so no sum depends on the number of threads.
double pool_moments(const Rows& rows, const Mixture& mixture, float cutoff,
                    const std::optional<CodesView>& codes, const Pooling& pooling, Moments out,
                    int threads) {
  const Index components = mixture.components(), length = 1 + 2 * mixture.width();
  std::fill_n(out.sums, pooling.maps * pooling.n_cells * components * length, 0.0f);
  std::fill_n(out.totals, pooling.maps * pooling.n_cells, 0.0);

  const auto cells = sort_into_cells(rows.size(), pooling);
  const std::vector<Run> runs = cut_into_runs(cells, Block::capacity(mixture));
  Index longest = 0;
  for (const Run& run : runs) longest = std::max(longest, std::ssize(run.indices));
  threads = std::min<Index>(threads, std::ssize(runs));
  // A lone thread keeps its one block in cache; several take more, so that they seldom wait.
  const Index wave_size = threads > 1 ? std::min(std::ssize(runs), Index{4} * threads) : threads;
  const BlockMemory memory(mixture, longest, wave_size);
  std::vector<Slot> slots;
  for (Index i = 0; i < wave_size; ++i) slots.emplace_back(mixture, memory, i, pooling.maps);

  double total_log_likelihood = 0;
  for (Index first = 0; first < std::ssize(runs); first += std::ssize(slots)) {
    const Index wave = std::min(std::ssize(slots), std::ssize(runs) - first);
    parallel_for(wave, threads, [&](Index i, int) {
      const auto indices = runs[first + i].indices;
      slots[i].block.read(rows, indices);
      gather_weights(pooling, indices, slots[i]);
      if (codes) return fill_entries(*codes, indices, slots[i].block);
      assign_block(mixture, cutoff, slots[i].block);
      slots[i].log_likelihood = log_likelihood(slots[i]);
    });
    parallel_for(threads, threads, [&](Index part, int) {
      for (Index i = 0; i < wave; ++i) {
        const Block& block = slots[i].block;
        for (Index k = part * components / threads; k < (part + 1) * components / threads; ++k) {
          if (block.starts[k] == block.starts[k + 1]) continue;
          float* sums = out.sums + (runs[first + i].cell * components + k) * length;
          accumulate_maps(mixture, slots[i], pooling, k, sums,
                          pooling.n_cells * components * length);
        }
      }
    });
    for (Index i = 0; i < wave; ++i) {
      total_log_likelihood += slots[i].log_likelihood;
      for (Index map = 0; map < pooling.maps; ++map) {
        out.totals[map * pooling.n_cells + runs[first + i].cell] += slots[i].totals[map];
      }
    }
  }
  return total_log_likelihood;
}

}  // namespace pinfast
