// What the tuned products promise beyond agreeing with the interpreter: their accuracy at each
// precision, what they make of NaN and infinity, and that every tile shape works.
#include <numeric>
#include <set>

#include "backends/cuda/products/half_tiling.hpp"
#include "backends/cuda/products/operands.hpp"
#include "backends/cuda/products/tiling.hpp"
#include "cuda/gpu_test.hpp"
#include "graph_harness.hpp"

namespace tenon::testing {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Tensor random_matrix(int64_t rows, int64_t columns, int seed) {
  Tensor matrix(ElementType::float32, {rows, columns});
  std::mt19937 random(seed);
  for (float& x : matrix.values<float>()) x = std::normal_distribution(0.2F, 1.0F)(random);
  return matrix;
}

/// The first rows of the product, summed in order in the given type.
template <class Sum>
std::vector<double> plain_product(const Tensor& a, const Tensor& b) {
  const int64_t depth = a.shape()[1];
  const int64_t columns = b.shape()[1];
  const int64_t rows = std::min<int64_t>(a.shape()[0], 128);
  std::vector<Sum> sums(rows * columns);
  for (int64_t i = 0; i < rows * depth; ++i) {
    const Sum factor = a.view().as<float>()[i];
    const float* row = b.view().as<float>() + i % depth * columns;
    Sum* line = &sums[i / depth * columns];
    for (int64_t j = 0; j < columns; ++j) line[j] += factor * row[j];
  }
  return {sums.begin(), sums.end()};
}

double relative_error(const std::vector<double>& actual, const std::vector<double>& exact) {
  double squares = 0;
  for (size_t i = 0; i < exact.size(); ++i) squares += std::pow(actual[i] - exact[i], 2);
  return std::sqrt(squares / std::inner_product(exact.begin(), exact.end(), exact.begin(), 0.0));
}

std::vector<Tensor> run_on_gpu(Harness& h, Values outputs, const std::string& precision = "model") {
  const auto backend = backends::make_backend({.device = "cuda", .precision = precision});
  // An integer output keeps the graph from being fused whole.
  outputs.push_back(h.indices({1}, 5));
  std::vector<Tensor> results = h.run(h.plan(outputs, *backend), 1, backend->make_queue().get());
  results.pop_back();
  return results;
}

std::vector<double> gpu_product(const Tensor& a, const Tensor& b, const std::string& precision) {
  Harness h;
  const Value x = h.input({a.shape()[0], a.shape()[1]}, a);
  return to_doubles(run_on_gpu(h, {matmul(x, h.builder().constant(b))}, precision)[0]);
}

/// With `b` as an input whose columns are contiguous.
std::vector<double> gpu_product_of_inputs(const Tensor& a, const Tensor& b,
                                          const std::string& precision) {
  Harness h;
  const Value x = h.input({a.shape()[0], a.shape()[1]}, a);
  const Value columns =
      h.input({b.shape()[1], b.shape()[0]}, Tensor::copy_of(cuda::transposed(b.view())));
  return to_doubles(run_on_gpu(h, {matmul(x, transpose(columns))}, precision)[0]);
}

bool is_brief() { return is_stand_in() && std::getenv("TENON_TEST_FULL") == nullptr; }

using GpuProducts = GpuTest;

TEST_F(GpuProducts, HaveAtMostTwiceTheErrorOfPlainFloat32) {
  std::vector<Dims> shapes{{16, 2048, 32}};
  if (!is_brief())
    shapes.insert(shapes.end(), {{99, 4, 64}, {99, 16, 64}, {99, 32, 64}, {1, 4096, 200}});
  if (!is_stand_in()) shapes.insert(shapes.end(), {{4096, 32, 512}, {1024, 1024, 1024}});
  for (const Dims& shape : shapes) {
    const Tensor a = random_matrix(shape[0], shape[1], 1);
    const Tensor b = random_matrix(shape[1], shape[2], 2);
    const std::vector<double> exact = plain_product<double>(a, b);
    EXPECT_LE(relative_error(gpu_product(a, b, "model"), exact),
              2 * relative_error(plain_product<float>(a, b), exact))
        << to_string(shape);
  }
}

// A bias of half a rounding hides in one product's error, but fifty layers add it up.
TEST_F(GpuProducts, DoNotShrinkOnAverage) {
  for (const int64_t side : {int64_t{64}, int64_t{is_stand_in() ? 96 : 1024}}) {
    const Tensor a = random_matrix(side, 128, 1);
    const Tensor b = random_matrix(128, side, 2);
    const std::vector<double> exact = plain_product<double>(a, b);
    const std::vector<double> actual = gpu_product(a, b, "model");
    const auto along_exact = [&](const std::vector<double>& values) {
      return std::inner_product(exact.begin(), exact.end(), values.begin(), 0.0);
    };
    EXPECT_NEAR(along_exact(actual) / along_exact(exact), 1, 3e-8) << side;
  }
}

TEST_F(GpuProducts, OfWholeNumbersAreExact) {
  const int64_t side = is_stand_in() ? 32 : 1024;
  const Tensor a = random_matrix(side, 64, 1);
  const Tensor b = random_matrix(64, side, 2);
  for (const Tensor* factor : {&a, &b}) {
    for (float& x : factor->values<float>()) x = std::round(150 * x);
  }
  EXPECT_EQ(relative_error(gpu_product(a, b, "model"), plain_product<double>(a, b)), 0);
}

TEST_F(GpuProducts, RoundToNearestAtAReducedPrecision) {
  const int64_t side = is_stand_in() ? 32 : 1024;
  const Tensor a = random_matrix(side, 256, 1);
  const Tensor b = random_matrix(256, side, 2);
  const std::vector<double> exact = plain_product<double>(a, b);
  // Operands that were cut short would give about twice these.
  for (const auto& [precision, limit] : {std::pair{"tf32", 3e-4}, {"fp16", 3e-4}, {"bf16", 2.4e-3}})
    EXPECT_LE(relative_error(gpu_product(a, b, precision), exact), limit) << precision;
  EXPECT_LE(relative_error(gpu_product_of_inputs(a, b, "tf32"), exact), 3e-4);
}

TEST_F(GpuProducts, CarryNanInfinityAndTheLargestNumbers) {
  constexpr int64_t depth = 256;
  const int64_t side = is_stand_in() ? 32 : 1024;
  const Tensor a = random_matrix(side, depth, 1);
  const Tensor b = random_matrix(depth, side, 2);
  const std::span<float> left = a.values<float>();
  const std::span<float> right = b.values<float>();
  left[0 * depth + 7] = infinity;
  left[1 * depth + 200] = -infinity;
  left[2 * depth + 3] = std::bit_cast<float>(0x7FFFFFFF);
  left[3 * depth + 7] = left[3 * depth + 130] = infinity;
  left[4 * depth + 9] = std::numeric_limits<float>::max();
  std::fill_n(&right[9 * side], side, 0.25F);
  right[7 * side + 1] = 0;
  right[50 * side + 2] = -infinity;
  const auto first_rows = [&](std::vector<double> values) {
    values.resize(8 * side);
    return std::vector{tensor_of_reals(a.type(), {8, side}, values)};
  };
  const std::vector<Tensor> expected = first_rows(plain_product<double>(a, b));
  for (const auto& [precision, tolerance] :
       {std::pair{"model", 2e-5}, {"tf32", 0.05}, {"fp16", 0.05}}) {
    EXPECT_TRUE(agree(first_rows(gpu_product(a, b, precision)), expected, tolerance)) << precision;
  }
}

TEST_F(GpuProducts, AttendThroughMasksAndInfinities) {
  constexpr int64_t keys = 70;
  const Tensor k = random_matrix(keys, 16, 1);
  const Tensor v = random_matrix(keys, 16, 2);
  const Tensor mask = random_matrix(4, keys, 3);
  k.values<float>()[66 * 16] = infinity;
  v.values<float>()[67 * 16 + 5] = -infinity;
  std::fill_n(mask.values<float>().begin(), keys + 65, -infinity);
  const Tensor q = random_matrix(4, 16, 4);
  for (int row = 0; row < 4; ++row) q.values<float>()[row * size_t{16}] = row < 3 ? -1 : 1;
  Harness h;
  const Value y = attention(h.input({4, 16}, q), transpose(h.input({keys, 16}, k)),
                            h.input({keys, 16}, v), 0.25, {h.input({4, keys}, mask)});
  const std::vector<Tensor> expected = h.interpreted({y});
  EXPECT_EQ(to_doubles(expected[0])[16 + 5], -infinity);
  EXPECT_TRUE(agree(run_on_gpu(h, {y}), expected, 2e-5));
}

/// For each tile that the cost model picks on this card, whole and in parts, the smallest of many
/// convolutions that gets it.
TEST_F(GpuProducts, AreRightWithEveryTile) {
  const std::string description = backends::make_backend({.device = "cuda"})->description();
  const auto card = cuda::Architecture::named(description.substr(description.rfind("sm_")));
  std::vector<cuda::ProductShape> shapes;
  for (int64_t rows = 9; rows < 60'000; rows = rows * 3 / 2) {
    for (const int64_t columns : {14, 31, 60, 125, 250}) {
      for (const int64_t channels : {8, 36, 100, 500, 2000})
        shapes.push_back({1, rows, columns, 3 * channels, 1, true, true});
    }
  }
  const auto work = [](const cuda::ProductShape& s) { return s.rows * s.columns * s.depth; };
  std::ranges::stable_sort(shapes, {}, work);
  const int64_t most_work = is_brief() ? 2'000'000 : is_stand_in() ? 30'000'000 : 1'000'000'000;

  Harness h;
  Values outputs;
  std::set<std::tuple<int, int, bool, bool>> seen;
  for (const cuda::ProductShape& shape : shapes) {
    if (work(shape) > most_work) break;
    const auto arithmetic =
        card.version >= 80 ? cuda::Arithmetic::split_tf32 : cuda::Arithmetic::plain;
    const cuda::Tiling tiling = choose_tiling(shape, arithmetic, card);
    const cuda::Tile& tile = tiling.tile;
    if (!seen.insert({tile.rows, tile.columns, tile.uses_warpgroups, tiling.part_count > 1}).second)
      continue;
    const Value x = h.input({1, shape.rows, shape.depth / 3});
    const Value y = convolve(x, h.weights({1, 3, x.size(2), shape.columns}, shape.depth),
                             h.weights({shape.columns}), {Window{3, 1, 1, 1}}, {shape.rows});
    outputs.push_back(y + h.input(y.shape()));
  }
  EXPECT_GE(outputs.size(), 3);
  const std::vector<Tensor> expected = h.run(h.plan(outputs, *cpu::make_backend("")));
  EXPECT_TRUE(agree(run_on_gpu(h, outputs), expected, 2e-5));
}

TEST(ProductTiling, CoversTheDepthAndFitsEachCard) {
  for (const int version : {61, 75, 80, 86, 90, 100}) {
    const auto card = cuda::Architecture::of(version);
    for (int64_t rows = 1; rows < 1'000'000; rows *= 7) {
      for (int64_t depth = 1; depth < 1'000'000; depth *= 5) {
        const cuda::Tiling tiling =
            choose_tiling({1, rows, 200, depth, 3, true, true}, cuda::Arithmetic::split_tf32, card);
        ASSERT_GT(tiling.part_depth, 0);
        EXPECT_EQ(ceil_divide(depth, tiling.part_depth), tiling.part_count);
        EXPECT_LE(spreading_shared_bytes(tiling.shared_bytes, tiling.tile_count * tiling.part_count,
                                         tiling.tile.resident_blocks, card),
                  card.shared_bytes);
        EXPECT_TRUE(version == 90 || !tiling.tile.uses_warpgroups);
      }
    }
  }
}

TEST(HalfTiling, HasARingAndFitsEachCard) {
  for (const int version : {80, 86, 90, 100}) {
    const auto card = cuda::Architecture::of(version);
    for (int64_t rows = 1; rows < 1'000'000; rows *= 7) {
      for (int64_t depth = 1; depth < 1'000'000; depth *= 5) {
        for (const int spatial_rank : {0, 3}) {
          const cuda::HalfTiling tiling =
              choose_half_tiling({1, rows, 256, depth, spatial_rank}, {true, false}, false, card);
          EXPECT_GE(tiling.stages, 3);
          EXPECT_LE(tiling.shared_bytes, card.shared_bytes);
          EXPECT_EQ(tiling.jobs, ceil_divide(rows, tiling.tile.rows) *
                                     ceil_divide(256, tiling.tile.job_columns()) *
                                     ceil_divide(depth, tiling.part_depth));
        }
      }
    }
  }
}

TEST(HalfTiling, KeepsNarrowRowsWholeForANorm) {
  for (const int version : {80, 90}) {
    for (const int64_t columns : {32, 96, 192}) {
      const cuda::ProductShape shape{1, 6000, columns, columns};
      EXPECT_TRUE(choose_half_tiling(shape, {true, false}, true, cuda::Architecture::of(version))
                      .has_whole_rows(shape));
    }
  }
}

TEST(ProductDivisor, DividesEveryCountExactly) {
  for (const int64_t value : {1, 2, 3, 7, 49, 1024, 65'537, 1'000'000'007}) {
    const cuda::Divisor divisor = cuda::divisor(value);
    const int64_t top = INT32_MAX / value * value;
    for (const uint64_t n : {int64_t{0}, value - 1, value, top - 1, top, int64_t{INT32_MAX}})
      EXPECT_EQ((n + (n * divisor.multiplier >> 32)) >> divisor.shift, n / value) << value;
  }
  EXPECT_THROW(cuda::divisor(int64_t{1} << 31), Error);
}

}  // namespace
}  // namespace tenon::testing
