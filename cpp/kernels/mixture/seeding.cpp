#include "kernels/mixture/seeding.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <numeric>

#include "kernels/core/parallel.hpp"

namespace pinfast {
namespace {

constexpr Index kTask = 1024;

// The first index at which the running sum passes `target`, which is reduced by all before it.
// Rounding may leave the target unreached; then it is the last index of positive mass.
Index find_by_mass(std::span<const double> masses, double& target) {
  Index last = 0;
  for (Index i = 0; i < std::ssize(masses); ++i) {
    if (masses[i] <= 0) continue;
    if (target < masses[i]) return i;
    target -= masses[i];
    last = i;
  }
  return last;
}

}  // namespace

std::vector<Index> seed_centres(Matrix<const float> points, std::span<const double> weights,
                                std::span<const double> draws, int threads) {
  const auto point = [&](Index i) { return Eigen::VectorXf::Map(points[i], points.cols); };
  std::vector<double> masses(weights.begin(), weights.end()), totals(ceil_div(points.rows, kTask));
  const auto masses_of = [&](Index task) {
    return std::span(masses).subspan(task * kTask, std::min(kTask, points.rows - task * kTask));
  };
  std::vector<Index> picked;
  for (const double draw : draws) {
    parallel_for(std::ssize(totals), threads, [&](Index task, int) {
      double total = 0;
      Index i = task * kTask;
      for (double& mass : masses_of(task)) {
        if (!picked.empty()) {
          const double from_newest = weights[i] * (point(i) - point(picked.back())).squaredNorm();
          mass = picked.size() == 1 ? from_newest : std::min(mass, from_newest);
        }
        total += mass;
        ++i;
      }
      totals[task] = total;
    });
    const double total = std::accumulate(totals.begin(), totals.end(), 0.0);
    if (!(total > 0)) break;
    double target = draw * total;
    const Index task = find_by_mass(totals, target);
    picked.push_back(task * kTask + find_by_mass(masses_of(task), target));
  }
  return picked;
}

}  // namespace pinfast
