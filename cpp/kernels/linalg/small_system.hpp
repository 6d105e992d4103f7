// A small positive definite system, factored as L D L^T while its unknowns arrive one by one.
#pragma once

#include <algorithm>
#include <vector>

#include "kernels/core/types.hpp"

namespace pinfast {

class SmallSystem {
 public:
  void clear() { size_ = 0; }

  // Adds an unknown. entry(j) is its row of the matrix up to the diagonal, and `right` its
  // right-hand side. A pivot that rounding has pushed under `least_pivot` is raised to it.
  template <typename Entry>
  void append(Entry&& entry, double right, double least_pivot) {
    if (size_ == std::ssize(inverse_pivots_)) {
      for (auto* values : {&inverse_pivots_, &rights_, &reduced_, &scaled_, &gains_})
        values->resize(size_ + 1);
      lower_.resize(size_ * (size_ + 1) / 2 + 1);
    }
    rights_[size_] = right;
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

  // The unknowns after `gone` move up, and their factor takes in its column by a rank-one update
  // (Gill, Golub, Murray and Saunders 1974, method C1).
  void remove(Index gone) {
    double weight = 1 / inverse_pivots_[gone];
    --size_;
    for (Index i = gone; i < size_; ++i) {
      double* const row = lower(i);
      const double* const old = lower(i + 1);
      double column = old[gone], right = rights_[i] = rights_[i + 1];
      for (Index j = 0; j < gone; ++j) right -= (row[j] = old[j]) * reduced_[j];
      for (Index j = gone; j < i; ++j) {
        column -= scaled_[j] * old[j + 1];
        right -= (row[j] = old[j + 1] + gains_[j] * column) * reduced_[j];
      }
      const double pivot = 1 / inverse_pivots_[i + 1];
      inverse_pivots_[i] = 1 / (pivot + weight * column * column);
      scaled_[i] = column;
      gains_[i] = weight * column * inverse_pivots_[i];
      weight *= pivot * inverse_pivots_[i];
      reduced_[i] = right;
    }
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
  std::vector<double> lower_, inverse_pivots_, rights_;
  std::vector<double> reduced_;         // L^-1 times the right-hand side
  std::vector<double> scaled_, gains_;  // scratch
};

}  // namespace pinfast
