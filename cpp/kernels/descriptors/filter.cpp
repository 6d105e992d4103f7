#include "kernels/descriptors/filter.hpp"

#include <algorithm>
#include <cmath>

namespace pinfast {
namespace {

// weight(distance from the centre to an input's middle) must be zero from `reach` on.
template <typename Weight>
Taps make_taps(std::span<const double> centres, double reach, Index input_size, Weight weight) {
  const auto lowest = [&](double centre) { return Index(std::floor(centre - 0.5 - reach)) + 1; };
  const auto highest = [&](double centre) { return Index(std::ceil(centre - 0.5 + reach)) - 1; };
  Taps taps;
  for (const double centre : centres) {
    taps.width = std::max(taps.width, highest(centre) - lowest(centre) + 1);
  }
  taps.width = std::min(taps.width, input_size);
  taps.first.resize(centres.size());
  taps.weights.resize(centres.size() * taps.width);
  for (Index i = 0; i < taps.size(); ++i) {
    const Index low = lowest(centres[i]), high = highest(centres[i]);
    taps.first[i] = std::clamp<Index>(low, 0, input_size - taps.width);
    float* weights = &taps.weights[i * taps.width];
    double total = 0;
    for (Index j = low; j <= high; ++j) {
      const double value = weight(std::abs(j + 0.5 - centres[i]));
      weights[std::clamp<Index>(j, 0, input_size - 1) - taps.first[i]] += value;
      total += value;
    }
    const float scale = 1 / total;
    for (Index j = 0; j < taps.width; ++j) weights[j] *= scale;
  }
  return taps;
}

}  // namespace

Taps triangle_taps(std::span<const double> centres, double radius, Index input_size) {
  return make_taps(centres, radius, input_size, [=](double distance) { return radius - distance; });
}

Taps box_taps(std::span<const double> centres, double radius, Index input_size) {
  return make_taps(centres, radius + 0.5, input_size,
                   [=](double distance) { return std::min(1.0, radius + 0.5 - distance); });
}

}  // namespace pinfast
