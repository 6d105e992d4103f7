// Rank counting: where many values fall among sorted reference values.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

// Column c of `queries` is ranked among sorted[starts[c] .. starts[c + 1]), which ascends. A query
// above exactly k of those values gets levels[starts[c] + c + k], so each column has one more
// level than it has values.
void look_up_ranks(std::span<const double> sorted, std::span<const Index> starts,
                   std::span<const double> levels, Matrix<const double> queries, Matrix<double> out,
                   int threads);

}  // namespace pinfast
