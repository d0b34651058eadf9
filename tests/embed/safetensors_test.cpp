// The header-only reader of weights, on damaged files.
#include <gtest/gtest.h>

#include "tenon/embed/weights.hpp"

namespace tenon::embed {
namespace {

Safetensors example() {
  const std::vector<double> values{1, 2, 3, 4, 5, 6};
  Safetensors file;
  file.tensors["a \"b\"\t"] = encode("F32", "[2, 3]", values.data(), 6);
  file.tensors["table"] = encode("I32", "[1]", values.data(), 1);
  file.tensors["wide"] = encode("F64", "[]", values.data(), 1);
  seal(file, "graph");
  return file;
}

/// Whether the file is refused, or is for another graph.
bool is_noticed(const std::string& bytes) {
  try {
    return check_seal(parse_safetensors(bytes)) != "graph";
  } catch (const std::runtime_error&) {
    return true;
  }
}

TEST(Safetensors, NoticesEveryTruncationAndEveryFlippedBit) {
  const std::string bytes = serialise(example());
  ASSERT_FALSE(is_noticed(bytes));
  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_TRUE(is_noticed(bytes.substr(0, at))) << at;
    for (int bit = 0; bit < 8; ++bit) {
      std::string altered = bytes;
      altered[at] = static_cast<char>(altered[at] ^ 1 << bit);
      // A space that becomes a leading zero changes nothing.
      if (bytes[at] == ' ' && altered[at] == '0') continue;
      EXPECT_TRUE(is_noticed(altered)) << at << ' ' << bit;
    }
  }
}

TEST(Safetensors, HashesWithFnv1a) {
  EXPECT_EQ(Hash().add("foobar").text(), "fnv1a64:85944171f73967e8");
}

TEST(Safetensors, ReadsEscapesAsUtf8) {
  EXPECT_EQ(JsonReader(R"("\u0041\u00e9\u20ac\ud83d\ude00\t\/")").string(), "Aé€😀\t/");
}

}  // namespace
}  // namespace tenon::embed
