#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "compiler/codegen/codegen.h"
#include "ndk/error.h"
#include "test/unit/codegen/fixtures.h"

namespace ndk::test {
namespace {

using ir::Combine;
using ir::Expr;
using ir::MathFunction;
using ir::Type;

int countOf(const std::string& text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

Expr call(MathFunction function, Expr x) { return ir::math(function, {&x, 1}); }

/// Loads `count` elements at once, and stores them at once in another order.
void addWideCopy(Sketch& sketch, ir::ArrayId from, ir::ArrayId to, int count) {
  const Type type = sketch.function[from].type;
  ir::Stmt load = ir::makeLoad(sketch.context.variable("x", type), {from, {sketch.item * count}});
  while (std::ssize(load.results) < count)
    load.results.push_back(sketch.context.variable("x", type));
  ir::Stmt store = ir::makeStore({to, {sketch.item * count}}, load.results[0]);
  store.operands.assign(load.results.rbegin(), load.results.rend());
  sketch.add(load);
  sketch.add(store);
}

/// Every atomic of `type`, with and without a result, on both kinds of memory, and a shuffle.
ir::Function collectives(ir::Context& context, Type type) {
  Sketch sketch(context, fmt::format("collectives_{}", nameOf(type)), true);
  sketch.latchAndTag();
  const ir::ArrayId results = sketch.output(type);
  Expr last = sketch.load({results, {sketch.item}});
  for (const ir::ArrayId array :
       {sketch.output(type), sketch.array(ir::Space::Shared, type, 128)}) {
    for (const Combine combine : combinesOf(type)) {
      const std::vector<Expr> operands(combine == Combine::CompareExchange ? 2 : 1, last);
      last = context.variable("old", type);
      sketch.add(ir::makeAtomic({}, {array, {sketch.item}}, combine, operands));
      sketch.add(ir::makeAtomic(last, {array, {sketch.item}}, combine, operands));
    }
  }
  const Expr moved = context.variable("moved", type);
  sketch.add(ir::makeShuffle(moved, last, context.threadIndex() ^ 1));
  sketch.add(ir::makeAtomic({}, {results, {sketch.item}}, Combine::Add, {moved}));
  return sketch.function;
}

/// Constant and local arrays, printing and reporting.
ir::Function rareStatements(ir::Context& context) {
  Sketch sketch(context, "rare", true);
  sketch.latchAndTag();
  const ir::ArrayId table = sketch.array(ir::Space::Constant, Type::Int64, 128);
  sketch.function.arrays.back().contents.assign(127, {3});
  sketch.function.arrays.back().contents.push_back({4});
  const ir::ArrayId local = sketch.array(ir::Space::Local, Type::Int64, 128);
  sketch.add(ir::makeAllocate(local));
  sketch.add(ir::makeStore({local, {sketch.load({table, {sketch.item}})}}, sketch.item));
  const Expr value = sketch.load({local, {sketch.item}});
  sketch.add(ir::makePrint("\"quoted\" 100%% %lld\n", {value}));
  sketch.add({.kind = ir::StmtKind::Report, .operands = {context.integer(1), value}});
  return sketch.function;
}

/// Makes the whole module take the back end's quick path.
ir::Function tooLargeToOptimise(ir::Context& context) {
  Sketch sketch(context, "large", true);
  const ir::ArrayId y = sketch.output(Type::Int64);
  for (int i = 1; i <= 500; ++i) sketch.add(ir::makeStore({y, {sketch.item * i}}, sketch.item));
  return sketch.function;
}

std::string findPtxas() {
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path ? path : "") + ":/usr/local/cuda/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (std::filesystem::exists(folder + "/ptxas")) return folder + "/ptxas";
  }
  return "";
}

class OnEachArchitecture : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Gpu, OnEachArchitecture, testing::Values(75, 80, 89, 90));

TEST_P(OnEachArchitecture, PtxasAcceptsEveryOperationAndAtomic) {
  const std::string ptxas = findPtxas();
  if (ptxas.empty() || codegen::findLibdevice().empty()) GTEST_SKIP() << "no CUDA toolkit";
  ir::Context context;
  std::vector<ir::Function> functions{rareStatements(context)};
  for (const Type type : allTypes()) {
    functions.push_back(OperationTable(context, type, true).function);
    functions.push_back(collectives(context, type));
  }
  ir::Function& fast =
      functions.emplace_back(OperationTable(context, Type::Float32, true).function);
  fast.name = "fast";
  fast.strict = false;
  fast.fast = true;
  if (GetParam() == 89) functions.push_back(tooLargeToOptimise(context));

  const std::string path = fmt::format("{}ndk-{}.ptx", testing::TempDir(), getpid());
  std::ofstream(path) << codegen::compileForGpu(functions, {.architecture = GetParam()});
  const std::string command = fmt::format(
      "'{}' -O0 --warning-as-error -arch=sm_{} '{}' -o /dev/null", ptxas, GetParam(), path);
  ASSERT_EQ(std::system(command.c_str()), 0) << "see " << path;
  std::filesystem::remove(path);
}

TEST(GpuAccess, OfSixteenBytesIsOneInstructionForEveryType) {
  for (const Type type : allTypes()) {
    if (type == Type::Complex128) continue;
    ir::Context context;
    Sketch sketch(context, "copy", true);
    const ir::ArrayId from = sketch.input(type);
    addWideCopy(sketch, from, sketch.output(type), 16 / sizeOf(type));
    const std::string ptx = codegen::compileForGpu({&sketch.function, 1}, {});
    EXPECT_EQ(countOf(ptx, "ld.global.nc.v4.b32") + countOf(ptx, "ld.global.nc.v2.b64"), 1) << ptx;
    EXPECT_EQ(countOf(ptx, "st.global.v4.b32") + countOf(ptx, "st.global.v2.b64"), 1) << ptx;
    EXPECT_EQ(countOf(ptx, ".global."), 2) << ptx;
  }
}

class Gpu : public testing::Test {
 protected:
  std::string ptx(codegen::GpuOptions options = {}) {
    return codegen::compileForGpu({&sketch.function, 1}, options);
  }
  void store(Expr value) {
    sketch.add(ir::makeStore({sketch.output(value.type()), {sketch.item}}, value));
  }
  Expr load(Type type) { return sketch.load({sketch.input(type), {sketch.item}}); }

  /// A loop of one multiply-add.
  ir::Stmt& addLoop() {
    const Expr sum = context.mutableVariable("sum", Type::Float64);
    const Expr factor = load(Type::Float64);
    sketch.add(ir::makeLet(sum, factor));
    sketch.add(ir::makeFor(context.variable("k", Type::Int32), context.integer(0, Type::Int32),
                           sketch.scalar(Type::Int32), context.integer(1, Type::Int32),
                           {ir::makeAssign(sum, sum * factor + 2)}));
    store(sum);
    return sketch.function.body.end()[-2];
  }

  ir::Context context;
  Sketch sketch{context, "kernel", true};
};

TEST_F(Gpu, AWaitForProductsThatNeverStartStillNeedsHopper) {
  sketch.add({.kind = ir::StmtKind::AwaitProducts, .operands = {context.integer(0, Type::Int32)}});
  EXPECT_EQ(countOf(ptx({.architecture = 90}), ".target sm_90a"), 1);
}

TEST_F(Gpu, NeighboursShareAnAddress) {
  const ir::ArrayId x = sketch.input(Type::Float32);
  const Expr base = context.threadIndex() * sketch.scalar(Type::Int32);
  const Expr left = sketch.load({x, {base - 1}});
  store(left + sketch.load({x, {base + 2}}));
  const std::string code = ptx();
  EXPECT_EQ(countOf(code, "+-4];"), 1) << code;
  EXPECT_EQ(countOf(code, "+8];"), 1) << code;
}

TEST_F(Gpu, AnAddressIsNotDerivedFromAnOffsetThatMayBeOutOfRange) {
  const ir::ArrayId y = sketch.output(Type::Int32);
  const Expr row = sketch.scalar(Type::Int32);
  const Expr first = row + load(Type::Int32);
  for (const Expr offset : {first, first + load(Type::Int32)}) {
    sketch.add(ir::makeIf(ir::ne(load(Type::Int32), 0), {ir::makeStore({y, {offset}}, row)}));
  }
  // The second offset wraps in 32 bits before it is widened.
  const std::string code = ptx();
  EXPECT_EQ(countOf(code, "add.s32"), 2) << code;
}

TEST_F(Gpu, AccessesStayOnTheirSideOfABarrier) {
  for (const ir::ArrayId array :
       {sketch.output(Type::Int64), sketch.array(ir::Space::Shared, Type::Int64, 128)}) {
    sketch.add(ir::makeStore({array, {sketch.item}}, sketch.item));
    sketch.add(ir::makeBarrier());
    sketch.add(ir::makeStore({array, {sketch.item}}, sketch.load({array, {sketch.item}}) + 1));
  }
  const std::string code = ptx();
  for (const std::string space : {"global", "shared"}) {
    EXPECT_EQ(countOf(code, "ld." + space + ".b64"), 1) << code;
    EXPECT_EQ(countOf(code, "st." + space + ".b64"), 2) << code;
  }
}

TEST_F(Gpu, UnrollingFollowsTheSchedule) {
  ir::Stmt& loop = addLoop();
  loop.unroll = 1;
  EXPECT_EQ(countOf(ptx(), "fma.rn.f64"), 1);
  loop.unroll = 4;
  EXPECT_EQ(countOf(ptx(), "fma.rn.f64"), 4 + 1);
}

TEST_F(Gpu, AReciprocalRootFlushesOnlyWhatCannotBeSubnormal) {
  const Expr x = load(Type::Float32);
  const Expr square = context.variable("square", Type::Float32);
  sketch.add(ir::makeLet(square, x * x));
  store(call(MathFunction::Rsqrt, square + context.real(1e-3, Type::Float32)));
  store(call(MathFunction::Rsqrt, square + context.real(1e-40, Type::Float32)));
  store(call(MathFunction::Rsqrt, x + context.real(1e-3, Type::Float32)));
  const std::string code = ptx();
  EXPECT_EQ(countOf(code, "rsqrt.approx.ftz.f32"), 1) << code;
  EXPECT_EQ(countOf(code, "rsqrt.approx.f32"), 2) << code;
}

TEST_F(Gpu, AnAtomicWithoutAResultDoesNotWait) {
  sketch.add(ir::makeAtomic({}, {sketch.output(Type::Complex64), {sketch.item}}, Combine::Add,
                            {load(Type::Complex64)}));
  const std::string code = ptx();
  EXPECT_EQ(countOf(code, "red.global.add.f32"), 2) << code;
  EXPECT_EQ(countOf(code, "atom."), 0) << code;
}

TEST_F(Gpu, ALongPrintIsSplitAtTheLimitOfVprintf) {
  std::string format;
  for (int i = 0; i < 33; ++i) format += "%lld%% ";
  sketch.add(ir::makePrint(format, std::vector<Expr>(33, sketch.item)));
  const std::string code = codegen::compileForGpu({&sketch.function, 1}, {}, codegen::Form::LlvmIr);
  EXPECT_EQ(countOf(code, "call i32 @vprintf"), 2) << code;
  EXPECT_EQ(countOf(code, "c\"%lld%% \\00\""), 1) << code;
}

TEST_F(Gpu, TheArchitectureIsLoweredToAKnownOne) {
  EXPECT_EQ(countOf(ptx({.architecture = 95}), ".target sm_90\n"), 1);
  EXPECT_EQ(countOf(ptx({.architecture = 200}), ".target sm_121\n"), 1);
  EXPECT_THROW(ptx({.architecture = 61}), DeviceError);
}

TEST_F(Gpu, LibdeviceIsReadOnlyWhenNeeded) {
  const Expr x = load(Type::Float32);
  store(call(MathFunction::Sqrt, x));
  EXPECT_EQ(countOf(ptx({.libdevice = "/no/such/file"}), "sqrt.rn.f32"), 1);
  store(call(MathFunction::Log, x));
  EXPECT_THROW(ptx({.libdevice = "/no/such/file"}), Error);
  EXPECT_THROW(ptx({.libdevice = "/dev/null"}), Error);
}

}  // namespace
}  // namespace ndk::test
