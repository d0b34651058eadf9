#include "graph_harness.hpp"
#include "ir/printer.hpp"
#include "ir/size_folding.hpp"
#include "ir/verifier.hpp"

namespace tenon::testing {
namespace {

/// Fails the test if anything reads it.
class Untouchable final : public ByteSource {
 public:
  std::uint64_t size() const override { return 1 << 20; }
  void read(std::uint64_t /*offset*/, size_t /*length*/, void* /*target*/) const override {
    ADD_FAILURE() << "a weight was read";
  }
  std::shared_ptr<const char> map() const override { return nullptr; }
};

TEST(DigestIndex, TellsApartDigestsThatShareASlotWhileItGrows) {
  Graph graph;
  DigestIndex index;
  for (int round = 0; round < 2; ++round) {
    for (NodeId id = 0; id < 1000; ++id) {
      // Three hashes, of which one starts at the last slot.
      const Digest digest{.high = static_cast<uint64_t>(id),
                          .low = static_cast<uint64_t>(id % 3 - 1)};
      ASSERT_EQ(index.find_or_add(graph, digest), id);
      if (round == 0) graph.nodes.emplace_back().digest = digest;
    }
  }
}

TEST(Builder, LeavesNoNodeForShapeArithmetic) {
  Harness h;
  const Value x = h.input({h.symbol(3), 4, 5});
  const Value shape = h.builder().sizes(x.shape());
  const Value target = concat({slice(shape, 0, 0, 1) * 2, h.builder().sizes({10})}, 0);
  const Graph graph = h.builder().finish({reshape(x, as_sizes(target).value_or(Shape()))});
  EXPECT_EQ(
      to_string(graph),
      "%0 = input{0}() : float32[s0, 4, 5]\n%1 = reshape(%0) : float32[2*s0, 10]\nreturn %1\n");
  EXPECT_TRUE(h.facts().guards().empty());
}

TEST(Builder, CancelsTransposesAndMergesEqualNodes) {
  Harness h;
  const Value x = h.input({2, 3, 4});
  EXPECT_TRUE(permute(permute(x, {1, 2, 0}), {2, 0, 1}).is(x));
  EXPECT_TRUE(squeeze(unsqueeze(x, 1), 1).is(x));
  EXPECT_TRUE((x * 2).is(x * 2));
  EXPECT_FALSE((x * 2).is(x * 3));
}

TEST(Constants, AreNotReadWhileAGraphIsOptimised) {
  Harness h;
  const auto weight = [&](const Dims& shape, const char* identity) {
    return h.builder().stored(std::make_shared<StoredTensor>(
        ElementType::float32, shape, std::make_shared<Untouchable>(), 0, identity));
  };
  const Value y =
      (matmul(h.input({h.symbol(2), 4}), transpose(weight({3, 4}, "w"))) - weight({3}, "mean")) *
      weight({}, "gain");
  const Graph graph = h.optimised({y}, {});
  EXPECT_EQ(count_of<Map>(graph), 1);  // The mean has become the bias, and the gain is left.
  EXPECT_EQ(count_of<MatMul>(graph), 1);
}

TEST(Verifier, NamesTheNodeThatBreaksARule) {
  Harness h;
  h.builder().set_name("head");
  Graph graph = h.builder().finish({slice(h.input({4}), 0, 1, 3)});
  verify(graph);
  graph.nodes.back().type.shape = {4};
  try {
    verify(graph);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(
        error.what(),
        "node \"head\" lowers to a faulty view of float32[4]: it reads outside its operand");
  }
}

TEST(Interpreter, GivesTheValuesOfTheDefinitions) {
  Harness h;
  const Value x = h.input({2, 3}, tensor_of_reals(ElementType::float32, {2, 3},
                                                  std::vector<double>{3, 1, 3, -1, 5, 2}));
  const std::vector<Tensor> results = h.interpreted(
      {matmul(x, transpose(x)), reduce(Reduction::arg_maximum, x, {1}),
       prefix_scan(Reduction::sum, x, 1), sorted_positions(x, 1, true), pad(x, 1, 1, -2, 9)});
  const std::vector<std::vector<double>> expected{
      {19, 8, 8, 30}, {0, 1}, {3, 4, 7, -1, 4, 6}, {0, 2, 1, 1, 2, 0}, {9, 3, 9, -1}};
  for (size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(to_doubles(results[i]), expected[i]);
}

}  // namespace
}  // namespace tenon::testing
