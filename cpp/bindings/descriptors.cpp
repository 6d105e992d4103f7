#include <algorithm>
#include <optional>

#include "bindings/topic.hpp"
#include "kernels/descriptors/dense.hpp"
#include "kernels/descriptors/projection.hpp"

namespace pinfast::bindings {
namespace {

using Shape = std::pair<Index, Index>;

// A kernel's rows together with the arrays that they point into.
template <typename Base>
struct Holding : Base {
  template <typename... Arguments>
  explicit Holding(py::object owners, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), held(std::move(owners)) {}
  py::object held;
};

Pixels pixels_of(const py::array& array) {
  const bool bytes = py::isinstance<py::array_t<std::uint8_t>>(array);
  require(bytes || py::isinstance<py::array_t<float>>(array), "pixels must be uint8 or float32");
  require(array.ndim() == 3 && array.size() > 0 && (array.flags() & py::array::c_style),
          "pixels must be a C-ordered H x W x C array");
  require(array.shape(2) == 1 || array.shape(2) == 3, "pixels must have 1 or 3 channels");
  return {bytes ? static_cast<const std::uint8_t*>(array.data()) : nullptr,
          bytes ? nullptr : static_cast<const float*>(array.data()),
          {array.shape(0), array.shape(1)},
          array.shape(2)};
}

Grid grid_of(Index patch_size, Index step, const std::vector<Shape>& levels,
             const std::vector<Index>& mirrored) {
  Grid grid{patch_size, step, {}, mirrored};
  for (const auto& [height, width] : levels) grid.levels.push_back({height, width});
  return grid;
}

std::unique_ptr<DenseRows> orh(const py::array& array, Index patch_size, Index step,
                               const std::vector<Shape>& levels, const std::vector<Index>& mirrored,
                               std::array<float, 3> mix, double smoothing, float min_contrast,
                               bool root, int threads) {
  require(smoothing >= 0 && smoothing <= patch_size, "smoothing must lie between 0 and a patch");
  const Pixels pixels = pixels_of(array);
  return without_gil([&] {
    return describe_orh(pixels, grid_of(patch_size, step, levels, mirrored),
                        {mix, smoothing, min_contrast, root}, threads);
  });
}

std::unique_ptr<DenseRows> col(const py::array& array, Index patch_size, Index step,
                               const std::vector<Shape>& levels, int threads) {
  const Pixels pixels = pixels_of(array);
  return without_gil(
      [&] { return describe_col(pixels, grid_of(patch_size, step, levels, {}), threads); });
}

std::unique_ptr<Rows> array_rows(const Array<float>& values) {
  return std::make_unique<Holding<ArrayRows>>(values, matrix_of(values));
}

std::unique_ptr<Rows> project(const py::object& source, const Array<float>& mean,
                              const Array<float>& axes, const Array<float>& extras) {
  return std::make_unique<Holding<ProjectedRows>>(py::make_tuple(source, mean, extras),
                                                  source.cast<const Rows&>(), values_of(mean),
                                                  matrix_of(axes), matrix_of(extras));
}

std::unique_ptr<Rows> join(const py::object& left, const py::object& right) {
  return std::make_unique<Holding<JoinedRows>>(py::make_tuple(left, right),
                                               left.cast<const Rows&>(), right.cast<const Rows&>());
}

Array<float> read(const Rows& rows, const std::optional<Array<Index>>& indices, int threads) {
  const auto wanted = indices ? values_of(*indices) : std::span<const Index>{};
  require(std::ranges::all_of(wanted, [&](Index i) { return 0 <= i && i < rows.size(); }),
          "an index is out of range");
  Array<float> values({indices ? std::ssize(wanted) : rows.size(), rows.width()});
  const auto out = mutable_matrix_of(values);
  without_gil([&] { read_rows(rows, wanted, out, threads); });
  return values;
}

Array<float> boxes(const DenseRows& rows, Shape original) {
  Array<float> values({rows.size(), Index{4}});
  rows.write_boxes({original.first, original.second}, mutable_matrix_of(values));
  return values;
}

void bind_descriptors(py::module_& module) {
  py::class_<Rows>(module, "Rows", py::module_local())
      .def("__len__", &Rows::size)
      .def_property_readonly("width", &Rows::width)
      .def("read", read, "indices"_a, "threads"_a);
  py::class_<DenseRows, Rows>(module, "DenseRows", py::module_local())
      .def("boxes", boxes, "shape"_a);
  module.def("array_rows", array_rows, "values"_a);
  module.def("project", project, "rows"_a, "mean"_a, "axes"_a, "extras"_a);
  module.def("join", join, "left"_a, "right"_a);
  module.def("orh", orh, "pixels"_a, "patch_size"_a, "step"_a, "levels"_a, "mirrored"_a, "mix"_a,
             "smoothing"_a, "min_contrast"_a, "root"_a, "threads"_a);
  module.def("col", col, "pixels"_a, "patch_size"_a, "step"_a, "levels"_a, "threads"_a);
}

const Topic descriptors_topic{"descriptors", bind_descriptors};

}  // namespace
}  // namespace pinfast::bindings
