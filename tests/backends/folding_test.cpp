// Weights that are computed from stored tensors while they are packed.
#include "backends/cpu/folding.hpp"

#include <gtest/gtest.h>

#include "ir/interpreter.hpp"
#include "ir/operations.hpp"
#include "prepare/layers.hpp"
#include "tensor/scalar.hpp"

namespace tenon::prepare {
namespace {

TEST(Recipe, HasTheBitsOfTheInterpreter) {
  const auto weights = own_bytes(numbered(1000));
  ir::Facts facts;
  ir::Builder builder(facts);
  const auto stored = [&](const Dims& shape, int offset) {
    return builder.stored(std::make_shared<StoredTensor>(ElementType::float32, shape, weights,
                                                         offset, std::to_string(offset)));
  };
  const ir::Value turned = permute(stored({5, 7, 9}, 400), {2, 0, 1});
  const ir::Value scale = stored({7}, 40);
  for (const ir::Value& value : {turned, turned * scale, scale * turned, turned / scale,
                                 scale / turned, reshape(turned, {45, 7}) + scale}) {
    const ir::NodeId id = value.id();
    const Recipe recipe(builder.graph(), {&id, 1});
    std::vector<Tensor> elements;
    for (const Source& tensor : recipe.sources()) elements.push_back(tensor->read());
    EXPECT_EQ(to_doubles(recipe.evaluate(elements, cpu::fold_constant).views[0]),
              to_doubles(ir::evaluate_constant(builder.graph(), id)));
  }
}

}  // namespace
}  // namespace tenon::prepare
