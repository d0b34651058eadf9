#include "conversions.hpp"

#include "arrays.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace tenon::python {
namespace {

[[noreturn]] void fail_type(const char* wanted, nb::handle given) {
  PyErr_Clear();
  fail_input("expected {}, but got {:.60}", wanted, nb::repr(given).c_str());
}

template <class Number>
Number number_from(nb::handle object, const char* wanted) {
  Number number{};
  if (!nb::try_cast(object, number) || !(number >= 0)) fail_type(wanted, object);
  return number;
}

void set_option(Options& options, const std::string& name, nb::handle value) {
  constexpr const char* whole = "a whole number, 0 or more";
  if (name == "device") {
    options.device = text_from(value);
  } else if (name == "threads") {
    options.threads = number_from<int>(value, whole);
  } else if (name == "precision") {
    options.precision = text_from(value);
  } else if (name == "isa") {
    options.isa = text_from(value);
  } else if (name == "cache_dir") {
    options.cache_dir = path_from(value);
  } else if (name == "memory_budget") {
    options.memory_budget = number_from<std::int64_t>(value, whole);
  } else if (name == "timeout") {
    options.timeout = number_from<double>(value, "a number of seconds");
  } else if (name == "seed") {
    options.seed = number_from<std::uint64_t>(value, whole);
  } else if (name == "background" || name == "trace") {
    if (!nb::try_cast(value, name == "trace" ? options.trace : options.background))
      fail_type("True or False", value);
  } else if (name == "dims" || name == "tuning" || name == "limits") {
    if (!nb::hasattr(value, "keys")) fail_type("a dict of numbers by name", value);
    for (const nb::handle key : value.attr("keys")()) {
      const auto number = number_from<std::int64_t>(value[key], whole);
      if (name == "limits") {
        set_limit(options.limits, text_from(key), number);
      } else {
        (name == "dims" ? options.dims : options.tuning)[text_from(key)] = number;
      }
    }
  } else {
    if (nb::isinstance<nb::str>(value) || !nb::hasattr(value, "__iter__")) {
      fail_type("a list of names", value);
    }
    std::vector<std::string>& names = name == "outputs"     ? options.outputs
                                      : name == "derive"    ? options.derive
                                      : name == "overrides" ? options.overrides
                                                            : options.disabled_passes;
    for (const nb::handle item : value) names.push_back(text_from(item));
    if (name == "outputs" && names.empty()) fail_type("a name or more, or None for all", value);
  }
}

template <class Value>
nb::dict to_dict(const std::map<std::string, Value>& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) {
    if constexpr (std::is_arithmetic_v<Value>) {
      dict[to_python(key)] = value;
    } else {
      dict[to_python(key)] = to_python(value);
    }
  }
  return dict;
}

nb::object to_axis(const Dimension& dimension) {
  if (dimension.size) return nb::int_(*dimension.size);
  return dimension.name.empty() ? nb::none() : to_python(dimension.name);
}

}  // namespace

nb::object description(const char* name) {
  return nb::module_::import_("tenon.descriptions").attr(name);
}

Options options_from(const nb::kwargs& keywords) {
  constexpr std::array names{
      "device",  "threads", "precision",       "isa",     "cache_dir",  "memory_budget",
      "timeout", "dims",    "disabled_passes", "outputs", "background", "trace",
      "tuning",  "limits",  "overrides",       "derive",  "seed"};
  Options options{.threads = 0};
  for (const auto [key, value] : keywords) {
    const std::string name = text_from(key);
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      fail_input("there is no option {}; the options are {}", in_quotes(name), joined(names));
    }
    try {
      if (!value.is_none()) set_option(options, name, value);
    } catch (const Error& error) {
      throw error.at(name);
    }
  }
  return options;
}

std::filesystem::path path_from(nb::handle object) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), &encoded) == 0) fail_type("a path", object);
  return nb::steal<nb::bytes>(encoded).c_str();
}

std::string text_from(nb::handle object) {
  const auto bytes =
      nb::steal<nb::bytes>(PyUnicode_AsEncodedString(object.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) fail_type("a string", object);
  return {bytes.c_str(), bytes.size()};
}

nb::object to_python(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

nb::object to_python(const TensorInfo& info) {
  nb::object shape = nb::none();
  if (info.shape) {
    nb::list axes;
    for (const Dimension& dimension : *info.shape) axes.append(to_axis(dimension));
    shape = nb::tuple(axes);
  }
  return description("TensorInfo")(to_python(info.name), to_dtype(info.type), shape);
}

nb::object to_python(const Metadata& metadata) {
  return description("Metadata")(
      metadata.ir_version, metadata.model_version, to_python(metadata.producer_name),
      to_python(metadata.producer_version), to_python(metadata.graph_name),
      to_python(metadata.domain), to_python(metadata.description), to_dict(metadata.opsets),
      to_dict(metadata.properties), to_dict(metadata.operators));
}

nb::object to_python(const PlanSummary& plan) {
  return description("Plan")(plan.fused, to_python(plan.steps), to_python(plan.graph),
                             to_python(plan.pending), to_python(plan.host_steps));
}

nb::object to_python(const StepProfile& step) {
  return description("StepProfile")(to_python(step.kernel), to_python(step.detail), step.seconds,
                                    step.operations, step.bytes);
}

nb::object to_python(const Stats& stats) {
  nb::dict groups;
  groups["seconds"] = to_dict(stats.seconds);
  groups["bytes"] = to_dict(stats.bytes);
  groups["unread_bytes"] = to_dict(stats.unread_bytes);
  groups["counts"] = to_dict(stats.counts);
  groups["misses"] = to_dict(stats.misses);
  groups["threads"] = to_dict(stats.threads);
  groups["tuning"] = to_dict(stats.tuning);
  groups["notes"] = to_python(stats.notes);
  return groups;
}

nb::object to_python(const MachineLimits& limits) {
  return description("MachineLimits")(limits.operations_per_second, limits.bytes_per_second);
}

nb::object to_python(const Validation& validation) {
  return description("Validation")(to_python(validation.obstacles),
                                   to_python(validation.unchecked));
}

nb::dict classes_by_output(const std::vector<TensorInfo>& outputs) {
  nb::dict all;
  for (const TensorInfo& output : outputs) {
    if (output.classes.empty()) continue;
    nb::list classes;
    for (const std::string& name : output.classes) {
      const bool is_number = output.key_type == ElementType::int64;
      classes.append(is_number ? nb::int_(std::stoll(name)) : to_python(name));
    }
    all[to_python(output.name)] = classes;
  }
  return all;
}

std::string onnx_type_of(const TensorInfo& info) {
  const auto name_of = [](ElementType type) {
    static const std::map<ElementType, std::string> others{
        {ElementType::float32, "float"},
        {ElementType::float64, "double"},
        {ElementType::float4_e2m1fn, "float4e2m1"},
        {ElementType::float8_e8m0fnu, "float8e8m0"},
        {ElementType::float6_e2m3fn, "float6e2m3"},
        {ElementType::float6_e3m2fn, "float6e3m2"}};
    std::string name = others.contains(type) ? others.at(type) : to_string(type);
    std::erase(name, '_');
    return name;
  };
  std::string text = formatted("tensor({})", name_of(info.type));
  if (info.key_type != ElementType::undefined) {
    const bool is_zip_map = info.container == Container::tensor;
    text = formatted(is_zip_map ? "seq(map({0},tensor(float)))" : "map({0},{1})",
                     name_of(info.key_type), text);
  }
  if (info.container == Container::sequence) text = formatted("seq({})", text);
  return info.is_optional ? formatted("optional({})", text) : text;
}

void raise_in_python(const Error& error) {
  const char* name = "Error";
  if (error.kind() == ErrorKind::invalid_model) name = "InvalidModelError";
  if (error.kind() == ErrorKind::unsupported) name = "UnsupportedError";
  if (error.kind() == ErrorKind::invalid_input) name = "InputError";
  if (error.kind() == ErrorKind::system) name = "ResourceError";
  const nb::object type = nb::module_::import_("tenon.errors").attr(name);
  PyErr_SetObject(type.ptr(), to_python(error.what()).ptr());
}

}  // namespace tenon::python
