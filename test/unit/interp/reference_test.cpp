#include <gtest/gtest.h>

#include <limits>

#include "compiler/interp/interp.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/verifier.h"
#include "compiler/support/invariant.h"
#include "test/unit/interp/harness.h"

namespace ndk::interp::testing {
namespace {

using namespace ir;
using Numbers = std::vector<std::int64_t>;

/// Builds kernels over one-dimensional parameters.
class Reference : public ::testing::Test {
 protected:
  Expr number(std::int64_t value) { return context.integer(value); }
  Expr variable(Type type = Type::Int64) { return context.variable("v", type); }

  ArrayId parameter(Type type = Type::Int64) {
    const int id = static_cast<int>(kernel.arrays.size());
    kernel.arrays.push_back({"a", type, Space::Parameter, {context.size(rt::SizeOp::Extent, id)}});
    kernel.arrays.back().isOutput = true;
    return static_cast<ArrayId>(id);
  }

  Expr axis(std::int64_t begin, std::int64_t end, std::int64_t step = 1) {
    kernel.axes.push_back({variable(), number(begin), number(end), number(step)});
    return kernel.axes.back().index;
  }

  Element at(ArrayId array, Expr index) {
    kernel.sites.emplace_back();
    return {array, {index}, static_cast<SiteId>(kernel.sites.size() - 1)};
  }

  rt::Failure run(std::vector<Operand> operands, Observer observer = {}) {
    verify(kernel);
    rt::Variant variant;
    attachReference(kernel, facts, variant, std::move(observer));
    return Call(std::move(operands)).run(variant);
  }

  Kernel kernel = {std::make_shared<Context>(), "k"};
  Context& context = *kernel.context;
  safety::Facts facts;
};

TEST_F(Reference, RecomputesWhatReadsAMutableVariable) {
  const ArrayId y = parameter();
  const Expr m = context.mutableVariable("m", Type::Int64);
  const Expr before = variable();
  const Expr k = variable();
  kernel.body = {makeLet(m, number(1)),
                 makeLet(before, m),
                 makeStore(at(y, number(0)), m * 3),
                 makeFor(k, number(0), m + 2, number(1), {makeAssign(m, m * 3)}),
                 makeStore(at(y, number(1)), m * 3),
                 makeIf(lt(0, m), {makeAssign(m, number(5))}),
                 makeStore(at(y, number(2)), m * 3),
                 makeStore(at(y, number(3)), before)};
  Numbers out(4);
  run({vectorOperand(out)});
  EXPECT_EQ(out, (Numbers{3, 81, 15, 1}));
}

TEST_F(Reference, RecomputesWhatABranchMayHaveSkipped) {
  const ArrayId y = parameter();
  const Expr i = axis(0, 3);
  kernel.body = {makeIf(eq(i, 1), {makeStore(at(y, i), i * 7)}),
                 makeAccumulate(at(y, i), Combine::Add, i * 7)};
  Numbers out(3);
  run({vectorOperand(out)});
  EXPECT_EQ(out, (Numbers{0, 14, 14}));
}

TEST_F(Reference, RunsSerialAxesOutermost) {
  const ArrayId y = parameter();
  axis(0, 2);
  axis(5, 0, -3);
  facts.serialOrder = {1};
  kernel.body = {makeStore(at(y, number(0)), number(1))};
  Numbers out(1);
  std::vector<Numbers> items;
  run({vectorOperand(out)},
      [&](const Observation& seen) { items.emplace_back(seen.item.begin(), seen.item.end()); });
  EXPECT_EQ(items, (std::vector<Numbers>{{0, 5}, {1, 5}, {0, 2}, {1, 2}}));
}

TEST_F(Reference, CountsARangeThatSpansAllOfInt64) {
  constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();
  const ArrayId y = parameter();
  axis(-kMax - 1, kMax, kMax);
  kernel.body = {makeAccumulate(at(y, number(0)), Combine::Add, number(1))};
  Numbers out(1);
  run({vectorOperand(out)});
  EXPECT_EQ(out[0], 3);
}

TEST_F(Reference, FillsAndCopiesEvenWithoutItems) {
  const ArrayId x = parameter(Type::Float32);
  parameter();
  parameter();
  kernel.arrays[1].copyOf = x;
  kernel.arrays[2].initial = number(9);
  axis(0, std::int64_t{1} << 60);
  axis(0, 0);
  std::vector<float> in = {1.5F, -2.5F};
  Numbers copy(2);
  Numbers filled(3);
  run({{&in[1], {2}, {-1}}, vectorOperand(copy), vectorOperand(filled)});
  EXPECT_EQ(copy, (Numbers{-2, 1}));
  EXPECT_EQ(filled, (Numbers{9, 9, 9}));
}

TEST_F(Reference, ReportsTheFirstFailureAndEndsLoops) {
  const ArrayId x = parameter();
  const Expr i = axis(2, 5);
  const Expr value = variable();
  kernel.body = {makeStore(at(x, number(0)), number(4)), makeLoop({makeLoad(value, at(x, i))})};
  Numbers values(2);
  const rt::Failure failure = run({vectorOperand(values)});
  EXPECT_EQ(failure.tag, 1U);
  EXPECT_EQ(failure.site, 1 + rt::Failure::kPerAxis);
  EXPECT_EQ(Numbers(failure.values, failure.values + 3), (Numbers{2, 2, 2}));
}

TEST_F(Reference, CatchesAFalseProof) {
  kernel.body = {makeStore(at(parameter(), number(-1)), number(4))};
  facts.sites = {{.indices = {{safety::Settlement::Proved}}}};
  Numbers values(2);
  EXPECT_THROW(run({vectorOperand(values)}), InternalError);
}

TEST_F(Reference, ReadsAScalarThroughItsPointerIfItHasOne) {
  const ArrayId y = parameter();
  kernel.arrays.push_back({"s", Type::Int16});
  kernel.body = {makeStore(at(y, number(0)), convert(context.scalar(1, Type::Int16), Type::Int64))};
  Numbers out(1);
  run({vectorOperand(out), {.scalar = {7}}});
  EXPECT_EQ(out[0], 7);
  std::int16_t stored = -3;
  run({vectorOperand(out), {&stored}});
  EXPECT_EQ(out[0], -3);
}

TEST_F(Reference, SumsThatMeetRoundOnceAndSeeStores) {
  const ArrayId y = parameter(Type::Float32);
  const Expr i = axis(0, 100);
  const Expr large = context.real(0x1p24, Type::Float32);
  kernel.body = {
      makeIf(eq(i, 49), {makeStore(at(y, number(0)), large)}),
      makeAccumulate(at(y, number(0)), Combine::Add, context.real(2. / 51, Type::Float32))};
  facts.sites = {{}, {.contends = true}};
  std::vector<float> out(1);
  run({vectorOperand(out)});
  EXPECT_EQ(out[0], 0x1p24F + 2);
}

using Printer = Reference;

TEST_F(Printer, KeepsPrecedenceAndTellsNamesApart) {
  const Expr a = variable();
  const Expr b = variable();
  const auto node = [&](Op op, Expr x, Expr y) { return context.intern(op, x.type(), {{x, y}}); };
  const Expr product = node(Op::Mul, node(Op::Add, a, number(-1)), b);
  EXPECT_EQ(print(kernel, node(Op::Sub, product, node(Op::Sub, a, b))),
            "(v - 1) * v.1 - (v - v.1)");
}

TEST_F(Printer, PrintsADagInLinearSpace) {
  Expr value = axis(0, 2);
  for (int i = 0; i < 100; ++i) value = value * value + 1;
  kernel.body = {makeStore(at(parameter(), number(0)), value)};
  EXPECT_LT(print(kernel).size(), 10000U);
  EXPECT_LT(print(kernel, value).size(), 20000U);
}

using Verifier = Reference;

TEST_F(Verifier, RefusesBrokenBodies) {
  const ArrayId y = parameter();
  const Expr i = axis(0, 2);
  const Expr v = variable();
  const Element shared = at(y, i);
  const Block broken[] = {
      {makeIf(eq(i, 0), {makeLet(v, i), makeStore(at(y, i), v + 1)}), makeStore(at(y, i), v + 1)},
      {makeLet(v, i), makeLet(v, i)},
      {makeStore(shared, i), makeStore(shared, i)},
      {makeStore(at(y, i), convert(i, Type::Float32))},
      {makeLet(v, context.intern(Op::Add, Type::Int64, {{i, convert(i, Type::Int32)}}))},
      {makeScope(1, {}), makeExit(1)},
      {makeBarrier()},
  };
  for (const Block& body : broken) {
    kernel.body = body;
    EXPECT_THROW(verify(kernel), InternalError) << print(kernel);
  }
}

}  // namespace
}  // namespace ndk::interp::testing
