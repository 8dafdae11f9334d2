#include <gtest/gtest.h>

#include <cstring>

#include "tools/ndkc/array_format.h"
#include "tools/ndkc/literal.h"
#include "tools/ndkc/npy.h"

namespace ndk::cli {
namespace {

template <class Read>
std::string printedOrError(const Read& read) {
  try {
    return formatArray(read());
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::string literal(std::string_view text, DType type = DType::Int32) {
  return printedOrError([&] { return Literal(text).as(type); });
}

std::string npy(std::string_view bytes) {
  const auto read = [&](std::span<std::byte> buffer) {
    const std::size_t count = std::min(buffer.size(), bytes.size());
    std::memcpy(buffer.data(), bytes.data(), count);
    bytes.remove_prefix(count);
    return count;
  };
  return printedOrError([&] { return readNpy({read, bytes.size()}); });
}

std::string fileOf(const std::string& header, const std::string& data) {
  return "\x93NUMPY" + std::string{1, 0, static_cast<char>(header.size()), 0} + header + data;
}

TEST(Literals, NestAndMayEndWithAComma) {
  EXPECT_EQ(literal(" [ [1, +2,], [0x10,-4] , ] "), "[[ 1  2]\n [16 -4]]");
  EXPECT_EQ(Literal("[[],[]]").shape(), (Shape{2, 0}));
  EXPECT_EQ(Literal("3").shape(), Shape{});
}

TEST(Literals, MustBeRectangular) {
  for (const char* text : {"[[1],[1,2]]", "[1,[2]]", "[[1],2]", "[[],1]", "[1,[]]", "[[],[1]]",
                           "[[],[[]]]", "[[[]],[]]"}) {
    EXPECT_EQ(literal(text), "its lists differ in length or depth, so they make no array") << text;
  }
}

TEST(Literals, MustFitAnIntegerTypeExactly) {
  EXPECT_EQ(literal("[2.0,1e3]"), "[   2 1000]");
  EXPECT_EQ(literal("[2.5]"), "2.5 does not fit int32");
  EXPECT_EQ(literal("[300]", DType::UInt8), "300 does not fit uint8");
  EXPECT_EQ(literal("nan"), "nan does not fit int32");
  EXPECT_EQ(literal("18446744073709551615", DType::UInt64), "18446744073709551615");
  EXPECT_EQ(literal("-9223372036854775808", DType::Int64), "-9223372036854775808");
  EXPECT_EQ(literal("-9223372036854775809", DType::Int64),
            "-9223372036854775809 does not fit int64");
  EXPECT_EQ(literal("[True,false,1]", DType::Bool), "[ True False  True]");
}

TEST(Literals, MayBeComplex) {
  EXPECT_EQ(literal("[1+2j, (3 - 4j), -2j, 5]", DType::Complex64), "[1.+2.j 3.-4.j 0.-2.j 5.+0.j]");
  EXPECT_EQ(literal("1+2j", DType::Float32), "1+2j does not fit float32");
}

TEST(Literals, SayWhatIsMalformed) {
  EXPECT_EQ(literal("[1,2"), "a `]` is missing");
  EXPECT_EQ(literal("[1,,2]"), "a number is missing");
  EXPECT_EQ(literal(""), "a number is missing");
  EXPECT_EQ(literal("[1 2]"), "`1 2` is not a number; put commas between elements");
  EXPECT_EQ(literal("[[1] [2]]"), "a comma is missing between elements");
  EXPECT_EQ(literal("1,5"), "`,5` follows the value; a list is written as [1,2,3]");
  EXPECT_EQ(literal("1.5x"), "`1.5x` is not a number");
  EXPECT_EQ(literal(std::string(100000, '[')), "it has more than 16 dims, the limit");
}

TEST(NpyHeaders, MayHaveAnyOrderQuotesAndSpacing) {
  EXPECT_EQ(npy(fileOf(R"({"shape":(2L,1L),"fortran_order":False , "descr":"|u1"})", "\1\2")),
            "[[1]\n [2]]");
}

TEST(NpyHeaders, ThatClaimTooMuchAreRefusedBeforeAllocating) {
  const auto withShape = [](const std::string& shape) {
    return npy(fileOf("{'descr': '<f8', 'fortran_order': False, 'shape': " + shape + "}", "ab"));
  };
  EXPECT_EQ(withShape("(1000000000000000,)"),
            "it is cut short: float64 of shape (1000000000000000,) takes 8000000000000000 bytes, "
            "but it holds 2");
  EXPECT_EQ(withShape("(4294967296, 4294967296)"),
            "its header claims the impossible shape (4294967296, 4294967296)");
  EXPECT_EQ(withShape("(-1,)"), "its .npy header is damaged");
}

TEST(NpyFiles, AreRefusedWhereverTheyAreCut) {
  const std::string whole = npyHeader(HostArray(DType::Int16, {2})) + std::string{1, 0, 2, 0};
  EXPECT_EQ(npy(whole), "[1 2]");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(npy(whole.substr(0, size)).starts_with("it is ")) << size;
  }
}

}  // namespace
}  // namespace ndk::cli
