// The Kokkos class of the 4-8-3 model, against ONNX Runtime's outputs.
#include <gmock/gmock.h>

#include <fstream>

#include "Net.hpp"

namespace {

using Net = tenon::generated::Net<float>;
using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;
template <class Layout>
using Array = Kokkos::View<float**, Layout, Net::memory_space>;
using Left = Array<Kokkos::LayoutLeft>;
using Right = Array<Kokkos::LayoutRight>;

std::vector<float> read_floats(const std::string& name) {
  std::ifstream file(DATA "/" + name, std::ios::binary);
  std::vector<float> values;
  for (float value = 0; file.read(reinterpret_cast<char*>(&value), sizeof value);)
    values.push_back(value);
  return values;
}

template <class View>
View inputs_as() {
  const std::vector<float> values = read_floats("input.f32");
  const View view("inputs", Net::num_inputs, values.size() / Net::num_inputs);
  const auto host = Kokkos::create_mirror_view(view);
  for (size_t i = 0; i < values.size(); ++i)
    host(i % Net::num_inputs, i / Net::num_inputs) = values[i];
  Kokkos::deep_copy(view, host);
  return view;
}

template <class View>
std::vector<float> by_sample(const View& view) {
  const Left packed("packed", view.extent(0), view.extent(1));
  Kokkos::deep_copy(packed, view);
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), packed);
  return {host.data(), host.data() + host.size()};
}

Net loaded() {
  Net net;
  std::string error;
  EXPECT_TRUE(net.load_weights(GENERATED "/weights.safetensors", &error)) << error;
  return net;
}

std::vector<float> one_by_one(const Net& net) {
  const Left x = inputs_as<Left>();
  const Left y("outputs", Net::num_outputs, x.extent(1));
  Kokkos::parallel_for(
      x.extent(1), KOKKOS_LAMBDA(int sample) {
        tenon::SArray<float, Net::num_inputs> in;
        tenon::SArray<float, Net::num_outputs> out;
        for (int i = 0; i < Net::num_inputs; ++i) in(i) = x(i, sample);
        net.infer_one(in, out);
        for (int i = 0; i < Net::num_outputs; ++i) y(i, sample) = out(i);
      });
  return by_sample(y);
}

auto is_expected(float tolerance = 1e-5F) {
  return Pointwise(FloatNear(tolerance), read_floats("expected.f32"));
}

TEST(KokkosModel, InfersOneSampleInsideAParallelFor) {
  ASSERT_FALSE(read_floats("expected.f32").empty());
  EXPECT_THAT(one_by_one(loaded()), is_expected());
}

TEST(KokkosModel, WritesABatchOverLaterSamplesOfItsInputs) {
  const Net net = loaded();
  constexpr int samples = 400;
  const Left memory("memory", Net::num_inputs, 2 * samples);
  Kokkos::deep_copy(memory, 0.5F);
  const auto x = Kokkos::subview(memory, Kokkos::ALL, std::pair(0, samples));
  const auto y = Kokkos::subview(memory, std::pair(0, Net::num_outputs),
                                 std::pair(samples / 2, 3 * samples / 2));
  const Left apart("apart", Net::num_outputs, samples);
  net.infer_batch(x, apart);
  net.infer_batch(x, y);
  EXPECT_EQ(by_sample(y), by_sample(apart));
}

TEST(KokkosModel, InfersABatchInAnyLayout) {
  const Net net = loaded();
  const int samples = inputs_as<Left>().extent_int(1);
  const Right right("outputs", Net::num_outputs, samples);
  net.infer_batch(inputs_as<Left>(), right);
  EXPECT_THAT(by_sample(right), is_expected());

  const Left wide("outputs", Net::num_outputs + 2, samples);
  const auto part = Kokkos::subview(wide, std::make_pair(1, 1 + Net::num_outputs), Kokkos::ALL);
  net.infer_batch(Net::execution_space(), inputs_as<Right>(), part);
  EXPECT_THAT(by_sample(part), is_expected());
  EXPECT_THAT(by_sample(Kokkos::subview(wide, std::make_pair(0, 1), Kokkos::ALL)),
              testing::Each(0));
}

TEST(KokkosModel, InfersPairsInHalfPrecision) {
  const Left y("outputs", Net::num_outputs, inputs_as<Left>().extent(1));
  loaded().infer_batch_half2(inputs_as<Left>(), y);
  EXPECT_THAT(by_sample(y), is_expected(2e-2F));
  EXPECT_THAT(by_sample(y), testing::Not(is_expected()));
}

TEST(KokkosModel, RefusesAWrongViewOrMissingWeights) {
  const Left y("outputs", 3, 5);
  const auto refusal = [](const char* text) {
    return ThrowsMessage<std::invalid_argument>(HasSubstr(text));
  };
  EXPECT_THAT(
      [&] { loaded().infer_batch(Left("x", 5, 4), y); },
      refusal("Net::infer_batch: the input View is [5, 4], but (feature, sample) must be [4, 4]"));
  EXPECT_THAT([&] { loaded().infer_batch(Left("x", 4, 6), y); }, refusal("output View is [3, 5]"));
  EXPECT_THAT([&] { Net().infer_batch(Left("x", 4, 5), y); }, refusal("call load_weights"));
  EXPECT_THAT(by_sample(y), testing::Each(0));
  EXPECT_THAT(one_by_one(Net()), testing::Each(testing::IsNan()));
  EXPECT_NO_THROW(loaded().infer_batch(Left("x", 4, 0), Left("y", 3, 0)));
}

TEST(KokkosModel, KeepsItsWeightsAfterAFailure) {
  Net net = loaded();
  std::string error;
  EXPECT_FALSE(net.load_weights(DATA "/model.onnx", &error));
  EXPECT_THAT(error, HasSubstr("model.onnx: it is not a Safetensors file"));
  EXPECT_THROW(net.set_parameters(Net::ParameterView("few", 3)), std::invalid_argument);
  EXPECT_THAT(one_by_one(net), is_expected());
}

TEST(KokkosModel, ReadsReplacesAndSavesParameters) {
  Net net = loaded();
  const Net earlier = net;
  const Kokkos::View<double*, Kokkos::HostSpace> values("values", Net::get_num_parameters());
  net.get_parameters(values);
  const std::string path = testing::TempDir() + "tenon-kokkos-" + std::to_string(getpid());
  ASSERT_TRUE(net.save_parameters(path));

  net.set_parameters(Net::ParameterView("zeros", Net::num_parameters));
  EXPECT_THAT(one_by_one(net), testing::Not(is_expected()));
  EXPECT_THAT(one_by_one(earlier), is_expected());
  EXPECT_TRUE(net.load_weights(path));
  EXPECT_THAT(one_by_one(net), is_expected());
  std::remove(path.c_str());

  Net other;
  other.set_parameters(values);
  EXPECT_THAT(one_by_one(other), is_expected());
  EXPECT_TRUE(other.parameters_are_finite());
}

}  // namespace

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  const Kokkos::ScopeGuard kokkos;
  return RUN_ALL_TESTS();
}
