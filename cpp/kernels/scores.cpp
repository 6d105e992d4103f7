#include "kernels/scores.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <numeric>

namespace pinfast {
namespace {

constexpr Index kValuesAtOnce = 2048;  // they stay in the L1 cache
// Below this a sigmoid equals exp(score) in float64, so a shift changes no share.
constexpr double kExponentialTail = -40;

constexpr Index kChunk = 16;
using Chunk = Eigen::Array<double, kChunk, 1>;

// Eigen rounds the unaligned ends of an array differently. In whole chunks, equal values give
// equal results wherever they lie.
void transform(const double* from, Index count, double* to, Chunk (*function)(const Chunk&)) {
  Index i = 0;
  for (; i + kChunk <= count; i += kChunk) Chunk::Map(to + i) = function(Chunk::Map(from + i));
  Chunk rest = Chunk::Zero();
  std::copy(from + i, from + count, rest.data());
  rest = function(rest);
  std::copy_n(rest.data(), count - i, to + i);
}

Chunk exponential(const Chunk& x) { return x.exp(); }
Chunk sigmoid(const Chunk& x) { return (1 + (-x).exp()).inverse(); }

// The last term returns what 1 + odds rounds away: Eigen's log1p is not vectorised.
Chunk log_sigmoid(const Chunk& x) {
  const Chunk odds = (-x.abs()).exp(), total = 1 + odds;
  return x.min(0.0) - total.log() - (odds - (total - 1)) / total;
}

double sum_of(const double* values, Index count) {
  if (count < kChunk) return std::accumulate(values, values + count, 0.0);
  Chunk sums = Chunk::Zero();
  Index i = 0;
  for (; i + kChunk <= count; i += kChunk) sums += Chunk::Map(values + i);
  return std::accumulate(values + i, values + count, sums.sum());
}

template <typename T>
void add_weighted(Matrix<const T> scores, Matrix<const double> weights, Matrix<double> out) {
  for (Index i = 0; i < out.rows; ++i) {
    const double* __restrict own = weights[weights.rows == 1 ? 0 : i];
    const T* __restrict row = scores[i];
    double* __restrict sums = out[i];
    if (weights.cols == 1) {
      for (Index c = 0; c < out.cols; ++c) sums[c] += *own * row[c];
    } else {
      for (Index c = 0; c < out.cols; ++c) sums[c] += own[c] * row[c];
    }
  }
}

}  // namespace

template <typename T>
void probabilities(Matrix<const T> scores, bool sigmoids, Matrix<double> out) {
  const Index width = out.cols, run = ceil_div(kValuesAtOnce, width);
  for (Index first = 0; first < out.rows; first += run) {
    const Index end = std::min(out.rows, first + run);
    for (Index i = first; i < end; ++i) {
      const double top = Eigen::Array<T, Eigen::Dynamic, 1>::Map(scores[i], width).maxCoeff();
      const double shift = sigmoids ? std::min(0.0, top - kExponentialTail) : top;
      for (Index c = 0; c < width; ++c) out[i][c] = scores[i][c] - shift;
    }
    transform(out[first], (end - first) * width, out[first], sigmoids ? sigmoid : exponential);
    for (Index i = first; i < end; ++i) {
      const double scale = 1 / sum_of(out[i], width);
      for (Index c = 0; c < width; ++c) out[i][c] *= scale;
    }
  }
}

void log_sigmoids(std::span<const double> scores, double* out) {
  transform(scores.data(), std::ssize(scores), out, log_sigmoid);
}

template <typename T>
void weighted_sum(Matrix<const T> scores, Matrix<const double> weights, Matrix<double> out) {
  if (out.rows == 0 || out.cols == 0) return;
  const Index sources = scores.rows / out.rows, height = weights.rows / sources;
  const Index run = ceil_div(kValuesAtOnce, out.cols);
  for (Index first = 0; first < out.rows; first += run) {
    const Index count = std::min(run, out.rows - first);
    std::fill_n(out[first], count * out.cols, 0.0);
    for (Index j = 0; j < sources; ++j) {
      const auto own = height == 1 ? weights.slice(j, 1) : weights.slice(j * height + first, count);
      add_weighted(scores.slice(j * out.rows + first, count), own, out.slice(first, count));
    }
  }
}

template void probabilities(Matrix<const float>, bool, Matrix<double>);
template void probabilities(Matrix<const double>, bool, Matrix<double>);
template void weighted_sum(Matrix<const float>, Matrix<const double>, Matrix<double>);
template void weighted_sum(Matrix<const double>, Matrix<const double>, Matrix<double>);

}  // namespace pinfast
