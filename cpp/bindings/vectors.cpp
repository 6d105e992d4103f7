// float16 arrays arrive as uint16 views, since pybind11 has no type for them.
#include "bindings/topic.hpp"
#include "kernels/linalg/coarse.hpp"
#include "kernels/linalg/gram.hpp"
#include "kernels/linalg/half.hpp"

namespace pinfast::bindings {
namespace {

template <typename From, typename To>
Array<To> converted(const Array<From>& values) {
  Array<To> result(std::vector(values.shape(), values.shape() + values.ndim()));
  To* to = result.mutable_data();
  without_gil([&] { convert(values_of(values), to); });
  return result;
}

py::tuple scaled_halves(const Array<float>& values) {
  const auto rows = matrix_of(values);
  Array<Half> halves({rows.rows, rows.cols});
  Array<float> scales(rows.rows);
  const auto out = mutable_matrix_of(halves);
  float* scale = scales.mutable_data();
  without_gil([&] {
    for (Index i = 0; i < rows.rows; ++i) scale[i] = convert_scaled({rows[i], rows[i + 1]}, out[i]);
  });
  return py::make_tuple(halves, scales);
}

Array<float> stored_products(const Array<Half>& stored, const Array<float>& rows, int threads,
                             bool coarse) {
  const auto left = matrix_of(stored);
  const auto right = matrix_of(rows);
  require(left.cols == right.cols, "the matrices differ in width");
  Array<float> result({left.rows, right.rows});
  const auto out = mutable_matrix_of(result);
  without_gil([&] { (coarse ? coarse_dot_rows : dot_rows)(left, right, out, threads); });
  return result;
}

void combine(const Array<float>& factors, const Array<Half>& stored, Array<float> sums, int threads,
             bool coarse) {
  const auto left = matrix_of(factors);
  const auto right = matrix_of(stored);
  const auto out = mutable_matrix_of(sums);
  require(left.cols == right.rows && out.rows == left.rows && out.cols == right.cols,
          "the shapes do not form a matrix product");
  without_gil(
      [&] { (coarse ? coarse_add_combinations : add_combinations)(left, right, out, threads); });
}

void accumulate_gram(const Array<Half>& stored, Array<float> gram, int threads) {
  const auto rows = matrix_of(stored);
  const auto out = mutable_matrix_of(gram);
  require(out.rows == rows.rows && out.cols == rows.rows,
          "gram needs one row and one column per stored row");
  without_gil([&] { add_gram(rows, out, threads); });
}

void bind_vectors(py::module_& module) {
  module.def("to_float16", converted<float, Half>, "values"_a);
  module.def("to_float32", converted<Half, float>, "values"_a);
  module.def("scaled_float16", scaled_halves, "values"_a);
  module.def("dot_rows", stored_products, "stored"_a, "rows"_a, "threads"_a, "coarse"_a = false);
  module.def("add_combinations", combine, "factors"_a, "stored"_a, "sums"_a.noconvert(),
             "threads"_a, "coarse"_a = false);
  module.def("add_gram", accumulate_gram, "stored"_a, "gram"_a.noconvert(), "threads"_a);
}

const Topic vectors_topic{"vectors", bind_vectors};

}  // namespace
}  // namespace pinfast::bindings
