#include "backends/webgpu/runtime/variant.hpp"

#include "emit/source.hpp"
#include "emit/wgsl.hpp"
#include "tensor/strided.hpp"

namespace tenon::webgpu {
namespace {

// Binding 0 is the uniform, and 1 the alarm.
constexpr size_t first_tensor_binding = 2;

void print_places(const Preamble& preamble, emit::Source& out) {
  std::vector<std::string> moved;
  out.open("struct Places");
  for (const Preamble::Tensor& tensor : preamble.tensors) {
    out.line("{}: i32,", tensor.name);
    moved.push_back(formatted("at.{0} + axis.steps.{0} * steps", tensor.name));
  }
  out.close();
  out.open("fn moved(at: Places, axis: Axis, steps: i32) -> Places");
  out.line("return Places({});", joined(moved));
  out.close();
}

/// Each struct is aligned where it is used: wgpu does not pass a member's @align on to its struct.
void print_launch(const Variant& variant, emit::Source& out) {
  out.open("struct Launch");
  for (const char* name : {"first_group", "count", "node"}) out.line("{}: i32,", name);
  if (!variant.work.arguments.empty()) out.line("@align(16) arguments: Arguments,");
  out.line("@align(16) start: Places,");
  for (int loop = 0; loop < variant.loops; ++loop) out.line("@align(16) loop{}: Axis,", loop);
  for (const std::string& axis : plan::parameters_in(variant.shader.axes))
    out.line("@align(16) {}: Axis,", axis);
  out.close();

  out.open("fn locate(item: i32) -> Places");
  out.line("var at = launch.start;");
  out.line("var rest = item;");
  for (int loop = variant.loops - 1; loop > 0; --loop) {
    out.line("at = moved(at, launch.loop{0}, rest % launch.loop{0}.size);", loop);
    out.line("rest /= launch.loop{}.size;", loop);
  }
  out.line("return {};", variant.loops > 0 ? "moved(at, launch.loop0, rest)" : "at");
  out.close();
}

/// `action` is a pattern for the statement, whose argument is the word.
void print_access(const std::vector<int>& pages, int64_t page_words, const std::string& action,
                  emit::Source& out) {
  for (size_t i = 0; i < pages.size(); ++i) {
    const int64_t start = static_cast<int64_t>(i) * page_words;
    const std::string statement = formatted(action, formatted("buffer{}[i - {}]", pages[i], start));
    if (i + 1 == pages.size()) return out.line("{}", statement);
    out.line("if (i < {}) {{ {} }}", start + page_words, statement);
  }
}

void print_tensors(const Variant& variant, int64_t page_words, emit::Source& out) {
  const Bindings& bindings = variant.bindings;
  for (size_t i = 0; i < bindings.buffers.size(); ++i) {
    out.line("@group(0) @binding({}) var<storage, {}> buffer{}: array<i32>;",
             first_tensor_binding + i, bindings.is_written[i] != 0 ? "read_write" : "read", i);
  }
  for (size_t i = 0; i < bindings.tensors.size(); ++i) {
    const Preamble::Tensor& tensor = variant.preamble.tensors[i];
    if (tensor.is_decoded) continue;
    const std::vector<int>& pages = bindings.tensors[i].pages;
    const char* type = value_type(tensor.type);
    out.open(formatted("fn load_{}(i: i32) -> {}", tensor.name, type));
    print_access(pages, page_words, formatted("return bitcast<{}>({{}});", type), out);
    if (pages.empty()) out.line("return 0;");
    out.close();
    if (!tensor.is_written) continue;
    out.open(formatted("fn store_{}(i: i32, value: {})", tensor.name, type));
    print_access(pages, page_words, "{} = bitcast<i32>(value); return;", out);
    out.close();
  }
}

/// The words of a struct in the uniform address space.
class Uniform {
 public:
  void add(int64_t number) {
    if (number < INT32_MIN || number > INT32_MAX)
      fail_unsupported("it needs the size or step {}, which is too large for WebGPU", number);
    words_.push_back(static_cast<Word>(number));
  }
  /// To 16 bytes, as a struct or a vec3i begins.
  void align() { words_.resize(static_cast<size_t>(round_up(std::ssize(words_), 4))); }
  std::vector<Word> take() {
    align();
    return std::move(words_);
  }

 private:
  std::vector<Word> words_;
};

}  // namespace

std::vector<int64_t> Variant::key() const {
  std::vector<int64_t> key{loops, work.threads};
  for (const Parameter& setting : work.settings) key.push_back(setting.numbers[0]);
  for (const Bindings::Tensor& tensor : bindings.tensors) {
    key.push_back(std::ssize(tensor.pages));
    key.insert(key.end(), tensor.pages.begin(), tensor.pages.end());
  }
  return key;
}

std::string Variant::source(int64_t page_words) const {
  emit::Source out(0);
  out.line("const threads = {};", work.threads);
  std::vector<int64_t> settings;
  for (const Parameter& setting : work.settings) settings.push_back(setting.numbers[0]);
  if (!settings.empty()) out.line("const settings = Settings({});", joined(settings));
  print_places(preamble, out);
  print_launch(*this, out);
  print_tensors(*this, page_words, out);
  const std::string text = formatted("{}\n{}{}", files_of(shader), out.text(), preamble.text);
  return text + emit::print_wgsl_formulas(text);
}

std::vector<Word> Variant::uniform(const Dims& first, const Dims& shape, int node) const {
  Uniform uniform;
  for (const int64_t number : Dims{0, element_count(axes_of(shape, 0, loops)), node})
    uniform.add(number);
  uniform.align();
  for (const Parameter& argument : work.arguments) {
    if (argument.numbers.size() > 1) uniform.align();
    for (const int64_t number : argument.numbers) uniform.add(number);
  }
  uniform.align();
  for (const Bindings::Tensor& tensor : bindings.tensors) uniform.add(tensor.start);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    uniform.align();
    for (const Operand& tensor : work.tensors)
      uniform.add(shape[axis] > 1 ? tensor.strides[axis] : 0);
    uniform.align();
    uniform.add(shape[axis]);
    uniform.add(first[axis]);
  }
  return uniform.take();
}

}  // namespace tenon::webgpu
