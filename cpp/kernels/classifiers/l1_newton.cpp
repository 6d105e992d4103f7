#include "kernels/classifiers/l1_newton.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/core/simd.hpp"
#include "kernels/linalg/gram.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kMostSteps = 200, kMostSweeps = 1000, kMostHalvings = 20;
constexpr Index kFewestEntrants = 48;
constexpr double kLeastMiss = 1e-15;  // keeps float32 clear of denormals
constexpr double kLeastHit = 1e-3;    // keeps steps finite where a probability is all wrong

float dot(const float* a, const float* b, Index size) {
  Floats sums[4] = {};
  Index k = 0;
  for (; k + 4 * kLanes <= size; k += 4 * kLanes) {
    unroll<4>([&](auto v) { sums[v] += load(a + k + v * kLanes) * load(b + k + v * kLanes); });
  }
  for (; k < size; k += kLanes) {
    sums[0] += load_first(a + k, size - k) * load_first(b + k, size - k);
  }
  return sum(sums[0] + sums[1] + sums[2] + sums[3]);
}

template <typename T>
void add_multiple(T factor, const float* from, std::vector<T>& to) {
  T* values = to.data();
  for (Index i = 0, size = std::ssize(to); i < size; ++i) values[i] += factor * from[i];
}

// How far the downhill slope of the loss is from the penalty's subgradient at `weight`.
double violation(double slope, double weight, double penalty) {
  return weight == 0 ? std::abs(slope) - penalty : std::abs(slope - std::copysign(penalty, weight));
}

class Newton {
 public:
  Newton(const L1Problem& problem, double* model)
      : problem_(problem),
        size_(problem.features.cols),
        model_(model),
        bias_(model[problem.features.rows]),
        scores_(size_, bias_),
        residuals_(size_),
        curvatures_(size_),
        slopes_(problem.features.rows) {
    for (Index j = 0; j < problem.features.rows; ++j) {
      if (model[j] != 0) add_multiple(model[j], problem.features[j], scores_);
    }
  }

  bool run(double tolerance) {
    for (int step = 0; step < kMostSteps; ++step) {
      differentiate();
      const double worst = choose_working_set(), enough = tolerance * problem_.penalty;
      if (worst <= enough && std::abs(total_residual_) <= tolerance * 0.1 * total_curvature_) {
        return true;
      }
      build_hessian();
      const auto [weights, solved] = minimise_quadratic(std::max(0.1 * worst, 0.3 * enough));
      // Without a gain, float32 has resolved all that it can. Among collinear features, weight
      // can also pass from one to another for a long time at almost no gain.
      if (search_line(weights) <= (solved ? 0 : 0.01 * tolerance)) return true;
    }
    return false;
  }

 private:
  void differentiate() {
    total_residual_ = total_curvature_ = 0;
    for (Index i = 0; i < size_; ++i) {
      const double target = problem_.targets[i];
      double residual = target - scores_[i], curvature = 1;
      if (problem_.logistic) {
        const double miss = std::max(1 / (1 + std::exp(target * scores_[i])), kLeastMiss);
        residual = target * miss;
        curvature = miss * std::max(1 - miss, kLeastHit);
      }
      total_residual_ += residuals_[i] = problem_.weights[i] * residual;
      total_curvature_ += curvatures_[i] = problem_.weights[i] * curvature;
    }
  }

  // The features in use and the worst violators among the others. Returns the worst violation.
  double choose_working_set() {
    std::vector<std::pair<double, Index>> entrants;
    working_.clear();
    double worst = 0;
    for (Index j = 0; j < problem_.features.rows; ++j) {
      if (!problem_.allowed[j]) continue;
      slopes_[j] = dot(problem_.features[j], residuals_.data(), size_);
      const double excess = violation(slopes_[j], model_[j], problem_.penalty);
      worst = std::max(worst, excess);
      if (model_[j] != 0) {
        working_.push_back(j);
      } else if (excess > 0) {
        entrants.emplace_back(-excess, j);
      }
    }
    const Index count =
        std::min<Index>(std::ssize(entrants), std::max<Index>(kFewestEntrants, working_.size()));
    std::partial_sort(entrants.begin(), entrants.begin() + count, entrants.end());
    for (Index k = 0; k < count; ++k) working_.push_back(entrants[k].second);
    return worst;
  }

  // Centring each feature under the curvatures eliminates the bias. The Hessian's rounding to
  // int16 can only slow convergence, since the slopes are exact.
  void build_hessian() {
    const Index count = std::ssize(working_);
    std::vector<float> roots(size_);
    for (Index i = 0; i < size_; ++i) roots[i] = std::sqrt(curvatures_[i]);
    if (std::ssize(scaled_) < count * size_) scaled_.resize(count * size_);
    means_.resize(count);
    for (Index k = 0; k < count; ++k) {
      const float* feature = problem_.features[working_[k]];
      const float mean = means_[k] = dot(feature, curvatures_.data(), size_) / total_curvature_;
      float* row = &scaled_[k * size_];
      for (Index i = 0; i < size_; ++i) row[i] = (feature[i] - mean) * roots[i];
    }
    hessian_.assign(count * count, 0);
    add_gram<float>({scaled_.data(), count, size_}, {hessian_.data(), count, count}, 1);
  }

  // Coordinate descent. Kernel columns are strongly correlated, and on those a fresh order for
  // each sweep converges much faster than a fixed one.
  std::pair<std::vector<double>, bool> minimise_quadratic(double enough) {
    const Index count = std::ssize(working_);
    std::vector<double> weights(count);
    std::vector<float> slopes(count);
    std::vector<Index> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (Index k = 0; k < count; ++k) {
      weights[k] = model_[working_[k]];
      slopes[k] = slopes_[working_[k]] - means_[k] * total_residual_;
    }
    std::minstd_rand random;
    for (int sweep = 0; sweep < kMostSweeps; ++sweep) {
      for (Index k = count; k > 1; --k) std::swap(order[k - 1], order[random() % k]);
      double worst = 0;
      for (const Index k : order) {
        const float* row = &hessian_[k * count];
        if (row[k] == 0) continue;
        worst = std::max(worst, violation(slopes[k], weights[k], problem_.penalty));
        const double pull = weights[k] * row[k] + slopes[k];
        const double moved =
            std::copysign(std::max(std::abs(pull) - problem_.penalty, 0.0), pull) / row[k];
        if (moved != weights[k]) add_multiple<float>(weights[k] - moved, row, slopes);
        weights[k] = moved;
      }
      if (worst <= enough) return {weights, true};
    }
    return {weights, false};
  }

  // Moves towards `weights`, halving the step until the objective falls. Returns its relative fall.
  double search_line(const std::vector<double>& weights) {
    const Index count = std::ssize(working_);
    std::vector<double> change(size_);
    double bias_change = total_residual_ / total_curvature_;
    for (Index k = 0; k < count; ++k) {
      const double difference = weights[k] - model_[working_[k]];
      if (difference != 0) add_multiple(difference, problem_.features[working_[k]], change);
      bias_change -= difference * means_[k];
    }
    const auto weight_at = [&](Index k, double step) {
      return (1 - step) * model_[working_[k]] + step * weights[k];
    };
    const auto objective = [&](double step) {
      double total = 0;
      for (Index k = 0; k < count; ++k) total += problem_.penalty * std::abs(weight_at(k, step));
      for (Index i = 0; i < size_; ++i) total += loss(i, step * (change[i] + bias_change));
      return total;
    };
    const double before = objective(0);
    for (int halvings = 0; halvings < kMostHalvings; ++halvings) {
      const double step = std::ldexp(1.0, -halvings);
      const double gain = 1 - objective(step) / before;
      if (!(gain > 0)) continue;
      for (Index k = 0; k < count; ++k) model_[working_[k]] = weight_at(k, step);
      for (Index i = 0; i < size_; ++i) scores_[i] += step * (change[i] + bias_change);
      bias_ += step * bias_change;
      return gain;
    }
    return 0;
  }

  double loss(Index i, double change) const {
    const double weight = problem_.weights[i], score = scores_[i] + change;
    if (weight == 0) return 0;
    const double error = problem_.targets[i] - score, margin = problem_.targets[i] * score;
    if (!problem_.logistic) return weight * error * error / 2;
    return weight * (std::log1p(std::exp(-std::abs(margin))) - std::min(margin, 0.0));
  }

  const L1Problem& problem_;
  const Index size_;
  double* model_;
  double& bias_;
  std::vector<double> scores_;
  std::vector<float> residuals_, curvatures_;  // per example, weighted
  double total_residual_ = 0, total_curvature_ = 0;
  std::vector<float> slopes_;  // per feature: minus the gradient of the loss
  std::vector<Index> working_;
  std::vector<float> means_, scaled_, hessian_;  // of the working set
};

}  // namespace

bool solve_l1_problem(const L1Problem& problem, double* model, double tolerance) {
  return Newton(problem, model).run(tolerance);
}

}  // namespace pinfast
