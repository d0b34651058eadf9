#include "base/text.hpp"

#include <gtest/gtest.h>

#include "tenon/tensor.hpp"

namespace tenon {
namespace {

TEST(Text, FormatsNumbersStringsAndAnythingWithToString) {
  EXPECT_EQ(formatted("{} {:.1f} {} {}{}", -3, 0.25F, "a", ElementType::int8, Dims{2, 3}),
            "-3 0.2 a int8[2, 3]");
}

TEST(Text, BracesInANameAreNotAPattern) { EXPECT_EQ(in_quotes("{0} {"), "\"{0} {\""); }

TEST(Text, EscapesWhatCouldControlATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\n\"\x7f"), "a\\x1b[2J\\x0a\\\"\\x7f");
  EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
}

TEST(Text, KeepsUtf8AndEscapesOtherBytes) {
  EXPECT_EQ(printable("température 温度"), "température 温度");
  EXPECT_EQ(printable("\xff\xe6\xb8"), "\\xff\\xe6\\xb8");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");
}

}  // namespace
}  // namespace tenon
