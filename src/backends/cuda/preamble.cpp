#include "backends/cuda/preamble.hpp"

#include "emit/typed_printer.hpp"
#include "ir/graph.hpp"

namespace tenon::cuda {
namespace {

std::string text_of(ElementType type) { return emit::type_text(type, emit::cuda_dialect); }

/// brief.cuh has no functions of doubles.
bool is_brief(const ir::Instruction& instruction) {
  return instruction.type != ElementType::float64;
}

}  // namespace

Preamble& Preamble::type(const char* name, ElementType type) {
  text_ += formatted("using {} = {};\n", name, text_of(type));
  return *this;
}

Preamble& Preamble::types(const char* name, const std::vector<ElementType>& types) {
  std::vector<std::string> texts;
  std::ranges::transform(types, std::back_inserter(texts), text_of);
  text_ += formatted("using {} = Types<{}>;\n", name, joined(texts));
  return *this;
}

Preamble& Preamble::function(const char* name, const ir::Expression& expression,
                             const std::vector<ElementType>& operands, ElementType stored) {
  emit::Dialect plain = emit::cpp_dialect;
  if (ir::is_half(stored) && std::ranges::all_of(expression.instructions, is_brief)) {
    plain.function = "brief::{}({})";
    includes_ = "#include \"brief.cuh\"\n";
  }
  const emit::TypedDialect& usual = emit::cuda_dialect;
  const emit::TypedDialect dialect{plain,
                                   usual.type,
                                   usual.to_integer,
                                   usual.to_float,
                                   usual.integer_function,
                                   usual.failing_function,
                                   usual.integer,
                                   usual.select};
  text_ += formatted("__device__ inline auto {}(const Alarm& alarm", name);
  for (size_t i = 0; i < operands.size(); ++i)
    text_ += formatted(", Value<{}> x{}", text_of(operands[i]), i);
  text_ += formatted(") {{\n{}}}\n", print_typed(expression, dialect));
  return *this;
}

Preamble& Preamble::halves(ElementType half, unsigned tensors) {
  text_ += formatted("constexpr unsigned halves = {};\n", tensors);
  return type("Half", ir::is_half(half) ? half : ElementType::float16);
}

Preamble& Preamble::reduction(std::optional<ir::Reduction> kind, ElementType type) {
  ir::Expression combine;
  const int a = combine.append_operand(0, type);
  const int b = combine.append_operand(1, type);
  if (kind) {
    combine.append({combiner(*kind), type, {a, b}});
    text_ += formatted("__device__ inline auto identity() {{ return {}; }}\n",
                       literal_text(identity_of(*kind, type), type, emit::cuda_dialect));
  }
  text_ += formatted("__device__ inline auto combine(Value<{0}> x0, Value<{0}> x1) {{\n{1}}}\n",
                     text_of(type), print_typed(combine, emit::cuda_dialect));
  return *this;
}

Preamble::operator std::string() const {
  return formatted("#include \"elements.cuh\"\n{}namespace tenon::cuda {{\n{}}}\n", includes_,
                   text_);
}

ElementType bits_of(ElementType type) {
  using enum ElementType;
  const int bits = 8 * static_cast<int>(byte_width(type));
  return bits == 8 ? uint8 : bits == 16 ? uint16 : bits == 32 ? uint32 : uint64;
}

}  // namespace tenon::cuda
