// Options, paths and text from Python, and descriptions and errors for Python.
#pragma once

#include <nanobind/nanobind.h>

#include "tenon/tenon.hpp"

namespace tenon::python {

namespace nb = nanobind;

Options options_from(const nb::kwargs& keywords);
std::filesystem::path path_from(nb::handle object);

/// Bytes that are not UTF-8 survive the trip to Python and back, as they do in file names.
std::string text_from(nb::handle object);
nb::object to_python(const std::string& text);

/// A class of tenon.descriptions.
nb::object description(const char* name);

nb::object to_python(const TensorInfo& info);
nb::object to_python(const Metadata& metadata);
nb::object to_python(const PlanSummary& plan);
nb::object to_python(const StepProfile& step);
nb::object to_python(const Stats& stats);
nb::object to_python(const MachineLimits& limits);
nb::object to_python(const Validation& validation);

/// As ONNX writes a type: "seq(tensor(float))".
std::string onnx_type_of(const TensorInfo& info);

/// By name, for the outputs that have classes.
nb::dict classes_by_output(const std::vector<TensorInfo>& outputs);

template <class Item>
nb::object to_python(const std::vector<Item>& items) {
  nb::list list;
  for (const Item& item : items) list.append(to_python(item));
  return list;
}

/// Sets the Python exception that stands for `error`.
void raise_in_python(const Error& error);

}  // namespace tenon::python
