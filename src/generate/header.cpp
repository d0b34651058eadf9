#include "generate/header.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "emit/expression_printer.hpp"
#include "emit/function_body.hpp"
#include "emit/tile_printer.hpp"
#include "generate/derivatives.hpp"
#include "generate/runtime.hpp"

namespace tenon::generate {
namespace {

using sample::Buffer;

/// C++'s keywords, the C library's usual macros, and the names that the header itself needs.
constexpr std::string_view reserved_names =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class compl concept const consteval constexpr constinit const_cast continue co_await"
    " co_return co_yield decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename typeof union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq errno linux unix stdin stdout stderr NULL EOF NAN INFINITY"
    " std Scalar ExecutionSpace MemorySpace View Pack PackOf HalfPair Input Output "
    "Jacobian"
    " WarpView OnDevice Strides InputView OutputView ParameterView name tensors data view ";

std::vector<std::string> name_buffers(const sample::Program& program,
                                      const std::vector<Parameter>& parameters) {
  std::vector<std::string> names = emit::name_buffers(program);
  for (const Parameter& parameter : parameters) names[parameter.buffer] = "p_" + parameter.name;
  return names;
}

/// The program once more, for a warp, if it gains from tensor cores.
std::string tiles_of(const Compilation& compilation, const Runtime& runtime) {
  const sample::Program& program = compilation.program;
  const auto tiles = emit::print_tiles(program, name_buffers(program, compilation.parameters));
  if (!tiles) return "";
  std::string layers;
  for (const auto& [neurons, depth, weights, weight_k, weight_n, bias, bias_n] : tiles->layers) {
    layers += formatted("      {{{}, {}, {}, {}, {}, {}, {}}},\n", neurons, depth, weights,
                        weight_k, weight_n, bias, bias_n);
  }
  return filled_template("tiles.hpp.in", {{"layers", layers},
                                          {"footprint", tiles->footprint_text()},
                                          {"device", runtime.macro_prefix + "DEVICE"},
                                          {"body", tiles->text}});
}

/// Any byte that might mean something to a compiler or to a template is escaped.
std::string string_literal(const std::string& text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const bool is_plain = letter >= ' ' && letter <= '~' &&
                          std::string_view("\"\\?@").find(letter) == std::string_view::npos;
    literal += is_plain ? std::string(1, letter)
                        : formatted("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return literal + '"';
}

/// A header whose derivative cannot be made still serves every call but `jacobian_one`.
std::string slopes_text(const Compilation& compilation, const Runtime& runtime) try {
  const auto [schedule, is_reverse] = slopes_of(compilation);
  const int64_t directions = is_reverse ? compilation.output_count : compilation.input_count;
  return filled_template(
      "slopes.hpp.in",
      {{"is_reverse", is_reverse ? "true" : "false"},
       {"num_inputs", std::to_string(compilation.input_count + directions)},
       {"num_outputs",
        std::to_string(is_reverse ? compilation.input_count : compilation.output_count)},
       {"workspace_size", std::to_string(schedule.workspace)},
       {"callable", runtime.macro_prefix + "CALLABLE"},
       {"body", emit::print_body(schedule, emit::name_buffers(schedule.program))}});
} catch (const Error& error) {
  if (error.kind() == ErrorKind::system) throw;
  return formatted("struct Slopes;  // There is no jacobian_one: {}\n",
                   emit::for_comment(error.what()));
}

/// The elements of `first_classes` and of `class_names`.
std::pair<std::vector<size_t>, std::string> list_classes(
    const std::vector<onnx::ValueInfo>& outputs) {
  std::vector<size_t> firsts{0};
  std::string names;
  for (const onnx::ValueInfo& output : outputs) {
    firsts.push_back(firsts.back() + output.classes.size());
    for (const std::string& name : output.classes)
      names += formatted("      {},\n", string_literal(name));
  }
  return {firsts, names};
}

std::string embedded_weights(const Compilation& compilation) {
  const ElementType type = compilation.is_double ? ElementType::float64 : ElementType::float32;
  emit::Source out(1);
  out.open(formatted("static constexpr std::array<{}, num_parameters> embedded_weights =",
                     compilation.is_double ? "double" : "float"));
  for (const Parameter& parameter : compilation.parameters) {
    const Buffer& buffer = compilation.program.buffers[parameter.buffer];
    out.comment(parameter.name);
    constexpr int64_t per_line = 6;
    for (int64_t first = 0; first < buffer.size(); first += per_line) {
      std::vector<std::string> numbers;
      for (int64_t i = first; i < std::min(first + per_line, buffer.size()); ++i) {
        numbers.push_back(
            literal_text(compilation.values[buffer.offset + i], type, emit::cpp_dialect));
      }
      out.line("{},", joined(numbers));
    }
  }
  return out.text() + "  };\n";
}

}  // namespace

void check_class_name(const std::string& name) {
  const std::string stem = emit::Identifiers().add(name);
  const bool starts_with_digit = stem[0] <= '9';
  const bool is_reserved = reserved_names.find(formatted(" {} ", stem)) != std::string_view::npos;
  if (stem == name && !starts_with_digit && !is_reserved) return;
  fail_input("{} cannot be the name of a C++ class here; try --model-name {}{}", in_quotes(name),
             starts_with_digit || is_reserved ? "Net_" : "", stem);
}

std::string header_text(const Compilation& compilation, const Request& request,
                        const std::string& tensors_hash) {
  const sample::Schedule& schedule = compilation.levels[request.workspace_level - 1];
  const std::vector<Buffer>& buffers = schedule.program.buffers;
  const std::vector<std::string> names = name_buffers(schedule.program, compilation.parameters);
  const Runtime runtime = Runtime::current();

  std::string ports;
  emit::Source offsets(1);
  for (size_t i = 0; i < buffers.size(); ++i) {
    const Buffer& port = buffers[i];
    if (port.role != Buffer::Role::input && port.role != Buffer::Role::output) continue;
    ports +=
        formatted("//   {:6} {}: {}{}\n", port.role == Buffer::Role::input ? "input" : "output",
                  emit::for_comment(port.name), port.type, port.shape);
    offsets.line("static constexpr int {}_offset = {};", names[i], port.offset);
    offsets.line("static constexpr int {}_size = {};", names[i], port.size());
  }
  std::string tensors;
  for (const auto& [buffer, name, type, shape] : compilation.parameters) {
    tensors += formatted("      {{\"{}\", \"{}\", \"{}\", {}}},\n", name, type, shape,
                         buffers[buffer].size());
  }
  const bool has_tables = std::ranges::count(compilation.parameters, "I32", &Parameter::type) > 0;
  const std::string tiles = tiles_of(compilation, runtime);
  const auto [first_classes, class_names] = list_classes(compilation.outputs);
  const bool is_kokkos = request.target == "kokkos";

  std::map<std::string, std::string> values{
      {"name", request.name},
      {"graph", emit::for_comment(compilation.model->graph.name)},
      {"version", TENON_VERSION},
      {"ports", ports},
      {"runtime", runtime.folder},
      {"runtime_namespace", runtime.name_space},
      {"callable", runtime.macro_prefix + "CALLABLE"},
      {"base_header", is_kokkos ? "kokkos_model.hpp" : "model.hpp"},
      {"scalar", compilation.is_double ? "double" : "float"},
      {"num_inputs", std::to_string(compilation.input_count)},
      {"num_outputs", std::to_string(compilation.output_count)},
      {"num_parameters", std::to_string(compilation.values.size())},
      {"workspace_size", std::to_string(schedule.workspace)},
      {"level", std::to_string(request.workspace_level)},
      {"offsets", offsets.text()},
      {"first_class_count", std::to_string(first_classes.size())},
      {"first_classes", joined(first_classes)},
      {"class_count", std::to_string(first_classes.back())},
      {"class_names", class_names},
      {"graph_hash", compilation.graph_hash},
      {"tensors_hash", tensors_hash},
      {"tensor_count", std::to_string(compilation.parameters.size())},
      {"tensors", tensors},
      {"has_tables", has_tables ? "true" : "false"},
      {"embeds_weights", request.embeds_weights ? "true" : "false"},
      {"embedded", request.embeds_weights ? embedded_weights(compilation) : ""},
      {"body", emit::print_body(schedule, names)},
      {"uses_tiles", tiles.empty() ? "false" : "true"},
      {"tiles", tiles},
      {"slopes", slopes_text(compilation, runtime)},
  };
  std::string identity;
  for (const auto& [key, value] : values) identity += value;
  values["tag"] = to_string(digest_of(identity)).substr(0, 12);
  values["class"] = filled_template(request.target + "_class.hpp.in", values);
  return filled_template("header.hpp.in", values);
}

std::map<std::string, std::string> tensors_in(const std::string& header) {
  std::map<std::string, std::string> tensors;
  const size_t list = header.find("> tensors{{\n");
  std::istringstream lines(
      list == std::string::npos ? "" : header.substr(list, header.find("}};", list) - list));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::array<std::string, 3> texts;
    char separator = 0;
    for (std::string& text : texts) fields >> separator >> std::quoted(text);
    if (fields && line.ends_with("},")) tensors[texts[0]] = texts[1] + texts[2];
  }
  return tensors;
}

std::optional<std::string> constant_in(const std::string& header, const std::string& name) {
  const std::string lead = formatted("\n  static constexpr const char* {} = \"", name);
  const size_t found = header.find(lead);
  if (found == std::string::npos) return std::nullopt;
  const size_t start = found + lead.size();
  return header.substr(start, header.find('"', start) - start);
}

}  // namespace tenon::generate
