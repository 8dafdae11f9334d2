#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <utility>

#include "runtime/bind/call.h"
#include "runtime/descriptor/evaluator.h"
#include "runtime/device/layout.h"

namespace ndk::rt {
namespace {

std::optional<std::uint64_t> bitsOfReal(double value, DType type) {
  const auto bits = convert(Number::ofReal(value), type);
  return bits ? std::optional(bits->real) : std::nullopt;
}

TEST(Number, IntegersMustFitExactly) {
  EXPECT_EQ(convert(Number::ofInteger(-128), DType::Int8)->real, ~std::uint64_t{127});
  EXPECT_EQ(convert(Number::ofInteger(maxOf(DType::UInt64)), DType::UInt64)->real, ~0ULL);
  EXPECT_FALSE(convert(Number::ofInteger(-1), DType::UInt64));
  EXPECT_FALSE(convert(Number::ofInteger(2), DType::Bool));
  EXPECT_EQ(bitsOfReal(2.0, DType::Int32), 2U);
  for (const double value : {2.5, 0x1p63, 1e300, std::nan("")})
    EXPECT_FALSE(bitsOfReal(value, DType::Int64));
  EXPECT_FALSE(convert(Number::ofComplex(1, 1), DType::Float64));
}

TEST(Number, HalvesRoundToNearestEven) {
  const std::pair<double, std::uint64_t> cases[] = {
      {1, 0x3C00},     {-0.0, 0x8000},   {1 + 0x1p-11, 0x3C00}, {1 + 0x3p-11, 0x3C02},
      {65519, 0x7BFF}, {65520, 0x7C00},  {1e300, 0x7C00},       {0x1p-24, 1},
      {0x1p-25, 0},    {0x1p-14, 0x400}, {2 - 0x1p-12, 0x4000}, {1 + 0x1p-11 + 0x1p-40, 0x3C01}};
  for (const auto& [value, bits] : cases)
    EXPECT_EQ(bitsOfReal(value, DType::Float16), bits) << value;
  EXPECT_EQ(bitsOfReal(-3.140625, DType::BFloat16), 0xC049U);
  EXPECT_EQ(bitsOfReal(std::nan(""), DType::BFloat16), 0x7FC0U);
}

struct CountingFacts : CallFacts {
  Wide fact(const SizeNode& leaf) const override {
    ++asked;
    return leaf.op == SizeOp::Step ? step : leaf.a;
  }
  mutable int asked = 0;
  int step = 0;
};

Wide apply(SizeOp op, std::int64_t a, std::int64_t b) {
  return evaluate({{SizeOp::Constant, a}, {SizeOp::Constant, b}, {op, 0, 1}}, 2, CountingFacts());
}

TEST(Sizes, DivisionFollowsTheLanguage) {
  EXPECT_EQ(apply(SizeOp::Div, -7, 2), -3);
  EXPECT_EQ(apply(SizeOp::Rem, -7, 2), -1);
  EXPECT_EQ(apply(SizeOp::FloorDiv, -7, 2), -4);
  EXPECT_EQ(apply(SizeOp::Mod, -1, 5), 4);
  EXPECT_EQ(apply(SizeOp::Mod, 7, 0), 0);
  EXPECT_EQ(apply(SizeOp::Shr, -8, 200), -1);
}

TEST(Sizes, ProductsSaturateAndSharedNodesAreEvaluatedOnce) {
  Sizes sizes = {{SizeOp::Dummy, 3}};
  for (int i = 0; i < 200; ++i) sizes.push_back({SizeOp::Mul, i, i});
  const CountingFacts facts;
  EXPECT_GT(evaluate(sizes, 200, facts), Wide{1} << 126);
  EXPECT_EQ(facts.asked, 1);
}

TEST(Sizes, OnlyWhatDependsOnAStepIsForgotten) {
  const Sizes sizes = {{SizeOp::Step, 0}, {SizeOp::Dummy, 10}, {SizeOp::Add, 0, 1}};
  CountingFacts facts;
  Evaluator evaluator;
  evaluator.reset(sizes, facts);
  EXPECT_EQ(evaluator(2), 10);
  facts.step = 5;
  evaluator.forgetSteps();
  EXPECT_EQ(evaluator(2), 15);
  EXPECT_EQ(facts.asked, 3);
}

/// A layout at made-up addresses, and every byte that it covers.
struct RandomLayout {
  RandomLayout(std::mt19937& random, bool wholeElements) {
    constexpr DType kTypes[] = {DType::UInt8, DType::Float32, DType::Float32, DType::Complex128};
    array = {reinterpret_cast<void*>(4096 + random() % 16 * (random() % 4 ? 4 : 1)),
             kTypes[random() % 4],
             false,
             false,
             static_cast<int>(random() % 4),
             Device(),
             shape.data(),
             strides.data()};
    strideBytes = wholeElements ? sizeOf(array.type) : static_cast<int>(1 + random() % 6);
    std::vector<std::int64_t> offsets = {0};
    for (int d = 0; d < array.rank; ++d) {
      shape[d] = static_cast<int>(random() % 5);
      strides[d] = static_cast<int>(random() % 19) - 9;
      for (const std::int64_t offset : std::exchange(offsets, {})) {
        for (int i = 0; i < shape[d]; ++i) offsets.push_back(offset + i * strides[d]);
      }
    }
    for (const std::int64_t offset : offsets) {
      for (int byte = 0; byte < sizeOf(array.type); ++byte) {
        repeats |=
            !bytes.insert(reinterpret_cast<std::intptr_t>(array.data) + offset * strideBytes + byte)
                 .second;
      }
    }
  }

  Footprint footprint() const {
    return {array.data, sizeOf(array.type), shapeOf(array), array.strides, strideBytes};
  }

  bool meets(const RandomLayout& other) const {
    return std::ranges::any_of(bytes, [&](auto byte) { return other.bytes.contains(byte); });
  }

  Dims shape{};
  Dims strides{};
  int strideBytes = 0;
  ArrayRef array;
  std::set<std::int64_t> bytes;
  bool repeats = false;
};

TEST(Overlap, AgreesWithEnumeration) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    const RandomLayout a(random, true);
    const RandomLayout b(random, true);
    ASSERT_EQ(mayOverlap(a.array, b.array), a.meets(b)) << round;
    ASSERT_EQ(mayOverlapItself(a.array), a.repeats) << round;
  }
}

TEST(Overlap, StridesNeedNotBeWholeElements) {
  std::mt19937 random(2);
  for (int round = 0; round < 20000; ++round) {
    const RandomLayout a(random, false);
    const RandomLayout b(random, round % 2 == 0);
    ASSERT_EQ(a.footprint().mayOverlap(b.footprint()), a.meets(b)) << round;
    ASSERT_EQ(a.footprint().mayOverlapItself(), a.repeats) << round;
  }
}

TEST(Overlap, ManagedMemoryIsTheSameOnEveryDevice) {
  const ArrayRef onHost{.data = reinterpret_cast<void*>(4096)};
  EXPECT_TRUE(mayOverlap(onHost, {.data = onHost.data, .device = Device::cuda(0)}));
}

TEST(Overlap, HugeInterleavedViewsAreToldApart) {
  const std::int64_t shape[] = {1'000'000, 500'000};
  const std::int64_t strides[] = {1'000'001, 2};
  const auto at = [&](std::uintptr_t address) {
    return ArrayRef{reinterpret_cast<void*>(address),
                    DType::Float32,
                    false,
                    false,
                    2,
                    Device(),
                    shape,
                    strides};
  };
  EXPECT_FALSE(mayOverlap(at(4096), at(4100)));
  EXPECT_TRUE(mayOverlap(at(4096), at(4104)));
}

TEST(DeviceNames, AreParsedStrictly) {
  EXPECT_EQ(parseDevice("cuda:12").gpu, 12);
  EXPECT_EQ(parseDevice("cuda-sim").target, Target::CudaSim);
  for (const char* name : {"gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", ""}) {
    EXPECT_ANY_THROW(parseDevice(name)) << name;
  }
}

}  // namespace
}  // namespace ndk::rt
