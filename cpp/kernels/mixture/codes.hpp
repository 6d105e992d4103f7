// Posteriors kept as a sparse matrix, for when the weights are not known until they have been seen.
#pragma once

#include <span>
#include <vector>

#include "kernels/descriptors/rows.hpp"
#include "kernels/mixture/mixture.hpp"

namespace pinfast {

// Compressed sparse rows, descriptors x components.
struct CodesView {
  std::span<const Index> starts;
  std::span<const std::int32_t> components;
  std::span<const float> shares;
};

struct Codes {
  std::vector<Index> starts;
  std::vector<std::int32_t> components;
  std::vector<float> shares;
  std::vector<float> log_likelihoods;
};

Codes concatenate(const std::vector<Codes>& parts);

// The posteriors of at least `cutoff`. A cutoff of 1 keeps the likeliest component alone.
Codes assign(const Rows& rows, const Mixture& mixture, float cutoff, int threads);

struct Block;

// Gives the block, which holds the descriptors `indices`, their entries.
void fill_entries(const CodesView& codes, std::span<const Index> indices, Block& block);

}  // namespace pinfast
