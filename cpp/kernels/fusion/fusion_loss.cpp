#include "kernels/fusion/fusion_loss.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/core/parallel.hpp"
#include "kernels/core/simd.hpp"

namespace pinfast {
namespace {

using namespace simd;

// A task has few enough rows to sum their gradients in float32.
constexpr Index kRowsPerTask = 256;
// Under this many scores, waking a second thread costs more than it saves.
constexpr Index kScoresPerThread = 1 << 20;

// log(1 + x) for x in [0, 1], within 1e-7: the series of 2 atanh(z), with z = x / (2 + x) <= 1/3.
Floats log_one_plus(Floats x) {
  const Floats z = x / (2.0f + x);
  Floats series{};
  for (int power = 13; power > 0; power -= 2) series = series * (z * z) + 2.0f / power;
  return series * z;
}

// Both losses replace a row's logits, padded to whole vectors, by the loss's derivatives.
float sigmoid_loss(float* logits, const float* targets, const float* costs, Index classes) {
  Floats loss{};
  for (Index c = 0; c < classes; c += kLanes) {
    const Floats logit = load(logits + c), odds = exp_nonpositive(-abs(logit));
    const Floats target = load_first(targets + c, classes - c);
    const Floats cost = load_first(costs + c, classes - c);
    loss += cost * (max(logit, Floats{}) - target * logit + log_one_plus(odds));
    store(logits + c, cost * ((logit > 0.0f ? splat(1.0f) : odds) / (1.0f + odds) - target));
  }
  return sum(loss);
}

float softmax_loss(float* logits, const float* targets, float cost, Index classes) {
  Floats highest = load(logits);
  for (Index c = kLanes; c < classes; c += kLanes) highest = max(highest, load(logits + c));
  const float top = largest(highest);

  Floats masses{}, expected{};
  for (Index c = 0; c < classes; c += kLanes) {
    const Floats logit = load(logits + c) - top, mass = exp_nonpositive(logit);
    expected += load_first(targets + c, classes - c) * logit;
    masses += mass;
    store(logits + c, mass);
  }
  const float total = sum(masses);
  for (Index c = 0; c < classes; c += kLanes) {
    store(logits + c,
          load(logits + c) * (cost / total) - load_first(targets + c, classes - c) * cost);
  }
  return cost * (std::log(total) - sum(expected));
}

// The rows of `parameters` and `gradient` are padded to whole vectors.
double accumulate(const FusionProblem& problem, std::span<const Index> rows,
                  Matrix<const float> parameters, Matrix<float> gradient) {
  const Index sources = parameters.rows - 1, n = problem.targets.rows;
  const Index classes = problem.targets.cols;
  const Buffer<float> buffer(parameters.cols);
  float* const values = buffer.data();
  double loss = 0;
  for (const Index row : rows) {
    const auto score = [&](Index source, Index c) {
      return load_first(problem.scores[source * n + row] + c, classes - c);
    };
    for (Index c = 0; c < classes; c += kLanes) {
      Floats logit = load(parameters[sources] + c);
      for (Index j = 0; j < sources; ++j) logit += load(parameters[j] + c) * score(j, c);
      store(values + c, logit);
    }
    const float *targets = problem.targets[row], *costs = problem.costs[row];
    loss += problem.softmax ? softmax_loss(values, targets, *costs, classes)
                            : sigmoid_loss(values, targets, costs, classes);
    for (Index c = 0; c < classes; c += kLanes) {
      const Floats slope = load(values + c);
      for (Index j = 0; j < sources; ++j) {
        store(gradient[j] + c, load(gradient[j] + c) + slope * score(j, c));
      }
      store(gradient[sources] + c, load(gradient[sources] + c) + slope);
    }
  }
  return loss;
}

}  // namespace

double fusion_loss(const FusionProblem& problem, std::span<const Index> rows,
                   Matrix<const float> parameters, Matrix<double> gradient, int threads) {
  const Index terms = parameters.rows, classes = parameters.cols, width = round_up(classes, kLanes);
  // The padding holds classes of so low an offset that they take no probability.
  std::vector<float> storage(terms * width);
  const Matrix<float> padded{storage.data(), terms, width};
  std::fill_n(padded[terms - 1], width, -1e30f);
  for (Index j = 0; j < terms; ++j) std::copy_n(parameters[j], classes, padded[j]);

  const Index count = std::ssize(rows), tasks = ceil_div(count, kRowsPerTask);
  std::vector<double> losses(tasks);
  std::vector<float> sums(tasks * terms * width);
  const Matrix<float> parts{sums.data(), tasks * terms, width};
  threads = std::clamp<Index>(count * terms * classes / kScoresPerThread, 1, threads);
  parallel_for(tasks, threads, [&](Index task, int) {
    const Index first = task * kRowsPerTask;
    losses[task] = accumulate(problem, rows.subspan(first, std::min(kRowsPerTask, count - first)),
                              padded, parts.slice(task * terms, terms));
  });

  double loss = 0;
  std::fill_n(gradient.data, terms * classes, 0.0);
  for (Index task = 0; task < tasks; ++task) {
    loss += losses[task];
    for (Index j = 0; j < terms; ++j) {
      for (Index c = 0; c < classes; ++c) gradient[j][c] += parts[task * terms + j][c];
    }
  }
  return loss;
}

}  // namespace pinfast
