#include "backends/cpu/quantised/strips.hpp"

namespace tenon::cpu {
namespace {

void pack_strip(const plan::NarrowMatrices& matrices, const plan::NarrowMatrices::Source& source,
                int64_t group, int64_t left, int lanes, std::byte* target) {
  const int64_t columns = std::min<int64_t>(lanes, matrices.columns - left);
  plan::CodePlaces codes = source.codes_of(group);
  if (!matrices.has_scales)
    return codes.pack(left, columns, reinterpret_cast<std::uint16_t*>(target), lanes, 1);
  const std::span<const int64_t> offsets = codes.depth_offsets;
  auto* next = reinterpret_cast<float*>(target);
  for (int64_t block = 0; block < matrices.block_count(); ++block) {
    source.scales(group, block, left, {next, next + columns});
    next += lanes;
    if (!matrices.zero) {
      source.zeros(group, block, left, {next, next + columns});
      next += lanes;
    }
    const int64_t first = block * matrices.block;
    codes.depth_offsets = offsets.subspan(first, std::min(matrices.block, matrices.depth - first));
    codes.pack(left, columns, reinterpret_cast<std::uint32_t*>(next), lanes, 1);
    next += matrices.block * codes.bits / 32 * lanes;
  }
}

}  // namespace

PackedStrips::PackedStrips(const Request& request, const plan::NarrowMatrices& matrices)
    : format_(matrices.format()),
      lanes_(request.isa.f32.lanes),
      whole_{.columns = matrices.columns,
             .depth = matrices.depth,
             .block = matrices.block,
             .has_zeros = !matrices.zero,
             .zero = matrices.zero.value_or(0)} {
  for (unsigned code = 0;
       format_.decoding == ir::WeightFormat::Decoding::table && code < 1U << format_.bits; ++code)
    values_.push_back(format_.value(code));
  const int header = !matrices.has_scales ? 0 : matrices.zero ? 4 : 8;
  whole_.strips.stride =
      matrices.block_count() * (header + matrices.block * format_.bits / 8) * lanes_;
  const auto pack = [matrices, lanes = lanes_](std::span<const TensorView> values,
                                               const TensorView& packed) {
    const plan::NarrowMatrices::Source source(matrices, values);
    for (int64_t i = 0; i < packed.shape[0] * packed.shape[1]; ++i) {
      std::byte* strip = packed.as<std::byte>() + i * packed.shape[2];
      std::fill_n(strip, packed.shape[2], std::byte());
      pack_strip(matrices, source, i / packed.shape[1], i % packed.shape[1] * lanes, lanes, strip);
    }
  };
  packed_ = request.store.declare(
      request.graph, matrices.operands,
      {.layout = "strips of " + matrices.description(),
       .type = ElementType::uint8,
       .shape = {matrices.groups, ceil_divide(matrices.columns, lanes_), whole_.strips.stride},
       .pack = pack,
       .isa = request.isa.name,
       .takes_strides = true});
}

Strips PackedStrips::part(int64_t matrix, int64_t column, int64_t columns) const {
  const TensorView& packed = packed_->view();
  Strips part = whole_;
  part.strips.data =
      packed.as<std::byte>() + matrix * packed.strides[0] + column / lanes_ * part.strips.stride;
  part.columns = columns;
  part.values = values_.data();
  return part;
}

}  // namespace tenon::cpu
