// Every argument but the kernel or the features has one row per problem. Problems run in parallel.
#include <string>

#include "bindings/topic.hpp"
#include "kernels/classifiers/l1_newton.hpp"
#include "kernels/classifiers/primal_svm.hpp"
#include "kernels/classifiers/svm.hpp"
#include "kernels/core/parallel.hpp"

namespace pinfast::bindings {
namespace {

Loss loss_named(const std::string& name) {
  if (name == "hinge") return Loss::kHinge;
  if (name == "squared_hinge") return Loss::kSquaredHinge;
  require(name == "squared_error", "unknown loss");
  return Loss::kSquaredError;
}

// The arguments that the dual solvers share.
struct DualProblems {
  Matrix<const float> kernel, costs;
  Matrix<double> coefficients;

  DualProblems(const Array<float>& matrix, const Array<float>& signed_costs, Array<double>& start)
      : kernel(matrix_of(matrix)),
        costs(matrix_of(signed_costs)),
        coefficients(mutable_matrix_of(start)) {
    require(kernel.rows > 0 && kernel.rows == kernel.cols, "the kernel matrix must be square");
    require(costs.cols == kernel.rows && coefficients.cols == kernel.rows &&
                coefficients.rows == costs.rows,
            "each problem needs a cost and a coefficient for each row of the kernel matrix");
  }
};

py::tuple solve_svms(const Array<float>& kernel, const Array<float>& signed_costs,
                     Array<double> coefficients, const std::string& loss, float tolerance,
                     int threads) {
  const DualProblems problems(kernel, signed_costs, coefficients);
  const Index count = problems.costs.rows;
  Array<float> scores({count, problems.kernel.rows});
  Array<double> biases(count);
  Array<bool> converged(count);
  const auto score_rows = mutable_matrix_of(scores);
  const auto bias = mutable_values_of(biases);
  const auto done = mutable_values_of(converged);
  without_gil([&] {
    std::vector solvers(threads, DualSolver(problems.kernel, loss_named(loss)));
    parallel_for(count, threads, [&](Index p, int worker) {
      DualSolver& solver = solvers[worker];
      const auto result = solver.solve(problems.costs[p], problems.coefficients[p], tolerance);
      bias[p] = result.bias;
      done[p] = result.converged;
      for (Index i = 0; i < score_rows.cols; ++i) score_rows[p][i] = solver.score(i) + result.bias;
    });
  });
  return py::make_tuple(biases, scores, converged);
}

Array<double> descend_block(const Array<float>& kernel, const Array<float>& signed_costs,
                            const Array<float>& scores, Array<double> coefficients,
                            const std::string& loss, int sweeps, int threads) {
  const DualProblems problems(kernel, signed_costs, coefficients);
  const auto score_rows = matrix_of(scores);
  require(score_rows.rows == problems.costs.rows && score_rows.cols == problems.costs.cols,
          "scores and signed_costs differ in shape");
  Array<double> shares({score_rows.rows, Index{2}});
  const auto share = mutable_matrix_of(shares);
  without_gil([&] {
    std::vector solvers(threads, DualSolver(problems.kernel, loss_named(loss)));
    parallel_for(score_rows.rows, threads, [&](Index p, int worker) {
      const auto progress = solvers[worker].descend(problems.costs[p], score_rows[p],
                                                    problems.coefficients[p], sweeps);
      share[p][0] = progress.duality_gap;
      share[p][1] = progress.objective;
    });
  });
  return shares;
}

Array<bool> solve_l1_problems(const Array<float>& features, const Array<float>& targets,
                              const Array<float>& weights, const Array<bool>& allowed,
                              const Array<double>& penalties, Array<double> models, bool logistic,
                              double tolerance, int threads) {
  const auto design = matrix_of(features), target = matrix_of(targets), weight = matrix_of(weights);
  const auto mask = matrix_of(allowed);
  const auto model = mutable_matrix_of(models);
  const auto penalty = values_of(penalties);
  const Index count = model.rows;
  require(target.rows == count && weight.rows == count && mask.rows == count &&
              penalties.size() == count,
          "the arguments differ in their number of problems");
  require(target.cols == design.cols && weight.cols == design.cols && mask.cols == design.rows &&
              model.cols == design.rows + 1,
          "the arguments do not match the features");
  Array<bool> converged(count);
  const auto done = mutable_values_of(converged);
  without_gil([&] {
    parallel_for(count, threads, [&](Index p, int) {
      done[p] = solve_l1_problem({design, target[p], weight[p], mask[p], penalty[p], logistic},
                                 model[p], tolerance);
    });
  });
  return converged;
}

Array<bool> solve_primal_svms(const Array<float>& features, const Array<float>& signed_costs,
                              Array<double> models, const std::string& loss, double tolerance,
                              int threads) {
  const auto design = matrix_of(features), costs = matrix_of(signed_costs);
  const auto model = mutable_matrix_of(models);
  require(design.cols > 0 && costs.cols == design.cols && model.rows == costs.rows &&
              model.cols == design.rows + 1,
          "the arguments do not match the features");
  const bool squared = loss_named(loss) == Loss::kSquaredHinge;
  Array<bool> converged(model.rows);
  const auto done = mutable_values_of(converged);
  without_gil([&] {
    parallel_for(model.rows, threads, [&](Index p, int) {
      done[p] = solve_primal_svm(design, costs[p], squared, model[p], tolerance);
    });
  });
  return converged;
}

void bind_classifiers(py::module_& module) {
  module.def("solve_primal_svms", solve_primal_svms, "features"_a, "signed_costs"_a,
             "models"_a.noconvert(), "loss"_a, "tolerance"_a, "threads"_a);
  module.def("solve_l1_problems", solve_l1_problems, "features"_a, "targets"_a, "weights"_a,
             "allowed"_a, "penalties"_a, "models"_a.noconvert(), "logistic"_a, "tolerance"_a,
             "threads"_a);
  module.def("solve_svms", solve_svms, "kernel"_a, "signed_costs"_a, "coefficients"_a.noconvert(),
             "loss"_a, "tolerance"_a, "threads"_a);
  module.def("descend_block", descend_block, "kernel"_a, "signed_costs"_a, "scores"_a,
             "coefficients"_a.noconvert(), "loss"_a, "sweeps"_a, "threads"_a);
}

const Topic classifiers_topic{"classifiers", bind_classifiers};

}  // namespace
}  // namespace pinfast::bindings
