#include "compiler/ir/evaluate.h"

#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "compiler/interp/machine.h"

namespace ndk::ir {
namespace {

using Word = std::uint64_t;
constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr double kInf = std::numeric_limits<double>::infinity();

Word word(double value) { return std::bit_cast<Word>(value); }

Word cast(Word value, Type from, Type to) {
  const Bits operand = {value};
  return evaluate({Op::Convert, to, from}, {&operand, 1}).real;
}

std::int64_t apply(Op op, Type type, std::int64_t a, std::int64_t b, int tag = 0) {
  const Bits operands[] = {{static_cast<Word>(a)}, {static_cast<Word>(b)}};
  return static_cast<std::int64_t>(evaluate({op, type, type, tag}, operands).real);
}

TEST(Evaluate, DivisionIsTotal) {
  EXPECT_EQ(apply(Op::Div, Type::Int32, -7, 2), -3);
  EXPECT_EQ(apply(Op::Rem, Type::Int32, -7, 2), -1);
  EXPECT_EQ(apply(Op::FloorDiv, Type::Int32, -7, 2), -4);
  EXPECT_EQ(apply(Op::Mod, Type::Int32, 7, -2), -1);
  EXPECT_EQ(apply(Op::Div, Type::Int64, kMin, -1), kMin);
  EXPECT_EQ(apply(Op::Div, Type::UInt64, -1, 2), kMax);
  for (const Op op : {Op::Div, Op::Rem, Op::FloorDiv, Op::Mod}) {
    EXPECT_EQ(apply(op, Type::Int8, 7, 0), 0);
  }
}

TEST(Evaluate, WideShiftsLeaveOnlyTheSign) {
  EXPECT_EQ(apply(Op::Shl, Type::Int32, 1, 31), -2147483648LL);
  EXPECT_EQ(apply(Op::Shl, Type::Int32, 1, 32), 0);
  EXPECT_EQ(apply(Op::Shl, Type::Int64, 1, -1), 0);
  EXPECT_EQ(apply(Op::Shr, Type::Int64, -8, 64), -1);
  EXPECT_EQ(apply(Op::Shr, Type::UInt64, -8, 64), 0);
  EXPECT_EQ(apply(Op::Shr, Type::UInt64, -1, 63), 1);
}

TEST(Evaluate, FloatToIntegerSaturates) {
  EXPECT_EQ(cast(word(300.7), Type::Float64, Type::UInt8), 255U);
  EXPECT_EQ(cast(word(-0.9), Type::Float64, Type::UInt8), 0U);
  EXPECT_EQ(cast(word(0x1p63), Type::Float64, Type::Int64), static_cast<Word>(kMax));
  EXPECT_EQ(cast(word(-kInf), Type::Float64, Type::Int64), static_cast<Word>(kMin));
  EXPECT_EQ(cast(word(kNan), Type::Float64, Type::Int32), 0U);
  EXPECT_EQ(cast(word(kNan), Type::Float64, Type::Bool), 1U);
}

TEST(Evaluate, HalvesRoundToNearestEven) {
  for (const auto [type, infinity] :
       {std::pair{Type::Float16, 0x7c00U}, {Type::BFloat16, 0x7f80U}}) {
    const auto valueOf = [type](Word bits) {
      return std::bit_cast<double>(cast(bits, type, Type::Float64));
    };
    const auto nearest = [type](double value) { return cast(word(value), Type::Float64, type); };
    for (Word bits = 0; bits < infinity; ++bits) {
      const double low = valueOf(bits);
      const double gap = bits + 1 < infinity ? valueOf(bits + 1) - low : low - valueOf(bits - 1);
      const double tie = low + gap / 2;
      ASSERT_EQ(nearest(-low), bits | 0x8000);
      ASSERT_EQ(nearest(std::nextafter(tie, 0)), bits);
      ASSERT_EQ(nearest(tie), bits + bits % 2);
      ASSERT_EQ(nearest(std::nextafter(tie, kInf)), bits + 1);
    }
    EXPECT_EQ(nearest(1e300), infinity);
    EXPECT_TRUE(std::isnan(valueOf(nearest(kNan))));
  }
  EXPECT_EQ(cast(0x7bff, Type::Float16, Type::Int32), 65504U);
  EXPECT_EQ(cast(1, Type::Float16, Type::Float64), word(0x1p-24));
  EXPECT_EQ(cast(0x3fc0, Type::BFloat16, Type::Float64), word(1.5));
}

TEST(Evaluate, LargeIntegersRoundOnce) {
  const Word base = Word{1} << 62;
  const auto through = [](Word value, Type type) {
    return cast(cast(value, Type::Int64, type), type, Type::Int64);
  };
  EXPECT_EQ(through(base + (base >> 8), Type::BFloat16), base);
  EXPECT_EQ(through(base + (base >> 8) + 1, Type::BFloat16), base + (base >> 7));
  EXPECT_EQ(through(base + (base >> 24) + 1, Type::Float32), base + (base >> 23));
}

TEST(Evaluate, MinAndMaxKeepNanAndOrderZeros) {
  const auto on = [](Op op, double a, double b) {
    return std::bit_cast<double>(
        apply(op, Type::Float64, std::bit_cast<std::int64_t>(a), std::bit_cast<std::int64_t>(b)));
  };
  EXPECT_TRUE(std::isnan(on(Op::Min, 2, kNan)) && std::isnan(on(Op::Min, kNan, 2)));
  EXPECT_TRUE(std::isnan(on(Op::Max, 2, kNan)) && std::isnan(on(Op::Max, kNan, 2)));
  EXPECT_TRUE(std::signbit(on(Op::Min, 0.0, -0.0)) && std::signbit(on(Op::Min, -0.0, 0.0)));
  EXPECT_FALSE(std::signbit(on(Op::Max, 0.0, -0.0)) || std::signbit(on(Op::Max, -0.0, 0.0)));
}

TEST(Evaluate, BoundaryModesReachAnyDistance) {
  const auto row = [](Boundary mode) {
    std::string digits;
    for (int i = -7; i < 10; ++i) {
      digits += std::to_string(apply(Op::Remap, Type::Int64, i, 3, static_cast<int>(mode)));
    }
    return digits;
  };
  EXPECT_EQ(row(Boundary::Nearest), "00000000122222222");
  EXPECT_EQ(row(Boundary::Wrap), "20120120120120120");
  EXPECT_EQ(row(Boundary::Reflect), "00122100122100122");
  EXPECT_EQ(row(Boundary::Mirror), "12101210121012101");
  EXPECT_EQ(apply(Op::Remap, Type::Int64, kMin, kMax, static_cast<int>(Boundary::Reflect)),
            kMax - 1);
}

class NoHost final : public interp::Host {
 public:
  using Host::Host;

 private:
  void perform(const interp::Effect&, interp::Thread&) override {}
  bool hasFailed() const override { return false; }
};

std::vector<Word> edgeValues(Type type) {
  std::vector<Word> values;
  for (const std::int64_t value : std::initializer_list<std::int64_t>{
           0, 1, -1, 7, -7, 127, 128, 32768, 2147483647, 2147483648, kMin, kMax}) {
    values.push_back(cast(static_cast<Word>(value), Type::Int64, type));
  }
  for (const double value : {-0.0, 0.1, 1e-40, 1e30, -kInf, kNan}) {
    values.push_back(cast(word(value), Type::Float64, type));
  }
  return values;
}

void expectBytecodeAgrees(Op op, Type result, Type type) {
  Context context;
  const Expr inputs[] = {context.variable("a", type), context.variable("b", type)};
  const std::size_t arity = op == Op::Convert || op == Op::Not ? 1 : 2;
  const Expr out = context.variable("out", result);
  const Expr expr = context.intern(op, result, std::span(inputs).first(arity));
  const auto translation = translate({makeLet(out, expr)}, interp::Stage::Kernel);
  const rt::StopFlag stop;
  NoHost host(stop);
  for (const Word a : edgeValues(type)) {
    for (const Word b : edgeValues(type)) {
      const Bits operands[] = {{a}, {b}};
      interp::Thread thread(translation.program);
      for (std::size_t i = 0; i < arity; ++i) {
        thread.set({translation.places.at(inputs[i]), type}, operands[i]);
      }
      resume(translation.program, thread, host);
      ASSERT_EQ(thread.registers[translation.places.at(out)],
                evaluate({op, result, type}, operands).real)
          << "op " << static_cast<int>(op) << " on " << nameOf(type) << ": " << a << ", " << b;
    }
  }
}

TEST(Bytecode, ShortcutsAgreeWithEvaluate) {
  for (int i = 0; i <= static_cast<int>(Type::Float64); ++i) {
    const auto type = static_cast<Type>(i);
    for (int to = 0; to <= static_cast<int>(Type::Float64); ++to) {
      expectBytecodeAgrees(Op::Convert, static_cast<Type>(to), type);
    }
    if (isHalf(type)) continue;
    for (const Op op : {Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max}) {
      expectBytecodeAgrees(op, type, type);
    }
    for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le}) expectBytecodeAgrees(op, Type::Bool, type);
    if (isFloat(type)) continue;
    for (const Op op : {Op::Not, Op::Rem, Op::And, Op::Or, Op::Xor}) {
      expectBytecodeAgrees(op, type, type);
    }
  }
}

}  // namespace
}  // namespace ndk::ir
