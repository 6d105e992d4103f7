// An active-set method, as in the feature-sign search of Lee et al. 2007. The atom most correlated
// with the residual enters with that correlation's sign. For fixed signs the problem is a small
// linear system; the code moves towards its solution, and an atom whose coefficient reaches zero on
// the way leaves. The integer scores only nominate atoms: the system is built from exact products.
#include "kernels/codebook/lasso.hpp"

#include <bit>
#include <cmath>

#include "kernels/codebook/word_batch.hpp"
#include "kernels/descriptors/projection.hpp"
#include "kernels/linalg/small_system.hpp"

namespace pinfast {
namespace {

using namespace simd;

constexpr int kSweepVectors = 4;
constexpr double kRounding = 1e-6;  // of a float32 product, against the product of the lengths

class LassoSolver {
 public:
  LassoSolver(const Dictionary& dictionary, float penalty, float ridge)
      : dictionary_(dictionary), penalty_(penalty), ridge_(ridge) {}

  void solve(const float* descriptor, float* scores, Codes& out) {
    const Codebook& atoms = dictionary_.atoms;
    const double noise =
        kRounding * atoms.longest * std::sqrt(padded_dot(descriptor, descriptor, atoms.stride));
    active_.clear();
    system_.clear();
    // Every step lowers the objective; the limit only guards against cycles from rounding.
    for (Index step = 0; step < 8 * atoms.width + 2 * atoms.size; ++step) {
      const std::int32_t k = most_correlated(scores);
      const double product = padded_dot(descriptor, atoms.word(k), atoms.stride);
      double correlation = product;
      bool is_active = false;
      for (const Atom& atom : active_) {
        correlation -= atom.coefficient * atom.products[k];
        is_active |= atom.index == k;
      }
      if (is_active || !(std::abs(correlation) > penalty_ + noise)) break;
      enter(k, std::copysign(1.0, correlation), product);
      while (!advance(scores)) {
      }
      if (active_.empty() || active_.back().index != k) break;
    }
    std::ranges::sort(active_, {}, &Atom::index);
    for (const Atom& atom : active_) {
      out.components.push_back(atom.index);
      out.shares.push_back(atom.coefficient);
    }
    out.starts.push_back(std::ssize(out.shares));
  }

 private:
  struct Atom {
    std::int32_t index;
    const float* products;  // with every atom
    double sign, right, coefficient;
  };

  // The first k with the largest |scores - B^T B u|.
  std::int32_t most_correlated(const float* scores) const {
    Floats best{};
    Ints places{};
    for (std::int32_t k = 0; k < dictionary_.atoms.padded_size; k += kSweepVectors * kLanes) {
      Floats sums[kSweepVectors];
      unroll<kSweepVectors>([&](auto v) { sums[v] = load(scores + k + v * kLanes); });
      for (Index a = 0; a < std::ssize(active_); ++a) {
        const float* const products = active_[a].products + k;
        unroll<kSweepVectors>(
            [&](auto v) { sums[v] -= rounded_[a] * load(products + v * kLanes); });
      }
      unroll<kSweepVectors>([&](auto v) {
        places = abs(sums[v]) > best ? splat(k + v * kLanes) : places;
        best = max(abs(sums[v]), best);
      });
    }
    const std::uint32_t winners = bits_at_least(best, splat(largest(best)));
    const int lane = std::countr_zero(winners) % kLanes;
    return std::min<Index>(places[lane] + lane, dictionary_.atoms.size - 1);
  }

  void enter(std::int32_t k, double sign, double product) {
    const float* const products = dictionary_.products(k);
    active_.push_back({k, products, sign, product - penalty_ * sign, 0});
    const auto entry = [&](Index a) {
      return products[active_[a].index] + (active_[a].index == k ? 2.0 * ridge_ : 0);
    };
    system_.append(entry, active_.back().right, kRounding * products[k]);
  }

  // Returns true on reaching the solution for the present signs, or drops an atom on the way.
  // The score of an atom in use is set so that its correlation reads zero and hides no other's.
  bool advance(float* scores) {
    const Index count = std::ssize(active_);
    target_.resize(count);
    rounded_.resize(count);
    system_.solve(target_.data());
    double reach = 1;
    Index leaving = -1;
    for (Index a = 0; a < count; ++a) {
      if (target_[a] * active_[a].sign >= 0) continue;
      const double crossing = active_[a].coefficient / (active_[a].coefficient - target_[a]);
      if (crossing <= reach) reach = crossing, leaving = a;
    }
    for (Index a = 0; a < count; ++a) {
      Atom& atom = active_[a];
      rounded_[a] = atom.coefficient += reach * (target_[a] - atom.coefficient);
      scores[atom.index] = atom.right - 2 * ridge_ * atom.coefficient;
    }
    if (leaving < 0) return true;
    scores[active_[leaving].index] += penalty_ * active_[leaving].sign;
    active_.erase(active_.begin() + leaving);
    system_.remove(leaving);
    return false;
  }

  const Dictionary& dictionary_;
  float penalty_, ridge_;
  std::vector<Atom> active_;
  std::vector<double> target_;
  std::vector<float> rounded_;  // the coefficients
  SmallSystem system_;
};

}  // namespace

Dictionary::Dictionary(Matrix<const float> values)
    : atoms(values, Score::kProduct),
      gram_stride(atoms.padded_size + kLanes),  // keeps the rows in different cache sets
      gram(atoms.size * gram_stride) {
  // Projecting the atoms on themselves is the product.
  std::vector<float> columns(atoms.width * atoms.size), zeros(atoms.width);
  for (Index k = 0; k < atoms.size; ++k) {
    for (Index d = 0; d < atoms.width; ++d) columns[d * atoms.size + k] = values[k][d];
    std::fill(&gram[k * gram_stride + atoms.size], &gram[(k + 1) * gram_stride], 0.0f);
  }
  const ArrayRows rows(values);
  const ProjectedRows projected(rows, zeros, {columns.data(), atoms.width, atoms.size}, {});
  read_rows(projected, {}, {gram.data(), atoms.size, atoms.size, gram_stride}, 1);
}

Codes sparse_codes(const Rows& rows, const Dictionary& dictionary, float penalty, float ridge,
                   int threads) {
  std::vector<Codes> parts(ceil_div(rows.size(), WordBatch::kRows));
  for_each_batch(rows, dictionary.atoms, threads, [&](WordBatch& batch, Index first) {
    LassoSolver solver(dictionary, penalty, ridge);
    Codes& part = parts[first / WordBatch::kRows];
    part.starts = {0};
    batch.score_each([&](Index i) { solver.solve(batch.row(i), batch.scores(i), part); });
  });
  return concatenate(parts);
}

}  // namespace pinfast
