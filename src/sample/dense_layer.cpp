#include "sample/dense_layer.hpp"

#include "tensor/strided.hpp"

namespace tenon::sample {

TakenLoop take_loop(Statement& statement, size_t loop) {
  TakenLoop taken{statement.extents[loop], statement.target.strides[loop], {}};
  for (const Access& source : statement.sources) taken.sources.push_back(source.strides[loop]);
  if (loop + statement.reduced >= statement.extents.size()) --statement.reduced;
  statement.extents = without_axis(statement.extents, loop);
  for_each_access(statement, [&](Access& access, bool) {
    access.strides = without_axis(access.strides, loop);
  });
  return taken;
}

std::optional<DenseLayer> as_dense_layer(const Program& program, const Statement& statement) {
  const auto is_stored = [&](size_t source) {
    return program.buffers[statement.sources[source].buffer].is_stored();
  };
  if (statement.as<Contract>() == nullptr || is_stored(0) == is_stored(1) ||
      !is_float(program.buffers[statement.target.buffer].type)) {
    return std::nullopt;
  }
  DenseLayer layer{statement, {}, {}, is_stored(0) ? 1U : 0U, is_stored(0) ? 0U : 1U};
  if (statement.reduced > 0) layer.depth = take_loop(layer.outer, statement.extents.size() - 1);
  for (size_t loop = statement.extents.size() - statement.reduced; loop-- > 0;) {
    if (statement.sources[layer.features].strides[loop] != 0) continue;
    layer.neurons = take_loop(layer.outer, loop);
    break;
  }
  return layer;
}

}  // namespace tenon::sample
