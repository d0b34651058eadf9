// The messages here are spelled byte by byte, from the protobuf encoding and onnx.proto.
#include "onnx/reader.hpp"

#include "refusal.hpp"
#include "temporary_folder.hpp"
#include "tensor/scalar.hpp"

namespace tenon::onnx {
namespace {

using std::string;
using ::testing::ElementsAre;

string varint(std::uint64_t value) {
  string bytes;
  for (; value > 127; value >>= 7U) bytes += static_cast<char>(value | 128U);
  return bytes + static_cast<char>(value);
}
string key(unsigned field, unsigned wire) { return varint(field << 3U | wire); }
string number(int field, std::int64_t value) { return key(field, 0) + varint(value); }
string nested(int field, const string& bytes) {
  return key(field, 2) + varint(bytes.size()) + bytes;
}
string group(int field, const string& bytes) { return key(field, 3) + bytes + key(field, 4); }

template <class T>
string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// The name, type and size of a TensorProto with one axis.
string vector_of(int size, ElementType type = ElementType::float32) {
  return number(1, size) + number(2, static_cast<int>(type)) + nested(8, "w");
}
string model_with(const string& graph) { return nested(7, graph) + nested(8, number(2, 17)); }
std::vector<double> values_of(const string& tensor) {
  return to_doubles(parse_tensor(tensor).tensor);
}

TEST(Reader, ReadsTheStructureOfTheCommittedModel) {
  const Model model = read_model(TENON_SOURCE_DIR "/tests/data/mlp/model.onnx");
  EXPECT_EQ(model.ir_version, 8);
  EXPECT_EQ(model.opsets, (Opsets{{"", 17}}));
  EXPECT_EQ(model.properties.at("purpose"), "test");
  const Graph& graph = model.graph;
  ASSERT_EQ(graph.nodes.size(), 3U);
  EXPECT_EQ(graph.nodes[1].op_type, "Tanh");
  EXPECT_THAT(graph.nodes[2].inputs, ElementsAre("hidden", "w2", "b2"));
  EXPECT_EQ(std::get<std::int64_t>(graph.nodes[0].attributes.at("transB")), 1);
  ASSERT_EQ(graph.initializers.size(), 4U);
  EXPECT_EQ(graph.initializers[0].tensor->shape(), (Dims{8, 4}));
  EXPECT_EQ(graph.inputs.at(0).shape->at(0).name, "batch");
  EXPECT_EQ(graph.outputs.at(0).shape->at(1).size, 3);
}

TEST(Reader, RepeatedFieldsMayBePackedOrNotOrBoth) {
  const string one = key(4, 5) + raw<float>({1});
  EXPECT_THAT(values_of(vector_of(3) + nested(4, raw<float>({1, 2, 3}))), ElementsAre(1, 2, 3));
  EXPECT_THAT(values_of(vector_of(4) + one + nested(4, raw<float>({2, 3})) + one),
              ElementsAre(1, 2, 3, 1));
  const string integers = number(2, 7) + number(7, -5) + nested(7, varint(300));
  EXPECT_EQ(parse_tensor(nested(1, varint(1) + varint(2)) + integers).tensor.shape(), (Dims{1, 2}));
  EXPECT_THAT(values_of(number(1, 1) + number(1, 2) + integers), ElementsAre(-5, 300));
}

TEST(Reader, EachTypeComesFromItsOwnTypedField) {
  using enum ElementType;
  EXPECT_THAT(values_of(vector_of(1, float64) + key(10, 1) + raw<double>({0.1})), ElementsAre(0.1));
  EXPECT_THAT(values_of(vector_of(1, int8) + number(5, -128)), ElementsAre(-128));
  EXPECT_THAT(values_of(vector_of(1, uint16) + number(5, 65535)), ElementsAre(65535));
  EXPECT_THAT(values_of(vector_of(1, boolean) + number(5, 1)), ElementsAre(1));
  EXPECT_THAT(values_of(vector_of(1, float16) + number(5, 0xC100)), ElementsAre(-2.5));
  EXPECT_THAT(values_of(vector_of(1, bfloat16) + number(5, 0x3FC0)), ElementsAre(1.5));
  EXPECT_THAT(values_of(vector_of(1, uint64) + number(11, -1)), ElementsAre(0x1p64));
}

TEST(Reader, SkipsUnknownFieldsOfEveryWireTypeAndGroups) {
  const string unknown =
      number(99, 1) + key(98, 1) + "12345678" + nested(97, "\xff") + key(96, 5) + "1234";
  // The inner field 1 would add an axis if it were read.
  const string groups = group(95, unknown + group(94, number(1, 7)));
  EXPECT_THAT(values_of(unknown + vector_of(1) + groups + nested(9, raw<float>({4}))),
              ElementsAre(4));
}

TEST(Reader, NamesTheOffsetAndTheCauseOfAFault) {
  const string start = number(1, 8);
  EXPECT_REFUSAL(parse_model(start + key(7, 2) + varint(100)),
                 "at byte 2: field 7 needs 100 bytes");
  EXPECT_REFUSAL(parse_model(start + nested(7, nested(1, "\x07"))),
                 "at byte 6: this is not a protobuf");
  EXPECT_REFUSAL(parse_model(start + key(5, 0) + "\x80"),
                 "at byte 2: the data ends inside a number");
  EXPECT_REFUSAL(parse_model(start + key(5, 0) + string(11, '\x80')), "longer than 10 bytes");
  EXPECT_REFUSAL(parse_model(start + number(7, 1)), "at byte 2: field 7 has wire type 0");
  EXPECT_REFUSAL(parse_model(start + key(50, 3)), "ends inside a group");
  EXPECT_REFUSAL(parse_model(start + key(50, 3) + key(51, 4)), "a group ends that did not start");
  EXPECT_REFUSAL(parse_model(start + key(7, 2) + varint(-1)), "needs 18446744073709551615 bytes");
}

TEST(Reader, RefusesDataThatDoesNotFitItsShape) {
  EXPECT_REFUSAL(values_of(vector_of(2) + nested(9, "1234")),
                 "4 bytes of data, but float32[2] needs 8");
  EXPECT_REFUSAL(values_of(vector_of(2) + nested(4, "1234")),
                 "1 values, but its shape [2] needs 2");
  EXPECT_REFUSAL(values_of(vector_of(1) + nested(4, "123")), "ends inside a number");
  EXPECT_REFUSAL(values_of(vector_of(-1)), "negative");
  EXPECT_REFUSAL(values_of(vector_of(1 << 30) + number(1, 1LL << 60)), "overflows");
}

TEST(Reader, BoundsTheNestingOfGraphsAndGroups) {
  string graph;
  string groups;
  for (int depth = 0; depth < 1000; ++depth) {
    graph = nested(1, nested(5, nested(6, graph)));
    groups = group(50, groups);
    if (depth == 30) {
      EXPECT_EQ(parse_model(groups + model_with(graph)).graph.nodes.size(), 1U);
    }
  }
  EXPECT_REFUSAL(parse_model(model_with(graph)), "passes the limit depth=64");
  EXPECT_REFUSAL(parse_model(groups + model_with("")), "nested too deeply");
}

TEST(Reader, RefusesEveryTruncationAndSurvivesEveryChangedByte) {
  const string whole = read_file(TENON_SOURCE_DIR "/tests/data/mlp/model.onnx");
  // A file cut between its last fields, the opset and the properties, is still a whole model.
  const std::size_t properties = whole.find("purpose") - 4;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    if (size != properties) {
      EXPECT_THROW(parse_model(whole.substr(0, size)), Error) << size;
    }
    for (const int flipped : {0x01, 0x80, 0xFF}) {
      string changed = whole;
      changed[size] = static_cast<char>(changed[size] ^ flipped);
      EXPECT_NO_THROW(refusal_of([&] { parse_model(changed); }));
    }
  }
}

TEST(Reader, LeavesLargeRawDataInTheFileWhateverItsAlignment) {
  const std::vector<float> weights(1000, 0.5F);
  for (const char* name : {"", "a", "ab", "abc"}) {
    const Model model = parse_model(
        model_with(nested(2, name) + nested(5, vector_of(1000) + nested(9, raw(weights)))));
    ASSERT_EQ(model.unread_tensors.size(), 1U);
    EXPECT_THAT(to_doubles(model.unread_tensors[0]->read()), ::testing::Each(0.5));
  }
}

TEST(Reader, ReadsAConstantNodesTensorAndDropsInputsThatInitializersSupply) {
  const string tensor = vector_of(1) + nested(9, raw<float>({7}));
  const string node = nested(4, "Constant") + nested(5, nested(1, "value") + nested(5, tensor));
  const string inputs = nested(11, nested(1, "w")) + nested(11, nested(1, "input:0"));
  const Graph graph = parse_model(model_with(nested(1, node) + nested(5, tensor) + inputs)).graph;
  const auto value =
      std::get<std::shared_ptr<StoredTensor>>(graph.nodes.at(0).attributes.at("value"));
  EXPECT_THAT(to_doubles(value->read()), ElementsAre(7));
  ASSERT_EQ(graph.inputs.size(), 1U);
  EXPECT_EQ(graph.inputs[0].name, "input:0");
}

class ExternalData : public ::testing::Test {
 protected:
  std::vector<double> read(const string& location, const string& offset,
                           const string& length = "8") {
    const auto entry = [](const string& name, const string& value) {
      return nested(13, nested(1, name) + nested(2, value));
    };
    const string tensor = vector_of(2) + number(14, 1) + entry("location", location) +
                          entry("offset", offset) + entry("length", length);
    const Model model = read_model(folder.write("model/model.onnx", model_with(nested(5, tensor))));
    return to_doubles(model.graph.initializers.at(0).tensor->read());
  }

  TemporaryFolder folder;
};

TEST_F(ExternalData, IsReadFromItsOffsetBesideTheModel) {
  folder.write("model/weights/all.bin", "abc" + raw<float>({1, 2, 3}));
  EXPECT_THAT(read("weights/all.bin", "7"), ElementsAre(2, 3));
}

TEST_F(ExternalData, ThatIsMissingShortOrMisdescribedIsRefused) {
  folder.write("model/all.bin", raw<float>({1, 2}));
  EXPECT_REFUSAL(read("other.bin", "0"), "other.bin\": cannot open");
  EXPECT_REFUSAL(read("all.bin", "1"), "may be truncated");
  EXPECT_REFUSAL(read("all.bin", "18446744073709551615"), "may be truncated");
  EXPECT_REFUSAL(read("all.bin", "-1"), "not a byte count");
  EXPECT_REFUSAL(read("all.bin", "0", "4"), "float32[2] needs 8");
}

TEST_F(ExternalData, CannotLeaveTheModelsFolder) {
  const string outside = folder.write("outside.bin", raw<float>({1, 2}));
  EXPECT_REFUSAL(read("../outside.bin", "0"), "outside the model's folder");
  EXPECT_REFUSAL(read(outside, "0"), "outside the model's folder");
  std::filesystem::create_symlink(outside, folder / "model/link.bin");
  EXPECT_REFUSAL(read("link.bin", "0"), "outside the model's folder");
}

}  // namespace
}  // namespace tenon::onnx
