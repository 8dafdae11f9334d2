#include <fmt/format.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "compiler/codegen/codegen.h"
#include "compiler/ir/evaluate.h"
#include "compiler/ir/traverse.h"
#include "compiler/support/invariant.h"
#include "ndk/error.h"
#include "test/unit/codegen/fixtures.h"

namespace ndk::test {
namespace {

using ir::Combine;
using ir::Expr;
using ir::MathFunction;
using ir::Op;
using ir::Type;
using Words = std::vector<std::uint64_t>;
using Known = std::unordered_map<Expr, Bits>;

class Program {
 public:
  explicit Program(const ir::Function& function, bool forThisMachine = true) {
    variant_.functions = {function.name};
    variant_.code = codegen::compileForCpu({&function, 1}, {.forThisMachine = forThisMachine});
    codegen::loadCpuVariant(variant_);
  }

  void operator()(const Words& words, std::size_t tasks = 1) const {
    variant_.entries[0](words.data(), nullptr, 0, static_cast<std::int64_t>(tasks), rt::StopFlag());
  }

 private:
  rt::Variant variant_;
};

Bits valueOf(Expr expr, const Known& known) {
  if (expr.op() == Op::Constant) return expr.bits();
  if (expr.op() == Op::Variable) return known.at(expr);
  std::vector<Bits> operands;
  for (const Expr operand : expr.operands()) operands.push_back(valueOf(operand, known));
  return ir::evaluate({expr.op(), expr.type(), expr[0].type(), expr.tag()}, operands);
}

double realOf(std::uint64_t bits, Type type) {
  const Bits value{bits};
  return std::bit_cast<double>(ir::evaluate({Op::Convert, Type::Float64, type}, {&value, 1}).real);
}

/// Any NaN stands for any other.
bool agree(Bits x, Bits y, Type type, std::uint64_t ulps = 0) {
  const Type part = partOf(type);
  const auto close = [&](std::uint64_t a, std::uint64_t b) {
    if (isFloat(part) && std::isnan(realOf(a, part))) return std::isnan(realOf(b, part));
    return std::max(a, b) - std::min(a, b) <= ulps;
  };
  return close(x.real, y.real) && close(x.imag, y.imag);
}

std::uint64_t toleranceOf(Expr expr) {
  if (expr.op() != Op::Math) return 0;
  return expr.function() >= MathFunction::Rsqrt && expr.function() <= MathFunction::Lgamma ? 4 : 0;
}

/// Three columns in which each pair of edge values comes first.
std::array<std::vector<Bits>, 3> edgeTriples(Type type) {
  const std::vector<Bits> edges = edgeValues(type);
  std::array<std::vector<Bits>, 3> columns;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    for (std::size_t j = 0; j < edges.size(); ++j) {
      columns[0].push_back(edges[i]);
      columns[1].push_back(edges[j]);
      columns[2].push_back(edges[(i + 3 * j + 1) % edges.size()]);
    }
  }
  return columns;
}

Words addressesOf(std::vector<Buffer>& buffers) {
  Words words;
  for (Buffer& buffer : buffers) words.push_back(buffer.address());
  return words;
}

class OnEachType : public testing::TestWithParam<Type> {
 protected:
  /// `padding` adds about that many instructions, which change nothing.
  void checkOperations(bool forThisMachine, int padding = 0, bool inVectors = false) {
    OperationTable table(context, GetParam(), false);
    Expr hash = table.function.task;
    for (int i = 0; i < padding; i += 2) hash = (hash + i) ^ table.function.task;
    const auto columns = edgeTriples(GetParam());
    const std::size_t rows = columns[0].size();
    std::vector<Buffer> buffers;
    for (const auto& column : columns) buffers.emplace_back(GetParam(), column);
    for (const Expr result : table.results) buffers.emplace_back(result.type(), rows);
    if (padding != 0)
      table.function.body.push_back(ir::makeIf(eq(hash, -1), {ir::makePrint("unlucky", {})}));
    if (inVectors) {
      ir::Function& function = table.function;
      const Expr item = std::exchange(function.task, context.variable("task", Type::Int64));
      const Expr end = context.integer(static_cast<std::int64_t>(rows));
      function.body = {
          ir::makeFor(item, context.integer(0), end, context.integer(1), function.body)};
      function.body[0].loopKind = ir::LoopKind::Vector;
    }
    Program(table.function, forThisMachine)(addressesOf(buffers), inVectors ? 1 : rows);

    for (std::size_t row = 0; row < rows; ++row) {
      Known known;
      for (int i = 0; i < 3; ++i) known[table.operands[i]] = columns[i][row];
      for (std::size_t k = 0; k < table.results.size(); ++k) {
        const Expr expr = table.results[k];
        const Bits expected = valueOf(expr, known);
        const Bits actual = buffers[3 + k][row];
        ASSERT_TRUE(agree(actual, expected, expr.type(), toleranceOf(expr)))
            << fmt::format("op {} tag {} to {} of {:#x}, {:#x} gives {:#x}, not {:#x}",
                           static_cast<int>(expr.op()), expr.tag(), nameOf(expr.type()),
                           columns[0][row].real, columns[1][row].real, actual.real, expected.real);
      }
    }
  }

  ir::Context context;
};

INSTANTIATE_TEST_SUITE_P(Cpu, OnEachType, testing::ValuesIn(allTypes()),
                         [](const auto& info) { return std::string(nameOf(info.param)); });

TEST_P(OnEachType, OperationsMatchTheirMeaningOnThisMachine) { checkOperations(true); }
TEST_P(OnEachType, OperationsMatchTheirMeaningOnAnyMachine) { checkOperations(false); }
TEST_P(OnEachType, OperationsMatchTheirMeaningInVectors) { checkOperations(true, 0, true); }
TEST_P(OnEachType, OperationsMatchTheirMeaningInAFunctionTooLargeToOptimise) {
  checkOperations(GetParam() == Type::Float16, 22'000);
}

Bits afterAtomic(ir::Context& context, Combine combine, Type type, std::array<Bits, 3> values) {
  if (combine == Combine::Exchange) return values[1];
  if (combine == Combine::CompareExchange) return values[0] == values[1] ? values[2] : values[0];
  const Expr old = ir::convert(context.constant(type, values[0]), computeTypeOf(type));
  const Expr operand = ir::convert(context.constant(type, values[1]), computeTypeOf(type));
  if (combine == Combine::Increment) return ir::select(le(operand, old), old - old, old + 1).bits();
  if (combine == Combine::Decrement) {
    return ir::select(eq(old, 0) | lt(operand, old), operand, old - 1).bits();
  }
  return valueOf(ir::convert(ir::combined(combine, old, operand), type), {});
}

TEST_P(OnEachType, AtomicsUpdateTheElementAndReturnWhatItHeld) {
  const Type type = GetParam();
  const auto columns = edgeTriples(type);
  const std::size_t rows = columns[0].size();
  Sketch sketch(context, "atomics", false);
  sketch.function.strict = true;
  std::vector<Buffer> buffers{{type, columns[1]}, {type, columns[2]}};
  const Expr first = sketch.load({sketch.input(type), {sketch.item}});
  const Expr second = sketch.load({sketch.input(type), {sketch.item}});
  for (const Combine combine : combinesOf(type)) {
    std::vector<Expr> operands{first, second};
    operands.resize(combine == Combine::CompareExchange ? 2 : 1);
    const Expr old = context.variable("old", type);
    sketch.add(ir::makeAtomic({}, {sketch.output(type), {sketch.item}}, combine, operands));
    sketch.add(ir::makeAtomic(old, {sketch.output(type), {sketch.item}}, combine, operands));
    sketch.add(ir::makeStore({sketch.output(type), {sketch.item}}, old));
    buffers.insert(buffers.end(), {{type, columns[0]}, {type, columns[0]}, {type, rows}});
  }
  sketch.latchAndTag();
  rt::Latch latch{};
  Words words = addressesOf(buffers);
  words.insert(words.end(), {reinterpret_cast<std::uint64_t>(&latch), 1});
  Program(sketch.function)(words, rows);

  const Buffer* buffer = &buffers[2];
  for (const Combine combine : combinesOf(type)) {
    for (std::size_t row = 0; row < rows; ++row) {
      const Bits expected =
          afterAtomic(context, combine, type, {columns[0][row], columns[1][row], columns[2][row]});
      ASSERT_TRUE(agree(buffer[0][row], expected, type) && agree(buffer[1][row], expected, type) &&
                  buffer[2][row] == columns[0][row])
          << fmt::format("atomic {} of {:#x} and {:#x}", static_cast<int>(combine),
                         columns[0][row].real, columns[1][row].real);
    }
    buffer += 3;
  }
}

TEST_P(OnEachType, WideAccessesKeepTheOrderOfElements) {
  const Type type = GetParam();
  const int count = 16 / sizeOf(type);
  Sketch sketch(context, "reverse", false);
  ir::Stmt load = ir::makeLoad(context.variable("x", type), sketch.at(sketch.input(type), 0));
  while (std::ssize(load.results) < count) load.results.push_back(context.variable("x", type));
  ir::Stmt store = ir::makeStore(sketch.at(sketch.output(type), 0), load.results[0]);
  store.operands.assign(load.results.rbegin(), load.results.rend());
  sketch.function.body = {load, store};
  std::vector<Bits> values = edgeValues(type);
  values.resize(count);
  std::vector<Buffer> buffers{{type, values}, {type, values.size()}};
  Program(sketch.function)(addressesOf(buffers));
  for (int i = 0; i < count; ++i) EXPECT_EQ(buffers[1][i], values[count - 1 - i]);
}

class Cpu : public testing::Test {
 protected:
  Expr integer(std::int64_t value) { return context.integer(value); }

  /// Runs one task, whose first argument is `result`, and returns that array's first element.
  std::int64_t run(Words more = {}) {
    std::int64_t value = 0;
    more.insert(more.begin(), reinterpret_cast<std::uint64_t>(&value));
    Program(sketch.function)(more);
    return value;
  }

  ir::Context context;
  Sketch sketch{context, "kernel", false};
  ir::Element result = sketch.at(sketch.output(Type::Int64), 0);
};

TEST_F(Cpu, AnExpressionIsComputedAgainAfterItsVariableChanges) {
  const Expr x = context.mutableVariable("x", Type::Int64);
  const Expr before = context.variable("before", Type::Int64);
  const Expr i = context.variable("i", Type::Int64);
  sketch.add(ir::makeLet(x, integer(1)));
  sketch.add(ir::makeLet(before, x * 3));
  sketch.add(ir::makeFor(i, integer(0), sketch.scalar(Type::Int64), integer(2),
                         {ir::makeAssign(x, x * 3)}));
  sketch.add(ir::makeStore(result, x * 3 + before));
  EXPECT_EQ(run({5}), 84);
  EXPECT_EQ(run({0}), 6);
}

TEST_F(Cpu, AValueFromOneBranchIsNotUsedAfterIt) {
  const Expr n = sketch.scalar(Type::Int64);
  sketch.add(ir::makeIf(lt(n, 0), {ir::makeStore(result, n * n)}));
  sketch.add(ir::makeStore(result, sketch.load(result) + n * n));
  EXPECT_EQ(run({3}), 9);
  EXPECT_EQ(run({static_cast<std::uint64_t>(-3)}), 18);
}

TEST_F(Cpu, AnExitLeavesAnEndlessLoop) {
  const Expr x = context.mutableVariable("x", Type::Int64);
  sketch.add(ir::makeLet(x, sketch.scalar(Type::Int64)));
  sketch.add(ir::makeScope(
      1, {ir::makeLoop({ir::makeIf(lt(100, x), {ir::makeExit(1)}), ir::makeAssign(x, x * 3)})}));
  sketch.add(ir::makeStore(result, x));
  EXPECT_EQ(run({2}), 162);
}

TEST_F(Cpu, AnyByteButZeroIsTrue) {
  const Expr flag = sketch.load(sketch.at(sketch.input(Type::Bool), 0));
  sketch.add(ir::makeStore(result, ir::convert(flag, Type::Int64)));
  const std::uint8_t byte = 0x80;
  EXPECT_EQ(run({reinterpret_cast<std::uint64_t>(&byte)}), 1);
}

TEST_F(Cpu, LocalArraysStartAtZeroAndConstantsHoldTheirContents) {
  const ir::ArrayId table = sketch.array(ir::Space::Constant, Type::Int16, 3);
  sketch.function.arrays.back().contents = {{5}, {static_cast<std::uint64_t>(-6)}, {7}};
  const ir::ArrayId local = sketch.array(ir::Space::Local, Type::Int64, 8192);
  const Expr index = sketch.scalar(Type::Int64);
  sketch.add(ir::makeAllocate(local));
  sketch.add(
      ir::makeStore({local, {index}}, ir::convert(sketch.load({table, {index}}), Type::Int64)));
  sketch.add(ir::makeStore(result, sketch.load(sketch.at(local, 1))));
  EXPECT_EQ(run({1}), -6);
  EXPECT_EQ(run({2}), 0);
}

TEST_F(Cpu, AnExpressionMayBeDeeperThanTheStack) {
  const Expr n = sketch.scalar(Type::Int64);
  Expr deep = n;
  for (int i = 0; i < 100'000; ++i) deep = context.intern(Op::Not, Type::Int64, {&deep, 1});
  sketch.add(ir::makeStore(result, deep));
  EXPECT_EQ(run({7}), 7);
}

TEST_F(Cpu, OnlyTheFirstReportIsWritten) {
  sketch.latchAndTag();
  sketch.add({.kind = ir::StmtKind::Report, .operands = {integer(3), integer(-4), integer(5)}});
  sketch.add({.kind = ir::StmtKind::Report, .operands = {integer(6), integer(7), integer(8)}});
  rt::Failure failure{};
  rt::Latch latch{.failure = &failure};
  run({reinterpret_cast<std::uint64_t>(&latch), 99});
  EXPECT_EQ(failure.tag, 99U);
  EXPECT_EQ(failure.site, 3);
  EXPECT_EQ(failure.values[0], -4);
  EXPECT_EQ(failure.values[1], 5);
}

TEST_F(Cpu, PrintsThroughTheCLibrary) {
  sketch.add(ir::makePrint("%lld and %g\n", {integer(-4), context.real(0.5, Type::Float64)}));
  sketch.add(ir::makePrint("done\n", {}));
  testing::internal::CaptureStdout();
  run();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "-4 and 0.5\ndone\n");
}

TEST_F(Cpu, AtomicsLoseNoUpdateBetweenThreads) {
  constexpr int kTasks = 20'000;
  std::vector<Buffer> buffers{{Type::Int64, 1}};
  for (const Type type : {Type::Float32, Type::Complex64, Type::Complex128}) {
    const ir::Element element = sketch.at(sketch.output(type), 0);
    sketch.add(ir::makeAtomic(context.variable("old", type), element, Combine::Add,
                              {context.integer(1, type)}));
    sketch.add(ir::makeAtomic({}, element, Combine::Add, {context.integer(1, type)}));
    buffers.emplace_back(type, 1);
  }
  sketch.latchAndTag();
  rt::Latch latch{};
  Words words = addressesOf(buffers);
  words.insert(words.end(), {reinterpret_cast<std::uint64_t>(&latch), 1});
  const Program program(sketch.function);
  {
    const std::jthread other([&] { program(words, kTasks); });
    program(words, kTasks);
  }
  for (int i = 1; i <= 3; ++i) {
    EXPECT_EQ(buffers[i][0], context.integer(4 * kTasks, sketch.function.arrays[i].type).bits());
  }
}

TEST_F(Cpu, APortableObjectIsRepeatableAndNeedsOnlyTheCLibrary) {
  std::vector<ir::Function> functions;
  for (const Type type : {Type::UInt64, Type::Float16, Type::BFloat16, Type::Float64}) {
    functions.push_back(OperationTable(context, type, false).function);
  }
  const codegen::CpuOptions options{.forThisMachine = false, .data = {{"greeting", "hello"}}};
  const std::string object = codegen::compileForCpu(functions, options);
  EXPECT_EQ(object, codegen::compileForCpu(functions, options));

  const std::string stem = fmt::format("{}ndk-portable-{}", testing::TempDir(), getpid());
  std::ofstream(stem + ".o", std::ios::binary) << object;
  const std::string link = fmt::format(
      "cc -shared -nostdlib -Wl,-z,defs,-z,text,--fatal-warnings,--require-defined=greeting "
      "'{0}.o' -o '{0}.so' -lm -lc",
      stem);
  EXPECT_EQ(std::system(link.c_str()), 0);
  std::filesystem::remove(stem + ".o");
  std::filesystem::remove(stem + ".so");
}

TEST_F(Cpu, TheLoaderRefusesWhatIsNotTheCodeAskedFor) {
  rt::Variant variant{.functions = {"kernel"}, .code = "not an object"};
  EXPECT_THROW(codegen::loadCpuVariant(variant), Error);
  variant.code = codegen::compileForCpu({&sketch.function, 1}, {});
  variant.functions = {"another"};
  EXPECT_THROW(codegen::loadCpuVariant(variant), Error);
}

TEST_F(Cpu, AVariableOutOfScopeIsAnInternalError) {
  sketch.add(ir::makeStore(result, context.variable("stray", Type::Int64)));
  EXPECT_THROW(run(), InternalError);
}

}  // namespace
}  // namespace ndk::test
