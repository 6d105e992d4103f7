// A block of descriptors with its sparse assignment to components: the unit that assigning
// produces and pooling consumes.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/core/tiles.hpp"
#include "kernels/descriptors/rows.hpp"
#include "kernels/mixture/mixture.hpp"

namespace pinfast {

// Descriptors screened at once.
inline constexpr Index kScreenRows = simd::kTileVectors * simd::kLanes;

// The number of a descriptor within its block.
using Member = std::uint16_t;

// The large arrays of several blocks. They are two allocations in all, which the allocator keeps
// for the next image. Many smaller ones would go back to the system and be faulted in again each
// time.
struct BlockMemory {
  BlockMemory(const Mixture& mixture, Index most_rows, Index blocks)
      : room(round_up(most_rows, kScreenRows)),
        entries(round_up(room * mixture.components() + 16, 32)),
        floats_per_block(entries + round_up(room * mixture.stride(), 16)),
        floats(blocks * floats_per_block),
        members(blocks * entries) {}

  Index room, entries, floats_per_block;  // a block has room for this many rows and entries
  Buffer<float> floats;
  Buffer<Member> members;
};

// Entries are grouped by component, so that a component's parameters and sums stay in registers
// while its descriptors go by. Entry e in [starts[k], starts[k + 1]) gives the share shares[e] of
// descriptor members[e] to component k.
struct Block {
  // A block's descriptors fill about a quarter of a megabyte, and so stay in the second cache
  // level.
  static Index capacity(const Mixture& mixture) {
    return std::clamp<Index>((Index{1} << 16) / round_up(mixture.width(), 16) / 64 * 64, 128, 1024);
  }

  // The block that lies at `place` in the memory.
  Block(const Mixture& mixture, const BlockMemory& memory, Index place)
      : room(memory.room),
        stride(mixture.stride()),
        starts(mixture.components() + 1),
        members(&memory.members[place * memory.entries]),
        shares(&memory.floats[place * memory.floats_per_block]),
        values(shares + memory.entries),
        best_logit(room),
        total(room) {
    if (stride == mixture.width()) return;
    for (Index i = 0; i < room; ++i) simd::store(row(i + 1) - simd::kLanes, simd::Floats{});
  }

  float* row(Index i) const { return &values[i * stride]; }
  Index entries() const { return starts.back(); }

  void read(const Rows& rows, std::span<const Index> indices) {
    count = std::ssize(indices);
    rows.read(indices, {values, count, rows.width(), stride});
    std::fill(row(count), row(round_up(count, kScreenRows)), 0.0f);
  }

  Index room, stride, count = 0;
  std::vector<Index> starts;
  Member* members;
  float* shares;
  float* values;
  // By descriptor, after assigning: log p(x) = best_logit + log(total).
  Buffer<float> best_logit, total;
};

// Lists, by component, the descriptors whose logit there may come within `margin` of their best.
void screen_block(const Mixture& mixture, float margin, Block& block);

// Fills the block's entries with the posteriors of at least `cutoff`; the others that it holds are
// zero. A cutoff of 1 gives each descriptor wholly to its likeliest component, the first on a tie.
void assign_block(const Mixture& mixture, float cutoff, Block& block);

}  // namespace pinfast
