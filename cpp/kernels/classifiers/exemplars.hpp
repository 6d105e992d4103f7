// Exemplar SVMs (Malisiewicz et al. 2011): hinge loss and a free bias, with one training example as
// the only positive. Among some classes, its negatives are the examples of the other classes.
#pragma once

#include <span>

#include "kernels/core/types.hpp"

namespace pinfast {

struct ExemplarCosts {
  float positive, negative;
};

// The examples of one set of classes, and a model for each of them.
struct ExemplarSet {
  std::span<const Index> members;  // rows of the Gram matrix; those of one class are adjacent
  Matrix<float> coefficients;      // exemplars x members
  std::span<float> biases;
};

// `classes` gives the class of each row of `gram`. Fills every set's coefficients and biases.
void train_exemplars(Matrix<const float> gram, std::span<const Index> classes,
                     std::span<const ExemplarSet> sets, ExemplarCosts costs, int threads);

}  // namespace pinfast
