// The method of multipliers, with Newton's method inside (Yan and Li 2020). Under multipliers a
// and a sharpness s, the hinge of a shortfall u is replaced by the smooth loss whose slope is
// clamp(a + s C u, 0, C). Once that is minimised, the slopes become the multipliers and s grows.
// The squared hinge has such a slope to begin with, max(0, 2 C u), and needs one round.
//
// Only examples whose slope lies between its bounds add to the Hessian, and those soon are few.
#include "kernels/classifiers/primal_svm.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/core/parallel.hpp"

namespace pinfast {
namespace {

using Eigen::ArrayXd, Eigen::MatrixXd, Eigen::VectorXd, Eigen::VectorXf;
using Features = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kMostSteps = 1000, kMostTrials = 50;
constexpr Index kExamplesAtOnce = 128;
constexpr double kFirstSharpness = 0.5, kSharpening = 3, kMostSharpness = 1e4;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Newton {
 public:
  Newton(Matrix<const float> features, const float* signed_costs, bool squared, const double* model)
      : features_(features.data, features.rows, features.cols),
        width_(features.rows),
        squared_(squared),
        model_(VectorXd::Map(model, width_ + 1)),
        costs_(Eigen::ArrayXf::Map(signed_costs, features.cols).abs().cast<double>()),
        signs_(Eigen::ArrayXf::Map(signed_costs, features.cols).sign().cast<double>()),
        caps_(squared ? ArrayXd::Constant(features.cols, kInfinity) : costs_),
        multipliers_(ArrayXd::Zero(features.cols)),
        shortfalls_(1 - margins(model_)),
        sharpness_(squared ? 2 : kFirstSharpness) {}

  template <typename Shortfalls>
  auto slopes_at(const Shortfalls& shortfalls) const {
    return (multipliers_ + sharpness_ * costs_ * shortfalls).max(0.0).min(caps_);
  }

  bool run(double tolerance) {
    for (int step = 0; step < kMostSteps; ++step) {
      poll_interrupt();
      slopes_ = slopes_at(shortfalls_);
      const VectorXd downhill = negative_gradient(), direction = hessian().ldlt().solve(downhill);
      const auto excess = shortfalls_.max(0.0);
      const double loss = squared_ ? (costs_ * excess.square()).sum() : (costs_ * excess).sum();
      const double enough = tolerance * (loss + model_.head(width_).squaredNorm() / 2);
      // The duality gap is this part, which the multipliers close, plus about half the descent.
      const double gap = squared_ ? 0 : loss - (slopes_ * shortfalls_).sum();
      const double descent = downhill.dot(direction);
      move_along(direction, descent);
      if (descent > std::max(0.1 * gap, 0.1 * enough)) continue;
      if (gap <= enough) return true;
      multipliers_ = slopes_at(shortfalls_);
      sharpness_ = std::min(kSharpening * sharpness_, kMostSharpness);
    }
    return false;
  }

  const VectorXd& model() const { return model_; }

 private:
  ArrayXd margins(const VectorXd& model) const {
    const VectorXf scores = features_.transpose() * model.head(width_).cast<float>();
    return signs_ * (scores.array().cast<double>() + model[width_]);
  }

  VectorXd negative_gradient() const {
    const VectorXf pulls = (signs_ * slopes_).cast<float>();
    VectorXd downhill(width_ + 1);
    downhill << (features_ * pulls).cast<double>() - model_.head(width_), (signs_ * slopes_).sum();
    return downhill;
  }

  // Only the lower triangle is filled.
  MatrixXd hessian() const {
    MatrixXd result = MatrixXd::Identity(width_ + 1, width_ + 1);
    MatrixXd block(width_ + 1, kExamplesAtOnce);
    result(width_, width_) = 1e-6 * costs_.mean();  // in case no example curves the bias
    for (Index i = 0, count = 0; i < costs_.size(); ++i) {
      if (0 < slopes_[i] && slopes_[i] < caps_[i]) {
        block.col(count) << features_.col(i).cast<double>(), 1;
        block.col(count++) *= std::sqrt(costs_[i]);
      }
      if (count == kExamplesAtOnce || (count > 0 && i + 1 == costs_.size())) {
        result.selfadjointView<Eigen::Lower>().rankUpdate(block.leftCols(count), sharpness_);
        count = 0;
      }
    }
    return result;
  }

  // Steps to where the objective, whose derivative starts at -descent, has nearly levelled out.
  void move_along(const VectorXd& direction, double descent) {
    const ArrayXd gains = margins(direction);
    const auto along = direction.head(width_);
    const double linear = along.dot(model_.head(width_)), quadratic = along.squaredNorm();
    double step = 1, low = 0, high = kInfinity, at_low = -descent, at_high = 0;
    for (int trial = 0; trial < kMostTrials; ++trial) {
      const double derivative =
          linear + step * quadratic - (gains * slopes_at(shortfalls_ - step * gains)).sum();
      if (!(std::abs(derivative) > 0.1 * descent)) break;
      (derivative < 0 ? low : high) = step;
      (derivative < 0 ? at_low : at_high) = derivative;
      // The secant, kept off the ends so that the bracket shrinks.
      const double part = std::clamp(at_low / (at_low - at_high), 0.1, 0.9);
      step = high == kInfinity ? 2 * step : low + part * (high - low);
    }
    model_ += step * direction;
    shortfalls_ -= step * gains;
  }

  const Eigen::Map<const Features> features_;
  const Index width_;
  const bool squared_;
  VectorXd model_;  // a copy, since Eigen's rounding depends on an array's alignment
  const ArrayXd costs_, signs_, caps_;
  ArrayXd multipliers_, shortfalls_, slopes_;
  double sharpness_;
};

}  // namespace

bool solve_primal_svm(Matrix<const float> features, const float* signed_costs, bool squared,
                      double* model, double tolerance) {
  Newton newton(features, signed_costs, squared, model);
  const bool converged = newton.run(tolerance);
  std::ranges::copy(newton.model(), model);
  return converged;
}

}  // namespace pinfast
