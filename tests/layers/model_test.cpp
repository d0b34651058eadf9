// Models: layouts, scratch, spaces, custom layers, precisions, and what they refuse.
#include "custom_layers.hpp"

namespace tenon::test {
namespace {

using Host = Kokkos::HostSpace;
using Right = Matrix<float>;
using Left = Matrix<float, Kokkos::LayoutLeft>;

/// Its weights start on the host, in LayoutLeft. `before` are a model's spaces.
struct Network {
  Matrix<float, Kokkos::LayoutLeft, Host> first;
  Matrix<float, Kokkos::LayoutLeft, Host> second;
  Kokkos::View<float*, Host> bias;

  Network(int inputs, int hidden, int outputs)
      : first(seeded<decltype(first)>(1 / std::sqrt(inputs), inputs, hidden)),
        second(seeded<decltype(second)>(1 / std::sqrt(hidden), hidden, outputs)),
        bias(seeded<decltype(bias)>(1, hidden)) {}

  template <class... Spaces>
  auto model(const Spaces&... before) const {
    return create_inference_model(before..., Matvec<float, 1, 1, Host>(first), Bias(bias),
                                  Tanh(bias.extent_int(0)), Matvec(second));
  }

  void expect(const Numbers& x, const Numbers& y) const {
    const auto formula = [a = numbers_of(first), b = numbers_of(bias),
                          c = numbers_of(second)](const Numbers& column) {
      return product(each([](double v) { return std::tanh(v); })(sum(product(column, a), b)), c);
    };
    expect_formula(x, y, x.size() / first.extent(0), formula, 3e-6);
  }
};

TEST(LayerModel, IsRightAtWidthsAroundEveryBlockSize) {
  for (const int hidden : {1, 2, 7, 8, 12, 33, 36, 64, 95, 300}) {
    const Network network(hidden % 13 + 1, hidden, hidden % 11 + 1);
    const auto x = seeded<Right>(2, network.first.extent(0), 131);
    network.expect(numbers_of(x), numbers_of(network.model().forward_batch_parallel(x)));
  }
}

TEST(LayerModel, GivesTheSameBitsInAnyLayoutBatchAndPosition) {
  auto model = Network(4, 9, 3).model();
  const auto x = seeded<Right>(2, 4, 200);
  const Right y = model.forward_batch_parallel(x);
  const Left left("y", 3, 200);
  model.forward_batch_parallel(seeded<Left>(2, 4, 200), left);
  EXPECT_EQ(numbers_of(left), numbers_of(y));

  for (const auto& range : {std::pair(5, 6), std::pair(50, 147)}) {
    const Kokkos::View<float***, Kokkos::LayoutRight> cube("y", 3, range.second - range.first, 2);
    const auto strided = Kokkos::subview(cube, Kokkos::ALL, Kokkos::ALL, 1);
    const Matrix<const float> constant = x;
    model.forward_batch_parallel(Kokkos::subview(constant, Kokkos::ALL, range), strided);
    EXPECT_EQ(numbers_of(strided), numbers_of(Kokkos::subview(y, Kokkos::ALL, range)));
    EXPECT_EQ(numbers_of(Kokkos::subview(cube, Kokkos::ALL, Kokkos::ALL, 0)),
              Numbers(strided.size(), 0));
  }
}

TEST(LayerModel, KeepsScratchUntilItIsToldOtherwise) {
  auto model = Network(4, 9, 3).model();
  EXPECT_EQ(model.forward_batch_parallel(Right("empty", 4, 0)).extent(0), 3U);
  EXPECT_EQ(model.internal_state_capacity(), 0);
  model.forward_batch_parallel(Right("x", 4, 20));
  const float* scratch = model.params.tmp1.data();
  model.forward_batch_parallel(Right("x", 4, 7));
  EXPECT_EQ(model.params.tmp1.data(), scratch);
  EXPECT_EQ(model.internal_state_capacity(), 20);
  model.forward_batch_parallel(Right("x", 4, 21));
  EXPECT_EQ(model.params.tmp1.size(), 9U * 21);
  model.reallocate_internal_state(2);
  EXPECT_EQ(model.params.tmp1.size(), 9U * 2);
  model.reallocate_internal_state(0);
  EXPECT_EQ(model.params.tmp1.data(), nullptr);
  EXPECT_EQ(refusal_of([&] { model.reallocate_internal_state(-1); }),
            "scratch cannot have room for -1 samples");
}

TEST(LayerModel, ResizesScratchWhenALayerHasChanged) {
  const Network wider(4, 70, 3);
  auto model = Network(4, 2, 3).model();
  const auto x = seeded<Right>(2, 4, 60);
  model.forward_batch_parallel(x);
  model.get_layer<0>().init(wider.first);
  model.get_layer<1>().init(wider.bias);
  model.get_layer<2>().init(70);
  model.get_layer<3>().init(wider.second);
  wider.expect(numbers_of(x), numbers_of(model.forward_batch_parallel(x)));
}

template <class Space>
Space new_instance() {
#if defined(KOKKOS_ENABLE_OPENMP)
  // It is partitioned only where nested parallelism is on.
  if constexpr (std::is_same_v<Space, Kokkos::OpenMP>) return Space(1);
#endif
  return Kokkos::Experimental::partition_space(Space(), std::vector{1, 1})[1];
}

std::vector<std::uint32_t> launches;

TEST(LayerModel, LaunchesOnceOnAStreamOfItsOwn) {
  const auto stream = new_instance<Kokkos::DefaultExecutionSpace>();
  const Network network(4, 9, 3);
  auto model = network.model(stream, Device());
  EXPECT_EQ(model.execution_space_, stream);
  EXPECT_NE(model.execution_space_, Kokkos::DefaultExecutionSpace());
  const auto x = seeded<Right>(2, 4, 1000);
  namespace tools = Kokkos::Tools::Experimental;
  launches.clear();
  tools::set_begin_parallel_for_callback(
      [](const char*, std::uint32_t device, std::uint64_t*) { launches.push_back(device); });
  const Right y = model.forward_batch_parallel(x);
  tools::set_begin_parallel_for_callback(nullptr);
  stream.fence();
  EXPECT_EQ(launches, std::vector{tools::device_id(stream)});
  network.expect(numbers_of(x), numbers_of(y));
}

TEST(LayerModel, RunsOnTheHostWhateverTheDefaultSpace) {
  const Network network(4, 9, 3);
  const auto x = seeded<Matrix<float, Kokkos::LayoutRight, Host>>(2, 4, 60);
  auto model = network.model(Kokkos::DefaultHostExecutionSpace());
  static_assert(std::is_same_v<decltype(model.get_layer<3>().params.weights)::memory_space, Host>);
  network.expect(numbers_of(x), numbers_of(model.forward_batch_parallel(x)));
}

Gain<> gain_of(float first, float second, float offset) {
  const Kokkos::View<float*, Host> gains("gains", 2);
  gains(0) = first;
  gains(1) = second;
  return {{{gains, offset}}};
}

TEST(LayerModel, RebindsACustomLayerWithItsSettingsAndFusesIt) {
  const auto weights = seeded<Right>(1, 3, 2);
  auto model = create_inference_model(Matvec<float, 3, 2>(weights), gain_of(2, -3, 0.5));
  static_assert(std::is_same_v<decltype(model.get_layer<1>()), Gain<Device>&>);
  expect_on_every_path<3, 2>(model, seeded<Right>(1, 3, 60), [&](const Numbers& x) {
    const Numbers y = product(x, numbers_of(weights));
    return Numbers{2 * y[0] + 0.5, -3 * y[1] + 0.5};
  });
  model.reallocate_internal_state(60);
  EXPECT_EQ(model.params.tmp1.data(), nullptr);
  EXPECT_EQ(numbers_of(model.get_trainable_parameters()).back(), -3);
}

TEST(LayerModel, GivesCustomLayersViewsAndTheIndexOfTheirSample) {
  auto model = create_inference_model(Save_State<0>(2), Butterfly(), gain_of(2, 3, 1), Swap(),
                                      Gate(), Bias(2, true, Initializer_Ones()));
  const auto x = seeded<Left>(1, 2, 60);
  const auto formula = [sample = 0](const Numbers& v) mutable {
    return Numbers{(3 * (v[0] - v[1]) + 1 + sample++) * v[0] + 1,
                   (2 * (v[0] + v[1]) + 1) * v[1] + 1};
  };
  expect_formula(numbers_of(x), numbers_of(model.forward_batch_parallel(x)), 60, formula, 3e-6);
}

template <class real, class Create>
void expect_in_16_bits(const Create& create, double tolerance) {
  const auto weights = seeded<Matrix<real>>(1, 3, 8);
  const auto model = create(Matvec<real, 3, 8>(weights), LeakyRelu<real, 8>(8, real(0.5F)));
  const auto formula = [&](const Numbers& x) {
    return each([](double v) { return v < 0 ? v / 2 : v; })(product(x, numbers_of(weights)));
  };
  expect_on_every_path<3, 8>(model, seeded<Matrix<real>>(1, 3, 20), formula, tolerance);
}

TEST(LayerModel, StoresHalfPrecisions) {
  expect_in_16_bits<Kokkos::Experimental::half_t>(
      [](auto... layers) { return create_inference_model_half_precision(layers...); }, 1e-3);
  expect_in_16_bits<Kokkos::Experimental::bhalf_t>(
      [](auto... layers) { return create_inference_model_bhalf_precision(layers...); }, 8e-3);
}

TEST(LayerModel, RefusesAWrongViewAndChangesNothing) {
  auto model = Network(4, 9, 3).model();
  const Right y("y", 3, 5);
  EXPECT_EQ(refusal_of([&] { model.forward_batch_parallel(Right("x", 5, 5), y); }),
            "the input View is [5, 5], but (feature, sample) must be [4, 5]");
  EXPECT_EQ(refusal_of([&] { model.forward_batch_parallel(Right("x", 4, 6), y); }),
            "the output View is [3, 5], but (feature, sample) must be [3, 6]");
  EXPECT_EQ(model.internal_state_capacity(), 0);
  EXPECT_EQ(numbers_of(y), Numbers(15, 0));
}

TEST(LayerModel, WritesOverItsInput) {
  const Network network(3, 9, 3);
  const auto x = seeded<Right>(1, 3, 70);
  const Numbers before = numbers_of(x);
  network.model().forward_batch_parallel(x, x);
  network.expect(before, numbers_of(x));

  const auto all = seeded<Right>(2, 3, 71);
  const auto from = Kokkos::subview(all, Kokkos::ALL, std::pair(0, 70));
  const auto to = Kokkos::subview(all, Kokkos::ALL, std::pair(1, 71));
  Kokkos::deep_copy(x, from);
  const Numbers shifted = numbers_of(x);
  network.model().forward_batch_parallel(from, to);
  Kokkos::deep_copy(x, to);
  network.expect(shifted, numbers_of(x));
}

TEST(LayerModel, NamesTheLayerThatIsWrong) {
  auto model = Network(4, 9, 3).model();
  model.get_layer<2>().init(8);
  const std::string message = "layer 3 of 4 (Tanh): it takes 8 features, but layer 2 gives 9";
  EXPECT_EQ(refusal_of([&] { model.validate(); }), message);
  EXPECT_EQ(refusal_of([&] { model.forward_batch_parallel(Right("x", 4, 1)); }), message);

  const auto refusal = [](const auto&... layers) {
    return refusal_of([&] { create_inference_model(layers...).validate(); });
  };
  EXPECT_EQ(refusal(Save_State<0>(2), Matvec(2, 3), Binop_Add<0>(3)),
            "layer 3 of 3 (Binop_Add): Binop_Add needs 3 saved features, but slot 0 holds 2");
  EXPECT_EQ(refusal(Binop_Add<1>(3)),
            "layer 1 of 1 (Binop_Add): no layer before it saves to slot 1");
  EXPECT_EQ(refusal(Elu(3, -1)), "layer 1 of 1 (ELU): ELU needs an alpha above 0");
  EXPECT_EQ(refusal(Elu(0)), "layer 1 of 1 (ELU): it has no inputs, or no outputs");
  EXPECT_EQ(refusal_of([] { LayerNorm(Vector<float>("a", 2), Vector<float>("b", 3)); }),
            "LayerNorm needs a gamma and a beta of one size");
}

TEST(LayerModelDeathTest, AWrongCallInAKernelSaysWhy) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  auto model = Network(4, 9, 3).model(Kokkos::DefaultHostExecutionSpace());
  const Matrix<float, Kokkos::LayoutRight, Host> x("x", 4, 2);
  const Matrix<float, Kokkos::LayoutRight, Host> y("y", 3, 2);
  SArray<float, 1> one{};
  EXPECT_DEATH(model.forward_batch_parallel_in_kernel(x, x, model.params, 0), "feature, sample");
  EXPECT_DEATH(model.forward_batch_parallel_in_kernel(x, y, model.params, 0), "reallocate");
  EXPECT_DEATH(model.forward_batch_parallel_in_kernel(one, one, model.params),
               "template arguments");
  model.get_layer<2>().init(8);
  EXPECT_DEATH(model.forward_batch_parallel_in_kernel(x, y, model.params, 0), "does not fit");
}

}  // namespace
}  // namespace tenon::test
