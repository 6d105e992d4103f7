#include "kernels/mixture/codes.hpp"

#include <cmath>
#include <numeric>
#include <optional>

#include "kernels/core/parallel.hpp"
#include "kernels/mixture/block.hpp"

namespace pinfast {
namespace {

// A counting sort from the block's order, by component, into rows.
Codes codes_of(const Block& block) {
  const auto is_kept = [&](Index e) { return block.shares[e] > 0; };
  Codes codes;
  std::vector<Index> next(block.count + 1);
  for (Index e = 0; e < block.entries(); ++e) next[block.members[e] + 1] += is_kept(e);
  std::partial_sum(next.begin(), next.end(), next.begin());
  codes.starts.assign(next.begin(), next.begin() + block.count + 1);
  // Dropped entries are written to one spare place at the end, which saves a branch.
  const Index kept = next.back();
  codes.components.resize(kept + 1);
  codes.shares.resize(kept + 1);
  for (Index k = 0; k + 1 < std::ssize(block.starts); ++k) {
    for (Index e = block.starts[k]; e < block.starts[k + 1]; ++e) {
      const Index keep = is_kept(e), place = kept + keep * (next[block.members[e]] - kept);
      next[block.members[e]] += keep;
      codes.components[place] = k;
      codes.shares[place] = block.shares[e];
    }
  }
  codes.components.pop_back();
  codes.shares.pop_back();
  for (Index i = 0; i < block.count; ++i) {
    codes.log_likelihoods.push_back(block.best_logit[i] + std::log(block.total[i]));
  }
  return codes;
}

}  // namespace

Codes concatenate(const std::vector<Codes>& parts) {
  Index entries = 0;
  for (const Codes& part : parts) entries += part.starts.back();
  Codes all{{0}, {}, {}, {}};
  all.components.reserve(entries);
  all.shares.reserve(entries);
  const auto append = [](auto& to, const auto& from) {
    to.insert(to.end(), from.begin(), from.end());
  };
  for (const Codes& part : parts) {
    const Index before = all.starts.back();
    for (const Index end : std::span(part.starts).subspan(1)) all.starts.push_back(before + end);
    append(all.components, part.components);
    append(all.shares, part.shares);
    append(all.log_likelihoods, part.log_likelihoods);
  }
  return all;
}

Codes assign(const Rows& rows, const Mixture& mixture, float cutoff, int threads) {
  const Index capacity = std::min(Block::capacity(mixture), std::max<Index>(rows.size(), 1));
  std::vector<Codes> parts(ceil_div(rows.size(), capacity));
  const BlockMemory memory(mixture, capacity, std::min<Index>(threads, std::ssize(parts)));
  std::vector<std::optional<Block>> blocks(threads);
  parallel_for(std::ssize(parts), threads, [&](Index part, int worker) {
    Block& block =
        blocks[worker] ? *blocks[worker] : blocks[worker].emplace(mixture, memory, worker);
    std::vector<Index> indices(std::min(capacity, rows.size() - part * capacity));
    std::iota(indices.begin(), indices.end(), part * capacity);
    block.read(rows, indices);
    assign_block(mixture, cutoff, block);
    parts[part] = codes_of(block);
  });
  return concatenate(parts);
}

void fill_entries(const CodesView& codes, std::span<const Index> indices, Block& block) {
  const Index components = std::ssize(block.starts) - 1;
  std::vector<Index> next(components);
  for (const Index row : indices) {
    const Index first = codes.starts[row], last = codes.starts[row + 1];
    require(0 <= first && first <= last && last <= std::ssize(codes.shares) &&
                last - first <= components,
            "the codes' rows are malformed");
    for (const std::int32_t k : codes.components.subspan(first, last - first)) {
      require(0 <= k && k < components, "a code names a component that does not exist");
      ++next[k];
    }
  }
  for (Index k = 0; k < components; ++k) {
    block.starts[k + 1] = block.starts[k] + next[k];
    next[k] = block.starts[k];
  }
  for (Index i = 0; i < block.count; ++i) {
    for (Index code = codes.starts[indices[i]]; code < codes.starts[indices[i] + 1]; ++code) {
      const Index e = next[codes.components[code]]++;
      block.members[e] = i;
      block.shares[e] = codes.shares[code];
    }
  }
}

}  // namespace pinfast
