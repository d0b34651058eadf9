#include "backends/webgpu/steps/coded_weights.hpp"

#include "backends/webgpu/runtime/words.hpp"
#include "emit/source.hpp"

namespace tenon::webgpu {
namespace {

// All the codes are bound at once, and a shader has only a few buffers.
constexpr int64_t most_code_pages = 2;

/// The body of a function of the place `i`, which gives the words of a weight: the one with its
/// code, its scale and its zero point.
void print_fetching(const plan::NarrowMatrices& matrices, int column_bits, emit::Source& out) {
  const int64_t columns = matrices.groups * matrices.columns;
  out.line("let term = u32(i) >> {};", column_bits);
  out.line("let column = launch.start.codes + (i & {});", (1 << column_bits) - 1);
  out.line("let block = {}column;",
           matrices.block_count() == 1
               ? ""
               : formatted("i32(term / {}) * {} + ", matrices.block, columns));
  const auto factor = [](bool exists, int64_t start) {
    return exists ? formatted("load_codes({} + block)", start) : "0";
  };
  out.line("return Fetched(load_codes(i32(term / {}) * {} + column), {}, {});",
           32 / matrices.format().bits, columns,
           factor(matrices.has_scales, matrices.scales_start()),
           factor(!matrices.zero, matrices.zeros_start()));
}

/// The body of a function of those `words` and the place, which ends with the weight.
void print_decoding(const plan::NarrowMatrices& matrices, int column_bits, emit::Source& out) {
  using Decoding = ir::WeightFormat::Decoding;
  const int bits = matrices.format().bits;
  out.line("let term = u32(i) >> {};", column_bits);
  out.line("let code = (u32(words.x) >> (term % {} * {})) & {};", 32 / bits, bits, (1 << bits) - 1);
  if (matrices.format().decoding == Decoding::bfloat16)
    return out.line("let weight = bitcast<f32>(code << 16);");
  if (matrices.format().decoding == Decoding::float16) {
    // unpack2x16float may lose a subnormal number or an infinity.
    out.line("let size = code & 0x7fff;");
    out.line("let normal = (size << 13) + select(112u << 23, 224u << 23, size >= 0x7c00);");
    out.line("let magnitude = select(normal, bitcast<u32>(f32(size) * 0x1p-24f), size < 0x400);");
    return out.line("let weight = bitcast<f32>(magnitude | ((code ^ size) << 16));");
  }
  out.line("let weight = ({} - {}) * bitcast<f32>(words.y);",
           matrices.format().decoding == Decoding::table
               ? formatted("bitcast<f32>(load_codes({} + launch.start.codes + i32(code)))",
                           matrices.table_start())
               : "f32(code)",
           matrices.zero ? formatted("f32({})", *matrices.zero) : "bitcast<f32>(words.z)");
}

}  // namespace

CodedWeights::CodedWeights(const Request& request) {
  const auto* rows = request.node.as<ir::Gather>();
  if (request.node.is<ir::GatherElements>() || (rows != nullptr && rows->axis != 0)) return;
  const auto found = plan::NarrowMatrices::of(request.graph, request.node);
  if (!found || found->word_count() > most_code_pages * request.heap.page_words()) return;
  column_bits_ = std::bit_width(static_cast<std::uint64_t>(found->groups * found->columns - 1));
  if (found->depth > INT32_MAX >> std::min(column_bits_, 31)) return;
  matrices_ = found;
  words_ = device_weights(request.heap, request.store, request.graph, found->operands,
                          found->in_words(true));
}

Preamble CodedWeights::declared(Preamble preamble, const std::string& name) const {
  Preamble::Tensor& tensor = *std::ranges::find(preamble.tensors, name, &Preamble::Tensor::name);
  const char* type = value_type(tensor.type);
  emit::Source out(0);
  out.line("alias Fetched = {};", matrices_ ? "vec3i" : type);
  if (!matrices_) {
    out.line("fn fetch_{0}(i: i32) -> Fetched {{ return load_{0}(i); }}", name);
    out.line("fn decoded(value: Fetched, i: i32) -> {} {{ return value; }}", type);
    return preamble.append(out.text());
  }
  tensor.is_decoded = true;
  out.open(formatted("fn fetch_{}(i: i32) -> Fetched", name));
  print_fetching(*matrices_, column_bits_, out);
  out.close();
  out.open(formatted("fn decoded(words: Fetched, i: i32) -> {}", type));
  print_decoding(*matrices_, column_bits_, out);
  out.line("return bitcast<{}>(weight);", type);
  out.close();
  out.line("fn load_{0}(i: i32) -> {1} {{ return decoded(fetch_{0}(i), i); }}", name, type);
  preamble.tensors.push_back({.name = "codes", .type = ElementType::int32, .is_listed = false});
  return preamble.append(out.text());
}

TensorView CodedWeights::places(TensorView weights) const {
  if (!matrices_) return weights;
  weights.data = nullptr;
  int64_t step = int64_t{1} << column_bits_;
  for (int axis = static_cast<int>(weights.rank()) - 1; axis >= 0; --axis) {
    weights.strides[axis] = axis == matrices_->column_axis ? 1
                            : axis == matrices_->group_axis
                                ? matrices_->columns
                                : std::exchange(step, step * weights.shape[axis]);
  }
  return weights;
}

void CodedWeights::add_codes(Work& work) const {
  if (matrices_)
    work.tensors.emplace_back(words_->view(), Dims::filled(work.shape.size(), 0))
        .reaching(words_->size(), 1);
}

}  // namespace tenon::webgpu
