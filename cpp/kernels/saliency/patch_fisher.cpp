#include "kernels/saliency/patch_fisher.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kernels/core/tiles.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kModelsAtOnce = 4;

struct Entry {
  Index patch;
  float share;
};

// One component's part of one patch's vector, padded with zeros to whole vectors.
class PatchBlock {
 public:
  explicit PatchBlock(const PatchVectors& patches)
      : patches_(patches), values_(patches.block_length() + 2 * kLanes) {}

  const float* of(Index k, Entry entry) {
    const Mixture& mixture = patches_.mixture;
    const Index width = mixture.width();
    const float* point = patches_.points[patches_.rows[entry.patch]];
    const float scale = entry.share / std::sqrt(std::max(mixture.weight(k), 1e-6f));
    for (Index d = 0; d < width; d += kLanes) {
      const Floats u = (load_first(point + d, width - d) - load(mixture.mean(k) + d)) *
                       load(mixture.inverse_deviation(k) + d);
      store_first(&values_[d], u * scale, width - d);
      store_first(&values_[width + d], (u * u - 1) * (scale / std::numbers::sqrt2_v<float>),
                  width - d);
    }
    values_[2 * width] = scale;
    return values_.data();
  }

 private:
  const PatchVectors& patches_;
  std::vector<float> values_;
};

// Calls visit(component, entry) for the posteriors of one patch that pass the cutoff.
template <typename Visit>
void for_each_entry(const PatchVectors& patches, Index patch, Visit&& visit) {
  const CodesView& codes = patches.codes;
  const Index row = patches.rows[patch];
  require(0 <= row && row < patches.points.rows, "a row is out of range");
  const Index first = codes.starts[row], last = codes.starts[row + 1];
  require(0 <= first && last <= std::ssize(codes.shares), "the codes' rows are malformed");
  for (Index code = first; code < last; ++code) {
    if (!(codes.shares[code] >= patches.cutoff)) continue;
    const Index k = codes.components[code];
    require(0 <= k && k < patches.mixture.components(), "a code names no component");
    visit(k, Entry{patch, codes.shares[code]});
  }
}

// Calls visit(component, patch, block) component by component, so that a component's part of the
// models is fetched once.
template <typename Visit>
void for_each_block(const PatchVectors& patches, Visit&& visit) {
  std::vector<std::vector<Entry>> entries(patches.mixture.components());
  for (auto& list : entries) list.reserve(4 * patches.size() / std::ssize(entries));
  for (Index patch = 0; patch < patches.size(); ++patch) {
    for_each_entry(patches, patch, [&](Index k, Entry entry) { entries[k].push_back(entry); });
  }
  PatchBlock block(patches);
  for (Index k = 0; k < std::ssize(entries); ++k) {
    for (const Entry entry : entries[k]) visit(k, entry.patch, block.of(k, entry));
  }
}

void add_scaled(const float* block, float factor, Index length, float* sums) {
  for_each_vector(length, [&](Index i, Index count) {
    store_first(sums + i, load_first(sums + i, count) + factor * load(block + i), count);
  });
}

// The sum of |factor * block - model|.
float distance(const float* block, float factor, const float* model, Index length) {
  Floats total{};
  for_each_vector(length, [&](Index i, Index count) {
    total += abs(factor * load_first(block + i, count) - load_first(model + i, count));
  });
  return sum(total);
}

float l1_norm(const float* block, Index length) { return distance(block, 0, block, length); }

}  // namespace

void patch_products(const PatchVectors& patches, const float* models, Matrix<float> products,
                    std::span<float> norms) {
  const Index length = patches.block_length(), n_models = products.cols;
  std::fill_n(products.data, products.rows * n_models, 0.0f);
  std::ranges::fill(norms, 0.0f);
  for_each_block(patches, [&](Index k, Index patch, const float* block) {
    Floats squares{};
    for (Index i = 0; i < length; i += kLanes) squares += load(block + i) * load(block + i);
    norms[patch] += sum(squares);
    for (Index first = 0; first < n_models; first += kModelsAtOnce) {
      const Index wanted = std::min<Index>(kModelsAtOnce, n_models - first);
      const float* model = models + (k * n_models + first) * length;
      Floats totals[kModelsAtOnce] = {};
      for_each_vector(length, [&](Index i, Index count) {
        unroll<kModelsAtOnce>([&](auto m) {
          if (m < wanted) totals[m] += load(block + i) * load_first(model + m * length + i, count);
        });
      });
      const Floats sums = sum_each(totals);
      for (Index m = 0; m < wanted; ++m) products[patch][first + m] += sums[m];
    }
  });
  for (float& norm : norms) norm = std::sqrt(norm);
}

void patch_sums(const PatchVectors& patches, Matrix<const float> factors, float* sums) {
  const Index length = patches.block_length();
  // Sums grow in rows of whole vectors, since a partial store stalls the next load.
  const Index stride = round_up(length, kLanes);
  std::vector<float> padded(factors.cols * stride);
  Index current = 0;
  const auto move_on_to = [&](Index k) {
    for (; current < k; ++current) {
      for (Index column = 0; column < factors.cols; ++column) {
        std::copy_n(&padded[column * stride], length,
                    sums + (current * factors.cols + column) * length);
      }
      std::ranges::fill(padded, 0.0f);
    }
  };
  for_each_block(patches, [&](Index k, Index patch, const float* block) {
    move_on_to(k);
    for (Index column = 0; column < factors.cols; ++column) {
      add_scaled(block, factors[patch][column], stride, &padded[column * stride]);
    }
  });
  move_on_to(patches.mixture.components());
}

// A window touches few components. Each of the others adds its share of the model's norm to the
// distance, so only the touched ones are visited.
void window_similarities(const PatchVectors& patches, std::span<const Index> starts,
                         const float* models, Matrix<float> similarities) {
  const Index components = patches.mixture.components(), length = patches.block_length();
  const Index n_models = similarities.cols, stride = round_up(length, kLanes);
  std::vector<float> block_norms(components * n_models), model_norms(n_models);
  for (Index i = 0; i < components * n_models; ++i) {
    model_norms[i % n_models] += block_norms[i] = l1_norm(models + i * length, length);
  }
  PatchBlock block(patches);
  std::vector<float> sums(components * stride);
  std::vector<Index> touched, last_window(components, -1);
  for (Index window = 0; window < similarities.rows; ++window) {
    require(0 <= starts[window] && starts[window + 1] <= patches.size(), "a window is malformed");
    touched.clear();
    for (Index patch = starts[window]; patch < starts[window + 1]; ++patch) {
      for_each_entry(patches, patch, [&](Index k, Entry entry) {
        if (std::exchange(last_window[k], window) != window) touched.push_back(k);
        add_scaled(block.of(k, entry), 1, stride, &sums[k * stride]);
      });
    }
    float norm = 0;
    for (const Index k : touched) norm += l1_norm(&sums[k * stride], stride);
    for (Index m = 0; m < n_models; ++m) {
      const float unit = model_norms[m] > 0 ? model_norms[m] : 1;
      float total = model_norms[m];
      for (const Index k : touched) {
        const Index i = k * n_models + m;
        total += distance(&sums[k * stride], unit / norm, models + i * length, length);
        total -= block_norms[i];
      }
      similarities[window][m] = -total / unit;
    }
    for (const Index k : touched) std::fill_n(&sums[k * stride], stride, 0.0f);
  }
}

}  // namespace pinfast
