#include "kernels/codebook/llc.hpp"

#include <numeric>

#include "kernels/codebook/word_batch.hpp"
#include "kernels/linalg/small_system.hpp"

namespace pinfast {
namespace {

using namespace simd;

class LocalSolver {
 public:
  LocalSolver(const Codebook& codebook, Index neighbours, float ridge)
      : codebook_(codebook),
        count_(neighbours),
        ridge_(ridge),
        offsets_(count_ * codebook.stride),
        products_(count_ * count_),
        solution_(count_) {}

  void solve(const float* descriptor, const std::int32_t* words, float* out) {
    const double trace = count_ == 1 ? 0 : multiply_offsets(descriptor, words);
    if (!(trace > 0 && trace < 1e38)) {
      std::fill_n(out, count_, 1.0f / count_);
      return;
    }
    const double ridge = ridge_ * trace;
    system_.clear();
    for (Index a = 0; a < count_; ++a) {
      const auto entry = [&](Index b) { return products_[a * count_ + b] + (a == b ? ridge : 0); };
      system_.append(entry, 1, std::max(ridge, 1e-7 * trace));
    }
    system_.solve(solution_.data());
    const double scale = 1 / std::accumulate(solution_.begin(), solution_.end(), 0.0);
    for (Index a = 0; a < count_; ++a) out[a] = solution_[a] * scale;
  }

 private:
  // Fills the lower half of V, and returns its trace.
  double multiply_offsets(const float* descriptor, const std::int32_t* words) {
    const Index stride = codebook_.stride;
    double trace = 0;
    for (Index a = 0; a < count_; ++a) {
      float* const offset = &offsets_[a * stride];
      const float* const word = codebook_.word(words[a]);
      for (Index d = 0; d < stride; d += kLanes) {
        store(offset + d, load(word + d) - load(descriptor + d));
      }
      for (Index b = 0; b <= a; ++b) {
        products_[a * count_ + b] = padded_dot(offset, &offsets_[b * stride], stride);
      }
      trace += products_[a * count_ + a];
    }
    return trace;
  }

  const Codebook& codebook_;
  Index count_;
  float ridge_;
  Buffer<float> offsets_, products_;
  std::vector<double> solution_;
  SmallSystem system_;
};

}  // namespace

void local_codes(const Rows& rows, const Codebook& codebook, float ridge,
                 Matrix<std::int32_t> words, Matrix<float> coefficients, int threads) {
  for_each_batch(rows, codebook, threads, [&](WordBatch& batch, Index first) {
    batch.score_each(
        [&](Index i) { std::copy_n(batch.nearest(i, words.cols), words.cols, words[first + i]); });
    LocalSolver solver(codebook, words.cols, ridge);
    for (Index i = 0; i < batch.count(); ++i) {
      solver.solve(batch.row(i), words[first + i], coefficients[first + i]);
    }
  });
}

}  // namespace pinfast
