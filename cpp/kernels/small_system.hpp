// A small positive definite system, factored as L D L^T while its unknowns arrive one by one.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/types.hpp"

namespace pinfast {

class SmallSystem {
 public:
  Index size() const { return size_; }

  // Forgets all but the first `size` unknowns.
  void truncate(Index size) { size_ = size; }

  // Adds an unknown. entry(j) is its row of the matrix for j <= size(), and `right` its right-hand
  // side. A pivot that rounding has pushed under `least_pivot` is raised to it.
  template <typename Entry>
  void append(Entry&& entry, double right, double least_pivot) {
    if (size_ == std::ssize(inverse_pivots_)) {
      for (auto* values : {&inverse_pivots_, &reduced_, &scaled_}) values->resize(size_ + 1);
      lower_.resize(size_ * (size_ + 1) / 2 + 1);
    }
    double* const row = lower(size_);
    double pivot = entry(size_);
    for (Index j = 0; j < size_; ++j) {
      double value = entry(j);
      const double* const above = lower(j);
      for (Index m = 0; m < j; ++m) value -= above[m] * scaled_[m];
      scaled_[j] = value;
      row[j] = value * inverse_pivots_[j];
      pivot -= row[j] * value;
      right -= row[j] * reduced_[j];
    }
    inverse_pivots_[size_] = 1 / std::max(pivot, least_pivot);
    reduced_[size_++] = right;
  }

  void solve(double* solution) {
    for (Index j = size_ - 1; j >= 0; --j) {
      double value = reduced_[j] * inverse_pivots_[j];
      for (Index m = size_ - 1; m > j; --m) value -= lower(m)[j] * solution[m];
      solution[j] = value;
    }
  }

 private:
  double* lower(Index row) { return &lower_[row * (row - 1) / 2]; }

  Index size_ = 0;
  std::vector<double> lower_, inverse_pivots_;
  std::vector<double> reduced_;  // L^-1 times the right-hand side
  std::vector<double> scaled_;   // the newest row of L D
};

}  // namespace pinfast
