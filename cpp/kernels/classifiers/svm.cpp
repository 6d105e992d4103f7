#include "kernels/classifiers/svm.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/core/parallel.hpp"
#include "kernels/core/tiles.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLeastCurvature = 1e-20f;   // duplicated examples have none
constexpr Index kStepsPerRefresh = 20'000;  // float32 residuals drift
constexpr Index kStepsPerPoll = 1024;

// The largest value seen and where; the first such position wins a tie.
struct ArgMax {
  Floats values = splat(-kInfinity);
  Ints starts{};

  PINFAST_INLINE void see(Floats next, Index start) {
    starts = next > values ? splat(static_cast<std::int32_t>(start)) : starts;
    values = max(values, next);
  }

  std::pair<Index, float> best() const {
    Index position = starts[0];
    float value = values[0];
    for (int lane = 1; lane < kLanes; ++lane) {
      if (values[lane] < value || (values[lane] == value && starts[lane] + lane > position)) {
        continue;
      }
      position = starts[lane] + lane;
      value = values[lane];
    }
    return {position, value};
  }
};

}  // namespace

DualSolver::DualSolver(Matrix<const float> kernel, Loss loss)
    : kernel_(kernel), loss_(loss), size_(kernel.rows) {
  for (auto* values : {&diagonal_, &labels_, &lower_, &upper_, &ridges_, &residuals_, &curvatures_,
                       &rise_bars_, &fall_bars_}) {
    values->resize(round_up(size_, kLanes));
  }
  std::ranges::fill(rise_bars_, kInfinity);
  std::ranges::fill(fall_bars_, kInfinity);
  for (Index i = 0; i < size_; ++i) diagonal_[i] = kernel[i][i];
}

void DualSolver::set_up(const float* signed_costs, double* coefficients) {
  coefficients_ = coefficients;
  for (Index i = 0; i < size_; ++i) {
    const float cost = std::abs(signed_costs[i]);
    const bool boxed = loss_ == Loss::kHinge || cost == 0, positive = signed_costs[i] > 0;
    const float own_side = boxed ? cost : kInfinity;
    const float other_side = loss_ == Loss::kSquaredError ? own_side : 0;
    labels_[i] = positive ? 1 : -1;
    upper_[i] = positive ? own_side : other_side;
    lower_[i] = positive ? -other_side : -own_side;
    ridges_[i] = boxed ? 0 : 0.5f / cost;
    curvatures_[i] = diagonal_[i] + ridges_[i];
  }
}

void DualSolver::mark_bounds(Index i) {
  rise_bars_[i] = coefficients_[i] < upper_[i] ? 0 : kInfinity;
  fall_bars_[i] = coefficients_[i] > lower_[i] ? 0 : kInfinity;
}

void DualSolver::subtract_row(Index i, float factor) {
  const float* row = kernel_[i];
  float* residuals = residuals_.data();
  for_each_vector(size_, [=](Index k, auto count) {
    store(residuals + k, load(residuals + k) - factor * load_first(row + k, count));
  });
  residuals[i] -= factor * ridges_[i];
}

void DualSolver::recompute_residuals() {
  residuals_ = labels_;
  for (Index i = 0; i < size_; ++i) {
    if (coefficients_[i] != 0) subtract_row(i, static_cast<float>(coefficients_[i]));
  }
}

// Updates the residuals for a_i += step and a_j -= step, and finds their extremes in that pass.
DualSolver::Extremes DualSolver::move_pair(Index i, Index j, float step) {
  float* residuals = residuals_.data();
  residuals[i] -= step * ridges_[i];
  residuals[j] += step * ridges_[j];
  const float *first = kernel_[i], *second = kernel_[j];
  const float *rise_bars = rise_bars_.data(), *fall_bars = fall_bars_.data();
  ArgMax highest;
  Floats lowest = splat(kInfinity);
  for_each_vector(size_, [&](Index k, auto count) {
    const Floats change = load_first(first + k, count) - load_first(second + k, count);
    const Floats values = load(residuals + k) - step * change;
    store(residuals + k, values);
    highest.see(values - load(rise_bars + k), k);
    lowest = min(lowest, values + load(fall_bars + k));
  });
  const auto [rising, top] = highest.best();
  float bottom = kInfinity;
  for (int lane = 0; lane < kLanes; ++lane) bottom = std::min(bottom, lowest[lane]);
  return {rising, top, bottom};
}

// The example whose fall, as i rises, gains most: gap^2 / curvature.
Index DualSolver::best_partner(Index i) const {
  const float *row = kernel_[i], residual = residuals_[i], own = curvatures_[i];
  ArgMax gains;
  for_each_vector(size_, [&](Index k, auto count) {
    const Floats gap = residual - load(&residuals_[k]) - load(&fall_bars_[k]);
    const Floats curvature = own + load(&curvatures_[k]) - 2.0f * load_first(row + k, count);
    gains.see(gap * abs(gap) / max(curvature, splat(kLeastCurvature)), k);
  });
  return gains.best().first;
}

// The mean residual of the coefficients inside their bounds, or else the middle of the interval
// that the others allow. With one label only, that interval has one end.
double DualSolver::bias(Extremes extremes) const {
  double total = 0, free = 0;
  for (Index i = 0; i < size_; ++i) {
    if (rise_bars_[i] == 0 && fall_bars_[i] == 0) total += residuals_[i], ++free;
  }
  if (free > 0) return total / free;
  if (std::isinf(extremes.highest)) return std::isinf(extremes.lowest) ? -1 : extremes.lowest;
  return std::isinf(extremes.lowest) ? extremes.highest : (extremes.highest + extremes.lowest) / 2;
}

DualSolver::Result DualSolver::solve(const float* signed_costs, double* coefficients,
                                     float tolerance, Index max_steps) {
  set_up(signed_costs, coefficients);
  double shrink = 1;  // brings an earlier solution within the bounds, and keeps its sum at zero
  for (Index i = 0; i < size_; ++i) {
    if (coefficients[i] == 0) continue;
    shrink = std::min(shrink, (coefficients[i] > 0 ? upper_[i] : lower_[i]) / coefficients[i]);
  }
  for (Index i = 0; i < size_; ++i) {
    coefficients[i] = std::clamp<double>(coefficients[i] * shrink, lower_[i], upper_[i]);
    mark_bounds(i);
  }

  Extremes extremes{};
  for (Index steps = 0;; ++steps) {
    if (steps % kStepsPerRefresh == 0) {
      recompute_residuals();
      extremes = move_pair(0, 0, 0);
    }
    if (steps % kStepsPerPoll == kStepsPerPoll - 1) poll_interrupt();
    const bool converged = !(extremes.highest - extremes.lowest > tolerance);
    if (converged || steps == max_steps) return {bias(extremes), converged};
    const Index i = extremes.rising, j = best_partner(i);
    const float curvature = curvatures_[i] + curvatures_[j] - 2 * kernel_[i][j];
    const double room_i = upper_[i] - coefficients[i], room_j = coefficients[j] - lower_[j];
    const double step = std::min<double>(
        {(residuals_[i] - residuals_[j]) / std::max(curvature, kLeastCurvature), room_i, room_j});
    coefficients[i] = step == room_i ? upper_[i] : coefficients[i] + step;
    coefficients[j] = step == room_j ? lower_[j] : coefficients[j] - step;
    mark_bounds(i);
    mark_bounds(j);
    extremes = move_pair(i, j, static_cast<float>(step));
  }
}

DualSolver::Progress DualSolver::descend(const float* signed_costs, const float* scores,
                                         double* coefficients, int sweeps) {
  set_up(signed_costs, coefficients);
  Progress progress;
  for (Index i = 0; i < size_; ++i) {
    residuals_[i] = labels_[i] - scores[i] - ridge_term(i);
    // As |w|^2 = sum(a_i score_i), both objectives are sums over the examples.
    const double a = coefficients[i], shortfall = 1 - labels_[i] * scores[i];
    const double excess = loss_ == Loss::kSquaredError ? shortfall : std::max(shortfall, 0.0);
    const double loss = std::abs(signed_costs[i]) * excess * (loss_ == Loss::kHinge ? 1 : excess);
    progress.objective += loss + a * scores[i] / 2;
    progress.duality_gap += loss + a * (scores[i] - labels_[i] + ridge_term(i) / 2);
  }
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (Index i = 0; i < size_; ++i) {
      const double old = coefficients[i];
      const float step = residuals_[i] / std::max(curvatures_[i], kLeastCurvature);
      coefficients[i] = std::clamp<double>(old + step, lower_[i], upper_[i]);
      if (coefficients[i] != old) subtract_row(i, static_cast<float>(coefficients[i] - old));
    }
  }
  return progress;
}

}  // namespace pinfast
