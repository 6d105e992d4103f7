#include "kernels/classifiers/exemplars.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include "kernels/classifiers/svm.hpp"
#include "kernels/core/parallel.hpp"

namespace pinfast {
namespace {

constexpr Index kExemplarsPerTask = 32;

// Exemplars [first, last) of a set, all of the class whose members are [begin, end).
struct Task {
  const ExemplarSet* set;
  Index begin, end, first, last;
};

// One thread's kernel matrix: the negatives of a class, then one place for its exemplars in turn.
class Problem {
 public:
  Problem(Matrix<const float> gram, const Task& task) : gram_(gram), task_(task) {
    const auto members = task.set->members;
    rows_.assign(members.begin(), members.begin() + task.begin);
    rows_.insert(rows_.end(), members.begin() + task.end, members.end());
    rows_.push_back(0);
    const Index size = std::ssize(rows_);
    values_ = Buffer<float>(size * size);
    kernel_ = {values_.data(), size, size};
    for (Index i = 0; i + 1 < size; ++i) fill_row(i);
  }

  bool serves(const Task& task) const { return task.set == task_.set && task.begin == task_.begin; }

  void solve(Index exemplar, ExemplarCosts costs) {
    const Index last = kernel_.rows - 1;
    rows_[last] = task_.set->members[exemplar];
    fill_row(last);
    for (Index i = 0; i < last; ++i) kernel_[i][last] = kernel_[last][i];
    std::vector<float> signed_costs(last + 1, -costs.negative);
    signed_costs[last] = costs.positive;
    std::vector<double> dual(last + 1);
    DualSolver solver(kernel_, Loss::kHinge);
    task_.set->biases[exemplar] = solver.solve(signed_costs.data(), dual.data()).bias;

    float* const out = task_.set->coefficients[exemplar];
    std::copy_n(dual.begin(), task_.begin, out);
    std::fill(out + task_.begin, out + task_.end, 0.0f);
    std::copy(dual.begin() + task_.begin, dual.end() - 1, out + task_.end);
    out[exemplar] = dual[last];
  }

 private:
  void fill_row(Index i) {
    const float* const row = gram_[rows_[i]];
    for (Index j = 0; j < kernel_.cols; ++j) kernel_[i][j] = row[rows_[j]];
  }

  Matrix<const float> gram_;
  Task task_;
  std::vector<Index> rows_;
  Buffer<float> values_;
  Matrix<float> kernel_;
};

}  // namespace

void train_exemplars(Matrix<const float> gram, std::span<const Index> classes,
                     std::span<const ExemplarSet> sets, ExemplarCosts costs, int threads) {
  std::vector<Task> tasks;
  for (const ExemplarSet& set : sets) {
    const Index count = std::ssize(set.members);
    for (Index begin = 0, end = 0; begin < count; begin = end) {
      while (end < count && classes[set.members[end]] == classes[set.members[begin]]) ++end;
      require(end - begin < count, "exemplars need negatives from another class");
      for (Index first = begin; first < end; first += kExemplarsPerTask) {
        tasks.push_back({&set, begin, end, first, std::min(end, first + kExemplarsPerTask)});
      }
    }
  }
  std::vector<std::optional<Problem>> problems(threads);
  parallel_for(std::ssize(tasks), threads, [&](Index t, int worker) {
    auto& problem = problems[worker];
    if (!problem || !problem->serves(tasks[t])) problem.emplace(gram, tasks[t]);
    for (Index e = tasks[t].first; e < tasks[t].last; ++e) problem->solve(e, costs);
  });
}

}  // namespace pinfast
